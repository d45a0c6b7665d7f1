/* Makes each driver call fail in turn, under small programs that between them use every kind of public call.
 *
 * A run must fail with a message or give the right values. After running out of memory the same pool must work
 * again. In the end the driver must hold nothing, and have seen no misuse.
 */
#include "test_pretend.h"

#include <berth.h>
#include <math.h>
#include <stdatomic.h>

enum {
    MOST_VALUES = 64,
    LASTING_FAULT = 719,
};

static atomic_int wrong_values;

/* A failure is left for the scope to report. */
static void expect_values(berth_tensor tensor, const double *wanted, int count)
{
    double found[MOST_VALUES];
    if (berth_read(tensor, BERTH_F64, found, count) != BERTH_OK)
        return;
    for (int i = 0; i < count; i++)
        wrong_values += !(fabs(found[i] - wanted[i]) <= 1e-5 * fabs(wanted[i]));
}

#define EXPECT(tensor, ...) \
    expect_values(tensor, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static berth_tensor counting(berth_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.lengths[axis];
    float values[MOST_VALUES];
    for (int i = 0; i < count; i++)
        values[i] = (float)i;
    return berth_from(BERTH_F32, shape, values);
}

static void transfer(void)
{
    float own[] = {5, 6, 7};
    berth_tensor wrapped = berth_wrap(BERTH_F32, BERTH_SHAPE(3), NULL, own, NULL, NULL);
    berth_tensor pinned = berth_pinned(BERTH_F32, BERTH_SHAPE(3)), tensor = counting(BERTH_SHAPE(3));
    if (berth_assign(pinned, tensor) == BERTH_OK && berth_assign(tensor, wrapped) == BERTH_OK &&
        berth_assign(wrapped, pinned) == BERTH_OK) {
        EXPECT(tensor, 5, 6, 7);
        EXPECT(wrapped, 0, 1, 2);
    }
    berth_free(wrapped);
    berth_trim();
}

static void share_with_a_stream(void)
{
    berth_tensor tensor = counting(BERTH_SHAPE(2));
    berth_follow_stream(NULL);
    berth_lend(tensor, NULL);
    void *address = berth_address(tensor, NULL);
    if (address)
        EXPECT(berth_wrap(BERTH_F32, BERTH_SHAPE(2), NULL, address, NULL, NULL), 0, 1);
}

static void fuse(void)
{
    berth_tensor x = counting(BERTH_SHAPE(2, 2));
    EXPECT(berth_add(berth_multiply(x, x), berth_scalar(1)), 1, 2, 5, 10);
    EXPECT(berth_sum(x, BERTH_COLUMNS), 2, 4);
    EXPECT(berth_subtract(x, berth_max(x, BERTH_ROWS)), -1, 0, -1, 0);
}

/* Often enough for a graph to be made, and then changed. */
static void repeat(void)
{
    berth_tensor x = counting(BERTH_SHAPE(2));
    for (int round = 0; round < 5; round++) {
        berth_tensor sum = berth_add(x, berth_scalar(round));
        berth_compute(sum);
        EXPECT(berth_negate(sum), -round, -round - 1);
    }
    wrong_values += !pretend->failed_call() && !(berth_statistic(berth_current(), "kernels.in_graphs") > 0);
}

static void take_places(void)
{
    berth_tensor places = berth_from(BERTH_I32, BERTH_SHAPE(2), (int32_t[]){3, 1});
    EXPECT(berth_take(counting(BERTH_SHAPE(4)), 0, places), 3, 1);
}

static void multiply(void)
{
    EXPECT(berth_matmul(counting(BERTH_SHAPE(2, 3)), counting(BERTH_SHAPE(3, 2))), 10, 13, 28, 40);
}

static void convolve_and_pool(void)
{
    berth_tensor images = counting(BERTH_SHAPE(1, 1, 3, 3));
    berth_tensor features = berth_conv2d(images, counting(BERTH_SHAPE(1, 1, 2, 2)), NULL);
    EXPECT(features, 19, 25, 37, 43);
    EXPECT(berth_max_pool2d(features, BERTH_WINDOW(.extent = {2, 2})), 43);
}

/* Three tensors, of which the limit holds two. */
static void evict(void)
{
    enum {
        COUNT = 200 << 10
    };
    static float values[COUNT];
    berth_tensor tensors[3];
    for (int i = 0; i < 3; i++) {
        values[COUNT - 1] = (float)i + 1;
        tensors[i] = berth_from(BERTH_F32, BERTH_SHAPE(COUNT), values);
    }
    for (int i = 0; i < 3; i++)
        EXPECT(berth_add(berth_slice(tensors[i], 0, COUNT - 1, COUNT), berth_scalar(1)), i + 2);
    double returned = berth_statistic(berth_current(), "evictions.returned");
    wrong_values += !pretend->failed_call() && !(returned > 0);
}

static void launch_own_kernel(void)
{
    static const char text[] = ".version 6.0\n.target sm_52\n.address_size 64\n"
                               ".entry store(.param .u64 to, .param .f32 value) {\n"
                               ".reg .b64 %to; .reg .f32 %value; ld.param.u64 %to, [to];\n"
                               "ld.param.f32 %value, [value]; st.f32 [%to+4], %value; }\n";
    berth_tensor tensor = counting(BERTH_SHAPE(3));
    berth_argument arguments[] = {BERTH_OUT(tensor), BERTH_VALUE(float, 9)};
    berth_kernel kernel = berth_kernel_new(text, strlen(text), "store");
    if (berth_launch(kernel, (berth_grid){.blocks = {1}, .threads = {1}}, arguments, 2) == BERTH_OK)
        EXPECT(tensor, 0, 9, 2);
}

static void keep_statistics(void)
{
    EXPECT(berth_negate(counting(BERTH_SHAPE(2))), 0, -1);
    free(berth_statistics(berth_current(), BERTH_JSON));
}

static void sum_in_a_team(void)
{
    EXPECT(berth_team_sum(berth_from(BERTH_F32, BERTH_SHAPE(2), (float[]){1, (float)berth_team_rank()})), 2, 1);
}

struct program {
    const char *name;
    void (*steps)(void);
    const char *settings;
    berth_status (*execute)(berth_pool pool, berth_work work, void *user);
    bool without_mapping;
    bool fails_while_opening; /* opening a card is the same for all, so most leave it alone */
};

static berth_status in_scope(void *program)
{
    berth_scope scope = berth_scope_begin();
    ((const struct program *)program)->steps();
    return berth_scope_end(scope);
}

static berth_tensor on_other_card;

static void fetch(void)
{
    EXPECT(berth_fetch(on_other_card), 0, 1, 2);
}

static berth_status execute_beside_another(berth_pool pool, berth_work work, void *user)
{
    berth_context other = berth_acquire(pool, 0);
    berth_status status = berth_bind(other);
    if (status == BERTH_OK) {
        on_other_card = counting(BERTH_SHAPE(3));
        status = berth_execute(pool, work, user);
    }
    berth_status released = berth_release(other);
    return status != BERTH_OK ? status : released;
}

static const struct program programs[] = {
    {"transfers", transfer, "", berth_execute, .fails_while_opening = true},
    {"transfers without mapping", transfer, "", berth_execute, true},
    {"another stream", share_with_a_stream, "", berth_execute},
    {"fused operators", fuse, "kernel-cache=2", berth_execute},
    {"a loop", repeat, "", berth_execute},
    {"indexing", take_places, "", berth_execute},
    {"a product", multiply, "", berth_execute},
    {"layers", convolve_and_pool, "", berth_execute},
    {"eviction", evict, "device-limit=2M", berth_execute},
    {"eviction without mapping", evict, "device-limit=2M", berth_execute, true},
    {"the caller's kernel", launch_own_kernel, "", berth_execute},
    {"statistics", keep_statistics, "stats=on stats-detail=on", berth_execute, .fails_while_opening = true},
    {"a team's sum", sum_in_a_team, "", berth_execute_all, .fails_while_opening = true},
    {"a fetch", fetch, "", execute_beside_another},
};

/* What was wrong with the run, or NULL. */
static const char *run(const struct program *program, int64_t nth, int result)
{
    static const struct pretend_holdings nothing;
    char settings[128];
    snprintf(settings, sizeof settings, "backend=gpu vendor-libraries=off %s", program->settings);
    int64_t complaints = pretend->complaints();
    const char *problem = NULL;
    wrong_values = 0;
    berth_fail(BERTH_ERROR_PROGRAM, "%s", "");

    pretend->fail_call(program->fails_while_opening ? nth : 0, result);
    berth_pool pool = berth_pool_new(settings);
    if (!program->fails_while_opening) {
        berth_release(berth_acquire(pool, 0));
        pretend->fail_call(nth, result);
    }
    if (program->execute(pool, in_scope, (void *)program) != BERTH_OK) {
        if (!pretend->failed_call())
            problem = "it failed by itself";
        else if (!*berth_last_error())
            problem = "it failed without a message";
        else if (result == CUDA_ERROR_OUT_OF_MEMORY && berth_check(pool) == BERTH_OK &&
                 program->execute(pool, in_scope, (void *)program) != BERTH_OK)
            problem = "the pool did not work afterwards";
    }
    if (berth_check(pool) == BERTH_OK && berth_pool_free(pool) != BERTH_OK)
        problem = "the pool could not be freed";

    struct pretend_holdings held = pretend->held();
    if (wrong_values)
        return "it gave wrong values";
    if (memcmp(&held, &nothing, sizeof held) != 0)
        return "it leaked";
    return pretend->complaints() != complaints ? "the driver complained" : problem;
}

static void fail_each_call(void **state)
{
    static const int results[] = {CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_UNKNOWN, LASTING_FAULT};
    const struct program *program = *state;
    set_fact("card0/mapping", program->without_mapping ? "0" : "1");
    for (size_t i = 0; i < sizeof results / sizeof *results; i++) {
        int64_t nth = 0;
        do {
            /* The statistics would fill the log. The sanitizers do not write through this. */
            FILE *log = stderr;
            char *printed = NULL;
            size_t length = 0;
            assert_non_null(stderr = open_memstream(&printed, &length));
            /* A lasting fault spoils the calls after it too, so fewer starting points do. */
            nth += results[i] == LASTING_FAULT ? 3 : 1;
            const char *problem = run(program, nth, results[i]), *call = pretend->failed_call();
            fclose(stderr);
            stderr = log;
            if (problem)
                fail_msg("with error %d from call %d, %s: %s\n%s\n%s", results[i], (int)nth, call ? call : "never made",
                         problem, berth_last_error(), printed);
            free(printed);
        } while (pretend->failed_call());
        assert_true(nth > 10);
    }
}

int main(int count, char **arguments)
{
    struct CMUnitTest tests[sizeof programs / sizeof *programs];
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        tests[i] = (struct CMUnitTest){programs[i].name, fail_each_call, .initial_state = (void *)&programs[i]};
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, pretend_two_cards, stop_pretending);
}
