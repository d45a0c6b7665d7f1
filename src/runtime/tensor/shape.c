/* Shapes and strides. */
#include "runtime/tensor/shape.h"

#include "runtime/status.h"
#include "runtime/words.h"

#include <stdlib.h>

void shape_refuse(const berth_shape *shape)
{
    if (shape->rank < 0 || shape->rank > BERTH_MAX_RANK) {
        runtime_set_error("a shape has from 0 to %d axes, not %d", BERTH_MAX_RANK, shape->rank);
        return;
    }
    bool is_negative = false;
    for (int axis = 0; axis < shape->rank; axis++)
        is_negative |= shape->lengths[axis] < 0;
    runtime_set_error("the shape %s %s", SHAPE_TEXT(shape),
                      is_negative ? "has a negative length" : "overflows any memory");
}

bool shapes_equal(const berth_shape *a, const berth_shape *b)
{
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++)
        equal = a->lengths[axis] == b->lengths[axis];
    return equal;
}

bool shapes_broadcast(const berth_shape *a, const berth_shape *b, berth_shape *both)
{
    berth_shape result = {a->rank > b->rank ? a->rank : b->rank};
    for (int back = 1; back <= result.rank; back++) {
        int64_t first = back <= a->rank ? a->lengths[a->rank - back] : 1;
        int64_t second = back <= b->rank ? b->lengths[b->rank - back] : 1;
        if (first != second && first != 1 && second != 1)
            return false;
        result.lengths[result.rank - back] = first == 1 ? second : first;
    }
    *both = result;
    return true;
}

bool shape_broadcasts_to(const berth_shape *from, const berth_shape *to)
{
    berth_shape both;
    return shapes_broadcast(from, to, &both) && shapes_equal(&both, to);
}

bool strides_are_dense(const berth_shape *shape, const int64_t *strides)
{
    int64_t stride = 1;
    bool dense = true;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        dense &= shape->lengths[axis] == 1 || strides[axis] == stride;
        stride *= shape->lengths[axis];
    }
    return dense || stride == 0;
}

void strides_broadcast(const berth_shape *shape, const int64_t *strides, const berth_shape *to, int64_t *result)
{
    for (int axis = 0; axis < to->rank; axis++) {
        int own = axis - (to->rank - shape->rank);
        result[axis] = own >= 0 && shape->lengths[own] == to->lengths[axis] ? strides[own] : 0;
    }
}

/* From the last axis on, the old axes are taken in runs that are evenly spaced, and each run is cut into new axes. */
bool strides_reshape(const berth_shape *shape, const int64_t *strides, const berth_shape *to, int64_t *result)
{
    int old = shape->rank - 1;
    int64_t left = 1, stride = 1; /* the places in the present run that no new axis has yet, and their spacing */
    for (int axis = to->rank - 1; axis >= 0; axis--) {
        int64_t length = to->lengths[axis];
        for (; left % length != 0; old--) {
            if (shape->lengths[old] == 1)
                continue;
            if (left == 1)
                stride = strides[old];
            else if (strides[old] != stride * left)
                return false;
            left *= shape->lengths[old];
        }
        result[axis] = stride;
        stride *= length;
        left /= length;
    }
    return true;
}

/* Each axis must step over all that the axes with shorter strides span. */
bool strides_are_distinct(const berth_shape *shape, const int64_t *strides)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->lengths[axis] == 0)
            return true;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t span = 0, stride = llabs(strides[axis]);
        for (int other = 0; other < shape->rank; other++)
            if (other != axis && llabs(strides[other]) <= stride)
                span += llabs(strides[other]) * (shape->lengths[other] - 1);
        if (shape->lengths[axis] > 1 && stride <= span)
            return false;
    }
    return true;
}
