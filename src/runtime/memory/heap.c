/* Chooses between pages and pieces, and holds the two together to the limits. */
#include "base/clock.h"
#include "runtime/memory/heap/parts.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The driver takes about as long to map one page as to allocate a piece of 64, so a long block gets a piece. */
    MOST_PAGES_IN_A_BLOCK = 16,
    /* Under smaller limits than these, pages are too coarse. */
    LEAST_PAGES_HELD = 64,
    LEAST_PAGES_CACHED = 4,
    /* A piece that is dropped takes idle pages along, of this part of its length. They cost more to map again, so
     * pieces go first; but pages that are no longer used must not keep every piece out of the cache for ever. */
    PAGES_WITH_A_PIECE = 32,
};

static size_t least(size_t first, size_t second)
{
    return first < second ? first : second;
}

static bool pages_suit(const struct device *device, enum memory_kind memory, struct heap_limits limits)
{
    size_t page = device->page_size;
    return memory == MEMORY_DEVICE && page >= GRANULE && page <= LARGEST_BINNED / REGION_PAGES &&
           (page & (page - 1)) == 0 && page <= limits.held / LEAST_PAGES_HELD &&
           page <= limits.cached / LEAST_PAGES_CACHED && page <= limits.cached_block;
}

berth_status heap_new(struct device *device, enum memory_kind memory, struct heap_limits limits, struct heap **heap)
{
    struct heap *made = *heap = calloc(1, sizeof(*made));
    if (!made)
        return NO_HOST_MEMORY("a heap");
    made->device = device;
    made->memory = memory;
    made->limits = limits;
    made->largest_kept = least(least(limits.cached, limits.cached_block), LARGEST_BINNED);
    pieces_open(made);
    if (!pages_suit(device, memory, limits))
        return BERTH_OK;
    made->largest_paged = least(made->largest_kept, MOST_PAGES_IN_A_BLOCK * device->page_size);
    made->pages[0] = pages_new(device, &made->counts);
    made->pages[1] = pages_new(device, &made->counts);
    if (made->pages[0] && made->pages[1])
        return BERTH_OK;
    heap_free(made);
    *heap = NULL;
    return NO_HOST_MEMORY("a heap");
}

void heap_free(struct heap *heap)
{
    if (!heap)
        return;
    pieces_close(heap);
    pages_free(heap->pages[0]);
    pages_free(heap->pages[1]);
    free(heap);
}

static struct pages *pages_for(const struct heap *heap, size_t size)
{
    return heap->pages[size >= heap->device->page_size / 4];
}

static size_t lacking_in_pages(const struct heap *heap, size_t size)
{
    return pages_lacking(pages_for(heap, size), size);
}

/* The two sets of pages take turns, so that one that is no longer used is emptied in time. */
static bool drop_pages(struct heap *heap, size_t bytes)
{
    if (heap->counts.cached == heap->pieces.idle_bytes)
        return false;
    double start = clock_seconds();
    heap->turn = !heap->turn;
    size_t dropped = pages_drop(heap->pages[heap->turn], bytes);
    if (dropped < bytes)
        pages_drop(heap->pages[!heap->turn], bytes - dropped);
    heap->counts.driver_gives++;
    heap->counts.driver_seconds += clock_seconds() - start;
    return true;
}

/* One step towards holding `excess` bytes less. Says whether anything was idle. */
static bool drop(struct heap *heap, size_t excess)
{
    size_t length = pieces_drop(heap);
    if (!length)
        return drop_pages(heap, excess);
    if (length >= PAGES_WITH_A_PIECE)
        drop_pages(heap, length / PAGES_WITH_A_PIECE);
    return true;
}

static inline void hold_cache_limit(struct heap *heap)
{
    size_t room = heap->limits.cached - heap->pieces.slack;
    while (heap->counts.cached > room)
        drop(heap, heap->counts.cached - room);
}

/* Drops what is idle until what `lacking` asks for fits, which can change meanwhile. */
static bool make_room(struct heap *heap, size_t size, size_t (*lacking)(const struct heap *heap, size_t size))
{
    for (;;) {
        size_t needed = lacking(heap, size), room = heap->limits.held - heap->counts.held;
        if (needed <= room)
            return true;
        if (!drop(heap, needed - room))
            return false;
    }
}

/* Where pages cannot be had, for want of room, of addresses or of the driver's support, a piece may still be. */
static berth_status grow(struct heap *heap, size_t size, struct record **record)
{
    const char *kind = heap->memory == MEMORY_PINNED ? "pinned host" : "device";
    struct heap_counts *counts = &heap->counts;
    if (size <= heap->largest_paged && make_room(heap, size, lacking_in_pages)) {
        double start = clock_seconds();
        *record = pages_grow(pages_for(heap, size), size);
        counts->driver_seconds += clock_seconds() - start;
        if (*record)
            return BERTH_OK;
    }
    size_t length = make_room(heap, size, pieces_lacking) ? pieces_lacking(heap, size) : size;
    if (length > heap->limits.held - counts->held)
        return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY,
                            "cannot allocate %zu bytes of %s memory: the limit is %zu, and %zu are held for %zu in use",
                            size, kind, heap->limits.held, counts->held, counts->used);
    double start = clock_seconds();
    berth_status status = pieces_grow(heap, size, length, record);
    if (status == BERTH_ERROR_OUT_OF_MEMORY && !counts->cached && length > size)
        status = pieces_grow(heap, size, size, record);
    counts->driver_seconds += clock_seconds() - start;
    return status;
}

/* A refusal that is overcome leaves no message. */
static __attribute__((noinline)) berth_status take_from_driver(struct heap *heap, size_t size, struct record **record)
{
    struct error earlier;
    memcpy(earlier.message, berth_last_error(), strlen(berth_last_error()) + 1);
    berth_status status = grow(heap, size, record);
    if (status == BERTH_ERROR_OUT_OF_MEMORY && heap->counts.cached) {
        heap_trim(heap);
        status = grow(heap, size, record);
    }
    if (status != BERTH_OK)
        return status;
    if (strcmp(earlier.message, berth_last_error()) != 0)
        runtime_set_error("%s", earlier.message);
    heap->counts.driver_takes++;
    if (heap->counts.peak_held < heap->counts.held)
        heap->counts.peak_held = heap->counts.held;
    hold_cache_limit(heap);
    return BERTH_OK;
}

berth_status heap_take(struct heap *heap, size_t size, struct block **block)
{
    struct record *record = size <= heap->largest_paged ? pages_take(pages_for(heap, size), size) : NULL;
    if (!record)
        TRY(pieces_take(heap, size, &record));
    if (!record)
        TRY(take_from_driver(heap, size, &record));
    struct heap_counts *counts = &heap->counts;
    counts->takes++;
    counts->bytes_taken += size;
    counts->used += size;
    if (counts->peak_used < counts->used)
        counts->peak_used = counts->used;
    record->block.size = size;
    *block = &record->block;
    return BERTH_OK;
}

void heap_give(struct heap *heap, struct block *block)
{
    struct record *record = OWNER(block, struct record, block);
    heap->counts.gives++;
    heap->counts.used -= block->size;
    if (record->state == RECORD_PIECE)
        pieces_give(heap, record);
    else
        pages_give(pages_for(heap, block->size), record);
    hold_cache_limit(heap);
}

void heap_trim(struct heap *heap)
{
    while (pieces_drop(heap))
        continue;
    drop_pages(heap, SIZE_MAX);
}

struct heap_counts heap_counts(const struct heap *heap)
{
    struct heap_counts counts = heap->counts;
    counts.largest_cached = pieces_largest_idle(heap);
    if (counts.cached > heap->pieces.idle_bytes && counts.largest_cached < heap->device->page_size)
        counts.largest_cached = heap->device->page_size;
    return counts;
}

void heap_restart_counts(struct heap *heap)
{
    struct heap_counts now = heap->counts;
    heap->counts = (struct heap_counts){
        .held = now.held, .used = now.used, .cached = now.cached, .peak_held = now.held, .peak_used = now.used};
}
