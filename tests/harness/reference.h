/* The plain reference. Each function calls the library for the result's tensor, and works out its values itself. */
#ifndef HARNESS_REFERENCE_H
#define HARNESS_REFERENCE_H

#include "array.h"

/* ---- reference_operators.c ---- */

enum operation {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    POW,
    QUOTIENT,
    REMAINDER,
    MINIMUM,
    MAXIMUM,
    EQUAL,
    NOT_EQUAL,
    LESS,
    LESS_EQUAL,
    GREATER,
    GREATER_EQUAL,
    AND,
    OR,
    NOT,
    NEGATE,
    ABS,
    RELU,
    FLOOR,
    CEIL,
    ROUND,
    SQRT,
    RSQRT,
    EXP,
    EXPM1,
    LOG,
    LOG1P,
    TANH,
    SIGMOID,
    ERF,
    SIN,
    COS,
    OPERATION_COUNT,
    FIRST_UNARY = NOT,
};

const char *operator_name(enum operation operation);
bool operation_compares(enum operation operation);
/* Whether the operation is defined for these operands. `b` is NULL for a unary one, here and below. */
bool operation_takes(enum operation operation, const struct array *a, const struct array *b);
berth_tensor operation_call(enum operation operation, berth_tensor a, berth_tensor b);
struct array *apply(enum operation operation, const struct array *a, const struct array *b);
struct array *apply_select(const struct array *condition, const struct array *a, const struct array *b);
struct array *apply_cast(const struct array *x, berth_type type);
berth_type wider_type(berth_type a, berth_type b);

/* ---- reference_axes.c ---- */

enum reduction {
    SUM,
    MEAN,
    MAX,
    MIN,
    ARGMAX,
    ARGMIN,
    REDUCTION_COUNT
};

const char *reduction_name(enum reduction reduction);
berth_tensor reduction_call(enum reduction reduction, berth_tensor x, int axis);
struct array *apply_reduction(enum reduction reduction, const struct array *x, int axis);

enum row_function {
    SOFTMAX,
    LOG_SOFTMAX,
    LAYER_NORM,
    ROW_FUNCTION_COUNT
};
#define NORM_EPSILON 1e-5

const char *row_function_name(enum row_function function);
struct array *normalize(enum row_function function, const struct array *x, int axis);
struct array *take(const struct array *x, int axis, const struct array *places);
struct array *join(struct array *const *parts, int count, int axis);

/* ---- reference_products.c ---- */

/* Where the rows of `a` and the columns of `b` repeat, so does the product, and a large one is cheap to work out. */
enum {
    ROW_PERIOD = 61,
    COLUMN_PERIOD = 67,
};
/* The rows of `a`, and the columns of `b`, must repeat with these periods. */
struct array *matmul(const struct array *a, const struct array *b);

enum pass {
    FORWARD,
    IMAGE_GRADIENT,
    FILTER_GRADIENT,
    PASS_COUNT
};

/* The shape of a convolution's or a pooling's output. For pooling, `filters` has rank 0. */
berth_shape layer_output(berth_shape images, berth_shape filters, const berth_window *window);
/* Of the array that the pass makes, only the shape is used. */
struct array *convolve(enum pass pass, const struct array *images, const struct array *filters,
                       const struct array *output, const berth_window *window);
/* `gradient` is NULL for the forward pass. */
struct array *pool(bool maximum, const struct array *images, const struct array *gradient, const berth_window *window);

#endif
