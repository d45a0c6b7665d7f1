/* The state of a program's kernel while it is being written, and what the files that write it share.
 *
 * A thread works on every lane of a pack, the empty ones too. Their values mean nothing, may be overwritten, and never
 * reach memory or a reduction.
 */
#ifndef BERTH_RUNTIME_GPU_FUSE_WRITER_H
#define BERTH_RUNTIME_GPU_FUSE_WRITER_H

#include "runtime/gpu/fuse/form.h"
#include "runtime/gpu/fuse/formulas.h"

/* A step's value in each lane, or in one where it is the same in all. With none, it has not been written yet. */
struct lanes {
    int count;
    ptx_value at[MOST_LANES];
    struct divisor divisor; /* of one f32 that other lanes are divided by */
};

struct pack {
    int lanes;
    ptx_value from, to; /* PTX_S32: the lanes outside these are empty. `to` may lie far beyond the pack. */
    ptx_value addresses[PROGRAM_OPERANDS]; /* of lane 0 */
    const struct pack *like;               /* an earlier pack, or this one, whose addresses are aligned as these are */
    ptx_value place;                       /* of lane 0, in its row */
    struct lanes values[PROGRAM_STEPS];
};

/* A reduction so far, for each row that the thread works on. */
struct total {
    const struct step *step;
    int count;
    ptx_value values[MOST_LANES], places[MOST_LANES];
};

struct writer {
    struct ptx *ptx;
    const struct form *form;
    unsigned passes[PROGRAM_STEPS];
    ptx_value member, team;  /* PTX_U32: this thread's number in its team, and the team's size */
    ptx_value row_index;     /* in the outer walk */
    ptx_address team_memory; /* across the rows */
    struct pack row;         /* holds what is per row */
    struct pack head[MOST_HEAD], batch[MOST_BATCH];
    struct total totals[PROGRAM_REDUCTIONS]; /* of the pass being written */
    int total_count;
};

#define ARGUMENT(writer, member) PTX_ARGUMENT((writer)->ptx, struct fuse_arguments, member)

static inline ptx_value lane_of(const struct lanes *lanes, int lane)
{
    return lanes->at[lanes->count > 1 ? lane : 0];
}

static inline struct lanes *value_of(struct writer *writer, struct pack *pack, int step)
{
    return &(writer->form->program.steps[step].per_row ? &writer->row : pack)->values[step];
}

/* walk.c. A pack that is placed has no values yet. */
void place_row(struct writer *writer);
/* At `index`, index + team, ... of the inner walk, or in a map of the outer one. */
void place_packs(struct writer *writer, struct pack *packs, int count, ptx_value index);
/* In bytes. */
ptx_value operand_stride(const struct writer *writer, int operand, int axis);
bool differs_by_lane(const struct writer *writer, const struct pack *pack, int operand);
ptx_value lane_address(const struct writer *writer, ptx_value first, int operand, int lane);
/* Predicates. */
ptx_value has_lane(const struct writer *writer, const struct pack *pack, int lane);
ptx_value has_any_lane(const struct writer *writer, const struct pack *pack);
ptx_value has_every_lane(const struct writer *writer, const struct pack *pack);

/* access.c. Loads the steps that are `wanted` into each pack, so that all the accesses are under way at once. */
void load_packs(struct writer *writer, struct pack *packs, int count, const bool wanted[PROGRAM_STEPS]);
void gather_pack(struct writer *writer, struct pack *pack, int step);
void store_pack(struct writer *writer, struct pack *pack);

/* steps.c. For any step but a load or a reduction, once its inputs have their values. */
void compute_step(struct writer *writer, struct pack *pack, int step);
/* Comes once a step has its value. */
void prepare_uses(struct writer *writer, struct pack *pack, int step);
/* NaN where either is. */
ptx_value extreme(struct ptx *ptx, enum ptx_operator which, ptx_value a, ptx_value b);

/* totals.c */
void begin_totals(struct writer *writer, int pass);
void add_packs(struct writer *writer, struct pack *packs, int count);
/* Gives every thread of the team the team's totals. */
void merge_team(struct writer *writer);
void store_partials(struct writer *writer);
/* Replaces the thread's totals with its share of those that the splits stored. */
void load_partials(struct writer *writer);
/* Makes the totals the values of their steps. */
void end_totals(struct writer *writer);

#endif
