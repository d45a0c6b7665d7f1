/* The tables of data/, which the build puts into the program. "-" is an empty cell; "?" marks an unverified one. */
#ifndef BERTH_COMPAT_TABLE_H
#define BERTH_COMPAT_TABLE_H

#include "compat/version.h"

struct row {
    const char *const *headings; /* NULL after the last */
    const char *const *cells;
};

struct table {
    const struct row *items;
    size_t count;
};

extern const struct table table_cuda, table_gpus, table_gpu_names, table_libraries, table_driver_calls, table_torch,
    table_tensorflow, table_jax, table_cupy, table_toolkit, table_torch_packages, table_conda, table_cudnn,
    table_cuda_wheels, table_frameworks, table_messages, table_driver_packages;

/* The cell without its "?", or NULL where it is empty or there is no such column. */
const char *cell(const struct row *row, const char *column);
struct version cell_version(const struct row *row, const char *column);
/* An unverified cell never supports an error. */
bool cell_is_verified(const struct row *row, const char *column);

#endif
