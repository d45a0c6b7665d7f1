/* Short blocks that were given back, kept by length for the next take. To their pages they are still live, which saves
 * joining and cutting spans. There are four lengths to each doubling, and a few blocks of each. */
#ifndef BERTH_RUNTIME_MEMORY_HEAP_SHELVES_H
#define BERTH_RUNTIME_MEMORY_HEAP_SHELVES_H

#include "runtime/memory/heap/bins.h"

enum {
    SHELVES_PER_DOUBLING = 4,
    LARGEST_SHELVED = 256 << 10,
    SHELVES = 36,
    SHELF_DEPTH = 15,
};

struct record;

struct shelf {
    size_t count;
    struct record *records[SHELF_DEPTH];
};

static inline unsigned shelf_doublings(size_t size)
{
    return highest_bit((size - 1) / GRANULE / SHELVES_PER_DOUBLING | 1);
}

static inline unsigned shelf_of(size_t size)
{
    unsigned doublings = shelf_doublings(size);
    return doublings * SHELVES_PER_DOUBLING + (unsigned)((size - 1) / GRANULE >> doublings);
}

/* A shelf's length is its sizes rounded up to this. */
static inline size_t shelf_step(size_t size)
{
    return GRANULE << shelf_doublings(size);
}

#endif
