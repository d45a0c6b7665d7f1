/* What a CPU device keeps between calls. */
#ifndef BERTH_RUNTIME_CPU_STATE_H
#define BERTH_RUNTIME_CPU_STATE_H

#include "runtime/cpu/cpu.h"

struct crew;

struct cpu_state {
    struct crew *crew; /* NULL until work is first shared */
};

/* Ends the threads. Takes NULL. */
void crew_free(struct crew *crew);

/* How many threads the process can keep busy: the least that its affinity mask, its cgroups' quotas, OMP_NUM_THREADS
 * and SLURM_CPUS_PER_TASK allow. `root` goes before /proc and /sys, and is "" outside tests. */
int cpu_usable_processors(const char *root);

#endif
