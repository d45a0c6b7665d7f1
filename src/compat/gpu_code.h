/* The GPU code in a file, and whether a card under a driver can run it.
 *
 * A file fits a card if the containers that the card can use number at least a quarter of those of its best-served
 * architecture. From a sixth up it fits in part. That passes a program's first container, which has no kernel, and
 * ignores stray cubins. NVIDIA's own libraries are judged by the tables instead.
 */
#ifndef BERTH_COMPAT_GPU_CODE_H
#define BERTH_COMPAT_GPU_CODE_H

#include "compat/cuda.h"

/* One entry of a fatbin. */
struct image {
    bool is_ptx, is_zstd;
    char suffix; /* 'a', 'f' or 0 */
    int sm;
    int ptx_major, ptx_minor;
};

/* The containers, about one for each source file, that hold the same set of images. */
struct image_set {
    LIST(struct image) images;
    size_t containers;
    bool relocatable; /* from -rdc: the driver may or may not fall back on it */
};

struct gpu_code {
    LIST(struct image_set) sets;
    struct version runtime; /* of the CUDA runtime that is linked into the file, where that is known */
    const char *damage;     /* why the rest could not be read, or NULL */
};

/* What the variables allow the driver. */
struct jit_rules {
    bool no_ptx, only_ptx, no_compiler;
};

/* In rising order of how far the load gets. */
enum code_fit {
    FIT_NO_CODE,       /* error 209 */
    FIT_CUBIN_IGNORED, /* 209, because PTX is forced */
    FIT_PTX_FORBIDDEN, /* 223 */
    FIT_PTX_TOO_NEW,   /* 222 */
    FIT_NO_COMPILER,   /* 221 */
    FIT_COMPRESSION,   /* the driver cannot unpack it */
    FIT_RELOCATABLE,   /* only the code for -rdc fits */
    FIT_IN_PART,       /* too much fits for strays, and too little for the whole */
    FIT_PTX,
    FIT_CUBIN,
};

bool image_runs_on(const struct image *image, int sm);
/* How far most of the file's code gets. A few stray images do not make a file fit, and a few containers without the
 * card's image do not make it unfit. `ptx` gets the PTX version that the card would use. */
enum code_fit gpu_code_fit(const struct gpu_code *code, int sm, struct driver_level level, struct jit_rules rules,
                           struct version *ptx);
bool gpu_code_is_empty(const struct gpu_code *code);
/* "sm_75, sm_80; PTX 8.4 for compute_80", with strays set apart. */
const char *gpu_code_text(struct arena *arena, const struct gpu_code *code);

#endif
