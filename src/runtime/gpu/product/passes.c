/* Writes the kernels that pack a side, and that add splits up. */
#include "runtime/gpu/product/writing.h"

#define ARGUMENT(member) PTX_ARGUMENT(ptx, struct pass_arguments, member)

enum {
    LOADS_IN_FLIGHT = 4
};

/* Where a packed element lies in the strided matrices, and how many of its line are left from there: maybe none. */
static ptx_address strided_address(struct ptx *ptx, ptx_value index, size_t size, ptx_value *left)
{
    ptx_value position = take_remainder(ptx, &index, ARGUMENT(packed_length));
    ptx_value line = take_remainder(ptx, &index, ARGUMENT(lines));
    *left = ptx_convert(ptx, PTX_S64, ptx_apply(ptx, PTX_SUBTRACT, ARGUMENT(length), position));
    ptx_value element = ptx_multiply_add(ptx, line, ARGUMENT(leading), position);
    element = ptx_multiply_add(ptx, index, ARGUMENT(batch_stride), element);
    return ptx_item(ptx, PTX_POINTER(ptx, struct pass_arguments, address), element, size);
}

static void write_pack(struct ptx *ptx)
{
    const struct product_variant *variant = ptx_variant(ptx);
    int size = (int)type_size(variant->type), count = VECTOR_BYTES / size;
    struct ptx_loop loop = ptx_begin_grid_loop(ptx, ARGUMENT(vectors));
    ptx_value left, values[VECTOR_BYTES / 2] = {0};
    ptx_address from = strided_address(ptx, times(ptx, loop.index, count), size, &left);
    for (int i = 0; i < count; i++) {
        values[i] = ptx_new_register(ptx, size == 2 ? PTX_U16 : PTX_U32);
        load_or_zero(ptx, ptx_apply_number(ptx, PTX_GREATER, left, i), ptx_offset(from, i * size), &values[i], 1);
    }
    for (int i = 0; i < 4 && size == 2; i++)
        values[i] = ptx_join(ptx, PTX_U32, values[2 * i], values[2 * i + 1]);
    ptx_address to = ptx_item(ptx, PTX_POINTER(ptx, struct pass_arguments, packed), loop.index, VECTOR_BYTES);
    ptx_store_vector(ptx, to, values, 4);
    ptx_end_loop(ptx, loop);
}

static void add_vector(struct ptx *ptx, const ptx_value *sums, const ptx_value *values, int count)
{
    for (int i = 0; i < count; i++)
        ptx_update(ptx, sums[i], PTX_ADD, values[i]);
}

/* Adds every `lanes`th split of one vector, from the lane's own. */
static void add_own_splits(struct ptx *ptx, ptx_value vector, ptx_value lane, const ptx_value *sums, int count)
{
    const struct product_variant *variant = ptx_variant(ptx);
    ptx_value vectors = ARGUMENT(vectors), values[LOADS_IN_FLIGHT][4];
    ptx_value splits = ptx_select(ptx, ptx_apply(ptx, PTX_LESS, vector, vectors), ARGUMENT(splits), ptx_u32(0));
    ptx_address first = ptx_item(ptx, PTX_POINTER(ptx, struct pass_arguments, packed), vector, VECTOR_BYTES);
    ptx_value stride = times(ptx, vectors, VECTOR_BYTES);
    struct ptx_loop loop = ptx_begin_loop(ptx, lane, splits, ptx_u32(LOADS_IN_FLIGHT * variant->lanes));
    for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
        ptx_value split = ptx_apply_number(ptx, PTX_ADD, loop.index, i * variant->lanes);
        for (int j = 0; j < count; j++)
            values[i][j] = ptx_new_register(ptx, sums[j].type);
        ptx_address from = step_address(ptx, first, split, stride);
        load_or_zero(ptx, ptx_apply(ptx, PTX_LESS, split, splits), from, values[i], count);
    }
    for (int i = 0; i < LOADS_IN_FLIGHT; i++)
        add_vector(ptx, sums, values[i], count);
    ptx_end_loop(ptx, loop);
}

static void write_add(struct ptx *ptx)
{
    const struct product_variant *variant = ptx_variant(ptx);
    enum ptx_type type = ptx_working_type(variant->type);
    int width = KERNEL_BLOCK_THREADS / variant->lanes, count = type == PTX_F64 ? 2 : 4;
    ptx_value thread = ptx_position_along(ptx, PTX_THREAD, PTX_X), sums[4], values[4];
    ptx_value lane = ptx_apply_number(ptx, PTX_DIVIDE, thread, width);
    ptx_value vector = ptx_convert(ptx, PTX_U64, digit(ptx, thread, 1, width, 1));
    vector = ptx_multiply_add(ptx, ptx_position(ptx, PTX_BLOCK), ptx_u64(width), vector);
    for (int i = 0; i < count; i++)
        sums[i] = ptx_variable(ptx, ptx_number(type, 0));
    add_own_splits(ptx, vector, lane, sums, count);

    ptx_address lanes = {0};
    if (variant->lanes > 1) {
        lanes = ptx_item(ptx, ptx_shared(ptx, KERNEL_BLOCK_THREADS * VECTOR_BYTES), thread, VECTOR_BYTES);
        ptx_store_vector(ptx, lanes, sums, count);
        ptx_barrier(ptx);
    }
    ptx_value left, wanted = ptx_apply_number(ptx, PTX_EQUAL, lane, 0);
    ptx_label after =
        ptx_only_if(ptx, ptx_apply(ptx, PTX_AND, wanted, ptx_apply(ptx, PTX_LESS, vector, ARGUMENT(vectors))));
    for (int i = 1; i < variant->lanes; i++) {
        ptx_load_vector(ptx, type, ptx_offset(lanes, i * width * VECTOR_BYTES), values, count);
        add_vector(ptx, sums, values, count);
    }
    size_t size = type_size(variant->result_type);
    ptx_address to = strided_address(ptx, times(ptx, vector, count), size, &left);
    for (int i = 0; i < count; i++) {
        ptx_jump_if(ptx, ptx_apply_number(ptx, PTX_LESS_EQUAL, left, i), after);
        ptx_store_element(ptx, variant->result_type, ptx_offset(to, i * size), sums[i]);
    }
    ptx_place_label(ptx, after);
}

static struct kernel pass_kernel(const char *name, void (*write)(struct ptx *ptx),
                                 const struct product_variant *variant)
{
    return (struct kernel){.name = name,
                           .arguments_size = sizeof(struct pass_arguments),
                           .write_ptx = write,
                           .variant = variant,
                           .variant_size = sizeof(*variant)};
}

struct kernel pack_kernel(const struct product_variant *variant)
{
    return pass_kernel("product_pack", write_pack, variant);
}

struct kernel add_kernel(const struct product_variant *variant)
{
    return pass_kernel("product_add_splits", write_add, variant);
}
