/* The inner loops of the CPU back end. They are written once, and compiled for each level of vector instructions.
 *
 * No loop's order of work depends on the level. Levels give different bits only where one has no fused multiply-add.
 */
#ifndef BERTH_RUNTIME_CPU_VECTOR_VECTOR_H
#define BERTH_RUNTIME_CPU_VECTOR_VECTOR_H

#include "runtime/program.h"

enum vector_level {
    VECTOR_BASELINE, /* SSE2, or NEON */
    VECTOR_AVX2,     /* with FMA and F16C */
    VECTOR_AVX512,   /* F, DQ, BW and VL */
    VECTOR_LEVELS
};

enum {
    TYPES = TYPE_LAST + 1,
    SIZES = 8 + 1,
    REDUCTIONS = OP_COUNT - OP_SUM,
    CACHE_LINE = 64,
    PATCH_ROWS = 6,
    PATCH_MOST_BYTES = 256, /* of a row, at any level */
};

/* to[i] = f(a[i], b[i], c[i]). `to` overlaps no input, unless it is that input exactly. */
typedef void map_loop(size_t count, void *to, const void *a, const void *b, const void *c);

/* Elements in two dimensions, with the strides from line to line and along a line. */
struct block {
    int64_t lines, width;
    int64_t to_line, to_step, from_line, from_step;
};
typedef void copy_loop(void *to, const void *from, struct block block);

/* Folds dense lines of `x` into `totals`: each line into one total, or each column. An f32 sum has f64 totals. Argmax
 * and argmin keep the extremes there, and their places, which count from `first`, in `places`. */
typedef void fold_loop(size_t lines, size_t width, const void *x, void *totals, int64_t *places, int64_t first);

/* A few rows and columns of a product, which are summed in registers. Strides count elements. */
struct patch {
    const void *a, *b; /* their rows are dense, and one of `b` can be read to the end of its last vector */
    void *c;
    int64_t a_row, b_row, c_row;
    int64_t rows, inner, columns;
    bool adds; /* to what `c` holds */
};

struct product_loops {
    void (*multiply)(const struct patch *patch);
    int columns; /* the most in a patch */
};

struct vector_loops {
    map_loop *maps[OP_COUNT][TYPES];        /* by the working type of the last input; RANDOM by its own type */
    map_loop *maps_by_one[OP_COUNT][TYPES]; /* a few of those, where `b` is a single value */
    map_loop *casts[TYPES][TYPES];          /* from a working type, to one or to bool; from a float to u8 too */
    map_loop *widen[TYPES], *narrow[TYPES]; /* between a type and its working type, where they differ */
    map_loop *gather[SIZES];                /* to[i] = b[a[i]] */
    copy_loop *copy[SIZES];
    fold_loop *fold_lines[REDUCTIONS][TYPES], *fold_columns[REDUCTIONS][TYPES];
    struct product_loops f32, f64;
};

extern const struct vector_loops baseline_loops, avx2_loops, avx512_loops;

/* NULL where the processor, or the system, lacks the level. */
const struct vector_loops *vector_loops_at(enum vector_level level);
const struct vector_loops *vector_loops_best(void);

#endif
