/* How many threads the process may keep busy. */
#ifndef BERTH_RUNTIME_PROCESSORS_H
#define BERTH_RUNTIME_PROCESSORS_H

/* The setting `threads`, or for 0 the processors in the calling thread's affinity mask that are allowed. */
int threads_to_use(int setting);

/* As many of `count` as the cgroups' quotas, OMP_NUM_THREADS and SLURM_CPUS_PER_TASK allow. `root` goes before /proc
 * and /sys, and is "" outside tests. */
int processors_allowed(int count, const char *root);

#endif
