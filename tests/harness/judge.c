/* The tolerances, and the comparison. NaN must meet NaN and an infinity itself, whatever the tolerance. */
#include "judge.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A function that is not here must give the correctly rounded result, and so must any with an integer result. */
static const struct tolerance {
    const char *function;
    double half, f32, f64;
    const char *scale; /* NULL where the error is in ulps of the exact result */
} tolerances[] = {
    {"pow", 1, 4, 4},
    {"rsqrt", 1, 4, 4},
    {"exp", 1, 4, 4},
    {"expm1", 1, 4, 4},
    {"log", 1, 4, 4},
    {"log1p", 1, 4, 4},
    {"tanh", 1, 4, 4},
    {"sigmoid", 1, 4, 4},
    {"erf", 1, 4, 4},
    {"sin", 1, 4, 4},
    {"cos", 1, 4, 4},
    /* These count the error beyond the result's own rounding, in epsilons of the working type times a scale. */
    {"normal", 8, 8, 8, "radius"},
    {"sum", 16, 16, 16, "sum |x|"},
    {"mean", 16, 16, 16, "mean |x|"},
    {"softmax", 16, 16, 16, "y (1 + |x - max|)"},
    {"log_softmax", 16, 16, 16, "1 + |y|"},
    {"layer_norm", 16, 16, 16, "|y| + mean |x| / deviation"},
    {"matmul", 8, 8, 8, "sum |a b|"},
    {"conv2d", 8, 8, 8, "sum |a b|"},
    {"conv2d_image_gradient", 8, 8, 8, "sum |a b|"},
    {"conv2d_filter_gradient", 8, 8, 8, "sum |a b|"},
    {"mean_pool2d", 4, 4, 4, "mean |x|"},
    {"mean_pool2d_gradient", 4, 4, 4, "sum |share|"},
    {"max_pool2d_gradient", 4, 4, 4, "sum |share|"},
};
_Static_assert(COUNT(tolerances) <= FUNCTIONS_MOST, "a tally needs a row for each tolerance");

static const struct tolerance *tolerance_for(const struct array *wanted)
{
    for (int i = 0; i < COUNT(tolerances) && is_float(wanted->type); i++)
        if (strcmp(tolerances[i].function, wanted->function) == 0)
            return !tolerances[i].scale || wanted->scales ? &tolerances[i] : NULL;
    return NULL;
}

static double limit_of(const struct tolerance *tolerance, berth_type type)
{
    return !tolerance ? 0 : is_half(type) ? tolerance->half : type == BERTH_F32 ? tolerance->f32 : tolerance->f64;
}

static real error_at(const struct array *wanted, const struct tolerance *tolerance, int64_t place, real found)
{
    real exact = wanted->values[place];
    if (isnan(exact) || isnan(found))
        return isnan(exact) && isnan(found) ? 0 : INFINITY;
    if (found == 0 && is_float(wanted->type) && !wanted->either_zero && !signbit(found) != !signbit(exact))
        return INFINITY;
    if (found == exact)
        return 0;
    if (!tolerance || isinf(exact) || (exact == 0 && !tolerance->scale))
        return INFINITY;
    if (isinf(found)) {
        /* An overflow stands for every number past the largest. */
        found = copysignl(ldexpl(1, type_facts[wanted->type].most_exponent + 1), found);
        if (exact / found >= 1)
            return 0;
    }
    real distance = fabsl(found - exact), ulp = number_ulp(wanted->type, exact);
    if (!tolerance->scale)
        return distance / ulp;
    if (distance <= ulp / 2)
        return 0;
    berth_type working = working_type(wanted->type);
    return (distance - ulp / 2) / (number_ulp(working, 1) * wanted->scales[place] + number_ulp(working, 0));
}

static const char *operand_text(const struct array *x)
{
    if (x->kind != ARRAY_TENSOR)
        return case_text("%s %.19Lg", x->function, x->values[0]);
    return case_text("%s%s %s", berth_type_name(x->type), shape_text(x->shape),
                     x->operands[0] ? x->function : layout_name(x->layout));
}

static const char *call_text(const struct array *wanted)
{
    const char *text = "";
    for (int i = 0; i < OPERANDS_MOST && wanted->operands[i]; i++)
        text = case_text("%s%s%s", text, i ? ", " : "", operand_text(wanted->operands[i]));
    return case_text("%s(%s) -> %s%s", wanted->function, text, berth_type_name(wanted->type),
                     shape_text(wanted->shape));
}

static const char *place_text(const struct array *wanted, int64_t place)
{
    berth_shape indices = wanted->shape;
    for (int axis = 0; axis < indices.rank; axis++)
        indices.lengths[axis] = place / shape_around(wanted->shape, axis).after % wanted->shape.lengths[axis];
    const char *text = shape_text(indices);
    for (int i = 0; wanted->pointwise && i < OPERANDS_MOST && wanted->operands[i]; i++) {
        const struct array *x = wanted->operands[i];
        text = case_text("%s%s %.19Lg", text, i ? " and" : ", of",
                         x->values[shape_source(x->shape, wanted->shape, place)]);
    }
    return text;
}

static void compare(const struct array *wanted, const real *found, const char *target)
{
    const struct tolerance *tolerance = tolerance_for(wanted);
    double limit = limit_of(tolerance, wanted->type);
    int64_t wrong = 0, worst_place = 0;
    real worst = 0;
    for (int64_t i = 0; i < wanted->count; i++) {
        real error = error_at(wanted, tolerance, i, found[i]);
        wrong += !(error <= limit);
        if (error > worst) {
            worst = error;
            worst_place = i;
        }
    }
    case_count_check(wanted->count);
    if (tolerance) {
        struct worst *record = &job.tally->worst[tolerance - tolerances][wanted->type];
        *record = (struct worst){fmax(record->error, (double)worst), true};
    }
    if (wrong)
        case_fail("%s%s: %lld wrong; at %s wanted %.19Lg, found %.19Lg%s", call_text(wanted), target, (long long)wrong,
                  place_text(wanted, worst_place), wanted->values[worst_place], found[worst_place],
                  tolerance ? case_text(" (an error of %.3Lg, over %g)", worst, limit) : "");
}

void expect(const struct array *wanted, enum layout target)
{
    const char *call = call_text(wanted);
    if (!case_succeeds(berth_check(wanted->tensor), call))
        return;
    berth_type type = berth_type_of(wanted->tensor);
    berth_shape shape = berth_shape_of(wanted->tensor);
    if (type != wanted->type || !same_shape(shape, wanted->shape)) {
        case_fail("%s: found %s%s", call, berth_type_name(type), shape_text(shape));
        return;
    }
    if (target == LAYOUT_PLAIN) {
        if (case_succeeds(berth_compute(wanted->tensor), call))
            compare(wanted, array_read(wanted->tensor)->values, "");
        return;
    }
    struct guarded *guarded = guarded_new(type, shape, target, NULL);
    const char *into = case_text(" into a %s view", layout_name(target));
    call = case_text("%s%s", call, into);
    const real *found =
        case_succeeds(berth_assign(guarded->view, wanted->tensor), call) ? guarded_read(guarded, call) : NULL;
    if (found)
        compare(wanted, found, into);
}

void expect_in(const struct array *wanted, const struct guarded *target)
{
    const real *found = guarded_read(target, call_text(wanted));
    if (found)
        compare(wanted, found, ", assigned");
}

void expect_near(const char *what, real found, real wanted, real margin)
{
    case_count_check(1);
    if (!(fabsl(found - wanted) <= margin))
        case_fail("%s: wanted %.19Lg within %.3Lg, found %.19Lg", what, wanted, margin, found);
}

void expect_refusal(const char *what, berth_status status)
{
    case_count_check(0);
    if (status != BERTH_ERROR_ARGUMENT)
        case_fail("%s: wanted a refusal of its arguments, found \"%s\"", what, berth_status_text(status));
}

void print_worst_errors(const struct tally *tally)
{
    printf("\n%-24s", "worst error (limit)");
    EACH_FLOAT (type)
        printf("%12s", berth_type_name(type));
    printf("  in units of\n");
    for (int i = 0; i < COUNT(tolerances); i++) {
        const struct tolerance *tolerance = &tolerances[i];
        const struct worst *row = tally->worst[i];
        if (!row[BERTH_F16].seen && !row[BERTH_BF16].seen && !row[BERTH_F32].seen && !row[BERTH_F64].seen)
            continue;
        printf("%-24s", tolerance->function);
        EACH_FLOAT (type) {
            char cell[32] = "-";
            if (row[type].seen)
                snprintf(cell, sizeof(cell), row[type].error < 1e3 ? "%.2f (%g)" : "%.0e (%g)", row[type].error,
                         limit_of(tolerance, type));
            printf("%12s", cell);
        }
        printf("  %s%s\n", tolerance->scale ? "epsilon * " : "ulp", tolerance->scale ? tolerance->scale : "");
    }
}
