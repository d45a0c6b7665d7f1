/* Chooses the form of a program's kernel. Of a stride it sees only whether it is 0, 1 or neither, and it sees no length
 * or address, so that one kernel serves them all. */
#include "runtime/gpu/fuse/form.h"

enum {
    LARGEST_BLOCK = 1024, /* in which a thread has 64 registers */
    HELD_REGISTERS = 32,
    /* About the most instructions to repeat for each pack, which bounds the time to compile. */
    HELD_INSTRUCTIONS = 2048,
    BATCH_INSTRUCTIONS = 512,
};

static bool reads_memory(const struct step *step)
{
    return step->operation == OP_LOAD || step->operation == OP_GATHER;
}

static bool has_operation(const struct program *program, bool (*test)(enum operation operation))
{
    for (int i = 0; i < program->step_count; i++)
        if (test(program->steps[i].operation))
            return true;
    return false;
}

/* Gives a bit for each operand whose memory is visited at every place. */
static unsigned survey(const struct fused *work, struct form *form)
{
    const struct program *program = &work->program;
    form->stores_places = !program_result(program)->per_row;
    form->operands[0].size = (uint8_t)type_size(program_result(program)->type);
    unsigned visited = form->stores_places;
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (step->stage > form->stages)
            form->stages = step->stage;
        if (reads_memory(step) || step->operation == OP_INDEX)
            form->operands[step->slot].size = reads_memory(step) ? (uint8_t)type_size(step->type) : 1;
        if (reads_memory(step) && !step->per_row)
            visited |= 1U << step->slot;
    }
    return visited;
}

/* How much of the operands' memory lies along each axis. Scattered stores cost more than scattered loads, and an
 * operand that is broadcast counts for little. */
static void weigh_axes(const struct fused *work, const struct form *form, unsigned visited, int weights[SPACE_AXES])
{
    for (int operand = 0; operand < work->program.operand_count; operand++) {
        const int64_t *strides = work->operands[operand].strides;
        int weight = operand ? PROGRAM_OPERANDS : PROGRAM_OPERANDS * PROGRAM_OPERANDS;
        for (int axis = 0; axis < form_rank(form); axis++)
            if (!strides[axis])
                weight = 1;
        for (int axis = 0; visited >> operand & 1 && axis < form_rank(form); axis++)
            weights[axis] += strides[axis] == 1 ? weight : 0;
    }
}

/* The last of the heaviest. */
static int heaviest(const int *weights, const int *order, int first, int last)
{
    int best = last;
    for (int axis = last - 1; axis >= first; axis--)
        if (weights[order[axis]] > weights[order[best]])
            best = axis;
    return best;
}

static void move_axis(int *order, int from, int to)
{
    int moved = order[from];
    for (int axis = from; axis < to; axis++)
        order[axis] = order[axis + 1];
    order[to] = moved;
}

static void order_axes(const struct fused *work, struct form *form, unsigned visited, int *order)
{
    int weights[SPACE_AXES] = {0}, outer_rank = work->program.outer_rank;
    weigh_axes(work, form, visited, weights);
    for (int axis = 0; axis < SPACE_AXES; axis++)
        order[axis] = axis;
    int best = heaviest(weights, order, 0, form_rank(form) - 1);
    form->across = best < outer_rank;
    /* A place is counted in the row's own order. */
    if (!form->across && has_operation(&work->program, finds_place))
        return;
    int first = form->across ? 0 : outer_rank, last = form_lane_axis(form);
    move_axis(order, best, last);
    if (first == last)
        return;
    int second = heaviest(weights, order, first, last - 1);
    form->tiled = weights[order[second]] >= PROGRAM_OPERANDS && !(form->across && work->program.inner_rank);
    if (form->tiled)
        move_axis(order, second, last - 1);
}

static void choose_lanes(const struct fused *work, struct form *form, unsigned visited, const int *order)
{
    int widest = 0, best = 0;
    for (int operand = 0; operand < work->program.operand_count; operand++) {
        const int64_t *strides = work->operands[operand].strides;
        for (int axis = 0; axis < form_rank(form); axis++)
            form->operands[operand].axes |= (uint8_t)((strides[order[axis]] != 0) << axis);
        form->operands[operand].dense = strides[order[form_lane_axis(form)]] == 1;
        if (!form->operands[operand].dense || !(visited >> operand & 1))
            continue;
        if (form->operands[operand].size > widest)
            widest = form->operands[operand].size;
        if (1 + form_streams(form, operand) > best) {
            best = 1 + form_streams(form, operand);
            form->leader = (uint8_t)operand;
        }
    }
    form->lanes = (uint8_t)(!widest ? 4 : widest == 1 ? MOST_LANES : ACCESS_BYTES / widest);
}

void form_passes(const struct form *form, unsigned passes[PROGRAM_STEPS])
{
    const struct program *program = &form->program;
    memset(passes, 0, program->step_count * sizeof(*passes));
    passes[program->step_count - 1] = (unsigned)form->stores_places << form->stages;
    for (int i = program->step_count - 1; i >= 0; i--) {
        const struct step *step = &program->steps[i];
        unsigned wanted = operation_reduces(step->operation) ? 1U << step->stage >> 1 : passes[i];
        for (int input = 0; input < operation_inputs(step->operation); input++)
            if (!program->steps[step->inputs[input]].per_row)
                passes[step->inputs[input]] |= wanted;
    }
}

/* The most registers that one place holds between two passes. */
static int registers_kept(const struct form *form)
{
    const struct program *program = &form->program;
    unsigned passes[PROGRAM_STEPS], used[PROGRAM_STEPS] = {0};
    int kept[PROGRAM_REDUCTIONS + 1] = {0}, most = 1;
    form_passes(form, passes);
    for (int i = program->step_count - 1; i >= 0; i--) {
        const struct step *step = &program->steps[i];
        unsigned made = operation_reduces(step->operation) ? 1U << step->stage >> 1 : passes[i] & -passes[i];
        for (int input = 0; input < operation_inputs(step->operation); input++)
            used[step->inputs[input]] |= made;
        if (step->per_row)
            continue;
        used[i] |= made;
        /* What streams is loaded before the first pass. */
        if (step->operation == OP_LOAD && form_streams(form, step->slot))
            made = 1;
        for (int pass = 0; pass < form->stages; pass++) {
            if (made <= 1U << pass && used[i] >> pass > 1)
                kept[pass] += (int)type_size(type_working(step->type)) / 4;
            most = kept[pass] > most ? kept[pass] : most;
        }
    }
    return most;
}

static void choose_packs(struct form *form)
{
    const struct program *program = &form->program;
    int instructions = 0, bytes = 0;
    bool broadcasts = false;
    for (const struct step *step = program->steps; step <= program_result(program); step++) {
        if (step->per_row)
            continue;
        instructions += form->lanes * (step->operation >= OP_DIVIDE && step->operation <= OP_COS ? 16 : 2);
        if (reads_memory(step) && form_streams(form, step->slot))
            bytes += form->lanes * form->operands[step->slot].size;
        else
            broadcasts |= reads_memory(step);
    }
    bool is_narrow = form->lanes == MOST_LANES;
    /* Memory runs at its full speed only while each thread waits for this many bytes. */
    int wanted = program->inner_rank || (form->tiled && !is_narrow) ? 4 * ACCESS_BYTES : ACCESS_BYTES;
    /* Across rows that start out of line, each further pack of a batch waits for the one before. */
    if (form->across && program->inner_rank && !is_narrow && bytes >= 2 * ACCESS_BYTES)
        wanted = bytes;
    bool is_row_program = program->inner_rank && !form->across && (form->stages > 1 || form->stores_places);
    /* A row that is too long to hold has a processor nearly to itself, with few threads to wait for memory. Four packs
     * of it fit in the registers, but not beside four of what is broadcast. */
    int most = (is_row_program && !broadcasts) || (program->inner_rank && form->across) ? MOST_PACKS : 2;
    int most_instructions = is_row_program ? 2 * BATCH_INSTRUCTIONS : BATCH_INSTRUCTIONS;
    form->batch = 1;
    while (form->batch < most && form->batch * bytes < wanted && 2 * form->batch * instructions <= most_instructions)
        form->batch *= 2;
    form->warps = FUSE_THREADS / WARP;
    if (form->across || program->inner_rank != 1 || (form->stages == 1 && !form->stores_places))
        return;
    int registers = form->lanes * registers_kept(form);
    form->held = MOST_PACKS;
    while (form->held > 1 && (form->held * registers > HELD_REGISTERS || form->held * instructions > HELD_INSTRUCTIONS))
        form->held /= 2;
    form->warps = LARGEST_BLOCK / WARP;
}

void form_choose(const struct fused *work, struct form *form, int order[SPACE_AXES])
{
    memset(form, 0, offsetof(struct form, program));
    memcpy(&form->program, &work->program, program_size(&work->program));
    unsigned visited = survey(work, form);
    order_axes(work, form, visited, order);
    choose_lanes(work, form, visited, order);
    choose_packs(form);
}

struct kernel form_kernel(const struct form *form, int target)
{
    bool folds = form->stages == 1 && !form->stores_places;
    return (struct kernel){
        .name = !form->program.inner_rank ? "map"
                : folds                   ? "fold"
                                          : "rows",
        .arguments_size = word_offset(scalar_word(form, form->program.scalar_count)),
        .write_ptx = fuse_write,
        .variant = form,
        .variant_size = offsetof(struct form, program) + program_size(&form->program),
        .target = target,
        .threads = form->warps * WARP,
    };
}
