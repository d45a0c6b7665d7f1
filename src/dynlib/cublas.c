/* Finds a cuBLAS that fits the driver and the card, and starts it. */
#include "dynlib/cublas.h"

#include "dynlib/dynlib.h"
#include "dynlib/search.h"

#include <limits.h>

enum {
    MINOR_VERSION = 1 /* a libraryPropertyType */
};

/* A release without code for a card would spend minutes compiling its PTX, or fail. */
static const struct release {
    const char *name, *companion;
    int oldest_driver, oldest_sm, newest_sm;
    int late_sm, late_minor; /* cards from this one on came with that minor version */
} releases[] = {
    {"libcublas.so.13", "libcublasLt.so.13", 13000, 75, INT_MAX, INT_MAX, 0},
    {"libcublas.so.12", "libcublasLt.so.12", 12000, 50, 121, 100, 8},
    {"libcublas.so.11", "libcublasLt.so.11", 11000, 35, 90, 90, 11},
};

struct attempt {
    struct cublas *cublas;
    const struct release *release;
    int sm;
    cuda_stream stream;
};

static bool start_copy(const char *way, void *user)
{
#define X(name, parameters) {#name, offsetof(struct cublas, name), true},
    static const struct dynlib_symbol symbols[] = {CUBLAS_FUNCTIONS(X)};
#undef X
    const struct attempt *attempt = user;
    struct cublas *cublas = attempt->cublas;
    struct error ignored;
    int minor = 0;
    cublas_handle handle = NULL;
    dynlib_load_beside(way, attempt->release->companion);
    if (!dynlib_open(way, symbols, sizeof(symbols) / sizeof(symbols[0]), cublas, &ignored) ||
        cublas->cublasGetProperty(MINOR_VERSION, &minor) != CUBLAS_STATUS_SUCCESS ||
        (attempt->sm >= attempt->release->late_sm && minor < attempt->release->late_minor) ||
        cublas->cublasCreate_v2(&handle) != CUBLAS_STATUS_SUCCESS)
        return false;
    cublas->handle = handle;
    if (cublas->cublasSetStream_v2(handle, attempt->stream) != CUBLAS_STATUS_SUCCESS ||
        cublas->cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) != CUBLAS_STATUS_SUCCESS)
        cublas_stop(cublas);
    return cublas->handle != NULL;
}

void cublas_start(struct cublas *cublas, int driver_version, int sm, cuda_stream stream)
{
    cublas->handle = NULL;
    /* A release that the process has already comes before a newer one: each takes hundreds of megabytes. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < sizeof(releases) / sizeof(releases[0]); i++) {
            const struct release *release = &releases[i];
            struct attempt attempt = {cublas, release, sm, stream};
            if (driver_version < release->oldest_driver || sm < release->oldest_sm || sm > release->newest_sm)
                continue;
            if (pass == 0 ? dynlib_is_loaded(release->name) && start_copy(release->name, &attempt)
                          : dynlib_search(release->name, start_copy, &attempt))
                return;
        }
}

void cublas_stop(struct cublas *cublas)
{
    if (cublas->handle)
        cublas->cublasDestroy_v2(cublas->handle);
    cublas->handle = NULL;
}
