/* PTX's number formats, and cvt between them. Every real number passes through a double. */
#include "code.h"

#include <math.h>

static int fraction_bits(struct type type)
{
    return type.kind == BRAIN ? 7 : type.kind == TENSOR || type.bits == 16 ? 10 : type.bits == 32 ? 23 : 52;
}

static int largest_exponent(struct type type)
{
    return type.bits == 64 ? 1023 : type.kind == IEEE && type.bits == 16 ? 15 : 127;
}

static double two_to(int exponent)
{
    return as_double((uint64_t)(exponent + 1023) << 52);
}

static double largest(struct type type)
{
    return (2 - two_to(-fraction_bits(type))) * two_to(largest_exponent(type));
}

double widen(struct type type, uint64_t bits)
{
    if (type.bits == 64)
        return as_double(bits);
    if (type.bits == 32)
        return as_float((uint32_t)bits & (type.kind == TENSOR ? ~0x1fffU : ~0U));
    if (type.kind == BRAIN)
        return as_float((uint32_t)bits << 16);
    uint32_t exponent = bits >> 10 & 31, fraction = bits & 0x3ff;
    float size = exponent == 0 ? (float)fraction * 0x1p-24F
                               : as_float((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
    return as_float(float_bits(size) | (uint32_t)(bits & 0x8000) << 16);
}

static double to_integral(double value, enum rounding rounding)
{
    static double (*const functions[])(double) = {
        [NEAREST] = rint, [TO_ZERO] = trunc, [DOWNWARD] = floor, [UPWARD] = ceil, [NEAREST_AWAY] = round};
    return functions[rounding](value);
}

/* The value that a format narrower than f32 has for this one. */
static double round_to(struct type type, double value, enum rounding rounding)
{
    if (value == 0 || isinf(value))
        return value;
    int exponent = (int)(double_bits(value) >> 52 & 0x7ff) - 1023, smallest = 1 - largest_exponent(type);
    double step = two_to((exponent < smallest ? smallest : exponent) - fraction_bits(type));
    double rounded = to_integral(value / step, rounding) * step;
    if (exponent < largest_exponent(type) || fabs(rounded) <= largest(type))
        return rounded;
    bool inward = rounding == TO_ZERO || rounding == (value > 0 ? DOWNWARD : UPWARD);
    return copysign(inward ? largest(type) : INFINITY, value);
}

uint64_t narrow(struct type type, double value, enum rounding rounding)
{
    if (type.bits == 64)
        return double_bits(value);
    if (isnan(value))
        return low_bits(type.bits - 1);
    if (type.kind == IEEE && type.bits == 32)
        return float_bits((float)value);
    float rounded = (float)round_to(type, value, rounding);
    uint32_t bits = float_bits(rounded), sign = bits >> 16 & 0x8000;
    if (type.kind != IEEE)
        return bits >> (32 - type.bits);
    if (fabsf(rounded) < 0x1p-14F)
        return sign | (uint32_t)(fabsf(rounded) * 0x1p24F);
    return sign | (isinf(rounded) ? 0x7c00 : ((bits & INT32_MAX) >> 13) - (112 << 10));
}

static bool is_subnormal(struct type type, double value)
{
    return fabs(value) < two_to(1 - largest_exponent(type));
}

/* cvt flushes f32 alone. */
static bool flushes(const struct instruction *in, struct type type)
{
    return in->flags & FLUSH && (type.bits == 32 || in->opcode != convert_opcodes);
}

double real_input(const struct instruction *in, struct type type, uint64_t bits)
{
    double value = widen(type, bits);
    return flushes(in, type) && is_subnormal(type, value) ? copysign(0, value) : value;
}

uint64_t real_result(const struct instruction *in, double value)
{
    struct type type = in->type;
    if (in->flags & SATURATE)
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (in->flags & RECTIFY && value <= 0)
        value = 0;
    if (in->flags & SATURATE_FINITE && fabs(value) > largest(type))
        value = copysign(largest(type), value);
    uint64_t bits = narrow(type, value, in->rounding);
    if (flushes(in, type) && is_subnormal(type, widen(type, bits)))
        bits &= ~low_bits(type.bits - 1);
    return bits;
}

static uint64_t clamped(struct type type, __int128 value)
{
    __int128 most = (__int128)low_bits(type.bits - (type.kind == SIGNED)), least = type.kind == SIGNED ? -most - 1 : 0;
    return (uint64_t)(value < least ? least : value > most ? most : value);
}

static uint64_t from_integer(const struct instruction *in, uint64_t bits)
{
    bits = extend(in->source, bits);
    bool negative = in->source.kind == SIGNED && (int64_t)bits < 0;
    if (in->type.kind & INTEGER)
        return in->flags & SATURATE ? clamped(in->type, negative ? (__int128)(int64_t)bits : (__int128)bits)
                                    : extend(in->type, bits);
    if (in->type.bits == 64)
        return real_result(in, negative ? (double)(int64_t)bits : (double)bits);
    /* What a double cannot hold becomes one sticky bit, so that the value is rounded only once. */
    uint64_t size = negative ? -bits : bits;
    if (size >> 53 && size & 0x7ff)
        size = (size & ~UINT64_C(0x7ff)) | 0x800;
    return real_result(in, negative ? -(double)size : (double)size);
}

static uint64_t from_real(const struct instruction *in, uint64_t bits)
{
    double value = real_input(in, in->source, bits);
    if (in->flags & INTEGRAL)
        value = to_integral(value, in->rounding);
    if (!(in->type.kind & INTEGER))
        return real_result(in, value);
    if (isnan(value))
        return in->source.bits == 64 || in->type.bits == 64 ? extend(in->type, UINT64_C(1) << (in->type.bits - 1)) : 0;
    return clamped(in->type, (__int128)fmax(-0x1p65, fmin(value, 0x1p65)));
}

static uint64_t convert(const struct lane *x)
{
    if (x->in->type.pair)
        return from_real(x->in, x->a) << 16 | from_real(x->in, x->b);
    return x->in->source.kind & INTEGER ? from_integer(x->in, x->a) : from_real(x->in, x->a);
}

const struct opcode convert_opcodes[] = {
    {"cvt", "rvV", UNSIGNED | SIGNED | REAL | TENSOR, "rn rz rm rp rna rni rzi rmi rpi ftz sat satfinite relu",
     convert},
    {0},
};
