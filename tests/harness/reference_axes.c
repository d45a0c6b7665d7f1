/* What works along an axis: reductions, the functions of whole rows, take and join. */
#include "reference.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    berth_tensor (*call)(berth_tensor, int);
} reductions[REDUCTION_COUNT] = {
    [SUM] = {"sum", berth_sum}, [MEAN] = {"mean", berth_mean},       [MAX] = {"max", berth_max},
    [MIN] = {"min", berth_min}, [ARGMAX] = {"argmax", berth_argmax}, [ARGMIN] = {"argmin", berth_argmin},
};

/* The values along the axis, at one place of the other axes. */
struct line {
    real *first;
    int64_t length, stride;
};

static struct line line_of(real *values, struct around around, int64_t index)
{
    int64_t offset = around.length ? index / around.after * around.length * around.after + index % around.after : 0;
    return (struct line){values + offset, around.length, around.after};
}

static real *at(struct line line, int64_t place)
{
    return &line.first[place * line.stride];
}

/* By halves, so that the reference's own error stays far below an f64's. */
static real line_sum(struct line line, bool magnitudes)
{
    if (line.length > 16)
        return line_sum((struct line){line.first, line.length / 2, line.stride}, magnitudes) +
               line_sum((struct line){at(line, line.length / 2), line.length - line.length / 2, line.stride},
                        magnitudes);
    real sum = 0;
    for (int64_t i = 0; i < line.length; i++)
        sum += magnitudes ? fabsl(*at(line, i)) : *at(line, i);
    return sum;
}

static int64_t line_extreme(struct line line, bool largest)
{
    int64_t best = 0;
    for (int64_t i = 1; i < line.length && !isnan(*at(line, best)); i++)
        if (isnan(*at(line, i)) || (largest ? *at(line, i) > *at(line, best) : *at(line, i) < *at(line, best)))
            best = i;
    return best;
}

static real line_wrapped_sum(struct line line)
{
    uint64_t sum = 0;
    for (int64_t i = 0; i < line.length; i++)
        sum += (uint64_t)(int64_t)*at(line, i);
    return number_wrap(BERTH_I64, sum);
}

const char *reduction_name(enum reduction reduction)
{
    return reductions[reduction].name;
}

berth_tensor reduction_call(enum reduction reduction, berth_tensor x, int axis)
{
    return reductions[reduction].call(x, axis);
}

static berth_type reduced_type(enum reduction reduction, berth_type type)
{
    if (reduction == SUM)
        return is_float(type) ? working_type(type) : BERTH_I64;
    if (reduction == MEAN)
        return is_float(type) ? type : job.default_type;
    return reduction >= ARGMAX ? BERTH_I64 : type;
}

struct array *apply_reduction(enum reduction reduction, const struct array *x, int axis)
{
    berth_shape shape = axis == BERTH_ALL ? (berth_shape){0} : x->shape;
    if (axis != BERTH_ALL)
        shape.lengths[shape_axis(shape, axis)] = 1;
    struct array *result = array_new(reductions[reduction].name, reduced_type(reduction, x->type), shape);
    result->tensor = reduction_call(reduction, x->tensor, axis);
    result->operands[0] = x;
    result->either_zero = true;
    result->scales = case_memory(result->count, sizeof(real));
    struct around around = shape_around(x->shape, axis);
    for (int64_t i = 0; i < result->count; i++) {
        struct line line = line_of(x->values, around, i);
        if (reduction > MEAN) {
            int64_t place = line_extreme(line, reduction == MAX || reduction == ARGMAX);
            result->values[i] = reduction >= ARGMAX ? place : *at(line, place);
        } else if (!is_float(result->type)) {
            result->values[i] = line_wrapped_sum(line);
        } else {
            real divisor = reduction == MEAN ? line.length : 1;
            result->values[i] = line_sum(line, false) / divisor;
            result->scales[i] = line_sum(line, true) / divisor;
        }
    }
    return result;
}

const char *row_function_name(enum row_function function)
{
    static const char *const names[ROW_FUNCTION_COUNT] = {"softmax", "log_softmax", "layer_norm"};
    return names[function];
}

static void softmax_line(struct line x, struct line y, struct line scales, bool logarithm)
{
    real largest = *at(x, line_extreme(x, true));
    for (int64_t i = 0; i < x.length; i++)
        *at(y, i) = expl(*at(x, i) - largest);
    real sum = line_sum(y, false), log_sum = logl(sum);
    for (int64_t i = 0; i < x.length; i++) {
        real shifted = *at(x, i) - largest, value = logarithm ? shifted - log_sum : *at(y, i) / sum;
        *at(y, i) = value;
        *at(scales, i) = logarithm ? 1 - value : value == 0 ? 0 : value * (1 - shifted);
    }
}

static void layer_norm_line(struct line x, struct line y, struct line scales)
{
    real mean = line_sum(x, false) / x.length, magnitude = line_sum(x, true) / x.length;
    for (int64_t i = 0; i < x.length; i++)
        *at(y, i) = (*at(x, i) - mean) * (*at(x, i) - mean);
    real deviation = sqrtl(line_sum(y, false) / x.length + NORM_EPSILON);
    for (int64_t i = 0; i < x.length; i++) {
        *at(y, i) = (*at(x, i) - mean) / deviation;
        *at(scales, i) = fabsl(*at(y, i)) + magnitude / deviation;
    }
}

struct array *normalize(enum row_function function, const struct array *x, int axis)
{
    struct array *result =
        array_new(row_function_name(function), is_float(x->type) ? x->type : job.default_type, x->shape);
    result->tensor = function == SOFTMAX       ? berth_softmax(x->tensor, axis)
                     : function == LOG_SOFTMAX ? berth_log_softmax(x->tensor, axis)
                                               : berth_layer_norm(x->tensor, axis, NORM_EPSILON);
    result->operands[0] = x;
    result->pointwise = result->either_zero = true;
    result->scales = case_memory(result->count, sizeof(real));
    struct around around = shape_around(x->shape, axis);
    for (int64_t i = 0; i < around.before * around.after && around.length > 0; i++) {
        struct line from = line_of(x->values, around, i), to = line_of(result->values, around, i);
        if (function == LAYER_NORM)
            layer_norm_line(from, to, line_of(result->scales, around, i));
        else
            softmax_line(from, to, line_of(result->scales, around, i), function == LOG_SOFTMAX);
    }
    return result;
}

struct array *take(const struct array *x, int axis, const struct array *places)
{
    berth_shape shape = {0};
    for (int i = 0; i < x->shape.rank; i++) {
        if (i != shape_axis(x->shape, axis))
            shape.lengths[shape.rank++] = x->shape.lengths[i];
        else
            for (int j = 0; j < places->shape.rank; j++)
                shape.lengths[shape.rank++] = places->shape.lengths[j];
    }
    struct array *result = array_new("take", x->type, shape);
    result->tensor = berth_take(x->tensor, axis, places->tensor);
    result->operands[0] = x;
    result->operands[1] = places;
    struct around around = shape_around(x->shape, axis);
    for (int64_t i = 0; i < result->count; i++) {
        int64_t before = i / around.after / places->count,
                along = (int64_t)places->values[i / around.after % places->count];
        result->values[i] = x->values[(before * around.length + along) * around.after + i % around.after];
    }
    return result;
}

struct array *join(struct array *const *parts, int count, int axis)
{
    berth_shape shape = parts[0]->shape;
    berth_type type = parts[0]->type;
    berth_tensor *tensors = case_memory(count, sizeof(*tensors));
    int along = shape_axis(shape, axis);
    shape.lengths[along] = 0;
    for (int i = 0; i < count; i++) {
        shape.lengths[along] += parts[i]->shape.lengths[along];
        type = wider_type(type, parts[i]->type);
        tensors[i] = parts[i]->tensor;
    }
    struct array *result = array_new("join", type, shape);
    result->tensor = berth_join(tensors, count, axis);
    for (int i = 0; i < count && i < OPERANDS_MOST; i++)
        result->operands[i] = parts[i];
    struct around around = shape_around(shape, axis);
    real *next = result->values;
    for (int64_t before = 0; before < around.before; before++)
        for (int i = 0; i < count; i++)
            for (int64_t j = 0, run = parts[i]->shape.lengths[along] * around.after; j < run; j++)
                *next++ = number_cast(type, parts[i]->type, parts[i]->values[before * run + j]);
    return result;
}
