/* What the tests of the CPU back end share. */
#ifndef BERTH_TESTS_UNIT_TEST_CPU_H
#define BERTH_TESTS_UNIT_TEST_CPU_H

#include "runtime/cpu/state.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Each level that this processor has. */
#define EACH_LEVEL(level)                                    \
    for (int(level) = 0; (level) < VECTOR_LEVELS; (level)++) \
        if (vector_loops_at((enum vector_level)(level)))

static inline struct device *open_cpu(int level, int threads, bool libraries)
{
    struct device *device = NULL;
    struct device_options options = {.threads = threads, .libraries = libraries};
    assert_int_equal(device_open(&cpu_backend, 0, &options, &device), BERTH_OK);
    ((struct cpu_state *)device->state)->loops = vector_loops_at((enum vector_level)level);
    return device;
}

/* The same numbers in every run. */
static inline uint64_t next_word(void)
{
    static uint64_t index;
    return random_word(1, index++);
}

static inline int pick(int count)
{
    return (int)(next_word() % (uint64_t)count);
}

/* A long double holds a value of any type. */
static inline long double read_element(berth_type type, const void *elements, int64_t i)
{
    switch (type) {
    case BERTH_BOOL:
        return ((const uint8_t *)elements)[i] != 0;
    case BERTH_U8:
        return ((const uint8_t *)elements)[i];
    case BERTH_I32:
        return ((const int32_t *)elements)[i];
    case BERTH_I64:
        return ((const int64_t *)elements)[i];
    case BERTH_F16:
        return f16_widen(((const uint16_t *)elements)[i]);
    case BERTH_BF16:
        return bf16_widen(((const uint16_t *)elements)[i]);
    case BERTH_F32:
        return ((const float *)elements)[i];
    default:
        return ((const double *)elements)[i];
    }
}

/* For an integer type, the value is whole and fits an i64. It wraps. */
static inline void write_element(berth_type type, void *elements, int64_t i, long double value)
{
    if (type == BERTH_BOOL || type == BERTH_U8)
        ((uint8_t *)elements)[i] = type == BERTH_BOOL ? value != 0 : (uint8_t)(int64_t)value;
    else if (type == BERTH_I32)
        ((int32_t *)elements)[i] = (int32_t)(int64_t)value;
    else if (type == BERTH_I64)
        ((int64_t *)elements)[i] = (int64_t)value;
    else if (type_is_half(type))
        ((uint16_t *)elements)[i] = type == BERTH_F16 ? f16_round((float)value) : bf16_round((float)value);
    else if (type == BERTH_F32)
        ((float *)elements)[i] = (float)value;
    else
        ((double *)elements)[i] = (double)value;
}

static inline long double rounded(berth_type type, long double value)
{
    union {
        union scalar scalar;
        uint16_t half;
    } element = {.scalar.i64 = 0};
    write_element(type, &element, 0, value);
    return read_element(type, &element, 0);
}

static inline bool same_value(long double a, long double b)
{
    return a == b || (isnan(a) && isnan(b));
}

#endif
