/* The element-wise loops of each vector level, against C's own arithmetic in wider types. BERTH_TEST_FLOAT_STEP=N
 * tries the f32 functions on every Nth float, and prints their worst errors. */
#include "test_cpu.h"

#include <float.h>

/* Two of the widest vectors, and a tail of every narrower kind. */
enum {
    LANES = 47
};

union lanes {
    uint8_t bytes[LANES];
    uint16_t halves[LANES];
    int32_t i32[LANES];
    int64_t i64[LANES];
    float f32[LANES];
    double f64[LANES];
};

static const long double floats[] = {
    0,       -0.0L,   1,      -1,      0.5L,     -0.5L,   1.5L,     2,        -2,        2.5L,  3,     -3,
    254.9L,  256,     0x1p24, 8388609, -8388609, 0x1p31,  -0x1p31,  0x1p63,   -0x1p63,   88.7L, 88.8L, -87.4L,
    -103.9L, -104.1L, 1e-40L, -1e-45L, FLT_MIN,  FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN,
};
static const long double integers[] = {0, 1, -1, 2, -2, 7, -7, 256, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};

static long double sigmoid(long double x)
{
    return 1 / (1 + expl(-x));
}

static long double reciprocal_root(long double x)
{
    return 1 / sqrtl(x);
}

/* The bounds are in units of the last place, for f32. They are the manual's. */
static const struct function {
    enum operation operation;
    long double (*exact)(long double);
    double bound;
} functions[] = {
    {OP_ABS, fabsl, 0},      {OP_FLOOR, floorl, 0},   {OP_CEIL, ceill, 0},
    {OP_ROUND, rintl, 0},    {OP_SQRT, sqrtl, 0.5},   {OP_RSQRT, reciprocal_root, 1.5},
    {OP_EXP, expl, 1.5},     {OP_EXPM1, expm1l, 2.5}, {OP_LOG, logl, 1.5},
    {OP_LOG1P, log1pl, 1.5}, {OP_TANH, tanhl, 3},     {OP_SIGMOID, sigmoid, 3},
    {OP_ERF, erfl, 1.5},     {OP_SIN, sinl, 0.6},     {OP_COS, cosl, 0.6},
};

/* Infinite where a special value, or the sign of a zero, is wrong. */
static double error_of(berth_type type, long double got, long double exact)
{
    long double nearest = rounded(type, exact);
    if (!isfinite(got) || !isfinite(nearest) || exact == 0)
        return same_value(got, nearest) && (isnan(got) || !signbit(got) == !signbit(nearest)) ? 0 : INFINITY;
    int exponent = ilogbl(fmaxl(fabsl(exact), type == BERTH_F32 ? FLT_MIN : DBL_MIN));
    return (double)ldexpl(fabsl(got - exact), random_bits(type) - 1 - exponent);
}

/* Runs a loop with the same inputs in every lane, which must all give the same. */
static long double apply(map_loop *loop, berth_type result, berth_type type, long double a, long double b)
{
    union lanes as, bs, to;
    for (int i = 0; i < LANES; i++) {
        write_element(type, &as, i, a);
        write_element(type, &bs, i, b);
    }
    loop(LANES, &to, &as, &bs, NULL);
    for (int i = 1; i < LANES; i++)
        assert_true(same_value(read_element(result, &to, i), read_element(result, &to, 0)));
    return read_element(result, &to, 0);
}

static void functions_have_the_special_cases_of_c(void **state)
{
    const struct vector_loops *loops = *state;
    for (berth_type type = BERTH_F32; type <= BERTH_F64; type++)
        for (int i = 0; i < COUNT(floats); i++) {
            long double x = rounded(type, floats[i]);
            for (const struct function *f = functions; f < functions + COUNT(functions); f++) {
                long double got = apply(loops->maps[f->operation][type], type, type, x, 0);
                if (error_of(type, got, f->exact(x)) > (type == BERTH_F32 ? f->bound : 3))
                    fail_msg("%s(%Lg) gives %La", operation_name(f->operation), x, got);
            }
            for (int j = 0; j < COUNT(floats); j++) {
                long double y = rounded(type, floats[j]), got = apply(loops->maps[OP_POW][type], type, type, x, y);
                /* glibc's powl takes -2^63 for an odd power of -infinity. */
                if (error_of(type, got, isinf(x) ? pow((double)x, (double)y) : powl(x, y)) > 0.6)
                    fail_msg("pow(%Lg, %Lg) gives %La", x, y, got);
            }
        }
}

/* A power is drawn so that the result is in range. */
static double worst_error(const struct vector_loops *loops, const struct function *function, uint64_t step)
{
    double worst = 0;
    for (uint64_t first = 0; first <= UINT32_MAX; first += LANES * step) {
        float x[LANES], y[LANES], got[LANES];
        for (int i = 0; i < LANES; i++) {
            x[i] = f32_from_bits((uint32_t)(first + (uint64_t)i * step));
            if (!function->exact)
                y[i] = (float)(280 * random_fraction(next_word(), BERTH_F32) - 151) / log2f(x[i]);
        }
        loops->maps[function->operation][BERTH_F32](LANES, got, x, y, NULL);
        for (int i = 0; i < LANES; i++)
            worst =
                fmax(worst, error_of(BERTH_F32, got[i], function->exact ? function->exact(x[i]) : powl(x[i], y[i])));
    }
    return worst;
}

static void f32_functions_stay_within_their_bounds(void **state)
{
    static const struct function power = {OP_POW, NULL, 0.6};
    const char *setting = getenv("BERTH_TEST_FLOAT_STEP");
    for (int i = 0; i <= COUNT(functions); i++) {
        const struct function *function = i < COUNT(functions) ? &functions[i] : &power;
        double worst = worst_error(*state, function, setting ? strtoull(setting, NULL, 10) : 100003);
        if (setting || worst > function->bound)
            print_message("%-8s %.3f\n", operation_name(function->operation), worst);
        assert_true(worst <= function->bound);
    }
}

static long double integer_result(enum operation operation, __int128 a, __int128 b)
{
    __int128 rest = b == 0 ? 0 : (a % b + b) % b;
    const __int128 results[OP_COUNT] = {
        [OP_ADD] = a + b,      [OP_SUBTRACT] = a - b, [OP_MULTIPLY] = a * b,     [OP_QUOTIENT] = b ? (a - rest) / b : 0,
        [OP_REMAINDER] = rest, [OP_NEGATE] = -a,      [OP_ABS] = a < 0 ? -a : a, [OP_AND] = a && b,
        [OP_OR] = a || b,      [OP_NOT] = !a,
    };
    return (int64_t)results[operation];
}

static long double result_of(enum operation operation, berth_type type, long double a, long double b)
{
    const long double results[OP_COUNT] = {
        [OP_ADD] = (double)a + (double)b,
        [OP_SUBTRACT] = (double)a - (double)b,
        [OP_MULTIPLY] = (double)a * (double)b,
        [OP_DIVIDE] = (double)a / (double)b,
        [OP_NEGATE] = -a,
        [OP_ABS] = fabsl(a),
        [OP_MINIMUM] = isnan(a) || isnan(b) ? NAN : fminl(a, b),
        [OP_MAXIMUM] = isnan(a) || isnan(b) ? NAN : fmaxl(a, b),
        [OP_EQUAL] = a == b,
        [OP_NOT_EQUAL] = a != b,
        [OP_LESS] = a < b,
        [OP_LESS_EQUAL] = a <= b,
    };
    bool compares = operation == OP_MINIMUM || operation == OP_MAXIMUM || (operation >= OP_EQUAL && operation < OP_AND);
    if (type_is_float(type) || compares)
        return results[operation];
    return integer_result(operation, (int64_t)a, (int64_t)b);
}

static const berth_type working_types[] = {BERTH_I32, BERTH_I64, BERTH_F32, BERTH_F64};

static int sample_count(berth_type type)
{
    return type_is_float(type) ? COUNT(floats) : COUNT(integers);
}

static long double sample(berth_type type, int i)
{
    return rounded(type, type_is_float(type) ? floats[i] : integers[i]);
}

static void arithmetic_is_exact_and_wraps(void **state)
{
    const struct vector_loops *loops = *state;
    for (enum operation operation = OP_ADD; operation <= OP_DIVIDE; operation++)
        for (int t = 0; t < COUNT(working_types); t++) {
            berth_type type = working_types[t], result = operation >= OP_EQUAL && operation < OP_AND ? BERTH_I32 : type;
            map_loop *loop = operation == OP_SELECT ? NULL : loops->maps[operation][type];
            for (int i = 0; loop && i < sample_count(type) * sample_count(type); i++) {
                long double a = sample(type, i / sample_count(type)), b = sample(type, i % sample_count(type));
                long double got = apply(loop, result, type, a, b);
                if (!same_value(got, rounded(result, result_of(operation, type, a, b))))
                    fail_msg("%s(%Lg, %Lg) of type %d gives %Lg", operation_name(operation), a, b, type, got);
            }
        }
}

static void casts_stop_at_the_ends_of_a_type(void **state)
{
    static const long double ends[TYPES][2] = {
        [BERTH_U8] = {0, 255}, [BERTH_I32] = {INT32_MIN, INT32_MAX}, [BERTH_I64] = {INT64_MIN, INT64_MAX}};
    const struct vector_loops *loops = *state;
    for (int t = 0; t < COUNT(working_types); t++)
        for (berth_type from = working_types[t], to = BERTH_BOOL; to <= BERTH_F64; to++)
            for (int i = 0; loops->casts[from][to] && i < sample_count(from); i++) {
                long double x = sample(from, i), wanted = x;
                if (type_is_float(from) && ends[to][1] > 0)
                    wanted = isnan(x) ? 0 : fminl(fmaxl(truncl(x), ends[to][0]), ends[to][1]);
                if (!same_value(apply(loops->casts[from][to], type_working(to), from, x, 0), rounded(to, wanted)))
                    fail_msg("the cast of %Lg from type %d to type %d", x, from, to);
            }
}

static void every_half_widens_and_its_midpoints_round_to_even(void **state)
{
    const struct vector_loops *loops = *state;
    for (berth_type type = BERTH_F16; type <= BERTH_BF16; type++)
        for (int first = 0; first <= UINT16_MAX; first += LANES - 1) {
            union lanes halves, wide, middles, narrow;
            for (int i = 0; i < LANES; i++)
                halves.halves[i] = (uint16_t)(first + i);
            loops->widen[type](LANES, &wide, &halves, NULL, NULL);
            for (int i = 0; i + 1 < LANES; i++)
                middles.f32[i] = (float)(((double)wide.f32[i] + wide.f32[i + 1]) / 2);
            loops->narrow[type](LANES - 1, &narrow, &middles, NULL, NULL);
            for (int i = 0; i + 1 < LANES; i++) {
                assert_true(same_value(wide.f32[i], read_element(type, &halves, i)));
                assert_true(same_value(read_element(type, &narrow, i), rounded(type, middles.f32[i])));
            }
        }
}

static void random_numbers_follow_the_shared_formula(void **state)
{
    const struct vector_loops *loops = *state;
    for (berth_type type = BERTH_F16; type <= BERTH_F64; type++)
        assert_true(apply(loops->maps[OP_RANDOM][type], type_working(type), BERTH_I64, 5, -9) ==
                    random_fraction(random_word((uint64_t)-9, 5), type));
}

int main(void)
{
    int failures = 0;
    EACH_LEVEL (level) {
        void *loops = (void *)vector_loops_at((enum vector_level)level);
        const struct CMUnitTest tests[] = {
            cmocka_unit_test_prestate(functions_have_the_special_cases_of_c, loops),
            cmocka_unit_test_prestate(f32_functions_stay_within_their_bounds, loops),
            cmocka_unit_test_prestate(arithmetic_is_exact_and_wraps, loops),
            cmocka_unit_test_prestate(casts_stop_at_the_ends_of_a_type, loops),
            cmocka_unit_test_prestate(every_half_widens_and_its_midpoints_round_to_even, loops),
            cmocka_unit_test_prestate(random_numbers_follow_the_shared_formula, loops),
        };
        print_message("vector level %d\n", level);
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures;
}
