/* Writes division, and the functions that come from the exponential and the logarithm. */
#include "runtime/gpu/fuse/precision.h"
#include "runtime/types.h"

#include <float.h>
#include <math.h>

/* A number with twice the digits: the sum of two, the second far smaller. */
struct wide {
    ptx_value high, low;
};

/* These bounds keep the reciprocal, the quotient and the remainder all normal. */
struct divisor prepare_divisor(struct ptx *ptx, ptx_value value)
{
    struct divisor divisor = {value, PTX_COMPUTE(ptx, PTX_F32, "rcp.rn.f32", value)};
    ptx_value size = magnitude(ptx, divisor.reciprocal);
    ptx_value usable = both(ptx, below(ptx, size, 0x1p100), ptx_apply_number(ptx, PTX_GREATER, size, 0x1p-100));
    ptx_value least = ptx_apply_number(ptx, PTX_MAXIMUM, scale(ptx, size, 0x1p-100), 0x1p-124);
    divisor.least_quotient = ptx_select(ptx, usable, least, ptx_f32(NAN));
    divisor.zero = ptx_select(ptx, both(ptx, usable, negation(ptx, below(ptx, value, 0))), ptx_f32(0), ptx_f32(NAN));
    return divisor;
}

/* One correction rounds the quotient correctly (Brisebarre, Muller and Raina, 2004). An overflow leaves NaN. */
ptx_value divide_quickly(struct ptx *ptx, ptx_value dividend, const struct divisor *divisor)
{
    ptx_value guess = multiply(ptx, dividend, divisor->reciprocal);
    ptx_value excess = fuse(ptx, guess, divisor->value, minus(ptx, dividend));
    return fuse(ptx, minus(ptx, excess), divisor->reciprocal, guess);
}

/* Within an ulp, where both it and `x` are normal. */
static ptx_value reciprocal(struct ptx *ptx, ptx_value x)
{
    return PTX_COMPUTE(ptx, x.type, x.type == PTX_F32 ? "rcp.approx.ftz.f32" : "rcp.rn.f64", x);
}

static ptx_value quotient(struct ptx *ptx, ptx_value a, ptx_value b)
{
    ptx_value inverse = reciprocal(ptx, b), guess = multiply(ptx, a, inverse);
    return fuse(ptx, fuse(ptx, minus(ptx, guess), b, a), inverse, guess);
}

static ptx_value with_sign_of(struct ptx *ptx, ptx_value x, ptx_value size)
{
    return PTX_COMPUTE(ptx, x.type, x.type == PTX_F32 ? "copysign.f32" : "copysign.f64", x, size);
}

/* For a function that keeps 0, its sign, and NaN. */
static ptx_value unless_zero_or_nan(struct ptx *ptx, ptx_value x, ptx_value result)
{
    return ptx_select(ptx, ptx_apply_number(ptx, PTX_GREATER, magnitude(ptx, x), 0), result, x);
}

/* Where |a| is at least |b|, or is 0 (Dekker, 1971). */
static struct wide exact_sum(struct ptx *ptx, ptx_value a, ptx_value b)
{
    ptx_value sum = add(ptx, a, b);
    return (struct wide){sum, subtract(ptx, b, subtract(ptx, sum, a))};
}

static struct wide exact_product(struct ptx *ptx, ptx_value a, ptx_value b)
{
    ptx_value product = multiply(ptx, a, b);
    return (struct wide){product, fuse(ptx, a, b, minus(ptx, product))};
}

ptx_value real_rsqrt(struct ptx *ptx, berth_type type, ptx_value x)
{
    if (type == BERTH_F64)
        return reciprocal(ptx, ptx_evaluate(ptx, PTX_ROOT, x));
    return PTX_COMPUTE(ptx, PTX_F32, "rsqrt.approx.f32", x);
}

/* 2^(n + more), of an integer n that has had the rounding addend added. The result must be normal. */
static ptx_value power_of_two(struct ptx *ptx, ptx_value rounded, int more)
{
    const struct precision *precision = precision_of(rounded);
    ptx_value exponent = plus(ptx, bits_of(ptx, rounded), precision->bias + more);
    return ptx_reinterpret(ptx, rounded.type,
                           ptx_apply_number(ptx, PTX_SHIFT_LEFT, exponent, precision->fraction_bits));
}

/* Gives r, where x = n log(2) + r. `rounded` is n with the rounding addend. */
static struct wide reduce_by_log_two(struct ptx *ptx, ptx_value x, ptx_value *rounded)
{
    const double *log_two = precision_of(x)->log_two;
    *rounded = fuse(ptx, x, like(x, M_LOG2E), like(x, rounding_addend(x)));
    ptx_value n = plus(ptx, *rounded, -rounding_addend(x));
    return (struct wide){fuse(ptx, n, like(x, -log_two[0]), x), scale(ptx, n, -log_two[1])};
}

/* e^r - 1 - r.high */
static ptx_value exp_excess(struct ptx *ptx, struct wide r)
{
    ptx_value sum = add(ptx, r.high, r.low);
    return fuse(ptx, multiply(ptx, sum, sum), polynomial_at(ptx, &precision_of(sum)->exp, sum), r.low);
}

static ptx_value exp_of_wide(struct ptx *ptx, struct wide x)
{
    double end = x.high.type == PTX_F32 ? 105 : 750;
    ptx_value rounded;
    struct wide r = reduce_by_log_two(ptx, clamp(ptx, x.high, -end, end), &rounded);
    if (!x.low.constant)
        r.low = add(ptx, r.low, ptx_select(ptx, below(ptx, magnitude(ptx, x.high), end), x.low, like(x.low, 0)));
    struct wide start = exact_sum(ptx, like(r.high, 1), r.high);
    ptx_value power = add(ptx, start.high, add(ptx, start.low, exp_excess(ptx, r)));
    /* 2^n comes as two factors, since it may be out of range itself. */
    ptx_value n = plus(ptx, rounded, -rounding_addend(rounded));
    ptx_value half = fuse(ptx, n, like(n, 0.5), like(n, rounding_addend(n)));
    ptx_value rest = plus(ptx, subtract(ptx, rounded, half), rounding_addend(n));
    power = multiply(ptx, multiply(ptx, power, power_of_two(ptx, half, 0)), power_of_two(ptx, rest, 0));
    return ptx_select(ptx, is_nan(ptx, x.high), x.high, power);
}

/* The card's own, which gives 0 for a subnormal result. */
static ptx_value two_to_the(struct ptx *ptx, ptx_value x)
{
    return PTX_COMPUTE(ptx, PTX_F32, "ex2.approx.ftz.f32", x);
}

/* 2^n 2^(x log2(e) - n). Saturation holds n to the exponents of normal numbers, and the other factor takes the rest. */
static ptx_value exp_of_f32(struct ptx *ptx, ptx_value x)
{
    const double span = 252, addend = rounding_addend(x) + 127;
    ptx_value share = PTX_COMPUTE(ptx, PTX_F32, "fma.rn.sat.f32", x, like(x, M_LOG2E / span), like(x, 0.5));
    ptx_value biased = fuse(ptx, share, like(x, span), like(x, addend - span / 2));
    ptx_value rest = fuse(ptx, x, like(x, M_LOG2E), subtract(ptx, like(x, addend), biased));
    rest = fuse(ptx, x, like(x, M_LOG2E - (float)M_LOG2E), rest);
    ptx_value factor = ptx_reinterpret(ptx, PTX_F32, ptx_apply_number(ptx, PTX_SHIFT_LEFT, bits_of(ptx, biased), 23));
    return multiply(ptx, two_to_the(ptx, rest), factor);
}

ptx_value real_exp(struct ptx *ptx, berth_type type, ptx_value x)
{
    if (type_is_half(type))
        return PTX_COMPUTE(ptx, PTX_F32, type == BERTH_F16 ? "ex2.approx.ftz.f32" : "ex2.approx.f32",
                           scale(ptx, x, M_LOG2E));
    return type == BERTH_F32 ? exp_of_f32(ptx, x) : exp_of_wide(ptx, (struct wide){x, like(x, 0)});
}

/* 2^n (e^r - 1) + 2^n - 1, worked at half its size so that 2^n stays in range. */
ptx_value real_expm1(struct ptx *ptx, berth_type type, ptx_value x)
{
    ptx_value rounded;
    struct wide r = reduce_by_log_two(ptx, clamp(ptx, x, -40, type == BERTH_F64 ? 710 : 89), &rounded);
    ptx_value small = add(ptx, r.high, exp_excess(ptx, r)), half = power_of_two(ptx, rounded, -1);
    ptx_value large = scale(ptx, fuse(ptx, half, small, plus(ptx, half, -0.5)), 2);
    return unless_zero_or_nan(ptx, x, ptx_select(ptx, equals(ptx, half, 0.5), small, large));
}

/* Gives f, where a positive finite x = 2^exponent (1 + f), and 1 + f lies between the roots of a half and of 2. */
static ptx_value split_exponent(struct ptx *ptx, ptx_value x, ptx_value *exponent)
{
    int fraction_bits = precision_of(x)->fraction_bits;
    ptx_value subnormal = below(ptx, x, x.type == PTX_F32 ? FLT_MIN : DBL_MIN);
    ptx_value bits = bits_of(ptx, ptx_select(ptx, subnormal, scale(ptx, x, 0x1p60), x));
    ptx_value steps =
        ptx_shift_right(ptx, subtract(ptx, bits, bits_of(ptx, like(x, M_SQRT1_2))), (unsigned)fraction_bits);
    bits = subtract(ptx, bits, ptx_apply_number(ptx, PTX_SHIFT_LEFT, steps, fraction_bits));
    steps = add(ptx, ptx_convert(ptx, PTX_S32, steps), ptx_select(ptx, subnormal, ptx_s32(-60), ptx_s32(0)));
    *exponent = ptx_convert(ptx, x.type, steps);
    return plus(ptx, ptx_reinterpret(ptx, x.type, bits), -1);
}

/* The logarithm that was worked out, unless x is not positive and finite. */
static ptx_value log_where_defined(struct ptx *ptx, ptx_value x, ptx_value log)
{
    ptx_value of_rest = ptx_select(ptx, equals(ptx, x, 0), like(x, -INFINITY), like(x, NAN));
    return ptx_select(ptx, ptx_apply_number(ptx, PTX_GREATER, x, 0), ptx_select(ptx, below(ptx, x, INFINITY), log, x),
                      of_rest);
}

/* log(x) + small. With s = f / (2 + f), log(1 + f) = 2 atanh(s), and 2s = f - s f, which keeps s's error small. */
static ptx_value log_plus(struct ptx *ptx, ptx_value x, ptx_value small)
{
    const struct precision *precision = precision_of(x);
    ptx_value exponent, f = split_exponent(ptx, x, &exponent);
    ptx_value s = multiply(ptx, f, reciprocal(ptx, plus(ptx, f, 2))), square = multiply(ptx, s, s);
    ptx_value series =
        fuse(ptx, square, polynomial_at(ptx, &precision->log, square), like(x, precision->two_thirds[0]));
    small = fuse(ptx, exponent, like(x, precision->log_two[1]), small);
    small = fuse(ptx, s, fuse(ptx, square, series, minus(ptx, f)), small);
    return log_where_defined(ptx, x, fuse(ptx, exponent, like(x, precision->log_two[0]), add(ptx, f, small)));
}

ptx_value real_log(struct ptx *ptx, berth_type type, ptx_value x)
{
    (void)type;
    return log_plus(ptx, x, like(x, 0));
}

ptx_value real_log1p(struct ptx *ptx, berth_type type, ptx_value x)
{
    (void)type;
    struct wide sum = exact_sum(ptx, like(x, 1), x);
    ptx_value log = log_plus(ptx, sum.high, multiply(ptx, sum.low, reciprocal(ptx, sum.high)));
    return ptx_select(ptx, equals(ptx, sum.high, 1), x, log);
}

/* The same series, with its first two terms in twice the digits: a power magnifies its error by up to 750. */
static struct wide wide_log(struct ptx *ptx, ptx_value x)
{
    const struct precision *precision = precision_of(x);
    ptx_value exponent, f = split_exponent(ptx, x, &exponent), two_thirds = like(x, precision->two_thirds[0]);
    ptx_value inverse = reciprocal(ptx, plus(ptx, f, 2)), s = multiply(ptx, f, inverse);
    ptx_value s_low = multiply(ptx, fuse(ptx, minus(ptx, s), f, fuse(ptx, s, like(x, -2), f)), inverse);
    struct wide square = exact_product(ptx, s, s), cube = exact_product(ptx, square.high, s);
    struct wide second = exact_product(ptx, cube.high, two_thirds);
    ptx_value series =
        fuse(ptx, square.high, polynomial_at(ptx, &precision->log, square.high), like(x, precision->two_thirds[1]));
    ptx_value low = fuse(ptx, fuse(ptx, square.low, s, cube.low), two_thirds, second.low);
    ptx_value slope = fuse(ptx, fuse(ptx, square.high, square.high, square.high), like(x, 2), like(x, 2));
    low = fuse(ptx, cube.high, series, fuse(ptx, s_low, slope, low));
    struct wide first = exact_sum(ptx, scale(ptx, exponent, precision->log_two[0]), add(ptx, s, s));
    struct wide sum = exact_sum(ptx, first.high, second.high);
    low = add(ptx, low, fuse(ptx, exponent, like(x, precision->log_two[1]), add(ptx, first.low, sum.low)));
    sum = exact_sum(ptx, sum.high, low);
    sum.high = log_where_defined(ptx, x, sum.high);
    return sum;
}

static ptx_value is_whole(struct ptx *ptx, ptx_value x)
{
    return ptx_apply(ptx, PTX_EQUAL, ptx_evaluate(ptx, PTX_FLOOR, x), x);
}

ptx_value real_pow(struct ptx *ptx, ptx_value x, ptx_value y)
{
    ptx_value result = multiply(ptx, x, x);
    ptx_label done = ptx_only_if(ptx, ptx_apply_number(ptx, PTX_NOT_EQUAL, y, 2));
    ptx_value size = magnitude(ptx, x);
    struct wide log = wide_log(ptx, size), product = exact_product(ptx, log.high, y);
    product.low = fuse(ptx, log.low, y, product.low);
    ptx_value power = exp_of_wide(ptx, product), whole = is_whole(ptx, y);
    ptx_value is_one =
        either(ptx, equals(ptx, y, 0), either(ptx, equals(ptx, x, 1), both(ptx, equals(ptx, size, 1), whole)));
    power = ptx_select(ptx, is_one, like(x, 1), power);
    power = ptx_select(ptx, both(ptx, whole, negation(ptx, is_whole(ptx, scale(ptx, y, 0.5)))),
                       with_sign_of(ptx, x, power), power);
    ptx_value undefined = both(ptx, both(ptx, below(ptx, x, 0), below(ptx, size, INFINITY)), negation(ptx, whole));
    ptx_assign(ptx, result, ptx_select(ptx, undefined, like(x, NAN), power));
    ptx_place_label(ptx, done);
    return result;
}

ptx_value real_tanh(struct ptx *ptx, berth_type type, ptx_value x)
{
    if (type == BERTH_BF16 && ptx_target(ptx) >= 80)
        return PTX_COMPUTE(ptx, PTX_F32, "tanh.approx.f32", x);
    ptx_value size = magnitude(ptx, x);
    if (type == BERTH_F64) {
        ptx_value grown = real_expm1(ptx, type, scale(ptx, ptx_apply_number(ptx, PTX_MINIMUM, size, 20), 2));
        return unless_zero_or_nan(ptx, x, with_sign_of(ptx, x, quotient(ptx, grown, plus(ptx, grown, 2))));
    }
    ptx_value square = multiply(ptx, x, x);
    ptx_value near = fuse(ptx, multiply(ptx, polynomial_at(ptx, &f32_precision.tanh, square), square), size, size);
    ptx_value share = reciprocal(ptx, plus(ptx, two_to_the(ptx, scale(ptx, size, 2 * M_LOG2E)), 1));
    return with_sign_of(ptx, x,
                        ptx_select(ptx, below(ptx, size, 0.75), near, fuse(ptx, share, like(x, -2), like(x, 1))));
}

/* e^-|x| never overflows, so the small results on the left keep their digits. */
ptx_value real_sigmoid(struct ptx *ptx, berth_type type, ptx_value x)
{
    ptx_value small = real_exp(ptx, type, minus(ptx, magnitude(ptx, x))), sum = plus(ptx, small, 1);
    ptx_value part = ptx_select(ptx, below(ptx, x, 0), small, like(x, 1));
    return type_is_half(type) ? multiply(ptx, part, reciprocal(ptx, sum)) : quotient(ptx, part, sum);
}

ptx_value real_erf(struct ptx *ptx, berth_type type, ptx_value x)
{
    const struct precision *precision = precision_of(x);
    ptx_value size = magnitude(ptx, x),
              past_one = plus(ptx, ptx_apply_number(ptx, PTX_MINIMUM, size, precision->erf_end), -1);
    ptx_value near = fuse(ptx, polynomial_at(ptx, &precision->erf, multiply(ptx, x, x)), x, x);
    ptx_value log = polynomial_at(ptx, &precision->erf_tail, past_one);
    ptx_value tail = type == BERTH_F64 ? real_exp(ptx, type, log) : two_to_the(ptx, scale(ptx, log, M_LOG2E));
    return ptx_select(ptx, ptx_apply_number(ptx, PTX_GREATER, size, 1),
                      with_sign_of(ptx, x, subtract(ptx, like(x, 1), tail)), near);
}
