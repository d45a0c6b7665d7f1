/* Records of one size, kept for reuse, since making a tensor should cost less than malloc does. */
#ifndef BERTH_RUNTIME_MEMORY_SPARES_H
#define BERTH_RUNTIME_MEMORY_SPARES_H

#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#define SPARES_KEPT 0 /* so that the sanitizer sees a use after free */
#else
#define SPARES_KEPT 4096
#endif

/* Zeroed, it is empty. */
struct spares {
    void **first; /* each begins with a pointer to the next */
    int count;
};

static inline void *spares_take(struct spares *spares, size_t size)
{
    void **record = spares->first;
    if (!record)
        return malloc(size);
    spares->first = (void **)*record;
    spares->count--;
    return (void *)record;
}

/* For a size that it knows, a compiler would use a string instruction, which takes longer to start than this to end. */
static inline void clear_record(void *record, size_t size)
{
    __asm__("" : "+r"(size));
    memset(record, 0, size);
}

static inline void spares_give(struct spares *spares, void *record)
{
    if (spares->count >= SPARES_KEPT) {
        free(record);
        return;
    }
    *(void **)record = (void *)spares->first;
    spares->first = (void **)record;
    spares->count++;
}

static inline void spares_free(struct spares *spares)
{
    while (spares->first)
        free(spares_take(spares, 0));
}

#endif
