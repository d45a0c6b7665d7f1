/* The timeline: a process for each of the job's, and in it a track for each stream of each GPU and for each thread.
 *
 * Perfetto drops a slice that overlaps another of its track, as the kernels of a graph do, so a track has as many lanes
 * as it needs. Only one record's events are looked at at a time.
 */
#include "stats/present.h"

#include <inttypes.h>
#include <stdlib.h>

#define MOST_LANES 64
/* Above every process's number, with which Perfetto would take a lane for the main thread. */
#define FIRST_LANE_ID (1 << 23)

struct timeline {
    FILE *stream;
    const struct summary *summary;
    int64_t origin;
    int next_id;
};

static int compare_tracks(const struct trace_event *one, const struct trace_event *other)
{
    int64_t keys[] = {(int64_t)one->process - other->process, (one->kind == TRACE_CALL) - (other->kind == TRACE_CALL),
                      one->kind == TRACE_CALL ? 0 : one->gpu - other->gpu, (int64_t)one->stream - other->stream};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (keys[i])
            return keys[i] < 0 ? -1 : 1;
    return 0;
}

static int compare_events(const void *left, const void *right)
{
    const struct trace_event *one = *(const struct trace_event *const *)left;
    const struct trace_event *other = *(const struct trace_event *const *)right;
    int tracks = compare_tracks(one, other);
    return tracks ? tracks : (one->start > other->start) - (one->start < other->start);
}

static void write_text(const struct timeline *timeline, const char *text)
{
    json_t *value = json_text(text);
    json_dumpf(value, timeline->stream, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
}

static void write_name(const struct timeline *timeline, const char *of, uint32_t process, int lane, const char *name)
{
    fprintf(timeline->stream,
            ",\n{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%" PRIu32 ",\"tid\":%d,\"args\":{\"name\":", of, process,
            lane);
    write_text(timeline, name);
    fputs("}}", timeline->stream);
}

static int open_lane(struct timeline *timeline, const struct trace_record *record, const struct trace_event *event)
{
    struct arena scratch = {0};
    const struct job_card *card = card_of_figures(&scratch, timeline->summary->cards, record->gpus[event->gpu].figures);
    write_name(timeline, "thread", event->process, timeline->next_id,
               event->kind == TRACE_CALL
                   ? text_format(&scratch, "CPU thread %" PRIu32, event->stream)
                   : text_format(&scratch, "%s stream %" PRIu32, card ? card->label : "GPU ?", event->stream));
    arena_free(&scratch);
    return timeline->next_id++;
}

static void write_event(const struct timeline *timeline, const struct trace_record *record,
                        const struct trace_event *event, int lane)
{
    static const char *const copies[] = {"copy to the GPU", "copy to the host", "copy within the GPU",
                                         "copy between GPUs"};
    static const char *const calls[] = {"allocate", "free", "pin", "synchronise"};
    static const char *const kinds[] = {"kernel", "copy", "memset", "call"};
    const struct kernel_total *kernel = event->kind == TRACE_KERNEL && event->name != TRACE_NO_NAME
                                            ? map_get(&timeline->summary->kernels, record->names + event->name)
                                            : NULL;
    uint64_t origin = (uint64_t)timeline->origin, length = event->end - event->start;
    uint64_t start = event->start > origin ? event->start - origin : 0;
    fprintf(timeline->stream,
            ",\n{\"ph\":\"X\",\"cat\":\"%s\",\"pid\":%" PRIu32 ",\"tid\":%d,\"ts\":%" PRIu64 ".%03d,\"dur\":%" PRIu64
            ".%03d,\"name\":",
            kinds[event->kind], event->process, lane, start / 1000, (int)(start % 1000), length / 1000,
            (int)(length % 1000));
    write_text(timeline, kernel                      ? kernel->label
                         : event->kind == TRACE_COPY ? copies[event->which]
                         : event->kind == TRACE_CALL ? calls[event->which]
                                                     : kinds[event->kind]);
    if (event->kind == TRACE_COPY)
        fprintf(timeline->stream, ",\"args\":{\"bytes\":%" PRIu64 ",\"pageable\":%s}", event->bytes,
                event->is_pageable ? "true" : "false");
    else if (event->kind != TRACE_KERNEL && event->bytes)
        fprintf(timeline->stream, ",\"args\":{\"bytes\":%" PRIu64 "}", event->bytes);
    fputc('}', timeline->stream);
}

static void write_record(struct timeline *timeline, const struct stats_session *session,
                         const struct trace_record *record)
{
    struct arena arena = {0};
    size_t count = 0, lane_count = 0;
    const struct trace_event *events = stats_session_events(session, &arena, record, &count);
    const struct trace_event **order = arena_alloc(&arena, count + 1, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        order[i] = &events[i];
    qsort((void *)order, count, sizeof(void *), compare_events);
    struct {
        int id;
        uint64_t end;
    } lanes[MOST_LANES];
    for (size_t i = 0; i < count && !ferror(timeline->stream); i++) {
        const struct trace_event *event = order[i];
        if (!i || event->process != order[i - 1]->process)
            write_name(timeline, "process", event->process, 0, "process");
        if (!i || compare_tracks(event, order[i - 1]))
            lane_count = 0;
        size_t lane = 0;
        while (lane < lane_count && lane + 1 < MOST_LANES && lanes[lane].end > event->start)
            lane++;
        if (lane == lane_count)
            lanes[lane_count++].id = open_lane(timeline, record, event);
        lanes[lane].end = event->end;
        write_event(timeline, record, event, lanes[lane].id);
    }
    arena_free(&arena);
}

void timeline_write(FILE *stream, const struct summary *summary, const struct stats_session *session,
                    trace_records records)
{
    struct timeline timeline = {stream, summary, (int64_t)(1e9 * summary->started), FIRST_LANE_ID + 1};
    /* The whole run comes first, so that the time before the first kernel is in view. */
    fprintf(stream,
            "{\"traceEvents\":[\n{\"ph\":\"X\",\"cat\":\"job\",\"pid\":%d,\"tid\":%d,\"ts\":0,\"dur\":%.3f,"
            "\"name\":\"the job\"}",
            FIRST_LANE_ID, FIRST_LANE_ID, 1e6 * summary->elapsed);
    write_name(&timeline, "process", FIRST_LANE_ID, FIRST_LANE_ID, "berth run");
    EACH (record, records)
        write_record(&timeline, session, record);
    fprintf(stream, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"schema\":1,\"events_left_out\":%.0f}}\n",
            summary->events_left_out);
}
