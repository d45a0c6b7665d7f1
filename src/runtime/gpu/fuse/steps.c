/* Writes the steps that work place by place. */
#include "runtime/gpu/fuse/writer.h"

#include <math.h>

ptx_value extreme(struct ptx *ptx, enum ptx_operator which, ptx_value a, ptx_value b)
{
    if (a.type == PTX_F32 && ptx_target(ptx) >= 80)
        return PTX_COMPUTE(ptx, PTX_F32, which == PTX_MAXIMUM ? "max.NaN.f32" : "min.NaN.f32", a, b);
    ptx_value of_numbers = ptx_apply(ptx, which, a, b);
    if (!is_real(a))
        return of_numbers;
    ptx_value either_nan = PTX_COMPUTE(ptx, PTX_PREDICATE, a.type == PTX_F32 ? "setp.nan.f32" : "setp.nan.f64", a, b);
    return ptx_select(ptx, either_nan, like(a, NAN), of_numbers);
}

static ptx_value cast(struct ptx *ptx, berth_type type, ptx_value value)
{
    if (type == BERTH_BOOL)
        return ptx_convert(ptx, PTX_S32, ptx_convert(ptx, PTX_PREDICATE, value));
    ptx_value result = ptx_convert(ptx, ptx_working_type(type), value);
    if (!is_real(value) || type_is_float(type))
        return result;
    if (type == BERTH_U8)
        result = clamp(ptx, result, 0, UINT8_MAX);
    return ptx_select(ptx, is_nan(ptx, value), like(result, 0), result);
}

/* The card rounds towards 0, and leaves a divisor of 0 and an overflow undefined. */
static ptx_value divide_integers(struct ptx *ptx, enum operation operation, ptx_value a, ptx_value b)
{
    ptx_value trivial = either(ptx, ptx_apply_number(ptx, PTX_EQUAL, b, 0), ptx_apply_number(ptx, PTX_EQUAL, b, -1));
    ptx_value divisor = ptx_select(ptx, trivial, like(b, 1), b);
    ptx_value quotient = ptx_apply(ptx, PTX_DIVIDE, a, divisor);
    ptx_value remainder = subtract(ptx, a, multiply(ptx, quotient, divisor));
    ptx_value rounded_up = both(ptx, ptx_apply_number(ptx, PTX_NOT_EQUAL, remainder, 0),
                                below(ptx, ptx_apply(ptx, PTX_XOR, remainder, divisor), 0));
    if (operation == OP_REMAINDER)
        return ptx_select(ptx, rounded_up, add(ptx, remainder, divisor), remainder);
    return ptx_select(ptx, trivial, multiply(ptx, a, b), subtract(ptx, quotient, ptx_convert(ptx, a.type, rounded_up)));
}

static ptx_value stir(struct ptx *ptx, ptx_value word, unsigned bits)
{
    return ptx_apply(ptx, PTX_XOR, word, ptx_shift_right(ptx, word, bits));
}

/* As random_word and random_fraction. */
static ptx_value random_number(struct ptx *ptx, berth_type type, ptx_value index, ptx_value key)
{
    ptx_value count = ptx_apply_number(ptx, PTX_ADD, ptx_convert(ptx, PTX_U64, index), 1);
    ptx_value word = fuse(ptx, count, ptx_u64(0x9E3779B97F4A7C15U), ptx_convert(ptx, PTX_U64, key));
    word = multiply(ptx, stir(ptx, word, 30), ptx_u64(0xBF58476D1CE4E5B9U));
    word = multiply(ptx, stir(ptx, word, 27), ptx_u64(0x94D049BB133111EBU));
    ptx_value top = ptx_shift_right(ptx, stir(ptx, word, 31), (unsigned)(64 - random_bits(type)));
    top = ptx_convert(ptx, type == BERTH_F64 ? PTX_U64 : PTX_U32, top);
    return scale(ptx, ptx_convert(ptx, ptx_working_type(type), top), 1 / (double)((uint64_t)1 << random_bits(type)));
}

/* One lane of a step, before it is rounded to its type. */
static ptx_value operate(struct ptx *ptx, const struct step *step, const ptx_value *in)
{
    static const enum ptx_operator operators[OP_COUNT] = {
        [OP_ADD] = PTX_ADD,       [OP_SUBTRACT] = PTX_SUBTRACT,     [OP_MULTIPLY] = PTX_MULTIPLY,
        [OP_DIVIDE] = PTX_DIVIDE, [OP_EQUAL] = PTX_EQUAL,           [OP_NOT_EQUAL] = PTX_NOT_EQUAL,
        [OP_LESS] = PTX_LESS,     [OP_LESS_EQUAL] = PTX_LESS_EQUAL, [OP_AND] = PTX_AND,
        [OP_OR] = PTX_OR,
    };
    static const enum ptx_function instructions[OP_COUNT] = {
        [OP_NEGATE] = PTX_NEGATE, [OP_ABS] = PTX_ABS,     [OP_FLOOR] = PTX_FLOOR,
        [OP_CEIL] = PTX_CEIL,     [OP_ROUND] = PTX_ROUND, [OP_SQRT] = PTX_ROOT,
    };
    static ptx_value (*const functions[OP_COUNT])(struct ptx * ptx, berth_type type, ptx_value x) = {
        [OP_RSQRT] = real_rsqrt, [OP_EXP] = real_exp,   [OP_EXPM1] = real_expm1,     [OP_LOG] = real_log,
        [OP_LOG1P] = real_log1p, [OP_TANH] = real_tanh, [OP_SIGMOID] = real_sigmoid, [OP_ERF] = real_erf,
        [OP_SIN] = real_sin,     [OP_COS] = real_cos,
    };
    enum operation operation = step->operation;
    switch (operation) {
    case OP_RANDOM:
        return random_number(ptx, step->type, in[0], in[1]);
    case OP_CAST:
        return cast(ptx, step->type, in[0]);
    case OP_QUOTIENT:
    case OP_REMAINDER:
        return divide_integers(ptx, operation, in[0], in[1]);
    case OP_MINIMUM:
    case OP_MAXIMUM:
        return extreme(ptx, operation == OP_MAXIMUM ? PTX_MAXIMUM : PTX_MINIMUM, in[0], in[1]);
    case OP_NOT:
        return ptx_apply_number(ptx, PTX_XOR, in[0], 1);
    case OP_SELECT:
        return ptx_select(ptx, ptx_convert(ptx, PTX_PREDICATE, in[0]), in[1], in[2]);
    case OP_POW:
        return real_pow(ptx, in[0], in[1]);
    default:
        if (operation_inputs(operation) == 2)
            return ptx_convert(ptx, ptx_working_type(step->type), ptx_apply(ptx, operators[operation], in[0], in[1]));
        return functions[operation] ? functions[operation](ptx, step->type, in[0])
                                    : ptx_evaluate(ptx, instructions[operation], in[0]);
    }
}

static void operate_on_each(struct ptx *ptx, const struct step *step, const struct lanes *const *inputs,
                            struct lanes *result)
{
    for (int lane = 0; lane < result->count; lane++) {
        ptx_value in[] = {lane_of(inputs[0], lane), lane_of(inputs[1], lane), lane_of(inputs[2], lane)};
        result->at[lane] = operate(ptx, step, in);
    }
}

static void rotate(struct ptx *ptx, const struct lanes *lanes, ptx_value last)
{
    for (int lane = 0; lane < lanes->count; lane++)
        ptx_assign(ptx, lanes->at[lane], lane + 1 < lanes->count ? lanes->at[lane + 1] : last);
}

/* The same as a loop, whose lanes pass through one copy of a long operation, which is sooner compiled. The results take
 * the place of the first input. */
static void operate_in_turn(struct ptx *ptx, const struct step *step, const struct lanes *const *inputs,
                            struct lanes *result)
{
    struct lanes second = {.count = operation_inputs(step->operation) > 1 ? inputs[1]->count : 0};
    for (int lane = 0; lane < result->count; lane++)
        result->at[lane] = ptx_variable(ptx, lane_of(inputs[0], lane));
    for (int lane = 0; lane < second.count; lane++)
        second.at[lane] = ptx_variable(ptx, inputs[1]->at[lane]);
    struct ptx_loop loop = begin_plain_loop(ptx, ptx_u32(0), ptx_u32((uint32_t)result->count), ptx_u32(1));
    rotate(ptx, result, operate(ptx, step, (ptx_value[3]){result->at[0], second.at[0]}));
    rotate(ptx, &second, second.at[0]);
    ptx_end_loop(ptx, loop);
}

static bool is_long(const struct step *step)
{
    enum operation operation = step->operation;
    return operation == OP_POW || operation == OP_SIN || operation == OP_COS || operation == OP_QUOTIENT ||
           operation == OP_REMAINDER || (step->type == BERTH_F64 && operation >= OP_EXP);
}

static void divide_by_one_value(struct ptx *ptx, const struct step *step, const struct lanes *const *inputs,
                                struct lanes *result)
{
    const struct divisor *divisor = &inputs[1]->divisor;
    ptx_value least = {0}, all_exact = {0};
    for (int lane = 0; lane < result->count; lane++) {
        result->at[lane] = divide_quickly(ptx, lane_of(inputs[0], lane), divisor);
        ptx_value size = magnitude(ptx, result->at[lane]);
        least = lane ? extreme(ptx, PTX_MINIMUM, least, size) : size;
    }
    /* One test serves a pack with no zero in it. */
    ptx_label done = ptx_only_if(ptx, negation(ptx, ptx_apply(ptx, PTX_GREATER_EQUAL, least, divisor->least_quotient)));
    for (int lane = 0; lane < result->count; lane++) {
        ptx_value exact =
            either(ptx, ptx_apply(ptx, PTX_GREATER_EQUAL, magnitude(ptx, result->at[lane]), divisor->least_quotient),
                   ptx_apply(ptx, PTX_EQUAL, lane_of(inputs[0], lane), divisor->zero));
        all_exact = lane ? both(ptx, all_exact, exact) : exact;
    }
    ptx_jump_if(ptx, all_exact, done);
    struct lanes careful = {.count = result->count};
    operate_in_turn(ptx, step, inputs, &careful);
    for (int lane = 0; lane < result->count; lane++)
        ptx_assign(ptx, result->at[lane], careful.at[lane]);
    ptx_place_label(ptx, done);
}

static void round_to_type(struct ptx *ptx, berth_type type, struct lanes *value)
{
    for (int lane = 0; type == BERTH_U8 && lane < value->count; lane++)
        value->at[lane] = ptx_apply_number(ptx, PTX_AND, value->at[lane], UINT8_MAX);
    if (type_is_half(type) && value->count == 1)
        value->at[0] = ptx_widen(ptx, type, ptx_narrow(ptx, type, value->at[0]));
    for (int lane = 0; type_is_half(type) && lane + 1 < value->count; lane += 2)
        ptx_widen_pair(ptx, type, ptx_narrow_pair(ptx, type, value->at[lane], value->at[lane + 1]), &value->at[lane]);
}

/* Whether the step gives a value of its type without being rounded. */
static bool is_exact(const struct program *program, const struct step *step)
{
    static const bool exact[OP_COUNT] = {
        [OP_MINIMUM] = true, [OP_MAXIMUM] = true, [OP_NEGATE] = true, [OP_ABS] = true,
        [OP_SELECT] = true,  [OP_FLOOR] = true,   [OP_CEIL] = true,   [OP_ROUND] = true,
    };
    for (int i = step->operation == OP_SELECT; i < operation_inputs(step->operation); i++)
        if (program->steps[step->inputs[i]].type != step->type)
            return false;
    return exact[step->operation] && type_is_half(step->type);
}

static void compute_from_inputs(struct writer *writer, struct pack *pack, const struct step *step, struct lanes *result)
{
    const struct lanes *inputs[3]; /* the first stands in for those that the step lacks */
    result->count = 1;
    for (int i = 0; i < 3; i++) {
        inputs[i] = input_of(writer, pack, step->inputs[i < operation_inputs(step->operation) ? i : 0]);
        if (inputs[i]->count > result->count)
            result->count = inputs[i]->count;
    }
    if (result->count > 1 && step->operation == OP_DIVIDE && inputs[1]->divisor.value.type == PTX_F32)
        divide_by_one_value(writer->ptx, step, inputs, result);
    else if (result->count > 1 && is_long(step))
        operate_in_turn(writer->ptx, step, inputs, result);
    else
        operate_on_each(writer->ptx, step, inputs, result);
    /* The store rounds the last step. */
    if (step != program_result(&writer->form->program) && !is_exact(&writer->form->program, step))
        round_to_type(writer->ptx, step->type, result);
}

void prepare_uses(struct writer *writer, struct pack *pack, int step)
{
    const struct program *program = &writer->form->program;
    struct lanes *value = &pack->values[step];
    /* What is per row is used in loops, which may not run. */
    if (pack == &writer->row || value->count == 1)
        input_of(writer, pack, step);
    for (const struct step *user = &program->steps[step + 1]; user <= program_result(program); user++)
        if (user->operation == OP_DIVIDE && user->inputs[1] == step && value->count == 1 &&
            value->at[0].type == PTX_F32 && (!user->per_row || writer->form->across)) {
            value->divisor = prepare_divisor(writer->ptx, value->at[0]);
            return;
        }
}

void compute_step(struct writer *writer, struct pack *pack, int step)
{
    const struct step *what = &writer->form->program.steps[step];
    struct lanes *result = &pack->values[step];
    if (what->operation == OP_GATHER) {
        gather_pack(writer, pack, step);
    } else if (what->operation == OP_SCALAR) {
        result->count = 1;
        result->at[0] =
            ptx_argument(writer->ptx, ptx_working_type(what->type), word_offset(scalar_word(writer->form, what->slot)));
    } else if (what->operation == OP_INDEX) {
        result->count = differs_by_lane(writer, pack, what->slot) ? pack->lanes : 1;
        for (int lane = 0; lane < result->count; lane++)
            result->at[lane] = ptx_convert(
                writer->ptx, PTX_S64, lane_address(writer, pack_address(writer, pack, what->slot), what->slot, lane));
    } else {
        compute_from_inputs(writer, pack, what, result);
    }
    prepare_uses(writer, pack, step);
}
