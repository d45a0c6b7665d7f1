/* A context's memory: the storage behind its tensors, which moves to the host when the device runs short.
 *
 * Storage has an address only while it is locked, or once it is fixed. It serves one thread at a time.
 */
#ifndef BERTH_RUNTIME_MEMORY_STORE_H
#define BERTH_RUNTIME_MEMORY_STORE_H

#include "runtime/crew.h"
#include "runtime/memory/heap.h"
#include "runtime/memory/spares.h"

#include <sys/queue.h>

enum home {
    HOME_DEVICE,
    HOME_PINNED,
    HOME_CALLER,      /* the caller's memory, which the device can use */
    HOME_CALLER_HOST, /* the caller's host memory, which a GPU cannot use: it is never locked */
};

enum protection {
    PROTECTION_NONE,
    PROTECTION_FROZEN,    /* the caller promised that nobody changes it */
    PROTECTION_READ_ONLY, /* its owner forbids changes */
};

struct storage {
    TAILQ_ENTRY(storage) by_use; /* while it has a block of device memory */
    /* It lasts while it has a view or a lock. A quiet view is known to be held by its handle alone. */
    LIST_HEAD(, tensor) views, quiet_views;
    size_t size;
    enum home home;
    struct block *block;
    char *address;
    void *host; /* a copy of its contents, or NULL */
    int locks, stage_users;
    bool fixed; /* its address was handed out */
    int shares; /* the frameworks that may change it at any time, in any stream */
    enum protection protection;
    bool lost; /* the caller took its memory back, and no copy could be made */
    struct loan *loans;
    void (*release)(void *user);
    void *user;
};

enum access {
    ACCESS_READ,
    ACCESS_CHANGE,
    ACCESS_REPLACE, /* its present contents do not matter */
};

struct use {
    struct storage *storage;
    enum access access;
};

enum direction {
    TO_DEVICE,
    TO_HOST,
    ACROSS, /* from another context */
    DIRECTIONS
};

struct store_counts {
    struct traffic {
        uint64_t count, bytes;
        double seconds; /* for which the host was held up */
    } transfers[DIRECTIONS], evictions, returns, waits;
};

struct store {
    struct scratch scratch; /* first, so that its calls can find the store */
    struct device *device;
    struct heap *heaps[2]; /* by enum memory_kind */
    struct heap_limits limits[2];
    size_t capacity;              /* the smaller of the limit and the device's memory */
    TAILQ_HEAD(, storage) by_use; /* the longest unused first */
    struct block *scratch_blocks[16];
    size_t evicted_bytes, buffer_bytes;
    bool has_exposed;        /* some storage has been within the caller's reach */
    bool has_shared;         /* some storage has been shared with a framework */
    struct import *returned; /* memory that goes back to its framework once the context is unlocked */
    struct event *marks[2];
    struct crew *copiers; /* for long copies on the host */
    int copier_count;
    struct spares spares;
    struct store_counts counts;
    void (*trim_neighbours)(int ordinal); /* gives back what others in the process have cached on that card */
};

/* store_close follows even when it fails, and once all storage is freed. */
berth_status store_open(struct store *store, struct device *device, const struct heap_limits limits[2]);
void store_close(struct store *store);
/* device_wait, counted. */
berth_status store_wait(struct store *store);

/* Device memory that is no tensor's, and never moves. */
berth_status store_take_buffer(struct store *store, size_t size, struct block **block);
/* The same, in a piece of its own. */
berth_status store_take_whole_buffer(struct store *store, size_t size, struct block **block);
void store_give_buffer(struct store *store, struct block *block);

/* It has no memory until it is first locked, unless the caller sets `address` or `host` for a home of its own. */
static inline berth_status storage_new(struct store *store, enum home home, size_t size, struct storage **storage)
{
    struct storage *made = spares_take(&store->spares, sizeof(*made));
    if (!made)
        return NO_HOST_MEMORY("a tensor");
    clear_record(made, sizeof(*made));
    made->size = size;
    made->home = home;
    *storage = made;
    return BERTH_OK;
}

static inline bool storage_is_exposed(const struct storage *storage)
{
    return storage->fixed || storage->home != HOME_DEVICE;
}

/* Frees it unless it has a view or a lock. */
void storage_drop(struct store *store, struct storage *storage);
/* These keep it alive, and wherever it is, without bringing it to the device. */
void storage_hold(struct storage *storage);
void storage_unhold(struct store *store, struct storage *storage);
/* Gives memory to storage that has none yet. */
berth_status storage_allocate(struct store *store, struct storage *storage);
/* Brings them all to the device, or locks none. One may come twice. */
berth_status store_lock(struct store *store, const struct use *uses, int count);
/* `status` is that of the work on them, and is returned. */
berth_status store_unlock(struct store *store, const struct use *uses, int count, berth_status status);
/* Makes new storage a copy of other storage, on the host where the device has no room. */
berth_status storage_copy(struct store *store, struct storage *to, struct storage *from);
/* The failure for using storage that is lost. */
berth_status storage_lost(void);
/* Keeps it at one address from now on. */
berth_status storage_fix(struct store *store, struct storage *storage);
/* Whether storage_exchange can take its memory. */
bool storage_is_movable(const struct storage *storage);
void storage_exchange(struct store *store, struct storage *first, struct storage *second);
/* Another stream uses it: that stream's work comes before the memory's next use. */
berth_status storage_lend(struct storage *storage, void *stream);

/* shortage.c: fails with BERTH_ERROR_OUT_OF_MEMORY, and says who holds what. */
berth_status store_shortage(struct store *store, size_t wanted);

/* transfer.c. The host's memory is the caller's again when these return; only the second waits for the device. */
berth_status transfer_in(struct store *store, void *to, const void *from, size_t size);
berth_status transfer_out(struct store *store, void *to, const void *from, size_t size);
/* Queues a copy from another device of the same back end, whose work on that memory is done. */
berth_status transfer_across(struct store *store, void *to, const struct device *other, const void *from, size_t size);

#endif
