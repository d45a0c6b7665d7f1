/* Writes how a block's sums reach c, or their split's place in scratch memory. */
#include "runtime/gpu/product/tile.h"

struct destination {
    berth_type type;
    ptx_address corner; /* of the tile */
    ptx_value leading;
};

static ptx_address row_address(struct ptx *ptx, ptx_address address, ptx_value row, ptx_value leading)
{
    address.base = ptx_multiply_add(ptx, ptx_convert(ptx, PTX_U64, row), leading, address.base);
    return address;
}

static void store_from_registers(struct tile_writer *writer, const struct destination *to)
{
    struct ptx *ptx = writer->ptx;
    size_t size = type_size(to->type);
    int together = writer->variant->aligned_result ? writer->run : 1;
    ptx_value left[SIDES];
    for (int side = 0; side < SIDES; side++)
        left[side] = ptx_apply(ptx, PTX_SUBTRACT, writer->extent[side], ptx_convert(ptx, PTX_S32, writer->first[side]));
    ptx_address own = ptx_item(ptx, to->corner, writer->first[SIDE_B], size);
    own = row_address(ptx, own, writer->first[SIDE_A], to->leading);
    for (int row = 0; row < writer->layout.tile->size[SIDE_A]; row++) {
        ptx_address line = {0};
        ptx_value row_inside = {0};
        for (int i = 0, seen = 0; i < writer->run * writer->run_count; i += together) {
            const int *place = writer->places[i / writer->run];
            if (place[SIDE_A] != row)
                continue;
            if (!seen++) {
                line = row_address(ptx, own, ptx_u64(row), to->leading);
                row_inside = ptx_apply_number(ptx, PTX_GREATER, left[SIDE_A], row);
            }
            int column = place[SIDE_B] + i % writer->run;
            ptx_value inside = ptx_apply_number(ptx, PTX_GREATER, left[SIDE_B], column);
            ptx_label after = ptx_only_if(ptx, ptx_apply(ptx, PTX_AND, inside, row_inside));
            ptx_store_elements(ptx, to->type, ptx_offset(line, column * size), writer->sums + i, together);
            ptx_place_label(ptx, after);
        }
    }
}

/* A thread's pairs of 16-bit floats would each fill a sliver of a sector, so the block gathers them into lines. */
static void store_through_shared(struct tile_writer *writer, const struct destination *to)
{
    struct ptx *ptx = writer->ptx;
    const int *size = writer->layout.tile->size;
    int line_bytes = 2 * size[SIDE_B] + VECTOR_BYTES;
    ptx_address gathered = {.shared = true, .base = writer->shared};
    ptx_address own = ptx_item(ptx, gathered, writer->first[SIDE_A], line_bytes);
    own = ptx_item(ptx, own, writer->first[SIDE_B], 2);
    ptx_barrier(ptx);
    for (int i = 0; i < writer->run_count; i++) {
        const int *place = writer->places[i];
        ptx_store_elements(ptx, to->type, ptx_offset(own, place[SIDE_A] * line_bytes + place[SIDE_B] * 2),
                           writer->sums + i * writer->run, writer->run);
    }
    ptx_barrier(ptx);

    bool aligned = writer->variant->aligned_result;
    int piece = aligned ? VECTOR_BYTES / 2 : 1, in_line = size[SIDE_B] / piece;
    ptx_value end = times(ptx, ptx_convert(ptx, PTX_U32, writer->extent[SIDE_A]), in_line);
    struct ptx_loop loop = ptx_begin_loop(ptx, writer->thread, end, ptx_u32(writer->layout.threads));
    ptx_value row = ptx_apply_number(ptx, PTX_DIVIDE, loop.index, in_line);
    ptx_value column = digit(ptx, loop.index, 1, in_line, piece), values[4];
    ptx_address from = ptx_item(ptx, ptx_item(ptx, gathered, row, line_bytes), column, 2);
    ptx_load_vector(ptx, aligned ? PTX_U32 : PTX_U16, from, values, aligned ? 4 : 1);
    ptx_address address = row_address(ptx, ptx_item(ptx, to->corner, column, 2), row, to->leading);
    ptx_label after =
        ptx_only_if(ptx, ptx_apply(ptx, PTX_LESS, ptx_convert(ptx, PTX_S32, column), writer->extent[SIDE_B]));
    ptx_store_vector(ptx, address, values, aligned ? 4 : 1);
    ptx_place_label(ptx, after);
    ptx_end_loop(ptx, loop);
}

void store_result(struct tile_writer *writer)
{
    struct ptx *ptx = writer->ptx;
    struct destination to = {.type = writer->variant->result_type};
    to.corner = tile_matrix_address(ptx, offsetof(struct tile_arguments, result), &to.leading);
    to.corner = ptx_item(ptx, to.corner, writer->origin[SIDE_B], type_size(to.type));
    to.corner = row_address(ptx, to.corner, writer->origin[SIDE_A], to.leading);
    ptx_value stride = ptx_argument(ptx, PTX_U64, offsetof(struct tile_arguments, split_stride));
    to.corner = row_address(ptx, to.corner, ptx_position_along(ptx, PTX_BLOCK, PTX_Y), stride);
    if (writer->layout.staged_result)
        store_through_shared(writer, &to);
    else
        store_from_registers(writer, &to);
}
