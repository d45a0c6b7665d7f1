/* Convolution and pooling, as a back end is asked for them.
 *
 * Every tensor is of one floating type, dense in C's order, not empty, aligned to an element and no more, and apart
 * from the one that is written. Each pair is down, then across. f16 and bf16 are summed in f32.
 */
#ifndef BERTH_RUNTIME_LAYERS_H
#define BERTH_RUNTIME_LAYERS_H

#include "runtime/types.h"

/* output = (image + 2 padding - dilation (extent - 1) - 1) / stride + 1 */
struct geometry {
    int64_t count, channels;
    int64_t image[2], output[2];
    int64_t extent[2], stride[2], padding[2], dilation[2];
};

enum convolution_pass {
    CONVOLUTION_FORWARD,         /* writes `output` */
    CONVOLUTION_IMAGE_GRADIENT,  /* writes `images`, from `filters` and the gradient in `output` */
    CONVOLUTION_FILTER_GRADIENT, /* writes `filters`, from `images` and the gradient in `output` */
};

struct convolution {
    enum convolution_pass pass;
    berth_type type;
    struct geometry geometry;
    int64_t outputs, groups;
    void *images;  /* [count, channels, image] */
    void *filters; /* [outputs, channels / groups, extent] */
    void *output;  /* [count, outputs, output] */
};

/* Padding is at most half the extent, and never counts; the dilation is 1. A NaN is the largest, and of equals the
 * first in C's order gets the gradient. */
struct pooling {
    bool maximum; /* or else the mean */
    berth_type type;
    struct geometry geometry;
    const void *images;   /* [count, channels, image] */
    const void *gradient; /* of the output; NULL in the forward pass */
    void *result;         /* the output, or the gradient of the images */
};

#endif
