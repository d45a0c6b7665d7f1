/* What is computed when: fusing, compiling once, and that waiting to compute never changes a result. */
#include "test_library.h"

static berth_tensor chain(int64_t length, double scalar)
{
    berth_tensor a = berth_copy(berth_zeros(BERTH_F32, BERTH_SHAPE(length)));
    return berth_multiply(berth_tanh(berth_add(berth_multiply(a, a), berth_scalar(scalar))), plus(a, 1));
}

static int64_t kernels_to_compute(berth_tensor tensor)
{
    int64_t before = statistic("kernels.run");
    assert_ok(berth_compute(tensor));
    return statistic("kernels.run") - before;
}

static void a_chain_is_one_kernel_compiled_once(void **state)
{
    (void)state;
    open_context("");
    static const int64_t lengths[] = {1000, 1, 2, 3, 17, 256, 4099, 70001};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        berth_tensor result = chain(lengths[i], 0.25 * (double)i);
        assert_int_equal(kernels_to_compute(result), 1);
        assert_near(berth_number(berth_slice(result, 0, lengths[i] - 1, lengths[i])), tanh(0.25 * (double)i), 1e-6);
    }
    assert_int_equal(statistic("kernels.compiled"), on_gpu());
}

static void reductions_and_row_programs_are_one_kernel(void **state)
{
    (void)state;
    open_context("");
    berth_tensor x = berth_copy(berth_uniform(BERTH_F32, BERTH_SHAPE(5, 7), 1));
    berth_tensor power = berth_exp(berth_subtract(x, berth_max(x, BERTH_ROWS)));
    assert_int_equal(kernels_to_compute(berth_divide(power, berth_sum(power, BERTH_ROWS))), 1);
    assert_int_equal(kernels_to_compute(berth_multiply(berth_layer_norm(x, BERTH_ROWS, 1e-5), x)), 1);
    assert_int_equal(kernels_to_compute(berth_sqrt(berth_mean(berth_multiply(x, x), BERTH_ALL))), 1);
    assert_int_equal(kernels_to_compute(berth_subtract(berth_max(x, BERTH_COLUMNS), berth_min(x, BERTH_COLUMNS))), 1);
    assert_int_equal(kernels_to_compute(berth_subtract(x, berth_mean(x, BERTH_ALL))), 2);
}

static void a_single_long_row_is_one_program(void **state)
{
    (void)state;
    open_context("");
    berth_tensor x = berth_copy(berth_full(BERTH_F32, BERTH_SHAPE(1, 80000), 3));
    assert_ok(berth_compute(x));
    berth_tensor shares = berth_softmax(x, BERTH_ROWS);
    int64_t compiled = statistic("kernels.compiled");
    assert_int_equal(kernels_to_compute(shares), 1);
    assert_int_equal(statistic("kernels.compiled") - compiled, on_gpu());
    assert_near(berth_number(berth_max(shares, BERTH_ALL)), 1.0 / 80000, 1e-11);
}

static void without_codegen_each_operator_runs_by_itself(void **state)
{
    (void)state;
    open_context("codegen=off");
    berth_tensor x = NUMBERS(1, 2), y = berth_sum(berth_abs(plus(berth_multiply(x, x), -3)), BERTH_ALL);
    assert_int_equal(statistic("kernels.run"), 4);
    assert_values(y, 3);
}

static void a_result_that_nobody_wants_is_never_computed(void **state)
{
    (void)state;
    open_context("");
    berth_tensor x = berth_reshape(NUMBERS(1, 2, 3, 4), BERTH_SHAPE(2, 2));
    berth_exp(berth_matmul(x, x));
    assert_ok(berth_wait());
    assert_int_equal(statistic("kernels.run"), 0);
}

static void a_table_of_all_pairs_is_never_stored(void **state)
{
    (void)state;
    open_context("");
    berth_tensor x = berth_reshape(berth_range(BERTH_F32, 300), BERTH_SHAPE(300, 1));
    berth_tensor distance = berth_abs(berth_negate(plus(berth_subtract(x, berth_transpose(x)), 0)));
    assert_values(berth_max(distance, BERTH_ALL), 299);
    assert_values(berth_slice(berth_sum(distance, BERTH_ROWS), 0, 0, 1), 299 * 150);
    assert_in_range(statistic("memory.peak_used_bytes"), 1, 300 * 300);
}

static void a_running_total_lets_its_terms_go(void **state)
{
    (void)state;
    open_context("");
    berth_tensor total = berth_zeros(BERTH_F32, BERTH_SHAPE(1000));
    for (int turn = 1; turn <= 200; turn++) {
        berth_scope scope = berth_scope_begin();
        berth_tensor next = berth_keep(berth_add(total, berth_copy(berth_full(BERTH_F32, BERTH_SHAPE(1000), turn))));
        berth_free(total);
        total = next;
        assert_ok(berth_scope_end(scope));
    }
    assert_values(berth_min(total, 0), 100 * 201);
    assert_in_range(statistic("memory.peak_used_bytes"), 1, 6 * 4000);
    assert_in_range(statistic("kernels.compiled"), 0, 6);
}

static void a_very_long_chain_needs_few_kernels_and_little_stack(void **state)
{
    (void)state;
    open_context("");
    berth_tensor x = NUMBERS(0, 1), one = berth_reshape(NUMBERS(1), BERTH_SHAPE(1, 1)), y = one;
    for (int i = 0; i < 20000; i++)
        x = plus(x, 1);
    for (int i = 0; i < 200; i++)
        y = plus(berth_matmul(y, one), 1);
    assert_values(x, 20000, 20001);
    assert_values(y, 201);
    assert_in_range(statistic("kernels.compiled"), 0, 8);
}

static void a_change_does_not_reach_results_made_before_it(void **state)
{
    (void)state;
    open_context("");
    berth_tensor x = NUMBERS(1, 2, 3, 4), tail = berth_slice(x, 0, 2, 4), square = berth_reshape(x, BERTH_SHAPE(2, 2));
    berth_tensor first = plus(x, 10), product = berth_matmul(square, square);
    assert_ok(berth_assign(x, berth_multiply(x, x)));
    berth_tensor second = plus(tail, 10), third = berth_sum(x, 0);
    assert_ok(berth_assign(tail, berth_scalar(0)));
    berth_tensor fourth = plus(berth_slice(x, 0, 1, 2), 10);
    assert_ok(berth_assign(berth_slice(x, 0, 1, 4), berth_slice(x, 0, 0, 3)));
    assert_values(x, 1, 1, 4, 0);
    assert_values(tail, 4, 0);
    assert_values(first, 11, 12, 13, 14);
    assert_values(product, 7, 10, 15, 22);
    assert_values(second, 19, 26);
    assert_values(third, 30);
    assert_values(fourth, 14);
    assert_ok(berth_assign(square, berth_matmul(berth_transpose(square), square)));
    assert_values(x, 17, 1, 1, 1);
}

static void an_update_in_place_copies_nothing(void **state)
{
    (void)state;
    open_context("");
    berth_tensor x = NUMBERS(1, 2);
    assert_ok(berth_assign(x, plus(berth_multiply(x, x), 1)));
    assert_int_equal(statistic("kernels.run"), 1);
    assert_values(x, 2, 5);
}

static void a_scalar_takes_the_others_type_until_it_is_assigned_to(void **state)
{
    (void)state;
    open_context("precision=half");
    berth_tensor tenth = berth_scalar(0.1), one = berth_full(BERTH_F64, BERTH_SHAPE(1), 1);
    assert_int_equal(berth_type_of(berth_zeros(BERTH_DEFAULT, BERTH_SHAPE(1))), BERTH_F16);
    assert_values(berth_multiply(one, tenth), 0.1);
    assert_values(berth_sum(berth_full(BERTH_DEFAULT, BERTH_SHAPE(100000), 1), BERTH_ALL), 100000);
    assert_ok(berth_assign(tenth, berth_integer(2)));
    assert_values(berth_multiply(one, tenth), 2);
}

static void count_release(void *count)
{
    ++*(int *)count;
}

static void wrapped_host_memory_is_shared_on_every_device(void **state)
{
    (void)state;
    open_context("");
    float numbers[] = {1, 2, 3, 4, 5, 6};
    berth_tensor all = berth_wrap(BERTH_F32, BERTH_SHAPE(6), NULL, numbers, NULL, NULL);
    berth_tensor odd = berth_wrap(BERTH_F32, BERTH_SHAPE(3), (int64_t[]){-2}, &numbers[5], NULL, NULL);
    assert_ok(berth_assign(odd, berth_multiply(odd, NUMBERS(1, 10, 100))));
    assert_ok(berth_wait());
    assert_memory_equal(numbers, ((float[]){1, 200, 3, 40, 5, 6}), sizeof(numbers));
    numbers[0] = 7;
    assert_values(berth_sum(all, 0), 261);

    berth_tensor later = plus(all, 1);
    assert_ok(berth_free(all));
    memset(numbers, 0, sizeof(numbers));
    assert_values(later, 8, 201, 4, 41, 6, 7);
}

static void wrapped_memory_is_released_once_nothing_needs_it(void **state)
{
    (void)state;
    open_context("");
    int32_t numbers[] = {1, 2};
    int released = 0;
    berth_tensor wrapped = berth_wrap(BERTH_I32, BERTH_SHAPE(2), NULL, numbers, count_release, &released);
    berth_tensor sum = berth_sum(wrapped, 0);
    assert_wrong(berth_wrap(BERTH_I32, BERTH_SHAPE(-2), NULL, numbers, count_release, &released), "negative");
    assert_ok(berth_free(wrapped));
    assert_int_equal(released, 0);
    assert_values(sum, 3);
    assert_int_equal(released, 1);
}

static void an_address_stays_good_through_assignments(void **state)
{
    (void)state;
    open_context("");
    berth_tensor x = plus(NUMBERS(1, 2, 3, 4), 0), before = plus(x, 0);
    float *address = berth_address(x, NULL);
    berth_tensor alias = berth_wrap(BERTH_F32, BERTH_SHAPE(2), NULL, address + 2, NULL, NULL);
    assert_ok(berth_assign(alias, berth_scalar(9)));
    assert_ok(berth_assign(x, plus(x, 1)));
    assert_ptr_equal(berth_address(x, NULL), address);
    assert_values(alias, 10, 10);
    assert_values(before, 1, 2, 3, 4);
    int64_t stride = 0;
    berth_tensor backwards = berth_slice_step(x, 0, 3, -1, -2);
    assert_null(berth_address(backwards, NULL));
    assert_ptr_equal(berth_address(backwards, &stride), address + 3);
    assert_int_equal(stride, -2);
}

/* Each number of steps is another program. */
static berth_status negate_often(void *steps)
{
    berth_tensor x = NUMBERS(1, 2);
    for (int i = 0; i < *(int *)steps; i++)
        x = berth_negate(x);
    berth_status status = berth_compute(x);
    *(int *)steps = (int)statistic("kernels.kept");
    return status;
}

static void the_cache_of_kernels_has_a_bound(void **state)
{
    (void)state;
    open_context("kernel-cache=3");
    static const int order[] = {1, 2, 3, 1, 4, 1, 2};
    for (size_t i = 0; i < LENGTH(order); i++)
        assert_ok(negate_often(&(int){order[i]}));
    assert_int_equal(statistic("kernels.kept"), 3);
    assert_int_equal(statistic("kernels.compiled"), 5);
    assert_int_equal(statistic("kernels.dropped"), 2);
}

static void kernels_that_go_unused_are_dropped(void **state)
{
    (void)state;
    pool = new_pool("");
    assert_ok(berth_execute(pool, negate_often, &(int){1}));
    for (int turn = 1; turn <= 9; turn++) {
        int kept = 2;
        assert_ok(berth_execute(pool, negate_often, &kept));
        assert_int_equal(kept, turn <= 8 ? 2 : 1);
    }
}

static void operators_on_scalars_give_scalars(void **state)
{
    (void)state;
    open_context("precision=half");
    berth_tensor one = berth_full(BERTH_F64, BERTH_SHAPE(1), 1), tenth = berth_scalar(0.1), seven = berth_integer(-7);
    assert_values(berth_multiply(one, berth_sqrt(berth_scalar(2e12))), sqrt(2e12));
    assert_values(berth_multiply(one, berth_divide(berth_negate(tenth), seven)), 0.1 / 7);
    assert_int_equal(berth_type_of(berth_multiply(berth_cast(one, BERTH_BF16), berth_exp(tenth))), BERTH_BF16);
    assert_values(berth_quotient(seven, berth_integer(2)), -4);
    assert_values(berth_remainder(seven, berth_integer(2)), 1);
    assert_values(berth_quotient(berth_integer(INT64_MIN), berth_integer(-1)), -0x1p63);
    assert_int_equal(berth_type_of(berth_add(berth_cast(one, BERTH_U8), berth_abs(seven))), BERTH_U8);
    assert_wrong(berth_quotient(tenth, seven), "takes integers");
    assert_ok(berth_check(berth_broadcast(tenth, BERTH_SHAPE(2))));
    assert_values(berth_multiply(one, tenth), 0.1);
    assert_refused(berth_assign(berth_cast(one, BERTH_U8), berth_integer(300)), BERTH_ERROR_ARGUMENT, "range of u8");
}

static void waiting_frees_the_callers_memory_for_change(void **state)
{
    (void)state;
    open_context("");
    static float own;
    berth_tensor pinned = berth_pinned(BERTH_F32, BERTH_NO_AXES), results[3];
    berth_tensor wrapped = berth_wrap(BERTH_F32, BERTH_NO_AXES, NULL, &own, NULL, NULL);
    float *number = berth_address(pinned, NULL);
    for (int i = 0; i < 3; i++) {
        own = *number = (float)i;
        results[i] = plus(berth_multiply(pinned, wrapped), 1);
        assert_ok(berth_wait());
    }
    for (int i = 0; i < 3; i++)
        assert_values(results[i], i * i + 1);
}

static void waiting_after_a_fused_chain_copies_nothing(void **state)
{
    (void)state;
    open_context("");
    static float numbers[] = {1, 2, 3, 4};
    berth_tensor x = berth_wrap(BERTH_F32, BERTH_SHAPE(2, 2), NULL, numbers, NULL, NULL), y = berth_copy(x);
    assert_ok(berth_compute(berth_abs(plus(berth_multiply(x, x), 1))));
    assert_ok(berth_assign(y, berth_matmul(x, x)));
    int64_t before = statistic("memory.allocations");
    assert_ok(berth_wait());
    assert_int_equal(statistic("memory.allocations"), before);
    assert_int_equal(statistic("kernels.run"), 3);
}

/* Its odd rows start and end within lines of the cache, and two threads share some of those. */
static void a_result_too_large_for_the_caches_is_whole(void **state)
{
    enum {
        ROWS = 8501,
        COLUMNS = 1001
    };
    (void)state;
    open_context("threads=2");
    berth_tensor x = berth_copy(berth_uniform(BERTH_F64, BERTH_SHAPE(COLUMNS), 1)),
                 y = berth_copy(berth_uniform(BERTH_F64, BERTH_SHAPE(ROWS, 1), 2));
    berth_tensor sums = berth_add(x, y);
    assert_ok(berth_compute(sums));
    assert_values(berth_max(berth_abs(berth_subtract(sums, berth_add(x, y))), BERTH_ALL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_chain_is_one_kernel_compiled_once),
        TEST(reductions_and_row_programs_are_one_kernel),
        TEST(a_single_long_row_is_one_program),
        TEST(without_codegen_each_operator_runs_by_itself),
        TEST(a_result_that_nobody_wants_is_never_computed),
        TEST(a_table_of_all_pairs_is_never_stored),
        TEST(a_running_total_lets_its_terms_go),
        TEST(a_very_long_chain_needs_few_kernels_and_little_stack),
        TEST(a_change_does_not_reach_results_made_before_it),
        TEST(operators_on_scalars_give_scalars),
        TEST(waiting_frees_the_callers_memory_for_change),
        TEST(waiting_after_a_fused_chain_copies_nothing),
        TEST(an_update_in_place_copies_nothing),
        TEST(a_scalar_takes_the_others_type_until_it_is_assigned_to),
        TEST(wrapped_host_memory_is_shared_on_every_device),
        TEST(wrapped_memory_is_released_once_nothing_needs_it),
        TEST(an_address_stays_good_through_assignments),
    };
    const struct CMUnitTest compiling[] = {TEST(the_cache_of_kernels_has_a_bound),
                                           TEST(kernels_that_go_unused_are_dropped)};
    const struct CMUnitTest large[] = {TEST(a_result_too_large_for_the_caches_is_whole)};
    int failures = RUN_ON("cpu", tests);
    failures += RUN_ON("cpu", large);
    failures += RUN_ON("gpu", tests);
    return failures + RUN_ON("gpu", compiling);
}
