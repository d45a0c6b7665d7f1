/* Programs for tests, from a few words. */
#ifndef BERTH_TESTS_SKETCH_H
#define BERTH_TESTS_SKETCH_H

#include "runtime/program.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

/* `words` are in postfix order:
 *   a, b, ...     loads operand 1, 2, ...; a:u8 gives it a type other than the sketch's
 *   2.5           a scalar, of the working type of the value before it
 *   add, sum      an operation, by its name; take:b and index:b name their operand
 *   :f32          a cast
 *   =x and x      names the last value, which stays, and uses it again; x, y and z serve
 * `layouts` has a word for each operand, from 0 on: its axes, slowest in memory first. One left out has no stride. */
struct sketch {
    const char *words, *layouts;
    int outer_rank, inner_rank;
    berth_type type;
};

static inline berth_type sketch_type(const char *name, berth_type usual)
{
    static const char *const names[] = {"", "bool", "u8", "i32", "i64", "f16", "bf16", "f32", "f64"};
    for (int type = BERTH_BOOL; name && type <= TYPE_LAST; type++)
        if (strcmp(name, names[type]) == 0)
            return (berth_type)type;
    return usual;
}

/* Gives the elements that it spans. `gap` is its least stride. */
static inline int64_t sketch_layout(struct fused *work, int operand, const char *layouts, int64_t gap)
{
    for (int i = 0; i < operand; i++)
        layouts = strchr(layouts, ' ') + 1;
    for (size_t i = strcspn(layouts, " "); i-- > 0;)
        if (isdigit(layouts[i])) {
            work->operands[operand].strides[layouts[i] - '0'] = gap;
            gap *= work->lengths[layouts[i] - '0'];
        }
    return gap;
}

static inline struct step sketch_scalar(struct fused *work, const char *word, berth_type type)
{
    union scalar *scalar = &work->scalars[work->program.scalar_count];
    double value = strtod(word, NULL);
    *scalar = type == BERTH_F32   ? (union scalar){.f32 = (float)value}
              : type == BERTH_F64 ? (union scalar){.f64 = value}
              : type == BERTH_I32 ? (union scalar){.i32 = (int32_t)value}
                                  : (union scalar){.i64 = (int64_t)value};
    return (struct step){OP_SCALAR, (uint8_t)type, .slot = work->program.scalar_count++};
}

static inline berth_type sketch_result_type(enum operation operation, berth_type input, berth_type usual)
{
    if (operation >= OP_EQUAL && operation <= OP_NOT)
        return BERTH_BOOL;
    if (operation == OP_INDEX || operation >= OP_ARGMAX)
        return BERTH_I64;
    return operation <= OP_RANDOM ? usual : operation == OP_SUM ? type_working(input) : input;
}

/* Works out whether the step is per row, and its stage. */
static inline void sketch_append(struct fused *work, struct step step)
{
    struct program *program = &work->program;
    step.per_row = program->inner_rank > 0;
    for (int i = 0; i < operation_inputs(step.operation); i++) {
        const struct step *input = &program->steps[step.inputs[i]];
        step.per_row &= input->per_row;
        step.stage = input->stage > step.stage ? input->stage : step.stage;
    }
    for (int axis = 0; step.operation <= OP_INDEX && axis < program->inner_rank; axis++)
        step.per_row &= !work->operands[step.slot].strides[program->outer_rank + axis];
    step.per_row |= operation_reduces(step.operation);
    step.stage += operation_reduces(step.operation);
    program->steps[program->step_count++] = step;
}

/* `work` has its lengths, and zeros elsewhere. `spans` gets each operand's elements. */
static inline void sketch_work(const struct sketch *sketch, int64_t gap, struct fused *work, int64_t *spans)
{
    struct program *program = &work->program;
    *program = (struct program){(uint8_t)sketch->outer_rank, (uint8_t)sketch->inner_rank, 1};
    for (const char *at = sketch->layouts; *at; at++)
        program->operand_count += *at == ' ';
    for (int operand = 0; operand < program->operand_count; operand++)
        spans[operand] = sketch_layout(work, operand, sketch->layouts, gap);
    uint8_t stack[PROGRAM_STEPS] = {0}, *top = stack + 1, named[3] = {0};
    char word[24];
    int used = 0;
    for (const char *at = sketch->words; sscanf(at, "%23s%n", word, &used) == 1; at += used) {
        char *detail = strchr(word, ':');
        if (detail)
            *detail++ = '\0';
        if (*word == '=') {
            named[word[1] - 'x'] = top[-1];
            continue;
        }
        if (*word >= 'x') {
            *top++ = named[*word - 'x'];
            continue;
        }
        struct step step = {*word ? OP_LOAD : OP_CAST};
        for (int operation = 0; operation < OP_COUNT; operation++)
            if (strcmp(word, operation_name(operation)) == 0)
                step.operation = (uint8_t)operation;
        top -= operation_inputs(step.operation);
        memcpy(step.inputs, top, (size_t)operation_inputs(step.operation));
        berth_type input = program->steps[step.inputs[step.operation == OP_SELECT]].type;
        step.type = (uint8_t)sketch_type(detail, sketch_result_type(step.operation, input, sketch->type));
        if (isdigit(*word) || *word == '-')
            step = sketch_scalar(work, word, type_working(program->steps[top[-1]].type));
        else if (step.operation <= OP_INDEX)
            step.slot = (uint8_t)(*(step.operation != OP_LOAD && detail ? detail : word) - 'a' + 1);
        *top++ = program->step_count;
        sketch_append(work, step);
    }
}

static inline size_t sketch_element_size(const struct program *program, int operand)
{
    for (int i = 0; operand && i < program->step_count; i++)
        if (program->steps[i].operation <= OP_GATHER && program->steps[i].slot == operand)
            return type_size(program->steps[i].type);
    return type_size(program_result(program)->type);
}

#endif
