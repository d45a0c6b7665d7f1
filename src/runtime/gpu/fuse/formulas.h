/* Short names for the arithmetic that formulas are written in, and the functions that are built from it.
 *
 * A function takes a PTX_F32 or a PTX_F64, and treats infinities, NaN, zeros and subnormal numbers as C's does. `type`
 * is what its result will be rounded to, which may allow a cheaper way.
 */
#ifndef BERTH_RUNTIME_GPU_FUSE_FORMULAS_H
#define BERTH_RUNTIME_GPU_FUSE_FORMULAS_H

#include "runtime/gpu/ptx.h"

static inline bool is_real(ptx_value value)
{
    return value.type == PTX_F32 || value.type == PTX_F64;
}

/* A constant of the model's type. */
static inline ptx_value like(ptx_value model, double value)
{
    return ptx_number(model.type, value);
}

static inline ptx_value add(struct ptx *ptx, ptx_value a, ptx_value b)
{
    return ptx_apply(ptx, PTX_ADD, a, b);
}

static inline ptx_value subtract(struct ptx *ptx, ptx_value a, ptx_value b)
{
    return ptx_apply(ptx, PTX_SUBTRACT, a, b);
}

static inline ptx_value multiply(struct ptx *ptx, ptx_value a, ptx_value b)
{
    return ptx_apply(ptx, PTX_MULTIPLY, a, b);
}

/* a * b + c */
static inline ptx_value fuse(struct ptx *ptx, ptx_value a, ptx_value b, ptx_value c)
{
    return ptx_multiply_add(ptx, a, b, c);
}

static inline ptx_value plus(struct ptx *ptx, ptx_value a, double b)
{
    return ptx_apply_number(ptx, PTX_ADD, a, b);
}

static inline ptx_value scale(struct ptx *ptx, ptx_value a, double b)
{
    return ptx_apply_number(ptx, PTX_MULTIPLY, a, b);
}

static inline ptx_value minus(struct ptx *ptx, ptx_value a)
{
    return ptx_evaluate(ptx, PTX_NEGATE, a);
}

static inline ptx_value magnitude(struct ptx *ptx, ptx_value a)
{
    return ptx_evaluate(ptx, PTX_ABS, a);
}

/* NaN becomes `low`. */
static inline ptx_value clamp(struct ptx *ptx, ptx_value a, double low, double high)
{
    return ptx_apply_number(ptx, PTX_MINIMUM, ptx_apply_number(ptx, PTX_MAXIMUM, a, low), high);
}

static inline ptx_value below(struct ptx *ptx, ptx_value a, double b)
{
    return ptx_apply_number(ptx, PTX_LESS, a, b);
}

static inline ptx_value equals(struct ptx *ptx, ptx_value a, double b)
{
    return ptx_apply_number(ptx, PTX_EQUAL, a, b);
}

static inline ptx_value is_nan(struct ptx *ptx, ptx_value a)
{
    return ptx_apply(ptx, PTX_NOT_EQUAL, a, a);
}

static inline ptx_value both(struct ptx *ptx, ptx_value a, ptx_value b)
{
    return ptx_apply(ptx, PTX_AND, a, b);
}

static inline ptx_value either(struct ptx *ptx, ptx_value a, ptx_value b)
{
    return ptx_apply(ptx, PTX_OR, a, b);
}

static inline ptx_value negation(struct ptx *ptx, ptx_value a)
{
    return ptx_evaluate(ptx, PTX_NOT, a);
}

/* A loop that the compiler must not unroll, which would only cost time and registers. */
static inline struct ptx_loop begin_plain_loop(struct ptx *ptx, ptx_value first, ptx_value end, ptx_value step)
{
    struct ptx_loop loop = {.index = ptx_variable(ptx, first), .step = step, .top = ptx_new_label(ptx)};
    ptx_place_label(ptx, loop.top);
    ptx_instruction(ptx, ".pragma \"nounroll\"");
    loop.end = ptx_only_if(ptx, ptx_apply(ptx, PTX_LESS, loop.index, end));
    return loop;
}

/* An f32 that many are divided by. */
struct divisor {
    ptx_value value, reciprocal;
    ptx_value least_quotient, zero; /* NaN where no quotient, or no dividend of 0, can be trusted */
};

/* functions.c */
struct divisor prepare_divisor(struct ptx *ptx, ptx_value value);
/* The rounded quotient, where its magnitude is at least `least_quotient`, or the dividend equals `zero`. */
ptx_value divide_quickly(struct ptx *ptx, ptx_value dividend, const struct divisor *divisor);
ptx_value real_rsqrt(struct ptx *ptx, berth_type type, ptx_value x);
ptx_value real_exp(struct ptx *ptx, berth_type type, ptx_value x);
ptx_value real_expm1(struct ptx *ptx, berth_type type, ptx_value x);
ptx_value real_log(struct ptx *ptx, berth_type type, ptx_value x);
ptx_value real_log1p(struct ptx *ptx, berth_type type, ptx_value x);
ptx_value real_pow(struct ptx *ptx, ptx_value x, ptx_value y);
ptx_value real_tanh(struct ptx *ptx, berth_type type, ptx_value x);
ptx_value real_sigmoid(struct ptx *ptx, berth_type type, ptx_value x);
ptx_value real_erf(struct ptx *ptx, berth_type type, ptx_value x);

/* circular.c */
ptx_value real_sin(struct ptx *ptx, berth_type type, ptx_value x);
ptx_value real_cos(struct ptx *ptx, berth_type type, ptx_value x);

#endif
