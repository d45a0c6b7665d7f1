/* Lists by size, of which the first that is large enough is found in constant time: the two-level segregated fit of
 * Masmano, Ripoll, Crespo and Real (2004). Each doubling of the size has 64 bins, none narrower than a granule.
 * The few levels are searched in turn, which costs less than keeping a bitmap of them up to date. */
#ifndef BERTH_RUNTIME_MEMORY_HEAP_BINS_H
#define BERTH_RUNTIME_MEMORY_HEAP_BINS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GRANULE ((size_t)256)
/* The most that can be filed, or sought. */
#define LARGEST_BINNED ((size_t)1 << 39)

enum {
    BINS_PER_LEVEL = 64,
    LEVELS = 27,
    NO_BIN = LEVELS * BINS_PER_LEVEL,
};

/* A member of a ring, or its head. */
struct link {
    struct link *next, *previous;
};

#define OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* A bit is set for each bin that is not empty, and for NO_BIN. */
struct bins {
    uint64_t occupied[LEVELS + 1];
    struct link heads[NO_BIN];
};

static inline void ring_start(struct link *head)
{
    head->next = head->previous = head;
}

static inline void ring_insert(struct link *after, struct link *link)
{
    struct link *next = after->next;
    link->next = next;
    link->previous = after;
    next->previous = link;
    after->next = link;
}

/* Says whether that leaves only the head. */
static inline bool ring_remove(const struct link *link)
{
    struct link *next = link->next, *previous = link->previous;
    previous->next = next;
    next->previous = previous;
    return next == previous;
}

static inline size_t round_up(size_t size, size_t power_of_two)
{
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

static inline unsigned highest_bit(uint64_t word)
{
    return 63 - (unsigned)__builtin_clzll(word);
}

/* The bins around `size` are this many doublings wider than a granule. */
static inline unsigned bin_doublings(size_t size)
{
    return highest_bit(size / GRANULE / BINS_PER_LEVEL | 1);
}

static inline unsigned bin_of(size_t size)
{
    unsigned doublings = bin_doublings(size);
    return doublings * BINS_PER_LEVEL + (unsigned)(size / GRANULE >> doublings);
}

/* The least size, from `size` up, with which a bin begins. Everything in that bin holds `size`. */
static inline size_t bin_ceiling(size_t size)
{
    return round_up(size, GRANULE << bin_doublings(size));
}

static inline void bins_start(struct bins *bins)
{
    bins->occupied[LEVELS] = 1;
    for (unsigned level = 0; level < LEVELS; level++)
        bins->occupied[level] = 0;
    for (unsigned bin = 0; bin < NO_BIN; bin++)
        ring_start(&bins->heads[bin]);
}

static inline void bins_add(struct bins *bins, unsigned bin, struct link *link, bool last)
{
    struct link *head = &bins->heads[bin];
    ring_insert(last ? head->previous : head, link);
    bins->occupied[bin / BINS_PER_LEVEL] |= (uint64_t)1 << bin % BINS_PER_LEVEL;
}

/* It has no branch, since none here could be predicted. */
static inline void bins_remove(struct bins *bins, unsigned bin, const struct link *link)
{
    bins->occupied[bin / BINS_PER_LEVEL] ^= (uint64_t)ring_remove(link) << bin % BINS_PER_LEVEL;
}

/* The first bin from `bin` up that is not empty, or NO_BIN. */
static inline unsigned bins_next(const struct bins *bins, unsigned bin)
{
    unsigned level = bin / BINS_PER_LEVEL;
    uint64_t occupied = bins->occupied[level] & UINT64_MAX << bin % BINS_PER_LEVEL;
    while (!occupied)
        occupied = bins->occupied[++level];
    return level * BINS_PER_LEVEL + (unsigned)__builtin_ctzll(occupied);
}

/* The last bin that is not empty. There must be one. */
static inline unsigned bins_last(const struct bins *bins)
{
    unsigned level = LEVELS - 1;
    while (!bins->occupied[level])
        level--;
    return level * BINS_PER_LEVEL + highest_bit(bins->occupied[level]);
}

#endif
