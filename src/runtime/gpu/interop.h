/* What only a GPU has: other cards, other streams, and the caller's own kernels. */
#ifndef BERTH_RUNTIME_GPU_INTEROP_H
#define BERTH_RUNTIME_GPU_INTEROP_H

#include "runtime/device.h"

/* Starts the driver, and counts the visible GPUs. */
berth_status gpu_count(int *count);

berth_status gpu_make_current(struct device *device);
/* From then on no work is held back, since the caller may queue its own behind it. */
berth_status gpu_hand_out_stream(struct device *device, void **stream);
/* Makes the device's stream wait for what is now queued in another, or the other for it. */
berth_status gpu_follow(struct device *device, void *stream);
berth_status gpu_lead(struct device *device, void *stream);
/* These come before memory is given back, and leave berth_last_error alone. */
void gpu_follow_quietly(struct device *device, void *stream);
void gpu_wait_quietly(struct device *device);

/* Whether an address is the host's. Fails for one on another card. */
berth_status gpu_is_host_memory(struct device *device, const void *address, bool *is_host);
berth_status gpu_copy_across(struct device *device, void *to, const struct device *other, const void *from,
                             size_t size);

struct user_kernel;
/* `code` has a NUL after its `size` bytes. `path` names it in messages, and says where its includes are; or is NULL. */
berth_status user_kernel_new(struct device *device, const char *code, size_t size, const char *path, const char *name,
                             struct user_kernel **kernel);
void user_kernel_free(struct device *device, struct user_kernel *kernel);
const char *user_kernel_name(const struct user_kernel *kernel);
/* Fails where the grid or the arguments' sizes do not suit the kernel. */
berth_status user_kernel_check(struct device *device, const struct user_kernel *kernel, berth_grid grid,
                               const size_t *sizes, int count);
berth_status user_kernel_start(struct device *device, struct user_kernel *kernel, berth_grid grid, void **parameters);

#endif
