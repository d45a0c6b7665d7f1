/* What the CPU's layers do to one plane: a channel of one image. runtime/layers/convolve.h has the other words. */
#ifndef BERTH_RUNTIME_CPU_LAYERS_LINES_H
#define BERTH_RUNTIME_CPU_LAYERS_LINES_H

#include "runtime/layers/convolve.h"

enum {
    TILE_SIZE = 1024
};

/* A rectangle in a plane, from `first` to before `end`. */
struct box {
    int64_t first[2], end[2];
};

/* A box of at most TILE_SIZE elements that are neighbours in memory. */
struct tile {
    int64_t image;
    struct box box;
    struct run run; /* within the plane */
};

/* A tile's sums, in the working type. */
union sums {
    float f32[TILE_SIZE];
    double f64[TILE_SIZE];
};

struct tap {
    int64_t shift[2]; /* at place p it sees pixel p * stride + shift */
    struct box seen;  /* the places at which that is no padding */
};

/* Takes the next tile off a run through planes of that size. False when the run is used up. */
bool next_tile(const int64_t size[2], struct run *run, struct tile *tile);
struct tap tap_of(const struct geometry *geometry, int64_t index);

/* Copies what the tap sees of a plane, at a run of that plane's places. */
void take_line(const struct geometry *geometry, const struct tap *tap, berth_type type, const void *plane,
               struct run places, void *line);
/* The reverse: adds `weight` times each element to the tile's sum for the pixel that the tap sees at its place. The
 * plane's first place would be element `origin` of the line. */
void spread_line(const struct geometry *geometry, const struct tap *tap, berth_type type, const void *line,
                 int64_t origin, double weight, const struct tile *tile, union sums *sums);
void add_line(berth_type type, const void *line, int64_t count, double weight, union sums *sums);
double multiply_lines(berth_type type, const void *a, const void *b, int64_t count);
void clear_sums(berth_type type, union sums *sums, int64_t count);
void store_sums(berth_type type, const union sums *sums, int64_t count, void *to);

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Calls an ALWAYS_INLINE function with a constant type, so that each type gets code of its own. */
#define WITH_TYPE(type, function, ...)                        \
    ((type) == BERTH_F32   ? function(BERTH_F32, __VA_ARGS__) \
     : (type) == BERTH_F64 ? function(BERTH_F64, __VA_ARGS__) \
     : (type) == BERTH_F16 ? function(BERTH_F16, __VA_ARGS__) \
                           : function(BERTH_BF16, __VA_ARGS__))

ALWAYS_INLINE float load_single(berth_type type, const void *array, int64_t index)
{
    return type == BERTH_F32   ? ((const float *)array)[index]
           : type == BERTH_F16 ? f16_widen(((const uint16_t *)array)[index])
                               : bf16_widen(((const uint16_t *)array)[index]);
}

ALWAYS_INLINE double load_number(berth_type type, const void *array, int64_t index)
{
    return type == BERTH_F64 ? ((const double *)array)[index] : load_single(type, array, index);
}

ALWAYS_INLINE void store_number(berth_type type, void *array, int64_t index, double value)
{
    if (type == BERTH_F64)
        ((double *)array)[index] = value;
    else if (type == BERTH_F32)
        ((float *)array)[index] = (float)value;
    else
        ((uint16_t *)array)[index] = type == BERTH_F16 ? f16_round((float)value) : bf16_round((float)value);
}

#endif
