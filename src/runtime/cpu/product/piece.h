/* A piece: as much of a product as one thread does at a time. It is one matrix, of f32 or f64. */
#ifndef BERTH_RUNTIME_CPU_PRODUCT_PIECE_H
#define BERTH_RUNTIME_CPU_PRODUCT_PIECE_H

#include "runtime/cpu/state.h"
#include "runtime/product.h"

enum {
    PIECE_DEPTH = 256 /* terms that are summed in registers before they are added to the result */
};

struct piece {
    int64_t size; /* of an element */
    int64_t rows, inner, columns;
    struct matrix a, b, c;
    bool adds; /* to what `c` holds */
};

static inline int64_t row_stride(const struct matrix *matrix)
{
    return matrix->transposed ? 1 : matrix->leading;
}

static inline int64_t column_stride(const struct matrix *matrix)
{
    return matrix->transposed ? matrix->leading : 1;
}

static inline char *element_at(const struct matrix *matrix, int64_t row, int64_t column, int64_t size)
{
    return (char *)matrix->address + (row * row_stride(matrix) + column * column_stride(matrix)) * size;
}

/* The working memory for a piece of that many rows: a multiple of 64 bytes, to which it must be aligned. */
int64_t piece_memory(int64_t rows, int64_t size);
/* The order of each sum depends on `inner` alone. */
void piece_multiply(const struct piece *piece, char *memory, const struct vector_loops *loops);

/* Does a product of one row or one column as a program, since memory is its limit. */
berth_status multiply_vector(struct device *device, const struct product *work);

#endif
