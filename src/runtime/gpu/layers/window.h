/* What the layers' kernels share: their arguments, their indices, and the walk over a window.
 *
 * A kernel is compiled for a type and a window, and serves images of any size and number. Indices are unsigned and
 * wrap, so one comparison finds the padding on both sides. runtime/layers/convolve.h has the words.
 */
#ifndef BERTH_RUNTIME_GPU_LAYERS_WINDOW_H
#define BERTH_RUNTIME_GPU_LAYERS_WINDOW_H

#include "runtime/gpu/gpu.h"
#include "runtime/gpu/ptx.h"
#include "runtime/layers/convolve.h"

enum {
    WARP = 32,
    MOST_UNROLLED = 49, /* taps */
    LARGEST_BLOCK = 8,
};

enum size {
    SIZE_IMAGE_HEIGHT, /* each pair is down, then across */
    SIZE_IMAGE_WIDTH,
    SIZE_OUTPUT_HEIGHT,
    SIZE_OUTPUT_WIDTH,
    SIZE_CHANNELS,
    SIZE_ITEMS, /* that the threads share out */
    SIZE_FIRST_PLACE,
    SIZE_PLACES,
    SIZE_LENGTH, /* of a slab */
    SIZE_FIRST_PIXEL,
    SIZE_OUTPUTS,
    SIZE_GROUP_CHANNELS,
    SIZE_GROUP_OUTPUTS,
    SIZE_CELLS_DOWN,
    SIZE_CELLS_ACROSS,
    SIZE_COUNT,
};

/* The kernel's variant. */
struct layer_form {
    int64_t extent[2], stride[2], padding[2], dilation[2];
    berth_type type, columns_type;
    int32_t block; /* how many places, pixels, channels or outputs a thread works on at once */
    bool wide;     /* indices have 64 bits, and not 32 */
    bool maximum, noted, backward;
};

struct layer_arguments {
    const void *images, *filters, *output, *scratch;
    void *result; /* of a pooling gradient, which reads the images too */
    struct {
        int64_t value;
        uint32_t multiplier, shift; /* to divide by it */
    } sizes[SIZE_COUNT];
};

struct layer_launch {
    struct layer_form form;
    struct layer_arguments arguments;
};

/* The window and the first five sizes. No index of the kernel's passes `reach` or the geometry's own counts. */
struct layer_launch layer_prepare(const struct geometry *geometry, berth_type type, int64_t reach);
void layer_set_size(struct layer_launch *launch, enum size size, int64_t value);
/* Queues `items` threads along x, or fewer that loop, and up to `rows` times as many along y. */
berth_status layer_start(struct device *device, const char *name, void (*write_ptx)(struct ptx *ptx),
                         struct layer_launch *launch, int64_t items, int64_t rows);
/* The largest power of two, up to `most`, that divides `count`. */
int32_t layer_block(int64_t count, int64_t most);

static inline const struct layer_form *form_of(const struct ptx *ptx)
{
    return ptx_variant(ptx);
}

#define LAYER_RESULT(ptx, member) PTX_POINTER(ptx, struct layer_arguments, member)
#define LAYER_OPERAND(ptx, member) ((ptx_address){.read_only = true, .base = LAYER_RESULT(ptx, member).base})

ptx_value index_number(struct ptx *ptx, int64_t value);
ptx_value index_size(struct ptx *ptx, enum size size);
ptx_value index_add(struct ptx *ptx, ptx_value a, ptx_value b);
/* index * factor + addend */
ptx_value index_scale(struct ptx *ptx, ptx_value index, ptx_value factor, ptx_value addend);
/* Divides `*index` by a size, and gives the remainder. */
ptx_value index_take(struct ptx *ptx, ptx_value *index, enum size size);
/* Takes down and across from a place or a pixel, which leaves the number of its plane. `down` names the height. */
void index_take_pair(struct ptx *ptx, ptx_value *index, enum size down, ptx_value pair[2]);
/* The first element of a plane of that height. */
ptx_value index_of_plane(struct ptx *ptx, ptx_value plane, enum size down);
/* Loops over SIZE_ITEMS with the grid's threads along x, and up to `end` with its blocks along y. */
struct ptx_loop index_begin_items(struct ptx *ptx);
struct ptx_loop index_begin_rows(struct ptx *ptx, ptx_value end, int64_t step);
ptx_address index_element(struct ptx *ptx, ptx_address array, ptx_value index, berth_type type);

/* An element's bits, or its value in the working type. Both are 0 where it is not wanted, and then nothing is read. */
ptx_value load_bits_if(struct ptx *ptx, ptx_value wanted, berth_type type, ptx_address address);
ptx_value load_if(struct ptx *ptx, ptx_value wanted, berth_type type, ptx_address address);

/* A forward walk goes from a place through its taps to their pixels, in C's order. A backward one goes from a pixel to
 * the places that see it. Small windows are unrolled, and then the body is written once for each turn:
 *
 *     for (struct walk walk = walk_from(ptx, false, place); walk_on(&walk);)
 */
struct walk {
    struct ptx *ptx;
    bool backward, unrolled;
    ptx_value from[2];
    int64_t turns[2], written;
    struct ptx_loop loops[2];

    ptx_value turn[2], valid; /* what follows is of use only where it is valid */
    ptx_value tap, to[2];
    ptx_value row_start, along; /* their sum is the index of `to` in its plane */
};

struct walk walk_from(struct ptx *ptx, bool backward, const ptx_value from[2]);
bool walk_on(struct walk *walk);
/* Takes one turn alone. */
void walk_to(struct walk *walk, ptx_value down, ptx_value across);
void walk_to_tap(struct walk *walk, ptx_value tap); /* forward only */
/* Where the walk has led, in the plane that starts at element `plane`. */
ptx_address walk_address(const struct walk *walk, ptx_address array, ptx_value plane, berth_type type);

/* The kernels: columns.c, direct.c and pool.c. */
berth_status gpu_unfold(struct device *device, const struct geometry *geometry, const void *images,
                        const struct columns *columns);
berth_status gpu_fold(struct device *device, const struct geometry *geometry, const struct columns *columns,
                      berth_type type, void *images, struct run pixels);
berth_status gpu_convolve_directly(struct device *device, const struct convolution *work);
berth_status gpu_pool_directly(struct device *device, const struct pooling *work);

#endif
