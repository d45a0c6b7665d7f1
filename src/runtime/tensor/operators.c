/* The element-wise operators, and the rules for their types. */
#include "runtime/tensor/tensor.h"

#include <inttypes.h>

static berth_type floating(const struct context *context, berth_type type)
{
    return type_is_float(type) ? type : context->options.precision;
}

berth_type common_type(const struct context *context, const struct tensor *a, const struct tensor *b)
{
    if (a->weak != b->weak) {
        berth_type strong = a->weak ? b->type : a->type, weak = a->weak ? a->type : b->type;
        return type_is_float(weak) ? floating(context, strong) : strong == BERTH_BOOL ? BERTH_I32 : strong;
    }
    if (type_is_half(a->type) && type_is_half(b->type) && a->type != b->type)
        return BERTH_F32;
    return a->type > b->type ? a->type : b->type;
}

static bool broadcast(struct call *call, const berth_shape *a, const berth_shape *b, berth_shape *both)
{
    return CALL_NEEDS(call, shapes_broadcast(a, b, both), "the shapes %s and %s do not broadcast together",
                      SHAPE_TEXT(a), SHAPE_TEXT(b));
}

bool check_fits(struct call *call, const struct tensor *x, berth_type type)
{
    if (!call_ok(call) || !x->weak || type_is_float(x->type) || (type != BERTH_U8 && type != BERTH_I32))
        return call_ok(call);
    int64_t value = x->number.i64;
    return CALL_NEEDS(call, value == (type == BERTH_U8 ? (uint8_t)value : (int32_t)value),
                      "%" PRId64 " is outside the range of %s", value, berth_type_name(type));
}

static struct tensor *operand(struct call *call, struct tensor *x, berth_type type)
{
    return check_fits(call, x, type) ? as_operand(call, x, type) : NULL;
}

/* A type in which the two compare as they should. */
static berth_type comparison_type(const struct context *context, const struct tensor *a, const struct tensor *b)
{
    if (type_is_float(a->type) == type_is_float(b->type))
        return type_is_float(a->type) || a->weak == b->weak ? common_type(context, a, b) : BERTH_I64;
    const struct tensor *whole = type_is_float(a->type) ? b : a, *real = whole == a ? b : a;
    if (whole->weak && !real->weak)
        return real->type;
    return whole->type >= BERTH_I32 || real->weak ? BERTH_F64 : real->type;
}

static struct tensor *compare(struct call *call, enum operation operation, const berth_shape *shape, struct tensor *a,
                              struct tensor *b)
{
    berth_type type = a->weak && b->weak && a->type != BERTH_I64 ? BERTH_F64 : comparison_type(call->context, a, b);
    /* A scalar is rounded as the tensor's elements were, so that 0.1 equals what was stored from it. */
    a = a->weak ? as_type(call, a, type) : as_operand(call, a, type);
    b = b->weak ? as_type(call, b, type) : as_operand(call, b, type);
    return expression(call, operation, BERTH_BOOL, shape, a, b, NULL);
}

static struct tensor *calculate(struct call *call, enum operation operation, const berth_shape *shape, struct tensor *a,
                                struct tensor *b)
{
    berth_type type = common_type(call->context, a, b);
    if (operation == OP_DIVIDE || operation == OP_POW)
        type = floating(call->context, type);
    else if (type == BERTH_BOOL && operation != OP_MINIMUM && operation != OP_MAXIMUM)
        type = BERTH_I32;
    if (operation == OP_QUOTIENT || operation == OP_REMAINDER)
        CALL_NEEDS(call, !type_is_float(type),
                   "it takes integers, not %s and %s: for floats, floor what berth_divide gives",
                   berth_type_name(a->type), berth_type_name(b->type));
    if (a->weak && b->weak)
        return call_ok(call) ? scalar_result(call, operation, a, b) : NULL;
    if (type == BERTH_BOOL)
        operation = operation == OP_MINIMUM ? OP_AND : OP_OR;
    a = operand(call, a, type);
    b = operand(call, b, type);
    return expression(call, operation, type, shape, a, b, NULL);
}

struct tensor *binary(struct call *call, enum operation operation, struct tensor *a, struct tensor *b)
{
    berth_shape shape;
    if (!call_ok(call) || !broadcast(call, &a->shape, &b->shape, &shape))
        return NULL;
    if (operation == OP_AND || operation == OP_OR) {
        a = as_type(call, a, BERTH_BOOL);
        b = as_type(call, b, BERTH_BOOL);
        return operator_made(call, expression(call, operation, BERTH_BOOL, &shape, a, b, NULL));
    }
    bool compares = operation >= OP_EQUAL && operation <= OP_LESS_EQUAL;
    return operator_made(call, (compares ? compare : calculate)(call, operation, &shape, a, b));
}

struct tensor *unary(struct call *call, enum operation operation, struct tensor *x)
{
    if (!call_ok(call))
        return NULL;
    if (x->weak && operation != OP_NOT)
        return scalar_result(call, operation, x, x);
    berth_type type = x->type;
    if (operation == OP_NOT)
        x = as_type(call, x, type = BERTH_BOOL);
    else if (operation == OP_NEGATE || operation == OP_ABS)
        type = type == BERTH_BOOL ? BERTH_I32 : type;
    else if (operation == OP_FLOOR || operation == OP_CEIL || operation == OP_ROUND)
        operation = type_is_float(type) ? operation : OP_CAST;
    else
        type = floating(call->context, type);
    x = as_operand(call, x, type);
    return x ? operator_made(call, expression(call, operation, type, &x->shape, x, NULL, NULL)) : NULL;
}

static berth_tensor give_unary(const char *name, enum operation operation, berth_tensor x)
{
    struct call call = call_begin(name);
    return call_give(&call, unary(&call, operation, call_tensor(&call, x)));
}

static berth_tensor give_binary(const char *name, enum operation operation, bool swapped, berth_tensor a,
                                berth_tensor b)
{
    struct call call = call_begin(name);
    struct tensor *first = call_tensor(&call, a), *second = call_tensor(&call, b);
    return call_give(&call, binary(&call, operation, swapped ? second : first, swapped ? first : second));
}

#define UNARY(name, operation)                  \
    berth_tensor name(berth_tensor x)           \
    {                                           \
        return give_unary(#name, operation, x); \
    }
#define BINARY(name, operation, swapped)                     \
    berth_tensor name(berth_tensor a, berth_tensor b)        \
    {                                                        \
        return give_binary(#name, operation, swapped, a, b); \
    }

UNARY(berth_not, OP_NOT)
UNARY(berth_negate, OP_NEGATE)
UNARY(berth_abs, OP_ABS)
UNARY(berth_floor, OP_FLOOR)
UNARY(berth_ceil, OP_CEIL)
UNARY(berth_round, OP_ROUND)
UNARY(berth_sqrt, OP_SQRT)
UNARY(berth_rsqrt, OP_RSQRT)
UNARY(berth_exp, OP_EXP)
UNARY(berth_expm1, OP_EXPM1)
UNARY(berth_log, OP_LOG)
UNARY(berth_log1p, OP_LOG1P)
UNARY(berth_tanh, OP_TANH)
UNARY(berth_sigmoid, OP_SIGMOID)
UNARY(berth_erf, OP_ERF)
UNARY(berth_sin, OP_SIN)
UNARY(berth_cos, OP_COS)
BINARY(berth_add, OP_ADD, false)
BINARY(berth_subtract, OP_SUBTRACT, false)
BINARY(berth_multiply, OP_MULTIPLY, false)
BINARY(berth_divide, OP_DIVIDE, false)
BINARY(berth_pow, OP_POW, false)
BINARY(berth_quotient, OP_QUOTIENT, false)
BINARY(berth_remainder, OP_REMAINDER, false)
BINARY(berth_minimum, OP_MINIMUM, false)
BINARY(berth_maximum, OP_MAXIMUM, false)
BINARY(berth_equal, OP_EQUAL, false)
BINARY(berth_not_equal, OP_NOT_EQUAL, false)
BINARY(berth_less, OP_LESS, false)
BINARY(berth_less_equal, OP_LESS_EQUAL, false)
BINARY(berth_greater, OP_LESS, true)
BINARY(berth_greater_equal, OP_LESS_EQUAL, true)
BINARY(berth_and, OP_AND, false)
BINARY(berth_or, OP_OR, false)

berth_tensor berth_relu(berth_tensor x)
{
    struct call call = call_begin(__func__);
    struct tensor *tensor = call_tensor(&call, x);
    return call_give(&call, binary(&call, OP_MAXIMUM, tensor, weak_integer(&call, 0)));
}

berth_tensor berth_select(berth_tensor condition, berth_tensor if_true, berth_tensor if_false)
{
    struct call call = call_begin(__func__);
    struct tensor *test = call_tensor(&call, condition), *a = call_tensor(&call, if_true);
    struct tensor *b = call_tensor(&call, if_false);
    berth_shape shape;
    if (!call_ok(&call) || !broadcast(&call, &a->shape, &b->shape, &shape) ||
        !broadcast(&call, &test->shape, &shape, &shape))
        return call_give(&call, NULL);
    berth_type type = common_type(call.context, a, b);
    test = as_type(&call, test, BERTH_BOOL);
    a = operand(&call, a, type);
    b = operand(&call, b, type);
    return call_give(&call, operator_made(&call, expression(&call, OP_SELECT, type, &shape, test, a, b)));
}

berth_tensor berth_cast(berth_tensor x, berth_type type)
{
    struct call call = call_begin(__func__);
    struct tensor *tensor = call_tensor(&call, x);
    return call_give(&call, tensor ? operator_made(&call, cast_to(&call, tensor, type, &tensor->shape)) : NULL);
}

berth_tensor berth_copy(berth_tensor x)
{
    struct call call = call_begin(__func__);
    struct tensor *tensor = call_tensor(&call, x);
    return call_give(&call, tensor ? computed(&call, cast_to(&call, tensor, tensor->type, &tensor->shape)) : NULL);
}
