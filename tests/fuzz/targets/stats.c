/* What a measured job leaves behind: its records, its events and its kernels' names. */
#include "../fuzz.h"
#include "stats/present.h"

#include <stdlib.h>

/* The first two bytes give the record's length, and its events follow it. It is read twice, as from two processes. */
void fuzz_trace_record(struct input input)
{
    struct arena *arena = input.arena;
    size_t size = input.size < 2 ? SIZE_MAX : input.bytes[0] | (size_t)input.bytes[1] << 8;
    if (size > input.size - 2 || input.size < 2)
        return;
    struct trace_record record;
    if (!trace_record_parse(memcpy(arena_alloc(arena, size, 1), input.bytes + 2, size), size, &record))
        return;
    fuzz_file((struct input){arena, input.bytes + 2 + size, input.size - 2 - size}, "events-0");
    struct stats_session session = {.arena = arena, .folder = "."};
    struct measurements measurements = {.started = 100, .ended = 160, .session = &session};
    for (size_t i = 0; i <= input.size % 2; i++)
        PUSH(arena, measurements.records, record);
    PUSH(arena, measurements.cards, {"GPU 0", "a card", NULL, 0, 90, (int64_t)80 << 30, true, true});
    struct summary *summary = summary_of(arena, &measurements);
    struct presentation how = {.top = 5, .detail = true};
    summary_lines lines = summary_text(arena, summary, &how);
    EACH (line, lines)
        fuzz_read(line->text);
    json_t *document = json_object();
    summary_json(summary, &how, document);
    json_decref(document);

    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    timeline_write(stream, summary, &session, measurements.records);
    fclose(stream);
    document = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(document);
    json_decref(document);
    free(text);
}

void fuzz_kernel_name(struct input input)
{
    struct kernel_name name = kernel_name_of(input.arena, fuzz_text(input));
    fuzz_read(name.full);
    REQUIRE(strlen(name.brief) <= SHORT_NAME_WIDTH && name.family < FAMILY_COUNT);
    for (const char *letter = name.brief; *letter; letter++)
        REQUIRE(*letter >= ' ' && *letter <= '~');
}
