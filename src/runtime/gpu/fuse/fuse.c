/* Runs a program: lays out its kernel's arguments, and shapes the grid to the lengths. */
#include "runtime/gpu/fuse/form.h"
#include "runtime/gpu/gpu.h"
#include "runtime/gpu/ptx.h"

enum {
    PROCESSOR_THREADS = 2048,
    THREADS_AHEAD = 768, /* for each processor, the most whose rows are on their way to the cache */
    CACHE_SHARES = 10,   /* those rows take one at most: at a sixth, some are gone before they are read */
    TILE_LINE_BITS = 6,  /* a tile has 64 lines, where the lengths allow */
    STAGED_TEAM = 4,     /* a larger one stores enough at once by itself */
    CACHED_ROW_BYTES = 256 << 10,
    TURNED_ROW_BYTES = 224 << 10, /* a shorter one stays whole in a processor's own cache */
    MOST_SPLITS = 65535,
    MOST_PARTIAL_BYTES = 32 << 20,
    /* The most batches that one thread should add up in turn, since the error of a sum grows with them. */
    LONGEST_CHAIN = 128,
    LONGEST_CHAIN_ACROSS = 32, /* for speed, which longer ones lose where the rows start out of line */
    /* With fewer batches for each thread than this, another launch costs more than it saves. */
    SHORTEST_SPLIT_CHAIN = 16,
    SHORTEST_FOR_FEW_ROWS = 5, /* of a row program that would leave most of the card idle */
};

struct launch {
    struct device *device;
    struct form form;
    struct fuse_arguments arguments;
    uint64_t team, teams; /* the threads in a team, and the teams in a block */
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t greatest(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t divide_up(uint64_t count, uint64_t each)
{
    return (count + each - 1) / each;
}

/* Of the least power of two that is at least `count`. */
static unsigned exponent_above(uint64_t count)
{
    return count > 1 ? 64 - (unsigned)__builtin_clzll(count - 1) : 0;
}

static uint64_t power_above(uint64_t count)
{
    return (uint64_t)1 << exponent_above(count);
}

/* For any n below 2^63, n / length is the high word of 2n * factor, shifted (Granlund and Montgomery, 1994). */
static void set_divisor(uint64_t *words, uint64_t length)
{
    unsigned shift = exponent_above(length);
    words[0] = length;
    words[1] = (uint64_t)((((unsigned __int128)1 << (63 + shift)) + length - 1) / length);
    words[2] = shift;
}

static void set_operands(struct launch *launch, const struct fused *work, const int *order)
{
    const struct form *form = &launch->form;
    for (int operand = 0; operand < form->program.operand_count; operand++) {
        uint64_t *words = launch->arguments.words + operand_words(form, operand);
        words[0] = (uintptr_t)work->operands[operand].address;
        for (int axis = 0; axis < form_rank(form); axis++)
            words[1 + axis] = (uint64_t)work->operands[operand].strides[order[axis]] * form->operands[operand].size;
    }
    memcpy(launch->arguments.words + scalar_word(form, 0), work->scalars,
           form->program.scalar_count * sizeof(union scalar));
}

/* The most empty lanes that come before a line's first place. */
static uint64_t choose_shift(struct launch *launch)
{
    const struct form *form = &launch->form;
    const uint64_t *words = launch->arguments.words + operand_words(form, form->leader);
    /* A thread that goes across the rows keeps its lanes from line to line. A short line has too few full packs,
     * but a row that is held loads the others at once too. */
    if (!form->operands[form->leader].dense || (form->across && form->program.inner_rank) ||
        launch->arguments.line_length < (form->held ? 1 : 4) * form->lanes)
        return 0;
    uint64_t starts = words[0];
    for (int axis = 0; axis < form_lane_axis(form); axis++)
        starts |= words[1 + axis];
    /* A long line starts at a pair of packs, which is the least that memory stores at once. */
    starts /= form->operands[form->leader].size;
    if (starts % form->lanes)
        launch->arguments.shift_mask = (launch->arguments.line_length < 64 * form->lanes ? 1U : 2U) * form->lanes - 1;
    /* No line starts between two multiples of what divides all their starts. */
    return launch->arguments.shift_mask & (starts | -starts);
}

/* Turns the lengths of the two axes into counts of tiles. */
static void choose_tile(struct fuse_arguments *arguments, uint64_t *lines, uint64_t *packs)
{
    unsigned pack_bits =
        (unsigned)least(TILE_BITS - least(exponent_above(*lines), TILE_LINE_BITS), exponent_above(*packs));
    arguments->tile_pack_bits = pack_bits;
    /* Lines that start out of line do so alike at every eighth. A warp on such lines reads across them in few accesses.
     */
    arguments->tile_skip_bits = arguments->shift_mask && TILE_BITS - pack_bits == TILE_LINE_BITS ? 3 : 0;
    arguments->tile_axis_length = *lines;
    *lines = divide_up(*lines, 1U << (TILE_BITS - pack_bits));
    *packs = divide_up(*packs, 1U << pack_bits);
}

static void set_walks(struct launch *launch, const struct fused *work, const int *order)
{
    const struct form *form = &launch->form;
    struct fuse_arguments *arguments = &launch->arguments;
    int lane_axis = form_lane_axis(form), outer_rank = form->program.outer_rank;
    uint64_t lengths[SPACE_AXES] = {0};
    for (int axis = 0; axis < form_rank(form); axis++)
        lengths[axis] = (uint64_t)work->lengths[order[axis]];
    arguments->line_length = (int64_t)lengths[lane_axis];
    lengths[lane_axis] = divide_up(lengths[lane_axis] + choose_shift(launch), form->lanes);
    arguments->outer_count = arguments->inner_count = 1;
    if (form->tiled) {
        choose_tile(arguments, &lengths[lane_axis - 1], &lengths[lane_axis]);
        *(form->across ? &arguments->outer_count : &arguments->inner_count) <<= TILE_BITS;
    }
    for (int axis = 0; axis < form_rank(form); axis++) {
        *(axis < outer_rank ? &arguments->outer_count : &arguments->inner_count) *= lengths[axis];
        if (axis != 0 && axis != outer_rank)
            set_divisor(arguments->words + axis_words(axis), lengths[axis]);
    }
}

static uint64_t card_threads(const struct launch *launch)
{
    return (uint64_t)launch->device->processors * PROCESSOR_THREADS;
}

/* Where the rows alone fill the card, each thread takes several batches, and less time goes in merging. */
static uint64_t team_for_batches(const struct launch *launch)
{
    uint64_t batches = divide_up(launch->arguments.inner_count, launch->form.batch);
    uint64_t each = least(greatest(batches * launch->arguments.outer_count / card_threads(launch) / 4, 1), 4);
    return power_above(divide_up(batches, each));
}

/* A block's stretch of memory may begin and end within sectors that its neighbours read too, so a large array gets wide
 * blocks. A small one needs the deeper teams. */
static void shape_across(struct launch *launch)
{
    uint64_t rows = power_above(launch->arguments.outer_count);
    bool is_large = launch->arguments.outer_count * launch->arguments.inner_count >= 16 * card_threads(launch);
    launch->team = least(team_for_batches(launch), FUSE_THREADS / least(rows, is_large ? 4 * RUN : 2 * RUN));
    launch->teams = least(rows, FUSE_THREADS / launch->team);
}

static uint32_t group_bits(uint64_t team)
{
    return (uint32_t)__builtin_ctzll(team | WARP);
}

/* The fewest teams that make whole warps. */
static uint64_t teams_in_warps(uint64_t team)
{
    return WARP >> group_bits(team);
}

static bool rows_ascend(const struct launch *launch)
{
    const struct form *form = &launch->form;
    for (int operand = 1; form_is_rows(form) && operand < form->program.operand_count; operand++)
        if (form->operands[operand].dense && form_streams(form, operand) &&
            (int64_t)launch->arguments.words[operand_words(form, operand) + 1] < ACCESS_BYTES)
            return false;
    return true;
}

static bool packs_are_whole(const struct launch *launch)
{
    const struct form *form = &launch->form;
    uint64_t excess = (uint64_t)launch->arguments.line_length % form->lanes;
    /* Only the kernel learns where a gathered row starts. */
    for (const struct step *step = form->program.steps; step <= program_result(&form->program); step++)
        excess |= step->operation == OP_GATHER;
    for (int operand = 0; operand < form->program.operand_count; operand++)
        for (int word = 0; form->operands[operand].dense && word <= form_lane_axis(form); word++)
            excess |= launch->arguments.words[operand_words(form, operand) + (size_t)word] %
                      ((uint64_t)form->lanes * form->operands[operand].size);
    return !excess;
}

static uint32_t choose_rows_ahead(const struct launch *launch)
{
    const struct form *form = &launch->form;
    uint64_t row_bytes = 0;
    for (int operand = 1; operand < form->program.operand_count; operand++)
        if (form->operands[operand].dense && form_streams(form, operand))
            row_bytes += (uint64_t)launch->arguments.line_length * form->operands[operand].size;
    return (uint32_t)least((uint64_t)launch->device->processors * THREADS_AHEAD / launch->team,
                           (uint64_t)launch->device->cache_bytes / CACHE_SHARES / greatest(row_bytes, 1));
}

static void shape_along(struct launch *launch)
{
    const struct form *form = &launch->form;
    struct fuse_arguments *arguments = &launch->arguments;
    uint64_t packs = arguments->inner_count, largest = (uint64_t)form->warps * WARP;
    if (form->held && packs && packs <= form->held * largest && arguments->outer_count <= INT32_MAX) {
        uint64_t threads = divide_up(packs, form->held);
        launch->team = threads > RUN ? divide_up(threads, RUN) * RUN : power_above(threads);
        arguments->holding = launch->team >= RUN && packs_are_whole(launch) ? HELD_WHOLE : HELD;
        while (launch->team % WARP && launch->team * teams_in_warps(launch->team) > FUSE_THREADS)
            launch->team += RUN;
        arguments->rows_ahead = choose_rows_ahead(launch);
    } else {
        /* Neighbouring threads read neighbouring packs, unless that would leave each with fewer than two. */
        uint64_t fewest = greatest(least(power_above(packs) / 2, RUN), 1);
        launch->team = greatest(least(team_for_batches(launch), largest), fewest);
        /* Two rows that share a processor's cache fill the gaps between each other's passes. */
        if (launch->team > largest / 2 && form->held && 2 * packs * ACCESS_BYTES <= CACHED_ROW_BYTES &&
            arguments->outer_count >= 2 * (uint64_t)launch->device->processors)
            launch->team = largest / 2;
        if (packs * ACCESS_BYTES > TURNED_ROW_BYTES)
            arguments->turned_count = divide_up(packs, launch->team * form->batch) * launch->team * form->batch;
    }
    arguments->rows_ascend = rows_ascend(launch);
    arguments->group_bits = group_bits(launch->team);
    launch->teams = teams_in_warps(launch->team);
    while (2 * launch->team * launch->teams <= FUSE_THREADS / 2 && launch->teams < arguments->outer_count)
        launch->teams *= 2;
}

/* Only where the rows of the result follow each other without a gap. */
static void choose_staging(struct launch *launch)
{
    const struct form *form = &launch->form;
    struct fuse_arguments *arguments = &launch->arguments;
    const uint64_t *result = arguments->words + operand_words(form, 0);
    uint64_t row_bytes = (uint64_t)arguments->line_length * form->operands[0].size;
    if (arguments->holding != HELD || launch->team > STAGED_TEAM || !form_is_rows(form) || !form->stores_places ||
        !form->operands[0].dense || result[1] != row_bytes || (result[0] | launch->teams * row_bytes) % ACCESS_BYTES)
        return;
    arguments->staged_blocks = (uint32_t)(arguments->outer_count / launch->teams);
    arguments->staged_bytes = (uint32_t)(launch->teams * row_bytes);
}

static uint64_t block_count(const struct launch *launch)
{
    return divide_up(launch->arguments.outer_count, launch->teams);
}

static size_t partial_bytes_per_split(const struct launch *launch)
{
    const struct form *form = &launch->form;
    size_t arrays = arrays_before(form, program_result(&form->program) + 1);
    return arrays * launch->arguments.outer_count * (form->across ? form->lanes : 1) * PARTIAL_SIZE;
}

static struct kernel kernel_of(const struct launch *launch)
{
    const struct gpu *gpu = launch->device->state;
    return form_kernel(&launch->form, ptx_best_target(launch->device->sm, gpu->driver_version));
}

static berth_status choose_splits(struct launch *launch)
{
    const struct form *form = &launch->form;
    /* A row program's time goes by its places, however many it loads at once. */
    uint64_t link = form->held ? MOST_LANES / form->lanes : form->batch;
    uint64_t chain = launch->arguments.inner_count / (launch->team * link);
    bool has_few_rows = form->held && 4 * block_count(launch) <= (uint64_t)launch->device->processors;
    launch->arguments.splits = 1;
    if (chain < (has_few_rows ? SHORTEST_FOR_FEW_ROWS : SHORTEST_SPLIT_CHAIN) || !form->stages ||
        launch->arguments.holding != NOT_HELD)
        return BERTH_OK;
    /* One team reads its row again from the cache, but splits read it from memory. */
    if (form->held && 2 * block_count(launch) > (uint64_t)launch->device->processors && chain < 8 * LONGEST_CHAIN)
        return BERTH_OK;
    struct kernel kernel = kernel_of(launch);
    uint64_t wave = 0, each = greatest(block_count(launch) * launch->team * launch->teams, 1);
    TRY(gpu_resident_threads(launch->device, &kernel, &wave));
    /* Enough to keep the chains short, and then to fill the last wave of blocks, which takes as long however empty. */
    uint64_t fewest = divide_up(chain, form->across ? LONGEST_CHAIN_ACROSS : LONGEST_CHAIN);
    uint64_t filling = divide_up(fewest * each, wave) * wave / each;
    uint64_t splits = greatest(least(filling, form->held ? chain : chain / 4), fewest);
    launch->arguments.splits = (uint32_t)greatest(
        least(least(splits, MOST_SPLITS), MOST_PARTIAL_BYTES / greatest(partial_bytes_per_split(launch), 1)), 1);
    return BERTH_OK;
}

static berth_status start(struct launch *launch, uint64_t blocks, unsigned splits)
{
    const struct form *form = &launch->form;
    if (blocks > INT32_MAX)
        return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED,
                            "an operator needs %ju blocks of threads, more than a GPU can start", (uintmax_t)blocks);
    struct kernel kernel = kernel_of(launch);
    berth_grid grid = {.blocks = {(unsigned)blocks, splits}, .shared_bytes = launch->arguments.staged_bytes};
    grid.threads[form->across] = (unsigned)launch->team;
    grid.threads[!form->across] = (unsigned)launch->teams;
    return gpu_run(launch->device, &kernel, grid, &launch->arguments);
}

static berth_status run_phases(struct launch *launch)
{
    const struct form *form = &launch->form;
    struct fuse_arguments *arguments = &launch->arguments;
    for (; arguments->phase < form->stages; arguments->phase++)
        TRY(start(launch, block_count(launch), arguments->splits));
    if (form->stores_places)
        return start(launch, block_count(launch), arguments->splits);
    /* Only merging is left, which is soonest done by large teams. */
    if (form->across) {
        launch->team = least(power_above(arguments->splits), FUSE_THREADS / least(launch->teams, 4));
        launch->teams = least(launch->teams, FUSE_THREADS / launch->team);
    }
    return start(launch, block_count(launch), 1);
}

berth_status gpu_fused(struct device *device, const struct fused *work)
{
    struct launch launch;
    struct fuse_arguments *arguments = &launch.arguments;
    int order[SPACE_AXES];
    launch.device = device;
    form_choose(work, &launch.form, order);
    memset(arguments, 0, word_offset(operand_words(&launch.form, 0)));
    set_operands(&launch, work, order);
    set_walks(&launch, work, order);
    if (!work->program.inner_rank) {
        launch.team = 1;
        launch.teams = FUSE_THREADS;
        return start(&launch, divide_up(block_count(&launch), launch.form.batch), 1);
    }
    if (launch.form.across)
        shape_across(&launch);
    else
        shape_along(&launch);
    choose_staging(&launch);
    TRY(choose_splits(&launch));
    if (arguments->splits == 1)
        return start(&launch, block_count(&launch), 1);
    TRY(device->scratch->take(device->scratch, arguments->splits * partial_bytes_per_split(&launch),
                              &arguments->partials));
    berth_status status = run_phases(&launch);
    device->scratch->give(device->scratch, arguments->partials);
    return status;
}
