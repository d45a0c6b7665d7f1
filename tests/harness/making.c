/* Tensors made from nothing, or from pieces of others: constants, ranges, random numbers, take and join. */
#include "judge.h"
#include "reference.h"

#include <math.h>

enum {
    PARTS_MOST = 20 /* more than a program has operands */
};

static struct array *made(const char *function, berth_type type, berth_shape shape, berth_tensor tensor)
{
    struct array *x = array_new(function, type, shape);
    x->tensor = tensor;
    return x;
}

static void check_constants(berth_type type)
{
    static const double values[] = {0, -0.0, 1, 0.1, 200, -7.9, INFINITY, NAN};
    berth_shape shape = BERTH_SHAPE(7, 37);
    expect(made("zeros", type, shape, berth_zeros(type, shape)), LAYOUT_MISALIGNED);
    for (int i = 0; i < COUNT(values); i++) {
        if (!is_float(type) && type != BERTH_BOOL && number_cast(type, BERTH_F64, values[i]) != values[i]) {
            EXPECT_REFUSAL(berth_full(type, shape, values[i]));
            continue;
        }
        struct array *x = made("full", type, shape, berth_full(type, shape, values[i]));
        for (int64_t j = 0; j < x->count; j++)
            x->values[j] = number_cast(type, BERTH_F64, values[i]);
        expect(x, i % 2 ? LAYOUT_PLAIN : LAYOUT_PADDED);
    }
}

static struct array *range(berth_type type, int64_t count)
{
    struct array *x = made("range", type, BERTH_SHAPE(count), berth_range(type, count));
    for (int64_t i = 0; i < count; i++)
        x->values[i] = number_cast(type, BERTH_I64, i);
    return x;
}

static void check_range(berth_type type)
{
    const int64_t counts[] = {0, 1, 33, by_size(2051, 70001)};
    for (int i = 0; i < COUNT(counts); i++)
        expect(range(type, counts[i]), i % 2 ? LAYOUT_DENSE : LAYOUT_PLAIN);
    expect(array_slice(range(type, 200), 0, 190, 3, -7), LAYOUT_STEPPED);
    expect(apply(LESS, array_reshape(range(type, 19), BERTH_SHAPE(19, 1)), range(type, 23)), LAYOUT_TRANSPOSED);
}

static struct array *uniform(berth_type type, berth_shape shape, uint64_t seed)
{
    struct array *x = made("uniform", type, shape, berth_uniform(type, shape, seed));
    for (int64_t i = 0; i < x->count; i++)
        x->values[i] = fraction_at(type, splitmix(0, seed), i);
    return x;
}

static void check_uniform(berth_type type)
{
    const uint64_t seeds[] = {0, 1, UINT64_MAX, draw_word()};
    const berth_shape shapes[] = {{0}, {1, {0}}, {1, {by_size(1031, 300007)}}, {3, {3, 5, 33}}};
    for (int i = 0; i < COUNT(shapes); i++)
        expect(uniform(type, shapes[i], seeds[i]), LAYOUT_PLAIN);
    for (int i = 0; i < COUNT(seeds); i++)
        expect(uniform(type, shapes[3], seeds[i]), draw_layout());
    expect(array_swap(uniform(type, shapes[3], 5), 0, 2), LAYOUT_DENSE);
    expect(apply(ADD, uniform(type, BERTH_SHAPE(9, 1), 6), uniform(type, BERTH_SHAPE(9, 35), 7)), LAYOUT_DENSE);
    expect(apply_reduction(ARGMAX, uniform(type, shapes[3], 8), 1), LAYOUT_DENSE);
}

/* The mean of x[i]^power y[i + lag], with y left out where it is NULL. */
static real moment(const struct array *x, int power, const struct array *y, int64_t lag)
{
    real sum = 0;
    for (int64_t i = 0; i < x->count; i++) {
        real term = y ? y->values[(i + lag) % y->count] : 1;
        for (int j = 0; j < power; j++)
            term *= x->values[i];
        sum += term;
    }
    return sum / x->count;
}

/* Each figure is allowed five standard errors. */
static void check_moments(berth_type type)
{
    berth_shape shape = BERTH_SHAPE(by_size(10007, 1000003));
    uint64_t seed = draw_word();
    const struct array *x = array_read(berth_normal(type, shape, seed));
    const struct array *next = array_read(berth_normal(type, shape, seed + 1));
    if (case_has_failed())
        return;
    real margin = 5 / sqrtl(x->count);
    expect_near("the mean", moment(x, 1, NULL, 0), 0, margin);
    expect_near("the variance", moment(x, 2, NULL, 0), 1, margin * sqrtl(2));
    expect_near("the third moment", moment(x, 3, NULL, 0), 0, margin * sqrtl(15));
    expect_near("the fourth moment", moment(x, 4, NULL, 0), 3, margin * sqrtl(96));
    expect_near("the correlation of neighbours", moment(x, 1, x, 1), 0, margin);
    expect_near("the correlation with the next seed", moment(x, 1, next, 0), 0, margin);
    for (int bound = -4; bound <= 4; bound++) {
        /* Rounding moves numbers onto the bound from both sides. */
        real share = erfcl(-bound / sqrtl(2)) / 2, below = 0;
        for (int64_t i = 0; i < x->count; i++)
            below += x->values[i] == bound ? 0.5 : x->values[i] < bound;
        expect_near(case_text("the share below %d", bound), below / x->count, share,
                    margin * sqrtl(share * (1 - share)) + 2.0L / x->count +
                        number_ulp(type, 1) / 8 * expl(-bound * bound / 2.0L));
    }
}

/* A seed must give the same everywhere: Box and Muller's transform of two sequences, of the key and its complement. */
static void check_normal_values(berth_type type, uint64_t seed)
{
    berth_shape shape = BERTH_SHAPE(3, by_size(343, 30011));
    struct array *x = made("normal", type, shape, berth_normal(type, shape, seed));
    x->scales = case_memory(x->count, sizeof(real));
    x->either_zero = true;
    uint64_t key = splitmix(1, seed);
    for (int64_t i = 0; i < x->count; i++) {
        x->scales[i] = sqrtl(-2 * log1pl(-fraction_at(working_type(type), key, i)));
        x->values[i] = x->scales[i] * cosl(2 * M_PIl * fraction_at(working_type(type), ~key, i));
    }
    expect(x, LAYOUT_REVERSED);
}

static void check_take(berth_type type, int rank)
{
    static const berth_type place_types[] = {BERTH_U8, BERTH_I32, BERTH_I64, BERTH_I64};
    berth_shape shape = draw_shape(rank, by_size(300, 5000));
    const struct array *x = input(type, shape, DATA_WILD, draw_layout());
    if (draw(0, 3) == 0)
        x = apply(MULTIPLY, x, x);
    int axis = (int)draw(-rank, rank - 1), place_rank = (int)draw(0, rank < BERTH_MAX_RANK ? 2 : 1);
    berth_type place_type = DRAW_FROM(place_types);
    struct array *places =
        array_new("data", place_type, draw(0, 9) ? draw_shape(place_rank, by_size(12, 70)) : BERTH_SHAPE(0));
    int64_t length = shape_around(shape, axis).length, last = (int64_t)fminl(length - 1, type_facts[place_type].most);
    for (int64_t i = 0; i < places->count; i++)
        places->values[i] = i == 1 ? last : draw(0, last);
    const struct array *taken = take(x, axis, array_place(places, draw_layout()));
    if (draw(0, 2) == 0 && taken->count > 0)
        taken = apply_reduction(ARGMAX, taken, BERTH_ALL);
    expect(taken, draw_layout());

    EXPECT_REFUSAL(berth_take(x->tensor, axis, berth_full(BERTH_I64, BERTH_SHAPE(2), (double)length)));
}

static void check_join(berth_type type, int rank, int count)
{
    berth_shape shape = draw_shape(rank, by_size(100, 3000));
    int axis = (int)draw(-rank, rank - 1);
    int64_t *length = &shape.lengths[shape_axis(shape, axis)], most = *length;
    struct array *parts[PARTS_MOST];
    for (int i = 0; i < count; i++) {
        *length = draw(0, most + 1);
        berth_type part_type = draw(0, 5) ? type : (berth_type)draw(BERTH_BOOL, BERTH_F64);
        parts[i] = input(part_type, shape, DATA_PLAIN, count > 4 ? LAYOUT_DENSE : draw_layout());
        if (draw(0, 3) == 0)
            parts[i] = apply(MULTIPLY, parts[i], parts[i]);
    }
    const struct array *joined = join(parts, count, axis);
    expect(joined, draw_layout());
}

void family_making(void)
{
    EACH_TYPE (type) {
        const char *name = berth_type_name(type);
        CASE ("constants %s", name)
            check_constants(type);
        CASE ("range %s", name)
            check_range(type);
        for (int i = 0; i < by_size(3, 8); i++) {
            int rank = i == 2 && type % 2 ? BERTH_MAX_RANK : 1 + (i + (int)type) % 3;
            CASE ("take %s %d", name, i)
                check_take(type, rank);
            CASE ("join %s %d", name, i)
                check_join(type, rank, i == 7 ? PARTS_MOST : 1 + i % 4);
        }
    }
    EACH_FLOAT (type) {
        CASE ("uniform %s", berth_type_name(type))
            check_uniform(type);
        CASE ("normal %s", berth_type_name(type)) {
            check_normal_values(type, draw_word());
            check_moments(type);
        }
    }
}
