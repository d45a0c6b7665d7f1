/* Works with other cards, and with the caller's streams and memory. */
#include "runtime/gpu/interop.h"

#include "runtime/gpu/gpu.h"

berth_status gpu_count(int *count)
{
    struct gpu gpu = {0};
    struct error error;
    if (!cuda_open_compute(&gpu.cuda, &error))
        return RUNTIME_FAIL(BERTH_ERROR_DRIVER, "cannot load the NVIDIA driver: %s", error.message);
    TRY(CALL(&gpu, cuInit, 0));
    return CALL(&gpu, cuDeviceGetCount, count);
}

berth_status gpu_make_current(struct device *device)
{
    return gpu_enter(device->state);
}

berth_status gpu_hand_out_stream(struct device *device, void **stream)
{
    struct gpu *gpu = device->state;
    gpu->makes_graphs = false;
    TRY(device_send(device));
    *stream = gpu->stream;
    return BERTH_OK;
}

/* Gives a CUresult. */
static int order(struct gpu *gpu, cuda_stream first, cuda_stream then)
{
    const struct cuda *cuda = &gpu->cuda;
    int result = gpu_enter_quietly(gpu);
    if (first == then)
        return result;
    if (result == CUDA_SUCCESS && !gpu->handover)
        result = cuda->cuEventCreate(&gpu->handover, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = cuda->cuEventRecord(gpu->handover, first);
    return result == CUDA_SUCCESS ? cuda->cuStreamWaitEvent(then, gpu->handover, 0) : result;
}

berth_status gpu_follow(struct device *device, void *stream)
{
    struct gpu *gpu = device->state;
    return gpu_checked(gpu, "waiting for the other stream", order(gpu, stream, gpu->stream));
}

berth_status gpu_lead(struct device *device, void *stream)
{
    struct gpu *gpu = device->state;
    return gpu_checked(gpu, "making the other stream wait", order(gpu, gpu->stream, stream));
}

void gpu_follow_quietly(struct device *device, void *stream)
{
    struct gpu *gpu = device->state;
    if (order(gpu, stream, gpu->stream) != CUDA_SUCCESS)
        gpu->cuda.cuStreamSynchronize(stream);
}

void gpu_wait_quietly(struct device *device)
{
    gpu_drain(device->state);
}

berth_status gpu_is_host_memory(struct device *device, const void *address, bool *is_host)
{
    struct gpu *gpu = device->state;
    int type = 0, ordinal = device->ordinal;
    TRY(gpu_enter(gpu));
    /* The driver does not know ordinary host memory. */
    int result = gpu->cuda.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    if (result != CUDA_ERROR_INVALID_VALUE)
        TRY(gpu_checked(gpu, "cuPointerGetAttribute", result));
    *is_host = result != CUDA_SUCCESS || type != CU_MEMORYTYPE_DEVICE;
    /* Drivers before CUDA 9.2 do not say which card. */
    if (!*is_host &&
        gpu->cuda.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) == CUDA_SUCCESS &&
        ordinal != device->ordinal)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "the memory is on gpu:%d, and this thread's context on %s", ordinal,
                            device->place);
    return BERTH_OK;
}

berth_status gpu_copy_across(struct device *device, void *to, const struct device *other, const void *from, size_t size)
{
    struct gpu *gpu = device->state;
    const struct gpu *source = other->state;
    TRY(gpu_enter(gpu));
    return CALL(gpu, cuMemcpyPeerAsync, to, gpu->primary, from, source->primary, size, gpu->stream);
}
