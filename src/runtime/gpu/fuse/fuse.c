/* Not written yet. */
#include "runtime/gpu/gpu.h"

berth_status gpu_fused(struct device *device, const struct fused *work)
{
    (void)device;
    (void)work;
    return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED, "gpu_fused is not written yet");
}
