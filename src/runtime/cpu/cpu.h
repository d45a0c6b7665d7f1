/* What the files of the CPU back end share. */
#ifndef BERTH_RUNTIME_CPU_CPU_H
#define BERTH_RUNTIME_CPU_CPU_H

#include "runtime/crew.h"
#include "runtime/device.h"

/* crew_run on the device's threads, of which it has `processors`. */
void cpu_parallel(struct device *device, size_t count, crew_task task, void *user);

berth_status cpu_fused(struct device *device, const struct fused *work);
berth_status cpu_product(struct device *device, const struct product *work);
berth_status cpu_convolve(struct device *device, const struct convolution *work);
berth_status cpu_pool(struct device *device, const struct pooling *work);

#endif
