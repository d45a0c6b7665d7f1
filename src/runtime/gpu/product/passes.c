/* Writes the kernels that pack a side, and that add splits up. */
#include "runtime/gpu/product/passes.h"

#include "runtime/gpu/product/tile.h"

#define ARGUMENT(member) PTX_ARGUMENT(ptx, struct pass_arguments, member)

enum {
    LOADS_IN_FLIGHT = 4
};

/* Where a packed element lies in the strided matrices, and how many of its line are left from there: maybe none. */
static ptx_address strided_address(struct ptx *ptx, ptx_value index, size_t size, ptx_value *left)
{
    ptx_value packed_length = ARGUMENT(packed_length), lines = ARGUMENT(lines);
    ptx_value line = ptx_apply(ptx, PTX_DIVIDE, index, packed_length);
    ptx_value position = ptx_apply(ptx, PTX_SUBTRACT, index, ptx_apply(ptx, PTX_MULTIPLY, line, packed_length));
    ptx_value batch = ptx_apply(ptx, PTX_DIVIDE, line, lines);
    line = ptx_apply(ptx, PTX_SUBTRACT, line, ptx_apply(ptx, PTX_MULTIPLY, batch, lines));
    *left = ptx_convert(ptx, PTX_S64, ptx_apply(ptx, PTX_SUBTRACT, ARGUMENT(length), position));
    ptx_value element = ptx_multiply_add(ptx, line, ARGUMENT(leading), position);
    element = ptx_multiply_add(ptx, batch, ARGUMENT(batch_stride), element);
    return ptx_item(ptx, PTX_POINTER(ptx, struct pass_arguments, address), element, size);
}

static void write_pack(struct ptx *ptx)
{
    const struct pass_variant *variant = ptx_variant(ptx);
    int size = (int)type_size(variant->type), piece = VECTOR_BYTES / size;
    enum ptx_type type = size == 2 ? PTX_U16 : PTX_U32;
    struct ptx_loop loop = ptx_begin_grid_loop(ptx, ptx_apply_number(ptx, PTX_DIVIDE, ARGUMENT(count), piece));
    ptx_value left, values[VECTOR_BYTES / 2] = {0};
    ptx_address from = strided_address(ptx, times(ptx, loop.index, piece), size, &left);
    for (int i = 0; i < piece; i++) {
        values[i] = ptx_variable(ptx, ptx_number(type, 0));
        ptx_instruction(ptx, "@%s ld.global.%s %s, [%s+%d]", SPELL(ptx_apply_number(ptx, PTX_GREATER, left, i)),
                        ptx_type_name(type), SPELL(values[i]), SPELL(from.base), i * size);
    }
    for (int i = 0; i < 4 && size == 2; i++)
        values[i] = ptx_join(ptx, PTX_U32, values[2 * i], values[2 * i + 1]);
    ptx_store_vector(ptx, ptx_item(ptx, PTX_POINTER(ptx, struct pass_arguments, packed), loop.index, VECTOR_BYTES),
                     values, 4);
    ptx_end_loop(ptx, loop);
}

/* Every `lanes`th split, from the lane's own. */
static ptx_value add_own_splits(struct ptx *ptx, ptx_value index, ptx_value lane)
{
    const struct pass_variant *variant = ptx_variant(ptx);
    enum ptx_type type = ptx_working_type(variant->type);
    ptx_value count = ARGUMENT(count), sum = ptx_variable(ptx, ptx_number(type, 0));
    ptx_value splits = ptx_select(ptx, ptx_apply(ptx, PTX_LESS, index, count), ARGUMENT(splits), ptx_u32(0));
    ptx_address packed = PTX_POINTER(ptx, struct pass_arguments, packed);
    struct ptx_loop loop = ptx_begin_loop(ptx, lane, splits, ptx_u32(LOADS_IN_FLIGHT * variant->lanes));
    ptx_value values[LOADS_IN_FLIGHT];
    for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
        ptx_value split = ptx_apply_number(ptx, PTX_ADD, loop.index, i * variant->lanes);
        ptx_value element = ptx_multiply_add(ptx, ptx_convert(ptx, PTX_U64, split), count, index);
        ptx_address from = ptx_item(ptx, packed, element, ptx_type_size(type));
        values[i] = ptx_variable(ptx, ptx_number(type, 0));
        ptx_instruction(ptx, "@%s ld.global.%s %s, [%s]", SPELL(ptx_apply(ptx, PTX_LESS, split, splits)),
                        ptx_type_name(type), SPELL(values[i]), SPELL(from.base));
    }
    for (int i = 0; i < LOADS_IN_FLIGHT; i++)
        ptx_update(ptx, sum, PTX_ADD, values[i]);
    ptx_end_loop(ptx, loop);
    return sum;
}

static void write_add(struct ptx *ptx)
{
    const struct pass_variant *variant = ptx_variant(ptx);
    int width = KERNEL_BLOCK_THREADS / variant->lanes;
    ptx_value thread = ptx_position_along(ptx, PTX_THREAD, PTX_X);
    ptx_value lane = ptx_apply_number(ptx, PTX_DIVIDE, thread, width);
    ptx_value index = ptx_convert(ptx, PTX_U64, digit(ptx, thread, 1, width, 1));
    index = ptx_multiply_add(ptx, ptx_position(ptx, PTX_BLOCK), ptx_u64(width), index);
    ptx_value sum = add_own_splits(ptx, index, lane);

    size_t size = ptx_type_size(sum.type);
    ptx_address lanes = {0};
    if (variant->lanes > 1) {
        lanes = ptx_item(ptx, ptx_shared(ptx, KERNEL_BLOCK_THREADS * size), thread, size);
        ptx_store(ptx, lanes, sum);
        ptx_barrier(ptx);
    }
    ptx_value left, wanted = ptx_apply_number(ptx, PTX_EQUAL, lane, 0);
    ptx_address to = strided_address(ptx, index, type_size(variant->type), &left);
    wanted = ptx_apply(ptx, PTX_AND, wanted, ptx_apply(ptx, PTX_LESS, index, ARGUMENT(count)));
    wanted = ptx_apply(ptx, PTX_AND, wanted, ptx_apply_number(ptx, PTX_GREATER, left, 0));
    ptx_label after = ptx_only_if(ptx, wanted);
    for (int i = 1; i < variant->lanes; i++)
        sum = plus(ptx, sum, ptx_load(ptx, sum.type, ptx_offset(lanes, i * width * size)));
    ptx_store_element(ptx, variant->type, to, sum);
    ptx_place_label(ptx, after);
}

static struct kernel pass_kernel(const char *name, void (*write)(struct ptx *ptx), const struct pass_variant *variant)
{
    return (struct kernel){.name = name,
                           .arguments_size = sizeof(struct pass_arguments),
                           .write_ptx = write,
                           .variant = variant,
                           .variant_size = sizeof(*variant)};
}

struct kernel pack_kernel(const struct pass_variant *variant)
{
    return pass_kernel("product_pack", write_pack, variant);
}

struct kernel add_kernel(const struct pass_variant *variant)
{
    return pass_kernel("product_add_splits", write_add, variant);
}
