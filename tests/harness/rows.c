/* Softmax, its logarithm and layer norm: as one call, and written from parts. */
#include "judge.h"
#include "reference.h"

#include <math.h>

/* Around where a row stops fitting a warp, a block's registers and its shared memory. */
static const berth_shape shapes[] = {
    {2, {0, 5}},     {2, {5, 0}},     {2, {5, 1}},     {2, {67, 2}},     {2, {35, 10}},
    {2, {9, 32}},    {2, {9, 33}},    {2, {5, 128}},   {2, {3, 257}},    {2, {2, 1024}},
    {2, {2, 1031}},  {1, {4100}},     {2, {3, 4096}},  {2, {3, 8200}},   {2, {2, 16385}},
    {2, {2, 70001}}, {2, {20011, 5}}, {2, {300, 768}}, {2, {1, 300007}}, {2, {0, 70001}},
};

static berth_tensor from_parts(enum row_function function, const struct array *input, int axis)
{
    berth_tensor x = is_half(input->type) ? berth_cast(input->tensor, BERTH_F32) : input->tensor, y;
    if (function == LAYER_NORM) {
        berth_tensor centred = berth_subtract(x, berth_mean(x, axis));
        berth_tensor variance = berth_mean(berth_multiply(centred, centred), axis);
        y = berth_multiply(centred, berth_rsqrt(berth_add(variance, berth_scalar(NORM_EPSILON))));
    } else {
        berth_tensor shifted = berth_subtract(x, berth_max(x, axis)), powers = berth_exp(shifted);
        berth_tensor sum = berth_sum(powers, axis);
        y = function == SOFTMAX ? berth_divide(powers, sum) : berth_subtract(shifted, berth_log(sum));
    }
    return is_half(input->type) ? berth_cast(y, input->type) : y;
}

/* Far from 0, where a softmax without the maximum overflows and a variance from the mean square cancels. Some places
 * are masked with minus infinity, or spoiled. */
static struct array *draw_rows(enum row_function function, berth_type type, berth_shape shape)
{
    struct array *x = data_new(type, shape, DATA_PLAIN);
    int style = (int)draw(0, 4);
    for (int64_t i = 0; i < x->count; i++) {
        real value = style == 0 ? x->values[i] + 1000 : style == 1 ? x->values[i] * 30 : x->values[i];
        x->values[i] = style == 2 && function != LAYER_NORM && draw(0, 2) == 0 ? -INFINITY : number_round(type, value);
    }
    return data_spoil(x, style == 3 && shape.rank > 1 && shape.lengths[0] > 2 ? 2 : 0);
}

static void check_rows(enum row_function function, const struct array *x, int axis, bool parts, enum layout target)
{
    if (parts && function != LAYER_NORM && shape_around(x->shape, axis).length == 0)
        return;
    struct array *result = normalize(function, x, axis);
    case_note("%saxis %d", parts ? "from parts, " : "", axis);
    if (parts)
        result->tensor = from_parts(function, x, axis);
    expect(result, target);
}

static void check_shapes(enum row_function function, berth_type type, bool parts)
{
    for (int i = 0; i < COUNT(shapes); i++)
        if (!options.quick || (shape_count(shapes[i]) < 5000 && draw(0, 2) == 0))
            check_rows(function, array_place(draw_rows(function, type, shapes[i]), LAYOUT_DENSE), BERTH_ROWS, parts,
                       LAYOUT_DENSE);
}

static void check_any_axis(enum row_function function, int rank)
{
    berth_type type = (berth_type)draw(BERTH_F16, BERTH_F64);
    struct array *x = draw_rows(function, type, draw_shape(rank, by_size(1000, 40000)));
    array_place(x, draw_layout());
    int axis = (int)draw(-rank, rank - 1);
    bool parts = draw(0, 1);
    check_rows(function, x, draw(0, 7) ? axis : BERTH_ALL, parts, draw_layout());
}

void family_rows(void)
{
    for (enum row_function function = 0; function < ROW_FUNCTION_COUNT; function++) {
        const char *name = row_function_name(function);
        EACH_FLOAT (type)
            for (int parts = 0; parts < 2; parts++)
                CASE ("%s %s%s", name, berth_type_name(type), parts ? " from parts" : "")
                    check_shapes(function, type, parts);
        for (int i = 0; i < by_size(8, 32); i++)
            CASE ("%s on any axis %d", name, i)
                check_any_axis(function, i % 8 == 7 ? BERTH_MAX_RANK : 1 + i % 4);
        CASE ("%s of integers", name)
            check_rows(function, input(BERTH_I32, BERTH_SHAPE(5, 33), DATA_WHOLE, LAYOUT_DENSE), BERTH_ROWS, false,
                       LAYOUT_DENSE);
    }
}
