/* Arrays: a tensor of the library's, beside the values that it ought to have. They last until their case ends. */
#ifndef HARNESS_ARRAY_H
#define HARNESS_ARRAY_H

#include "run.h"

/* How a tensor lies in memory. All but the first are views inside a larger tensor, whose other elements are guards. */
enum layout {
    LAYOUT_PLAIN,
    LAYOUT_DENSE,
    LAYOUT_MISALIGNED, /* dense, and one element past an aligned address */
    LAYOUT_PITCHED,    /* each row starts at an aligned address */
    LAYOUT_PADDED,     /* three elements lie between the rows */
    LAYOUT_TRANSPOSED,
    LAYOUT_PITCHED_COLUMNS,
    LAYOUT_PERMUTED, /* the first axis moves fastest */
    LAYOUT_STEPPED,
    LAYOUT_REVERSED,
    LAYOUT_COUNT
};

enum array_kind {
    ARRAY_TENSOR,
    ARRAY_SCALAR,  /* from berth_scalar */
    ARRAY_INTEGER, /* from berth_integer */
};

enum {
    OPERANDS_MOST = 3
};

struct array {
    berth_tensor tensor;
    berth_type type;
    berth_shape shape;
    int64_t count;
    real *values; /* in C's order; not rounded, where the function has a tolerance */
    enum array_kind kind;
    enum layout layout;

    const char *function;                        /* what made it, which decides the tolerance */
    const struct array *operands[OPERANDS_MOST]; /* for messages */
    bool pointwise;                              /* each value comes from the operands' at the same place */
    bool either_zero;                            /* the sign of a zero is not promised */
    real *scales;                                /* for a sum and the like: what each value's error is relative to */
};

/* A shape as three lengths: before an axis, along it and after it. */
struct around {
    int64_t before, length, after;
};

int64_t shape_count(berth_shape shape);
bool same_shape(berth_shape a, berth_shape b);
berth_shape shape_of_both(berth_shape a, berth_shape b);
/* The place in an array of shape `from` that broadcasting repeats at `place` of shape `to`. */
int64_t shape_source(berth_shape from, berth_shape to, int64_t place);
int shape_axis(berth_shape shape, int axis);
/* Takes BERTH_ALL. */
struct around shape_around(berth_shape shape, int axis);
const char *shape_text(berth_shape shape);

/* Zeros, with no tensor yet. */
struct array *array_new(const char *function, berth_type type, berth_shape shape);
struct array *array_scalar(double value);
struct array *array_integer(int64_t value);
/* What a tensor holds now. On failure the case fails, and the array is empty. */
struct array *array_read(berth_tensor tensor);

/* Views of the tensor, with copies of the values. */
struct array *array_reshape(const struct array *x, berth_shape shape);
struct array *array_swap(const struct array *x, int first, int second);
struct array *array_slice(const struct array *x, int axis, int64_t start, int64_t end, int64_t step);
struct array *array_broadcast(const struct array *x, berth_shape shape);

/* ---- data.c ---- */

enum data {
    DATA_PLAIN,    /* of either sign and moderate size, with every digit in use */
    DATA_POSITIVE, /* likewise, so that the errors of a sum do not cancel */
    DATA_WHOLE,    /* a few small whole numbers: ties, and sums that are exact in any order */
    DATA_WILD,     /* of every size, and from the places where functions go wrong */
};

/* These three have no tensor yet. */
struct array *data_new(berth_type type, berth_shape shape, enum data data);
/* The type's ends, zeros, subnormals, infinities, NaN, and the edges of the other types. */
struct array *data_special(berth_type type);
/* Every `step`th number of a 16-bit type. */
struct array *data_every_half(berth_type type, int step);
/* Puts NaN and infinities at `count` random places of a floating array. */
struct array *data_spoil(struct array *x, int count);
/* A shape of this rank with at most `most` elements. */
berth_shape draw_shape(int rank, int64_t most);
enum layout draw_layout(void);

/* ---- layout.c ---- */

/* A view inside a larger tensor. */
struct guarded {
    berth_tensor whole, view;
    berth_type type;
    int64_t whole_count, count;
    int64_t *places;      /* of the view's elements in the whole */
    unsigned char *bytes; /* the whole, as it was made */
};

const char *layout_name(enum layout layout);
/* Gives the array a tensor with its values. The guards are NaN, or far from any plain integer. */
struct array *array_place(struct array *x, enum layout layout);
/* A view to assign to, full of noise or else of `contents`. */
struct guarded *guarded_new(berth_type type, berth_shape shape, enum layout layout, const real *contents);
/* The view's values, or NULL after failing the case: on an error, or where a guard has changed. */
real *guarded_read(const struct guarded *guarded, const char *what);

static inline struct array *input(berth_type type, berth_shape shape, enum data data, enum layout layout)
{
    return array_place(data_new(type, shape, data), layout);
}

#endif
