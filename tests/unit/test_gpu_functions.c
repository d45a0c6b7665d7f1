/* The error of each of the GPU's functions, in ulps of its type, against the C library's in long double.
 *
 * The pretend driver's approximations are better than a card's, so only a card gives the figures. There,
 * BERTH_TEST_SAMPLES sets how many are tried, sweeps all of f32, and prints the worst. An argument picks one function.
 */
#include "base/arena.h"
#include "runtime/raw_buffer.h"
#include "support/elements.h"
#include "support/sketch.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    ROW = 64,   /* the samples that share one divisor */
    PARTS = 16, /* of a sweep */
};

static long double rsqrt_exactly(long double x)
{
    return 1 / sqrtl(x);
}

static long double sigmoid_exactly(long double x)
{
    return 1 / (1 + expl(-x));
}

static long double divide_exactly(long double x, long double y)
{
    return x / y;
}

static const struct function {
    const char *name, *words, *layouts;
    double f32_ulps, f64_ulps; /* the 16-bit types are held to 1 */
    long double (*of_one)(long double x);
    long double (*of_two)(long double x, long double y);
} functions[] = {
    {"exp", "a exp", "01 01", 3, 1, expl},
    {"expm1", "a expm1", "01 01", 2, 2, expm1l},
    {"log", "a log", "01 01", 2, 2, logl},
    {"log1p", "a log1p", "01 01", 2, 2, log1pl},
    {"tanh", "a tanh", "01 01", 2, 3, tanhl},
    {"sigmoid", "a sigmoid", "01 01", 4, 3, sigmoid_exactly},
    {"erf", "a erf", "01 01", 2, 2, erfl},
    {"sin", "a sin", "01 01", 2, 2, sinl},
    {"cos", "a cos", "01 01", 2, 2, cosl},
    {"rsqrt", "a rsqrt", "01 01", 2, 2, rsqrt_exactly},
    {"pow", "a b pow", "01 01 01", 2, 2, NULL, powl},
    {"divide", "a b divide", "01 01 0", 0.5, 0.5, NULL, divide_exactly},
};

/* The last of them lies nearer to a multiple of pi / 2 than any other double. */
static const double specials[] = {0,
                                  -0.0,
                                  1,
                                  -1,
                                  2,
                                  -2,
                                  3,
                                  -3,
                                  0.5,
                                  -0.5,
                                  INFINITY,
                                  -INFINITY,
                                  NAN,
                                  0x1p-149,
                                  -0x1p-1074,
                                  0x1.fffffep127,
                                  -0x1.fffffffffffffp1023,
                                  88.7,
                                  -103.9,
                                  709.7,
                                  -745,
                                  M_PI,
                                  0x1.6ac5b262ca1ffp849};

static struct device *gpu;
static int64_t samples = 2048;
static bool reporting;

/* By turns: any bits, an ordinary size, and near 1 or -1. The 16-bit types go through their bits in order. */
static void set_sample(void *elements, berth_type type, int64_t at, uint64_t key)
{
    uint64_t bits = random_word(key, (uint64_t)at);
    double fraction = 2 * random_fraction(bits, BERTH_F64) - 1;
    if (type_is_half(type) && key == 1)
        bits = (uint64_t)at * 40503;
    if (type_is_half(type) || at % 4 == 0)
        memcpy((char *)elements + at * (int64_t)type_size(type), &bits, type_size(type));
    else if (at % 4 == 3)
        set_element(elements, type, at, ldexp(fraction, -(int)(bits % 16)) + (bits & 16 ? 1 : -1));
    else
        set_element(elements, type, at, ldexp(fraction, at % 4 == 1 ? 2 : (int)(bits % 32) - 12));
}

/* The special values come last, each against each. */
static void fill(const struct function *function, berth_type type, void *x, void *y, int64_t count)
{
    bool is_power = function->of_two == powl;
    for (int64_t at = 0; at < count; at++) {
        set_sample(x, type, at, 1);
        set_sample(y, type, at, 2);
        /* A power that is in range, and often far from 1, where its error is greatest. */
        double exponent =
            (2 * random_fraction(random_word(3, (uint64_t)at), BERTH_F64) - 1) * (type == BERTH_F64 ? 1070 : 140);
        if (is_power && at % 3)
            set_element(y, type, at, (at % 3 == 1 ? round : fabs)(exponent / log2(fabs(real_element(x, type, at)))));
    }
    for (size_t i = 0; i < ROW * COUNT(specials); i++) {
        int64_t at = samples + (int64_t)i;
        set_element(x, type, at, specials[i % ROW % COUNT(specials)]);
        set_element(y, type, is_power ? at : at / ROW, specials[i / ROW]);
    }
}

static double ulps_off(double found, long double exact, berth_type type)
{
    int bits = random_bits(type), top = type == BERTH_F64 ? 1024 : type == BERTH_F16 ? 16 : 128;
    if (isnan(found) || isnan(exact))
        return isnan(found) && isnan(exact) ? 0 : INFINITY;
    if (!signbit(found) != !signbit(exact) || (exact == 0 && found != 0) || (isinf(exact) && !isinf(found)))
        return INFINITY;
    /* Infinity counts as the number after the greatest. */
    long double end = ldexpl(1, top), size = fminl(fabsl(exact), end);
    int exponent = size < ldexpl(1, 2 - top) ? 2 - top : size < end ? ilogbl(size) : top - 1;
    return (double)ldexpl(fabsl(fminl(fabs(found), end) - size), bits - 1 - exponent);
}

static void measure(const struct function *function, berth_type type)
{
    int64_t count = samples + ROW * (int64_t)COUNT(specials), spans[3];
    size_t size = (size_t)count * type_size(type);
    struct fused work = {.lengths = {count / ROW, ROW}};
    sketch_work(&(struct sketch){function->words, function->layouts, 2, 0, type}, 1, &work, spans);
    struct raw_buffer *cards[3];
    void *hosts[] = {test_calloc(1, size), test_malloc(size), test_malloc(size)};
    fill(function, type, hosts[1], hosts[2], count);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(raw_buffer_new(gpu, MEMORY_DEVICE, size, &cards[i]), BERTH_OK);
        assert_int_equal(raw_buffer_write(cards[i], 0, hosts[i], size), BERTH_OK);
        work.operands[i].address = cards[i]->address;
    }
    if (gpu->backend->fused(gpu, &work) != BERTH_OK || raw_buffer_read(cards[0], 0, hosts[0], size) != BERTH_OK)
        fail_msg("%s", berth_last_error());
    double worst = -1, worst_x = 0, worst_y = 0;
    for (int64_t at = 0; at < count; at++) {
        double x = real_element(hosts[1], type, at),
               y = real_element(hosts[2], type, spans[0] == spans[work.program.operand_count - 1] ? at : at / ROW);
        double off = ulps_off(real_element(hosts[0], type, at),
                              function->of_one ? function->of_one(x) : function->of_two(x, y), type);
        if (off > worst)
            worst = off, worst_x = x, worst_y = y;
    }
    for (int i = 0; i < 3; i++)
        test_free(hosts[i]);
    device_free_buffers(gpu);
    double allowed = type == BERTH_F64 ? function->f64_ulps : type == BERTH_F32 ? function->f32_ulps : 1;
    if (reporting || worst > allowed)
        print_message("%s with %d bits: %.3f ulp at %a, %a\n", function->name, random_bits(type), worst, worst_x,
                      worst_y);
    assert_true(worst <= allowed);
}

static void run_words(const char *words, const char *layouts, int inner_rank, int64_t count, void *to, void *from)
{
    struct fused work = {.lengths = {count}, .operands = {{to}, {from}}};
    int64_t spans[2];
    sketch_work(&(struct sketch){words, layouts, !inner_rank, inner_rank, BERTH_F32}, 1, &work, spans);
    if (gpu->backend->fused(gpu, &work) != BERTH_OK)
        fail_msg("%s", berth_last_error());
}

/* The card judges f32 by its own f64, which is quick enough to try every number. A NaN in one alone gives NaN. */
static void sweep_f32(const struct function *function)
{
    int64_t step = reporting ? 1 : (1 << 22) + 1, count = ((int64_t)1 << 32) / step / PARTS;
    struct raw_buffer *numbers = NULL, *errors = NULL;
    assert_int_equal(raw_buffer_new(gpu, MEMORY_DEVICE, (size_t)count * sizeof(float), &numbers), BERTH_OK);
    assert_int_equal(raw_buffer_new(gpu, MEMORY_DEVICE, PARTS * sizeof(double), &errors), BERTH_OK);
    char making[96], judging[400];
    snprintf(
        judging, sizeof(judging),
        "a =x %s :f64 0x1p128 minimum -0x1p128 maximum =y y not_equal x :f64 %s 0x1p128 minimum -0x1p128 maximum =z z "
        "not_equal and not y z subtract abs 2 z abs 0x1p-126 maximum log 1.4426950408889634 multiply floor 23 subtract "
        "pow divide 0 select max",
        function->name, function->name);
    for (int part = 0; part < PARTS; part++) {
        snprintf(making, sizeof(making), "index:a %jd add %jd multiply :i32", (intmax_t)(part * count), (intmax_t)step);
        run_words(making, "0 0", 0, count, numbers->address, NULL);
        run_words(judging, "- 0", 1, count, (double *)errors->address + part, numbers->address);
    }
    double worst[PARTS];
    assert_int_equal(raw_buffer_read(errors, 0, worst, sizeof(worst)), BERTH_OK);
    device_free_buffers(gpu);
    for (int part = 1; part < PARTS; part++)
        worst[0] = isnan(worst[part]) || worst[part] > worst[0] ? worst[part] : worst[0];
    if (reporting)
        print_message("%s of every f32: %.3f ulp\n", function->name, worst[0]);
    assert_true(worst[0] > 0 && worst[0] <= function->f32_ulps);
}

static berth_status take(struct scratch *scratch, size_t size, void **address)
{
    (void)scratch;
    return gpu->backend->allocate(gpu, MEMORY_DEVICE, size, address);
}

static void give(struct scratch *scratch, void *address)
{
    (void)scratch;
    gpu->backend->release(gpu, MEMORY_DEVICE, address);
}

static void stays_within_its_bound(void **state)
{
    const struct function *function = *state;
    int64_t wanted = samples;
    for (berth_type type = BERTH_F16; type <= BERTH_F64; type++) {
        samples = type_is_half(type) && wanted > 1 << 20 ? 1 << 20 : wanted;
        measure(function, type);
    }
    if (function->of_one)
        sweep_f32(function);
}

int main(int count, char **arguments)
{
    const char *setting = getenv("BERTH_TEST_SAMPLES");
    struct CMUnitTest tests[COUNT(functions)];
    reporting = setting != NULL;
    if (setting)
        samples = strtoll(setting, NULL, 10) / ROW * ROW;
    for (size_t i = 0; i < COUNT(functions); i++)
        tests[i] =
            (struct CMUnitTest){functions[i].name, stays_within_its_bound, .initial_state = (void *)&functions[i]};
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    if (device_open(&gpu_backend, 0, NULL, &gpu) != BERTH_OK) {
        print_error("%s\n", berth_last_error());
        return 1;
    }
    gpu->scratch = &(struct scratch){take, give};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    device_close(gpu);
    return failed;
}
