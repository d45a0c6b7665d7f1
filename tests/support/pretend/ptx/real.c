/* PTX's floating-point instructions. They work in doubles, with the processor rounding as the instruction does: for the
 * narrower types, rounding twice then gives what rounding once would, except in fma. */
#include "code.h"

#include <math.h>

struct reals {
    const struct instruction *in;
    double a, b, c;
};

static inline uint64_t apply(const struct lane *x, double (*function)(struct reals))
{
    const struct instruction *in = x->in;
    uint64_t result = 0;
    for (int shift = 0; shift <= 16 * in->type.pair; shift += 16) {
        struct reals reals = {in, real_input(in, in->type, x->a >> shift)};
        if (in->operand_count > 2)
            reals.b = real_input(in, in->type, x->b >> shift);
        if (in->operand_count > 3)
            reals.c = real_input(in, in->type, x->c >> shift);
        result |= real_result(in, function(reals)) << shift;
    }
    return result;
}

/* Defines an instruction by its value for the `struct reals x`. */
#define REAL_INSTRUCTION(name, value)          \
    static double name##_of(struct reals x)    \
    {                                          \
        return value;                          \
    }                                          \
    static uint64_t name(const struct lane *x) \
    {                                          \
        return apply(x, name##_of);            \
    }

static double fused(struct reals x)
{
    if (x.in->type.bits == 64)
        return fma(x.a, x.b, x.c);
    if (x.in->type.bits == 32)
        return fmaf((float)x.a, (float)x.b, (float)x.c);
    /* The product is exact. Knuth's two-sum finds what the sum lost, which may break a tie. */
    double product = x.a * x.b, sum = product + x.c, part = sum - product;
    double lost = (product - (sum - part)) + (x.c - part);
    bool even = !(double_bits(sum) & 1);
    return isfinite(sum) && lost != 0 && even ? nextafter(sum, lost * INFINITY) : sum;
}

/* -0 is less than +0, and NaN loses unless it is to be kept. */
static double extreme(struct reals x, bool least)
{
    if (isunordered(x.a, x.b))
        return x.in->flags & KEEP_NAN ? NAN : isnan(x.a) ? x.b : x.a;
    return (x.a < x.b || (x.a == x.b && signbit(x.a))) == least ? x.a : x.b;
}

/* div.approx multiplies by a reciprocal, which it flushes. */
static double quotient(struct reals x)
{
    return x.in->flags & APPROXIMATE && fabs(x.b) > 0x1p126 ? x.a * copysign(0, x.b) : x.a / x.b;
}

/* The .approx.ftz.f64 functions read and write the upper 32 bits alone. */
static double coarse(const struct instruction *in, double value)
{
    if (in->type.bits != 64 || !(in->flags & FLUSH) || isnan(value))
        return value;
    return as_double(double_bits(value) >> 32 << 32);
}

REAL_INSTRUCTION(add, x.a + x.b)
REAL_INSTRUCTION(subtract, x.a - x.b)
REAL_INSTRUCTION(multiply, (x.a * x.b))
REAL_INSTRUCTION(multiply_add, fused(x))
REAL_INSTRUCTION(divide, quotient(x))
REAL_INSTRUCTION(negate, -x.a)
REAL_INSTRUCTION(absolute, fabs(x.a))
REAL_INSTRUCTION(minimum, extreme(x, true))
REAL_INSTRUCTION(maximum, extreme(x, false))
REAL_INSTRUCTION(reciprocal, coarse(x.in, 1 / coarse(x.in, x.a)))
REAL_INSTRUCTION(root, sqrt(x.a))
REAL_INSTRUCTION(reciprocal_root, coarse(x.in, 1 / sqrt(coarse(x.in, x.a))))
REAL_INSTRUCTION(power_of_two, exp2(x.a))
REAL_INSTRUCTION(logarithm, log2(x.a))
REAL_INSTRUCTION(sine, sin(x.a))
REAL_INSTRUCTION(cosine, cos(x.a))
REAL_INSTRUCTION(hyperbolic_tangent, tanh(x.a))

/* The sign is the first operand's, unlike C's. */
static uint64_t copy_sign(const struct lane *x)
{
    uint64_t size = low_bits(x->in->type.bits - 1);
    return (x->a & ~size) | (x->b & size);
}

static uint64_t test_class(const struct lane *x)
{
    double value = widen(x->in->type, x->a);
    bool tiny = value != 0 && fabs(value) < (x->in->type.bits == 64 ? 0x1p-1022 : 0x1p-126);
    return !!(x->in->outcomes & (isnan(value) ? IS_NAN : isinf(value) ? IS_INFINITE : tiny ? IS_SUBNORMAL : IS_NORMAL));
}

#define ROUNDED "rn rz rm rp ftz "

const struct opcode real_opcodes[] = {
    {"add", "rvv", REAL, ROUNDED "sat", add},
    {"sub", "rvv", REAL, ROUNDED "sat", subtract},
    {"mul", "rvv", REAL, ROUNDED "sat", multiply},
    {"fma", "rvvv", REAL, ROUNDED "sat relu", multiply_add},
    {"mad", "rvvv", IEEE, ROUNDED "sat", multiply_add},
    {"div", "rvv", IEEE, ROUNDED "approx full", divide},
    {"neg", "rv", REAL, "ftz", negate},
    {"abs", "rv", REAL, "ftz", absolute},
    {"min", "rvv", REAL, "ftz NaN", minimum},
    {"max", "rvv", REAL, "ftz NaN", maximum},
    {"rcp", "rv", IEEE, ROUNDED "approx", reciprocal},
    {"sqrt", "rv", IEEE, ROUNDED "approx", root},
    {"rsqrt.approx", "rv", IEEE, "ftz", reciprocal_root},
    {"ex2.approx", "rv", REAL, "ftz", power_of_two},
    {"lg2.approx", "rv", IEEE, "ftz", logarithm},
    {"sin.approx", "rv", IEEE, "ftz", sine},
    {"cos.approx", "rv", IEEE, "ftz", cosine},
    {"tanh.approx", "rv", REAL, "", hyperbolic_tangent, .sm = 75},
    {"copysign", "rvv", IEEE, "", copy_sign},
    {"testp", "rv", IEEE, "finite infinite number notanumber normal subnormal", test_class},
    {0},
};
