/* Blocks that each have an allocation of the driver to themselves.
 *
 * A new piece is as long as its bin's ceiling where the slack allows, so that every size in the bin can use it again.
 * Device memory is used again newest first, while the processor's caches have it. Pinned memory goes oldest first,
 * since that is the order in which its events pass.
 */
#include "base/clock.h"
#include "runtime/memory/heap/parts.h"

#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

enum {
    /* How many pieces are tried in a bin where some may be too short. */
    PROBES = 4,
    /* Pinning costs about 30 times as much as the copy that would be waited for. So a take waits for a piece once
     * this many bytes have been given back after it, counting at least LEAST_TICK for each block. */
    RUN_AHEAD = 16 << 20,
    LEAST_TICK = 256 << 10,
};

struct piece {
    struct record record;
    struct link order;   /* among the live or the idle */
    struct event *event; /* of pinned memory that may be kept */
    uint64_t stamp;      /* the clock when the event was recorded */
};

static struct piece *piece_at(struct link *link)
{
    return OWNER(link, struct piece, record.link);
}

/* Lets the address sanitizer see the bounds and the lifetime of a block in host memory. */
static void expose(const struct heap *heap, const struct piece *piece, size_t size)
{
    if (heap->device->is_gpu)
        return;
    char *start = piece->record.block.address;
    ASAN_UNPOISON_MEMORY_REGION(start, size);
    ASAN_POISON_MEMORY_REGION(start + size, piece->record.length - size);
}

static struct record *make_live(struct heap *heap, struct piece *piece, size_t size)
{
    ring_insert(&heap->pieces.live, &piece->order);
    heap->pieces.slack += piece->record.length - size;
    expose(heap, piece, size);
    return &piece->record;
}

static void unfile(struct heap *heap, const struct piece *piece)
{
    bins_remove(&heap->pieces.bins, piece->record.bin, &piece->record.link);
    ring_remove(&piece->order);
    heap->pieces.idle_bytes -= piece->record.length;
    heap->counts.cached -= piece->record.length;
}

static void forget(struct heap *heap, struct piece *piece)
{
    if (piece->event)
        heap->device->backend->event_free(heap->device, piece->event);
    free(piece);
}

static void release(struct heap *heap, struct piece *piece)
{
    double start = clock_seconds();
    expose(heap, piece, piece->record.length);
    heap->device->backend->release(heap->device, heap->memory, piece->record.block.address);
    heap->counts.held -= piece->record.length;
    forget(heap, piece);
    heap->counts.driver_gives++;
    heap->counts.driver_seconds += clock_seconds() - start;
}

/* The longest piece that a block may have. */
static size_t longest_for(const struct pieces *pieces, size_t size)
{
    size_t wished = size / 4 + GRANULE - 1, allowed = pieces->most_slack - pieces->slack;
    return size + (wished < allowed ? wished : allowed);
}

static struct piece *fitting(const struct link *head, size_t size, size_t longest)
{
    struct link *link = head->next;
    for (int tried = 0; tried < PROBES && link != head; tried++, link = link->next)
        if (piece_at(link)->record.length >= size && piece_at(link)->record.length <= longest)
            return piece_at(link);
    return NULL;
}

/* The shortest piece that is ready. Failing that, `*waiting` is the one that will be ready first, if any. */
static struct piece *find(const struct heap *heap, size_t size, struct piece **waiting)
{
    const struct bins *bins = &heap->pieces.bins;
    size_t longest = longest_for(&heap->pieces, size);
    unsigned last = bin_of(longest);
    for (unsigned bin = bins_next(bins, bin_of(size)); bin <= last; bin = bins_next(bins, bin + 1)) {
        struct piece *piece = fitting(&bins->heads[bin], size, longest);
        if (!piece || (*waiting && (*waiting)->stamp < piece->stamp))
            continue;
        if (!piece->event || heap->device->backend->event_passed(heap->device, piece->event))
            return piece;
        *waiting = piece;
    }
    return NULL;
}

/* Never where the new piece would push another out, since that waits for the whole queue. */
static bool may_run_ahead(const struct heap *heap, const struct piece *waiting, size_t size)
{
    size_t length = pieces_lacking(heap, size);
    return heap->pieces.clock - waiting->stamp < RUN_AHEAD && length <= heap->limits.held - heap->counts.held &&
           length <= heap->limits.cached - heap->counts.cached - heap->pieces.slack;
}

berth_status pieces_take(struct heap *heap, size_t size, struct record **record)
{
    struct piece *waiting = NULL, *piece = size <= heap->largest_kept ? find(heap, size, &waiting) : NULL;
    *record = NULL;
    if (!piece && waiting && !may_run_ahead(heap, waiting, size)) {
        TRY(heap->device->backend->event_wait(heap->device, waiting->event));
        piece = waiting;
    }
    if (piece) {
        unfile(heap, piece);
        *record = make_live(heap, piece, size);
    }
    return BERTH_OK;
}

size_t pieces_lacking(const struct heap *heap, size_t size)
{
    size_t ceiling = bin_ceiling(size);
    return ceiling <= heap->largest_kept && ceiling <= longest_for(&heap->pieces, size) ? ceiling : size;
}

berth_status pieces_grow(struct heap *heap, size_t size, size_t length, struct record **record)
{
    const struct backend *backend = heap->device->backend;
    struct piece *piece = malloc(sizeof(*piece));
    if (!piece)
        return NO_HOST_MEMORY("a block's record");
    *piece = (struct piece){{.length = length, .bin = bin_of(length), .state = RECORD_PIECE}};
    berth_status status = BERTH_OK;
    if (heap->memory == MEMORY_PINNED && length <= heap->largest_kept)
        status = backend->event_new(heap->device, false, &piece->event);
    if (status == BERTH_OK)
        status = backend->allocate(heap->device, heap->memory, length, &piece->record.block.address);
    if (status != BERTH_OK) {
        forget(heap, piece);
        return status;
    }
    heap->counts.held += length;
    *record = make_live(heap, piece, size);
    return BERTH_OK;
}

static bool mark_queue(struct heap *heap, struct piece *piece)
{
    struct error earlier;
    memcpy(earlier.message, berth_last_error(), strlen(berth_last_error()) + 1);
    if (heap->device->backend->event_record(heap->device, piece->event) != BERTH_OK) {
        runtime_set_error("%s", earlier.message);
        return false;
    }
    heap->pieces.clock += piece->record.length > LEAST_TICK ? piece->record.length : LEAST_TICK;
    piece->stamp = heap->pieces.clock;
    return true;
}

void pieces_give(struct heap *heap, struct record *record)
{
    struct pieces *pieces = &heap->pieces;
    struct piece *piece = OWNER(record, struct piece, record);
    ring_remove(&piece->order);
    pieces->slack -= record->length - record->block.size;
    if (record->length > heap->largest_kept || record->length > heap->limits.cached - pieces->slack ||
        (piece->event && !mark_queue(heap, piece))) {
        release(heap, piece);
        return;
    }
    expose(heap, piece, 0);
    bins_add(&pieces->bins, record->bin, &record->link, piece->event != NULL);
    ring_insert(pieces->idle.previous, &piece->order);
    pieces->idle_bytes += record->length;
    heap->counts.cached += record->length;
}

size_t pieces_drop(struct heap *heap)
{
    if (!heap->pieces.idle_bytes)
        return 0;
    struct piece *piece = OWNER(heap->pieces.idle.next, struct piece, order);
    size_t length = piece->record.length;
    unfile(heap, piece);
    release(heap, piece);
    return length;
}

size_t pieces_largest_idle(const struct heap *heap)
{
    if (!heap->pieces.idle_bytes)
        return 0;
    const struct link *head = &heap->pieces.bins.heads[bins_last(&heap->pieces.bins)];
    size_t largest = 0;
    for (struct link *link = head->next; link != head; link = link->next)
        if (largest < piece_at(link)->record.length)
            largest = piece_at(link)->record.length;
    return largest;
}

void pieces_open(struct heap *heap)
{
    struct pieces *pieces = &heap->pieces;
    size_t of_cached = heap->limits.cached / 4, of_held = heap->limits.held / 64;
    pieces->most_slack = of_cached < of_held ? of_cached : of_held;
    ring_start(&pieces->live);
    ring_start(&pieces->idle);
    bins_start(&pieces->bins);
}

static void release_all(struct heap *heap, const struct link *head)
{
    for (struct link *link = head->next, *next = NULL; link != head; link = next) {
        next = link->next;
        release(heap, OWNER(link, struct piece, order));
    }
}

void pieces_close(struct heap *heap)
{
    release_all(heap, &heap->pieces.live);
    release_all(heap, &heap->pieces.idle);
}
