/* Makes room among the levels by cutting time into periods. No moment's level is ever made lower than it was. */
#include "trace/levels.h"

static size_t count_periods(const struct trace_level *levels, uint64_t period)
{
    size_t count = 1;
    for (size_t i = 1; i < TRACE_MOST_LEVELS; i++)
        count += levels[i].time / period != levels[i - 1].time / period;
    return count;
}

/* A period keeps two: its highest, from its first time on, and its last. That frees a quarter of the room. */
static size_t join(struct trace_level *levels)
{
    uint64_t period = 1000;
    while (count_periods(levels, period) > TRACE_MOST_LEVELS / 8 * 3)
        period *= 2;
    size_t written = 0;
    for (size_t first = 0, after = 1; first < TRACE_MOST_LEVELS; first = after++) {
        struct trace_level highest = levels[first];
        for (; after < TRACE_MOST_LEVELS && levels[after].time / period == highest.time / period; after++)
            highest.bytes = levels[after].bytes > highest.bytes ? levels[after].bytes : highest.bytes;
        struct trace_level last = levels[after - 1];
        levels[written++] = highest;
        if (last.bytes < highest.bytes)
            levels[written++] = last;
    }
    return written;
}

void levels_add(struct trace_level levels[TRACE_MOST_LEVELS], uint64_t *count, uint64_t time, uint64_t bytes)
{
    if (*count == TRACE_MOST_LEVELS)
        *count = join(levels);
    if (*count && time < levels[*count - 1].time)
        time = levels[*count - 1].time;
    levels[(*count)++] = (struct trace_level){time, bytes};
}
