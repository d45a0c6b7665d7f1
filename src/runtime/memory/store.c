/* Gives storage its memory, and moves the longest unused to the host to make room. */
#include "runtime/memory/store.h"

#include "base/arena.h"
#include "base/clock.h"
#include "runtime/gpu/frameworks.h"
#include "runtime/gpu/interop.h"
#include "runtime/words.h"

struct loan {
    struct loan *next;
    void *stream;
};

static enum memory_kind memory_of(const struct storage *storage)
{
    return storage->home == HOME_PINNED ? MEMORY_PINNED : MEMORY_DEVICE;
}

static bool is_listed(const struct storage *storage)
{
    return storage->block && memory_of(storage) == MEMORY_DEVICE;
}

static inline void give_block(struct store *store, struct storage *storage)
{
    if (!storage->block)
        return;
    if (is_listed(storage))
        TAILQ_REMOVE(&store->by_use, storage, by_use);
    heap_give(store->heaps[memory_of(storage)], storage->block);
    storage->block = NULL;
    storage->address = NULL;
}

/* Storage that has not changed since it last came from the host is only dropped. */
static berth_status evict(struct store *store, struct storage *storage)
{
    double started = clock_seconds();
    if (!storage->host) {
        void *copy = malloc(storage->size);
        if (!copy)
            return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "%s is full, and the host has no room for %s from it",
                                store->device->place, SIZE_TEXT(storage->size));
        berth_status status = transfer_out(store, copy, storage->address, storage->size);
        if (status != BERTH_OK) {
            free(copy);
            return status;
        }
        storage->host = copy;
    }
    give_block(store, storage);
    store->evicted_bytes += storage->size;
    store->counts.evictions.count++;
    store->counts.evictions.bytes += storage->size;
    store->counts.evictions.seconds += clock_seconds() - started;
    return BERTH_OK;
}

static bool is_idle(const struct storage *storage)
{
    return !storage->locks && !storage->fixed && !storage->shares;
}

/* Whether moving every idle tensor out could make the room. If not, none is moved in vain. */
static bool could_fit(struct store *store, size_t size)
{
    size_t staying = store->buffer_bytes;
    const struct storage *storage;
    TAILQ_FOREACH (storage, &store->by_use, by_use)
        staying += is_idle(storage) ? 0 : storage->size;
    return staying <= store->capacity && size <= store->capacity - staying;
}

__attribute__((noinline)) static berth_status take_by_evicting(struct store *store, size_t size, struct block **block)
{
    berth_status status = BERTH_ERROR_OUT_OF_MEMORY;
    bool within_limit = size <= store->limits[MEMORY_DEVICE].held - heap_counts(store->heaps[MEMORY_DEVICE]).held;
    if (within_limit && store->trim_neighbours) {
        store->trim_neighbours(store->device->ordinal);
        status = heap_take(store->heaps[MEMORY_DEVICE], size, block);
    }
    struct storage *next = could_fit(store, size) ? TAILQ_FIRST(&store->by_use) : NULL;
    while (status == BERTH_ERROR_OUT_OF_MEMORY) {
        size_t freed = 0;
        while (next && freed < size) {
            struct storage *storage = next;
            next = TAILQ_NEXT(storage, by_use);
            if (is_idle(storage)) {
                TRY(evict(store, storage));
                freed += storage->size;
            }
        }
        if (!freed)
            return store_shortage(store, size);
        status = heap_take(store->heaps[MEMORY_DEVICE], size, block);
    }
    return status;
}

static berth_status take_device_block(struct store *store, size_t size, struct block **block)
{
    berth_status status = heap_take(store->heaps[MEMORY_DEVICE], size, block);
    return status == BERTH_ERROR_OUT_OF_MEMORY && store->device->is_gpu ? take_by_evicting(store, size, block) : status;
}

berth_status store_take_buffer(struct store *store, size_t size, struct block **block)
{
    TRY(device_send(store->device));
    TRY(take_device_block(store, size ? size : 1, block));
    store->buffer_bytes += (*block)->size;
    return BERTH_OK;
}

berth_status store_take_whole_buffer(struct store *store, size_t size, struct block **block)
{
    heap_avoid_pages(store->heaps[MEMORY_DEVICE], true);
    berth_status status = store_take_buffer(store, size, block);
    heap_avoid_pages(store->heaps[MEMORY_DEVICE], false);
    return status;
}

void store_give_buffer(struct store *store, struct block *block)
{
    store->buffer_bytes -= block->size;
    heap_give(store->heaps[MEMORY_DEVICE], block);
}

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

static berth_status take_scratch(struct scratch *scratch, size_t size, void **address)
{
    struct store *store = (struct store *)scratch;
    for (size_t i = 0; i < COUNT(store->scratch_blocks); i++) {
        if (store->scratch_blocks[i])
            continue;
        struct block *block = NULL;
        TRY(take_device_block(store, size ? size : 1, &block));
        store->scratch_blocks[i] = block;
        *address = block->address;
        return BERTH_OK;
    }
    return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "an operator holds too many blocks of working memory");
}

static void give_scratch(struct scratch *scratch, void *address)
{
    struct store *store = (struct store *)scratch;
    for (size_t i = 0; i < COUNT(store->scratch_blocks) && address; i++) {
        if (store->scratch_blocks[i] && store->scratch_blocks[i]->address == address) {
            heap_give(store->heaps[MEMORY_DEVICE], store->scratch_blocks[i]);
            store->scratch_blocks[i] = NULL;
        }
    }
}

/* Asking the driver what other programs have left would cost more than most operators, so this is a ceiling. */
static size_t scratch_room(struct scratch *scratch)
{
    struct store *store = (struct store *)scratch;
    struct heap_counts counts = heap_counts(store->heaps[MEMORY_DEVICE]);
    size_t taken = counts.held - counts.cached;
    return taken < store->capacity ? (store->capacity - taken) / 4 * 3 : 0;
}

berth_status store_open(struct store *store, struct device *device, const struct heap_limits limits[2])
{
    *store = (struct store){{take_scratch, give_scratch, scratch_room}, device, .limits = {limits[0], limits[1]}};
    TAILQ_INIT(&store->by_use);
    device->scratch = &store->scratch;
    size_t free_bytes;
    TRY(device_memory(device, &free_bytes, &store->capacity));
    if (store->capacity > limits[MEMORY_DEVICE].held)
        store->capacity = limits[MEMORY_DEVICE].held;
    TRY(heap_new(device, MEMORY_DEVICE, limits[MEMORY_DEVICE], &store->heaps[MEMORY_DEVICE]));
    return heap_new(device, MEMORY_PINNED, limits[MEMORY_PINNED], &store->heaps[MEMORY_PINNED]);
}

void store_close(struct store *store)
{
    for (int i = 0; i < 2; i++) {
        heap_free(store->heaps[i]);
        if (store->marks[i])
            store->device->backend->event_free(store->device, store->marks[i]);
    }
    crew_free(store->copiers);
    spares_free(&store->spares);
    *store = (struct store){0};
}

berth_status store_wait(struct store *store)
{
    double started = clock_seconds();
    berth_status status = device_wait(store->device);
    store->counts.waits.count++;
    store->counts.waits.seconds += clock_seconds() - started;
    return status;
}
