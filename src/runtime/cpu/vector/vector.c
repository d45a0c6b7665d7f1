/* Which vector instructions this processor has. It is asked directly: the command starts in a way that runs no ifunc
 * resolver. */
#include "runtime/cpu/vector/vector.h"

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

const struct vector_loops *vector_loops_at(enum vector_level level)
{
    static const struct {
        const struct vector_loops *loops;
        unsigned features, registers; /* in leaf 7 of CPUID, and those that the system must save, in XCR0 */
    } levels[] = {
        [VECTOR_AVX2] = {&avx2_loops, bit_AVX2, 0x06},
        [VECTOR_AVX512] = {&avx512_loops, bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL, 0xE6},
    };
    if (level == VECTOR_BASELINE)
        return &baseline_loops;
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return NULL;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, levels[level].features))
        return NULL;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return has_all(a, levels[level].registers) ? levels[level].loops : NULL;
}
#else
const struct vector_loops *vector_loops_at(enum vector_level level)
{
    return level == VECTOR_BASELINE ? &baseline_loops : NULL;
}
#endif

const struct vector_loops *vector_loops_best(void)
{
    const struct vector_loops *loops = NULL;
    for (int level = VECTOR_LEVELS - 1; !loops; level--)
        loops = vector_loops_at((enum vector_level)level);
    return loops;
}
