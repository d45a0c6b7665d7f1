/* Runs instructions over a tile. */
#include "runtime/cpu/fuse/machine.h"

#include "runtime/counts.h"
#include "runtime/cpu/fuse/bypass.h"

enum {
    SLICE = 128
};

static size_t head_size(const struct code *code)
{
    size_t size = sizeof(struct machine) + (size_t)code->count * sizeof(void *);
    return (size_t)rounded_up((int64_t)size, CACHE_LINE);
}

size_t machine_size(const struct code *code)
{
    return head_size(code) + code->buffer_bytes;
}

void machine_start(struct machine *machine, const struct code *code, const struct space *space,
                   const struct vector_loops *loops)
{
    *machine = (struct machine){code, space, loops, (char *)machine + head_size(code)};
    machine_run(machine, WHEN_STARTED, &space->full, false);
}

struct totals machine_totals(const struct machine *machine, const struct fold *fold)
{
    char *buffer = machine->buffers + machine->code->instructions[fold->instruction].buffer;
    if (!fold->has_places)
        return (struct totals){buffer, NULL};
    int64_t *places = (int64_t *)buffer;
    return (struct totals){(char *)(places + machine->space->full.count[ROWS]), places};
}

static void fill(void *to, const void *element, int size, int64_t count, const struct vector_loops *loops)
{
    loops->copy[size](to, element, (struct block){.lines = 1, .width = count, .to_step = 1});
}

void totals_clear(struct totals totals, const struct fold *fold, int64_t rows, int64_t first,
                  const struct vector_loops *loops)
{
    fill(totals.values, &fold->start, fold->total_size, rows, loops);
    if (totals.places)
        fill(totals.places, &first, sizeof(first), rows, loops);
}

static void run_fold(const struct machine *machine, const struct fold *fold, const void *x, const struct tile *tile,
                     bool afresh)
{
    struct totals totals = machine_totals(machine, fold);
    if (afresh)
        totals_clear(totals, fold, tile->count[ROWS], tile->start[PLACES], machine->loops);
    size_t width = (size_t)tile->count[tile->along], lines = (size_t)tile->count[tile->along == ROWS ? PLACES : ROWS];
    fold->loop(lines, width, x, totals.values, totals.places, tile->start[PLACES]);
}

static void run_spread(const struct machine *machine, const struct instruction *instruction, void *to,
                       const struct tile *tile)
{
    int input = instruction->inputs[0];
    int64_t rows = tile->count[ROWS], places = tile->count[PLACES];
    if (machine->code->instructions[input].extent == EXTENT_ONE) {
        fill(to, machine->values[input], instruction->size, rows * places, machine->loops);
        return;
    }
    struct block block = tile->along == PLACES ? (struct block){rows, places, places, 1, 1, 0}
                                               : (struct block){places, rows, rows, 1, 0, 1};
    machine->loops->copy[instruction->size](to, machine->values[input], block);
}

static void *find_dense(struct machine *machine, const struct instruction *instruction, int slot,
                        const struct tile *tile)
{
    void *dense = view_dense(&machine->space->views[slot], tile);
    if (runs_in_passes(instruction)) {
        struct stream *stream = &machine->streams[slot];
        stream->next = dense && stream->latest ? 2 * (uintptr_t)dense - stream->latest : 0;
        stream->latest = (uintptr_t)dense;
    }
    return dense;
}

/* Memory would stand idle during the loop, so between its slices the next tile is asked for. */
static void run_slices(const struct machine *machine, const struct instruction *instruction, char *to, int64_t count)
{
    const char *from[3];
    int64_t sizes[3];
    for (int i = 0; i < 3; i++) {
        const struct instruction *input = &machine->code->instructions[instruction->inputs[i]];
        from[i] = machine->values[instruction->inputs[i]];
        sizes[i] = input->extent == EXTENT_PLACE ? input->size : 0;
    }
    for (int64_t i = 0; i < count; i += SLICE) {
        for (int slot = 0; slot < machine->space->view_count; slot++) {
            uintptr_t next = machine->streams[slot].next;
            int64_t size = machine->space->views[slot].size;
            for (int64_t at = i * size; next && at < (i + SLICE) * size; at += CACHE_LINE)
                __builtin_prefetch((const void *)(next + (uintptr_t)at));
        }
        instruction->map((size_t)least(SLICE, count - i), to + i * instruction->size, from[0] + i * sizes[0],
                         from[1] + i * sizes[1], from[2] + i * sizes[2]);
    }
}

static void run_map_rows(const struct machine *machine, const struct instruction *instruction, char *to,
                         const struct tile *tile)
{
    const char *lines = machine->values[instruction->inputs[0]], *singles = machine->values[instruction->inputs[1]];
    int64_t bytes = tile->count[PLACES] * instruction->size;
    for (int64_t row = 0; row < tile->count[ROWS]; row++)
        instruction->map((size_t)tile->count[PLACES], to + row * bytes, lines + row * bytes,
                         singles + row * instruction->size, NULL);
}

static const void *run_load(struct machine *machine, const struct instruction *load, void *to, const struct tile *tile)
{
    const void *dense = find_dense(machine, load, load->slot, tile);
    if (dense)
        return dense;
    view_transfer(&machine->space->views[load->slot], tile, TRANSFER_LOAD, to, machine->loops);
    return to;
}

static void run_store(const struct machine *machine, const void *from, const struct tile *tile)
{
    const struct view *result = &machine->space->views[0];
    void *dense = machine->space->bypasses ? view_dense(result, tile) : NULL;
    if (dense)
        copy_past_caches(dense, from, tile->count[ROWS] * tile->count[PLACES] * result->size);
    else
        view_transfer(result, tile, TRANSFER_STORE, (void *)from, machine->loops);
}

void machine_run(struct machine *machine, uint32_t when, const struct tile *tile, bool afresh)
{
    const struct code *code = machine->code;
    const struct view *views = machine->space->views;
    const void **values = machine->values;
    const struct tile tiles[EXTENTS] = {
        [EXTENT_ONE] = {{0, 0}, {1, 1}, ROWS},
        [EXTENT_ROW] = {{tile->start[ROWS], 0}, {tile->count[ROWS], 1}, ROWS},
        [EXTENT_PLACE] = *tile,
    };
    const void *placed = NULL;
    for (int i = 0; i < code->count; i++) {
        const struct instruction *instruction = &code->instructions[i];
        if (!(instruction->when & when))
            continue;
        const struct tile *part = &tiles[instruction->extent];
        const uint16_t *inputs = instruction->inputs;
        void *to =
            instruction->in_place && !machine->space->bypasses ? find_dense(machine, instruction, 0, part) : NULL;
        if (to)
            placed = to;
        else
            to = machine->buffers + instruction->buffer;
        values[i] = to;
        switch ((enum action)instruction->action) {
        case DO_POINT:
            values[i] = instruction->address;
            break;
        case DO_LOAD:
            values[i] = run_load(machine, instruction, to, part);
            break;
        case DO_OFFSETS:
            view_transfer(&views[instruction->slot], part, TRANSFER_OFFSETS, to, machine->loops);
            break;
        case DO_MAP_ROWS:
            run_map_rows(machine, instruction, to, part);
            break;
        case DO_MAP_IN_SLICES:
            run_slices(machine, instruction, to, part->count[ROWS] * part->count[PLACES]);
            break;
        case DO_MAP:
            instruction->map((size_t)(part->count[ROWS] * part->count[PLACES]), to, values[inputs[0]],
                             values[inputs[1]], values[inputs[2]]);
            break;
        case DO_SPREAD:
            run_spread(machine, instruction, to, part);
            break;
        case DO_FOLD:
            run_fold(machine, &code->folds[instruction->slot], values[inputs[0]], tile, afresh);
            break;
        case DO_STORE:
            if (values[inputs[0]] != placed)
                run_store(machine, values[inputs[0]], part);
            break;
        }
    }
}
