/* Arithmetic for cutting work into pieces. */
#ifndef BERTH_RUNTIME_COUNTS_H
#define BERTH_RUNTIME_COUNTS_H

#include <stdint.h>

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t length, int64_t piece)
{
    return (length + piece - 1) / piece;
}

static inline int64_t rounded_up(int64_t length, int64_t grain)
{
    return divide_up(length, grain) * grain;
}

/* The length of a piece, where `length` is cut evenly into the fewest of about `most`, at multiples of `grain`. */
static inline int64_t even_piece(int64_t length, int64_t most, int64_t grain)
{
    return least(length, rounded_up(divide_up(length, divide_up(length, most)), grain));
}

#endif
