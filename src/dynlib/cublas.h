/* cuBLAS 11 to 13, by our own prototypes. */
#ifndef BERTH_DYNLIB_CUBLAS_H
#define BERTH_DYNLIB_CUBLAS_H

#include "dynlib/cuda.h"

enum {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_OP_N = 0,
    CUBLAS_OP_T = 1,
};

/* cudaDataType */
enum {
    CUBLAS_F32 = 0,
    CUBLAS_F64 = 1,
    CUBLAS_F16 = 2,
    CUBLAS_BF16 = 14,
};

/* The pedantic ones are deaf to the variables that ask for TF32 or for emulation. */
enum {
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_COMPUTE_32F_PEDANTIC = 69,
    CUBLAS_COMPUTE_64F = 70,
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
};

typedef struct cublas_handle *cublas_handle;

/* X(name, parameters). Each returns a cublasStatus_t. Matrices are by columns. */
#define CUBLAS_FUNCTIONS(X)                                                                                       \
    X(cublasGetProperty, (int property, int *value))                                                              \
    X(cublasCreate_v2, (cublas_handle * handle))                                                                  \
    X(cublasDestroy_v2, (cublas_handle handle))                                                                   \
    X(cublasSetStream_v2, (cublas_handle handle, cuda_stream stream))                                             \
    X(cublasSetMathMode, (cublas_handle handle, int mode))                                                        \
    X(cublasGemmStridedBatchedEx,                                                                                 \
      (cublas_handle handle, int a_form, int b_form, int rows, int columns, int inner, const void *alpha,         \
       const void *a, int a_type, int a_leading, long long a_stride, const void *b, int b_type, int b_leading,    \
       long long b_stride, const void *beta, void *c, int c_type, int c_leading, long long c_stride, int batches, \
       int compute_type, int algorithm))

struct cublas {
#define X(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    CUBLAS_FUNCTIONS(X)
#undef X
    cublas_handle handle;
};

/* Starts the first copy that fits the driver (such as 12040) and the card, on a stream of the current context. Its sums
 * never pass through a narrower type than is asked for. Where none starts, the handle is NULL. */
void cublas_start(struct cublas *cublas, int driver_version, int sm, cuda_stream stream);
void cublas_stop(struct cublas *cublas);

#endif
