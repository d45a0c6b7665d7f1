/* Writes the three engines that use tensor cores. The layouts of their operands are those of NVIDIA's PTX manual, under
 * mma.m8n8k4, mma.m16n8k16, mma.m16n8k8 and wgmma. */
#include "runtime/gpu/product/tile.h"

enum {
    SQUARE = 16,      /* a warp's share is made of squares of this side */
    MOST_SQUARES = 4, /* along one side of it, where the operands pass through registers */
};

static const char *type_name(const struct tile_writer *writer)
{
    static const char *const names[] = {
        [BERTH_F16] = "f16", [BERTH_BF16] = "bf16", [BERTH_F32] = "tf32", [BERTH_F64] = "f64"};
    return names[writer->variant->type];
}

/* The elements of the inner axis that a warp or a group takes at once. */
static int slice_of(const struct tile_writer *writer)
{
    return type_is_half(writer->variant->type) ? 16 : 8;
}

/* The first row and column of the warp's share. Warps go down the rows first, as those of a group must. */
static void locate_share(struct tile_writer *writer, ptx_value origin[SIDES])
{
    const struct tile *tile = writer->layout.tile;
    int warps_down = tile->size[SIDE_A] / tile->share[SIDE_A];
    origin[SIDE_A] = digit(writer->ptx, writer->warp, 1, warps_down, tile->share[SIDE_A]);
    origin[SIDE_B] = digit(writer->ptx, writer->warp, warps_down, WARP, tile->share[SIDE_B]);
}

/* Each square has eight sums in each thread: pairs, at two rows and two columns that lie this far apart. */
static void place_sums(struct tile_writer *writer, int rows_apart, int columns_apart)
{
    const int *share = writer->layout.tile->share;
    writer->run = 2;
    for (int row = 0; row < share[SIDE_A]; row += SQUARE)
        for (int column = 0; column < share[SIDE_B]; column += SQUARE)
            for (int pair = 0; pair < 4; pair++) {
                writer->places[writer->run_count][SIDE_A] = row + pair % 2 * rows_apart;
                writer->places[writer->run_count++][SIDE_B] = column + pair / 2 * columns_apart;
            }
}

static ptx_value *sums_of_square(struct tile_writer *writer, int down, int across)
{
    return writer->sums + 8 * (down * writer->layout.tile->share[SIDE_B] / SQUARE + across);
}

static ptx_value element_offset(struct tile_writer *writer, int side, ptx_value outer, ptx_value inner)
{
    bool along_inner = writer->variant->along_inner[side];
    ptx_value byte = times(writer->ptx, along_inner ? inner : outer, writer->layout.staged_size);
    return swizzled_offset(writer, side, along_inner ? outer : inner, byte);
}

static ptx_address element_address(struct tile_writer *writer, int side, ptx_value own, int outer, int inner)
{
    int size = writer->layout.staged_size;
    return writer->variant->along_inner[side] ? swizzled_address(writer, side, own, outer, inner * size)
                                              : swizzled_address(writer, side, own, inner, outer * size);
}

/* ---- sm_70: each pair of quads makes a quarter of a square, from four elements of a line in each thread. ---- */

void quad_begin(struct tile_writer *writer)
{
    struct ptx *ptx = writer->ptx;
    ptx_value origin[SIDES], in_quad = digit(ptx, writer->lane, 1, 4, 1), upper = digit(ptx, writer->lane, 16, 2, 4);
    ptx_need_version(ptx, 64);
    locate_share(writer, origin);
    for (int side = 0; side < SIDES; side++) {
        origin[side] = plus(ptx, origin[side], digit(ptx, writer->lane, 4 << side, 2, 8));
        ptx_value outer = plus(ptx, origin[side], upper);
        writer->reading[side] = writer->variant->along_inner[side]
                                    ? element_offset(writer, side, plus(ptx, outer, in_quad), ptx_u32(0))
                                    : element_offset(writer, side, outer, in_quad);
    }
    writer->first[SIDE_A] = plus(ptx, origin[SIDE_A], upper);
    writer->first[SIDE_A] = plus(ptx, writer->first[SIDE_A], digit(ptx, writer->lane, 1, 2, 1));
    writer->first[SIDE_B] = plus(ptx, origin[SIDE_B], digit(ptx, writer->lane, 2, 2, 2));
    place_sums(writer, 2, 4);
}

void quad_multiply(struct tile_writer *writer, const ptx_value stage[SIDES])
{
    struct ptx *ptx = writer->ptx;
    const int *share = writer->layout.tile->share;
    const bool *along_inner = writer->variant->along_inner;
    ptx_value own[SIDES], values[SIDES][MOST_SQUARES][2];
    for (int side = 0; side < SIDES; side++)
        own[side] = plus(ptx, stage[side], writer->reading[side]);
    for (int inner = 0; inner < writer->layout.step; inner += 4) {
        for (int side = 0; side < SIDES; side++)
            for (int i = 0; i < share[side] / SQUARE; i++)
                ptx_load_vector(ptx, PTX_U32, element_address(writer, side, own[side], i * SQUARE, inner),
                                values[side][i], 2);
        for (int down = 0; down < share[SIDE_A] / SQUARE; down++)
            for (int across = 0; across < share[SIDE_B] / SQUARE; across++) {
                struct register_list sums = register_list(sums_of_square(writer, down, across), 8);
                ptx_instruction(ptx, "mma.sync.aligned.m8n8k4.%s.%s.f32.f16.f16.f32 %s, %s, %s, %s",
                                along_inner[SIDE_A] ? "row" : "col", along_inner[SIDE_B] ? "col" : "row", sums.text,
                                LIST(values[SIDE_A][down], 2), LIST(values[SIDE_B][across], 2), sums.text);
            }
    }
}

/* ---- sm_75 and later: a square's operand is four registers in each thread, one for each quarter of the slice. ---- */

static void place_warp_sums(struct tile_writer *writer, ptx_value origin[SIDES])
{
    locate_share(writer, origin);
    writer->first[SIDE_A] = plus(writer->ptx, origin[SIDE_A], digit(writer->ptx, writer->lane, 4, 8, 1));
    writer->first[SIDE_B] = plus(writer->ptx, origin[SIDE_B], digit(writer->ptx, writer->lane, 1, 4, 2));
    place_sums(writer, 8, 8);
}

/* The bit of a quarter's number that says which half of the outer axis it has. The other bit is the inner axis's. */
static int outer_bit(int side)
{
    return side == SIDE_A ? 1 : 2;
}

void warp_begin(struct tile_writer *writer)
{
    struct ptx *ptx = writer->ptx;
    ptx_value origin[SIDES], lane = writer->lane;
    int half_slice = slice_of(writer) / 2;
    place_warp_sums(writer, origin);
    for (int side = 0; side < SIDES; side++) {
        ptx_value outer, inner;
        if (loads_matrices(writer, side)) {
            /* Each eight lanes name the lines of one quarter. */
            outer = digit(ptx, lane, 8 * outer_bit(side), 2, 8);
            inner = digit(ptx, lane, 16 / outer_bit(side), 2, half_slice);
            ptx_value *line = writer->variant->along_inner[side] ? &outer : &inner;
            *line = plus(ptx, *line, digit(ptx, lane, 1, 8, 1));
        } else {
            outer = digit(ptx, lane, 4, 8, 1);
            inner = digit(ptx, lane, 1, 4, 1);
        }
        writer->reading[side] = element_offset(writer, side, plus(ptx, origin[side], outer), inner);
    }
}

static void load_quarters(struct tile_writer *writer, int side, ptx_value own, int outer, int inner,
                          ptx_value quarters[4])
{
    struct ptx *ptx = writer->ptx;
    if (loads_matrices(writer, side)) {
        ptx_address from = element_address(writer, side, own, outer, inner);
        for (int i = 0; i < 4; i++)
            quarters[i] = ptx_new_register(ptx, PTX_U32);
        ptx_instruction(ptx, "ldmatrix.sync.aligned.m8n8.x4%s.shared.b16 %s, [%s+%zu]",
                        writer->variant->along_inner[side] ? "" : ".trans", LIST(quarters, 4), SPELL(from.base),
                        from.offset);
    } else {
        for (int i = 0; i < 4; i++)
            quarters[i] = ptx_load(ptx, writer->variant->type == BERTH_F64 ? PTX_F64 : PTX_U32,
                                   element_address(writer, side, own, outer + (i & outer_bit(side) ? 8 : 0),
                                                   inner + (i & ~outer_bit(side) ? 4 : 0)));
    }
    /* Left to themselves, the tensor cores would cut the bits off. */
    for (int i = 0; i < 4 && writer->variant->type == BERTH_F32; i++)
        quarters[i] = PTX_COMPUTE(ptx, PTX_U32, "cvt.rna.tf32.f32", quarters[i]);
}

/* Half of a square: 16 rows and 8 columns. The first cards to take a type do so in smaller parts. */
static void multiply_half(struct tile_writer *writer, const ptx_value *sums, const ptx_value *a, const ptx_value *b)
{
    bool doubles = writer->variant->type == BERTH_F64, whole = ptx_target(writer->ptx) >= (doubles ? 90 : 80);
    int slices = whole ? 1 : 2, bands = whole || !doubles ? 1 : 2;
    const char *sum = doubles ? "f64" : "f32", *type = type_name(writer);
    for (int slice = 0; slice < slices; slice++)
        for (int band = 0; band < bands; band++) {
            struct register_list list = register_list(sums + 2 * band, 4 / bands);
            ptx_instruction(writer->ptx, "mma.sync.aligned.m%dn8k%d.row.col.%s.%s.%s.%s %s, %s, %s, %s", SQUARE / bands,
                            slice_of(writer) / slices, sum, type, type, sum, list.text,
                            LIST(a + 2 * slice + band, 4 / slices / bands), LIST(b + slice, 2 / slices), list.text);
        }
}

void warp_multiply(struct tile_writer *writer, const ptx_value stage[SIDES])
{
    const int *share = writer->layout.tile->share;
    ptx_value own[SIDES], quarters[SIDES][MOST_SQUARES][4];
    for (int side = 0; side < SIDES; side++)
        own[side] = plus(writer->ptx, stage[side], writer->reading[side]);
    for (int inner = 0; inner < writer->layout.step; inner += slice_of(writer)) {
        for (int side = 0; side < SIDES; side++)
            for (int i = 0; i < share[side] / SQUARE; i++)
                load_quarters(writer, side, own[side], i * SQUARE, inner, quarters[side][i]);
        for (int down = 0; down < share[SIDE_A] / SQUARE; down++)
            for (int across = 0; across < share[SIDE_B] / SQUARE; across++)
                for (int half = 0; half < 2; half++)
                    multiply_half(writer, sums_of_square(writer, down, across) + 4 * half, quarters[SIDE_A][down],
                                  quarters[SIDE_B][across] + 2 * half);
    }
}

/* ---- sm_90: four warps make 64 rows together, straight from the stage. A step is one panel deep. ---- */

enum {
    GROUP_WARPS = 4,
    GROUP_ROWS = 64,
};

void group_begin(struct tile_writer *writer)
{
    struct ptx *ptx = writer->ptx;
    ptx_value origin[SIDES];
    ptx_need_exact_target(ptx);
    place_warp_sums(writer, origin);
    /* The shuffle shows the compiler that a descriptor is the same in all lanes. */
    ptx_value warp =
        PTX_COMPUTE(ptx, PTX_U32, "shfl.sync.idx.b32", writer->warp, ptx_u32(0), ptx_u32(31), ptx_u32(UINT32_MAX));
    writer->reading[SIDE_A] = digit(ptx, warp, GROUP_WARPS, WARP, GROUP_ROWS * PANEL_BYTES);
    writer->reading[SIDE_B] = ptx_u32(0);
}

/* In units of 16 bytes: the address, the distance between panels, and that between each eight lines and the next. */
static ptx_value describe(struct tile_writer *writer, int side, ptx_value own, int inner)
{
    struct ptx *ptx = writer->ptx;
    const uint32_t swizzle_128 = 1U << 30;
    int offset = inner * (writer->variant->along_inner[side] ? writer->layout.staged_size : PANEL_BYTES);
    int panel_bytes = writer->layout.step * PANEL_BYTES;
    ptx_value low =
        ptx_apply_number(ptx, PTX_ADD, digit(ptx, own, 16, 1 << 14, 1), (offset + (panel_bytes << 16)) >> 4);
    return ptx_join(ptx, PTX_U64, low, ptx_u32(swizzle_128 | 8 * PANEL_BYTES / 16));
}

void group_multiply(struct tile_writer *writer, const ptx_value stage[SIDES])
{
    struct ptx *ptx = writer->ptx;
    const bool *along_inner = writer->variant->along_inner;
    struct register_list sums = register_list(writer->sums, writer->run * writer->run_count);
    ptx_value own[SIDES], descriptors[SIDES];
    for (int side = 0; side < SIDES; side++)
        own[side] = plus(ptx, stage[side], writer->reading[side]);
    ptx_instruction(ptx, "wgmma.fence.sync.aligned");
    for (int inner = 0; inner < writer->layout.step; inner += slice_of(writer)) {
        for (int side = 0; side < SIDES; side++)
            descriptors[side] = describe(writer, side, own[side], inner);
        ptx_instruction(ptx, "wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s %s, %s, %s, 1, 1, 1, %d, %d",
                        writer->layout.tile->size[SIDE_B], type_name(writer), type_name(writer), sums.text,
                        SPELL(descriptors[SIDE_A]), SPELL(descriptors[SIDE_B]), !along_inner[SIDE_A],
                        !along_inner[SIDE_B]);
    }
    ptx_instruction(ptx, "wgmma.commit_group.sync.aligned");
}
