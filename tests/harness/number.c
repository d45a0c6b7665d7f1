/* Rounding and storing numbers, from the definitions of their formats. */
#include "number.h"

#include <float.h>
#include <math.h>

_Static_assert(LDBL_MANT_DIG >= 64, "the reference needs a long double that is wider than a double");

const struct type_facts type_facts[BERTH_F64 + 1] = {
    [BERTH_BOOL] = {.most = 1},
    [BERTH_U8] = {.most = UINT8_MAX},
    [BERTH_I32] = {.least = INT32_MIN, .most = INT32_MAX},
    [BERTH_I64] = {.least = INT64_MIN, .most = INT64_MAX},
    [BERTH_F16] = {11, -14, 15, -65504, 65504},
    [BERTH_BF16] = {8, -126, 127, -0x1.FEp127, 0x1.FEp127},
    [BERTH_F32] = {24, -126, 127, -FLT_MAX, FLT_MAX},
    [BERTH_F64] = {53, -1022, 1023, -DBL_MAX, DBL_MAX},
};

static int exponent_in(const struct type_facts *facts, real value)
{
    int exponent = value == 0 ? facts->least_exponent : ilogbl(value);
    return exponent < facts->least_exponent  ? facts->least_exponent
           : exponent > facts->most_exponent ? facts->most_exponent
                                             : exponent;
}

real number_ulp(berth_type type, real value)
{
    return ldexp(1, exponent_in(&type_facts[type], value) - type_facts[type].digits + 1);
}

real number_round(berth_type type, real value)
{
    if (type == BERTH_F64)
        return (double)value;
    double single = (float)value;
    if (type == BERTH_F32 || !isfinite(single))
        return single;
    double gap = (double)number_ulp(type, single), rounded = rint(single / gap) * gap;
    return fabs(rounded) > type_facts[type].most ? copysign(INFINITY, single) : rounded;
}

real number_wrap(berth_type type, uint64_t bits)
{
    return type == BERTH_BOOL  ? bits != 0
           : type == BERTH_U8  ? (uint8_t)bits
           : type == BERTH_I32 ? (int32_t)bits
                               : (int64_t)bits;
}

real number_cast(berth_type to, berth_type from, real value)
{
    if (is_float(to))
        return number_round(to, value);
    if (to == BERTH_BOOL)
        return value != 0;
    if (!is_float(from))
        return number_wrap(to, (uint64_t)(int64_t)value);
    return isnan(value) ? 0 : (real)(int64_t)fminl(fmaxl(value, type_facts[to].least), type_facts[to].most);
}

static real half_value(const struct type_facts *facts, uint16_t bits)
{
    int one = 1 << (facts->digits - 1), field = (bits & 0x7FFF) / one, fraction = bits % one;
    int exponent = facts->least_exponent + (field ? field - 1 : 0);
    double size = exponent <= facts->most_exponent ? ldexp(fraction + (field ? one : 0), exponent - facts->digits + 1)
                  : fraction                       ? NAN
                                                   : INFINITY;
    return bits & 0x8000 ? -size : size;
}

static uint16_t half_bits(const struct type_facts *facts, real value)
{
    if (isnan(value))
        return 0x7FFF;
    int one = 1 << (facts->digits - 1), exponent = exponent_in(facts, value);
    int steps = isinf(value) ? 2 * one : (int)ldexp(fabs((double)value), facts->digits - 1 - exponent);
    return (uint16_t)((signbit(value) ? 0x8000 : 0) + (exponent - facts->least_exponent) * one + steps);
}

real number_load(berth_type type, const void *elements, int64_t place)
{
    switch (type) {
    case BERTH_I32:
        return ((const int32_t *)elements)[place];
    case BERTH_I64:
        return ((const int64_t *)elements)[place];
    case BERTH_F16:
    case BERTH_BF16:
        return half_value(&type_facts[type], ((const uint16_t *)elements)[place]);
    case BERTH_F32:
        return ((const float *)elements)[place];
    case BERTH_F64:
        return ((const double *)elements)[place];
    default:
        return ((const uint8_t *)elements)[place];
    }
}

void number_store(berth_type type, void *elements, int64_t place, real value)
{
    switch (type) {
    case BERTH_I32:
        ((int32_t *)elements)[place] = (int32_t)value;
        break;
    case BERTH_I64:
        ((int64_t *)elements)[place] = (int64_t)value;
        break;
    case BERTH_F16:
    case BERTH_BF16:
        ((uint16_t *)elements)[place] = half_bits(&type_facts[type], value);
        break;
    case BERTH_F32:
        ((float *)elements)[place] = (float)value;
        break;
    case BERTH_F64:
        ((double *)elements)[place] = (double)value;
        break;
    default:
        ((uint8_t *)elements)[place] = (uint8_t)value;
    }
}

uint64_t splitmix(uint64_t key, uint64_t index)
{
    uint64_t state = key + 0x9E3779B97F4A7C15U * (index + 1);
    state ^= state >> 30;
    state *= 0xBF58476D1CE4E5B9U;
    state ^= state >> 27;
    state *= 0x94D049BB133111EBU;
    return state ^ state >> 31;
}

real fraction_at(berth_type type, uint64_t key, int64_t index)
{
    int digits = type_facts[type].digits;
    return ldexpl(splitmix(key, (uint64_t)index) >> (64 - digits), -digits);
}
