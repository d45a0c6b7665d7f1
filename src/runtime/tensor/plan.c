/* The planner. One kernel has one space: the shape of its result, or that of what its reductions fold. */
#include "runtime/tensor/plan.h"

#include <stdlib.h>

enum {
    /* An expression this short is cheaper to work out again than to store. */
    CHEAP_STEPS = 4,
};

struct planner {
    struct plan *plan;
    struct tensor *root;
    uint64_t walk;
    const struct tensor *strided[PROGRAM_OPERANDS]; /* whose shape and strides each operand has */
    struct tensor *reduction;                       /* the first, which sets the space */
    int reductions;
    struct tensor *first; /* what must be computed before the rest */
};

static int stop_for(struct planner *planner, struct tensor *tensor)
{
    planner->first = tensor;
    return -1;
}

static bool allows_row_program(const struct tensor *reduction)
{
    return reduction->axis == reduction->inputs[0]->shape.rank - 1;
}

static bool can_join(const struct planner *planner, const struct tensor *reduction, bool inside_another)
{
    const struct tensor *first = planner->reduction;
    const berth_shape *space = &reduction->inputs[0]->shape, *result = &planner->root->shape;
    if (planner->reductions == PROGRAM_REDUCTIONS ||
        (first && (first->axis != reduction->axis || !shapes_equal(&first->inputs[0]->shape, space))))
        return false;
    bool per_row = shapes_equal(result, &reduction->shape);
    if (per_row && !inside_another)
        return true;
    return (per_row || shapes_equal(result, space)) && allows_row_program(reduction);
}

/* What a second kernel wants is stored, so that no chain is worked out over and over as it grows. */
static bool is_worth_storing(const struct tensor *tensor)
{
    bool is_cheap = tensor->bulk.steps - tensor->bulk.scalars <= CHEAP_STEPS && !tensor->bulk.reductions;
    /* A table of all pairs, say, is far larger than what it is made of. */
    return tensor->fused && !is_cheap && tensor->count <= tensor->widest;
}

static int add_step(struct planner *planner, struct tensor *tensor, struct step step)
{
    struct program *program = &planner->plan->work.program;
    if (program->step_count == PROGRAM_STEPS)
        return stop_for(planner, bulkiest_input(planner->root));
    planner->plan->tensors[program->step_count] = tensor;
    program->steps[program->step_count] = step;
    return program->step_count++;
}

static bool add_slot(struct planner *planner, const struct tensor *tensor, struct step *step)
{
    struct plan *plan = planner->plan;
    struct program *program = &plan->work.program;
    if (tensor->operation == OP_SCALAR) {
        if (program->scalar_count == PROGRAM_SCALARS)
            return false;
        step->type = (uint8_t)type_working(tensor->type);
        step->slot = program->scalar_count++;
        plan->work.scalars[step->slot] = constant_value(tensor);
    } else if (tensor->operation <= OP_INDEX) {
        if (program->operand_count == PROGRAM_OPERANDS)
            return false;
        step->slot = program->operand_count++;
        planner->strided[step->slot] = tensor;
        plan->sources[step->slot] = is_stored(tensor) ? tensor : tensor->inputs[1];
    }
    return true;
}

/* The tensor's step, or -1. */
static int emit(struct planner *planner, struct tensor *tensor, bool inside_reduction)
{
    if (tensor->walk == planner->walk) {
        /* It was planned outside any reduction, and now lies in one with its own. */
        bool nests = inside_reduction && planner->plan->work.program.steps[tensor->step].stage > 0;
        return nests && !allows_row_program(planner->reduction) ? stop_for(planner, planner->reduction) : tensor->step;
    }
    bool is_root = tensor == planner->root;
    if (tensor->operation == OP_ROUTINE || (!is_root && !is_stored(tensor) && is_worth_storing(tensor)))
        return stop_for(planner, tensor);
    bool reduces = operation_reduces(tensor->operation);
    if (reduces && !can_join(planner, tensor, inside_reduction))
        return stop_for(planner, tensor);
    if (reduces && planner->reductions++ == 0)
        planner->reduction = tensor;

    struct step step = {(uint8_t)tensor->operation, (uint8_t)tensor->type};
    for (int i = 0; i < operation_inputs(tensor->operation); i++) {
        int input = emit(planner, tensor->inputs[i], inside_reduction || reduces);
        if (input < 0)
            return -1;
        uint8_t stage = planner->plan->work.program.steps[input].stage;
        step.inputs[i] = (uint8_t)input;
        step.stage = stage > step.stage ? stage : step.stage;
    }
    step.stage += reduces;
    if (!add_slot(planner, tensor, &step))
        return stop_for(planner, bulkiest_input(planner->root));
    tensor->walk = planner->walk;
    return tensor->step = add_step(planner, tensor, step);
}

struct axis {
    int64_t length, strides[PROGRAM_OPERANDS];
};

static bool can_merge(const struct axis *outer, const struct axis *inner, int operands)
{
    for (int i = 0; i < operands; i++)
        if (outer->strides[i] != inner->strides[i] * inner->length)
            return false;
    return true;
}

/* Appends a group of axes to the work, as few as they can be made, and returns how many. */
static uint8_t add_axes(struct fused *work, int at, const struct axis *const *axes, int count)
{
    int operands = work->program.operand_count, added = 0;
    for (int i = 0; i < count;) {
        struct axis merged = *axes[i];
        for (i++; i < count; i++) {
            if (axes[i]->length == 1 && merged.length > 1)
                continue;
            if (merged.length > 1 && !can_merge(&merged, axes[i], operands))
                break;
            int64_t length = merged.length * axes[i]->length;
            merged = *axes[i];
            merged.length = length;
        }
        work->lengths[at + added] = merged.length;
        for (int operand = 0; operand < operands; operand++)
            work->operands[operand].strides[at + added] = merged.strides[operand];
        added++;
    }
    return (uint8_t)added;
}

/* The result is written in the order in which it lies. */
static void sort_by_result(const struct axis **axes, int count)
{
    for (int i = 1; i < count; i++) {
        const struct axis *moving = axes[i];
        int at = i;
        for (; at > 0 && llabs(axes[at - 1]->strides[0]) < llabs(moving->strides[0]); at--)
            axes[at] = axes[at - 1];
        axes[at] = moving;
    }
}

static void lay_out_space(struct planner *planner)
{
    struct fused *work = &planner->plan->work;
    const struct tensor *reduction = planner->reduction;
    const berth_shape *space = reduction ? &reduction->inputs[0]->shape : &planner->root->shape;
    struct axis axes[SPACE_AXES];
    axes[0].length = 1;
    for (int operand = 0; operand < work->program.operand_count; operand++) {
        const struct tensor *tensor = planner->strided[operand];
        int64_t strides[SPACE_AXES] = {1}; /* a single number is a dense row of one */
        strides_broadcast(&tensor->shape, tensor->strides, space, strides);
        for (int axis = 0; axis < space->rank || axis == 0; axis++)
            axes[axis].strides[operand] = strides[axis];
    }
    const struct axis *outer[SPACE_AXES], *inner[SPACE_AXES];
    int outer_count = 0, inner_count = 0;
    for (int axis = 0; axis < space->rank || axis == 0; axis++) {
        axes[axis].length = space->rank ? space->lengths[axis] : 1;
        if (reduction && (reduction->axis == BERTH_ALL || reduction->axis == axis))
            inner[inner_count++] = &axes[axis];
        else
            outer[outer_count++] = &axes[axis];
    }
    sort_by_result(outer, outer_count);
    work->program.outer_rank = add_axes(work, 0, outer, outer_count);
    work->program.inner_rank = add_axes(work, work->program.outer_rank, inner, inner_count);
}

static bool moves_along_row(const struct fused *work, int slot)
{
    const struct program *program = &work->program;
    for (int axis = program->outer_rank; axis < program->outer_rank + program->inner_rank; axis++)
        if (work->operands[slot].strides[axis])
            return true;
    return false;
}

static void mark_per_row(struct fused *work)
{
    struct program *program = &work->program;
    for (int i = 0; i < program->step_count; i++) {
        struct step *step = &program->steps[i];
        bool per_row = step->operation > OP_INDEX || !moves_along_row(work, step->slot);
        for (int input = 0; input < operation_inputs(step->operation); input++)
            per_row &= program->steps[step->inputs[input]].per_row;
        step->per_row = per_row || operation_reduces(step->operation);
    }
}

static enum family family_of(const struct program *program)
{
    const struct step *result = program_result(program);
    if (!program->inner_rank)
        return FAMILY_ELEMENTWISE;
    return result->per_row && result->stage == 1 ? FAMILY_REDUCTION : FAMILY_ROWS;
}

struct tensor *plan_make(struct context *context, struct tensor *root, const struct tensor *place, struct plan *plan)
{
    struct planner planner = {plan, root, ++context->walk, .strided = {place}};
    struct program *program = &plan->work.program;
    memset(&plan->work, 0, sizeof(plan->work));
    plan->sources[0] = place;
    program->operand_count = 1;
    int result = emit(&planner, root, false);
    if (result >= 0 && program->steps[result].type != root->type)
        result = add_step(&planner, root, (struct step){OP_CAST, (uint8_t)root->type, {(uint8_t)result}});
    if (result < 0)
        return planner.first;
    lay_out_space(&planner);
    if (planner.reduction) {
        mark_per_row(&plan->work);
        /* A value for each row that is to be repeated along it is not a program of any kind. */
        bool repeats = !shapes_equal(&root->shape, &planner.reduction->shape) && program_result(program)->per_row;
        if (repeats || (!program_result(program)->per_row && !allows_row_program(planner.reduction)))
            return planner.reduction;
        if (program_result(program)->per_row)
            for (int axis = 0; axis < program->inner_rank; axis++)
                plan->work.operands[0].strides[program->outer_rank + axis] = 0;
    }
    plan->family = family_of(program);
    return NULL;
}
