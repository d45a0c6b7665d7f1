/* Parsed PTX, and the state that it runs on.
 *
 * A slot holds one 64-bit value for each lane of a warp: a register, or if negative one of the kernel's constants.
 * Whoever writes a register cuts the value to its declared width, and whoever reads one extends it by its own type.
 */
#ifndef PRETEND_PTX_CODE_H
#define PRETEND_PTX_CODE_H

#include "ptx.h"

#include <setjmp.h>
#include <string.h>

enum {
    LANES = 32,
    MAX_OPERANDS = 8,
    MAX_ELEMENTS = 128,
    MAX_LATE_PRODUCTS = 64,
    SPANS_KEPT = 8,
    /* Neither starts at 0, and an overrun of one does not reach the other. */
    STATIC_SHARED_START = 1 << 10,
    DYNAMIC_SHARED_START = 64 << 10,
};

enum slot {
    SLOT_SINK,
    SLOT_CARRY,
    SLOT_LANE,
    SLOT_WARP,
    SLOT_DYNAMIC_SHARED,
    SLOT_THREAD,
    SLOT_THREADS = SLOT_THREAD + 3,
    SLOT_BLOCK = SLOT_THREADS + 3,
    SLOT_BLOCKS = SLOT_BLOCK + 3,
    SLOT_FIRST_FREE = SLOT_BLOCKS + 3,
};

enum kind {
    BITS = 1,
    UNSIGNED = 2,
    SIGNED = 4,
    PREDICATE = 8,
    IEEE = 16,
    BRAIN = 32,
    TENSOR = 64,
    INTEGER = BITS | UNSIGNED | SIGNED,
    REAL = IEEE | BRAIN,
    ANY = INTEGER | PREDICATE | REAL | TENSOR,
};

struct type {
    uint8_t kind, bits; /* of one half, if it is a pair */
    bool pair;
};

enum space {
    GENERIC,
    GLOBAL,
    CONSTANT,
    SHARED,
    LOCAL,
    PARAMETER,
};

enum rounding {
    NEAREST,
    TO_ZERO,
    DOWNWARD,
    UPWARD,
    NEAREST_AWAY,
};

/* A comparison, or a test, is the set of outcomes for which it holds. */
enum outcome {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8,
};
enum class {
    IS_NORMAL = 1, /* or zero */
    IS_SUBNORMAL = 2,
    IS_INFINITE = 4,
    IS_NAN = 8,
};

enum operation {
    NO_OPERATION,
    AND,
    OR,
    XOR,
    ADD,
    MINIMUM,
    MAXIMUM,
    INCREMENT,
    DECREMENT,
    EXCHANGE,
    COMPARE_AND_SWAP,
    COUNT,
    UP,
    DOWN,
    BUTTERFLY,
    INDEX,
    UNIFORM,
    BALLOT,
};

enum flag {
    FLUSH = 1 << 0,
    SATURATE = 1 << 1,
    SATURATE_FINITE = 1 << 2,
    RECTIFY = 1 << 3,
    APPROXIMATE = 1 << 4,
    INTEGRAL = 1 << 5,
    KEEP_NAN = 1 << 6,
    LOW = 1 << 7,
    HIGH = 1 << 8,
    WIDE = 1 << 9,
    CARRY_OUT = 1 << 10,
    LEFT = 1 << 11,
    CLAMP = 1 << 12,
    SHIFT_AMOUNT = 1 << 13,
    TO_SPACE = 1 << 14,
    TRANSPOSE = 1 << 15,
    VOLATILE = 1 << 16,
    SYNC = 1 << 17,
};

struct word {
    const char *start;
    int length;
};

/* One value, a {vector}, a pair|of results, or an [address]. */
struct operand {
    int slot, first; /* its first slot, and where the kernel's elements have them all */
    int64_t offset;
    uint8_t count, bits; /* the width of its registers; 64 for a constant */
    bool negated, is_address;
};

typedef void quick_form(uint64_t *restrict results, const uint64_t *as, const uint64_t *bs, const uint64_t *cs);

struct instruction {
    const struct opcode *opcode;
    quick_form *quick;                  /* or NULL */
    struct type type, source, types[4]; /* the first that it names, the last, and all */
    uint8_t space, rounding, outcomes, operation, vector, operand_count;
    bool guarded, guard_negated;
    unsigned flags;
    int guard, target, line;
    struct operand operands[MAX_OPERANDS];
};

struct lane {
    const struct instruction *in;
    uint64_t a, b, c, d, *carry;
};

struct late_copy {
    char *to;
    const char *from;
    unsigned group;
    uint8_t lane, size, filled;
};

struct late_product {
    const struct instruction *in;
    uint64_t descriptors[2];
    unsigned group;
    bool adds;
};

struct warp {
    struct block *block;
    uint64_t *slots;
    const uint64_t *constants;
    const int *elements;
    char *local;
    const struct instruction *in; /* the one being run */
    int index, next[LANES];
    uint32_t alive, parked, at_barrier; /* parked lanes wait at a collective for the rest */
    struct late_copy *copies;
    size_t copy_count, copy_room;
    unsigned groups[LANES]; /* how many each lane has committed */
    struct late_product products[MAX_LATE_PRODUCTS];
    unsigned product_count, product_groups;
};

struct block {
    const struct ptx_launch *launch;
    unsigned index[3];
    struct warp warps[LANES];
    int warp_count;
    char *shared;
    uint32_t *written, *read; /* for each shared byte, a stamp of the phase and warp that last did so */
    uint32_t phase;           /* grows at each barrier */
    struct ptx_span spans[SPANS_KEPT];
    unsigned spans_found;
    uint64_t steps;
    int result;
    jmp_buf failed;
};

enum control {
    PLAIN,
    BRANCH,
    EXIT,
    BARRIER,
    MEMBERS,    /* waits for the lanes that its last operand names, if it is .sync */
    WHOLE_WARP, /* waits for all 32 */
};

struct opcode {
    const char *name;
    /* A letter for each: result, value, address or label. Capitals may be left out. */
    const char *operands;
    int kinds;             /* of its first type; 0 if it has none */
    const char *modifiers; /* those that it takes, apart from types */
    uint64_t (*lane)(const struct lane *x);
    void (*warp)(struct warp *warp, uint32_t lanes);
    enum control control;
    int sm;
};

/* Each ends with an empty entry. */
extern const struct opcode integer_opcodes[], real_opcodes[], convert_opcodes[], memory_opcodes[], warp_opcodes[],
    matrix_opcodes[], control_opcodes[];

#define EACH(lane, lanes) \
    for (uint32_t left_ = (lanes), lane; left_ && ((lane) = __builtin_ctz(left_), true); left_ &= left_ - 1)

static inline uint64_t low_bits(int count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline uint64_t extend(struct type type, uint64_t value)
{
    int spare = 64 - type.bits;
    return type.kind == SIGNED ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

static inline float as_float(uint64_t bits)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
    return value;
}

static inline uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double as_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline int type_bytes(struct type type)
{
    return type.bits / 8 << type.pair;
}

/* Where a state space lies among generic addresses. */
static inline uint64_t window(enum space space)
{
    return space >= SHARED ? (uint64_t)(0xfff0 + space) << 48 : 0;
}

static inline const uint64_t *slot_values(const struct warp *warp, int slot)
{
    return slot < 0 ? warp->constants + (size_t)~slot * LANES : warp->slots + (size_t)slot * LANES;
}

static inline uint64_t get(const struct warp *warp, int operand, int element, unsigned lane)
{
    return slot_values(warp, warp->elements[warp->in->operands[operand].first + element])[lane];
}

static inline bool get_predicate(const struct warp *warp, int operand, unsigned lane)
{
    return (get(warp, operand, 0, lane) & 1) != warp->in->operands[operand].negated;
}

static inline void put(struct warp *warp, int element, unsigned lane, uint64_t value)
{
    const struct operand *result = &warp->in->operands[0];
    warp->slots[(size_t)warp->elements[result->first + element] * LANES + lane] = value & low_bits(result->bits);
}

/* tokens.c */
struct word source_line(const char *text, int line);
/* Whether it is among the words, which single spaces part. */
bool is_listed(const char *list, struct word word);

/* quick.c. NULL where there is none. */
quick_form *find_quick_form(struct word name, const struct instruction *in);

/* run.c */
_Noreturn void fault(const struct warp *warp, unsigned lane, int result, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* convert.c. One number, never a pair. `narrow` rounds f32 as the processor is set to, and the rest as it is told. */
double widen(struct type type, uint64_t bits);
uint64_t narrow(struct type type, double value, enum rounding rounding);
/* The same with what the instruction's modifiers ask: flushing, saturation and rounding. */
double real_input(const struct instruction *in, struct type type, uint64_t bits);
uint64_t real_result(const struct instruction *in, double value);

/* integer.c. What atomics, reductions and predicates do with two values. */
uint64_t combine(enum operation operation, struct type type, uint64_t a, uint64_t b);

/* memory.c. The bytes that an address operand names for one lane, after every check. */
char *locate(struct warp *warp, int operand, unsigned lane, enum space space, size_t size, bool writing);
/* The same for a read of 16 bytes at an address in shared memory. */
const char *locate_shared_line(struct warp *warp, uint64_t address);

#endif
