/* Chooses a product's kernel and splits, by a rough model of the time that each choice takes. */
#include "runtime/gpu/product/kernels.h"
#include "runtime/gpu/ptx.h"

#define F16 (1U << BERTH_F16)
#define HALF (F16 | 1U << BERTH_BF16)
#define F32 (1U << BERTH_F32)
#define F64 (1U << BERTH_F64)

/* The times are a least-squares fit to an H200's, over some 90 shapes. Only ENGINE_QUAD's are guesses. */
const struct tile product_tiles[] = {
    {ENGINE_THREAD, F32, {256, 128}, {16, 8}, 32, 2, 1, true, 1420, 2500, 0},
    {ENGINE_THREAD, HALF | F32, {128, 128}, {8, 8}, 64, 2, 2, false, 1390, 880, 160},
    {ENGINE_THREAD, HALF | F32 | F64, {64, 64}, {8, 4}, 64, 2, 3, false, 340, 320, 220},
    {ENGINE_THREAD, HALF | F32 | F64, {32, 128}, {4, 8}, 64, 2, 3, false, 340, 310, 240},
    {ENGINE_THREAD, HALF | F32 | F64, {32, 32}, {2, 4}, 128, 2, 4, false, 290, 150, 180},
    {ENGINE_THREAD, HALF | F32 | F64, {16, 16}, {1, 2}, 256, 2, 4, false, 450, 130, 70},
    {ENGINE_THREAD, HALF | F32 | F64, {8, 64}, {2, 2}, 256, 2, 4, false, 430, 180, 300},
    {ENGINE_THREAD, HALF | F32 | F64, {64, 8}, {4, 1}, 256, 2, 4, false, 1070, 320, 60},
    {ENGINE_QUAD, F16, {128, 128}, {64, 64}, 64, 2, 2, true, 1200, 2000, 300},
    {ENGINE_QUAD, F16, {64, 64}, {32, 32}, 64, 2, 3, false, 450, 500, 300},
    {ENGINE_QUAD, F16, {32, 32}, {16, 16}, 128, 2, 4, false, 400, 200, 300},
    {ENGINE_WARP, HALF | F32, {128, 128}, {64, 64}, 64, 4, 2, true, 300, 1200, 95},
    {ENGINE_WARP, HALF | F32, {64, 64}, {32, 32}, 128, 4, 3, false, 200, 620, 95},
    {ENGINE_WARP, HALF | F32, {32, 128}, {32, 32}, 64, 4, 3, false, 110, 440, 80},
    {ENGINE_WARP, HALF | F32, {32, 32}, {16, 16}, 128, 4, 4, false, 92, 300, 70},
    {ENGINE_WARP, HALF | F32, {16, 64}, {16, 16}, 128, 4, 4, false, 95, 320, 80},
    {ENGINE_WARP, HALF | F32, {64, 16}, {16, 16}, 128, 4, 4, false, 110, 360, 60},
    {ENGINE_WARP, F64, {64, 64}, {32, 32}, 128, 4, 3, false, 220, 870, 270},
    {ENGINE_WARP, F64, {32, 32}, {16, 16}, 128, 4, 4, false, 83, 450, 100},
    {ENGINE_GROUP, HALF, {128, 256}, {16, 256}, 128, 4, 1, true, 780, 2800, 0},
    {ENGINE_GROUP, HALF, {128, 128}, {16, 128}, 128, 3, 2, true, 430, 1200, 110},
    {ENGINE_GROUP, HALF, {128, 64}, {16, 64}, 128, 4, 2, true, 310, 970, 0},
    {ENGINE_GROUP, HALF, {64, 128}, {16, 128}, 128, 4, 2, true, 270, 950, 35},
};
const int product_tile_count = sizeof(product_tiles) / sizeof(product_tiles[0]);

enum {
    MOST_SPLITS = 1024,
    /* Packing pays where a side is used this often, and its bytes times its uses come to this. */
    PACKED_USES = 128,
    PACKED_WORK = 1 << 29,
    /* The direct kernel suits a product with at most this many multiplications in a batch. */
    TINY_WORK = 1024,
    /* It wants this many threads for each processor, and is worth splitting where each has this many elements. */
    DIRECT_THREADS = 2048,
    DIRECT_DEPTH = 16,
    /* In the tiles' nanoseconds: a launch, and the bytes of splits that a processor writes and adds in each. */
    LAUNCH_TIME = 2500,
    SPLIT_BYTE_RATE = 30,
};

/* The oldest target with the tensor cores that suit the type, or 0. Those for f64 are fast on two generations only. */
static int tensor_target(const struct card *card, berth_type type)
{
    int target = ptx_best_target(card->sm, card->driver_version);
    if (type == BERTH_F64)
        return target == card->sm && target >= 80 ? target : 0;
    if (target >= 80)
        return type != BERTH_F32 || card->tf32 ? 80 : 0;
    return type == BERTH_F16 && card->driver_version >= 10010 ? target : 0;
}

/* For kernels without tensor cores, which gain nothing after sm_80. */
static int plain_target(const struct card *card)
{
    return ptx_best_target(card->sm < 80 ? card->sm : 80, card->driver_version);
}

/* The target that the tile is written for, or -1 where it is not for this card and type. */
static int target_of(const struct card *card, berth_type type, const struct tile *tile)
{
    if (!(tile->types & 1U << type))
        return -1;
    if (tile->engine == ENGINE_GROUP)
        return card->sm == 90 && card->driver_version >= 12000 ? 90 : -1;
    int tensor = tensor_target(card, type);
    enum engine suited = tensor > 70 ? ENGINE_WARP : tensor ? ENGINE_QUAD : ENGINE_THREAD;
    return tile->engine != suited ? -1 : tensor ? tensor : plain_target(card);
}

static uint8_t piece_bytes(const void *address, int64_t length, int64_t leading, int64_t batch_stride, berth_type type)
{
    size_t size = type_size(type), bits = (uintptr_t)address | (size_t)(length | leading | batch_stride) * size;
    return bits % VECTOR_BYTES == 0 ? VECTOR_BYTES : bits % 4 == 0 && size < 4 ? 4 : (uint8_t)size;
}

/* Strides that are never taken become 0, and a vector is read along its length where it can be. */
void plan_begin(struct plan *plan, const struct product *work)
{
    *plan = (struct plan){.variant.type = work->type};
    for (int i = 0; i < SIDES; i++) {
        const struct matrix *matrix = i == SIDE_A ? &work->a : &work->b;
        int64_t outer = i == SIDE_A ? work->rows : work->columns;
        bool along_inner = matrix->transposed == (i == SIDE_B);
        if (matrix->leading == 1 && (along_inner ? work->inner : outer) == 1)
            along_inner = !along_inner;
        struct side *side = &plan->sides[i];

        side->lines = along_inner ? outer : work->inner;
        side->length = along_inner ? work->inner : outer;
        side->leading = side->lines > 1 ? matrix->leading : 0;
        side->batch_stride = work->batches > 1 ? matrix->batch_stride : 0;
        plan->variant.along_inner[i] = along_inner;
        plan->variant.piece_bytes[i] =
            piece_bytes(matrix->address, side->length, side->leading, side->batch_stride, work->type);
    }
}

void plan_pack(struct plan *plan, int side)
{
    plan->sides[side].packed = true;
    plan->variant.piece_bytes[side] = VECTOR_BYTES;
}

/* A split is whole steps. */
static void split(struct plan *plan, const struct product *work, int64_t splits, int64_t step)
{
    plan->split_length = divide_up(work->inner, (splits < MOST_SPLITS ? splits : MOST_SPLITS) * step) * step;
    plan->splits = splits > 1 ? divide_up(work->inner, plan->split_length) : 1;
    plan->variant.result_type = plan->splits > 1 ? type_working(work->type) : result_type(work);
    plan->scratch_bytes = plan->splits > 1 ? plan->splits * split_bytes(work) : 0;
    for (int i = 0; i < SIDES; i++)
        plan->scratch_bytes += plan->sides[i].packed ? packed_bytes(&plan->sides[i], work) : 0;
}

bool plan_tile(struct plan *plan, const struct card *card, const struct product *work, int tile, int64_t splits)
{
    struct product_variant *variant = &plan->variant;
    int target = target_of(card, work->type, &product_tiles[tile]);
    bool vectors = variant->piece_bytes[SIDE_A] == VECTOR_BYTES && variant->piece_bytes[SIDE_B] == VECTOR_BYTES;
    if (target < 0 || (product_tiles[tile].vectors_only && !vectors))
        return false;
    variant->tile = (uint8_t)tile;
    variant->target = (uint8_t)target;
    variant->result_type = result_type(work);
    struct tile_layout layout = tile_layout(variant);
    split(plan, work, splits, layout.step);
    variant->piece_bytes[RESULT] =
        plan->splits > 1 ? VECTOR_BYTES
                         : piece_bytes(work->c.address, work->columns, work->rows > 1 ? work->c.leading : 0,
                                       work->batches > 1 ? work->c.batch_stride : 0, result_type(work));
    return (size_t)layout.shared_bytes <= card->shared_limit;
}

void plan_direct(struct plan *plan, const struct card *card, const struct product *work, int lanes, int64_t splits)
{
    plan->variant.lanes = (uint8_t)lanes;
    plan->variant.target = (uint8_t)plain_target(card);
    plan->variant.piece_bytes[SIDE_A] = plan->variant.piece_bytes[SIDE_B] = 0;
    split(plan, work, splits, lanes * DIRECT_DEPTH);
}

/* The direct kernel reads an element at a time, which is too little of a large matrix of 16-bit floats. */
static bool suits_direct(const struct product *work)
{
    int64_t elements = work->rows * work->columns;
    if (elements == 1 || (elements <= TINY_WORK && elements * work->inner <= TINY_WORK))
        return true;
    return (work->rows == 1 || work->columns == 1) && (!type_is_half(work->type) || work->inner < 16);
}

static void choose_direct(struct plan *plan, const struct card *card, const struct product *work, size_t room)
{
    int larger = work->rows > work->columns ? SIDE_A : SIDE_B;
    bool by_warps = work->inner >= 2 * WARP && (plan->variant.along_inner[larger] || work->rows * work->columns < 8);
    int lanes = by_warps ? WARP : 1;
    int64_t splits = card->processors * DIRECT_THREADS / (work->batches * work->rows * work->columns * lanes);
    if (splits > (int64_t)(room / split_bytes(work)))
        splits = (int64_t)(room / split_bytes(work));
    /* A second launch takes as long as a thread does over several times its depth. */
    bool worth_it = splits >= 4 && work->inner > 4 * DIRECT_DEPTH * lanes;
    plan_direct(plan, card, work, lanes, worth_it ? splits : 1);
}

static void choose_packing(struct plan *plan, const struct card *card, const struct product *work, size_t room)
{
    if (work->type == BERTH_F64 || !tensor_target(card, work->type))
        return;
    for (int i = 0; i < SIDES; i++) {
        const struct side *side = &plan->sides[i];
        int64_t uses = (i == SIDE_A ? work->columns : work->rows) * (side->batch_stride ? 1 : work->batches);
        int64_t bytes = packed_bytes(side, work);
        if (plan->variant.piece_bytes[i] < VECTOR_BYTES && uses >= PACKED_USES && bytes >= PACKED_WORK / uses &&
            (size_t)bytes <= room) {
            plan_pack(plan, i);
            room -= (size_t)bytes;
        }
    }
}

static double time_of(const struct plan *plan, const struct card *card, const struct tile *tile, int64_t tiles)
{
    int64_t blocks = divide_up(tiles * plan->splits, card->processors);
    double steps = (double)plan->split_length / tile_layout(&plan->variant).step;
    double time = (double)blocks * (steps * tile->step_time + tile->block_time);
    time += (double)divide_up(blocks, tile->resident) * steps * tile->wait_time;
    if (plan->splits > 1)
        time += LAUNCH_TIME + (double)plan->scratch_bytes / SPLIT_BYTE_RATE / card->processors;
    return time;
}

void plan_product(const struct card *card, const struct product *work, size_t room, struct plan *plan)
{
    plan_begin(plan, work);
    if (suits_direct(work)) {
        choose_direct(plan, card, work, room);
        return;
    }
    choose_packing(plan, card, work, room);
    struct plan trial = *plan;
    double least = -1;
    for (int index = 0; index < product_tile_count; index++) {
        const struct tile *tile = &product_tiles[index];
        if (!plan_tile(&trial, card, work, index, 1))
            continue;
        int64_t tiles =
            work->batches * divide_up(work->rows, tile->size[SIDE_A]) * divide_up(work->columns, tile->size[SIDE_B]);
        /* No splits, and then as many as give each processor one block, two, and so on. */
        for (int blocks = 0; blocks <= tile->resident; blocks++) {
            int64_t splits = blocks * card->processors / tiles;
            if (blocks &&
                (splits <= trial.splits || least < LAUNCH_TIME || !plan_tile(&trial, card, work, index, splits)))
                continue;
            double time = time_of(&trial, card, tile, tiles);
            if (trial.scratch_bytes <= room && (least < 0 || time < least)) {
                least = time;
                *plan = trial;
            }
        }
    }
}
