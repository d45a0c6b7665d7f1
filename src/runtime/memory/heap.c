/* Chooses between pages and pieces, and holds the two together to the limits. */
#include "base/clock.h"
#include "runtime/memory/heap/pages.h"

#include <stdlib.h>
#include <string.h>

#define NOT_INLINE __attribute__((noinline))
#define FLAT __attribute__((flatten))

enum {
    /* The driver takes about as long to map one page as to allocate a piece of 64, so a long block gets a piece. */
    MOST_PAGES_IN_A_BLOCK = 16,
    /* Under smaller limits than these, pages are too coarse. */
    LEAST_PAGES_HELD = 64,
    LEAST_PAGES_CACHED = 4,
    /* A piece that is dropped takes idle pages along, of this part of its length. They cost more to map again, so
     * pieces go first; but pages that are no longer used must not keep every piece out of the cache for ever. */
    PAGES_WITH_A_PIECE = 32,
    /* Short blocks are rounded up for the shelves only while their pages are within this part of `limits.held`. */
    SHELVED_SHARE = 16,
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

static size_t paged_bound(const struct heap *heap)
{
    return least(heap->largest_kept, MOST_PAGES_IN_A_BLOCK * heap->device->page_size);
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
    made->largest_paged = paged_bound(made);
    made->least_long = device->page_size / 4;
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
    return heap->pages[size >= heap->least_long];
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

static inline void settle_recent(struct heap *heap)
{
    struct record *recent = heap->recent;
    heap->recent = NULL;
    if (recent)
        pages_give(pages_for(heap, recent->block.size), recent);
}

static NOT_INLINE void settle(struct heap *heap)
{
    settle_recent(heap);
    for (struct shelf *shelf = heap->shelves; heap->largest_shelved && shelf < heap->shelves + SHELVES; shelf++)
        while (shelf->count)
            pages_give(heap->pages[0], shelf->records[--shelf->count]);
}

static inline size_t short_page_bytes(const struct heap *heap)
{
    return heap->pages[0] ? heap->pages[0]->mapped * heap->pages[0]->page_size : 0;
}

/* Whether the cache could take `more` bytes, and all the short blocks' pages too. */
static inline bool has_ample_room(const struct heap *heap, size_t more)
{
    return heap->counts.cached + heap->pieces.slack + short_page_bytes(heap) + more <= heap->limits.cached;
}

/* Follows whatever adds to the cache, the slack or the pages, with no block `recent`. */
static inline void hold_cache_limit(struct heap *heap)
{
    if (has_ample_room(heap, 0) && short_page_bytes(heap) <= heap->limits.held / SHELVED_SHARE) {
        heap->largest_shelved = least(least(heap->least_long / 2, LARGEST_SHELVED), heap->largest_paged);
        return;
    }
    if (heap->largest_shelved)
        settle(heap);
    heap->largest_shelved = 0;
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
static NOT_INLINE berth_status take_from_driver(struct heap *heap, size_t size, struct record **record)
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

static inline berth_status hand_out(struct heap *heap, struct record *record, size_t size, struct block **block)
{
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

/* NULL too where the rounding could be all that reaches into a page, which would then be idle but not count so. */
static inline struct record *take_short(struct heap *heap, size_t size)
{
    struct record *record = pages_take(heap->pages[0], round_up(size, shelf_step(size)));
    if (!record)
        return NULL;
    uintptr_t end = (uintptr_t)record->block.address + record->length;
    if (((end - shelf_step(size)) ^ (end - 1)) >= heap->device->page_size) {
        pages_give(heap->pages[0], record);
        return NULL;
    }
    record->state = RECORD_SHORT;
    record->bin = shelf_of(size);
    return record;
}

static inline struct record *take_mapped(struct heap *heap, size_t size)
{
    struct record *record = size <= heap->largest_shelved ? take_short(heap, size) : NULL;
    return record || size > heap->largest_paged ? record : pages_take(pages_for(heap, size), size);
}

/* Each of the slower ways is a function of its own, so that a faster one saves no registers for it. */
static NOT_INLINE berth_status take_elsewhere(struct heap *heap, size_t size, struct block **block)
{
    struct record *record = NULL;
    TRY(pieces_take(heap, size, &record));
    if (!record) {
        settle(heap);
        record = take_mapped(heap, size);
    }
    if (!record)
        TRY(take_from_driver(heap, size, &record));
    return hand_out(heap, record, size, block);
}

static NOT_INLINE FLAT berth_status take_from_spans(struct heap *heap, size_t size, struct block **block)
{
    settle_recent(heap);
    struct record *record = take_mapped(heap, size);
    return record ? hand_out(heap, record, size, block) : take_elsewhere(heap, size, block);
}

berth_status heap_take(struct heap *heap, size_t size, struct block **block)
{
    struct record *recent = heap->recent;
    if (size <= heap->largest_shelved) {
        struct shelf *shelf = &heap->shelves[shelf_of(size)];
        if (shelf->count)
            return hand_out(heap, shelf->records[--shelf->count], size, block);
    }
    if (!recent || recent->block.size != size)
        return take_from_spans(heap, size, block);
    heap->recent = NULL;
    return hand_out(heap, recent, size, block);
}

static NOT_INLINE void give_at_once(struct heap *heap, struct record *record)
{
    if (record->state == RECORD_PIECE)
        pieces_give(heap, record);
    else
        pages_give(pages_for(heap, record->block.size), record);
    hold_cache_limit(heap);
}

static NOT_INLINE FLAT void give_unshelved(struct heap *heap, struct record *record)
{
    settle_recent(heap);
    if (record->state != RECORD_PIECE && heap->largest_shelved &&
        has_ample_room(heap, record->length + 2 * heap->device->page_size))
        heap->recent = record;
    else
        give_at_once(heap, record);
}

void heap_give(struct heap *heap, struct block *block)
{
    struct record *record = OWNER(block, struct record, block);
    heap->counts.gives++;
    heap->counts.used -= block->size;
    struct shelf *shelf = record->state == RECORD_SHORT && heap->largest_shelved ? &heap->shelves[record->bin] : NULL;
    if (shelf && shelf->count < SHELF_DEPTH)
        shelf->records[shelf->count++] = record;
    else
        give_unshelved(heap, record);
}

void heap_avoid_pages(struct heap *heap, bool on)
{
    if (!heap->pages[0])
        return;
    settle(heap);
    heap->largest_paged = on ? 0 : paged_bound(heap);
    heap->largest_shelved = 0;
    hold_cache_limit(heap);
}

void heap_trim(struct heap *heap)
{
    settle(heap);
    while (pieces_drop(heap))
        continue;
    drop_pages(heap, SIZE_MAX);
}

struct heap_counts heap_counts(struct heap *heap)
{
    settle(heap);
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
