/* Cuts a convolution into pieces that fit in scratch memory, and makes each a product. */
#include "runtime/layers/convolve.h"

#include "runtime/product.h"
#include "runtime/program.h"

enum {
    ALIGNMENT = 256,
    TILE = 64,
    FEWEST_PLACES = 32, /* smaller pieces than this lose to the direct way */
    SHORTEST_SLAB = 128,
    LONGEST_SLAB = 8192, /* which also keeps a long sum's error down */
};

/* Scratch memory holds the columns of the images, those of the output, and then the parts of a filter gradient. */
struct plan {
    struct device *device;
    const struct convolver *convolver;
    const struct convolution *work;
    berth_type working;
    int64_t places, lines, group_lines, group_outputs;
    struct geometry flat; /* of the output, as images under a window of one tap */
    int64_t room;

    int64_t slabs, length; /* of the largest piece */
    int64_t sizes[3];
    void *image_columns, *output_columns, *parts;
};

static int64_t round_down(int64_t value, int64_t step)
{
    return value / step * step;
}

static int64_t bytes(berth_type type, int64_t count)
{
    return count * (int64_t)type_size(type);
}

berth_status layers_try_scratch(struct device *device, size_t size, void **address)
{
    berth_status status = size > device->scratch->room(device->scratch)
                              ? BERTH_ERROR_OUT_OF_MEMORY
                              : device->scratch->take(device->scratch, size, address);
    if (status != BERTH_OK)
        *address = NULL;
    return status == BERTH_ERROR_OUT_OF_MEMORY ? BERTH_OK : status;
}

berth_status layers_add_parts(struct device *device, const void *parts, int64_t count, int64_t size, berth_type type,
                              void *sum)
{
    uint8_t working = (uint8_t)type_working(type);
    struct fused fused = {
        .program = {.outer_rank = 1, .inner_rank = 1, .operand_count = 2, .step_count = type == working ? 2 : 3},
        .lengths = {size, count},
        .operands = {{sum, {1, 0}}, {(void *)parts, {1, size}}},
    };
    fused.program.steps[0] = (struct step){OP_LOAD, working, .slot = 1};
    fused.program.steps[1] = (struct step){OP_SUM, working, .per_row = 1, .stage = 1};
    if (type != working)
        fused.program.steps[2] = (struct step){OP_CAST, (uint8_t)type, {1}, .per_row = 1, .stage = 1};
    return device->backend->fused(device, &fused);
}

/* How many places a piece can have, with `room` bytes in all, and how many it should. */
static int64_t places_that_fit(const struct plan *plan, int64_t room, int64_t place_bytes)
{
    int64_t best = greatest((int64_t)plan->convolver->piece_bytes / place_bytes, plan->convolver->piece_places);
    return round_down(least(best, room / place_bytes), LINE_STEP);
}

/* Pieces of about one size, so that the last is not a sliver. */
static int64_t even_share(int64_t total, int64_t most, int64_t step)
{
    return rounded_up(divide_up(total, divide_up(total, most)), step);
}

static struct columns columns_of(berth_type type, void *address, struct run places)
{
    return (struct columns){type, address, places, 1, rounded_up(places.count, LINE_STEP)};
}

static struct matrix filters_of(const struct plan *plan, bool transposed)
{
    return (struct matrix){plan->work->filters, transposed, plan->group_lines, plan->group_outputs * plan->group_lines};
}

static struct matrix groups_of(const struct columns *columns, int64_t group_lines, bool transposed)
{
    return (struct matrix){columns->address, transposed, columns->length, group_lines * columns->length};
}

static bool plan_forward(struct plan *plan)
{
    const struct convolution *work = plan->work;
    int64_t most = places_that_fit(plan, plan->room, bytes(work->type, plan->lines + work->outputs));
    if (most < least(FEWEST_PLACES, plan->places))
        return false;
    plan->length = even_share(plan->places, most, LINE_STEP);
    plan->sizes[0] = bytes(work->type, plan->lines * plan->length);
    plan->sizes[1] = bytes(work->type, work->outputs * plan->length);
    return true;
}

static berth_status run_forward(const struct plan *plan)
{
    const struct convolution *work = plan->work;
    for (int64_t first = 0; first < plan->places; first += plan->length) {
        struct run places = {first, least(plan->length, plan->places - first)};
        struct columns seen = columns_of(work->type, plan->image_columns, places);
        struct columns made = columns_of(work->type, plan->output_columns, places);
        struct product product = {
            work->type,
            .batches = work->groups,
            .rows = plan->group_outputs,
            .inner = plan->group_lines,
            .columns = seen.length,
            .a = filters_of(plan, false),
            .b = groups_of(&seen, plan->group_lines, false),
            .c = groups_of(&made, plan->group_outputs, false),
        };
        TRY(plan->convolver->unfold(plan->device, &work->geometry, work->images, &seen));
        TRY(plan->device->backend->product(plan->device, &product));
        TRY(plan->convolver->fold(plan->device, &plan->flat, &made, work->type, work->output, places));
    }
    return BERTH_OK;
}

/* A piece of the image gradient is whole rows of pixels, with every row of places that reaches them. So nothing is
 * carried from piece to piece, and the places at a border are worked on twice. */
static bool plan_image_gradient(struct plan *plan)
{
    const struct convolution *work = plan->work;
    const struct geometry *geometry = &work->geometry;
    int64_t place_bytes = bytes(plan->working, plan->lines) + bytes(work->type, work->outputs);
    int64_t reach = geometry->dilation[0] * (geometry->extent[0] - 1) / geometry->stride[0] + 1;
    int64_t rows = geometry->count * geometry->output[0], width = geometry->output[1];
    int64_t fit = round_down(plan->room / place_bytes, LINE_STEP) / width;
    if (fit < least(reach, geometry->output[0]) || fit * width < least(FEWEST_PLACES, plan->places))
        return false;
    int64_t best = greatest(places_that_fit(plan, plan->room, place_bytes) / width, 4 * reach);
    plan->length = rounded_up(least(rows, least(fit, best)) * width, LINE_STEP);
    plan->sizes[0] = bytes(plan->working, plan->lines * plan->length);
    plan->sizes[1] = bytes(work->type, work->outputs * plan->length);
    return true;
}

/* The rows of pixels from `row` on that `most` rows of places can finish, and those places. */
static struct run next_rows(const struct geometry *geometry, int64_t row, int64_t most, struct run *places)
{
    int64_t height = geometry->image[0], outputs = geometry->output[0], stride = geometry->stride[0];
    int64_t above = row % height + geometry->padding[0] - geometry->dilation[0] * (geometry->extent[0] - 1);
    int64_t first = row / height * outputs + least(divide_up(greatest(above, 0), stride), outputs - 1);
    int64_t end = least(first + most, geometry->count * outputs);
    /* Whole images share no places. */
    if (round_down(end, outputs) > first)
        end = round_down(end, outputs);
    int64_t finished = least(greatest(end % outputs * stride - geometry->padding[0], 0), height);
    *places = (struct run){first * geometry->output[1], (end - first) * geometry->output[1]};
    return (struct run){row, end / outputs * height + finished - row};
}

static berth_status run_image_gradient(const struct plan *plan)
{
    const struct convolution *work = plan->work;
    const struct geometry *geometry = &work->geometry;
    for (int64_t row = 0; row < geometry->count * geometry->image[0];) {
        struct run places;
        struct run rows = next_rows(geometry, row, plan->length / geometry->output[1], &places);
        struct run pixels = {rows.first * geometry->image[1], rows.count * geometry->image[1]};
        struct columns given = columns_of(work->type, plan->output_columns, places);
        struct columns made = columns_of(plan->working, plan->image_columns, places);
        struct product product = {
            work->type,
            .batches = work->groups,
            .rows = plan->group_lines,
            .inner = plan->group_outputs,
            .columns = given.length,
            .a = filters_of(plan, true),
            .b = groups_of(&given, plan->group_outputs, false),
            .c = groups_of(&made, plan->group_lines, false),
            .wide = type_is_half(work->type),
        };
        TRY(plan->convolver->unfold(plan->device, &plan->flat, work->output, &given));
        TRY(plan->device->backend->product(plan->device, &product));
        TRY(plan->convolver->fold(plan->device, geometry, &made, work->type, work->images, pixels));
        row += rows.count;
    }
    return BERTH_OK;
}

/* A filter gradient has few results, each a long sum. Each slab gives a part of them, so that the slabs can be worked
 * on side by side. Before the slabs' parts lies the sum of the earlier pieces, and after them its next value. */
static bool plan_filter_gradient(struct plan *plan)
{
    const struct convolution *work = plan->work;
    int64_t part_bytes = bytes(plan->working, work->outputs * plan->group_lines);
    int64_t place_bytes = bytes(work->type, plan->lines + work->outputs);
    int64_t parts_fit = plan->room / part_bytes - 2;
    if (parts_fit < 1)
        return false;
    int64_t tiles = work->groups * divide_up(plan->group_outputs, TILE) * divide_up(plan->group_lines, TILE);
    int64_t most = places_that_fit(plan, plan->room - 3 * part_bytes, place_bytes);
    if (most < least(FEWEST_PLACES, plan->places))
        return false;
    int64_t piece = even_share(plan->places, most, LINE_STEP);
    int64_t slabs = greatest(divide_up(plan->convolver->tiles_wanted, tiles), divide_up(piece, LONGEST_SLAB));
    plan->slabs = greatest(least(least(slabs, piece / SHORTEST_SLAB), divide_up(parts_fit, 2)), 1);
    int64_t longest = round_down((plan->room - (plan->slabs + 2) * part_bytes) / place_bytes / plan->slabs, LINE_STEP);
    plan->length = least(rounded_up(divide_up(piece, plan->slabs), LINE_STEP), longest);
    plan->sizes[0] = bytes(work->type, plan->slabs * plan->lines * plan->length);
    plan->sizes[1] = bytes(work->type, plan->slabs * work->outputs * plan->length);
    plan->sizes[2] = (plan->slabs + 2) * part_bytes;
    return plan->length > 0;
}

static berth_status run_filter_gradient(const struct plan *plan)
{
    const struct convolution *work = plan->work;
    struct device *device = plan->device;
    int64_t size = work->outputs * plan->group_lines, piece = plan->slabs * plan->length;
    void *fresh = element_at(plan->parts, plan->working, size);
    void *next = element_at(fresh, plan->working, plan->slabs * size);
    for (int64_t first = 0; first < plan->places; first += piece) {
        struct run places = {first, least(piece, plan->places - first)};
        int64_t slabs = divide_up(places.count, plan->length);
        bool whole = places.count == plan->places && slabs == 1, last = first + piece >= plan->places;
        struct columns seen = {work->type, plan->image_columns, places, slabs, plan->length};
        struct columns given = {work->type, plan->output_columns, places, slabs, plan->length};
        struct product product = {
            work->type,
            .batches = slabs * work->groups,
            .rows = plan->group_outputs,
            .inner = plan->length,
            .columns = plan->group_lines,
            .a = groups_of(&given, plan->group_outputs, false),
            .b = groups_of(&seen, plan->group_lines, true),
            .c = filters_of(plan, false),
            .wide = !whole && type_is_half(work->type),
        };
        product.c.address = whole ? work->filters : fresh;
        TRY(plan->convolver->unfold(device, &work->geometry, work->images, &seen));
        TRY(plan->convolver->unfold(device, &plan->flat, work->output, &given));
        TRY(device->backend->product(device, &product));
        if (!whole)
            TRY(layers_add_parts(device, first ? plan->parts : fresh, slabs + (first > 0), size,
                                 last ? work->type : plan->working, last ? work->filters : next));
        if (!last)
            TRY(device->backend->copy(device, plan->parts, next, (size_t)bytes(plan->working, size)));
    }
    return BERTH_OK;
}

/* Under a window of one tap an image is its own columns. That pays where it is wide enough for a product of its own. */
static bool needs_no_columns(const struct convolution *work)
{
    const struct geometry *geometry = &work->geometry;
    int64_t pixels = area(geometry->image);
    return is_pointwise(geometry) && work->groups == 1 && work->pass != CONVOLUTION_FILTER_GRADIENT &&
           (geometry->count == 1 || (pixels >= 2 * TILE && pixels % LINE_STEP == 0));
}

static berth_status run_pointwise(const struct plan *plan)
{
    const struct convolution *work = plan->work;
    bool forward = work->pass == CONVOLUTION_FORWARD;
    int64_t pixels = area(work->geometry.image);
    struct matrix images = {work->images, false, pixels, plan->lines * pixels};
    struct matrix output = {work->output, false, pixels, work->outputs * pixels};
    struct product product = {
        work->type,
        .batches = work->geometry.count,
        .rows = forward ? work->outputs : plan->lines,
        .inner = forward ? plan->lines : work->outputs,
        .columns = pixels,
        .a = {work->filters, !forward, plan->lines, 0},
        .b = forward ? images : output,
        .c = forward ? output : images,
    };
    return plan->device->backend->product(plan->device, &product);
}

berth_status layers_convolve(struct device *device, const struct convolver *convolver, const struct convolution *work)
{
    static const struct {
        bool (*plan)(struct plan *plan);
        berth_status (*run)(const struct plan *plan);
    } passes[] = {
        [CONVOLUTION_FORWARD] = {plan_forward, run_forward},
        [CONVOLUTION_IMAGE_GRADIENT] = {plan_image_gradient, run_image_gradient},
        [CONVOLUTION_FILTER_GRADIENT] = {plan_filter_gradient, run_filter_gradient},
    };
    const struct geometry *geometry = &work->geometry;
    const int64_t *output = geometry->output;
    struct plan plan = {
        device,
        convolver,
        work,
        .working = type_working(work->type),
        .places = geometry->count * area(output),
        .lines = geometry->channels * area(geometry->extent),
        .group_lines = geometry->channels / work->groups * area(geometry->extent),
        .group_outputs = work->outputs / work->groups,
        .flat = {geometry->count,
                 work->outputs,
                 {output[0], output[1]},
                 {output[0], output[1]},
                 .extent = {1, 1},
                 .stride = {1, 1},
                 .dilation = {1, 1}},
    };
    if (plan.group_outputs <= convolver->few_outputs || plan.group_lines <= convolver->few_lines)
        return convolver->direct(device, work);
    if (needs_no_columns(work))
        return run_pointwise(&plan);

    /* The product may want some too. */
    plan.room = (int64_t)(device->scratch->room(device->scratch) / 2) - 2 * ALIGNMENT;
    void *memory = NULL;
    if (plan.room > 0 && passes[work->pass].plan(&plan)) {
        plan.sizes[0] = rounded_up(plan.sizes[0], ALIGNMENT);
        plan.sizes[1] = rounded_up(plan.sizes[1], ALIGNMENT);
        TRY(layers_try_scratch(device, (size_t)(plan.sizes[0] + plan.sizes[1] + plan.sizes[2]), &memory));
    }
    if (!memory)
        return convolver->direct(device, work);
    plan.image_columns = memory;
    plan.output_columns = (char *)memory + plan.sizes[0];
    plan.parts = (char *)plan.output_columns + plan.sizes[1];
    berth_status status = passes[work->pass].run(&plan);
    device->scratch->give(device->scratch, memory);
    return status;
}
