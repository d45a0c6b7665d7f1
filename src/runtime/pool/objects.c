/* Handles and scopes. */
#include "runtime/gpu/interop.h"
#include "runtime/tensor/tensor.h"

#include <string.h>

/* Doubles an array, with zeros in the new half. */
__attribute__((noinline)) static berth_status grow(void *array, uint32_t *capacity, size_t size, const char *what)
{
    uint32_t larger = *capacity ? 2 * *capacity : 64;
    if (larger > HANDLE_INDICES)
        return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY,
                            "a context cannot have more than %d %s at once: end a scope in each turn of a loop",
                            HANDLE_INDICES - 1, what);
    char *items;
    memcpy((void *)&items, array, sizeof(items));
    if (!(items = realloc(items, larger * size)))
        return NO_HOST_MEMORY(what);
    memset(items + *capacity * size, 0, (larger - *capacity) * size);
    memcpy(array, (const void *)&items, sizeof(items));
    *capacity = larger;
    return BERTH_OK;
}

static void join_scope(struct objects *objects, uint32_t index, uint32_t depth)
{
    struct object *object = &objects->table[index];
    object->depth = depth;
    object->newer = 0;
    object->older = objects->scopes[depth].newest;
    objects->table[object->older].newer = index;
    objects->scopes[depth].newest = index;
}

static void leave_scope(struct objects *objects, uint32_t index)
{
    const struct object *object = &objects->table[index];
    objects->table[object->older].newer = object->newer;
    if (object->newer)
        objects->table[object->newer].older = object->older;
    else
        objects->scopes[object->depth].newest = object->older;
}

__attribute__((flatten)) berth_status object_add(struct objects *objects, enum handle_kind kind, void *thing,
                                                 uint32_t depth, uint64_t *id)
{
    uint32_t index = objects->unused;
    if (index) {
        objects->unused = objects->table[index].older;
    } else {
        if (objects->used + 1 >= objects->capacity)
            TRY(grow((void *)&objects->table, &objects->capacity, sizeof(struct object), "tensors"));
        index = ++objects->used;
    }
    uint32_t serial = next_serial(&objects->last_serial);
    objects->table[index] = (struct object){.thing = thing, .serial = serial, .kind = kind};
    join_scope(objects, index, depth);
    *id = handle_pack((struct handle){kind, objects->slot, index, serial});
    return BERTH_OK;
}

void object_remove(struct context *context, uint32_t index)
{
    struct objects *objects = &context->objects;
    struct object removed = {.thing = objects->table[index].thing, .kind = objects->table[index].kind};
    leave_scope(objects, index);
    objects->table[index] = (struct object){.older = objects->unused};
    objects->unused = index;
    if (removed.kind == HANDLE_TENSOR)
        tensor_disown(context, removed.thing);
    else if (removed.kind == HANDLE_BUFFER)
        store_give_buffer(&context->store, removed.thing);
    else
        user_kernel_free(context->device, removed.thing);
}

berth_status scope_push(struct objects *objects, uint64_t *id)
{
    if (objects->depth + 1 >= objects->scope_capacity)
        TRY(grow((void *)&objects->scopes, &objects->scope_capacity, sizeof(struct scope), "scopes"));
    uint32_t serial = next_serial(&objects->last_serial);
    objects->scopes[++objects->depth] = (struct scope){.serial = serial};
    *id = handle_pack((struct handle){HANDLE_SCOPE, objects->slot, objects->depth, serial});
    return BERTH_OK;
}

/* The newest first, so that an expression goes before the operands that it would keep alive. */
static void empty_scope(struct context *context, uint32_t depth)
{
    while (context->objects.scopes[depth].newest)
        object_remove(context, context->objects.scopes[depth].newest);
}

struct kept_failure scopes_end(struct context *context, uint32_t depth)
{
    struct objects *objects = &context->objects;
    struct kept_failure first = {0};
    for (; objects->depth >= depth; objects->depth--) {
        empty_scope(context, objects->depth);
        struct scope *scope = &objects->scopes[objects->depth];
        if (scope->failure.status != BERTH_OK) {
            free(first.message);
            first = scope->failure;
        }
        *scope = (struct scope){0};
    }
    return first;
}

void objects_free(struct context *context)
{
    if (context->objects.scopes)
        empty_scope(context, DEPTH_HELD);
    free(context->objects.scopes);
    free(context->objects.table);
}

berth_scope berth_scope_begin(void)
{
    struct call call = call_begin(__func__);
    uint64_t id = 0;
    if (call_ok(&call))
        call.status = scope_push(&call.context->objects, &id);
    return (berth_scope){call_end_with(&call, id)};
}

berth_status berth_scope_end(berth_scope scope)
{
    struct call call = call_begin_at(__func__, scope.id, HANDLE_SCOPE);
    struct kept_failure failure = {0};
    if (call_ok(&call))
        failure = scopes_end(call.context, handle_unpack(scope.id).index);
    TRY(call_end(&call));
    return failure_restore(&failure);
}

berth_status berth_recover(void)
{
    struct call call = call_begin(__func__);
    struct kept_failure failure = {0};
    if (call_ok(&call)) {
        struct objects *objects = &call.context->objects;
        failure = objects->scopes[objects->depth].failure;
        objects->scopes[objects->depth].failure = (struct kept_failure){0};
        if (objects->depth == DEPTH_OUTERMOST) {
            free(call.context->lost_write.message);
            call.context->lost_write = (struct kept_failure){0};
        }
    }
    TRY(call_end(&call));
    return failure_restore(&failure);
}

static berth_tensor move_out(const char *name, berth_tensor tensor, bool all_the_way)
{
    struct call call = call_begin_at(name, tensor.id, HANDLE_TENSOR);
    if (call_ok(&call)) {
        struct objects *objects = &call.context->objects;
        uint32_t index = handle_unpack(tensor.id).index, depth = objects->table[index].depth;
        if (all_the_way || (depth == objects->depth && depth != DEPTH_HELD)) {
            leave_scope(objects, index);
            join_scope(objects, index, all_the_way ? DEPTH_HELD : depth - 1);
        }
    }
    return (berth_tensor){call_end_with(&call, tensor.id)};
}

berth_tensor berth_keep(berth_tensor tensor)
{
    return move_out(__func__, tensor, false);
}

berth_tensor berth_hold(berth_tensor tensor)
{
    return move_out(__func__, tensor, true);
}

__attribute__((flatten)) static berth_status free_object(const char *name, uint64_t id, enum handle_kind kind)
{
    struct call call = call_begin_at(name, id, kind);
    if (call_ok(&call))
        object_remove(call.context, handle_unpack(id).index);
    return call_end(&call);
}

berth_status berth_free(berth_tensor tensor)
{
    return free_object(__func__, tensor.id, HANDLE_TENSOR);
}

berth_status berth_kernel_free(berth_kernel kernel)
{
    return free_object(__func__, kernel.id, HANDLE_KERNEL);
}

berth_status berth_deallocate(berth_buffer buffer)
{
    return free_object(__func__, buffer.id, HANDLE_BUFFER);
}
