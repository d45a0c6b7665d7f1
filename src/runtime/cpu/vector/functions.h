/* Elementary functions of f32, with no branch, so that a loop over one is vectorised. A part of loops.h.
 *
 * Each reduces its argument as Cody and Waite (1980) do, and evaluates a polynomial. NaN passes through the arithmetic,
 * so every clamp is written to keep it.
 */
#ifndef BERTH_RUNTIME_CPU_VECTOR_FUNCTIONS_H
#define BERTH_RUNTIME_CPU_VECTOR_FUNCTIONS_H

#include "runtime/cpu/vector/coefficients.h"
#include "runtime/cpu/vector/lanes.h"

#include <float.h>

/* Adding one of these leaves the nearest whole number in the low bits. */
#define F32_ROUNDER 0x1.8p23F
#define F64_ROUNDER 0x1.8p52

/* The high parts are short, so that their products with a whole number are exact. */
#define LN2_HIGH 0x1.62e4p-1F
#define LN2_LOW ((f32)(M_LN2 - LN2_HIGH))
#define PI_HIGH 0x1.921fb544p1
#define PI_LOW 0x1.0b4611a626331p-33
#define MOST_ANGLE 0x1p19F

#if defined(__FMA__) || defined(__aarch64__)
#define f32_multiply_add(a, b, c) fmaf(a, b, c)
#define f64_multiply_add(a, b, c) fma(a, b, c)
#else
#define f32_multiply_add(a, b, c) ((a) * (b) + (c))
#define f64_multiply_add(a, b, c) ((a) * (b) + (c))
#endif

#define HORNER(T)                                                  \
    ALWAYS_INLINE T T##_polynomial(T x, const T *terms, int count) \
    {                                                              \
        T sum = terms[count - 1];                                  \
        EACH_UNROLLED (i, count - 1)                               \
            sum = T##_multiply_add(sum, x, terms[count - 2 - i]);  \
        return sum;                                                \
    }

HORNER(f32)
HORNER(f64)
#define POLYNOMIAL(T, x, terms) T##_polynomial(x, terms, sizeof(terms) / sizeof(T))

ALWAYS_INLINE u64 f64_bits(f64 value)
{
    u64 bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

ALWAYS_INLINE f64 f64_from_bits(u64 bits)
{
    f64 value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

ALWAYS_INLINE f32 at_most(f32 x, f32 most)
{
    return most < x ? most : x;
}

ALWAYS_INLINE f32 at_least(f32 x, f32 lowest)
{
    return lowest > x ? lowest : x;
}

/* 2^n, where the low 9 bits of `n` are those of a number from -126 to 127. */
ALWAYS_INLINE f32 power_of_two(u32 n)
{
    return f32_from_bits((n << 23) + f32_bits(1));
}

/* exp(x) = 2^twos (1 + rest). `twos` is right in its low 22 bits. */
struct exponential {
    u32 twos;
    f32 rest;
};

ALWAYS_INLINE struct exponential exponential_of(f32 x)
{
    f32 shifted = f32_multiply_add(x, (f32)M_LOG2E, F32_ROUNDER), twos = shifted - F32_ROUNDER;
    f32 r = f32_multiply_add(twos, -LN2_LOW, f32_multiply_add(twos, -LN2_HIGH, x));
    return (struct exponential){f32_bits(shifted), f32_multiply_add(r * r, POLYNOMIAL(f32, r, exp_terms), r)};
}

ALWAYS_INLINE f32 f32_exp(f32 x)
{
    /* Masks hold -infinity, and some processors are slow to underflow, so what must be 0 is not computed. */
    bool vanishes = x < -104;
    struct exponential e = exponential_of(vanishes ? 0 : at_most(x, 89));
    /* In two factors, since the whole power may be out of range. */
    f32 first = power_of_two(e.twos >> 1), second = power_of_two(e.twos - (e.twos >> 1));
    return f32_multiply_add(e.rest, first, first) * (vanishes ? 0 : second);
}

ALWAYS_INLINE f32 f32_expm1(f32 x)
{
    struct exponential e = exponential_of(at_least(at_most(x, 89), -20));
    f32 half = power_of_two(e.twos - 1), result = 2 * f32_multiply_add(e.rest, half, half - 0.5F);
    return fabsf(x) < 0x1p-25F ? x : result;
}

ALWAYS_INLINE f32 f32_tanh(f32 x)
{
    struct exponential e = exponential_of(2 * at_most(fabsf(x), 10));
    f32 scale = power_of_two(e.twos), grown = f32_multiply_add(e.rest, scale, scale - 1);
    return copysignf(grown / (grown + 2), x);
}

ALWAYS_INLINE f32 f32_sigmoid(f32 x)
{
    f32 small = f32_exp(-fabsf(x));
    return (x < 0 ? small : 1) / (1 + small);
}

static inline f64 f64_sigmoid(f64 x)
{
    f64 small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

ALWAYS_INLINE f32 f32_erf(f32 x)
{
    f32 size = at_most(fabsf(x), 4);
    f32 near = f32_multiply_add(size, POLYNOMIAL(f32, size * size, erf_near_terms), size);
    struct exponential e = exponential_of(f32_multiply_add(size, POLYNOMIAL(f32, size, erf_far_terms), -size));
    f32 scale = power_of_two(e.twos), far = f32_multiply_add(e.rest, -scale, 1 - scale);
    return copysignf(size < ERF_SPLIT ? near : far, x);
}

/* x = 2^twos (1 + rest), with 1 + rest within a factor of sqrt(2) of 1. For a positive, finite x. */
struct logarithm {
    f32 twos, rest;
};

ALWAYS_INLINE struct logarithm logarithm_of(f32 x)
{
    const u32 lowest = f32_bits((f32)M_SQRT1_2);
    bool subnormal = x < FLT_MIN;
    u32 above = f32_bits(x * (subnormal ? 0x1p23F : 1)) - lowest;
    return (struct logarithm){(f32)((i32)above >> 23) - (subnormal ? 23.0F : 0),
                              f32_from_bits((above & 0x7FFFFF) + lowest) - 1};
}

/* `usual` where x is positive and finite, and otherwise its logarithm in any base. */
#define LOG_OR_SPECIAL(x, usual) ((((x) > 0) & ((x) < INFINITY)) ? (usual) : special_log(x))

ALWAYS_INLINE f32 special_log(f32 x)
{
    return x == 0 ? -INFINITY : x < 0 ? NAN : x;
}

/* log(x) + small */
ALWAYS_INLINE f32 log_plus(f32 x, f32 small)
{
    struct logarithm l = logarithm_of(x);
    small = f32_multiply_add(l.twos, LN2_LOW, small);
    small = f32_multiply_add(l.rest * l.rest, POLYNOMIAL(f32, l.rest, log_terms), small);
    f32 result = f32_multiply_add(l.twos, LN2_HIGH, l.rest + small);
    return LOG_OR_SPECIAL(x, result);
}

ALWAYS_INLINE f32 f32_log(f32 x)
{
    return log_plus(x, 0);
}

ALWAYS_INLINE f32 f32_log1p(f32 x)
{
    f32 sum = 1 + x, result = log_plus(sum, (x - (sum - 1)) / sum);
    return x == 0 ? x : result;
}

ALWAYS_INLINE f32 f32_pow(f32 x, f32 y)
{
    f32 size = fabsf(x);
    struct logarithm l = logarithm_of(size);
    f64 ratio = l.rest / (2 + (f64)l.rest);
    f64 twos =
        f64_multiply_add(ratio, POLYNOMIAL(f64, ratio * ratio, wide_log2_terms), LOG_OR_SPECIAL(size, l.twos)) * y;
    twos = twos > 200 ? 200 : twos;
    twos = twos < -200 ? -200 : twos;
    f64 shifted = twos + F64_ROUNDER, r = twos - (shifted - F64_ROUNDER);
    f64 scale = f64_from_bits((f64_bits(shifted) << 52) + f64_bits(1));
    f32 result = (f32)(f64_multiply_add(r, POLYNOMIAL(f64, r, wide_exp2_terms), 1) * scale);

    /* Every float from 2^24 on is even. */
    i32 count = (i32)(fabsf(y) < 0x1p24F ? y : 0);
    bool whole = ((f32)count == y) | (fabsf(y) >= 0x1p24F);
    result = f32_from_bits(f32_bits(result) ^ (f32_bits(x) & (whole ? (u32)count << 31 : 0)));
    result = ((x < 0) & (x > -INFINITY) & !whole) ? NAN : result;
    bool one = (y == 0) | (x == 1) | ((x == -1) & (fabsf(y) == INFINITY));
    return one ? 1 : result;
}

/* sin(x + half_turns * pi), for x below MOST_ANGLE. */
ALWAYS_INLINE f32 sine_ahead(f32 x, f64 half_turns)
{
    f64 shifted = f64_multiply_add((f64)x, M_1_PI, half_turns) + F64_ROUNDER;
    f64 turns = shifted - F64_ROUNDER - half_turns;
    f64 r = f64_multiply_add(turns, -PI_LOW, f64_multiply_add(turns, -PI_HIGH, (f64)x));
    return (f32)f64_from_bits(f64_bits(r * POLYNOMIAL(f64, r * r, wide_sin_terms)) ^ f64_bits(shifted) << 63);
}

#endif
