/* The element-wise loops, in plain C for the compiler to vectorise. A part of loops.h. */
#ifndef BERTH_RUNTIME_CPU_VECTOR_MAPS_H
#define BERTH_RUNTIME_CPU_VECTOR_MAPS_H

#include "runtime/cpu/vector/functions.h"

#if defined(__F16C__)
#include <immintrin.h>
#endif

#define MAP_LOOP(name)                                                                               \
    static void name(size_t count, void *to, const void *as, __attribute__((unused)) const void *bs, \
                     __attribute__((unused)) const void *cs)

#define UNARY(name, To, From, value)        \
    MAP_LOOP(name)                          \
    {                                       \
        EACH_LANE (i, count) {              \
            From a = ((const From *)as)[i]; \
            ((To *)to)[i] = (To)(value);    \
        }                                   \
    }

#define BINARY(name, To, From, value)                                  \
    MAP_LOOP(name)                                                     \
    {                                                                  \
        EACH_LANE (i, count) {                                         \
            From a = ((const From *)as)[i], b = ((const From *)bs)[i]; \
            ((To *)to)[i] = (To)(value);                               \
        }                                                              \
    }

#define BY_ONE(name, T, value)        \
    MAP_LOOP(name##_by_one_##T)       \
    {                                 \
        const T b = *(const T *)bs;   \
        EACH_LANE (i, count) {        \
            T a = ((const T *)as)[i]; \
            ((T *)to)[i] = (value);   \
        }                             \
    }

/* Integers are worked on as `Wrapping`, which is unsigned. */
#define ARITHMETIC(T, Wrapping)                                 \
    BINARY(add_##T, Wrapping, Wrapping, a + b)                  \
    BINARY(subtract_##T, Wrapping, Wrapping, a - b)             \
    BINARY(multiply_##T, Wrapping, Wrapping, (a) * (b))         \
    UNARY(negate_##T, Wrapping, Wrapping, -a)                   \
    BINARY(minimum_##T, T, T, ((a < b) | IS_NAN(T, a)) ? a : b) \
    BINARY(maximum_##T, T, T, ((a > b) | IS_NAN(T, a)) ? a : b) \
    BINARY(equal_##T, i32, T, a == b)                           \
    BINARY(not_equal_##T, i32, T, a != b)                       \
    BINARY(less_##T, i32, T, a < b)                             \
    BINARY(less_equal_##T, i32, T, a <= b)                      \
    UNARY(T##_to_bool, i32, T, a != 0)                          \
    MAP_LOOP(select_##T)                                        \
    {                                                           \
        EACH_LANE (i, count) {                                  \
            T b = ((const T *)bs)[i], c = ((const T *)cs)[i];   \
            ((T *)to)[i] = ((const i32 *)as)[i] ? b : c;        \
        }                                                       \
    }

ARITHMETIC(i32, u32)
ARITHMETIC(i64, u64)
ARITHMETIC(f32, f32)
ARITHMETIC(f64, f64)

static inline i64 floored_quotient(i64 a, i64 b)
{
    if (b == 0 || b == -1)
        return (i64)((u64)a * (u64)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline i64 floored_remainder(i64 a, i64 b)
{
    i64 rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#define INTEGER_ARITHMETIC(T, Wrapping)                  \
    BINARY(quotient_##T, T, T, floored_quotient(a, b))   \
    BINARY(remainder_##T, T, T, floored_remainder(a, b)) \
    UNARY(abs_##T, Wrapping, T, a < 0 ? -(Wrapping)a : (Wrapping)a)

INTEGER_ARITHMETIC(i32, u32)
INTEGER_ARITHMETIC(i64, u64)

BINARY(and_i32, i32, i32, (a != 0) & (b != 0))
BINARY(or_i32, i32, i32, (a | b) != 0)
UNARY(not_i32, i32, i32, a == 0)

/* `f` is the suffix of C's functions. The greatest integer may round up as a float, so it is compared with >=. */
#define FLOAT_ARITHMETIC(T, f)                                                                                      \
    BY_ONE(add, T, a + b)                                                                                           \
    BY_ONE(subtract, T, a - b)                                                                                      \
    BY_ONE(multiply, T, (a) * (b))                                                                                  \
    BY_ONE(divide, T, a / b)                                                                                        \
    BY_ONE(maximum, T, ((a > b) | IS_NAN(T, a)) ? a : b)                                                            \
    BINARY(divide_##T, T, T, a / b)                                                                                 \
    UNARY(abs_##T, T, T, fabs##f(a))                                                                                \
    UNARY(floor_##T, T, T, floor##f(a))                                                                             \
    UNARY(ceil_##T, T, T, ceil##f(a))                                                                               \
    UNARY(round_##T, T, T, rint##f(a))                                                                              \
    UNARY(sqrt_##T, T, T, sqrt##f(a))                                                                               \
    UNARY(rsqrt_##T, T, T, 1 / sqrt##f(a))                                                                          \
    UNARY(T##_to_u8, i32, T, a >= 255 ? 255 : a > 0 ? (i32)a : 0)                                                   \
    UNARY(T##_to_i32, i32, T, isnan(a) ? 0 : a >= (T)INT32_MAX ? INT32_MAX : a > (T)INT32_MIN ? (i32)a : INT32_MIN) \
    UNARY(T##_to_i64, i64, T, isnan(a) ? 0 : a >= (T)INT64_MAX ? INT64_MAX : a > (T)INT64_MIN ? (i64)a : INT64_MIN)

FLOAT_ARITHMETIC(f32, f)
FLOAT_ARITHMETIC(f64, )

BINARY(pow_f32, f32, f32, f32_pow(a, b))
UNARY(exp_f32, f32, f32, f32_exp(a))
UNARY(expm1_f32, f32, f32, f32_expm1(a))
UNARY(log_f32, f32, f32, f32_log(a))
UNARY(log1p_f32, f32, f32, f32_log1p(a))
UNARY(tanh_f32, f32, f32, f32_tanh(a))
UNARY(sigmoid_f32, f32, f32, f32_sigmoid(a))
UNARY(erf_f32, f32, f32, f32_erf(a))

static bool has_large_angle(const f32 *angles, size_t count)
{
    i32 found = 0;
    for (size_t i = 0; i < count; i++)
        found |= fabsf(angles[i]) >= MOST_ANGLE;
    return found;
}

/* libm gets the large angles alone, so that no result depends on its neighbours. */
#define CIRCULAR(name, value)                                                                      \
    UNARY(name##_of_small, f32, f32, value)                                                        \
    UNARY(name##_of_any, f32, f32, fabsf(a) >= MOST_ANGLE ? name##f(a) : (value))                  \
    MAP_LOOP(name##_f32)                                                                           \
    {                                                                                              \
        (has_large_angle(as, count) ? name##_of_any : name##_of_small)(count, to, as, NULL, NULL); \
    }

CIRCULAR(sin, sine_ahead(a, 0))
CIRCULAR(cos, sine_ahead(a, 0.5))

BINARY(pow_f64, f64, f64, pow(a, b))
UNARY(exp_f64, f64, f64, exp(a))
UNARY(expm1_f64, f64, f64, expm1(a))
UNARY(log_f64, f64, f64, log(a))
UNARY(log1p_f64, f64, f64, log1p(a))
UNARY(tanh_f64, f64, f64, tanh(a))
UNARY(sigmoid_f64, f64, f64, f64_sigmoid(a))
UNARY(erf_f64, f64, f64, erf(a))
/* Of a vast angle that is very near a zero of the function, glibc's f64 forms can be 8 ulp off. */
UNARY(sin_f64, f64, f64, fabs(a) < 1e8 ? sin(a) : (f64)sinl(a))
UNARY(cos_f64, f64, f64, fabs(a) < 1e8 ? cos(a) : (f64)cosl(a))

BINARY(random_f16, f32, u64, random_fraction(random_word(b, a), BERTH_F16))
BINARY(random_bf16, f32, u64, random_fraction(random_word(b, a), BERTH_BF16))
BINARY(random_f32, f32, u64, random_fraction(random_word(b, a), BERTH_F32))
BINARY(random_f64, f64, u64, random_fraction(random_word(b, a), BERTH_F64))

UNARY(i32_to_i64, i64, i32, a)
UNARY(i32_to_f32, f32, i32, a)
UNARY(i32_to_f64, f64, i32, a)
UNARY(i64_to_i32, i32, i64, a)
UNARY(i64_to_f32, f32, i64, a)
UNARY(i64_to_f64, f64, i64, a)
UNARY(f32_to_f64, f64, f32, a)
UNARY(f64_to_f32, f32, f64, a)

UNARY(widen_bool, i32, u8, a != 0)
UNARY(narrow_bool, u8, i32, a != 0)
UNARY(widen_u8, i32, u8, a)
UNARY(narrow_u8, u8, i32, a)
UNARY(widen_bf16, f32, u16, bf16_widen(a))
UNARY(narrow_bf16, u16, f32, bf16_round(a))

#if defined(__F16C__)
MAP_LOOP(widen_f16)
{
    const u16 *halves = as;
    f32 *floats = to;
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(floats + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + i))));
    for (; i < count; i++)
        floats[i] = _cvtsh_ss(halves[i]);
}

MAP_LOOP(narrow_f16)
{
    const f32 *floats = as;
    u16 *halves = to;
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)(halves + i), _mm256_cvtps_ph(_mm256_loadu_ps(floats + i), _MM_FROUND_TO_NEAREST_INT));
    for (; i < count; i++)
        halves[i] = _cvtss_sh(floats[i], _MM_FROUND_TO_NEAREST_INT);
}
#else
UNARY(widen_f16, f32, u16, f16_widen(a))
UNARY(narrow_f16, u16, f32, f16_round(a))
#endif

UNARY(gather_u8, u8, i64, ((const u8 *)bs)[a])
UNARY(gather_u16, u16, i64, ((const u16 *)bs)[a])
UNARY(gather_u32, u32, i64, ((const u32 *)bs)[a])
UNARY(gather_u64, u64, i64, ((const u64 *)bs)[a])

#endif
