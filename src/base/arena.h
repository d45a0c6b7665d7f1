/* Memory that is freed all at once, and lists that grow inside it.
 *
 * When memory runs out, or it would pass 1 GiB, an arena ends the process with a message. A library must not, so it
 * gives its arenas an escape.
 */
#ifndef BERTH_BASE_ARENA_H
#define BERTH_BASE_ARENA_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

/* GCC and Clang tell of the address sanitizer differently. */
#if defined(__SANITIZE_ADDRESS__)
#define ARENA_IS_CHECKED 1
#elif defined(__has_feature)
#define ARENA_IS_CHECKED __has_feature(address_sanitizer)
#else
#define ARENA_IS_CHECKED 0
#endif

/* A zeroed struct is an empty arena. */
struct arena {
    struct arena_block *block;
    struct arena_mapping *mappings;
    jmp_buf *escape; /* where to jump when memory runs out */
    size_t held;
};

/* Zeroed memory for `count` items, aligned for any type. Never NULL. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
/* Makes the arena unmap this range when it is freed. */
void arena_adopt_mapping(struct arena *arena, void *address, size_t size);
void arena_free(struct arena *arena);
/* Returns `items` with room for one more after `count`, moved if need be. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size);
/* Tells the address sanitizer that only the first `used` of an allocation's `size` bytes may be touched for now. */
void arena_fence(const void *start, size_t used, size_t size);
/* Takes that back for a range. */
void arena_unfence(const void *start, size_t size);

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NEW(arena, type) ((type *)arena_alloc((arena), 1, sizeof(type)))

/* A zeroed list is empty. PUSH may move the items, so keep no pointer to one across it. */
#define LIST(type)       \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }
/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression) */
#define PUSH(arena, list, ...)                                                                                     \
    do {                                                                                                           \
        __typeof__(*(list).items) pushed_ = __VA_ARGS__;                                                           \
        (list).items = arena_grow((arena), (void *)(list).items, (list).count, &(list).capacity, sizeof(pushed_)); \
        (list).items[(list).count++] = pushed_;                                                                    \
    } while (0)
/* Visits each item through a pointer. `list` is evaluated many times. */
#define EACH(item, list) \
    for (__typeof__(&*(list).items) item = (list).items; (item) && (item) < (list).items + (list).count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression) */

#endif
