/* What the tests of libberth's public calls share. Their GPU is whichever driver the loader finds: under ctest the
 * pretend one, with two cards, and under `make test-gpu` a real one. */
#ifndef BERTH_TEST_LIBRARY_H
#define BERTH_TEST_LIBRARY_H

#include "berth.h"
#include "test_pretend.h"

#include <math.h>
#include <stdbool.h>

#define MIB ((int64_t)1 << 20)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static const char *backend = "gpu";
static berth_pool pool;
static berth_context context;

#define assert_failed(handle, status, words) assert_refused(berth_check(handle), status, words)
#define assert_wrong(handle, words) assert_failed(handle, BERTH_ERROR_ARGUMENT, words)

#define NUMBERS(...) berth_from(BERTH_F32, BERTH_SHAPE(LENGTH(((float[]){__VA_ARGS__}))), (float[]){__VA_ARGS__})
#define assert_values(tensor, ...)                                                  \
    do {                                                                            \
        const double wanted_[] = {__VA_ARGS__};                                     \
        double found_[LENGTH(wanted_)];                                             \
        assert_ok(berth_read(tensor, BERTH_F64, found_, LENGTH(wanted_)));          \
        for (size_t i_ = 0; i_ < LENGTH(wanted_); i_++)                             \
            if (found_[i_] != wanted_[i_])                                          \
                fail_msg("element %zu is %g, not %g", i_, found_[i_], wanted_[i_]); \
    } while (0)

static inline bool on_gpu(void)
{
    return strcmp(backend, "gpu") == 0;
}

static inline int64_t statistic(const char *name)
{
    double number = berth_statistic(berth_current(), name);
    if (isnan(number))
        fail_msg("%s", berth_last_error());
    return (int64_t)number;
}

static inline berth_tensor plus(berth_tensor x, double number)
{
    return berth_add(x, berth_scalar(number));
}

static inline berth_pool new_pool(const char *settings)
{
    char all[256];
    snprintf(all, sizeof(all), "backend=%s vendor-libraries=off %s", backend, settings);
    return berth_pool_new(all);
}

static inline void open_context(const char *settings)
{
    pool = new_pool(settings);
    context = berth_acquire(pool, 0);
    assert_ok(berth_bind(context));
}

/* A test's teardown. The pretend driver must have all back, and nothing to complain of. */
static inline int close_context(void **state)
{
    (void)state;
    if (berth_check(context) == BERTH_OK)
        assert_ok(berth_release(context));
    if (berth_check(pool) == BERTH_OK)
        assert_ok(berth_pool_free(pool));
    if (pretend) {
        assert_int_equal(pretend->held().handles, 0);
        assert_int_equal(pretend->complaints(), 0);
    }
    return 0;
}
#define TEST(name) cmocka_unit_test_teardown(name, close_context)

static inline int choose_driver(void **state)
{
    return find_pretend_controls() ? pretend_two_cards(state) : 0;
}

static inline int leave_driver(void **state)
{
    return pretend ? stop_pretending(state) : 0;
}

#define RUN_ON(name, tests) (backend = (name), cmocka_run_group_tests_name(name, tests, choose_driver, leave_driver))

#endif
