/* Pooling on the CPU. A task owns a band of the result's rows, and needs no scratch memory. */
#include "runtime/cpu/cpu.h"
#include "runtime/cpu/layers/lines.h"
#include "runtime/program.h"

enum {
    BAND_SIZE = 16384 /* pixels */
};

typedef int32_t __attribute__((may_alias)) int32_alias;
typedef int64_t __attribute__((may_alias)) int64_alias;

struct bands {
    const struct pooling *work;
    int64_t height, rows, rows_each; /* of a plane, of all planes, and of a band */
};

ALWAYS_INLINE struct box window_at(const struct geometry *geometry, int64_t y, int64_t x)
{
    int64_t top = y * geometry->stride[0] - geometry->padding[0], left = x * geometry->stride[1] - geometry->padding[1];
    return (struct box){
        {greatest(top, 0), greatest(left, 0)},
        {least(top + geometry->extent[0], geometry->image[0]), least(left + geometry->extent[1], geometry->image[1])},
    };
}

ALWAYS_INLINE double box_area(struct box box)
{
    return (double)((box.end[0] - box.first[0]) * (box.end[1] - box.first[1]));
}

/* A whole number that sorts as the value does, with NaN last and the zeros as one. Comparing these needs no branch,
 * which the processor would guess wrong half the time. */
ALWAYS_INLINE int64_t rank_of(berth_type type, const void *plane, int64_t pixel)
{
    int64_t bits = type == BERTH_F64   ? ((const int64_alias *)plane)[pixel]
                   : type == BERTH_F32 ? ((const int32_alias *)plane)[pixel]
                                       : ((const int16_t *)plane)[pixel];
    int64_t mask = INT64_MAX >> (64 - 8 * type_size(type)), fraction = ((int64_t)1 << (random_bits(type) - 1)) - 1;
    int64_t size = bits & mask, sign = -(int64_t)(bits < 0);
    return size > mask - fraction ? mask : (size ^ sign) - sign;
}

ALWAYS_INLINE int64_t search(berth_type type, const void *plane, int64_t width, int64_t first, int64_t rows,
                             int64_t columns)
{
    int64_t found = first, best = INT64_MIN;
#pragma GCC unroll 2
    for (int64_t y = 0; y < rows; y++)
#pragma GCC unroll 2
        for (int64_t x = 0; x < columns; x++) {
            int64_t pixel = first + y * width + x, rank = rank_of(type, plane, pixel);
            found += (pixel - found) & -(int64_t)(rank > best);
            best = greatest(rank, best);
        }
    return found;
}

ALWAYS_INLINE int64_t find_largest(berth_type type, const void *plane, int64_t width, struct box window)
{
    int64_t first = window.first[0] * width + window.first[1];
    int64_t rows = window.end[0] - window.first[0], columns = window.end[1] - window.first[1];
    /* The commonest window gets code with no loop. */
    return rows == 2 && columns == 2 ? search(type, plane, width, first, 2, 2)
                                     : search(type, plane, width, first, rows, columns);
}

ALWAYS_INLINE double find_mean(berth_type type, const void *plane, int64_t width, struct box window)
{
    double sum = 0;
    for (int64_t y = window.first[0]; y < window.end[0]; y++)
        for (int64_t x = window.first[1]; x < window.end[1]; x++)
            sum += load_number(type, plane, y * width + x);
    return sum / box_area(window);
}

ALWAYS_INLINE void pool_rows(berth_type type, const struct pooling *work, int64_t plane, struct run rows)
{
    const struct geometry geometry = work->geometry;
    const void *pixels = element_at(work->images, type, plane * area(geometry.image));
    void *result = element_at(work->result, type, plane * area(geometry.output));
    for (int64_t y = rows.first; y < rows.first + rows.count; y++)
        for (int64_t x = 0; x < geometry.output[1]; x++) {
            struct box window = window_at(&geometry, y, x);
            double value = work->maximum
                               ? load_number(type, pixels, find_largest(type, pixels, geometry.image[1], window))
                               : find_mean(type, pixels, geometry.image[1], window);
            store_number(type, result, y * geometry.output[1] + x, value);
        }
}

/* The windows along an axis that reach into the box. */
static struct run windows_over(const struct geometry *geometry, struct box box, int axis)
{
    int64_t stride = geometry->stride[axis], padding = geometry->padding[axis];
    int64_t first = divide_up(greatest(box.first[axis] + padding - geometry->extent[axis] + 1, 0), stride);
    return (struct run){first, least(divide_up(box.end[axis] + padding, stride), geometry->output[axis]) - first};
}

ALWAYS_INLINE void add_to(berth_type type, void *sums, int64_t index, double value)
{
    store_number(type, sums, index, load_number(type, sums, index) + value);
}

/* Sets the gradients of a box of pixels that are neighbours in memory. */
ALWAYS_INLINE void share_out(berth_type type, berth_type sum_type, const struct pooling *work, int64_t plane,
                             struct box box, void *sums)
{
    const struct geometry geometry = work->geometry;
    int64_t width = geometry.image[1], first = box.first[0] * width + box.first[1];
    int64_t end = (box.end[0] - 1) * width + box.end[1];
    const void *pixels = element_at(work->images, type, plane * area(geometry.image));
    const void *gradients = element_at(work->gradient, type, plane * area(geometry.output));
    struct run down = windows_over(&geometry, box, 0), across = windows_over(&geometry, box, 1);
    memset(sums, 0, (end - first) * type_size(sum_type));
    for (int64_t y = down.first; y < down.first + down.count; y++)
        for (int64_t x = across.first; x < across.first + across.count; x++) {
            struct box window = window_at(&geometry, y, x);
            double gradient = load_number(type, gradients, y * geometry.output[1] + x);
            if (work->maximum) {
                int64_t pixel = find_largest(type, pixels, width, window);
                if (pixel >= first && pixel < end)
                    add_to(sum_type, sums, pixel - first, gradient);
                continue;
            }
            double share = gradient / box_area(window);
            for (int64_t i = greatest(window.first[0], box.first[0]); i < least(window.end[0], box.end[0]); i++)
                for (int64_t j = greatest(window.first[1], box.first[1]); j < least(window.end[1], box.end[1]); j++)
                    add_to(sum_type, sums, i * width + j - first, share);
        }
}

ALWAYS_INLINE void gradient_rows(berth_type type, const struct pooling *work, int64_t plane, struct run rows)
{
    const struct geometry *geometry = &work->geometry;
    int64_t width = geometry->image[1];
    void *result = element_at(work->result, type, plane * area(geometry->image));
    /* The result can hold its own sums, unless that would round them more than once. */
    if (!type_is_half(type) ||
        (geometry->stride[0] >= geometry->extent[0] && geometry->stride[1] >= geometry->extent[1])) {
        struct box box = {{rows.first, 0}, {rows.first + rows.count, width}};
        share_out(type, type, work, plane, box, element_at(result, type, rows.first * width));
        return;
    }
    struct run pixels = {rows.first * width, rows.count * width};
    for (struct tile tile; next_tile(geometry->image, &pixels, &tile);) {
        union sums sums;
        share_out(type, BERTH_F32, work, plane, tile.box, &sums);
        store_sums(type, &sums, tile.run.count, element_at(result, type, tile.run.first));
    }
}

static void pool_task(void *user, size_t index, int thread)
{
    (void)thread;
    const struct bands *bands = user;
    const struct pooling *work = bands->work;
    int64_t row = (int64_t)index * bands->rows_each, end = least(row + bands->rows_each, bands->rows);
    while (row < end) {
        struct run rows = {row % bands->height, least(bands->height - row % bands->height, end - row)};
        if (work->gradient)
            WITH_TYPE(work->type, gradient_rows, work, row / bands->height, rows);
        else
            WITH_TYPE(work->type, pool_rows, work, row / bands->height, rows);
        row += rows.count;
    }
}

berth_status cpu_pool(struct device *device, const struct pooling *work)
{
    const struct geometry *geometry = &work->geometry;
    struct bands bands = {work, work->gradient ? geometry->image[0] : geometry->output[0]};
    bands.rows = geometry->count * geometry->channels * bands.height;
    /* A window that lies in two bands of a gradient is searched twice, so those are no lower than a window. */
    int64_t pixel_rows = greatest(BAND_SIZE / geometry->image[1], geometry->extent[0]);
    bands.rows_each = work->gradient ? pixel_rows : divide_up(pixel_rows, geometry->extent[0]);
    if (bands.rows_each > bands.height)
        bands.rows_each -= bands.rows_each % bands.height;
    cpu_parallel(device, divide_up(bands.rows, bands.rows_each), pool_task, &bands);
    device->route = OWN_ROUTE;
    return BERTH_OK;
}
