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

#define SUMS(T, Total)                                                                                             \
    FOLD_LOOP(sum_lines_##T)                                                                                       \
    {                                                                                                              \
        for (size_t line = 0; line < lines; line++) {                                                              \
            const T *values = (const T *)x + line * width;                                                         \
            Total lanes[SUM_LANES] = {0}, rest = 0;                                                                \
            size_t i = 0;                                                                                          \
            for (; i + SUM_LANES <= width; i += SUM_LANES)                                                         \
                _Pragma("GCC unroll 1") for (size_t j = 0; j < SUM_LANES; j++) lanes[j] += (Total)values[i + j];   \
            for (; i < width; i++)                                                                                 \
                rest += (Total)values[i];                                                                          \
            _Pragma("GCC unroll 4") for (size_t half = SUM_LANES / 2; half > 0;                                    \
                                         half /= 2) for (size_t j = 0; j < half; j++) lanes[j] += lanes[j + half]; \
            ((Total *)totals)[line] += lanes[0] + rest;                                                            \
        }                                                                                                          \
    }                                                                                                              \
    FOLD_LOOP(sum_columns_##T)                                                                                     \
    {                                                                                                              \
        for (size_t line = 0; line < lines; line++)                                                                \
            for (size_t i = 0; i < width; i++)                                                                     \
                ((Total *)totals)[i] += (Total)((const T *)x)[line * width + i];                                   \
    }

SUMS(i64, u64)
SUMS(f32, f64)
SUMS(f64, f64)

/* A compiler vectorises the search for the greatest integer, but not for the greatest float. So a value is given a
 * rank: an integer in the same order, and `nan` for NaN. The bits of a negative float run the wrong way. */
#define FLOAT_RANKS(T, Rank, RANK_MAX)                \
    ALWAYS_INLINE Rank rank_of_##T(T value, Rank nan) \
    {                                                 \
        Rank bits;                                    \
        memcpy(&bits, &value, sizeof(bits));          \
        bits ^= bits < 0 ? (RANK_MAX) : 0;            \
        return IS_NAN(T, value) ? nan : bits;         \
    }                                                 \
    ALWAYS_INLINE T T##_of_rank(Rank rank)            \
    {                                                 \
        T value;                                      \
        rank ^= rank < 0 ? (RANK_MAX) : 0;            \
        memcpy(&value, &rank, sizeof(value));         \
        return value;                                 \
    }

FLOAT_RANKS(f32, i32, INT32_MAX)
FLOAT_RANKS(f64, i64, INT64_MAX)
#define rank_of_i32(value, nan) (value)
#define rank_of_i64(value, nan) (value)
#define i32_of_rank(rank) (rank)
#define i64_of_rank(rank) (rank)

#define ABOVE(a, b) ((a) > (b))
#define BELOW(a, b) ((a) < (b))
#define WINS(T, BEYOND, value, best) (BEYOND(value, best) | (IS_NAN(T, value) & !IS_NAN(T, best)))

/* `END` is the rank that is beyond all others, and its complement the one that is beyond none. */
#define EXTREMES(name, T, Rank, BEYOND, END)                                              \
    static T name##_of_##T(const T *values, size_t count)                                 \
    {                                                                                     \
        Rank best = ~(END);                                                               \
        for (size_t i = 0; i < count; i++) {                                              \
            Rank rank = rank_of_##T(values[i], END);                                      \
            best = BEYOND(rank, best) ? rank : best;                                      \
        }                                                                                 \
        return T##_of_rank(best);                                                         \
    }                                                                                     \
    FOLD_LOOP(name##_lines_##T)                                                           \
    {                                                                                     \
        for (size_t line = 0; line < lines; line++) {                                     \
            const T *values = (const T *)x + line * width;                                \
            T value = name##_of_##T(values, width), best = ((T *)totals)[line];           \
            if (!WINS(T, BEYOND, value, best))                                            \
                continue;                                                                 \
            ((T *)totals)[line] = value;                                                  \
            if (places)                                                                   \
                places[line] = first + place_of_##T(values, (Rank)width, value);          \
        }                                                                                 \
    }                                                                                     \
    FOLD_LOOP(name##_columns_##T)                                                         \
    {                                                                                     \
        for (size_t line = 0; line < lines; line++)                                       \
            for (size_t i = 0; i < width; i++) {                                          \
                T value = ((const T *)x)[line * width + i], best = ((T *)totals)[i];      \
                ((T *)totals)[i] = BEYOND(value, best) | IS_NAN(T, value) ? value : best; \
            }                                                                             \
    }                                                                                     \
    FOLD_LOOP(arg##name##_columns_##T)                                                    \
    {                                                                                     \
        for (size_t line = 0; line < lines; line++)                                       \
            for (size_t i = 0; i < width; i++) {                                          \
                T value = ((const T *)x)[line * width + i], best = ((T *)totals)[i];      \
                i64 wins = -(i64)WINS(T, BEYOND, value, best);                            \
                ((T *)totals)[i] = BEYOND(value, best) | IS_NAN(T, value) ? value : best; \
                places[i] = ((first + (i64)line) & wins) | (places[i] & ~wins);           \
            }                                                                             \
    }

/* The search for a place does not stop early, so that it is vectorised. It is given a NaN wherever there is one. */
#define SEARCHES(T, Rank, RANK_MIN, RANK_MAX)                        \
    static Rank place_of_##T(const T *values, Rank count, T wanted)  \
    {                                                                \
        Rank found = RANK_MAX;                                       \
        for (Rank i = 0; i < count; i++) {                           \
            Rank hit = (values[i] == wanted) | IS_NAN(T, values[i]); \
            Rank place = i | ((hit - 1) & (RANK_MAX));               \
            found = place < found ? place : found;                   \
        }                                                            \
        return found;                                                \
    }                                                                \
    EXTREMES(max, T, Rank, ABOVE, RANK_MAX)                          \
    EXTREMES(min, T, Rank, BELOW, RANK_MIN)

SEARCHES(i32, i32, INT32_MIN, INT32_MAX)
SEARCHES(i64, i64, INT64_MIN, INT64_MAX)
SEARCHES(f32, i32, INT32_MIN, INT32_MAX)
SEARCHES(f64, i64, INT64_MIN, INT64_MAX)

#endif
