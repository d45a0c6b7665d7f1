/* The kernels of a product, and their arguments. A variant must outlive its kernel. */
#ifndef BERTH_RUNTIME_GPU_PRODUCT_KERNELS_H
#define BERTH_RUNTIME_GPU_PRODUCT_KERNELS_H

#include "runtime/gpu/product/plan.h"

enum {
    BAND_TILES = 16 /* blocks walk down bands this high, so that those that run together share the cache */
};

/* Strides are in bytes. */
struct product_arguments {
    struct strided {
        void *address;
        int64_t leading, batch_stride;
    } matrices[MATRICES];
    int64_t outer[SIDES], inner;
    int64_t split_length, split_stride;
    uint64_t batches;
    uint32_t tiles[SIDES];
};

/* What follows from a variant that has a tile. */
struct tile_layout {
    const struct tile *tile;
    int threads, stages;
    int staged_size; /* of an element in shared memory */
    int step;        /* in elements */
    int side_bytes[SIDES], stage_bytes;
    bool asynchronous[SIDES];
    bool staged_result; /* it leaves through shared memory, in whole lines */
    int shared_bytes;
};

struct tile_layout tile_layout(const struct product_variant *variant);
/* The grid has tiles along x, splits along y and batches along z. */
struct kernel tile_kernel(const struct product_variant *variant);
/* The grid has `lanes` threads for each element of c along x, and splits along y. */
struct kernel direct_kernel(const struct product_variant *variant);

/* For the kernels that come before and after those. Matrices lie line after line in `packed`, and with these strides at
 * `address`. Each line of `packed` has `packed_length` elements, of which the first `length` count. */
struct pass_arguments {
    void *packed, *address;
    uint64_t leading, batch_stride; /* in elements */
    uint64_t lines, length, packed_length;
    uint64_t vectors; /* of 16 bytes, in `packed` or in each of its splits */
    uint32_t splits;
};

/* Fills `packed`, with zeros past the end of each line, in a grid of any size. It reads the variant's type. */
struct kernel pack_kernel(const struct product_variant *variant);
/* Adds up the splits in `packed`, with `lanes` threads for each vector. The variant's type is that of the sums. */
struct kernel add_kernel(const struct product_variant *variant);

#endif
