/* Holds brief launches back, and sends them together. A sequence that comes again becomes a graph, whose arguments the
 * driver changes in a fifth of the time that it takes over a launch.
 *
 * Every other use of the stream sends the batch first (gpu_enter), so the order of work never changes.
 *
 * A launch that fails twice after being held back ends the pool, since the tensors that it was to compute count as
 * computed.
 */
#include "runtime/gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_LAUNCHES = 64,
    /* A batch at least this long ends before its first kernel comes again, so that a loop's batches repeat. */
    ENOUGH_LAUNCHES = 16,
    /* Of brief operators, by their weight: the card should not be kept waiting for more. */
    MOST_WEIGHT = 6,
    ARGUMENT_WORDS = 2048,
    SEQUENCES_KEPT = 64,
    /* Making a graph takes as long as sending its launches a few times. */
    SIGHTINGS_FOR_GRAPH = 3,
    LEAST_IN_GRAPH = 2,
};

/* With no padding, so that launches can be compared as memory. */
struct held_launch {
    cuda_function function;
    berth_grid grid;
    uint16_t first_word, words;
};

struct launches {
    int count, words;
    struct held_launch each[MOST_LAUNCHES];
    uint64_t arguments[ARGUMENT_WORDS];
};

struct graph {
    cuda_graph plan;
    cuda_graph_run run;
    cuda_graph_node nodes[MOST_LAUNCHES];
    struct launches last; /* what the driver has */
};

struct sequence {
    uint64_t hash, last_seen;
    unsigned sightings;
    struct graph *graph;
};

struct batch {
    struct launches held;
    double weight;
    uint64_t sent;
    struct sequence sequences[SEQUENCES_KEPT];
};

static void graph_free(const struct gpu *gpu, struct sequence *sequence)
{
    struct graph *graph = sequence->graph;
    if (graph && graph->run)
        gpu->cuda.cuGraphExecDestroy(graph->run);
    if (graph && graph->plan)
        gpu->cuda.cuGraphDestroy(graph->plan);
    free(graph);
    sequence->graph = NULL;
}

/* The same functions in the same order, or the place of the sequence that was seen longest ago. */
static struct sequence *sequence_of(const struct gpu *gpu, struct batch *batch)
{
    uint64_t hash = 0;
    for (int i = 0; i < batch->held.count; i++)
        hash = (hash ^ hash >> 32 ^ (uintptr_t)batch->held.each[i].function) * 0x9E3779B97F4A7C15U;
    struct sequence *found = batch->sequences;
    for (struct sequence *other = found; other < batch->sequences + SEQUENCES_KEPT && found->hash != hash; other++)
        if (other->hash == hash || other->last_seen < found->last_seen)
            found = other;
    if (found->hash != hash || (found->graph && found->graph->last.count != batch->held.count)) {
        graph_free(gpu, found);
        *found = (struct sequence){hash};
    }
    found->last_seen = ++batch->sent;
    found->sightings += found->sightings <= SIGHTINGS_FOR_GRAPH;
    return found;
}

static struct cuda_kernel_node node_of(struct launches *launches, int index, void **parameter)
{
    const struct held_launch *launch = &launches->each[index];
    struct cuda_kernel_node node = {launch->function, .shared_bytes = launch->grid.shared_bytes, parameter};
    memcpy(node.blocks, launch->grid.blocks, sizeof(node.blocks));
    memcpy(node.threads, launch->grid.threads, sizeof(node.threads));
    *parameter = launches->arguments + launch->first_word;
    return node;
}

static bool graph_make(const struct gpu *gpu, struct sequence *sequence, struct launches *held)
{
    struct graph *graph = sequence->graph = calloc(1, sizeof(*graph));
    if (!graph || gpu->cuda.cuGraphCreate(&graph->plan, 0) != CUDA_SUCCESS)
        return false;
    for (int i = 0; i < held->count; i++) {
        void *parameter;
        struct cuda_kernel_node node = node_of(held, i, &parameter);
        if (gpu->cuda.cuGraphAddKernelNode(&graph->nodes[i], graph->plan, i ? &graph->nodes[i - 1] : NULL, i > 0,
                                           &node) != CUDA_SUCCESS)
            return false;
    }
    return gpu->cuda.cuGraphInstantiateWithFlags(&graph->run, graph->plan, 0) == CUDA_SUCCESS;
}

/* Runs of the graph that are already queued keep their arguments. */
static bool graph_change(const struct gpu *gpu, struct graph *graph, struct launches *held)
{
    for (int i = 0; i < held->count; i++) {
        const struct held_launch *launch = &held->each[i];
        if (memcmp(launch, &graph->last.each[i], sizeof(*launch)) == 0 &&
            memcmp(held->arguments + launch->first_word, graph->last.arguments + launch->first_word,
                   launch->words * sizeof(uint64_t)) == 0)
            continue;
        void *parameter;
        struct cuda_kernel_node node = node_of(held, i, &parameter);
        if (gpu->cuda.cuGraphExecKernelNodeSetParams(graph->run, graph->nodes[i], &node) != CUDA_SUCCESS)
            return false;
    }
    return true;
}

/* A graph only saves time, so a sequence whose graph fails goes without one from then on. */
static bool send_as_graph(const struct gpu *gpu, struct batch *batch)
{
    struct launches *held = &batch->held;
    struct sequence *sequence = sequence_of(gpu, batch);
    bool is_ready = sequence->graph ? graph_change(gpu, sequence->graph, held)
                                    : sequence->sightings == SIGHTINGS_FOR_GRAPH && graph_make(gpu, sequence, held);
    if (!is_ready || gpu->cuda.cuGraphLaunch(sequence->graph->run, gpu->stream) != CUDA_SUCCESS) {
        graph_free(gpu, sequence);
        return false;
    }
    struct launches *last = &sequence->graph->last;
    last->count = held->count;
    memcpy(last->each, held->each, (size_t)held->count * sizeof(*held->each));
    memcpy(last->arguments, held->arguments, (size_t)held->words * sizeof(uint64_t));
    gpu->device->kernels.in_graphs += (uint64_t)held->count;
    return true;
}

static int send_each(const struct gpu *gpu, struct launches *held)
{
    int result = CUDA_SUCCESS;
    for (const struct held_launch *launch = held->each; launch < held->each + held->count && !result; launch++) {
        void *parameter = held->arguments + launch->first_word;
        result = gpu_start_quietly(gpu, launch->function, &launch->grid, &parameter);
        /* What the driver lacked it may have once the queue is empty, and no caller is left to try again. */
        if (result && gpu->cuda.cuStreamSynchronize(gpu->stream) == CUDA_SUCCESS)
            result = gpu_start_quietly(gpu, launch->function, &launch->grid, &parameter);
    }
    return result;
}

void gpu_send_quietly(struct gpu *gpu)
{
    struct batch *batch = gpu->batch;
    if (!gpu->device->holds_work)
        return;
    if (batch->held.count < LEAST_IN_GRAPH || !send_as_graph(gpu, batch))
        gpu->lost = send_each(gpu, &batch->held);
    batch->held.count = batch->held.words = 0;
    batch->weight = 0;
    gpu->device->holds_work = false;
}

bool gpu_may_hold_back(const struct gpu *gpu, size_t arguments_size)
{
    const struct device *device = gpu->device;
    return device->weight > 0 && device->weight <= 1 && gpu->makes_graphs && !gpu->lost &&
           arguments_size <= ARGUMENT_WORDS * sizeof(uint64_t);
}

berth_status gpu_hold_back(struct gpu *gpu, cuda_function function, const berth_grid *grid, const void *arguments,
                           size_t size)
{
    if (!gpu->batch && !(gpu->batch = calloc(1, sizeof(*gpu->batch))))
        return NO_HOST_MEMORY("a launch");
    TRY(CALL(gpu, cuCtxSetCurrent, gpu->primary));
    struct launches *held = &gpu->batch->held;
    int words = (int)((size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
    if (held->count == MOST_LAUNCHES || held->words + words > ARGUMENT_WORDS || gpu->batch->weight > MOST_WEIGHT ||
        (held->count >= ENOUGH_LAUNCHES && held->each[0].function == function))
        TRY(gpu_enter(gpu));
    held->each[held->count++] = (struct held_launch){function, *grid, (uint16_t)held->words, (uint16_t)words};
    memcpy(held->arguments + held->words, arguments, size);
    held->words += words;
    gpu->batch->weight += gpu->device->weight;
    gpu->device->holds_work = true;
    return BERTH_OK;
}

void gpu_forget_graphs(struct gpu *gpu)
{
    for (int i = 0; gpu->batch && i < SEQUENCES_KEPT; i++)
        graph_free(gpu, &gpu->batch->sequences[i]);
    free(gpu->batch);
    gpu->batch = NULL;
}
