/* A heap in which each block is one allocation of the driver, and nothing is kept. */
#include "runtime/memory/heap.h"

#include <stdlib.h>

struct record {
    struct block block;
    struct record *next, **link;
};

struct heap {
    struct device *device;
    enum memory_kind memory;
    struct heap_limits limits;
    struct heap_counts counts;
    struct record *records;
};

berth_status heap_new(struct device *device, enum memory_kind memory, struct heap_limits limits, struct heap **heap)
{
    *heap = malloc(sizeof(**heap));
    if (!*heap)
        return NO_HOST_MEMORY("a heap");
    **heap = (struct heap){device, memory, limits};
    return BERTH_OK;
}

void heap_free(struct heap *heap)
{
    while (heap && heap->records)
        heap_give(heap, &heap->records->block);
    free(heap);
}

berth_status heap_take(struct heap *heap, size_t size, struct block **block)
{
    struct heap_counts *counts = &heap->counts;
    if (size > heap->limits.held - counts->held)
        return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "%zu bytes more would pass the limit of %zu, with %zu held",
                            size, heap->limits.held, counts->held);
    struct record *record = malloc(sizeof(*record));
    if (!record)
        return NO_HOST_MEMORY("a block's record");
    *record = (struct record){{NULL, size}, heap->records, &heap->records};
    berth_status status = heap->device->backend->allocate(heap->device, heap->memory, size, &record->block.address);
    if (status != BERTH_OK) {
        free(record);
        return status;
    }
    if (record->next)
        record->next->link = &record->next;
    heap->records = record;
    counts->held = counts->used += size;
    if (counts->peak_used < counts->used)
        counts->peak_held = counts->peak_used = counts->used;
    counts->takes++;
    counts->driver_takes++;
    counts->bytes_taken += size;
    *block = &record->block;
    return BERTH_OK;
}

void heap_give(struct heap *heap, struct block *block)
{
    struct record *record = (struct record *)block;
    *record->link = record->next;
    if (record->next)
        record->next->link = record->link;
    heap->device->backend->release(heap->device, heap->memory, block->address);
    heap->counts.held = heap->counts.used -= block->size;
    heap->counts.gives++;
    heap->counts.driver_gives++;
    free(record);
}

void heap_trim(struct heap *heap)
{
    (void)heap;
}

struct heap_counts heap_counts(const struct heap *heap)
{
    return heap->counts;
}

void heap_restart_counts(struct heap *heap)
{
    size_t used = heap->counts.used;
    heap->counts = (struct heap_counts){.held = used, .used = used, .peak_held = used, .peak_used = used};
}
