/* Convolution and pooling, with their gradients. */
#include "judge.h"
#include "reference.h"

#include <math.h>

struct layer {
    const char *name;
    berth_shape images, filters; /* pooling has no filters */
    berth_window window;
    bool large; /* too much for a quick run */
};

static const struct layer convolutions[] = {
    {"one pixel", {4, {1, 1, 1, 1}}, {4, {1, 1, 1, 1}}},
    {"no images", {4, {0, 2, 5, 5}}, {4, {3, 2, 3, 3}}},
    {"3 x 3", {4, {2, 3, 7, 9}}, {4, {5, 3, 3, 3}}, {.padding = {1, 1}}},
    {"1 x 1", {4, {2, 8, 4, 6}}, {4, {16, 8, 1, 1}}},
    {"as large as the image", {4, {3, 2, 5, 4}}, {4, {3, 2, 5, 4}}},
    {"strided past pixels", {4, {2, 2, 11, 9}}, {4, {3, 2, 2, 1}}, {.stride = {4, 3}}},
    {"padded past the filter", {4, {1, 2, 3, 4}}, {4, {2, 2, 2, 2}}, {.padding = {3, 2}}},
    {"dilated", {4, {1, 3, 11, 10}}, {4, {4, 3, 3, 2}}, {.stride = {2, 1}, .padding = {2, 0}, .dilation = {2, 3}}},
    {"grouped", {4, {2, 6, 5, 5}}, {4, {9, 2, 3, 3}}, {.padding = {1, 0}, .groups = 3}},
    {"depthwise", {4, {2, 8, 6, 7}}, {4, {8, 1, 3, 3}}, {.padding = {1, 1}, .groups = 8}},
    {"a first layer", {4, {32, 1, 28, 28}}, {4, {16, 1, 5, 5}}, {.padding = {2, 2}}, true},
    {"a deep layer", {4, {4, 32, 14, 14}}, {4, {64, 32, 3, 3}}, {.padding = {1, 1}}, true},
    {"a stem", {4, {2, 3, 65, 63}}, {4, {24, 3, 7, 7}}, {.stride = {2, 2}, .padding = {3, 3}}, true},
    {"odd channels", {4, {3, 67, 9, 8}}, {4, {131, 67, 3, 1}}, {.stride = {1, 2}}, true},
    {"many images", {4, {70001, 1, 2, 3}}, {4, {2, 1, 2, 2}}, {0}, true},
};

static const struct layer poolings[] = {
    {"one pixel", {4, {1, 1, 1, 1}}, {0}, {.extent = {1, 1}}},
    {"no images", {4, {0, 2, 4, 4}}, {0}, {.extent = {2, 2}}},
    {"2 x 2", {4, {2, 3, 8, 12}}, {0}, {.extent = {2, 2}}},
    {"with pixels left over", {4, {2, 3, 7, 11}}, {0}, {.extent = {2, 3}}},
    {"overlapping", {4, {2, 2, 9, 8}}, {0}, {.extent = {3, 3}, .stride = {2, 2}, .padding = {1, 1}}},
    {"sliding", {4, {1, 2, 6, 7}}, {0}, {.extent = {4, 2}, .stride = {1, 1}, .padding = {2, 1}}},
    {"with gaps", {4, {1, 3, 10, 9}}, {0}, {.extent = {2, 1}, .stride = {3, 4}}},
    {"global", {4, {3, 5, 7, 7}}, {0}, {.extent = {7, 7}}},
    {"a wide window", {4, {2, 3, 40, 37}}, {0}, {.extent = {20, 37}}, true},
    {"a layer", {4, {32, 16, 28, 28}}, {0}, {.extent = {2, 2}}, true},
    {"many images", {4, {70001, 1, 2, 3}}, {0}, {.extent = {2, 2}, .stride = {1, 1}}, true},
};

static struct layer draw_convolution(void)
{
    struct layer layer = {.images = {4}, .filters = {4}};
    berth_window *window = &layer.window;
    window->groups = draw(0, 2) ? 1 : (int)draw(2, 4);
    layer.images.lengths[0] = draw(1, 3);
    layer.filters.lengths[0] = window->groups * draw(1, by_size(3, 18));
    layer.filters.lengths[1] = draw(1, by_size(3, 18));
    layer.images.lengths[1] = window->groups * layer.filters.lengths[1];
    for (int i = 0; i < 2; i++) {
        layer.filters.lengths[2 + i] = draw(1, 4);
        window->stride[i] = (int)draw(1, 3);
        window->padding[i] = (int)draw(0, 2);
        window->dilation[i] = draw(0, 1) ? 1 : (int)draw(2, 3);
        int64_t least = window->dilation[i] * (layer.filters.lengths[2 + i] - 1) + 1 - 2 * window->padding[i];
        layer.images.lengths[2 + i] = (least < 1 ? 1 : least) + draw(0, by_size(6, 18));
    }
    return layer;
}

static struct layer draw_pooling(void)
{
    struct layer layer = {.images = {4}};
    berth_window *window = &layer.window;
    for (int i = 0; i < 2; i++) {
        layer.images.lengths[i] = draw(1, by_size(2, 6));
        window->extent[i] = (int)draw(1, 5);
        window->stride[i] = (int)draw(0, 4);
        window->padding[i] = (int)draw(0, window->extent[i] / 2);
        layer.images.lengths[2 + i] = window->extent[i] - window->padding[i] + draw(0, by_size(8, 36));
    }
    return layer;
}

static enum layout layout_for(bool random)
{
    return !random ? LAYOUT_DENSE : draw(0, 1) ? LAYOUT_MISALIGNED : draw_layout();
}

static void check_convolution(berth_type type, struct layer layer, bool random)
{
    berth_window *window = &layer.window;
    window->size = sizeof(*window);
    case_note("stride %d %d, padding %d %d, dilation %d %d, groups %d", window->stride[0], window->stride[1],
              window->padding[0], window->padding[1], window->dilation[0], window->dilation[1], window->groups);
    const berth_shape shapes[PASS_COUNT] = {
        [FORWARD] = layer_output(layer.images, layer.filters, window),
        [IMAGE_GRADIENT] = layer.images,
        [FILTER_GRADIENT] = layer.filters,
    };
    const struct array *x[PASS_COUNT];
    for (enum pass pass = 0; pass < PASS_COUNT; pass++)
        x[pass] = input(type, shapes[pass], DATA_PLAIN, layout_for(random));
    for (enum pass pass = 0; pass < PASS_COUNT; pass++)
        expect(convolve(pass, x[IMAGE_GRADIENT], x[FILTER_GRADIENT], x[FORWARD], window), layout_for(random));

    /* Only in the images: whether a spoiled weight times the padding is NaN is not promised. */
    if (!random) {
        const struct array *spoiled =
            array_place(data_spoil(data_new(type, layer.images, DATA_PLAIN), 3), LAYOUT_DENSE);
        expect(convolve(FORWARD, spoiled, x[FILTER_GRADIENT], x[FORWARD], window), LAYOUT_DENSE);
    }
}

/* Plain numbers, then ties, then ties among NaN and infinities, then nothing but minus infinity. */
static struct array *pooled_images(berth_type type, berth_shape shape, int round)
{
    struct array *images = data_new(type, shape, round == 0 ? DATA_PLAIN : DATA_WHOLE);
    for (int64_t i = 0; i < images->count && round == 3; i++)
        images->values[i] = -INFINITY;
    return data_spoil(images, round == 2 ? (int)(images->count / 5) : 0);
}

static void check_pooling(berth_type type, struct layer layer, bool random)
{
    berth_window *window = &layer.window;
    window->size = sizeof(*window);
    case_note("extent %d %d, stride %d %d, padding %d %d", window->extent[0], window->extent[1], window->stride[0],
              window->stride[1], window->padding[0], window->padding[1]);
    berth_shape output = layer_output(layer.images, layer.filters, window);
    for (int round = 0; round < (random || layer.large ? 2 : 4); round++) {
        const struct array *images = array_place(pooled_images(type, layer.images, round), layout_for(random));
        struct array *gradient = data_spoil(data_new(type, output, DATA_PLAIN), round == 2 ? 2 : 0);
        array_place(gradient, layout_for(random));
        for (int maximum = round % 2; maximum < 2; maximum++) {
            expect(pool(maximum, images, NULL, window), layout_for(random));
            expect(pool(maximum, images, gradient, window), layout_for(random));
        }
    }
}

static void check_layers(const struct layer *layers, int count, struct layer (*draw_layer)(void),
                         void (*check)(berth_type, struct layer, bool))
{
    EACH_FLOAT (type) {
        for (int i = 0; i < count; i++)
            if (!options.quick || (!layers[i].large && (type == BERTH_F32 || (i + (int)type) % 2)))
                CASE ("%s %s", berth_type_name(type), layers[i].name)
                    check(type, layers[i], false);
        for (int i = 0; i < by_size(3, 14); i++)
            CASE ("%s random %d", berth_type_name(type), i)
                check(type, draw_layer(), true);
    }
}

void family_convolution(void)
{
    check_layers(convolutions, COUNT(convolutions), draw_convolution, check_convolution);
}

void family_pooling(void)
{
    check_layers(poolings, COUNT(poolings), draw_pooling, check_pooling);
}
