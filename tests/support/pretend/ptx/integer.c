/* PTX's integer, bit and predicate instructions, and the comparisons and moves of every type. */
#include "code.h"

#include <math.h>

static bool is_less(struct type type, uint64_t a, uint64_t b)
{
    a = extend(type, a);
    b = extend(type, b);
    return type.kind == SIGNED ? (int64_t)a < (int64_t)b : a < b;
}

uint64_t combine(enum operation operation, struct type type, uint64_t a, uint64_t b)
{
    switch (operation) {
    case AND:
        return a & b;
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    case ADD:
    case COUNT:
        return a + b;
    case MINIMUM:
        return is_less(type, a, b) ? a : b;
    case MAXIMUM:
        return is_less(type, a, b) ? b : a;
    case INCREMENT:
        return is_less(type, a, b) ? a + 1 : 0;
    case DECREMENT:
        return a == 0 || is_less(type, b, a) ? b : a - 1;
    case EXCHANGE:
        return b;
    default:
        return a;
    }
}

static uint64_t saturated(int64_t value)
{
    return (uint64_t)(value < INT32_MIN ? INT32_MIN : value > INT32_MAX ? INT32_MAX : value);
}

/* `sign` is 1 or -1, and applies to b and the carry, which a subtraction takes as a borrow. */
static uint64_t sum(const struct lane *x, uint64_t a, uint64_t b, uint64_t carry, int sign)
{
    if (x->in->flags & SATURATE)
        return saturated((int64_t)(int32_t)a + sign * (int64_t)(int32_t)b);
    if (x->in->flags & CARRY_OUT) {
        uint64_t mask = low_bits(x->in->type.bits);
        __int128 whole = (__int128)(a & mask) + sign * ((__int128)(b & mask) + carry);
        *x->carry = whole < 0 || whole > (__int128)mask;
    }
    return a + (uint64_t)sign * (b + carry);
}

static uint64_t add(const struct lane *x)
{
    return sum(x, x->a, x->b, 0, 1);
}

static uint64_t add_with_carry(const struct lane *x)
{
    return sum(x, x->a, x->b, *x->carry & 1, 1);
}

static uint64_t subtract(const struct lane *x)
{
    return sum(x, x->a, x->b, 0, -1);
}

static uint64_t subtract_with_borrow(const struct lane *x)
{
    return sum(x, x->a, x->b, *x->carry & 1, -1);
}

static uint64_t multiply(const struct lane *x)
{
    struct type type = x->in->type;
    uint64_t a = extend(type, x->a), b = extend(type, x->b);
    if (!(x->in->flags & HIGH))
        return a * b;
    if (type.kind == SIGNED)
        return (uint64_t)((__int128)(int64_t)a * (int64_t)b >> type.bits);
    return (uint64_t)((unsigned __int128)a * b >> type.bits);
}

static uint64_t multiply_add(const struct lane *x)
{
    return sum(x, multiply(x), x->c, 0, 1);
}

static uint64_t multiply_add_with_carry(const struct lane *x)
{
    return sum(x, multiply(x), x->c, *x->carry & 1, 1);
}

static uint64_t multiply_24(const struct lane *x)
{
    struct type type = {x->in->type.kind, 24};
    return extend(type, x->a) * extend(type, x->b) >> (x->in->flags & HIGH ? 16 : 0);
}

static uint64_t multiply_add_24(const struct lane *x)
{
    return multiply_24(x) + x->c;
}

/* PTX leaves the result of a division by zero to the machine. */
static uint64_t divide(const struct lane *x)
{
    uint64_t a = extend(x->in->type, x->a), b = extend(x->in->type, x->b);
    if (b == 0)
        return UINT64_MAX;
    if (x->in->type.kind != SIGNED)
        return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t remainder_of(const struct lane *x)
{
    return extend(x->in->type, x->b) ? x->a - divide(x) * x->b : UINT64_MAX;
}

static uint64_t negate(const struct lane *x)
{
    return -x->a;
}

static uint64_t absolute(const struct lane *x)
{
    return is_less(x->in->type, x->a, 0) ? -x->a : x->a;
}

static uint64_t minimum(const struct lane *x)
{
    return combine(MINIMUM, x->in->type, x->a, x->b);
}

static uint64_t maximum(const struct lane *x)
{
    return combine(MAXIMUM, x->in->type, x->a, x->b);
}

static uint64_t both(const struct lane *x)
{
    return x->a & x->b;
}

static uint64_t either(const struct lane *x)
{
    return x->a | x->b;
}

static uint64_t differing(const struct lane *x)
{
    return x->a ^ x->b;
}

static uint64_t invert(const struct lane *x)
{
    return ~x->a;
}

static uint64_t is_zero(const struct lane *x)
{
    return extend(x->in->type, x->a) == 0;
}

static uint64_t by_truth_table(const struct lane *x)
{
    uint64_t result = 0;
    for (int row = 0; row < 8; row++)
        if (x->d >> row & 1)
            result |= (row & 4 ? x->a : ~x->a) & (row & 2 ? x->b : ~x->b) & (row & 1 ? x->c : ~x->c);
    return result;
}

static uint64_t shift_left(const struct lane *x)
{
    return (uint32_t)x->b < 64 ? x->a << (uint32_t)x->b : 0;
}

static uint64_t shift_right(const struct lane *x)
{
    uint64_t a = extend(x->in->type, x->a);
    uint32_t count = (uint32_t)x->b;
    if (x->in->type.kind == SIGNED)
        return (uint64_t)((int64_t)a >> (count < 64 ? count : 63));
    return count < 64 ? a >> count : 0;
}

static uint64_t funnel_shift(const struct lane *x)
{
    uint32_t count = x->in->flags & CLAMP && (uint32_t)x->c >= 32 ? 32 : x->c & 31;
    uint64_t joined = x->b << 32 | (uint32_t)x->a;
    return x->in->flags & LEFT ? joined << count >> 32 : joined >> count;
}

static uint64_t count_ones(const struct lane *x)
{
    return (uint64_t)__builtin_popcountll(extend(x->in->type, x->a));
}

static uint64_t leading_zeros(const struct lane *x)
{
    uint64_t a = extend(x->in->type, x->a);
    return (uint64_t)(x->in->type.bits - (a ? 64 - __builtin_clzll(a) : 0));
}

static uint64_t find_top_bit(const struct lane *x)
{
    uint64_t a = extend(x->in->type, is_less(x->in->type, x->a, 0) ? ~x->a : x->a);
    if (!a)
        return UINT32_MAX;
    int top = 63 - __builtin_clzll(a);
    return (uint64_t)(x->in->flags & SHIFT_AMOUNT ? x->in->type.bits - 1 - top : top);
}

static uint64_t reverse_bits(const struct lane *x)
{
    uint64_t result = 0;
    for (int bit = 0; bit < x->in->type.bits; bit++)
        result = result << 1 | (x->a >> bit & 1);
    return result;
}

static uint64_t extract_field(const struct lane *x)
{
    int start = (uint8_t)x->b, length = (uint8_t)x->c;
    uint64_t shifted = shift_right(&(struct lane){x->in, x->a, (uint64_t)start});
    return length ? extend((struct type){x->in->type.kind, length < 64 ? length : 64}, shifted) : 0;
}

static uint64_t insert_field(const struct lane *x)
{
    int start = (uint8_t)x->c;
    if (start >= 64)
        return x->b;
    uint64_t field = low_bits((uint8_t)x->d) << start;
    return (x->b & ~field) | (x->a << start & field);
}

static uint64_t permute_bytes(const struct lane *x)
{
    uint64_t joined = x->b << 32 | (uint32_t)x->a, result = 0;
    for (int i = 0; i < 4; i++) {
        unsigned selector = x->c >> 4 * i & 15;
        uint64_t byte = joined >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static bool holds(const struct lane *x, int half)
{
    struct type type = x->in->source;
    if (type.kind & INTEGER)
        return x->in->outcomes & (is_less(type, x->a, x->b) ? LESS : is_less(type, x->b, x->a) ? GREATER : EQUAL);
    double a = real_input(x->in, type, x->a >> 16 * half), b = real_input(x->in, type, x->b >> 16 * half);
    return x->in->outcomes & (isunordered(a, b) ? UNORDERED : a < b ? LESS : a > b ? GREATER : EQUAL);
}

/* Bit 0 is the first result, and bit 1 the second: the opposite, or that of a pair's upper halves. */
static uint64_t set_predicate(const struct lane *x)
{
    bool first = holds(x, 0), second = x->in->source.pair ? holds(x, 1) : !first;
    bool other = (x->c & 1) != x->in->operands[3].negated;
    return combine(x->in->operation, x->in->type, (uint64_t)(first | second << 1), other ? 3 : 0);
}

static uint64_t set(const struct lane *x)
{
    uint64_t truths = set_predicate(x), truth = x->in->type.kind & REAL ? narrow(x->in->type, 1, NEAREST) : UINT32_MAX;
    if (x->in->source.pair)
        return (truths & 1 ? truth & 0xffff : 0) | (truths & 2 ? truth << 16 : 0);
    return truths & 1 ? truth : 0;
}

static uint64_t select_by_predicate(const struct lane *x)
{
    return (x->c & 1) != x->in->operands[3].negated ? x->a : x->b;
}

static uint64_t select_by_sign(const struct lane *x)
{
    struct type type = x->in->source;
    return (type.kind == SIGNED ? (int32_t)x->c >= 0 : real_input(x->in, type, x->c) >= 0) ? x->a : x->b;
}

static void move(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = warp->in;
    int results = in->operands[0].count, sources = in->operands[1].count, bits = in->type.bits << in->type.pair;
    int source_bits = bits / sources, result_bits = bits / results;
    EACH (lane, lanes) {
        uint64_t whole = 0;
        for (int i = 0; i < sources; i++)
            whole |= (get(warp, 1, i, lane) & low_bits(source_bits)) << i * source_bits;
        for (int i = 0; i < results; i++)
            put(warp, i, lane, (whole ^ in->operands[1].negated) >> i * result_bits);
    }
}

#define COMPARISONS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz"

const struct opcode integer_opcodes[] = {
    {"mov", "rv", ANY, "", .warp = move},
    {"add", "rvv", UNSIGNED | SIGNED, "sat cc", add},
    {"addc", "rvv", UNSIGNED | SIGNED, "cc", add_with_carry},
    {"sub", "rvv", UNSIGNED | SIGNED, "sat cc", subtract},
    {"subc", "rvv", UNSIGNED | SIGNED, "cc", subtract_with_borrow},
    {"mul", "rvv", UNSIGNED | SIGNED, "lo hi wide", multiply},
    {"mad", "rvvv", UNSIGNED | SIGNED, "lo hi wide sat cc", multiply_add},
    {"madc", "rvvv", UNSIGNED | SIGNED, "lo hi cc", multiply_add_with_carry},
    {"mul24", "rvv", UNSIGNED | SIGNED, "lo hi", multiply_24},
    {"mad24", "rvvv", UNSIGNED | SIGNED, "lo hi", multiply_add_24},
    {"div", "rvv", UNSIGNED | SIGNED, "", divide},
    {"rem", "rvv", UNSIGNED | SIGNED, "", remainder_of},
    {"neg", "rv", SIGNED, "", negate},
    {"abs", "rv", SIGNED, "", absolute},
    {"min", "rvv", UNSIGNED | SIGNED, "", minimum},
    {"max", "rvv", UNSIGNED | SIGNED, "", maximum},
    {"and", "rvv", BITS | PREDICATE, "", both},
    {"or", "rvv", BITS | PREDICATE, "", either},
    {"xor", "rvv", BITS | PREDICATE, "", differing},
    {"not", "rv", BITS | PREDICATE, "", invert},
    {"cnot", "rv", BITS, "", is_zero},
    {"lop3", "rvvvv", BITS, "", by_truth_table},
    {"shl", "rvv", BITS, "", shift_left},
    {"shr", "rvv", INTEGER, "", shift_right},
    {"shf", "rvvv", BITS, "l r clamp wrap", funnel_shift},
    {"popc", "rv", BITS, "", count_ones},
    {"clz", "rv", BITS, "", leading_zeros},
    {"bfind", "rv", UNSIGNED | SIGNED, "shiftamt", find_top_bit},
    {"brev", "rv", BITS, "", reverse_bits},
    {"bfe", "rvvv", UNSIGNED | SIGNED, "", extract_field},
    {"bfi", "rvvvv", BITS, "", insert_field},
    {"prmt", "rvvv", BITS, "", permute_bytes},
    {"setp", "rvvV", INTEGER | REAL, COMPARISONS, set_predicate},
    {"set", "rvvV", INTEGER | REAL, COMPARISONS, set},
    {"selp", "rvvv", INTEGER | IEEE, "", select_by_predicate},
    {"slct", "rvvv", INTEGER | IEEE, "ftz", select_by_sign},
    {0},
};
