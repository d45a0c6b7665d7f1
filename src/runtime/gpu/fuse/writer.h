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
    bool packed; /* `at` has the bits as they were loaded, which take fewer registers */
    ptx_value at[MOST_LANES];
    struct divisor divisor; /* of one f32 that other lanes are divided by */
};

struct pack {
    int lanes;
    bool is_present;                   /* the code being written is skipped where the pack is empty */
    const struct pack *first;          /* this one, or an earlier one of its line whose addresses are aligned alike */
    ptx_value beyond;                  /* PTX_U32: the places from that one to this */
    ptx_value coordinates[SPACE_AXES]; /* of the first's lane 0; a constant is 0 */
    ptx_value from;                    /* PTX_S32: the lanes before this one are empty */
    ptx_value left;                    /* PTX_S32: the places from the first's lane 0 to the end of the line */
    ptx_value place;                   /* of lane 0, in its row */
    struct lanes values[PROGRAM_STEPS];
};

/* A value, and for argmax and argmin its place. */
struct entry {
    ptx_value value, place;
};

/* A reduction so far, for each row that the thread works on. */
struct total {
    const struct step *step;
    int count;
    ptx_value values[MOST_LANES], places[MOST_LANES];
    struct entry taken[MOST_LANES][MOST_PACKS];
};

struct writer {
    struct ptx *ptx;
    const struct form *form;
    unsigned passes[PROGRAM_STEPS];
    bool whole;              /* the code being written is for whole rows */
    ptx_value member, team;  /* PTX_U32: this thread's number in its team, and the team's size */
    ptx_value row_index;     /* in the outer walk */
    ptx_value enclosed;      /* where form_is_rows: the rows ascend, and this one is neither the first nor the last */
    ptx_address team_memory; /* where teams merge their totals */
    ptx_address destination; /* where the first held pack is stored */
    struct pack row;         /* holds what is per row */
    struct pack held[MOST_PACKS], batch[MOST_PACKS];
    struct total totals[PROGRAM_REDUCTIONS]; /* of the pass being written */
    int total_count;
};

#define ARGUMENT(writer, member) PTX_ARGUMENT((writer)->ptx, struct fuse_arguments, member)

static inline ptx_value lane_of(const struct lanes *lanes, int lane)
{
    return lanes->at[lanes->count > 1 ? lane : 0];
}

/* staging.c. The stores come between the two. */
void begin_staging(struct writer *writer);
void end_staging(struct writer *writer);

/* walk.c. A pack that is placed has no values yet. */
void place_row(struct writer *writer);
/* At `index`, index + spacing, ... of the inner walk, or in a map of the outer one. `spacing` is a PTX_U32. */
void place_packs(struct writer *writer, struct pack *packs, int count, ptx_value index, ptx_value spacing);
/* In bytes. */
ptx_value operand_stride(const struct writer *writer, int operand, int axis);
ptx_value operand_start(const struct writer *writer, int operand);
/* Of the first pack's lane 0, if the operand began at `start`. */
ptx_value address_from(const struct writer *writer, const struct pack *pack, int operand, ptx_value start);
/* Of lane 0. It is worked out afresh each time, so that it takes no registers meanwhile. */
ptx_value pack_address(const struct writer *writer, const struct pack *pack, int operand);
bool differs_by_lane(const struct writer *writer, const struct pack *pack, int operand);
ptx_value lane_address(const struct writer *writer, ptx_value first, int operand, int lane);
/* Predicates. */
void find_lanes(const struct writer *writer, const struct pack *pack, ptx_value exist[MOST_LANES]);
ptx_value has_lane(const struct writer *writer, const struct pack *pack, int lane);
ptx_value has_any_lane(const struct writer *writer, const struct pack *pack);
ptx_value has_every_lane(const struct writer *writer, const struct pack *pack);

/* access.c. Loads the steps that are `wanted` into each pack, so that all the accesses are under way at once. */
void load_packs(struct writer *writer, struct pack *packs, int count, const bool wanted[PROGRAM_STEPS]);
/* An earlier step's value for this pack, unpacked. */
const struct lanes *input_of(struct writer *writer, struct pack *pack, int step);
void prefetch_if(struct ptx *ptx, ptx_value predicate, ptx_value address);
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
/* Takes the values of the pack with this `number`, and then adds those of the first `count`. */
void take_pack(struct writer *writer, struct pack *pack, int number);
void add_taken(struct writer *writer, int count);
size_t team_memory_size(const struct form *form);
/* Gives every thread of the team the team's totals. */
void merge_team(struct writer *writer);
void store_partials(struct writer *writer);
/* Adds the thread's share of the totals that the splits stored. */
void load_partials(struct writer *writer);
/* Makes the totals the values of their steps. */
void end_totals(struct writer *writer);

#endif
