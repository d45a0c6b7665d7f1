/* The GPU back end's state, and what its files share. It is a card's primary context, and one stream in it.
 *
 * The primary context is the one that frameworks use, so addresses can be shared with them.
 */
#ifndef BERTH_RUNTIME_GPU_GPU_H
#define BERTH_RUNTIME_GPU_GPU_H

#include "dynlib/cuda.h"
#include "runtime/device.h"

/* A handle that is not NULL must be given back. */
struct gpu {
    struct cuda cuda;
    struct device *device;
    int card;            /* the CUdevice */
    int driver_version;  /* the newest CUDA that it runs, such as 12040 */
    size_t shared_limit; /* the most shared memory that a block can be given */
    cuda_context primary;
    cuda_stream stream;
    cuda_event handover; /* orders this stream with another */
    bool makes_graphs;   /* until the caller is given the stream */
    int lost;            /* the CUresult with which a launch that was held back failed. Nothing can be trusted after. */
    struct batch *batch;
    struct kernel_cache *kernels;
    struct gpu_products *products; /* these two are made at their first use */
    struct gpu_layers *layers;
};

/* Turns a CUresult into a status and a message. */
berth_status gpu_checked(const struct gpu *gpu, const char *call, int result);
#define CALL(gpu, name, ...) gpu_checked(gpu, #name, (gpu)->cuda.name(__VA_ARGS__))

/* Comes before any other call, since the thread may be new to the context, or have used another since. It sends what
 * was held back. The second gives a CUresult, and leaves no message. */
berth_status gpu_enter(struct gpu *gpu);
int gpu_enter_quietly(struct gpu *gpu);

/* Enters, and waits for the stream, before something is given back. A failure here, or in the giving back, has no
 * remedy and is not reported: it would overwrite the message of the fault that caused it. */
void gpu_drain(struct gpu *gpu);
/* 0 where the driver is older than the attribute. */
int gpu_attribute(const struct gpu *gpu, int attribute);

/* memory.c */
size_t gpu_page_size(const struct gpu *gpu);
berth_status gpu_memory(struct device *device, size_t *free_bytes, size_t *total_bytes);
berth_status gpu_allocate(struct device *device, enum memory_kind memory, size_t size, void **address);
void gpu_release(struct device *device, enum memory_kind memory, void *address);
berth_status gpu_reserve(struct device *device, size_t size, void **address);
void gpu_unreserve(struct device *device, void *address, size_t size);
berth_status gpu_map(struct device *device, void *address, size_t size);
void gpu_unmap(struct device *device, void *address, size_t size);

/* kernels.c. Enters, compiles the kernel unless the cache has it, and queues it. The grid's shared bytes are dynamic
 * ones, up to `shared_limit`. Neither the kernel nor the arguments need outlive the call. */
berth_status gpu_run(struct device *device, const struct kernel *kernel, berth_grid grid, const void *arguments);
/* How many of its threads the card runs at once, in blocks of the usual size. It compiles as gpu_run does. */
berth_status gpu_resident_threads(struct device *device, const struct kernel *kernel, uint64_t *threads);
/* `shared_allowed` is the dynamic bytes that the driver allows the function. It is raised where the grid needs more. */
berth_status gpu_start(const struct gpu *gpu, cuda_function function, unsigned *shared_allowed, berth_grid grid,
                       void **parameters);
/* Gives a CUresult. No number in the grid is 0. */
int gpu_start_quietly(const struct gpu *gpu, cuda_function function, const berth_grid *grid, void **parameters);
/* Loads PTX, a cubin or a fatbin, and finds one function in it. */
berth_status gpu_load(const struct gpu *gpu, const void *image, const char *name, cuda_module *module,
                      cuda_function *function);
void gpu_retire(struct device *device);
void gpu_kernels_close(struct device *device);

/* batch.c. A function that is held back has been started before, has one parameter, and no 0 in its grid. */
bool gpu_may_hold_back(const struct gpu *gpu, size_t arguments_size);
berth_status gpu_hold_back(struct gpu *gpu, cuda_function function, const berth_grid *grid, const void *arguments,
                           size_t size);
/* In the context. A failure goes to `lost`. */
void gpu_send_quietly(struct gpu *gpu);
/* With the stream drained, before a function is unloaded. */
void gpu_forget_graphs(struct gpu *gpu);

/* fuse/, product/ and layers/. Each `close` comes with the stream drained. */
berth_status gpu_fused(struct device *device, const struct fused *work);
berth_status gpu_product(struct device *device, const struct product *work);
void gpu_products_close(struct device *device);
berth_status gpu_convolve(struct device *device, const struct convolution *work);
berth_status gpu_pool(struct device *device, const struct pooling *work);
void gpu_layers_close(struct device *device);

#endif
