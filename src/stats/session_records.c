/* Reads what the job's processes left in its folder. */
#include "base/file.h"
#include "stats/session.h"

trace_records stats_session_records(const struct stats_session *session, size_t *unreadable)
{
    struct arena *arena = session->arena;
    trace_records records = {0};
    *unreadable = 0;
    /* Slots are taken from the lowest up, and their locks are never removed. */
    for (int slot = 0; session->folder && file_exists(text_format(arena, "%s/lock-%d", session->folder, slot));
         slot++) {
        size_t size = 0;
        const unsigned char *bytes = file_map(arena, text_format(arena, "%s/record-%d", session->folder, slot), &size);
        struct trace_record record;
        if (bytes && trace_record_parse(bytes, size, &record))
            PUSH(arena, records, record);
        else
            ++*unreadable;
    }
    if (session->folder && !*unreadable)
        *unreadable = !file_exists(path_join(arena, session->folder, TRACE_INTACT_FILE));
    return records;
}

static bool is_sound(const struct trace_event *event, const struct trace_header *header)
{
    return event->gpu < header->gpu_count && event->kind <= TRACE_CALL && event->start <= event->end &&
           event->which < (event->kind == TRACE_CALL ? TRACE_CALL_COUNT : TRACE_DIRECTION_COUNT) &&
           (event->name == TRACE_NO_NAME || event->name < header->name_bytes);
}

const struct trace_event *stats_session_events(const struct stats_session *session, struct arena *arena,
                                               const struct trace_record *record, size_t *count)
{
    size_t size = 0;
    const struct trace_event *events =
        (const void *)file_map(arena, text_format(arena, "%s/events-%u", session->folder, record->header->slot), &size);
    *count = 0;
    while (events && *count < record->header->event_count && *count < size / sizeof(*events) &&
           is_sound(&events[*count], record->header))
        ++*count;
    return events;
}
