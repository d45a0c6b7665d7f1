/* The loops for AVX-512. cmake/cpu.cmake has this file's flags. */
#if defined(__x86_64__)
#define VECTOR_LOOPS avx512_loops
#define VECTOR_BYTES 64
#define PATCH_VECTORS 4

#include "runtime/cpu/vector/loops.h"
#endif
