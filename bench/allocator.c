/* Times the heap on a GPU, without the public calls around it.
 *
 * The trace keeps 1,000 blocks live, of sizes log-uniform from 256 B to 16 MiB. A step frees one at random and
 * allocates another. Each run has a trace of its own and continues on the same heap, after one that is not timed.
 */
#include "base/clock.h"
#include "runtime/memory/heap.h"
#include "runtime/program.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)

enum {
    LIVE = 1000,
    RUNS = 5,
    MOST_STEPS = 1000000,
};

static const struct row {
    const char *name;
    size_t cached, steps;
    size_t only_size; /* not the trace, but one block of this size again and again */
} rows[] = {
    {"trace, default limits", 1024 * MIB, MOST_STEPS},
    {"trace, device-cache=256M", 256 * MIB, 100000},
    {"trace, device-cache=8M", 8 * MIB, 10000},
    {"one block of 4 KiB", 1024 * MIB, MOST_STEPS, 4096},
    {"one block of 4 MiB", 1024 * MIB, MOST_STEPS, 4 * MIB},
    {"one block of 512 MiB", 1024 * MIB, MOST_STEPS, 512 * MIB},
};

static struct request {
    uint32_t slot, size;
} steps[MOST_STEPS];

static void draw_steps(const struct row *row, uint64_t seed)
{
    for (size_t i = 0; i < row->steps; i++) {
        uint64_t word = random_word(seed, i);
        double size = 256 * exp2(16 * ldexp((double)(word >> 32), -32));
        steps[i] = row->only_size ? (struct request){0, (uint32_t)row->only_size}
                                  : (struct request){(uint32_t)word % LIVE, (uint32_t)size};
    }
}

static berth_status run_steps(struct heap *heap, struct block **live, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct block **slot = &live[steps[i].slot];
        if (*slot)
            heap_give(heap, *slot);
        TRY(heap_take(heap, steps[i].size, slot));
    }
    return BERTH_OK;
}

static int ascending(const void *first, const void *second)
{
    return (*(const double *)first > *(const double *)second) - (*(const double *)first < *(const double *)second);
}

static berth_status measure(struct heap *heap, const struct row *row)
{
    struct block *live[LIVE] = {NULL};
    double nanoseconds[RUNS];
    draw_steps(row, RUNS);
    TRY(run_steps(heap, live, row->steps));
    struct heap_counts warm = heap_counts(heap);
    for (int run = 0; run < RUNS; run++) {
        draw_steps(row, (uint64_t)run);
        double start = clock_seconds();
        TRY(run_steps(heap, live, row->steps));
        nanoseconds[run] = 1e9 * (clock_seconds() - start) / (double)row->steps;
    }
    qsort(nanoseconds, RUNS, sizeof(*nanoseconds), ascending);
    struct heap_counts counts = heap_counts(heap);
    double missed = (double)(counts.driver_takes - warm.driver_takes) / (double)(RUNS * row->steps);
    printf("%-26s %8.1f ns a step (%.1f to %.1f), %.4f%% from the driver", row->name, nanoseconds[RUNS / 2],
           nanoseconds[0], nanoseconds[RUNS - 1], 100 * missed);
    if (!row->only_size)
        printf(", peak held %.3f times peak requested", (double)counts.peak_held / (double)counts.peak_used);
    printf("\n");
    return BERTH_OK;
}

int main(void)
{
    berth_pool pool = berth_pool_new("backend=gpu");
    if (berth_check(pool) == BERTH_ERROR_NO_DEVICE) {
        printf("allocator: skipped: %s\n", berth_last_error());
        return 0;
    }
    berth_pool_free(pool);
    struct device *device = NULL;
    berth_status status = device_open(&gpu_backend, 0, NULL, &device);
    if (status == BERTH_OK)
        printf("%s, median of %d runs\n", device->name, RUNS);
    for (size_t i = 0; status == BERTH_OK && i < sizeof(rows) / sizeof(*rows); i++) {
        struct heap *heap = NULL;
        status = heap_new(device, MEMORY_DEVICE, (struct heap_limits){SIZE_MAX, rows[i].cached, 1024 * MIB}, &heap);
        if (status == BERTH_OK)
            status = measure(heap, &rows[i]);
        heap_free(heap);
    }
    if (status != BERTH_OK)
        fprintf(stderr, "allocator: %s\n", berth_last_error());
    device_close(device);
    return status != BERTH_OK;
}
