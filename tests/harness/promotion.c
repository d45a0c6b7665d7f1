/* Operands of different types, and numbers as operands. */
#include "judge.h"
#include "reference.h"

#include <math.h>

static void check_pair(enum operation operation, const struct array *a, const struct array *b)
{
    if (operation_takes(operation, a, b))
        expect(apply(operation, a, b), LAYOUT_DENSE);
    else
        EXPECT_REFUSAL(operation_call(operation, a->tensor, b->tensor));
}

static void check_types(berth_type left, berth_type right)
{
    /* A third of the pairs are as near to equal as the types allow, where the type of a comparison shows. */
    const struct array *special_a = data_special(left), *special_b = data_special(right);
    struct array *a = data_new(left, BERTH_SHAPE(by_size(387, 6007)), DATA_WILD),
                 *b = data_new(right, a->shape, DATA_WILD);
    for (int64_t i = 0; i < a->count; i++) {
        if (draw(0, 1))
            a->values[i] = special_a->values[draw(0, special_a->count - 1)];
        if (i % 3 == 0)
            b->values[i] = number_cast(right, left, a->values[i]);
        else if (i % 3 == 1)
            b->values[i] = special_b->values[draw(0, special_b->count - 1)];
    }
    array_place(a, LAYOUT_DENSE);
    array_place(b, LAYOUT_DENSE);
    check_pair(SUBTRACT, a, b);
    check_pair((enum operation)draw(EQUAL, GREATER_EQUAL), a, b);
    for (int i = 0, first = (int)draw(0, FIRST_UNARY - 1); i < by_size(1, 4); i++)
        check_pair((enum operation)((first + 4 * i) % FIRST_UNARY), a, b);
    berth_type condition = (berth_type)draw(BERTH_BOOL, BERTH_F64);
    expect(apply_select(array_place(data_spoil(data_new(condition, a->shape, DATA_WHOLE), 9), LAYOUT_DENSE), a, b),
           LAYOUT_DENSE);
}

/* 0.1 and 2049 are not numbers of the narrower types. The small whole powers and their like invite short cuts. */
static const double scalars[] = {0.1, 2, 0.5, -1, 1, 3, -0.5, 0, -0.0, 2049, 1e5, -1e-9, 1e300, INFINITY, NAN};
static const int64_t integers[] = {2,  -1,   0,        1,         7,         255,       256,
                                   -3, 2049, 16777217, INT32_MIN, 1LL << 31, INT64_MAX, INT64_MIN};

static void check_numbers(enum operation operation, berth_type type, bool whole)
{
    struct array *x = data_special(type);
    if (is_float(type))
        x->values[1] = number_round(type, scalars[0]);
    array_place(x, LAYOUT_DENSE);
    bool on_the_left = draw(0, 1);
    for (int side = 0; side < (operation == POW || operation == DIVIDE ? 2 : 1); side++) {
        for (int i = 0; i < (whole ? COUNT(integers) : COUNT(scalars)); i++) {
            const struct array *number = whole ? array_integer(integers[i]) : array_scalar(scalars[i]);
            if (i < 2 || !options.quick || draw(0, 3) == 0)
                check_pair(operation, on_the_left != side ? number : x, on_the_left != side ? x : number);
        }
    }
}

static void check_select_numbers(berth_type type)
{
    const struct array *x = array_place(data_special(type), LAYOUT_DENSE);
    const struct array *condition = input(BERTH_BOOL, x->shape, DATA_PLAIN, LAYOUT_DENSE);
    expect(apply_select(condition, x, array_scalar(0.1)), LAYOUT_DENSE);
    expect(apply_select(x, array_integer(3), x), LAYOUT_DENSE);
}

void family_promotion(void)
{
    EACH_TYPE (left)
        EACH_TYPE (right)
            CASE ("%s with %s", berth_type_name(left), berth_type_name(right))
                check_types(left, right);
    EACH_TYPE (type) {
        for (enum operation operation = 0; operation < FIRST_UNARY; operation++) {
            /* A quick run takes a third of the grid, along its diagonals. */
            for (int whole = 0; whole < 2; whole++)
                if (!options.quick || (operation + type + (unsigned)whole) % 3 == 0)
                    CASE ("%s %s and %s", operator_name(operation), berth_type_name(type), whole ? "integer" : "scalar")
                        check_numbers(operation, type, whole);
        }
        CASE ("select %s and numbers", berth_type_name(type))
            check_select_numbers(type);
    }
}
