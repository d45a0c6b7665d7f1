/* Moves tiles between an operand and a buffer. */
#include "runtime/cpu/fuse/space.h"

#include "runtime/counts.h"

/* Places that follow each other along a side, as `repeats` runs of `count`. */
struct run {
    int64_t offset, count, stride;
    int64_t repeats, repeat_stride;
};

/* The longest run from `start` that has at most `most` places. */
static inline struct run run_at(const struct walk *walk, int64_t start, int64_t most)
{
    int last = walk->rank - 1;
    if (last == 0)
        return (struct run){start * walk->strides[0], most, walk->strides[0], 1};
    struct run run = {.stride = walk->strides[last], .repeats = 1};
    for (int axis = last; axis > 0; axis--) {
        int64_t index = start % walk->lengths[axis];
        start /= walk->lengths[axis];
        run.offset += index * walk->strides[axis];
        if (axis == last)
            run.count = least(most, walk->lengths[axis] - index);
    }
    run.offset += start * walk->strides[0];
    return run;
}

/* The same, with as many repeats as follow. */
static struct run runs_at(const struct walk *walk, int64_t start, int64_t most)
{
    struct run run = run_at(walk, start, most);
    int last = walk->rank - 1;
    if (last > 0 && run.count == walk->lengths[last]) {
        int64_t length = walk->lengths[last - 1];
        run.repeats = least(most / run.count, length - start / run.count % length);
        run.repeat_stride = walk->strides[last - 1];
    }
    return run;
}

void *view_dense(const struct view *view, const struct tile *tile)
{
    enum side along = tile->along, across = along == ROWS ? PLACES : ROWS;
    int64_t width = tile->count[along], lines = tile->count[across];
    struct run line = run_at(&view->walks[along], tile->start[along], width);
    if (line.count < width || (width > 1 && line.stride != 1))
        return NULL;
    struct run column = run_at(&view->walks[across], tile->start[across], lines);
    if (column.count < lines || (lines > 1 && column.stride != width))
        return NULL;
    return view->address + (line.offset + column.offset) * view->size;
}

/* The block is written as for a load. */
static void transfer_block(const struct view *view, int64_t offset, enum transfer transfer, char *buffer,
                           struct block block, const struct vector_loops *loops)
{
    if (transfer == TRANSFER_LOAD) {
        loops->copy[view->size](buffer, view->address + offset * view->size, block);
    } else if (transfer == TRANSFER_STORE) {
        struct block back = {block.lines, block.width, block.from_line, block.from_step, block.to_line, block.to_step};
        loops->copy[view->size](view->address + offset * view->size, buffer, back);
    } else {
        for (int64_t line = 0; line < block.lines; line++)
            for (int64_t i = 0; i < block.width; i++)
                ((int64_t *)buffer)[line * block.to_line + i] = offset + line * block.from_line + i * block.from_step;
    }
}

void view_transfer(const struct view *view, const struct tile *tile, enum transfer transfer, void *buffer,
                   const struct vector_loops *loops)
{
    enum side along = tile->along, across = along == ROWS ? PLACES : ROWS;
    int64_t width = tile->count[along], lines = tile->count[across];
    int64_t size = transfer == TRANSFER_OFFSETS ? (int64_t)sizeof(int64_t) : view->size;
    for (int64_t line = 0; line < lines;) {
        struct run down = run_at(&view->walks[across], tile->start[across] + line, lines - line);
        for (int64_t i = 0; i < width;) {
            struct run run = runs_at(&view->walks[along], tile->start[along] + i, width - i);
            /* Of the three dimensions, the shorter of the outer two is left to this loop. */
            struct block block = {down.count, run.count, width, 1, down.stride, run.stride};
            int64_t turns = run.repeats, to_turn = run.count, from_turn = run.repeat_stride;
            if (run.repeats > down.count) {
                block = (struct block){run.repeats, run.count, run.count, 1, run.repeat_stride, run.stride};
                turns = down.count, to_turn = width, from_turn = down.stride;
            }
            for (int64_t turn = 0; turn < turns; turn++)
                transfer_block(view, down.offset + run.offset + turn * from_turn, transfer,
                               (char *)buffer + (line * width + i + turn * to_turn) * size, block, loops);
            i += run.repeats * run.count;
        }
        line += down.count;
    }
}
