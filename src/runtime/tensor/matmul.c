/* The matrix product: shapes, batches, and which operands must be copied first. */
#include "runtime/product.h"
#include "runtime/tensor/tensor.h"

/* Whether a back end can take the stored tensor as it lies. */
static bool as_matrices(const struct tensor *tensor, struct matrix *matrix)
{
    int rank = tensor->shape.rank;
    int64_t rows = tensor->shape.lengths[rank - 2], columns = tensor->shape.lengths[rank - 1];
    int64_t down = tensor->strides[rank - 2], across = tensor->strides[rank - 1];
    if ((columns == 1 || across == 1) && (rows == 1 || down >= columns))
        *matrix = (struct matrix){.leading = rows == 1 ? columns : down};
    else if ((rows == 1 || down == 1) && (columns == 1 || across >= rows))
        *matrix = (struct matrix){.transposed = true, .leading = columns == 1 ? rows : across};
    else
        return false;
    berth_shape front = tensor->shape;
    front.rank -= 2;
    int64_t batches = tensor->count / rows / columns;
    return batches == 1 || (strides_reshape(&front, tensor->strides, &BERTH_SHAPE(batches), &matrix->batch_stride) &&
                            matrix->batch_stride >= 0);
}

static berth_status run_product(struct device *device, const struct tensor *tensor, void *const *inputs, void *result)
{
    const struct tensor *a = tensor->inputs[0], *b = tensor->inputs[1];
    int rank = a->shape.rank;
    struct product work = {tensor->type, 0, a->shape.lengths[rank - 2], a->shape.lengths[rank - 1],
                           b->shape.lengths[rank - 1]};
    work.batches = tensor->count / work.rows / work.columns;
    as_matrices(a, &work.a);
    as_matrices(b, &work.b);
    work.a.address = inputs[0];
    work.b.address = inputs[1];
    /* Many matrices by one are one tall matrix by it. */
    if (!work.b.batch_stride && !work.a.transposed && work.a.batch_stride == work.rows * work.a.leading) {
        work.rows *= work.batches;
        work.batches = 1;
    }
    work.c = (struct matrix){result, false, work.columns, work.rows * work.columns};
    return device->backend->product(device, &work);
}

static const struct routine product_routine = {"matmul", FAMILY_PRODUCT, run_product};

/* `x` as matrices of that type, one for each place in `front`, laid out for a back end. */
static struct tensor *prepare(struct call *call, struct tensor *x, berth_type type, berth_shape front, int64_t rows,
                              int64_t columns)
{
    x = as_type(call, x, type);
    if (x && x->shape.rank == 1)
        x = reshaped(call, x, &BERTH_SHAPE(rows, columns));
    front.lengths[front.rank++] = rows;
    front.lengths[front.rank++] = columns;
    struct matrix unused;
    struct tensor *view = broadcast_view(call, x, &front);
    if (view && !as_matrices(view, &unused))
        view = broadcast_view(call, computed_dense(call, x), &front);
    return view && !as_matrices(view, &unused) ? computed_dense(call, view) : view;
}

static berth_shape front_of(const struct tensor *tensor)
{
    berth_shape front = tensor->shape;
    front.rank = front.rank > 2 ? front.rank - 2 : 0;
    return front;
}

static struct tensor *matmul(struct call *call, struct tensor *a, struct tensor *b)
{
    if (!CALL_NEEDS(call, a->shape.rank && b->shape.rank, "%s by %s: for a single number, use berth_multiply",
                    TENSOR_TEXT(a), TENSOR_TEXT(b)))
        return NULL;
    const int64_t *a_end = a->shape.lengths + a->shape.rank, *b_end = b->shape.lengths + b->shape.rank;
    bool a_is_matrix = a->shape.rank > 1, b_is_matrix = b->shape.rank > 1;
    int64_t rows = a_is_matrix ? a_end[-2] : 1, inner = a_end[-1], columns = b_is_matrix ? b_end[-1] : 1;
    berth_shape a_front = front_of(a), b_front = front_of(b), front;
    berth_type type = common_type(call->context, a, b);
    if (!CALL_NEEDS(call, inner == b_end[b_is_matrix ? -2 : -1],
                    "%s by %s: the first's columns must match the second's rows", TENSOR_TEXT(a), TENSOR_TEXT(b)) ||
        !CALL_NEEDS(call, shapes_broadcast(&a_front, &b_front, &front),
                    "%s by %s: the batches do not broadcast together", TENSOR_TEXT(a), TENSOR_TEXT(b)) ||
        !CALL_NEEDS(call, type_is_float(type), "%s by %s: cast one of them to a floating type", TENSOR_TEXT(a),
                    TENSOR_TEXT(b)))
        return NULL;
    berth_shape shape = front;
    if (a_is_matrix)
        shape.lengths[shape.rank++] = rows;
    if (b_is_matrix)
        shape.lengths[shape.rank++] = columns;
    if (!a->count || !b->count)
        return operator_made(call, constant(call, type, &shape, (union scalar){.i64 = 0}, true));
    a = prepare(call, a, type, front, rows, inner);
    b = prepare(call, b, type, front, inner, columns);
    struct tensor *product = expression(call, OP_ROUTINE, type, &shape, a, b, NULL);
    if (product)
        product->routine = &product_routine;
    return operator_made(call, product);
}

berth_tensor berth_matmul(berth_tensor a, berth_tensor b)
{
    struct call call = call_begin(__func__);
    struct tensor *first = call_tensor(&call, a), *second = call_tensor(&call, b);
    return call_give(&call, matmul(&call, first, second));
}
