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

static bool is_index(const struct program *program, int operand)
{
    for (const struct step *step = program->steps; step <= program_result(program); step++)
        if (step->operation == OP_INDEX && step->slot == operand)
            return true;
    return false;
}

/* `count` has 32 or 64 bits. */
static ptx_value advance(const struct writer *writer, ptx_value address, ptx_value count, int operand, int axis)
{
    struct ptx *ptx = writer->ptx;
    if (!moves(writer->form, operand, axis))
        return address;
    ptx_value stride = operand_stride(writer, operand, axis);
    if (stride.constant)
        return ptx_item(ptx, (ptx_address){.base = address}, count, stride.bits).base;
    return fuse(ptx, ptx_convert(ptx, PTX_U64, count), stride, address);
}

ptx_value address_from(const struct writer *writer, const struct pack *pack, int operand, ptx_value start)
{
    for (int axis = 0; axis < form_rank(writer->form); axis++)
        if (!pack->coordinates[axis].constant)
            start = advance(writer, start, pack->coordinates[axis], operand, axis);
    return start;
}

ptx_value operand_start(const struct writer *writer, int operand)
{
    if (is_index(&writer->form->program, operand))
        return ptx_u64(0);
    return ptx_pointer_argument(writer->ptx, word_offset(operand_words(writer->form, operand))).base;
}

ptx_value pack_address(const struct writer *writer, const struct pack *pack, int operand)
{
    ptx_value address = !operand && pack->first == writer->held
                            ? writer->destination.base
                            : address_from(writer, pack, operand, operand_start(writer, operand));
    return pack->first == pack ? address
                               : advance(writer, address, pack->beyond, operand, form_lane_axis(writer->form));
}

/* The places from the pack's own lane 0 to the end of its line. */
static ptx_value places_left(struct ptx *ptx, const struct pack *pack)
{
    return subtract(ptx, pack->left, ptx_convert(ptx, PTX_S32, pack->beyond));
}

static ptx_value before_end(const struct writer *writer, const struct pack *pack, int lane)
{
    struct ptx *ptx = writer->ptx;
    if (pack->beyond.constant)
        return ptx_apply_number(ptx, PTX_GREATER, pack->left, (double)pack->beyond.bits + lane);
    return ptx_apply_number(ptx, PTX_GREATER, places_left(ptx, pack), lane);
}

/* Whether the line ends after the one lane, and starts no later than the other. */
static ptx_value spans(const struct writer *writer, const struct pack *pack, int ends_after, int starts_by)
{
    if (writer->whole)
        return pack->is_present ? ptx_number(PTX_PREDICATE, 1) : before_end(writer, pack, 0);
    ptx_value inside = before_end(writer, pack, ends_after);
    return pack->from.constant ? inside : both(writer->ptx, inside, below(writer->ptx, pack->from, starts_by + 1));
}

/* A bit for this lane and each later one. A shift by 32 or more leaves none. */
static ptx_value lanes_from(struct ptx *ptx, ptx_value lane)
{
    return ptx_apply(ptx, PTX_SHIFT_LEFT, ptx_u32(UINT32_MAX), ptx_convert(ptx, PTX_U32, lane));
}

/* Where a row may both start and end within the pack, one mask spares each lane a second test. */
void find_lanes(const struct writer *writer, const struct pack *pack, ptx_value exist[MOST_LANES])
{
    struct ptx *ptx = writer->ptx;
    if (pack->from.constant || writer->form->across) {
        for (int lane = 0; lane < pack->lanes; lane++)
            exist[lane] = has_lane(writer, pack, lane);
        return;
    }
    ptx_value mask = negation(ptx, lanes_from(ptx, ptx_apply_number(ptx, PTX_MAXIMUM, places_left(ptx, pack), 0)));
    mask = both(ptx, mask, lanes_from(ptx, pack->from));
    for (int lane = 0; lane < pack->lanes; lane++)
        exist[lane] = ptx_convert(ptx, PTX_PREDICATE, ptx_apply_number(ptx, PTX_AND, mask, 1U << lane));
}

ptx_value has_lane(const struct writer *writer, const struct pack *pack, int lane)
{
    return spans(writer, pack, lane, lane);
}

ptx_value has_any_lane(const struct writer *writer, const struct pack *pack)
{
    return spans(writer, pack, 0, pack->lanes - 1);
}

ptx_value has_every_lane(const struct writer *writer, const struct pack *pack)
{
    return spans(writer, pack, pack->lanes - 1, 0);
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

/* Turns a tile's coordinates into those of the pack at `index`, and gives whether its line exists. */
static ptx_value enter_tile(const struct writer *writer, ptx_value index, ptx_value *line, ptx_value *pack)
{
    struct ptx *ptx = writer->ptx;
    ptx_value pack_bits = ARGUMENT(writer, tile_pack_bits), line_bits = subtract(ptx, ptx_u32(TILE_BITS), pack_bits);
    ptx_value within = ptx_apply_number(ptx, PTX_AND, ptx_convert(ptx, PTX_U32, index), (1 << TILE_BITS) - 1);
    ptx_value down = ptx_apply(ptx, PTX_SHIFT_RIGHT, within, pack_bits);
    ptx_value along = subtract(ptx, within, ptx_apply(ptx, PTX_SHIFT_LEFT, down, pack_bits));
    ptx_value skipped = ptx_apply(ptx, PTX_SHIFT_LEFT, down, ARGUMENT(writer, tile_skip_bits));
    ptx_value rounds = ptx_apply(ptx, PTX_SHIFT_RIGHT, skipped, line_bits);
    down = add(ptx, subtract(ptx, skipped, ptx_apply(ptx, PTX_SHIFT_LEFT, rounds, line_bits)), rounds);
    *pack = add(ptx, ptx_apply(ptx, PTX_SHIFT_LEFT, *pack, pack_bits), ptx_convert(ptx, PTX_U64, along));
    *line = add(ptx, ptx_apply(ptx, PTX_SHIFT_LEFT, *line, line_bits), ptx_convert(ptx, PTX_U64, down));
    return ptx_apply(ptx, PTX_LESS, *line, ARGUMENT(writer, tile_axis_length));
}

/* Moves a pack from the start of its line to the line's pack `number`. */
static void enter_line(const struct writer *writer, struct pack *pack, ptx_value line, ptx_value number)
{
    struct ptx *ptx = writer->ptx;
    const struct form *form = writer->form;
    enum ptx_type type = number.type == PTX_U32 ? PTX_S32 : PTX_S64;
    ptx_value length = ptx_convert(ptx, type, ARGUMENT(writer, line_length));
    ptx_value position = ptx_convert(ptx, type, scale(ptx, number, form->lanes));
    pack->lanes = form->lanes;
    if (!writer->whole && !(form->across && form->program.inner_rank)) {
        ptx_value start = address_from(writer, pack, form->leader, operand_start(writer, form->leader));
        ptx_value element = ptx_shift_right(ptx, ptx_convert(ptx, PTX_U32, start),
                                            (unsigned)__builtin_ctz(form->operands[form->leader].size));
        ptx_value shift = ptx_apply(ptx, PTX_AND, element, ARGUMENT(writer, shift_mask));
        position = subtract(ptx, position, ptx_convert(ptx, type, shift));
        pack->from =
            ptx_select(ptx, below(ptx, position, 0), minus(ptx, ptx_convert(ptx, PTX_S32, position)), ptx_s32(0));
    }
    pack->left = subtract(ptx, length, position);
    /* No pack lies so far past the end of its line that this wraps. */
    if (type == PTX_S64)
        pack->left = ptx_convert(ptx, PTX_S32, ptx_apply_number(ptx, PTX_MINIMUM, pack->left, FAR_LANE));
    pack->place = fuse(ptx, line, ptx_convert(ptx, PTX_U64, length), ptx_convert(ptx, PTX_U64, position));
    pack->coordinates[form_lane_axis(form)] = position;
}

/* Moves a pack from the start of a walk to `index`. */
static void walk(const struct writer *writer, struct pack *pack, bool inner, ptx_value index)
{
    struct ptx *ptx = writer->ptx;
    const struct form *form = writer->form;
    int first = inner ? form->program.outer_rank : 0, last = (inner ? form_rank(form) : form->program.outer_rank) - 1;
    bool has_lanes = last == form_lane_axis(form), tiled = has_lanes && form->tiled;
    ptx_value coordinates[SPACE_AXES] = {0};
    if (first < last)
        index = ptx_convert(ptx, PTX_U64, index);
    ptx_value count = inner ? ARGUMENT(writer, inner_count) : ARGUMENT(writer, outer_count);
    ptx_value exists = ptx_apply(ptx, PTX_LESS, index, ptx_convert(ptx, index.type, count));
    ptx_value line =
        find_coordinates(writer, tiled ? ptx_shift_right(ptx, index, TILE_BITS) : index, first, last, coordinates);
    if (tiled && last > 0)
        exists = both(ptx, exists, enter_tile(writer, index, &coordinates[last - 1], &coordinates[last]));
    for (int axis = first; axis <= last - has_lanes; axis++)
        pack->coordinates[axis] = coordinates[axis];
    pack->place = ptx_convert(ptx, PTX_U64, index);
    if (has_lanes)
        enter_line(writer, pack, line, coordinates[last]);
    /* A walk of one line ends with the line, and a loop over batches ends before its first pack is past the last. */
    if (has_lanes ? first < last : inner && pack != writer->batch)
        pack->left = ptx_select(ptx, exists, pack->left, ptx_s32(0));
}

void place_row(struct writer *writer)
{
    struct pack *row = &writer->row;
    memset(row, 0, sizeof(*row));
    row->lanes = 1;
    row->first = row;
    row->beyond = ptx_u32(0);
    row->from = ptx_s32(0);
    row->left = ptx_s32(1);
    for (int axis = 0; axis < SPACE_AXES; axis++)
        row->coordinates[axis] = ptx_u64(0);
    if (writer->form->program.outer_rank && writer->form->program.inner_rank)
        walk(writer, row, false, writer->row_index);
}

static void copy_position(const struct writer *writer, struct pack *pack, const struct pack *from)
{
    memcpy(pack, from, offsetof(struct pack, values));
    memset(pack->values, 0, writer->form->program.step_count * sizeof(struct lanes));
}

static ptx_value times(struct ptx *ptx, ptx_value count, int factor)
{
    return count.constant ? ptx_u32((uint32_t)count.bits * (uint32_t)factor) : scale(ptx, count, factor);
}

/* In a walk of one line, a later pack is a short and aligned way from the first. */
static void follow(const struct writer *writer, struct pack *pack, const struct pack *first, ptx_value places)
{
    copy_position(writer, pack, first);
    pack->beyond = places;
    pack->from = ptx_s32(0);
    pack->place = add(writer->ptx, first->place, ptx_convert(writer->ptx, PTX_U64, places));
}

void place_packs(struct writer *writer, struct pack *packs, int count, ptx_value index, ptx_value spacing)
{
    struct ptx *ptx = writer->ptx;
    const struct program *program = &writer->form->program;
    bool inner = program->inner_rank > 0;
    bool one_line = inner ? program->inner_rank == 1 && !writer->form->across : program->outer_rank == 1;
    for (int i = 0; i < count; i++) {
        if (i && one_line) {
            follow(writer, &packs[i], packs, times(ptx, spacing, i * packs->lanes));
            continue;
        }
        copy_position(writer, &packs[i], &writer->row);
        packs[i].first = &packs[i];
        walk(writer, &packs[i], inner,
             i ? add(ptx, index, ptx_convert(ptx, index.type, times(ptx, spacing, i))) : index);
    }
}
