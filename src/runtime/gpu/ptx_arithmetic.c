/* The PTX writer's operations on values in registers. */
#include "runtime/gpu/ptx_text.h"

#include <string.h>

/* An opcode for each kind of type, or NULL. One that ends in ".b" or ".s" is completed by the width in bits, and any
 * other by the type. */
struct opcodes {
    const char *on_integers, *on_floats, *on_predicates;
};

static ptx_value compute_typed(struct ptx *ptx, struct opcodes opcodes, enum ptx_type result, const ptx_value *inputs,
                               size_t count)
{
    enum ptx_type type = inputs[0].type;
    const char *stem = ptx_is_float(type)     ? opcodes.on_floats
                       : ptx_is_integer(type) ? opcodes.on_integers
                                              : opcodes.on_predicates;
    if (!ptx_require(ptx, stem, "an operator does not apply to its operands' type") || !stem)
        return ptx_new_register(ptx, result);
    char opcode[32];
    const char *ending = strrchr(stem, '.');
    if (ending && strlen(ending) == 2)
        snprintf(opcode, sizeof(opcode), "%s%zu", stem, 8 * ptx_type_size(type));
    else
        snprintf(opcode, sizeof(opcode), "%s.%s", stem, ptx_type_name(type));
    return ptx_compute(ptx, result, opcode, inputs, count);
}

static enum ptx_type right_type(enum ptx_operator operation, ptx_value left)
{
    return operation == PTX_SHIFT_LEFT || operation == PTX_SHIFT_RIGHT ? PTX_U32 : left.type;
}

ptx_value ptx_apply(struct ptx *ptx, enum ptx_operator operation, ptx_value left, ptx_value right)
{
    /* A rounding mode also keeps the compiler from fusing operations. */
    static const struct opcodes opcodes[] = {
        [PTX_ADD] = {"add", "add.rn", NULL},
        [PTX_SUBTRACT] = {"sub", "sub.rn", NULL},
        [PTX_MULTIPLY] = {"mul.lo", "mul.rn", NULL},
        [PTX_DIVIDE] = {"div", "div.rn", NULL},
        [PTX_REMAINDER] = {"rem", NULL, NULL},
        [PTX_MULTIPLY_HIGH] = {"mul.hi", NULL, NULL},
        [PTX_MINIMUM] = {"min", "min", NULL},
        [PTX_MAXIMUM] = {"max", "max", NULL},
        [PTX_AND] = {"and.b", NULL, "and"},
        [PTX_OR] = {"or.b", NULL, "or"},
        [PTX_XOR] = {"xor.b", NULL, "xor"},
        [PTX_SHIFT_LEFT] = {"shl.b", NULL, NULL},
        [PTX_SHIFT_RIGHT] = {"shr", NULL, NULL},
        [PTX_EQUAL] = {"setp.eq", "setp.eq", NULL},
        [PTX_NOT_EQUAL] = {"setp.ne", "setp.neu", NULL},
        [PTX_LESS] = {"setp.lt", "setp.lt", NULL},
        [PTX_LESS_EQUAL] = {"setp.le", "setp.le", NULL},
        [PTX_GREATER] = {"setp.gt", "setp.gt", NULL},
        [PTX_GREATER_EQUAL] = {"setp.ge", "setp.ge", NULL},
    };
    ptx_require(ptx, right.type == right_type(operation, left), "operands differ in type");
    return compute_typed(ptx, opcodes[operation], operation >= PTX_EQUAL ? PTX_PREDICATE : left.type,
                         (ptx_value[]){left, right}, 2);
}

ptx_value ptx_apply_number(struct ptx *ptx, enum ptx_operator operation, ptx_value left, double right)
{
    return ptx_apply(ptx, operation, left, ptx_number(right_type(operation, left), right));
}

ptx_value ptx_evaluate(struct ptx *ptx, enum ptx_function function, ptx_value value)
{
    static const struct opcodes opcodes[] = {
        [PTX_NEGATE] = {"neg.s", "neg", NULL},
        [PTX_ABS] = {"abs.s", "abs", NULL},
        [PTX_NOT] = {"not.b", NULL, "not"},
        [PTX_ROOT] = {NULL, "sqrt.rn", NULL},
    };
    static const char *const roundings[][2] = {
        [PTX_FLOOR] = {"cvt.rmi.f32", "cvt.rmi.f64"},
        [PTX_CEIL] = {"cvt.rpi.f32", "cvt.rpi.f64"},
        [PTX_ROUND] = {"cvt.rni.f32", "cvt.rni.f64"},
    };
    struct opcodes chosen = function < PTX_FLOOR
                                ? opcodes[function]
                                : (struct opcodes){.on_floats = roundings[function][value.type == PTX_F64]};
    return compute_typed(ptx, chosen, value.type, &value, 1);
}

ptx_value ptx_select(struct ptx *ptx, ptx_value predicate, ptx_value if_true, ptx_value if_false)
{
    ptx_require(ptx, predicate.type == PTX_PREDICATE, "a choice needs a predicate");
    ptx_require(ptx, if_true.type == if_false.type, "operands differ in type");
    return compute_typed(ptx, (struct opcodes){"selp", "selp", NULL}, if_true.type,
                         (ptx_value[]){if_true, if_false, predicate}, 3);
}

void ptx_update(struct ptx *ptx, ptx_value variable, enum ptx_operator operation, ptx_value value)
{
    ptx_assign(ptx, variable, ptx_apply(ptx, operation, variable, value));
}

ptx_value ptx_multiply_add(struct ptx *ptx, ptx_value left, ptx_value right, ptx_value addend)
{
    ptx_require(ptx, left.type == right.type && left.type == addend.type, "operands differ in type");
    return compute_typed(ptx, (struct opcodes){"mad.lo", "fma.rn", NULL}, left.type, (ptx_value[]){left, right, addend},
                         3);
}

ptx_value ptx_reciprocal_root(struct ptx *ptx, ptx_value value)
{
    ptx_require(ptx, value.type == PTX_F32, "a reciprocal root needs an f32");
    return PTX_COMPUTE(ptx, PTX_F32, "rsqrt.approx.ftz.f32", value);
}

ptx_value ptx_shift_right(struct ptx *ptx, ptx_value value, unsigned bits)
{
    return ptx_apply(ptx, PTX_SHIFT_RIGHT, value, ptx_u32(bits));
}

ptx_value ptx_convert(struct ptx *ptx, enum ptx_type type, ptx_value value)
{
    if (type == value.type)
        return value;
    if (type == PTX_PREDICATE)
        return ptx_apply_number(ptx, PTX_NOT_EQUAL, value, 0);
    if (value.type == PTX_PREDICATE)
        return ptx_select(ptx, value, ptx_number(type, 1), ptx_number(type, 0));
    bool exact = ptx_is_float(type) ? value.type == PTX_F32 : ptx_is_integer(value.type);
    const char *rounding = exact ? "" : ptx_is_float(type) ? ".rn" : ".rzi";
    char opcode[32];
    snprintf(opcode, sizeof(opcode), "cvt%s.%s.%s", rounding, ptx_type_name(type), ptx_type_name(value.type));
    return PTX_COMPUTE(ptx, type, opcode, value);
}

ptx_value ptx_reinterpret(struct ptx *ptx, enum ptx_type type, ptx_value value)
{
    ptx_require(ptx, ptx_type_size(type) == ptx_type_size(value.type), "operands differ in size");
    if (value.constant || type == value.type)
        return (ptx_value){type, value.constant, value.bits};
    return compute_typed(ptx, (struct opcodes){"mov.b", "mov.b", NULL}, type, &value, 1);
}

static ptx_value in_register(struct ptx *ptx, ptx_value value)
{
    return value.constant ? ptx_variable(ptx, value) : value;
}

ptx_value ptx_join(struct ptx *ptx, enum ptx_type type, ptx_value low, ptx_value high)
{
    size_t size = ptx_type_size(type);
    ptx_require(ptx, 2 * ptx_type_size(low.type) == size && 2 * ptx_type_size(high.type) == size,
                "operands differ in size");
    low = in_register(ptx, low);
    high = in_register(ptx, high);
    ptx_value whole = ptx_new_register(ptx, type);
    ptx_instruction(ptx, "mov.b%zu %s, {%s, %s}", 8 * size, SPELL(whole), SPELL(low), SPELL(high));
    return whole;
}

void ptx_split(struct ptx *ptx, ptx_value value, ptx_value halves[2])
{
    size_t size = ptx_type_size(value.type);
    ptx_require(ptx, size >= 4, "only 32 or 64 bits can be split");
    value = in_register(ptx, value);
    for (int i = 0; i < 2; i++)
        halves[i] = ptx_new_register(ptx, size == 8 ? PTX_U32 : PTX_U16);
    ptx_instruction(ptx, "mov.b%zu {%s, %s}, %s", 8 * size, SPELL(halves[0]), SPELL(halves[1]), SPELL(value));
}

ptx_value ptx_exchange(struct ptx *ptx, ptx_value value, ptx_value mask)
{
    if (ptx_type_size(value.type) == 8) {
        ptx_value halves[2];
        ptx_split(ptx, value, halves);
        ptx_value low = ptx_exchange(ptx, halves[0], mask);
        return ptx_join(ptx, value.type, low, ptx_exchange(ptx, halves[1], mask));
    }
    ptx_require(ptx, ptx_type_size(value.type) == 4, "only 32 or 64 bits can be exchanged");
    ptx_value inputs[] = {in_register(ptx, value), mask, ptx_u32(31), ptx_u32(UINT32_MAX)};
    return ptx_target(ptx) ? ptx_compute(ptx, value.type, "shfl.sync.bfly.b32", inputs, 4)
                           : ptx_compute(ptx, value.type, "shfl.bfly.b32", inputs, 3);
}
