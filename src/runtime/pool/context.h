/* A context, and the frame of every public call: it locks a context, works, and gives a result or a failure.
 *
 * No thread waits for a context's lock while it holds another's. The pools' lock comes before a context's.
 */
#ifndef BERTH_RUNTIME_POOL_CONTEXT_H
#define BERTH_RUNTIME_POOL_CONTEXT_H

#include "runtime/memory/store.h"
#include "runtime/pool/objects.h"
#include "runtime/pool/options.h"
#include "runtime/statistics/tally.h"

struct context {
    struct objects objects;
    uint32_t lease;         /* the serial of its present acquisition, or 0 */
    struct options options; /* with this context's share of the limits */
    int ordinal;            /* of its GPU, or -1 */
    struct device *device;  /* NULL until it is first acquired */
    struct store store;
    struct tally tally;
    struct spares spare_tensors;
    uint64_t walk;  /* counts the walks through its expressions */
    int visitors;   /* other contexts that are copying from it, unlocked */
    bool executing; /* berth_execute will release it */
    struct team *team;
    int rank;
    struct kept_failure lost_write; /* the first such in the outermost scope */
    struct pool *pool;
    bool taken; /* these two are under the pools' lock */
    const void *acquirer;
    const void *executor; /* the thread that will not release it before its present call returns */
};

void context_lock(struct context *context);
void context_unlock(struct context *context);

/* Once `status` is a failure, every function that takes the call does nothing, and gives NULL or false. */
struct call {
    const char *name;
    berth_status status;
    struct context *context; /* locked, or NULL */
    bool writes;             /* its whole effect is on a tensor, so nothing later shows that it failed */
    struct tensor *made;     /* the tensors that it has made, each of which it holds until its end */
};

/* Small enough to come back in registers, which a whole call is not. */
struct entry {
    berth_status status;
    struct context *context;
};
struct entry context_enter(void);
struct entry context_enter_at(uint64_t id, enum handle_kind kind);

/* In the calling thread's context. */
static inline struct call call_begin(const char *name)
{
    struct entry entry = context_enter();
    return (struct call){name, entry.status, entry.context};
}

/* In the context of a handle, which must be of that kind. */
static inline struct call call_begin_at(const char *name, uint64_t id, enum handle_kind kind)
{
    struct entry entry = context_enter_at(id, kind);
    return (struct call){name, entry.status, entry.context};
}

/* Lets go of the context, and keeps the status. */
void call_leave(struct call *call);
berth_status call_end(struct call *call);
/* Ends a call that gives a handle: `id`, or a failed one. */
uint64_t call_end_with(struct call *call, uint64_t id);
/* The whole of a call that locks no context. */
berth_status call_without_context(const char *name, berth_status status);
/* What a tensor's or a kernel's handle stands for, which must be in the call's context. */
void *call_object(struct call *call, uint64_t id, enum handle_kind kind);
/* Fails for a handle of another kind. */
berth_status handle_check_kind(uint64_t id, enum handle_kind kind);

/* shared_buffers.c: frees the buffers that were kept only for CUDA graphs which are now gone. */
void graph_buffers_collect(struct call *call);

static inline bool call_ok(const struct call *call)
{
    return call->status == BERTH_OK;
}

static inline bool call_takes(struct call *call, berth_status status)
{
    call->status = status;
    return status == BERTH_OK;
}

/* Does the work only if the call has not failed, and gives whether it still has not. */
#define CALL_DO(call, work) (call_ok(call) ? call_takes(call, work) : false)
/* Fails the call for a wrong argument unless the condition holds, and gives whether the call goes on. */
#define CALL_NEEDS(call, condition, ...) \
    CALL_DO(call, (condition) ? BERTH_OK : RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, __VA_ARGS__))

#endif
