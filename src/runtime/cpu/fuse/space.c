/* Chooses the order of a program's axes, and the shape of its tiles. */
#include "runtime/cpu/fuse/space.h"

#include "runtime/counts.h"
#include "runtime/cpu/fuse/bypass.h"

#include <stdlib.h>

enum {
    TILE_PLACES = 1024,  /* so that a program's values stay in the first cache */
    TILE_GRAIN = 16,     /* elements in the widest vector, and in a line of the cache */
    KEPT_ROW = 16 * 1024 /* a row up to this long is not cut, where its values would have to be computed again */
};

struct axes {
    int count, order[SPACE_AXES];
};

struct survey {
    int64_t sizes[PROGRAM_OPERANDS];
    int lead; /* the operand with the most memory */
    bool reduces, counts_places, revisits;
};

static struct survey survey_of(const struct fused *work)
{
    const struct program *program = &work->program;
    const struct step *result = program_result(program);
    struct survey survey = {.sizes = {(int64_t)type_size(result->type)}, .reduces = program->inner_rank > 0};
    for (const struct step *step = program->steps; step <= result; step++) {
        if (step->operation == OP_LOAD || step->operation == OP_GATHER)
            survey.sizes[step->slot] = (int64_t)type_size(step->type);
        survey.counts_places |= step->operation == OP_ARGMAX || step->operation == OP_ARGMIN;
        survey.revisits |= step->stage > 0 && !step->per_row;
    }
    int64_t most = 0;
    for (int i = 0; i < program->operand_count; i++) {
        int64_t elements = survey.sizes[i] > 0;
        for (int axis = 0; axis < program->outer_rank + program->inner_rank; axis++)
            elements *= work->operands[i].strides[axis] ? work->lengths[axis] : 1;
        if (elements > most) {
            most = elements;
            survey.lead = i;
        }
    }
    return survey;
}

/* An axis that does not move through memory is best outermost. */
static int64_t distance(int64_t stride)
{
    return stride ? llabs(stride) : INT64_MAX;
}

/* The axes from `first` to `end` that are longer than 1. With `strides`, the nearest in memory comes last. */
static struct axes axes_between(const struct fused *work, int first, int end, const int64_t *strides)
{
    struct axes axes = {0};
    for (int axis = first; axis < end; axis++) {
        if (work->lengths[axis] == 1)
            continue;
        int at = axes.count++;
        for (; strides && at > 0 && distance(strides[axes.order[at - 1]]) < distance(strides[axis]); at--)
            axes.order[at] = axes.order[at - 1];
        axes.order[at] = axis;
    }
    return axes;
}

/* Where an operand of a map lies crosswise to the result, its nearest axis becomes the last of the rows. */
static void bring_crosswise_axis(struct axes *rows, int last, const struct fused *work, const struct survey *survey)
{
    for (int i = 1; i < work->program.operand_count; i++) {
        const int64_t *strides = work->operands[i].strides;
        if (survey->sizes[i] == 0 || llabs(strides[last]) <= 1)
            continue;
        for (int at = 0; at + 1 < rows->count; at++) {
            int axis = rows->order[at];
            if (llabs(strides[axis]) != 1)
                continue;
            rows->order[at] = rows->order[at + 1];
            rows->order[at + 1] = axis;
        }
        return;
    }
}

static void make_walk(struct walk *walk, const struct axes *axes, const int64_t *lengths, const int64_t *strides)
{
    walk->rank = 1;
    walk->lengths[0] = 1;
    walk->strides[0] = 0;
    for (int i = 0; i < axes->count; i++) {
        int64_t length = lengths[axes->order[i]], stride = strides[axes->order[i]], span = 0;
        bool merges = !__builtin_mul_overflow(length, stride, &span) && span == walk->strides[walk->rank - 1];
        if (i > 0 && !merges)
            walk->lengths[walk->rank++] = 1;
        walk->lengths[walk->rank - 1] *= length;
        walk->strides[walk->rank - 1] = stride;
    }
}

static int64_t last_stride(const struct view *view, enum side side)
{
    return view->walks[side].strides[view->walks[side].rank - 1];
}

static enum side other_side(enum side side)
{
    return side == ROWS ? PLACES : ROWS;
}

/* Follow memory, unless that makes short lines where long ones can be had. */
static enum side side_of_lines(const struct space *space, const struct view *lead)
{
    enum side near = distance(last_stride(lead, ROWS)) < distance(last_stride(lead, PLACES)) ? ROWS : PLACES;
    enum side far = other_side(near);
    int64_t enough = near == PLACES ? SHORT_RUN : SHORT_RUN / 4;
    return space->lengths[near] < enough && space->lengths[far] > space->lengths[near] ? far : near;
}

static void shape_tile(struct space *space, const struct survey *survey)
{
    enum side along = survey->reduces ? side_of_lines(space, &space->views[survey->lead]) : PLACES;
    enum side across = other_side(along);
    bool crosswise = false;
    for (const struct view *view = space->views; view < space->views + space->view_count; view++)
        crosswise |= view->size > 0 && distance(last_stride(view, across)) < llabs(last_stride(view, along));

    /* Memory that lies crosswise is fetched only once if the tile has enough lines. */
    int64_t length = space->lengths[along], lines = 1, width = length;
    if (crosswise || (along == ROWS && space->lengths[across] < SHORT_RUN))
        lines = least(space->lengths[across], SHORT_RUN);
    int64_t uncut = along == PLACES && survey->revisits ? KEPT_ROW : TILE_PLACES;
    if (length * lines > uncut)
        width = even_piece(length, TILE_PLACES / lines, TILE_GRAIN);
    space->full = (struct tile){.along = along};
    space->full.count[along] = width;
    space->full.count[across] = least(space->lengths[across], greatest(lines, TILE_PLACES / width));
}

/* A result that overwrites an operand finds its lines in the cache already. */
static bool gains_by_bypassing(const struct space *space, const struct program *program)
{
    for (int i = 1; i < space->view_count; i++)
        if (space->views[i].address == space->views[0].address)
            return false;
    return !program_result(program)->per_row &&
           space->lengths[ROWS] * space->lengths[PLACES] >= LEAST_BYPASSED_BYTES / space->views[0].size;
}

void space_arrange(struct space *space, const struct fused *work)
{
    const struct program *program = &work->program;
    struct survey survey = survey_of(work);
    const int64_t *strides = work->operands[survey.lead].strides;
    int outer = program->outer_rank;
    struct axes axes[SIDES] = {
        [ROWS] = axes_between(work, 0, outer, strides),
        [PLACES] = axes_between(work, outer, outer + program->inner_rank, survey.counts_places ? NULL : strides),
    };
    if (!survey.reduces && axes[ROWS].count > 0) {
        axes[PLACES] = (struct axes){1, {axes[ROWS].order[--axes[ROWS].count]}};
        bring_crosswise_axis(&axes[ROWS], axes[PLACES].order[0], work, &survey);
    }

    for (int side = 0; side < SIDES; side++) {
        space->lengths[side] = 1;
        for (int i = 0; i < axes[side].count; i++)
            space->lengths[side] *= work->lengths[axes[side].order[i]];
    }
    space->view_count = program->operand_count;
    for (int i = 0; i < program->operand_count; i++) {
        struct view *view = &space->views[i];
        view->address = work->operands[i].address;
        view->size = survey.sizes[i];
        for (int side = 0; side < SIDES; side++)
            make_walk(&view->walks[side], &axes[side], work->lengths, work->operands[i].strides);
    }
    shape_tile(space, &survey);
    space->bypasses = gains_by_bypassing(space, program);
}
