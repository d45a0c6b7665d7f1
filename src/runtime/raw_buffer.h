/* Memory straight from the driver, with no cache between, and checked bounds. It serves the checks of a device. */
#ifndef BERTH_RUNTIME_RAW_BUFFER_H
#define BERTH_RUNTIME_RAW_BUFFER_H

#include "runtime/device.h"

struct raw_buffer {
    struct device *device;
    struct raw_buffer *newer, *older;
    enum memory_kind memory;
    void *address;
    size_t size;
};

/* Allocates `size` bytes, at least 1, aligned to 256 and of undefined contents. On failure `*buffer` is NULL. */
berth_status raw_buffer_new(struct device *device, enum memory_kind memory, size_t size, struct raw_buffer **buffer);
/* Waits for queued work, then frees the buffer. Takes NULL. */
void raw_buffer_free(struct raw_buffer *buffer);
void device_free_buffers(struct device *device);
size_t raw_buffer_size(const struct raw_buffer *buffer);
void *raw_buffer_address(const struct raw_buffer *buffer);
/* Its device's place. Pinned memory lies on "cpu". */
const char *raw_buffer_place(const struct raw_buffer *buffer);
/* Queues setting every byte of a buffer. */
berth_status raw_buffer_fill(struct raw_buffer *buffer, unsigned char byte);
/* Queues a copy of the first `size` bytes between two different buffers of one device. */
berth_status raw_buffer_copy(struct raw_buffer *to, const struct raw_buffer *from, size_t size);
/* These copy between a buffer and any host memory, after the queued work. They block. */
berth_status raw_buffer_write(struct raw_buffer *buffer, size_t offset, const void *from, size_t size);
berth_status raw_buffer_read(const struct raw_buffer *buffer, size_t offset, void *to, size_t size);

#endif
