/* Not written yet. */
#include "runtime/cpu/cpu.h"

berth_status cpu_fused(struct device *device, const struct fused *work)
{
    (void)device;
    (void)work;
    return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED, "cpu_fused is not written yet");
}
