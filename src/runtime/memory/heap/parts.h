/* The heap's state, and its two sources of blocks. Each source keeps `held` and `cached` up to date, and heap.c holds
 * them to the limits. Every record lies outside the memory that it describes. */
#ifndef BERTH_RUNTIME_MEMORY_HEAP_PARTS_H
#define BERTH_RUNTIME_MEMORY_HEAP_PARTS_H

#include "runtime/memory/heap.h"
#include "runtime/memory/heap/shelves.h"

enum {
    REGION_PAGES = 2048 /* how many pages' addresses are reserved at a time */
};

enum record_state {
    RECORD_SPARE,  /* it describes nothing */
    RECORD_LIVE,   /* a block in pages */
    RECORD_SHORT,  /* the same, of a shelf's length */
    RECORD_IDLE,   /* mapped addresses */
    RECORD_VACANT, /* reserved addresses with no memory behind them */
    RECORD_PIECE,
};

struct record {
    struct block block;
    struct link link; /* in its bin */
    size_t length;
    unsigned bin; /* or its shelf */
    enum record_state state;
};

struct pages;

struct pieces {
    size_t idle_bytes, slack, most_slack;
    uint64_t clock;         /* advances as pinned blocks are given back */
    struct link live, idle; /* the oldest first */
    struct bins bins;
};

struct heap {
    struct device *device;
    enum memory_kind memory;
    struct heap_limits limits;
    struct heap_counts counts; /* but for `largest_cached` */
    size_t largest_kept;       /* under all the limits */
    size_t least_long;         /* the least size for the second set of pages */
    size_t largest_paged;      /* 0 without pages */
    /* For blocks under a quarter of a page, and for the rest. Among long ones they would keep the gaps from joining. */
    struct pages *pages[2];
    bool turn; /* which of them is the first to lose pages */
    /* Blocks that were given back, but whose spans are still live: the latest long one, and short ones. `cached` leaves
     * them out until they are settled, so the cache keeps room for every page that they might leave idle. */
    struct record *recent;
    size_t largest_shelved; /* 0 while there is no such room, and so no such block */
    struct shelf shelves[SHELVES];
    struct pieces pieces;
};

/* pieces.c */
void pieces_open(struct heap *heap);
/* Frees the live blocks too. */
void pieces_close(struct heap *heap);
/* From the cache. `*record` is NULL where a new piece is needed, or would be better than waiting. */
berth_status pieces_take(struct heap *heap, size_t size, struct record **record);
/* The bytes that pieces_grow would allocate. */
size_t pieces_lacking(const struct heap *heap, size_t size);
/* `length` is `size`, or what pieces_lacking gave. */
berth_status pieces_grow(struct heap *heap, size_t size, size_t length, struct record **record);
void pieces_give(struct heap *heap, struct record *record);
/* Frees the oldest idle piece and gives its length, or 0 if there is none. */
size_t pieces_drop(struct heap *heap);
size_t pieces_largest_idle(const struct heap *heap);

#endif
