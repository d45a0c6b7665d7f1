/* The element-wise operators, and the rules for their types. */
#include "reference.h"

#include <math.h>

enum rule {
    ARITHMETIC, /* bools become i32 */
    WHOLE,      /* likewise, and for integers only */
    KEEPS,      /* the operands' type */
    FLOATING,   /* integers become the default floating type */
    FUNCTION,   /* likewise, and the result need not be the nearest number */
    COMPARISON,
    LOGIC,
};

static real relu_of(real x)
{
    return x < 0 ? 0 : x;
}

static real negative_of(real x)
{
    return -x;
}

static real rsqrt_of(real x)
{
    return 1 / sqrtl(x);
}

static real sigmoid_of(real x)
{
    return 1 / (1 + expl(-x));
}

static const struct operation_facts {
    const char *name;
    enum rule rule;
    berth_tensor (*binary)(berth_tensor, berth_tensor);
    berth_tensor (*unary)(berth_tensor);
    real (*exact)(real);
} operations[OPERATION_COUNT] = {
    [ADD] = {"add", ARITHMETIC, berth_add},
    [SUBTRACT] = {"subtract", ARITHMETIC, berth_subtract},
    [MULTIPLY] = {"multiply", ARITHMETIC, berth_multiply},
    [DIVIDE] = {"divide", FLOATING, berth_divide},
    [POW] = {"pow", FUNCTION, berth_pow},
    [QUOTIENT] = {"quotient", WHOLE, berth_quotient},
    [REMAINDER] = {"remainder", WHOLE, berth_remainder},
    [MINIMUM] = {"minimum", KEEPS, berth_minimum},
    [MAXIMUM] = {"maximum", KEEPS, berth_maximum},
    [EQUAL] = {"equal", COMPARISON, berth_equal},
    [NOT_EQUAL] = {"not_equal", COMPARISON, berth_not_equal},
    [LESS] = {"less", COMPARISON, berth_less},
    [LESS_EQUAL] = {"less_equal", COMPARISON, berth_less_equal},
    [GREATER] = {"greater", COMPARISON, berth_greater},
    [GREATER_EQUAL] = {"greater_equal", COMPARISON, berth_greater_equal},
    [AND] = {"and", LOGIC, berth_and},
    [OR] = {"or", LOGIC, berth_or},
    [NOT] = {"not", LOGIC, NULL, berth_not},
    [NEGATE] = {"negate", ARITHMETIC, NULL, berth_negate, negative_of},
    [ABS] = {"abs", ARITHMETIC, NULL, berth_abs, fabsl},
    [RELU] = {"relu", ARITHMETIC, NULL, berth_relu, relu_of},
    [FLOOR] = {"floor", KEEPS, NULL, berth_floor, floorl},
    [CEIL] = {"ceil", KEEPS, NULL, berth_ceil, ceill},
    [ROUND] = {"round", KEEPS, NULL, berth_round, rintl},
    [SQRT] = {"sqrt", FLOATING, NULL, berth_sqrt, sqrtl},
    [RSQRT] = {"rsqrt", FUNCTION, NULL, berth_rsqrt, rsqrt_of},
    [EXP] = {"exp", FUNCTION, NULL, berth_exp, expl},
    [EXPM1] = {"expm1", FUNCTION, NULL, berth_expm1, expm1l},
    [LOG] = {"log", FUNCTION, NULL, berth_log, logl},
    [LOG1P] = {"log1p", FUNCTION, NULL, berth_log1p, log1pl},
    [TANH] = {"tanh", FUNCTION, NULL, berth_tanh, tanhl},
    [SIGMOID] = {"sigmoid", FUNCTION, NULL, berth_sigmoid, sigmoid_of},
    [ERF] = {"erf", FUNCTION, NULL, berth_erf, erfl},
    [SIN] = {"sin", FUNCTION, NULL, berth_sin, sinl},
    [COS] = {"cos", FUNCTION, NULL, berth_cos, cosl},
};

const char *operator_name(enum operation operation)
{
    return operations[operation].name;
}

bool operation_compares(enum operation operation)
{
    return operations[operation].rule == COMPARISON || operations[operation].rule == LOGIC;
}

berth_tensor operation_call(enum operation operation, berth_tensor a, berth_tensor b)
{
    return operation < FIRST_UNARY ? operations[operation].binary(a, b) : operations[operation].unary(a);
}

berth_type wider_type(berth_type a, berth_type b)
{
    return a != b && is_half(a) && is_half(b) ? BERTH_F32 : a > b ? a : b;
}

/* At most one of the two is a mere number. */
static berth_type common_type(const struct array *a, const struct array *b)
{
    if (!b)
        return a->type;
    if (a->kind != ARRAY_TENSOR)
        return common_type(b, a);
    if (b->kind == ARRAY_TENSOR)
        return wider_type(a->type, b->type);
    if (is_float(a->type))
        return a->type;
    return b->kind == ARRAY_SCALAR ? job.default_type : a->type == BERTH_BOOL ? BERTH_I32 : a->type;
}

static berth_type result_type(enum rule rule, berth_type common)
{
    if (rule == COMPARISON || rule == LOGIC)
        return BERTH_BOOL;
    if (rule == FLOATING || rule == FUNCTION)
        return is_float(common) ? common : job.default_type;
    return common == BERTH_BOOL && rule != KEEPS ? BERTH_I32 : common;
}

static bool fits(const struct array *x, berth_type type)
{
    return !x || x->kind != ARRAY_INTEGER || is_float(type) ||
           (x->values[0] >= type_facts[type].least && x->values[0] <= type_facts[type].most);
}

bool operation_takes(enum operation operation, const struct array *a, const struct array *b)
{
    enum rule rule = operations[operation].rule;
    berth_type type = result_type(rule, common_type(a, b));
    return operation_compares(operation) || (!(rule == WHOLE && is_float(type)) && fits(a, type) && fits(b, type));
}

/* An operand's value, as it is compared with `other`. */
static real compared(const struct array *x, const struct array *other, real value)
{
    if (x->kind != ARRAY_TENSOR && is_float(other->type))
        return number_round(other->type, value);
    return is_float(other->type) ? number_round(BERTH_F64, value) : value;
}

static bool truth(enum operation operation, real a, real b)
{
    const bool answers[OPERATION_COUNT] = {
        [EQUAL] = a == b,         [NOT_EQUAL] = a != b,    [LESS] = (a < b),
        [LESS_EQUAL] = a <= b,    [GREATER] = (a > b),     [GREATER_EQUAL] = a >= b,
        [AND] = a != 0 && b != 0, [OR] = a != 0 || b != 0, [NOT] = a == 0,
    };
    return answers[operation];
}

/* The low 64 bits of the result. */
static uint64_t on_integers(enum operation operation, int64_t a, int64_t b)
{
    __int128 quotient = b ? (__int128)a / b : 0;
    if (b && quotient * b != a && (a < 0) != (b < 0))
        quotient--;
    const __int128 answers[OPERATION_COUNT] = {
        [ADD] = (__int128)a + b,
        [SUBTRACT] = (__int128)a - b,
        [MULTIPLY] = (__int128)a * b,
        [QUOTIENT] = quotient,
        [REMAINDER] = b ? a - quotient * b : 0,
        [MINIMUM] = a < b ? a : b,
        [MAXIMUM] = a > b ? a : b,
        [NEGATE] = -(__int128)a,
        [ABS] = a < 0 ? -(__int128)a : a,
        [RELU] = a < 0 ? 0 : a,
        [FLOOR] = a,
        [CEIL] = a,
        [ROUND] = a,
    };
    return (uint64_t)answers[operation];
}

/* The four operations and the root are done in f64: rounding that again to f32 does no harm, as rounding a long double
 * to f64 would. */
static real on_floats(enum operation operation, double a, double b)
{
    switch (operation) {
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MULTIPLY:
        return a * b;
    case DIVIDE:
        return a / b;
    case SQRT:
        return sqrt(a);
    case POW:
        /* Such an exponent is even. glibc's powl goes wrong for minus infinity to the power of -2^63. */
        return powl(fabs(b) >= 0x1p53 ? fabs(a) : a, b);
    case MINIMUM:
        return isnan(a) || a < b ? a : b;
    case MAXIMUM:
        return isnan(a) || a > b ? a : b;
    default:
        return operations[operation].exact(a);
    }
}

static struct array *pointwise_new(const char *function, berth_type type, const struct array *a, const struct array *b,
                                   const struct array *c)
{
    berth_shape shape = b ? shape_of_both(a->shape, b->shape) : a->shape;
    struct array *result = array_new(function, type, c ? shape_of_both(shape, c->shape) : shape);
    result->pointwise = true;
    result->operands[0] = a;
    result->operands[1] = b;
    result->operands[2] = c;
    result->either_zero = a->either_zero || (b && b->either_zero) || (c && c->either_zero);
    return result;
}

static real value_at(const struct array *x, const struct array *result, int64_t place)
{
    return x->values[x->count == result->count ? place : shape_source(x->shape, result->shape, place)];
}

struct array *apply(enum operation operation, const struct array *a, const struct array *b)
{
    enum rule rule = operations[operation].rule;
    berth_type type = result_type(rule, common_type(a, b)), working = working_type(type);
    struct array *result = pointwise_new(operations[operation].name, type, a, b, NULL);
    result->tensor = operation_call(operation, a->tensor, b ? b->tensor : a->tensor);
    result->either_zero |= operation == MINIMUM || operation == MAXIMUM || operation == RELU;
    for (int64_t i = 0; i < result->count; i++) {
        real x = value_at(a, result, i), y = b ? value_at(b, result, i) : 0;
        if (rule == COMPARISON && b) {
            result->values[i] = truth(operation, compared(a, b, x), compared(b, a, y));
        } else if (rule == LOGIC) {
            result->values[i] = truth(operation, x, y);
        } else if (!is_float(type)) {
            result->values[i] = number_wrap(type, on_integers(operation, (int64_t)x, (int64_t)y));
        } else {
            real value = on_floats(operation, (double)number_round(working, x), (double)number_round(working, y));
            result->values[i] = rule == FUNCTION ? value : number_round(type, value);
        }
    }
    return result;
}

struct array *apply_select(const struct array *condition, const struct array *a, const struct array *b)
{
    struct array *result = pointwise_new("select", common_type(a, b), condition, a, b);
    result->tensor = berth_select(condition->tensor, a->tensor, b->tensor);
    for (int64_t i = 0; i < result->count; i++) {
        const struct array *chosen = value_at(condition, result, i) != 0 ? a : b;
        result->values[i] = number_cast(result->type, chosen->type, value_at(chosen, result, i));
    }
    return result;
}

struct array *apply_cast(const struct array *x, berth_type type)
{
    struct array *result = pointwise_new("cast", type, x, NULL, NULL);
    result->tensor = berth_cast(x->tensor, type);
    for (int64_t i = 0; i < result->count; i++)
        result->values[i] = number_cast(type, x->type, x->values[i]);
    return result;
}
