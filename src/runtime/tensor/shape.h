/* Shapes and strides, as plain arithmetic. */
#ifndef BERTH_RUNTIME_TENSOR_SHAPE_H
#define BERTH_RUNTIME_TENSOR_SHAPE_H

#include "berth.h"

#include <stdbool.h>

/* Fails for a rank or a length that cannot be, and for more elements than any memory could have at 8 bytes each. */
berth_status shape_check(const berth_shape *shape, int64_t *count);
bool shapes_equal(const berth_shape *a, const berth_shape *b);
/* False where they do not broadcast against each other. */
bool shapes_broadcast(const berth_shape *a, const berth_shape *b, berth_shape *both);
bool shape_broadcasts_to(const berth_shape *from, const berth_shape *to);

void strides_dense(const berth_shape *shape, int64_t *strides);
bool strides_are_dense(const berth_shape *shape, const int64_t *strides);
/* The strides that repeat a view over a shape that it broadcasts to. */
void strides_broadcast(const berth_shape *shape, const int64_t *strides, const berth_shape *to, int64_t *result);
/* The strides of the same elements in another shape, of the same count above 0. False where there are none. */
bool strides_reshape(const berth_shape *shape, const int64_t *strides, const berth_shape *to, int64_t *result);
/* Whether it is sure that no two places share an element. */
bool strides_are_distinct(const berth_shape *shape, const int64_t *strides);

#endif
