/* What a CPU device keeps between calls. */
#ifndef BERTH_RUNTIME_CPU_STATE_H
#define BERTH_RUNTIME_CPU_STATE_H

#include "runtime/cpu/cpu.h"
#include "runtime/cpu/vector/vector.h"

struct cpu_state {
    struct crew *crew;                /* NULL until work is first shared */
    const struct vector_loops *loops; /* the best that the processor has; a test may put others here */
    char *workspace;
    size_t workspace_size;
};

/* Working memory, aligned to 256, which lasts until this is next called. It is kept, so that its pages stay mapped. */
berth_status cpu_workspace(struct device *device, size_t size, char **address);

#endif
