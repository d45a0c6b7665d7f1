/* Computes pending tensors: plans a kernel, brings its operands to the device, and queues it. */
#include "runtime/tensor/operands.h"
#include "runtime/tensor/plan.h"

#include <math.h>
#include <stdio.h>

/* The operators that the caller wrote, such as "multiply+add+tanh". */
static void name_plan(const struct plan *plan, char name[OPERATOR_NAME_SIZE])
{
    const struct program *program = &plan->work.program;
    size_t length = 0;
    for (int i = 0; i < program->step_count; i++) {
        const struct tensor *tensor = plan->tensors[i];
        enum operation operation = tensor->operation;
        if (tensor->implicit || operation == OP_LOAD || operation == OP_SCALAR || operation == OP_INDEX ||
            (operation == OP_CAST && tensor->inputs[0]->type == tensor->type))
            continue;
        const char *word = operation_name(operation);
        if (length + strlen(word) + sizeof("++...") > OPERATOR_NAME_SIZE) {
            snprintf(name + length, OPERATOR_NAME_SIZE - length, "+...");
            return;
        }
        length += (size_t)snprintf(name + length, OPERATOR_NAME_SIZE - length, "%s%s", length ? "+" : "", word);
    }
    if (!length)
        snprintf(name, OPERATOR_NAME_SIZE, "%s",
                 program->steps[0].operation == OP_SCALAR  ? "fill"
                 : program->steps[0].operation == OP_INDEX ? "range"
                                                           : "copy");
}

static bool is_one_dense_run(const struct fused *work, int slot)
{
    const struct program *program = &work->program;
    return program->outer_rank == 1 && !program->inner_rank && work->operands[slot].strides[0] == 1;
}

/* Zeros and plain copies need no kernel, unless they are to join the work that is held back. */
static berth_status queue_plan(struct device *device, const void *job)
{
    const struct plan *plan = job;
    const struct fused *work = &plan->work;
    const struct program *program = &work->program;
    const struct step *first = &program->steps[0], *last = program_result(program);
    bool joins = device->holds_work && device->weight > 0 && device->weight <= 1;
    bool is_plain = !joins && program->step_count <= 2 && (last == first || last->operation == OP_CAST) &&
                    is_one_dense_run(work, 0);
    size_t size = (size_t)work->lengths[0] * type_size(last->type);
    bool on_device = plan->sources[0]->storage->home != HOME_PINNED;
    if (is_plain && first->operation == OP_SCALAR && work->scalars[0].i64 == 0 && on_device)
        return device->backend->fill(device, work->operands[0].address, 0, size);
    if (is_plain && first->operation == OP_LOAD && first->type == last->type && is_one_dense_run(work, 1) &&
        work->operands[0].address != work->operands[1].address)
        return device->backend->copy(device, work->operands[0].address, work->operands[1].address, size);
    return device->backend->fused(device, work);
}

/* What the caller can see by other ways than ours is never held back. */
static berth_status run_weighed(struct context *context, const struct operator_run *run, const struct operand_use *uses,
                                int count, double elements, double multiplications)
{
    struct device *device = context->device;
    device->weight = device_weight(device, elements, multiplications);
    for (int i = 0; i < count; i++)
        if (uses[i].tensor && storage_is_exposed(uses[i].tensor->storage))
            device->weight = 0;
    berth_status status = tally_run(context, run);
    device->weight = 0;
    return status;
}

static berth_status run_plan(struct context *context, struct plan *plan, const struct tensor *place)
{
    int count = plan->work.program.operand_count;
    struct operand_use uses[PROGRAM_OPERANDS];
    for (int i = 0; i < count; i++)
        uses[i] = (struct operand_use){plan->sources[i], i ? ACCESS_READ : ACCESS_REPLACE};
    TRY(operands_lock(&context->store, uses, count));
    for (int i = 0; i < count; i++)
        plan->work.operands[i].address = uses[i].address;
    char name[OPERATOR_NAME_SIZE];
    name[0] = '\0';
    if (tally_wants_names(context))
        name_plan(plan, name);
    struct operator_run run = {name, plan->family, place->type, &place->shape, queue_plan, plan};
    double places = 1;
    for (int axis = 0; axis < plan->work.program.outer_rank + plan->work.program.inner_rank; axis++)
        places *= (double)plan->work.lengths[axis];
    return operands_unlock(&context->store, uses, count, run_weighed(context, &run, uses, count, places, 0));
}

/* The plan is large, so it must not stay on the stack while what comes first is computed. */
__attribute__((noinline)) static berth_status try_kernel(struct context *context, struct tensor *tensor,
                                                         const struct tensor *place, struct tensor **first)
{
    struct plan plan;
    *first = plan_make(context, tensor, place, &plan);
    if (*first)
        return BERTH_OK;
    TRY(run_plan(context, &plan, place));
    for (int i = 0; i < plan.work.program.step_count; i++)
        plan.tensors[i]->fused = true;
    return BERTH_OK;
}

struct routine_job {
    const struct tensor *tensor;
    void *inputs[2], *result;
};

static berth_status queue_routine(struct device *device, const void *job)
{
    const struct routine_job *routine = job;
    return routine->tensor->routine->run(device, routine->tensor, routine->inputs, routine->result);
}

static berth_status run_routine(struct context *context, struct tensor *tensor, const struct tensor *place)
{
    struct operand_use uses[] = {
        {place, ACCESS_REPLACE}, {tensor->inputs[0], ACCESS_READ}, {tensor->inputs[1], ACCESS_READ}};
    TRY(operands_lock(&context->store, uses, 3));
    struct routine_job job = {tensor, {uses[1].address, uses[2].address}, uses[0].address};
    struct operator_run run = {tensor->routine->name, tensor->routine->family, place->type,
                               &place->shape,         queue_routine,           &job};
    double elements = 0, volume = 1;
    for (int i = 0; i < 3 && uses[i].tensor; i++) {
        elements = fmax(elements, (double)uses[i].tensor->count);
        volume *= (double)uses[i].tensor->count;
    }
    /* The root is a product's multiplications, and near enough to a convolution's. */
    double multiplications = tensor->routine->family == FAMILY_POOLING ? 0 : sqrt(volume);
    TRY(operands_unlock(&context->store, uses, 3, run_weighed(context, &run, uses, 3, elements, multiplications)));
    tensor->fused = true;
    return BERTH_OK;
}

bool compute_into(struct call *call, struct tensor *tensor, const struct tensor *place)
{
    if (!call_ok(call) || !tensor->count)
        return call_ok(call);
    if (tensor->operation == OP_ROUTINE && is_dense(place))
        return CALL_DO(call, run_routine(call->context, tensor, place));
    for (struct tensor *first = tensor; first && call_ok(call);) {
        call->status = try_kernel(call->context, tensor, place, &first);
        /* Operands that do not fit all at once may fit a few at a time. */
        if (call->status == BERTH_ERROR_OUT_OF_MEMORY && (first = bulkiest_input(tensor)) && first->bulk.operands > 1)
            call->status = BERTH_OK;
        if (first)
            computed(call, first);
    }
    return call_ok(call);
}

struct tensor *computed(struct call *call, struct tensor *tensor)
{
    if (!call_ok(call) || is_stored(tensor))
        return call_ok(call) ? tensor : NULL;
    /* A call of its own, or the outer one would hold each intermediate result until its end. */
    struct call inner = {call->name, BERTH_OK, call->context};
    struct tensor *place = tensor_stored(&inner, HOME_DEVICE, tensor->type, &tensor->shape);
    if (compute_into(&inner, tensor, place))
        tensor_move(call->context, tensor, place);
    tensors_let_go(&inner);
    call->status = inner.status;
    return call_ok(call) ? tensor : NULL;
}

struct tensor *computed_dense(struct call *call, struct tensor *tensor)
{
    if (computed(call, tensor) && !is_dense(tensor))
        return computed(call, cast_to(call, tensor, tensor->type, &tensor->shape));
    return call_ok(call) ? tensor : NULL;
}

berth_status berth_compute(berth_tensor tensor)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    computed(&call, call_tensor(&call, tensor));
    return call_end(&call);
}
