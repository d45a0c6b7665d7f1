/* Queues the kernels of a plan. */
#include "runtime/gpu/gpu.h"
#include "runtime/gpu/product/kernels.h"

#include <inttypes.h>

enum {
    MOST_BATCHES = 65535, /* in one grid */
    MOST_ADDING_LANES = 64,
    SPLITS_IN_LANE = 8,
};

/* `matrix` then describes the copy. */
static berth_status pack(struct device *device, const struct product *work, const struct side *side, void *packed,
                         struct strided *matrix)
{
    int64_t size = (int64_t)type_size(work->type), leading = packed_leading(side->length, work->type);
    struct pass_arguments arguments = {
        .packed = packed,
        .address = matrix->address,
        .leading = side->leading,
        .batch_stride = side->batch_stride,
        .lines = side->lines,
        .length = side->length,
        .packed_length = leading,
        .vectors = packed_bytes(side, work) / VECTOR_BYTES,
    };
    *matrix = (struct strided){packed, leading * size, side->batch_stride ? side->lines * leading * size : 0};
    struct product_variant variant = {.type = work->type};
    struct kernel kernel = pack_kernel(&variant);
    return kernel_launch(device, &kernel, arguments.vectors, &arguments);
}

static berth_status add_splits(struct device *device, const struct product *work, int64_t splits, void *partial)
{
    struct pass_arguments arguments = {
        .packed = partial,
        .address = work->c.address,
        .leading = work->c.leading,
        .batch_stride = work->c.batch_stride,
        .lines = work->rows,
        .length = work->columns,
        .packed_length = packed_leading(work->columns, type_working(work->type)),
        .vectors = split_bytes(work) / VECTOR_BYTES,
        .splits = (uint32_t)splits,
    };
    struct product_variant variant = {.type = type_working(work->type), .result_type = result_type(work), .lanes = 1};
    while (variant.lanes < MOST_ADDING_LANES && variant.lanes * SPLITS_IN_LANE < splits)
        variant.lanes *= 4;
    struct kernel kernel = add_kernel(&variant);
    unsigned blocks = (unsigned)divide_up((int64_t)arguments.vectors * variant.lanes, KERNEL_BLOCK_THREADS);
    return gpu_run(device, &kernel, (berth_grid){{blocks}, {KERNEL_BLOCK_THREADS}}, &arguments);
}

static berth_status too_large(const struct product_arguments *arguments)
{
    return RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED,
                        "a product of %" PRId64 " rows and %" PRId64 " columns needs more blocks than a grid can hold",
                        arguments->outer[SIDE_A], arguments->outer[SIDE_B]);
}

static berth_status run_direct(struct device *device, const struct plan *plan,
                               const struct product_arguments *arguments)
{
    int64_t elements = (int64_t)arguments->batches * arguments->outer[SIDE_A] * arguments->outer[SIDE_B];
    int64_t blocks = divide_up(elements * plan->variant.lanes, KERNEL_BLOCK_THREADS);
    if (blocks > INT32_MAX)
        return too_large(arguments);
    struct kernel kernel = direct_kernel(&plan->variant);
    return gpu_run(device, &kernel, (berth_grid){{(unsigned)blocks, (unsigned)plan->splits}, {KERNEL_BLOCK_THREADS}},
                   arguments);
}

static berth_status run_tiles(struct device *device, const struct plan *plan, struct product_arguments *arguments)
{
    struct tile_layout layout = tile_layout(&plan->variant);
    int64_t tiles[SIDES];
    for (int side = 0; side < SIDES; side++) {
        tiles[side] = divide_up(arguments->outer[side], layout.tile->size[side]);
        arguments->tiles[side] = (uint32_t)tiles[side];
    }
    if (tiles[SIDE_A] * tiles[SIDE_B] > INT32_MAX || tiles[SIDE_B] > INT32_MAX / BAND_TILES)
        return too_large(arguments);
    struct kernel kernel = tile_kernel(&plan->variant);
    berth_grid grid = {
        {(unsigned)(tiles[SIDE_A] * tiles[SIDE_B]), (unsigned)plan->splits}, {layout.threads}, layout.shared_bytes};
    for (; arguments->batches > MOST_BATCHES; arguments->batches -= MOST_BATCHES) {
        grid.blocks[2] = MOST_BATCHES;
        TRY(gpu_run(device, &kernel, grid, arguments));
        for (struct strided *matrix = arguments->matrices; matrix < arguments->matrices + MATRICES; matrix++)
            matrix->address = (char *)matrix->address + matrix->batch_stride * MOST_BATCHES;
    }
    grid.blocks[2] = (unsigned)arguments->batches;
    return gpu_run(device, &kernel, grid, arguments);
}

static struct strided in_bytes(void *address, int64_t leading, int64_t batch_stride, berth_type type)
{
    return (struct strided){address, leading * (int64_t)type_size(type), batch_stride * (int64_t)type_size(type)};
}

berth_status plan_run(struct device *device, const struct product *work, const struct plan *plan, void *scratch)
{
    struct product_arguments arguments = {
        .matrices[RESULT] = in_bytes(work->c.address, work->c.leading, work->c.batch_stride, result_type(work)),
        .outer = {work->rows, work->columns},
        .inner = work->inner,
        .split_length = plan->split_length,
        .batches = work->batches,
    };
    for (int i = 0; i < SIDES; i++) {
        const struct side *side = &plan->sides[i];
        arguments.matrices[i] =
            in_bytes(i == SIDE_A ? work->a.address : work->b.address, side->leading, side->batch_stride, work->type);
        if (side->packed) {
            TRY(pack(device, work, side, scratch, &arguments.matrices[i]));
            scratch = (char *)scratch + packed_bytes(side, work);
        }
    }
    if (plan->splits > 1) {
        int64_t leading = packed_leading(work->columns, type_working(work->type));
        arguments.matrices[RESULT] = in_bytes(scratch, leading, work->rows * leading, type_working(work->type));
        arguments.split_stride = split_bytes(work);
    }
    TRY(plan->variant.lanes ? run_direct(device, plan, &arguments) : run_tiles(device, plan, &arguments));
    return plan->splits > 1 ? add_splits(device, work, plan->splits, scratch) : BERTH_OK;
}
