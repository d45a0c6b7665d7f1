/* Reductions, and the row programs that are made of them. */
#include "runtime/tensor/tensor.h"

static berth_type reduced_type(enum operation operation, berth_type type)
{
    if (operation == OP_SUM)
        return type_is_float(type) ? type_working(type) : BERTH_I64;
    return operation == OP_MAX || operation == OP_MIN ? type : BERTH_I64;
}

struct tensor *reduce(struct call *call, enum operation operation, struct tensor *x, int axis)
{
    axis = axis == BERTH_ALL ? axis : call_axis(call, x, axis);
    if (!call_ok(call))
        return NULL;
    berth_shape shape = axis == BERTH_ALL ? (berth_shape){0} : x->shape;
    if (axis != BERTH_ALL)
        shape.lengths[axis] = 1;
    berth_type type = reduced_type(operation, x->type);
    if ((axis == BERTH_ALL ? x->count : x->shape.lengths[axis]) == 0) {
        CALL_NEEDS(call, operation == OP_SUM, "%s has no elements to choose from", TENSOR_TEXT(x));
        return operator_made(call, constant(call, type, &shape, (union scalar){.i64 = 0}, true));
    }
    x = as_operand(call, x, operation == OP_SUM ? type : x->type);
    struct tensor *tensor = expression(call, operation, type, &shape, x, NULL, NULL);
    if (tensor)
        tensor->axis = axis;
    return operator_made(call, tensor);
}

/* In x's working type, which is a floating one. */
static struct tensor *mean(struct call *call, struct tensor *x, int axis)
{
    struct tensor *sum = reduce(call, OP_SUM, x, axis);
    if (!sum)
        return NULL;
    int64_t count = axis == BERTH_ALL ? x->count : x->shape.lengths[call_axis(call, x, axis)];
    return binary(call, OP_DIVIDE, sum, weak_integer(call, count));
}

static berth_tensor give_reduction(const char *name, enum operation operation, berth_tensor x, int axis)
{
    struct call call = call_begin(name);
    return call_give(&call, reduce(&call, operation, call_tensor(&call, x), axis));
}

#define REDUCTION(name, operation)                        \
    berth_tensor name(berth_tensor x, int axis)           \
    {                                                     \
        return give_reduction(#name, operation, x, axis); \
    }

REDUCTION(berth_sum, OP_SUM)
REDUCTION(berth_max, OP_MAX)
REDUCTION(berth_min, OP_MIN)
REDUCTION(berth_argmax, OP_ARGMAX)
REDUCTION(berth_argmin, OP_ARGMIN)

/* A function of `x` that is worked out in f32 or f64, and rounded once at its end. */
struct widened {
    struct call call;
    struct tensor *x;
    berth_type type;
};

static struct widened widen(const char *name, berth_tensor x)
{
    struct widened wide = {call_begin(name)};
    struct tensor *tensor = call_tensor(&wide.call, x);
    if (tensor) {
        bool is_float = type_is_float(tensor->type);
        wide.type = is_float ? tensor->type : wide.call.context->options.precision;
        wide.x = as_type(&wide.call, tensor, is_float ? type_working(tensor->type) : BERTH_F64);
    }
    return wide;
}

static berth_tensor give_narrowed(struct widened *wide, struct tensor *result)
{
    return call_give(&wide->call, operator_made(&wide->call, as_type(&wide->call, result, wide->type)));
}

berth_tensor berth_mean(berth_tensor x, int axis)
{
    struct widened wide = widen(__func__, x);
    return give_narrowed(&wide, mean(&wide.call, wide.x, axis));
}

/* So that no exponential overflows. An empty tensor has no greatest element, and needs none. */
static struct tensor *less_its_greatest(struct call *call, struct tensor *x, int axis)
{
    return call_ok(call) && !x->count ? x : binary(call, OP_SUBTRACT, x, reduce(call, OP_MAX, x, axis));
}

berth_tensor berth_softmax(berth_tensor x, int axis)
{
    struct widened wide = widen(__func__, x);
    struct call *call = &wide.call;
    struct tensor *power = unary(call, OP_EXP, less_its_greatest(call, wide.x, axis));
    struct tensor *share = binary(call, OP_DIVIDE, weak_integer(call, 1), reduce(call, OP_SUM, power, axis));
    return give_narrowed(&wide, binary(call, OP_MULTIPLY, power, share));
}

berth_tensor berth_log_softmax(berth_tensor x, int axis)
{
    struct widened wide = widen(__func__, x);
    struct call *call = &wide.call;
    struct tensor *shifted = less_its_greatest(call, wide.x, axis);
    struct tensor *total = reduce(call, OP_SUM, unary(call, OP_EXP, shifted), axis);
    return give_narrowed(&wide, binary(call, OP_SUBTRACT, shifted, unary(call, OP_LOG, total)));
}

berth_tensor berth_layer_norm(berth_tensor x, int axis, double epsilon)
{
    struct widened wide = widen(__func__, x);
    struct call *call = &wide.call;
    CALL_NEEDS(call, epsilon >= 0, "epsilon cannot be %g", epsilon);
    struct tensor *centred = binary(call, OP_SUBTRACT, wide.x, mean(call, wide.x, axis));
    struct tensor *variance = mean(call, binary(call, OP_MULTIPLY, centred, centred), axis);
    struct tensor *scale = unary(call, OP_RSQRT, binary(call, OP_ADD, variance, weak_scalar(call, epsilon)));
    return give_narrowed(&wide, binary(call, OP_MULTIPLY, centred, scale));
}
