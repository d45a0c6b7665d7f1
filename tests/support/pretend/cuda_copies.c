/* The pretend libcuda's copies and fills. They block, or do not, as NVIDIA's "API synchronization behavior" says. */
#include "compute.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Smaller copies carry arguments and counts, which `corrupt` leaves alone. */
    SMALLEST_CORRUPTED_COPY = 1 << 20,
};

struct copy {
    struct work work;
    void *to;
    const void *from; /* NULL for a fill */
    size_t size;
    enum memory to_memory, from_memory;
    unsigned char byte;
    bool corrupted;
    char staged[]; /* what pageable memory held when the copy was queued */
};

static int run_copy(struct work *work, struct cuda_context *context)
{
    const struct copy *copy = (struct copy *)work;
    (void)context;
    if (memory_at(copy->to, copy->size) != copy->to_memory)
        return complain(PTX_ILLEGAL_ADDRESS, "queued work writes memory that has since been given back", copy->to);
    if (copy->from && memory_at(copy->from, copy->size) != copy->from_memory)
        return complain(PTX_ILLEGAL_ADDRESS, "a queued copy reads memory that has since been given back", copy->from);
    if (copy->from)
        memcpy(copy->to, copy->from, copy->size);
    else
        memset(copy->to, copy->byte, copy->size);
    if (copy->corrupted)
        corrupt(copy->to);
    return 0;
}

static double copy_bytes_per_second(bool over_link)
{
    if (!over_link)
        return 0.9 * 1e6 * fact_or("memory_clock", 2619) * fact_or("bus_width", 5120) / 8;
    double generation = fact_or("link_generation", 5);
    double lane = generation < 3 ? 250e6 * generation : 985e6 * exp2(generation - 3);
    return 0.9 * lane * fact_or("link_width", 16);
}

static int queue_copy(void *to, const void *from, size_t size, cuda_stream stream)
{
    struct queue *queue = queue_of(stream);
    if (!queue || !size)
        return queue ? 0 : INVALID_HANDLE;
    enum memory to_memory = memory_at(to, size), from_memory = memory_at(from, size);
    if (to_memory == UNUSABLE || from_memory == UNUSABLE)
        return INVALID_VALUE;
    bool to_card = to_memory == ON_CARD, from_card = from_memory == ON_CARD;
    bool staged = to_card && from_memory == PAGEABLE, blocks = to_memory == PAGEABLE || (!to_card && !from_card);
    struct copy *copy = malloc(sizeof *copy + (staged ? size : 0));
    if (!copy)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *copy = (struct copy){{.run = run_copy}, to, from, size, to_memory, from_memory};
    copy->work.seconds = (double)size / copy_bytes_per_second(!to_card || !from_card);
    copy->corrupted = size >= SMALLEST_CORRUPTED_COPY && pretend_is(current->card, "corrupt",
                                                                    !to_card    ? "to_host"
                                                                    : from_card ? "on_device"
                                                                                : "to_device");
    if (staged)
        copy->from = memcpy(copy->staged, from, size);
    submit(queue, &copy->work);
    return blocks ? drain(queue) : 0;
}

int cuMemcpyAsync(void *to, const void *from, size_t size, cuda_stream stream)
{
    ENTER(IN_CONTEXT);
    return queue_copy(to, from, size, stream);
}

static bool belongs_to(cuda_context context, const void *address)
{
    struct ptx_span span;
    return memory_at(address, 1) == ON_CARD && reach(context, (uintptr_t)address, &span);
}

int cuMemcpyPeerAsync(void *to, cuda_context to_context, const void *from, cuda_context from_context, size_t size,
                      cuda_stream stream)
{
    ENTER(IN_CONTEXT);
    if (!to_context || !from_context || !to_context->references || !from_context->references)
        return INVALID_CONTEXT;
    if (size && (!belongs_to(to_context, to) || !belongs_to(from_context, from)))
        return INVALID_VALUE;
    return queue_copy(to, from, size, stream);
}

int cuMemsetD8Async(void *address, unsigned char byte, size_t size, cuda_stream stream)
{
    ENTER(IN_CONTEXT);
    struct queue *queue = queue_of(stream);
    struct ptx_span span;
    if (!queue || !size)
        return queue ? 0 : INVALID_HANDLE;
    enum memory memory = memory_at(address, size);
    if (memory == UNUSABLE || !reach(current, (uintptr_t)address, &span))
        return INVALID_VALUE;
    struct copy *fill = malloc(sizeof *fill);
    if (fill)
        *fill = (struct copy){{.run = run_copy}, address, NULL, size, memory, .byte = byte};
    return submit(queue, (struct work *)fill);
}
