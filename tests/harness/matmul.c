/* The matrix product. */
#include "judge.h"
#include "reference.h"

#include <math.h>

/* Rows, inner and columns: empty, skinny, around the edges of tiles, and large enough for the fastest kernels. */
static const int64_t sizes[][3] = {
    {0, 5, 3},      {3, 5, 0},       {4, 0, 6},       {1, 1, 1},         {3, 5, 7},          {1, 301, 1},
    {1, 67, 35},    {35, 67, 1},     {37, 1, 41},     {16, 16, 16},      {17, 33, 15},       {32, 40, 24},
    {3, 1031, 2},   {65, 9, 63},     {130, 7, 5},     {5, 7, 130},       {64, 64, 64},       {128, 128, 128},
    {129, 65, 127}, {127, 136, 264}, {256, 784, 10},  {1, 2048, 2056},   {2056, 2048, 1},    {8, 20011, 8},
    {70001, 3, 2},  {2, 3, 70001},   {520, 264, 392}, {1031, 129, 1033}, {1536, 1024, 2048},
};

/* Makes the rows of a left operand, or the columns of a right one, repeat as the reference needs. */
static struct array *repeating(struct array *x, bool left)
{
    int64_t rows = x->shape.lengths[x->shape.rank - 2], columns = x->shape.lengths[x->shape.rank - 1];
    for (int64_t i = 0; i < x->count; i++) {
        if (left && i / columns % rows >= ROW_PERIOD)
            x->values[i] = x->values[i - ROW_PERIOD * columns];
        if (!left && i % columns >= COLUMN_PERIOD)
            x->values[i] = x->values[i - COLUMN_PERIOD];
    }
    return x;
}

static struct array *operand(berth_type type, berth_shape shape, bool left, enum layout layout, int spoiled)
{
    return array_place(repeating(data_spoil(data_new(type, shape, DATA_PLAIN), spoiled), left), layout);
}

static void check_size(berth_type type, const int64_t size[3], int transposes)
{
    enum layout left = transposes & 1 ? LAYOUT_TRANSPOSED : LAYOUT_DENSE,
                right = transposes & 2 ? LAYOUT_TRANSPOSED : LAYOUT_DENSE;
    const struct array *a = operand(type, BERTH_SHAPE(size[0], size[1]), true, left, 0);
    expect(matmul(a, operand(type, BERTH_SHAPE(size[1], size[2]), false, right, 0)), LAYOUT_DENSE);
}

static int64_t draw_side(void)
{
    int64_t side = draw(1, by_size(24, 200));
    return draw(0, 2) ? side : (side + 7) / 8 * 8;
}

/* Some of the batch axes, with some of length 1, and then a matrix. */
static berth_shape draw_stack(berth_shape batches, int64_t rows, int64_t columns)
{
    berth_shape shape = {0};
    for (int axis = draw(0, 2) ? 0 : (int)draw(0, batches.rank); axis < batches.rank; axis++)
        shape.lengths[shape.rank++] = draw(0, 3) ? batches.lengths[axis] : 1;
    shape.lengths[shape.rank++] = rows;
    shape.lengths[shape.rank++] = columns;
    return shape;
}

static void check_random(berth_type type, int batch_rank)
{
    berth_shape batches = draw_shape(batch_rank, by_size(6, 12));
    int64_t rows = draw_side(), inner = draw_side(), columns = draw_side();
    int spoiled = draw(0, 2) ? 0 : 2;
    berth_shape left = draw_stack(batches, rows, inner), right = draw_stack(batches, inner, columns);
    const struct array *a = operand(type, left, true, draw_layout(), spoiled);
    berth_type other = draw(0, 7) ? type : (berth_type)draw(BERTH_F16, BERTH_F64);
    const struct array *b = operand(other, right, false, draw_layout(), spoiled);
    if (draw(0, 5) == 0)
        b = apply(NEGATE, b, NULL);
    const struct array *c = matmul(a, b);
    expect(c, draw_layout());
}

/* Every operand needs its last bit, which TF32 would drop, and every sum more bits than a half has. */
static void check_precision(berth_type type)
{
    int64_t side = by_size(16, 128), inner = is_half(type) ? 4096 : 64;
    struct array *a = array_new("data", type, BERTH_SHAPE(side, inner)),
                 *b = array_new("data", type, BERTH_SHAPE(inner, side));
    for (int64_t i = 0; i < a->count; i++) {
        a->values[i] = is_half(type) ? (i % inner < inner / 2 ? 33 : -33) + (i % 16 == 0) : 1 + 0x1p-12 + 0x1p-22;
        b->values[i] = type == BERTH_F64 ? 1 + 0x1p-40 : 1;
    }
    expect(matmul(array_place(a, LAYOUT_DENSE), array_place(b, LAYOUT_DENSE)), LAYOUT_DENSE);

    case_note("subnormal operands");
    for (int64_t i = 0; i < a->count; i++) {
        a->values[i] = number_ulp(type, 0) * (1 + i % inner % 3);
        b->values[i] = 1024;
    }
    expect(matmul(array_place(a, LAYOUT_DENSE), array_place(b, LAYOUT_DENSE)), LAYOUT_DENSE);
}

/* A vector stands for a row or a column, whose axis the result leaves out. */
static void check_vectors(berth_type type)
{
    const struct array *row = operand(type, BERTH_SHAPE(1, 37), true, LAYOUT_STEPPED, 0);
    const struct array *column = operand(type, BERTH_SHAPE(37, 1), false, LAYOUT_MISALIGNED, 0);
    const struct array *stack = operand(type, BERTH_SHAPE(2, 37, 37), true, LAYOUT_DENSE, 0);
    const struct array *pairs[][2] = {{row, stack}, {stack, column}, {row, column}};
    for (int i = 0; i < 3; i++) {
        const struct array *a = pairs[i][0], *b = pairs[i][1];
        struct array *c = matmul(a, b);
        c->shape = i == 2 ? (berth_shape){0} : BERTH_SHAPE(2, 37);
        c->tensor = berth_matmul(a == row ? berth_reshape(a->tensor, BERTH_SHAPE(-1)) : a->tensor,
                                 b == column ? berth_reshape(b->tensor, BERTH_SHAPE(-1)) : b->tensor);
        expect(c, LAYOUT_DENSE);
    }
}

static void check_many_batches(berth_type type)
{
    int64_t batches = by_size(67, 70001);
    const struct array *a = operand(type, BERTH_SHAPE(batches, 2, 3), true, LAYOUT_DENSE, 0);
    expect(matmul(a, operand(type, BERTH_SHAPE(batches, 3, 2), false, LAYOUT_DENSE, 0)), LAYOUT_DENSE);
    expect(matmul(operand(type, BERTH_SHAPE(0, 4, 2), true, LAYOUT_DENSE, 0), array_slice(a, 0, 0, 1, 1)),
           LAYOUT_DENSE);
}

void family_matmul(void)
{
    EACH_FLOAT (type) {
        const char *name = berth_type_name(type);
        for (int i = 0; i < COUNT(sizes); i++) {
            const int64_t *size = sizes[i];
            int64_t work = size[0] * size[1] * size[2];
            for (int transposes = 0; transposes < 4 && work <= by_size(40000, INT64_MAX); transposes++) {
                bool all_four = !options.quick && (work < 100000000 || type == BERTH_F16);
                if (all_four || (i + (int)type) % 4 == transposes)
                    CASE ("%s %lld x %lld x %lld %c%c", name, (long long)size[0], (long long)size[1],
                          (long long)size[2], "nt"[transposes % 2], "nt"[transposes / 2])
                        check_size(type, size, transposes);
            }
        }
        for (int i = 0; i < by_size(8, 40); i++)
            CASE ("%s random %d", name, i)
                check_random(type, i % 8 == 7 ? BERTH_MAX_RANK - 2 : i % 4);
        CASE ("%s precision", name)
            check_precision(type);
        CASE ("%s vectors", name)
            check_vectors(type);
        CASE ("%s many batches", name)
            check_many_batches(type);
    }
    CASE ("of integers")
        EXPECT_REFUSAL(
            berth_matmul(berth_zeros(BERTH_I32, BERTH_SHAPE(2, 2)), berth_zeros(BERTH_I32, BERTH_SHAPE(2, 2))));
}
