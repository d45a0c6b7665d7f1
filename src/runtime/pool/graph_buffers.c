/* Counts the CUDA graphs that use each buffer. */
#include "runtime/pool/graph_buffers.h"

#include "runtime/gpu/frameworks.h"
#include "runtime/handle.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

struct captured {
    uint64_t id;
    int graphs;
    bool freed;
    struct captured *next; /* among those that nothing needs any more */
};

/* The driver's own thread takes this lock, so the driver is never called with it held. It comes after a context's. */
static pthread_mutex_t captured_lock = PTHREAD_MUTEX_INITIALIZER;
static void *captured_tree;
static struct captured *unneeded[HANDLE_SLOTS];

static int by_id(const void *first, const void *second)
{
    uint64_t a = ((const struct captured *)first)->id, b = ((const struct captured *)second)->id;
    return (a > b) - (a < b);
}

static struct captured *find_captured(uint64_t id)
{
    struct captured **node = tfind(&(struct captured){id}, &captured_tree, by_id);
    return node ? *node : NULL;
}

static void graph_gone(void *user)
{
    struct captured *captured = user;
    pthread_mutex_lock(&captured_lock);
    if (--captured->graphs == 0) {
        struct captured **list = &unneeded[handle_unpack(captured->id).slot];
        tdelete(captured, &captured_tree, by_id);
        if (captured->freed) {
            captured->next = *list;
            *list = captured;
        } else {
            free(captured);
        }
    }
    pthread_mutex_unlock(&captured_lock);
}

berth_status graph_keeps(struct device *device, uint64_t id, void *stream)
{
    pthread_mutex_lock(&captured_lock);
    struct captured *captured = find_captured(id);
    if (!captured && (captured = calloc(1, sizeof(*captured)))) {
        captured->id = id;
        if (!tsearch(captured, &captured_tree, by_id)) {
            free(captured);
            captured = NULL;
        }
    }
    if (captured)
        captured->graphs++;
    pthread_mutex_unlock(&captured_lock);
    if (!captured)
        return NO_HOST_MEMORY("a graph's record");
    gpu_watch_graph(device, stream, graph_gone, captured);
    return BERTH_OK;
}

bool graphs_inherit(uint64_t id)
{
    pthread_mutex_lock(&captured_lock);
    struct captured *captured = find_captured(id);
    if (captured)
        captured->freed = true;
    pthread_mutex_unlock(&captured_lock);
    return captured;
}

uint64_t graphs_take_unneeded(uint32_t slot)
{
    pthread_mutex_lock(&captured_lock);
    struct captured *first = unneeded[slot];
    if (first)
        unneeded[slot] = first->next;
    pthread_mutex_unlock(&captured_lock);
    uint64_t id = first ? first->id : 0;
    free(first);
    return id;
}
