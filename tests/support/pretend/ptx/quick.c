/* Quicker forms of the commonest instructions, found by their whole names. Each works out all 32 lanes in a loop that
 * the compiler can vectorise, and gives what the general form would. */
#include "code.h"

#include <math.h>

#ifdef __x86_64__
#define WITH_FMA __attribute__((target("fma")))
#define HAS_FMA __builtin_cpu_supports("fma")
#else
#define WITH_FMA
#define HAS_FMA true
#endif

#define QUICK(name, type, read, write, value)                                                                \
    static void name(uint64_t *restrict results, const uint64_t *as, const uint64_t *bs, const uint64_t *cs) \
    {                                                                                                        \
        for (int lane = 0; lane < LANES; lane++) {                                                           \
            __attribute__((unused)) type a = read(as[lane]), b = read(bs[lane]), c = read(cs[lane]);         \
            results[lane] = write(value);                                                                    \
        }                                                                                                    \
    }
#define WHOLE(name, type, value) QUICK(name, type, (type), (uint64_t), value)
#define SINGLE(name, value) QUICK(name, float, as_float, canonical_bits, value)
#define DOUBLE(name, value) QUICK(name, double, as_double, double_bits, value)

static inline uint32_t canonical_bits(float value)
{
    uint32_t bits = float_bits(value);
    return (bits & INT32_MAX) > float_bits(INFINITY) ? INT32_MAX : bits;
}

WHOLE(same, uint64_t, a)
WHOLE(sum, uint64_t, a + b)
WHOLE(difference, uint64_t, a - b)
WHOLE(product, uint64_t, (a * b))
WHOLE(product_sum, uint64_t, (a * b) + c)
WHOLE(both, uint64_t, (a & b))
WHOLE(either, uint64_t, a | b)
WHOLE(differing, uint64_t, a ^ b)
WHOLE(chosen, uint64_t, c & 1 ? a : b)
WHOLE(shifted_left, uint64_t, (uint32_t)b < 64 ? a << (uint32_t)b : 0)
WHOLE(shifted_right_32, uint32_t, b < 32 ? a >> b : 0)
WHOLE(same_32, uint32_t, a)
WHOLE(wide_product, uint32_t, ((uint64_t)a * b))
WHOLE(wide_product_sum, uint64_t, (a & UINT32_MAX) * (b & UINT32_MAX) + c)
WHOLE(equal_32, uint32_t, a == b)
WHOLE(unequal_32, uint32_t, a != b)
WHOLE(less_32, uint32_t, a < b)
WHOLE(not_less_32, uint32_t, a >= b)
WHOLE(less_signed_32, int32_t, a < b)
WHOLE(less_64, uint64_t, a < b)
WHOLE(not_less_64, uint64_t, a >= b)
WHOLE(less_signed_64, int64_t, a < b)
SINGLE(single_sum, a + b)
SINGLE(single_difference, a - b)
SINGLE(single_product, (a * b))
DOUBLE(double_sum, a + b)
DOUBLE(double_product, (a * b))
WITH_FMA
SINGLE(single_fused, fmaf(a, b, c))
WITH_FMA
DOUBLE(double_fused, fma(a, b, c))

static const struct {
    quick_form *form;
    const char *names;
    bool fuses;
} forms[] = {
    {same,
     "mov.pred mov.b16 mov.u16 mov.b32 mov.u32 mov.s32 mov.f32 mov.b64 mov.u64 mov.s64 mov.f64 cvta.to.global.u64"},
    {sum, "add.u32 add.s32 add.u64 add.s64"},
    {difference, "sub.u32 sub.s32 sub.u64 sub.s64"},
    {product, "mul.lo.u32 mul.lo.s32 mul.lo.u64 mul.lo.s64"},
    {product_sum, "mad.lo.u32 mad.lo.s32 mad.lo.u64 mad.lo.s64"},
    {both, "and.pred and.b32 and.b64"},
    {either, "or.pred or.b32 or.b64"},
    {differing, "xor.pred xor.b32 xor.b64"},
    {chosen, "selp.b32 selp.u32 selp.s32 selp.f32 selp.b64 selp.u64 selp.s64 selp.f64"},
    {shifted_left, "shl.b32 shl.b64"},
    {shifted_right_32, "shr.u32"},
    {same_32, "cvt.u64.u32 cvt.s64.u32 cvt.u32.u64 cvt.u32.s64"},
    {wide_product, "mul.wide.u32"},
    {wide_product_sum, "mad.wide.u32"},
    {equal_32, "setp.eq.u32 setp.eq.s32"},
    {unequal_32, "setp.ne.u32 setp.ne.s32"},
    {less_32, "setp.lt.u32"},
    {not_less_32, "setp.ge.u32"},
    {less_signed_32, "setp.lt.s32"},
    {less_64, "setp.lt.u64"},
    {not_less_64, "setp.ge.u64"},
    {less_signed_64, "setp.lt.s64"},
    {single_sum, "add.f32 add.rn.f32"},
    {single_difference, "sub.f32 sub.rn.f32"},
    {single_product, "mul.f32 mul.rn.f32"},
    {single_fused, "fma.rn.f32", true},
    {double_sum, "add.f64 add.rn.f64"},
    {double_product, "mul.f64 mul.rn.f64"},
    {double_fused, "fma.rn.f64", true},
};

quick_form *find_quick_form(struct word name, const struct instruction *in)
{
    for (int i = 0; i < in->operand_count; i++)
        if (in->operands[i].count != 1 || in->operands[i].negated)
            return NULL;
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (forms[i].names[0] == name.start[0] && is_listed(forms[i].names, name))
            return !forms[i].fuses || HAS_FMA ? forms[i].form : NULL;
    return NULL;
}
