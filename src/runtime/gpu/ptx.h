/* Writes kernels in PTX, the language that the driver compiles for whatever card it has.
 *
 * With no `target`, the text is PTX 4.3 for sm_30, which every card from Kepler on takes, under every driver from 352
 * on. The targets 70, 75, 80 and 90 are written as PTX 6.0, 6.5, 7.0 and 7.8.
 *
 * A value is a typed register or constant. Each operation appends its instructions and returns a fresh register, so
 * only ptx_assign changes one. A mistake, such as adding values of different types, is remembered and fails the whole
 * kernel at the end: nothing needs checking on the way.
 */
#ifndef BERTH_RUNTIME_GPU_PTX_H
#define BERTH_RUNTIME_GPU_PTX_H

#include "base/error.h"
#include "runtime/kernel.h"

#include <stdbool.h>
#include <stdint.h>

enum ptx_type {
    PTX_PREDICATE,
    PTX_U16, /* the bits of an f16 or bf16 too */
    PTX_U32, /* and of a pair of them */
    PTX_S32,
    PTX_U64, /* indices and addresses too */
    PTX_S64,
    PTX_F32,
    PTX_F64,
    PTX_TYPE_COUNT,
};

typedef struct {
    enum ptx_type type;
    bool constant;
    uint64_t bits; /* a constant's bits, or a register's number */
} ptx_value;

/* A place in memory: `offset` bytes after the address in `base`. */
typedef struct {
    bool shared;    /* in the block's shared memory, and then `base` is a PTX_U32 */
    bool generic;   /* in shared or global memory, as the address itself says */
    bool read_only; /* nothing writes there while the kernel runs, so a load may use the faster cache */
    ptx_value base;
    size_t offset;
} ptx_address;

typedef struct {
    unsigned number;
} ptx_label;

struct ptx_loop {
    ptx_value index, step;
    ptx_label top, end;
};

enum ptx_operator {
    PTX_ADD,
    PTX_SUBTRACT,
    PTX_MULTIPLY,
    PTX_DIVIDE,
    PTX_REMAINDER, /* these two for integers only */
    PTX_MULTIPLY_HIGH,
    PTX_MINIMUM, /* of a number and NaN, these two give the number */
    PTX_MAXIMUM,
    PTX_AND, /* these three for integers and predicates */
    PTX_OR,
    PTX_XOR,
    PTX_SHIFT_LEFT, /* these two by a PTX_U32; a signed integer keeps its sign */
    PTX_SHIFT_RIGHT,
    PTX_EQUAL, /* the rest give a predicate, and treat NaN as C does */
    PTX_NOT_EQUAL,
    PTX_LESS,
    PTX_LESS_EQUAL,
    PTX_GREATER,
    PTX_GREATER_EQUAL,
};

enum ptx_function {
    PTX_NEGATE,
    PTX_ABS,
    PTX_NOT,  /* of a predicate, or of each bit */
    PTX_ROOT, /* the rest for floats only */
    PTX_FLOOR,
    PTX_CEIL,
    PTX_ROUND, /* to even, of two as near */
};

enum ptx_position {
    PTX_THREAD, /* within its block */
    PTX_BLOCK,
    PTX_BLOCK_COUNT,
    PTX_THREAD_COUNT, /* of a block */
};

enum ptx_access {
    PTX_LOAD,
    PTX_STORE,
};

enum ptx_axis {
    PTX_X,
    PTX_Y,
    PTX_Z,
};

/* Returned by value, so that several can stand in one call. */
struct ptx_spelling {
    char text[24];
};

/* The newest target that a card takes under a driver whose newest CUDA is such as 12040. */
int ptx_best_target(int sm, int driver_version);

/* The kernel's whole module, which the caller frees. */
berth_status ptx_write_kernel(const struct kernel *kernel, char **text);

/* The kernel's own `variant` and `target`. */
const void *ptx_variant(const struct ptx *ptx);
int ptx_target(const struct ptx *ptx);
/* Zeroed host memory, until the next call or the kernel's end. NULL fails the kernel, and its writer need only return.
 */
void *ptx_workspace(struct ptx *ptx, size_t size);

ptx_value ptx_u16(uint16_t value);
ptx_value ptx_u32(uint32_t value);
ptx_value ptx_s32(int32_t value);
ptx_value ptx_u64(uint64_t value);
ptx_value ptx_s64(int64_t value);
ptx_value ptx_f32(float value);
ptx_value ptx_f64(double value);
/* A constant of any type. */
ptx_value ptx_number(enum ptx_type type, double value);

ptx_value ptx_argument(struct ptx *ptx, enum ptx_type type, size_t offset);
/* An argument that points to device memory. */
ptx_address ptx_pointer_argument(struct ptx *ptx, size_t offset);
/* A member of the kernel's arguments struct, with the type that it has there. */
#define PTX_ARGUMENT(ptx, arguments, member)                 \
    ptx_argument(ptx,                                        \
                 _Generic(((arguments *)0)->member, uint32_t \
                          : PTX_U32, int32_t                 \
                          : PTX_S32, int64_t                 \
                          : PTX_S64, uint64_t                \
                          : PTX_U64, float                   \
                          : PTX_F32, double                  \
                          : PTX_F64),                        \
                 offsetof(arguments, member))
#define PTX_POINTER(ptx, arguments, member) ptx_pointer_argument(ptx, offsetof(arguments, member))
/* Along x, as a PTX_U64. */
ptx_value ptx_position(struct ptx *ptx, enum ptx_position position);
/* As a PTX_U32. */
ptx_value ptx_position_along(struct ptx *ptx, enum ptx_position position, enum ptx_axis axis);

/* A register that starts as `initial`, to assign to later. */
ptx_value ptx_variable(struct ptx *ptx, ptx_value initial);
void ptx_assign(struct ptx *ptx, ptx_value variable, ptx_value value);
/* Integers wrap. Floats round to nearest at each operation, and are never fused unasked. */
ptx_value ptx_apply(struct ptx *ptx, enum ptx_operator operation, ptx_value left, ptx_value right);
/* The same, with a constant of the type that the operator needs on its right. */
ptx_value ptx_apply_number(struct ptx *ptx, enum ptx_operator operation, ptx_value left, double right);
ptx_value ptx_evaluate(struct ptx *ptx, enum ptx_function function, ptx_value value);
ptx_value ptx_select(struct ptx *ptx, ptx_value predicate, ptx_value if_true, ptx_value if_false);
/* variable = variable OPERATION value */
void ptx_update(struct ptx *ptx, ptx_value variable, enum ptx_operator operation, ptx_value value);
/* left * right + addend, rounded once. */
ptx_value ptx_multiply_add(struct ptx *ptx, ptx_value left, ptx_value right, ptx_value addend);
/* 1 / sqrt(value) of a PTX_F32, by the hardware's approximation. It takes a subnormal number for 0. */
ptx_value ptx_reciprocal_root(struct ptx *ptx, ptx_value value);
ptx_value ptx_shift_right(struct ptx *ptx, ptx_value value, unsigned bits);
/* As a cast in C. A float that no integer of the type is near gives the type's least or greatest. */
ptx_value ptx_convert(struct ptx *ptx, enum ptx_type type, ptx_value value);
/* The same bits, as another type of the same size. */
ptx_value ptx_reinterpret(struct ptx *ptx, enum ptx_type type, ptx_value value);
/* One value from the bits of two of half its size, and back into two unsigned ones. The low half comes first. */
ptx_value ptx_join(struct ptx *ptx, enum ptx_type type, ptx_value low, ptx_value high);
void ptx_split(struct ptx *ptx, ptx_value value, ptx_value halves[2]);
/* The value of the thread whose lane is this one's XOR `mask`. Every thread of the warp must take part. */
ptx_value ptx_exchange(struct ptx *ptx, ptx_value value, ptx_value mask);

/* Reserves memory that a block's threads share, aligned to 16. */
ptx_address ptx_shared(struct ptx *ptx, size_t size);
/* The shared memory that the launch asks for, aligned to 128. */
ptx_address ptx_dynamic_shared(struct ptx *ptx);
/* Item `index`, an integer of 32 or 64 bits, of an array whose items have `size` bytes. */
ptx_address ptx_item(struct ptx *ptx, ptx_address array, ptx_value index, size_t size);
ptx_address ptx_offset(ptx_address address, size_t bytes);
ptx_value ptx_load(struct ptx *ptx, enum ptx_type type, ptx_address address);
void ptx_store(struct ptx *ptx, ptx_address address, ptx_value value);
/* 1, 2 or 4 values in one access of at most 16 bytes, which must be aligned to its size. */
void ptx_load_vector(struct ptx *ptx, enum ptx_type type, ptx_address address, ptx_value *values, size_t count);
void ptx_store_vector(struct ptx *ptx, ptx_address address, const ptx_value *values, size_t count);
/* Only where the predicate holds, and with no branch: elsewhere a load leaves its registers as they were. Each value
 * takes `size` bytes of memory, which may be the low 1 or 2 of a 32-bit integer. */
void ptx_access_if(struct ptx *ptx, ptx_value predicate, enum ptx_access access, ptx_address address,
                   const ptx_value *values, size_t count, size_t size);
/* Applies PTX_ADD, PTX_OR or PTX_MINIMUM atomically to a PTX_U64 in device memory. */
void ptx_atomic(struct ptx *ptx, enum ptx_operator operation, ptx_address address, ptx_value value);
/* Waits for all the block's threads, which must all come here. */
void ptx_barrier(struct ptx *ptx);

ptx_label ptx_new_label(struct ptx *ptx);
void ptx_place_label(struct ptx *ptx, ptx_label label);
void ptx_jump(struct ptx *ptx, ptx_label label);
void ptx_jump_if(struct ptx *ptx, ptx_value predicate, ptx_label label);
/* What follows runs only where the predicate holds, until the returned label is placed. */
ptx_label ptx_only_if(struct ptx *ptx, ptx_value predicate);
/* for (index = first; index < end; index += step) */
struct ptx_loop ptx_begin_loop(struct ptx *ptx, ptx_value first, ptx_value end, ptx_value step);
/* A loop that deals the indices below `count` out to all the threads of the grid. */
struct ptx_loop ptx_begin_grid_loop(struct ptx *ptx, ptx_value count);
void ptx_end_loop(struct ptx *ptx, struct ptx_loop loop);

/* Elements of tensors, on any card. In a register an element has its working type: PTX_S32, PTX_S64, PTX_F32 or
 * PTX_F64. A bool is loaded as 1 for any byte but 0. A store rounds or wraps the value. */
enum ptx_type ptx_working_type(berth_type type);
ptx_value ptx_load_element(struct ptx *ptx, berth_type type, ptx_address address);
void ptx_store_element(struct ptx *ptx, berth_type type, ptx_address address, ptx_value value);
/* 1, 2, 4, 8 or 16 neighbours, in accesses of up to 16 bytes, to whose size the address must be aligned. */
void ptx_store_elements(struct ptx *ptx, berth_type type, ptx_address address, const ptx_value *values, size_t count);
/* Between elements and the registers that hold their bits: a PTX_U32 for several small ones, the first lowest, and for
 * any other the element itself. Packing fills whole registers. */
void ptx_unpack_elements(struct ptx *ptx, berth_type type, const ptx_value *words, ptx_value *values, size_t count);
void ptx_pack_elements(struct ptx *ptx, berth_type type, const ptx_value *values, ptx_value *words, size_t count);
/* Between a PTX_F32 and the PTX_U16 that holds an f16 or bf16, or two and the PTX_U32 that holds a pair. */
ptx_value ptx_narrow(struct ptx *ptx, berth_type type, ptx_value value);
ptx_value ptx_widen(struct ptx *ptx, berth_type type, ptx_value half);
ptx_value ptx_narrow_pair(struct ptx *ptx, berth_type type, ptx_value low, ptx_value high);
void ptx_widen_pair(struct ptx *ptx, berth_type type, ptx_value pair, ptx_value values[2]);

/* For the instructions that nothing above writes. Operands' types are not checked.
 *
 *     ptx_value power = PTX_COMPUTE(ptx, PTX_F32, "ex2.approx.f32", x);
 *     ptx_instruction(ptx, "@%s prefetch.global.L2 [%s+%zu]", SPELL(wanted), SPELL(at.base), at.offset);
 */
ptx_value ptx_compute(struct ptx *ptx, enum ptx_type type, const char *opcode, const ptx_value *inputs, size_t count);
#define PTX_COMPUTE(ptx, type, opcode, ...)                          \
    ptx_compute(ptx, type, opcode, (const ptx_value[]){__VA_ARGS__}, \
                sizeof((const ptx_value[]){__VA_ARGS__}) / sizeof(ptx_value))
PRINTF(2, 3) void ptx_instruction(struct ptx *ptx, const char *format, ...);
ptx_value ptx_new_register(struct ptx *ptx, enum ptx_type type);
struct ptx_spelling ptx_spell(ptx_value value);
#define SPELL(value) (ptx_spell(value).text)
const char *ptx_type_name(enum ptx_type type);
size_t ptx_type_size(enum ptx_type type);
/* An instruction is newer than the target's own PTX. `version` is such as 64, and the driver must know it. */
void ptx_need_version(struct ptx *ptx, int version);
/* An instruction belongs to the target alone, as in sm_90a, and to no later card. It takes PTX 8.0. */
void ptx_need_exact_target(struct ptx *ptx);
/* Asks the compiler to use so few registers that this many of the largest blocks fit on one processor. */
void ptx_fit_blocks(struct ptx *ptx, int blocks);
/* Records the mistake unless the condition holds, which it returns. */
bool ptx_require(struct ptx *ptx, bool condition, const char *mistake);

#endif
