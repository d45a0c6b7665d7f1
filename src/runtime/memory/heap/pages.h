/* Blocks that share pages. A region of reserved addresses is cut into spans, each live, idle or vacant.
 *
 * - No two idle spans touch, nor two vacant ones. A vacant span is whole pages, and never a whole region.
 * - Each page is a mapping of its own: the driver undoes a mapping only as a whole, and any idle page may have to go.
 * - In a bin, the idle spans that contain a whole page come last. They are the last to be used and the first to go.
 * - Two records are spare for each mapped page, so that unmapping never needs host memory.
 *
 * What needs no driver is here, to be compiled into its caller.
 */
#ifndef BERTH_RUNTIME_MEMORY_HEAP_PAGES_H
#define BERTH_RUNTIME_MEMORY_HEAP_PAGES_H

#include "runtime/memory/heap/parts.h"

struct span {
    struct record record;
    struct span *left, *right; /* a spare one's `right` is the next spare */
};

struct pages {
    struct device *device;
    struct heap_counts *counts;
    size_t page_size, mapped;
    struct span edge; /* the neighbour beyond each end of a region */
    struct span *spares;
    size_t spare_count;
    struct slab *slabs;
    struct bins idle, vacant;
};

/* NULL without host memory. */
struct pages *pages_new(struct device *device, struct heap_counts *counts);
/* Frees the live blocks too. Takes NULL. */
void pages_free(struct pages *pages);
/* The bytes that pages_grow would map. */
size_t pages_lacking(const struct pages *pages, size_t size);
/* NULL if the driver or the host refuses. */
struct record *pages_grow(struct pages *pages, size_t size);
/* Unmaps idle pages, up to `bytes` rounded up, and gives their bytes. */
size_t pages_drop(struct pages *pages, size_t bytes);
/* False without host memory. */
bool pages_stock_spares(struct pages *pages, size_t more_pages);

static inline char *start_of(const struct span *span)
{
    return span->record.block.address;
}

static inline struct span *span_at(struct link *link)
{
    return OWNER(link, struct span, record.link);
}

static inline void retire(struct pages *pages, struct span *span)
{
    span->record.state = RECORD_SPARE;
    span->right = pages->spares;
    pages->spares = span;
    pages->spare_count++;
}

static inline struct span *enlist(struct pages *pages)
{
    struct span *span = pages->spares;
    pages->spares = span->right;
    pages->spare_count--;
    return span;
}

/* Enough for a take that maps `more_pages`: it may need one for a region, for the pages and for the block. */
static inline bool has_spares(const struct pages *pages, size_t more_pages)
{
    return pages->spare_count >= 2 * (pages->mapped + more_pages) + 3;
}

static inline size_t idle_length(const struct span *span)
{
    return span->record.state == RECORD_IDLE ? span->record.length : 0;
}

/* Cuts the first `length` bytes off a span, as a new one. */
static inline struct span *cut(struct pages *pages, struct span *span, size_t length)
{
    struct span *front = enlist(pages);
    front->record.block.address = start_of(span);
    front->record.length = length;
    front->left = span->left;
    front->right = span;
    span->left->right = front;
    span->left = front;
    span->record.block.address = start_of(span) + length;
    span->record.length -= length;
    return front;
}

/* Makes a span take in the one to its left. */
static inline void join(struct pages *pages, struct span *span)
{
    struct span *left = span->left;
    span->record.block.address = start_of(left);
    span->record.length += left->record.length;
    span->left = left->left;
    span->left->right = span;
    retire(pages, left);
}

static inline size_t whole_page_bytes(const struct pages *pages, const struct span *span)
{
    uintptr_t start = (uintptr_t)start_of(span), first = round_up(start, pages->page_size);
    uintptr_t end = (start + span->record.length) & ~(pages->page_size - 1);
    return (end > first ? end : first) - first;
}

/* An idle span's `block.size` is its part of `cached`. */
static inline void file_idle(struct pages *pages, struct span *span)
{
    struct record *record = &span->record;
    record->state = RECORD_IDLE;
    record->bin = bin_of(record->length);
    record->block.size = whole_page_bytes(pages, span);
    pages->counts->cached += record->block.size;
    bins_add(&pages->idle, record->bin, &record->link, record->block.size != 0);
}

static inline void unfile_idle(struct pages *pages, const struct span *span)
{
    pages->counts->cached -= span->record.block.size;
    bins_remove(&pages->idle, span->record.bin, &span->record.link);
}

/* Joins a span that is in no bin to the idle ones beside it. */
static inline struct span *make_idle(struct pages *pages, struct span *span)
{
    if (span->left->record.state == RECORD_IDLE) {
        unfile_idle(pages, span->left);
        join(pages, span);
    }
    if (span->right->record.state == RECORD_IDLE) {
        span = span->right;
        unfile_idle(pages, span);
        join(pages, span);
    }
    file_idle(pages, span);
    return span;
}

/* The bin in which `length` itself falls may hold shorter spans too, so only its first is tried. */
static inline struct span *find(const struct bins *bins, size_t length)
{
    unsigned bin = bins_next(bins, bin_of(length));
    if (bin != NO_BIN && span_at(bins->heads[bin].next)->record.length < length)
        bin = bins_next(bins, bin + 1);
    return bin == NO_BIN ? NULL : span_at(bins->heads[bin].next);
}

static inline struct record *carve(struct pages *pages, struct span *span, size_t length)
{
    unfile_idle(pages, span);
    if (span->record.length > length) {
        struct span *rest = span;
        span = cut(pages, rest, length);
        file_idle(pages, rest);
    }
    span->record.state = RECORD_LIVE;
    return &span->record;
}

/* From what is mapped already, or NULL. */
static inline struct record *pages_take(struct pages *pages, size_t size)
{
    size_t length = round_up(size, GRANULE);
    struct span *span = find(&pages->idle, length);
    return span && (has_spares(pages, 0) || pages_stock_spares(pages, 0)) ? carve(pages, span, length) : NULL;
}

static inline void pages_give(struct pages *pages, struct record *record)
{
    make_idle(pages, OWNER(record, struct span, record));
}

#endif
