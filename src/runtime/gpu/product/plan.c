/* Chooses a product's tile and splits, by a rough model of the time that each choice takes. */
#include "runtime/gpu/product/tile.h"

#define F32 (1U << BERTH_F32)
#define F64 (1U << BERTH_F64)
#define F16 (1U << BERTH_F16)
#define HALF (F16 | 1U << BERTH_BF16)

const struct tile product_tiles[] = {
    {ENGINE_THREAD, HALF | F32, {128, 128}, {8, 8}, 32, 2, 2, false, 1300},
    {ENGINE_THREAD, HALF | F32, {128, 128}, {8, 8}, 64, 2, 2, false, 2600},
    {ENGINE_THREAD, F32, {128, 128}, {16, 8}, 32, 2, 2, false, 1400},
    {ENGINE_THREAD, F32, {256, 128}, {16, 8}, 32, 2, 1, false, 2800},
    {ENGINE_THREAD, F32, {128, 256}, {8, 16}, 64, 2, 1, false, 5600},
    {ENGINE_THREAD, F64, {128, 128}, {8, 8}, 64, 2, 1, false, 2600},
    {ENGINE_THREAD, HALF | F32, {128, 64}, {8, 4}, 64, 2, 2, false, 1500},
    {ENGINE_THREAD, HALF | F32 | F64, {64, 64}, {8, 4}, 64, 2, 3, false, 800},
    {ENGINE_THREAD, HALF | F32 | F64, {64, 64}, {4, 4}, 128, 2, 2, false, 1800},
    {ENGINE_THREAD, HALF | F32 | F64, {32, 32}, {2, 4}, 128, 2, 4, false, 650},
    {ENGINE_THREAD, HALF | F32 | F64, {32, 128}, {4, 8}, 64, 2, 3, false, 850},
    {ENGINE_THREAD, HALF | F32 | F64, {16, 16}, {1, 2}, 256, 2, 4, false, 700},
    {ENGINE_THREAD, HALF | F32 | F64, {4, 64}, {1, 2}, 256, 2, 4, false, 800},
    {ENGINE_THREAD, HALF | F32 | F64, {64, 8}, {4, 1}, 256, 2, 4, false, 1000},
    {ENGINE_QUAD, F16, {128, 128}, {64, 32}, 64, 2, 2, true, 2000},
    {ENGINE_QUAD, F16, {64, 64}, {32, 32}, 64, 2, 3, false, 700},
    {ENGINE_QUAD, F16, {32, 32}, {16, 16}, 128, 2, 4, false, 600},
    {ENGINE_WARP, HALF | F32, {128, 128}, {64, 64}, 64, 4, 2, true, 480},
    {ENGINE_WARP, HALF | F32, {128, 128}, {64, 64}, 128, 3, 2, true, 960},
    {ENGINE_WARP, HALF | F32, {128, 128}, {64, 32}, 64, 4, 2, true, 520},
    {ENGINE_WARP, HALF | F32, {64, 64}, {32, 32}, 128, 4, 3, false, 400},
    {ENGINE_WARP, HALF | F32, {32, 32}, {16, 16}, 128, 4, 4, false, 200},
    {ENGINE_WARP, HALF | F32, {32, 32}, {16, 16}, 256, 4, 3, false, 400},
    {ENGINE_WARP, HALF | F32, {32, 128}, {32, 32}, 64, 4, 3, false, 250},
    {ENGINE_WARP, HALF | F32, {16, 64}, {16, 16}, 128, 4, 4, false, 250},
    {ENGINE_WARP, HALF | F32, {64, 16}, {16, 16}, 128, 4, 4, false, 250},
    {ENGINE_GROUP, HALF, {128, 256}, {16, 256}, 128, 4, 1, true, 1150},
    {ENGINE_GROUP, HALF, {256, 128}, {16, 128}, 128, 4, 1, true, 1250},
    {ENGINE_GROUP, HALF, {128, 128}, {16, 128}, 128, 3, 2, true, 680},
    {ENGINE_GROUP, HALF, {128, 128}, {16, 128}, 128, 5, 1, true, 680},
};
const int product_tile_count = sizeof(product_tiles) / sizeof(product_tiles[0]);

enum {
    MOST_SPLITS = 1024,
    /* Packing pays where a side is used this often, in a product of this many multiplications. */
    PACKED_USES = 128,
    PACKED_WORK = 1 << 28,
};

/* The oldest target with the tensor cores that suit the type, or 0. */
static int tensor_target(const struct card *card, berth_type type)
{
    int target = ptx_best_target(card->sm, card->driver_version);
    if (type == BERTH_F64 || (type == BERTH_F32 && !card->tf32))
        return 0;
    if (target >= 80)
        return 80;
    return type == BERTH_F16 && card->driver_version >= 10010 ? target : 0;
}

/* The target that the tile is written for, or -1 where it is not for this card and type. */
static int target_of(const struct card *card, berth_type type, const struct tile *tile)
{
    int tensor = tensor_target(card, type);
    if (!(tile->types & 1U << type))
        return -1;
    if (tile->engine == ENGINE_GROUP)
        return card->sm == 90 && card->driver_version >= 12000 ? 90 : -1;
    enum engine suited = tensor > 70 ? ENGINE_WARP : tensor ? ENGINE_QUAD : ENGINE_THREAD;
    if (tile->engine != suited)
        return -1;
    return tensor ? tensor : ptx_best_target(card->sm < 80 ? card->sm : 80, card->driver_version);
}

static bool is_aligned(const void *address, int64_t length, int64_t leading, int64_t batch_stride, berth_type type)
{
    return ((uintptr_t)address | (uint64_t)(length | leading | batch_stride) * type_size(type)) % VECTOR_BYTES == 0;
}

/* Strides that are never taken become 0, and a vector is read along its length where it can be. */
static struct side side_of(const struct product *work, int index)
{
    const struct matrix *matrix = index == SIDE_A ? &work->a : &work->b;
    struct side side = {
        .address = matrix->address,
        .leading = matrix->leading,
        .batch_stride = work->batches > 1 ? matrix->batch_stride : 0,
        .outer = index == SIDE_A ? work->rows : work->columns,
        .along_inner = matrix->transposed == (index == SIDE_B),
    };
    if (side.leading == 1 && (side.along_inner ? work->inner : side.outer) == 1)
        side.along_inner = !side.along_inner;
    side.lines = side.along_inner ? side.outer : work->inner;
    side.length = side.along_inner ? work->inner : side.outer;
    if (side.lines == 1)
        side.leading = 0;
    return side;
}

static int64_t packed_elements(const struct side *side, const struct product *work)
{
    return (side->batch_stride ? work->batches : 1) * side->lines * packed_leading(side->length, work->type);
}

void plan_pack(struct plan *plan, const struct product *work, int side)
{
    plan->packed_bytes[side] = packed_elements(&plan->sides[side], work) * type_size(work->type);
    plan->variant.aligned[side] = true;
}

static void plan_side(struct plan *plan, const struct card *card, const struct product *work, int index, size_t room)
{
    struct side side = plan->sides[index] = side_of(work, index);
    plan->variant.along_inner[index] = side.along_inner;
    plan->variant.aligned[index] = is_aligned(side.address, side.length, side.leading, side.batch_stride, work->type);
    if (plan->variant.aligned[index] || !tensor_target(card, work->type))
        return;
    int64_t uses = (index == SIDE_A ? work->columns : work->rows) * (side.batch_stride ? 1 : work->batches);
    int64_t elements = packed_elements(&side, work);
    if (uses >= PACKED_USES && elements >= PACKED_WORK / uses && elements * type_size(work->type) <= room)
        plan_pack(plan, work, index);
}

bool plan_set(struct plan *plan, const struct card *card, const struct product *work, int tile, int64_t splits)
{
    struct product_variant *variant = &plan->variant;
    int target = target_of(card, work->type, &product_tiles[tile]);
    if (target < 0 || (product_tiles[tile].aligned_only && !(variant->aligned[SIDE_A] && variant->aligned[SIDE_B])))
        return false;
    variant->tile = (uint8_t)tile;
    variant->target = (uint8_t)target;
    int64_t step = tile_layout(variant).step;
    plan->split_length = divide_up(work->inner, splits * step) * step;
    plan->splits = divide_up(work->inner, plan->split_length);
    berth_type working = type_working(work->type);
    variant->result_type = (uint8_t)(plan->splits > 1 ? working : result_type(work));
    variant->aligned_result =
        plan->splits > 1 || is_aligned(work->c.address, work->columns, work->c.leading,
                                       work->batches > 1 ? work->c.batch_stride : 0, result_type(work));
    plan->scratch_bytes = plan->packed_bytes[SIDE_A] + plan->packed_bytes[SIDE_B];
    if (plan->splits > 1)
        plan->scratch_bytes +=
            plan->splits * work->batches * work->rows * packed_leading(work->columns, working) * type_size(working);
    return (size_t)tile_layout(variant).shared_bytes <= card->shared_limit;
}

static int64_t tile_count(const struct product *work, const struct tile *tile)
{
    return work->batches * divide_up(work->rows, tile->size[SIDE_A]) * divide_up(work->columns, tile->size[SIDE_B]);
}

/* In cycles. */
static double cost_of(const struct plan *plan, const struct card *card, const struct product *work)
{
    struct tile_layout layout = tile_layout(&plan->variant);
    const struct tile *tile = layout.tile;
    int64_t blocks = divide_up(tile_count(work, tile) * plan->splits, card->processors);
    double steps = (double)plan->split_length / layout.step, rounds = (double)divide_up(blocks, tile->resident);
    double cycles = (double)blocks * (steps * tile->cycles + tile->size[SIDE_A] * tile->size[SIDE_B] / 8.0);
    cycles += rounds * (1000 + steps * 300 / layout.stages);
    if (plan->splits > 1)
        cycles += 4000 + (double)plan->scratch_bytes / 8 / card->processors;
    return cycles;
}

void plan_product(const struct card *card, const struct product *work, size_t room, struct plan *plan)
{
    struct plan trial = {.variant.type = (uint8_t)work->type};
    plan_side(&trial, card, work, SIDE_A, room);
    plan_side(&trial, card, work, SIDE_B, room - trial.packed_bytes[SIDE_A]);
    double least = -1;
    for (int tile = 0; tile < product_tile_count; tile++) {
        /* No splits, and then as many as give each processor one block, two, and so on. */
        for (int64_t blocks = 0, splits = 1; blocks <= product_tiles[tile].resident; blocks++) {
            if (blocks)
                splits = blocks * card->processors / tile_count(work, &product_tiles[tile]);
            if (blocks && splits < 2)
                continue;
            if (!plan_set(&trial, card, work, tile, splits < MOST_SPLITS ? splits : MOST_SPLITS) ||
                trial.scratch_bytes > room)
                break;
            double cost = cost_of(&trial, card, work);
            if (least < 0 || cost < least) {
                least = cost;
                *plan = trial;
            }
        }
    }
}
