/* The types of elements, and how the 16-bit floats are rounded. */
#ifndef BERTH_RUNTIME_TYPES_H
#define BERTH_RUNTIME_TYPES_H

#include "berth.h"

#include <stdbool.h>
#include <string.h>

enum {
    TYPE_LAST = BERTH_F64
};

static inline size_t type_size(berth_type type)
{
    static const unsigned char sizes[] = {
        [BERTH_BOOL] = 1, [BERTH_U8] = 1,   [BERTH_I32] = 4, [BERTH_I64] = 8,
        [BERTH_F16] = 2,  [BERTH_BF16] = 2, [BERTH_F32] = 4, [BERTH_F64] = 8,
    };
    return sizes[type];
}

static inline bool type_is_float(berth_type type)
{
    return type >= BERTH_F16;
}

static inline bool type_is_half(berth_type type)
{
    return type == BERTH_F16 || type == BERTH_BF16;
}

/* The type in which values of `type` are held while they are worked on: i32, i64, f32 or f64. */
static inline berth_type type_working(berth_type type)
{
    return type_is_half(type) ? BERTH_F32 : type < BERTH_I32 ? BERTH_I32 : type;
}

static inline uint32_t f32_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

static inline float f32_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

static inline float bf16_widen(uint16_t half)
{
    return f32_from_bits((uint32_t)half << 16);
}

/* To nearest, and of two as near the even one. */
static inline uint16_t bf16_round(float value)
{
    uint32_t bits = f32_bits(value);
    return (uint16_t)((bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static inline float f16_widen(uint16_t half)
{
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, size = half & 0x7FFFU;
    uint32_t bits = size >= 0x7C00   ? size << 13 | 0x7F800000
                    : size >= 0x0400 ? (size << 13) + (112U << 23)
                                     : f32_bits((float)(int32_t)size * 0x1p-24F);
    return f32_from_bits(sign | bits);
}

static inline uint16_t f16_round(float value)
{
    uint32_t sign = f32_bits(value) >> 16 & 0x8000, size = f32_bits(value) & 0x7FFFFFFF;
    /* Below 2^-14, adding a half leaves the subnormal's bits, rounded, at the bottom. */
    uint32_t bits = size > 0x7F800000    ? 0x7FFF
                    : size >= 143U << 23 ? 0x7C00
                    : size >= 113U << 23 ? (size - (112U << 23) + 0xFFF + (size >> 13 & 1)) >> 13
                                         : f32_bits(f32_from_bits(size) + 0.5F) - f32_bits(0.5F);
    return (uint16_t)(sign | bits);
}

#endif
