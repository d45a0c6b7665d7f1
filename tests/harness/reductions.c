/* Reductions over each axis and over all, and the functions of whole rows. */
#include "judge.h"
#include "reference.h"

#include <math.h>

struct fold {
    berth_shape shape;
    int axis;
};

/* Long, few and long, many and short, and around the widths of warps and blocks. */
static const struct fold folds[] = {
    {{1, {1}}, 0},        {{1, {31}}, BERTH_ALL},    {{1, {1025}}, BERTH_ALL}, {{1, {4099}}, 0},
    {{2, {7, 1}}, 1},     {{2, {67, 3}}, 1},         {{2, {9, 33}}, 1},        {{2, {5, 256}}, 1},
    {{2, {3, 1031}}, 1},  {{2, {3, 67}}, 0},         {{2, {33, 32}}, 0},       {{2, {1031, 3}}, 0},
    {{3, {3, 17, 5}}, 1}, {{1, {70001}}, BERTH_ALL}, {{2, {3, 40009}}, 1},     {{2, {40009, 3}}, 0},
    {{2, {40009, 3}}, 1}, {{2, {3, 40009}}, 0},      {{2, {257, 520}}, 1},     {{2, {520, 257}}, 0},
};

static const struct fold long_folds[] = {
    {{1, {3000017}}, BERTH_ALL}, {{2, {2, 1000003}}, 1}, {{2, {500009, 4}}, 0},
    {{2, {20011, 100}}, 0},      {{2, {1100, 2048}}, 1},
};

static enum data draw_data(enum reduction reduction)
{
    static const enum data for_sums[] = {DATA_PLAIN, DATA_POSITIVE, DATA_WHOLE};
    static const enum data for_extremes[] = {DATA_PLAIN, DATA_POSITIVE, DATA_WHOLE, DATA_WILD};
    return reduction <= MEAN ? DRAW_FROM(for_sums) : DRAW_FROM(for_extremes);
}

static void check_folds(enum reduction reduction, berth_type type)
{
    for (int i = 0; i < COUNT(folds); i++) {
        if (options.quick && (shape_count(folds[i].shape) > 5000 || draw(0, 1)))
            continue;
        struct array *x =
            data_new(type, folds[i].shape, reduction == SUM && !is_float(type) ? DATA_WILD : draw_data(reduction));
        if (draw(0, 2) == 0)
            data_spoil(x, 4);
        expect(apply_reduction(reduction, array_place(x, LAYOUT_DENSE), folds[i].axis), LAYOUT_DENSE);
    }
}

/* Every line is all one value: where that is the worst there is, a fold that starts from a made-up value shows. */
static void check_level(enum reduction reduction, berth_type type)
{
    const real levels[] = {type_facts[type].least, type_facts[type].most, -INFINITY, INFINITY, NAN, -1};
    struct array *x = array_new("data", type, BERTH_SHAPE(COUNT(levels), 300));
    for (int64_t i = 0; i < x->count; i++)
        x->values[i] = number_cast(type, BERTH_F64, levels[i / 300]);
    expect(apply_reduction(reduction, array_place(x, LAYOUT_DENSE), BERTH_ROWS), LAYOUT_DENSE);

    if (is_float(type)) {
        case_note("zeros of both signs are equal");
        for (int64_t i = 0; i < x->count; i++)
            x->values[i] = draw(0, 1) ? 0.0 : -0.0;
        expect(apply_reduction(reduction, array_place(x, LAYOUT_DENSE), BERTH_ROWS), LAYOUT_DENSE);
    }
}

static void check_empty(enum reduction reduction, berth_type type)
{
    const struct array *x = input(type, BERTH_SHAPE(3, 0), DATA_PLAIN, LAYOUT_DENSE);
    expect(apply_reduction(reduction, x, 0), LAYOUT_DENSE);
    expect(apply_reduction(reduction, input(type, (berth_shape){0}, DATA_PLAIN, LAYOUT_DENSE), BERTH_ALL),
           LAYOUT_DENSE);
    for (int i = 0; i < 2; i++) {
        if (reduction <= MEAN)
            expect(apply_reduction(reduction, x, i ? BERTH_ALL : 1), LAYOUT_DENSE);
        else
            EXPECT_REFUSAL(reduction_call(reduction, x->tensor, i ? BERTH_ALL : 1));
    }
}

static void check_long(struct fold fold, berth_type type)
{
    struct array *x = input(type, fold.shape, DATA_POSITIVE, LAYOUT_DENSE);
    expect(apply_reduction(SUM, x, fold.axis), LAYOUT_DENSE);
    expect(apply_reduction(ARGMAX, x, fold.axis), LAYOUT_DENSE);

    case_note("whole numbers, whose sum is exact");
    for (int64_t i = 0; i < x->count; i++)
        x->values[i] = draw(1, 4);
    x->values[x->count - 1] = 0;
    struct array *sum = apply_reduction(SUM, array_place(x, LAYOUT_DENSE), fold.axis);
    sum->scales = NULL;
    expect(sum, LAYOUT_DENSE);
    expect(apply_reduction(ARGMIN, x, fold.axis), LAYOUT_DENSE);
}

static void check_every_axis(int rank)
{
    berth_type type = (berth_type)draw(BERTH_BOOL, BERTH_F64);
    berth_shape shape = draw_shape(rank, by_size(1000, 40000));
    enum layout layout = draw_layout();
    const struct array *x = array_place(data_spoil(data_new(type, shape, DATA_WHOLE), draw(0, 2) ? 0 : 3), layout);
    if (draw(0, 3) == 0 && rank < BERTH_MAX_RANK)
        x = array_broadcast(array_reshape(x, BERTH_SHAPE(1, x->count)), BERTH_SHAPE(3, x->count));
    if (draw(0, 1))
        x = apply(MULTIPLY, x,
                  input(type, BERTH_SHAPE(x->shape.lengths[x->shape.rank - 1]), DATA_WHOLE, LAYOUT_MISALIGNED));
    for (int axis = -1; axis < x->shape.rank; axis++) {
        enum reduction reduction = (enum reduction)draw(0, REDUCTION_COUNT - 1);
        const struct array *result =
            apply_reduction(reduction, x, axis < 0 ? BERTH_ALL : axis - (int)draw(0, 1) * x->shape.rank);
        expect(result, draw_layout());
    }
}

void family_reductions(void)
{
    for (enum reduction reduction = 0; reduction < REDUCTION_COUNT; reduction++) {
        EACH_TYPE (type) {
            CASE ("%s %s", reduction_name(reduction), berth_type_name(type)) {
                check_folds(reduction, type);
                check_empty(reduction, type);
                if (reduction > MEAN)
                    check_level(reduction, type);
            }
        }
    }
    static const berth_type long_types[] = {BERTH_F32, BERTH_F16, BERTH_F64, BERTH_U8};
    for (int i = 0; i < COUNT(long_folds) && !options.quick; i++)
        for (int j = 0; j < COUNT(long_types); j++)
            CASE ("long %d %s", i, berth_type_name(long_types[j]))
                check_long(long_folds[i], long_types[j]);
    for (int i = 13; i < 16 && options.quick; i++)
        CASE ("long %d", i)
            check_long(folds[i], long_types[i % 3]);
    for (int i = 0; i < by_size(24, 96); i++)
        CASE ("every axis %d", i)
            check_every_axis(1 + i % BERTH_MAX_RANK);
}
