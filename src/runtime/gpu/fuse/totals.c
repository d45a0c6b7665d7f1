/* Writes reductions: a thread's own packs first, then its team's totals, then those of the splits.
 *
 * The order depends on the grid and the operands' alignment alone, never on which thread comes first.
 */
#include "runtime/gpu/fuse/writer.h"

#include <math.h>

/* The place of a total that nothing has beaten yet. */
static const uint64_t no_place = UINT64_MAX;

static bool seeks_greatest(const struct total *total)
{
    return total->step->operation == OP_MAX || total->step->operation == OP_ARGMAX;
}

static bool has_places(const struct total *total)
{
    return finds_place(total->step->operation);
}

/* What leaves any total as it is. */
static struct entry neutral(const struct total *total, enum ptx_type type)
{
    bool low = seeks_greatest(total);
    ptx_value value = total->step->operation == OP_SUM ? ptx_number(type, 0)
                      : type == PTX_S32                ? ptx_s32(low ? INT32_MIN : INT32_MAX)
                      : type == PTX_S64                ? ptx_s64(low ? INT64_MIN : INT64_MAX)
                                                       : ptx_number(type, low ? -INFINITY : INFINITY);
    return (struct entry){value, ptx_u64(no_place)};
}

static struct entry entry_of(const struct total *total, int lane)
{
    return (struct entry){total->values[lane], total->places[lane]};
}

static void set_entry(struct ptx *ptx, const struct total *total, int lane, struct entry entry)
{
    ptx_assign(ptx, total->values[lane], entry.value);
    if (has_places(total))
        ptx_assign(ptx, total->places[lane], entry.place);
}

static struct entry pick(struct ptx *ptx, const struct total *total, ptx_value predicate, struct entry a,
                         struct entry b)
{
    a.value = ptx_select(ptx, predicate, a.value, b.value);
    if (has_places(total))
        a.place = ptx_select(ptx, predicate, a.place, b.place);
    return a;
}

/* NaN beats every number. */
static ptx_value beats(struct ptx *ptx, const struct total *total, ptx_value a, ptx_value b)
{
    ptx_value wins = negation(ptx, ptx_apply(ptx, seeks_greatest(total) ? PTX_LESS_EQUAL : PTX_GREATER_EQUAL, a, b));
    return is_real(a) ? both(ptx, wins, ptx_apply(ptx, PTX_EQUAL, b, b)) : wins;
}

/* Where `b` is known to come after `a` in the row. */
static struct entry merge_in_order(struct ptx *ptx, const struct total *total, struct entry a, struct entry b)
{
    if (has_places(total))
        return pick(ptx, total, beats(ptx, total, b.value, a.value), b, a);
    a.value = total->step->operation == OP_SUM
                  ? add(ptx, a.value, b.value)
                  : extreme(ptx, seeks_greatest(total) ? PTX_MAXIMUM : PTX_MINIMUM, a.value, b.value);
    return a;
}

/* Gives the same whichever comes first. */
static struct entry merge(struct ptx *ptx, const struct total *total, struct entry a, struct entry b)
{
    if (!has_places(total))
        return merge_in_order(ptx, total, a, b);
    ptx_value holds =
        both(ptx, ptx_apply(ptx, PTX_LESS, b.place, a.place), negation(ptx, beats(ptx, total, a.value, b.value)));
    return pick(ptx, total, either(ptx, beats(ptx, total, b.value, a.value), holds), b, a);
}

/* In pairs, which keeps both the error and the chain of instructions short. */
static struct entry merge_all(struct ptx *ptx, const struct total *total, const struct entry *entries, int count)
{
    if (count <= 1)
        return entries[0];
    struct entry first = merge_all(ptx, total, entries, count / 2);
    return merge_in_order(ptx, total, first, merge_all(ptx, total, entries + count / 2, count - count / 2));
}

void begin_totals(struct writer *writer, int pass)
{
    const struct program *program = &writer->form->program;
    writer->total_count = 0;
    for (const struct step *step = program->steps; step <= program_result(program); step++) {
        if (!operation_reduces(step->operation) || step->stage != pass + 1)
            continue;
        struct total *total = &writer->totals[writer->total_count++];
        *total = (struct total){.step = step, .count = writer->row.lanes};
        struct entry start = neutral(total, ptx_working_type(program->steps[step->inputs[0]].type));
        for (int lane = 0; lane < total->count; lane++) {
            total->values[lane] = ptx_variable(writer->ptx, start.value);
            if (has_places(total))
                total->places[lane] = ptx_variable(writer->ptx, start.place);
        }
    }
}

static void clear_empty_lanes(struct writer *writer, const struct total *total, const struct pack *pack,
                              const struct entry *entries)
{
    struct ptx *ptx = writer->ptx;
    ptx_label full = ptx_only_if(ptx, negation(ptx, has_every_lane(writer, pack)));
    ptx_value exist[MOST_LANES];
    find_lanes(writer, pack, exist);
    for (int lane = 0; lane < pack->lanes; lane++) {
        ptx_value value = entries[lane].value;
        ptx_assign(ptx, value, ptx_select(ptx, exist[lane], value, neutral(total, value.type).value));
    }
    ptx_place_label(ptx, full);
}

/* Along the rows, the lanes of a pack become one entry. */
static struct entry merge_lanes(struct writer *writer, const struct total *total, struct pack *pack)
{
    struct ptx *ptx = writer->ptx;
    const struct lanes *input = input_of(writer, pack, total->step->inputs[0]);
    struct entry entries[MOST_LANES] = {0};
    /* Lanes that have registers of their own are overwritten, which spares a full pack the copies. */
    for (int lane = 0; lane < pack->lanes; lane++)
        entries[lane] = (struct entry){input->count > 1 ? input->at[lane] : ptx_variable(ptx, input->at[0]),
                                       ptx_u32((uint32_t)lane)};
    if (!writer->whole)
        clear_empty_lanes(writer, total, pack, entries);
    struct entry merged = merge_all(ptx, total, entries, pack->lanes);
    if (writer->whole)
        merged.value =
            ptx_select(ptx, has_any_lane(writer, pack), merged.value, neutral(total, merged.value.type).value);
    if (has_places(total))
        merged.place = add(ptx, pack->place, ptx_convert(ptx, PTX_U64, merged.place));
    return merged;
}

static struct entry take_lane(struct writer *writer, const struct total *total, struct pack *pack, int lane)
{
    ptx_value value = lane_of(input_of(writer, pack, total->step->inputs[0]), lane);
    value = ptx_select(writer->ptx, has_any_lane(writer, pack), value, neutral(total, value.type).value);
    return (struct entry){value, pack->place};
}

void take_pack(struct writer *writer, struct pack *pack, int number)
{
    for (struct total *total = writer->totals; total < writer->totals + writer->total_count; total++)
        for (int lane = 0; lane < total->count; lane++)
            total->taken[lane][number] =
                writer->form->across ? take_lane(writer, total, pack, lane) : merge_lanes(writer, total, pack);
}

void add_taken(struct writer *writer, int count)
{
    struct ptx *ptx = writer->ptx;
    for (const struct total *total = writer->totals; total < writer->totals + writer->total_count; total++)
        for (int lane = 0; lane < total->count; lane++)
            set_entry(
                ptx, total, lane,
                merge_in_order(ptx, total, entry_of(total, lane), merge_all(ptx, total, total->taken[lane], count)));
}

static struct entry merge_with_lane(struct ptx *ptx, const struct total *total, ptx_value mask)
{
    struct entry other = {ptx_exchange(ptx, total->values[0], mask)};
    if (has_places(total))
        other.place = ptx_exchange(ptx, total->places[0], mask);
    return merge(ptx, total, entry_of(total, 0), other);
}

/* Where entries are kept in memory: an array of values, and one of places. */
struct shelf {
    ptx_address values, places;
};

static void store_entry(struct ptx *ptx, const struct total *total, struct shelf shelf, ptx_value index, int lane)
{
    ptx_value value = total->values[lane];
    ptx_store(ptx, ptx_item(ptx, shelf.values, index, ptx_type_size(value.type)), value);
    if (has_places(total))
        ptx_store(ptx, ptx_item(ptx, shelf.places, index, sizeof(uint64_t)), total->places[lane]);
}

static struct entry load_entry(struct ptx *ptx, const struct total *total, struct shelf shelf, ptx_value index)
{
    enum ptx_type type = total->values[0].type;
    struct entry entry = {ptx_load(ptx, type, ptx_item(ptx, shelf.values, index, ptx_type_size(type)))};
    if (has_places(total))
        entry.place = ptx_load(ptx, PTX_U64, ptx_item(ptx, shelf.places, index, sizeof(uint64_t)));
    return entry;
}

/* An entry for each run of a block. */
static size_t run_array_size(const struct form *form)
{
    return (size_t)form->warps * WARP / RUN * PARTIAL_SIZE;
}

/* Along the rows each reduction has a shelf of its own, which spares a barrier. Across them they take turns at one. */
size_t team_memory_size(const struct form *form)
{
    const struct step *end = program_result(&form->program) + 1;
    if (!form->across)
        return arrays_before(form, end) * run_array_size(form);
    size_t arrays = 1;
    for (const struct step *step = form->program.steps; step < end; step++)
        if (finds_place(step->operation))
            arrays = 2;
    return arrays * form->lanes * FUSE_THREADS * PARTIAL_SIZE;
}

/* Each run of the team merges the totals of all its groups. */
static void merge_groups(struct writer *writer, const struct total *total, ptx_value group)
{
    struct ptx *ptx = writer->ptx;
    size_t size = run_array_size(writer->form);
    ptx_address values = ptx_offset(writer->team_memory, arrays_before(writer->form, total->step) * size);
    struct shelf shelf = {values, ptx_offset(values, size)};
    ptx_value bits = ARGUMENT(writer, group_bits), groups = ptx_apply(ptx, PTX_SHIFT_RIGHT, writer->team, bits);
    ptx_value first = multiply(ptx, ptx_position_along(ptx, PTX_THREAD, PTX_Y), groups);
    ptx_label stored =
        ptx_only_if(ptx, equals(ptx, ptx_apply(ptx, PTX_AND, writer->member, subtract(ptx, group, ptx_u32(1))), 0));
    store_entry(ptx, total, shelf, add(ptx, first, ptx_apply(ptx, PTX_SHIFT_RIGHT, writer->member, bits)), 0);
    ptx_place_label(ptx, stored);
    ptx_barrier(ptx);
    set_entry(ptx, total, 0, neutral(total, total->values[0].type));
    ptx_value own = add(ptx, first, ptx_apply_number(ptx, PTX_AND, writer->member, RUN - 1));
    struct ptx_loop loop = begin_plain_loop(ptx, own, add(ptx, first, groups), ptx_u32(RUN));
    set_entry(ptx, total, 0, merge(ptx, total, entry_of(total, 0), load_entry(ptx, total, shelf, loop.index)));
    ptx_end_loop(ptx, loop);
    for (uint32_t mask = 1; mask < RUN; mask *= 2)
        set_entry(ptx, total, 0, merge_with_lane(ptx, total, ptx_u32(mask)));
}

/* Within a group, as far as `end` threads apart. The group is known to have at least `known`. */
static void merge_within(struct writer *writer, const struct total *total, uint32_t mask, uint32_t end, uint32_t known)
{
    struct ptx *ptx = writer->ptx;
    for (; mask < end; mask *= 2) {
        struct entry merged = merge_with_lane(ptx, total, ptx_u32(mask));
        if (mask >= known)
            merged =
                pick(ptx, total, ptx_apply_number(ptx, PTX_GREATER, ARGUMENT(writer, group_bits), __builtin_ctz(mask)),
                     merged, entry_of(total, 0));
        set_entry(ptx, total, 0, merged);
    }
}

static void merge_along(struct writer *writer, const struct total *total)
{
    struct ptx *ptx = writer->ptx;
    ptx_value bits = ARGUMENT(writer, group_bits);
    ptx_label done = ptx_new_label(ptx);
    if (!writer->whole)
        ptx_jump_if(ptx, equals(ptx, bits, 0), done);
    merge_within(writer, total, 1, RUN, writer->whole ? RUN : 2);
    ptx_label small = ptx_only_if(ptx, ptx_apply_number(ptx, PTX_GREATER, bits, RUN_BITS));
    merge_within(writer, total, RUN, WARP, 2 * RUN);
    ptx_place_label(ptx, small);
    ptx_value group = ptx_apply(ptx, PTX_SHIFT_LEFT, ptx_u32(1), bits);
    ptx_jump_if(ptx, ptx_apply(ptx, PTX_EQUAL, writer->team, group), done);
    merge_groups(writer, total, group);
    ptx_place_label(ptx, done);
}

/* A team is a power of two. Its upper half hands its totals to the lower, until one thread has them all. */
static void merge_across(struct writer *writer, const struct total *total)
{
    struct ptx *ptx = writer->ptx;
    struct shelf shelf = {writer->team_memory,
                          ptx_offset(writer->team_memory, (size_t)total->count * FUSE_THREADS * PARTIAL_SIZE)};
    ptx_value teams = ptx_position_along(ptx, PTX_THREAD_COUNT, PTX_X),
              first = ptx_position_along(ptx, PTX_THREAD, PTX_X);
    ptx_value own = fuse(ptx, writer->member, teams, first), half = ptx_variable(ptx, writer->team);
    ptx_label again = ptx_new_label(ptx), merged = ptx_new_label(ptx);
    ptx_place_label(ptx, again);
    ptx_label stored = ptx_only_if(ptx, ptx_apply(ptx, PTX_LESS, writer->member, half));
    for (int lane = 0; lane < total->count; lane++)
        store_entry(ptx, total, shelf, ptx_apply_number(ptx, PTX_ADD, own, lane * FUSE_THREADS), lane);
    ptx_place_label(ptx, stored);
    ptx_barrier(ptx);
    ptx_assign(ptx, half, ptx_shift_right(ptx, half, 1));
    ptx_jump_if(ptx, ptx_apply_number(ptx, PTX_EQUAL, half, 0), merged);
    ptx_label taken = ptx_only_if(ptx, ptx_apply(ptx, PTX_LESS, writer->member, half));
    ptx_value other = fuse(ptx, half, teams, own);
    for (int lane = 0; lane < total->count; lane++)
        set_entry(ptx, total, lane,
                  merge(ptx, total, entry_of(total, lane),
                        load_entry(ptx, total, shelf, ptx_apply_number(ptx, PTX_ADD, other, lane * FUSE_THREADS))));
    ptx_place_label(ptx, taken);
    ptx_jump(ptx, again);
    ptx_place_label(ptx, merged);
    for (int lane = 0; lane < total->count; lane++)
        set_entry(ptx, total, lane,
                  load_entry(ptx, total, shelf, ptx_apply_number(ptx, PTX_ADD, first, lane * FUSE_THREADS)));
    ptx_barrier(ptx);
}

void merge_team(struct writer *writer)
{
    for (const struct total *total = writer->totals; total < writer->totals + writer->total_count; total++)
        (writer->form->across ? merge_across : merge_along)(writer, total);
}

/* Each reduction has a shelf in scratch memory, in the program's order, indexed by split, row and lane. */
static struct shelf partials_of(const struct writer *writer, const struct total *total)
{
    struct ptx *ptx = writer->ptx;
    size_t before = arrays_before(writer->form, total->step), size = (size_t)total->count * PARTIAL_SIZE;
    ptx_value count = multiply(ptx, ptx_convert(ptx, PTX_U64, ARGUMENT(writer, splits)), ARGUMENT(writer, outer_count));
    ptx_address values = ptx_item(ptx, PTX_POINTER(ptx, struct fuse_arguments, partials), count, before * size);
    return (struct shelf){values, ptx_item(ptx, values, count, size)};
}

static ptx_value partial_index(const struct writer *writer, ptx_value split, int lane)
{
    struct ptx *ptx = writer->ptx;
    ptx_value row = fuse(ptx, ptx_convert(ptx, PTX_U64, split), ARGUMENT(writer, outer_count), writer->row_index);
    return fuse(ptx, row, ptx_u64((uint64_t)writer->row.lanes), ptx_u64((uint64_t)lane));
}

void store_partials(struct writer *writer)
{
    ptx_value split = ptx_position_along(writer->ptx, PTX_BLOCK, PTX_Y);
    for (const struct total *total = writer->totals; total < writer->totals + writer->total_count; total++) {
        struct shelf shelf = partials_of(writer, total);
        for (int lane = 0; lane < total->count; lane++)
            store_entry(writer->ptx, total, shelf, partial_index(writer, split, lane), lane);
    }
}

void load_partials(struct writer *writer)
{
    struct ptx *ptx = writer->ptx;
    for (const struct total *total = writer->totals; total < writer->totals + writer->total_count; total++) {
        struct shelf shelf = partials_of(writer, total);
        struct ptx_loop splits = begin_plain_loop(ptx, writer->member, ARGUMENT(writer, splits), writer->team);
        for (int lane = 0; lane < total->count; lane++)
            set_entry(ptx, total, lane,
                      merge(ptx, total, entry_of(total, lane),
                            load_entry(ptx, total, shelf, partial_index(writer, splits.index, lane))));
        ptx_end_loop(ptx, splits);
    }
}

/* Where nothing beat the neutral value, every element equals it, and the first wins. */
static ptx_value final_place(struct ptx *ptx, ptx_value place)
{
    return ptx_convert(ptx, PTX_S64,
                       ptx_select(ptx, ptx_apply(ptx, PTX_EQUAL, place, ptx_u64(no_place)), ptx_u64(0), place));
}

void end_totals(struct writer *writer)
{
    for (const struct total *total = writer->totals; total < writer->totals + writer->total_count; total++) {
        int step = (int)(total->step - writer->form->program.steps);
        struct lanes *value = &writer->row.values[step];
        value->count = total->count;
        for (int lane = 0; lane < total->count; lane++)
            value->at[lane] = has_places(total) ? final_place(writer->ptx, total->places[lane]) : total->values[lane];
        prepare_uses(writer, &writer->row, step);
    }
}
