/* Memory for a framework's allocator, from the same cache and under the same limits as tensors.
 *
 * The cache's blocks are in the order of the context's stream. So a buffer's stream waits for that one before it has
 * the block, and that one waits for every stream before the cache has it back.
 */
#include "runtime/gpu/frameworks.h"
#include "runtime/gpu/interop.h"
#include "runtime/pool/context.h"
#include "runtime/pool/graph_buffers.h"

static void give_back(struct call *call, uint64_t id)
{
    struct device *device = call->context->device;
    if (!device->is_gpu || CALL_DO(call, gpu_follow_all(device)))
        object_remove(call->context, handle_unpack(id).index);
}

void graph_buffers_collect(struct call *call)
{
    if (!call_ok(call) || !call->context->device->is_gpu)
        return;
    const struct objects *objects = &call->context->objects;
    for (uint64_t id; (id = graphs_take_unneeded(objects->slot));) {
        struct handle handle = handle_unpack(id);
        /* The context's release may have freed it since. */
        if (handle.index <= objects->used && objects->table[handle.index].serial == handle.serial)
            give_back(call, id);
    }
}

static bool is_captured(struct device *device, void *stream)
{
    return device->is_gpu && stream != BERTH_ANY_STREAM && gpu_is_capturing(device, stream);
}

static struct block *lend_block(struct call *call, size_t size, void *stream, unsigned flags, uint64_t *id)
{
    struct context *context = call->context;
    struct store *store = &context->store;
    struct block *block = NULL;
    bool captured = is_captured(context->device, stream);
    /* A caller that names no stream may be in a capture too. */
    if (!captured && stream != BERTH_ANY_STREAM)
        graph_buffers_collect(call);
    if (!CALL_DO(call, (flags & BERTH_SHARED_WHOLE ? store_take_whole_buffer : store_take_buffer)(store, size, &block)))
        return NULL;
    if (!CALL_DO(call, object_add(&context->objects, HANDLE_BUFFER, block, DEPTH_OUTERMOST, id))) {
        store_give_buffer(store, block);
        return NULL;
    }
    /* A captured stream cannot wait for one outside its graph. */
    if (context->device->is_gpu)
        call->status = captured || stream == BERTH_ANY_STREAM ? store_wait(store) : gpu_lead(context->device, stream);
    if (captured)
        CALL_DO(call, graph_keeps(context->device, *id, stream));
    if (!call_ok(call))
        object_remove(context, handle_unpack(*id).index);
    return call_ok(call) ? block : NULL;
}

berth_buffer berth_allocate_shared(berth_context context, size_t size, void *stream, unsigned flags)
{
    struct call call = call_begin_at(__func__, context.id, HANDLE_CONTEXT);
    uint64_t id = 0;
    void *address = NULL;
    if (CALL_NEEDS(&call, size <= PTRDIFF_MAX, "a size of %zu bytes overflows", size) &&
        CALL_NEEDS(&call, flags <= BERTH_SHARED_WHOLE, "there are no such flags as %#x", flags)) {
        struct visit visit = gpu_visit_begin(call.context->device);
        const struct block *block = lend_block(&call, size, stream, flags, &id);
        address = block ? block->address : NULL;
        gpu_visit_end(visit);
    }
    return (berth_buffer){call_end_with(&call, id), address};
}

berth_status berth_deallocate_shared(berth_buffer buffer, void *stream)
{
    struct call call = call_begin_at(__func__, buffer.id, HANDLE_BUFFER);
    if (!call_ok(&call))
        return call_end(&call);
    struct device *device = call.context->device;
    struct visit visit = gpu_visit_begin(device);
    if (is_captured(device, stream))
        call.status = graph_keeps(device, buffer.id, stream);
    if (call_ok(&call) && !(device->is_gpu && graphs_inherit(buffer.id)))
        give_back(&call, buffer.id);
    gpu_visit_end(visit);
    return call_end(&call);
}
