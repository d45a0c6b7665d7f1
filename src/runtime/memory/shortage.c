/* The message for a GPU that is out of memory. */
#include "runtime/memory/store.h"

#include "runtime/words.h"

#include <stdio.h>

struct holding {
    size_t tensors, bytes, largest;
};

static struct words holding_words(const struct holding *holding)
{
    struct words words = {"nothing"};
    if (holding->tensors == 1)
        snprintf(words.text, sizeof(words.text), "%s in 1 tensor", SIZE_TEXT(holding->bytes));
    else if (holding->tensors)
        snprintf(words.text, sizeof(words.text), "%s in %zu tensors (the largest %s)", SIZE_TEXT(holding->bytes),
                 holding->tensors, SIZE_TEXT(holding->largest));
    return words;
}

berth_status store_shortage(struct store *store, size_t wanted)
{
    struct holding operands = {0}, fixed = {0}, idle = {0};
    const struct storage *storage;
    TAILQ_FOREACH (storage, &store->by_use, by_use) {
        struct holding *holding = storage->fixed || storage->shares ? &fixed : storage->locks ? &operands : &idle;
        holding->tensors++;
        holding->bytes += storage->size;
        holding->largest = storage->size > holding->largest ? storage->size : holding->largest;
    }
    size_t held = heap_counts(store->heaps[MEMORY_DEVICE]).held, limit = store->limits[MEMORY_DEVICE].held;
    size_t free_bytes = 0, total = 0;
    struct words bound = {""};
    bool known = device_memory(store->device, &free_bytes, &total) == BERTH_OK;
    if (limit != SIZE_MAX && (!known || limit - held <= free_bytes))
        snprintf(bound.text, sizeof(bound.text), " device-limit allows this context %s.", SIZE_TEXT(limit));
    else if (known)
        snprintf(bound.text, sizeof(bound.text), " Other programs and contexts hold %s of the card's %s.",
                 SIZE_TEXT(total - free_bytes > held ? total - free_bytes - held : 0), SIZE_TEXT(total));
    struct words buffers = {""};
    if (store->buffer_bytes)
        snprintf(buffers.text, sizeof(buffers.text), " buffers hold %s;", SIZE_TEXT(store->buffer_bytes));
    return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY,
                        "%s has no room for %s more.%s This operator holds %s;%s tensors whose address was handed out "
                        "hold %s; idle tensors hold %s, and %s more are on the host. Work on smaller pieces.",
                        store->device->place, SIZE_TEXT(wanted), bound.text, holding_words(&operands).text,
                        buffers.text, holding_words(&fixed).text, holding_words(&idle).text,
                        SIZE_TEXT(store->evicted_bytes));
}
