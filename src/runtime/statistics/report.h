/* A context's statistics, gathered once and then written as text or as JSON. */
#ifndef BERTH_RUNTIME_STATISTICS_REPORT_H
#define BERTH_RUNTIME_STATISTICS_REPORT_H

#include "runtime/pool/context.h"

#include <stdio.h>

struct report {
    const struct context *context;
    double elapsed_seconds, compile_seconds, execution_seconds;
    uint64_t runs;
    struct kernel_counts kernels;
    struct heap_counts heaps[2];
    struct store_counts store;
    struct operator_total families[FAMILY_COUNT];
    struct operator_total *operators; /* the heaviest first */
    size_t operator_count;
};

extern const char *const family_names[FAMILY_COUNT];

static inline bool is_layer(const struct operator_total *total)
{
    return total->family == FAMILY_CONVOLUTION || total->family == FAMILY_POOLING;
}

void report_write_text(const struct report *report, FILE *to);
void report_write_json(const struct report *report, FILE *to);
/* False where the JSON has no number of that name. */
bool report_number(const struct report *report, const char *name, double *number);
/* The text, on stderr in one write. */
void report_print(struct context *context);

#endif
