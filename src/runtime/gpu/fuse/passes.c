/* Writes a program's kernel: the order of its loads, steps, reductions and stores. */
#include "runtime/gpu/fuse/writer.h"

static void compute_wanted(struct writer *writer, struct pack *pack, const bool *wanted)
{
    for (int step = 0; step < writer->form->program.step_count; step++)
        if (wanted[step] && !pack->values[step].count)
            compute_step(writer, pack, step);
}

/* The wanted steps that wait for no further operand to be loaded. */
static void compute_ready(struct writer *writer, struct pack *pack, const bool *wanted)
{
    const struct step *steps = writer->form->program.steps;
    for (int step = 0; step < writer->form->program.step_count; step++) {
        bool ready = wanted[step] && !pack->values[step].count && steps[step].operation != OP_LOAD;
        for (int i = 0; i < operation_inputs(steps[step].operation); i++)
            ready &= steps[steps[step].inputs[i]].per_row || pack->values[steps[step].inputs[i]].count;
        if (ready)
            compute_step(writer, pack, step);
    }
}

/* All that is per row and can be known before this pass. */
static void compute_row(struct writer *writer, int pass)
{
    const struct program *program = &writer->form->program;
    bool wanted[PROGRAM_STEPS] = {0};
    for (int step = 0; step < program->step_count; step++)
        wanted[step] = program->steps[step].per_row && program->steps[step].stage <= pass;
    load_packs(writer, &writer->row, 1, wanted);
    compute_wanted(writer, &writer->row, wanted);
}

static void wanted_in(const struct writer *writer, int pass, bool wanted[PROGRAM_STEPS])
{
    for (int step = 0; step < writer->form->program.step_count; step++)
        wanted[step] = writer->passes[step] >> pass & 1;
}

static void pass_over_batch(struct writer *writer, int pass)
{
    bool wanted[PROGRAM_STEPS] = {0};
    int count = writer->form->batch;
    wanted_in(writer, pass, wanted);
    load_packs(writer, writer->batch, count, wanted);
    for (int i = 0; i < count; i++) {
        compute_wanted(writer, &writer->batch[i], wanted);
        if (pass == writer->form->stages)
            store_pack(writer, &writer->batch[i]);
        else
            take_pack(writer, &writer->batch[i], i);
    }
    if (pass < writer->form->stages)
        add_taken(writer, count);
}

/* What a held row has not loaded yet comes from a cache, and is loaded as late as may be, to spare registers. */
static void pass_over_held(struct writer *writer, int pass)
{
    struct ptx *ptx = writer->ptx;
    bool wanted[PROGRAM_STEPS] = {0};
    wanted_in(writer, pass, wanted);
    for (struct pack *pack = writer->held; pack < writer->held + writer->form->held; pack++) {
        /* A short row leaves the later packs of all its warp empty. The branch also keeps the compiler from
         * loading what is broadcast for every pack at once, which would spill. */
        ptx_label empty = ptx_new_label(ptx);
        bool skips = writer->whole ? pass == writer->form->stages : pack > writer->held;
        if (skips)
            ptx_jump_if(ptx, negation(ptx, has_any_lane(writer, pack)), empty);
        pack->is_present = skips;
        compute_ready(writer, pack, wanted);
        load_packs(writer, pack, 1, wanted);
        compute_wanted(writer, pack, wanted);
        if (pass == writer->form->stages) {
            store_pack(writer, pack);
        } else {
            take_pack(writer, pack, 0);
            add_taken(writer, 1);
        }
        ptx_place_label(ptx, empty);
    }
}

/* This thread's first pack, where each team along the grid's `axis` takes `count` for each of its threads. */
static ptx_value first_index(const struct writer *writer, enum ptx_axis axis, int count)
{
    struct ptx *ptx = writer->ptx;
    return PTX_COMPUTE(ptx, PTX_U64, "mad.wide.u32", ptx_position_along(ptx, PTX_BLOCK, axis),
                       ptx_apply_number(ptx, PTX_MULTIPLY, writer->team, count),
                       ptx_convert(ptx, PTX_U64, writer->member));
}

/* Memory stays busy while the teams compute. Each thread asks for as many bytes as it holds. */
static void prefetch_later_row(struct writer *writer, const bool *wanted)
{
    struct ptx *ptx = writer->ptx;
    const struct form *form = writer->form;
    struct pack *later = writer->batch;
    ptx_value row = add(ptx, writer->row_index, ARGUMENT(writer, rows_ahead));
    ptx_value place = scale(ptx, writer->member, form->held * form->lanes);
    ptx_value exists =
        both(ptx, ptx_apply(ptx, PTX_LESS, row, ptx_convert(ptx, PTX_U32, ARGUMENT(writer, outer_count))),
             ptx_apply(ptx, PTX_LESS, place, ptx_convert(ptx, PTX_U32, ARGUMENT(writer, line_length))));
    *later = (struct pack){.first = later, .coordinates = {row, place}};
    for (int step = 0; step < form->program.step_count; step++)
        if (wanted[step] && form->operands[form->program.steps[step].slot].dense)
            prefetch_if(ptx, exists, pack_address(writer, later, form->program.steps[step].slot));
}

/* A thread's packs are a run apart, or a smaller team. In whole rows their addresses so differ by constants. */
static void load_held(struct writer *writer)
{
    struct ptx *ptx = writer->ptx;
    const struct form *form = writer->form;
    bool wanted[PROGRAM_STEPS] = {0};
    for (int step = 0; step < form->program.step_count; step++)
        wanted[step] = writer->passes[step] && form->program.steps[step].operation == OP_LOAD &&
                       form_streams(form, form->program.steps[step].slot);
    ptx_value runs = ptx_apply_number(ptx, PTX_AND, writer->member, -RUN);
    ptx_value index = fuse(ptx, runs, ptx_u32(form->held - 1U), writer->member);
    ptx_value spacing = writer->whole ? ptx_u32(RUN) : ptx_apply_number(ptx, PTX_MINIMUM, writer->team, RUN);
    place_packs(writer, writer->held, form->held, index, spacing);
    if (form->program.outer_rank == 1)
        prefetch_later_row(writer, wanted);
    load_packs(writer, writer->held, form->held, wanted);
}

/* The first of two equal places wins only if the places come in order. */
static bool may_turn(const struct form *form, int pass)
{
    for (const struct step *step = form->program.steps; step <= program_result(&form->program); step++)
        if (finds_place(step->operation) && step->stage == pass + 1)
            return false;
    return form->held && pass % 2;
}

/* In a turned row the team takes its batches from the last to the first, until the index wraps. */
static struct ptx_loop begin_turnable_loop(const struct writer *writer, ptx_value first, ptx_value reach)
{
    struct ptx *ptx = writer->ptx;
    ptx_value count = ARGUMENT(writer, turned_count), turned = ptx_apply_number(ptx, PTX_GREATER, count, 0);
    ptx_value member = ptx_convert(ptx, PTX_U64, writer->member),
              width = ptx_convert(ptx, PTX_U64, scale(ptx, writer->team, writer->form->batch));
    ptx_value last = add(ptx, subtract(ptx, count, width), member);
    return begin_plain_loop(ptx, ptx_select(ptx, turned, subtract(ptx, last, subtract(ptx, first, member)), first),
                            ptx_select(ptx, turned, count, ARGUMENT(writer, inner_count)),
                            ptx_select(ptx, turned, subtract(ptx, ptx_u64(0), reach), reach));
}

static void pass_in_batches(struct writer *writer, int pass)
{
    struct ptx *ptx = writer->ptx;
    int batch = writer->form->batch;
    ptx_value reach = PTX_COMPUTE(ptx, PTX_U64, "mul.wide.u32", ptx_position_along(ptx, PTX_BLOCK_COUNT, PTX_Y),
                                  scale(ptx, writer->team, batch));
    ptx_value first = first_index(writer, PTX_Y, batch);
    struct ptx_loop loop = may_turn(writer->form, pass)
                               ? begin_turnable_loop(writer, first, reach)
                               : begin_plain_loop(ptx, first, ARGUMENT(writer, inner_count), reach);
    place_packs(writer, writer->batch, batch, loop.index, writer->team);
    pass_over_batch(writer, pass);
    ptx_end_loop(ptx, loop);
}

static ptx_value leads_team(const struct writer *writer)
{
    return ptx_apply_number(writer->ptx, PTX_EQUAL, writer->member, 0);
}

/* In the phase that belongs to this pass, a split stores its totals and ends. In later ones it merges them all. */
static void reduce_in_batches(struct writer *writer, int pass, ptx_label end)
{
    struct ptx *ptx = writer->ptx;
    ptx_value phase = ARGUMENT(writer, phase);
    ptx_label gathered = ptx_new_label(ptx), undone = ptx_only_if(ptx, ptx_apply_number(ptx, PTX_GREATER, phase, pass));
    load_partials(writer);
    ptx_jump(ptx, gathered);
    ptx_place_label(ptx, undone);
    pass_in_batches(writer, pass);
    ptx_place_label(ptx, gathered);
    merge_team(writer);

    ptx_label complete = ptx_only_if(ptx, both(ptx, ptx_apply_number(ptx, PTX_EQUAL, phase, pass),
                                               ptx_apply_number(ptx, PTX_GREATER, ARGUMENT(writer, splits), 1)));
    ptx_jump_if(ptx, negation(ptx, leads_team(writer)), end);
    store_partials(writer);
    ptx_jump(ptx, end);
    ptx_place_label(ptx, complete);
}

/* A team past the last row repeats that row, since its block's barriers wait for it. It stores the same values. */
static void find_team(struct writer *writer, enum ptx_type type)
{
    struct ptx *ptx = writer->ptx;
    enum ptx_axis within = writer->form->across ? PTX_Y : PTX_X, between = writer->form->across ? PTX_X : PTX_Y;
    writer->member = ptx_position_along(ptx, PTX_THREAD, within);
    writer->team = ptx_position_along(ptx, PTX_THREAD_COUNT, within);
    ptx_value index =
        PTX_COMPUTE(ptx, type, type == PTX_U64 ? "mad.wide.u32" : "mad.lo.u32",
                    ptx_position_along(ptx, PTX_BLOCK, PTX_X), ptx_position_along(ptx, PTX_THREAD_COUNT, between),
                    ptx_convert(ptx, type, ptx_position_along(ptx, PTX_THREAD, between)));
    ptx_value last = ptx_apply_number(ptx, PTX_SUBTRACT, ptx_convert(ptx, type, ARGUMENT(writer, outer_count)), 1);
    writer->row_index = ptx_apply(ptx, PTX_MINIMUM, index, last);
    if (form_is_rows(writer->form))
        writer->enclosed =
            both(ptx, ptx_convert(ptx, PTX_PREDICATE, ARGUMENT(writer, rows_ascend)),
                 both(ptx, ptx_apply_number(ptx, PTX_GREATER, index, 0), ptx_apply(ptx, PTX_LESS, index, last)));
}

static void write_passes(struct writer *writer, enum holding holding, ptx_label end)
{
    const struct form *form = writer->form;
    bool held = holding != NOT_HELD;
    writer->whole = holding == HELD_WHOLE;
    find_team(writer, held ? PTX_U32 : PTX_U64);
    place_row(writer);
    if (held)
        load_held(writer);
    for (int pass = 0; pass < form->stages; pass++) {
        compute_row(writer, pass);
        begin_totals(writer, pass);
        if (held) {
            pass_over_held(writer, pass);
            merge_team(writer);
        } else {
            reduce_in_batches(writer, pass, end);
        }
        end_totals(writer);
    }
    compute_row(writer, form->stages);
    if (!form->stores_places) {
        ptx_jump_if(writer->ptx, negation(writer->ptx, leads_team(writer)), end);
        store_pack(writer, &writer->row);
    } else if (holding == HELD && form_is_rows(form) && form->operands[0].dense) {
        begin_staging(writer);
        pass_over_held(writer, form->stages);
        end_staging(writer);
    } else if (held) {
        writer->destination.base = address_from(writer, writer->held, 0, operand_start(writer, 0));
        pass_over_held(writer, form->stages);
    } else {
        pass_in_batches(writer, form->stages);
    }
}

/* The ways share no registers, which leaves a held row the most. */
static void write_rows(struct writer *writer)
{
    struct ptx *ptx = writer->ptx;
    ptx_label end = ptx_new_label(ptx);
    writer->team_memory = ptx_shared(ptx, team_memory_size(writer->form));
    for (enum holding holding = HELD_WHOLE; writer->form->held && holding != NOT_HELD; holding--) {
        ptx_label other = ptx_only_if(ptx, equals(ptx, ARGUMENT(writer, holding), holding));
        write_passes(writer, holding, end);
        ptx_jump(ptx, end);
        ptx_place_label(ptx, other);
    }
    write_passes(writer, NOT_HELD, end);
    ptx_place_label(ptx, end);
}

static void write_map(struct writer *writer)
{
    writer->member = ptx_position_along(writer->ptx, PTX_THREAD, PTX_X);
    writer->team = ptx_u32(FUSE_THREADS);
    place_row(writer);
    compute_row(writer, 0);
    place_packs(writer, writer->batch, writer->form->batch, first_index(writer, PTX_X, writer->form->batch),
                writer->team);
    pass_over_batch(writer, 0);
}

void fuse_write(struct ptx *ptx)
{
    struct writer *writer = ptx_workspace(ptx, sizeof(*writer));
    if (!writer)
        return;
    writer->ptx = ptx;
    writer->form = ptx_variant(ptx);
    form_passes(writer->form, writer->passes);
    if (writer->form->program.inner_rank)
        write_rows(writer);
    else
        write_map(writer);
}
