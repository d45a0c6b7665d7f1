/* A matrix product, as a back end is asked for one. */
#ifndef BERTH_RUNTIME_PRODUCT_H
#define BERTH_RUNTIME_PRODUCT_H

#include "runtime/types.h"

/* Element (row, column) of matrix `batch` lies batch * batch_stride + row * leading + column elements after `address`;
 * where it is transposed, row and column change places. `leading` is at least the length of the axis that it steps
 * over. The address is aligned to an element and no more. */
struct matrix {
    void *address;
    bool transposed;
    int64_t leading, batch_stride; /* a batch stride may be 0 for `a` and `b`, and is never negative */
};

/* c = a b, for each batch. Every count is at least 1, and may be past 2^31. f16 and bf16 are summed in f32, and rounded
 * once. The order of a sum is the same each time. */
struct product {
    berth_type type; /* a floating one, of all three unless `wide` */
    int64_t batches, rows, inner, columns;
    struct matrix a, b, c; /* `c` is not transposed, and overlaps neither */
    bool wide;             /* for f16 and bf16 only: `c` is f32, and gets the sums unrounded */
};

#endif
