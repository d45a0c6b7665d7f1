/* Copies between the device and ordinary host memory. On a GPU they pass through pinned blocks, a piece at a time, so
 * that the host's copying overlaps the card's. */
#include "runtime/memory/store.h"

#include "base/clock.h"
#include "runtime/gpu/interop.h"
#include "runtime/processors.h"

#include <string.h>

enum {
    PIECE_BYTES = 4 << 20,
    /* One thread copies at a fifth of the link's speed, and past these the host's memory is the limit. */
    MOST_COPIERS = 8,
    SHARE_BYTES = 256 << 10,
    /* Less than this is copied before threads would have woken. */
    LEAST_SHARED = 1 << 20,
};

struct host_copy {
    char *to;
    const char *from;
    size_t size;
};

static void copy_share(void *user, size_t index, int thread)
{
    const struct host_copy *copy = user;
    size_t at = index * SHARE_BYTES, left = copy->size - at;
    (void)thread;
    memcpy(copy->to + at, copy->from + at, left < SHARE_BYTES ? left : SHARE_BYTES);
}

static void copy_on_host(struct store *store, struct host_copy copy)
{
    if (copy.size < LEAST_SHARED) {
        memcpy(copy.to, copy.from, copy.size);
        return;
    }
    if (!store->copier_count) {
        int threads = threads_to_use(store->device->options.threads);
        store->copier_count = threads < MOST_COPIERS ? threads : MOST_COPIERS;
    }
    crew_run(&store->copiers, store->copier_count, (copy.size - 1) / SHARE_BYTES + 1, copy_share, &copy);
}

static size_t piece_at(size_t at, size_t size)
{
    return size - at < PIECE_BYTES ? size - at : PIECE_BYTES;
}

/* NULL where pinned memory is short, or would not be kept: pinning it anew for each copy is slower than going without.
 */
static struct block *take_stage(struct store *store, size_t size)
{
    const struct heap_limits *limits = &store->limits[MEMORY_PINNED];
    struct block *stage = NULL;
    if (!store->device->is_gpu || limits->cached / 4 < size || limits->cached_block / 2 < size)
        return NULL;
    return heap_take(store->heaps[MEMORY_PINNED], size, &stage) == BERTH_OK ? stage : NULL;
}

static berth_status copy_directly(struct device *device, void *to, const void *from, size_t size)
{
    TRY(device->backend->copy(device, to, from, size));
    return device_wait(device);
}

static berth_status counted(struct store *store, enum direction direction, size_t size, double started,
                            berth_status status)
{
    struct traffic *traffic = &store->counts.transfers[direction];
    traffic->count++;
    traffic->bytes += size;
    traffic->seconds += clock_seconds() - started;
    return status;
}

static berth_status send_pieces(struct store *store, char *to, const char *from, size_t size)
{
    struct device *device = store->device;
    for (size_t at = 0; at < size; at += PIECE_BYTES) {
        size_t piece = piece_at(at, size);
        struct block *stage = take_stage(store, piece);
        if (!stage)
            return copy_directly(device, to + at, from + at, size - at);
        copy_on_host(store, (struct host_copy){stage->address, from + at, piece});
        berth_status status = device->backend->copy(device, to + at, stage->address, piece);
        heap_give(store->heaps[MEMORY_PINNED], stage);
        TRY(status);
    }
    return BERTH_OK;
}

berth_status transfer_in(struct store *store, void *to, const void *from, size_t size)
{
    double started = clock_seconds();
    return size ? counted(store, TO_DEVICE, size, started, send_pieces(store, to, from, size)) : BERTH_OK;
}

/* The card fills one stage while the host empties the other. */
static berth_status receive_pieces(struct store *store, struct block *const stages[2], char *to, const char *from,
                                   size_t size)
{
    struct device *device = store->device;
    size_t pieces = (size - 1) / PIECE_BYTES + 1;
    for (size_t next = 0; next <= pieces; next++) {
        if (next < pieces) {
            size_t at = next * PIECE_BYTES;
            struct event **mark = &store->marks[next % 2];
            if (!*mark)
                TRY(device->backend->event_new(device, false, mark));
            TRY(device->backend->copy(device, stages[next % 2]->address, from + at, piece_at(at, size)));
            TRY(device->backend->event_record(device, *mark));
        }
        if (next > 0) {
            size_t at = (next - 1) * PIECE_BYTES;
            TRY(device->backend->event_wait(device, store->marks[(next - 1) % 2]));
            copy_on_host(store, (struct host_copy){to + at, stages[(next - 1) % 2]->address, piece_at(at, size)});
        }
    }
    return BERTH_OK;
}

berth_status transfer_out(struct store *store, void *to, const void *from, size_t size)
{
    /* Waiting first keeps the time of queued work out of the transfer's. */
    TRY(store_wait(store));
    if (!size)
        return BERTH_OK;
    double started = clock_seconds();
    struct block *stages[2] = {NULL, NULL};
    for (int i = 0; i < 2 && size > PIECE_BYTES; i++)
        stages[i] = take_stage(store, PIECE_BYTES);
    berth_status status = stages[0] && stages[1] ? receive_pieces(store, stages, to, from, size)
                                                 : copy_directly(store->device, to, from, size);
    for (int i = 0; i < 2; i++)
        if (stages[i])
            heap_give(store->heaps[MEMORY_PINNED], stages[i]);
    return counted(store, TO_HOST, size, started, status);
}

berth_status transfer_across(struct store *store, void *to, const struct device *other, const void *from, size_t size)
{
    struct device *device = store->device;
    double started = clock_seconds();
    if (!size)
        return BERTH_OK;
    bool other_card = device->is_gpu && device->ordinal != other->ordinal;
    return counted(store, ACROSS, size, started,
                   other_card ? gpu_copy_across(device, to, other, from, size)
                              : device->backend->copy(device, to, from, size));
}
