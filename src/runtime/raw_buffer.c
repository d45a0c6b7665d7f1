/* Buffers: allocating, filling and copying, within checked bounds. */
#include "runtime/raw_buffer.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

berth_status raw_buffer_new(struct device *device, enum memory_kind memory, size_t size, struct raw_buffer **buffer)
{
    if (buffer)
        *buffer = NULL;
    if (!device || !buffer)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "raw_buffer_new was given NULL");
    if (memory != MEMORY_DEVICE && memory != MEMORY_PINNED)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "there is no kind of memory %d", (int)memory);
    if (size == 0 || size > PTRDIFF_MAX)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "a buffer cannot have %zu bytes", size);

    struct raw_buffer *made = malloc(sizeof(*made));
    if (!made)
        return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "no host memory for a buffer's record");
    *made = (struct raw_buffer){.device = device, .older = device->buffers, .memory = memory, .size = size};
    berth_status status = device->backend->allocate(device, memory, size, &made->address);
    if (status != BERTH_OK) {
        free(made);
        return status;
    }
    if (made->older)
        made->older->newer = made;
    *buffer = device->buffers = made;
    return BERTH_OK;
}

static void destroy(struct raw_buffer *buffer)
{
    buffer->device->backend->release(buffer->device, buffer->memory, buffer->address);
    free(buffer);
}

void raw_buffer_free(struct raw_buffer *buffer)
{
    if (!buffer)
        return;
    if (buffer->older)
        buffer->older->newer = buffer->newer;
    if (buffer->newer)
        buffer->newer->older = buffer->older;
    else
        buffer->device->buffers = buffer->older;
    destroy(buffer);
}

void device_free_buffers(struct device *device)
{
    while (device->buffers) {
        struct raw_buffer *newest = device->buffers;
        device->buffers = newest->older;
        destroy(newest);
    }
}

size_t raw_buffer_size(const struct raw_buffer *buffer)
{
    return buffer ? buffer->size : 0;
}

void *raw_buffer_address(const struct raw_buffer *buffer)
{
    return buffer ? buffer->address : NULL;
}

const char *raw_buffer_place(const struct raw_buffer *buffer)
{
    if (!buffer)
        return "";
    return buffer->memory == MEMORY_PINNED ? "cpu" : buffer->device->place;
}

berth_status raw_buffer_fill(struct raw_buffer *buffer, unsigned char byte)
{
    if (!buffer)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "raw_buffer_fill was given NULL");
    struct device *device = buffer->device;
    if (buffer->memory == MEMORY_DEVICE)
        return device->backend->fill(device, buffer->address, byte, buffer->size);
    /* The host is not in the queue's order, and a queued copy may still be using these bytes. */
    TRY(device_wait(device));
    memset(buffer->address, byte, buffer->size);
    return BERTH_OK;
}

static berth_status check_range(const char *action, const struct raw_buffer *buffer, size_t offset, size_t size)
{
    if (!buffer)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "cannot %s a NULL buffer", action);
    if (offset > buffer->size || size > buffer->size - offset)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "cannot %s %zu bytes at offset %zu of a buffer of %zu", action, size,
                            offset, buffer->size);
    return BERTH_OK;
}

berth_status raw_buffer_copy(struct raw_buffer *to, const struct raw_buffer *from, size_t size)
{
    TRY(check_range("write", to, 0, size));
    TRY(check_range("read", from, 0, size));
    if (to == from || to->device != from->device)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "a copy needs two different buffers of one device");
    return size ? to->device->backend->copy(to->device, to->address, from->address, size) : BERTH_OK;
}

static berth_status copy_and_wait(struct device *device, void *to, const void *from, size_t size)
{
    if (size && (!to || !from))
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "cannot copy %zu bytes to or from NULL", size);
    if (size)
        TRY(device->backend->copy(device, to, from, size));
    return device_wait(device);
}

berth_status raw_buffer_write(struct raw_buffer *buffer, size_t offset, const void *from, size_t size)
{
    TRY(check_range("write", buffer, offset, size));
    return copy_and_wait(buffer->device, (char *)buffer->address + offset, from, size);
}

berth_status raw_buffer_read(const struct raw_buffer *buffer, size_t offset, void *to, size_t size)
{
    TRY(check_range("read", buffer, offset, size));
    return copy_and_wait(buffer->device, to, (const char *)buffer->address + offset, size);
}
