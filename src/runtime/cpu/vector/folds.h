/* The loops of the reductions. A part of loops.h. */
#ifndef BERTH_RUNTIME_CPU_VECTOR_FOLDS_H
#define BERTH_RUNTIME_CPU_VECTOR_FOLDS_H

#include "runtime/cpu/vector/lanes.h"

/* A line is summed as this many interleaved sums, at every level. */
enum {
    SUM_LANES = 16
};

#define FOLD_LOOP(name)                                                                         \
    static void name(size_t lines, size_t width, const void *restrict x, void *restrict totals, \
                     __attribute__((unused)) i64 *restrict places, __attribute__((unused)) i64 first)

/* The lanes are vectors of the level's own width, which stay in registers. */
#define SUMS(T, Total)                                                                 \
    static Total sum_of_##T(const T *values, size_t count)                             \
    {                                                                                  \
        enum {                                                                         \
            WIDTH = VECTOR_BYTES / sizeof(Total)                                       \
        };                                                                             \
        typedef Total vector __attribute__((vector_size(VECTOR_BYTES)));               \
        vector sums[SUM_LANES / WIDTH];                                                \
        EACH_UNROLLED (j, SUM_LANES / WIDTH)                                           \
            sums[j] = (vector){0};                                                     \
        size_t i = 0;                                                                  \
        for (; i + SUM_LANES <= count; i += SUM_LANES)                                 \
            EACH_UNROLLED (j, SUM_LANES / WIDTH) {                                     \
                vector terms = {0};                                                    \
                EACH_UNROLLED (k, WIDTH)                                               \
                    terms[k] = (Total)values[i + j * WIDTH + k];                       \
                sums[j] += terms;                                                      \
            }                                                                          \
        Total lanes[SUM_LANES], rest = 0;                                              \
        memcpy(lanes, sums, sizeof(lanes));                                            \
        for (; i < count; i++)                                                         \
            rest += (Total)values[i];                                                  \
        EACH_UNROLLED (j, 4)                                                           \
            lanes[j] = (lanes[j] + lanes[j + 4]) + (lanes[j + 8] + lanes[j + 12]);     \
        return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]) + rest;                   \
    }                                                                                  \
    FOLD_LOOP(sum_lines_##T)                                                           \
    {                                                                                  \
        for (size_t line = 0; line < lines; line++)                                    \
            ((Total *)totals)[line] += sum_of_##T((const T *)x + line * width, width); \
    }                                                                                  \
    FOLD_LOOP(sum_columns_##T)                                                         \
    {                                                                                  \
        for (size_t line = 0; line < lines; line++)                                    \
            for (size_t i = 0; i < width; i++)                                         \
                ((Total *)totals)[i] += (Total)((const T *)x)[line * width + i];       \
    }

SUMS(i64, u64)
SUMS(f32, f64)
SUMS(f64, f64)

/* A compiler vectorises the search for the greatest integer, but not for the greatest float. So a value is given a
 * rank, an integer in the same order, which puts each NaN beyond one of the infinities. */
#define RANGES(T, Rank, RANK_MAX, FLIPPED)                                                                  \
    struct range_##T {                                                                                      \
        T min, max;                                                                                         \
    };                                                                                                      \
    ALWAYS_INLINE Rank flip_##T(Rank bits)                                                                  \
    {                                                                                                       \
        return bits ^ (bits >> (8 * sizeof(bits) - 1) & (FLIPPED));                                         \
    }                                                                                                       \
    ALWAYS_INLINE struct range_##T range_of_##T(const T *values, size_t count) {                            \
        Rank low = (RANK_MAX), high = ~low;                                                                 \
        for (size_t i = 0; i < count; i++) {                                                                \
            Rank bits;                                                                                      \
            memcpy(&bits, values + i, sizeof(bits));                                                        \
            Rank rank = flip_##T(bits);                                                                     \
            low = rank < low ? rank : low;                                                                  \
            high = rank > high ? rank : high;                                                               \
        }                                                                                                   \
        struct range_##T range;                                                                             \
        Rank ends[] = {flip_##T(low), flip_##T(high)};                                                      \
        memcpy(&range, ends, sizeof(range));                                                                \
        range.min = IS_NAN(T, range.max) ? range.max : range.min;                                           \
        range.max = IS_NAN(T, range.min) ? range.min : range.max;                                           \
        return range;                                                                                       \
    } /* It does not stop early, so that it is vectorised. Where there is a NaN, that is what is wanted. */ \
    static Rank place_of_##T(const T *values, Rank count, T wanted)                                         \
    {                                                                                                       \
        Rank found = (RANK_MAX);                                                                            \
        for (Rank i = 0; i < count; i++) {                                                                  \
            Rank hit = (values[i] == wanted) | IS_NAN(T, values[i]);                                        \
            Rank place = i | ((hit - 1) & (RANK_MAX));                                                      \
            found = place < found ? place : found;                                                          \
        }                                                                                                   \
        return found;                                                                                       \
    }                                                                                                       \
    EXTREMES(max, T, Rank, ABOVE)                                                                           \
    EXTREMES(min, T, Rank, BELOW)

#define ABOVE(a, b) ((a) > (b))
#define BELOW(a, b) ((a) < (b))
#define WINS(T, BEYOND, value, best) (BEYOND(value, best) | (IS_NAN(T, value) & !IS_NAN(T, best)))

#define EXTREMES(name, T, Rank, BEYOND)                                                     \
    FOLD_LOOP(name##_lines_##T)                                                             \
    {                                                                                       \
        for (size_t line = 0; line < lines; line++) {                                       \
            const T *values = (const T *)x + line * width;                                  \
            T value = range_of_##T(values, width).name, best = ((T *)totals)[line];         \
            if (!WINS(T, BEYOND, value, best))                                              \
                continue;                                                                   \
            ((T *)totals)[line] = value;                                                    \
            if (places)                                                                     \
                places[line] = first + place_of_##T(values, (Rank)width, value);            \
        }                                                                                   \
    }                                                                                       \
    FOLD_LOOP(name##_columns_##T)                                                           \
    {                                                                                       \
        for (size_t line = 0; line < lines; line++)                                         \
            for (size_t i = 0; i < width; i++) {                                            \
                T value = ((const T *)x)[line * width + i], best = ((T *)totals)[i];        \
                ((T *)totals)[i] = (BEYOND(value, best) | IS_NAN(T, value)) ? value : best; \
            }                                                                               \
    }                                                                                       \
    FOLD_LOOP(arg##name##_columns_##T)                                                      \
    {                                                                                       \
        for (size_t line = 0; line < lines; line++)                                         \
            for (size_t i = 0; i < width; i++) {                                            \
                T value = ((const T *)x)[line * width + i], best = ((T *)totals)[i];        \
                i64 wins = -(i64)WINS(T, BEYOND, value, best);                              \
                ((T *)totals)[i] = (BEYOND(value, best) | IS_NAN(T, value)) ? value : best; \
                places[i] = ((first + (i64)line) & wins) | (places[i] & ~wins);             \
            }                                                                               \
    }

/* The bits of a negative float run the wrong way. */
RANGES(i32, i32, INT32_MAX, 0)
RANGES(i64, i64, INT64_MAX, 0)
RANGES(f32, i32, INT32_MAX, INT32_MAX)
RANGES(f64, i64, INT64_MAX, INT64_MAX)

#endif
