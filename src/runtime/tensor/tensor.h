/* Tensors, which are also the nodes of the expressions that have not been computed yet.
 *
 *   stored    a view of storage: its operation is OP_LOAD
 *   pending   an operation on other tensors. Computing it turns it into a stored one, and lets its inputs go.
 *   owned     it has a handle
 *   read      something other than its handle holds it: a pending tensor, or the present call
 *
 * A tensor's value never changes for those that read it. Before storage is written, the tensors on it that are read
 * move to a copy, and their handles stay behind (writing.c).
 */
#ifndef BERTH_RUNTIME_TENSOR_TENSOR_H
#define BERTH_RUNTIME_TENSOR_TENSOR_H

#include "runtime/pool/context.h"
#include "runtime/program.h"
#include "runtime/tensor/shape.h"
#include "runtime/words.h"

/* The operation of a pending tensor that is not fused, but has a routine. */
#define OP_ROUTINE OP_COUNT

/* Its inputs are stored, and locked while it runs, and its result is dense. */
struct routine {
    const char *name;
    enum family family;
    berth_status (*run)(struct device *device, const struct tensor *tensor, void *const *inputs, void *result);
};

/* What the program for an expression needs. */
struct bulk {
    int steps, operands, scalars, reductions;
};

struct tensor {
    int references;
    uint32_t owner; /* the index of its handle, or 0 */
    enum operation operation;
    berth_type type;
    berth_shape shape;
    int64_t count;
    int64_t widest; /* while it is pending: the most elements in any of its operands */

    struct storage *storage;
    LIST_ENTRY(tensor) on_storage;
    bool quiet;                              /* it is among its storage's quiet views */
    int64_t offset, strides[BERTH_MAX_RANK]; /* in elements; OP_INDEX and OP_GATHER have strides too */

    struct tensor *inputs[3]; /* OP_GATHER has what it takes from second */
    int axis;                 /* of a reduction */
    union scalar number;      /* i64 or f64: of an OP_SCALAR, or of a weak tensor */
    const struct routine *routine;
    void *details;    /* the routine's, from malloc */
    struct bulk bulk; /* an estimate, which counts a shared input each time */
    bool weak;        /* from berth_scalar or berth_integer, and not yet used as anything but an operand */
    bool implicit;    /* a conversion that the caller did not ask for */
    bool fused;       /* it has been worked out within another tensor's kernel, and not kept */

    struct tensor *next_made;
    uint64_t walk; /* the walk that last came here, and what that noted */
    int step;
    uint64_t visit; /* the same for readers_leave_exposed, within which other walks run */
};

static inline bool is_stored(const struct tensor *tensor)
{
    return tensor->operation == OP_LOAD;
}

static inline size_t tensor_bytes(const struct tensor *tensor)
{
    return (size_t)tensor->count * type_size(tensor->type);
}

/* Of a stored tensor whose storage is locked. */
static inline char *tensor_address(const struct tensor *tensor)
{
    return tensor->storage->address + tensor->offset * (int64_t)type_size(tensor->type);
}

static inline bool is_dense(const struct tensor *tensor)
{
    return strides_are_dense(&tensor->shape, tensor->strides);
}

#define TENSOR_TEXT(tensor) (shape_words((tensor)->type, &(tensor)->shape).text)

/* ---- tensor.c. What a call makes, it holds until it ends. ---- */

struct tensor *call_tensor(struct call *call, berth_tensor handle);
/* Gives a handle to a tensor that the call has made. The second ends the call too. */
uint64_t tensor_own(struct call *call, struct tensor *tensor);
berth_tensor call_give(struct call *call, struct tensor *tensor);
/* Checks the shape and the type, which may be BERTH_DEFAULT. */
struct tensor *tensor_new(struct call *call, enum operation operation, berth_type type, const berth_shape *shape);
/* Dense, on new storage that has no memory yet. */
struct tensor *tensor_stored(struct call *call, enum home home, berth_type type, const berth_shape *shape);
/* The same on the device, with memory. */
struct tensor *tensor_allocated(struct call *call, berth_type type, const berth_shape *shape);
/* Of a stored tensor. `offset` counts from that tensor's first element. */
struct tensor *tensor_view(struct call *call, const struct tensor *base, const berth_shape *shape,
                           const int64_t *strides, int64_t offset);
/* Makes any tensor a view like `place`, which has its type and shape. */
void tensor_move(struct context *context, struct tensor *tensor, const struct tensor *place);
/* A pending tensor takes it as an input. */
void tensor_gains_reader(struct tensor *tensor);
void tensor_release(struct context *context, struct tensor *tensor);
void tensor_disown(struct context *context, struct tensor *tensor);
void tensors_let_go(struct call *call);
/* The axis from 0, or -1 on failure. */
int call_axis(struct call *call, const struct tensor *tensor, int axis);

/* ---- expression.c ---- */

/* A pending tensor. Its inputs already have the types that the operation takes, and broadcast to the shape. */
struct tensor *expression(struct call *call, enum operation operation, berth_type type, const berth_shape *shape,
                          struct tensor *first, struct tensor *second, struct tensor *third);
/* Under codegen=off, computes it. */
struct tensor *operator_made(struct call *call, struct tensor *tensor);
/* Every element is the number, which is an i64 if `is_whole` and an f64 if not, converted to the type. */
struct tensor *constant(struct call *call, berth_type type, const berth_shape *shape, union scalar number,
                        bool is_whole);
struct tensor *weak_scalar(struct call *call, double value);
struct tensor *weak_integer(struct call *call, int64_t value);
/* 0, 1, 2 and so on, as i64. */
struct tensor *indices(struct call *call, const berth_shape *shape);
/* A new tensor with x's values, cast and broadcast. */
struct tensor *cast_to(struct call *call, struct tensor *x, berth_type type, const berth_shape *shape);
/* `x` itself where it has that type. */
struct tensor *as_type(struct call *call, struct tensor *x, berth_type type);
/* `x` as an input of an operator whose result has that type. */
struct tensor *as_operand(struct call *call, struct tensor *x, berth_type type);

/* ---- operators.c and reductions.c: the public operators, on tensors ---- */

/* The type of a result from both. */
berth_type common_type(const struct context *context, const struct tensor *a, const struct tensor *b);
struct tensor *unary(struct call *call, enum operation operation, struct tensor *x);
struct tensor *binary(struct call *call, enum operation operation, struct tensor *a, struct tensor *b);
struct tensor *reduce(struct call *call, enum operation operation, struct tensor *x, int axis);

/* scalars.c: an arithmetic operator or a function of weak tensors. One with a single input gets it twice. */
struct tensor *scalar_result(struct call *call, enum operation operation, const struct tensor *a,
                             const struct tensor *b);
/* Fails the call for a berth_integer that the type cannot hold, which must not wrap unseen. */
bool check_fits(struct call *call, const struct tensor *x, berth_type type);

/* ---- compute.c ---- */

/* Makes the tensor a stored one, and gives it back. */
struct tensor *computed(struct call *call, struct tensor *tensor);
/* A stored, dense tensor with these values: itself if it can be. */
struct tensor *computed_dense(struct call *call, struct tensor *tensor);
/* Stores a pending tensor's values in a view of its type and shape, whose storage nothing in it reads. */
bool compute_into(struct call *call, struct tensor *tensor, const struct tensor *place);

/* ---- writing.c ---- */

/* Moves the tensors that read the storage to a copy. The handles on it may then stand for other structs. */
bool readers_leave(struct call *call, struct storage *storage);
/* The caller may be about to change the memory that it can reach. What it has not yet had computed gets a copy. */
bool readers_leave_exposed(struct call *call);
/* A handle's tensor as something to write to: stored, with no reader. */
struct tensor *call_writable(struct call *call, berth_tensor handle);
/* A handle on wrapped memory has gone, and the storage is held. If it was the last, the caller has the memory back. */
void wrapped_memory_leaves(struct context *context, struct storage *storage);

/* ---- views.c ---- */

struct tensor *broadcast_view(struct call *call, struct tensor *x, const berth_shape *shape);
struct tensor *reshaped(struct call *call, struct tensor *x, const berth_shape *shape);
/* `count` places along an axis of a stored tensor. */
struct tensor *sliced(struct call *call, const struct tensor *x, int axis, int64_t start, int64_t count, int64_t step);

/* ---- pointers.c ---- */

/* A tensor on the caller's memory, of which nothing is read. `strides` may be NULL. */
struct tensor *wrapped(struct call *call, berth_type type, const berth_shape *shape, const int64_t *strides,
                       char *address);

/* ---- dlpack.c ---- */

/* Computes a call's result if the call made it from memory that a framework may change. */
void compute_if_shared(struct call *call, struct tensor *result);
/* Calls the deleters of a list, with no lock held. Takes NULL. */
void imports_return(struct import *returned);

/* ---- reading.c ---- */

/* These copy `size` bytes, `at` bytes into a stored, dense tensor. */
bool tensor_read(struct call *call, const struct tensor *tensor, size_t at, void *to, size_t size);
bool tensor_write(struct call *call, const struct tensor *tensor, size_t at, const void *from, size_t size);

#endif
