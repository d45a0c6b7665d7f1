/* What the host and a program's kernel agree on: the form that the kernel is compiled for, and its arguments.
 *
 *   pack      a few neighbouring places, its lanes, which a thread reads in one access where their address allows
 *   lane axis the axis that packs lie along. The form's axes are the program's, reordered so that this one is the last
 *             inner axis ("along" the rows) or the last outer axis ("across" them, and in every map).
 *   line      the places that differ on the lane axis alone. Its packs start where the leading operand is aligned, so
 *             those at its ends may have empty lanes.
 *   walk      a numbering of the outer axes, or of the inner ones, by packs where the lane axis is among them
 *   team      the threads of a block that share a row: its x axis along the rows, and its y axis across them
 *   group     along the rows, the threads of a team that merge their totals with no barrier: the largest power of two,
 *             up to a warp, that divides the team. It is the whole team, or else a run or more.
 *   pass      one reading of a row. Pass p gives the reductions of stage p + 1, and the last one stores.
 *   held      a row that stays in its team's registers from pass to pass. Any other is read again in each, in batches.
 *             Held rows, and their places, are counted in 32 bits.
 *   whole     held rows, of a run of threads or more, whose packs are all aligned, and either full or empty. They are
 *             spared the tests of each lane.
 *   staged    short held rows, whose results a block gathers in shared memory and stores as one stretch
 *   turned    a long row whose odd passes run backwards, so that each pass starts with what is still in the cache
 *   split     one of several teams that share a long row, along the grid's y axis. Each pass is then a launch of its
 *             own, a phase, which leaves its partial results in scratch memory for the later ones.
 */
#ifndef BERTH_RUNTIME_GPU_FUSE_FORM_H
#define BERTH_RUNTIME_GPU_FUSE_FORM_H

#include "runtime/kernel.h"
#include "runtime/program.h"

enum {
    ACCESS_BYTES = 16,
    MOST_LANES = 8,
    MOST_PACKS = 4, /* that a thread works on at once */
    FUSE_THREADS = 256,
    RUN_BITS = 3,
    RUN = 1 << RUN_BITS, /* the packs that fill a line of the cache */
    WARP = 32,
    TILE_BITS = 8,    /* a tile has as many packs as a block has threads */
    PARTIAL_SIZE = 8, /* the room for one lane of a partial result */
};

enum holding {
    NOT_HELD,
    HELD,
    HELD_WHOLE
};

/* Bytes only: it is the kernel's variant. */
struct form {
    uint8_t lanes, across;
    uint8_t leader;      /* the operand whose address decides where packs start */
    uint8_t tiled;       /* an operand lies along the axis before the lane axis, so the walk goes in tiles of the two */
    uint8_t held, batch; /* the packs that a thread can hold, and those that it reads at once otherwise */
    uint8_t warps;       /* the most in a block */
    uint8_t stages, stores_places;
    struct {
        uint8_t size;  /* of an element; 1 for one with no memory */
        uint8_t axes;  /* a bit for each axis whose stride is not 0 */
        uint8_t dense; /* the lanes are neighbours in memory */
    } operands[PROGRAM_OPERANDS];
    struct program program;
};

/* Only as many `words` as the form needs are passed. */
struct fuse_arguments {
    uint64_t outer_count, inner_count; /* the lengths of the two walks */
    int64_t line_length;
    uint32_t shift_mask; /* of the bits of a line's start, in elements, that count as empty lanes before it */
    uint32_t holding, phase, splits;
    uint32_t group_bits;     /* a group has 2 to this power threads */
    uint32_t rows_ascend;    /* in each dense operand that streams, by a pack or more */
    uint32_t tile_pack_bits; /* a tile is 2 to this power packs wide */
    uint32_t tile_skip_bits; /* the lines of a warp are 2 to this power apart */
    uint64_t tile_axis_length;
    uint32_t staged_blocks, staged_bytes; /* the first so many blocks each store a stretch of this size */
    uint32_t rows_ahead;                  /* a team that holds a row asks the cache for the one this much later */
    uint64_t turned_count;                /* a turned row's packs, rounded up to its team's batches; or else 0 */
    void *partials;
    uint64_t words[3 * SPACE_AXES + PROGRAM_OPERANDS * (1 + SPACE_AXES) + PROGRAM_SCALARS];
};

static inline int form_rank(const struct form *form)
{
    return form->program.outer_rank + form->program.inner_rank;
}

static inline int form_lane_axis(const struct form *form)
{
    return (form->across ? form->program.outer_rank : form_rank(form)) - 1;
}

/* Three words: the axis's length in its walk, and the factor and shift that divide by it. */
static inline size_t axis_words(int axis)
{
    return 3 * (size_t)axis;
}

/* The address, then each stride in bytes. */
static inline size_t operand_words(const struct form *form, int operand)
{
    return axis_words(form_rank(form)) + (size_t)operand * (1 + (size_t)form_rank(form));
}

static inline size_t scalar_word(const struct form *form, int scalar)
{
    return operand_words(form, form->program.operand_count) + (size_t)scalar;
}

static inline size_t word_offset(size_t word)
{
    return offsetof(struct fuse_arguments, words) + word * sizeof(uint64_t);
}

/* Whether the space is a matrix that is walked along its rows. */
static inline bool form_is_rows(const struct form *form)
{
    return form->program.outer_rank == 1 && form->program.inner_rank == 1 && !form->across;
}

static inline bool finds_place(enum operation operation)
{
    return operation == OP_ARGMAX || operation == OP_ARGMIN;
}

/* Totals in memory take an array for each reduction, and another for its places. */
static inline size_t arrays_before(const struct form *form, const struct step *end)
{
    size_t arrays = 0;
    for (const struct step *step = form->program.steps; step < end; step++)
        arrays += operation_reduces(step->operation) + finds_place(step->operation);
    return arrays;
}

/* Whether the operand has a stride on every axis. One that has not is read many times over, mostly from a cache. */
static inline bool form_streams(const struct form *form, int operand)
{
    return form->operands[operand].axes == (1U << form_rank(form)) - 1;
}

/* form.c. `order` gets the program's axis for each of the form's. */
void form_choose(const struct fused *work, struct form *form, int order[SPACE_AXES]);
/* It refers to the form. */
struct kernel form_kernel(const struct form *form, int target);
/* For each step that is not per row, a bit for each pass that needs it. */
void form_passes(const struct form *form, unsigned passes[PROGRAM_STEPS]);

/* passes.c */
void fuse_write(struct ptx *ptx);

#endif
