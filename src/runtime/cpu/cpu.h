/* What the files of the CPU back end share. */
#ifndef BERTH_RUNTIME_CPU_CPU_H
#define BERTH_RUNTIME_CPU_CPU_H

#include "runtime/crew.h"
#include "runtime/device.h"

/* crew_run on the device's threads, of which it has `processors`. */
void cpu_parallel(struct device *device, size_t count, crew_task task, void *user);

/* Those in the calling thread's affinity mask. */
int processors_in_mask(void);
/* As many of `count` as the cgroups' quotas, OMP_NUM_THREADS and SLURM_CPUS_PER_TASK allow. `root` goes before /proc
 * and /sys, and is "" outside tests. */
int processors_allowed(int count, const char *root);

berth_status cpu_fused(struct device *device, const struct fused *work);
berth_status cpu_product(struct device *device, const struct product *work);
berth_status cpu_convolve(struct device *device, const struct convolution *work);
berth_status cpu_pool(struct device *device, const struct pooling *work);

#endif
