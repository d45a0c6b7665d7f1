/* CUPTI 11.0 to 13.5, by our own prototypes. Each record is given only as far as all those releases agree on it. */
#ifndef BERTH_DYNLIB_CUPTI_H
#define BERTH_DYNLIB_CUPTI_H

#include "dynlib/cuda.h"

#include <stdint.h>

/* X(name, value). NVIDIA's name has CUPTI_ before it. */
#define CUPTI_CONSTANTS(X)                          \
    X(ERROR_MAX_LIMIT_REACHED, 12)                  \
    X(ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, 39) \
    X(ACTIVITY_KIND_MEMCPY, 1)                      \
    X(ACTIVITY_KIND_MEMSET, 2)                      \
    X(ACTIVITY_KIND_CONCURRENT_KERNEL, 10)          \
    X(ACTIVITY_KIND_MEMCPY2, 22)                    \
    X(ACTIVITY_FLAG_FLUSH_FORCED, 1)                \
    X(ACTIVITY_MEMCPY_KIND_HTOD, 1)                 \
    X(ACTIVITY_MEMCPY_KIND_DTOH, 2)                 \
    X(ACTIVITY_MEMCPY_KIND_HTOA, 3)                 \
    X(ACTIVITY_MEMCPY_KIND_ATOH, 4)                 \
    X(ACTIVITY_MEMCPY_KIND_DTOD, 8)                 \
    X(ACTIVITY_MEMCPY_KIND_HTOH, 9)                 \
    X(ACTIVITY_MEMCPY_KIND_PTOP, 10)                \
    X(ACTIVITY_MEMORY_KIND_PAGEABLE, 1)             \
    X(ACTIVITY_MEMORY_KIND_PINNED, 2)               \
    X(ACTIVITY_MEMORY_KIND_DEVICE, 3)               \
    X(API_ENTER, 0)                                 \
    X(API_EXIT, 1)                                  \
    X(CB_DOMAIN_DRIVER_API, 1)                      \
    X(CB_DOMAIN_RESOURCE, 3)                        \
    X(CBID_RESOURCE_CONTEXT_CREATED, 1)             \
    X(CBID_RESOURCE_CONTEXT_DESTROY_STARTING, 2)

/* X(name, callback id). An id never changes, and a CUPTI from before a call refuses its id. */
#define CUPTI_DRIVER_CALLS(X)            \
    X(cuCtxSynchronize, 17)              \
    X(cuMemHostAlloc, 39)                \
    X(cuEventSynchronize, 121)           \
    X(cuStreamSynchronize, 126)          \
    X(cuMemAlloc_v2, 243)                \
    X(cuMemAllocPitch_v2, 244)           \
    X(cuMemFree_v2, 245)                 \
    X(cuMemAllocHost_v2, 294)            \
    X(cuMemAllocManaged, 371)            \
    X(cuMemHostRegister_v2, 379)         \
    X(cuStreamSynchronize_ptsz, 440)     \
    X(cuMemCreate, 549)                  \
    X(cuMemRelease, 550)                 \
    X(cuMemMap, 551)                     \
    X(cuMemUnmap, 552)                   \
    X(cuMemRetainAllocationHandle, 565)  \
    X(cuMemAllocAsync, 598)              \
    X(cuMemAllocAsync_ptsz, 599)         \
    X(cuMemFreeAsync, 600)               \
    X(cuMemFreeAsync_ptsz, 601)          \
    X(cuMemAllocFromPoolAsync, 611)      \
    X(cuMemAllocFromPoolAsync_ptsz, 612) \
    X(cuCtxSynchronize_v2, 800)

enum {
#define X(name, value) CUPTI_##name = (value),
    CUPTI_CONSTANTS(X)
#undef X
#define X(name, id) CUPTI_CALL_##name = (id),
    CUPTI_DRIVER_CALLS(X)
#undef X
};

/* CUpti_ActivityKernel5 to 13. */
struct cupti_kernel {
    uint32_t kind, unread[3];
    uint64_t start, end, completed;
    uint32_t device, context, stream, shape[11];
    int64_t grid;
    const char *name;
    uint64_t launch[4];
    uint64_t graph_node;
};

/* CUpti_ActivityMemcpy3 to 7, MemcpyPtoP2 to 5, and but for the four bytes after `kind`, Memset2 to 5. */
struct cupti_copy {
    uint32_t kind;
    uint8_t direction, from, to, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream;
};

/* CUpti_CallbackData */
struct cupti_call {
    int site;
    const char *function;
    const void *arguments; /* a struct of them, in order */
    const int *result;
    const char *symbol;
    cuda_context context;
    uint32_t context_id;
    uint64_t *kept; /* from the call's entry to its exit */
};

/* CUpti_ResourceData */
struct cupti_resource {
    cuda_context context;
};

typedef struct cupti_subscriber *cupti_subscriber;
typedef void cupti_callback(void *user, int domain, uint32_t id, const void *data);
typedef void cupti_buffer_wanted(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_buffer_filled(cuda_context context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

/* X(name, parameters). Each returns a CUptiResult, which is 0 for success. */
#define CUPTI_FUNCTIONS(X)                                                                          \
    X(cuptiGetVersion, (uint32_t * version))                                                        \
    X(cuptiGetResultString, (int result, const char **text))                                        \
    X(cuptiGetTimestamp, (uint64_t * nanoseconds))                                                  \
    X(cuptiGetDeviceId, (cuda_context context, uint32_t * device))                                  \
    X(cuptiSubscribe, (cupti_subscriber * subscriber, cupti_callback * callback, void *user))       \
    X(cuptiUnsubscribe, (cupti_subscriber subscriber))                                              \
    X(cuptiEnableCallback, (uint32_t enable, cupti_subscriber subscriber, int domain, uint32_t id)) \
    X(cuptiActivityRegisterCallbacks, (cupti_buffer_wanted * wanted, cupti_buffer_filled * filled)) \
    X(cuptiActivityEnable, (int kind))                                                              \
    X(cuptiActivityDisable, (int kind))                                                             \
    X(cuptiActivityFlushAll, (uint32_t flags))                                                      \
    X(cuptiActivityGetNextRecord, (uint8_t * buffer, size_t used, void **record))                   \
    X(cuptiActivityGetNumDroppedRecords, (cuda_context context, uint32_t stream, size_t * dropped))

struct cupti {
#define X(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    CUPTI_FUNCTIONS(X)
#undef X
    uint32_t version;
    const char *path;
};

enum {
    CUPTI_OLDEST_MAJOR = 11,
    CUPTI_NEWEST_MAJOR = 13,
    CUPTI_NEWEST_MINOR = 5,
};

/* Whether the records above are those of this API version: 13 is CUDA 11.0 and 28 is 12.9, and 130501 is 13.5. */
static inline bool cupti_is_known(uint32_t version)
{
    return (version >= 13 && version <= 28) ||
           (version >= 130000 && version / 100 <= 100 * CUPTI_NEWEST_MAJOR + CUPTI_NEWEST_MINOR);
}

/* Opens it and starts nothing. One of an unknown version is unloaded again. `path` is NULL only where it did not load.
 */
bool cupti_open(const char *way, struct cupti *cupti, struct error *error);

#endif
