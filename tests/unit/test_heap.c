/* The heap's invariants under seeded stress, and what it promises of its cache. BERTH_TEST_HEAP_SEEDS gives the number
 * of seeds for each combination of limits. */
#include "test_heap.h"
#include "base/arena.h"
#include "runtime/program.h"

#include <math.h>

#define PAGE (2 * MIB)

static const struct heap_limits defaults = {NONE, GIB, GIB}, pinned_defaults = {NONE, GIB, 256 * MIB};
static const struct source {
    enum memory_kind memory;
    size_t page_size;
} sources[] = {{MEMORY_DEVICE, PAGE}, {MEMORY_DEVICE, 0}, {MEMORY_PINNED, PAGE}};

static uint64_t seed, drawn;

static size_t below(size_t bound)
{
    return random_word(seed, drawn++) % bound;
}

static size_t log_uniform(int from_bits, int to_bits)
{
    return (size_t)exp2(from_bits + (to_bits - from_bits) * ldexp((double)below(GIB), -30));
}

static void give_all(void)
{
    while (fake.live_count)
        give(fake.live_count - 1);
}

/* Any size up to 128 MiB, or one at the edge of a granule, a bin or a page. */
static size_t awkward_size(void)
{
    return below(3) ? log_uniform(below(2) ? 0 : 18, 27) : ((1 + below(4)) << (8 + below(17))) + below(3) - 1;
}

/* The live blocks grow and shrink in number by turns, and the queue lags behind. */
static void stress(int steps)
{
    for (int step = 0; step < steps; step++) {
        bool growing = step / 100 % 3 != 2;
        if (fake.live_count && below(10) < (growing ? 3 : 9)) {
            give(below(fake.live_count));
        } else {
            size_t size = awkward_size(), room = fake.limits.held - fake.held;
            bool fits = size <= room && size <= fake.capacity - fake.held && !fake.failing_call;
            berth_status status = take(size);
            assert_true(status == BERTH_OK ||
                        (!fits && (status == BERTH_ERROR_OUT_OF_MEMORY || status == fake.failure)));
        }
        if (below(8) == 0)
            fake.done += below(fake.queued - fake.done + 1);
        if (below(400) == 0) {
            heap_trim(fake.heap);
            assert_int_equal(checked_counts().cached, 0);
        }
    }
}

static void invariants_hold_under_every_combination_of_limits(void **state)
{
    (void)state;
    static const size_t held[] = {0, MIB, 5 * MIB + 1, 128 * MIB, 700 * MIB + 12345, NONE};
    static const size_t cached[] = {0, 1000, 8 * MIB, 99 * MIB + 1, GIB, NONE};
    static const size_t blocks[] = {0, 100 * KIB, 3 * MIB + 1, 96 * MIB, NONE};
    const char *asked = getenv("BERTH_TEST_HEAP_SEEDS");
    size_t combinations = COUNT(sources) * COUNT(held) * COUNT(cached) * COUNT(blocks);
    for (seed = 0; seed < combinations * (asked ? strtoul(asked, NULL, 10) : 1); seed++) {
        size_t rest = seed;
        const struct source *source = &sources[rest % COUNT(sources)];
        struct heap_limits limits = {held[(rest /= COUNT(sources)) % COUNT(held)]};
        limits.cached = cached[(rest /= COUNT(held)) % COUNT(cached)];
        limits.cached_block = blocks[rest / COUNT(cached) % COUNT(blocks)];
        drawn = 0;
        open_fake(source->memory, source->page_size, limits);
        if (below(4) == 0)
            fake.capacity = 300 * MIB;
        fake.counts_period = log_uniform(0, 9);
        stress(800);
        close_fake();
    }
}

/* Few lengths, so that blocks wait on shelves and are used again, in a cache that is by turns ample and full. */
static void blocks_that_wait_never_overfill_the_cache(void **state)
{
    (void)state;
    static const size_t sizes[] = {100, 7 * KIB, 7 * KIB + 1, 8 * KIB, 8 * KIB + 1, 70 * KIB, 200 * KIB, 1100 * KIB};
    for (seed = 0; seed < 40; seed++) {
        open_fake(MEMORY_DEVICE, 64 * KIB, (struct heap_limits){seed % 2 ? NONE : 16 * MIB, log_uniform(18, 23), NONE});
        for (int round = 0; round < 30; round++) {
            size_t kinds = 1 + below(COUNT(sizes)), wanted = below(150);
            while (fake.live_count > wanted)
                give(below(fake.live_count));
            while (fake.live_count < wanted && take(sizes[below(kinds)]) == BERTH_OK)
                if (below(4) == 0)
                    give(below(fake.live_count));
        }
        give_all();
        assert_int_equal(checked_counts().cached, fake.held);
        close_fake();
    }
}

static void invariants_hold_across_regions(void **state)
{
    (void)state;
    seed = 1;
    open_fake(MEMORY_DEVICE, 4 * KIB, (struct heap_limits){NONE, MIB, NONE});
    for (int round = 0; round < 3; round++) {
        while (fake.used < 30 * MIB)
            assert_ok(take(log_uniform(12, 16)));
        while (fake.live_count > 20)
            give(below(fake.live_count));
    }
    assert_in_range(fake.range_count, 4, 5);
    give_all();
    heap_trim(fake.heap);
    for (size_t i = 0; i < fake.range_count; i++)
        assert_int_equal(fake.ranges[i].size, 0);
    close_fake();
}

static void each_call_made_to_fail_leaks_nothing(void **state)
{
    (void)state;
    static const berth_status failures[] = {BERTH_ERROR_OUT_OF_MEMORY, BERTH_ERROR_DRIVER};
    for (size_t i = 0; i < COUNT(sources) * COUNT(failures); i++) {
        uint64_t call = 0;
        do {
            seed = drawn = 0;
            open_fake(sources[i / 2].memory, sources[i / 2].page_size, (struct heap_limits){GIB, 64 * MIB, NONE});
            fake.failing_call = ++call;
            fake.failure = failures[i % 2];
            stress(120);
            close_fake();
        } while (call <= fake.fallible_calls);
        assert_true(call > 50);
    }
}

static void a_driver_without_addresses_or_pages_still_has_a_cache(void **state)
{
    (void)state;
    for (int addresses = 0; addresses < 2; addresses++) {
        open_fake(MEMORY_DEVICE, PAGE, defaults);
        fake.refuses_pages = addresses;
        fake.refuses_addresses = !addresses;
        for (int i = 0; i < 3; i++) {
            assert_ok(take(5000));
            give(0);
        }
        assert_int_equal(fake.memory_calls, 1);
        stress(500);
        close_fake();
    }
}

static void a_refusal_says_whose_it_was(void **state)
{
    (void)state;
    open_fake(MEMORY_DEVICE, PAGE, (struct heap_limits){1000, NONE, NONE});
    assert_ok(take(900));
    assert_int_equal(take(101), BERTH_ERROR_OUT_OF_MEMORY);
    assert_string_equal(
        berth_last_error(),
        "cannot allocate 101 bytes of device memory: the limit is 1000, and 900 are held for 900 in use");
    assert_ok(take(100));
    close_fake();
    for (size_t i = 0; i < COUNT(sources); i++) {
        open_fake(sources[i].memory, sources[i].page_size, (struct heap_limits){NONE, NONE, NONE});
        assert_int_equal(take(PTRDIFF_MAX), BERTH_ERROR_OUT_OF_MEMORY);
        assert_string_equal(berth_last_error(), "the card is full");
        /* Neither the cache nor rounding stands in the way of the card's last byte. */
        fake.capacity = 7 * MIB + 1;
        assert_ok(take(100));
        give(0);
        assert_ok(take(fake.capacity));
        close_fake();
    }
}

static void a_working_set_within_the_limit_fits(void **state)
{
    (void)state;
    for (seed = 0; seed < 120; seed++) {
        size_t held = log_uniform(10, 33), count = seed % 2 ? 4 : 1 + below(50);
        const struct source *source = &sources[seed % COUNT(sources)];
        open_fake(source->memory, source->page_size, (struct heap_limits){held, GIB, GIB});
        stress(150);
        give_all();
        for (size_t i = 0; i < 3; i++)
            assert_ok(take(held / 4));
        give_all();
        for (size_t i = 0; i < count; i++)
            assert_ok(take(held * 15 / 16 / count));
        close_fake();
    }
}

static void without_a_cache_each_block_has_its_exact_allocation(void **state)
{
    (void)state;
    open_fake(MEMORY_DEVICE, PAGE, (struct heap_limits){NONE, 0, GIB});
    for (int i = 0; i < 50; i++)
        assert_ok(take(awkward_size()));
    assert_int_equal(fake.held, fake.used);
    assert_int_equal(fake.range_count, 50);
    give_all();
    assert_int_equal(fake.held, 0);
    close_fake();
}

static void a_huge_block_is_one_call_and_spares_the_cache(void **state)
{
    (void)state;
    open_fake(MEMORY_DEVICE, PAGE, defaults);
    assert_ok(take(500 * MIB));
    give(0);
    assert_ok(take(20 * GIB + 1));
    give(0);
    assert_int_equal(fake.memory_calls, 3);
    assert_int_equal(checked_counts().cached, 500 * MIB);
    close_fake();
}

static void mapped_memory_is_found_behind_a_shorter_span_in_its_bin(void **state)
{
    (void)state;
    open_fake(MEMORY_DEVICE, PAGE, defaults);
    assert_ok(take(600 * KIB));
    assert_ok(take(PAGE - 600 * KIB - 604 * KIB));
    give(0);
    assert_ok(take(602 * KIB));
    assert_int_equal(fake.memory_calls, 1);
    close_fake();
}

static void the_oldest_piece_goes_first(void **state)
{
    (void)state;
    open_fake(MEMORY_DEVICE, 0, (struct heap_limits){NONE, 12 * MIB, NONE});
    assert_ok(take(8 * MIB));
    assert_ok(take(MIB));
    assert_ok(take(4 * MIB));
    give_all();
    assert_int_equal(checked_counts().cached, 9 * MIB);
    close_fake();
}

/* Says how many rounds of taking and giving the same sizes went to the driver, before ten in a row did not. */
static int rounds_to_settle(const size_t *sizes, size_t count)
{
    size_t others = fake.live_count;
    int round = 0;
    for (int quiet = 0; quiet < 10 && round < 200; round++) {
        uint64_t calls = fake.memory_calls;
        for (size_t i = 0; i < count; i++)
            assert_ok(take(sizes[i]));
        while (fake.live_count > others)
            give(others);
        fake.done = fake.queued;
        quiet = calls == fake.memory_calls ? quiet + 1 : 0;
    }
    return round - 10;
}

static void a_loop_that_fits_the_cache_settles(void **state)
{
    (void)state;
    for (seed = 0; seed < 30; seed++) {
        size_t sizes[100], count = 0;
        for (size_t total = 0; count < COUNT(sizes) && total < 600 * MIB; count++)
            total += sizes[count] = awkward_size();
        open_fake(sources[seed % COUNT(sources)].memory, sources[seed % COUNT(sources)].page_size, defaults);
        assert_in_range(rounds_to_settle(sizes, count), 1, 8);
        close_fake();
    }
}

static void a_loop_settles_in_a_cache_that_is_full_of_other_things(void **state)
{
    (void)state;
    static const size_t sizes[] = {400 * KIB, 4 * MIB, 30 * MIB, 100 * MIB, 512 * MIB};
    for (size_t i = 0; i < COUNT(sizes) * COUNT(sizes); i++) {
        size_t stale = sizes[i / COUNT(sizes)], loop[] = {sizes[i % COUNT(sizes)], 300, 400 * KIB, 3 * MIB};
        open_fake(MEMORY_DEVICE, PAGE, defaults);
        while (fake.used < GIB + stale)
            assert_ok(take(stale));
        give_all();
        /* Each round frees a 32nd of the room that its piece needs, and its pages need a little too. */
        assert_in_range(rounds_to_settle(loop, COUNT(loop)), 0, 40);
        close_fake();
    }
    /* Gaps between live blocks, each too short for the loop. */
    open_fake(MEMORY_DEVICE, PAGE, (struct heap_limits){NONE, 64 * MIB, GIB});
    for (int i = 0; i < 80; i++)
        assert_ok(take(PAGE));
    for (size_t i = 80; i > 0; i -= 2)
        give(i - 2);
    assert_int_equal(rounds_to_settle(&sizes[2], 1), 1);
    close_fake();
}

static void a_pinned_block_that_is_ready_is_preferred(void **state)
{
    (void)state;
    open_fake(MEMORY_PINNED, PAGE, pinned_defaults);
    assert_ok(take(MIB));
    assert_ok(take(MIB + MIB / 8));
    void *ready = fake.live[1].copy.address;
    give(1);
    fake.done = fake.queued;
    give(0);
    assert_ok(take(MIB));
    assert_ptr_equal(fake.live[0].copy.address, ready);
    assert_int_equal(fake.waits, 0);
    close_fake();
}

static void a_host_that_runs_ahead_waits_instead_of_growing(void **state)
{
    (void)state;
    static const struct {
        size_t size, cached, pieces;
    } cases[] = {{4, GIB, 65}, {4 * MIB, GIB, 5}, {200 * MIB, GIB, 2}, {4 * MIB, 9 * MIB, 2}, {4 * MIB, 4 * MIB, 1}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        open_fake(MEMORY_PINNED, PAGE, (struct heap_limits){NONE, cases[i].cached, 256 * MIB});
        for (int round = 0; round < 200; round++) {
            assert_ok(take(cases[i].size));
            give(0);
        }
        assert_int_equal(fake.memory_calls, cases[i].pieces);
        assert_int_equal(fake.waits, 200 - cases[i].pieces);
        close_fake();
    }
}

static void little_is_wasted_on_the_trace(void **state)
{
    (void)state;
    static const struct {
        size_t cached, percent;
    } cases[] = {{GIB, 115}, {8 * MIB, 106}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        seed = drawn = 0;
        open_fake(MEMORY_DEVICE, PAGE, (struct heap_limits){NONE, cases[i].cached, GIB});
        for (int step = 0; step < 20000; step++) {
            if (fake.live_count == 1000)
                give(below(fake.live_count));
            assert_ok(take(log_uniform(8, 24)));
        }
        assert_in_range(fake.peak_held, fake.peak_used, fake.peak_used / 100 * cases[i].percent);
        close_fake();
    }
}

static void counts_add_up_and_restart(void **state)
{
    (void)state;
    open_fake(MEMORY_DEVICE, PAGE, defaults);
    assert_ok(take(10));
    assert_ok(take(20));
    assert_ok(take(2 * GIB));
    give(2);
    struct heap_counts counts = checked_counts();
    assert_true(counts.takes == 3 && counts.gives == 1 && counts.bytes_taken == 2 * GIB + 30);
    assert_true(counts.driver_takes == 2 && counts.driver_gives == 1 && counts.peak_held == 2 * GIB + PAGE);
    heap_restart_counts(fake.heap);
    counts = heap_counts(fake.heap);
    assert_true(counts.held == PAGE && counts.peak_held == PAGE && counts.used == 30 && counts.peak_used == 30);
    assert_true(!counts.takes && !counts.gives && !counts.bytes_taken && !counts.driver_takes && !counts.driver_gives);
    assert_true(counts.driver_seconds == 0);
    close_fake();
    heap_free(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invariants_hold_under_every_combination_of_limits),
        cmocka_unit_test(blocks_that_wait_never_overfill_the_cache),
        cmocka_unit_test(invariants_hold_across_regions),
        cmocka_unit_test(each_call_made_to_fail_leaks_nothing),
        cmocka_unit_test(a_driver_without_addresses_or_pages_still_has_a_cache),
        cmocka_unit_test(a_refusal_says_whose_it_was),
        cmocka_unit_test(a_working_set_within_the_limit_fits),
        cmocka_unit_test(without_a_cache_each_block_has_its_exact_allocation),
        cmocka_unit_test(a_huge_block_is_one_call_and_spares_the_cache),
        cmocka_unit_test(mapped_memory_is_found_behind_a_shorter_span_in_its_bin),
        cmocka_unit_test(the_oldest_piece_goes_first),
        cmocka_unit_test(a_loop_that_fits_the_cache_settles),
        cmocka_unit_test(a_loop_settles_in_a_cache_that_is_full_of_other_things),
        cmocka_unit_test(a_pinned_block_that_is_ready_is_preferred),
        cmocka_unit_test(a_host_that_runs_ahead_waits_instead_of_growing),
        cmocka_unit_test(little_is_wasted_on_the_trace),
        cmocka_unit_test(counts_add_up_and_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
