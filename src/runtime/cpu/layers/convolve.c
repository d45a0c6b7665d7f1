/* The CPU's kernels for convolution. No two tasks share a result, so the threads' number does not change the bits. */
#include "runtime/cpu/cpu.h"
#include "runtime/cpu/layers/lines.h"

enum {
    TASK_SIZE = 8 * TILE_SIZE, /* places or pixels */
    OUTPUTS_AT_ONCE = 4,
    TAPS_AT_ONCE = 32,
};

struct folding {
    const struct geometry *geometry;
    const struct columns *columns;
    berth_type type;
    void *images;
    struct run pixels;
};

static struct run part_of(struct run whole, int64_t part)
{
    return (struct run){whole.first + part * TASK_SIZE, least(TASK_SIZE, whole.count - part * TASK_SIZE)};
}

static void *image_plane(const struct geometry *geometry, berth_type type, const void *images, int64_t image,
                         int64_t channel)
{
    return element_at(images, type, (image * geometry->channels + channel) * area(geometry->image));
}

static void *output_plane(const struct convolution *work, int64_t image, int64_t output)
{
    return element_at(work->output, work->type, (image * work->outputs + output) * area(work->geometry.output));
}

/* `channel` counts within the output's group. */
static void *filter_plane(const struct convolution *work, int64_t output, int64_t channel)
{
    int64_t channels = work->geometry.channels / work->groups;
    return element_at(work->filters, work->type, (output * channels + channel) * area(work->geometry.extent));
}

/* One line of one slab. */
static void unfold_task(void *user, size_t index, int thread)
{
    (void)thread;
    const struct folding *job = user;
    const struct geometry *geometry = job->geometry;
    const struct columns *columns = job->columns;
    int64_t taps = area(geometry->extent), lines = geometry->channels * taps, plane = area(geometry->output);
    int64_t slab = (int64_t)index / lines, channel = (int64_t)index % lines / taps;
    int64_t first = columns->places.first + slab * columns->length;
    int64_t count = least(columns->length, columns->places.count - slab * columns->length);
    struct tap tap = tap_of(geometry, (int64_t)index % taps);
    void *line = element_at(columns->address, job->type, (int64_t)index * columns->length);
    struct run places = {first % plane};
    for (int64_t done = 0, image = first / plane; done < count; done += places.count, places.first = 0, image++) {
        places.count = least(plane - places.first, count - done);
        take_line(geometry, &tap, job->type, image_plane(geometry, job->type, job->images, image, channel), places,
                  element_at(line, job->type, done));
    }
    memset(element_at(line, job->type, count), 0, (columns->length - count) * type_size(job->type));
}

static berth_status unfold(struct device *device, const struct geometry *geometry, const void *images,
                           const struct columns *columns)
{
    struct folding job = {geometry, columns, columns->type, (void *)images};
    cpu_parallel(device, columns->slabs * geometry->channels * area(geometry->extent), unfold_task, &job);
    return BERTH_OK;
}

/* One part of one channel. */
static void fold_task(void *user, size_t index, int thread)
{
    (void)thread;
    const struct folding *job = user;
    const struct geometry *geometry = job->geometry;
    const struct columns *columns = job->columns;
    int64_t taps = area(geometry->extent), channel = (int64_t)index % geometry->channels;
    struct run pixels = part_of(job->pixels, (int64_t)index / geometry->channels);
    for (struct tile tile; next_tile(geometry->image, &pixels, &tile);) {
        int64_t origin = channel * taps * columns->length + tile.image * area(geometry->output) - columns->places.first;
        void *plane = image_plane(geometry, job->type, job->images, tile.image, channel);
        void *to = element_at(plane, job->type, tile.run.first);
        if (is_pointwise(geometry) && columns->type == job->type) {
            memcpy(to, element_at(columns->address, job->type, origin + tile.run.first),
                   tile.run.count * type_size(job->type));
            continue;
        }
        union sums sums;
        clear_sums(job->type, &sums, tile.run.count);
        for (int64_t i = 0; i < taps; i++) {
            struct tap tap = tap_of(geometry, i);
            spread_line(geometry, &tap, columns->type, columns->address, origin + i * columns->length, 1, &tile, &sums);
        }
        store_sums(job->type, &sums, tile.run.count, to);
    }
}

static berth_status fold(struct device *device, const struct geometry *geometry, const struct columns *columns,
                         berth_type type, void *images, struct run pixels)
{
    struct folding job = {geometry, columns, type, images, pixels};
    cpu_parallel(device, divide_up(pixels.count, TASK_SIZE) * geometry->channels, fold_task, &job);
    return BERTH_OK;
}

static int64_t output_blocks(const struct convolution *work)
{
    return divide_up(work->outputs / work->groups, OUTPUTS_AT_ONCE);
}

/* One part of a few outputs of a group. */
static void forward_task(void *user, size_t index, int thread)
{
    (void)thread;
    const struct convolution *work = user;
    const struct geometry *geometry = &work->geometry;
    berth_type type = work->type;
    int64_t blocks = output_blocks(work), outputs = work->outputs / work->groups;
    int64_t channels = geometry->channels / work->groups, taps = area(geometry->extent);
    int64_t group = (int64_t)index / blocks % work->groups, skipped = (int64_t)index % blocks * OUTPUTS_AT_ONCE;
    int64_t first = group * outputs + skipped, count = least(OUTPUTS_AT_ONCE, outputs - skipped);
    struct run all = {0, geometry->count * area(geometry->output)};
    struct run places = part_of(all, (int64_t)index / blocks / work->groups);
    for (struct tile tile; next_tile(geometry->output, &places, &tile);) {
        union sums line, sums[OUTPUTS_AT_ONCE];
        for (int64_t k = 0; k < count; k++)
            clear_sums(type, &sums[k], tile.run.count);
        for (int64_t i = 0; i < taps; i++) {
            struct tap tap = tap_of(geometry, i);
            for (int64_t channel = 0; channel < channels; channel++) {
                const void *plane = image_plane(geometry, type, work->images, tile.image, group * channels + channel);
                take_line(geometry, &tap, type, plane, tile.run, &line);
                for (int64_t k = 0; k < count; k++)
                    add_line(type, &line, tile.run.count, load_number(type, filter_plane(work, first + k, channel), i),
                             &sums[k]);
            }
        }
        for (int64_t k = 0; k < count; k++)
            store_sums(type, &sums[k], tile.run.count,
                       element_at(output_plane(work, tile.image, first + k), type, tile.run.first));
    }
}

/* One part of one channel. */
static void image_gradient_task(void *user, size_t index, int thread)
{
    (void)thread;
    const struct convolution *work = user;
    const struct geometry *geometry = &work->geometry;
    berth_type type = work->type;
    int64_t channel = (int64_t)index % geometry->channels, channels = geometry->channels / work->groups;
    int64_t outputs = work->outputs / work->groups, first = channel / channels * outputs;
    struct run all = {0, geometry->count * area(geometry->image)};
    struct run pixels = part_of(all, (int64_t)index / geometry->channels);
    for (struct tile tile; next_tile(geometry->image, &pixels, &tile);) {
        union sums sums;
        clear_sums(type, &sums, tile.run.count);
        for (int64_t i = 0; i < area(geometry->extent); i++) {
            struct tap tap = tap_of(geometry, i);
            for (int64_t output = first; output < first + outputs; output++)
                spread_line(geometry, &tap, type, output_plane(work, tile.image, output), 0,
                            load_number(type, filter_plane(work, output, channel % channels), i), &tile, &sums);
        }
        void *plane = image_plane(geometry, type, work->images, tile.image, channel);
        store_sums(type, &sums, tile.run.count, element_at(plane, type, tile.run.first));
    }
}

/* A few taps of one channel of one filter. */
static void filter_gradient_task(void *user, size_t index, int thread)
{
    (void)thread;
    const struct convolution *work = user;
    const struct geometry *geometry = &work->geometry;
    berth_type type = work->type;
    int64_t blocks = divide_up(area(geometry->extent), TAPS_AT_ONCE), channels = geometry->channels / work->groups;
    int64_t first = (int64_t)index % blocks * TAPS_AT_ONCE, count = least(TAPS_AT_ONCE, area(geometry->extent) - first);
    int64_t channel = (int64_t)index / blocks % channels, output = (int64_t)index / blocks / channels;
    int64_t group = output / (work->outputs / work->groups);
    struct tap taps[TAPS_AT_ONCE];
    double totals[TAPS_AT_ONCE] = {0};
    for (int64_t i = 0; i < count; i++)
        taps[i] = tap_of(geometry, first + i);
    struct run places = {0, geometry->count * area(geometry->output)};
    for (struct tile tile; next_tile(geometry->output, &places, &tile);) {
        const void *plane = image_plane(geometry, type, work->images, tile.image, group * channels + channel);
        const void *gradient = element_at(output_plane(work, tile.image, output), type, tile.run.first);
        for (int64_t i = 0; i < count; i++) {
            union sums line;
            take_line(geometry, &taps[i], type, plane, tile.run, &line);
            totals[i] += multiply_lines(type, &line, gradient, tile.run.count);
        }
    }
    for (int64_t i = 0; i < count; i++)
        store_number(type, filter_plane(work, output, channel), first + i, totals[i]);
}

static berth_status direct(struct device *device, const struct convolution *work)
{
    const struct geometry *geometry = &work->geometry;
    int64_t place_parts = divide_up(geometry->count * area(geometry->output), TASK_SIZE);
    int64_t pixel_parts = divide_up(geometry->count * area(geometry->image), TASK_SIZE);
    int64_t filter_planes = work->outputs * (geometry->channels / work->groups);
    const struct {
        void (*task)(void *user, size_t index, int thread);
        int64_t count;
    } passes[] = {
        [CONVOLUTION_FORWARD] = {forward_task, place_parts * work->groups * output_blocks(work)},
        [CONVOLUTION_IMAGE_GRADIENT] = {image_gradient_task, pixel_parts * geometry->channels},
        [CONVOLUTION_FILTER_GRADIENT] = {filter_gradient_task,
                                         filter_planes * divide_up(area(geometry->extent), TAPS_AT_ONCE)},
    };
    cpu_parallel(device, passes[work->pass].count, passes[work->pass].task, (void *)work);
    return BERTH_OK;
}

berth_status cpu_convolve(struct device *device, const struct convolution *work)
{
    static const struct convolver convolver = {
        unfold, fold, direct, .few_outputs = 2, .piece_bytes = 4 << 20, .piece_places = 1024, .tiles_wanted = 16,
    };
    berth_status status = layers_convolve(device, &convolver, work);
    device->route = OWN_ROUTE;
    return status;
}
