/* Kernels' names, made readable, and what a name says of a kernel's work. */
#ifndef BERTH_STATS_NAMES_H
#define BERTH_STATS_NAMES_H

#include "base/text.h"

/* The most columns that a short name takes, before any number that tells it from another. */
#define SHORT_NAME_WIDTH 47

enum family {
    FAMILY_PRODUCT,
    FAMILY_CONVOLUTION,
    FAMILY_ATTENTION,
    FAMILY_ELEMENTWISE,
    FAMILY_REDUCTION,
    FAMILY_NORMALISATION,
    FAMILY_MOVEMENT,
    FAMILY_COMMUNICATION,
    FAMILY_OTHER,
    FAMILY_COUNT,
};

extern const struct family_name {
    const char *id, *words;
} kernel_families[FAMILY_COUNT];

/* How a matrix product or a convolution multiplies. */
enum arithmetic {
    ARITHMETIC_OTHER, /* or its name does not say */
    ARITHMETIC_F32,
    ARITHMETIC_TF32,
};

struct kernel_name {
    const char *full;  /* demangled, or the symbol where it cannot be; any bytes */
    const char *brief; /* printable ASCII, within SHORT_NAME_WIDTH */
    enum family family;
    enum arithmetic arithmetic;
};

struct kernel_name kernel_name_of(struct arena *arena, const char *symbol);

/* The parts of kernel_name_of. `essence` is the name without its parameters and the templates' machinery. */
enum family family_of(struct arena *arena, const char *essence);
enum arithmetic arithmetic_of(struct arena *arena, const char *essence);

#endif
