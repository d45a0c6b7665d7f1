/* Brief operators are held back and sent as graphs, which must never show but in the time taken. */
#include "runtime/pool/context.h"
#include "test_library.h"

enum {
    ROUNDS = 200
};

static void add_in_place(berth_tensor total, double number)
{
    berth_scope scope = berth_scope_begin();
    berth_assign(total, plus(total, number));
    assert_ok(berth_scope_end(scope));
}

/* Three kernels, with other scalars, lengths and addresses in each round. */
static void run_loop(void)
{
    berth_tensor total = NUMBERS(0), counts = berth_range(BERTH_F32, 300);
    double wanted = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        berth_scope scope = berth_scope_begin();
        berth_tensor sum = berth_sum(berth_slice(counts, 0, round % 7, round + 40), BERTH_ROWS);
        berth_compute(sum);
        berth_assign(total, berth_add(total, sum));
        add_in_place(total, round);
        assert_ok(berth_scope_end(scope));
        for (int i = round % 7; i < round + 40; i++)
            wanted += i;
        wanted += round;
    }
    assert_values(total, wanted);
}

static void a_loop_goes_in_graphs_with_each_rounds_arguments(void **state)
{
    (void)state;
    open_context("");
    run_loop();
    assert_in_range(statistic("kernels.in_graphs"), 2 * ROUNDS, 3 * ROUNDS);
}

static void the_setting_turns_graphs_off(void **state)
{
    (void)state;
    open_context("graphs=off");
    run_loop();
    assert_int_equal(statistic("kernels.in_graphs"), 0);
}

static void a_graph_goes_with_its_kernels(void **state)
{
    (void)state;
    open_context("kernel-cache=5");
    for (int i = 0; i < 2; i++) {
        run_loop();
        berth_tensor x = NUMBERS(4);
        berth_tensor (*const others[])(berth_tensor) = {berth_abs, berth_floor, berth_ceil, berth_round, berth_relu};
        for (size_t other = 0; other < LENGTH(others); other++)
            assert_values(others[other](x), 4);
    }
    assert_true(statistic("kernels.in_graphs") > 4 * ROUNDS && statistic("kernels.dropped") > 5);
}

static void more_sequences_than_are_kept_give_the_right_sum(void **state)
{
    (void)state;
    open_context("");
    berth_tensor total = NUMBERS(0);
    double wanted = 0;
    for (unsigned pattern = 0; pattern < 80; pattern++)
        for (int again = 0; again < 4; again++) {
            for (int bit = 0; bit < 7; bit++) {
                bool negates = pattern >> bit & 1;
                assert_ok(berth_assign(total, negates ? berth_negate(total) : plus(total, again)));
                wanted = negates ? -wanted : wanted + again;
            }
            assert_ok(berth_wait());
        }
    assert_values(total, wanted);
    assert_true(statistic("kernels.in_graphs") > 80 * 7);
}

/* As a caller reads it, through the driver and not through the library. */
static float read_in_stream(const void *address, void *stream)
{
    struct error error;
    float value = 0;
    assert_true(cuda_open_compute(&cuda, &error));
    assert_done(cuda.cuMemcpyAsync(&value, address, sizeof(value), stream));
    assert_done(cuda.cuStreamSynchronize(stream));
    return value;
}

static bool holds_work(void)
{
    struct call call = call_begin(__func__);
    bool holds = call.context->device->holds_work;
    assert_ok(call_end(&call));
    return holds;
}

static berth_tensor with_work_held_back(void)
{
    berth_tensor total = NUMBERS(0);
    for (int i = 0; i < 3; i++)
        add_in_place(total, 1);
    assert_true(holds_work());
    return total;
}

static void nothing_is_held_back_from_a_caller_that_has_the_stream(void **state)
{
    (void)state;
    open_context("");
    berth_tensor total = with_work_held_back();
    void *stream = berth_context_stream(context);
    assert_false(holds_work());
    add_in_place(total, 1);
    assert_false(holds_work());
    assert_true(read_in_stream(berth_address(total, NULL), stream) == 4);
}

static void nothing_is_held_back_on_memory_that_the_caller_can_reach(void **state)
{
    (void)state;
    open_context("");
    berth_tensor total = with_work_held_back();
    assert_non_null(berth_address(total, NULL));
    assert_false(holds_work());
    add_in_place(total, 1);
    assert_false(holds_work());
    assert_values(total, 4);

    with_work_held_back();
    assert_non_null(berth_allocate(4).address);
    assert_false(holds_work());

    berth_tensor pinned = berth_pinned(BERTH_F32, BERTH_SHAPE(1));
    assert_ok(berth_assign(pinned, plus(with_work_held_back(), 1)));
    assert_false(holds_work());
    assert_values(pinned, 4);
}

static void a_launch_that_is_lost_fails_all_that_follows(void **state)
{
    (void)state;
    if (!pretend)
        skip();
    open_context("");
    berth_tensor total = with_work_held_back();
    set_fact("fault.cuLaunchKernel", "2");
    assert_refused(berth_wait(), BERTH_ERROR_DRIVER, "queued work was lost");
    set_fact("fault.cuLaunchKernel", "0");
    assert_true(isnan(berth_number(total)));
    assert_refused(berth_release(context), BERTH_ERROR_DRIVER, "queued work was lost");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_loop_goes_in_graphs_with_each_rounds_arguments),
        TEST(the_setting_turns_graphs_off),
        TEST(a_graph_goes_with_its_kernels),
        TEST(more_sequences_than_are_kept_give_the_right_sum),
        TEST(nothing_is_held_back_from_a_caller_that_has_the_stream),
        TEST(nothing_is_held_back_on_memory_that_the_caller_can_reach),
        TEST(a_launch_that_is_lost_fails_all_that_follows),
    };
    return RUN_ON("gpu", tests);
}
