/* Convolution without a product: for groups too thin to fill one, and for when there is no room for columns. */
#include "runtime/gpu/layers/window.h"

enum {
    WARPS_PER_PROCESSOR = 48,
    SHORTEST_SLAB = 8 * WARP,
    LONGEST_SLAB = 1024 * WARP, /* which keeps a long sum's error down */
};

static void clear(struct ptx *ptx, ptx_value *sums, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] = ptx_variable(ptx, ptx_number(ptx_working_type(form_of(ptx)->type), 0));
}

static void add_product(struct ptx *ptx, ptx_value sum, ptx_value a, ptx_value b)
{
    ptx_assign(ptx, sum, ptx_multiply_add(ptx, a, b, sum));
}

static ptx_address filter_plane(struct ptx *ptx, ptx_address filters, ptx_value output, ptx_value channel,
                                berth_type type)
{
    ptx_value plane = index_scale(ptx, output, index_size(ptx, SIZE_GROUP_CHANNELS), channel);
    ptx_value taps = index_number(ptx, area(form_of(ptx)->extent));
    return index_element(ptx, filters, ptx_apply(ptx, PTX_MULTIPLY, plane, taps), type);
}

/* The forward pass and the image gradient differ in which side is made from which. An item is one position in a few
 * neighbouring planes of the side that is made. */
static void write_across(struct ptx *ptx)
{
    static const struct side {
        enum size height, planes, group_planes;
    } sides[] = {{SIZE_IMAGE_HEIGHT, SIZE_CHANNELS, SIZE_GROUP_CHANNELS},
                 {SIZE_OUTPUT_HEIGHT, SIZE_OUTPUTS, SIZE_GROUP_OUTPUTS}};
    const struct layer_form *form = form_of(ptx);
    const bool backward = form->backward;
    const struct side made = sides[!backward], given = sides[backward];
    ptx_address source = backward ? LAYER_OPERAND(ptx, output) : LAYER_OPERAND(ptx, images);
    ptx_address result = backward ? LAYER_RESULT(ptx, images) : LAYER_RESULT(ptx, output);
    ptx_address filters = LAYER_OPERAND(ptx, filters);
    ptx_value group_sources = index_size(ptx, given.group_planes), position[2], sums[LARGEST_BLOCK];

    struct ptx_loop items = index_begin_items(ptx);
    ptx_value first = items.index;
    index_take_pair(ptx, &first, made.height, position);
    first = ptx_apply(ptx, PTX_MULTIPLY, first, index_number(ptx, form->block));
    ptx_value image = first, in_image = index_take(ptx, &image, made.planes);
    ptx_value group = in_image, in_group = index_take(ptx, &group, made.group_planes);
    clear(ptx, sums, form->block);

    struct ptx_loop each = ptx_begin_loop(ptx, index_number(ptx, 0), group_sources, index_number(ptx, 1));
    ptx_value other = index_scale(ptx, group, group_sources, each.index);
    ptx_value plane = index_of_plane(ptx, index_scale(ptx, image, index_size(ptx, given.planes), other), given.height);
    ptx_address weights[LARGEST_BLOCK];
    for (int i = 0; i < form->block; i++) {
        ptx_value own = index_add(ptx, backward ? in_group : in_image, index_number(ptx, i));
        weights[i] = filter_plane(ptx, filters, backward ? other : own, backward ? own : each.index, form->type);
    }
    for (struct walk walk = walk_from(ptx, backward, position); walk_on(&walk);) {
        ptx_value value = load_if(ptx, walk.valid, form->type, walk_address(&walk, source, plane, form->type));
        for (int i = 0; i < form->block; i++) {
            /* Padding is a zero to multiply, but a place that does not exist has no part in a gradient. */
            ptx_address at = index_element(ptx, weights[i], walk.tap, form->type);
            add_product(ptx, sums[i], value,
                        backward ? load_if(ptx, walk.valid, form->type, at) : ptx_load_element(ptx, form->type, at));
        }
    }
    ptx_end_loop(ptx, each);

    ptx_value in_plane = index_scale(ptx, position[0], index_size(ptx, made.height + 1), position[1]);
    for (int i = 0; i < form->block; i++) {
        ptx_value start = index_of_plane(ptx, index_add(ptx, first, index_number(ptx, i)), made.height);
        ptx_store_element(ptx, form->type, index_element(ptx, result, index_add(ptx, start, in_plane), form->type),
                          sums[i]);
    }
    ptx_end_loop(ptx, items);
}

/* How many taps a warp of the filter gradient sums. */
static int64_t taps_at_once(const int64_t extent[2])
{
    return area(extent) <= MOST_UNROLLED ? area(extent) : 1;
}

/* Adds what one place gives to the sums, which go by output and then by tap. */
static void add_place(struct ptx *ptx, ptx_value place, ptx_value output, ptx_value channel, ptx_value first_tap,
                      ptx_value *sums)
{
    const struct layer_form *form = form_of(ptx);
    ptx_address images = LAYER_OPERAND(ptx, images), gradients = LAYER_OPERAND(ptx, output);
    ptx_value image = place, position[2], gradient[LARGEST_BLOCK];
    index_take_pair(ptx, &image, SIZE_OUTPUT_HEIGHT, position);
    ptx_value in_plane = index_scale(ptx, position[0], index_size(ptx, SIZE_OUTPUT_WIDTH), position[1]);
    ptx_value first = index_scale(ptx, image, index_size(ptx, SIZE_OUTPUTS), output);
    for (int i = 0; i < form->block; i++) {
        ptx_value start = index_of_plane(ptx, index_add(ptx, first, index_number(ptx, i)), SIZE_OUTPUT_HEIGHT);
        gradient[i] = ptx_load_element(ptx, form->type,
                                       index_element(ptx, gradients, index_add(ptx, start, in_plane), form->type));
    }
    ptx_value plane =
        index_of_plane(ptx, index_scale(ptx, image, index_size(ptx, SIZE_CHANNELS), channel), SIZE_IMAGE_HEIGHT);
    struct walk walk = walk_from(ptx, false, position);
    int64_t taps = taps_at_once(form->extent);
    for (int64_t tap = 0; tap < taps; tap++) {
        if (walk.unrolled)
            walk_on(&walk);
        else
            walk_to_tap(&walk, first_tap);
        ptx_value value = load_if(ptx, walk.valid, form->type, walk_address(&walk, images, plane, form->type));
        for (int i = 0; i < form->block; i++)
            add_product(ptx, sums[i * taps + tap], value, gradient[i]);
    }
}

/* A warp sums a slab of places, for some taps of one channel of a few filters. Each slab's part is stored as
 * `columns_type`. */
static void write_filter_gradient(struct ptx *ptx)
{
    const struct layer_form *form = form_of(ptx);
    int64_t taps = taps_at_once(form->extent);
    ptx_value sums[MOST_UNROLLED] = {0}, places = index_size(ptx, SIZE_PLACES), length = index_size(ptx, SIZE_LENGTH);
    ptx_value turns = index_number(ptx, area(form->extent) / taps);

    struct ptx_loop items = index_begin_items(ptx);
    ptx_value lane = ptx_apply_number(ptx, PTX_REMAINDER, items.index, WARP);
    ptx_value warp = ptx_apply_number(ptx, PTX_DIVIDE, items.index, WARP);
    ptx_value first_tap = ptx_apply(ptx, PTX_REMAINDER, warp, turns), output = ptx_apply(ptx, PTX_DIVIDE, warp, turns);
    ptx_value in_group = index_take(ptx, &output, SIZE_GROUP_CHANNELS);
    output = ptx_apply(ptx, PTX_MULTIPLY, output, index_number(ptx, form->block));
    ptx_value slab = output;
    output = index_take(ptx, &slab, SIZE_OUTPUTS);
    ptx_value group = output;
    index_take(ptx, &group, SIZE_GROUP_OUTPUTS);
    ptx_value channel = index_scale(ptx, group, index_size(ptx, SIZE_GROUP_CHANNELS), in_group);

    clear(ptx, sums, form->block * taps);
    ptx_value first = index_scale(ptx, slab, length, lane);
    ptx_value end = ptx_apply(ptx, PTX_MINIMUM, index_scale(ptx, slab, length, length), places);
    struct ptx_loop place = ptx_begin_loop(ptx, first, end, index_number(ptx, WARP));
    add_place(ptx, place.index, output, channel, first_tap, sums);
    ptx_end_loop(ptx, place);
    for (int64_t i = 0; i < form->block * taps; i++)
        for (uint32_t mask = WARP / 2; mask; mask /= 2)
            ptx_update(ptx, sums[i], PTX_ADD, ptx_exchange(ptx, sums[i], ptx_u32(mask)));

    ptx_label stored = ptx_only_if(ptx, ptx_apply_number(ptx, PTX_EQUAL, lane, 0));
    ptx_address parts = index_element(ptx, LAYER_RESULT(ptx, scratch), first_tap, form->columns_type);
    ptx_value filter = index_scale(ptx, slab, index_size(ptx, SIZE_OUTPUTS), output);
    for (int i = 0; i < form->block; i++) {
        ptx_address to =
            filter_plane(ptx, parts, index_add(ptx, filter, index_number(ptx, i)), in_group, form->columns_type);
        for (int64_t tap = 0; tap < taps; tap++)
            ptx_store_element(ptx, form->columns_type, ptx_offset(to, tap * type_size(form->columns_type)),
                              sums[i * taps + tap]);
    }
    ptx_place_label(ptx, stored);
    ptx_end_loop(ptx, items);
}

static int64_t filters_size(const struct convolution *work)
{
    return work->outputs * (work->geometry.channels / work->groups) * area(work->geometry.extent);
}

static struct layer_launch prepare(const struct convolution *work, int64_t reach)
{
    const struct geometry *geometry = &work->geometry;
    struct layer_launch launch =
        layer_prepare(geometry, work->type, greatest(reach, geometry->count * work->outputs * area(geometry->output)));
    launch.arguments.images = work->images;
    launch.arguments.filters = work->filters;
    launch.arguments.output = work->output;
    layer_set_size(&launch, SIZE_OUTPUTS, work->outputs);
    layer_set_size(&launch, SIZE_GROUP_CHANNELS, geometry->channels / work->groups);
    layer_set_size(&launch, SIZE_GROUP_OUTPUTS, work->outputs / work->groups);
    return launch;
}

static berth_status filter_gradient(struct device *device, const struct convolution *work)
{
    berth_type working = type_working(work->type);
    int64_t size = filters_size(work), taps = taps_at_once(work->geometry.extent);
    int64_t places = work->geometry.count * area(work->geometry.output);
    int32_t block = layer_block(work->outputs / work->groups, least(MOST_UNROLLED / taps, LARGEST_BLOCK));
    int64_t warps = size / taps / block, part_bytes = size * (int64_t)type_size(working);
    int64_t slabs = least((int64_t)device->processors * WARPS_PER_PROCESSOR / warps, places / SHORTEST_SLAB);
    slabs = greatest(slabs, divide_up(places, LONGEST_SLAB));
    slabs = least(slabs, (int64_t)(device->scratch->room(device->scratch) / 2) / part_bytes);
    void *parts = NULL;
    if (slabs > 1)
        TRY(layers_try_scratch(device, (size_t)(slabs * part_bytes), &parts));
    int64_t length = divide_up(divide_up(places, parts ? slabs : 1), WARP) * WARP;
    slabs = divide_up(places, length);

    struct layer_launch launch = prepare(work, slabs * size * WARP);
    launch.form.block = block;
    launch.form.columns_type = parts ? working : work->type;
    launch.arguments.scratch = parts ? parts : work->filters;
    layer_set_size(&launch, SIZE_PLACES, places);
    layer_set_size(&launch, SIZE_LENGTH, length);
    berth_status status =
        layer_start(device, "filter_gradient", write_filter_gradient, &launch, slabs * warps * WARP, 1);
    if (status == BERTH_OK && parts)
        status = layers_add_parts(device, parts, slabs, size, work->type, work->filters);
    device->scratch->give(device->scratch, parts);
    return status;
}

berth_status gpu_convolve_directly(struct device *device, const struct convolution *work)
{
    if (work->pass == CONVOLUTION_FILTER_GRADIENT)
        return filter_gradient(device, work);
    const struct geometry *geometry = &work->geometry;
    struct layer_launch launch = prepare(work, filters_size(work));
    bool backward = launch.form.backward = work->pass == CONVOLUTION_IMAGE_GRADIENT;
    int64_t planes = backward ? geometry->channels : work->outputs;
    launch.form.block = layer_block(planes / work->groups, LARGEST_BLOCK);
    int64_t items = geometry->count * planes / launch.form.block * area(backward ? geometry->image : geometry->output);
    return layer_start(device, backward ? "image_gradient" : "convolve", write_across, &launch, items, 1);
}
