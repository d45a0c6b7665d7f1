/* Reserves addresses for spans, and maps and unmaps their pages. */
#include "runtime/memory/heap/pages.h"

#include <stdlib.h>

enum {
    PROBES = 64, /* the most vacant spans that are compared, in far less time than a mapping takes */
    SLAB_SPANS = 255,
    CACHE_LINE = 64,
};

struct slab {
    _Alignas(CACHE_LINE) struct span spans[SLAB_SPANS];
    struct slab *next;
};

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

bool pages_stock_spares(struct pages *pages, size_t more_pages)
{
    while (!has_spares(pages, more_pages))
        if (!add_slab(pages))
            return false;
    return true;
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

/* Joins a span that is in no bin to the vacant ones beside it. */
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
    if (!pages_stock_spares(pages, lacking / pages->page_size))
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
            if (slab->spans[i].record.state == RECORD_LIVE || slab->spans[i].record.state == RECORD_SHORT)
                make_idle(pages, &slab->spans[i]);
    pages_drop(pages, SIZE_MAX);
    while (pages->slabs) {
        struct slab *slab = pages->slabs;
        pages->slabs = slab->next;
        free(slab);
    }
    free(pages);
}
