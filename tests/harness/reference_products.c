/* The matrix product, convolution and pooling, as their definitions read. */
#include "reference.h"

#include <math.h>

static struct array *sums_new(const char *function, berth_type type, berth_shape shape, const struct array *a,
                              const struct array *b)
{
    struct array *result = array_new(function, type, shape);
    result->operands[0] = a;
    result->operands[1] = b;
    result->either_zero = true;
    result->scales = case_memory(result->count, sizeof(real));
    return result;
}

static void add_term(struct array *sums, int64_t place, real term)
{
    sums->values[place] += term;
    sums->scales[place] += fabsl(term);
}

static berth_shape batches_of(berth_shape shape)
{
    shape.rank -= 2;
    return shape;
}

struct array *matmul(const struct array *a, const struct array *b)
{
    berth_shape batches = shape_of_both(batches_of(a->shape), batches_of(b->shape)), shape = batches;
    int64_t rows = a->shape.lengths[a->shape.rank - 2], inner = a->shape.lengths[a->shape.rank - 1];
    int64_t columns = b->shape.lengths[b->shape.rank - 1];
    shape.lengths[shape.rank++] = rows;
    shape.lengths[shape.rank++] = columns;
    struct array *c = sums_new("matmul", wider_type(a->type, b->type), shape, a, b);
    c->tensor = berth_matmul(a->tensor, b->tensor);
    for (int64_t place = 0; place < c->count; place++) {
        int64_t batch = place / columns / rows, row = place / columns % rows, column = place % columns;
        int64_t first = (batch * rows + row % ROW_PERIOD) * columns + column % COLUMN_PERIOD;
        if (first != place) {
            c->values[place] = c->values[first];
            c->scales[place] = c->scales[first];
            continue;
        }
        int64_t left = (shape_source(batches_of(a->shape), batches, batch) * rows + row) * inner;
        int64_t right = shape_source(batches_of(b->shape), batches, batch) * inner * columns + column;
        real sum = 0, scale = 0;
        for (int64_t k = 0; k < inner; k++) {
            real term = a->values[left + k] * b->values[right + k * columns];
            sum += term;
            scale += fabsl(term);
        }
        c->values[place] = sum;
        c->scales[place] = scale;
    }
    return c;
}

/* A window with its usual values filled in, over images of one size. */
struct sweep {
    int64_t image[2], output[2], extent[2], stride[2], padding[2], dilation[2];
};

static struct sweep sweep_of(berth_shape images, berth_shape filters, const berth_window *window)
{
    struct sweep sweep;
    for (int i = 0; i < 2; i++) {
        sweep.image[i] = images.lengths[2 + i];
        sweep.extent[i] = filters.rank ? filters.lengths[2 + i] : window->extent[i];
        sweep.stride[i] = window->stride[i] ? window->stride[i] : filters.rank ? 1 : window->extent[i];
        sweep.padding[i] = window->padding[i];
        sweep.dilation[i] = window->dilation[i] ? window->dilation[i] : 1;
        int64_t reach = sweep.dilation[i] * (sweep.extent[i] - 1) + 1;
        sweep.output[i] = (sweep.image[i] + 2 * sweep.padding[i] - reach) / sweep.stride[i] + 1;
    }
    return sweep;
}

/* For each pixel of the output and each tap of the window, the pixel of the image that it meets, or -1 in the padding.
 */
static const int64_t *sweep_pixels(const struct sweep *sweep)
{
    int64_t taps = sweep->extent[0] * sweep->extent[1], count = sweep->output[0] * sweep->output[1] * taps;
    int64_t *pixels = case_memory(count, sizeof(*pixels));
    for (int64_t i = 0; i < count; i++) {
        int64_t pixel = i / taps, tap = i % taps;
        int64_t y = pixel / sweep->output[1] * sweep->stride[0] + tap / sweep->extent[1] * sweep->dilation[0] -
                    sweep->padding[0];
        int64_t x = pixel % sweep->output[1] * sweep->stride[1] + tap % sweep->extent[1] * sweep->dilation[1] -
                    sweep->padding[1];
        pixels[i] = y < 0 || y >= sweep->image[0] || x < 0 || x >= sweep->image[1] ? -1 : y * sweep->image[1] + x;
    }
    return pixels;
}

berth_shape layer_output(berth_shape images, berth_shape filters, const berth_window *window)
{
    struct sweep sweep = sweep_of(images, filters, window);
    return BERTH_SHAPE(images.lengths[0], filters.rank ? filters.lengths[0] : images.lengths[1], sweep.output[0],
                       sweep.output[1]);
}

static struct array *convolution_new(enum pass pass, const struct array *images, const struct array *filters,
                                     const struct array *output, const berth_window *window)
{
    struct array *result;
    if (pass == FORWARD) {
        result = sums_new("conv2d", images->type, output->shape, images, filters);
        result->tensor = berth_conv2d(images->tensor, filters->tensor, window);
    } else if (pass == IMAGE_GRADIENT) {
        result = sums_new("conv2d_image_gradient", output->type, images->shape, filters, output);
        result->tensor = berth_conv2d_image_gradient(images->shape, filters->tensor, output->tensor, window);
    } else {
        result = sums_new("conv2d_filter_gradient", output->type, filters->shape, images, output);
        result->tensor = berth_conv2d_filter_gradient(images->tensor, filters->shape, output->tensor, window);
    }
    return result;
}

struct array *convolve(enum pass pass, const struct array *images, const struct array *filters,
                       const struct array *output, const berth_window *window)
{
    struct array *result = convolution_new(pass, images, filters, output, window);
    struct sweep sweep = sweep_of(images->shape, filters->shape, window);
    const int64_t *pixels = sweep_pixels(&sweep);
    int64_t taps = sweep.extent[0] * sweep.extent[1], area = sweep.output[0] * sweep.output[1];
    int64_t outputs = filters->shape.lengths[0], depth = filters->shape.lengths[1];
    int64_t group_outputs = outputs / (window->groups ? window->groups : 1);
    for (int64_t place = 0; place < output->count; place++) {
        int64_t filter = place / area % outputs;
        int64_t first_plane = place / area / outputs * images->shape.lengths[1] + filter / group_outputs * depth;
        const int64_t *met = &pixels[place % area * taps];
        for (int64_t channel = 0; channel < depth; channel++) {
            for (int64_t tap = 0; tap < taps; tap++) {
                if (met[tap] < 0)
                    continue;
                int64_t pixel = (first_plane + channel) * sweep.image[0] * sweep.image[1] + met[tap];
                int64_t weight = (filter * depth + channel) * taps + tap;
                if (pass == FORWARD)
                    add_term(result, place, images->values[pixel] * filters->values[weight]);
                else if (pass == IMAGE_GRADIENT)
                    add_term(result, pixel, output->values[place] * filters->values[weight]);
                else
                    add_term(result, weight, output->values[place] * images->values[pixel]);
            }
        }
    }
    return result;
}

static struct array *pooling_new(bool maximum, const struct array *images, const struct array *gradient,
                                 const berth_window *window)
{
    struct array *result;
    if (gradient) {
        result = sums_new(maximum ? "max_pool2d_gradient" : "mean_pool2d_gradient", images->type, images->shape, images,
                          gradient);
        result->tensor = (maximum ? berth_max_pool2d_gradient : berth_mean_pool2d_gradient)(images->tensor,
                                                                                            gradient->tensor, window);
    } else {
        berth_shape shape = layer_output(images->shape, (berth_shape){0}, window);
        result = sums_new(maximum ? "max_pool2d" : "mean_pool2d", images->type, shape, images, NULL);
        result->tensor = (maximum ? berth_max_pool2d : berth_mean_pool2d)(images->tensor, window);
    }
    return result;
}

struct array *pool(bool maximum, const struct array *images, const struct array *gradient, const berth_window *window)
{
    struct array *result = pooling_new(maximum, images, gradient, window);
    struct sweep sweep = sweep_of(images->shape, (berth_shape){0}, window);
    const int64_t *pixels = sweep_pixels(&sweep);
    int64_t taps = sweep.extent[0] * sweep.extent[1], area = sweep.output[0] * sweep.output[1];
    int64_t *members = case_memory(taps, sizeof(*members));
    const real *x = images->values;
    for (int64_t place = 0; place < (gradient ? gradient : result)->count; place++) {
        /* A maximum is the mean of one member. */
        int64_t count = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t met = pixels[place % area * taps + tap],
                    pixel = place / area * sweep.image[0] * sweep.image[1] + met;
            if (met >= 0 && (!maximum || count == 0))
                members[count++] = pixel;
            else if (met >= 0 && !isnan(x[members[0]]) && !(x[pixel] <= x[members[0]]))
                members[0] = pixel;
        }
        for (int64_t i = 0; i < count; i++) {
            if (gradient)
                add_term(result, members[i], gradient->values[place] / count);
            else
                add_term(result, place, x[members[i]] / count);
        }
    }
    return result;
}
