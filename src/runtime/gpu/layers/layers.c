/* Chooses between cuDNN and our own kernels. */
#include "runtime/gpu/layers/library.h"
#include "runtime/gpu/layers/window.h"

static const char library_route[] = "cuDNN";

berth_status gpu_convolve(struct device *device, const struct convolution *work)
{
    const struct convolver convolver = {
        gpu_unfold,
        gpu_fold,
        gpu_convolve_directly,
        .few_outputs = 8,
        .few_lines = 16,
        .piece_bytes = 256 << 20,
        .piece_places = 8192,
        .tiles_wanted = 8 * (int64_t)device->processors,
    };
    bool done = false;
    TRY(library_convolve(device, work, &done));
    berth_status status = done ? BERTH_OK : layers_convolve(device, &convolver, work);
    device->route = done ? library_route : OWN_ROUTE;
    return status;
}

berth_status gpu_pool(struct device *device, const struct pooling *work)
{
    bool done = false;
    TRY(library_pool(device, work, &done));
    device->route = done ? library_route : OWN_ROUTE;
    return done ? BERTH_OK : gpu_pool_directly(device, work);
}
