/* Layers through cuDNN. Whatever it refuses is left to our own kernels, which also report a card that has failed. */
#include "runtime/gpu/layers/library.h"

#include "dynlib/cudnn.h"
#include "runtime/gpu/gpu.h"
#include "runtime/layers/convolve.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum {
    SHAPES_KEPT = 256,
    MOST_ALGORITHMS = 2,
    LONG_SUM = 1024,
    WEIGHTS_FOR_A_PROCESSOR = 4096,
    ALIGNMENT = 16, /* with less, some of its kernels fault where others are refused */
};

#define REFUSED SIZE_MAX

/* The algorithms that give the same bits each time, and sum the products themselves: Winograd's and the FFT lose
 * digits, and spread a NaN over its neighbours. The faster come first. */
static const struct {
    int count, numbers[MOST_ALGORITHMS];
} algorithms[] = {
    [CONVOLUTION_FORWARD] = {2,
                             {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                              CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM}},
    [CONVOLUTION_IMAGE_GRADIENT] = {1, {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1}},
    [CONVOLUTION_FILTER_GRADIENT] = {1, {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1}},
};

static const int data_types[] = {
    [BERTH_F16] = CUDNN_DATA_HALF,
    [BERTH_BF16] = CUDNN_DATA_BFLOAT16,
    [BERTH_F32] = CUDNN_DATA_FLOAT,
    [BERTH_F64] = CUDNN_DATA_DOUBLE,
};

/* Asking cuDNN about a shape takes far longer than running it. */
struct shape {
    struct convolution work; /* with no addresses */
    size_t workspaces[MOST_ALGORITHMS];
};

struct gpu_layers {
    struct cudnn cudnn;
    size_t shapes_seen; /* a new one takes the place of the oldest */
    struct shape shapes[SHAPES_KEPT];
};

struct tensor {
    cudnn_descriptor descriptor;
    void *address;
};

struct pass {
    int(*size) CUDNN_SIZE_PARAMETERS;
    int(*run) CUDNN_PASS_PARAMETERS;
    struct tensor first, second, result;
};

/* Gives NULL where there is no cuDNN. It is sought once. */
static berth_status enter(struct device *device, struct gpu_layers **layers)
{
    struct gpu *gpu = device->state;
    TRY(gpu_enter(gpu));
    if (!gpu->layers) {
        if (!(gpu->layers = calloc(1, sizeof(*gpu->layers))))
            return NO_HOST_MEMORY("cuDNN's state");
        cudnn_start(&gpu->layers->cudnn, gpu->driver_version, device->sm, gpu->stream);
    }
    *layers = gpu->layers->cudnn.handle ? gpu->layers : NULL;
    return BERTH_OK;
}

void gpu_layers_close(struct device *device)
{
    struct gpu *gpu = device->state;
    if (gpu->layers)
        cudnn_stop(&gpu->layers->cudnn);
    free(gpu->layers);
    gpu->layers = NULL;
}

static bool are_aligned(const void *a, const void *b, const void *c)
{
    return ((uintptr_t)a | (uintptr_t)b | (uintptr_t)c) % ALIGNMENT == 0;
}

/* It counts in ints, padding included. */
static bool is_countable(const struct geometry *geometry, int64_t outputs)
{
    double padded = (double)(geometry->count * geometry->channels);
    for (int axis = 0; axis < 2; axis++) {
        padded *= (double)(geometry->image[axis] + 2 * geometry->padding[axis]);
        if (geometry->stride[axis] > INT_MAX || geometry->dilation[axis] > INT_MAX)
            return false;
    }
    return padded <= INT_MAX && geometry->count * outputs * area(geometry->output) <= INT_MAX;
}

/* The factor on a result, or on what it replaces. */
static const void *factor(berth_type type, bool one)
{
    static const float singles[] = {0, 1};
    static const double doubles[] = {0, 1};
    return type == BERTH_F64 ? (const void *)&doubles[one] : &singles[one];
}

#define PAIR(numbers) (int)(numbers)[0], (int)(numbers)[1]

static bool describe_tensors(const struct cudnn *cudnn, berth_type type, const struct geometry *geometry,
                             int64_t outputs)
{
    return !cudnn->cudnnSetTensor4dDescriptor(cudnn->images, CUDNN_TENSOR_NCHW, data_types[type], (int)geometry->count,
                                              (int)geometry->channels, PAIR(geometry->image)) &&
           !cudnn->cudnnSetTensor4dDescriptor(cudnn->output, CUDNN_TENSOR_NCHW, data_types[type], (int)geometry->count,
                                              (int)outputs, PAIR(geometry->output));
}

static bool describe_convolution(const struct cudnn *cudnn, const struct convolution *work, bool tf32)
{
    const struct geometry *geometry = &work->geometry;
    int math = type_is_half(work->type)           ? CUDNN_TENSOR_OP_MATH
               : work->type == BERTH_F32 && !tf32 ? CUDNN_FMA_MATH
                                                  : CUDNN_DEFAULT_MATH;
    return describe_tensors(cudnn, work->type, geometry, work->outputs) &&
           !cudnn->cudnnSetFilter4dDescriptor(cudnn->filters, data_types[work->type], CUDNN_TENSOR_NCHW,
                                              (int)work->outputs, (int)(geometry->channels / work->groups),
                                              PAIR(geometry->extent)) &&
           !cudnn->cudnnSetConvolution2dDescriptor(cudnn->convolution, PAIR(geometry->padding), PAIR(geometry->stride),
                                                   PAIR(geometry->dilation), CUDNN_CROSS_CORRELATION,
                                                   data_types[type_working(work->type)]) &&
           !cudnn->cudnnSetConvolutionGroupCount(cudnn->convolution, (int)work->groups) &&
           !cudnn->cudnnSetConvolutionMathType(cudnn->convolution, math);
}

static struct pass pass_of(const struct cudnn *cudnn, const struct convolution *work)
{
    struct tensor images = {cudnn->images, work->images}, filters = {cudnn->filters, work->filters};
    struct tensor output = {cudnn->output, work->output};
    const struct pass passes[] = {
        [CONVOLUTION_FORWARD] = {cudnn->cudnnGetConvolutionForwardWorkspaceSize, cudnn->cudnnConvolutionForward, images,
                                 filters, output},
        [CONVOLUTION_IMAGE_GRADIENT] = {cudnn->cudnnGetConvolutionBackwardDataWorkspaceSize,
                                        cudnn->cudnnConvolutionBackwardData, filters, output, images},
        [CONVOLUTION_FILTER_GRADIENT] = {cudnn->cudnnGetConvolutionBackwardFilterWorkspaceSize,
                                         cudnn->cudnnConvolutionBackwardFilter, images, output, filters},
    };
    return passes[work->pass];
}

static const struct shape *shape_of(struct gpu_layers *layers, const struct convolution *work, const struct pass *pass)
{
    for (size_t i = 0; i < layers->shapes_seen && i < SHAPES_KEPT; i++)
        if (memcmp(&layers->shapes[i].work, work, offsetof(struct convolution, images)) == 0)
            return &layers->shapes[i];
    struct shape *shape = &layers->shapes[layers->shapes_seen++ % SHAPES_KEPT];
    shape->work = (struct convolution){work->pass, work->type, work->geometry, work->outputs, work->groups};
    for (int i = 0; i < algorithms[work->pass].count; i++)
        if (pass->size(layers->cudnn.handle, pass->first.descriptor, pass->second.descriptor, layers->cudnn.convolution,
                       pass->result.descriptor, algorithms[work->pass].numbers[i],
                       &shape->workspaces[i]) != CUDNN_STATUS_SUCCESS)
            shape->workspaces[i] = REFUSED;
    return shape;
}

static int64_t weight_count(const struct convolution *work)
{
    return work->outputs * (work->geometry.channels / work->groups) * area(work->geometry.extent);
}

/* Its one filter gradient that gives the same bits each time has a thread for each few weights, and does not split
 * their sums. With long sums and few weights, most of the card is idle. */
static bool leaves_card_idle(const struct device *device, const struct convolution *work)
{
    const struct geometry *geometry = &work->geometry;
    return geometry->count * area(geometry->output) > LONG_SUM &&
           weight_count(work) < WEIGHTS_FOR_A_PROCESSOR * (int64_t)device->processors;
}

static bool goes_without(const struct device *device, const struct geometry *geometry, int64_t outputs, int64_t weights)
{
    double count = (double)geometry->count, places = count * (double)area(geometry->output);
    double elements = fmax(count * (double)(geometry->channels * area(geometry->image)), places * (double)outputs);
    return !device->options.libraries ||
           (device->options.own_if_faster && device_weight(device, elements, places * (double)weights) <= 1);
}

static bool suits(const struct device *device, const struct convolution *work)
{
    const struct geometry *geometry = &work->geometry;
    /* For some shapes it rounds the parts of this long sum to 16 bits, and it does not say for which. */
    if (work->pass == CONVOLUTION_FILTER_GRADIENT && (type_is_half(work->type) || leaves_card_idle(device, work)))
        return false;
    return are_aligned(work->images, work->filters, work->output) && is_countable(geometry, work->outputs) &&
           weight_count(work) <= INT_MAX;
}

berth_status library_convolve(struct device *device, const struct convolution *work, bool *done)
{
    struct gpu_layers *layers = NULL;
    *done = false;
    if (!goes_without(device, &work->geometry, work->outputs, weight_count(work)) && suits(device, work))
        TRY(enter(device, &layers));
    if (!layers || !describe_convolution(&layers->cudnn, work, device->options.tf32))
        return BERTH_OK;
    const struct cudnn *cudnn = &layers->cudnn;
    struct pass pass = pass_of(cudnn, work);
    const struct shape *shape = shape_of(layers, work, &pass);
    for (int i = 0; i < algorithms[work->pass].count && !*done; i++) {
        size_t size = shape->workspaces[i];
        void *workspace = NULL;
        if (size && size != REFUSED)
            TRY(layers_try_scratch(device, size, &workspace));
        if (size && !workspace)
            continue;
        *done = pass.run(cudnn->handle, factor(work->type, true), pass.first.descriptor, pass.first.address,
                         pass.second.descriptor, pass.second.address, cudnn->convolution,
                         algorithms[work->pass].numbers[i], workspace, size, factor(work->type, false),
                         pass.result.descriptor, pass.result.address) == CUDNN_STATUS_SUCCESS;
        device->scratch->give(device->scratch, workspace);
    }
    return BERTH_OK;
}

/* Means only: its maximum of a window of -inf is the least finite number. */
berth_status library_pool(struct device *device, const struct pooling *work, bool *done)
{
    const struct geometry *geometry = &work->geometry;
    struct gpu_layers *layers = NULL;
    *done = false;
    if (!goes_without(device, geometry, geometry->channels, 0) && !work->maximum &&
        are_aligned(work->images, work->gradient, work->result) && is_countable(geometry, geometry->channels))
        TRY(enter(device, &layers));
    if (!layers)
        return BERTH_OK;
    const struct cudnn *cudnn = &layers->cudnn;
    if (!describe_tensors(cudnn, work->type, geometry, geometry->channels) ||
        cudnn->cudnnSetPooling2dDescriptor(cudnn->pooling, CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING,
                                           CUDNN_PROPAGATE_NAN, PAIR(geometry->extent), PAIR(geometry->padding),
                                           PAIR(geometry->stride)) != CUDNN_STATUS_SUCCESS)
        return BERTH_OK;
    const void *one = factor(work->type, true), *zero = factor(work->type, false);
    /* The gradient of a mean does not depend on the output, so the output's gradient can stand in for it. */
    int status = work->gradient
                     ? cudnn->cudnnPoolingBackward(cudnn->handle, cudnn->pooling, one, cudnn->output, work->gradient,
                                                   cudnn->output, work->gradient, cudnn->images, work->images, zero,
                                                   cudnn->images, work->result)
                     : cudnn->cudnnPoolingForward(cudnn->handle, cudnn->pooling, one, cudnn->images, work->images, zero,
                                                  cudnn->output, work->result);
    *done = status == CUDNN_STATUS_SUCCESS;
    return BERTH_OK;
}
