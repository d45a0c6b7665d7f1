/* Writes the sine and the cosine, of an angle of any size. */
#include "runtime/gpu/fuse/precision.h"

#include <math.h>

/* rest + quarters * pi / 2. Of the PTX_U32 `quarters`, only the last two bits count. */
struct angle {
    ptx_value rest, quarters;
};

static ptx_value shift_left(struct ptx *ptx, ptx_value word, unsigned bits)
{
    return ptx_apply_number(ptx, PTX_SHIFT_LEFT, word, bits);
}

/* The 192 bits of 2 / pi from bit `first` on, which is at most `last`. A kernel has no tables, so they are chosen among
 * constants. */
static void window_of_bits(struct ptx *ptx, ptx_value first, unsigned last, ptx_value window[3])
{
    ptx_value words[4], skipped = ptx_apply_number(ptx, PTX_AND, first, 63);
    for (unsigned i = 0; i < 4; i++)
        words[i] = ptx_u64(two_over_pi_words[i]);
    for (unsigned start = 1; start <= last / 64; start++) {
        ptx_value reached = ptx_apply_number(ptx, PTX_GREATER_EQUAL, first, 64 * start);
        for (unsigned i = 0; i < 4; i++)
            words[i] = ptx_select(ptx, reached, ptx_u64(two_over_pi_words[start + i]), words[i]);
    }
    /* A shift by 64 gives 0. */
    for (int i = 0; i < 3; i++)
        window[i] = either(ptx, ptx_apply(ptx, PTX_SHIFT_LEFT, words[i], skipped),
                           ptx_apply(ptx, PTX_SHIFT_RIGHT, words[i + 1], subtract(ptx, ptx_u32(64), skipped)));
}

/* The PTX_F64 that is pi / 2 times a signed fraction of 128 bits. */
static ptx_value fraction_in_radians(struct ptx *ptx, ptx_value high, ptx_value low)
{
    const double *half_pi = f64_precision.half_pi;
    high = ptx_convert(ptx, PTX_S64, high);
    ptx_value most = ptx_convert(ptx, PTX_F64, high);
    ptx_value lost = ptx_convert(ptx, PTX_F64, subtract(ptx, high, ptx_convert(ptx, PTX_S64, most)));
    ptx_value rest = fuse(ptx, ptx_convert(ptx, PTX_F64, low), ptx_f64(0x1p-64), lost);
    rest = fuse(ptx, most, ptx_f64(half_pi[1]), scale(ptx, rest, half_pi[0]));
    return scale(ptx, fuse(ptx, most, ptx_f64(half_pi[0]), rest), 0x1p-64);
}

/* Multiplies a large positive angle by just those bits of 2 / pi that give neither whole turns nor too little to
 * matter (Payne and Hanek, 1983). */
static struct angle reduce_large(struct ptx *ptx, ptx_value size)
{
    /* The significand is an integer times 2^(exponent - 52), and the window starts two bits before that point. */
    const int to_first_bit = 64 - 52 - 2;
    ptx_value bits = ptx_reinterpret(ptx, PTX_U64, ptx_convert(ptx, PTX_F64, size)), window[3];
    ptx_value significand = either(ptx, both(ptx, bits, ptx_u64(((uint64_t)1 << 52) - 1)), ptx_u64((uint64_t)1 << 52));
    ptx_value first =
        plus(ptx, ptx_convert(ptx, PTX_U32, ptx_shift_right(ptx, bits, 52)), to_first_bit - f64_precision.bias);
    window_of_bits(ptx, first, (unsigned)(precision_of(size)->bias + to_first_bit), window);
    ptx_value carried = ptx_apply(ptx, PTX_MULTIPLY_HIGH, significand, window[2]);
    ptx_value low = fuse(ptx, significand, window[1], carried);
    ptx_value high = fuse(ptx, significand, window[0], ptx_apply(ptx, PTX_MULTIPLY_HIGH, significand, window[1]));
    high = add(ptx, high, ptx_convert(ptx, PTX_U64, ptx_apply(ptx, PTX_LESS, low, carried)));
    ptx_value rest = fraction_in_radians(ptx, either(ptx, shift_left(ptx, high, 2), ptx_shift_right(ptx, low, 62)),
                                         shift_left(ptx, low, 2));
    ptx_value nearest = ptx_shift_right(ptx, add(ptx, high, ptx_u64((uint64_t)1 << 61)), 62);
    return (struct angle){ptx_convert(ptx, size.type, rest), ptx_convert(ptx, PTX_U32, nearest)};
}

/* Subtracts the quarters in three parts (Cody and Waite, 1980). Infinity leaves NaN. */
static struct angle reduce(struct ptx *ptx, ptx_value size)
{
    ptx_value rounded = fuse(ptx, size, like(size, M_2_PI), like(size, rounding_addend(size)));
    ptx_value quarters = plus(ptx, rounded, -rounding_addend(size));
    struct angle angle = {size, ptx_convert(ptx, PTX_U32, bits_of(ptx, rounded))};
    for (int part = 0; part < 3; part++)
        angle.rest = fuse(ptx, quarters, like(size, -precision_of(size)->half_pi[part]), angle.rest);
    ptx_value is_large = ptx_apply_number(ptx, PTX_GREATER, size, size.type == PTX_F32 ? 0x1p16 : 0x1p40);
    ptx_label done = ptx_only_if(ptx, both(ptx, is_large, below(ptx, size, INFINITY)));
    struct angle large = reduce_large(ptx, size);
    ptx_assign(ptx, angle.rest, large.rest);
    ptx_assign(ptx, angle.quarters, large.quarters);
    ptx_place_label(ptx, done);
    return angle;
}

static ptx_value has_bit(struct ptx *ptx, ptx_value word, unsigned bit)
{
    return ptx_convert(ptx, PTX_PREDICATE, ptx_apply_number(ptx, PTX_AND, word, bit));
}

/* sin(|x| + more * pi / 2) */
static ptx_value sine(struct ptx *ptx, ptx_value x, ptx_value more)
{
    const struct precision *precision = precision_of(x);
    struct angle angle = reduce(ptx, magnitude(ptx, x));
    ptx_value quarters = add(ptx, angle.quarters, more), square = multiply(ptx, angle.rest, angle.rest);
    ptx_value sin =
        fuse(ptx, polynomial_at(ptx, &precision->sin, square), multiply(ptx, square, angle.rest), angle.rest);
    ptx_value cos = fuse(ptx, polynomial_at(ptx, &precision->cos, square), square, like(x, 1));
    ptx_value size = ptx_select(ptx, has_bit(ptx, quarters, 1), cos, sin);
    return ptx_select(ptx, has_bit(ptx, quarters, 2), minus(ptx, size), size);
}

ptx_value real_sin(struct ptx *ptx, berth_type type, ptx_value x)
{
    (void)type;
    return sine(ptx, x, ptx_select(ptx, below(ptx, bits_of(ptx, x), 0), ptx_u32(2), ptx_u32(0)));
}

ptx_value real_cos(struct ptx *ptx, berth_type type, ptx_value x)
{
    (void)type;
    return sine(ptx, x, ptx_u32(1));
}
