/* Opening, closing and timing a device, whatever its back end. */
#include "runtime/raw_buffer.h"

#include <stdlib.h>

berth_status device_open(const struct backend *backend, int ordinal, const struct device_options *options,
                         struct device **device)
{
    *device = NULL;
    struct device *made = calloc(1, sizeof(*made));
    if (!made)
        return NO_HOST_MEMORY("a device");
    made->backend = backend;
    made->ordinal = ordinal;
    if (options)
        made->options = *options;
    berth_status status = backend->open(made, ordinal);
    if (status == BERTH_OK)
        *device = made;
    else
        device_close(made);
    return status;
}

void device_close(struct device *device)
{
    if (!device)
        return;
    device_free_buffers(device);
    for (int i = 0; i < 2; i++)
        if (device->timer[i])
            device->backend->event_free(device, device->timer[i]);
    device->backend->close(device);
    free(device);
}

berth_status device_memory(struct device *device, size_t *free_bytes, size_t *total_bytes)
{
    return device->backend->memory(device, free_bytes, total_bytes);
}

berth_status device_wait(struct device *device)
{
    return device->backend->wait(device);
}

berth_status device_timer_start(struct device *device)
{
    device->timing = false;
    for (int i = 0; i < 2; i++)
        if (!device->timer[i])
            TRY(device->backend->event_new(device, true, &device->timer[i]));
    TRY(device->backend->event_record(device, device->timer[0]));
    device->timing = true;
    return BERTH_OK;
}

berth_status device_timer_stop(struct device *device, double *seconds)
{
    if (!device->timing)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "the timer is not running: call device_timer_start first");
    device->timing = false;
    TRY(device->backend->event_record(device, device->timer[1]));
    TRY(device_wait(device));
    return device->backend->event_seconds(device, device->timer[0], device->timer[1], seconds);
}

berth_status kernel_launch(struct device *device, const struct kernel *kernel, size_t items, const void *arguments)
{
    return items ? device->backend->launch(device, kernel, items, arguments) : BERTH_OK;
}
