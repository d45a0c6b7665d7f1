/* Each element-wise operator and cast on each type, over the values where it could go wrong. */
#include "judge.h"
#include "reference.h"

#include <math.h>

static void check_on(enum operation operation, struct array *a, struct array *b)
{
    array_place(a, LAYOUT_DENSE);
    expect(apply(operation, a, b ? array_place(b, LAYOUT_DENSE) : NULL), LAYOUT_DENSE);
}

static void check_unary(enum operation operation, berth_type type)
{
    check_on(operation, data_special(type), NULL);
    check_on(operation, data_new(type, BERTH_SHAPE(is_float(type) ? by_size(1027, 200003) : 259), DATA_WILD), NULL);
    if (is_half(type))
        check_on(operation, data_every_half(type, (int)by_size(29, 1)), NULL);
}

/* Powers that cover the type's range without leaving it, where an error in the logarithm is magnified most. */
static void check_finite_powers(berth_type type)
{
    const struct type_facts *facts = &type_facts[type];
    struct array *bases = data_new(type, BERTH_SHAPE(by_size(1027, 100003)), DATA_WILD);
    struct array *exponents = array_new("data", type, bases->shape);
    for (int64_t i = 0; i < bases->count; i++) {
        real exponent =
            draw_between(facts->least_exponent - facts->digits, facts->most_exponent) / log2l(fabsl(bases->values[i]));
        exponents->values[i] = number_round(type, bases->values[i] < 0 ? rintl(exponent) : exponent);
    }
    check_on(POW, bases, exponents);
}

static void check_binary(enum operation operation, berth_type type)
{
    const struct array *special = data_special(type);
    int64_t step = by_size(7, 1), count = special->count * special->count / step;
    struct array *a = array_new("data", type, BERTH_SHAPE(count)), *b = array_new("data", type, a->shape);
    for (int64_t i = 0; i < count; i++) {
        int64_t pair = i * step + draw(0, step - 1);
        a->values[i] = special->values[pair / special->count];
        b->values[i] = special->values[pair % special->count];
    }
    if (!operation_takes(operation, a, b)) {
        EXPECT_REFUSAL(operation_call(operation, array_place(a, LAYOUT_PLAIN)->tensor, a->tensor));
        return;
    }
    check_on(operation, a, b);

    /* The pairs that a quick run must not leave to chance. */
    const real ends[] = {
        0, -0.0, 1, -1, 0.5, -2, 3, INFINITY, -INFINITY, NAN, type_facts[type].least, type_facts[type].most};
    a = array_new("data", type, BERTH_SHAPE(COUNT(ends) * COUNT(ends)));
    b = array_new("data", type, a->shape);
    for (int64_t i = 0; i < a->count; i++) {
        a->values[i] = number_cast(type, BERTH_F64, ends[i / COUNT(ends)]);
        b->values[i] = number_cast(type, BERTH_F64, ends[i % COUNT(ends)]);
    }
    check_on(operation, a, b);

    a = data_new(type, BERTH_SHAPE(by_size(515, 50003)), DATA_WILD);
    check_on(operation, a, data_new(type, a->shape, DATA_WILD));
    if (is_half(type) && !options.quick) {
        a = data_every_half(type, 1);
        check_on(operation, a, data_new(type, a->shape, DATA_WILD));
    }
    if (operation == POW && is_float(type))
        check_finite_powers(type);
}

/* Numbers of `from` on, just under and just over the midpoints between those of `to`. */
static struct array *near_ties(berth_type from, berth_type to)
{
    struct array *x = data_new(to, BERTH_SHAPE(by_size(259, 30011)), DATA_WILD);
    x->type = from;
    for (int64_t i = 0; i < x->count; i++) {
        real tie = x->values[i] + number_ulp(to, x->values[i]) / 2;
        x->values[i] = number_cast(from, BERTH_F64, tie + draw(-1, 1) * (is_float(from) ? number_ulp(from, tie) : 1));
    }
    return x;
}

static void check_cast(berth_type from, berth_type to)
{
    const struct array *special = array_place(data_special(from), LAYOUT_DENSE);
    expect(apply_cast(special, to), LAYOUT_DENSE);
    struct array *many = is_half(from) ? data_every_half(from, (int)by_size(29, 1))
                                       : data_new(from, BERTH_SHAPE(by_size(515, 30011)), DATA_WILD);
    expect(apply_cast(array_place(many, LAYOUT_DENSE), to), LAYOUT_DENSE);
    if (is_float(to))
        expect(apply_cast(array_place(near_ties(from, to), LAYOUT_DENSE), to), LAYOUT_DENSE);

    case_note("by berth_read");
    struct array *wanted = apply_cast(special, to);
    void *elements = case_memory(wanted->count, berth_type_size(to));
    case_succeeds(berth_read(special->tensor, to, elements, wanted->count), "berth_read");
    wanted->tensor = berth_from(to, wanted->shape, elements);
    expect(wanted, LAYOUT_PLAIN);

    case_note("by berth_assign");
    struct guarded *target = guarded_new(to, wanted->shape, LAYOUT_DENSE, NULL);
    case_succeeds(berth_assign(target->view, special->tensor), "berth_assign");
    expect_in(wanted, target);
}

/* Each step of a chain is rounded or wrapped to its type, and a product is not merged with the sum that follows it. */
static void check_chain(berth_type type)
{
    berth_shape shape = BERTH_SHAPE(by_size(515, 10007));
    enum data data = is_float(type) ? DATA_PLAIN : DATA_WILD;
    const struct array *a = input(type, shape, data, LAYOUT_DENSE), *b = input(type, shape, data, LAYOUT_DENSE);
    const struct array *sum = apply(ADD, apply(MULTIPLY, a, b), a);
    expect(apply_cast(apply(SUBTRACT, sum, apply(MULTIPLY, b, b)), BERTH_F64), LAYOUT_DENSE);
    const struct array *wide = input(BERTH_F64, shape, DATA_WILD, LAYOUT_DENSE);
    expect(apply(SUBTRACT, apply_cast(apply_cast(wide, type), BERTH_F64), wide), LAYOUT_DENSE);
}

void family_elementwise(void)
{
    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++)
        EACH_TYPE (type)
            CASE ("%s %s", operator_name(operation), berth_type_name(type))
                (operation < FIRST_UNARY ? check_binary : check_unary)(operation, type);
    EACH_TYPE (from) {
        EACH_TYPE (to)
            CASE ("cast %s to %s", berth_type_name(from), berth_type_name(to))
                check_cast(from, to);
        CASE ("chain %s", berth_type_name(from))
            check_chain(from);
    }
}
