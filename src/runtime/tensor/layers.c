/* Convolution and pooling: checks windows and shapes, and hands the rest to the back end. */
#include "runtime/layers.h"
#include "runtime/tensor/tensor.h"

#include <inttypes.h>

/* The size that the struct had in the first release. A newer program may pass more, which must then be zeros. */
#define FIRST_WINDOW_SIZE (offsetof(berth_window, groups) + sizeof(int))

static bool read_window(struct call *call, const berth_window *given, berth_window *window)
{
    *window = (berth_window){0};
    if (!given)
        return call_ok(call);
    if (!CALL_NEEDS(call, given->size >= FIRST_WINDOW_SIZE && given->size <= 4096,
                    "the window's size is %zu: set it to sizeof(berth_window)", given->size))
        return false;
    memcpy(window, given, given->size < sizeof(*window) ? given->size : sizeof(*window));
    for (size_t at = sizeof(*window); at < given->size; at++)
        CALL_NEEDS(call, ((const char *)given)[at] == 0, "the window has a member that this release does not know");
    bool is_negative = window->groups < 0;
    for (int i = 0; i < 2; i++)
        is_negative |=
            window->extent[i] < 0 || window->stride[i] < 0 || window->padding[i] < 0 || window->dilation[i] < 0;
    return CALL_NEEDS(call, !is_negative, "the window has a negative number");
}

static bool check_four_axes(struct call *call, const berth_shape *shape, const char *what)
{
    int64_t count;
    return CALL_DO(call, shape_check(shape, &count)) &&
           CALL_NEEDS(call, shape->rank == 4, "the %s need four axes, and are %s", what, SHAPE_TEXT(shape));
}

/* A pooling window's stride is its extent unless it says otherwise. */
static bool measure(struct call *call, const berth_shape *images, const int64_t extent[2], const berth_window *window,
                    bool pools, struct geometry *geometry)
{
    *geometry = (struct geometry){images->lengths[0], images->lengths[1]};
    for (int i = 0; i < 2; i++) {
        int64_t image = geometry->image[i] = images->lengths[2 + i];
        int64_t dilation = geometry->dilation[i] = window->dilation[i] ? window->dilation[i] : 1;
        int64_t padding = geometry->padding[i] = window->padding[i], reach = 0;
        geometry->extent[i] = extent[i];
        geometry->stride[i] = window->stride[i] ? window->stride[i] : pools ? extent[i] : 1;
        bool fits =
            extent[i] > 0 && !__builtin_mul_overflow(dilation, extent[i] - 1, &reach) && reach < image + 2 * padding;
        if (!CALL_NEEDS(call, fits && image > 0,
                        "a window of %" PRId64 " by %" PRId64
                        " does not fit images of %s with this padding and dilation",
                        extent[0], extent[1], SHAPE_TEXT(images)))
            return false;
        geometry->output[i] = (image + 2 * padding - reach - 1) / geometry->stride[i] + 1;
    }
    return true;
}

static bool check_gradient(struct call *call, const struct tensor *gradient, const berth_shape *output)
{
    return CALL_NEEDS(call, shapes_equal(&gradient->shape, output), "the gradient is %s, but the output is %s",
                      SHAPE_TEXT(&gradient->shape), SHAPE_TEXT(output));
}

/* The second input may be NULL. */
static struct tensor *layer(struct call *call, const struct routine *routine, const void *details, size_t size,
                            const berth_shape *shape, struct tensor *first, struct tensor *second)
{
    if (!call_ok(call))
        return NULL;
    berth_type type = second ? common_type(call->context, first, second) : first->type;
    if (!CALL_NEEDS(call, type_is_float(type), "it takes a floating type, not %s", berth_type_name(type)))
        return NULL;
    if (!first->count || (second && !second->count))
        return operator_made(call, constant(call, type, shape, (union scalar){.i64 = 0}, true));
    first = computed_dense(call, as_type(call, first, type));
    second = second ? computed_dense(call, as_type(call, second, type)) : NULL;
    struct tensor *tensor = expression(call, OP_ROUTINE, type, shape, first, second, NULL);
    if (!CALL_DO(call, (tensor->details = malloc(size)) ? BERTH_OK : NO_HOST_MEMORY("a layer")))
        return NULL;
    memcpy(tensor->details, details, size);
    tensor->routine = routine;
    return operator_made(call, tensor);
}

static berth_status run_convolution(struct device *device, const struct tensor *tensor, void *const *inputs,
                                    void *result)
{
    struct convolution work = *(const struct convolution *)tensor->details;
    void *first = inputs[0], *second = inputs[1];
    work.type = tensor->type;
    work.images = work.pass == CONVOLUTION_IMAGE_GRADIENT ? result : first;
    work.filters = work.pass == CONVOLUTION_FORWARD ? second : work.pass == CONVOLUTION_IMAGE_GRADIENT ? first : result;
    work.output = work.pass == CONVOLUTION_FORWARD ? result : second;
    return device->backend->convolve(device, &work);
}

/* The inputs are those of images, filters and gradient that the pass has, in that order. */
static struct tensor *convolve(struct call *call, enum convolution_pass pass, const berth_shape *images,
                               const berth_shape *filters, struct tensor *first, struct tensor *second,
                               const berth_window *given)
{
    static const struct routine routines[] = {
        [CONVOLUTION_FORWARD] = {"conv2d", FAMILY_CONVOLUTION, run_convolution},
        [CONVOLUTION_IMAGE_GRADIENT] = {"conv2d_image_gradient", FAMILY_CONVOLUTION, run_convolution},
        [CONVOLUTION_FILTER_GRADIENT] = {"conv2d_filter_gradient", FAMILY_CONVOLUTION, run_convolution},
    };
    berth_window window;
    if (!read_window(call, given, &window) || !check_four_axes(call, images, "images") ||
        !check_four_axes(call, filters, "filters"))
        return NULL;
    struct convolution work = {pass, .outputs = filters->lengths[0], .groups = window.groups ? window.groups : 1};
    int64_t channels = images->lengths[1];
    if (!CALL_NEEDS(call,
                    channels % work.groups == 0 && work.outputs % work.groups == 0 &&
                        channels / work.groups == filters->lengths[1],
                    "filters of %s do not suit the %" PRId64 " channels of images of %s in %" PRId64 " group%s",
                    SHAPE_TEXT(filters), channels, SHAPE_TEXT(images), work.groups, work.groups == 1 ? "" : "s") ||
        !CALL_NEEDS(call, !window.extent[0] && !window.extent[1],
                    "a convolution's extent is its filters': leave it 0") ||
        !measure(call, images, &filters->lengths[2], &window, false, &work.geometry))
        return NULL;
    berth_shape output =
        BERTH_SHAPE(images->lengths[0], work.outputs, work.geometry.output[0], work.geometry.output[1]);
    if (pass != CONVOLUTION_FORWARD)
        check_gradient(call, second, &output);
    const berth_shape *shape = pass == CONVOLUTION_FORWARD          ? &output
                               : pass == CONVOLUTION_IMAGE_GRADIENT ? images
                                                                    : filters;
    return layer(call, &routines[pass], &work, sizeof(work), shape, first, second);
}

berth_tensor berth_conv2d(berth_tensor images, berth_tensor filters, const berth_window *window)
{
    struct call call = call_begin(__func__);
    struct tensor *x = call_tensor(&call, images), *w = call_tensor(&call, filters);
    return call_give(&call, w ? convolve(&call, CONVOLUTION_FORWARD, &x->shape, &w->shape, x, w, window) : NULL);
}

berth_tensor berth_conv2d_image_gradient(berth_shape images, berth_tensor filters, berth_tensor gradient,
                                         const berth_window *window)
{
    struct call call = call_begin(__func__);
    struct tensor *w = call_tensor(&call, filters), *g = call_tensor(&call, gradient);
    return call_give(&call, g ? convolve(&call, CONVOLUTION_IMAGE_GRADIENT, &images, &w->shape, w, g, window) : NULL);
}

berth_tensor berth_conv2d_filter_gradient(berth_tensor images, berth_shape filters, berth_tensor gradient,
                                          const berth_window *window)
{
    struct call call = call_begin(__func__);
    struct tensor *x = call_tensor(&call, images), *g = call_tensor(&call, gradient);
    return call_give(&call, g ? convolve(&call, CONVOLUTION_FILTER_GRADIENT, &x->shape, &filters, x, g, window) : NULL);
}

static berth_status run_pooling(struct device *device, const struct tensor *tensor, void *const *inputs, void *result)
{
    struct pooling work = *(const struct pooling *)tensor->details;
    work.type = tensor->type;
    work.images = inputs[0];
    work.gradient = inputs[1];
    work.result = result;
    return device->backend->pool(device, &work);
}

/* `gradient` is NULL in the forward pass. */
static berth_tensor pool(const char *name, bool maximum, berth_tensor images, const berth_tensor *gradient,
                         const berth_window *given)
{
    static const struct routine routines[2][2] = {
        {{"mean_pool2d", FAMILY_POOLING, run_pooling}, {"mean_pool2d_gradient", FAMILY_POOLING, run_pooling}},
        {{"max_pool2d", FAMILY_POOLING, run_pooling}, {"max_pool2d_gradient", FAMILY_POOLING, run_pooling}},
    };
    struct call call = call_begin(name);
    struct tensor *x = call_tensor(&call, images), *g = gradient ? call_tensor(&call, *gradient) : NULL;
    struct pooling work = {maximum};
    berth_window window;
    if (!read_window(&call, given, &window) || !check_four_axes(&call, &x->shape, "images") ||
        !CALL_NEEDS(&call, window.extent[0] && window.extent[1], "pooling needs the window's extent") ||
        !CALL_NEEDS(&call, window.padding[0] <= window.extent[0] / 2 && window.padding[1] <= window.extent[1] / 2,
                    "the padding is more than half the window's extent") ||
        !CALL_NEEDS(&call, window.dilation[0] <= 1 && window.dilation[1] <= 1 && window.groups <= 1,
                    "pooling has neither dilation nor groups") ||
        !measure(&call, &x->shape, (int64_t[]){window.extent[0], window.extent[1]}, &window, true, &work.geometry))
        return call_give(&call, NULL);
    const struct geometry *geometry = &work.geometry;
    berth_shape output = BERTH_SHAPE(geometry->count, geometry->channels, geometry->output[0], geometry->output[1]);
    if (g)
        check_gradient(&call, g, &output);
    return call_give(&call,
                     layer(&call, &routines[maximum][g != NULL], &work, sizeof(work), g ? &x->shape : &output, x, g));
}

berth_tensor berth_max_pool2d(berth_tensor images, const berth_window *window)
{
    return pool(__func__, true, images, NULL, window);
}

berth_tensor berth_max_pool2d_gradient(berth_tensor images, berth_tensor gradient, const berth_window *window)
{
    return pool(__func__, true, images, &gradient, window);
}

berth_tensor berth_mean_pool2d(berth_tensor images, const berth_window *window)
{
    return pool(__func__, false, images, NULL, window);
}

berth_tensor berth_mean_pool2d_gradient(berth_tensor images, berth_tensor gradient, const berth_window *window)
{
    return pool(__func__, false, images, &gradient, window);
}
