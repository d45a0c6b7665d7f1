/* The loops for AVX2. cmake/cpu.cmake has this file's flags. */
#if defined(__x86_64__)
#define VECTOR_LOOPS avx2_loops
#define VECTOR_BYTES 32
#define PATCH_VECTORS 2

#include "runtime/cpu/vector/loops.h"
#endif
