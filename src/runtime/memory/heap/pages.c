/* Blocks that share pages. A region of reserved addresses is cut into spans, each live, idle or vacant.
 *
 * - No two idle spans touch, nor two vacant ones. A vacant span is whole pages, and never a whole region.
 * - Each page is a mapping of its own: the driver undoes a mapping only as a whole, and any idle page may have to go.
 * - In a bin, the idle spans that contain a whole page come last. They are the last to be used and the first to go.
 * - Two records are spare for each mapped page, so that unmapping never needs host memory.
 */
#include "runtime/memory/heap/parts.h"

#include <stdlib.h>

enum {
    PROBES = 64, /* the most vacant spans that are compared, in far less time than a mapping takes */
    SLAB_SPANS = 255,
    CACHE_LINE = 64,
};

struct span {
    struct record record;
    struct span *left, *right; /* a spare one's `right` is the next spare */
};

struct slab {
    _Alignas(CACHE_LINE) struct span spans[SLAB_SPANS];
    struct slab *next;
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

static char *start_of(const struct span *span)
{
    return span->record.block.address;
}

static struct span *span_at(struct link *link)
{
    return OWNER(link, struct span, record.link);
}

static void retire(struct pages *pages, struct span *span)
{
    span->record.state = RECORD_SPARE;
    span->right = pages->spares;
    pages->spares = span;
    pages->spare_count++;
}

static struct span *enlist(struct pages *pages)
{
    struct span *span = pages->spares;
    pages->spares = span->right;
    pages->spare_count--;
    return span;
}

static bool add_slab(struct pages *pages)
{
    struct slab *slab = aligned_alloc(CACHE_LINE, sizeof(*slab));
    if (!slab)
        return false;
    slab->next = pages->slabs;
    pages->slabs = slab;
    for (size_t i = 0; i < SLAB_SPANS; i++)
        retire(pages, &slab->spans[i]);
    return true;
}

/* Enough for a take that maps `more` pages: it may need a region, the pages and the block. */
static inline bool stock_spares(struct pages *pages, size_t more)
{
    while (pages->spare_count < 2 * (pages->mapped + more) + 3)
        if (!add_slab(pages))
            return false;
    return true;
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

static void file_vacant(struct pages *pages, struct span *span)
{
    span->record.state = RECORD_VACANT;
    span->record.bin = bin_of(span->record.length);
    bins_add(&pages->vacant, span->record.bin, &span->record.link, false);
}

static void unfile_vacant(struct pages *pages, const struct span *span)
{
    bins_remove(&pages->vacant, span->record.bin, &span->record.link);
}

/* These two join a span that is in no bin to its like on either side. */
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

static void make_vacant(struct pages *pages, struct span *span)
{
    if (span->left->record.state == RECORD_VACANT) {
        unfile_vacant(pages, span->left);
        join(pages, span);
    }
    if (span->right->record.state == RECORD_VACANT) {
        span = span->right;
        unfile_vacant(pages, span);
        join(pages, span);
    }
    if (span->left != &pages->edge || span->right != &pages->edge) {
        file_vacant(pages, span);
        return;
    }
    pages->device->backend->unreserve(pages->device, start_of(span), span->record.length);
    retire(pages, span);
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

struct record *pages_take(struct pages *pages, size_t size)
{
    size_t length = round_up(size, GRANULE);
    struct span *span = find(&pages->idle, length);
    return span && stock_spares(pages, 0) ? carve(pages, span, length) : NULL;
}

void pages_give(struct pages *pages, struct record *record)
{
    make_idle(pages, OWNER(record, struct span, record));
}

static size_t idle_length(const struct span *span)
{
    return span->record.state == RECORD_IDLE ? span->record.length : 0;
}

/* The vacant span that holds `size` most tightly, together with its idle neighbours. NULL stands for a new region. */
static struct span *best_gap(const struct pages *pages, size_t size)
{
    const struct bins *vacant = &pages->vacant;
    struct span *best = find(vacant, size);
    size_t best_length = SIZE_MAX, ends = 2 * pages->page_size;
    int tried = 0;
    for (unsigned bin = bins_next(vacant, bin_of(size > ends ? size - ends : 0)); bin != NO_BIN && tried < PROBES;
         bin = bins_next(vacant, bin + 1)) {
        const struct link *head = &vacant->heads[bin];
        for (struct link *link = head->next; link != head && tried < PROBES; link = link->next, tried++) {
            struct span *span = span_at(link);
            size_t length = idle_length(span->left) + span->record.length + idle_length(span->right);
            if (length >= size && length < best_length) {
                best = span;
                best_length = length;
            }
        }
    }
    return best;
}

/* A block begins where its gap does. */
static size_t lacking_at(const struct pages *pages, const struct span *vacant, size_t size)
{
    size_t ready = vacant ? idle_length(vacant->left) : 0;
    size_t lacking = size > ready ? round_up(size - ready, pages->page_size) : 0;
    return vacant && vacant->record.length < lacking ? vacant->record.length : lacking;
}

size_t pages_lacking(const struct pages *pages, size_t size)
{
    return lacking_at(pages, best_gap(pages, size), size);
}

static struct span *new_region(struct pages *pages)
{
    size_t length = REGION_PAGES * pages->page_size;
    void *address = NULL;
    if (pages->device->backend->reserve(pages->device, length, &address) != BERTH_OK)
        return NULL;
    struct span *span = enlist(pages);
    *span = (struct span){{.block = {address}, .length = length}, &pages->edge, &pages->edge};
    return span;
}

static void unmap(struct pages *pages, char *start, size_t length)
{
    for (size_t done = 0; done < length; done += pages->page_size)
        pages->device->backend->unmap(pages->device, start + done, pages->page_size);
}

static bool map(struct pages *pages, char *start, size_t length)
{
    for (size_t done = 0; done < length; done += pages->page_size) {
        if (pages->device->backend->map(pages->device, start + done, pages->page_size) != BERTH_OK) {
            unmap(pages, start, done);
            return false;
        }
    }
    return true;
}

struct record *pages_grow(struct pages *pages, size_t size)
{
    struct span *span = best_gap(pages, size);
    size_t lacking = lacking_at(pages, span, size), length = round_up(size, GRANULE);
    if (!stock_spares(pages, lacking / pages->page_size))
        return NULL;
    if (span && !lacking)
        return carve(pages, span->left, length);
    if (span)
        unfile_vacant(pages, span);
    else if (!(span = new_region(pages)))
        return NULL;
    if (!map(pages, start_of(span), lacking)) {
        make_vacant(pages, span);
        return NULL;
    }
    pages->mapped += lacking / pages->page_size;
    pages->counts->held += lacking;
    if (span->record.length > lacking) {
        struct span *rest = span;
        span = cut(pages, rest, lacking);
        file_vacant(pages, rest);
    }
    return carve(pages, make_idle(pages, span), length);
}

/* The shortest idle span that contains a whole page: a longer one can serve whatever that could. The search ends at
 * two pages, from where every span contains one. */
static struct span *least_useful(const struct pages *pages)
{
    const struct bins *idle = &pages->idle;
    for (unsigned bin = bins_next(idle, bin_of(pages->page_size)); bin != NO_BIN; bin = bins_next(idle, bin + 1)) {
        struct span *span = span_at(idle->heads[bin].previous);
        if (span->record.block.size)
            return span;
    }
    return NULL;
}

/* Unmaps the last `length` bytes of the whole pages in an idle span. */
static void vacate(struct pages *pages, struct span *span, size_t length)
{
    size_t after = ((uintptr_t)start_of(span) + span->record.length) & (pages->page_size - 1);
    size_t before = span->record.length - length - after;
    unfile_idle(pages, span);
    if (before)
        file_idle(pages, cut(pages, span, before));
    if (after) {
        struct span *rest = span;
        span = cut(pages, rest, length);
        file_idle(pages, rest);
    }
    unmap(pages, start_of(span), length);
    pages->mapped -= length / pages->page_size;
    pages->counts->held -= length;
    make_vacant(pages, span);
}

size_t pages_drop(struct pages *pages, size_t bytes)
{
    size_t dropped = 0;
    for (struct span *span = NULL; dropped < bytes && (span = least_useful(pages));) {
        size_t length = span->record.block.size;
        if (bytes - dropped < length)
            length = round_up(bytes - dropped, pages->page_size);
        vacate(pages, span, length);
        dropped += length;
    }
    return dropped;
}

struct pages *pages_new(struct device *device, struct heap_counts *counts)
{
    struct pages *pages = calloc(1, sizeof(*pages));
    if (!pages)
        return NULL;
    pages->device = device;
    pages->counts = counts;
    pages->page_size = device->page_size;
    bins_start(&pages->idle);
    bins_start(&pages->vacant);
    return pages;
}

void pages_free(struct pages *pages)
{
    if (!pages)
        return;
    for (struct slab *slab = pages->slabs; slab; slab = slab->next)
        for (size_t i = 0; i < SLAB_SPANS; i++)
            if (slab->spans[i].record.state == RECORD_LIVE)
                make_idle(pages, &slab->spans[i]);
    pages_drop(pages, SIZE_MAX);
    while (pages->slabs) {
        struct slab *slab = pages->slabs;
        pages->slabs = slab->next;
        free(slab);
    }
    free(pages);
}
