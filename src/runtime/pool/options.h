/* A pool's settings, as numbers. */
#ifndef BERTH_RUNTIME_POOL_OPTIONS_H
#define BERTH_RUNTIME_POOL_OPTIONS_H

#include "runtime/memory/heap.h"

enum {
    MOST_GPUS = 64
};

struct options {
    bool wants_gpu, wants_cpu;              /* neither is "auto" */
    int named_gpus[MOST_GPUS], named_count; /* none is "all" */
    int max_gpus, contexts;
    berth_type precision;
    struct heap_limits limits[2]; /* by enum memory_kind: for each GPU, and for all pinned memory */
    struct device_options device;
    bool codegen, log_placement, stats, stats_detail;
    int stats_top;
};

/* Reads the variables, then `text`, which may be NULL. */
berth_status options_read(const char *text, struct options *options);
/* The ordinals of the GPUs to use. With none, the CPU is to be used. */
berth_status options_choose_gpus(const struct options *options, int ordinals[MOST_GPUS], int *count);
/* In the child of a fork. */
void gpus_after_fork(void);

#endif
