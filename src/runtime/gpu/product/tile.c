/* Writes the frame of the tile kernel: which tile a block makes, and the pipeline of stages that feeds its engine. */
#include "runtime/gpu/product/tile.h"

static const struct engine_writer {
    const char *name;
    void (*begin)(struct tile_writer *writer);
    void (*multiply)(struct tile_writer *writer, const ptx_value stage[SIDES]);
} engines[] = {
    [ENGINE_THREAD] = {"product_by_threads", thread_begin, thread_multiply},
    [ENGINE_QUAD] = {"product_by_quads", quad_begin, quad_multiply},
    [ENGINE_WARP] = {"product_by_warps", warp_begin, warp_multiply},
    [ENGINE_GROUP] = {"product_by_groups", group_begin, group_multiply},
};

struct tile_layout tile_layout(const struct product_variant *variant)
{
    const struct tile *tile = &product_tiles[variant->tile];
    bool tensor = tile->engine != ENGINE_THREAD;
    struct tile_layout layout = {
        .tile = tile,
        .threads = tile->size[SIDE_A] * tile->size[SIDE_B] / (tile->share[SIDE_A] * tile->share[SIDE_B]),
        .stages = 2,
        .staged_size = (int)type_size(tensor ? variant->type : type_working(variant->type)),
        .staged_result = tensor && type_is_half(variant->result_type),
    };
    layout.threads *= tensor ? WARP : 1;
    layout.step = tile->step_bytes / layout.staged_size;
    for (int side = 0; side < SIDES; side++) {
        layout.side_bytes[side] =
            tensor ? tile->size[side] * tile->step_bytes : layout.step * padded_line_bytes(&layout, side);
        layout.stage_bytes += layout.side_bytes[side];
        layout.asynchronous[side] = tensor && variant->target >= 80 && variant->piece_bytes[side] >= 4;
        if (layout.asynchronous[side])
            layout.stages = tile->stages;
    }
    layout.shared_bytes = layout.stages * layout.stage_bytes;
    int result_bytes = layout.staged_result ? tile->size[SIDE_A] * padded_line_bytes(&layout, SIDE_B) : 0;
    if (layout.shared_bytes < result_bytes)
        layout.shared_bytes = result_bytes;
    if (tile->engine == ENGINE_GROUP)
        layout.shared_bytes += GROUP_ALIGNMENT;
    return layout;
}

static void locate_tile(struct tile_writer *writer)
{
    struct ptx *ptx = writer->ptx;
    ptx_value block = ptx_position_along(ptx, PTX_BLOCK, PTX_X);
    ptx_value band_blocks = times(ptx, PTX_ARGUMENT(ptx, struct product_arguments, tiles[SIDE_B]), BAND_TILES);
    ptx_value within = take_remainder(ptx, &block, band_blocks), top = times(ptx, block, BAND_TILES);
    ptx_value below = ptx_apply(ptx, PTX_SUBTRACT, PTX_ARGUMENT(ptx, struct product_arguments, tiles[SIDE_A]), top);
    ptx_value height = ptx_apply_number(ptx, PTX_MINIMUM, below, BAND_TILES);
    ptx_value tile[SIDES];
    tile[SIDE_A] = plus(ptx, top, take_remainder(ptx, &within, height));
    tile[SIDE_B] = within;
    for (int side = 0; side < SIDES; side++) {
        int size = writer->layout.tile->size[side];
        ptx_value outer =
            ptx_argument(ptx, PTX_S64, offsetof(struct product_arguments, outer) + side * sizeof(int64_t));
        writer->origin[side] = times(ptx, ptx_convert(ptx, PTX_S64, tile[side]), size);
        ptx_value left = ptx_apply(ptx, PTX_SUBTRACT, outer, writer->origin[side]);
        writer->extent[side] = ptx_convert(ptx, PTX_S32, ptx_apply_number(ptx, PTX_MINIMUM, left, size));
    }
}

struct pipeline {
    ptx_value inner_left;       /* of the split, from the step that is fetched next */
    ptx_value reading, writing; /* stages' offsets */
    bool asynchronous;
};

static void stage_addresses(struct tile_writer *writer, ptx_value offset, ptx_value stage[SIDES])
{
    stage[SIDE_A] = plus(writer->ptx, writer->shared, offset);
    stage[SIDE_B] = ptx_apply_number(writer->ptx, PTX_ADD, stage[SIDE_A], writer->layout.side_bytes[SIDE_A]);
}

static void next_stage(struct tile_writer *writer, ptx_value offset)
{
    struct ptx *ptx = writer->ptx;
    ptx_value next = ptx_apply_number(ptx, PTX_ADD, offset, writer->layout.stage_bytes);
    ptx_value wraps = ptx_apply_number(ptx, PTX_EQUAL, next, writer->layout.stages * writer->layout.stage_bytes);
    ptx_assign(ptx, offset, ptx_select(ptx, wraps, ptx_u32(0), next));
}

/* Starts the loads of the sides that are copied asynchronously, or of the others. */
static void fetch(struct tile_writer *writer, const struct pipeline *pipeline, bool asynchronous)
{
    struct ptx *ptx = writer->ptx;
    ptx_value stage[SIDES];
    stage_addresses(writer, pipeline->writing, stage);
    ptx_value left = ptx_apply_number(ptx, PTX_MINIMUM, pipeline->inner_left, writer->layout.step);
    left = ptx_convert(ptx, PTX_S32, left);
    for (int side = 0; side < SIDES; side++)
        if (writer->layout.asynchronous[side] == asynchronous)
            loader_fetch(writer, side, left, stage[side]);
    if (asynchronous && pipeline->asynchronous)
        ptx_instruction(ptx, "cp.async.commit_group");
}

/* Registers are loaded at the end of the step before theirs. At the start of their own, the compiler would move the
 * loads down to the stores, and leave nothing to hide the wait. */
static void finish_stage(struct tile_writer *writer, const struct pipeline *pipeline)
{
    ptx_value stage[SIDES];
    stage_addresses(writer, pipeline->writing, stage);
    for (int side = 0; side < SIDES; side++)
        if (!writer->layout.asynchronous[side])
            loader_stash(writer, side, stage[side]);
    next_stage(writer, pipeline->writing);
    ptx_update(writer->ptx, pipeline->inner_left, PTX_SUBTRACT, ptx_s64(writer->layout.step));
    fetch(writer, pipeline, false);
}

/* One barrier a step does both jobs: after it the step's stage is complete, and the one to be written is not being
 * read. A group's multiplication runs on into the next step, and so holds its stage for one step more. */
static void write_steps(struct tile_writer *writer, ptx_value length)
{
    struct ptx *ptx = writer->ptx;
    const struct tile_layout *layout = &writer->layout;
    bool runs_on = layout->tile->engine == ENGINE_GROUP;
    int ahead = layout->stages - 1 - runs_on;
    struct pipeline pipeline = {.inner_left = ptx_variable(ptx, length)};
    pipeline.reading = ptx_variable(ptx, ptx_u32(0));
    pipeline.writing = ptx_variable(ptx, ptx_u32(0));
    pipeline.asynchronous = layout->asynchronous[SIDE_A] || layout->asynchronous[SIDE_B];

    ptx_label fill = ptx_new_label(ptx), step = ptx_new_label(ptx);
    fetch(writer, &pipeline, false);
    ptx_place_label(ptx, fill);
    fetch(writer, &pipeline, true);
    finish_stage(writer, &pipeline);
    if (ahead > 1)
        ptx_jump_if(ptx, ptx_apply_number(ptx, PTX_LESS, pipeline.writing, ahead * layout->stage_bytes), fill);

    ptx_place_label(ptx, step);
    if (pipeline.asynchronous)
        ptx_instruction(ptx, "cp.async.wait_group %d", ahead - 1);
    if (runs_on)
        ptx_instruction(ptx, "fence.proxy.async.shared::cta");
    ptx_barrier(ptx);
    ptx_value stage[SIDES];
    stage_addresses(writer, pipeline.reading, stage);
    if (!runs_on)
        fetch(writer, &pipeline, true);
    engines[layout->tile->engine].multiply(writer, stage);
    if (runs_on) {
        fetch(writer, &pipeline, true);
        ptx_instruction(ptx, "wgmma.wait_group.sync.aligned 1");
    }
    finish_stage(writer, &pipeline);
    next_stage(writer, pipeline.reading);
    ptx_jump_if(ptx, ptx_apply_number(ptx, PTX_GREATER, pipeline.inner_left, -ahead * layout->step), step);

    if (runs_on)
        ptx_instruction(ptx, "wgmma.wait_group.sync.aligned 0");
    if (pipeline.asynchronous)
        ptx_instruction(ptx, "cp.async.wait_group 0");
}

static void write_tile(struct ptx *ptx)
{
    struct tile_writer writer = {.ptx = ptx, .variant = ptx_variant(ptx), .layout = tile_layout(ptx_variant(ptx))};
    const struct tile *tile = writer.layout.tile;
    ptx_fit_blocks(ptx, tile->resident);
    writer.thread = ptx_position_along(ptx, PTX_THREAD, PTX_X);
    writer.lane = digit(ptx, writer.thread, 1, WARP, 1);
    writer.warp = ptx_apply_number(ptx, PTX_DIVIDE, writer.thread, WARP);
    writer.shared = ptx_dynamic_shared(ptx).base;
    if (tile->engine == ENGINE_GROUP)
        writer.shared =
            ptx_apply_number(ptx, PTX_AND, plus(ptx, writer.shared, ptx_u32(GROUP_ALIGNMENT - 1)), -GROUP_ALIGNMENT);
    locate_tile(&writer);

    ptx_value first_inner, length = locate_split(ptx, &first_inner);
    for (int side = 0; side < SIDES; side++)
        loader_begin(&writer, side, first_inner);
    engines[tile->engine].begin(&writer);
    for (int i = 0; i < writer.run * writer.run_count; i++)
        writer.sums[i] = ptx_variable(ptx, ptx_number(ptx_working_type(writer.variant->type), 0));
    write_steps(&writer, length);
    store_result(&writer);
}

struct kernel tile_kernel(const struct product_variant *variant)
{
    struct tile_layout layout = tile_layout(variant);
    return (struct kernel){
        .name = engines[layout.tile->engine].name,
        .arguments_size = sizeof(struct product_arguments),
        .write_ptx = write_tile,
        .variant = variant,
        .variant_size = sizeof(*variant),
        .target = variant->target,
        .threads = layout.threads,
    };
}
