/* Locks a kernel's operands. Of wrapped host memory, a GPU gets only what a view spans, and gives back only the view's
 * own elements: the rest may be another thread's. */
#include "runtime/tensor/operands.h"

struct span {
    size_t before, size; /* in bytes: ahead of the first element, and in all */
};

static struct span span_of(const struct tensor *tensor)
{
    size_t before = 0, elements = 1;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        size_t reach = (size_t)llabs(tensor->strides[axis] * (tensor->shape.lengths[axis] - 1));
        before += tensor->strides[axis] < 0 ? reach : 0;
        elements += reach;
    }
    return (struct span){before * type_size(tensor->type), elements * type_size(tensor->type)};
}

static char *host_address(const struct tensor *tensor)
{
    return (char *)tensor->storage->host + tensor->offset * (int64_t)type_size(tensor->type);
}

static void scatter(const struct tensor *tensor, int axis, char *to, const char *from)
{
    int64_t element = (int64_t)type_size(tensor->type), length = tensor->shape.lengths[axis];
    int64_t step = tensor->strides[axis] * element;
    bool is_last = axis == tensor->shape.rank - 1;
    if (is_last && step == element) {
        memcpy(to, from, (size_t)(length * element));
        return;
    }
    for (int64_t i = 0; i < length; i++) {
        if (is_last)
            memcpy(to + i * step, from + i * step, (size_t)element);
        else
            scatter(tensor, axis + 1, to + i * step, from + i * step);
    }
}

static berth_status write_back(struct store *store, const struct operand_use *use)
{
    const struct tensor *tensor = use->tensor;
    struct span span = span_of(tensor);
    if (span.size == tensor_bytes(tensor))
        return transfer_out(store, host_address(tensor) - span.before, use->address - span.before, span.size);
    char *copy = malloc(span.size);
    berth_status status =
        copy ? transfer_out(store, copy, use->address - span.before, span.size) : NO_HOST_MEMORY("the result");
    if (status == BERTH_OK)
        scatter(tensor, 0, host_address(tensor), copy + span.before);
    free(copy);
    return status;
}

static int list_storage(const struct operand_use *uses, int count, struct use *list)
{
    int listed = 0;
    for (const struct operand_use *use = uses; use < uses + count; use++) {
        const struct tensor *tensor = use->tensor;
        if (!tensor || !tensor->count)
            continue;
        bool is_whole = tensor_bytes(tensor) == tensor->storage->size;
        enum access access = use->access == ACCESS_REPLACE && !is_whole ? ACCESS_CHANGE : use->access;
        list[listed++] = use->stage ? (struct use){use->stage, ACCESS_CHANGE} : (struct use){tensor->storage, access};
    }
    return listed;
}

/* A tensor that comes twice has one stage, so that a kernel can work in place. */
static berth_status add_stage(struct store *store, struct operand_use *uses, int index)
{
    struct operand_use *use = &uses[index];
    if (use->tensor->storage->lost)
        return storage_lost();
    for (int i = 0; i < index; i++)
        use->stage = uses[i].tensor == use->tensor ? uses[i].stage : use->stage;
    if (!use->stage)
        TRY(storage_new(store, HOME_DEVICE, span_of(use->tensor).size, &use->stage));
    use->stage->stage_users++;
    return BERTH_OK;
}

static void drop_stages(struct store *store, struct operand_use *uses, int count)
{
    for (int i = 0; i < count; i++)
        if (uses[i].stage && --uses[i].stage->stage_users == 0)
            storage_drop(store, uses[i].stage);
}

/* Pinned memory is the host's, so a kernel that touches it moves data over the link. */
static void count_pinned(struct store *store, const struct operand_use *use)
{
    struct traffic *traffic = &store->counts.transfers[use->access == ACCESS_READ ? TO_DEVICE : TO_HOST];
    traffic->count++;
    traffic->bytes += tensor_bytes(use->tensor);
}

berth_status operands_lock(struct store *store, struct operand_use *uses, int count)
{
    berth_status status = BERTH_OK;
    for (int i = 0; i < count && status == BERTH_OK; i++)
        if (uses[i].tensor && uses[i].tensor->count && uses[i].tensor->storage->home == HOME_CALLER_HOST)
            status = add_stage(store, uses, i);
    struct use list[MOST_OPERANDS];
    if (status != BERTH_OK || (status = store_lock(store, list, list_storage(uses, count, list))) != BERTH_OK) {
        drop_stages(store, uses, count);
        return status;
    }
    for (struct operand_use *use = uses; use < uses + count && status == BERTH_OK; use++) {
        if (!use->tensor || !use->tensor->count)
            continue;
        if (use->tensor->storage->home == HOME_PINNED)
            count_pinned(store, use);
        struct span span = use->stage ? span_of(use->tensor) : (struct span){0};
        use->address = use->stage ? use->stage->address + span.before : tensor_address(use->tensor);
        if (use->stage && use->access != ACCESS_REPLACE)
            status = transfer_in(store, use->stage->address, host_address(use->tensor) - span.before, span.size);
    }
    return status == BERTH_OK ? status : operands_unlock(store, uses, count, status);
}

berth_status operands_unlock(struct store *store, struct operand_use *uses, int count, berth_status status)
{
    for (int i = 0; i < count && status == BERTH_OK; i++)
        if (uses[i].stage && uses[i].access != ACCESS_READ)
            status = write_back(store, &uses[i]);
    struct use list[MOST_OPERANDS];
    store_unlock(store, list, list_storage(uses, count, list), status);
    drop_stages(store, uses, count);
    return status;
}
