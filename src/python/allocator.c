/* The frameworks' allocators, which know a buffer only by its address. They never take the GIL: PyTorch calls them
 * with a lock of its own held. */
#include "python/binding.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MOST_ORDINALS = 256
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *buffers;
static _Atomic uint64_t serving[MOST_ORDINALS];

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void give_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* The child of a fork frees the arrays that it inherits. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(take_lock, give_lock, give_lock);
}

static int by_address(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const berth_buffer *)first)->address;
    uintptr_t b = (uintptr_t)((const berth_buffer *)second)->address;
    return (a > b) - (a < b);
}

berth_status binding_allocate(berth_context context, size_t size, void *stream, unsigned flags, void **address)
{
    *address = NULL;
    if (!size)
        return BERTH_OK;
    berth_buffer buffer = berth_allocate_shared(context, size, stream, flags);
    if (!buffer.address)
        return berth_check(buffer);
    berth_buffer *record = malloc(sizeof(*record));
    if (record)
        *record = buffer;
    take_lock();
    bool noted = record && tsearch(record, &buffers, by_address);
    give_lock();
    if (!noted) {
        free(record);
        berth_deallocate_shared(buffer, stream);
        return berth_fail(BERTH_ERROR_OUT_OF_MEMORY, "no host memory for a buffer's record");
    }
    *address = buffer.address;
    return BERTH_OK;
}

void binding_deallocate(void *address, void *stream)
{
    take_lock();
    berth_buffer **node = tfind(&(berth_buffer){.address = address}, &buffers, by_address);
    berth_buffer *record = node ? *node : NULL;
    if (record)
        tdelete(record, &buffers, by_address);
    give_lock();
    if (record)
        berth_deallocate_shared(*record, stream);
    free(record);
}

berth_status binding_serve(berth_context context)
{
    int ordinal = berth_context_gpu(context);
    if (ordinal < 0 || ordinal >= MOST_ORDINALS)
        return berth_fail(BERTH_ERROR_UNSUPPORTED, "PyTorch can be served only on a GPU");
    serving[ordinal] = context.id;
    return BERTH_OK;
}

/* Its cache takes these for cudaMalloc and cudaFree, and the stream that it names need not be the segment's. */
void *binding_torch_allocate(size_t size, int ordinal, void *stream)
{
    void *address = NULL;
    (void)stream;
    if (ordinal >= 0 && ordinal < MOST_ORDINALS)
        binding_allocate((berth_context){serving[ordinal]}, size, BERTH_ANY_STREAM, BERTH_SHARED_WHOLE, &address);
    return address;
}

void binding_torch_free(void *address, size_t size, int ordinal, void *stream)
{
    (void)size;
    (void)ordinal;
    (void)stream;
    binding_deallocate(address, BERTH_ANY_STREAM);
}
