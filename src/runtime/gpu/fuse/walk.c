/* Writes how a thread finds its packs: their addresses, and which of their lanes are empty. */
#include "runtime/gpu/fuse/writer.h"

enum {
    FAR_LANE = 1 << 30 /* beyond any pack that is placed from another */
};

static ptx_value word(const struct writer *writer, enum ptx_type type, size_t index)
{
    return ptx_argument(writer->ptx, type, word_offset(index));
}

ptx_value operand_stride(const struct writer *writer, int operand, int axis)
{
    const struct form *form = writer->form;
    if (axis == form_lane_axis(form) && form->operands[operand].dense)
        return ptx_u64(form->operands[operand].size);
    return word(writer, PTX_U64, operand_words(form, operand) + 1 + (size_t)axis);
}

static bool moves(const struct form *form, int operand, int axis)
{
    return form->operands[operand].axes >> axis & 1;
}

bool differs_by_lane(const struct writer *writer, const struct pack *pack, int operand)
{
    return pack->lanes > 1 && moves(writer->form, operand, form_lane_axis(writer->form));
}

ptx_value lane_address(const struct writer *writer, ptx_value first, int operand, int lane)
{
    if (!lane || !moves(writer->form, operand, form_lane_axis(writer->form)))
        return first;
    return fuse(writer->ptx, operand_stride(writer, operand, form_lane_axis(writer->form)), ptx_u64((uint64_t)lane),
                first);
}

ptx_value has_lane(const struct writer *writer, const struct pack *pack, int lane)
{
    ptx_value before_end = ptx_apply_number(writer->ptx, PTX_GREATER, pack->to, lane);
    if (pack->from.constant)
        return before_end;
    return both(writer->ptx, before_end, ptx_apply_number(writer->ptx, PTX_LESS_EQUAL, pack->from, lane));
}

ptx_value has_any_lane(const struct writer *writer, const struct pack *pack)
{
    return ptx_apply(writer->ptx, PTX_GREATER, pack->to, pack->from);
}

ptx_value has_every_lane(const struct writer *writer, const struct pack *pack)
{
    ptx_value has_last = ptx_apply_number(writer->ptx, PTX_GREATER_EQUAL, pack->to, pack->lanes);
    if (pack->from.constant)
        return has_last;
    return both(writer->ptx, has_last, ptx_apply_number(writer->ptx, PTX_EQUAL, pack->from, 0));
}

static void clear_values(const struct writer *writer, struct pack *pack)
{
    memset(pack->values, 0, writer->form->program.step_count * sizeof(struct lanes));
}

static void advance(const struct writer *writer, struct pack *pack, int axis, ptx_value places)
{
    for (int operand = 0; operand < writer->form->program.operand_count; operand++)
        if (moves(writer->form, operand, axis))
            pack->addresses[operand] =
                fuse(writer->ptx, places, operand_stride(writer, operand, axis), pack->addresses[operand]);
}

/* Gives the number of the line, or of the place where there are no lanes, before the last axis. */
static ptx_value find_coordinates(const struct writer *writer, ptx_value index, int first, int last,
                                  ptx_value *coordinates)
{
    struct ptx *ptx = writer->ptx;
    ptx_value line = ptx_u64(0);
    for (int axis = last; axis > first; axis--) {
        size_t words = axis_words(axis);
        ptx_value high = ptx_apply(ptx, PTX_MULTIPLY_HIGH, add(ptx, index, index), word(writer, PTX_U64, words + 1));
        ptx_value quotient = ptx_apply(ptx, PTX_SHIFT_RIGHT, high, word(writer, PTX_U32, words + 2));
        coordinates[axis] = subtract(ptx, index, multiply(ptx, quotient, word(writer, PTX_U64, words)));
        index = quotient;
        if (axis == last)
            line = quotient;
    }
    coordinates[first] = index;
    return line;
}

static ptx_value bit_field(struct ptx *ptx, ptx_value bits, ptx_value first, ptx_value count)
{
    return PTX_COMPUTE(ptx, PTX_U32, "bfe.u32", bits, first, count);
}

/* Turns a tile's coordinates into those of the pack at `index`, and gives whether its line exists. */
static ptx_value enter_tile(const struct writer *writer, ptx_value index, ptx_value *line, ptx_value *pack)
{
    struct ptx *ptx = writer->ptx;
    ptx_value run_bits = ARGUMENT(writer, tile_run_bits), line_bits = ARGUMENT(writer, tile_line_bits);
    ptx_value within = ptx_apply_number(ptx, PTX_AND, ptx_convert(ptx, PTX_U32, index), (1 << TILE_BITS) - 1);
    ptx_value run = ptx_apply(ptx, PTX_SHIFT_RIGHT, within, add(ptx, run_bits, line_bits));
    ptx_value across =
        add(ptx, ptx_apply(ptx, PTX_SHIFT_LEFT, run, run_bits), bit_field(ptx, within, ptx_u32(0), run_bits));
    *pack = add(ptx, ptx_apply(ptx, PTX_SHIFT_LEFT, *pack, subtract(ptx, ptx_u32(TILE_BITS), line_bits)),
                ptx_convert(ptx, PTX_U64, across));
    *line = add(ptx, ptx_apply(ptx, PTX_SHIFT_LEFT, *line, line_bits),
                ptx_convert(ptx, PTX_U64, bit_field(ptx, within, run_bits, line_bits)));
    return ptx_apply(ptx, PTX_LESS, *line, ARGUMENT(writer, tile_axis_length));
}

/* Moves a pack from the start of its line to the line's pack `number`. */
static void enter_line(const struct writer *writer, struct pack *pack, ptx_value line, ptx_value number)
{
    struct ptx *ptx = writer->ptx;
    const struct form *form = writer->form;
    ptx_value length = ptx_convert(ptx, PTX_U64, ARGUMENT(writer, line_length));
    ptx_value position = ptx_apply_number(ptx, PTX_MULTIPLY, number, form->lanes);
    pack->lanes = form->lanes;
    if (!(form->across && form->program.inner_rank)) {
        ptx_value start = ptx_convert(ptx, PTX_U32, pack->addresses[form->leader]);
        ptx_value element = ptx_shift_right(ptx, start, (unsigned)__builtin_ctz(form->operands[form->leader].size));
        ptx_value shift = ptx_apply(ptx, PTX_AND, element, ARGUMENT(writer, shift_mask));
        position = subtract(ptx, position, ptx_convert(ptx, PTX_U64, shift));
        pack->from =
            ptx_select(ptx, ptx_apply_number(ptx, PTX_EQUAL, number, 0), ptx_convert(ptx, PTX_S32, shift), ptx_s32(0));
    }
    ptx_value left = ptx_convert(ptx, PTX_S64, subtract(ptx, length, position));
    left = ptx_apply_number(ptx, PTX_MAXIMUM, ptx_apply_number(ptx, PTX_MINIMUM, left, FAR_LANE), 0);
    pack->to = ptx_convert(ptx, PTX_S32, left);
    pack->place = fuse(ptx, line, length, position);
    advance(writer, pack, form_lane_axis(form), position);
}

/* Moves a pack from the start of a walk to `index`. */
static void walk(const struct writer *writer, struct pack *pack, bool inner, ptx_value index)
{
    struct ptx *ptx = writer->ptx;
    const struct form *form = writer->form;
    int first = inner ? form->program.outer_rank : 0, last = (inner ? form_rank(form) : form->program.outer_rank) - 1;
    bool has_lanes = last == form_lane_axis(form), tiled = has_lanes && form->tiled;
    ptx_value coordinates[SPACE_AXES] = {0};
    ptx_value exists =
        ptx_apply(ptx, PTX_LESS, index, inner ? ARGUMENT(writer, inner_count) : ARGUMENT(writer, outer_count));
    ptx_value line =
        find_coordinates(writer, tiled ? ptx_shift_right(ptx, index, TILE_BITS) : index, first, last, coordinates);
    if (tiled && last > 0)
        exists = both(ptx, exists, enter_tile(writer, index, &coordinates[last - 1], &coordinates[last]));
    for (int axis = first; axis <= last - has_lanes; axis++)
        advance(writer, pack, axis, coordinates[axis]);
    pack->place = index;
    if (has_lanes)
        enter_line(writer, pack, line, coordinates[last]);
    /* A walk of one line ends with the line. */
    if (has_lanes ? first < last : inner)
        pack->to = ptx_select(ptx, exists, pack->to, ptx_s32(0));
}

static void place_at_origin(const struct writer *writer, struct pack *pack)
{
    const struct program *program = &writer->form->program;
    pack->lanes = 1;
    pack->from = ptx_s32(0);
    pack->to = ptx_s32(1);
    pack->like = pack;
    for (int operand = 0; operand < program->operand_count; operand++)
        pack->addresses[operand] =
            ptx_pointer_argument(writer->ptx, word_offset(operand_words(writer->form, operand))).base;
    for (const struct step *step = program->steps; step <= program_result(program); step++)
        if (step->operation == OP_INDEX)
            pack->addresses[step->slot] = ptx_u64(0);
}

void place_row(struct writer *writer)
{
    place_at_origin(writer, &writer->row);
    if (writer->form->program.outer_rank && writer->form->program.inner_rank)
        walk(writer, &writer->row, false, writer->row_index);
}

static void copy_position(const struct writer *writer, struct pack *pack, const struct pack *from)
{
    memcpy(pack, from, offsetof(struct pack, values));
    clear_values(writer, pack);
}

/* In a walk of one line, a later pack is a short and aligned way from the first. */
static void follow(const struct writer *writer, struct pack *pack, const struct pack *first, int teams)
{
    struct ptx *ptx = writer->ptx;
    ptx_value places = ptx_apply_number(ptx, PTX_MULTIPLY, writer->team, teams * first->lanes);
    copy_position(writer, pack, first);
    pack->from = ptx_s32(0);
    pack->to = subtract(ptx, first->to, ptx_convert(ptx, PTX_S32, places));
    pack->place = add(ptx, first->place, ptx_convert(ptx, PTX_U64, places));
    advance(writer, pack, form_lane_axis(writer->form), ptx_convert(ptx, PTX_U64, places));
}

void place_packs(struct writer *writer, struct pack *packs, int count, ptx_value index)
{
    struct ptx *ptx = writer->ptx;
    const struct program *program = &writer->form->program;
    bool inner = program->inner_rank > 0;
    bool one_line = inner ? program->inner_rank == 1 && !writer->form->across : program->outer_rank == 1;
    for (int i = 0; i < count; i++) {
        if (i && one_line) {
            follow(writer, &packs[i], packs, i);
            continue;
        }
        copy_position(writer, &packs[i], &writer->row);
        packs[i].like = &packs[i];
        walk(writer, &packs[i], inner,
             i ? fuse(ptx, ptx_convert(ptx, PTX_U64, writer->team), ptx_u64((uint64_t)i), index) : index);
    }
}
