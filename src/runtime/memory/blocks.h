/* How store.c and storage.c take and give the blocks behind storage. */
#ifndef BERTH_RUNTIME_MEMORY_BLOCKS_H
#define BERTH_RUNTIME_MEMORY_BLOCKS_H

#include "runtime/memory/store.h"

static inline enum memory_kind memory_of(const struct storage *storage)
{
    return storage->home == HOME_PINNED ? MEMORY_PINNED : MEMORY_DEVICE;
}

static inline bool is_listed(const struct storage *storage)
{
    return storage->block && memory_of(storage) == MEMORY_DEVICE;
}

static inline bool is_idle(const struct storage *storage)
{
    return !storage->locks && !storage->fixed && !storage->shares;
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

berth_status take_by_evicting(struct store *store, size_t size, struct block **block);

static inline berth_status take_device_block(struct store *store, size_t size, struct block **block)
{
    berth_status status = heap_take(store->heaps[MEMORY_DEVICE], size, block);
    return status == BERTH_ERROR_OUT_OF_MEMORY && store->device->is_gpu ? take_by_evicting(store, size, block) : status;
}

#endif
