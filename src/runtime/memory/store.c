/* Hands out a context's device memory, and moves the longest unused storage to the host to make room. */
#include "base/arena.h"
#include "base/clock.h"
#include "runtime/memory/blocks.h"
#include "runtime/words.h"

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

/* Whether moving every idle tensor out could make the room. If not, none is moved in vain. */
static bool could_fit(struct store *store, size_t size)
{
    size_t staying = store->buffer_bytes;
    const struct storage *storage;
    TAILQ_FOREACH (storage, &store->by_use, by_use)
        staying += is_idle(storage) ? 0 : storage->size;
    return staying <= store->capacity && size <= store->capacity - staying;
}

berth_status take_by_evicting(struct store *store, size_t size, struct block **block)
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
