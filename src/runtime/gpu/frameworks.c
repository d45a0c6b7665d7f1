/* Orders a GPU's stream with all others, and keeps out of the way of CUDA graphs. */
#include "runtime/gpu/frameworks.h"

#include "runtime/gpu/gpu.h"

/* Whether the driver has events for a whole context, and we have an event to use. */
static bool can_order_context(struct gpu *gpu)
{
    const struct cuda *cuda = &gpu->cuda;
    return cuda->cuCtxRecordEvent && cuda->cuCtxWaitEvent &&
           (gpu->handover || cuda->cuEventCreate(&gpu->handover, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS);
}

berth_status gpu_follow_all(struct device *device)
{
    struct gpu *gpu = device->state;
    const struct cuda *cuda = &gpu->cuda;
    TRY(gpu_enter(gpu));
    if (can_order_context(gpu) && cuda->cuCtxRecordEvent(gpu->primary, gpu->handover) == CUDA_SUCCESS &&
        cuda->cuStreamWaitEvent(gpu->stream, gpu->handover, 0) == CUDA_SUCCESS)
        return BERTH_OK;
    return gpu_checked(gpu, "waiting for the other streams", cuda->cuCtxSynchronize());
}

void gpu_lead_all(struct device *device)
{
    struct gpu *gpu = device->state;
    const struct cuda *cuda = &gpu->cuda;
    if (gpu_enter_quietly(gpu) != CUDA_SUCCESS || !can_order_context(gpu) ||
        cuda->cuEventRecord(gpu->handover, gpu->stream) != CUDA_SUCCESS ||
        cuda->cuCtxWaitEvent(gpu->primary, gpu->handover) != CUDA_SUCCESS)
        gpu_drain(gpu);
}

struct visit gpu_visit_begin(struct device *device)
{
    if (!device->is_gpu)
        return (struct visit){0};
    const struct gpu *gpu = device->state;
    cuda_context former = NULL;
    int mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    gpu->cuda.cuCtxGetCurrent(&former);
    gpu->cuda.cuCtxSetCurrent(gpu->primary);
    if (gpu->cuda.cuThreadExchangeStreamCaptureMode)
        gpu->cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return (struct visit){device, former, mode};
}

void gpu_visit_end(struct visit visit)
{
    if (!visit.device)
        return;
    const struct gpu *gpu = visit.device->state;
    if (gpu->cuda.cuThreadExchangeStreamCaptureMode)
        gpu->cuda.cuThreadExchangeStreamCaptureMode(&visit.capture_mode);
    gpu->cuda.cuCtxSetCurrent(visit.context);
}

bool gpu_is_capturing(struct device *device, void *stream)
{
    const struct gpu *gpu = device->state;
    int status = 0;
    if (!gpu->cuda.cuStreamIsCapturing)
        return false;
    return gpu->cuda.cuStreamIsCapturing(stream, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != 0;
}

bool gpu_watch_graph(struct device *device, void *stream, void (*gone)(void *user), void *user)
{
    const struct cuda *cuda = &((const struct gpu *)device->state)->cuda;
    cuda_graph graph = NULL;
    cuda_user_object object = NULL;
    int status = 0;
    return cuda->cuStreamGetCaptureInfo_v2 && cuda->cuUserObjectCreate && cuda->cuGraphRetainUserObject &&
           cuda->cuStreamGetCaptureInfo_v2(stream, &status, NULL, &graph, NULL, NULL) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_ACTIVE &&
           cuda->cuUserObjectCreate(&object, user, gone, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) == CUDA_SUCCESS &&
           cuda->cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE) == CUDA_SUCCESS;
}
