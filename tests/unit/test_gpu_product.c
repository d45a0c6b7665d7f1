/* Our own product kernels, on whichever driver the loader finds.
 *
 * BERTH_TEST_ALL_PRODUCTS=1 tries every tile for every target, cuBLAS, and sizes past 2^31: it is for a real card.
 */
#include "test_gpu_product.h"

static bool exhaustive;

static const berth_type types[] = {BERTH_F16, BERTH_F32, BERTH_BF16, BERTH_F64};
/* One for each target. Code for an older card runs on a newer one. */
static const struct card cards[] = {
    {90, 12000, 132, 227 << 10, true}, {80, 11000, 108, 163 << 10, false}, {86, 11010, 84, 99 << 10, true},
    {75, 10020, 40, 64 << 10, false},  {70, 10010, 80, 96 << 10, false},   {35, 7050, 13, 48 << 10, false},
};

static bool runs_here(const struct card *card, const struct tile *tile)
{
    const struct gpu *gpu = device->state;
    return card->sm <= device->sm && card->driver_version <= gpu->driver_version &&
           card->shared_limit <= gpu->shared_limit && (tile->engine != ENGINE_GROUP || device->sm == 90);
}

/* Each transposition, with large pieces and with small. */
static const struct form {
    unsigned transposed;
    int skew[MATRICES], splits;
    bool wide;
} forms[] = {
    {0, {0, 0, 0}, 1}, {1, {0, 0, 1}, 1, true}, {2, {0, 0, 2}, 1}, {3, {0, 0, 0}, 2},       {1, {0, 0, 1}, 1},
    {0, {1, 1, 1}, 1}, {1, {1, 0, 0}, 2, true}, {2, {2, 1, 2}, 1}, {3, {1, 2, 0}, 1, true},
};

/* There is a ragged tile along each axis, and the steps go once round the stages. */
static bool try_tile(const struct card *card, int index, berth_type type, const struct form *form)
{
    const struct tile *tile = &product_tiles[index];
    const int *skew = form->skew;
    struct trial trial = {type, exhaustive ? 3 : 1, .transposed = form->transposed, .skew = {skew[0], skew[1], skew[2]},
                          .wide = form->wide && type_is_half(type)};
    struct product probe = {type, 1, 8, 8, 8, .a.leading = 8 + skew[0], .b.leading = 8 + skew[1]};
    struct plan plan;
    plan_begin(&plan, &probe);
    if (!runs_here(card, tile) || !plan_tile(&plan, card, &probe, index, 1))
        return false;
    struct tile_layout layout = tile_layout(&plan.variant);
    bool small = exhaustive || tile->size[SIDE_A] * tile->size[SIDE_B] <= 64 * 64, down = form->transposed % 2;
    trial.rows = tile->size[SIDE_A] * (small || down) + 8 + skew[0] * 3;
    trial.columns = tile->size[SIDE_B] * (small || !down) + 8 + (skew[1] && skew[2] ? 2 + skew[1] * skew[2] : 0);
    trial.inner = layout.step * layout.stages + (skew[0] % 2 && skew[1] % 2 ? 5 : 8);
    struct bench bench = set_up(trial);
    plan_begin(&plan, &bench.work);
    if (!plan_tile(&plan, card, &bench.work, index, form->splits)) {
        clear_away(&bench);
        return false;
    }
    run_plan(&bench.work, &plan);
    if (!is_right(&bench))
        fail_msg("tile %d is wrong for sm_%d, type %d, form %d", index, card->sm, type, (int)(form - forms));
    return true;
}

static void a_tile_is_right_at_its_edges(void **state)
{
    int index = (int)((const struct tile *)*state - product_tiles), ran = 0;
    for (int form = 0; form < COUNT(forms); form++)
        for (int i = 0; i < COUNT(cards) * COUNT(types); i++) {
            /* Each form starts from another card and type. */
            const struct card *card = &cards[(i / COUNT(types) + form + index) % COUNT(cards)];
            if (!try_tile(card, index, types[(i + form / 2 + form + index) % COUNT(types)], &forms[form]))
                continue;
            ran++;
            if (!exhaustive)
                break;
            i += COUNT(types) - 1 - i % COUNT(types);
        }
    /* Every tile serves sm_90, so there a refusal is the planner's fault. */
    assert_true(ran || device->sm != 90);
    if (!ran)
        skip();
}

static void the_direct_kernel_is_right_in_every_form(void **state)
{
    (void)state;
    for (int i = 0; i < 32; i++) {
        berth_type type = types[(i + i / 4) % 4];
        struct bench bench =
            set_up((struct trial){type, 2, 3, i & 8 ? 600 : 11, 5, i % 4, {1, 0, 1}, i % 3 && type_is_half(type)});
        struct card card = cards[i / 16 && runs_here(&cards[1], product_tiles) ? 1 : COUNT(cards) - 1];
        struct plan plan;
        plan_begin(&plan, &bench.work);
        plan_direct(&plan, &card, &bench.work, i & 4 ? WARP : 1, 2);
        assert_int_equal(plan.splits, i & 8 ? 2 : 1);
        run_plan(&bench.work, &plan);
        assert_true(is_right(&bench));
    }
}

static void multiply(struct trial trial)
{
    struct bench bench = set_up(trial);
    assert_ok(device->backend->product(device, &bench.work));
    assert_null(spare.taken);
    if (!is_right(&bench))
        fail_msg("%d by %d by %d is wrong for type %d", (int)trial.rows, (int)trial.inner, (int)trial.columns,
                 trial.type);
}

static void awkward_shapes_are_right(void **state)
{
    static const int64_t shapes[][4] = {{1, 1, 1, 1},   {1, 1, 512, 1}, {1, 1, 70, 90},  {1, 90, 72, 1},
                                        {1, 40, 1, 50}, {5, 3, 4, 2},   {2, 32, 700, 9}, {1, 600, 3, 5}};
    (void)state;
    for (int i = 0; i < COUNT(shapes); i++)
        for (int j = 0; j < COUNT(types); j++) {
            const int64_t *shape = shapes[i];
            multiply((struct trial){types[j], shape[0], shape[1], shape[2], shape[3], .transposed = (i + j) % 4,
                                    .skew = {j % 2, j % 2, j % 2}, .shared_b = j > 1});
        }
}

static void the_route_says_whether_tensor_cores_ran(void **state)
{
    (void)state;
    multiply((struct trial){BERTH_F32, 1, 16, 16, 16});
    assert_string_equal(device->route, "own kernel");
    multiply((struct trial){BERTH_BF16, 1, 16, 16, 16});
    assert_string_equal(device->route, device->sm >= 80 ? "own kernel, tensor cores" : "own kernel");
}

static void f32_keeps_its_bits_unless_tf32_is_asked_for(void **state)
{
    (void)state;
    struct trial trial = {BERTH_F32, 1, 16, 16, 16, .fraction = 0x1p-14};
    multiply(trial);
    if (device->sm < 80)
        return;
    /* Rounded to the nearest TF32, and not cut short, each element of a is whole again. 0 alone keeps its fraction. */
    device->options.tf32 = true;
    struct bench bench = set_up(trial);
    for (int i = 0; i < 256; i++)
        bench.a.values[i] = bench.a.values[i] == trial.fraction ? trial.fraction : round(bench.a.values[i]);
    assert_ok(device->backend->product(device, &bench.work));
    device->options.tf32 = false;
    assert_string_equal(device->route, "own kernel, tensor cores");
    assert_true(is_right(&bench));
}

static void a_deep_product_is_split_where_there_is_room(void **state)
{
    (void)state;
    struct trial trial = {BERTH_BF16, 1, 5, 9000, 3};
    spare.takes = 0;
    multiply(trial);
    assert_int_equal(spare.takes, 1);
    spare.refuses = true;
    multiply(trial);
    assert_int_equal(spare.takes, 2);
    spare.refuses = false;
    spare.room = 64;
    multiply(trial);
    assert_int_equal(spare.takes, 2);
    spare.room = SIZE_MAX;
}

static void any_number_of_splits_adds_up(void **state)
{
    (void)state;
    const struct card *card = &cards[COUNT(cards) - 1];
    for (int splits = 3; splits < 400; splits = 5 * splits - 1) {
        struct bench bench = set_up((struct trial){types[splits % 3 + 1], 2, 3, 16 * splits, 5, .skew[RESULT] = 1});
        struct plan plan;
        plan_begin(&plan, &bench.work);
        plan_direct(&plan, card, &bench.work, 1, splits);
        assert_int_equal(plan.splits, splits);
        run_plan(&bench.work, &plan);
        assert_true(is_right(&bench));
    }
}

static void odd_sides_are_packed(void **state)
{
    (void)state;
    const struct card *card = &cards[2];
    if (!runs_here(card, product_tiles))
        skip();
    for (unsigned form = 0; form < 4; form++) {
        struct bench bench =
            set_up((struct trial){types[form / 2], 2, 19, 37, 21, form, {1, 1, 1}, .shared_b = form % 2});
        struct plan plan;
        plan_product(card, &bench.work, 0, &plan);
        for (int side = 0; side < SIDES; side++)
            plan_pack(&plan, side);
        assert_true(plan_tile(&plan, card, &bench.work, plan.variant.tile, 1 + form % 2));
        run_plan(&bench.work, &plan);
        assert_true(is_right(&bench));
    }
}

static void plans_fit_the_card_and_the_room(void **state)
{
    static const int64_t sizes[] = {1, 9, 128, 4097, 8192, 3000000000};
    (void)state;
    for (int i = 0; i < COUNT(cards) * COUNT(types) * 6 * 6 * 6; i++) {
        const struct card *card = &cards[i / 216 % COUNT(cards)];
        struct product work = {types[i / 216 / COUNT(cards)], 1, sizes[i % 6], sizes[i / 6 % 6], sizes[i / 36 % 6]};
        if ((work.rows > INT32_MAX) + (work.inner > INT32_MAX) + (work.columns > INT32_MAX) > 1)
            continue;
        work.a.leading = work.inner;
        work.b.leading = work.c.leading = work.columns;
        for (size_t allowed = 0; allowed < 1U << 31; allowed = allowed ? allowed << 10 : 1 << 10) {
            struct plan plan = {0};
            plan_product(card, &work, allowed, &plan);
            assert_in_range(plan.scratch_bytes, 0, allowed);
            if (!plan.variant.lanes)
                assert_in_range(tile_layout(&plan.variant).shared_bytes, 1, card->shared_limit);
            assert_in_range(plan.variant.target, 0, card->sm);
            assert_in_range(work.inner, (plan.splits - 1) * plan.split_length + 1, plan.splits * plan.split_length);
        }
    }
}

static void many_tiles_and_batches_are_right(void **state)
{
    (void)state;
    if (!exhaustive)
        skip();
    for (int i = 0; i < COUNT(types); i++) {
        multiply((struct trial){types[i], 70000, 9, 16, 9, .transposed = i});
        multiply((struct trial){types[i], 1, 2305, 131, 1301, .transposed = i, .skew = {1, 1, 1}});
    }
}

static void cublas_agrees(void **state)
{
    (void)state;
    if (!exhaustive)
        skip();
    device->options.libraries = true;
    multiply((struct trial){BERTH_F32, 1, 256, 32, 256, .fraction = 0x1p-12});
    bool found = strcmp(device->route, "cuBLAS") == 0;
    for (int i = 0; found && i < COUNT(forms) * COUNT(types); i++) {
        const struct form *form = &forms[i / COUNT(types)];
        berth_type type = types[i % COUNT(types)];
        multiply((struct trial){type,
                                1 + i % 3,
                                40,
                                form->splits > 1 ? 8000 : 56,
                                24,
                                form->transposed,
                                {form->skew[0], form->skew[1], form->skew[2]},
                                form->wide && type_is_half(type),
                                i % 2});
        assert_string_equal(device->route, "cuBLAS");
    }
    device->options.libraries = false;
    if (!found)
        skip();
}

/* Zeros, but for a 3 at the far end of one vector. It serves as a row, a column, and a matrix of two distant lines. */
static void sizes_may_be_past_2_to_the_31(void **state)
{
    (void)state;
    if (!exhaustive)
        skip();
    const int64_t length = (1LL << 31) + 77;
    struct raw_buffer *vector, *result;
    uint16_t three = f16_round(3), got[2];
    assert_ok(raw_buffer_new(device, MEMORY_DEVICE, 2 * length, &vector));
    assert_ok(raw_buffer_new(device, MEMORY_DEVICE, 2 * length, &result));
    assert_ok(raw_buffer_fill(vector, 0));
    assert_ok(raw_buffer_write(vector, 2 * (length - 1), &three, 2));
    void *all = vector->address, *last = (uint16_t *)all + length - 1, *to = result->address;
    const struct product works[] = {
        {BERTH_F16, 1, 1, length, 1, {all, false, length}, {all, false, 1}, {(uint16_t *)to + length - 1, false, 1}},
        {BERTH_F16, 1, length, 1, 1, {all, false, 1}, {last, false, 1}, {to, false, 1}},
        {BERTH_F16, 1, 1, 1, length, {last, false, 1}, {all, false, length}, {to, false, length}},
        {BERTH_F16, 1, 2, 1, 1, {all, false, length - 1}, {last, false, 1}, {to, false, length - 1}},
        {BERTH_F16, 2, 1, 1, 1, {all, false, 1, length - 1}, {last, false, 1}, {to, false, 1, length - 1}},
    };
    for (int i = 0; i < COUNT(works); i++) {
        assert_ok(raw_buffer_fill(result, 0xFF));
        assert_ok(device->backend->product(device, &works[i]));
        assert_ok(raw_buffer_read(result, 0, &got[0], 2));
        assert_ok(raw_buffer_read(result, 2 * (length - 1), &got[1], 2));
        assert_int_equal(got[0], i ? 0 : 0xFFFF);
        assert_int_equal(got[1], f16_round(9));
    }
    raw_buffer_free(vector);
    raw_buffer_free(result);
}

/* An argument, such as "tile 1?", picks the tests to run. */
int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_direct_kernel_is_right_in_every_form),
        cmocka_unit_test(awkward_shapes_are_right),
        cmocka_unit_test(the_route_says_whether_tensor_cores_ran),
        cmocka_unit_test(f32_keeps_its_bits_unless_tf32_is_asked_for),
        cmocka_unit_test(a_deep_product_is_split_where_there_is_room),
        cmocka_unit_test(any_number_of_splits_adds_up),
        cmocka_unit_test(odd_sides_are_packed),
        cmocka_unit_test(plans_fit_the_card_and_the_room),
        cmocka_unit_test(many_tiles_and_batches_are_right),
        cmocka_unit_test(sizes_may_be_past_2_to_the_31),
        cmocka_unit_test(cublas_agrees),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    exhaustive = getenv("BERTH_TEST_ALL_PRODUCTS") != NULL;
    if (device_open(&gpu_backend, 0, NULL, &device) != BERTH_OK) {
        print_error("%s\n", berth_last_error());
        return 1;
    }
    spare.scratch = (struct scratch){take, give, room};
    spare.room = SIZE_MAX;
    device->scratch = &spare.scratch;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    for (int i = 0; i < product_tile_count; i++) {
        char name[32];
        snprintf(name, sizeof(name), "tile %d", i);
        const struct CMUnitTest tile[] = {
            {name, a_tile_is_right_at_its_edges, .initial_state = (void *)&product_tiles[i]}};
        failed += cmocka_run_group_tests(tile, NULL, NULL);
    }
    device_close(device);
    return failed;
}
