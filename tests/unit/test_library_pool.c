/* Pools, berth_execute and teams, on many threads. CI runs these under the thread sanitizer too. */
#include "base/clock.h"
#include "runtime/pool/context.h"
#include "test_library.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

static int devices(void)
{
    berth_pool all = new_pool("");
    int count = berth_pool_size(all);
    assert_ok(berth_pool_free(all));
    return count;
}

static void wrong_settings_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"precison=half", "did you mean 'precision'"},
        {"precision=hlaf", "did you mean 'half'"},
        {"partition=gpu", "unknown key 'partition'"},
        {"device-limit=lots", "not a size"},
        {"devices=0,x", "neither all nor a list"},
        {"devices=0,0", "twice"},
        {"devices=0-99999999999", "no GPU 99999999999"},
        {"max-gpus=0", "whole number above 0"},
        {"contexts=9999", "more than 512"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_failed(new_pool(cases[i][0]), BERTH_ERROR_SETTING, cases[i][1]);
    assert_failed(berth_pool_new("fast"), BERTH_ERROR_SETTING, "expected name=value, found 'fast'");
    setenv("BERTH_STATS_TOP", "many", 1);
    assert_refused(berth_bind(berth_acquire(new_pool(""), 0)), BERTH_ERROR_SETTING, "BERTH_STATS_TOP");
    assert_failed(berth_zeros(BERTH_F32, BERTH_SHAPE(1)), BERTH_ERROR_SETTING, "BERTH_STATS_TOP");
    unsetenv("BERTH_STATS_TOP");
}

static void the_programs_settings_beat_the_variables(void **state)
{
    setenv("BERTH_PRECISION", "double", 1);
    open_context("");
    assert_int_equal(berth_type_of(berth_scalar(1)), BERTH_F64);
    close_context(state);
    open_context("device-limit = 1.5 GB;\nPrecision=HALF");
    assert_int_equal(berth_type_of(berth_scalar(1)), BERTH_F16);
    unsetenv("BERTH_PRECISION");
}

static void devices_and_max_gpus_choose_the_cards(void **state)
{
    if (!pretend || !on_gpu())
        skip();
    static const struct {
        const char *settings;
        int size, first;
    } cases[] = {{"", 2, 0},
                 {"max-gpus=-1", 2, 0},
                 {"max-gpus=1", 1, 0},
                 {"max-gpus=5", 2, 0},
                 {"devices=1", 1, 1},
                 {"devices=1,0 max-gpus=1", 1, 1},
                 {"devices=0-1 contexts=3", 6, 0}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        open_context(cases[i].settings);
        assert_int_equal(berth_pool_size(pool), cases[i].size);
        assert_int_equal(berth_context_gpu(context), cases[i].first);
        close_context(state);
    }
    assert_failed(new_pool("devices=2"), BERTH_ERROR_NO_DEVICE, "names GPU 2, but this process sees 2");
}

static void busy_is_told_from_absent_and_a_second_release_is_refused(void **state)
{
    (void)state;
    open_context("max-gpus=1");
    assert_failed(berth_acquire(pool, 0), BERTH_ERROR_BUSY, "busy");
    double started = clock_seconds();
    assert_failed(berth_acquire(pool, 0.05), BERTH_ERROR_BUSY, "busy");
    assert_true(clock_seconds() - started >= 0.05);
    assert_refused(berth_pool_free(pool), BERTH_ERROR_BUSY, "still acquired");
    berth_context first = context;
    assert_ok(berth_release(first));
    assert_failed(berth_scalar(1), BERTH_ERROR_HANDLE, "released");
    context = berth_acquire(pool, 0);
    assert_refused(berth_release(first), BERTH_ERROR_HANDLE, "already released");
    assert_failed(berth_acquire(pool, 0), BERTH_ERROR_BUSY, "busy");
    assert_ok(berth_bind(context));
    assert_values(NUMBERS(4), 4);
}

static berth_status make_two_and_fail(void *tensors)
{
    berth_tensor *made = tensors;
    made[0] = NUMBERS(1);
    made[1] = berth_keep(plus(made[0], 1));
    berth_scope_begin();
    assert_refused(berth_release(berth_current()), BERTH_ERROR_ARGUMENT, "berth_execute releases");
    assert_refused(berth_execute(pool, make_two_and_fail, tensors), BERTH_ERROR_BUSY, "would never end");
    return berth_fail(BERTH_ERROR_PROGRAM, "no luck");
}

static berth_status fail_silently(void *unused)
{
    (void)unused;
    return BERTH_ERROR_FILE;
}

static void execute_tidies_up_after_a_failure(void **state)
{
    (void)state;
    berth_tensor made[2] = {0};
    pool = new_pool("max-gpus=1");
    assert_int_equal(berth_execute(pool, make_two_and_fail, made), BERTH_ERROR_PROGRAM);
    assert_string_equal(berth_last_error(), "no luck");
    assert_refused(berth_execute(pool, fail_silently, NULL), BERTH_ERROR_FILE, "the work returned 10");
    assert_refused(berth_execute(pool, NULL, NULL), BERTH_ERROR_ARGUMENT, "NULL");
    assert_failed(made[0], BERTH_ERROR_HANDLE, "freed");
    assert_values(made[1], 2);
    assert_ok(berth_free(made[1]));
    assert_ok(berth_bind(context = berth_acquire(pool, 0)));
    assert_int_equal(statistic("memory.used_bytes"), 0);
}

static atomic_int inside, overfull, wrong, next_turn;
static berth_tensor shared;

static berth_status crowded_work(void *number)
{
    overfull += ++inside > berth_pool_size(pool);
    berth_tensor own = berth_full(BERTH_F32, BERTH_SHAPE(100), *(int *)number);
    wrong += berth_number(berth_sum(berth_add(own, berth_fetch(shared)), 0)) != 100 * (*(int *)number + 5);
    inside--;
    return *(int *)number % 3 ? BERTH_OK : berth_check(berth_reshape(own, BERTH_SHAPE(7)));
}

static void *crowd(void *unused)
{
    for (int turn = 0; turn < 25; turn++) {
        int number = next_turn++;
        wrong += berth_execute(pool, crowded_work, &number) != (number % 3 ? BERTH_OK : BERTH_ERROR_ARGUMENT);
        berth_context tried = berth_acquire(pool, turn % 2 ? 0 : 1e-4);
        berth_status released = berth_release(tried);
        wrong += (released != BERTH_OK && released != BERTH_ERROR_BUSY) || berth_release(tried) == BERTH_OK;
        wrong += berth_number(shared) != 5;
    }
    return unused;
}

static void many_threads_share_few_contexts(void **state)
{
    (void)state;
    pthread_t threads[8];
    open_context("contexts=2 stats-top=0");
    shared = berth_hold(plus(NUMBERS(2), 3));
    assert_ok(berth_release(context));
    for (size_t i = 0; i < LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, crowd, NULL), 0);
    for (size_t i = 0; i < LENGTH(threads); i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(overfull, 0);
    assert_int_equal(wrong, 0);
}

static void *wait_then_hold(void *got)
{
    *(berth_context *)got = berth_acquire(pool, BERTH_FOREVER);
    return NULL;
}

static void a_waiter_is_served_before_a_newcomer(void **state)
{
    (void)state;
    pthread_t thread;
    berth_context got = {0};
    open_context("max-gpus=1");
    assert_int_equal(pthread_create(&thread, NULL, wait_then_hold, &got), 0);
    while (berth_check(berth_acquire(pool, 0)) == BERTH_ERROR_BUSY && !strstr(berth_last_error(), "1 waiting"))
        clock_sleep(1e-3);
    assert_ok(berth_release(context));
    assert_failed(berth_acquire(pool, 0), BERTH_ERROR_BUSY, "busy");
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_ok(berth_check(context = got));
}

static berth_status sum_in_team(void *results)
{
    int rank = berth_team_rank(), size = berth_team_size();
    static const int64_t lengths[] = {1001, 0, 1, 2};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        berth_tensor range = berth_range(BERTH_I64, lengths[i]);
        berth_tensor sum = berth_team_sum(berth_multiply(range, berth_integer(rank + 1)));
        berth_tensor wanted = berth_multiply(range, berth_integer(size * (size + 1) / 2));
        wrong += berth_number(berth_sum(berth_not_equal(sum, wanted), 0)) != 0;
    }
    berth_tensor noise = berth_transpose(berth_uniform(BERTH_F16, BERTH_SHAPE(5, 10), (uint64_t)rank));
    return berth_read(berth_team_sum(noise), BERTH_F32, ((float(*)[50])results)[rank], 50);
}

static void a_team_sums_to_the_same_bits(void **state)
{
    (void)state;
    float results[6][50];
    pool = new_pool("contexts=3 max-gpus=2");
    assert_ok(berth_execute_all(pool, sum_in_team, results));
    assert_int_equal(wrong, 0);
    int size = berth_pool_size(pool);
    assert_ok(berth_bind(context = berth_acquire(pool, 0)));
    berth_tensor sum = berth_zeros(BERTH_F32, BERTH_SHAPE(10, 5));
    for (int rank = 0; rank < size; rank++)
        sum = berth_add(sum, berth_transpose(berth_uniform(BERTH_F16, BERTH_SHAPE(5, 10), (uint64_t)rank)));
    float wanted[50];
    assert_ok(berth_read(berth_team_sum(berth_cast(sum, BERTH_F16)), BERTH_F32, wanted, 50));
    for (int rank = 0; rank < size; rank++)
        assert_memory_equal(results[rank], wanted, sizeof(wanted));
}

enum trouble {
    LEAVES,
    BRINGS_A_FAILURE,
    HAS_ANOTHER_SHAPE
};

static berth_status trouble_the_team(void *trouble)
{
    bool is_odd_one = berth_team_rank() == 1;
    enum trouble kind = *(enum trouble *)trouble;
    if (is_odd_one && kind == LEAVES)
        return berth_fail(BERTH_ERROR_FILE, "member 1 has no data");
    return berth_check(berth_team_sum(berth_range(BERTH_F32, !is_odd_one ? 4 : kind == BRINGS_A_FAILURE ? -1 : 5)));
}

static void one_members_failure_ends_the_team_with_its_cause(void **state)
{
    (void)state;
    pool = new_pool("contexts=3");
    for (int turn = 0; turn < 10; turn++) {
        assert_refused(berth_execute_all(pool, trouble_the_team, &(enum trouble){LEAVES}), BERTH_ERROR_FILE, "no data");
        assert_refused(berth_execute_all(pool, trouble_the_team, &(enum trouble){BRINGS_A_FAILURE}),
                       BERTH_ERROR_ARGUMENT, "berth_range");
        assert_refused(berth_execute_all(pool, trouble_the_team, &(enum trouble){HAS_ANOTHER_SHAPE}),
                       BERTH_ERROR_ARGUMENT, "f32[5]");
    }
}

static void tensors_are_fetched_between_contexts_and_back_ends(void **state)
{
    (void)state;
    open_context(devices() > 1 ? "" : "contexts=2");
    berth_pool host_pool = berth_pool_new("backend=cpu");
    berth_context second = berth_acquire(pool, 0), host = berth_acquire(host_pool, 0);
    berth_tensor tensor = berth_transpose(berth_reshape(NUMBERS(1, 2, 3, 4), BERTH_SHAPE(2, 2)));
    const berth_context stops[] = {second, host, context, second};
    for (size_t i = 0; i < LENGTH(stops); i++) {
        assert_ok(berth_bind(stops[i]));
        assert_failed(berth_exp(tensor), BERTH_ERROR_HANDLE, "berth_fetch copies it over");
        tensor = plus(berth_fetch(tensor), 1);
    }
    assert_values(tensor, 5, 7, 6, 8);
    assert_ok(berth_release(second));
    assert_ok(berth_release(host));
    assert_ok(berth_pool_free(host_pool));
}

static berth_status write_own_column(void *numbers)
{
    int rank = berth_team_rank();
    berth_tensor all = berth_wrap(BERTH_I64, BERTH_SHAPE(500, berth_team_size()), NULL, numbers, NULL, NULL);
    berth_tensor large = berth_team_sum(berth_full(BERTH_U8, BERTH_NO_AXES, 200));
    return berth_assign(berth_slice(all, 1, rank, rank + 1), berth_add(large, berth_integer(rank)));
}

static void a_team_writes_its_own_columns_of_one_array(void **state)
{
    (void)state;
    static int64_t numbers[500][3];
    pool = new_pool("contexts=3 max-gpus=1");
    for (int turn = 0; turn < 10; turn++) {
        memset(numbers, 0, sizeof(numbers));
        assert_ok(berth_execute_all(pool, write_own_column, numbers));
        for (int i = 0; i < 1500; i++)
            assert_int_equal(numbers[i / 3][i % 3], 600 + i % 3);
    }
}

static void a_thread_does_not_wait_for_its_own_context(void **state)
{
    (void)state;
    open_context("max-gpus=1");
    assert_refused(berth_execute(pool, fail_silently, NULL), BERTH_ERROR_BUSY, "would never end");
    assert_failed(berth_acquire(pool, BERTH_FOREVER), BERTH_ERROR_BUSY, "would never end");
}

static atomic_bool mask_is_full;

/* Takes the place of the C library's, so that a small machine can pass for a large one. */
int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpuset)
{
    memset(cpuset, mask_is_full ? 0xFF : 0, size);
    return mask_is_full || syscall(SYS_sched_getaffinity, pid, size, cpuset) > 0 ? 0 : -1;
}

static int threads_of_a_context(const char *settings)
{
    open_context(settings);
    struct call call = call_begin(__func__);
    int threads = call_ok(&call) ? call.context->device->processors : -1;
    assert_ok(call_end(&call));
    close_context(NULL);
    return threads;
}

static void contexts_share_the_threads_that_are_allowed(void **state)
{
    (void)state;
    mask_is_full = true;
    setenv("OMP_NUM_THREADS", "8", 1);
    int alone = threads_of_a_context("backend=cpu threads=all");
    assert_in_range(alone, 1, 8);
    assert_int_equal(threads_of_a_context("backend=cpu threads=all contexts=2"), alone > 1 ? alone / 2 : 1);
    assert_int_equal(threads_of_a_context("backend=cpu threads=30 contexts=3"), 10);
    unsetenv("OMP_NUM_THREADS");
    mask_is_full = false;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(wrong_settings_are_named),
        TEST(the_programs_settings_beat_the_variables),
        TEST(devices_and_max_gpus_choose_the_cards),
        TEST(contexts_share_the_threads_that_are_allowed),
        TEST(busy_is_told_from_absent_and_a_second_release_is_refused),
        TEST(execute_tidies_up_after_a_failure),
        TEST(many_threads_share_few_contexts),
        TEST(a_waiter_is_served_before_a_newcomer),
        TEST(a_team_writes_its_own_columns_of_one_array),
        TEST(a_thread_does_not_wait_for_its_own_context),
        TEST(a_team_sums_to_the_same_bits),
        TEST(one_members_failure_ends_the_team_with_its_cause),
        TEST(tensors_are_fetched_between_contexts_and_back_ends),
    };
    int failures = RUN_ON("cpu", tests);
    return failures + RUN_ON("gpu", tests);
}
