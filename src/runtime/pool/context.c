/* A context's life: opening its device, each acquisition's start and end, and the questions that it answers. */
#include "runtime/gpu/interop.h"
#include "runtime/pool/pool.h"
#include "runtime/statistics/report.h"
#include "runtime/tensor/tensor.h"

static void close_device(struct context *context)
{
    if (!context->device)
        return;
    tally_close(&context->tally, context->device);
    store_close(&context->store);
    device_close(context->device);
    context->device = NULL;
}

static berth_status open_device(struct context *context)
{
    bool on_gpu = context->ordinal >= 0;
    TRY(device_open(on_gpu ? &gpu_backend : &cpu_backend, on_gpu ? context->ordinal : 0, &context->options.device,
                    &context->device));
    berth_status status = store_open(&context->store, context->device, context->options.limits);
    context->store.trim_neighbours = slots_trim_card;
    if (status != BERTH_OK)
        close_device(context);
    return status;
}

void context_close(struct context *context)
{
    objects_free(context);
    imports_return(context->store.returned);
    spares_free(&context->spare_tensors);
    close_device(context);
}

berth_status context_lease(struct context *context, bool executing, berth_context *handle)
{
    uint64_t scope;
    context_lock(context);
    berth_status status = context->device ? BERTH_OK : open_device(context);
    if (status != BERTH_OK && context->ordinal >= 0)
        runtime_set_error("cannot open gpu:%d: %s", context->ordinal, berth_last_error());
    if (status == BERTH_OK)
        status = scope_push(&context->objects, &scope);
    if (status == BERTH_OK) {
        context->lease = next_serial(&context->objects.last_serial);
        context->executing = executing;
        tally_restart(context);
        handle->id = handle_pack((struct handle){HANDLE_CONTEXT, context->objects.slot, 0, context->lease});
    }
    context_unlock(context);
    return status;
}

berth_status context_end_lease(struct context *context)
{
    struct kept_failure failure = {0};
    free(scopes_end(context, DEPTH_OUTERMOST).message);
    if (context->executing)
        failure = context->lost_write;
    else
        free(context->lost_write.message);
    context->lost_write = (struct kept_failure){0};
    berth_status status = store_wait(&context->store);
    if (status != BERTH_OK)
        runtime_set_error("queued work failed on %s: %s", context->device->place, berth_last_error());
    failure_keep(&failure, status);
    context->device->backend->retire(context->device);
    if (context->options.stats)
        report_print(context);
    context->lease = 0;
    context->team = NULL;
    context->rank = 0;
    return failure_restore(&failure);
}

berth_status berth_bind(berth_context context)
{
    struct call call = call_begin_at(__func__, context.id, HANDLE_CONTEXT);
    if (call_ok(&call) && call.context->device->is_gpu)
        call.status = gpu_make_current(call.context->device);
    /* A failed handle is bound too, so that what follows fails with its cause and not in the former context. */
    context_rebind(context.id);
    return call_end(&call);
}

/* The device's description does not change while its pool lasts. NULL on failure. */
static const struct device *device_of(const char *name, berth_context context)
{
    struct call call = call_begin_at(name, context.id, HANDLE_CONTEXT);
    const struct device *device = call_ok(&call) ? call.context->device : NULL;
    call_end(&call);
    return device;
}

const char *berth_context_place(berth_context context)
{
    const struct device *device = device_of(__func__, context);
    return device ? device->place : "";
}

const char *berth_context_name(berth_context context)
{
    const struct device *device = device_of(__func__, context);
    return device ? device->name : "";
}

int berth_context_gpu(berth_context context)
{
    const struct device *device = device_of(__func__, context);
    return device && device->is_gpu ? device->ordinal : -1;
}

void *berth_context_stream(berth_context context)
{
    struct call call = call_begin_at(__func__, context.id, HANDLE_CONTEXT);
    void *stream = NULL;
    if (call_ok(&call) && call.context->device->is_gpu)
        call.status = gpu_hand_out_stream(call.context->device, &stream);
    call_end(&call);
    return stream;
}

berth_status berth_wait(void)
{
    struct call call = call_begin(__func__);
    if (readers_leave_exposed(&call))
        call.status = store_wait(&call.context->store);
    return call_end(&call);
}

berth_status berth_trim(void)
{
    struct call call = call_begin(__func__);
    graph_buffers_collect(&call);
    if (CALL_DO(&call, store_wait(&call.context->store))) {
        heap_trim(call.context->store.heaps[MEMORY_DEVICE]);
        heap_trim(call.context->store.heaps[MEMORY_PINNED]);
    }
    return call_end(&call);
}
