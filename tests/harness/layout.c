/* Guard zones: tensors as views inside larger ones. Where each element lies is worked out here, and not asked. */
#include "array.h"

#include <math.h>
#include <string.h>

enum {
    GUARD = 256,   /* elements on each side */
    ALIGNMENT = 16 /* elements */
};

static const struct layout_facts {
    const char *name;
    int shift;
    int swapped; /* the axis that changes places with the last, plus 1; or BERTH_COLUMNS; or 0 */
    int step;    /* along the first and last axes in memory */
    int padding; /* after each row in memory */
    bool pitched;
} layouts[LAYOUT_COUNT] = {
    [LAYOUT_PLAIN] = {"plain", .step = 1},
    [LAYOUT_DENSE] = {"dense", .step = 1},
    [LAYOUT_MISALIGNED] = {"misaligned", .step = 1, .shift = 1},
    [LAYOUT_PITCHED] = {"pitched", .step = 1, .pitched = true},
    [LAYOUT_PADDED] = {"padded", .step = 1, .padding = 3},
    [LAYOUT_TRANSPOSED] = {"transposed", .step = 1, .swapped = BERTH_COLUMNS},
    [LAYOUT_PITCHED_COLUMNS] = {"pitched columns", .step = 1, .swapped = BERTH_COLUMNS, .pitched = true},
    [LAYOUT_PERMUTED] = {"permuted", .step = 1, .swapped = 1, .shift = 3},
    [LAYOUT_STEPPED] = {"stepped", .step = 2},
    [LAYOUT_REVERSED] = {"reversed", .step = -1},
};

/* A layout, for one shape. */
struct plan {
    berth_shape shape, room; /* the view's and what it is cut from, with their axes as they lie in memory */
    int64_t steps[BERTH_MAX_RANK];
    int64_t first, guard;
    int swapped;
};

const char *layout_name(enum layout layout)
{
    return layouts[layout].name;
}

static struct plan plan_for(berth_shape shape, enum layout layout)
{
    const struct layout_facts *facts = &layouts[layout];
    int last = shape.rank - 1;
    struct plan plan = {.shape = shape, .guard = layout == LAYOUT_PLAIN ? 0 : GUARD, .swapped = last};
    plan.first = plan.guard + facts->shift;
    if (facts->swapped && shape.rank > 1) {
        plan.swapped = facts->swapped == BERTH_COLUMNS ? last - 1 : facts->swapped - 1;
        plan.shape.lengths[last] = shape.lengths[plan.swapped];
        plan.shape.lengths[plan.swapped] = shape.lengths[last];
    }
    plan.room = plan.shape;
    for (int axis = 0; axis <= last; axis++) {
        int64_t *length = &plan.room.lengths[axis];
        plan.steps[axis] = (axis == 0 || axis == last) && *length > 0 ? facts->step : 1;
        *length *= plan.steps[axis] > 0 ? plan.steps[axis] : 1;
        if (axis == last)
            *length += facts->pitched ? ALIGNMENT - *length % ALIGNMENT : facts->padding;
    }
    return plan;
}

static void find_places(const struct plan *plan, berth_shape shape, int64_t *places)
{
    int64_t strides[BERTH_MAX_RANK] = {0}, indices[BERTH_MAX_RANK] = {0}, place = plan->first;
    int last = shape.rank - 1;
    for (int axis = 0; axis <= last; axis++) {
        int stored = axis == last ? plan->swapped : axis == plan->swapped ? last : axis;
        strides[axis] = shape_around(plan->room, stored).after * plan->steps[stored];
        if (strides[axis] < 0)
            place -= strides[axis] * (shape.lengths[axis] - 1);
    }
    for (int64_t i = 0, count = shape_count(shape); i < count; i++) {
        places[i] = place;
        for (int axis = last; axis >= 0; axis--) {
            place += strides[axis];
            if (++indices[axis] < shape.lengths[axis])
                break;
            place -= strides[axis] * indices[axis];
            indices[axis] = 0;
        }
    }
}

static berth_tensor cut_view(const struct plan *plan, berth_tensor whole)
{
    berth_tensor view =
        berth_reshape(berth_slice(whole, 0, plan->first, plan->first + shape_count(plan->room)), plan->room);
    for (int axis = 0; axis < plan->room.rank; axis++) {
        int64_t length = plan->shape.lengths[axis], step = plan->steps[axis];
        if (step < 0)
            view = berth_slice_step(view, axis, length - 1, -1, step);
        else if (length != plan->room.lengths[axis])
            view = berth_slice_step(view, axis, 0, length * step, step);
    }
    return plan->swapped == plan->room.rank - 1 ? view : berth_swap_axes(view, plan->swapped, -1);
}

/* An input's guards spoil any result that they reach. A target's differ from them, so that a stray copy shows too. */
static void fill_guards(struct guarded *guarded, bool target)
{
    const struct type_facts *facts = &type_facts[guarded->type];
    size_t size = berth_type_size(guarded->type);
    uint64_t poisons[2];
    number_store(guarded->type, &poisons[0], 0, is_float(guarded->type) ? NAN : facts->most);
    number_store(guarded->type, &poisons[1], 0,
                 is_float(guarded->type) ? NAN
                 : facts->least          ? facts->least / 2
                                         : facts->most);
    for (int64_t i = 0; i < guarded->whole_count; i++) {
        uint64_t word = !target ? poisons[i % 2]
                        : guarded->type == BERTH_BOOL
                            ? splitmix(0, (uint64_t)i) & 1
                            : (splitmix(0, (uint64_t)i) & 0x0F0F0F0F0F0F0F0FU) | 0x5050505050505050U;
        memcpy(guarded->bytes + (size_t)i * size, &word, size);
    }
}

static struct guarded *lay_out(berth_type type, berth_shape shape, enum layout layout, const real *contents,
                               bool target)
{
    struct plan plan = plan_for(shape, layout);
    struct guarded *guarded = case_memory(1, sizeof(*guarded));
    guarded->type = type;
    guarded->count = shape_count(shape);
    guarded->whole_count = plan.first + shape_count(plan.room) + plan.guard;
    guarded->places = case_memory(guarded->count, sizeof(int64_t));
    guarded->bytes = case_memory(guarded->whole_count, berth_type_size(type));
    find_places(&plan, shape, guarded->places);
    fill_guards(guarded, target);
    for (int64_t i = 0; contents && i < guarded->count; i++)
        number_store(type, guarded->bytes, guarded->places[i], contents[i]);
    guarded->whole =
        berth_from(type, layout == LAYOUT_PLAIN ? shape : BERTH_SHAPE(guarded->whole_count), guarded->bytes);
    guarded->view = layout == LAYOUT_PLAIN ? guarded->whole : cut_view(&plan, guarded->whole);
    return guarded;
}

struct array *array_place(struct array *x, enum layout layout)
{
    x->layout = layout;
    x->tensor = lay_out(x->type, x->shape, layout, x->values, false)->view;
    return x;
}

struct guarded *guarded_new(berth_type type, berth_shape shape, enum layout layout, const real *contents)
{
    return lay_out(type, shape, layout, contents, true);
}

real *guarded_read(const struct guarded *guarded, const char *what)
{
    size_t size = berth_type_size(guarded->type);
    unsigned char *bytes = case_memory(guarded->whole_count, size);
    if (!case_succeeds(berth_read(guarded->whole, guarded->type, bytes, guarded->whole_count), what))
        return NULL;
    real *values = case_memory(guarded->count, sizeof(real));
    for (int64_t i = 0; i < guarded->count; i++) {
        size_t offset = (size_t)guarded->places[i] * size;
        values[i] = number_load(guarded->type, bytes, guarded->places[i]);
        memcpy(bytes + offset, guarded->bytes + offset, size);
    }
    for (size_t offset = 0; offset < (size_t)guarded->whole_count * size; offset++) {
        if (bytes[offset] == guarded->bytes[offset])
            continue;
        int64_t place = (int64_t)(offset / size);
        case_fail("%s wrote %.10Lg in a guard, %lld elements from the view's first", what,
                  number_load(guarded->type, bytes, place),
                  (long long)(place - (guarded->count ? guarded->places[0] : 0)));
        return NULL;
    }
    return values;
}
