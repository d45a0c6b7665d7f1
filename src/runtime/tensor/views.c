/* Views: new shapes and strides on the same storage. */
#include "runtime/tensor/tensor.h"

#include <inttypes.h>

/* A scalar stays one, so its view is of a copy. */
static struct tensor *viewable(struct call *call, struct tensor *x)
{
    return computed(call, call_ok(call) && x->weak ? as_type(call, x, x->type) : x);
}

struct tensor *broadcast_view(struct call *call, struct tensor *x, const berth_shape *shape)
{
    int64_t count, strides[BERTH_MAX_RANK];
    if (!CALL_DO(call, shape_check(shape, &count)) ||
        !CALL_NEEDS(call, shape_broadcasts_to(&x->shape, shape), "%s does not broadcast to %s", TENSOR_TEXT(x),
                    SHAPE_TEXT(shape)) ||
        !(x = viewable(call, x)))
        return NULL;
    strides_broadcast(&x->shape, x->strides, shape, strides);
    return tensor_view(call, x, shape, strides, 0);
}

berth_tensor berth_broadcast(berth_tensor tensor, berth_shape shape)
{
    struct call call = call_begin(__func__);
    return call_give(&call, broadcast_view(&call, call_tensor(&call, tensor), &shape));
}

struct tensor *reshaped(struct call *call, struct tensor *x, const berth_shape *shape)
{
    int64_t count, strides[BERTH_MAX_RANK];
    if (!CALL_DO(call, shape_check(shape, &count)) ||
        !CALL_NEEDS(call, count == x->count, "%s has %" PRId64 " elements, and %s would have %" PRId64, TENSOR_TEXT(x),
                    x->count, SHAPE_TEXT(shape), count) ||
        !(x = viewable(call, x)))
        return NULL;
    if (!count || !strides_reshape(&x->shape, x->strides, shape, strides)) {
        x = computed_dense(call, x);
        strides_dense(shape, strides);
    }
    return tensor_view(call, x, shape, strides, 0);
}

static bool fill_in_length(struct call *call, const struct tensor *x, berth_shape *shape)
{
    berth_shape known = *shape;
    int open = -1;
    for (int axis = 0; axis < shape->rank && axis < BERTH_MAX_RANK && open < 0; axis++)
        if (shape->lengths[axis] == -1)
            known.lengths[open = axis] = 1;
    int64_t count = 0;
    if (open < 0 || shape->rank > BERTH_MAX_RANK)
        return call_ok(call);
    if (!CALL_NEEDS(call, shape_check(&known, &count) == BERTH_OK && count && x->count % count == 0,
                    "no one length in place of -1 makes %s a shape for %s", SHAPE_TEXT(shape), TENSOR_TEXT(x)))
        return false;
    shape->lengths[open] = x->count / count;
    return true;
}

berth_tensor berth_reshape(berth_tensor tensor, berth_shape shape)
{
    struct call call = call_begin(__func__);
    struct tensor *x = call_tensor(&call, tensor);
    return call_give(&call, fill_in_length(&call, x, &shape) ? reshaped(&call, x, &shape) : NULL);
}

static berth_tensor swap_axes(const char *name, berth_tensor tensor, int first, int second)
{
    struct call call = call_begin(name);
    struct tensor *x = call_tensor(&call, tensor);
    first = call_axis(&call, x, first);
    second = call_axis(&call, x, second);
    struct tensor *view = (x = viewable(&call, x)) ? tensor_view(&call, x, &x->shape, x->strides, 0) : NULL;
    if (view) {
        view->shape.lengths[first] = x->shape.lengths[second];
        view->shape.lengths[second] = x->shape.lengths[first];
        view->strides[first] = x->strides[second];
        view->strides[second] = x->strides[first];
    }
    return call_give(&call, view);
}

berth_tensor berth_swap_axes(berth_tensor tensor, int first, int second)
{
    return swap_axes(__func__, tensor, first, second);
}

berth_tensor berth_transpose(berth_tensor tensor)
{
    return swap_axes(__func__, tensor, -2, -1);
}

struct tensor *sliced(struct call *call, const struct tensor *x, int axis, int64_t start, int64_t count, int64_t step)
{
    if (!call_ok(call))
        return NULL;
    berth_shape shape = x->shape;
    shape.lengths[axis] = count;
    struct tensor *view = tensor_view(call, x, &shape, x->strides, count ? start * x->strides[axis] : 0);
    if (view && count > 1)
        view->strides[axis] *= step;
    return view;
}

static berth_tensor slice(const char *name, berth_tensor tensor, int axis, int64_t start, int64_t end, int64_t step)
{
    struct call call = call_begin(name);
    struct tensor *x = call_tensor(&call, tensor);
    axis = call_axis(&call, x, axis);
    if (!CALL_NEEDS(&call, step != 0 && step != INT64_MIN, "a slice cannot have a step of %" PRId64, step))
        return call_give(&call, NULL);
    int64_t length = x->shape.lengths[axis];
    bool inside = step > 0 ? 0 <= start && start <= end && end <= length : -1 <= end && end <= start && start < length;
    if (!CALL_NEEDS(&call, inside, "there is no slice from %" PRId64 " to %" PRId64 "%s along axis %d of %s", start,
                    end, step < 0 ? " backwards" : "", axis, TENSOR_TEXT(x)))
        return call_give(&call, NULL);
    int64_t distance = llabs(end - start), count = distance ? (distance - 1) / llabs(step) + 1 : 0;
    return call_give(&call, sliced(&call, viewable(&call, x), axis, start, count, step));
}

berth_tensor berth_slice(berth_tensor tensor, int axis, int64_t start, int64_t end)
{
    return slice(__func__, tensor, axis, start, end, 1);
}

berth_tensor berth_slice_step(berth_tensor tensor, int axis, int64_t start, int64_t end, int64_t step)
{
    return slice(__func__, tensor, axis, start, end, step);
}
