/* Elementary functions. A part of loops.h. */
#ifndef BERTH_RUNTIME_CPU_VECTOR_FUNCTIONS_H
#define BERTH_RUNTIME_CPU_VECTOR_FUNCTIONS_H

#include "runtime/cpu/vector/lanes.h"

static inline f64 f64_sigmoid(f64 x)
{
    f64 small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

#endif
