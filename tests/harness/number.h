/* Numbers of every type, held as long doubles, and rounded without the library's help. */
#ifndef HARNESS_NUMBER_H
#define HARNESS_NUMBER_H

#include "berth.h"

#include <stdbool.h>

/* It holds every i64 and every f64 exactly. */
typedef long double real;

#define COUNT(array) ((int)(sizeof(array) / sizeof(*(array))))
#define EACH_TYPE(type) for (berth_type type = BERTH_BOOL; (type) <= BERTH_F64; (type)++)
#define EACH_FLOAT(type) for (berth_type type = BERTH_F16; (type) <= BERTH_F64; (type)++)

struct type_facts {
    int digits, least_exponent, most_exponent; /* floats only; the exponents are those of normal numbers */
    real least, most;                          /* finite */
};
extern const struct type_facts type_facts[BERTH_F64 + 1];

static inline bool is_float(berth_type type)
{
    return type >= BERTH_F16;
}

static inline bool is_half(berth_type type)
{
    return type == BERTH_F16 || type == BERTH_BF16;
}

/* The type in which a floating type is worked on. */
static inline berth_type working_type(berth_type type)
{
    return is_half(type) ? BERTH_F32 : type;
}

/* The gap between the numbers of a floating type that lie around `value`. */
real number_ulp(berth_type type, real value);
/* The nearest number of a floating type; to a half by way of f32. */
real number_round(berth_type type, real value);
/* The low bits, as an integer type reads them. */
real number_wrap(berth_type type, uint64_t bits);
real number_cast(berth_type to, berth_type from, real value);

/* Element `place` of memory. What is stored must be a number of the type. */
real number_load(berth_type type, const void *elements, int64_t place);
void number_store(berth_type type, void *elements, int64_t place, real value);

/* Word `index` of the SplitMix64 sequence from `key` (Steele, Lea and Flood, 2014). */
uint64_t splitmix(uint64_t key, uint64_t index);
/* As many of that word's top bits as a floating type holds, as a fraction below 1. */
real fraction_at(berth_type type, uint64_t key, int64_t index);

#endif
