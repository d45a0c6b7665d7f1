/* Blocks keep their contents, on each back end. The GPU is whichever driver the loader finds: the pretend one under
 * ctest. BERTH_TEST_HEAP_STEPS gives the number of steps under each set of limits; more than usual also brings larger
 * blocks. */
#include "runtime/memory/heap.h"
#include "runtime/program.h"
#include "test_asserts.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define MIB ((size_t)1 << 20)

enum {
    SLOTS = 24,
    USUAL_STEPS = 100,
    USUAL_LARGEST = 6 << 20,
    LARGEST = 64 << 20,
};

static const struct backend *backend;

static int open_device(void **state)
{
    struct device *device = NULL;
    berth_status status = device_open(backend, 0, NULL, &device);
    *state = device;
    return status == BERTH_OK ? 0 : -1;
}

static int close_device(void **state)
{
    device_close(*state);
    return 0;
}

/* The host writes a pinned block, queues its copy and gives it back at once, as an upload does. */
static void write_block(struct device *device, struct heap *pinned, const struct block *block, unsigned char byte)
{
    struct block *staging = NULL;
    assert_ok(heap_take(pinned, block->size, &staging));
    memset(staging->address, byte, block->size);
    assert_ok(backend->copy(device, block->address, staging->address, block->size));
    heap_give(pinned, staging);
}

static void check_block(struct device *device, const struct block *block, unsigned char byte, unsigned char *buffer)
{
    assert_ok(backend->copy(device, buffer, block->address, block->size));
    assert_ok(device_wait(device));
    assert_int_equal(buffer[0], byte);
    assert_int_equal(memcmp(buffer, buffer + 1, block->size - 1), 0);
}

static void churn(struct device *device, struct heap_limits limits, unsigned long steps, unsigned char *buffer)
{
    struct heap *heap = NULL, *pinned = NULL;
    struct block *blocks[SLOTS] = {NULL};
    unsigned char bytes[SLOTS] = {0};
    size_t free_bytes = 0, total_bytes = 0;
    assert_ok(device_memory(device, &free_bytes, &total_bytes));
    size_t wished = steps > USUAL_STEPS ? LARGEST : USUAL_LARGEST;
    size_t largest = total_bytes / SLOTS < wished ? total_bytes / SLOTS : wished;
    assert_ok(heap_new(device, MEMORY_DEVICE, limits, &heap));
    assert_ok(heap_new(device, MEMORY_PINNED, (struct heap_limits){SIZE_MAX, 256 * MIB, 256 * MIB}, &pinned));
    for (unsigned long step = 0; step < steps + SLOTS; step++) {
        uint64_t word = random_word(limits.cached, step);
        size_t slot = step < steps ? word % SLOTS : step - steps;
        if (blocks[slot]) {
            check_block(device, blocks[slot], bytes[slot], buffer);
            heap_give(heap, blocks[slot]);
            blocks[slot] = NULL;
        } else if (step < steps) {
            size_t size = 1 + ((word >> 32) % largest >> (word >> 16 & 0xFF) % 18);
            berth_status status = heap_take(heap, size, &blocks[slot]);
            assert_true(status == BERTH_OK || (status == BERTH_ERROR_OUT_OF_MEMORY && limits.held != SIZE_MAX));
            if (status == BERTH_OK)
                write_block(device, pinned, blocks[slot], bytes[slot] = (unsigned char)step);
        }
    }
    heap_trim(heap);
    assert_int_equal(heap_counts(heap).held, 0);
    heap_free(heap);
    heap_free(pinned);
}

static void blocks_keep_their_contents(void **state)
{
    static const struct heap_limits limits[] = {{SIZE_MAX, 1024 * MIB, 1024 * MIB},
                                                {128 * MIB, 8 * MIB, SIZE_MAX},
                                                {5 * MIB, 1024 * MIB, MIB},
                                                {SIZE_MAX, 0, 0}};
    const char *asked = getenv("BERTH_TEST_HEAP_STEPS");
    unsigned char *buffer = malloc(LARGEST);
    assert_non_null(buffer);
    for (size_t i = 0; i < sizeof(limits) / sizeof(*limits); i++)
        churn(*state, limits[i], asked ? strtoul(asked, NULL, 10) : USUAL_STEPS, buffer);
    free(buffer);
}

static void the_sanitizer_sees_the_bounds_of_a_block(void **state)
{
#ifdef __SANITIZE_ADDRESS__
    struct heap *heap = NULL;
    struct block *block = NULL;
    assert_ok(heap_new(*state, MEMORY_DEVICE, (struct heap_limits){SIZE_MAX, MIB, MIB}, &heap));
    for (size_t size = 1001; size < 1020; size += 9) {
        assert_ok(heap_take(heap, size, &block));
        char *start = block->address;
        assert_ptr_equal(__asan_region_is_poisoned(start, size + 1), start + size);
        heap_give(heap, block);
        assert_true(__asan_address_is_poisoned(start));
    }
    assert_int_equal(heap_counts(heap).driver_takes, 1);
    heap_free(heap);
#else
    (void)state;
    print_message("this build has no address sanitizer\n");
    skip();
#endif
}

int main(void)
{
    const struct CMUnitTest on_cpu[] = {cmocka_unit_test(blocks_keep_their_contents),
                                        cmocka_unit_test(the_sanitizer_sees_the_bounds_of_a_block)};
    const struct CMUnitTest on_gpu[] = {cmocka_unit_test(blocks_keep_their_contents)};
    backend = &cpu_backend;
    int failed = cmocka_run_group_tests(on_cpu, open_device, close_device);
    backend = &gpu_backend;
    return failed + cmocka_run_group_tests(on_gpu, open_device, close_device);
}
