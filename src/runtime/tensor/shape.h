/* Shapes and strides, as plain arithmetic. */
#ifndef BERTH_RUNTIME_TENSOR_SHAPE_H
#define BERTH_RUNTIME_TENSOR_SHAPE_H

#include "berth.h"

#include <stdbool.h>

/* Leaves the message for a shape that shape_check does not pass. */
void shape_refuse(const berth_shape *shape);

/* Fails for a rank or a length that cannot be, and for more elements than any memory could have at 8 bytes each. */
static inline berth_status shape_check(const berth_shape *shape, int64_t *count)
{
    /* Lengths of 0 are left out, since strides must not overflow either. */
    int64_t product = 1;
    bool empty = false, sound = (unsigned)shape->rank <= BERTH_MAX_RANK;
    for (int axis = 0; sound && axis < shape->rank; axis++) {
        int64_t length = shape->lengths[axis];
        empty |= length == 0;
        sound = length == 0 || (length > 0 && !__builtin_mul_overflow(product, length, &product));
    }
    *count = empty ? 0 : product;
    if (sound && product <= INT64_MAX / 16)
        return BERTH_OK;
    shape_refuse(shape);
    return BERTH_ERROR_ARGUMENT;
}

bool shapes_equal(const berth_shape *a, const berth_shape *b);
/* False where they do not broadcast against each other. */
bool shapes_broadcast(const berth_shape *a, const berth_shape *b, berth_shape *both);
bool shape_broadcasts_to(const berth_shape *from, const berth_shape *to);

static inline void strides_dense(const berth_shape *shape, int64_t *strides)
{
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= shape->lengths[axis] ? shape->lengths[axis] : 1;
    }
}

bool strides_are_dense(const berth_shape *shape, const int64_t *strides);
/* The strides that repeat a view over a shape that it broadcasts to. */
void strides_broadcast(const berth_shape *shape, const int64_t *strides, const berth_shape *to, int64_t *result);
/* The strides of the same elements in another shape, of the same count above 0. False where there are none. */
bool strides_reshape(const berth_shape *shape, const int64_t *strides, const berth_shape *to, int64_t *result);
/* Whether it is sure that no two places share an element. */
bool strides_are_distinct(const berth_shape *shape, const int64_t *strides);

#endif
