/* The kernels that unfold images into columns, and fold columns into images. Blocks along y share out the channels. */
#include "runtime/gpu/layers/window.h"

enum {
    STORE_BYTES = 8,
    MOST_NEIGHBOURS = 4,
    MOST_CHANNELS = 4, /* that a thread folds at once, to have enough loads under way */
};

static void store_neighbours(struct ptx *ptx, ptx_address address, ptx_value *bits, int count)
{
    if (type_is_half(form_of(ptx)->type)) {
        count /= 2;
        for (int i = 0; i < count; i++)
            bits[i] = ptx_join(ptx, PTX_U32, bits[2 * i], bits[2 * i + 1]);
    }
    ptx_store_vector(ptx, address, bits, (size_t)count);
}

/* An item is a few neighbours in a line. */
static void write_unfold(struct ptx *ptx)
{
    const struct layer_form *form = form_of(ptx);
    ptx_address images = LAYER_OPERAND(ptx, images), columns = LAYER_RESULT(ptx, scratch);
    ptx_value channels = index_size(ptx, SIZE_CHANNELS), length = index_size(ptx, SIZE_LENGTH);
    ptx_value image[MOST_NEIGHBOURS], place[MOST_NEIGHBOURS][2], wanted[MOST_NEIGHBOURS];
    struct ptx_loop items = index_begin_items(ptx);
    ptx_value slab = ptx_apply(ptx, PTX_MULTIPLY, items.index, index_number(ptx, form->block));
    for (int i = 0; i < form->block; i++) {
        ptx_value counted = index_add(ptx, slab, index_number(ptx, i));
        wanted[i] = ptx_apply(ptx, PTX_LESS, counted, index_size(ptx, SIZE_PLACES));
        image[i] = index_add(ptx, counted, index_size(ptx, SIZE_FIRST_PLACE));
        index_take_pair(ptx, &image[i], SIZE_OUTPUT_HEIGHT, place[i]);
    }
    ptx_value in_slab = index_take(ptx, &slab, SIZE_LENGTH);

    struct ptx_loop channel = index_begin_rows(ptx, channels, 1);
    ptx_value lines = index_scale(ptx, slab, channels, channel.index);
    for (struct walk walk = walk_from(ptx, false, place[0]); walk_on(&walk);) {
        ptx_value bits[MOST_NEIGHBOURS] = {0};
        for (int i = 0; i < form->block; i++) {
            struct walk neighbour = walk_from(ptx, false, place[i]);
            walk_to(&neighbour, walk.turn[0], walk.turn[1]);
            ptx_value plane =
                index_of_plane(ptx, index_scale(ptx, image[i], channels, channel.index), SIZE_IMAGE_HEIGHT);
            ptx_address pixel = walk_address(&neighbour, images, plane, form->type);
            bits[i] = load_bits_if(ptx, ptx_apply(ptx, PTX_AND, neighbour.valid, wanted[i]), form->type, pixel);
        }
        ptx_value line = index_scale(ptx, lines, index_number(ptx, area(form->extent)), walk.tap);
        store_neighbours(ptx, index_element(ptx, columns, index_scale(ptx, line, length, in_slab), form->type), bits,
                         form->block);
    }
    ptx_end_loop(ptx, channel);
    ptx_end_loop(ptx, items);
}

/* An item is a pixel. */
static void write_fold(struct ptx *ptx)
{
    const struct layer_form *form = form_of(ptx);
    ptx_address images = LAYER_RESULT(ptx, images), columns = LAYER_OPERAND(ptx, scratch);
    ptx_value channels = index_size(ptx, SIZE_CHANNELS), length = index_size(ptx, SIZE_LENGTH);
    struct ptx_loop items = index_begin_items(ptx);
    ptx_value image = index_add(ptx, items.index, index_size(ptx, SIZE_FIRST_PIXEL)), pixel[2], sums[MOST_CHANNELS];
    index_take_pair(ptx, &image, SIZE_IMAGE_HEIGHT, pixel);
    ptx_value origin = index_of_plane(ptx, image, SIZE_OUTPUT_HEIGHT);
    origin = ptx_apply(ptx, PTX_SUBTRACT, origin, index_size(ptx, SIZE_FIRST_PLACE));
    ptx_value in_plane = index_scale(ptx, pixel[0], index_size(ptx, SIZE_IMAGE_WIDTH), pixel[1]);

    struct ptx_loop first = index_begin_rows(ptx, channels, form->block);
    for (int i = 0; i < form->block; i++)
        sums[i] = ptx_variable(ptx, ptx_number(ptx_working_type(form->type), 0));
    for (struct walk walk = walk_from(ptx, true, pixel); walk_on(&walk);)
        for (int i = 0; i < form->block; i++) {
            ptx_value channel = index_add(ptx, first.index, index_number(ptx, i));
            ptx_value line = index_scale(ptx, channel, index_number(ptx, area(form->extent)), walk.tap);
            ptx_address from = walk_address(&walk, columns, index_scale(ptx, line, length, origin), form->columns_type);
            ptx_update(ptx, sums[i], PTX_ADD, load_if(ptx, walk.valid, form->columns_type, from));
        }
    for (int i = 0; i < form->block; i++) {
        ptx_value plane = index_scale(ptx, image, channels, index_add(ptx, first.index, index_number(ptx, i)));
        ptx_value at = index_add(ptx, index_of_plane(ptx, plane, SIZE_IMAGE_HEIGHT), in_plane);
        ptx_store_element(ptx, form->type, index_element(ptx, images, at, form->type), sums[i]);
    }
    ptx_end_loop(ptx, first);
    ptx_end_loop(ptx, items);
}

static struct layer_launch prepare(const struct geometry *geometry, berth_type type, const void *images,
                                   const struct columns *columns)
{
    int64_t size = columns->slabs * geometry->channels * area(geometry->extent) * columns->length;
    struct layer_launch launch = layer_prepare(geometry, type, size);
    launch.form.columns_type = columns->type;
    launch.arguments.images = images;
    launch.arguments.scratch = columns->address;
    layer_set_size(&launch, SIZE_FIRST_PLACE, columns->places.first);
    layer_set_size(&launch, SIZE_PLACES, columns->places.count);
    layer_set_size(&launch, SIZE_LENGTH, columns->length);
    return launch;
}

berth_status gpu_unfold(struct device *device, const struct geometry *geometry, const void *images,
                        const struct columns *columns)
{
    struct layer_launch launch = prepare(geometry, columns->type, images, columns);
    launch.form.block = (int32_t)(STORE_BYTES / type_size(columns->type));
    return layer_start(device, "unfold", write_unfold, &launch, columns->slabs * columns->length / launch.form.block,
                       geometry->channels);
}

berth_status gpu_fold(struct device *device, const struct geometry *geometry, const struct columns *columns,
                      berth_type type, void *images, struct run pixels)
{
    struct layer_launch launch = prepare(geometry, type, images, columns);
    launch.form.block = layer_block(geometry->channels, MOST_CHANNELS / area(geometry->extent));
    layer_set_size(&launch, SIZE_FIRST_PIXEL, pixels.first);
    return layer_start(device, "fold", write_fold, &launch, pixels.count, geometry->channels / launch.form.block);
}
