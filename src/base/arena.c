/* A bump allocator over zeroed blocks. */
#include "base/arena.h"

#include "base/limit.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if ARENA_IS_CHECKED
#include <sanitizer/asan_interface.h>
#define BLOCK_SIZE 0 /* a block for each allocation, so that the sanitizer sees every overrun */
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define BLOCK_SIZE (256 * 1024)
#endif

/* Input within every other limit can still multiply, and no real analysis takes a tenth of this. */
#define MOST_HELD MEBIBYTES(1024)

struct arena_block {
    struct arena_block *previous;
    size_t used, size;
    alignas(max_align_t) unsigned char bytes[];
};

struct arena_mapping {
    struct arena_mapping *previous;
    void *address;
    size_t size;
};

static _Noreturn void give_up(const struct arena *arena, const char *why)
{
    if (arena->escape)
        longjmp(*arena->escape, 1);
    fprintf(stderr, "berth: %s\n", why);
    _exit(1);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > MOST_HELD - arena->held)
        give_up(arena, "this input takes more than 1024 MiB of memory to analyse" THE_LIMIT);
    arena->held += (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct arena_block *block = arena->block;
    size_t start = block ? (block->used + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1) : 0;
    if (!block || start + bytes > block->size) {
        bool own_block = bytes >= BLOCK_SIZE / 4 + 1;
        size_t room = own_block ? bytes : BLOCK_SIZE;
        block = calloc(1, sizeof(*block) + room);
        if (!block)
            give_up(arena, "out of memory");
        block->size = room;
        struct arena_block **place = own_block && arena->block ? &arena->block->previous : &arena->block;
        block->previous = *place;
        *place = block;
        start = 0;
    }
    block->used = start + bytes;
    return block->bytes + start;
}

void arena_adopt_mapping(struct arena *arena, void *address, size_t size)
{
    struct arena_mapping *mapping = NEW(arena, struct arena_mapping);
    *mapping = (struct arena_mapping){arena->mappings, address, size};
    arena->mappings = mapping;
}

void arena_free(struct arena *arena)
{
    for (struct arena_mapping *mapping = arena->mappings; mapping; mapping = mapping->previous)
        munmap(mapping->address, mapping->size);
    while (arena->block) {
        struct arena_block *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
    arena->mappings = NULL;
    arena->held = 0;
}

void arena_fence(const void *start, size_t used, size_t size)
{
    ASAN_POISON_MEMORY_REGION((const char *)start + used, size - used);
}

void arena_unfence(const void *start, size_t size)
{
    ASAN_UNPOISON_MEMORY_REGION(start, size);
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity) {
        arena_unfence((char *)items + count * size, size);
        return items;
    }
    *capacity = count ? 2 * count : 4;
    void *larger = arena_alloc(arena, *capacity, size);
    if (count)
        memcpy(larger, items, count * size);
    arena_fence(larger, (count + 1) * size, *capacity * size);
    return larger;
}
