/* Tensors on the caller's memory, and tensors' memory and order handed to the caller. */
#include "runtime/gpu/interop.h"
#include "runtime/tensor/tensor.h"

/* The elements that a view reaches before and after its first. */
static bool measure_reach(struct call *call, const struct tensor *tensor, int64_t *before, int64_t *after)
{
    bool overflows = false;
    *before = *after = 0;
    for (int axis = 0; axis < tensor->shape.rank && tensor->count; axis++) {
        int64_t reach, *side = tensor->strides[axis] < 0 ? before : after;
        overflows |= __builtin_mul_overflow(tensor->strides[axis], tensor->shape.lengths[axis] - 1, &reach) ||
                     reach > INT64_MAX / 256 || reach < -(INT64_MAX / 256);
        *side += overflows ? 0 : llabs(reach);
    }
    return CALL_NEEDS(call, !overflows, "the strides of %s overflow", TENSOR_TEXT(tensor));
}

struct tensor *wrapped(struct call *call, berth_type type, const berth_shape *shape, const int64_t *strides,
                       char *address)
{
    CALL_NEEDS(call, type != BERTH_DEFAULT, "name the type that the memory holds");
    struct tensor *tensor = tensor_stored(call, HOME_DEVICE, type, shape);
    if (!tensor)
        return NULL;
    for (int axis = 0; strides && tensor->count && axis < shape->rank; axis++)
        if (shape->lengths[axis] > 1)
            tensor->strides[axis] = strides[axis];
    int64_t before, after;
    bool is_host = false;
    if (!CALL_NEEDS(call, address || !tensor->count, "the address is NULL") ||
        !CALL_NEEDS(call, ((uintptr_t)address & (type_size(type) - 1)) == 0, "the address is not aligned for %s",
                    berth_type_name(type)) ||
        !measure_reach(call, tensor, &before, &after) || !tensor->count ||
        (call->context->device->is_gpu && !CALL_DO(call, gpu_is_host_memory(call->context->device, address, &is_host))))
        return tensor;
    struct storage *storage = tensor->storage;
    char *start = address - (size_t)before * type_size(type);
    tensor->offset = before;
    storage->size = (size_t)(before + after + 1) * type_size(type);
    storage->home = is_host ? HOME_CALLER_HOST : HOME_CALLER;
    storage->host = is_host ? start : NULL;
    storage->address = is_host ? NULL : start;
    return tensor;
}

berth_tensor berth_wrap(berth_type type, berth_shape shape, const int64_t *strides, void *address,
                        void (*release)(void *user), void *user)
{
    struct call call = call_begin(__func__);
    struct tensor *tensor = wrapped(&call, type, &shape, strides, address);
    uint64_t id = tensor_own(&call, tensor);
    if (call_ok(&call)) {
        call.context->store.has_exposed = true;
        tensor->storage->release = release;
        tensor->storage->user = user;
    }
    return (berth_tensor){call_end_with(&call, id)};
}

/* The caller may write through the address, so pending readers leave first. */
static struct tensor *exposed(struct call *call, berth_tensor handle)
{
    struct tensor *tensor = call_writable(call, handle);
    CALL_DO(call, storage_fix(&call->context->store, tensor->storage));
    return CALL_DO(call, device_send(call->context->device)) ? tensor : NULL;
}

void *berth_address(berth_tensor tensor, int64_t *strides)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    const struct tensor *found = exposed(&call, tensor);
    void *address = NULL;
    if (CALL_NEEDS(&call, strides || is_dense(found),
                   "%s is a view that is not dense: ask for its strides, or take a berth_copy", TENSOR_TEXT(found))) {
        address = found->count ? tensor_address(found) : NULL;
        if (strides)
            memcpy(strides, found->strides, (size_t)found->shape.rank * sizeof(*strides));
    }
    call_end(&call);
    return address;
}

berth_status berth_follow_stream(void *stream)
{
    struct call call = call_begin(__func__);
    if (call_ok(&call) && call.context->device->is_gpu)
        call.status = gpu_follow(call.context->device, stream);
    return call_end(&call);
}

berth_status berth_lend(berth_tensor tensor, void *stream)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    const struct tensor *found = exposed(&call, tensor);
    if (found && call.context->device->is_gpu && CALL_DO(&call, storage_lend(found->storage, stream)))
        call.status = gpu_lead(call.context->device, stream);
    return call_end(&call);
}
