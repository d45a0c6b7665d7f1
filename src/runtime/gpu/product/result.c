/* Writes how a block's sums reach c, or their split's place in scratch memory. */
#include "runtime/gpu/product/tile.h"

enum {
    STORES_IN_FLIGHT = 4
};

static void store_from_registers(struct tile_writer *writer, ptx_address corner, ptx_value leading)
{
    struct ptx *ptx = writer->ptx;
    berth_type type = writer->variant->result_type;
    int size = (int)type_size(type), piece = writer->variant->piece_bytes[RESULT] / size;
    int together = piece < writer->run ? piece : writer->run;
    ptx_value left[SIDES];
    for (int side = 0; side < SIDES; side++)
        left[side] = ptx_apply(ptx, PTX_SUBTRACT, writer->extent[side], ptx_convert(ptx, PTX_S32, writer->first[side]));
    ptx_address own = ptx_item(ptx, corner, writer->first[SIDE_B], size);
    own = step_address(ptx, own, writer->first[SIDE_A], leading);
    for (int row = 0; row < writer->layout.tile->size[SIDE_A]; row++) {
        ptx_address line = {0};
        ptx_value row_inside = {0};
        for (int i = 0, seen = 0; i < writer->run * writer->run_count; i += together) {
            const int *place = writer->places[i / writer->run];
            if (place[SIDE_A] != row)
                continue;
            if (!seen++) {
                line = step_address(ptx, own, ptx_u64(row), leading);
                row_inside = ptx_apply_number(ptx, PTX_GREATER, left[SIDE_A], row);
            }
            int column = place[SIDE_B] + i % writer->run;
            ptx_value inside = ptx_apply_number(ptx, PTX_GREATER, left[SIDE_B], column);
            ptx_label after = ptx_only_if(ptx, ptx_apply(ptx, PTX_AND, inside, row_inside));
            ptx_store_elements(ptx, type, ptx_offset(line, column * size), writer->sums + i, together);
            ptx_place_label(ptx, after);
        }
    }
}

/* Each thread keeps to one column of pieces. A tile is never wider than its block. */
static void copy_lines(struct tile_writer *writer, int line_bytes, ptx_address corner, ptx_value leading)
{
    struct ptx *ptx = writer->ptx;
    const int *size = writer->layout.tile->size;
    int bytes = writer->variant->piece_bytes[RESULT], in_line = 2 * size[SIDE_B] / bytes;
    int rows_apart = writer->layout.threads / in_line, words = bytes == VECTOR_BYTES ? 4 : 1;
    int together = size[SIDE_A] / rows_apart < STORES_IN_FLIGHT ? size[SIDE_A] / rows_apart : STORES_IN_FLIGHT;
    ptx_value column = digit(ptx, writer->thread, 1, in_line, bytes / 2), values[STORES_IN_FLIGHT][4];
    ptx_value inside = ptx_apply(ptx, PTX_LESS, ptx_convert(ptx, PTX_S32, column), writer->extent[SIDE_B]);
    ptx_value rows = ptx_select(ptx, inside, ptx_convert(ptx, PTX_U32, writer->extent[SIDE_A]), ptx_u32(0));
    ptx_value first = ptx_apply_number(ptx, PTX_DIVIDE, writer->thread, in_line),
              stride = times(ptx, leading, rows_apart);
    ptx_address to = step_address(ptx, ptx_item(ptx, corner, column, 2), first, leading);
    ptx_address own = ptx_item(ptx, (ptx_address){.shared = true, .base = writer->shared}, column, 2);
    struct ptx_loop loop = ptx_begin_loop(ptx, first, rows, ptx_u32(together * rows_apart));
    ptx_address from = ptx_item(ptx, own, loop.index, line_bytes);
    for (int i = 0; i < together; i++)
        ptx_load_vector(ptx, bytes == 2 ? PTX_U16 : PTX_U32, ptx_offset(from, i * rows_apart * line_bytes), values[i],
                        words);
    for (int i = 0; i < together; i++) {
        ptx_value row = ptx_apply_number(ptx, PTX_ADD, loop.index, i * rows_apart);
        ptx_label after = ptx_only_if(ptx, ptx_apply(ptx, PTX_LESS, row, rows));
        ptx_store_vector(ptx, to, values[i], words);
        ptx_place_label(ptx, after);
        ptx_update(ptx, to.base, PTX_ADD, stride);
    }
    ptx_end_loop(ptx, loop);
}

/* A thread's pairs of 16-bit floats would each fill a sliver of a sector, so the block gathers them into lines. */
static void store_through_shared(struct tile_writer *writer, ptx_address corner, ptx_value leading)
{
    struct ptx *ptx = writer->ptx;
    int line_bytes = padded_line_bytes(&writer->layout, SIDE_B);
    ptx_address own = {.shared = true, .base = writer->shared};
    own = ptx_item(ptx, own, writer->first[SIDE_A], line_bytes);
    own = ptx_item(ptx, own, writer->first[SIDE_B], 2);
    ptx_barrier(ptx);
    for (int i = 0; i < writer->run_count; i++) {
        const int *place = writer->places[i];
        ptx_store_elements(ptx, writer->variant->result_type,
                           ptx_offset(own, place[SIDE_A] * line_bytes + place[SIDE_B] * 2),
                           writer->sums + i * writer->run, writer->run);
    }
    ptx_barrier(ptx);
    copy_lines(writer, line_bytes, corner, leading);
}

void store_result(struct tile_writer *writer)
{
    ptx_value leading, batch = ptx_position_along(writer->ptx, PTX_BLOCK, PTX_Z);
    ptx_address corner = result_address(writer->ptx, batch, writer->origin, &leading);
    if (writer->layout.staged_result)
        store_through_shared(writer, corner, leading);
    else
        store_from_registers(writer, corner, leading);
}
