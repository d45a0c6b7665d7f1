/* Failures, scopes and handles: each mistake of a caller's is an error that names it. */
#include "test_library.h"

#include <pthread.h>
#include <sys/wait.h>

static void a_failure_carries_through_an_expression(void **state)
{
    (void)state;
    open_context("");
    berth_tensor a = berth_zeros(BERTH_F32, BERTH_SHAPE(2, 3)), b = berth_zeros(BERTH_F32, BERTH_SHAPE(4));
    berth_tensor result = berth_sum(berth_matmul(berth_tanh(berth_add(a, b)), berth_transpose(a)), BERTH_ALL);
    assert_wrong(berth_slice(a, 5, 0, 1), "no axis 5");
    assert_int_equal(berth_check(result), BERTH_ERROR_ARGUMENT);
    assert_string_equal(berth_last_error(), "berth_add: the shapes [2, 3] and [4] do not broadcast together");
    assert_true(isnan(berth_number(result)));
    assert_int_equal(berth_count(result), -1);
    assert_int_equal(berth_shape_of(result).rank, -1);
    assert_refused(berth_assign(a, result), BERTH_ERROR_ARGUMENT, "berth_add");
    assert_values(berth_sum(a, BERTH_ALL), 0);
}

static void an_old_failure_keeps_its_status(void **state)
{
    (void)state;
    open_context("");
    berth_tensor old = berth_load("/no/such.npy");
    for (int i = 0; i < 300; i++)
        berth_empty(BERTH_F32, BERTH_SHAPE(-1));
    assert_failed(berth_exp(old), BERTH_ERROR_FILE, "failed long ago");
}

static void a_scope_frees_its_tensors_and_reports_its_first_failure(void **state)
{
    (void)state;
    open_context("");
    berth_scope outer = berth_scope_begin(), inner = berth_scope_begin();
    berth_tensor gone = NUMBERS(1, 2), kept = berth_keep(plus(gone, 1)), held = berth_hold(plus(gone, 2));
    berth_reshape(gone, BERTH_SHAPE(3));
    for (int i = 0; i < 300; i++)
        berth_empty(BERTH_F32, BERTH_SHAPE(-1));
    assert_refused(berth_scope_end(inner), BERTH_ERROR_ARGUMENT, "berth_reshape: f32[2] has 2 elements");
    assert_failed(gone, BERTH_ERROR_HANDLE, "freed");
    assert_values(kept, 2, 3);
    berth_scope left_open = berth_scope_begin();
    assert_ok(berth_scope_end(outer));
    assert_refused(berth_scope_end(left_open), BERTH_ERROR_HANDLE, "already ended");
    assert_refused(berth_scope_end(outer), BERTH_ERROR_HANDLE, "already ended");
    assert_failed(kept, BERTH_ERROR_HANDLE, "freed");
    assert_ok(berth_release(context));
    assert_values(held, 3, 4);
    assert_ok(berth_free(held));
    assert_refused(berth_free(held), BERTH_ERROR_HANDLE, "freed");
}

static void a_loop_of_scopes_reaches_a_steady_state(void **state)
{
    (void)state;
    open_context("");
    berth_tensor total = berth_zeros(BERTH_F32, BERTH_SHAPE(1000));
    int64_t used = 0, from_driver = 0;
    for (int turn = 0; turn < 50; turn++) {
        berth_scope scope = berth_scope_begin();
        berth_assign(total, berth_add(total, berth_copy(berth_full(BERTH_F32, BERTH_SHAPE(1000), turn))));
        assert_ok(berth_scope_end(scope));
        if (turn == 2)
            used = statistic("memory.used_bytes"), from_driver = statistic("memory.driver_allocations");
    }
    assert_int_equal(used, 4000);
    assert_int_equal(statistic("memory.used_bytes"), used);
    assert_int_equal(statistic("memory.driver_allocations"), from_driver);
    assert_values(berth_max(total, 0), 49 * 25);
}

static void a_stale_handle_never_stands_for_a_new_tensor(void **state)
{
    (void)state;
    open_context("");
    berth_tensor first = NUMBERS(1);
    assert_ok(berth_free(first));
    berth_tensor second = berth_hold(NUMBERS(2));
    assert_failed(berth_exp(first), BERTH_ERROR_HANDLE, "berth_exp: the tensor was freed");
    close_context(NULL);
    assert_refused(berth_pool_free(pool), BERTH_ERROR_HANDLE, "pool was freed");
    open_context("");
    assert_ok(berth_check(NUMBERS(3)));
    assert_failed(second, BERTH_ERROR_HANDLE, "freed");
    assert_failed(berth_exp((berth_tensor){0}), BERTH_ERROR_HANDLE, "never made");
    assert_failed(berth_exp((berth_tensor){context.id}), BERTH_ERROR_HANDLE, "not a tensor's");
    for (uint64_t bits = 1, i = 0; i < 20000; i++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        assert_int_not_equal(berth_check(berth_exp((berth_tensor){bits})), BERTH_OK);
        assert_int_not_equal(berth_check_id(bits), BERTH_OK);
    }
}

static void impossible_sizes_and_types_are_named(void **state)
{
    (void)state;
    open_context("");
    int64_t huge = (int64_t)1 << 40;
    assert_wrong(berth_empty(BERTH_F32, BERTH_SHAPE(huge, huge)), "overflows");
    assert_wrong(berth_zeros(BERTH_U8, BERTH_SHAPE(0, huge, huge)), "overflows");
    assert_wrong(berth_empty(BERTH_F64, BERTH_SHAPE(INT64_MAX)), "overflows");
    assert_wrong(berth_range(BERTH_I32, -1), "negative");
    assert_wrong(berth_empty(BERTH_F32, (berth_shape){9}), "not 9");
    assert_wrong(berth_empty((berth_type)77, BERTH_SHAPE(1)), "no type 77");
    assert_wrong(berth_cast(berth_scalar(1), (berth_type)-1), "no type -1");
    assert_wrong(berth_normal((berth_type)77, BERTH_SHAPE(1), 0), "no type 77");
    assert_wrong(berth_add(berth_zeros(BERTH_U8, BERTH_SHAPE(huge, 1)), berth_zeros(BERTH_U8, BERTH_SHAPE(huge))),
                 "overflows");
    assert_wrong(berth_full(BERTH_U8, BERTH_SHAPE(1), 300), "300 is not a value of u8");
    assert_wrong(berth_full(BERTH_I64, BERTH_SHAPE(1), 0.5), "0.5 is not a value of i64");
    assert_wrong(berth_uniform(BERTH_I32, BERTH_SHAPE(1), 0), "floating type");
    assert_wrong(berth_from(BERTH_F32, BERTH_SHAPE(1), NULL), "NULL");
    assert_wrong(berth_from(BERTH_DEFAULT, BERTH_SHAPE(1), &huge), "name the type");
    assert_wrong(berth_wrap(BERTH_I64, BERTH_SHAPE(3), (int64_t[]){INT64_MIN}, &huge, NULL, NULL), "overflow");
    assert_wrong(berth_wrap(BERTH_I32, BERTH_SHAPE(1), NULL, (char *)&huge + 1, NULL, NULL), "aligned");
}

static void wrong_shapes_are_named(void **state)
{
    (void)state;
    open_context("");
    berth_tensor a = berth_zeros(BERTH_F32, BERTH_SHAPE(2, 3)),
                 images = berth_zeros(BERTH_F32, BERTH_SHAPE(1, 2, 4, 4));
    float out[6];
    assert_wrong(berth_matmul(a, a), "f32[2, 3] by f32[2, 3]");
    assert_wrong(berth_matmul(berth_range(BERTH_I32, 2), berth_range(BERTH_I32, 2)), "floating");
    assert_wrong(berth_reshape(a, BERTH_SHAPE(4, -1)), "[4, -1]");
    assert_wrong(berth_reshape(a, BERTH_SHAPE(-1, -1)), "[-1, -1]");
    assert_wrong(berth_slice(a, 1, 2, 4), "from 2 to 4 along axis 1");
    assert_wrong(berth_slice_step(a, 1, 0, 2, 0), "step of 0");
    assert_wrong(berth_broadcast(a, BERTH_SHAPE(3)), "does not broadcast");
    assert_wrong(berth_sum(a, 2), "no axis 2");
    assert_wrong(berth_max(berth_slice(a, 0, 0, 0), 0), "no elements");
    assert_wrong(berth_take(a, 1, berth_range(BERTH_I32, 4)), "no place 3 along axis 1");
    assert_wrong(berth_take(a, 0, berth_integer(-1)), "no place -1");
    assert_wrong(berth_join((berth_tensor[]){a, berth_transpose(a)}, 2, 0), "differ in more than axis 0");
    assert_wrong(berth_conv2d(images, a, NULL), "four axes");
    assert_wrong(berth_conv2d(images, berth_zeros(BERTH_F32, BERTH_SHAPE(1, 3, 1, 1)), NULL), "2 channels");
    assert_wrong(berth_conv2d(images, images, BERTH_WINDOW(.dilation = {2, 2})), "does not fit");
    assert_wrong(berth_conv2d(images, images, &(berth_window){0}), "sizeof(berth_window)");
    assert_wrong(berth_max_pool2d(images, NULL), "extent");
    assert_wrong(berth_max_pool2d_gradient(images, images, BERTH_WINDOW(.extent = {2, 2})), "output is [1, 2, 2, 2]");
    assert_refused(berth_read(a, BERTH_F32, out, 5), BERTH_ERROR_ARGUMENT, "6 elements, not 5");
    assert_refused(berth_assign(berth_slice(a, 1, 0, 1), a), BERTH_ERROR_ARGUMENT, "does not fit into f32[2, 1]");
    assert_refused(berth_assign(berth_broadcast(NUMBERS(1), BERTH_SHAPE(2, 3)), a), BERTH_ERROR_ARGUMENT,
                   "more than once");
    assert_true(isnan(berth_number(a)));
    assert_true(isnan(berth_statistic(context, "kernels.")));
}

static void *use_without_a_context(void *tensor)
{
    bool refused = berth_check(berth_exp(*(berth_tensor *)tensor)) == BERTH_ERROR_HANDLE &&
                   strstr(berth_last_error(), "no context");
    return refused && berth_number(*(berth_tensor *)tensor) == 3 ? tensor : NULL;
}

static void another_thread_can_read_and_has_its_own_failures(void **state)
{
    (void)state;
    open_context("");
    berth_tensor tensor = plus(NUMBERS(1), 2);
    berth_scope scope = berth_scope_begin();
    berth_fail(BERTH_ERROR_PROGRAM, "ours, %d", 1);
    pthread_t thread;
    void *returned = NULL;
    assert_int_equal(pthread_create(&thread, NULL, use_without_a_context, &tensor), 0);
    assert_int_equal(pthread_join(thread, &returned), 0);
    assert_ptr_equal(returned, &tensor);
    assert_string_equal(berth_last_error(), "ours, 1");
    assert_ok(berth_scope_end(scope));
}

static berth_status add_many(void *sum)
{
    *(double *)sum = berth_number(berth_sum(berth_full(BERTH_F32, BERTH_SHAPE(MIB), 2), BERTH_ALL));
    return BERTH_OK;
}

static int check_in_child(berth_tensor inherited)
{
    const berth_status found[] = {berth_check(berth_exp(inherited)),   berth_free(inherited), berth_release(context),
                                  berth_check(berth_acquire(pool, 0)), berth_pool_free(pool), berth_wait()};
    for (size_t i = 0; i < LENGTH(found); i++)
        if (found[i] != BERTH_ERROR_FORKED || !strstr(berth_last_error(), "forked"))
            return 1 + (int)i;
    if (on_gpu() && berth_check(new_pool("")) != BERTH_ERROR_FORKED)
        return 10;
    double sum = 0;
    return berth_execute(berth_pool_new("backend=cpu"), add_many, &sum) == BERTH_OK && sum == 2 * MIB ? 0 : 11;
}

static void the_child_of_a_fork_gets_errors_and_can_use_the_cpu(void **state)
{
    (void)state;
#ifdef UNDER_EMULATOR
    if (!on_gpu())
        skip(); /* qemu 7 aborts when the child of a process with threads starts one */
#endif
    open_context("");
    berth_tensor tensor = plus(NUMBERS(1), 2);
    double sum = 0;
    add_many(&sum);
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(check_in_child(tensor));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_values(tensor, 3);
}

static berth_status assign_unchecked(void *recovers)
{
    berth_load("/no/such.npy");
    berth_assign(berth_zeros(BERTH_F32, BERTH_SHAPE(3)), berth_zeros(BERTH_F32, BERTH_SHAPE(4)));
    if (recovers)
        assert_refused(berth_recover(), BERTH_ERROR_FILE, "/no/such.npy");
    berth_scope scope = berth_scope_begin();
    berth_load("/no/such.npy");
    berth_recover();
    return berth_scope_end(scope);
}

static void a_failed_write_is_reported_unless_it_is_recovered_from(void **state)
{
    pool = new_pool("");
    assert_refused(berth_execute(pool, assign_unchecked, NULL), BERTH_ERROR_ARGUMENT,
                   "berth_assign: f32[4] does not fit");
    assert_ok(berth_execute(pool, assign_unchecked, (void *)state));
}

static void keeping_an_outer_tensor_changes_nothing(void **state)
{
    (void)state;
    open_context("");
    berth_tensor argument = NUMBERS(1);
    berth_scope scope = berth_scope_begin();
    berth_keep(argument);
    assert_ok(berth_scope_end(scope));
    assert_values(argument, 1);
    assert_ok(berth_release(context));
    assert_failed(argument, BERTH_ERROR_HANDLE, "freed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_failure_carries_through_an_expression),
        TEST(an_old_failure_keeps_its_status),
        TEST(a_scope_frees_its_tensors_and_reports_its_first_failure),
        TEST(a_loop_of_scopes_reaches_a_steady_state),
        TEST(a_stale_handle_never_stands_for_a_new_tensor),
        TEST(impossible_sizes_and_types_are_named),
        TEST(a_failed_write_is_reported_unless_it_is_recovered_from),
        TEST(keeping_an_outer_tensor_changes_nothing),
        TEST(wrong_shapes_are_named),
        TEST(another_thread_can_read_and_has_its_own_failures),
        TEST(the_child_of_a_fork_gets_errors_and_can_use_the_cpu),
    };
    int failures = RUN_ON("cpu", tests);
    return failures + RUN_ON("gpu", tests);
}
