/* Changes stored tensors, without changing what the pending ones will come to. */
#include "runtime/tensor/tensor.h"

static bool is_read(const struct tensor *tensor)
{
    return tensor->references > (tensor->owner != 0);
}

/* Leaves the tensor to its readers, and gives its handle a twin. */
static bool hand_over(struct call *call, struct tensor *tensor)
{
    if (!tensor->owner)
        return true;
    struct call inner = {call->name, BERTH_OK, call->context};
    struct tensor *twin = tensor_view(&inner, tensor, &tensor->shape, tensor->strides, 0);
    call->status = inner.status;
    if (!twin)
        return false;
    /* The twin's one reference passes from the inner call to the handle. */
    twin->owner = tensor->owner;
    call->context->objects.table[twin->owner].thing = twin;
    tensor->owner = 0;
    tensor->references--;
    return true;
}

/* Putting the others aside keeps a write from costing more with each view that the storage has. */
static bool has_readers(struct storage *storage)
{
    for (struct tensor *tensor = LIST_FIRST(&storage->views), *next; tensor; tensor = next) {
        next = LIST_NEXT(tensor, on_storage);
        if (is_read(tensor))
            continue;
        LIST_REMOVE(tensor, on_storage);
        LIST_INSERT_HEAD(&storage->quiet_views, tensor, on_storage);
        tensor->quiet = true;
    }
    return !LIST_EMPTY(&storage->views);
}

/* After this, the handles have the quiet views, and the readers the rest. Gives the readers' bytes, or -1 for none. */
static double part_readers(struct call *call, struct storage *storage)
{
    if (!has_readers(storage))
        return -1;
    double bytes = 0;
    struct tensor *tensor;
    LIST_FOREACH (tensor, &storage->views, on_storage)
        if (call_ok(call) && hand_over(call, tensor))
            bytes += (double)tensor_bytes(tensor);
    has_readers(storage);
    return bytes;
}

/* They keep their offsets and strides. */
static void move_readers(struct context *context, struct storage *from, struct storage *to)
{
    for (struct tensor *tensor = LIST_FIRST(&from->views), *next; tensor; tensor = next) {
        next = LIST_NEXT(tensor, on_storage);
        struct tensor place = *tensor;
        place.storage = to;
        tensor_move(context, tensor, &place);
    }
}

static void copy_whole(struct call *call, struct storage *storage)
{
    struct tensor *copy = tensor_stored(call, HOME_DEVICE, BERTH_U8, &BERTH_SHAPE((int64_t)storage->size));
    if (CALL_DO(call, storage_copy(&call->context->store, copy->storage, storage)))
        move_readers(call->context, storage, copy->storage);
}

/* Those of at most `largest` bytes, until they have taken as much as a copy of all would. */
static void copy_each(struct call *call, struct storage *storage, size_t largest)
{
    size_t budget = storage->size;
    for (struct tensor *tensor = LIST_FIRST(&storage->views), *next; tensor && call_ok(call); tensor = next) {
        next = LIST_NEXT(tensor, on_storage);
        if (tensor_bytes(tensor) > largest || tensor_bytes(tensor) > budget)
            continue;
        budget -= tensor_bytes(tensor);
        struct tensor *copy =
            computed(call, expression(call, OP_CAST, tensor->type, &tensor->shape, tensor, NULL, NULL));
        if (copy)
            tensor_move(call->context, tensor, copy);
    }
}

bool readers_leave(struct call *call, struct storage *storage)
{
    double bytes = part_readers(call, storage);
    if (!call_ok(call) || bytes < 0)
        return call_ok(call);
    struct call inner = {call->name, BERTH_OK, call->context};
    storage_hold(storage);
    /* A small reader does not join a copy of all, which it would bring to the device whenever it is used. */
    copy_each(&inner, storage, bytes < (double)storage->size ? SIZE_MAX : storage->size / 4);
    if (!LIST_EMPTY(&storage->views))
        copy_whole(&inner, storage);
    tensors_let_go(&inner);
    storage_unhold(&call->context->store, storage);
    call->status = inner.status;
    return call_ok(call);
}

void wrapped_memory_leaves(struct context *context, struct storage *storage)
{
    bool owned = !LIST_EMPTY(&storage->quiet_views);
    for (const struct tensor *tensor = LIST_FIRST(&storage->views); tensor && !owned;
         tensor = LIST_NEXT(tensor, on_storage))
        owned = tensor->owner != 0;
    struct call call = {"berth_free", BERTH_OK, context};
    storage->lost = !owned && !readers_leave(&call, storage);
    storage_unhold(&context->store, storage);
}

static void leave_exposed_from(struct call *call, struct tensor *tensor, uint64_t visit)
{
    if (tensor->visit == visit || !call_ok(call))
        return;
    tensor->visit = visit;
    if (is_stored(tensor) && (tensor->storage->fixed || tensor->storage->home >= HOME_CALLER) && !tensor->storage->lost)
        readers_leave(call, tensor->storage);
    for (int i = 0; i < 3 && tensor->inputs[i]; i++)
        leave_exposed_from(call, tensor->inputs[i], visit);
}

/* The steps on the way to a result that has been computed are left alone, or every fused chain would cost a copy. */
bool readers_leave_exposed(struct call *call)
{
    if (!call_ok(call) || !call->context->store.has_exposed)
        return call_ok(call);
    const struct objects *objects = &call->context->objects;
    uint64_t visit = ++call->context->walk;
    for (uint32_t index = 1; index <= objects->used; index++) {
        struct tensor *tensor = objects->table[index].kind == HANDLE_TENSOR ? objects->table[index].thing : NULL;
        if (tensor && !is_stored(tensor) && !tensor->fused)
            leave_exposed_from(call, tensor, visit);
    }
    return call_ok(call);
}

/* It stops being a mere number once it can be changed. */
static struct tensor *call_stored(struct call *call, berth_tensor handle)
{
    struct tensor *tensor = computed(call, call_tensor(call, handle));
    if (!tensor || !CALL_NEEDS(call, tensor->storage->protection == PROTECTION_NONE,
                               "%s is read-only: change a copy of it", TENSOR_TEXT(tensor)))
        return NULL;
    tensor->weak = false;
    return tensor;
}

struct tensor *call_writable(struct call *call, berth_tensor handle)
{
    const struct tensor *tensor = call_stored(call, handle);
    return tensor && readers_leave(call, tensor->storage) ? call_tensor(call, handle) : NULL;
}

/* Where all of it is replaced, its readers can have the old memory itself, and nothing need be copied. */
static void replace(struct call *call, struct storage *storage, struct tensor *value)
{
    struct tensor *fresh = tensor_stored(call, HOME_DEVICE, value->type, &value->shape);
    if (!compute_into(call, value, fresh))
        return;
    part_readers(call, storage);
    if (!call_ok(call))
        return;
    storage_exchange(&call->context->store, storage, fresh->storage);
    move_readers(call->context, storage, fresh->storage);
}

berth_status berth_assign(berth_tensor to, berth_tensor from)
{
    struct call call = call_begin(__func__);
    call.writes = true;
    struct tensor *place = call_tensor(&call, to), *value = call_tensor(&call, from);
    if (!CALL_NEEDS(&call, shape_broadcasts_to(&value->shape, &place->shape), "%s does not fit into %s",
                    TENSOR_TEXT(value), TENSOR_TEXT(place)) ||
        !check_fits(&call, value, place->type) || !call_stored(&call, to) ||
        !CALL_NEEDS(&call, strides_are_distinct(&place->shape, place->strides),
                    "%s is a view that shows some elements more than once, as a broadcast does", TENSOR_TEXT(place)))
        return call_end(&call);

    /* A framework may have given the same memory twice. */
    if (place->storage->shares && is_stored(value) && value->storage->shares && value->storage != place->storage &&
        !(value = computed(&call, cast_to(&call, value, value->type, &value->shape))))
        return call_end(&call);
    bool is_direct = value->operation == OP_ROUTINE && value->type == place->type && is_dense(place) &&
                     shapes_equal(&value->shape, &place->shape);
    if (!is_direct)
        value = cast_to(&call, value, place->type, &place->shape);
    struct storage *storage = place->storage;
    if (!call_ok(&call) || !place->count)
        return call_end(&call);
    if (tensor_bytes(place) == storage->size && is_dense(place) && storage_is_movable(storage) && has_readers(storage))
        replace(&call, storage, value);
    else
        compute_into(&call, value, call_writable(&call, to));
    return call_end(&call);
}
