/* Builds pending tensors, and keeps each expression small enough to be one kernel. */
#include "runtime/tensor/plan.h"

#include <math.h>

/* Below a program's own bounds, so that the result's place and a last conversion still fit. */
static const struct bulk most = {PROGRAM_STEPS - 8, PROGRAM_OPERANDS - 2, PROGRAM_SCALARS, PROGRAM_REDUCTIONS};

enum {
    /* An expression with no more operands than this cannot keep much memory from being freed. */
    FEW_OPERANDS = 3
};

static struct bulk own_bulk(const struct tensor *tensor)
{
    enum operation operation = tensor->operation;
    bool is_operand =
        operation == OP_LOAD || operation == OP_GATHER || operation == OP_INDEX || operation == OP_ROUTINE;
    return (struct bulk){1, is_operand, operation == OP_SCALAR, !is_operand && operation_reduces(operation)};
}

static void add_bulk(struct bulk *sum, struct bulk more)
{
    *sum = (struct bulk){sum->steps + more.steps, sum->operands + more.operands, sum->scalars + more.scalars,
                         sum->reductions + more.reductions};
}

static void survey_from(struct tensor *tensor, uint64_t walk, struct survey *survey)
{
    if (tensor->walk == walk)
        return;
    tensor->walk = walk;
    add_bulk(&survey->bulk, own_bulk(tensor));
    if (is_stored(tensor) || tensor->operation == OP_ROUTINE) {
        double bytes = (double)tensor_bytes(tensor);
        if (is_stored(tensor) && (double)tensor->storage->size < bytes)
            bytes = (double)tensor->storage->size;
        survey->bytes += bytes;
        survey->abandoned_bytes += tensor->owner ? 0 : bytes;
        return;
    }
    for (int i = 0; i < operation_inputs(tensor->operation); i++)
        survey_from(tensor->inputs[i], walk, survey);
}

struct survey expression_survey(struct context *context, struct tensor *tensor)
{
    struct survey survey = {0};
    survey_from(tensor, ++context->walk, &survey);
    return survey;
}

struct tensor *bulkiest_input(const struct tensor *tensor)
{
    struct tensor *bulkiest = NULL;
    for (int i = 0; i < 3 && tensor->inputs[i]; i++) {
        struct tensor *input = tensor->inputs[i];
        while (input->implicit && input->inputs[0])
            input = input->inputs[0];
        if (input->inputs[0] && (!bulkiest || input->bulk.steps > bulkiest->bulk.steps))
            bulkiest = input;
    }
    return bulkiest;
}

static bool is_too_bulky(struct bulk bulk)
{
    return bulk.steps > most.steps || bulk.operands > most.operands || bulk.scalars > most.scalars ||
           bulk.reductions > most.reductions;
}

/* A running total would otherwise keep every term alive, long after the caller has freed them. */
static void keep_within_bounds(struct call *call, struct tensor *tensor)
{
    while (call_ok(call) && (is_too_bulky(tensor->bulk) || tensor->bulk.operands > FEW_OPERANDS)) {
        struct survey survey = expression_survey(call->context, tensor);
        struct tensor *input = bulkiest_input(tensor);
        tensor->bulk = survey.bulk;
        bool hoards = input && survey.bulk.operands > FEW_OPERANDS && input->bulk.operands > 1 &&
                      survey.abandoned_bytes > 2.5 * (double)tensor_bytes(input);
        if (!input || (!is_too_bulky(survey.bulk) && !hoards))
            return;
        computed(call, input);
    }
}

struct tensor *expression(struct call *call, enum operation operation, berth_type type, const berth_shape *shape,
                          struct tensor *first, struct tensor *second, struct tensor *third)
{
    struct tensor *tensor = tensor_new(call, operation, type, shape), *inputs[] = {first, second, third};
    if (!tensor)
        return NULL;
    tensor->bulk = own_bulk(tensor);
    for (int i = 0; i < 3 && inputs[i]; i++) {
        tensor->inputs[i] = inputs[i];
        tensor_gains_reader(inputs[i]);
        if (operation == OP_ROUTINE)
            continue;
        add_bulk(&tensor->bulk, inputs[i]->bulk);
        int64_t widest =
            is_stored(inputs[i]) || inputs[i]->operation == OP_ROUTINE ? inputs[i]->count : inputs[i]->widest;
        tensor->widest = widest > tensor->widest ? widest : tensor->widest;
    }
    keep_within_bounds(call, tensor);
    return call_ok(call) ? tensor : NULL;
}

struct tensor *operator_made(struct call *call, struct tensor *tensor)
{
    return !call_ok(call) ? NULL : call->context->options.codegen || tensor->weak ? tensor : computed(call, tensor);
}

static int64_t whole_part(double value, berth_type type)
{
    int64_t least = type == BERTH_U8 ? 0 : type == BERTH_I32 ? INT32_MIN : INT64_MIN;
    int64_t greatest = type == BERTH_U8 ? UINT8_MAX : type == BERTH_I32 ? INT32_MAX : INT64_MAX;
    return isnan(value) ? 0 : value <= (double)least ? least : value >= (double)greatest ? greatest : (int64_t)value;
}

/* As OP_CAST does. */
static union scalar convert(union scalar number, bool is_whole, berth_type type)
{
    float single = is_whole ? (float)number.i64 : (float)number.f64;
    switch (type) {
    case BERTH_BOOL:
        return (union scalar){.i64 = is_whole ? number.i64 != 0 : number.f64 != 0};
    case BERTH_F16:
        return (union scalar){.f64 = f16_widen(f16_round(single))};
    case BERTH_BF16:
        return (union scalar){.f64 = bf16_widen(bf16_round(single))};
    case BERTH_F32:
        return (union scalar){.f64 = single};
    case BERTH_F64:
        return (union scalar){.f64 = is_whole ? (double)number.i64 : number.f64};
    default:
        if (!is_whole)
            return (union scalar){.i64 = whole_part(number.f64, type)};
        return (union scalar){.i64 = type == BERTH_U8    ? (uint8_t)number.i64
                                     : type == BERTH_I32 ? (int32_t)number.i64
                                                         : number.i64};
    }
}

struct tensor *constant(struct call *call, berth_type type, const berth_shape *shape, union scalar number,
                        bool is_whole)
{
    struct tensor *tensor = expression(call, OP_SCALAR, type, shape, NULL, NULL, NULL);
    if (tensor)
        tensor->number = convert(number, is_whole, tensor->type);
    return tensor;
}

union scalar constant_value(const struct tensor *tensor)
{
    union scalar number = convert(tensor->number, !type_is_float(tensor->type), tensor->type), value = {.i64 = 0};
    berth_type working = type_working(tensor->type);
    if (working == BERTH_I32)
        value.i32 = (int32_t)number.i64;
    else if (working == BERTH_F32)
        value.f32 = (float)number.f64;
    else
        value = number;
    return value;
}

/* It keeps its number unrounded, for the operand that it meets. */
static struct tensor *weak(struct call *call, berth_type type, union scalar number)
{
    struct tensor *tensor = expression(call, OP_SCALAR, type, &(berth_shape){0}, NULL, NULL, NULL);
    if (tensor) {
        tensor->number = number;
        tensor->weak = true;
    }
    return tensor;
}

struct tensor *weak_scalar(struct call *call, double value)
{
    return weak(call, BERTH_DEFAULT, (union scalar){.f64 = value});
}

struct tensor *weak_integer(struct call *call, int64_t value)
{
    return weak(call, BERTH_I64, (union scalar){.i64 = value});
}

struct tensor *indices(struct call *call, const berth_shape *shape)
{
    struct tensor *tensor = expression(call, OP_INDEX, BERTH_I64, shape, NULL, NULL, NULL);
    if (tensor)
        strides_dense(shape, tensor->strides);
    return tensor;
}

struct tensor *cast_to(struct call *call, struct tensor *x, berth_type type, const berth_shape *shape)
{
    if (call_ok(call) && x->weak)
        return constant(call, type, shape, x->number, !type_is_float(x->type));
    return expression(call, OP_CAST, type, shape, x, NULL, NULL);
}

struct tensor *as_type(struct call *call, struct tensor *x, berth_type type)
{
    if (!call_ok(call) || (x->type == type && !x->weak))
        return call_ok(call) ? x : NULL;
    struct tensor *converted = cast_to(call, x, type, &x->shape);
    if (converted)
        converted->implicit = true;
    return converted;
}

struct tensor *as_operand(struct call *call, struct tensor *x, berth_type type)
{
    if (call_ok(call) && !x->weak && type_working(x->type) == type_working(type))
        return x;
    return as_type(call, x, type_working(type));
}
