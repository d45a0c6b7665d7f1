/* A program's space as the CPU walks it: in tiles, of some rows by some of the places in each.
 *
 * The axes are put in the order in which memory lies, and flattened into two sides. A map's last axis serves as its
 * row. A tile's values are held as dense lines, which run along one side or the other, so that they are long.
 */
#ifndef BERTH_RUNTIME_CPU_FUSE_SPACE_H
#define BERTH_RUNTIME_CPU_FUSE_SPACE_H

#include "runtime/cpu/vector/vector.h"

enum side {
    ROWS,
    PLACES, /* within a row */
    SIDES
};

/* A line shorter than this costs more to start than to do. */
enum {
    SHORT_RUN = 32
};

/* How an operand moves along one side. It has at least one axis. */
struct walk {
    int rank;
    int64_t lengths[SPACE_AXES], strides[SPACE_AXES];
};

struct view {
    char *address;
    int64_t size; /* of an element; 0 where there is no memory */
    struct walk walks[SIDES];
};

struct tile {
    int64_t start[SIDES], count[SIDES];
    enum side along; /* the side that the lines run along */
};

struct space {
    int64_t lengths[SIDES];
    struct tile full; /* the first tile. None is larger. */
    bool bypasses;    /* the result is stored past the caches */
    int view_count;
    struct view views[PROGRAM_OPERANDS];
};

/* The outcome depends on the work alone, and fixes the order of each sum. */
void space_arrange(struct space *space, const struct fused *work);

static inline bool view_moves(const struct view *view, enum side side)
{
    return view->walks[side].rank > 1 || view->walks[side].strides[0] != 0;
}

/* Where the tile lies in the operand, if it lies there as in a buffer, and otherwise NULL. */
void *view_dense(const struct view *view, const struct tile *tile);

enum transfer {
    TRANSFER_LOAD,
    TRANSFER_STORE,
    TRANSFER_OFFSETS, /* the buffer gets each place's offset in the operand, as an i64 */
};

void view_transfer(const struct view *view, const struct tile *tile, enum transfer transfer, void *buffer,
                   const struct vector_loops *loops);

#endif
