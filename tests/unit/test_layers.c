/* Our own convolution and pooling on each back end, by each of their ways: whole, in pieces, and with no scratch
 * memory. BERTH_TEST_LAYERS gives a number of random shapes to add. */
#include "test_layers.h"
#include "base/arena.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    AMPLE = 1 << 30,
    HUGE_STEP = 1 << 30, /* as a stride, this gets a small layer the kernels with 64-bit indices */
};

static const struct backend *backend;
static const berth_type types[] = {BERTH_F16, BERTH_F32, BERTH_BF16, BERTH_F64};

/* Wide enough for a product on either back end. */
static const struct shape thick[] = {
    {3, 3, 9, {7, 6}, {3, 3}, .padding = {1, 1}},
    {2, 6, 18, {9, 8}, {3, 2}, {2, 1}, {2, 0}, {2, 3}, .groups = 2},
    {2, 17, 9, {11, 7}, {1, 1}, {3, 2}, {1, 0}},
    {1, 2, 9, {40, 5}, {4, 3}, {3, 1}, {5, 1}},
};
static const struct shape thin[] = {
    {2, 3, 6, {6, 7}, {3, 3}, .padding = {1, 1}, .groups = 3},
    {2, 4, 2, {9, 8}, {2, 3}, {2, 3}, {3, 1}, {3, 2}},
    {1, 2, 2, {9, 10}, {8, 7}, {1, 2}, {1, 2}, .groups = 2},
    {2, 1, 1, {2, 2}, {5, 5}, .padding = {3, 2}},
};
static const struct shape pools[] = {
    {2, 3, .image = {7, 6}, {2, 2}, {2, 2}},
    {1, 3, .image = {11, 10}, {5, 4}, {5, 4}, {2, 0}},
    {1, 5, .image = {7, 8}, {3, 3}, {2, 1}, {1, 1}},
    {2, 1, .image = {9, 9}, {2, 1}, {3, 4}, {1, 0}},
    {1, 2, .image = {12, 19}, {16, 17}, {3, 9}, {3, 8}},
    {1, 3, .image = {8, 9}, {8, 8}, {1, 3}, {0, 4}},
};

static int open_device(void **state)
{
    return device_open(backend, 0, &(struct device_options){.threads = 3}, (struct device **)state) == BERTH_OK ? 0
                                                                                                                : -1;
}

static int close_device(void **state)
{
    device_close(*state);
    return 0;
}

/* Gives the most scratch memory that it took. */
static size_t check(void **state, struct shape shape, int job, berth_type type, size_t room, bool odd_values)
{
    static struct trial trial;
    trial = (struct trial){
        .device = *state, .shape = shape, .job = job, .type = type, .room = room, .skew = 1, .odd_values = odd_values};
    if (!trial_passes(&trial))
        fail_msg("job %d, type %d, room %zu, %lld by %lld pixels: %s", job, type, room, (long long)shape.image[0],
                 (long long)shape.image[1], trial.fault);
    assert_string_equal(trial.device->route, "own kernels");
    assert_in_range(trial.peak, 0, room);
    return trial.peak;
}

static void a_convolution_takes_what_room_there_is(void **state)
{
    for (size_t i = 0; i < COUNT(thick); i++)
        for (int pass = 0; pass < JOB_MAXIMUM; pass++) {
            berth_type type = types[(i + pass) % COUNT(types)];
            size_t whole = check(state, thick[i], pass, type, AMPLE, false);
            /* A layer takes at most half of the room. */
            size_t piece = check(state, thick[i], pass, type, 2 * whole - 256, false);
            assert_in_range(piece, 1, whole - 1);
            check(state, thick[i], pass, type, 0, false);
        }
}

static void a_filter_gradient_is_summed_over_slabs_and_pieces(void **state)
{
    struct shape shape = {5, 2, 9, {12, 13}, {3, 3}, .padding = {1, 1}};
    size_t whole = check(state, shape, CONVOLUTION_FILTER_GRADIENT, BERTH_BF16, AMPLE, false);
    assert_in_range(check(state, shape, CONVOLUTION_FILTER_GRADIENT, BERTH_BF16, whole, false), 1, whole / 2);
    shape.outputs = shape.groups = 2;
    check(state, shape, CONVOLUTION_FILTER_GRADIENT, BERTH_BF16, AMPLE, false);
}

static void thin_groups_and_single_taps_need_no_scratch_memory(void **state)
{
    for (size_t i = 0; i < COUNT(thin); i++)
        for (int pass = 0; pass < JOB_MAXIMUM; pass++)
            assert_int_equal(check(state, thin[i], pass, types[(i + pass) % COUNT(types)], AMPLE, false), 0);
    for (int pass = 0; pass < JOB_MAXIMUM; pass++)
        check(state, (struct shape){2, 17, 9, {8, 16}, {1, 1}}, pass, BERTH_F32, AMPLE, false);
}

static void scratch_memory_that_is_refused_is_done_without(void **state)
{
    static struct trial trial;
    trial = (struct trial){.device = *state, .shape = thick[0], .type = BERTH_F32, .room = AMPLE, .refuses = true};
    assert_true(trial_passes(&trial));
    assert_false(trial.refuses);
}

static void nan_and_infinity_reach_the_same_results_by_each_way(void **state)
{
    for (int pass = 0; pass < JOB_MAXIMUM; pass++)
        for (size_t room = 0; room <= AMPLE; room += AMPLE)
            check(state, thick[0], pass, BERTH_F32, room, true);
}

static void pooling_takes_what_room_there_is(void **state)
{
    for (size_t i = 0; i < COUNT(pools); i++)
        for (int job = JOB_MAXIMUM; job < JOB_COUNT; job++) {
            berth_type type = types[(i + job) % COUNT(types)];
            check(state, pools[i], job, type, AMPLE, false);
            size_t whole = check(state, pools[i], job, type, AMPLE, true);
            if (whole) {
                assert_in_range(check(state, pools[i], job, type, whole, true), 1, whole / 2);
                check(state, pools[i], job, type, 0, true);
            }
        }
}

static void indices_of_64_bits_give_the_same(void **state)
{
    struct shape shape = {2, 2, 9, {4, 19}, {3, 3}, {HUGE_STEP, 1}, {1, 1}};
    for (int job = 0; job < JOB_COUNT; job++)
        for (size_t room = 0; room <= AMPLE; room += AMPLE)
            check(state, shape, job, BERTH_F16, room, false);
    shape = (struct shape){1, 2, .image = {16, 18}, {16, 16}, {HUGE_STEP, 1}};
    check(state, shape, JOB_MAXIMUM_GRADIENT, BERTH_F64, AMPLE, false);
}

/* The CPU cuts planes into tiles and bands, which only large ones show. */
static void large_planes_have_no_seams(void **state)
{
    static const struct shape shapes[] = {
        {1, 1, 3, {5, 1300}, {3, 3}, .padding = {1, 1}},
        {1, 1, 1, {140, 131}, {4, 3}, {3, 2}, {2, 1}},
    };
    if (backend != &cpu_backend)
        skip();
    for (size_t i = 0; i < COUNT(shapes); i++)
        for (int job = 0; job < JOB_COUNT; job++)
            check(state, shapes[i], job, BERTH_F16, AMPLE, false);
}

static int64_t draw(int64_t least, int64_t most)
{
    static uint64_t drawn;
    return least + (int64_t)(random_word(1, drawn++) % (uint64_t)(most - least + 1));
}

static void random_shapes_agree(void **state)
{
    const char *wanted = getenv("BERTH_TEST_LAYERS");
    for (long left = wanted ? strtol(wanted, NULL, 10) : 10; left > 0; left--) {
        int job = (int)draw(0, JOB_COUNT - 1);
        struct shape shape = {draw(1, 3), .groups = draw(1, 2)};
        shape.channels = shape.groups * draw(1, 5);
        shape.outputs = shape.groups * draw(1, 14);
        for (int axis = 0; axis < 2; axis++) {
            shape.extent[axis] = draw(1, 4);
            shape.stride[axis] = draw(0, 3);
            shape.dilation[axis] = job < JOB_MAXIMUM ? draw(1, 3) : 1;
            shape.padding[axis] = draw(0, job < JOB_MAXIMUM ? 4 : shape.extent[axis] / 2);
            int64_t span = shape.dilation[axis] * (shape.extent[axis] - 1) + 1;
            shape.image[axis] = greatest(span - 2 * shape.padding[axis], 1) + draw(0, 12);
        }
        berth_type type = types[draw(0, 3)];
        bool odd_values = draw(0, 3) == 0;
        size_t whole = check(state, shape, job, type, AMPLE, odd_values);
        check(state, shape, job, type, (size_t)draw(0, 2 * (int64_t)whole), odd_values);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_convolution_takes_what_room_there_is),
        cmocka_unit_test(a_filter_gradient_is_summed_over_slabs_and_pieces),
        cmocka_unit_test(thin_groups_and_single_taps_need_no_scratch_memory),
        cmocka_unit_test(scratch_memory_that_is_refused_is_done_without),
        cmocka_unit_test(nan_and_infinity_reach_the_same_results_by_each_way),
        cmocka_unit_test(pooling_takes_what_room_there_is),
        cmocka_unit_test(indices_of_64_bits_give_the_same),
        cmocka_unit_test(large_planes_have_no_seams),
        cmocka_unit_test(random_shapes_agree),
    };
    backend = &cpu_backend;
    int failures = cmocka_run_group_tests_name("cpu", tests, open_device, close_device);
    backend = &gpu_backend;
    return failures + cmocka_run_group_tests_name("gpu", tests, open_device, close_device);
}
