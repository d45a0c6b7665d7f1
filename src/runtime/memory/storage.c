/* The life of storage: it gets memory, is locked for work, copied, fixed or lent, and dropped. */
#include "base/clock.h"
#include "runtime/gpu/frameworks.h"
#include "runtime/gpu/interop.h"
#include "runtime/memory/blocks.h"
#include "runtime/words.h"

struct loan {
    struct loan *next;
    void *stream;
};

berth_status storage_allocate(struct store *store, struct storage *storage)
{
    if (!storage->size)
        return BERTH_OK;
    struct block *block = NULL;
    if (storage->home == HOME_PINNED) {
        TRY(heap_take(store->heaps[MEMORY_PINNED], storage->size, &block));
    } else {
        TRY(take_device_block(store, storage->size, &block));
        TAILQ_INSERT_TAIL(&store->by_use, storage, by_use);
    }
    storage->block = block;
    storage->address = block->address;
    return BERTH_OK;
}

static void forget_host_copy(struct storage *storage)
{
    if (storage->home != HOME_DEVICE || !storage->host)
        return;
    free(storage->host);
    storage->host = NULL;
}

void storage_drop(struct store *store, struct storage *storage)
{
    if (!LIST_EMPTY(&storage->views) || !LIST_EMPTY(&storage->quiet_views) || storage->locks)
        return;
    while (storage->loans) {
        struct loan *loan = storage->loans;
        storage->loans = loan->next;
        gpu_follow_quietly(store->device, loan->stream);
        free(loan);
    }
    if (storage->home == HOME_CALLER && store->device->is_gpu)
        gpu_wait_quietly(store->device);
    if (storage->release)
        storage->release(storage->user);
    if (storage->home == HOME_DEVICE && storage->host && !storage->block)
        store->evicted_bytes -= storage->size;
    forget_host_copy(storage);
    give_block(store, storage);
    spares_give(&store->spares, storage);
}

berth_status storage_lost(void)
{
    return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY,
                        "an operand wrapped memory that was freed, and there was no room for a copy of it");
}

static berth_status bring(struct store *store, struct storage *storage, bool contents)
{
    if (storage->lost)
        return storage_lost();
    if (is_listed(storage)) {
        TAILQ_REMOVE(&store->by_use, storage, by_use);
        TAILQ_INSERT_TAIL(&store->by_use, storage, by_use);
    }
    if (storage->address || !storage->size)
        return BERTH_OK;
    TRY(storage_allocate(store, storage));
    if (!storage->host)
        return BERTH_OK;
    berth_status status = contents ? transfer_in(store, storage->address, storage->host, storage->size) : BERTH_OK;
    if (status != BERTH_OK) {
        give_block(store, storage);
    } else {
        store->evicted_bytes -= storage->size;
        store->counts.returns.count++;
        store->counts.returns.bytes += storage->size;
    }
    return status;
}

void storage_hold(struct storage *storage)
{
    storage->locks++;
}

void storage_unhold(struct store *store, struct storage *storage)
{
    storage->locks--;
    storage_drop(store, storage);
}

static bool meets_other_streams(const struct store *store, const struct use *uses, int count)
{
    for (int i = 0; store->has_shared && store->device->is_gpu && i < count; i++)
        if (uses[i].storage->shares)
            return true;
    return false;
}

berth_status store_lock(struct store *store, const struct use *uses, int count)
{
    if (meets_other_streams(store, uses, count))
        TRY(gpu_follow_all(store->device));
    size_t wanted = 0;
    for (int i = 0; i < count; i++) {
        struct storage *storage = uses[i].storage;
        if (storage->locks++ == 0 && !storage->address && storage->home != HOME_PINNED &&
            __builtin_add_overflow(wanted, storage->size, &wanted))
            wanted = SIZE_MAX;
    }
    berth_status status = store->device->is_gpu && wanted > store->capacity ? store_shortage(store, wanted) : BERTH_OK;
    /* What is to be replaced comes last: once it has skipped its way back from the host, nothing may fail. */
    for (int replaced = 0; replaced < 2; replaced++)
        for (int i = 0; i < count && status == BERTH_OK; i++)
            if ((uses[i].access == ACCESS_REPLACE) == replaced)
                status = bring(store, uses[i].storage, !replaced);
    for (int i = 0; i < count && status != BERTH_OK; i++)
        uses[i].storage->locks--;
    return status;
}

berth_status store_unlock(struct store *store, const struct use *uses, int count, berth_status status)
{
    for (int i = 0; i < count; i++) {
        struct storage *storage = uses[i].storage;
        if (uses[i].access != ACCESS_READ && status == BERTH_OK) {
            forget_host_copy(storage);
        } else if (uses[i].access == ACCESS_REPLACE && storage->home == HOME_DEVICE && storage->host) {
            /* The work failed, so the copy on the host is still the truth. */
            give_block(store, storage);
            store->evicted_bytes += storage->size;
        }
        storage->locks--;
    }
    if (meets_other_streams(store, uses, count))
        gpu_lead_all(store->device);
    return status;
}

static berth_status copy_on_device(struct store *store, struct storage *to, struct storage *from)
{
    struct use uses[] = {{to, ACCESS_REPLACE}, {from, ACCESS_READ}};
    TRY(store_lock(store, uses, 2));
    return store_unlock(store, uses, 2,
                        store->device->backend->copy(store->device, to->address, from->address, from->size));
}

berth_status storage_copy(struct store *store, struct storage *to, struct storage *from)
{
    if (!from->size)
        return BERTH_OK;
    if (from->address) {
        berth_status status = copy_on_device(store, to, from);
        if (status != BERTH_ERROR_OUT_OF_MEMORY || !store->device->is_gpu || to->block)
            return status;
    }
    void *copy = malloc(from->size);
    if (!copy)
        return NO_HOST_MEMORY("the former contents of a tensor");
    berth_status status = BERTH_OK;
    if (from->address)
        status = transfer_out(store, copy, from->address, from->size);
    else
        memcpy(copy, from->host, from->size);
    if (status != BERTH_OK) {
        free(copy);
        return status;
    }
    to->host = copy;
    store->evicted_bytes += to->size;
    return BERTH_OK;
}

berth_status storage_fix(struct store *store, struct storage *storage)
{
    if (storage->home == HOME_CALLER_HOST)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT,
                            "the tensor wraps host memory, and has no address on %s: take a berth_copy of it",
                            store->device->place);
    struct use use = {storage, ACCESS_CHANGE};
    TRY(store_lock(store, &use, 1));
    storage->fixed = store->has_exposed = true;
    return store_unlock(store, &use, 1, BERTH_OK);
}

bool storage_is_movable(const struct storage *storage)
{
    return storage->home == HOME_DEVICE && is_idle(storage);
}

void storage_exchange(struct store *store, struct storage *first, struct storage *second)
{
    struct storage *both[] = {first, second}, before[] = {*first, *second};
    for (int i = 0; i < 2; i++)
        if (both[i]->block)
            TAILQ_REMOVE(&store->by_use, both[i], by_use);
    for (int i = 0; i < 2; i++) {
        both[i]->block = before[1 - i].block;
        both[i]->address = before[1 - i].address;
        both[i]->host = before[1 - i].host;
        if (both[i]->block)
            TAILQ_INSERT_TAIL(&store->by_use, both[i], by_use);
    }
}

berth_status storage_lend(struct storage *storage, void *stream)
{
    for (const struct loan *loan = storage->loans; loan; loan = loan->next)
        if (loan->stream == stream)
            return BERTH_OK;
    struct loan *loan = malloc(sizeof(*loan));
    if (!loan)
        return NO_HOST_MEMORY("a stream's record");
    *loan = (struct loan){storage->loans, stream};
    storage->loans = loan;
    return BERTH_OK;
}
