/* Each check fails when a back end corrupts its work, and says what was wrong.
 *
 * The corrupting back end wraps the CPU's and then the GPU's: the pretend driver under ctest, and a real card where the
 * loader finds a real driver. That is how the GPU kernels' own paths for a wrong value are tested.
 */
#include "test_verify.h"

enum {
    COPY_ON_DEVICE = KERNEL_COUNT,
    COPY_TO_DEVICE,
    COPY_TO_HOST,
    NOTHING,
};

struct sabotage {
    int operation;    /* a kernel or a kind of copy */
    int spared, hits; /* it leaves this many alone, then spoils this many, or all the rest if 0 */
    bool drop;        /* the operation does not happen */
    bool alias;       /* the output also lands on the previous one */
    size_t offset;    /* otherwise this byte of the output is changed */
    unsigned char flip, set, clear;
    size_t largest_allocation, allocation_budget; /* 0 for no limit */
};

#define FREE_BYTES (32 * MIB)

static const struct backend *healthy;
static struct backend corrupting;
static struct sabotage sabotage;
static int seen;
static char *last_output, *spoiled_byte;

static bool is_hit(int operation)
{
    if (operation != sabotage.operation || seen++ < sabotage.spared)
        return false;
    return sabotage.hits == 0 || seen <= sabotage.spared + sabotage.hits;
}

static berth_status spoil(struct device *device, char *output)
{
    unsigned char byte = 0;
    spoiled_byte = output + sabotage.offset;
    TRY(healthy->wait(device));
    TRY(healthy->copy(device, &byte, spoiled_byte, 1));
    TRY(healthy->wait(device));
    byte = ((byte ^ sabotage.flip) | sabotage.set) & ~sabotage.clear;
    TRY(healthy->copy(device, spoiled_byte, &byte, 1));
    return healthy->wait(device);
}

static berth_status corrupt_launch(struct device *device, const struct kernel *kernel, size_t items,
                                   const void *arguments)
{
    static const size_t output_offsets[KERNEL_COUNT] = {
        [KERNEL_VECTOR_ADD] = offsetof(struct vector_add_arguments, sum),
        [KERNEL_MATMUL] = offsetof(struct matmul_arguments, product),
        [KERNEL_NBODY_STEP] = offsetof(struct nbody_arguments, after),
        [KERNEL_PATTERN_WRITE] = offsetof(struct pattern_arguments, words),
        [KERNEL_PATTERN_CHECK] = offsetof(struct pattern_arguments, tally),
    };
    int id = (int)(kernel - verify_kernels);
    char *previous = last_output;
    memcpy((void *)&last_output, (const char *)arguments + output_offsets[id], sizeof(last_output));
    bool hit = is_hit(id);
    if (!hit || !sabotage.drop)
        TRY(healthy->launch(device, kernel, items, arguments));
    if (!hit || sabotage.drop)
        return BERTH_OK;
    return sabotage.alias ? healthy->copy(device, previous, last_output, 4096) : spoil(device, last_output);
}

static bool starts_pinned_buffer(const struct device *device, const void *address)
{
    for (const struct raw_buffer *buffer = device->buffers; buffer; buffer = buffer->older)
        if (buffer->address == address)
            return buffer->memory == MEMORY_PINNED;
    return false;
}

static berth_status corrupt_copy(struct device *device, void *to, const void *from, size_t size)
{
    int kind = starts_pinned_buffer(device, from) ? COPY_TO_DEVICE : COPY_ON_DEVICE;
    bool hit = size >= MIB && is_hit(starts_pinned_buffer(device, to) ? COPY_TO_HOST : kind);
    if (hit && sabotage.drop)
        return BERTH_OK;
    TRY(healthy->copy(device, to, from, size));
    return hit ? spoil(device, to) : BERTH_OK;
}

static berth_status little_memory(struct device *device, size_t *free_bytes, size_t *total_bytes)
{
    TRY(healthy->memory(device, free_bytes, total_bytes));
    *free_bytes = *free_bytes < FREE_BYTES ? *free_bytes : FREE_BYTES;
    return BERTH_OK;
}

static berth_status limited_allocate(struct device *device, enum memory_kind memory, size_t size, void **address)
{
    size_t held = size;
    for (const struct raw_buffer *buffer = device->buffers; buffer; buffer = buffer->older)
        held += buffer->size;
    if ((sabotage.largest_allocation && size > sabotage.largest_allocation) ||
        (sabotage.allocation_budget && held > sabotage.allocation_budget))
        return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "refused");
    return healthy->allocate(device, memory, size, address);
}

static const struct backend *sabotaged(struct sabotage plan)
{
    sabotage = plan;
    seen = 0;
    corrupting = *healthy;
    corrupting.launch = corrupt_launch;
    corrupting.copy = corrupt_copy;
    corrupting.memory = little_memory;
    corrupting.allocate = limited_allocate;
    return &corrupting;
}

#define RUN(check, ...) run_one_check(sabotaged((struct sabotage){__VA_ARGS__}), check)

static void assert_wrong(struct verify_check check, const char *words)
{
    assert_outcome(&check, VERIFY_FAIL, words, "faulty");
}

static void vector_add_sees_one_bit_a_lost_launch_and_an_overrun(void **state)
{
    (void)state;
    struct verify_check check = RUN(check_vector_add, KERNEL_VECTOR_ADD, .offset = 99999 * sizeof(double), .flip = 1);
    assert_wrong(check, "1 of 100000 sums; element 99999 is");
    assert_near(figure(&check, "mean"), 1, 1e-6); /* the mean alone would have passed */

    check = RUN(check_vector_add, KERNEL_VECTOR_ADD, .drop = true);
    assert_wrong(check, "100000 of 100000 sums");
    assert_true(isnan(figure(&check, "mean")));

    assert_wrong(RUN(check_vector_add, KERNEL_VECTOR_ADD, .offset = 100000 * sizeof(double), .flip = 1),
                 "past the end");
}

static void matmul_sees_one_bit_and_a_lost_launch(void **state)
{
    (void)state;
    assert_wrong(RUN(check_matmul, KERNEL_MATMUL, .offset = 3 * sizeof(float), .flip = 1),
                 "[[22, 28], [49, 64.0000076]], not [[22, 28], [49, 64]]");
    assert_wrong(RUN(check_matmul, KERNEL_MATMUL, .drop = true), "nan");
}

static void nbody_sees_faults_in_the_small_system(void **state)
{
    (void)state;
    size_t last_velocity = 699 * sizeof(struct body) + offsetof(struct body, velocity);
    assert_wrong(RUN(check_nbody, KERNEL_NBODY_STEP, .spared = 2, .offset = last_velocity + 2, .flip = 0x40),
                 "body 699 of 700 is off the CPU reference");
    assert_wrong(RUN(check_nbody, KERNEL_NBODY_STEP, .drop = true), "not a number");
}

static void nbody_sees_faults_that_need_the_large_system(void **state)
{
    (void)state;
    assert_wrong(RUN(check_nbody, KERNEL_NBODY_STEP, .spared = 3, .offset = 2, .flip = 0x40), "body 0 of");
}

/* The steps that size the large system are timed too. The measurement's are those after its first untimed step. */
static berth_status corrupt_one_timed_step(struct device *device, const struct kernel *kernel, size_t items,
                                           const void *arguments)
{
    TRY(healthy->launch(device, kernel, items, arguments));
    if (!device->timing && items > 700 && seen == 0)
        seen = 1;
    if (!device->timing || seen != 1)
        return BERTH_OK;
    seen = 2;
    return spoil(device, (char *)((const struct nbody_arguments *)arguments)->after);
}

static void nbody_sees_one_bit_in_one_timed_step(void **state)
{
    (void)state;
    sabotaged((struct sabotage){NOTHING, .offset = 5 * sizeof(struct body) + offsetof(struct body, mass), .flip = 1});
    corrupting.launch = corrupt_one_timed_step;
    assert_wrong(run_one_check(&corrupting, check_nbody), "run twice");
}

static void memory_reports_the_first_wrong_address(void **state)
{
    (void)state;
    struct verify_check check = RUN(check_memory, KERNEL_PATTERN_WRITE, .spared = 1, .hits = 1, .offset = 4104 + 7,
                                    .flip = 0x80, .largest_allocation = 2 * MIB);
    assert_wrong(check, "in bits 0x8000000000000000");
    assert_true(figure(&check, "wrong_words") == 1);
    assert_true(figure(&check, "first_wrong_offset") == 2 * MIB + 4104);
    assert_true(figure(&check, "first_wrong_address") == (double)(uintptr_t)(spoiled_byte - 7));
}

/* Whichever value the bit sticks at, just one of the two passes can see it. */
static void memory_sees_a_bit_stuck_either_way(void **state)
{
    (void)state;
    struct verify_check high = RUN(check_memory, KERNEL_PATTERN_WRITE, .set = 4, .allocation_budget = 3 * MIB);
    struct verify_check low = RUN(check_memory, KERNEL_PATTERN_WRITE, .clear = 4, .allocation_budget = 3 * MIB);
    assert_wrong(high, "in bits 0x0000000000000004");
    assert_wrong(low, "in bits 0x0000000000000004");
    assert_true(!strstr(high.summary, "inverse") != !strstr(low.summary, "inverse"));
}

static void memory_sees_addresses_that_share_cells(void **state)
{
    (void)state;
    struct verify_check check = RUN(check_memory, KERNEL_PATTERN_WRITE, .spared = 1, .hits = 1, .alias = true);
    assert_wrong(check, "512 of the");
    assert_wrong(check, "in bits 0xffffffffffffffff");
    assert_true(figure(&check, "first_wrong_offset") == 0);
}

static void memory_sees_kernels_that_never_ran(void **state)
{
    (void)state;
    assert_wrong(RUN(check_memory, KERNEL_PATTERN_CHECK, .drop = true), "read back 0 of the");
    struct verify_check check =
        RUN(check_memory, KERNEL_PATTERN_WRITE, .spared = 1, .drop = true, .allocation_budget = 3 * MIB);
    assert_wrong(check, "262144 of the 262144 words of the inverse");
    assert_true(figure(&check, "first_wrong_offset") == 0);
}

static void fragmented_memory_is_tested_in_full(void **state)
{
    (void)state;
    struct verify_check whole = RUN(check_memory, NOTHING);
    struct verify_check fragmented = RUN(check_memory, NOTHING, .largest_allocation = 2 * MIB);
    assert_outcome(&fragmented, VERIFY_PASS, "held a pattern and its inverse", "");
    assert_true(figure(&fragmented, "tested_bytes") == figure(&whole, "tested_bytes"));
    if (healthy == &gpu_backend) {
        struct verify_check starved = RUN(check_memory, NOTHING, .allocation_budget = 5 * MIB);
        assert_outcome(&starved, VERIFY_WARN, "4 MiB of 32 MiB", "another process");
    }
}

static void bandwidth_checks_what_it_copied(void **state)
{
    (void)state;
    assert_wrong(RUN(check_device_bandwidth, COPY_ON_DEVICE, .offset = 12345, .flip = 1), "copied within the device");
    assert_wrong(RUN(check_device_bandwidth, COPY_ON_DEVICE, .drop = true), "copied within the device");
    if (healthy != &gpu_backend)
        return;
    assert_wrong(RUN(check_pcie_bandwidth, COPY_TO_DEVICE, .offset = 12345, .flip = 1), "sent to the card");
    assert_wrong(RUN(check_pcie_bandwidth, COPY_TO_HOST, .offset = 12345, .flip = 1), "sent back by the card");
    assert_wrong(RUN(check_pcie_bandwidth, COPY_TO_HOST, .drop = true), "sent back by the card");
}

static void stress_repeats_until_a_check_fails(void **state)
{
    (void)state;
    struct verify_result result = {0};
    struct verify_options options = {.stress_seconds = 3600};
    verify_on_backend(sabotaged((struct sabotage){KERNEL_MATMUL, .spared = 1, .flip = 1}), &options, &result);
    assert_int_equal(result.rounds, 2);
    for (int id = 0; id < VERIFY_CHECK_COUNT; id++)
        assert_int_equal(result.checks[id].status == VERIFY_FAIL, id == VERIFY_MATMUL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vector_add_sees_one_bit_a_lost_launch_and_an_overrun),
        cmocka_unit_test(matmul_sees_one_bit_and_a_lost_launch),
        cmocka_unit_test(nbody_sees_faults_in_the_small_system),
        cmocka_unit_test(nbody_sees_faults_that_need_the_large_system),
        cmocka_unit_test(nbody_sees_one_bit_in_one_timed_step),
        cmocka_unit_test(memory_reports_the_first_wrong_address),
        cmocka_unit_test(memory_sees_a_bit_stuck_either_way),
        cmocka_unit_test(memory_sees_addresses_that_share_cells),
        cmocka_unit_test(memory_sees_kernels_that_never_ran),
        cmocka_unit_test(fragmented_memory_is_tested_in_full),
        cmocka_unit_test(bandwidth_checks_what_it_copied),
        cmocka_unit_test(stress_repeats_until_a_check_fails),
    };
    healthy = &cpu_backend;
    int failures = cmocka_run_group_tests_name("cpu", tests, NULL, NULL);
    healthy = &gpu_backend;
    return failures + cmocka_run_group_tests_name("gpu", tests, NULL, NULL);
}
