/* Not written yet. */
#include "runtime/cpu/cpu.h"

berth_status cpu_product(struct device *device, const struct product *work)
{
    (void)device;
    (void)work;
    return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED, "cpu_product is not written yet");
}
