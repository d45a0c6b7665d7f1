/* Writes the engine for any card: each thread adds outer products to a small tile in its registers.
 *
 * A thread's share of a side is runs of at most 16 bytes, spread evenly over the tile, so that neighbouring threads
 * read neighbouring banks.
 */
#include "runtime/gpu/product/tile.h"

enum {
    MOST_SHARE = 16,
    WARP_ROWS = 4,
    WARP_COLUMNS = 8,
};

static int run_of(const struct tile_layout *layout, int side)
{
    int most = VECTOR_BYTES / layout->staged_size;
    return layout->tile->share[side] < most ? layout->tile->share[side] : most;
}

/* From the first element of a thread's share to its `index`th. */
static int spread(const struct tile_layout *layout, int side, int index)
{
    int run = run_of(layout, side), threads = layout->tile->size[side] / layout->tile->share[side];
    return index / run * run * threads + index % run;
}

void thread_begin(struct tile_writer *writer)
{
    struct ptx *ptx = writer->ptx;
    const struct tile_layout *layout = &writer->layout;
    const struct tile *tile = layout->tile;
    /* Lanes zigzag over two rows. Where each shares its address with a close neighbour, a 16-byte load takes half the
     * time. */
    int warps_across = tile->size[SIDE_B] / tile->share[SIDE_B] / WARP_COLUMNS;
    ptx_value place[SIDES];
    place[SIDE_A] = digit(ptx, writer->lane, 1, 2, 1);
    place[SIDE_A] = plus(ptx, place[SIDE_A], digit(ptx, writer->lane, 16, 2, 2));
    place[SIDE_A] = plus(ptx, place[SIDE_A], digit(ptx, writer->warp, warps_across, WARP, WARP_ROWS));
    place[SIDE_B] = digit(ptx, writer->lane, 2, WARP_COLUMNS, 1);
    place[SIDE_B] = plus(ptx, place[SIDE_B], digit(ptx, writer->warp, 1, warps_across, WARP_COLUMNS));
    for (int side = 0; side < SIDES; side++) {
        writer->first[side] = times(ptx, place[side], run_of(layout, side));
        writer->reading[side] = times(ptx, writer->first[side], layout->staged_size);
    }
    writer->run = run_of(layout, SIDE_B);
    for (int row = 0; row < tile->share[SIDE_A]; row++)
        for (int column = 0; column < tile->share[SIDE_B]; column += writer->run) {
            writer->places[writer->run_count][SIDE_A] = spread(layout, SIDE_A, row);
            writer->places[writer->run_count++][SIDE_B] = spread(layout, SIDE_B, column);
        }
}

void thread_multiply(struct tile_writer *writer, const ptx_value stage[SIDES])
{
    struct ptx *ptx = writer->ptx;
    const struct tile_layout *layout = &writer->layout;
    const int *share = layout->tile->share;
    enum ptx_type type = ptx_working_type(writer->variant->type);
    ptx_address own[SIDES];
    for (int side = 0; side < SIDES; side++)
        own[side] = (ptx_address){.shared = true, .base = plus(ptx, stage[side], writer->reading[side])};
    for (int inner = 0; inner < layout->step; inner++) {
        ptx_value values[SIDES][MOST_SHARE];
        for (int side = 0; side < SIDES; side++)
            for (int i = 0; i < share[side]; i += run_of(layout, side)) {
                int offset = inner * padded_line_bytes(layout, side) + spread(layout, side, i) * layout->staged_size;
                ptx_load_vector(ptx, type, ptx_offset(own[side], offset), values[side] + i, run_of(layout, side));
            }
        for (int row = 0; row < share[SIDE_A]; row++)
            for (int i = 0; i < share[SIDE_B]; i++) {
                /* Back and forth, so that each instruction has an operand of the one before. */
                int column = row % 2 ? share[SIDE_B] - 1 - i : i;
                ptx_value sum = writer->sums[row * share[SIDE_B] + column];
                ptx_instruction(ptx, "fma.rn.%s %s, %s, %s, %s", ptx_type_name(type), SPELL(sum),
                                SPELL(values[SIDE_A][row]), SPELL(values[SIDE_B][column]), SPELL(sum));
            }
    }
}
