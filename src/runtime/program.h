/* Programs: a chain of operators as one pass over memory. The planner writes them, and each back end runs them.
 *
 *   space     the places that a program visits: its outer axes, then its inner axes. The last axis moves fastest.
 *   row       the places that share their outer indices. A reduction folds a row, and only then are there inner axes.
 *   operand   memory, with a stride in elements for each axis of the space, which may be 0 or negative
 *   step      one operation, on the values of earlier steps. The last step's value is stored in operand 0.
 *
 * A program holds no length, stride, address or scalar: one compiled form serves them all.
 *
 * A step's value is held in the working type of its `type`, after being rounded or wrapped to `type` itself. Steps are
 * never merged into a multiply-add. So a chain gives the same bits as its operators do one at a time. The inputs of a
 * step have its own working type, unless the list below says otherwise.
 */
#ifndef BERTH_RUNTIME_PROGRAM_H
#define BERTH_RUNTIME_PROGRAM_H

#include "runtime/types.h"

/* X(NAME, name, inputs). berth.h has the meaning of those with no note. */
#define OPERATIONS(X)                                                                                              \
    X(LOAD, "load", 0)     /* operand `slot`, at this place. A bool is 1 for any byte but 0. */                    \
    X(GATHER, "take", 1)   /* the same, as many elements further on as the i64 input says */                       \
    X(INDEX, "index", 0)   /* i64: this place's offset in operand `slot`, which has no memory */                   \
    X(SCALAR, "scalar", 0) /* scalar `slot`; `type` is a working type */                                           \
    X(RANDOM, "random", 2) /* random_fraction(random_word(key, index), type), of the i64 inputs index and key */   \
    X(CAST, "cast", 1)     /* from any type; to f16 or bf16 by way of f32; to bool, whether it is not 0 */         \
    X(ADD, "add", 2)       /* no arithmetic has the type bool */                                                   \
    X(SUBTRACT, "subtract", 2)                                                                                     \
    X(MULTIPLY, "multiply", 2)                                                                                     \
    X(QUOTIENT, "quotient", 2) /* these two for integers only; the least integer by -1 wraps, with no remainder */ \
    X(REMAINDER, "remainder", 2)                                                                                   \
    X(MINIMUM, "minimum", 2) /* of 0 and -0, either */                                                             \
    X(MAXIMUM, "maximum", 2)                                                                                       \
    X(NEGATE, "negate", 1)                                                                                         \
    X(ABS, "abs", 1)                                                                                               \
    X(EQUAL, "equal", 2) /* these four give a bool, from inputs of any one working type */                         \
    X(NOT_EQUAL, "not_equal", 2)                                                                                   \
    X(LESS, "less", 2)                                                                                             \
    X(LESS_EQUAL, "less_equal", 2)                                                                                 \
    X(AND, "and", 2) /* these three take and give bools */                                                         \
    X(OR, "or", 2)                                                                                                 \
    X(NOT, "not", 1)                                                                                               \
    X(SELECT, "select", 3) /* the first input is a bool */                                                         \
    X(DIVIDE, "divide", 2) /* from here to COS, floats only, with the special cases of C's functions */            \
    X(POW, "pow", 2)                                                                                               \
    X(FLOOR, "floor", 1)                                                                                           \
    X(CEIL, "ceil", 1)                                                                                             \
    X(ROUND, "round", 1)                                                                                           \
    X(SQRT, "sqrt", 1)                                                                                             \
    X(RSQRT, "rsqrt", 1)                                                                                           \
    X(EXP, "exp", 1)                                                                                               \
    X(EXPM1, "expm1", 1)                                                                                           \
    X(LOG, "log", 1)                                                                                               \
    X(LOG1P, "log1p", 1)                                                                                           \
    X(TANH, "tanh", 1)                                                                                             \
    X(SIGMOID, "sigmoid", 1)                                                                                       \
    X(ERF, "erf", 1)                                                                                               \
    X(SIN, "sin", 1)                                                                                               \
    X(COS, "cos", 1)                                                                                               \
    X(SUM, "sum", 1) /* the rest are reductions. A sum is i64, f32 or f64, and its order is the same each time. */ \
    X(MAX, "max", 1)                                                                                               \
    X(MIN, "min", 1)                                                                                               \
    X(ARGMAX, "argmax", 1) /* these two give an i64, the place in the row's own order, from any working type */    \
    X(ARGMIN, "argmin", 1)

enum operation {
#define X(NAME, name, inputs) OP_##NAME,
    OPERATIONS(X)
#undef X
    OP_COUNT
};

const char *operation_name(enum operation operation);

static inline int operation_inputs(enum operation operation)
{
#define X(NAME, name, inputs) inputs,
    static const unsigned char counts[] = {OPERATIONS(X)};
#undef X
    return counts[operation];
}

static inline bool operation_reduces(enum operation operation)
{
    return operation >= OP_SUM;
}

enum {
    PROGRAM_STEPS = 96,
    PROGRAM_OPERANDS = 16,
    PROGRAM_SCALARS = 32,
    PROGRAM_REDUCTIONS = 8,
    SPACE_AXES = BERTH_MAX_RANK,
};

/* Bytes only, with those unused 0, so that programs can be compared as memory. */
struct step {
    uint8_t operation, type;
    uint8_t inputs[3];
    uint8_t slot;
    uint8_t per_row; /* the value is the same all along a row: a reduction, a scalar, or made of such alone, or the */
                     /* load of an operand with no inner stride. Without inner axes, 0. */
    uint8_t stage;   /* how many passes over the row must come first. A reduction has its input's, plus 1. */
};

/* A program is one of three kinds:
 *   a map            has no inner axis, and stores a value for each place
 *   a fold           has reductions, all of stage 1, and stores a value for each row. Any of its axes may be the one
 *                    that lies closest in memory: sums over all, over rows and over columns are all folds.
 *   a row program    needs several passes, or stores a value for each place. It has exactly one inner axis.
 */
struct program {
    uint8_t outer_rank, inner_rank; /* together from 1 to SPACE_AXES */
    uint8_t operand_count, scalar_count, step_count;
    struct step steps[PROGRAM_STEPS];
};

static inline size_t program_size(const struct program *program)
{
    return offsetof(struct program, steps) + program->step_count * sizeof(struct step);
}

static inline const struct step *program_result(const struct program *program)
{
    return &program->steps[program->step_count - 1];
}

union scalar {
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
};

struct operand {
    void *address; /* of the first place, aligned to its element's size and no more */
    int64_t strides[SPACE_AXES];
};

/* A program with all that it needs to run. Neighbouring axes that every operand allows to be merged have been. Each
 * operand after the first belongs to one step. Operand 0 has no two places at one address, except along the inner axes
 * where the result is per row. It overlaps no other operand, unless in a map it is that operand exactly. */
struct fused {
    struct program program;
    int64_t lengths[SPACE_AXES]; /* each at least 1 */
    struct operand operands[PROGRAM_OPERANDS];
    union scalar scalars[PROGRAM_SCALARS];
};

/* Word `index` of the SplitMix64 sequence that starts at `key` (Steele, Lea and Flood, 2014). */
static inline uint64_t random_word(uint64_t key, uint64_t index)
{
    uint64_t word = key + (index + 1) * 0x9E3779B97F4A7C15U;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9U;
    word = (word ^ word >> 27) * 0x94D049BB133111EBU;
    return word ^ word >> 31;
}

/* The bits in the significand of a floating type. */
static inline int random_bits(berth_type type)
{
    return type == BERTH_F64 ? 53 : type == BERTH_F32 ? 24 : type == BERTH_F16 ? 11 : 8;
}

/* The word's top bits as a fraction below 1, which `type` holds exactly. */
static inline double random_fraction(uint64_t word, berth_type type)
{
    return (double)(word >> (64 - random_bits(type))) / (double)((uint64_t)1 << random_bits(type));
}

#endif
