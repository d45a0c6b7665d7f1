/* The pooling kernels. In a gradient each cell gathers from the windows over it, so no two threads share a result.
 *
 *   cell   the pixels of one stride down and across, which lie under the same windows; or one pixel, if they are many
 *   note   the tap at which a place has its maximum. Where cells share a window, it is searched once, beforehand.
 */
#include "runtime/gpu/layers/window.h"

#include <math.h>

enum {
    LARGEST_CELL = 16,
    LARGE_WINDOW = 8 * WARP,
};

static int64_t cell_length(const struct layer_form *form, int axis)
{
    return form->block > 1 ? form->stride[axis] : 1;
}

/* How many threads search one window. */
static int lanes_of(const int64_t extent[2])
{
    return area(extent) >= LARGE_WINDOW ? WARP : 1;
}

/* A sum, or a maximum and the first tap that sees it. The tap is the largest index until one has seen a pixel. */
struct total {
    ptx_value value, tap;
};

static struct total begin_total(struct ptx *ptx)
{
    const struct layer_form *form = form_of(ptx);
    ptx_value value = ptx_variable(ptx, ptx_number(ptx_working_type(form->type), form->maximum ? -INFINITY : 0));
    return (struct total){value, ptx_variable(ptx, index_number(ptx, -1))};
}

/* Whether `a` is larger, where NaN is the largest. */
static ptx_value beats(struct ptx *ptx, ptx_value a, ptx_value b)
{
    ptx_value more = ptx_evaluate(ptx, PTX_NOT, ptx_apply(ptx, PTX_LESS_EQUAL, a, b));
    return ptx_apply(ptx, PTX_AND, more, ptx_apply(ptx, PTX_EQUAL, b, b));
}

static void replace_if(struct ptx *ptx, ptx_value wins, struct total total, struct total other)
{
    ptx_assign(ptx, total.value, ptx_select(ptx, wins, other.value, total.value));
    ptx_assign(ptx, total.tap, ptx_select(ptx, wins, other.tap, total.tap));
}

/* Takes in the pixel of a tap that comes after all those so far. */
static void take_pixel(struct ptx *ptx, const struct walk *walk, ptx_value plane, struct total total)
{
    const struct layer_form *form = form_of(ptx);
    ptx_value start = index_of_plane(ptx, plane, SIZE_IMAGE_HEIGHT);
    ptx_address pixel = walk_address(walk, LAYER_OPERAND(ptx, images), start, form->type);
    ptx_value value = load_if(ptx, walk->valid, form->type, pixel);
    if (!form->maximum) {
        ptx_update(ptx, total.value, PTX_ADD, value);
        return;
    }
    ptx_value first = ptx_apply(ptx, PTX_EQUAL, total.tap, index_number(ptx, -1));
    ptx_value wins = ptx_apply(ptx, PTX_OR, first, beats(ptx, value, total.value));
    replace_if(ptx, ptx_apply(ptx, PTX_AND, wins, walk->valid), total, (struct total){value, walk->tap});
}

static struct total search_alone(struct ptx *ptx, ptx_value plane, const ptx_value place[2])
{
    struct total total = begin_total(ptx);
    for (struct walk walk = walk_from(ptx, false, place); walk_on(&walk);)
        take_pixel(ptx, &walk, plane, total);
    return total;
}

static struct total search_together(struct ptx *ptx, ptx_value plane, const ptx_value place[2], ptx_value lane)
{
    const struct layer_form *form = form_of(ptx);
    struct total total = begin_total(ptx);
    struct walk walk = walk_from(ptx, false, place);
    struct ptx_loop taps = ptx_begin_loop(ptx, lane, index_number(ptx, area(form->extent)), index_number(ptx, WARP));
    walk_to_tap(&walk, taps.index);
    take_pixel(ptx, &walk, plane, total);
    ptx_end_loop(ptx, taps);
    for (uint32_t mask = WARP / 2; mask; mask /= 2) {
        struct total other = {ptx_exchange(ptx, total.value, ptx_u32(mask))};
        if (!form->maximum) {
            ptx_update(ptx, total.value, PTX_ADD, other.value);
            continue;
        }
        other.tap = ptx_exchange(ptx, total.tap, ptx_u32(mask));
        ptx_value holds = ptx_evaluate(ptx, PTX_NOT, beats(ptx, total.value, other.value));
        holds = ptx_apply(ptx, PTX_AND, holds, ptx_apply(ptx, PTX_LESS, other.tap, total.tap));
        replace_if(ptx, ptx_apply(ptx, PTX_OR, holds, beats(ptx, other.value, total.value)), total, other);
    }
    return total;
}

/* Divides by the number of pixels that a place sees. */
static ptx_value share_of(struct ptx *ptx, ptx_value total, const ptx_value place[2])
{
    const struct layer_form *form = form_of(ptx);
    if (!form->padding[0] && !form->padding[1])
        return ptx_apply_number(ptx, PTX_DIVIDE, total, (double)area(form->extent));
    ptx_value count = index_number(ptx, 1);
    for (int axis = 0; axis < 2; axis++) {
        ptx_value padding = index_number(ptx, form->padding[axis]);
        ptx_value first = ptx_apply(ptx, PTX_MULTIPLY, place[axis], index_number(ptx, form->stride[axis]));
        ptx_value end = index_add(ptx, first, index_number(ptx, form->extent[axis]));
        end = ptx_apply(ptx, PTX_MINIMUM, end, index_add(ptx, index_size(ptx, SIZE_IMAGE_HEIGHT + axis), padding));
        first = ptx_apply(ptx, PTX_MAXIMUM, first, padding);
        count = ptx_apply(ptx, PTX_MULTIPLY, count, ptx_apply(ptx, PTX_SUBTRACT, end, first));
    }
    return ptx_apply(ptx, PTX_DIVIDE, total, ptx_convert(ptx, total.type, count));
}

static berth_type note_type(bool wide)
{
    return wide ? BERTH_I64 : BERTH_I32;
}

/* An item is a lane of a place in one plane. */
static void write_pool(struct ptx *ptx)
{
    const struct layer_form *form = form_of(ptx);
    int lanes = lanes_of(form->extent);
    struct ptx_loop items = index_begin_items(ptx);
    ptx_value lane = ptx_apply_number(ptx, PTX_REMAINDER, items.index, lanes);
    ptx_value at = ptx_apply_number(ptx, PTX_DIVIDE, items.index, lanes), plane = at, place[2];
    index_take_pair(ptx, &plane, SIZE_OUTPUT_HEIGHT, place);
    struct total total = lanes > 1 ? search_together(ptx, plane, place, lane) : search_alone(ptx, plane, place);
    ptx_label stored = ptx_only_if(ptx, ptx_apply_number(ptx, PTX_EQUAL, lane, 0));
    if (form->noted)
        ptx_store(ptx, index_element(ptx, LAYER_RESULT(ptx, scratch), at, note_type(form->wide)), total.tap);
    else
        ptx_store_element(ptx, form->type, index_element(ptx, LAYER_RESULT(ptx, output), at, form->type),
                          form->maximum ? total.value : share_of(ptx, total.value, place));
    ptx_place_label(ptx, stored);
    ptx_end_loop(ptx, items);
}

/* Adds the walk's window to the sums of the cell's pixels that it covers. */
static void gather_window(struct ptx *ptx, const struct walk *walk, ptx_value plane, ptx_value *sums)
{
    const struct layer_form *form = form_of(ptx);
    ptx_value start = index_of_plane(ptx, plane, SIZE_OUTPUT_HEIGHT), largest = walk->tap;
    ptx_address from = walk_address(walk, LAYER_OPERAND(ptx, output), start, form->type);
    ptx_value gradient = ptx_load_element(ptx, form->type, from), zero = ptx_number(gradient.type, 0);
    if (form->noted)
        largest =
            ptx_load(ptx, largest.type, walk_address(walk, LAYER_OPERAND(ptx, scratch), start, note_type(form->wide)));
    else if (form->maximum)
        largest = search_alone(ptx, plane, walk->to).tap;
    else
        gradient = share_of(ptx, gradient, walk->to);
    for (int i = 0; i < form->block; i++) {
        int64_t inside[2] = {i / cell_length(form, 1), i % cell_length(form, 1)};
        bool covered = true;
        for (int axis = 0; axis < 2 && form->block > 1; axis++)
            covered &= (walk->turns[axis] - 1 - (int64_t)walk->turn[axis].bits) * form->stride[axis] + inside[axis] <
                       form->extent[axis];
        if (!covered)
            continue;
        ptx_value tap = index_add(ptx, walk->tap, index_number(ptx, inside[0] * form->extent[1] + inside[1]));
        ptx_update(ptx, sums[i], PTX_ADD,
                   form->maximum ? ptx_select(ptx, ptx_apply(ptx, PTX_EQUAL, largest, tap), gradient, zero) : gradient);
    }
}

/* An item is a cell in one plane. Cells count from the padding's corner. */
static void write_gradient(struct ptx *ptx)
{
    const struct layer_form *form = form_of(ptx);
    ptx_address result = LAYER_RESULT(ptx, result);
    struct ptx_loop items = index_begin_items(ptx);
    ptx_value plane = items.index, corner[2], sums[LARGEST_CELL] = {0};
    index_take_pair(ptx, &plane, SIZE_CELLS_DOWN, corner);
    for (int axis = 0; axis < 2 && form->block > 1; axis++)
        corner[axis] = index_scale(ptx, corner[axis], index_number(ptx, form->stride[axis]),
                                   index_number(ptx, -form->padding[axis]));
    for (int i = 0; i < form->block; i++)
        sums[i] = ptx_variable(ptx, ptx_number(ptx_working_type(form->type), 0));
    for (struct walk walk = walk_from(ptx, true, corner); walk_on(&walk);) {
        ptx_label done = ptx_only_if(ptx, walk.valid);
        gather_window(ptx, &walk, plane, sums);
        ptx_place_label(ptx, done);
    }
    ptx_value start = index_of_plane(ptx, plane, SIZE_IMAGE_HEIGHT), width = index_size(ptx, SIZE_IMAGE_WIDTH);
    for (int i = 0; i < form->block; i++) {
        ptx_value y = index_add(ptx, corner[0], index_number(ptx, i / cell_length(form, 1)));
        ptx_value x = index_add(ptx, corner[1], index_number(ptx, i % cell_length(form, 1)));
        ptx_value inside = ptx_apply(ptx, PTX_LESS, y, index_size(ptx, SIZE_IMAGE_HEIGHT));
        ptx_label done = ptx_only_if(ptx, ptx_apply(ptx, PTX_AND, inside, ptx_apply(ptx, PTX_LESS, x, width)));
        ptx_value at = index_add(ptx, start, index_scale(ptx, y, width, x));
        ptx_store_element(ptx, form->type, index_element(ptx, result, at, form->type), sums[i]);
        ptx_place_label(ptx, done);
    }
    ptx_end_loop(ptx, items);
}

/* Gives the cells in a plane. */
static int64_t choose_cells(const struct geometry *geometry, struct layer_launch *launch)
{
    bool small = area(geometry->stride) <= LARGEST_CELL && area(geometry->extent) <= MOST_UNROLLED;
    launch->form.block = small ? (int32_t)area(geometry->stride) : 1;
    int64_t cells[2];
    for (int axis = 0; axis < 2; axis++) {
        cells[axis] = launch->form.block == 1
                          ? geometry->image[axis]
                          : divide_up(geometry->image[axis] + geometry->padding[axis], geometry->stride[axis]);
        layer_set_size(launch, SIZE_CELLS_DOWN + axis, cells[axis]);
    }
    return area(cells);
}

/* A gradient, for as many planes at a time as there is room for notes. */
static berth_status run_gradient(struct device *device, const struct pooling *work, struct layer_launch *launch)
{
    const struct geometry *geometry = &work->geometry;
    int64_t planes = geometry->count * geometry->channels, pixels = area(geometry->image);
    int64_t places = area(geometry->output), plane_bytes = places * (int64_t)type_size(note_type(launch->form.wide));
    int64_t fit = least(planes, (int64_t)(device->scratch->room(device->scratch) / 2) / plane_bytes);
    bool apart = geometry->stride[0] >= geometry->extent[0] && geometry->stride[1] >= geometry->extent[1];
    int64_t cells = choose_cells(geometry, launch);
    void *notes = NULL;
    if (work->maximum && fit && (!apart || launch->form.block == 1))
        TRY(layers_try_scratch(device, (size_t)(fit * plane_bytes), &notes));
    launch->form.noted = notes != NULL;
    launch->arguments.scratch = notes;
    berth_status status = BERTH_OK;
    for (int64_t first = 0, count; first < planes && status == BERTH_OK; first += count) {
        count = notes ? least(fit, planes - first) : planes;
        launch->arguments.images = work->maximum ? element_at(work->images, work->type, first * pixels) : NULL;
        launch->arguments.output = element_at(work->gradient, work->type, first * places);
        launch->arguments.result = element_at(work->result, work->type, first * pixels);
        if (notes)
            status =
                layer_start(device, "note_maxima", write_pool, launch, count * places * lanes_of(geometry->extent), 1);
        if (status == BERTH_OK)
            status = layer_start(device, "pool_gradient", write_gradient, launch, count * cells, 1);
    }
    device->scratch->give(device->scratch, notes);
    return status;
}

berth_status gpu_pool_directly(struct device *device, const struct pooling *work)
{
    const struct geometry *geometry = &work->geometry;
    int64_t planes = geometry->count * geometry->channels;
    int64_t padded = (geometry->image[0] + geometry->padding[0]) * (geometry->image[1] + geometry->padding[1]);
    int64_t items = planes * area(geometry->output) * lanes_of(geometry->extent);
    struct layer_launch launch = layer_prepare(geometry, work->type, greatest(items, planes * padded));
    launch.form.maximum = work->maximum;
    if (work->gradient)
        return run_gradient(device, work, &launch);
    launch.arguments.images = work->images;
    launch.arguments.output = work->result;
    return layer_start(device, "pool", write_pool, &launch, items, 1);
}
