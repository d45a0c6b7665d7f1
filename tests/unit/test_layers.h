/* Runs one layer through the device seam, with scratch memory of a given room, and compares it with plain sums.
 *
 * An operand repeats a block of random numbers, so it can be of any size. A large result is checked by samples.
 */
#ifndef BERTH_TESTS_UNIT_TEST_LAYERS_H
#define BERTH_TESTS_UNIT_TEST_LAYERS_H

#include "runtime/layers/convolve.h"
#include "support/elements.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PERIOD = 8191,
    GUARD = 256,
    POISON = 0xFF, /* NaN in every type */
    MOST_CHECKED = 20000,
    SAMPLES = 200,
};

enum job {
    JOB_MAXIMUM = CONVOLUTION_FILTER_GRADIENT + 1,
    JOB_MAXIMUM_GRADIENT,
    JOB_MEAN,
    JOB_MEAN_GRADIENT,
    JOB_COUNT,
};

enum role {
    IMAGES,
    FILTERS,
    OUTPUT,
    RESULT,
};

/* A 0 means 1, except as padding. Pooling takes no notice of `outputs` and `groups`. */
struct shape {
    int64_t count, channels, outputs, image[2], extent[2], stride[2], padding[2], dilation[2], groups;
};

struct trial {
    struct scratch scratch;
    struct device *device;
    struct shape shape;
    int job;
    berth_type type;
    size_t room, skew; /* `skew` elements take the tensors off their alignment */
    bool odd_values;   /* few values, so that they tie, with NaN and infinities among them */
    bool refuses;      /* the scratch memory has less than its room says */

    struct geometry geometry;
    int64_t sizes[RESULT + 1];
    char *memory[RESULT + 1], *at[RESULT + 1];
    double values[RESULT][PERIOD];
    struct {
        char *memory;
        size_t size;
    } taken[8];
    size_t taken_count, used, peak;
    double worst; /* error, beyond the last rounding, in roundings of the sum of the terms' sizes */
    char fault[256];
};

#define FAULT(trial, ...) (snprintf((trial)->fault, sizeof((trial)->fault), __VA_ARGS__), false)

static inline bool fetch(const struct trial *trial, void *to, const void *from, size_t size)
{
    return trial->device->backend->copy(trial->device, to, from, size) == BERTH_OK &&
           device_wait(trial->device) == BERTH_OK;
}

static inline char *new_guarded(const struct trial *trial, size_t size)
{
    struct device *device = trial->device;
    void *memory = NULL;
    if (device->backend->allocate(device, MEMORY_DEVICE, size + 2 * GUARD, &memory) != BERTH_OK ||
        device->backend->fill(device, memory, POISON, size + 2 * GUARD) != BERTH_OK)
        abort();
    return memory;
}

static inline void free_guarded(struct trial *trial, char *memory, size_t size)
{
    unsigned char guards[2 * GUARD] = {0};
    fetch(trial, guards, memory, GUARD);
    fetch(trial, guards + GUARD, memory + GUARD + size, GUARD);
    for (size_t i = 0; i < sizeof(guards); i++)
        if (guards[i] != POISON && !*trial->fault)
            (void)FAULT(trial, "guard byte %zu of a block of %zu changed", i, size);
    trial->device->backend->release(trial->device, MEMORY_DEVICE, memory);
}

static inline size_t trial_room(struct scratch *scratch)
{
    return ((struct trial *)scratch)->room - ((struct trial *)scratch)->used;
}

/* Only the layer's own memory is counted: a product may take some whatever the room. */
static inline berth_status trial_take(struct scratch *scratch, size_t size, void **address)
{
    struct trial *trial = (struct trial *)scratch;
    if (trial->refuses) {
        trial->refuses = false;
        return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "no scratch memory");
    }
    trial->taken[trial->taken_count].size = size;
    *address = (trial->taken[trial->taken_count].memory = new_guarded(trial, size)) + GUARD;
    if (!trial->taken_count++)
        trial->used = (size_t)least((int64_t)size, (int64_t)trial->room);
    trial->peak = trial->taken_count == 1 && size > trial->peak ? size : trial->peak;
    return BERTH_OK;
}

static inline void trial_give(struct scratch *scratch, void *address)
{
    struct trial *trial = (struct trial *)scratch;
    for (size_t i = 0; i < trial->taken_count; i++)
        if (trial->taken[i].memory + GUARD == address) {
            free_guarded(trial, trial->taken[i].memory, trial->taken[i].size);
            trial->taken[i] = trial->taken[--trial->taken_count];
        }
    if (!trial->taken_count)
        trial->used = 0;
}

static inline void fill_operand(struct trial *trial, enum role role)
{
    static const double odd[] = {NAN, INFINITY, 0, -0.0, 1, 1, -1, -1};
    static double block[PERIOD];
    int64_t size = trial->sizes[role], done = least(size, PERIOD);
    for (int64_t i = 0; i < done; i++) {
        uint64_t word = random_word(role, (uint64_t)i), kind = word % (trial->job >= JOB_MAXIMUM ? 24 : 400);
        double value = 2 * random_fraction(word, BERTH_F64) - 1;
        if (trial->odd_values && trial->job < JOB_MAXIMUM)
            value = kind < 8 ? odd[kind] : value;
        else if (trial->odd_values && role == IMAGES)
            value = kind < 8 ? odd[kind] : -INFINITY;
        set_element(block, trial->type, i, value);
        trial->values[role][i] = real_element(block, trial->type, i);
    }
    fetch(trial, trial->at[role], block, done * type_size(trial->type));
    for (; done < size; done *= 2)
        fetch(trial, element_at(trial->at[role], trial->type, done), trial->at[role],
              least(done, size - done) * type_size(trial->type));
}

static inline size_t block_size(const struct trial *trial, int role)
{
    return (trial->sizes[role] + trial->skew) * type_size(trial->type);
}

static inline void trial_begin(struct trial *trial)
{
    static const enum role made[] = {OUTPUT, IMAGES, FILTERS, OUTPUT, IMAGES, OUTPUT, IMAGES};
    struct shape *shape = &trial->shape;
    struct geometry *geometry = &trial->geometry;
    shape->groups = trial->job >= JOB_MAXIMUM ? shape->channels : greatest(shape->groups, 1);
    shape->outputs = trial->job >= JOB_MAXIMUM ? shape->channels : shape->outputs;
    *geometry = (struct geometry){shape->count, shape->channels};
    for (int axis = 0; axis < 2; axis++) {
        geometry->image[axis] = shape->image[axis];
        geometry->extent[axis] = shape->extent[axis];
        geometry->padding[axis] = shape->padding[axis];
        geometry->stride[axis] = greatest(shape->stride[axis], 1);
        geometry->dilation[axis] = greatest(shape->dilation[axis], 1);
        int64_t span = geometry->dilation[axis] * (shape->extent[axis] - 1) + 1;
        geometry->output[axis] = (shape->image[axis] + 2 * shape->padding[axis] - span) / geometry->stride[axis] + 1;
    }
    trial->sizes[IMAGES] = shape->count * shape->channels * area(shape->image);
    trial->sizes[FILTERS] = shape->outputs * shape->channels / shape->groups * area(shape->extent);
    trial->sizes[OUTPUT] = shape->count * shape->outputs * area(geometry->output);
    trial->sizes[RESULT] = trial->sizes[made[trial->job]];
    trial->scratch = (struct scratch){trial_take, trial_give, trial_room};
    trial->device->scratch = &trial->scratch;
    for (int role = IMAGES; role <= RESULT; role++) {
        trial->memory[role] = new_guarded(trial, block_size(trial, role));
        trial->at[role] = trial->memory[role] + GUARD + trial->skew * type_size(trial->type);
        if (role != RESULT)
            fill_operand(trial, role);
    }
}

static inline berth_status trial_run(const struct trial *trial)
{
    struct device *device = trial->device;
    char *const *at = trial->at;
    int job = trial->job;
    if (job >= JOB_MAXIMUM) {
        const void *gradient = job == JOB_MAXIMUM_GRADIENT || job == JOB_MEAN_GRADIENT ? at[OUTPUT] : NULL;
        struct pooling work = {job < JOB_MEAN, trial->type, trial->geometry, at[IMAGES], gradient, at[RESULT]};
        return device->backend->pool(device, &work);
    }
    struct convolution work = {
        job,
        trial->type,
        trial->geometry,
        trial->shape.outputs,
        trial->shape.groups,
        .images = at[job == CONVOLUTION_IMAGE_GRADIENT ? RESULT : IMAGES],
        .filters = at[job == CONVOLUTION_FILTER_GRADIENT ? RESULT : FILTERS],
        .output = at[job == CONVOLUTION_FORWARD ? RESULT : OUTPUT],
    };
    return device->backend->convolve(device, &work);
}

struct sum {
    long double value, size;
};

static inline void add_term(struct sum *sum, long double term)
{
    sum->value += term;
    sum->size += fabsl(term);
}

static inline long double value_at(const struct trial *trial, enum role role, int64_t index)
{
    return index < 0 ? 0 : trial->values[role][index % PERIOD];
}

/* The element of the images that a tap sees at a place of a plane, or -1. */
static inline int64_t seen_by(const struct geometry *g, int64_t plane, int64_t place, int64_t tap)
{
    int64_t y = place / g->output[1] * g->stride[0] - g->padding[0] + tap / g->extent[1] * g->dilation[0];
    int64_t x = place % g->output[1] * g->stride[1] - g->padding[1] + tap % g->extent[1] * g->dilation[1];
    return y < 0 || x < 0 || y >= g->image[0] || x >= g->image[1] ? -1 : (plane * g->image[0] + y) * g->image[1] + x;
}

/* The place at which a tap sees a pixel, or -1. */
static inline int64_t seen_from(const struct geometry *g, int64_t pixel, int64_t tap)
{
    int64_t y = (pixel / g->image[1] + g->padding[0] - tap / g->extent[1] * g->dilation[0]) / g->stride[0];
    int64_t x = (pixel % g->image[1] + g->padding[1] - tap % g->extent[1] * g->dilation[1]) / g->stride[1];
    bool exists = y >= 0 && x >= 0 && y < g->output[0] && x < g->output[1];
    return exists && seen_by(g, 0, y * g->output[1] + x, tap) == pixel ? y * g->output[1] + x : -1;
}

static inline struct sum expect_convolution(const struct trial *trial, int64_t index)
{
    const struct geometry *g = &trial->geometry;
    int64_t taps = area(g->extent), places = area(g->output), pixels = area(g->image), all = trial->shape.outputs;
    int64_t channels = g->channels / trial->shape.groups, outputs = all / trial->shape.groups;
    struct sum sum = {0};
    for (int64_t i = 0; trial->job == CONVOLUTION_FORWARD && i < channels * taps; i++) {
        int64_t output = index / places % all;
        int64_t plane = index / places / all * g->channels + output / outputs * channels + i / taps;
        add_term(&sum, value_at(trial, IMAGES, seen_by(g, plane, index % places, i % taps)) *
                           value_at(trial, FILTERS, output * channels * taps + i));
    }
    for (int64_t i = 0; trial->job == CONVOLUTION_IMAGE_GRADIENT && i < outputs * taps; i++) {
        int64_t channel = index / pixels % g->channels, output = channel / channels * outputs + i / taps;
        int64_t place = seen_from(g, index % pixels, i % taps);
        if (place >= 0)
            add_term(&sum, value_at(trial, OUTPUT, (index / pixels / g->channels * all + output) * places + place) *
                               value_at(trial, FILTERS, (output * channels + channel % channels) * taps + i % taps));
    }
    for (int64_t i = 0; trial->job == CONVOLUTION_FILTER_GRADIENT && i < g->count * places; i++) {
        int64_t output = index / taps / channels;
        int64_t plane = i / places * g->channels + output / outputs * channels + index / taps % channels;
        add_term(&sum, value_at(trial, IMAGES, seen_by(g, plane, i % places, index % taps)) *
                           value_at(trial, OUTPUT, (i / places * all + output) * places + i % places));
    }
    return sum;
}

struct window {
    struct sum sum;
    int64_t count, largest;
};

static inline struct window search_window(const struct trial *trial, int64_t plane, int64_t place)
{
    struct window window = {0};
    for (int64_t tap = 0; tap < area(trial->geometry.extent); tap++) {
        int64_t seen = seen_by(&trial->geometry, plane, place, tap);
        long double value = value_at(trial, IMAGES, seen), best = value_at(trial, IMAGES, window.largest);
        if (seen >= 0 && (!window.count++ || value > best || (isnan(value) && !isnan(best))))
            window.largest = seen;
        add_term(&window.sum, value);
    }
    return window;
}

static inline struct sum expect_pooling(const struct trial *trial, int64_t index)
{
    const struct geometry *g = &trial->geometry;
    int64_t places = area(g->output), pixels = area(g->image);
    if (trial->job == JOB_MAXIMUM || trial->job == JOB_MEAN) {
        struct window window = search_window(trial, index / places, index % places);
        return trial->job == JOB_MAXIMUM
                   ? (struct sum){value_at(trial, IMAGES, window.largest)}
                   : (struct sum){window.sum.value / window.count, window.sum.size / window.count};
    }
    struct sum sum = {0};
    for (int64_t tap = 0; tap < area(g->extent); tap++) {
        int64_t place = seen_from(g, index % pixels, tap);
        if (place < 0)
            continue;
        struct window window = search_window(trial, index / pixels, place);
        long double gradient = value_at(trial, OUTPUT, index / pixels * places + place);
        add_term(&sum, trial->job == JOB_MEAN_GRADIENT ? gradient / window.count
                       : window.largest == index       ? gradient
                                                       : 0);
    }
    return sum;
}

/* A result may be off by its one rounding, and by a few roundings of the working type. */
static inline void judge(struct trial *trial, int64_t index, double got)
{
    struct sum sum = trial->job >= JOB_MAXIMUM ? expect_pooling(trial, index) : expect_convolution(trial, index);
    if (got == sum.value || (isnan(got) && isnan(sum.value)))
        return;
    long double rounding = fmaxl(ldexpl(fabs(got), -random_bits(trial->type)), trial->type == BERTH_F16 ? 0x1p-25 : 0);
    double error =
        (double)((fabsl(got - sum.value) - rounding) / ldexpl(sum.size, -random_bits(type_working(trial->type))));
    trial->worst = fmax(trial->worst, error);
    if ((!(error <= 8) || trial->job == JOB_MAXIMUM) && !*trial->fault)
        (void)FAULT(trial, "element %lld is %.17g, not %.17Lg", (long long)index, got, sum.value);
}

static inline void trial_check(struct trial *trial, int64_t samples)
{
    static double block[MOST_CHECKED];
    int64_t size = trial->sizes[RESULT];
    bool whole = size <= MOST_CHECKED && !samples;
    for (int64_t i = 0; i < (whole ? 1 : samples ? samples : SAMPLES); i++) {
        int64_t first = i == 0 ? 0 : i == 1 ? size - 1 : (int64_t)(random_word(RESULT, (uint64_t)i) % (uint64_t)size);
        int64_t count = whole ? size : 1;
        if (!fetch(trial, block, element_at(trial->at[RESULT], trial->type, first), count * type_size(trial->type)))
            (void)FAULT(trial, "%s", berth_last_error());
        for (int64_t j = 0; j < count; j++)
            judge(trial, first + j, real_element(block, trial->type, j));
    }
}

static inline bool trial_end(struct trial *trial)
{
    for (int role = IMAGES; role <= RESULT; role++)
        free_guarded(trial, trial->memory[role], block_size(trial, role));
    trial->device->scratch = NULL;
    return trial->taken_count ? FAULT(trial, "scratch memory was kept") : !*trial->fault;
}

/* Where it is false, `fault` says why. */
static inline bool trial_passes(struct trial *trial)
{
    trial_begin(trial);
    if (trial_run(trial) == BERTH_OK)
        trial_check(trial, 0);
    else
        (void)FAULT(trial, "%s", berth_last_error());
    return trial_end(trial);
}

#endif
