/* Queues the kernels of a plan. */
#include "runtime/gpu/gpu.h"
#include "runtime/gpu/product/passes.h"
#include "runtime/gpu/product/tile.h"

#include <inttypes.h>

enum {
    MOST_BATCHES = 65535, /* in one grid */
    SPLITS_IN_LANE = 8,
};

static berth_status pack(struct device *device, const struct product *work, struct side *side, void *packed)
{
    int64_t lines = side->lines, leading = packed_leading(side->length, work->type);
    struct pass_arguments arguments = {
        .packed = packed,
        .address = side->address,
        .leading = side->leading,
        .batch_stride = side->batch_stride,
        .lines = lines,
        .length = side->length,
        .packed_length = leading,
        .count = (side->batch_stride ? work->batches : 1) * lines * leading,
    };
    side->address = packed;
    side->leading = leading;
    side->batch_stride = side->batch_stride ? lines * leading : 0;
    struct pass_variant variant = {.type = work->type};
    struct kernel kernel = pack_kernel(&variant);
    return kernel_launch(device, &kernel, arguments.count * type_size(work->type) / VECTOR_BYTES, &arguments);
}

static berth_status add_splits(struct device *device, const struct product *work, int64_t splits, void *partial)
{
    int64_t leading = packed_leading(work->columns, type_working(work->type));
    struct pass_arguments arguments = {
        .packed = partial,
        .address = work->c.address,
        .leading = work->c.leading,
        .batch_stride = work->c.batch_stride,
        .lines = work->rows,
        .length = work->columns,
        .packed_length = leading,
        .count = work->batches * work->rows * leading,
        .splits = (uint32_t)splits,
    };
    struct pass_variant variant = {.type = result_type(work), .lanes = 1};
    while (variant.lanes < 16 && variant.lanes * SPLITS_IN_LANE < splits)
        variant.lanes *= 4;
    struct kernel kernel = add_kernel(&variant);
    unsigned blocks = (unsigned)divide_up((int64_t)arguments.count * variant.lanes, KERNEL_BLOCK_THREADS);
    return gpu_run(device, &kernel, (berth_grid){{blocks}, {KERNEL_BLOCK_THREADS}}, &arguments);
}

static berth_status make_tiles(struct device *device, const struct product *work, const struct plan *plan,
                               const struct side sides[SIDES], void *partial)
{
    struct tile_layout layout = tile_layout(&plan->variant);
    int64_t size = (int64_t)type_size(work->type), result_size = (int64_t)type_size(result_type(work)), tiles[SIDES];
    struct tile_arguments arguments = {
        .result = {work->c.address, work->c.leading * result_size, work->c.batch_stride * result_size},
        .inner = work->inner,
        .split_length = plan->split_length,
    };
    for (int i = 0; i < SIDES; i++) {
        arguments.sides[i] =
            (struct tile_matrix){sides[i].address, sides[i].leading * size, sides[i].batch_stride * size};
        arguments.outer[i] = sides[i].outer;
        tiles[i] = divide_up(sides[i].outer, layout.tile->size[i]);
        arguments.tiles[i] = (uint32_t)tiles[i];
    }
    if (tiles[SIDE_A] * tiles[SIDE_B] > INT32_MAX / BAND_TILES)
        return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED,
                            "a product of %" PRId64 " rows and %" PRId64 " columns has more tiles than a grid can hold",
                            work->rows, work->columns);
    if (partial) {
        berth_type working = type_working(work->type);
        int64_t leading = packed_leading(work->columns, working) * (int64_t)type_size(working);
        arguments.result = (struct tile_matrix){partial, leading, work->rows * leading};
        arguments.split_stride = work->batches * work->rows * leading;
    }
    struct kernel kernel = tile_kernel(&plan->variant);
    for (int64_t left = work->batches;; left -= MOST_BATCHES) {
        berth_grid grid = {{(unsigned)(tiles[SIDE_A] * tiles[SIDE_B]), (unsigned)plan->splits,
                            left < MOST_BATCHES ? (unsigned)left : MOST_BATCHES},
                           {layout.threads},
                           layout.shared_bytes};
        TRY(gpu_run(device, &kernel, grid, &arguments));
        if (left <= MOST_BATCHES)
            return BERTH_OK;
        struct tile_matrix *matrices[] = {&arguments.sides[SIDE_A], &arguments.sides[SIDE_B], &arguments.result};
        for (int i = 0; i < 3; i++)
            matrices[i]->address = (char *)matrices[i]->address + matrices[i]->batch_stride * MOST_BATCHES;
    }
}

berth_status plan_run(struct device *device, const struct product *work, const struct plan *plan, void *scratch)
{
    struct side sides[SIDES] = {plan->sides[SIDE_A], plan->sides[SIDE_B]};
    for (int i = 0; i < SIDES; i++)
        if (plan->packed_bytes[i]) {
            TRY(pack(device, work, &sides[i], scratch));
            scratch = (char *)scratch + plan->packed_bytes[i];
        }
    TRY(make_tiles(device, work, plan, sides, plan->splits > 1 ? scratch : NULL));
    return plan->splits > 1 ? add_splits(device, work, plan->splits, scratch) : BERTH_OK;
}
