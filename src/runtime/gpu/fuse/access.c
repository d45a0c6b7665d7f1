/* Writes a pack's loads and stores. A dense operand's pack is one access where it is full and aligned, and one for each
 * lane where it is not. The kernel decides which, and computes with the same instructions either way. */
#include "runtime/gpu/fuse/writer.h"

/* The bits that a load brings: words for a single access, or else a register for each lane. */
struct fetch {
    struct pack *pack;
    const struct step *step;
    struct lanes *value;
    ptx_value address, at_once;
};

static size_t pack_bytes(const struct writer *writer, const struct pack *pack, int operand)
{
    return (size_t)pack->lanes * writer->form->operands[operand].size;
}

static bool can_go_at_once(const struct writer *writer, const struct pack *pack, int operand)
{
    size_t bytes = pack_bytes(writer, pack, operand);
    return pack->lanes > 1 && writer->form->operands[operand].dense && bytes >= 4 && bytes <= 16;
}

/* An address that is aligned as the pack's own is, and that the compiler need test only once. */
static ptx_value aligned_like(const struct writer *writer, const struct pack *pack, int operand, ptx_value own)
{
    return pack->first == pack ? own : pack_address(writer, pack->first, operand);
}

static ptx_value is_aligned(const struct writer *writer, const struct pack *pack, int operand, ptx_value alignment)
{
    struct ptx *ptx = writer->ptx;
    ptx_value low = ptx_convert(ptx, PTX_U32, alignment);
    ptx_value excess = ptx_apply_number(ptx, PTX_AND, low, (double)pack_bytes(writer, pack, operand) - 1);
    return ptx_apply_number(ptx, PTX_EQUAL, excess, 0);
}

/* The empty lanes of an enclosed row lie within the operand too, so they can be loaded along with the rest. */
static ptx_value may_load_every_lane(const struct writer *writer, const struct pack *pack, int operand)
{
    ptx_value full = has_every_lane(writer, pack);
    if (!form_is_rows(writer->form) || !form_streams(writer->form, operand))
        return full;
    return either(writer->ptx, full, both(writer->ptx, writer->enclosed, has_any_lane(writer, pack)));
}

static enum ptx_type word_type(berth_type type)
{
    return type_size(type) < 4 ? PTX_U32 : ptx_working_type(type);
}

static int per_word(berth_type type)
{
    return type_size(type) < 4 ? 4 / (int)type_size(type) : 1;
}

/* A map may store in the memory that it loads. */
static ptx_address source(const struct writer *writer, ptx_value address)
{
    return (ptx_address){.base = address, .read_only = writer->form->program.inner_rank > 0};
}

static ptx_value load_lane(const struct writer *writer, ptx_value wanted, berth_type type, ptx_value address)
{
    ptx_value bits = ptx_variable(writer->ptx, ptx_number(word_type(type), 0));
    ptx_access_if(writer->ptx, wanted, PTX_LOAD, source(writer, address), &bits, 1, type_size(type));
    return bits;
}

static size_t words_in(const struct fetch *fetch)
{
    return (size_t)(fetch->pack->lanes / per_word(fetch->step->type));
}

static void load_at_once(const struct writer *writer, const struct fetch *fetch, ptx_value wanted)
{
    enum ptx_type type = word_type(fetch->step->type);
    struct lanes *value = fetch->value;
    for (size_t i = 0; i < words_in(fetch); i++)
        if (value->count)
            ptx_assign(writer->ptx, value->at[i], ptx_number(type, 0));
        else
            value->at[i] = ptx_variable(writer->ptx, ptx_number(type, 0));
    value->count = fetch->pack->lanes;
    ptx_access_if(writer->ptx, wanted, PTX_LOAD, source(writer, fetch->address), value->at, words_in(fetch),
                  ptx_type_size(type));
}

static void begin_fetch(const struct writer *writer, struct fetch *fetch, ptx_value alignment)
{
    struct lanes *value = fetch->value;
    const struct pack *pack = fetch->pack;
    berth_type type = fetch->step->type;
    int operand = fetch->step->slot;
    value->packed = true;
    if (can_go_at_once(writer, pack, operand)) {
        fetch->at_once = writer->whole ? has_any_lane(writer, pack)
                                       : both(writer->ptx, may_load_every_lane(writer, pack, operand),
                                              is_aligned(writer, pack, operand, alignment));
        load_at_once(writer, fetch, fetch->at_once);
        return;
    }
    value->count = differs_by_lane(writer, pack, operand) ? pack->lanes : 1;
    for (int lane = 0; lane < value->count; lane++)
        value->at[lane] =
            load_lane(writer, value->count > 1 ? has_lane(writer, pack, lane) : has_any_lane(writer, pack), type,
                      lane_address(writer, fetch->address, operand, lane));
}

/* Fills the words lane by lane, where they did not come at once. */
static void mend_fetch(const struct writer *writer, const struct fetch *fetch)
{
    struct ptx *ptx = writer->ptx;
    berth_type type = fetch->step->type;
    ptx_value *words = fetch->value->at, lanes[MOST_LANES], exist[MOST_LANES];
    int count = fetch->pack->lanes, each = per_word(type);
    ptx_label done = ptx_only_if(ptx, both(ptx, negation(ptx, fetch->at_once), has_any_lane(writer, fetch->pack)));
    find_lanes(writer, fetch->pack, exist);
    for (int lane = 0; lane < count; lane++) {
        lanes[lane] = each > 1 ? ptx_variable(ptx, ptx_u32(0)) : words[lane];
        ptx_access_if(ptx, exist[lane], PTX_LOAD,
                      ptx_offset(source(writer, fetch->address), (size_t)lane * type_size(type)), &lanes[lane], 1,
                      type_size(type));
    }
    for (int lane = 0; each > 1 && lane < count; lane++)
        ptx_assign(ptx, words[lane / each],
                   lane % each ? fuse(ptx, lanes[lane], ptx_u32(1U << lane % each * 32 / each), words[lane / each])
                               : lanes[lane]);
    ptx_place_label(ptx, done);
}

const struct lanes *input_of(struct writer *writer, struct pack *pack, int step)
{
    const struct step *what = &writer->form->program.steps[step];
    struct pack *owner = what->per_row ? &writer->row : pack;
    struct lanes *value = &owner->values[step], bits = *value;
    if (value->packed && can_go_at_once(writer, owner, what->slot))
        ptx_unpack_elements(writer->ptx, what->type, bits.at, value->at, (size_t)bits.count);
    else
        for (int lane = 0; value->packed && lane < bits.count; lane++)
            ptx_unpack_elements(writer->ptx, what->type, &bits.at[lane], &value->at[lane], 1);
    value->packed = false;
    return value;
}

void prefetch_if(struct ptx *ptx, ptx_value predicate, ptx_value address)
{
    ptx_instruction(ptx, "@%s prefetch.global.L2 [%s]", SPELL(predicate), SPELL(address));
}

/* One branch passes over all the mending, so that nothing waits for a load until the last is under way. */
static void end_fetches(const struct writer *writer, const struct fetch *fetches, int count)
{
    struct ptx *ptx = writer->ptx;
    ptx_value all_at_once = ptx_number(PTX_PREDICATE, 1);
    for (int i = 0; !writer->whole && i < count; i++)
        if (can_go_at_once(writer, fetches[i].pack, fetches[i].step->slot))
            all_at_once = all_at_once.constant ? fetches[i].at_once : both(ptx, all_at_once, fetches[i].at_once);
    if (!all_at_once.constant) {
        ptx_label done = ptx_only_if(ptx, negation(ptx, all_at_once));
        /* Each pack that is mended waits for its loads. Across rows that start out of line, that is most of them. */
        for (int i = 1; writer->form->across && writer->form->stages && i < count; i++)
            if (fetches[i].pack != fetches[0].pack || per_word(fetches[i].step->type) > 1)
                prefetch_if(ptx, has_lane(writer, fetches[i].pack, 0), fetches[i].address);
        for (int i = 0; i < count; i++)
            if (can_go_at_once(writer, fetches[i].pack, fetches[i].step->slot))
                mend_fetch(writer, &fetches[i]);
        ptx_place_label(ptx, done);
    }
}

/* Most rows are enclosed, with their operands aligned alike. One test then serves all the packs, and none is mended. */
static void load_if_enclosed(const struct writer *writer, const struct fetch *fetches, int count, ptx_label done)
{
    struct ptx *ptx = writer->ptx;
    if (writer->whole || !form_is_rows(writer->form) || !count)
        return;
    for (const struct fetch *fetch = fetches; fetch < fetches + count; fetch++)
        if (!can_go_at_once(writer, fetch->pack, fetch->step->slot) || !form_streams(writer->form, fetch->step->slot))
            return;
    ptx_value simple = writer->enclosed;
    for (const struct fetch *fetch = fetches; fetch < fetches + count && fetch->pack == fetches->pack; fetch++)
        simple = both(ptx, simple, is_aligned(writer, fetch->pack, fetch->step->slot, fetch->address));
    ptx_label other = ptx_only_if(ptx, simple);
    for (const struct fetch *fetch = fetches; fetch < fetches + count; fetch++)
        load_at_once(writer, fetch, has_any_lane(writer, fetch->pack));
    ptx_jump(ptx, done);
    ptx_place_label(ptx, other);
}

void load_packs(struct writer *writer, struct pack *packs, int count, const bool wanted[PROGRAM_STEPS])
{
    const struct program *program = &writer->form->program;
    struct fetch fetches[MOST_PACKS * PROGRAM_OPERANDS] = {0};
    int fetch_count = 0;
    for (struct pack *pack = packs; pack < packs + count; pack++)
        for (int i = 0; i < program->step_count; i++) {
            const struct step *step = &program->steps[i];
            if (!wanted[i] || step->operation != OP_LOAD || pack->values[i].count)
                continue;
            fetches[fetch_count++] =
                (struct fetch){pack, step, &pack->values[i], pack_address(writer, pack, step->slot)};
        }
    ptx_label done = ptx_new_label(writer->ptx);
    load_if_enclosed(writer, fetches, fetch_count, done);
    for (struct fetch *fetch = fetches; fetch < fetches + fetch_count; fetch++)
        begin_fetch(writer, fetch, aligned_like(writer, fetch->pack, fetch->step->slot, fetch->address));
    end_fetches(writer, fetches, fetch_count);
    ptx_place_label(writer->ptx, done);
    for (int i = 0; i < fetch_count; i++)
        prepare_uses(writer, fetches[i].pack, (int)(fetches[i].step - program->steps));
}

void gather_pack(struct writer *writer, struct pack *pack, int step)
{
    struct ptx *ptx = writer->ptx;
    struct fetch fetch = {pack, &writer->form->program.steps[step], &pack->values[step]};
    const struct lanes *offsets = input_of(writer, pack, fetch.step->inputs[0]);
    berth_type type = fetch.step->type;
    ptx_value address = pack_address(writer, pack, fetch.step->slot);
    for (int lane = 0; lane < offsets->count; lane++) {
        fetch.address = fuse(ptx, ptx_convert(ptx, PTX_U64, offsets->at[lane]), ptx_u64(type_size(type)),
                             lane_address(writer, address, fetch.step->slot, lane));
        if (offsets->count == 1) {
            begin_fetch(writer, &fetch, fetch.address);
            end_fetches(writer, &fetch, 1);
            return;
        }
        ptx_value bits = load_lane(writer, has_lane(writer, pack, lane), type, fetch.address);
        ptx_unpack_elements(ptx, type, &bits, &fetch.value->at[lane], 1);
    }
    fetch.value->count = offsets->count;
}

void store_pack(struct writer *writer, struct pack *pack)
{
    struct ptx *ptx = writer->ptx;
    const struct program *program = &writer->form->program;
    const struct lanes *result = input_of(writer, pack, program->step_count - 1);
    berth_type type = program_result(program)->type;
    int each = per_word(type);
    ptx_value values[MOST_LANES], words[MOST_LANES];
    for (int lane = 0; lane < MOST_LANES; lane++)
        values[lane] = lane_of(result, lane < pack->lanes ? lane : 0);
    size_t word_count = (size_t)((pack->lanes + each - 1) / each);
    ptx_pack_elements(ptx, type, values, words, word_count * (size_t)each);
    ptx_label done = ptx_new_label(ptx);
    ptx_value address = pack_address(writer, pack, 0);
    bool generic = writer->destination.generic, at_once = can_go_at_once(writer, pack, 0);
    if (at_once) {
        ptx_value full = has_every_lane(writer, pack);
        if (!writer->whole)
            full = both(ptx, full, is_aligned(writer, pack, 0, aligned_like(writer, pack, 0, address)));
        ptx_access_if(ptx, full, PTX_STORE, (ptx_address){.generic = generic, .base = address}, words, word_count,
                      ptx_type_size(word_type(type)));
        if (!writer->whole)
            ptx_jump_if(ptx, either(ptx, full, negation(ptx, has_any_lane(writer, pack))), done);
    }
    ptx_value exist[MOST_LANES];
    find_lanes(writer, pack, exist);
    for (int lane = 0; !(at_once && writer->whole) && lane < pack->lanes; lane++) {
        ptx_value bits = lane % each ? ptx_shift_right(ptx, words[lane / each], (unsigned)(lane % each * 32 / each))
                                     : words[lane / each];
        ptx_access_if(ptx, exist[lane], PTX_STORE,
                      (ptx_address){.generic = generic, .base = lane_address(writer, address, 0, lane)}, &bits, 1,
                      type_size(type));
    }
    ptx_place_label(ptx, done);
}
