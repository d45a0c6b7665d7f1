/* An operator on scalars alone is worked out on the host, so that its result is a scalar too, and is not rounded. */
#include "runtime/tensor/tensor.h"

#include <math.h>

static double real_of(const struct tensor *scalar)
{
    return type_is_float(scalar->type) ? scalar->number.f64 : (double)scalar->number.i64;
}

static double reciprocal_root(double x)
{
    return 1 / sqrt(x);
}

static double sigmoid(double x)
{
    return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

static double real_result(enum operation operation, double a, double b)
{
    static double (*const functions[OP_COUNT])(double) = {
        [OP_ABS] = fabs,  [OP_FLOOR] = floor, [OP_CEIL] = ceil, [OP_ROUND] = nearbyint,       [OP_SQRT] = sqrt,
        [OP_EXP] = exp,   [OP_EXPM1] = expm1, [OP_LOG] = log,   [OP_RSQRT] = reciprocal_root, [OP_LOG1P] = log1p,
        [OP_TANH] = tanh, [OP_ERF] = erf,     [OP_SIN] = sin,   [OP_SIGMOID] = sigmoid,       [OP_COS] = cos,
    };
    switch (operation) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return a / b;
    case OP_POW:
        return pow(a, b);
    case OP_MINIMUM:
        return a < b || isnan(a) ? a : b;
    case OP_MAXIMUM:
        return a > b || isnan(a) ? a : b;
    case OP_NEGATE:
        return -a;
    default:
        return functions[operation](a);
    }
}

/* False for an operator that gives a float. Integers wrap. */
static bool whole_result(enum operation operation, int64_t a, int64_t b, int64_t *result)
{
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    int64_t remainder = b == 0 || b == -1 ? 0 : a % b;
    bool rounds_down = remainder && (remainder < 0) != (b < 0);
    const uint64_t results[] = {
        [OP_ADD] = x + y,
        [OP_SUBTRACT] = x - y,
        [OP_MULTIPLY] = x * y,
        [OP_QUOTIENT] = b == 0    ? 0
                        : b == -1 ? -x
                                  : (uint64_t)(a / b - rounds_down),
        [OP_REMAINDER] = (uint64_t)(remainder + (rounds_down ? b : 0)),
        [OP_MINIMUM] = a < b ? x : y,
        [OP_MAXIMUM] = a > b ? x : y,
        [OP_NEGATE] = -x,
        [OP_ABS] = a < 0 ? -x : x,
    };
    *result = operation <= OP_ABS ? (int64_t)results[operation] : a;
    return operation <= OP_ABS || operation == OP_FLOOR || operation == OP_CEIL || operation == OP_ROUND;
}

struct tensor *scalar_result(struct call *call, enum operation operation, const struct tensor *a,
                             const struct tensor *b)
{
    int64_t whole;
    if (!type_is_float(a->type) && !type_is_float(b->type) &&
        whole_result(operation, a->number.i64, b->number.i64, &whole))
        return weak_integer(call, whole);
    return weak_scalar(call, real_result(operation, real_of(a), real_of(b)));
}
