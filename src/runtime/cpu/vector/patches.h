/* The product's innermost loop: PATCH_ROWS rows of up to PATCH_VECTORS vectors, in registers. A part of loops.h. */
#ifndef BERTH_RUNTIME_CPU_VECTOR_PATCHES_H
#define BERTH_RUNTIME_CPU_VECTOR_PATCHES_H

#include "runtime/cpu/vector/lanes.h"

#if defined(__AVX512F__) && VECTOR_BYTES == 64
#include <immintrin.h>
#define MULTIPLY_ADD_f32(a, b, c) _mm512_fmadd_ps(_mm512_set1_ps(a), b, c)
#define MULTIPLY_ADD_f64(a, b, c) _mm512_fmadd_pd(_mm512_set1_pd(a), b, c)
#elif defined(__FMA__) && VECTOR_BYTES == 32
#include <immintrin.h>
#define MULTIPLY_ADD_f32(a, b, c) _mm256_fmadd_ps(_mm256_set1_ps(a), b, c)
#define MULTIPLY_ADD_f64(a, b, c) _mm256_fmadd_pd(_mm256_set1_pd(a), b, c)
#elif defined(__aarch64__)
#include <arm_neon.h>
#define MULTIPLY_ADD_f32(a, b, c) vfmaq_n_f32(c, b, a)
#define MULTIPLY_ADD_f64(a, b, c) vfmaq_n_f64(c, b, a)
#else
#define MULTIPLY_ADD_f32(a, b, c) ((a) * (b) + (c))
#define MULTIPLY_ADD_f64(a, b, c) ((a) * (b) + (c))
#endif

/* Left to itself, GCC loads all of a step's factors first, and then lacks the registers for the sums. */
#if defined(__x86_64__) && defined(__OPTIMIZE__)
#define FINISH_NOW(sum) __asm__ volatile("" : "+v"(sum))
#else
#define FINISH_NOW(sum)
#endif

#define EACH_TERM(k, count) _Pragma("GCC unroll 2") for (i64 k = 0; (k) < (count); (k)++)

_Static_assert(PATCH_VECTORS <= PATCH_MOST_BYTES / VECTOR_BYTES, "a patch is wider than the room for it");

/* `vectors` is a constant. Rows past the patch's last repeat it, and are not stored. */
#define PATCHES(T)                                                                                  \
    typedef T T##_vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias)); \
    enum {                                                                                          \
        T##_LANES = VECTOR_BYTES / sizeof(T)                                                        \
    };                                                                                              \
    static void store_partly_##T(const struct patch *patch, const void *sums)                       \
    {                                                                                               \
        for (i64 i = 0; i < patch->rows; i++)                                                       \
            for (i64 j = 0; j < patch->columns; j++) {                                              \
                T sum = ((const T *)sums)[i * PATCH_VECTORS * T##_LANES + j];                       \
                i64 at = i * patch->c_row + j;                                                      \
                ((T *)patch->c)[at] = patch->adds ? sum + ((T *)patch->c)[at] : sum;                \
            }                                                                                       \
    }                                                                                               \
    ALWAYS_INLINE void multiply_vectors_##T(const struct patch *given, int vectors)                 \
    {                                                                                               \
        const struct patch patch = *given;                                                          \
        const T *a[PATCH_ROWS];                                                                     \
        T##_vector sums[PATCH_ROWS][PATCH_VECTORS], spare[PATCH_ROWS][PATCH_VECTORS];               \
        EACH_UNROLLED (i, PATCH_ROWS) {                                                             \
            a[i] = (const T *)patch.a + (i < patch.rows ? i : patch.rows - 1) * patch.a_row;        \
            EACH_UNROLLED (j, vectors)                                                              \
                sums[i][j] = (T##_vector){0};                                                       \
        }                                                                                           \
        EACH_TERM (k, patch.inner) {                                                                \
            const T##_vector *b = (const T##_vector *)((const T *)patch.b + k * patch.b_row);       \
            EACH_UNROLLED (i, PATCH_ROWS)                                                           \
                EACH_UNROLLED (j, vectors) {                                                        \
                    sums[i][j] = MULTIPLY_ADD_##T(a[i][k], b[j], sums[i][j]);                       \
                    FINISH_NOW(sums[i][j]);                                                         \
                }                                                                                   \
        }                                                                                           \
        bool whole = patch.columns == vectors * T##_LANES;                                          \
        EACH_UNROLLED (i, PATCH_ROWS) {                                                             \
            if (i >= patch.rows)                                                                    \
                break;                                                                              \
            T##_vector *c = whole ? (T##_vector *)((T *)patch.c + i * patch.c_row) : spare[i];      \
            EACH_UNROLLED (j, vectors) {                                                            \
                if (whole && patch.adds)                                                            \
                    sums[i][j] += c[j];                                                             \
                c[j] = sums[i][j];                                                                  \
            }                                                                                       \
        }                                                                                           \
        if (!whole)                                                                                 \
            store_partly_##T(given, spare);                                                         \
    }                                                                                               \
    static void multiply_patch_##T(const struct patch *patch)                                       \
    {                                                                                               \
        if (patch->columns <= T##_LANES)                                                            \
            multiply_vectors_##T(patch, 1);                                                         \
        else if (PATCH_VECTORS > 2 && patch->columns <= PATCH_VECTORS / 2 * T##_LANES)              \
            multiply_vectors_##T(patch, PATCH_VECTORS / 2);                                         \
        else                                                                                        \
            multiply_vectors_##T(patch, PATCH_VECTORS);                                             \
    }

PATCHES(f32)
PATCHES(f64)

#endif
