/* The two small kernels around the tile kernel: one packs a side before it, and one adds its splits up after it. */
#ifndef BERTH_RUNTIME_GPU_PRODUCT_PASSES_H
#define BERTH_RUNTIME_GPU_PRODUCT_PASSES_H

#include "runtime/kernel.h"

/* Matrices that lie in lines, one after another in `packed`, and with these strides at `address`. Each line of `packed`
 * has `packed_length` elements, of which the first `length` count. */
struct pass_arguments {
    void *packed, *address;
    uint64_t leading, batch_stride; /* in elements */
    uint64_t lines, length, packed_length;
    uint64_t count;  /* of elements in `packed`, or in each of its splits */
    uint32_t splits; /* only for adding */
};

struct pass_variant {
    berth_type type;
    int lanes; /* only for adding: the threads that share one sum, a power of two up to 32 */
};

/* Fills `packed`, with zeros past the end of each line. A thread takes 16 bytes at a time, in a grid of any size. */
struct kernel pack_kernel(const struct pass_variant *variant);
/* Adds up the splits in `packed`, which have the working type. The grid has `lanes` threads for each of `count`. */
struct kernel add_kernel(const struct pass_variant *variant);

#endif
