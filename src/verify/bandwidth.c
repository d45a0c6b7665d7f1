/* The bandwidth checks: timed copies within the device and over its link, whose data must also arrive intact. */
#include "verify/judge.h"
#include "verify/pattern.h"

/* Far larger than any cache, and than what a copy costs to start. */
#define GPU_COPY_SIZE GIB
#define HOST_COPY_SIZE (64 * MIB)
#define LINK_COPY_SIZE (32 * MIB)

struct transfer {
    struct raw_buffer *to, *from;
    int repeats; /* in one timed piece of work */
};

static berth_status queue_transfer(void *work)
{
    const struct transfer *transfer = work;
    for (int i = 0; i < transfer->repeats; i++)
        TRY(raw_buffer_copy(transfer->to, transfer->from, raw_buffer_size(transfer->from)));
    return BERTH_OK;
}

/* `wanted`, or less where memory is short. */
static berth_status choose_size(struct trial *trial, size_t wanted, size_t *size)
{
    size_t free_bytes, total_bytes;
    TRY(device_memory(trial->device, &free_bytes, &total_bytes));
    for (*size = wanted; *size > MIB && *size > free_bytes / 4;)
        *size /= 2;
    return BERTH_OK;
}

struct speed {
    double bytes_per_second;
    struct readings readings;
    struct pattern_outcome arrived;
};

/* The pattern is written where the data starts and checked where it ends, so no other copy can hide or cause a fault.
 */
static berth_status measure_transfer(struct trial *trial, struct transfer transfer, struct speed *speed)
{
    struct pattern pattern;
    struct measurement measurement;
    TRY(pattern_new(trial, &pattern));
    pattern.buffer_count = 1;
    pattern.buffers = &transfer.from;
    TRY(pattern_write(trial, &pattern));
    TRY(raw_buffer_fill(transfer.to, POISON));
    TRY(trial_measure(trial, queue_transfer, &transfer, &measurement));
    speed->bytes_per_second = transfer.repeats * (double)raw_buffer_size(transfer.from) / measurement.seconds;
    speed->readings = measurement.readings;
    pattern.buffers = &transfer.to;
    return pattern_check(trial, &pattern, &speed->arrived);
}

/* Why the card's rated bandwidth is no yardstick for this copy, or NULL if it is one. */
static const char *why_unrated(const struct trial *trial, size_t size)
{
    const struct device *device = trial->device;
    if (device->link == HOST_LINK_NONE)
        return "the host's memory has no rated speed to compare with";
    if (trial->is_slice)
        return "a MIG slice has no rated speed to compare with";
    if (device->memory_kilohertz <= 0 || device->memory_bus_bits <= 0)
        return "the driver gives no rated speed to compare with";
    if (size < 2 * (size_t)device->cache_bytes)
        return "too little memory is free to measure more than the cache";
    return NULL;
}

berth_status check_device_bandwidth(struct trial *trial, struct verify_check *check)
{
    const struct device *device = trial->device;
    bool own_memory = device->link != HOST_LINK_NONE;
    struct transfer transfer = {.repeats = own_memory ? 4 : 1};
    struct speed speed;
    size_t size;
    TRY(choose_size(trial, own_memory ? GPU_COPY_SIZE : HOST_COPY_SIZE, &size));
    TRY(raw_buffer_new(trial->device, MEMORY_DEVICE, size, &transfer.from));
    TRY(raw_buffer_new(trial->device, MEMORY_DEVICE, size, &transfer.to));
    TRY(measure_transfer(trial, transfer, &speed));
    report_count(check, "copy_bytes", size);
    if (!pattern_holds(trial, &speed.arrived, "copied within the device", check))
        return BERTH_OK;

    /* Each byte is read and written, and both use the memory's bus. */
    double moved = 2 * speed.bytes_per_second;
    report_status(check, VERIFY_PASS, "%.*f GB/s", moved < 1e11 ? 1 : 0, moved / 1e9);
    report_figure(check, "bytes_per_second", moved);
    const char *reason = why_unrated(trial, size);
    if (reason)
        report_more(check, " (%s)", reason);
    else
        judge_memory_speed(device, moved, &speed.readings, check);
    return BERTH_OK;
}

static const char *why_no_pcie(const struct device *device)
{
    if (!device->is_gpu)
        return "the CPU does not reach its memory over PCIe";
    if (device->link == HOST_LINK_NONE)
        return "an integrated GPU uses the host's memory directly";
    if (device->link == HOST_LINK_COHERENT)
        return "this GPU reaches the host over NVLink, not PCIe";
    return NULL;
}

static bool crossed_intact(const struct trial *trial, const struct speed *speed, const char *where,
                           struct verify_check *check)
{
    if (pattern_holds(trial, &speed->arrived, where, check))
        return true;
    report_cause(check, "a faulty slot or riser, or faulty memory at either end; look for AER and Xid lines in dmesg");
    return false;
}

berth_status check_pcie_bandwidth(struct trial *trial, struct verify_check *check)
{
    const char *reason = why_no_pcie(trial->device);
    if (reason) {
        report_status(check, VERIFY_SKIP, "%s", reason);
        return BERTH_OK;
    }
    struct raw_buffer *on_host, *on_device;
    struct speed to_device, to_host;
    size_t size;
    TRY(choose_size(trial, LINK_COPY_SIZE, &size));
    TRY(raw_buffer_new(trial->device, MEMORY_PINNED, size, &on_host));
    TRY(raw_buffer_new(trial->device, MEMORY_DEVICE, size, &on_device));
    report_count(check, "copy_bytes", size);
    TRY(measure_transfer(trial, (struct transfer){on_device, on_host, 1}, &to_device));
    if (!crossed_intact(trial, &to_device, "sent to the card", check))
        return BERTH_OK;
    TRY(measure_transfer(trial, (struct transfer){on_host, on_device, 1}, &to_host));
    if (!crossed_intact(trial, &to_host, "sent back by the card", check))
        return BERTH_OK;

    report_status(check, VERIFY_PASS, "%.1f GB/s to the card and %.1f back", to_device.bytes_per_second / 1e9,
                  to_host.bytes_per_second / 1e9);
    report_figure(check, "to_device_bytes_per_second", to_device.bytes_per_second);
    report_figure(check, "to_host_bytes_per_second", to_host.bytes_per_second);
    const struct speed *slower = to_device.bytes_per_second < to_host.bytes_per_second ? &to_device : &to_host;
    judge_link_speed(slower->bytes_per_second, &slower->readings, check);
    return BERTH_OK;
}
