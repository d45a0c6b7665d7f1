/* How much memory was held when, in bounded memory. */
#ifndef BERTH_TRACE_LEVELS_H
#define BERTH_TRACE_LEVELS_H

#include "trace/record.h"

void levels_add(struct trace_level levels[TRACE_MOST_LEVELS], uint64_t *count, uint64_t time, uint64_t bytes);

#endif
