/* What the files of the CPU back end share. */
#ifndef BERTH_RUNTIME_CPU_CPU_H
#define BERTH_RUNTIME_CPU_CPU_H

#include "runtime/device.h"

/* Calls task(user, index, thread) for each index below `count`, on the device's threads, and returns when all are done.
 * `thread` is below the device's `processors`, and no two calls at one time have the same. A task must not call this.
 */
void cpu_parallel(struct device *device, size_t count, void (*task)(void *user, size_t index, int thread), void *user);

berth_status cpu_fused(struct device *device, const struct fused *work);
berth_status cpu_product(struct device *device, const struct product *work);
berth_status cpu_convolve(struct device *device, const struct convolution *work);
berth_status cpu_pool(struct device *device, const struct pooling *work);

#endif
