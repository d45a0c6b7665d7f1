/* A program as the CPU interprets it: instructions that each run one loop over a tile.
 *
 *   extent   whether a value is one for the whole space, one for each row of the tile, or one for each place
 *   pass     a walk along the rows. Pass n feeds the reductions of stage n + 1, and the last one stores the places.
 *
 * An instruction is known by its number, and comes after its inputs, which have its own extent unless it spreads or
 * folds them, or its loop takes a single value. Only values for each place share buffers, so the others last from pass
 * to pass.
 */
#ifndef BERTH_RUNTIME_CPU_FUSE_CODE_H
#define BERTH_RUNTIME_CPU_FUSE_CODE_H

#include "runtime/cpu/fuse/space.h"

enum extent {
    EXTENT_ONE,
    EXTENT_ROW,
    EXTENT_PLACE,
    EXTENTS
};

enum action {
    DO_POINT, /* the value is at `address` */
    DO_LOAD,
    DO_OFFSETS,
    DO_MAP,
    DO_MAP_IN_SLICES, /* over more memory than the caches hold */
    DO_MAP_ROWS,      /* a map of each line, with that row's value as its second input */
    DO_SPREAD,        /* repeats a value over a larger extent */
    DO_FOLD,
    DO_STORE,
};

enum {
    STAGES = PROGRAM_REDUCTIONS + 1,
    /* A step takes at most five, is spread to at most two extents, and the store takes two more. */
    CODE_INSTRUCTIONS = 7 * PROGRAM_STEPS + 2,
};

/* When an instruction runs. */
#define WHEN_STARTED 1U                                /* once on each thread */
#define WHEN_RESHAPED 2U                               /* the value depends only on the tile's shape */
#define WHEN_STAGE(stage) (4U << (stage))              /* for each tile's rows, after that many passes */
#define WHEN_PASS(pass) (WHEN_STAGE(STAGES) << (pass)) /* for each tile of that pass */

struct instruction {
    union {
        map_loop *map;
        const void *address;
    };
    uint32_t when, buffer; /* an offset in the thread's memory */
    uint16_t inputs[3];    /* those that it lacks repeat the first */
    uint8_t action, extent, size, stage;
    uint8_t slot;  /* an operand, or a fold */
    bool by_row;   /* whether the value differs from row to row */
    bool in_place; /* it is the result, and goes straight to the operand where that is dense */
};

static inline bool runs_in_passes(const struct instruction *instruction)
{
    return instruction->when >= WHEN_PASS(0);
}

/* Its buffer holds its totals. With places, it holds those, and then the totals. */
struct fold {
    fold_loop *loop, *merge; /* for a tile, and for the totals of several parts of the rows */
    union scalar start;
    int instruction, total_size;
    bool has_places;
};

struct code {
    int count, fold_count;
    int last_stage, passes;
    size_t buffer_bytes;
    struct fold folds[PROGRAM_REDUCTIONS];
    struct instruction instructions[CODE_INSTRUCTIONS];
};

/* The code points into `work`. */
void code_write(struct code *code, const struct fused *work, const struct space *space,
                const struct vector_loops *loops);
/* Says when each instruction runs, and gives it a buffer. */
void code_schedule(struct code *code, const struct space *space);

#endif
