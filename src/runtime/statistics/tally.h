/* Counts and times a context's operators. The times are the device's own, so no blocking call takes another's blame. */
#ifndef BERTH_RUNTIME_STATISTICS_TALLY_H
#define BERTH_RUNTIME_STATISTICS_TALLY_H

#include "runtime/device.h"

struct context;

enum family {
    FAMILY_ELEMENTWISE,
    FAMILY_REDUCTION,
    FAMILY_ROWS,
    FAMILY_PRODUCT,
    FAMILY_CONVOLUTION,
    FAMILY_POOLING,
    FAMILY_USER,
    FAMILY_COUNT
};

enum {
    OPERATOR_NAME_SIZE = 128,
    OPERATORS_LISTED = 1024, /* past so many names, the rest of each family count as one */
    TIMINGS_IN_FLIGHT = 512,
};

struct operator_total {
    char name[OPERATOR_NAME_SIZE];
    enum family family;
    const char *route; /* or NULL */
    uint64_t count;
    double seconds;
};

struct tally {
    double started;
    uint64_t runs;
    double loading_seconds;  /* of libraries and the caller's kernels */
    struct timings *timings; /* made at the first that is timed */
    struct operator_total *totals;
    size_t total_count;
};

struct operator_run {
    const char *name; /* may be empty unless tally_wants_names */
    enum family family;
    berth_type type; /* these two describe the result; the shape may be NULL */
    const berth_shape *shape;
    berth_status (*queue)(struct device *device, const void *job);
    const void *job;
};

bool tally_wants_names(const struct context *context);
/* Queues the operator, and counts, logs and times it as the settings ask. */
berth_status tally_run(struct context *context, const struct operator_run *run);
/* Blocks until every operator's time is in its total. */
berth_status tally_collect(struct context *context);
void tally_restart(struct context *context);
void tally_close(struct tally *tally, struct device *device);

#endif
