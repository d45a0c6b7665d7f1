/* Takes slices by their places, and joins tensors. Both are computed at once. */
#include "runtime/tensor/tensor.h"

#include <inttypes.h>

static bool read_whole(struct call *call, struct tensor *tensor, int64_t *value)
{
    return tensor_read(call, computed(call, as_type(call, tensor, BERTH_I64)), 0, value, sizeof(*value));
}

static bool check_places(struct call *call, const struct tensor *x, int axis, struct tensor *places)
{
    if (!places->count)
        return true;
    struct tensor *least = reduce(call, OP_MIN, places, BERTH_ALL), *greatest = reduce(call, OP_MAX, places, BERTH_ALL);
    struct tensor *negative = binary(call, OP_LESS, least, weak_integer(call, 0));
    int64_t worst = 0;
    read_whole(call, expression(call, OP_SELECT, BERTH_I64, &(berth_shape){0}, negative, least, greatest), &worst);
    return CALL_NEEDS(call, worst >= 0 && worst < x->shape.lengths[axis],
                      "there is no place %" PRId64 " along axis %d of %s", worst, axis, TENSOR_TEXT(x));
}

static struct tensor *take(struct call *call, struct tensor *x, int axis, struct tensor *places)
{
    if (!CALL_NEEDS(call, !type_is_float(places->type) && places->type != BERTH_BOOL, "the places are %s, not integers",
                    berth_type_name(places->type)) ||
        !CALL_NEEDS(call, x->shape.rank - 1 + places->shape.rank <= BERTH_MAX_RANK,
                    "places of %s in %s would make more than %d axes", SHAPE_TEXT(&places->shape), TENSOR_TEXT(x),
                    BERTH_MAX_RANK))
        return NULL;
    if (!computed(call, places) || !computed(call, x) || !check_places(call, x, axis, as_type(call, places, BERTH_I64)))
        return NULL;

    /* The places get an axis of length 1 for each of x's that follows, and x a stride of 0 for each of theirs. */
    berth_shape shape = {0}, aligned = places->shape;
    int64_t strides[BERTH_MAX_RANK] = {0};
    for (int own = 0; own < x->shape.rank; own++) {
        for (int i = 0; own == axis && i < places->shape.rank; i++)
            shape.lengths[shape.rank++] = places->shape.lengths[i];
        if (own > axis)
            aligned.lengths[aligned.rank++] = 1;
        if (own != axis) {
            strides[shape.rank] = x->strides[own];
            shape.lengths[shape.rank++] = x->shape.lengths[own];
        }
    }
    struct tensor *stride = weak_integer(call, x->strides[axis]);
    places = as_type(call, reshaped(call, places, &aligned), BERTH_I64);
    struct tensor *offsets = binary(call, OP_MULTIPLY, places, stride);
    struct tensor *taken = expression(call, OP_GATHER, x->type, &shape, offsets, x, NULL);
    if (taken) {
        offsets->implicit = true;
        memcpy(taken->strides, strides, sizeof(strides));
    }
    return computed(call, taken);
}

berth_tensor berth_take(berth_tensor x, int axis, berth_tensor places)
{
    struct call call = call_begin(__func__);
    struct tensor *source = call_tensor(&call, x), *chosen = call_tensor(&call, places);
    axis = call_axis(&call, source, axis);
    return call_give(&call, take(&call, source, axis, chosen));
}

/* The type and the shape of the parts together. */
static bool measure_parts(struct call *call, const berth_tensor *parts, int count, int axis, struct tensor *whole)
{
    const struct tensor *first = call_tensor(call, parts[0]);
    *whole = (struct tensor){.type = first->type, .shape = first->shape};
    for (int i = 1; i < count; i++) {
        const struct tensor *part = call_tensor(call, parts[i]);
        if (!part)
            return false;
        berth_shape across = part->shape;
        across.lengths[axis] = whole->shape.lengths[axis];
        if (!CALL_NEEDS(call, shapes_equal(&across, &whole->shape), "%s and %s differ in more than axis %d",
                        TENSOR_TEXT(first), TENSOR_TEXT(part), axis))
            return false;
        whole->shape.lengths[axis] += part->shape.lengths[axis];
        whole->type = common_type(call->context, whole, part);
        if (!CALL_DO(call, shape_check(&whole->shape, &whole->count)))
            return false;
    }
    return true;
}

berth_tensor berth_join(const berth_tensor *parts, int count, int axis)
{
    struct call call = call_begin(__func__);
    struct tensor whole;
    if (!CALL_NEEDS(&call, parts && count > 0, "there are no tensors to join"))
        return call_give(&call, NULL);
    axis = call_axis(&call, call_tensor(&call, parts[0]), axis);
    if (!call_ok(&call) || !measure_parts(&call, parts, count, axis, &whole))
        return call_give(&call, NULL);
    struct tensor *joined = tensor_allocated(&call, whole.type, &whole.shape);
    int64_t start = 0;
    for (int i = 0; i < count && call_ok(&call); i++) {
        struct tensor *part = call_tensor(&call, parts[i]);
        const struct tensor *place = sliced(&call, joined, axis, start, part->shape.lengths[axis], 1);
        start += part->shape.lengths[axis];
        compute_into(&call, cast_to(&call, part, whole.type, &part->shape), place);
    }
    return call_give(&call, joined);
}
