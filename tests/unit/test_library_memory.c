/* A GPU's memory through the public calls: limits, moving tensors to the host, pinned memory and other streams. */
#include "test_library.h"

enum {
    TENSORS = 16,
    ELEMENTS = 1 << 16, /* a quarter of a MiB of f32, so all of them are twice the limit of 2M */
};

static void assert_within(int64_t limit)
{
    assert_in_range(statistic("memory.peak_held_bytes"), 1, limit);
    if (pretend)
        assert_in_range(pretend->peak().card_bytes[0], 1, limit);
}

static void start_measuring(const char *settings)
{
    if (pretend)
        pretend->peak();
    open_context(settings);
}

static void twice_the_limit_gives_the_right_result(void **state)
{
    (void)state;
    start_measuring("device-limit=2M");
    berth_tensor parts[TENSORS], sum = berth_scalar(0);
    for (int i = 0; i < TENSORS; i++)
        assert_ok(berth_compute(parts[i] = plus(berth_range(BERTH_F32, ELEMENTS), i)));
    for (int i = 0; i < TENSORS; i++)
        assert_ok(berth_assign(berth_slice(parts[i], 0, 1, ELEMENTS), plus(berth_slice(parts[i], 0, 1, ELEMENTS), 1)));
    /* As one kernel, this would need them all at once. */
    for (int i = 0; i < TENSORS; i++)
        sum = berth_add(sum, parts[i]);
    static float found[ELEMENTS];
    assert_ok(berth_read(sum, BERTH_F32, found, ELEMENTS));
    for (int i = 0; i < ELEMENTS; i++)
        assert_int_equal(found[i], TENSORS * (i + (i > 0)) + TENSORS * (TENSORS - 1) / 2);
    assert_in_range(statistic("evictions.count"), TENSORS, 1000);
    assert_in_range(statistic("evictions.returned"), TENSORS, 1000);
    assert_within(2 * MIB);
}

static void an_unchanged_tensor_goes_to_the_host_once(void **state)
{
    (void)state;
    open_context("device-limit=2M");
    berth_tensor parts[TENSORS];
    int64_t sent = 0;
    for (int i = 0; i < TENSORS; i++)
        parts[i] = berth_copy(berth_full(BERTH_F32, BERTH_SHAPE(ELEMENTS), i));
    for (int round = 0; round < 3; round++) {
        sent = statistic("to_host.bytes");
        for (int i = 0; i < TENSORS; i++)
            assert_values(berth_max(berth_slice(parts[i], 0, 0, 9), 0), i);
    }
    assert_in_range(statistic("to_host.bytes") - sent, 1, 1000);
}

/* Each tensor is the same number throughout, which a plain array follows. */
static void random_work_under_a_tight_limit_keeps_every_value(void **state)
{
    (void)state;
    start_measuring("device-limit=100K host-cache=64K");
    berth_tensor tensors[24];
    int64_t wanted[LENGTH(tensors)], length = 2000;
    for (size_t i = 0; i < LENGTH(tensors); i++)
        tensors[i] = berth_full(BERTH_I64, BERTH_SHAPE(length), (double)(wanted[i] = (int64_t)i));
    for (uint64_t bits = 1, step = 0; step < 600; step++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        size_t to = (bits >> 20) % LENGTH(tensors), a = (bits >> 30) % LENGTH(tensors),
               b = (bits >> 40) % LENGTH(tensors);
        berth_scope scope = berth_scope_begin();
        berth_tensor value = berth_remainder(berth_add(tensors[a], tensors[b]), berth_integer(1009));
        wanted[to] = (wanted[a] + wanted[b]) % 1009;
        if (bits >> 62 == 0) {
            berth_assign(tensors[to], value);
        } else if (bits >> 62 == 1) {
            berth_assign(berth_slice_step(tensors[to], 0, length - 1, -1, -1), value);
        } else {
            berth_free(tensors[to]);
            tensors[to] = berth_keep(value);
        }
        if (step % 5 == 0)
            assert_values(berth_sum(tensors[b], 0), (double)(wanted[b] * length));
        assert_ok(berth_scope_end(scope));
    }
    assert_in_range(statistic("evictions.count"), 100, 100000);
    assert_within(100 << 10);
}

static void out_of_memory_says_who_holds_what_and_loses_nothing(void **state)
{
    (void)state;
    open_context("device-limit=4M");
    berth_tensor handed_out = berth_full(BERTH_U8, BERTH_SHAPE(2 * MIB), 1),
                 idle = berth_copy(berth_full(BERTH_U8, BERTH_SHAPE(MIB), 2));
    void *address = berth_address(handed_out, NULL);
    berth_tensor large = berth_empty(BERTH_U8, BERTH_SHAPE(3 * MIB));
    assert_failed(large, BERTH_ERROR_OUT_OF_MEMORY,
                  "no room for 3.0 MiB more. device-limit allows this context 4.0 MiB");
    assert_failed(large, BERTH_ERROR_OUT_OF_MEMORY, "handed out hold 2.0 MiB in 1 tensor; idle tensors hold 1.0 MiB");
    assert_int_equal(statistic("evictions.count"), 0);
    assert_ok(berth_check(berth_empty(BERTH_U8, BERTH_SHAPE(3 * MIB / 2))));
    assert_int_equal(statistic("evictions.count"), 1);
    assert_ptr_equal(berth_address(handed_out, NULL), address);
    assert_values(berth_slice(idle, 0, MIB - 2, MIB), 2, 2);
}

static void buffers_share_the_limit_and_push_tensors_out(void **state)
{
    (void)state;
    open_context("device-limit=4M");
    berth_tensor idle = berth_copy(berth_full(BERTH_U8, BERTH_SHAPE(2 * MIB), 2));
    berth_buffer buffer = berth_allocate(3 * MIB), refused = berth_allocate(2 * MIB), left = berth_allocate(0);
    assert_null(refused.address);
    assert_failed(refused, BERTH_ERROR_OUT_OF_MEMORY, "buffers hold 3.0 MiB");
    assert_wrong(berth_allocate(SIZE_MAX), "overflows");
    berth_tensor inside = berth_wrap(BERTH_I32, BERTH_SHAPE(2), NULL, buffer.address, NULL, NULL);
    assert_ok(berth_assign(inside, NUMBERS(5, 6)));
    assert_values(inside, 5, 6);
    assert_ok(berth_free(inside));
    assert_ok(berth_deallocate(buffer));
    assert_refused(berth_deallocate(buffer), BERTH_ERROR_HANDLE, "buffer was freed");
    assert_values(berth_min(idle, 0), 2);
    assert_ok(berth_release(context));
    assert_failed(left, BERTH_ERROR_HANDLE, "freed");
}

static void a_full_card_takes_back_another_contexts_cache(void **state)
{
    (void)state;
    if (!pretend)
        skip();
    open_context("max-gpus=1 contexts=2");
    berth_context other = berth_acquire(pool, 0);
    assert_ok(berth_bind(other));
    assert_ok(berth_deallocate(berth_allocate(24 * MIB)));
    assert_int_equal(statistic("memory.cached_bytes"), 24 * MIB);
    assert_ok(berth_bind(context));
    assert_ok(berth_check(berth_allocate(24 * MIB)));
    assert_ok(berth_release(other));
}

static void more_than_the_card_has_is_refused(void **state)
{
    (void)state;
    open_context("");
    berth_tensor x = NUMBERS(1), huge = berth_add(berth_zeros(BERTH_F32, BERTH_SHAPE(MIB, MIB)), x);
    assert_refused(berth_compute(huge), BERTH_ERROR_OUT_OF_MEMORY,
                   "no room for 4.0 TiB more. Other programs and contexts hold");
    assert_values(plus(x, 1), 2);
}

static void the_caches_keep_to_their_limits(void **state)
{
    (void)state;
    open_context("device-cache=3M device-cache-block=1M host-cache=1M host-cache-block=256K");
    berth_tensor live[12] = {0};
    for (uint64_t bits = 1, step = 0; step < 400; step++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        size_t place = (bits >> 20) % LENGTH(live);
        berth_shape shape = BERTH_SHAPE((int64_t)(1 + (bits >> 30) % 1500) << (bits >> 50) % 11);
        berth_free(live[place]);
        assert_ok(berth_check(live[place] = place % 2 ? berth_pinned(BERTH_U8, shape) : berth_empty(BERTH_U8, shape)));
        assert_in_range(statistic("memory.cached_bytes"), 0, 3 * MIB);
        assert_in_range(statistic("memory.largest_cached_bytes"), 0, MIB);
        assert_in_range(statistic("pinned.cached_bytes"), 0, MIB);
        assert_in_range(statistic("pinned.largest_cached_bytes"), 0, MIB / 4);
    }
    assert_true(statistic("memory.driver_allocations") < statistic("memory.allocations"));
    for (size_t i = 0; i < LENGTH(live); i++)
        assert_ok(berth_free(live[i]));
    assert_ok(berth_trim());
    assert_int_equal(statistic("memory.held_bytes") + statistic("pinned.held_bytes"), 0);
}

static void large_transfers_arrive_whole_with_any_host_cache(void **state)
{
    static const char *const settings[] = {"", "host-cache=0", "host-cache=16M"};
    static uint32_t sent[3 * MIB + 5], found[LENGTH(sent)];
    for (size_t i = 0; i < LENGTH(settings); i++) {
        open_context(settings[i]);
        for (size_t at = 0; at < LENGTH(sent); at++)
            sent[at] = (uint32_t)(at * 2654435761U + i);
        berth_tensor tensor = berth_from(BERTH_I32, BERTH_SHAPE(LENGTH(sent)), sent);
        assert_ok(berth_read(tensor, BERTH_I32, found, LENGTH(found)));
        assert_int_equal(memcmp(sent, found, sizeof(sent)), 0);
        assert_int_equal(statistic("to_device.bytes"), sizeof(sent));
        assert_int_equal(statistic("to_host.bytes"), sizeof(sent));
        close_context(state);
    }
}

static void pinned_tensors_are_the_hosts_to_read_and_write(void **state)
{
    (void)state;
    open_context("");
    berth_tensor pinned = berth_pinned(BERTH_F32, BERTH_SHAPE(3)), on_card = berth_empty(BERTH_F32, BERTH_SHAPE(3));
    float *numbers = berth_address(pinned, NULL);
    memcpy(numbers, (float[]){1, 2, 3}, 3 * sizeof(float));
    berth_assign(on_card, pinned);
    berth_assign(pinned, plus(on_card, 1));
    assert_int_equal(statistic("waits.count"), 0);
    assert_ok(berth_wait());
    assert_memory_equal(numbers, ((float[]){2, 3, 4}), 3 * sizeof(float));
    assert_int_equal(statistic("to_device.bytes") + statistic("to_host.bytes"), 24);
}

/* The pretend driver puts work off until it is waited for, so a missing order shows. */
static void other_streams_are_kept_in_order(void **state)
{
    (void)state;
    open_context("");
    struct error error;
    cuda_stream stream = NULL;
    assert_true(cuda_open_compute(&cuda, &error));
    assert_done(cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    assert_non_null(berth_context_stream(context));
    berth_tensor lent = plus(NUMBERS(1, 2), 1), copy = berth_empty(BERTH_F32, BERTH_SHAPE(2));
    void *from = berth_address(lent, NULL), *to = berth_address(copy, NULL);
    assert_ok(berth_lend(lent, stream));
    assert_done(cuda.cuMemcpyAsync(to, from, 2 * sizeof(float), stream));
    assert_ok(berth_free(lent));
    for (int i = 0; i < 3; i++)
        assert_values(NUMBERS(7, 7), 7, 7);
    assert_values(copy, 2, 3);

    assert_done(cuda.cuMemsetD8Async(to, 0, sizeof(float), stream));
    assert_ok(berth_follow_stream(stream));
    assert_values(copy, 0, 3);
    assert_done(cuda.cuStreamDestroy_v2(stream));
}

static void a_wrap_larger_than_the_limit_is_used_a_slice_at_a_time(void **state)
{
    (void)state;
    open_context("device-limit=1M");
    static int32_t numbers[MIB];
    berth_tensor all = berth_wrap(BERTH_I32, BERTH_SHAPE(MIB), NULL, numbers, NULL, NULL);
    berth_tensor end = berth_slice(all, 0, MIB - 4, MIB);
    assert_ok(berth_assign(end, berth_add(end, berth_range(BERTH_I32, 4))));
    assert_values(berth_sum(end, 0), 6);
    assert_int_equal(numbers[MIB - 1], 3);
    assert_in_range(statistic("to_device.bytes"), 1, 64);
}

static void a_tensor_of_over_half_the_limit_is_changed_in_slices(void **state)
{
    (void)state;
    open_context("device-limit=1M");
    berth_tensor x = berth_copy(berth_full(BERTH_U8, BERTH_SHAPE(5, MIB / 8), 1)), doubled = berth_add(x, x);
    assert_refused(berth_assign(x, doubled), BERTH_ERROR_OUT_OF_MEMORY, "no room");
    for (int i = 0; i < 5; i++)
        assert_ok(berth_assign(berth_slice(x, 0, i, i + 1), berth_add(berth_slice(x, 0, i, i + 1), berth_integer(i))));
    assert_values(berth_max(x, BERTH_ROWS), 1, 2, 3, 4, 5);
    assert_values(berth_max(doubled, BERTH_ALL), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(twice_the_limit_gives_the_right_result),
        TEST(an_unchanged_tensor_goes_to_the_host_once),
        TEST(random_work_under_a_tight_limit_keeps_every_value),
        TEST(out_of_memory_says_who_holds_what_and_loses_nothing),
        TEST(buffers_share_the_limit_and_push_tensors_out),
        TEST(a_full_card_takes_back_another_contexts_cache),
        TEST(more_than_the_card_has_is_refused),
        TEST(the_caches_keep_to_their_limits),
        TEST(large_transfers_arrive_whole_with_any_host_cache),
        TEST(pinned_tensors_are_the_hosts_to_read_and_write),
        TEST(a_wrap_larger_than_the_limit_is_used_a_slice_at_a_time),
        TEST(a_tensor_of_over_half_the_limit_is_changed_in_slices),
        TEST(other_streams_are_kept_in_order),
    };
    return RUN_ON("gpu", tests);
}
