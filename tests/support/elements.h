/* Elements in the host's memory, as doubles. */
#ifndef BERTH_TESTS_ELEMENTS_H
#define BERTH_TESTS_ELEMENTS_H

#include "runtime/program.h"

static inline void set_element(void *elements, berth_type type, int64_t at, double value)
{
    if (type == BERTH_F64)
        ((double *)elements)[at] = value;
    else if (type == BERTH_F32)
        ((float *)elements)[at] = (float)value;
    else if (type_is_half(type))
        ((uint16_t *)elements)[at] = (type == BERTH_F16 ? f16_round : bf16_round)((float)value);
    else if (type == BERTH_I64)
        ((int64_t *)elements)[at] = (int64_t)value;
    else if (type == BERTH_I32)
        ((int32_t *)elements)[at] = (int32_t)value;
    else
        ((uint8_t *)elements)[at] = (uint8_t)(int32_t)value;
}

static inline double real_element(const void *elements, berth_type type, int64_t at)
{
    if (type_is_half(type))
        return (type == BERTH_F16 ? f16_widen : bf16_widen)(((const uint16_t *)elements)[at]);
    return type == BERTH_F32 ? ((const float *)elements)[at] : ((const double *)elements)[at];
}

#endif
