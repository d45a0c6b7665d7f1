/* The loops, with the instructions that every processor of the architecture has. */
#define VECTOR_LOOPS baseline_loops
#define VECTOR_BYTES 16

#if defined(__aarch64__)
#define PATCH_VECTORS 4
#else
#define PATCH_VECTORS 2
#endif

#include "runtime/cpu/vector/loops.h"
