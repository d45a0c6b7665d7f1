/* Sizes and shapes as messages spell them. They come back by value, so that several can stand in one call. */
#ifndef BERTH_RUNTIME_WORDS_H
#define BERTH_RUNTIME_WORDS_H

#include "berth.h"

struct words {
    char text[192];
};

/* "512 bytes", "1.5 GiB". */
struct words size_words(uint64_t bytes);
/* "[2, 3]", and "f32[2, 3]" unless the type is BERTH_DEFAULT. */
struct words shape_words(berth_type type, const berth_shape *shape);
#define SIZE_TEXT(bytes) (size_words(bytes).text)
#define SHAPE_TEXT(shape) (shape_words(BERTH_DEFAULT, shape).text)

#endif
