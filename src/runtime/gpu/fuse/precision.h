/* What the functions need to know of f32 and of f64. scripts/fit-gpu-functions derives the numbers. */
#ifndef BERTH_RUNTIME_GPU_FUSE_PRECISION_H
#define BERTH_RUNTIME_GPU_FUSE_PRECISION_H

#include "runtime/gpu/fuse/formulas.h"

struct polynomial {
    int count;
    double coefficients[24]; /* the constant first */
};

/* A number in parts has their sum as its value, and the largest first. */
struct precision {
    int fraction_bits, bias;
    double log_two[2]; /* the first part is short enough that its product with any exponent is exact */
    double two_thirds[2], half_pi[3];
    struct polynomial exp;      /* e^r = 1 + r + r^2 P(r), for |r| up to log(2) / 2 */
    struct polynomial log;      /* 2 atanh(s) = 2s + 2s^3 / 3 + s^5 P(s^2), for |s| up to 3 - sqrt(8) */
    struct polynomial sin;      /* sin(r) = r + r^3 P(r^2), for |r| a little past pi / 4 */
    struct polynomial cos;      /* cos(r) = 1 + r^2 P(r^2), likewise */
    struct polynomial tanh;     /* tanh(x) = x + x^3 P(x^2), for |x| up to 3 / 4; only in f32 */
    struct polynomial erf;      /* erf(x) = x + x P(x^2), for |x| up to 1 */
    struct polynomial erf_tail; /* erf(x) = 1 - e^P(x - 1), from 1 to `erf_end`, where it rounds to 1 */
    double erf_end;
};

extern const struct precision f32_precision, f64_precision;
/* The bits of 2 / pi, from the 64 before the point on. */
extern const uint64_t two_over_pi_words[20];

static inline const struct precision *precision_of(ptx_value x)
{
    return x.type == PTX_F32 ? &f32_precision : &f64_precision;
}

static inline ptx_value polynomial_at(struct ptx *ptx, const struct polynomial *polynomial, ptx_value x)
{
    ptx_value sum = like(x, polynomial->coefficients[polynomial->count - 1]);
    for (int i = polynomial->count - 2; i >= 0; i--)
        sum = fuse(ptx, sum, x, like(x, polynomial->coefficients[i]));
    return sum;
}

static inline ptx_value bits_of(struct ptx *ptx, ptx_value x)
{
    return ptx_reinterpret(ptx, x.type == PTX_F32 ? PTX_S32 : PTX_S64, x);
}

/* Adding this to a number well below it rounds away the fraction, and leaves the integer in the sum's lowest bits. */
static inline double rounding_addend(ptx_value x)
{
    return x.type == PTX_F32 ? 0x1.8p23 : 0x1.8p52;
}

#endif
