/* The layers that cuDNN can do as runtime/layers.h asks. */
#ifndef BERTH_RUNTIME_GPU_LAYERS_LIBRARY_H
#define BERTH_RUNTIME_GPU_LAYERS_LIBRARY_H

#include "runtime/device.h"
#include "runtime/layers.h"

/* Where there is no cuDNN, or it will not do, these succeed and leave `*done` false. */
berth_status library_convolve(struct device *device, const struct convolution *work, bool *done);
berth_status library_pool(struct device *device, const struct pooling *work, bool *done);

#endif
