/* Shapes, arrays and their views. */
#include "array.h"

#include <string.h>

int64_t shape_count(berth_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.lengths[axis];
    return count;
}

bool same_shape(berth_shape a, berth_shape b)
{
    return a.rank == b.rank && memcmp(a.lengths, b.lengths, (size_t)a.rank * sizeof(*a.lengths)) == 0;
}

berth_shape shape_of_both(berth_shape a, berth_shape b)
{
    if (a.rank < b.rank)
        return shape_of_both(b, a);
    for (int back = 1; back <= b.rank; back++)
        if (a.lengths[a.rank - back] == 1)
            a.lengths[a.rank - back] = b.lengths[b.rank - back];
    return a;
}

int64_t shape_source(berth_shape from, berth_shape to, int64_t place)
{
    int64_t source = 0, stride = 1;
    for (int back = 1; back <= from.rank; back++) {
        int64_t length = to.lengths[to.rank - back];
        if (from.lengths[from.rank - back] != 1) {
            source += place % length * stride;
            stride *= length;
        }
        place /= length;
    }
    return source;
}

int shape_axis(berth_shape shape, int axis)
{
    return axis < 0 ? axis + shape.rank : axis;
}

struct around shape_around(berth_shape shape, int axis)
{
    struct around around = {1, 1, 1};
    for (int i = 0; i < shape.rank; i++) {
        if (axis == BERTH_ALL || i == shape_axis(shape, axis))
            around.length *= shape.lengths[i];
        else if (i < shape_axis(shape, axis))
            around.before *= shape.lengths[i];
        else
            around.after *= shape.lengths[i];
    }
    return around;
}

const char *shape_text(berth_shape shape)
{
    const char *text = "";
    for (int axis = 0; axis < shape.rank; axis++)
        text = case_text("%s%s%lld", text, axis ? ", " : "", (long long)shape.lengths[axis]);
    return case_text("[%s]", text);
}

struct array *array_new(const char *function, berth_type type, berth_shape shape)
{
    struct array *x = case_memory(1, sizeof(*x));
    *x = (struct array){.function = function, .type = type, .shape = shape, .count = shape_count(shape)};
    x->values = case_memory(x->count, sizeof(real));
    return x;
}

struct array *array_scalar(double value)
{
    struct array *x = array_new("scalar", BERTH_F64, (berth_shape){0});
    x->kind = ARRAY_SCALAR;
    x->values[0] = value;
    x->tensor = berth_scalar(value);
    return x;
}

struct array *array_integer(int64_t value)
{
    struct array *x = array_new("integer", BERTH_I64, (berth_shape){0});
    x->kind = ARRAY_INTEGER;
    x->values[0] = value;
    x->tensor = berth_integer(value);
    return x;
}

struct array *array_read(berth_tensor tensor)
{
    bool usable = case_succeeds(berth_check(tensor), "making a tensor");
    struct array *x = usable ? array_new("read", berth_type_of(tensor), berth_shape_of(tensor))
                             : array_new("read", BERTH_F32, BERTH_SHAPE(0));
    x->tensor = tensor;
    void *elements = case_memory(x->count, berth_type_size(x->type));
    if (usable && case_succeeds(berth_read(tensor, x->type, elements, x->count), "reading a tensor"))
        for (int64_t i = 0; i < x->count; i++)
            x->values[i] = number_load(x->type, elements, i);
    return x;
}

static struct array *view_new(const char *function, const struct array *x, berth_shape shape, berth_tensor tensor)
{
    struct array *view = array_new(function, x->type, shape);
    view->operands[0] = x;
    view->either_zero = x->either_zero;
    view->tensor = tensor;
    return view;
}

struct array *array_reshape(const struct array *x, berth_shape shape)
{
    struct array *view = view_new("reshape", x, shape, berth_reshape(x->tensor, shape));
    memcpy(view->values, x->values, (size_t)x->count * sizeof(real));
    return view;
}

struct array *array_swap(const struct array *x, int first, int second)
{
    berth_shape shape = x->shape;
    int a = shape_axis(shape, first), b = shape_axis(shape, second);
    shape.lengths[a] = x->shape.lengths[b];
    shape.lengths[b] = x->shape.lengths[a];
    bool last_two = first == BERTH_COLUMNS && second == BERTH_ROWS;
    struct array *view = view_new("swap_axes", x, shape,
                                  last_two ? berth_transpose(x->tensor) : berth_swap_axes(x->tensor, first, second));
    int64_t strides[BERTH_MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        strides[axis] = shape_around(x->shape, axis == a ? b : axis == b ? a : axis).after;
    for (int64_t i = 0; i < view->count; i++) {
        int64_t rest = i, source = 0;
        for (int axis = shape.rank - 1; axis >= 0; rest /= shape.lengths[axis--])
            source += rest % shape.lengths[axis] * strides[axis];
        view->values[i] = x->values[source];
    }
    return view;
}

struct array *array_slice(const struct array *x, int axis, int64_t start, int64_t end, int64_t step)
{
    int64_t length = 0;
    while (step > 0 ? start + length * step < end : start + length * step > end)
        length++;
    berth_shape shape = x->shape;
    shape.lengths[shape_axis(shape, axis)] = length;
    struct array *view = view_new("slice", x, shape,
                                  step == 1 ? berth_slice(x->tensor, axis, start, end)
                                            : berth_slice_step(x->tensor, axis, start, end, step));
    struct around from = shape_around(x->shape, axis);
    real *next = view->values;
    for (int64_t before = 0; before < from.before; before++)
        for (int64_t i = 0; i < length; i++)
            for (int64_t after = 0; after < from.after; after++)
                *next++ = x->values[(before * from.length + start + i * step) * from.after + after];
    return view;
}

struct array *array_broadcast(const struct array *x, berth_shape shape)
{
    struct array *view = view_new("broadcast", x, shape, berth_broadcast(x->tensor, shape));
    for (int64_t i = 0; i < view->count; i++)
        view->values[i] = x->values[shape_source(x->shape, shape, i)];
    return view;
}
