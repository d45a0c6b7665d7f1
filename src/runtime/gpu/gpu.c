/* Opens a GPU, and drives its stream and events. */
#include "runtime/gpu/gpu.h"

#include "runtime/gpu/interop.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    /* As many blocks as a multiprocessor can hold at once. Kernels stride over whatever such a grid does not cover. */
    BLOCKS_PER_PROCESSOR = 8,
    /* From this CUDA on, a graph of kernels in one line is launched in constant time. */
    QUICK_GRAPHS = 12060,
};

berth_status gpu_checked(const struct gpu *gpu, const char *call, int result)
{
    if (result == CUDA_SUCCESS)
        return BERTH_OK;
    runtime_set_error("%s failed: %s (CUDA error %d)", call, cuda_result_text(&gpu->cuda, result), result);
    const char *fault = cuda_lasting_fault(result);
    if (fault)
        runtime_set_error("%s; %s, and this process cannot use the GPU again", berth_last_error(), fault);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return BERTH_ERROR_OUT_OF_MEMORY;
    return result == CUDA_ERROR_NO_DEVICE ? BERTH_ERROR_NO_DEVICE : BERTH_ERROR_DRIVER;
}

int gpu_enter_quietly(struct gpu *gpu)
{
    int result = gpu->cuda.cuCtxSetCurrent(gpu->primary);
    if (result == CUDA_SUCCESS)
        gpu_send_quietly(gpu);
    return result ? result : gpu->lost;
}

berth_status gpu_enter(struct gpu *gpu)
{
    int result = gpu_enter_quietly(gpu);
    if (!gpu->lost)
        return gpu_checked(gpu, "cuCtxSetCurrent", result);
    gpu_checked(gpu, "cuLaunchKernel", gpu->lost);
    return RUNTIME_FAIL(BERTH_ERROR_DRIVER, "queued work was lost, and this pool cannot be used again: %s",
                        berth_last_error());
}

int gpu_attribute(const struct gpu *gpu, int attribute)
{
    int value = 0;
    return gpu->cuda.cuDeviceGetAttribute(&value, attribute, gpu->card) == CUDA_SUCCESS ? value : 0;
}

static berth_status describe(struct gpu *gpu, struct device *device)
{
    device->is_gpu = true;
    device->has_ecc = gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_ECC_ENABLED) != 0;
    device->sm = 10 * gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                 gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    device->processors = gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    if (device->processors < 1)
        device->processors = 1;
    device->memory_kilohertz = gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    device->memory_bus_bits = gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
    device->cache_bytes = gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    device->link = HOST_LINK_PCIE;
    if (gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_INTEGRATED))
        device->link = HOST_LINK_NONE;
    else if (gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED))
        device->link = HOST_LINK_COHERENT; /* PCIe carries only some of the atomic operations */
    gpu->shared_limit = (size_t)gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    if (gpu->shared_limit < CUDA_USUAL_SHARED_BYTES)
        gpu->shared_limit = CUDA_USUAL_SHARED_BYTES;
    snprintf(device->place, sizeof(device->place), "gpu:%d", device->ordinal);
    if (gpu->cuda.cuDeviceGetPCIBusId(device->bus_id, sizeof(device->bus_id) - 1, gpu->card) != CUDA_SUCCESS)
        device->bus_id[0] = '\0';
    return CALL(gpu, cuDeviceGetName, device->name, sizeof(device->name) - 1, gpu->card);
}

static berth_status gpu_open(struct device *device, int ordinal)
{
    struct gpu *gpu = device->state = calloc(1, sizeof(*gpu));
    if (!gpu)
        return NO_HOST_MEMORY("a device");
    gpu->device = device;
    struct error error;
    if (!cuda_open_compute(&gpu->cuda, &error))
        return RUNTIME_FAIL(BERTH_ERROR_DRIVER, "cannot load the NVIDIA driver: %s", error.message);
    int count = 0;
    TRY(CALL(gpu, cuInit, 0));
    TRY(CALL(gpu, cuDeviceGetCount, &count));
    if (ordinal >= count)
        return RUNTIME_FAIL(BERTH_ERROR_NO_DEVICE, "there is no GPU %d: the driver shows %d", ordinal, count);
    TRY(CALL(gpu, cuDriverGetVersion, &gpu->driver_version));
    TRY(CALL(gpu, cuDeviceGet, &gpu->card, ordinal));
    TRY(describe(gpu, device));
    gpu->makes_graphs =
        device->options.graphs && gpu->driver_version >= QUICK_GRAPHS && gpu->cuda.cuGraphInstantiateWithFlags;

    cuda_context primary = NULL;
    TRY(CALL(gpu, cuDevicePrimaryCtxRetain, &primary, gpu->card));
    gpu->primary = primary;
    TRY(gpu_enter(gpu));
    device->page_size = gpu_page_size(gpu);
    return CALL(gpu, cuStreamCreate, &gpu->stream, CU_STREAM_NON_BLOCKING);
}

void gpu_drain(struct gpu *gpu)
{
    gpu->cuda.cuCtxSetCurrent(gpu->primary);
    gpu_send_quietly(gpu);
    if (gpu->stream)
        gpu->cuda.cuStreamSynchronize(gpu->stream);
}

static void gpu_close(struct device *device)
{
    struct gpu *gpu = device->state;
    if (gpu && gpu->primary) {
        const struct cuda *cuda = &gpu->cuda;
        gpu_drain(gpu);
        gpu_forget_graphs(gpu);
        gpu_layers_close(device);
        gpu_products_close(device);
        gpu_kernels_close(device);
        if (gpu->handover)
            cuda->cuEventDestroy_v2(gpu->handover);
        if (gpu->stream)
            cuda->cuStreamDestroy_v2(gpu->stream);
        if (cuda->cuDevicePrimaryCtxRelease_v2)
            cuda->cuDevicePrimaryCtxRelease_v2(gpu->card);
        else
            cuda->cuDevicePrimaryCtxRelease(gpu->card);
    }
    free(gpu);
}

static berth_status gpu_wait(struct device *device)
{
    struct gpu *gpu = device->state;
    berth_status status = gpu_enter(gpu);
    if (status == BERTH_OK)
        return CALL(gpu, cuStreamSynchronize, gpu->stream);
    gpu_drain(gpu);
    return status;
}

static berth_status gpu_event_new(struct device *device, bool timed, struct event **event)
{
    struct gpu *gpu = device->state;
    cuda_event made = NULL;
    TRY(gpu_enter(gpu));
    TRY(CALL(gpu, cuEventCreate, &made, timed ? 0 : CU_EVENT_DISABLE_TIMING));
    *event = (struct event *)made;
    return BERTH_OK;
}

static void gpu_event_free(struct device *device, struct event *event)
{
    const struct gpu *gpu = device->state;
    gpu->cuda.cuCtxSetCurrent(gpu->primary);
    gpu->cuda.cuEventDestroy_v2((cuda_event)event);
}

static berth_status gpu_event_record(struct device *device, struct event *event)
{
    struct gpu *gpu = device->state;
    TRY(gpu_enter(gpu));
    return CALL(gpu, cuEventRecord, (cuda_event)event, gpu->stream);
}

static bool gpu_event_passed(struct device *device, struct event *event)
{
    const struct gpu *gpu = device->state;
    return gpu->cuda.cuEventQuery((cuda_event)event) == CUDA_SUCCESS;
}

static berth_status gpu_event_wait(struct device *device, struct event *event)
{
    const struct gpu *gpu = device->state;
    return CALL(gpu, cuEventSynchronize, (cuda_event)event);
}

static berth_status gpu_event_seconds(struct device *device, struct event *from, struct event *to, double *seconds)
{
    struct gpu *gpu = device->state;
    float milliseconds = 0;
    TRY(gpu_enter(gpu));
    TRY(CALL(gpu, cuEventElapsedTime, &milliseconds, (cuda_event)from, (cuda_event)to));
    *seconds = 1e-3 * milliseconds;
    return BERTH_OK;
}

static berth_status gpu_fill(struct device *device, void *address, unsigned char byte, size_t size)
{
    struct gpu *gpu = device->state;
    TRY(gpu_enter(gpu));
    return CALL(gpu, cuMemsetD8Async, address, byte, size, gpu->stream);
}

static berth_status gpu_copy(struct device *device, void *to, const void *from, size_t size)
{
    struct gpu *gpu = device->state;
    TRY(gpu_enter(gpu));
    return CALL(gpu, cuMemcpyAsync, to, from, size, gpu->stream);
}

static berth_status gpu_launch(struct device *device, const struct kernel *kernel, size_t items, const void *arguments)
{
    size_t blocks = (items - 1) / KERNEL_BLOCK_THREADS + 1, most = (size_t)device->processors * BLOCKS_PER_PROCESSOR;
    berth_grid grid = {.blocks = {(unsigned)(blocks < most ? blocks : most)}, .threads = {KERNEL_BLOCK_THREADS}};
    return gpu_run(device, kernel, grid, arguments);
}

const struct backend gpu_backend = {
    .open = gpu_open,
    .close = gpu_close,
    .wait = gpu_wait,
    .send = gpu_make_current,
    .retire = gpu_retire,
    .memory = gpu_memory,
    .allocate = gpu_allocate,
    .release = gpu_release,
    .reserve = gpu_reserve,
    .unreserve = gpu_unreserve,
    .map = gpu_map,
    .unmap = gpu_unmap,
    .event_new = gpu_event_new,
    .event_free = gpu_event_free,
    .event_record = gpu_event_record,
    .event_passed = gpu_event_passed,
    .event_wait = gpu_event_wait,
    .event_seconds = gpu_event_seconds,
    .fill = gpu_fill,
    .copy = gpu_copy,
    .launch = gpu_launch,
    .fused = gpu_fused,
    .product = gpu_product,
    .convolve = gpu_convolve,
    .pool = gpu_pool,
};
