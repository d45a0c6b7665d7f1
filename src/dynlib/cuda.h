/* The CUDA driver API, by our own prototypes. Names carry the version suffix that libcuda.so.1 exports. */
#ifndef BERTH_DYNLIB_CUDA_H
#define BERTH_DYNLIB_CUDA_H

#include "base/error.h"

#include <stddef.h>

enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_INITIALIZED = 3,
    CUDA_ERROR_STUB_LIBRARY = 34,
    CUDA_ERROR_DEVICE_UNAVAILABLE = 46,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_DEVICE = 101,
    CUDA_ERROR_CONTAINED = 226,
    CUDA_ERROR_OPERATING_SYSTEM = 304,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_ILLEGAL_ADDRESS = 700,
    CUDA_ERROR_LAUNCH_TIMEOUT = 702,
    CUDA_ERROR_ASSERT = 710,
    CUDA_ERROR_HARDWARE_STACK_ERROR = 714,
    CUDA_ERROR_LAUNCH_FAILED = 719,
    CUDA_ERROR_TENSOR_MEMORY_LEAK = 721,
    CUDA_ERROR_SYSTEM_NOT_READY = 802,
    CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
    CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE = 804,
    CUDA_ERROR_MPS_CLIENT_TERMINATED = 810,
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
    CUDA_ERROR_STREAM_CAPTURE_IMPLICIT = 906,
    CUDA_ERROR_EXTERNAL_DEVICE = 911,
    CUDA_ERROR_UNKNOWN = 999,
};

enum {
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
    CU_DEVICE_ATTRIBUTE_ECC_ENABLED = 32,
    CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE = 36,
    CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH = 37,
    CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED = 86,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102,
};

enum {
    CU_STREAM_NON_BLOCKING = 1,
    CU_STREAM_CAPTURE_MODE_RELAXED = 2,
    CU_STREAM_CAPTURE_STATUS_ACTIVE = 1,
    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC = 1,
    CU_GRAPH_USER_OBJECT_MOVE = 1,
    CU_JIT_ERROR_LOG_BUFFER = 5,
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    CU_EVENT_DISABLE_TIMING = 2,
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_MEM_ALLOCATION_TYPE_PINNED = 1,
    CU_MEM_ALLOC_GRANULARITY_MINIMUM = 0,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CUDA_USUAL_SHARED_BYTES = 48 << 10, /* what a block can have without asking */
};

struct cuda_uuid {
    unsigned char bytes[16];
};

/* CUmemLocation, CUmemAllocationProp and CUmemAccessDesc. */
struct cuda_location {
    int type, id;
};
struct cuda_allocation_properties {
    int type, handle_types;
    struct cuda_location location;
    void *windows_only;
    unsigned char flags[8];
};
struct cuda_access {
    struct cuda_location location;
    int flags;
};

typedef struct cuda_context *cuda_context;
typedef struct cuda_stream *cuda_stream;
typedef struct cuda_event *cuda_event;
typedef struct cuda_user_object *cuda_user_object;
typedef struct cuda_module *cuda_module;
typedef struct cuda_function *cuda_function;
typedef struct cuda_graph *cuda_graph;
typedef struct cuda_graph_node *cuda_graph_node;
typedef struct cuda_graph_run *cuda_graph_run; /* a CUgraphExec */

/* CUDA_KERNEL_NODE_PARAMS_v1. */
struct cuda_kernel_node {
    cuda_function function;
    unsigned blocks[3], threads[3], shared_bytes;
    void **parameters, **extra;
};

/* X(required, name, parameters). Each returns a CUresult. */
#define CUDA_FUNCTIONS(X)                                                  \
    X(true, cuInit, (unsigned flags))                                      \
    X(true, cuDriverGetVersion, (int *version))                            \
    X(true, cuDeviceGetCount, (int *count))                                \
    X(true, cuDeviceGet, (int *device, int ordinal))                       \
    X(true, cuDeviceGetAttribute, (int *value, int attribute, int device)) \
    X(true, cuDeviceGetName, (char *name, int size, int device))           \
    X(true, cuDeviceGetPCIBusId, (char *bus, int size, int device))        \
    X(false, cuDeviceGetUuid, (struct cuda_uuid * uuid, int device))       \
    X(false, cuDeviceGetUuid_v2, (struct cuda_uuid * uuid, int device))    \
    X(false, cuGetErrorString, (int result, const char **text))

/* What computing needs beyond those. All are in driver 352, unless optional. A CUdeviceptr is passed as a pointer: a
 * 64-bit process shares one address space with its GPUs. */
#define CUDA_COMPUTE_FUNCTIONS(X)                                                                                      \
    X(true, cuDevicePrimaryCtxRetain, (cuda_context * context, int device))                                            \
    X(true, cuDevicePrimaryCtxRelease, (int device))                                                                   \
    X(false, cuDevicePrimaryCtxRelease_v2, (int device))                                                               \
    X(true, cuCtxSetCurrent, (cuda_context context))                                                                   \
    X(true, cuCtxGetCurrent, (cuda_context * context))                                                                 \
    X(true, cuCtxSynchronize, (void))                                                                                  \
    X(false, cuCtxRecordEvent, (cuda_context context, cuda_event event))                                               \
    X(false, cuCtxWaitEvent, (cuda_context context, cuda_event event))                                                 \
    X(false, cuThreadExchangeStreamCaptureMode, (int *mode))                                                           \
    X(false, cuStreamIsCapturing, (cuda_stream stream, int *status))                                                   \
    X(false, cuStreamGetCaptureInfo_v2,                                                                                \
      (cuda_stream stream, int *status, unsigned long long *id, cuda_graph *graph, const void **nodes, size_t *count)) \
    X(false, cuUserObjectCreate,                                                                                       \
      (cuda_user_object * object, void *user, void (*destroy)(void *user), unsigned references, unsigned flags))       \
    X(false, cuGraphRetainUserObject,                                                                                  \
      (cuda_graph graph, cuda_user_object object, unsigned references, unsigned flags))                                \
    X(true, cuStreamCreate, (cuda_stream * stream, unsigned flags))                                                    \
    X(true, cuStreamSynchronize, (cuda_stream stream))                                                                 \
    X(true, cuStreamDestroy_v2, (cuda_stream stream))                                                                  \
    X(true, cuEventCreate, (cuda_event * event, unsigned flags))                                                       \
    X(true, cuEventRecord, (cuda_event event, cuda_stream stream))                                                     \
    X(true, cuEventElapsedTime, (float *milliseconds, cuda_event start, cuda_event stop))                              \
    X(true, cuEventQuery, (cuda_event event))                                                                          \
    X(true, cuEventSynchronize, (cuda_event event))                                                                    \
    X(true, cuStreamWaitEvent, (cuda_stream stream, cuda_event event, unsigned flags))                                 \
    X(true, cuEventDestroy_v2, (cuda_event event))                                                                     \
    X(true, cuMemGetInfo_v2, (size_t * free_bytes, size_t * total_bytes))                                              \
    X(true, cuMemAlloc_v2, (void **address, size_t size))                                                              \
    X(true, cuMemFree_v2, (void *address))                                                                             \
    X(true, cuMemAllocHost_v2, (void **address, size_t size))                                                          \
    X(true, cuMemFreeHost, (void *address))                                                                            \
    X(false, cuMemGetAllocationGranularity, (size_t * size, const struct cuda_allocation_properties *of, int option))  \
    X(false, cuMemAddressReserve,                                                                                      \
      (void **address, size_t size, size_t alignment, void *wish, unsigned long long flags))                           \
    X(false, cuMemAddressFree, (void *address, size_t size))                                                           \
    X(false, cuMemCreate,                                                                                              \
      (unsigned long long *pages, size_t size, const struct cuda_allocation_properties *properties,                    \
       unsigned long long flags))                                                                                      \
    X(false, cuMemRelease, (unsigned long long pages))                                                                 \
    X(false, cuMemMap,                                                                                                 \
      (void *address, size_t size, size_t offset, unsigned long long pages, unsigned long long flags))                 \
    X(false, cuMemUnmap, (void *address, size_t size))                                                                 \
    X(false, cuMemSetAccess, (void *address, size_t size, const struct cuda_access *access, size_t count))             \
    X(true, cuPointerGetAttribute, (void *value, int attribute, const void *address))                                  \
    X(true, cuMemcpyPeerAsync,                                                                                         \
      (void *to, cuda_context to_context, const void *from, cuda_context from_context, size_t size,                    \
       cuda_stream stream))                                                                                            \
    X(true, cuMemcpyAsync, (void *to, const void *from, size_t size, cuda_stream stream))                              \
    X(true, cuMemsetD8Async, (void *address, unsigned char byte, size_t size, cuda_stream stream))                     \
    X(true, cuModuleLoadDataEx,                                                                                        \
      (cuda_module * module, const void *image, unsigned count, int *options, void **values))                          \
    X(true, cuModuleGetFunction, (cuda_function * function, cuda_module module, const char *name))                     \
    X(true, cuFuncGetAttribute, (int *value, int attribute, cuda_function function))                                   \
    X(true, cuOccupancyMaxActiveBlocksPerMultiprocessor,                                                               \
      (int *blocks, cuda_function function, int threads, size_t shared_bytes))                                         \
    X(false, cuFuncSetAttribute, (cuda_function function, int attribute, int value))                                   \
    X(false, cuFuncGetParamInfo, (cuda_function function, size_t index, size_t * offset, size_t * size))               \
    X(true, cuModuleUnload, (cuda_module module))                                                                      \
    X(false, cuGraphCreate, (cuda_graph * graph, unsigned flags))                                                      \
    X(false, cuGraphAddKernelNode,                                                                                     \
      (cuda_graph_node * node, cuda_graph graph, const cuda_graph_node *after, size_t count,                           \
       const struct cuda_kernel_node *kernel))                                                                         \
    X(false, cuGraphInstantiateWithFlags, (cuda_graph_run * run, cuda_graph graph, unsigned long long flags))          \
    X(false, cuGraphExecKernelNodeSetParams,                                                                           \
      (cuda_graph_run run, cuda_graph_node node, const struct cuda_kernel_node *kernel))                               \
    X(false, cuGraphLaunch, (cuda_graph_run run, cuda_stream stream))                                                  \
    X(false, cuGraphExecDestroy, (cuda_graph_run run))                                                                 \
    X(false, cuGraphDestroy, (cuda_graph graph))                                                                       \
    X(true, cuLaunchKernel,                                                                                            \
      (cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,  \
       unsigned block_z, unsigned shared_bytes, cuda_stream stream, void **parameters, void **extra))

struct cuda {
#define X(required, name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    CUDA_FUNCTIONS(X)
    CUDA_COMPUTE_FUNCTIONS(X)
#undef X
};

/* Opens libcuda.so.1. It does not call cuInit. */
bool cuda_open(struct cuda *cuda, struct error *error);
/* The same, and the compute functions too, which cuda_open leaves alone. */
bool cuda_open_compute(struct cuda *cuda, struct error *error);
/* For a result that every later call gives too, what happened, in a few words. Otherwise NULL. */
const char *cuda_lasting_fault(int result);

/* The driver's words for a result. Never NULL. */
const char *cuda_result_text(const struct cuda *cuda, int result);

#endif
