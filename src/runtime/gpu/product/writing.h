/* Pieces that the writers of all the product's kernels use. */
#ifndef BERTH_RUNTIME_GPU_PRODUCT_WRITING_H
#define BERTH_RUNTIME_GPU_PRODUCT_WRITING_H

#include "runtime/gpu/product/kernels.h"
#include "runtime/gpu/ptx.h"

enum {
    MOST_SUMS = 128 /* in one thread */
};

/* Registers as an instruction lists them: "{%f0, %f1}". */
struct register_list {
    char text[MOST_SUMS * 12];
};
struct register_list register_list(const ptx_value *values, int count);
#define LIST(values, count) (register_list(values, count).text)

/* Fills 1, 2 or 4 registers from memory that the kernel does not write, with no branch. */
void load_or_zero(struct ptx *ptx, ptx_value wanted, ptx_address from, const ptx_value *registers, int count);
/* The address after `count`, of any integer type, strides of a PTX_U64 bytes. */
ptx_address step_address(struct ptx *ptx, ptx_address address, ptx_value count, ptx_value stride);
/* Replaces `value` by its quotient. */
ptx_value take_remainder(struct ptx *ptx, ptx_value *value, ptx_value divisor);

/* These read product_arguments. The block's split starts at `first`, and has the returned length; both are PTX_S64. */
ptx_value locate_split(struct ptx *ptx, ptx_value *first);
ptx_address matrix_address(struct ptx *ptx, int matrix, ptx_value batch, ptx_value *leading);
/* Where the block's split puts that row and column. */
ptx_address result_address(struct ptx *ptx, ptx_value batch, const ptx_value place[SIDES], ptx_value *leading);

static inline ptx_value plus(struct ptx *ptx, ptx_value left, ptx_value right)
{
    return ptx_apply(ptx, PTX_ADD, left, right);
}

static inline ptx_value times(struct ptx *ptx, ptx_value value, int factor)
{
    return ptx_apply_number(ptx, PTX_MULTIPLY, value, factor);
}

/* value / unit % count * scale, for powers of two. */
static inline ptx_value digit(struct ptx *ptx, ptx_value value, int unit, int count, int scale)
{
    ptx_value shifted = ptx_shift_right(ptx, value, (unsigned)__builtin_ctz((unsigned)unit));
    return times(ptx, ptx_apply_number(ptx, PTX_AND, shifted, count - 1), scale);
}

#endif
