/* What the files that write the tile kernel share. */
#ifndef BERTH_RUNTIME_GPU_PRODUCT_TILE_H
#define BERTH_RUNTIME_GPU_PRODUCT_TILE_H

#include "runtime/gpu/product/writing.h"

enum {
    MOST_LOADED = 64,      /* registers that hold one side's part of a step */
    PANEL_BYTES = 128,     /* a row of the shared memory's banks */
    GROUP_ALIGNMENT = 1024 /* of a stage that ENGINE_GROUP reads */
};

/* One side's way from device memory to a stage. A thread moves every `threads`th piece. */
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
/* ENGINE_THREAD's stages have a padded line for each inner index, and a staged result has one for each row. */
int padded_line_bytes(const struct tile_layout *layout, int side);
/* Tensor cores' stages keep the side's own lines, and are swizzled. A place in one is the thread's own part and a
 * constant part, whose lines have no bit in common, nor their bytes. `own` is the side's address plus an offset from
 * swizzled_offset. */
ptx_value swizzled_offset(struct tile_writer *writer, int side, ptx_value line, ptx_value byte);
ptx_address swizzled_address(struct tile_writer *writer, int side, ptx_value own, int line, int byte);

/* Whether ldmatrix can read the side. It moves no f64, and transposes 16-bit elements only. */
bool loads_matrices(const struct tile_writer *writer, int side);

/* result.c */
void store_result(struct tile_writer *writer);

#endif
