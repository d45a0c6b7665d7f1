/* Runs a program on the CPU's threads.
 *
 *   band   the rows of one tile, from end to end
 *   part   a stretch of the rows. Where there are few bands, threads share each one by its parts.
 *
 * The parts depend on the work alone, and their totals are merged in order, so threads never change a result.
 */
#include "runtime/counts.h"
#include "runtime/cpu/fuse/bypass.h"
#include "runtime/cpu/fuse/machine.h"
#include "runtime/cpu/state.h"

enum {
    TASK_PLACES = 16 * 1024,  /* the least that is worth a task */
    SHARED_COST = 256 * 1024, /* places times instructions: less is done before another thread could help */
    MOST_TASKS = 1024,
    MOST_PARTIALS = 128 * 1024, /* totals of parts, for each fold */
};

struct job {
    struct space space;
    struct code code;
    const struct vector_loops *loops;
    char *machines;
    size_t machine_size;
    int64_t bands, task_bands, parts, part_places;
    /* With folds in several parts, there is a round of tasks for each stage. Otherwise one round does all. */
    int stage;
    struct totals partial[PROGRAM_REDUCTIONS], merged[PROGRAM_REDUCTIONS]; /* by part and row, and by row */
};

static bool has_rounds(const struct job *job)
{
    return job->parts > 1 && job->code.fold_count > 0;
}

static int stage_of(const struct job *job, const struct fold *fold)
{
    return job->code.instructions[fold->instruction].stage;
}

static void run_pass(const struct job *job, struct machine *machine, int pass, struct tile tile, int64_t part)
{
    int64_t first = part * job->part_places, end = least(first + job->part_places, job->space.lengths[PLACES]);
    for (int64_t place = first; place < end; place += tile.count[PLACES]) {
        tile.start[PLACES] = place;
        tile.count[PLACES] = least(tile.count[PLACES], end - place);
        machine_run(machine, WHEN_PASS(pass), &tile, place == first);
    }
}

static void run_band(const struct job *job, struct machine *machine, const struct tile *tile, int64_t part)
{
    /* Where a tile holds whole rows, each value is computed once, for all the passes. */
    if (tile->count[PLACES] == job->space.lengths[PLACES]) {
        uint32_t skipped = machine->shaped_rows == tile->count[ROWS] ? WHEN_STARTED | WHEN_RESHAPED : WHEN_STARTED;
        machine->shaped_rows = tile->count[ROWS];
        machine_run(machine, ~skipped, tile, true);
        return;
    }
    for (int stage = 0; stage <= job->code.last_stage; stage++) {
        machine_run(machine, WHEN_STAGE(stage), tile, false);
        if (stage < job->code.passes)
            run_pass(job, machine, stage, *tile, part);
    }
}

static void run_band_in_round(const struct job *job, struct machine *machine, const struct tile *tile, int64_t part)
{
    const struct code *code = &job->code;
    int64_t row = tile->start[ROWS], at = part * job->space.lengths[ROWS] + row;
    for (int i = 0; i < code->fold_count; i++) {
        const struct fold *fold = &code->folds[i];
        const struct totals *merged = &job->merged[i];
        machine->values[fold->instruction] =
            fold->has_places ? (char *)(merged->places + row) : merged->values + row * fold->total_size;
    }
    machine_run(machine, WHEN_STAGE(job->stage + 1) - WHEN_STAGE(0), tile, false);
    if (job->stage < code->passes)
        run_pass(job, machine, job->stage, *tile, part);
    for (int i = 0; i < code->fold_count; i++) {
        const struct fold *fold = &code->folds[i];
        if (stage_of(job, fold) != job->stage + 1)
            continue;
        struct totals totals = machine_totals(machine, fold);
        size_t rows = (size_t)tile->count[ROWS];
        memcpy(job->partial[i].values + at * fold->total_size, totals.values, rows * (size_t)fold->total_size);
        if (totals.places)
            memcpy(job->partial[i].places + at, totals.places, rows * sizeof(int64_t));
    }
}

static struct machine *machine_of(const struct job *job, int thread)
{
    return (struct machine *)(job->machines + (size_t)thread * job->machine_size);
}

static int64_t parts_in_round(const struct job *job)
{
    return job->stage < job->code.passes ? job->parts : 1;
}

static void run_task(void *user, size_t index, int thread)
{
    const struct job *job = user;
    struct machine *machine = machine_of(job, thread);
    if (!machine->code)
        machine_start(machine, &job->code, &job->space, job->loops);
    int64_t parts = parts_in_round(job), first = (int64_t)index / parts * job->task_bands;
    struct tile tile = job->space.full;
    for (int64_t band = first; band < least(first + job->task_bands, job->bands); band++) {
        tile.start[ROWS] = band * job->space.full.count[ROWS];
        tile.count[ROWS] = least(tile.count[ROWS], job->space.lengths[ROWS] - tile.start[ROWS]);
        (has_rounds(job) ? run_band_in_round : run_band)(job, machine, &tile, (int64_t)index % parts);
    }
    if (job->space.bypasses)
        finish_bypassing();
}

static void merge_parts(struct job *job)
{
    int64_t rows = job->space.lengths[ROWS];
    for (int i = 0; i < job->code.fold_count; i++) {
        const struct fold *fold = &job->code.folds[i];
        if (stage_of(job, fold) != job->stage + 1)
            continue;
        struct totals merged = job->merged[i], partial = job->partial[i];
        totals_clear(merged, fold, rows, 0, job->loops);
        fold->merge((size_t)job->parts, (size_t)rows, partial.values, merged.values, merged.places, 0);
        /* The merge found the part that has each extreme. */
        for (int64_t row = 0; merged.places && row < rows; row++)
            merged.places[row] = partial.places[merged.places[row] * rows + row];
    }
}

static void divide_job(struct job *job)
{
    const int64_t *lengths = job->space.lengths, *tile = job->space.full.count;
    job->bands = divide_up(lengths[ROWS], tile[ROWS]);
    int64_t band_places = tile[ROWS] * lengths[PLACES];
    int64_t parts = least(band_places / TASK_PLACES, MOST_TASKS / job->bands);
    if (job->code.fold_count > 0)
        parts = least(parts, MOST_PARTIALS / lengths[ROWS]);
    job->part_places = rounded_up(divide_up(lengths[PLACES], greatest(parts, 1)), tile[PLACES]);
    job->parts = job->code.passes > 0 ? divide_up(lengths[PLACES], job->part_places) : 1;
    job->task_bands = greatest(divide_up(TASK_PLACES, band_places), divide_up(job->bands, MOST_TASKS));
}

static berth_status find_memory(struct device *device, struct job *job, int threads)
{
    job->machine_size = machine_size(&job->code);
    /* For each fold: the parts' values, the merged values, and then the same of places. None is over 8 bytes. */
    int64_t partials = job->parts * job->space.lengths[ROWS];
    int64_t totals = has_rounds(job) ? partials + job->space.lengths[ROWS] : 0;
    size_t machines = (size_t)threads * job->machine_size;
    TRY(cpu_workspace(device, machines + (size_t)(job->code.fold_count * 2 * totals) * sizeof(int64_t),
                      &job->machines));
    for (int thread = 0; thread < threads; thread++)
        machine_of(job, thread)->code = NULL;
    for (int i = 0; totals > 0 && i < job->code.fold_count; i++) {
        int64_t *values = (int64_t *)(job->machines + machines) + 2 * totals * i, *places = values + totals;
        bool has_places = job->code.folds[i].has_places;
        job->partial[i] = (struct totals){(char *)values, has_places ? places : NULL};
        job->merged[i] = (struct totals){(char *)(values + partials), has_places ? places + partials : NULL};
    }
    return BERTH_OK;
}

berth_status cpu_fused(struct device *device, const struct fused *work)
{
    struct job job; /* large, so not cleared */
    job.loops = ((struct cpu_state *)device->state)->loops;
    space_arrange(&job.space, work);
    code_write(&job.code, work, &job.space, job.loops);
    code_schedule(&job.code, &job.space);
    divide_job(&job);
    bool shared = job.space.lengths[ROWS] * job.space.lengths[PLACES] >= SHARED_COST / job.code.count;
    TRY(find_memory(device, &job, shared ? device->processors : 1));

    int last_round = has_rounds(&job) ? job.code.last_stage : 0;
    for (job.stage = 0; job.stage <= last_round; job.stage++) {
        size_t tasks = (size_t)(divide_up(job.bands, job.task_bands) * parts_in_round(&job));
        if (shared && (job.stage == 0 || job.stage < job.code.passes))
            cpu_parallel(device, tasks, run_task, &job);
        else
            for (size_t i = 0; i < tasks; i++)
                run_task(&job, i, 0);
        if (job.stage < last_round)
            merge_parts(&job);
    }
    return BERTH_OK;
}
