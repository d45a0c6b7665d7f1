/* What the parts of loops.h share. The file that includes it gives VECTOR_BYTES. */
#ifndef BERTH_RUNTIME_CPU_VECTOR_LANES_H
#define BERTH_RUNTIME_CPU_VECTOR_LANES_H

#include "runtime/cpu/vector/vector.h"

#include <math.h>

/* One word each, so that macros can make names of them. */
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;

#define IS_NAN(T, x) IS_NAN_##T(x)
#define IS_NAN_i32(x) 0
#define IS_NAN_i64(x) 0
#define IS_NAN_f32(x) ((x) != (x))
#define IS_NAN_f64(x) ((x) != (x))

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A loop in which no turn reads what another wrote. Unlike `restrict`, that allows work in place. Clang needs no such
 * promise: it compares the addresses. */
#if defined(__clang__)
#define EACH_LANE(i, count) for (size_t(i) = 0; (i) < (count); (i)++)
#else
#define EACH_LANE(i, count) _Pragma("GCC ivdep") for (size_t(i) = 0; (i) < (count); (i)++)
#endif

#define EACH_UNROLLED(i, count) _Pragma("GCC unroll 16") for (int(i) = 0; (i) < (count); (i)++)

#endif
