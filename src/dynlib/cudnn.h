/* cuDNN 8.6 to 9, by our own prototypes of the convolution and pooling calls that all have. */
#ifndef BERTH_DYNLIB_CUDNN_H
#define BERTH_DYNLIB_CUDNN_H

#include "dynlib/cuda.h"

enum {
    CUDNN_STATUS_SUCCESS = 0,
    CUDNN_DATA_FLOAT = 0,
    CUDNN_DATA_DOUBLE = 1,
    CUDNN_DATA_HALF = 2,
    CUDNN_DATA_BFLOAT16 = 9,
    CUDNN_TENSOR_NCHW = 0,
    CUDNN_CROSS_CORRELATION = 1,
    CUDNN_DEFAULT_MATH = 0, /* which allows TF32 */
    CUDNN_TENSOR_OP_MATH = 1,
    CUDNN_FMA_MATH = 3,
    CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM = 0,
    CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM = 1,
    CUDNN_CONVOLUTION_BWD_DATA_ALGO_1 = 1,
    CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 = 1,
    CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING = 2,
    CUDNN_PROPAGATE_NAN = 1,
};

typedef struct cudnn_handle *cudnn_handle;
/* Of a tensor, a filter, a convolution or a pooling. One type lets the three passes share their prototypes. */
typedef struct cudnn_descriptor *cudnn_descriptor;

/* A pass takes two operands, the convolution, and its result: images and filters for the output, filters and output
 * for the images, and images and output for the filters. */
#define CUDNN_SIZE_PARAMETERS                                                                            \
    (cudnn_handle handle, cudnn_descriptor first, cudnn_descriptor second, cudnn_descriptor convolution, \
     cudnn_descriptor result, int algorithm, size_t *size)
#define CUDNN_PASS_PARAMETERS                                                                                         \
    (cudnn_handle handle, const void *alpha, cudnn_descriptor first, const void *first_data, cudnn_descriptor second, \
     const void *second_data, cudnn_descriptor convolution, int algorithm, void *workspace, size_t workspace_size,    \
     const void *beta, cudnn_descriptor result, void *result_data)

/* X(name, parameters). Each returns a cudnnStatus_t. */
#define CUDNN_FUNCTIONS(X)                                                                                             \
    X(cudnnCreate, (cudnn_handle * handle))                                                                            \
    X(cudnnDestroy, (cudnn_handle handle))                                                                             \
    X(cudnnSetStream, (cudnn_handle handle, cuda_stream stream))                                                       \
    X(cudnnCreateTensorDescriptor, (cudnn_descriptor * tensor))                                                        \
    X(cudnnDestroyTensorDescriptor, (cudnn_descriptor tensor))                                                         \
    X(cudnnSetTensor4dDescriptor,                                                                                      \
      (cudnn_descriptor tensor, int format, int type, int count, int channels, int height, int width))                 \
    X(cudnnCreateFilterDescriptor, (cudnn_descriptor * filter))                                                        \
    X(cudnnDestroyFilterDescriptor, (cudnn_descriptor filter))                                                         \
    X(cudnnSetFilter4dDescriptor,                                                                                      \
      (cudnn_descriptor filter, int type, int format, int outputs, int channels, int height, int width))               \
    X(cudnnCreateConvolutionDescriptor, (cudnn_descriptor * convolution))                                              \
    X(cudnnDestroyConvolutionDescriptor, (cudnn_descriptor convolution))                                               \
    X(cudnnSetConvolution2dDescriptor,                                                                                 \
      (cudnn_descriptor convolution, int padding_down, int padding_across, int stride_down, int stride_across,         \
       int dilation_down, int dilation_across, int mode, int sum_type))                                                \
    X(cudnnSetConvolutionGroupCount, (cudnn_descriptor convolution, int groups))                                       \
    X(cudnnSetConvolutionMathType, (cudnn_descriptor convolution, int math))                                           \
    X(cudnnGetConvolutionForwardWorkspaceSize, CUDNN_SIZE_PARAMETERS)                                                  \
    X(cudnnGetConvolutionBackwardDataWorkspaceSize, CUDNN_SIZE_PARAMETERS)                                             \
    X(cudnnGetConvolutionBackwardFilterWorkspaceSize, CUDNN_SIZE_PARAMETERS)                                           \
    X(cudnnConvolutionForward, CUDNN_PASS_PARAMETERS)                                                                  \
    X(cudnnConvolutionBackwardData, CUDNN_PASS_PARAMETERS)                                                             \
    X(cudnnConvolutionBackwardFilter, CUDNN_PASS_PARAMETERS)                                                           \
    X(cudnnCreatePoolingDescriptor, (cudnn_descriptor * pooling))                                                      \
    X(cudnnDestroyPoolingDescriptor, (cudnn_descriptor pooling))                                                       \
    X(cudnnSetPooling2dDescriptor, (cudnn_descriptor pooling, int mode, int nan, int height, int width,                \
                                    int padding_down, int padding_across, int stride_down, int stride_across))         \
    X(cudnnPoolingForward, (cudnn_handle handle, cudnn_descriptor pooling, const void *alpha, cudnn_descriptor images, \
                            const void *images_data, const void *beta, cudnn_descriptor output, void *output_data))    \
    X(cudnnPoolingBackward,                                                                                            \
      (cudnn_handle handle, cudnn_descriptor pooling, const void *alpha, cudnn_descriptor output,                      \
       const void *output_data, cudnn_descriptor gradient, const void *gradient_data, cudnn_descriptor images,         \
       const void *images_data, const void *beta, cudnn_descriptor result, void *result_data))

struct cudnn {
    cudnn_handle handle;
    cudnn_descriptor images, filters, output, convolution, pooling; /* one of each, to be set before each use */
#define X(name, parameters) int(*name) parameters;                  /* NOLINT(bugprone-macro-parentheses) */
    CUDNN_FUNCTIONS(X)
#undef X
};

/* Finds a whole copy that fits the driver and the card, and starts it in the current context. Where there is none, the
 * handle is NULL. */
void cudnn_start(struct cudnn *cudnn, int driver_version, int sm, cuda_stream stream);
void cudnn_stop(struct cudnn *cudnn);

#endif
