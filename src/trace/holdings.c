/* A table of the live allocations, since a call that frees does not say how much. */
#include "trace/holdings.h"

#include "trace/tally.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    BUCKET_BITS = 14
};

struct holding {
    struct holding *next;
    enum holding_kind kind;
    uint32_t device;
    uint64_t key, bytes;
    const void *context;
    size_t handles, mappings;
    struct holding *pages; /* of a mapping; NULL for another process's */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct holding *buckets[1 << BUCKET_BITS];

/* The link to it, or the NULL that ends its bucket. */
static struct holding **link_of(enum holding_kind kind, uint64_t key)
{
    struct holding **link = &buckets[key * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)];
    while (*link && ((*link)->key != key || (*link)->kind != kind))
        link = &(*link)->next;
    return link;
}

static void free_if_unused(struct holding *holding)
{
    if (holding->handles || holding->mappings)
        return;
    if (holding->kind != HOLDING_MAPPING)
        tally_memory(holding->device, -(int64_t)holding->bytes);
    if (holding->pages) {
        holding->pages->mappings--;
        free_if_unused(holding->pages);
    }
    free(holding);
}

/* The driver may give the key out again at once, so mapped pages leave the table and live on through their mappings. */
static uint64_t release(struct holding **link)
{
    struct holding *holding = *link;
    uint64_t bytes = holding ? holding->bytes : 0;
    if (holding && --holding->handles == 0) {
        *link = holding->next;
        free_if_unused(holding);
    }
    return bytes;
}

static void insert(struct holding wanted)
{
    /* A key that comes again was given back unseen, as by a graph. */
    while (*link_of(wanted.kind, wanted.key))
        release(link_of(wanted.kind, wanted.key));
    struct holding *holding = malloc(sizeof(*holding));
    if (!holding)
        return;
    *holding = wanted;
    holding->handles = 1;
    *link_of(wanted.kind, wanted.key) = holding;
    if (wanted.pages)
        wanted.pages->mappings++;
    if (wanted.kind != HOLDING_MAPPING)
        tally_memory(wanted.device, (int64_t)wanted.bytes);
}

void holdings_add(enum holding_kind kind, uint64_t key, uint64_t bytes, uint32_t device, const void *context)
{
    tally_device(device); /* which may ask the driver, and so comes before the lock */
    pthread_mutex_lock(&lock);
    insert((struct holding){.kind = kind, .device = device, .key = key, .bytes = bytes, .context = context});
    pthread_mutex_unlock(&lock);
}

uint64_t holdings_release(enum holding_kind kind, uint64_t key)
{
    pthread_mutex_lock(&lock);
    uint64_t bytes = release(link_of(kind, key));
    pthread_mutex_unlock(&lock);
    return bytes;
}

void holdings_retain_pages(uint64_t handle)
{
    pthread_mutex_lock(&lock);
    struct holding *pages = *link_of(HOLDING_PAGES, handle);
    if (pages)
        pages->handles++;
    pthread_mutex_unlock(&lock);
}

void holdings_map(uint64_t address, uint64_t bytes, uint64_t handle)
{
    pthread_mutex_lock(&lock);
    struct holding *pages = *link_of(HOLDING_PAGES, handle);
    insert((struct holding){.kind = HOLDING_MAPPING, .key = address, .bytes = bytes, .pages = pages});
    pthread_mutex_unlock(&lock);
}

void holdings_unmap(uint64_t address, uint64_t bytes)
{
    for (uint64_t done = 0, step = 1; done < bytes && step; done += step)
        step = holdings_release(HOLDING_MAPPING, address + done);
}

void holdings_end_context(const void *context)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < sizeof(buckets) / sizeof(buckets[0]); i++) {
        for (struct holding **link = &buckets[i]; *link;) {
            if ((*link)->context == context)
                release(link);
            else
                link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&lock);
}
