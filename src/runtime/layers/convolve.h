/* Convolution by our own kernels, on either back end.
 *
 *   tap       one position in a filter's window
 *   place     one position of the window on one image. Places count through the images, then down, then across.
 *   pixel     one position on one image, counted likewise
 *   line      what one tap sees of one channel, at each of a run of places. It sees the padding as zeros.
 *   columns   a matrix with a line for each channel and tap, which turns a convolution into a product
 *             (Chellapilla, Puri and Simard, 2006)
 *
 * Every result is one sum in the working type, in a fixed order, and is rounded once.
 */
#ifndef BERTH_RUNTIME_LAYERS_CONVOLVE_H
#define BERTH_RUNTIME_LAYERS_CONVOLVE_H

#include "runtime/counts.h"
#include "runtime/device.h"
#include "runtime/layers.h"

#define OWN_ROUTE "own kernels"

struct run {
    int64_t first, count;
};

/* Element (slab, line, i) belongs to place `places.first + slab * length + i`. */
struct columns {
    berth_type type;
    void *address; /* aligned to 16 */
    struct run places;
    int64_t slabs, length; /* the length is a multiple of LINE_STEP */
};

enum {
    LINE_STEP = 8
};

/* What a back end brings. */
struct convolver {
    /* Fills the columns, which have the images' type, with zeros after the last place. */
    berth_status (*unfold)(struct device *device, const struct geometry *geometry, const void *images,
                           const struct columns *columns);
    /* Sets each of the pixels, in every channel, to the sum of the elements that would be unfolded from it. They all
     * lie in the columns, which have one slab, and have the images' type or its working type. */
    berth_status (*fold)(struct device *device, const struct geometry *geometry, const struct columns *columns,
                         berth_type type, void *images, struct run pixels);
    /* The whole convolution without a product. It can do without scratch memory. */
    berth_status (*direct)(struct device *device, const struct convolution *work);
    /* `direct` is the faster where a group has at most so many outputs, or so many lines. */
    int64_t few_outputs, few_lines;
    size_t piece_bytes;   /* the scratch memory that is best worked on at once */
    int64_t piece_places; /* but a piece should have at least these */
    int64_t tiles_wanted; /* how many squares of 64 by 64 results keep the device busy */
};

berth_status layers_convolve(struct device *device, const struct convolver *convolver, const struct convolution *work);

/* Stores as `type` the sum of `count` arrays of `size` elements, which lie end to end and have its working type. */
berth_status layers_add_parts(struct device *device, const void *parts, int64_t count, int64_t size, berth_type type,
                              void *sum);
/* Scratch memory, or NULL where there is too little: each layer can do without. */
berth_status layers_try_scratch(struct device *device, size_t size, void **address);

static inline int64_t area(const int64_t pair[2])
{
    return pair[0] * pair[1];
}

/* Each place sees one pixel, its own. */
static inline bool is_pointwise(const struct geometry *geometry)
{
    return area(geometry->extent) == 1 && area(geometry->stride) == 1 && !geometry->padding[0] && !geometry->padding[1];
}

static inline void *element_at(const void *address, berth_type type, int64_t index)
{
    return (char *)address + index * (int64_t)type_size(type);
}

#endif
