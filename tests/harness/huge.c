/* One operator of each family on more elements than 32 bits can count.
 *
 * Element i of an input is i % PERIOD, so any part of it can be made again on the host. A result is compared in windows
 * at its ends, and around the edge and twice the edge. With --huge the edge is 2^31, and a case needs up to 22 GB on
 * the device and 9 GB on the host. Otherwise it is small, which keeps these checks themselves in working order.
 */
#include "judge.h"
#include "reference.h"

#include <string.h>

enum {
    PERIOD = 251,
    WINDOWS = 4,
    WINDOW_ELEMENTS = 600,
};

static int64_t edge(void)
{
    return options.huge ? (int64_t)1 << 31 : 1 << 12;
}

/* The shape, with as many along its first axis as take it past twice the edge. */
static berth_shape stretched(berth_shape shape)
{
    shape.lengths[0] = 1;
    int64_t item = shape_count(shape);
    shape.lengths[0] = (2 * edge() + 2 * WINDOW_ELEMENTS) / item + 3;
    return shape;
}

static berth_tensor computed(berth_tensor tensor)
{
    case_succeeds(berth_compute(tensor), "berth_compute");
    return tensor;
}

static berth_tensor pattern(berth_type type, berth_shape shape)
{
    berth_tensor places = berth_range(BERTH_I64, shape_count(shape));
    return berth_reshape(computed(berth_cast(berth_remainder(places, berth_integer(PERIOD)), type)), shape);
}

/* A run of places along the first axis. */
struct window {
    int64_t start, end;
};

static struct window window_of(berth_shape shape, int index)
{
    int64_t length = shape.lengths[0], item = shape_count(shape) / length, half = WINDOW_ELEMENTS / 2 / item + 1;
    int64_t middle = index == 0 ? half : index == WINDOWS - 1 ? length - half : index * edge() / item;
    case_note("from %lld along the first axis", (long long)(middle - half));
    return (struct window){middle - half, middle + half};
}

static struct array *pattern_in(berth_type type, berth_shape shape, struct window window)
{
    int64_t first = window.start * (shape_count(shape) / shape.lengths[0]);
    shape.lengths[0] = window.end - window.start;
    struct array *x = array_new("pattern", type, shape);
    for (int64_t i = 0; i < x->count; i++)
        x->values[i] = (first + i) % PERIOD;
    return array_place(x, LAYOUT_PLAIN);
}

static void expect_window(struct array *wanted, berth_tensor result, struct window window)
{
    wanted->tensor = berth_slice(result, 0, window.start, window.end);
    expect(wanted, LAYOUT_PLAIN);
}

/* For an operator that treats each place along the first axis alone. It is given the huge tensor as an array with no
 * values, through `call`, and each window through `reference`. */
struct separable {
    const char *name;
    berth_type type;
    berth_shape shape;
    berth_tensor (*call)(berth_tensor x, const struct array *other);
    struct array *(*reference)(const struct array *x, const struct array *other);
    berth_shape other; /* a small operand */
};

static const berth_window padded = {.size = sizeof(berth_window), .padding = {1, 1}};
static const berth_window pairs = {.size = sizeof(berth_window), .extent = {2, 2}};

static berth_tensor call_map(berth_tensor x, const struct array *other)
{
    return berth_add(berth_multiply(x, other->tensor), x);
}

static struct array *map_reference(const struct array *x, const struct array *other)
{
    return apply(ADD, apply(MULTIPLY, x, other), x);
}

static berth_tensor call_product(berth_tensor x, const struct array *other)
{
    return berth_matmul(x, other->tensor);
}

static berth_tensor call_convolution(berth_tensor x, const struct array *other)
{
    return berth_conv2d(x, other->tensor, &padded);
}

static struct array *convolution_reference(const struct array *x, const struct array *other)
{
    return convolve(FORWARD, x, other, x, &padded);
}

static berth_tensor call_image_gradient(berth_tensor x, const struct array *other)
{
    return berth_conv2d_image_gradient(berth_shape_of(x), other->tensor, x, &padded);
}

static struct array *image_gradient_reference(const struct array *x, const struct array *other)
{
    return convolve(IMAGE_GRADIENT, x, other, x, &padded);
}

static berth_tensor call_take(berth_tensor x, const struct array *other)
{
    return berth_take(other->tensor, 0, x);
}

static struct array *take_reference(const struct array *x, const struct array *other)
{
    return take(other, 0, x);
}

static const struct separable separables[] = {
    {"map", BERTH_F16, {1}, call_map, map_reference},
    {"broadcast", BERTH_U8, {2, {0, 37}}, call_map, map_reference, {1, {37}}},
    {"take by many places", BERTH_U8, {1}, call_take, take_reference, {1, {PERIOD}}},
    {"matmul", BERTH_F16, {2, {0, 64}}, call_product, matmul, {2, {64, 64}}},
    {"convolution", BERTH_F16, {4, {0, 2, 16, 16}}, call_convolution, convolution_reference, {4, {2, 2, 3, 3}}},
    {"image gradient",
     BERTH_F16,
     {4, {0, 2, 16, 16}},
     call_image_gradient,
     image_gradient_reference,
     {4, {2, 2, 3, 3}}},
};

static void check_separable(const struct separable *separable)
{
    berth_shape shape = stretched(separable->shape);
    const struct array *other = input(separable->type, separable->other, DATA_PLAIN, LAYOUT_DENSE);
    berth_tensor result = computed(separable->call(pattern(separable->type, shape), other));
    for (int i = 0; i < WINDOWS; i++) {
        struct window window = window_of(shape, i);
        expect_window(separable->reference(pattern_in(separable->type, shape, window), other), result, window);
    }
}

static void check_cast(void)
{
    berth_shape shape = stretched(BERTH_SHAPE(0));
    berth_tensor result = computed(berth_cast(pattern(BERTH_U8, shape), BERTH_F32));
    for (int i = 0; i < WINDOWS; i++) {
        struct window window = window_of(shape, i);
        expect_window(pattern_in(BERTH_F32, shape, window), result, window);
    }
}

static void check_strided_copy(void)
{
    berth_shape shape = stretched(BERTH_SHAPE(0, 67));
    int64_t rows = shape.lengths[0];
    berth_tensor source = berth_transpose(pattern(BERTH_U8, BERTH_SHAPE(67, rows)));
    berth_tensor result = computed(berth_copy(berth_slice_step(source, 0, rows - 1, -1, -1)));
    for (int i = 0; i < WINDOWS; i++) {
        struct window window = window_of(shape, i);
        struct array *wanted = array_new("copy", BERTH_U8, BERTH_SHAPE(window.end - window.start, 67));
        for (int64_t j = 0; j < wanted->count; j++)
            wanted->values[j] = (j % 67 * rows + rows - 1 - window.start - j / 67) % PERIOD;
        expect_window(wanted, result, window);
    }
}

static void check_random(void)
{
    berth_shape shape = stretched(BERTH_SHAPE(0));
    berth_tensor result = computed(berth_uniform(BERTH_F16, shape, 7));
    for (int i = 0; i < WINDOWS; i++) {
        struct window window = window_of(shape, i);
        struct array *wanted = array_new("uniform", BERTH_F16, BERTH_SHAPE(window.end - window.start));
        for (int64_t j = 0; j < wanted->count; j++)
            wanted->values[j] = fraction_at(BERTH_F16, splitmix(0, 7), window.start + j);
        expect_window(wanted, result, window);
    }
}

/* The sum of `count` elements of the pattern that lie `stride` apart. They repeat with its period. */
static int64_t pattern_sum(int64_t first, int64_t stride, int64_t count)
{
    int64_t sum = 0;
    for (int64_t i = 0; i < PERIOD; i++)
        sum += (first + i * stride) % PERIOD * (count / PERIOD + (i < count % PERIOD));
    return sum;
}

static void check_folds(void)
{
    berth_shape shape = stretched(BERTH_SHAPE(0, 301));
    berth_tensor x = pattern(BERTH_U8, shape), rows = computed(berth_sum(x, BERTH_ROWS));
    expect_near("the sum of all", berth_number(berth_sum(x, BERTH_ALL)), pattern_sum(0, 1, shape_count(shape)), 0);
    struct array *columns = array_new("sum", BERTH_I64, BERTH_SHAPE(1, 301));
    columns->tensor = berth_sum(x, BERTH_COLUMNS);
    for (int64_t i = 0; i < columns->count; i++)
        columns->values[i] = pattern_sum(i, 301, shape.lengths[0]);
    expect(columns, LAYOUT_DENSE);
    for (int i = 0; i < WINDOWS; i++) {
        struct window window = window_of(shape, i);
        expect_window(apply_reduction(SUM, pattern_in(BERTH_U8, shape, window), BERTH_ROWS), rows, window);
    }
}

/* Each new maximum comes before the last, and so wins. */
static void check_argmax(void)
{
    berth_shape shape = stretched(BERTH_SHAPE(0));
    berth_tensor x = pattern(BERTH_U8, shape);
    const int64_t places[] = {shape.lengths[0] - 1, 2 * edge() + 5, edge() + 3};
    for (int i = 0; i < COUNT(places); i++) {
        case_succeeds(berth_assign(berth_slice(x, 0, places[i], places[i] + 1), berth_integer(255)), "berth_assign");
        expect_near("the place of the maximum", berth_number(berth_argmax(x, BERTH_ALL)), places[i], 0);
    }
}

static void check_row_program(void)
{
    berth_shape shape = stretched(BERTH_SHAPE(0, 1000));
    berth_tensor result = computed(berth_layer_norm(pattern(BERTH_F16, shape), BERTH_ROWS, NORM_EPSILON));
    for (int i = 0; i < WINDOWS; i++) {
        struct window window = window_of(shape, i);
        expect_window(normalize(LAYER_NORM, pattern_in(BERTH_F16, shape, window), BERTH_ROWS), result, window);
    }
}

static void check_far_places(void)
{
    berth_shape shape = stretched(BERTH_SHAPE(0));
    const int64_t places[] = {2 * edge(), 0, edge() - 1, shape.lengths[0] - 1, edge(), 2 * edge() - 1};
    struct array *wanted = array_new("take", BERTH_F16, BERTH_SHAPE(COUNT(places)));
    wanted->tensor = berth_take(pattern(BERTH_F16, shape), 0, berth_from(BERTH_I64, wanted->shape, places));
    for (int i = 0; i < COUNT(places); i++)
        wanted->values[i] = places[i] % PERIOD;
    expect(wanted, LAYOUT_DENSE);
}

static void check_pooling(void)
{
    berth_shape shape = stretched(BERTH_SHAPE(0, 2, 16, 16));
    berth_tensor x = pattern(BERTH_F16, shape), pooled = computed(berth_max_pool2d(x, &pairs));
    berth_tensor gradient = computed(berth_max_pool2d_gradient(x, pooled, &pairs));
    for (int i = 0; i < WINDOWS; i++) {
        struct window window = window_of(shape, i);
        const struct array *images = pattern_in(BERTH_F16, shape, window);
        struct array *wanted = pool(true, images, NULL, &pairs);
        expect_window(pool(true, images, wanted, &pairs), gradient, window);
        expect_window(wanted, pooled, window);
    }
}

static void check_transfer(void)
{
    berth_shape shape = stretched(BERTH_SHAPE(0));
    size_t size = (size_t)shape.lengths[0];
    unsigned char *sent = case_memory(shape.lengths[0], 1), *back = case_memory(shape.lengths[0], 1);
    for (size_t i = 0; i < PERIOD; i++)
        sent[i] = (unsigned char)i;
    for (size_t done = PERIOD; done < size; done *= 2)
        memcpy(sent + done, sent, done < size - done ? done : size - done);
    berth_tensor x = berth_from(BERTH_U8, shape, sent);
    if (case_succeeds(berth_read(x, BERTH_U8, back, shape.lengths[0]), "berth_read") && memcmp(sent, back, size) != 0)
        case_fail("what came back is not what was sent");
    for (int i = 0; i < WINDOWS; i++) {
        struct window window = window_of(shape, i);
        expect_window(pattern_in(BERTH_U8, shape, window), x, window);
    }
}

void family_huge(void)
{
    static const struct {
        const char *name;
        void (*check)(void);
    } others[] = {
        {"cast", check_cast},
        {"strided copy", check_strided_copy},
        {"random", check_random},
        {"sums", check_folds},
        {"argmax", check_argmax},
        {"row program", check_row_program},
        {"take from far places", check_far_places},
        {"pooling", check_pooling},
        {"transfer", check_transfer},
    };
    for (int i = 0; i < COUNT(others); i++)
        CASE ("%s", others[i].name)
            others[i].check();
    for (int i = 0; i < COUNT(separables); i++)
        CASE ("%s", separables[i].name)
            check_separable(&separables[i]);
}
