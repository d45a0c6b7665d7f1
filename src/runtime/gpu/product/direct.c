/* Writes the kernel for products that no tile suits: those with a vector, and batches of tiny ones. A thread, or a
 * warp, makes one element of c straight from device memory. */
#include "runtime/gpu/product/writing.h"

enum {
    LOADS_IN_FLIGHT = 8
};

/* `left` counts from this thread's first element, and `strides` are the bytes to its next. */
static ptx_value sum_products(struct ptx *ptx, ptx_address at[SIDES], const ptx_value strides[SIDES], ptx_value left)
{
    const struct product_variant *variant = ptx_variant(ptx);
    enum ptx_type type = ptx_working_type(variant->type), loaded = type_is_half(variant->type) ? PTX_U16 : type;
    ptx_value sum = ptx_variable(ptx, ptx_number(type, 0)), values[LOADS_IN_FLIGHT][SIDES];
    ptx_label again = ptx_new_label(ptx);
    ptx_place_label(ptx, again);
    ptx_value near = ptx_apply_number(ptx, PTX_MINIMUM, left, LOADS_IN_FLIGHT * variant->lanes);
    near = ptx_convert(ptx, PTX_S32, near);
    for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
        ptx_value inside = ptx_apply_number(ptx, PTX_GREATER, near, i * variant->lanes);
        for (int side = 0; side < SIDES; side++) {
            values[i][side] = ptx_new_register(ptx, loaded);
            load_or_zero(ptx, inside, at[side], &values[i][side], 1);
            ptx_update(ptx, at[side].base, PTX_ADD, strides[side]);
        }
    }
    for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
        for (int side = 0; side < SIDES && loaded != type; side++)
            values[i][side] = ptx_widen(ptx, variant->type, values[i][side]);
        ptx_assign(ptx, sum, ptx_multiply_add(ptx, values[i][SIDE_A], values[i][SIDE_B], sum));
    }
    ptx_update(ptx, left, PTX_SUBTRACT, ptx_s64(LOADS_IN_FLIGHT * variant->lanes));
    ptx_jump_if(ptx, ptx_apply_number(ptx, PTX_GREATER, left, 0), again);
    return sum;
}

static void write_direct(struct ptx *ptx)
{
    const struct product_variant *variant = ptx_variant(ptx);
    ptx_value thread = ptx_position(ptx, PTX_THREAD), size = ptx_u64(type_size(variant->type));
    ptx_value lane = digit(ptx, thread, 1, variant->lanes, 1), place[SIDES];
    ptx_value batch = ptx_multiply_add(ptx, ptx_position(ptx, PTX_BLOCK), ptx_u64(KERNEL_BLOCK_THREADS), thread);
    batch = ptx_apply_number(ptx, PTX_DIVIDE, batch, variant->lanes);
    for (int side = SIDES - 1; side >= 0; side--) {
        ptx_value outer =
            ptx_argument(ptx, PTX_U64, offsetof(struct product_arguments, outer) + side * sizeof(int64_t));
        place[side] = take_remainder(ptx, &batch, outer);
    }
    ptx_label after =
        ptx_only_if(ptx, ptx_apply(ptx, PTX_LESS, batch, PTX_ARGUMENT(ptx, struct product_arguments, batches)));

    ptx_value first, left = locate_split(ptx, &first), leading, strides[SIDES];
    left = ptx_apply(ptx, PTX_SUBTRACT, left, ptx_convert(ptx, PTX_S64, lane));
    first = plus(ptx, ptx_convert(ptx, PTX_U64, first), lane);
    ptx_address at[SIDES];
    for (int side = 0; side < SIDES; side++) {
        bool along_inner = variant->along_inner[side];
        at[side] = matrix_address(ptx, side, batch, &leading);
        at[side] = step_address(ptx, at[side], place[side], along_inner ? leading : size);
        at[side] = step_address(ptx, at[side], first, along_inner ? size : leading);
        strides[side] = times(ptx, along_inner ? size : leading, variant->lanes);
    }
    ptx_value sum = sum_products(ptx, at, strides, left);
    for (int mask = variant->lanes / 2; mask > 0; mask /= 2)
        sum = plus(ptx, sum, ptx_exchange(ptx, sum, ptx_u32(mask)));
    ptx_jump_if(ptx, ptx_apply_number(ptx, PTX_NOT_EQUAL, lane, 0), after);
    ptx_store_element(ptx, variant->result_type, result_address(ptx, batch, place, &leading), sum);
    ptx_place_label(ptx, after);
}

struct kernel direct_kernel(const struct product_variant *variant)
{
    return (struct kernel){
        .name = "product_direct",
        .arguments_size = sizeof(struct product_arguments),
        .write_ptx = write_direct,
        .variant = variant,
        .variant_size = sizeof(*variant),
        .target = variant->target,
    };
}
