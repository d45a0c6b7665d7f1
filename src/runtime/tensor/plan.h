/* Turns an expression into a program, or says what must be computed before it can be one. */
#ifndef BERTH_RUNTIME_TENSOR_PLAN_H
#define BERTH_RUNTIME_TENSOR_PLAN_H

#include "runtime/tensor/tensor.h"

struct survey {
    struct bulk bulk;              /* exact */
    double bytes, abandoned_bytes; /* of its operands, and of those that have no handle any more */
};

/* expression.c */
struct survey expression_survey(struct context *context, struct tensor *tensor);
/* The input whose computing would shrink the expression most, or NULL where none is worth computing. */
struct tensor *bulkiest_input(const struct tensor *tensor);
/* An OP_SCALAR's value, in its working type. */
union scalar constant_value(const struct tensor *tensor);

struct plan {
    struct fused work;                              /* but for the addresses */
    const struct tensor *sources[PROGRAM_OPERANDS]; /* the stored tensor behind each operand, or NULL for an index */
    struct tensor *tensors[PROGRAM_STEPS];          /* what each step works out */
    enum family family;
};

/* Plans storing a pending tensor, which is not empty, in `place`. Returns NULL, or the tensor to compute first. */
struct tensor *plan_make(struct context *context, struct tensor *root, const struct tensor *place, struct plan *plan);

#endif
