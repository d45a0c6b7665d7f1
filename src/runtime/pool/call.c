/* Finds and locks the context behind a handle. Each context has a slot, which outlives it, so any handle can be
 * checked. */
#include "runtime/pool/lock.h"
#include "runtime/pool/pool.h"
#include "runtime/tensor/tensor.h"

static struct slot {
    _Alignas(64) struct lock lock;
    struct context *context;
    uint32_t last_serial;
    bool inherited; /* set only while the child of a fork has one thread; the slot is never used again */
} slots[HANDLE_SLOTS];

static _Thread_local uint64_t bound;

static const char *const kind_names[] = {
    [HANDLE_POOL] = "pool",     [HANDLE_CONTEXT] = "context", [HANDLE_SCOPE] = "scope",
    [HANDLE_TENSOR] = "tensor", [HANDLE_KERNEL] = "kernel",   [HANDLE_BUFFER] = "buffer",
};

berth_status slot_take(struct context *context)
{
    for (uint32_t i = 0; i < HANDLE_SLOTS; i++) {
        struct slot *slot = &slots[i];
        /* Only a holder of the pools' lock changes which slots are taken. */
        if (slot->context)
            continue;
        lock_take(&slot->lock);
        slot->context = context;
        context->objects.slot = i;
        context->objects.last_serial = slot->last_serial;
        lock_give(&slot->lock);
        return BERTH_OK;
    }
    return RUNTIME_FAIL(BERTH_ERROR_SETTING, "a process cannot have more than %d contexts", HANDLE_SLOTS);
}

void slot_give(struct context *context)
{
    struct slot *slot = &slots[context->objects.slot];
    lock_take(&slot->lock);
    slot->context = NULL;
    slot->last_serial = context->objects.last_serial;
    lock_give(&slot->lock);
}

void slots_after_fork(void)
{
    for (size_t i = 0; i < HANDLE_SLOTS; i++) {
        slots[i].inherited = slots[i].context != NULL;
        slots[i].lock = (struct lock){0};
    }
}

/* A context that is in a call is passed over, the caller's own among them: waiting for one could deadlock. */
void slots_trim_card(int ordinal)
{
    for (struct slot *slot = slots; slot < slots + HANDLE_SLOTS; slot++) {
        if (slot->inherited || !lock_try(&slot->lock))
            continue;
        if (slot->context && slot->context->device && slot->context->ordinal == ordinal)
            heap_trim(slot->context->store.heaps[MEMORY_DEVICE]);
        lock_give(&slot->lock);
    }
}

void context_lock(struct context *context)
{
    lock_take(&slots[context->objects.slot].lock);
}

void context_unlock(struct context *context)
{
    struct import *returned = context->store.returned;
    context->store.returned = NULL;
    lock_give(&slots[context->objects.slot].lock);
    if (returned)
        imports_return(returned);
}

bool context_is_bound(const struct context *context)
{
    return handle_unpack(bound).kind == HANDLE_CONTEXT && handle_unpack(bound).slot == context->objects.slot;
}

uint64_t context_rebind(uint64_t id)
{
    uint64_t former = bound;
    bound = id;
    return former;
}

berth_status handle_check_kind(uint64_t id, enum handle_kind kind)
{
    enum handle_kind found = handle_unpack(id).kind;
    if (found == kind)
        return BERTH_OK;
    if (found == HANDLE_FAILED)
        return failure_recall(id);
    return RUNTIME_FAIL(BERTH_ERROR_HANDLE, id ? "the handle is not a %s's" : "the %s was never made: its handle is 0",
                        kind_names[kind]);
}

berth_status handle_inherited(enum handle_kind kind)
{
    return RUNTIME_FAIL(BERTH_ERROR_FORKED,
                        "the %s was made before this process forked, and only the parent can use it", kind_names[kind]);
}

static inline bool is_live(const struct context *context, struct handle handle)
{
    if (!context || !handle.serial)
        return false;
    const struct objects *objects = &context->objects;
    if (handle.kind == HANDLE_CONTEXT)
        return context->lease == handle.serial;
    if (handle.kind == HANDLE_SCOPE)
        return handle.index > DEPTH_OUTERMOST && handle.index <= objects->depth &&
               objects->scopes[handle.index].serial == handle.serial;
    return handle.index && handle.index <= objects->used && objects->table[handle.index].serial == handle.serial &&
           objects->table[handle.index].kind == handle.kind;
}

__attribute__((noinline)) static berth_status stale(enum handle_kind kind)
{
    static const char *const messages[] = {
        [HANDLE_CONTEXT] = "the context was already released",
        [HANDLE_SCOPE] = "the scope has already ended",
        [HANDLE_TENSOR] =
            "the tensor was freed, by berth_free or the end of its scope; berth_keep makes one outlive that",
        [HANDLE_KERNEL] = "the kernel was freed, by berth_kernel_free or its context's release",
        [HANDLE_BUFFER] = "the buffer was freed, by berth_deallocate or its context's release",
    };
    return RUNTIME_FAIL(BERTH_ERROR_HANDLE, "%s", messages[kind]);
}

static inline berth_status enter(uint64_t id, enum handle_kind kind, struct context **context)
{
    struct handle handle = handle_unpack(id);
    struct slot *slot = &slots[handle.slot];
    if (handle.kind != kind)
        return handle_check_kind(id, kind);
    if (slot->inherited)
        return handle_inherited(kind);
    lock_take(&slot->lock);
    if (is_live(slot->context, handle)) {
        *context = slot->context;
        return BERTH_OK;
    }
    lock_give(&slot->lock);
    return stale(kind);
}

struct entry context_enter_at(uint64_t id, enum handle_kind kind)
{
    struct entry entry = {0};
    entry.status = enter(id, kind, &entry.context);
    return entry;
}

__attribute__((flatten)) struct entry context_enter(void)
{
    if (bound)
        return context_enter_at(bound, HANDLE_CONTEXT);
    return (struct entry){RUNTIME_FAIL(BERTH_ERROR_HANDLE, "this thread has no context: work inside berth_execute, "
                                                           "or call berth_acquire and berth_bind")};
}

void call_leave(struct call *call)
{
    if (!call->context)
        return;
    if (call->made)
        tensors_let_go(call);
    context_unlock(call->context);
    call->context = NULL;
}

/* Names the failure, and tells the thread's innermost scope. */
__attribute__((noinline)) static uint64_t report(const char *name, berth_status status, bool writes)
{
    uint64_t failed = failure_handle(name, status);
    struct handle handle = handle_unpack(bound);
    struct slot *slot = &slots[handle.slot];
    if (handle.kind != HANDLE_CONTEXT || slot->inherited)
        return failed;
    lock_take(&slot->lock);
    if (is_live(slot->context, handle)) {
        struct objects *objects = &slot->context->objects;
        failure_keep(&objects->scopes[objects->depth].failure, status);
        if (writes && objects->depth == DEPTH_OUTERMOST)
            failure_keep(&slot->context->lost_write, status);
    }
    lock_give(&slot->lock);
    return failed;
}

__attribute__((flatten)) uint64_t call_end_with(struct call *call, uint64_t id)
{
    call_leave(call);
    return call_ok(call) ? id : report(call->name, call->status, call->writes);
}

berth_status call_end(struct call *call)
{
    call_end_with(call, 0);
    return call->status;
}

berth_status call_without_context(const char *name, berth_status status)
{
    return call_end(&(struct call){name, status});
}

void *call_object(struct call *call, uint64_t id, enum handle_kind kind)
{
    struct handle handle = handle_unpack(id);
    if (!CALL_DO(call, handle_check_kind(id, kind)))
        return NULL;
    if (slots[handle.slot].inherited)
        call->status = handle_inherited(kind);
    else if (handle.slot != call->context->objects.slot)
        call->status = RUNTIME_FAIL(BERTH_ERROR_HANDLE, "the %s belongs to another context than this thread's, on %s%s",
                                    kind_names[kind], call->context->device->place,
                                    kind == HANDLE_TENSOR ? "; berth_fetch copies it over" : "");
    else if (!is_live(call->context, handle))
        call->status = stale(kind);
    return call_ok(call) ? call->context->objects.table[handle.index].thing : NULL;
}

berth_status berth_check_id(uint64_t id)
{
    enum handle_kind kind = handle_unpack(id).kind;
    struct call call = {"berth_check"};
    if (kind == HANDLE_FAILED)
        return failure_recall(id);
    if (kind == HANDLE_POOL)
        call.status = pool_check(id);
    else if (kind > HANDLE_POOL && kind < HANDLE_FAILED)
        call.status = enter(id, kind, &call.context);
    else
        call.status = RUNTIME_FAIL(BERTH_ERROR_HANDLE, "the handle was never made");
    call_leave(&call);
    if (!call_ok(&call))
        failure_handle(call.name, call.status);
    return call.status;
}

berth_context berth_current(void)
{
    struct call call = call_begin(__func__);
    return (berth_context){call_end_with(&call, bound)};
}
