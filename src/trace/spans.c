/* Keeps spans in order as work arrives, and joins them across the shortest gaps when there are too many. */
#include "trace/spans.h"

#include <string.h>

enum {
    GAP_CLASSES = 65
};

static int class_of_gap(uint64_t gap)
{
    return gap ? 64 - __builtin_clzll(gap) : 0;
}

size_t spans_join(const struct trace_span *from, size_t count, struct trace_span *to, size_t most)
{
    if (count <= most) {
        memmove(to, from, count * sizeof(*to));
        return count;
    }
    size_t gaps[GAP_CLASSES] = {0}, room = most - 1;
    for (size_t i = 1; i < count; i++)
        gaps[class_of_gap(from[i].start - from[i - 1].end)]++;
    int border = GAP_CLASSES - 1;
    while (gaps[border] <= room)
        room -= gaps[border--];

    /* Of the class that does not fit whole, an even share stays, so that a steady job keeps its shape. */
    size_t written = 1, credit = 0;
    to[0] = from[0];
    for (size_t i = 1; i < count; i++) {
        struct trace_span next = from[i], *last = &to[written - 1];
        int class = class_of_gap(next.start - last->end);
        bool stays = class > border;
        if (class == border && (credit += room) >= gaps[border]) {
            credit -= gaps[border];
            stays = true;
        }
        if (stays)
            to[written++] = next;
        else
            *last = (struct trace_span){last->start, next.end, last->busy + next.busy};
    }
    return written;
}

static uint64_t busy_in_part(const struct trace_span *span, uint64_t length)
{
    return (uint64_t)((unsigned __int128)span->busy * length / (span->end - span->start));
}

static size_t first_ending_after(const struct spans *spans, uint64_t time)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spans->items[middle].end > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void spans_add(struct spans *spans, uint64_t start, uint64_t end)
{
    struct trace_span *items = spans->items;
    if (start >= end)
        return;
    if (spans->count == SPANS_KEPT) {
        size_t half = SPANS_KEPT / 2, older = spans_join(items, half, items, 2 * (size_t)TRACE_MOST_SPANS);
        memmove(items + older, items + half, half * sizeof(*items));
        spans->count = older + half;
    }
    struct trace_span whole = {start, end, end - start};
    size_t first = first_ending_after(spans, start), after = first;
    for (; after < spans->count && items[after].start < end; after++) {
        const struct trace_span *met = &items[after];
        if (met->start < start) {
            whole.start = met->start;
            whole.busy += busy_in_part(met, start - met->start);
        }
        if (met->end > end) {
            whole.end = met->end;
            whole.busy += busy_in_part(met, met->end - end);
        }
    }
    memmove(items + first + 1, items + after, (spans->count - after) * sizeof(*items));
    items[first] = whole;
    spans->count = spans->count + 1 - (after - first);
}
