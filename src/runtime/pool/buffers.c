/* Plain device memory for the caller, from the same cache and under the same limits as tensors. */
#include "runtime/pool/context.h"
#include "runtime/words.h"

berth_buffer berth_allocate(size_t size)
{
    struct call call = call_begin(__func__);
    struct block *block = NULL;
    uint64_t id = 0;
    if (CALL_NEEDS(&call, size <= PTRDIFF_MAX, "a size of %zu bytes overflows", size) &&
        CALL_DO(&call, store_take_buffer(&call.context->store, size, &block)) &&
        !CALL_DO(&call, object_add(&call.context->objects, HANDLE_BUFFER, block, DEPTH_OUTERMOST, &id)))
        store_give_buffer(&call.context->store, block);
    void *address = call_ok(&call) ? block->address : NULL;
    return (berth_buffer){call_end_with(&call, id), address};
}
