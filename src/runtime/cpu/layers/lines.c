/* Copies and sums along lines. Inner loops have fixed lengths, which the compiler turns into vector instructions. */
#include "runtime/cpu/layers/lines.h"

enum {
    LANES = 4,
    PARTIAL_SUMS = 4 * LANES,
};

/* Rows of elements, and the sums that they are added to. */
struct addition {
    const void *from;
    void *to;
    int64_t rows, count;
    int64_t from_row, to_row, to_step;
    double weight;
};

bool next_tile(const int64_t size[2], struct run *run, struct tile *tile)
{
    if (!run->count)
        return false;
    int64_t first = run->first % area(size), y = first / size[1], x = first % size[1];
    int64_t most = least(run->count, TILE_SIZE);
    int64_t rows = x ? 1 : greatest(least(most / size[1], size[0] - y), 1), width = least(most, size[1] - x);
    *tile = (struct tile){run->first / area(size), {{y, x}, {y + rows, x + width}}, {first, rows * width}};
    *run = (struct run){run->first + rows * width, run->count - rows * width};
    return true;
}

/* The first place along an axis at which the tap sees this pixel or a later one. */
static int64_t first_place(const struct geometry *geometry, const struct tap *tap, int axis, int64_t pixel)
{
    int64_t distance = greatest(pixel - tap->shift[axis], 0), stride = geometry->stride[axis];
    return least(stride == 1 ? distance : divide_up(distance, stride), geometry->output[axis]);
}

static struct box places_that_see(const struct geometry *geometry, const struct tap *tap, struct box pixels)
{
    struct box places;
    for (int axis = 0; axis < 2; axis++) {
        places.first[axis] = first_place(geometry, tap, axis, pixels.first[axis]);
        places.end[axis] = first_place(geometry, tap, axis, pixels.end[axis]);
    }
    return places;
}

struct tap tap_of(const struct geometry *geometry, int64_t index)
{
    struct tap tap = {{index / geometry->extent[1] * geometry->dilation[0] - geometry->padding[0],
                       index % geometry->extent[1] * geometry->dilation[1] - geometry->padding[1]}};
    tap.seen = places_that_see(geometry, &tap, (struct box){.end = {geometry->image[0], geometry->image[1]}});
    return tap;
}

ALWAYS_INLINE void copy_elements(size_t size, char *to, const char *from, int64_t step, int64_t count)
{
    int64_t done = 0, block = 16 / (int64_t)size;
    if (step == 1 && count >= 8 * block) {
        memcpy(to, from, count * size);
        return;
    }
    for (; step == 1 && done + block <= count; done += block)
        memcpy(to + done * size, from + done * size, 16);
    for (; done < count; done++)
        memcpy(to + done * size, from + done * step * size, size);
}

/* With no stride, and as many places as pixels in a row, a line is the plane itself, shifted. Only what has wrapped
 * round from the neighbouring row is then to be cleared. */
ALWAYS_INLINE void take_shifted(size_t size, const struct tap *tap, int64_t width, const char *plane, int64_t first,
                                int64_t end, char *line)
{
    const struct box *seen = &tap->seen;
    int64_t gap = width - (seen->end[1] - seen->first[1]), count = end - first;
    memcpy(line, plane + (first + tap->shift[0] * width + tap->shift[1]) * size, count * size);
    for (int64_t i = 0; i < gap; i++)
        for (int64_t at = (seen->end[1] + i + width - first % width) % width; at < count; at += width)
            memset(line + at * size, 0, size);
}

ALWAYS_INLINE void take_typed(berth_type type, const struct geometry *geometry, const struct tap *tap,
                              const char *plane, struct run places, char *line)
{
    const struct box seen = tap->seen;
    size_t size = type_size(type);
    int64_t width = geometry->output[1], step = geometry->stride[1];
    int64_t first = greatest(places.first, seen.first[0] * width + seen.first[1]);
    int64_t end = least(places.first + places.count, (seen.end[0] - 1) * width + seen.end[1]);
    bool any = first < end && seen.first[1] < seen.end[1];
    if (any && area(geometry->stride) == 1 && width == geometry->image[1]) {
        memset(line, 0, (first - places.first) * size);
        take_shifted(size, tap, width, plane, first, end, line + (first - places.first) * size);
        memset(line + (end - places.first) * size, 0, (places.first + places.count - end) * size);
        return;
    }
    memset(line, 0, places.count * size);
    for (int64_t y = first / width; any && y * width < end; y++) {
        int64_t left = greatest(first - y * width, seen.first[1]), right = least(end - y * width, seen.end[1]);
        int64_t pixel = (y * geometry->stride[0] + tap->shift[0]) * geometry->image[1] + left * step + tap->shift[1];
        if (left < right)
            copy_elements(size, line + (y * width + left - places.first) * size, plane + pixel * size, step,
                          right - left);
    }
}

void take_line(const struct geometry *geometry, const struct tap *tap, berth_type type, const void *plane,
               struct run places, void *line)
{
    WITH_TYPE(type, take_typed, geometry, tap, plane, places, line);
}

ALWAYS_INLINE void add_one(berth_type type, void *to, int64_t at, const void *from, int64_t index, double weight)
{
    if (type == BERTH_F64)
        ((double *)to)[at] += weight * load_number(type, from, index);
    else
        ((float *)to)[at] += (float)weight * load_single(type, from, index);
}

ALWAYS_INLINE void add_row(berth_type type, void *restrict to, int64_t step, const void *restrict from, int64_t count,
                           double weight)
{
    int64_t done = 0;
    for (; step == 1 && done + LANES <= count; done += LANES)
        for (int lane = 0; lane < LANES; lane++)
            add_one(type, to, done + lane, from, done + lane, weight);
    for (; done < count; done++)
        add_one(type, to, done * step, from, done, weight);
}

ALWAYS_INLINE void add_rows(berth_type type, struct addition add)
{
    for (int64_t row = 0; row < add.rows; row++)
        add_row(type, element_at(add.to, type_working(type), row * add.to_row), add.to_step,
                element_at(add.from, type, row * add.from_row), add.count, add.weight);
}

void spread_line(const struct geometry *geometry, const struct tap *tap, berth_type type, const void *line,
                 int64_t origin, double weight, const struct tile *tile, union sums *sums)
{
    struct box places = places_that_see(geometry, tap, tile->box);
    if (places.first[0] == places.end[0] || places.first[1] == places.end[1])
        return;
    int64_t width = tile->box.end[1] - tile->box.first[1], corner[2];
    for (int axis = 0; axis < 2; axis++)
        corner[axis] = places.first[axis] * geometry->stride[axis] + tap->shift[axis] - tile->box.first[axis];
    struct addition add = {
        .from = element_at(line, type, origin + places.first[0] * geometry->output[1] + places.first[1]),
        .to = element_at(sums, type_working(type), corner[0] * width + corner[1]),
        .rows = places.end[0] - places.first[0],
        .count = places.end[1] - places.first[1],
        .from_row = geometry->output[1],
        .to_row = geometry->stride[0] * width,
        .to_step = geometry->stride[1],
        .weight = weight,
    };
    WITH_TYPE(type, add_rows, add);
}

void add_line(berth_type type, const void *line, int64_t count, double weight, union sums *sums)
{
    WITH_TYPE(type, add_row, sums, 1, line, count, weight);
}

ALWAYS_INLINE double multiply_typed(berth_type type, const void *a, const void *b, int64_t count)
{
    float singles[PARTIAL_SUMS] = {0};
    double doubles[PARTIAL_SUMS] = {0}, total = 0;
    int64_t done = 0;
    for (; done + PARTIAL_SUMS <= count; done += PARTIAL_SUMS)
#pragma GCC unroll 16
        for (int lane = 0; lane < PARTIAL_SUMS; lane++)
            if (type == BERTH_F64)
                doubles[lane] += load_number(type, a, done + lane) * load_number(type, b, done + lane);
            else
                singles[lane] += load_single(type, a, done + lane) * load_single(type, b, done + lane);
    for (; done < count; done++)
        total += load_number(type, a, done) * load_number(type, b, done);
    for (int lane = 0; lane < PARTIAL_SUMS; lane++)
        total += type == BERTH_F64 ? doubles[lane] : singles[lane];
    return total;
}

double multiply_lines(berth_type type, const void *a, const void *b, int64_t count)
{
    return WITH_TYPE(type, multiply_typed, a, b, count);
}

void clear_sums(berth_type type, union sums *sums, int64_t count)
{
    memset(sums, 0, count * type_size(type_working(type)));
}

void store_sums(berth_type type, const union sums *sums, int64_t count, void *to)
{
    if (!type_is_half(type))
        memcpy(to, sums, count * type_size(type));
    else
        for (int64_t i = 0; i < count; i++)
            store_number(type, to, i, sums->f32[i]);
}
