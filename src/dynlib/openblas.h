/* OpenBLAS, for products that each stay on their calling thread. Every call is thread-safe.
 *
 * Its own threads would compete with the caller's, and make a result depend on their number. So they are set aside
 * while a product of ours runs, and given back afterwards, since the program may be using OpenBLAS too.
 */
#ifndef BERTH_DYNLIB_OPENBLAS_H
#define BERTH_DYNLIB_OPENBLAS_H

#include <stdbool.h>
#include <stdint.h>

struct openblas_matrix {
    void *address;
    bool transposed;
    int32_t leading;
};

/* c = a b, or c += a b, in C's order. */
struct openblas_product {
    bool doubles, adds;
    int32_t rows, inner, columns;
    struct openblas_matrix a, b, c;
};

/* The first call seeks it and loads it. It is passed over under `ulimit -v` or `-d`, and so is a build without threads,
 * which may not be safe to call from two. */
bool openblas_usable(void);
/* Only once it has been found usable. */
void openblas_multiply(const struct openblas_product *product);

#endif
