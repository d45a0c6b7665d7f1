/* Turns a program's steps into instructions. */
#include "runtime/cpu/fuse/code.h"

#include <math.h>

/* With more places than these, a map goes in slices. A quick one loses by that while any cache holds its operands. */
enum {
    WHOLE_IF_SLOW = 512 * 1024,
    WHOLE_IF_QUICK = 8 * 1024 * 1024,
};

struct writer {
    struct code *code;
    const struct fused *work;
    const struct space *space;
    const struct vector_loops *loops;
    int values[PROGRAM_STEPS];
    int spreads[PROGRAM_STEPS][EXTENTS]; /* 0 until there is one */
};

static struct instruction *at(const struct writer *writer, int number)
{
    return &writer->code->instructions[number];
}

/* The instruction is as late, and as varied, as its inputs. */
static int emit(struct writer *writer, struct instruction instruction, const int *inputs, int count)
{
    int number = writer->code->count++;
    for (int i = 0; i < 3; i++)
        instruction.inputs[i] = (uint16_t)(count == 0 ? number : inputs[i < count ? i : 0]);
    for (int i = 0; i < count; i++) {
        const struct instruction *input = at(writer, inputs[i]);
        instruction.by_row |= input->by_row;
        instruction.stage = input->stage > instruction.stage ? input->stage : instruction.stage;
    }
    *at(writer, number) = instruction;
    return number;
}

static int emit_map(struct writer *writer, map_loop *loop, berth_type type, const int *inputs, int count)
{
    struct instruction map = {
        .action = DO_MAP, .map = loop, .size = (uint8_t)type_size(type), .extent = at(writer, inputs[0])->extent};
    return emit(writer, map, inputs, count);
}

static int emit_point(struct writer *writer, const void *address, berth_type type)
{
    struct instruction point = {.action = DO_POINT, .address = address, .size = (uint8_t)type_size(type)};
    return emit(writer, point, NULL, 0);
}

static enum extent extent_of_view(const struct view *view)
{
    return view_moves(view, PLACES) ? EXTENT_PLACE : view_moves(view, ROWS) ? EXTENT_ROW : EXTENT_ONE;
}

static int emit_visit(struct writer *writer, enum action action, int slot, berth_type type, enum extent extent)
{
    struct instruction visit = {.action = (uint8_t)action,
                                .slot = (uint8_t)slot,
                                .size = (uint8_t)type_size(type),
                                .extent = (uint8_t)extent,
                                .by_row = view_moves(&writer->space->views[slot], ROWS)};
    return emit(writer, visit, NULL, 0);
}

static enum extent wider(enum extent a, enum extent b)
{
    return a > b ? a : b;
}

static enum extent extent_of_step(const struct writer *writer, int step)
{
    return at(writer, writer->values[step])->extent;
}

static int spread(struct writer *writer, int value, enum extent extent)
{
    if (at(writer, value)->extent == extent)
        return value;
    struct instruction wide = {.action = DO_SPREAD, .size = at(writer, value)->size, .extent = (uint8_t)extent};
    return emit(writer, wide, &value, 1);
}

static int spread_step(struct writer *writer, int step, enum extent extent)
{
    if (!writer->spreads[step][extent])
        writer->spreads[step][extent] = spread(writer, writer->values[step], extent);
    return writer->spreads[step][extent];
}

static int widen(struct writer *writer, int value, berth_type type)
{
    map_loop *loop = writer->loops->widen[type];
    return loop ? emit_map(writer, loop, type_working(type), &value, 1) : value;
}

static int narrow(struct writer *writer, int value, berth_type type)
{
    map_loop *loop = writer->loops->narrow[type];
    return loop ? emit_map(writer, loop, type, &value, 1) : value;
}

static berth_type input_type(const struct writer *writer, const struct step *step, int input)
{
    return type_working(writer->work->program.steps[step->inputs[input]].type);
}

static int write_gather(struct writer *writer, const struct step *step)
{
    const struct view *view = &writer->space->views[step->slot];
    enum extent extent = wider(extent_of_view(view), extent_of_step(writer, step->inputs[0]));
    int terms[] = {spread_step(writer, step->inputs[0], extent), 0};
    terms[1] = emit_visit(writer, DO_OFFSETS, step->slot, BERTH_I64, extent);
    int inputs[] = {emit_map(writer, writer->loops->maps[OP_ADD][BERTH_I64], BERTH_I64, terms, 2), 0};
    inputs[1] = emit_point(writer, view->address, step->type);
    return emit_map(writer, writer->loops->gather[view->size], step->type, inputs, 2);
}

static int write_cast(struct writer *writer, const struct step *step)
{
    map_loop *const *casts = writer->loops->casts[input_type(writer, step, 0)];
    berth_type working = type_working(step->type);
    map_loop *loop = casts[step->type] ? casts[step->type] : casts[working];
    int value = writer->values[step->inputs[0]];
    return loop ? emit_map(writer, loop, working, &value, 1) : value;
}

/* Saves spreading an input, where a loop can take it as a single value. Gives -1 where none can. */
static int write_by_one(struct writer *writer, const struct step *step)
{
    map_loop *loop = writer->loops->maps_by_one[step->operation][type_working(step->type)];
    if (!loop)
        return -1;
    bool commutes = step->operation == OP_ADD || step->operation == OP_MULTIPLY;
    bool swapped = commutes && extent_of_step(writer, step->inputs[0]) < extent_of_step(writer, step->inputs[1]);
    int inputs[] = {writer->values[step->inputs[swapped]], writer->values[step->inputs[!swapped]]};
    enum extent first = at(writer, inputs[0])->extent, second = at(writer, inputs[1])->extent;
    const struct tile *full = &writer->space->full;
    if (first <= second || (second == EXTENT_ROW && (full->along != PLACES || full->count[PLACES] < SHORT_RUN)))
        return -1;
    int value = emit_map(writer, loop, type_working(step->type), inputs, 2);
    at(writer, value)->action = second == EXTENT_ROW ? DO_MAP_ROWS : DO_MAP;
    return value;
}

static int64_t place_count(const struct space *space)
{
    return space->lengths[ROWS] * space->lengths[PLACES];
}

static int write_arithmetic(struct writer *writer, const struct step *step)
{
    int value = write_by_one(writer, step);
    if (value >= 0)
        return value;
    int count = operation_inputs(step->operation), inputs[3] = {0};
    enum extent extent = EXTENT_ONE;
    for (int i = 0; i < count; i++)
        extent = wider(extent, extent_of_step(writer, step->inputs[i]));
    for (int i = 0; i < count; i++)
        inputs[i] = spread_step(writer, step->inputs[i], extent);
    berth_type type = step->operation == OP_RANDOM ? step->type : input_type(writer, step, count - 1);
    value = emit_map(writer, writer->loops->maps[step->operation][type], type_working(step->type), inputs, count);
    if (step->operation >= OP_SQRT && extent == EXTENT_PLACE && place_count(writer->space) > WHOLE_IF_SLOW)
        at(writer, value)->action = DO_MAP_IN_SLICES;
    return value;
}

static union scalar fold_start(enum operation operation, berth_type type)
{
    static const union scalar lowest[TYPES] = {
        [BERTH_I32].i32 = INT32_MIN,
        [BERTH_I64].i64 = INT64_MIN,
        [BERTH_F32].f32 = -INFINITY,
        [BERTH_F64].f64 = -INFINITY,
    };
    static const union scalar highest[TYPES] = {
        [BERTH_I32].i32 = INT32_MAX,
        [BERTH_I64].i64 = INT64_MAX,
        [BERTH_F32].f32 = INFINITY,
        [BERTH_F64].f64 = INFINITY,
    };
    if (operation == OP_SUM)
        return (union scalar){.i64 = 0};
    return operation == OP_MAX || operation == OP_ARGMAX ? lowest[type] : highest[type];
}

static int write_fold(struct writer *writer, const struct step *step)
{
    const struct vector_loops *loops = writer->loops;
    int kind = step->operation - OP_SUM, input = spread_step(writer, step->inputs[0], EXTENT_PLACE);
    berth_type type = input_type(writer, step, 0);
    berth_type total = step->operation == OP_SUM && type == BERTH_F32 ? BERTH_F64 : type;
    struct fold fold = {
        .loop = (writer->space->full.along == PLACES ? loops->fold_lines : loops->fold_columns)[kind][type],
        .merge = loops->fold_columns[kind][total],
        .start = fold_start(step->operation, total),
        .total_size = (int)type_size(total),
        .has_places = step->operation == OP_ARGMAX || step->operation == OP_ARGMIN,
    };
    struct instruction instruction = {.action = DO_FOLD,
                                      .slot = (uint8_t)writer->code->fold_count,
                                      .size = (uint8_t)type_size(fold.has_places ? BERTH_I64 : total),
                                      .extent = EXTENT_ROW,
                                      .stage = (uint8_t)(at(writer, input)->stage + 1),
                                      .by_row = true};
    int value = fold.instruction = emit(writer, instruction, &input, 1);
    writer->code->folds[writer->code->fold_count++] = fold;
    return total == type ? value : emit_map(writer, loops->casts[total][type], type, &value, 1);
}

/* Gives the step's value as it lies in memory, if `*stored` comes back true, and otherwise in its working type, not yet
 * rounded. */
static int write_step(struct writer *writer, const struct step *step, bool *stored)
{
    const struct view *views = writer->space->views;
    *stored = step->operation == OP_LOAD || step->operation == OP_GATHER;
    switch (step->operation) {
    case OP_LOAD:
        return emit_visit(writer, DO_LOAD, step->slot, step->type, extent_of_view(&views[step->slot]));
    case OP_GATHER:
        return write_gather(writer, step);
    case OP_INDEX:
        return emit_visit(writer, DO_OFFSETS, step->slot, BERTH_I64, extent_of_view(&views[step->slot]));
    case OP_SCALAR:
        return emit_point(writer, &writer->work->scalars[step->slot], step->type);
    case OP_CAST:
        return write_cast(writer, step);
    default:
        return operation_reduces(step->operation) ? write_fold(writer, step) : write_arithmetic(writer, step);
    }
}

static void write_store(struct writer *writer, const struct step *step)
{
    bool stored = false;
    int value = write_step(writer, step, &stored);
    /* A copy keeps every bit, but for those of a bool. */
    if (!stored || step->type == BERTH_BOOL)
        value = narrow(writer, stored ? widen(writer, value, step->type) : value, step->type);
    enum extent extent = step->per_row && writer->work->program.inner_rank > 0 ? EXTENT_ROW : EXTENT_PLACE;
    value = spread(writer, value, extent);
    struct instruction store = {
        .action = DO_STORE, .size = (uint8_t)type_size(step->type), .extent = (uint8_t)extent, .by_row = true};
    emit(writer, store, &value, 1);
}

/* Where no slow map asks for the next tile, the last quick one does, since its own inputs have arrived by then. */
static void slice_last_map(struct code *code)
{
    struct instruction *last = NULL;
    for (struct instruction *each = code->instructions; each < code->instructions + code->count; each++) {
        if (each->action == DO_MAP_IN_SLICES)
            return;
        if (each->action == DO_MAP && each->extent == EXTENT_PLACE)
            last = each;
    }
    if (last)
        last->action = DO_MAP_IN_SLICES;
}

void code_write(struct code *code, const struct fused *work, const struct space *space,
                const struct vector_loops *loops)
{
    const struct program *program = &work->program;
    struct writer writer = {code, work, space, loops};
    code->count = code->fold_count = 0;
    for (int i = 0; i + 1 < program->step_count; i++) {
        const struct step *step = &program->steps[i];
        bool stored = false;
        int value = write_step(&writer, step, &stored);
        /* What gives a bool gives 0 or 1. */
        if (stored || step->type != BERTH_BOOL)
            value = widen(&writer, stored ? value : narrow(&writer, value, step->type), step->type);
        writer.values[i] = value;
    }
    write_store(&writer, program_result(program));
    if (place_count(space) > WHOLE_IF_QUICK)
        slice_last_map(code);
}
