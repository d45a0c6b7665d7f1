/* Reads the cache that ldconfig writes. */
#include "inspect/binary/loader_cache.h"

#define OLD_MAGIC "ld.so-1.7.0"
#define NEW_MAGIC "glibc-ld.so.cache1.1"
#define OLD_HEADER 16
#define OLD_ENTRY 12
#define NEW_HEADER 48
#define NEW_ENTRY 24
#define MOST_ENTRIES 1000000

#if defined(__x86_64__)
#define OWN_FLAGS 0x0303U
#else
#define OWN_FLAGS 0x0a03U
#endif

static uint32_t word_at(const unsigned char *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

static bool has_magic(const unsigned char *bytes, size_t size, size_t offset, const char *magic, size_t header)
{
    return offset <= size && header <= size - offset && memcmp(bytes + offset, magic, strlen(magic)) == 0;
}

struct loader_cache loader_cache_parse(struct arena *arena, const unsigned char *bytes, size_t size)
{
    struct loader_cache cache = {0};
    size_t entries = 0, count = 0, entry_size = OLD_ENTRY, base = 0;
    if (!bytes)
        return cache;
    if (has_magic(bytes, size, 0, OLD_MAGIC, OLD_HEADER)) {
        entries = OLD_HEADER;
        count = word_at(bytes + 12);
        base = entries + count * OLD_ENTRY;
    }
    /* The new format stands alone, or follows the old one. */
    size_t new_start = (base + 7) & ~(size_t)7;
    if (has_magic(bytes, size, new_start, NEW_MAGIC, NEW_HEADER)) {
        base = new_start;
        entries = base + NEW_HEADER;
        count = word_at(bytes + base + strlen(NEW_MAGIC));
        entry_size = NEW_ENTRY;
    }
    if (count > MOST_ENTRIES || entries + count * entry_size > size)
        return cache;
    while (size && bytes[size - 1])
        size--; /* so that every string ends inside the file */
    for (const unsigned char *entry = bytes + entries; count; count--, entry += entry_size) {
        size_t name = base + word_at(entry + 4), path = base + word_at(entry + 8);
        if (word_at(entry) == OWN_FLAGS && name < size && path < size)
            PUSH(arena, cache.entries, {(const char *)bytes + name, (const char *)bytes + path});
    }
    return cache;
}

const char *loader_cache_find(const struct loader_cache *cache, const char *name, strings levels)
{
    const char *best = NULL;
    size_t best_rank = levels.count + 1;
    EACH (entry, cache->entries) {
        if (strcmp(entry->name, name) != 0)
            continue;
        const char *level = text_after(entry->path, "/glibc-hwcaps/");
        size_t rank = level ? levels.count + 1 : levels.count;
        for (size_t i = 0; level && i < levels.count; i++)
            if (text_starts(level, levels.items[i]))
                rank = i;
        if (rank < best_rank) {
            best = entry->path;
            best_rank = rank;
        }
    }
    return best;
}
