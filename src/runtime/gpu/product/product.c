/* Not written yet. */
#include "runtime/gpu/gpu.h"

berth_status gpu_product(struct device *device, const struct product *work)
{
    (void)device;
    (void)work;
    return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED, "gpu_product is not written yet");
}

void gpu_products_close(struct device *device)
{
    (void)device;
}
