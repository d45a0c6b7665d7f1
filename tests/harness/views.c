/* Awkward shapes, broadcasting, views as operands and as targets, and assignments that overlap their sources. */
#include "judge.h"
#include "reference.h"

#include <string.h>

/* Around the widths of vectors, warps, blocks and tiles. A quick run stops at the first that is too long for it. */
static const int64_t lengths[] = {0,    1,    2,    3,    4,    5,    7,    8,    9,     15,    16,    17,     31,
                                  32,   33,   63,   64,   65,   127,  129,  255,  256,   257,   511,   513,    1023,
                                  1024, 1025, 2047, 2049, 4095, 4097, 8191, 8193, 16385, 65535, 65537, 300007, 1200007};

static const berth_shape shapes[] = {
    {0},
    {2, {0, 5}},
    {2, {5, 0}},
    {3, {2, 0, 3}},
    {2, {1, 1}},
    {2, {1, 37}},
    {2, {37, 1}},
    {2, {3, 5}},
    {2, {32, 32}},
    {2, {33, 31}},
    {2, {5, 264}},
    {2, {263, 3}},
    {3, {3, 17, 8}},
    {4, {2, 1, 9, 7}},
    {8, {2, 3, 2, 1, 2, 3, 2, 2}},
    {8, {2, 2, 2, 2, 2, 2, 2, 3}},
    {2, {65, 129}},
    {3, {5, 64, 66}},
    {2, {70001, 2}},
    {2, {2, 70001}},
    {2, {517, 1031}},
};

static int64_t most_elements(void)
{
    return by_size(2100, INT64_MAX);
}

static void check_lengths(berth_type type, enum layout from, enum layout to)
{
    int64_t most = by_size(2100, type == BERTH_F32 || type == BERTH_U8 ? INT64_MAX : 70000);
    for (int i = 0; i < COUNT(lengths) && lengths[i] <= most; i++) {
        const struct array *a = input(type, BERTH_SHAPE(lengths[i]), DATA_PLAIN, from);
        expect(apply(type == BERTH_BOOL ? NOT_EQUAL : ADD, a, input(type, a->shape, DATA_PLAIN, LAYOUT_DENSE)), to);
    }
}

static void check_shape(berth_shape shape)
{
    for (enum layout layout = 0; layout < LAYOUT_COUNT; layout++) {
        if (shape_count(shape) > by_size(0, 100000) && draw(0, 1))
            continue;
        berth_type type = (berth_type)draw(BERTH_BOOL, BERTH_F64);
        const struct array *a = input(type, shape, DATA_PLAIN, layout);
        const struct array *result =
            apply(MULTIPLY, a, input(type, shape, DATA_PLAIN, draw(0, 1) ? layout : draw_layout()));
        expect(result, draw(0, 1) ? layout : draw_layout());
    }
}

static void check_copies(berth_type type, enum layout from)
{
    const struct array *x = input(type, BERTH_SHAPE(2, by_size(9, 67), by_size(36, 132)), DATA_WILD, from);
    struct array *copy = apply_cast(x, type);
    copy->tensor = berth_copy(x->tensor);
    expect(copy, LAYOUT_PLAIN);
    expect(x, LAYOUT_PLAIN);
    expect(x, draw_layout());
    expect(array_reshape(x, BERTH_SHAPE(x->count / 4, 4)), LAYOUT_PLAIN);
}

/* The shape with some axes of length 1, and perhaps without its first few. */
static berth_shape draw_part(berth_shape shape)
{
    int dropped = draw(0, 2) ? 0 : (int)draw(0, shape.rank);
    berth_shape part = {shape.rank - dropped};
    for (int axis = 0; axis < part.rank; axis++)
        part.lengths[axis] = draw(0, 2) ? shape.lengths[axis + dropped] : 1;
    return part;
}

static struct array *draw_operand(berth_type type, berth_shape shape)
{
    berth_shape part = draw_part(shape);
    return input(type, part, DATA_PLAIN, draw_layout());
}

static void check_broadcast(int rank)
{
    berth_shape shape = draw_shape(rank, by_size(600, 20000));
    berth_type type = (berth_type)draw(BERTH_U8, BERTH_F64);
    const struct array *a = draw_operand(type, shape), *b = draw_operand(type, shape);
    const struct array *chosen = apply_select(draw_operand(BERTH_BOOL, shape), apply(SUBTRACT, a, b), b);
    expect(chosen, draw_layout());

    struct guarded *target = guarded_new(type, shape, draw_layout(), NULL);
    case_succeeds(berth_assign(target->view, a->tensor), "berth_assign");
    expect_in(array_broadcast(a, shape), target);
}

static const struct array *draw_view(const struct array *x)
{
    int rank = x->shape.rank, axis = (int)draw(-rank, rank - 1);
    int64_t length = x->shape.lengths[shape_axis(x->shape, axis)], first = draw(0, length / 3),
            last = length - 1 - draw(0, length / 3);
    switch (draw(0, 3)) {
    case 0:
        return array_swap(x, axis, (int)draw(0, rank - 1));
    case 1:
        return array_slice(x, axis, first, last + 1, draw(1, 3));
    case 2:
        return array_slice(x, axis, last, first - 1, -draw(1, 3));
    default: {
        struct around around = shape_around(x->shape, axis);
        return array_reshape(x, BERTH_SHAPE(around.before, around.length, around.after));
    }
    }
}

/* Views of results that are not yet computed, and results of those. */
static void check_views_of_results(int rank)
{
    berth_type type = (berth_type)draw(BERTH_U8, BERTH_F64);
    berth_shape shape = draw_shape(rank, by_size(1000, 30000));
    const struct array *x = input(type, shape, DATA_PLAIN, draw_layout());
    for (int i = 0; i < 4; i++) {
        if (draw(0, 1))
            x = apply(ADD, x, draw_operand(type, x->shape));
        x = draw_view(x);
    }
    expect(x, draw_layout());
}

/* Assigns between two parts of one tensor. `part` cuts each from the whole, and is also used on the elements' places,
 * which tells where the values ought to land. */
struct overlap {
    const char *name;
    int axis;
    int64_t to[3],
        from[3]; /* start, end and step; an end of 0 or below -1 counts from the length, as does a start below 0 */
    bool transposed;
};

static const struct overlap overlaps[] = {
    {"in place", 0, {0, 0, 1}, {0, 0, 1}},         {"shifted on", 1, {2, 0, 1}, {0, -2, 1}},
    {"shifted back", 1, {0, -2, 1}, {2, 0, 1}},    {"shifted down", 0, {2, 0, 1}, {0, -2, 1}},
    {"shifted up", 0, {0, -2, 1}, {2, 0, 1}},      {"reversed", 1, {0, 0, 1}, {-1, -1, -1}},
    {"upside down", 0, {-1, -1, -1}, {0, 0, 1}},   {"interleaved", 1, {0, 0, 2}, {1, 0, 2}},
    {"its own row", 0, {0, 0, 1}, {3, 4, 1}},      {"its own column", 1, {0, 0, 1}, {3, 4, 1}},
    {"transposed", 0, {0, 0, 1}, {0, 0, 1}, true},
};

static struct array *cut(const struct array *x, int axis, const int64_t range[3])
{
    int64_t length = x->shape.lengths[axis];
    return array_slice(x, axis, range[0] < 0 ? length + range[0] : range[0],
                       range[1] == 0 || range[1] < -1 ? length + range[1] : range[1], range[2]);
}

static struct guarded *place_as_target(struct array *x, enum layout layout)
{
    struct guarded *whole = guarded_new(x->type, x->shape, layout, x->values);
    x->tensor = whole->view;
    x->layout = layout;
    return whole;
}

static void check_overlap(const struct overlap *overlap, berth_type type, bool computed)
{
    int64_t side = by_size(34, 300);
    struct array *x = data_new(type, BERTH_SHAPE(side, side), DATA_PLAIN);
    struct guarded *whole = place_as_target(x, draw(0, 1) ? LAYOUT_DENSE : draw_layout());
    const struct array *earlier = apply(ADD, x, x), *to = cut(x, overlap->axis, overlap->to);
    const struct array *from =
        cut(overlap->transposed ? array_swap(x, BERTH_COLUMNS, BERTH_ROWS) : x, overlap->axis, overlap->from);
    if (computed)
        from = apply(SUBTRACT, apply(ADD, from, from), to);
    case_succeeds(berth_assign(to->tensor, from->tensor), "berth_assign");

    struct array *places = apply_cast(x, type), *after = apply_cast(x, type);
    for (int64_t i = 0; i < places->count; i++)
        places->values[i] = i;
    places = cut(places, overlap->axis, overlap->to);
    for (int64_t i = 0; i < to->count; i++)
        after->values[(int64_t)places->values[i]] = from->values[shape_source(from->shape, to->shape, i)];
    expect_in(after, whole);
    case_note("a result from before the assignment");
    expect(earlier, LAYOUT_PLAIN);
    if (computed) {
        case_note("the assigned result, afterwards");
        expect(from, LAYOUT_PLAIN);
    }
}

/* Each of these reads the whole of its target to make one element of it. */
static void check_assigned_to_operand(berth_type type)
{
    static const char *const names[] = {"less its rows' maxima", "less its columns' minima", "less its maximum",
                                        "softmax", "square"};
    for (int i = 0; i < COUNT(names); i++) {
        case_note("%s", names[i]);
        int64_t side = by_size(33, ROW_PERIOD);
        struct array *x = data_new(type, BERTH_SHAPE(side, side), DATA_PLAIN);
        struct guarded *whole = place_as_target(x, LAYOUT_DENSE);
        const struct array *result =
            i == 4   ? matmul(x, x)
            : i == 3 ? normalize(SOFTMAX, x, BERTH_ROWS)
                     : apply(SUBTRACT, x, apply_reduction(i == 1 ? MIN : MAX, x, i == 2 ? BERTH_ALL : -1 - i));
        case_succeeds(berth_assign(x->tensor, result->tensor), "berth_assign");
        expect_in(result, whole);
    }
}

void family_views(void)
{
    EACH_TYPE (type) {
        const char *name = berth_type_name(type);
        CASE ("lengths %s", name)
            check_lengths(type, LAYOUT_DENSE, LAYOUT_DENSE);
        CASE ("misaligned lengths %s", name)
            check_lengths(type, type % 2 ? LAYOUT_MISALIGNED : LAYOUT_DENSE,
                          type % 3 ? LAYOUT_MISALIGNED : LAYOUT_REVERSED);
        for (enum layout layout = 0; layout < LAYOUT_COUNT; layout++)
            if (!options.quick || (type + layout) % 4 == 0)
                CASE ("copy %s %s", name, layout_name(layout))
                    check_copies(type, layout);
    }
    for (int i = 0; i < COUNT(shapes); i++)
        if (shape_count(shapes[i]) <= most_elements())
            CASE ("shape %d", i)
                check_shape(shapes[i]);
    for (int i = 0; i < by_size(24, 80); i++) {
        CASE ("broadcast %d", i)
            check_broadcast(1 + i % BERTH_MAX_RANK);
        CASE ("of results %d", i)
            check_views_of_results(1 + i % 5);
    }
    for (int i = 0; i < 2 * COUNT(overlaps); i++)
        CASE ("overlap %s%s", overlaps[i / 2].name, i % 2 ? ", computed" : "")
            check_overlap(&overlaps[i / 2], (berth_type)draw(BERTH_U8, BERTH_F64), i % 2);
    EACH_FLOAT (type)
        CASE ("assigned to an operand %s", berth_type_name(type))
            check_assigned_to_operand(type);
}
