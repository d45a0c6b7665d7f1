/* The memory check: a pattern and then its inverse over most of the free memory, so that every bit holds both values.
 *
 * All of the memory is written before any is read. That defeats the caches, and shows two addresses that share a cell.
 */
#include "verify/pattern.h"

enum {
    MOST_CHUNKS = 2048,
    FEWEST_CHUNKS = 4,
};

#define LARGEST_CHUNK GIB
/* The driver hands out memory in pages of this size. */
#define SMALLEST_CHUNK (2 * MIB)
/* The host's memory belongs to the rest of the machine too, and a control group's limit on it is not seen from here. */
#define HOST_MEMORY_TESTED (128 * MIB)

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t bytes_to_test(const struct device *device, size_t free_bytes)
{
    if (device->link == HOST_LINK_NONE)
        return smaller(HOST_MEMORY_TESTED, free_bytes / 4);
    /* The driver needs room for the kernels and its page tables, and a display for its next window. */
    size_t spared = free_bytes / 50 > 256 * MIB ? free_bytes / 50 : 256 * MIB;
    return free_bytes - smaller(spared, free_bytes / 4);
}

/* Takes what it can of `wanted`, in smaller chunks whenever a larger one is refused. */
static berth_status take_chunks(struct trial *trial, size_t wanted, struct raw_buffer **chunks, size_t *count,
                                size_t *taken)
{
    size_t size = LARGEST_CHUNK;
    while (size > SMALLEST_CHUNK && size > wanted / FEWEST_CHUNKS)
        size /= 2;
    *count = *taken = 0;
    while (size >= SMALLEST_CHUNK && *count < MOST_CHUNKS) {
        berth_status status = BERTH_ERROR_OUT_OF_MEMORY;
        if (size <= wanted - *taken)
            status = raw_buffer_new(trial->device, MEMORY_DEVICE, size, &chunks[*count]);
        if (status == BERTH_ERROR_OUT_OF_MEMORY) {
            size /= 2;
            continue;
        }
        TRY(status);
        trial_beat(trial);
        ++*count;
        *taken += size;
    }
    return *count ? BERTH_OK : RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "there is no free memory to test");
}

berth_status check_memory(struct trial *trial, struct verify_check *check)
{
    const struct device *device = trial->device;
    struct raw_buffer *chunks[MOST_CHUNKS];
    struct pattern pattern;
    size_t free_bytes, total_bytes, tested;
    TRY(pattern_new(trial, &pattern));
    TRY(device_memory(trial->device, &free_bytes, &total_bytes));
    TRY(take_chunks(trial, bytes_to_test(device, free_bytes), chunks, &pattern.buffer_count, &tested));
    pattern.buffers = chunks;
    report_count(check, "tested_bytes", tested);
    report_count(check, "free_bytes", free_bytes);
    report_count(check, "total_bytes", total_bytes);

    /* No poison is needed: no memory can hold both the pattern and its inverse without having been written. */
    for (int pass = 0; pass < 2; pass++) {
        struct pattern_outcome outcome;
        pattern.inverted = pass == 1;
        TRY(pattern_write(trial, &pattern));
        TRY(pattern_check(trial, &pattern, &outcome));
        if (!pattern_holds(trial, &outcome, pattern.inverted ? "of the inverse pattern" : "of the pattern", check))
            return BERTH_OK;
    }

    report_count(check, "wrong_words", 0);
    report_status(check, VERIFY_PASS, "%s of %s free held a pattern and its inverse", bytes_text(tested).text,
                  bytes_text(free_bytes).text);
    if (device->link == HOST_LINK_NONE) {
        report_more(check, " (only a sample, since this is the host's memory)");
    } else if (tested < free_bytes / 2) {
        check->status = VERIFY_WARN;
        report_more(check, ", but the rest could not be allocated");
        report_cause(check, "another process took the memory meanwhile, or a limit is set on this one");
    }
    return BERTH_OK;
}
