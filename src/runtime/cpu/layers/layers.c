/* Not written yet. */
#include "runtime/cpu/cpu.h"

berth_status cpu_convolve(struct device *device, const struct convolution *work)
{
    (void)device;
    (void)work;
    return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED, "cpu_convolve is not written yet");
}

berth_status cpu_pool(struct device *device, const struct pooling *work)
{
    (void)device;
    (void)work;
    return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED, "cpu_pool is not written yet");
}
