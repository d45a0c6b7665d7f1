/* The union of a GPU's intervals of work, in bounded memory. */
#ifndef BERTH_TRACE_SPANS_H
#define BERTH_TRACE_SPANS_H

#include "trace/record.h"

/* Work is reported late and out of order, so far more spans are kept than written. */
#define SPANS_KEPT ((size_t)1 << 17)

struct spans {
    size_t count;
    struct trace_span items[SPANS_KEPT];
};

/* Exact, unless it falls among spans that have been joined, whose work is then taken as spread evenly. */
void spans_add(struct spans *spans, uint64_t start, uint64_t end);
/* Writes at most `most` spans with the same busy time, and returns how many. `to` may be `from`. */
size_t spans_join(const struct trace_span *from, size_t count, struct trace_span *to, size_t most);

#endif
