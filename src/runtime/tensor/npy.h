/* The header of NumPy's .npy files: a magic string, a version, a length, and a Python dict as text. */
#ifndef BERTH_RUNTIME_TENSOR_NPY_H
#define BERTH_RUNTIME_TENSOR_NPY_H

#include "runtime/status.h"

#include <stdio.h>

struct npy_header {
    berth_type type; /* the narrowest that holds the file's elements */
    berth_shape shape;
    bool by_columns;     /* the first axis moves fastest */
    bool swapped;        /* the file's bytes are in the other order */
    char kind;           /* NumPy's letter: b, u, i or f */
    size_t element_size; /* in the file */
};

/* Leaves the file at the first element. The message says what is wrong, and not with which file. */
berth_status npy_read_header(FILE *file, struct npy_header *header);
/* For any type but bf16. */
void npy_write_header(FILE *file, berth_type type, const berth_shape *shape);

#endif
