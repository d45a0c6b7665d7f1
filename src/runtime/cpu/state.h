/* What a CPU device keeps between calls. */
#ifndef BERTH_RUNTIME_CPU_STATE_H
#define BERTH_RUNTIME_CPU_STATE_H

#include "runtime/cpu/cpu.h"
#include "runtime/cpu/vector/vector.h"

struct crew;

struct cpu_state {
    struct crew *crew;                /* NULL until work is first shared */
    const struct vector_loops *loops; /* the best that the processor has; a test may put others here */
    char *workspace;
    size_t workspace_size;
};

/* Working memory, aligned to 256, which lasts until this is next called. It is kept, so that its pages stay mapped. */
berth_status cpu_workspace(struct device *device, size_t size, char **address);

/* Ends the threads. Takes NULL. */
void crew_free(struct crew *crew);

/* Those in the calling thread's affinity mask. */
int processors_in_mask(void);
/* As many of `count` as the cgroups' quotas, OMP_NUM_THREADS and SLURM_CPUS_PER_TASK allow. `root` goes before /proc
 * and /sys, and is "" outside tests. */
int processors_allowed(int count, const char *root);

#endif
