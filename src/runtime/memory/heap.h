/* A caching allocator for one kind of memory of one device. It serves one thread at a time.
 *
 * A block of device memory can be used again as soon as it is given back, since all its uses are in the device's one
 * queue. The host is not in that order, so a pinned block first waits for the work that was queued before.
 *
 *   page    the least that the driver maps. Blocks of up to 16 pages share them, where the device has pages and the
 *           limits are not too small for them.
 *   piece   an allocation of the driver that holds one block at a time. Every other block has one.
 *   slack   what a live block leaves of its piece. All of it together is at most a quarter of `limits.cached` and a
 *           64th of `limits.held`, and leaves that much less room for the cache.
 *
 * So `held` is `used` + `cached` + the slack + the rest of the pages in which live blocks begin and end. Within
 * those pages, a block of up to 256 KiB may be rounded up by a quarter, while the limits leave ample room.
 */
#ifndef BERTH_RUNTIME_MEMORY_HEAP_H
#define BERTH_RUNTIME_MEMORY_HEAP_H

#include "runtime/device.h"

struct heap;

/* In bytes, with SIZE_MAX for no limit. None is ever exceeded. */
struct heap_limits {
    size_t held;         /* all that the heap has from the driver */
    size_t cached;       /* the part of that which is idle */
    size_t cached_block; /* a larger block is not kept when it is given back */
};

struct heap_counts {
    size_t held, used;     /* `used` is the sum of the sizes asked for */
    size_t cached;         /* the pages and pieces with no live block in them, whether or not they wait for the queue */
    size_t largest_cached; /* the largest of those */
    size_t peak_held, peak_used;
    uint64_t takes, gives, bytes_taken;
    uint64_t driver_takes, driver_gives; /* the times that the cache did not suffice */
    double driver_seconds;
};

/* The start of the heap's own record. */
struct block {
    void *address; /* aligned to 256 */
    size_t size;   /* as asked for */
};

/* It takes nothing from the driver yet. */
berth_status heap_new(struct device *device, enum memory_kind memory, struct heap_limits limits, struct heap **heap);
/* Frees the blocks that are still out too. Takes NULL. */
void heap_free(struct heap *heap);
/* `size` is from 1 to PTRDIFF_MAX. Before it fails with BERTH_ERROR_OUT_OF_MEMORY, it has tried without its cache. A
 * pinned block may wait for the queue, when the host is far ahead of it. */
berth_status heap_take(struct heap *heap, size_t size, struct block **block);
/* While it is on, each block that is taken has a piece to itself. */
void heap_avoid_pages(struct heap *heap, bool on);
/* Leaves the message of berth_last_error as it is. */
void heap_give(struct heap *heap, struct block *block);
/* Gives the cache back to the driver. */
void heap_trim(struct heap *heap);
/* It first settles the blocks that wait to be used again, so the takes that follow are a little slower. */
struct heap_counts heap_counts(struct heap *heap);
/* Starts the totals again from 0, and the peaks from the present. */
void heap_restart_counts(struct heap *heap);

#endif
