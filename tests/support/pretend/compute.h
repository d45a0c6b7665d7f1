/* The half of the pretend libcuda that computes. One lock guards all of it, and work runs with that held.
 *
 * Queued work is put off for as long as the real driver would be allowed to: until something waits for it. So a missing
 * wait gives wrong values or an error, every time. Fresh memory holds garbage. After a fork every call fails.
 *
 * Time is a model and not measured, so no verdict depends on this machine's load: copies go at 90% of what the card's
 * present clock and link allow. Beside the facts in state.h, and the calls in controls.h, it obeys:
 *
 *   eager            1: work is done as it is queued
 *   cardN/capacity   the bytes that it hands out, whatever its `memory` says: 32 MiB
 *   cardN/mapping    0: it has no virtual memory management
 *   cardN/slowdown   everything takes this many times as long
 *   cardN/corrupt    what comes out with one bit wrong: vector_add, matmul, nbody_step, pattern_write,
 *                    or a copy: on_device, to_device, to_host
 *   fault.CALL       for cuLaunchKernel, cuMemAlloc_v2 and each other call here that does not give something back
 *   $PRETEND_PTX     a folder, which gets each text that is loaded, as KERNEL-HASH.ptx
 */
#ifndef PRETEND_COMPUTE_H
#define PRETEND_COMPUTE_H

#include "controls.h"
#include "dynlib/cuda.h"
#include "ptx/ptx.h"

/* Our callers' prototypes, so that the compiler holds our definitions to them. */
#define X(required, name, parameters) PRETEND_API int name parameters;
CUDA_FUNCTIONS(X)
CUDA_COMPUTE_FUNCTIONS(X)
#undef X

enum {
    INVALID_VALUE = CUDA_ERROR_INVALID_VALUE,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    INVALID_HANDLE = 400,
    NOT_SUPPORTED = 801,
};

/* Each kind of work begins with this, and is freed with free(). */
struct work {
    struct work *next;
    /* Gives a fault, or 0. In a context that has had a fault, it is only `finish` that is called. */
    int (*run)(struct work *work, struct cuda_context *context);
    void (*finish)(struct work *work, struct cuda_context *context);
    double seconds;
};

struct queue {
    struct queue *next; /* in its context */
    struct cuda_context *context;
    struct work *first, *last;
    size_t length;
};

struct cuda_context {
    int card, device, references, fault;
    double clock;
    struct queue queue; /* that of the default stream, and of every blocking one */
    struct queue joint; /* where cuCtxRecordEvent waits for all the others */
};

enum handle_kind {
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_PAGES,
    HANDLE_GRAPH,
    HANDLE_GRAPH_RUN,
    HANDLE_KINDS,
};

/* ---- cuda_context.c ---- */

extern _Thread_local struct cuda_context *current;
extern struct pretend_holdings held;

enum call_kind {
    GIVES_BACK,  /* is never made to fail */
    ANY_CONTEXT, /* needs none to be current */
    IN_CONTEXT,
};

/* Takes the lock, unless it fails. */
int enter(const char *call, enum call_kind kind);
void leave(const int *entered);
/* Begins a call: returns its failure, or holds the lock until it returns. */
#define ENTER(kind)                                                      \
    __attribute__((cleanup(leave))) int entered = enter(__func__, kind); \
    if (entered)                                                         \
    return entered

/* Zeroed and counted. NULL when the host is out of memory. */
void *new_handle(enum handle_kind kind, size_t size);
bool is_handle(enum handle_kind kind, const void *handle);
void free_handle(enum handle_kind kind, void *handle);
/* Counts a complaint, prints it unless `what` is NULL, and gives the result. */
int complain(int result, const char *what, const void *address);
/* A fact of the current card. One that NVML is made to withhold reads as 0, and the card must still have a speed. */
double fact_or(const char *key, double otherwise);

/* cuda_graphs.c. Without the lock, since it calls the destructors of user objects. */
void destroy_captured(cuda_graph graph);

/* ---- cuda_kernels.c ---- */

/* Whether it could be launched, and has one parameter, whose size this gives. */
int check_launch(const struct cuda_kernel_node *node, size_t *parameter_size);
int queue_launch(const struct cuda_kernel_node *node, cuda_stream stream);

/* ---- cuda_streams.c ---- */

/* NULL unless it is a stream of the current context. */
struct queue *queue_of(cuda_stream stream);
/* Takes the work, which may be NULL for want of memory. */
int submit(struct queue *queue, struct work *work);
/* These do all the work that is queued. The first gives the context's fault. */
int drain(struct queue *queue);
void drain_context(struct cuda_context *context);

/* ---- cuda_graphs.c ---- */

/* Refuses, with a complaint, what would spoil a capture: a call on `stream`, or for NULL on the whole context. */
int check_capture(cuda_stream stream);

/* ---- cuda_memory.c ---- */

enum memory {
    PAGEABLE,
    PINNED,
    ON_CARD,
    UNUSABLE, /* it runs off the end of an allocation, or is not all mapped and accessible */
};

enum memory memory_at(const void *address, size_t size);
/* For a ptx_launch, whose owner is its context. */
bool reach(void *context, uint64_t address, struct ptx_span *span);

/* The bit is in the exponent of a float and of a double alike, so no tolerance hides it. */
static inline void corrupt(void *output)
{
    ((unsigned char *)output)[7] ^= 0x20;
}

#endif
