/* Not written yet. */
#include "runtime/gpu/gpu.h"

berth_status gpu_convolve(struct device *device, const struct convolution *work)
{
    (void)device;
    (void)work;
    return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED, "gpu_convolve is not written yet");
}

berth_status gpu_pool(struct device *device, const struct pooling *work)
{
    (void)device;
    (void)work;
    return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED, "gpu_pool is not written yet");
}

void gpu_layers_close(struct device *device)
{
    (void)device;
}
