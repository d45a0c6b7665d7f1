/* Starts the layers' kernels, and writes their index arithmetic and their walks. */
#include "runtime/gpu/layers/window.h"

_Static_assert(sizeof(struct layer_form) == offsetof(struct layer_form, backward) + 1, "a variant has no padding");

enum {
    NARROW_LIMIT = 1 << 30, /* the sum of two such indices still fits in 31 bits */
    LARGEST_OFFSET = 1 << 20,
    BLOCKS_PER_PROCESSOR = 32,
    MOST_ROWS = 65535,
};

void layer_set_size(struct layer_launch *launch, enum size size, int64_t value)
{
    launch->arguments.sizes[size].value = value;
    if (value < 1 || value >= NARROW_LIMIT)
        return;
    /* Granlund and Montgomery, "Division by invariant integers using multiplication" (1994). */
    uint32_t shift = value == 1 ? 0 : 32 - (uint32_t)__builtin_clz((unsigned)value - 1);
    launch->arguments.sizes[size].shift = shift;
    launch->arguments.sizes[size].multiplier = (uint32_t)((((INT64_C(1) << shift) - value) << 32) / value + 1);
}

struct layer_launch layer_prepare(const struct geometry *geometry, berth_type type, int64_t reach)
{
    struct layer_launch launch = {.form = {.type = type, .block = 1}};
    int64_t plane = greatest(area(geometry->image), area(geometry->output));
    reach = greatest(reach, geometry->count * geometry->channels * plane);
    for (int axis = 0; axis < 2; axis++) {
        launch.form.extent[axis] = geometry->extent[axis];
        launch.form.stride[axis] = geometry->stride[axis];
        launch.form.padding[axis] = geometry->padding[axis];
        launch.form.dilation[axis] = geometry->dilation[axis];
        layer_set_size(&launch, SIZE_IMAGE_HEIGHT + axis, geometry->image[axis]);
        layer_set_size(&launch, SIZE_OUTPUT_HEIGHT + axis, geometry->output[axis]);
        reach = greatest(reach, geometry->image[axis] + 2 * geometry->padding[axis] + geometry->stride[axis]);
    }
    layer_set_size(&launch, SIZE_CHANNELS, geometry->channels);
    launch.form.wide = greatest(reach, area(geometry->extent)) >= NARROW_LIMIT;
    return launch;
}

berth_status layer_start(struct device *device, const char *name, void (*write_ptx)(struct ptx *ptx),
                         struct layer_launch *launch, int64_t items, int64_t rows)
{
    const struct gpu *gpu = device->state;
    struct kernel kernel = {
        .name = name,
        .arguments_size = sizeof(launch->arguments),
        .write_ptx = write_ptx,
        .variant = &launch->form,
        .variant_size = sizeof(launch->form),
        .target = ptx_best_target(device->sm, gpu->driver_version),
    };
    int64_t most = (int64_t)device->processors * BLOCKS_PER_PROCESSOR;
    int64_t across = least(divide_up(items, KERNEL_BLOCK_THREADS), most);
    /* Each block along y gets as many rows as the others, or one fewer. */
    int64_t down = divide_up(rows, divide_up(rows, least(most / across, MOST_ROWS)));
    layer_set_size(launch, SIZE_ITEMS, items);
    berth_grid grid = {.blocks = {(unsigned)across, (unsigned)down}, .threads = {KERNEL_BLOCK_THREADS}};
    return gpu_run(device, &kernel, grid, &launch->arguments);
}

int32_t layer_block(int64_t count, int64_t most)
{
    int32_t block = 1;
    while (2 * block <= most && count % (2 * block) == 0)
        block *= 2;
    return block;
}

static enum ptx_type index_type(const struct ptx *ptx)
{
    return form_of(ptx)->wide ? PTX_U64 : PTX_U32;
}

ptx_value index_number(struct ptx *ptx, int64_t value)
{
    return form_of(ptx)->wide ? ptx_u64((uint64_t)value) : ptx_u32((uint32_t)value);
}

#define SIZE_MEMBER(size, member) \
    (offsetof(struct layer_arguments, sizes[0].member) + (size) * sizeof(((struct layer_arguments *)0)->sizes[0]))

ptx_value index_size(struct ptx *ptx, enum size size)
{
    /* The low half of a number comes first. */
    return ptx_argument(ptx, index_type(ptx), SIZE_MEMBER(size, value));
}

/* These two work constants out, so that they can end up in addresses. */
ptx_value index_add(struct ptx *ptx, ptx_value a, ptx_value b)
{
    if (a.constant && b.constant)
        return index_number(ptx, (int64_t)(a.bits + b.bits));
    return b.constant && !b.bits ? a : ptx_apply(ptx, PTX_ADD, a, b);
}

ptx_value index_scale(struct ptx *ptx, ptx_value index, ptx_value factor, ptx_value addend)
{
    if (index.constant && factor.constant)
        return index_add(ptx, addend, index_number(ptx, (int64_t)(index.bits * factor.bits)));
    return ptx_multiply_add(ptx, index, factor, addend);
}

ptx_value index_take(struct ptx *ptx, ptx_value *index, enum size size)
{
    ptx_value whole = *index, divisor = index_size(ptx, size);
    if (form_of(ptx)->wide) {
        *index = ptx_apply(ptx, PTX_DIVIDE, whole, divisor);
    } else {
        ptx_value high =
            ptx_apply(ptx, PTX_MULTIPLY_HIGH, whole, ptx_argument(ptx, PTX_U32, SIZE_MEMBER(size, multiplier)));
        ptx_value shift = ptx_argument(ptx, PTX_U32, SIZE_MEMBER(size, shift));
        *index = ptx_apply(ptx, PTX_SHIFT_RIGHT, index_add(ptx, high, whole), shift);
    }
    return ptx_apply(ptx, PTX_SUBTRACT, whole, ptx_apply(ptx, PTX_MULTIPLY, *index, divisor));
}

void index_take_pair(struct ptx *ptx, ptx_value *index, enum size down, ptx_value pair[2])
{
    pair[1] = index_take(ptx, index, down + 1);
    pair[0] = index_take(ptx, index, down);
}

ptx_value index_of_plane(struct ptx *ptx, ptx_value plane, enum size down)
{
    ptx_value height = index_size(ptx, down);
    return ptx_apply(ptx, PTX_MULTIPLY, plane, ptx_apply(ptx, PTX_MULTIPLY, height, index_size(ptx, down + 1)));
}

static ptx_value position(struct ptx *ptx, enum ptx_position position, enum ptx_axis axis, int64_t factor)
{
    ptx_value value = ptx_convert(ptx, index_type(ptx), ptx_position_along(ptx, position, axis));
    return ptx_apply(ptx, PTX_MULTIPLY, value, index_number(ptx, factor));
}

struct ptx_loop index_begin_items(struct ptx *ptx)
{
    ptx_value first = position(ptx, PTX_BLOCK, PTX_X, KERNEL_BLOCK_THREADS);
    ptx_value step = position(ptx, PTX_BLOCK_COUNT, PTX_X, KERNEL_BLOCK_THREADS);
    first = index_add(ptx, first, position(ptx, PTX_THREAD, PTX_X, 1));
    return ptx_begin_loop(ptx, first, index_size(ptx, SIZE_ITEMS), step);
}

struct ptx_loop index_begin_rows(struct ptx *ptx, ptx_value end, int64_t step)
{
    ptx_value first = position(ptx, PTX_BLOCK, PTX_Y, step);
    return ptx_begin_loop(ptx, first, end, position(ptx, PTX_BLOCK_COUNT, PTX_Y, step));
}

ptx_address index_element(struct ptx *ptx, ptx_address array, ptx_value index, berth_type type)
{
    if (index.constant && index.bits < LARGEST_OFFSET)
        return ptx_offset(array, index.bits * type_size(type));
    /* A row that starts in the padding can have an index below 0. */
    return ptx_item(ptx, array, form_of(ptx)->wide ? index : ptx_reinterpret(ptx, PTX_S32, index), type_size(type));
}

ptx_value load_bits_if(struct ptx *ptx, ptx_value wanted, berth_type type, ptx_address address)
{
    enum ptx_type held = type_is_half(type) ? PTX_U16 : ptx_working_type(type);
    ptx_value value = ptx_variable(ptx, ptx_number(held, 0));
    ptx_instruction(ptx, "@%s ld.global%s.%s %s, [%s+%zu]", SPELL(wanted), ptx_target(ptx) ? ".nc" : "",
                    ptx_type_name(held), SPELL(value), SPELL(address.base), address.offset);
    return value;
}

ptx_value load_if(struct ptx *ptx, ptx_value wanted, berth_type type, ptx_address address)
{
    ptx_value bits = load_bits_if(ptx, wanted, type, address);
    return type_is_half(type) ? ptx_widen(ptx, type, bits) : bits;
}

struct walk walk_from(struct ptx *ptx, bool backward, const ptx_value from[2])
{
    const struct layer_form *form = form_of(ptx);
    struct walk walk = {ptx, backward, .from = {from[0], from[1]}};
    for (int axis = 0; axis < 2; axis++)
        walk.turns[axis] =
            divide_up(form->extent[axis], backward && form->dilation[axis] == 1 ? form->stride[axis] : 1);
    walk.unrolled = area(walk.turns) <= MOST_UNROLLED;
    return walk;
}

/* One axis of one turn. It leads to start + along. */
struct leg {
    ptx_value start, along, tap;
    ptx_value hits; /* a predicate, or a constant where nothing can go wrong but leaving the plane */
};

static struct leg leg_of(const struct walk *walk, int axis, ptx_value turn)
{
    struct ptx *ptx = walk->ptx;
    const struct layer_form *form = form_of(ptx);
    int64_t stride = form->stride[axis], dilation = form->dilation[axis], last = walk->turns[axis] - 1;
    ptx_value from = walk->from[axis], zero = index_number(ptx, 0), step = index_number(ptx, stride);
    ptx_value along = index_scale(ptx, turn, index_number(ptx, dilation), zero);
    if (!walk->backward)
        return (struct leg){index_scale(ptx, from, step, index_number(ptx, -form->padding[axis])), along, turn, zero};

    /* Later places see a pixel by earlier taps. */
    ptx_value back = index_scale(ptx, turn, index_number(ptx, -1), index_number(ptx, last));
    ptx_value padded = index_add(ptx, from, index_number(ptx, form->padding[axis]));
    if (stride == 1)
        return (struct leg){index_add(ptx, padded, index_number(ptx, -last * dilation)), along, back, zero};
    if (dilation == 1) {
        ptx_value tap = index_scale(ptx, back, step, ptx_apply(ptx, PTX_REMAINDER, padded, step));
        ptx_value start = index_add(ptx, ptx_apply(ptx, PTX_DIVIDE, padded, step), index_number(ptx, -last));
        return (struct leg){start, along, tap, ptx_apply(ptx, PTX_LESS, tap, index_number(ptx, form->extent[axis]))};
    }
    /* A distance below 0 is so large that even its quotient lies outside the plane. */
    ptx_value distance = index_scale(ptx, back, index_number(ptx, -dilation), padded);
    ptx_value hits = ptx_apply(ptx, PTX_EQUAL, ptx_apply(ptx, PTX_REMAINDER, distance, step), zero);
    return (struct leg){ptx_apply(ptx, PTX_DIVIDE, distance, step), zero, back, hits};
}

void walk_to(struct walk *walk, ptx_value down, ptx_value across)
{
    struct ptx *ptx = walk->ptx;
    enum size height = walk->backward ? SIZE_OUTPUT_HEIGHT : SIZE_IMAGE_HEIGHT;
    struct leg legs[2];
    walk->turn[0] = down;
    walk->turn[1] = across;
    for (int axis = 0; axis < 2; axis++) {
        struct leg leg = legs[axis] = leg_of(walk, axis, walk->turn[axis]);
        walk->to[axis] = index_add(ptx, leg.start, leg.along);
        ptx_value valid = ptx_apply(ptx, PTX_LESS, walk->to[axis], index_size(ptx, height + axis));
        if (!leg.hits.constant)
            valid = ptx_apply(ptx, PTX_AND, valid, leg.hits);
        walk->valid = axis ? ptx_apply(ptx, PTX_AND, walk->valid, valid) : valid;
    }
    walk->tap = index_scale(ptx, legs[0].tap, index_number(ptx, form_of(ptx)->extent[1]), legs[1].tap);
    walk->row_start = index_scale(ptx, walk->to[0], index_size(ptx, height + 1), legs[1].start);
    walk->along = legs[1].along;
}

void walk_to_tap(struct walk *walk, ptx_value tap)
{
    ptx_value width = index_number(walk->ptx, form_of(walk->ptx)->extent[1]);
    ptx_value down = ptx_apply(walk->ptx, PTX_DIVIDE, tap, width);
    walk_to(walk, down, ptx_apply(walk->ptx, PTX_REMAINDER, tap, width));
}

bool walk_on(struct walk *walk)
{
    struct ptx *ptx = walk->ptx;
    int64_t turn = walk->written++;
    if (walk->unrolled) {
        if (turn < area(walk->turns))
            walk_to(walk, index_number(ptx, turn / walk->turns[1]), index_number(ptx, turn % walk->turns[1]));
        return turn < area(walk->turns);
    }
    if (turn) {
        ptx_end_loop(ptx, walk->loops[1]);
        ptx_end_loop(ptx, walk->loops[0]);
        return false;
    }
    for (int axis = 0; axis < 2; axis++)
        walk->loops[axis] =
            ptx_begin_loop(ptx, index_number(ptx, 0), index_number(ptx, walk->turns[axis]), index_number(ptx, 1));
    walk_to(walk, walk->loops[0].index, walk->loops[1].index);
    return true;
}

ptx_address walk_address(const struct walk *walk, ptx_address array, ptx_value plane, berth_type type)
{
    ptx_address row = index_element(walk->ptx, array, index_add(walk->ptx, plane, walk->row_start), type);
    return index_element(walk->ptx, row, walk->along, type);
}
