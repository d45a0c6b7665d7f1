/* The kernel that makes one tile of c in each block, and what the files that write it share. */
#ifndef BERTH_RUNTIME_GPU_PRODUCT_TILE_H
#define BERTH_RUNTIME_GPU_PRODUCT_TILE_H

#include "runtime/gpu/product/plan.h"
#include "runtime/gpu/ptx.h"

/* The grid has tiles along x, splits along y and batches along z. Strides are in bytes. */
struct tile_arguments {
    struct tile_matrix {
        void *address;
        int64_t leading, batch_stride;
    } sides[SIDES], result;
    int64_t outer[SIDES], inner;
    int64_t split_length, split_stride;
    uint32_t tiles[SIDES];
};

/* What follows from a variant. */
struct tile_layout {
    const struct tile *tile;
    int threads, stages;
    int staged_size; /* of an element in shared memory */
    int step;        /* in elements */
    int side_bytes[SIDES], stage_bytes;
    bool asynchronous[SIDES];
    bool staged_result; /* it leaves through shared memory, in whole lines */
    int shared_bytes;
};

struct tile_layout tile_layout(const struct product_variant *variant);
/* The variant must outlive the kernel. */
struct kernel tile_kernel(const struct product_variant *variant);

enum {
    MOST_SUMS = 128,  /* in one thread */
    MOST_LOADED = 64, /* registers that hold one side's part of a step */
    WARP = 32,
    BAND_TILES = 16,       /* blocks walk down bands this high, so that those that run together share the cache */
    PANEL_BYTES = 128,     /* a row of the shared memory's banks */
    GROUP_ALIGNMENT = 1024 /* of a stage that ENGINE_GROUP reads */
};

/* One side's way from device memory to a stage. A thread moves every `threads`th piece: 16 bytes, or one element. */
struct loader {
    int piece, pieces;        /* elements in one, and how many a thread has */
    int line_length, lines;   /* of a stage */
    ptx_value line, position; /* of the thread's first piece */
    ptx_value has_piece;      /* a small stage has none for some threads */
    ptx_value address;        /* of that piece, in the step that is fetched next */
    ptx_value leading;        /* in bytes */
    ptx_value outer_left;     /* from that piece to the edge of the matrix */
    ptx_value loaded[MOST_LOADED];
};

struct tile_writer {
    struct ptx *ptx;
    const struct product_variant *variant;
    struct tile_layout layout;
    ptx_value thread, lane, warp;
    ptx_value shared;
    ptx_value origin[SIDES]; /* the tile's first row and column, as PTX_S64 */
    ptx_value extent[SIDES]; /* how many of them lie within c, as PTX_S32 */
    struct loader loaders[SIDES];

    /* A thread's sums come in runs of neighbouring columns. Run i lies at `first` plus `places[i]` in the tile. */
    ptx_value first[SIDES];
    int run, run_count;
    int places[MOST_SUMS][SIDES];
    ptx_value sums[MOST_SUMS];
    ptx_value reading[SIDES]; /* the engine's own: where in a staged side the thread reads */
};

/* An engine's `begin` says where the thread's sums lie, and its `multiply` adds one stage's products to them. `stage`
 * has the shared address of each side. */
void thread_begin(struct tile_writer *writer);
void thread_multiply(struct tile_writer *writer, const ptx_value stage[SIDES]);
void quad_begin(struct tile_writer *writer);
void quad_multiply(struct tile_writer *writer, const ptx_value stage[SIDES]);
void warp_begin(struct tile_writer *writer);
void warp_multiply(struct tile_writer *writer, const ptx_value stage[SIDES]);
void group_begin(struct tile_writer *writer);
void group_multiply(struct tile_writer *writer, const ptx_value stage[SIDES]);

/* stage.c. A fetch starts the next step's loads, with zeros past the edges, and a stash stores those that went into
 * registers. `inner_left` is a PTX_S32. */
void loader_begin(struct tile_writer *writer, int side, ptx_value first_inner);
void loader_fetch(struct tile_writer *writer, int side, ptx_value inner_left, ptx_value staged);
void loader_stash(struct tile_writer *writer, int side, ptx_value staged);
/* ENGINE_THREAD's stages have a padded line for each inner index. */
int padded_line_bytes(const struct tile_layout *layout, int side);
/* Tensor cores' stages keep the side's own lines, and are swizzled. A place in one is the thread's own part and a
 * constant part, whose lines have no bit in common, nor their bytes. `own` is the side's address plus an offset from
 * swizzled_offset. */
ptx_value swizzled_offset(struct tile_writer *writer, int side, ptx_value line, ptx_value byte);
ptx_address swizzled_address(struct tile_writer *writer, int side, ptx_value own, int line, int byte);

/* result.c */
void store_result(struct tile_writer *writer);

/* The address of this block's batch, and the matrix's leading stride. `offset` is its tile_matrix's. */
ptx_address tile_matrix_address(struct ptx *ptx, size_t offset, ptx_value *leading);

/* Registers as an instruction lists them: "{%f0, %f1}". */
struct register_list {
    char text[MOST_SUMS * 12];
};
struct register_list register_list(const ptx_value *values, int count);
#define LIST(values, count) (register_list(values, count).text)

static inline ptx_value plus(struct ptx *ptx, ptx_value left, ptx_value right)
{
    return ptx_apply(ptx, PTX_ADD, left, right);
}

static inline ptx_value times(struct ptx *ptx, ptx_value value, int factor)
{
    return ptx_apply_number(ptx, PTX_MULTIPLY, value, factor);
}

/* value / unit % count * scale, for powers of two. */
static inline ptx_value digit(struct ptx *ptx, ptx_value value, int unit, int count, int scale)
{
    ptx_value shifted = ptx_shift_right(ptx, value, (unsigned)__builtin_ctz((unsigned)unit));
    return times(ptx, ptx_apply_number(ptx, PTX_AND, shifted, count - 1), scale);
}

#endif
