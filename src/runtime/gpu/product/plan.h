/* How our own kernels go about one product.
 *
 * side    a or b. Its outer axis is the one that it shares with c: the rows of a, the columns of b.
 * line    a matrix's elements that are neighbours in memory, along the inner axis or along the outer one.
 * piece   what one access takes from a line: 16 bytes where all is aligned to that, else 4, else an element.
 * tile    the part of c that one block makes, in steps along the inner axis.
 * stage   both sides' elements for one step, in shared memory.
 * engine  the instructions that multiply.
 * split   a stretch of the inner axis with blocks of its own. A second kernel adds the splits up, in a fixed order.
 * packed  said of a side that is first copied into aligned lines.
 */
#ifndef BERTH_RUNTIME_GPU_PRODUCT_PLAN_H
#define BERTH_RUNTIME_GPU_PRODUCT_PLAN_H

#include "runtime/counts.h"
#include "runtime/device.h"
#include "runtime/product.h"

enum {
    SIDE_A,
    SIDE_B,
    SIDES,
    RESULT = SIDES,
    MATRICES,
};

enum {
    VECTOR_BYTES = 16,
    WARP = 32,
};

enum engine {
    ENGINE_THREAD, /* fused multiply-adds, on any card */
    ENGINE_QUAD,   /* the tensor cores of sm_70 */
    ENGINE_WARP,   /* those of sm_75 and later */
    ENGINE_GROUP,  /* those of sm_90, driven by four warps at once */
};

/* Sizes are powers of two, along each side's outer axis. */
struct tile {
    enum engine engine;
    unsigned types; /* a bit for each */
    int size[SIDES];
    int share[SIDES];  /* of one thread, or with tensor cores of one warp */
    int step_bytes;    /* of the inner axis, as staged */
    int stages;        /* where copies are asynchronous; otherwise there are two */
    int resident;      /* blocks on one processor */
    bool vectors_only; /* it has no registers left for smaller pieces */
    /* In nanoseconds, what a step and the rest of a block add to a busy processor's time, and a step's wait when a
     * block is alone. Only their ratios matter. */
    float step_time, block_time, wait_time;
};

extern const struct tile product_tiles[];
extern const int product_tile_count;

/* All that a kernel's text depends on. */
struct product_variant {
    uint8_t type, result_type, target, tile;
    uint8_t lanes; /* the threads that share a sum, in a kernel that has no tile; else 0 */
    uint8_t piece_bytes[MATRICES];
    bool along_inner[SIDES];
};

struct side {
    int64_t leading, batch_stride;
    int64_t lines, length;
    bool packed;
};

/* Of the addresses, only the alignment goes into a plan. */
struct plan {
    struct product_variant variant;
    struct side sides[SIDES];
    int64_t splits, split_length;
    size_t scratch_bytes; /* for the packed sides, and then the splits' results */
};

/* What the card and its driver allow. */
struct card {
    int sm, driver_version, processors;
    size_t shared_limit;
    bool tf32;
};

/* The plan that should be fastest, among those that take at most `room` bytes of scratch memory. */
void plan_product(const struct card *card, const struct product *work, size_t room, struct plan *plan);

/* The steps of that. A plan is begun; sides whose elements have 2 or 4 bytes may be packed; and then it is given a tile
 * or lanes (1 or WARP), and at most so many splits. plan_tile returns false where the card cannot run that. */
void plan_begin(struct plan *plan, const struct product *work);
void plan_pack(struct plan *plan, int side);
bool plan_tile(struct plan *plan, const struct card *card, const struct product *work, int tile, int64_t splits);
void plan_direct(struct plan *plan, const struct card *card, const struct product *work, int lanes, int64_t splits);

/* run.c. Queues the plan's kernels. */
berth_status plan_run(struct device *device, const struct product *work, const struct plan *plan, void *scratch);

static inline berth_type result_type(const struct product *work)
{
    return work->wide ? BERTH_F32 : work->type;
}

/* The elements from one line in scratch memory to the next: whole sectors of the cache. */
static inline int64_t packed_leading(int64_t length, berth_type type)
{
    int64_t sector = type_is_half(type) ? 16 : type == BERTH_F32 ? 8 : 4;
    return (length + sector - 1) & -sector;
}

static inline int64_t packed_bytes(const struct side *side, const struct product *work)
{
    int64_t lines = (side->batch_stride ? work->batches : 1) * side->lines;
    return lines * packed_leading(side->length, work->type) * (int64_t)type_size(work->type);
}

/* Of one split's result. */
static inline int64_t split_bytes(const struct product *work)
{
    berth_type type = type_working(work->type);
    return work->batches * work->rows * packed_leading(work->columns, type) * (int64_t)type_size(type);
}

#endif
