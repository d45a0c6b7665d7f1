/* Writes how a side's elements reach shared memory, and says where they lie there.
 *
 * A swizzled side is cut along its lines into panels of at most 128 bytes, each with all the lines. The 16-byte units
 * of each row of banks are then permuted by the row's number, so that one unit from each of eight lines is read without
 * a conflict. With whole panels, that is the 128-byte swizzle that wgmma reads.
 */
#include "runtime/gpu/product/tile.h"

int padded_line_bytes(const struct tile_layout *layout, int side)
{
    return layout->tile->size[side] * layout->staged_size + VECTOR_BYTES;
}

bool loads_matrices(const struct tile_writer *writer, int side)
{
    int size = writer->layout.staged_size;
    return size == 2 || (size == 4 && writer->variant->along_inner[side]);
}

struct swizzle {
    int panel_width, panel_bytes, unit;
};

static struct swizzle swizzle_of(const struct tile_writer *writer, int side)
{
    const struct loader *loader = &writer->loaders[side];
    int size = writer->layout.staged_size;
    int width = loader->line_length * size < PANEL_BYTES ? loader->line_length * size : PANEL_BYTES;
    /* Plain loads take 32 bytes from each of four lines. */
    int unit = loads_matrices(writer, side) ? 16 : 32;
    return (struct swizzle){width, width * loader->lines, unit};
}

ptx_value swizzled_offset(struct tile_writer *writer, int side, ptx_value line, ptx_value byte)
{
    struct ptx *ptx = writer->ptx;
    struct swizzle swizzle = swizzle_of(writer, side);
    ptx_value offset = times(ptx, ptx_apply_number(ptx, PTX_DIVIDE, byte, swizzle.panel_width), swizzle.panel_bytes);
    offset = plus(ptx, offset, times(ptx, line, swizzle.panel_width));
    offset = plus(ptx, offset, digit(ptx, byte, 1, swizzle.panel_width, 1));
    return ptx_apply(ptx, PTX_XOR, offset,
                     digit(ptx, offset, PANEL_BYTES, swizzle.panel_width / swizzle.unit, swizzle.unit));
}

ptx_address swizzled_address(struct tile_writer *writer, int side, ptx_value own, int line, int byte)
{
    struct swizzle swizzle = swizzle_of(writer, side);
    int offset =
        byte / swizzle.panel_width * swizzle.panel_bytes + line * swizzle.panel_width + byte % swizzle.panel_width;
    offset ^= offset / PANEL_BYTES % (swizzle.panel_width / swizzle.unit) * swizzle.unit;
    /* Only the permuted bits can be set in both parts. The others add, which costs no instruction. */
    int permuted = offset & (swizzle.panel_width - swizzle.unit);
    if (permuted)
        own = ptx_apply_number(writer->ptx, PTX_XOR, own, permuted);
    return (ptx_address){.shared = true, .base = own, .offset = (size_t)(offset - permuted)};
}

/* 16-bit floats are held in pairs where they come in pairs. */
static enum ptx_type loaded_type(const struct tile_writer *writer, const struct loader *loader)
{
    berth_type type = writer->variant->type;
    return !type_is_half(type) ? ptx_working_type(type) : loader->piece > 1 ? PTX_U32 : PTX_U16;
}

static int registers_in_piece(const struct tile_writer *writer, const struct loader *loader)
{
    return loader->piece > 1 && type_is_half(writer->variant->type) ? loader->piece / 2 : loader->piece;
}

void loader_begin(struct tile_writer *writer, int side, ptx_value first_inner)
{
    struct ptx *ptx = writer->ptx;
    struct loader *loader = &writer->loaders[side];
    const struct tile_layout *layout = &writer->layout;
    bool along_inner = writer->variant->along_inner[side];
    int size = (int)type_size(writer->variant->type);
    loader->piece = writer->variant->piece_bytes[side] / size;
    loader->line_length = along_inner ? layout->step : layout->tile->size[side];
    loader->lines = along_inner ? layout->tile->size[side] : layout->step;
    ptx_require(ptx, loader->piece <= loader->line_length, "a tile is narrower than a piece");
    int in_line = (int)divide_up(loader->line_length, loader->piece), in_stage = in_line * loader->lines;
    loader->pieces = (int)divide_up(in_stage, layout->threads);
    int registers = layout->asynchronous[side] ? 0 : loader->pieces * registers_in_piece(writer, loader);
    if (!ptx_require(ptx, registers <= MOST_LOADED, "a stage is too large for its threads"))
        registers = loader->pieces = 0;
    for (int i = 0; i < registers; i++)
        loader->loaded[i] = ptx_new_register(ptx, loaded_type(writer, loader));
    loader->line = ptx_apply_number(ptx, PTX_DIVIDE, writer->thread, in_line);
    loader->position = digit(ptx, writer->thread, 1, in_line, loader->piece);
    loader->has_piece = in_stage < layout->threads ? ptx_apply_number(ptx, PTX_LESS, writer->thread, in_stage)
                                                   : ptx_number(PTX_PREDICATE, 1);
    ptx_value outer = ptx_convert(ptx, PTX_S32, along_inner ? loader->line : loader->position);
    loader->outer_left = ptx_apply(ptx, PTX_SUBTRACT, writer->extent[side], outer);

    ptx_address start = matrix_address(ptx, side, ptx_position_along(ptx, PTX_BLOCK, PTX_Z), &loader->leading);
    start = ptx_item(ptx, start, along_inner ? first_inner : writer->origin[side], size);
    start = ptx_item(ptx, start, loader->position, size);
    ptx_value line = ptx_convert(ptx, PTX_U64, along_inner ? writer->origin[side] : first_inner);
    line = plus(ptx, line, ptx_convert(ptx, PTX_U64, loader->line));
    loader->address = ptx_multiply_add(ptx, line, loader->leading, start.base);
}

/* Where the thread's `index`th piece lies, from its first. */
struct place {
    int line, position;
};

static struct place place_of(const struct tile_writer *writer, const struct loader *loader, int index)
{
    int element = index * writer->layout.threads * loader->piece;
    return (struct place){element / loader->line_length, element % loader->line_length};
}

static ptx_value first_swizzled(struct tile_writer *writer, int side, ptx_value staged)
{
    const struct loader *loader = &writer->loaders[side];
    ptx_value byte = times(writer->ptx, loader->position, writer->layout.staged_size);
    return plus(writer->ptx, staged, swizzled_offset(writer, side, loader->line, byte));
}

static void copy_piece(struct ptx *ptx, ptx_address to, ptx_address from, int bytes, ptx_value inside)
{
    ptx_value read = ptx_select(ptx, inside, ptx_u32((uint32_t)bytes), ptx_u32(0));
    ptx_instruction(ptx, "cp.async.%s.shared.global [%s+%zu], [%s+%zu], %d, %s", bytes == VECTOR_BYTES ? "cg" : "ca",
                    SPELL(to.base), to.offset, SPELL(from.base), from.offset, bytes, SPELL(read));
}

static ptx_label skip_without_piece(struct ptx *ptx, const struct loader *loader)
{
    return loader->has_piece.constant ? ptx_new_label(ptx) : ptx_only_if(ptx, loader->has_piece);
}

void loader_fetch(struct tile_writer *writer, int side, ptx_value inner_left, ptx_value staged)
{
    struct ptx *ptx = writer->ptx;
    struct loader *loader = &writer->loaders[side];
    bool along_inner = writer->variant->along_inner[side], asynchronous = writer->layout.asynchronous[side];
    int size = (int)type_size(writer->variant->type);
    int registers = registers_in_piece(writer, loader);
    ptx_value inner = ptx_convert(ptx, PTX_S32, along_inner ? loader->position : loader->line);
    inner_left = ptx_apply(ptx, PTX_SUBTRACT, inner_left, inner);
    ptx_value lines_left = along_inner ? loader->outer_left : inner_left;
    ptx_value positions_left = along_inner ? inner_left : loader->outer_left;
    ptx_value own = asynchronous ? first_swizzled(writer, side, staged) : staged;

    /* A thread with no piece lies past the last line, and so loads nothing; but a copy would write its zeros. */
    ptx_label after = asynchronous ? skip_without_piece(ptx, loader) : ptx_new_label(ptx);
    ptx_value line_address = loader->address;
    for (int i = 0, line = 0; i < loader->pieces; i++) {
        struct place place = place_of(writer, loader, i);
        if (place.line > line)
            line_address = plus(ptx, line_address, times(ptx, loader->leading, place.line - line));
        line = place.line;
        ptx_value inside = ptx_apply_number(ptx, PTX_GREATER, positions_left, place.position);
        inside = ptx_apply(ptx, PTX_AND, inside, ptx_apply_number(ptx, PTX_GREATER, lines_left, line));
        ptx_address from = {.base = line_address, .offset = (size_t)place.position * size};
        if (asynchronous)
            copy_piece(ptx, swizzled_address(writer, side, own, line, place.position * size), from,
                       loader->piece * size, inside);
        else
            load_or_zero(ptx, inside, from, loader->loaded + i * registers, registers);
    }
    ptx_place_label(ptx, after);
    int step = writer->layout.step;
    ptx_update(ptx, loader->address, PTX_ADD,
               along_inner ? ptx_u64((uint64_t)step * size) : times(ptx, loader->leading, step));
}

static void stash_padded(struct tile_writer *writer, int side, ptx_value staged)
{
    struct ptx *ptx = writer->ptx;
    const struct loader *loader = &writer->loaders[side];
    berth_type type = writer->variant->type;
    bool along_inner = writer->variant->along_inner[side];
    int size = writer->layout.staged_size, padded = padded_line_bytes(&writer->layout, side);
    int line_stride = along_inner ? size : padded, position_stride = along_inner ? padded : size;
    ptx_address own = ptx_item(ptx, (ptx_address){.shared = true, .base = staged}, loader->line, line_stride);
    own = ptx_item(ptx, own, loader->position, position_stride);
    for (int i = 0; i < loader->pieces; i++) {
        const ptx_value *loaded = loader->loaded + i * registers_in_piece(writer, loader);
        ptx_value values[VECTOR_BYTES / 2];
        for (int j = 0; j < loader->piece; j++)
            if (!type_is_half(type))
                values[j] = loaded[j];
            else if (loader->piece == 1)
                values[j] = ptx_widen(ptx, type, loaded[j]);
            else if (j % 2 == 0)
                ptx_widen_pair(ptx, type, loaded[j / 2], values + j);
        struct place place = place_of(writer, loader, i);
        int together = along_inner ? 1 : loader->piece;
        for (int j = 0; j < loader->piece; j += together)
            ptx_store_elements(ptx, type_working(type),
                               ptx_offset(own, place.line * line_stride + (place.position + j) * position_stride),
                               values + j, together);
    }
}

static void stash_swizzled(struct tile_writer *writer, int side, ptx_value staged)
{
    const struct loader *loader = &writer->loaders[side];
    int count = registers_in_piece(writer, loader);
    ptx_value own = first_swizzled(writer, side, staged);
    for (int i = 0; i < loader->pieces; i++) {
        struct place place = place_of(writer, loader, i);
        ptx_address to = swizzled_address(writer, side, own, place.line, place.position * writer->layout.staged_size);
        ptx_store_vector(writer->ptx, to, loader->loaded + i * count, count);
    }
}

void loader_stash(struct tile_writer *writer, int side, ptx_value staged)
{
    const struct loader *loader = &writer->loaders[side];

    ptx_label after = skip_without_piece(writer->ptx, loader);
    if (writer->layout.tile->engine == ENGINE_THREAD)
        stash_padded(writer, side, staged);
    else
        stash_swizzled(writer, side, staged);
    ptx_place_label(writer->ptx, after);
}
