/* Decides when each instruction runs, and where its value lies. */
#include "runtime/cpu/fuse/code.h"

#include "runtime/counts.h"

/* When an instruction runs of its own accord, or 0 where it runs in the passes that need it. */
static uint32_t own_time(const struct code *code, const struct instruction *instruction, bool whole_rows)
{
    if (instruction->action == DO_FOLD)
        return WHEN_PASS(instruction->stage - 1);
    if (instruction->action == DO_STORE)
        return instruction->extent == EXTENT_ROW ? WHEN_STAGE(instruction->stage) : WHEN_PASS(instruction->stage);
    if (instruction->extent == EXTENT_ONE ||
        (instruction->action == DO_SPREAD && code->instructions[instruction->inputs[0]].extent == EXTENT_ONE))
        return WHEN_STARTED;
    if (instruction->extent == EXTENT_ROW)
        return WHEN_STAGE(instruction->stage);
    return whole_rows && !instruction->by_row ? WHEN_RESHAPED : 0;
}

static void choose_times(struct code *code, const struct space *space)
{
    bool whole_rows = space->full.count[PLACES] == space->lengths[PLACES];
    bool repeats = space->full.count[ROWS] < space->lengths[ROWS];
    for (int i = 0; i < code->count; i++)
        code->instructions[i].when = own_time(code, &code->instructions[i], whole_rows && repeats);
    for (int i = code->count - 1; i >= 0; i--) {
        const struct instruction *user = &code->instructions[i];
        for (int k = 0; k < 3 && runs_in_passes(user); k++) {
            struct instruction *input = &code->instructions[user->inputs[k]];
            if (input->extent == EXTENT_PLACE && (input->when == 0 || runs_in_passes(input)))
                input->when |= user->when;
        }
    }

    const struct instruction *store = &code->instructions[code->count - 1];
    code->last_stage = store->stage;
    code->passes = store->stage + (store->extent == EXTENT_PLACE);
    struct instruction *result = &code->instructions[store->inputs[0]];
    result->in_place = result->when == store->when;
}

static uint32_t new_buffer(struct code *code, const struct instruction *instruction, const struct tile *full)
{
    int64_t bytes = instruction->size;
    if (instruction->action == DO_FOLD && code->folds[instruction->slot].has_places)
        bytes += code->folds[instruction->slot].total_size;
    bytes *= instruction->extent >= EXTENT_ROW ? full->count[ROWS] : 1;
    bytes *= instruction->extent == EXTENT_PLACE ? full->count[PLACES] : 1;
    size_t offset = code->buffer_bytes;
    /* The gap keeps buffers from lying a whole page apart, which makes loads wait for unrelated stores. */
    code->buffer_bytes += (size_t)rounded_up(bytes, CACHE_LINE) + CACHE_LINE;
    return (uint32_t)offset;
}

static bool shares_buffer(const struct instruction *instruction)
{
    return instruction->extent == EXTENT_PLACE && runs_in_passes(instruction);
}

/* A pass runs some of the instructions, in order, so what is free at a point in all of them is free in a pass. */
static void choose_buffers(struct code *code, const struct tile *full)
{
    uint16_t last_use[CODE_INSTRUCTIONS], holders[CODE_INSTRUCTIONS];
    for (int i = 0; i < code->count; i++) {
        last_use[i] = (uint16_t)i;
        for (int k = 0; k < 3; k++)
            last_use[code->instructions[i].inputs[k]] = (uint16_t)i;
    }
    int shared = 0;
    code->buffer_bytes = 0;
    for (int i = 0; i < code->count; i++) {
        struct instruction *instruction = &code->instructions[i];
        if (instruction->action == DO_POINT || instruction->action == DO_STORE)
            continue;
        if (!shares_buffer(instruction)) {
            instruction->buffer = new_buffer(code, instruction, full);
            continue;
        }
        int k = 0;
        while (k < shared && (last_use[holders[k]] >= i || code->instructions[holders[k]].size != instruction->size))
            k++;
        instruction->buffer = k < shared ? code->instructions[holders[k]].buffer : new_buffer(code, instruction, full);
        shared += k == shared;
        holders[k] = (uint16_t)i;
    }
}

void code_schedule(struct code *code, const struct space *space)
{
    choose_times(code, space);
    choose_buffers(code, &space->full);
}
