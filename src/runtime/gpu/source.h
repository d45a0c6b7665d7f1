/* Compiles CUDA source with NVRTC. */
#ifndef BERTH_RUNTIME_GPU_SOURCE_H
#define BERTH_RUNTIME_GPU_SOURCE_H

#include "runtime/device.h"

/* The caller frees both. */
struct compiled_source {
    char *image;  /* a cubin for the card, or PTX where NVRTC is older than the card */
    char *symbol; /* the kernel's name in it */
};

/* `name` is as C++ spells it, such as scale<float>. `path` may be NULL. */
berth_status source_compile(const struct device *device, const char *source, const char *path, const char *name,
                            struct compiled_source *compiled);

#endif
