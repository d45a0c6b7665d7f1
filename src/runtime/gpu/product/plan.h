/* How our own kernels go about one product.
 *
 * side    a or b. Its outer axis is the one that it shares with c: the rows of a, the columns of b.
 * line    a side's elements that are neighbours in memory, along the inner axis or along the outer one.
 * aligned said of a matrix whose lines can be read or written 16 bytes at a time.
 * tile    the part of c that one block makes, in steps along the inner axis.
 * stage   both sides' elements for one step, in shared memory.
 * engine  the instructions that multiply.
 * split   a stretch of the inner axis with blocks of its own. A second kernel adds the splits up, in order.
 */
#ifndef BERTH_RUNTIME_GPU_PRODUCT_PLAN_H
#define BERTH_RUNTIME_GPU_PRODUCT_PLAN_H

#include "runtime/device.h"
#include "runtime/product.h"

enum {
    SIDE_A,
    SIDE_B,
    SIDES,
    VECTOR_BYTES = 16,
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
    bool aligned_only; /* it has no registers left for sides that are not aligned */
    float cycles;      /* that a processor spends on one step */
};

extern const struct tile product_tiles[];
extern const int product_tile_count;

/* All that a kernel's text depends on. */
struct product_variant {
    uint8_t type, result_type, tile, target;
    bool along_inner[SIDES], aligned[SIDES];
    bool aligned_result;
};

struct side {
    void *address;
    int64_t leading, batch_stride;
    int64_t outer, lines, length;
    bool along_inner;
};

struct plan {
    struct product_variant variant;
    struct side sides[SIDES];
    size_t packed_bytes[SIDES]; /* not 0: the side is first copied into lines that are aligned */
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
/* Makes a plan pack that side, whose elements have 2 or 4 bytes. plan_set must follow. */
void plan_pack(struct plan *plan, const struct product *work, int side);
/* Changes a plan to this tile and at most this many splits. Returns false where the card cannot run that. */
bool plan_set(struct plan *plan, const struct card *card, const struct product *work, int tile, int64_t splits);
/* run.c. Queues the plan's kernels. */
berth_status plan_run(struct device *device, const struct product *work, const struct plan *plan, void *scratch);

static inline berth_type result_type(const struct product *work)
{
    return work->wide ? BERTH_F32 : work->type;
}

static inline int64_t divide_up(int64_t count, int64_t each)
{
    return (count + each - 1) / each;
}

/* The elements from one packed line to the next: whole sectors of the cache. */
static inline int64_t packed_leading(int64_t length, berth_type type)
{
    int64_t sector = 32 / (int64_t)type_size(type);
    return divide_up(length, sector) * sector;
}

#endif
