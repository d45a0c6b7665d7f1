/* A tensor's life: making it, giving it a handle, and letting it go. */
#include "runtime/tensor/tensor.h"

struct tensor *call_tensor(struct call *call, berth_tensor handle)
{
    return call_object(call, handle.id, HANDLE_TENSOR);
}

uint64_t tensor_own(struct call *call, struct tensor *tensor)
{
    uint64_t id = 0;
    if (CALL_DO(call, object_add(&call->context->objects, HANDLE_TENSOR, tensor, call->context->objects.depth, &id))) {
        tensor->owner = handle_unpack(id).index;
        /* What a call made last is usually its result, and the call's hold can then pass to the handle. */
        if (call->made == tensor)
            call->made = tensor->next_made;
        else
            tensor->references++;
    }
    return id;
}

berth_tensor call_give(struct call *call, struct tensor *tensor)
{
    if (call_ok(call) && call->context->store.has_shared)
        compute_if_shared(call, tensor);
    uint64_t id = tensor_own(call, tensor);
    return (berth_tensor){call_end_with(call, id)};
}

struct tensor *tensor_new(struct call *call, enum operation operation, berth_type type, const berth_shape *shape)
{
    int64_t count = 0;
    if (!CALL_NEEDS(call, (unsigned)type <= TYPE_LAST, "there is no type %d", (int)type) ||
        !CALL_DO(call, shape_check(shape, &count)))
        return NULL;
    struct tensor *tensor = spares_take(&call->context->spare_tensors, sizeof(*tensor));
    if (!tensor) {
        call->status = NO_HOST_MEMORY("a tensor");
        return NULL;
    }
    clear_record(tensor, sizeof(*tensor));
    tensor->references = 1;
    tensor->bulk = (struct bulk){.steps = 1, .operands = 1};
    tensor->operation = operation;
    tensor->type = type == BERTH_DEFAULT ? call->context->options.precision : type;
    tensor->shape.rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++)
        tensor->shape.lengths[axis] = shape->lengths[axis];
    tensor->count = count;
    tensor->next_made = call->made;
    return call->made = tensor;
}

static void join_storage(struct tensor *tensor, struct storage *storage)
{
    tensor->storage = storage;
    tensor->quiet = false;
    LIST_INSERT_HEAD(&storage->views, tensor, on_storage);
}

void tensor_gains_reader(struct tensor *tensor)
{
    tensor->references++;
    if (tensor->quiet) {
        LIST_REMOVE(tensor, on_storage);
        join_storage(tensor, tensor->storage);
    }
}

struct tensor *tensor_stored(struct call *call, enum home home, berth_type type, const berth_shape *shape)
{
    struct tensor *tensor = tensor_new(call, OP_LOAD, type, shape);
    struct storage *storage = NULL;
    if (!CALL_DO(call, storage_new(&call->context->store, home, tensor_bytes(tensor), &storage)))
        return NULL;
    join_storage(tensor, storage);
    strides_dense(shape, tensor->strides);
    return tensor;
}

__attribute__((flatten)) struct tensor *tensor_allocated(struct call *call, berth_type type, const berth_shape *shape)
{
    struct tensor *tensor = tensor_stored(call, HOME_DEVICE, type, shape);
    return CALL_DO(call, storage_allocate(&call->context->store, tensor->storage)) ? tensor : NULL;
}

struct tensor *tensor_view(struct call *call, const struct tensor *base, const berth_shape *shape,
                           const int64_t *strides, int64_t offset)
{
    struct tensor *view = call_ok(call) ? tensor_new(call, OP_LOAD, base->type, shape) : NULL;
    if (!view)
        return NULL;
    join_storage(view, base->storage);
    view->offset = view->count ? base->offset + offset : 0;
    memcpy(view->strides, strides, (size_t)shape->rank * sizeof(*strides));
    return view;
}

/* Lets go of the storage, or the inputs, that it had. */
static inline void release_contents(struct context *context, struct storage *storage, struct tensor *const *inputs,
                                    void *details)
{
    if (storage)
        storage_drop(&context->store, storage);
    for (int i = 0; i < 3 && inputs[i]; i++)
        tensor_release(context, inputs[i]);
    if (details)
        free(details);
}

void tensor_move(struct context *context, struct tensor *tensor, const struct tensor *place)
{
    struct storage *storage = tensor->storage;
    struct tensor *inputs[] = {tensor->inputs[0], tensor->inputs[1], tensor->inputs[2]};
    void *details = tensor->details;
    if (tensor->storage)
        LIST_REMOVE(tensor, on_storage);
    join_storage(tensor, place->storage);
    tensor->operation = OP_LOAD;
    tensor->offset = place->offset;
    memcpy(tensor->strides, place->strides, sizeof(tensor->strides));
    tensor->inputs[0] = tensor->inputs[1] = tensor->inputs[2] = NULL;
    tensor->details = NULL;
    tensor->bulk = (struct bulk){.steps = 1, .operands = 1};
    release_contents(context, storage, inputs, details);
}

void tensor_release(struct context *context, struct tensor *tensor)
{
    if (--tensor->references > 0)
        return;
    if (tensor->storage)
        LIST_REMOVE(tensor, on_storage);
    release_contents(context, tensor->storage, tensor->inputs, tensor->details);
    spares_give(&context->spare_tensors, tensor);
}

void tensor_disown(struct context *context, struct tensor *tensor)
{
    struct storage *storage = tensor->storage;
    bool on_loan = storage && storage->home >= HOME_CALLER && !storage->release;
    tensor->owner = 0;
    if (!on_loan) {
        tensor_release(context, tensor);
        return;
    }
    storage_hold(storage);
    tensor_release(context, tensor);
    wrapped_memory_leaves(context, storage);
}

void tensors_let_go(struct call *call)
{
    while (call->made) {
        struct tensor *tensor = call->made;
        call->made = tensor->next_made;
        tensor_release(call->context, tensor);
    }
}

int call_axis(struct call *call, const struct tensor *tensor, int axis)
{
    if (!CALL_NEEDS(call, axis != BERTH_ALL, "BERTH_ALL is only for reductions: name one axis of %s",
                    TENSOR_TEXT(tensor)) ||
        !CALL_NEEDS(call, axis >= -tensor->shape.rank && axis < tensor->shape.rank, "%s has no axis %d",
                    TENSOR_TEXT(tensor), axis))
        return -1;
    return axis < 0 ? axis + tensor->shape.rank : axis;
}
