/* Copies and sums between contexts. A context's lock is never held while another's is taken, so what the others read is
 * first computed, waited for, and locked in its place. */
#include "runtime/gpu/interop.h"
#include "runtime/pool/team.h"
#include "runtime/tensor/tensor.h"

/* A tensor that stays as and where it is while its context is unlocked. */
struct exhibit {
    struct tensor *tensor;

    const char *address;
};

static struct exhibit show(struct call *call, struct tensor *tensor)
{
    /* A copy of its own, since another thread may write to the tensor meanwhile. */
    if (tensor && (tensor->owner || is_stored(tensor)))
        tensor = cast_to(call, tensor, tensor->type, &tensor->shape);
    tensor = computed(call, tensor);
    if (!tensor || !CALL_DO(call, store_lock(&call->context->store, &(struct use){tensor->storage, ACCESS_READ}, 1)))
        return (struct exhibit){0};
    tensor->references++;
    call->status = store_wait(&call->context->store);
    return (struct exhibit){tensor, tensor->count ? tensor_address(tensor) : NULL};
}

static void withdraw(struct context *context, struct exhibit exhibit)
{
    if (!exhibit.tensor)
        return;
    storage_unhold(&context->store, exhibit.tensor->storage);
    tensor_release(context, exhibit.tensor);
}

/* Queues copying another context's memory to `at` bytes into a dense tensor. */
static void copy_across(struct call *call, const struct tensor *to, size_t at, const struct device *device,
                        const char *from, size_t size)
{
    if (!call_ok(call) || !size)
        return;
    struct store *store = &call->context->store;
    struct use use = {to->storage, ACCESS_CHANGE};
    if (CALL_DO(call, store_lock(store, &use, 1)))
        call->status =
            store_unlock(store, &use, 1, transfer_across(store, tensor_address(to) + at, device, from, size));
}

/* The copies must be over before their sources are withdrawn, whether the call has failed or not. */
static void finish_copies(struct call *call)
{
    if (!CALL_DO(call, store_wait(&call->context->store)) && call->context->device->is_gpu)
        gpu_wait_quietly(call->context->device);
}

berth_tensor berth_fetch(berth_tensor tensor)
{
    struct call call = call_begin(__func__);
    bool to_gpu = call_ok(&call) && call.context->device->is_gpu;
    call_leave(&call);
    if (call_ok(&call))
        call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    struct context *source = call.context;
    struct exhibit exhibit = show(&call, call_tensor(&call, tensor));
    if (!exhibit.tensor)
        return call_give(&call, NULL);
    berth_type type = exhibit.tensor->type;
    berth_shape shape = exhibit.tensor->shape;
    size_t size = tensor_bytes(exhibit.tensor);
    /* A CPU context cannot reach into a GPU. */
    void *on_host = NULL;
    if (source->device->is_gpu && !to_gpu &&
        CALL_DO(&call, (on_host = malloc(size + 1)) ? BERTH_OK : NO_HOST_MEMORY("the copy")))
        tensor_read(&call, exhibit.tensor, 0, on_host, size);
    source->visitors++;
    call_leave(&call);

    if (call_ok(&call))
        call = call_begin(__func__);
    struct tensor *copy = tensor_allocated(&call, type, &shape);
    if (to_gpu && source->device->is_gpu)
        copy_across(&call, copy, 0, source->device, exhibit.address, size);
    else
        tensor_write(&call, copy, 0, on_host ? on_host : exhibit.address, size);
    if (call.context)
        finish_copies(&call);
    berth_tensor result = call_give(&call, copy);
    free(on_host);

    context_lock(source);
    withdraw(source, exhibit);
    source->visitors--;
    context_unlock(source);
    return result;
}

/* Member `rank` adds up the elements from here to where the next member's start. */
static int64_t part_start(int64_t count, int rank, int size)
{
    return count / size * rank + (rank < count % size ? rank : count % size);
}

static struct tensor *add_part(struct call *call, const struct team *team, int rank, int64_t count)
{
    const struct offer *own = &team->offers[rank];
    for (int i = 0; i < team->size; i++) {
        const struct offer *other = &team->offers[i];
        CALL_NEEDS(call, other->type == own->type && shapes_equal(&other->shape, &own->shape),
                   "member %d gave %s, and member %d %s", rank, TENSOR_TEXT(own), i, TENSOR_TEXT(other));
    }
    int64_t start = part_start(count, rank, team->size), length = part_start(count, rank + 1, team->size) - start;
    size_t element = type_size(own->type), size = (size_t)length * element;
    struct tensor *terms = tensor_allocated(call, own->type, &BERTH_SHAPE(team->size, length));
    for (int i = 0; i < team->size && size && call_ok(call); i++)
        copy_across(call, terms, (size_t)i * size, team->offers[i].device,
                    team->offers[i].whole + (size_t)start * element, size);
    return as_type(call, reduce(call, OP_SUM, terms, 0), own->type);
}

/* Each member sums one part, and then copies the others'. A meeting that fails does so for all, who then all stop. */
static struct tensor *sum_in_team(struct call *call, struct tensor *tensor)
{
    struct context *context = call->context;
    const struct team *team = context->team;
    struct offer *own = &team->offers[context->rank];
    struct exhibit whole = show(call, tensor), part = {0};
    struct tensor *sum = NULL;
    if (whole.tensor)
        *own = (struct offer){context->device, whole.tensor->type, whole.tensor->shape, whole.address};
    team_meet(call);
    if (call_ok(call) && whole.tensor) {
        part = show(call, add_part(call, team, context->rank, whole.tensor->count));
        own->part = part.address;
        finish_copies(call);
        team_meet(call);
    }
    withdraw(context, whole);
    if (call_ok(call)) {
        sum = tensor_allocated(call, own->type, &own->shape);
        for (int i = 0; i < team->size && call_ok(call); i++) {
            size_t element = type_size(sum->type), start = (size_t)part_start(sum->count, i, team->size) * element;
            size_t end = (size_t)part_start(sum->count, i + 1, team->size) * element;
            copy_across(call, sum, start, team->offers[i].device, team->offers[i].part, end - start);
        }
        finish_copies(call);
        team_meet(call);
    }
    withdraw(context, part);
    return sum;
}

berth_tensor berth_team_sum(berth_tensor tensor)
{
    struct call call = call_begin(__func__);
    struct tensor *term = call_tensor(&call, tensor);
    if (term && !type_is_float(term->type))
        term = as_type(&call, term, BERTH_I64);
    if (call.context && call.context->team && call.context->team->size > 1)
        return call_give(&call, sum_in_team(&call, term));
    return call_give(&call, term ? cast_to(&call, term, term->type, &term->shape) : NULL);
}
