/* Finds a whole cuDNN that fits the driver and the card, and starts it.
 *
 * libcudnn.so only passes calls on to its parts, and ends the process where one is missing. So the parts are opened
 * here, and called directly. They in turn end the process where cuBLAS is missing, so that is loaded first.
 */
#include "dynlib/cudnn.h"

#include "dynlib/dynlib.h"
#include "dynlib/search.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_PARTS = 5
};

/* The other parts lie beside the base. The last needs all that has the functions, so it leads to them. */
static const struct release {
    const char *base;
    struct part {
        const char *name, *version_check;
    } parts[MOST_PARTS + 1];
} releases[] = {
    {"libcudnn_graph.so.9",
     {{"libcudnn_engines_precompiled.so.9"},
      {"libcudnn_engines_runtime_compiled.so.9"},
      {"libcudnn_heuristic.so.9"},
      {"libcudnn_ops.so.9", "cudnnOpsVersionCheck"},
      {"libcudnn_cnn.so.9", "cudnnCnnVersionCheck"}}},
    {"libcudnn_ops_infer.so.8",
     {{"libcudnn_ops_train.so.8", "cudnnOpsTrainVersionCheck"},
      {"libcudnn_cnn_infer.so.8", "cudnnCnnInferVersionCheck"},
      {"libcudnn_cnn_train.so.8", "cudnnCnnTrainVersionCheck"}}},
};

struct versions {
    size_t (*cudnnGetVersion)(void);          /* such as 8907 or 91900 */
    size_t (*cudnnGetCudartVersion)(void);    /* such as 12040 */
    size_t (*cudnnGetMaxDeviceVersion)(void); /* the newest card, such as 900 */
};

struct attempt {
    struct cudnn *cudnn;
    const struct release *release;
    size_t driver_version, sm;
    cuda_stream stream;
};

static bool open_versions(const char *way, struct versions *versions)
{
#define X(name)                                      \
    {                                                \
#name, offsetof(struct versions, name), true \
    }
    static const struct dynlib_symbol symbols[] = {X(cudnnGetVersion), X(cudnnGetCudartVersion),
                                                   X(cudnnGetMaxDeviceVersion)};
#undef X
    struct error ignored;
    return dynlib_open(way, symbols, sizeof(symbols) / sizeof(symbols[0]), versions, &ignored);
}

/* One file name serves builds for several CUDAs. A card that is too new would have to compile all of its PTX. */
static bool fits(const struct attempt *attempt, const struct versions *versions)
{
    size_t own = versions->cudnnGetVersion(), cuda = versions->cudnnGetCudartVersion() / 1000;
    size_t oldest_sm = own >= 91100 ? 75 : own >= 8800 ? 50 : 35;
    return cuda >= 11 && cuda <= attempt->driver_version / 1000 && attempt->sm >= oldest_sm &&
           attempt->sm / 10 <= versions->cudnnGetMaxDeviceVersion() / 100;
}

static bool open_cublas(const char *way, void *companion)
{
    struct error ignored;
    dynlib_load_beside(way, companion);
    return dynlib_open(way, NULL, 0, NULL, &ignored) && dynlib_open(companion, NULL, 0, NULL, &ignored);
}

/* Where the search finds none, it may lie where cuDNN's own run path leads: beside it, or in a neighbouring wheel. */
static bool load_cublas(const char *base, size_t cuda)
{
    char name[32], companion[32], own_wheel[32], pattern[96];
    snprintf(name, sizeof(name), "libcublas.so.%zu", cuda);
    snprintf(companion, sizeof(companion), "libcublasLt.so.%zu", cuda);
    snprintf(own_wheel, sizeof(own_wheel), "../../cu%zu/lib", cuda);
    bool found = dynlib_search(name, open_cublas, companion);
    const char *const folders[] = {".", "../../cublas/lib", own_wheel};
    for (size_t i = 0; i < sizeof(folders) / sizeof(folders[0]) && !found; i++) {
        snprintf(pattern, sizeof(pattern), "%s/libcublas*.so.%zu", folders[i], cuda);
        dynlib_load_beside(base, pattern);
        found = open_cublas(name, companion);
    }
    return found;
}

/* Leaves the last part's path. */
static bool load_parts(const char *base, const struct part *part, char path[PATH_MAX])
{
    const char *slash = strrchr(base, '/');
    for (; part->name; part++) {
        int (*check)(void) = NULL;
        struct dynlib_symbol symbol = {part->version_check, 0, true};
        struct error ignored;
        if (snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - base) : 0, base, part->name) >= PATH_MAX ||
            !dynlib_open(path, &symbol, part->version_check != NULL, (void *)&check, &ignored) ||
            (check && check() != CUDNN_STATUS_SUCCESS))
            return false;
    }
    return true;
}

static bool load_copy(const char *way, const struct attempt *attempt)
{
#define X(name, parameters) {#name, offsetof(struct cudnn, name), true},
    static const struct dynlib_symbol symbols[] = {CUDNN_FUNCTIONS(X)};
#undef X
    struct versions found, first;
    struct error ignored;
    Dl_info file;
    char last[PATH_MAX];
    /* Parts get the base that was loaded first, whichever lies beside them. */
    if (!open_versions(way, &found) || !open_versions(attempt->release->base, &first) ||
        first.cudnnGetVersion != found.cudnnGetVersion)
        return false;
    return fits(attempt, &found) && dladdr((void *)found.cudnnGetVersion, &file) &&
           load_cublas(file.dli_fname, found.cudnnGetCudartVersion() / 1000) &&
           load_parts(file.dli_fname, attempt->release->parts, last) &&
           dynlib_open(last, symbols, sizeof(symbols) / sizeof(symbols[0]), attempt->cudnn, &ignored);
}

static bool start_copy(const char *way, void *user)
{
    const struct attempt *attempt = user;
    struct cudnn *cudnn = attempt->cudnn;
    cudnn_handle handle = NULL;
    if (!load_copy(way, attempt) || cudnn->cudnnCreate(&handle) != CUDNN_STATUS_SUCCESS)
        return false;
    cudnn->handle = handle;
    if (cudnn->cudnnSetStream(handle, attempt->stream) || cudnn->cudnnCreateTensorDescriptor(&cudnn->images) ||
        cudnn->cudnnCreateTensorDescriptor(&cudnn->output) || cudnn->cudnnCreateFilterDescriptor(&cudnn->filters) ||
        cudnn->cudnnCreateConvolutionDescriptor(&cudnn->convolution) ||
        cudnn->cudnnCreatePoolingDescriptor(&cudnn->pooling))
        cudnn_stop(cudnn);
    return cudnn->handle != NULL;
}

void cudnn_start(struct cudnn *cudnn, int driver_version, int sm, cuda_stream stream)
{
    *cudnn = (struct cudnn){0};
    /* A release that the process has already comes before a newer one. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < sizeof(releases) / sizeof(releases[0]); i++) {
            const char *base = releases[i].base;
            struct attempt attempt = {cudnn, &releases[i], (size_t)driver_version, (size_t)sm, stream};
            if (pass == 0 ? dynlib_is_loaded(base) && start_copy(base, &attempt)
                          : dynlib_search(base, start_copy, &attempt))
                return;
        }
}

void cudnn_stop(struct cudnn *cudnn)
{
    if (cudnn->pooling)
        cudnn->cudnnDestroyPoolingDescriptor(cudnn->pooling);
    if (cudnn->convolution)
        cudnn->cudnnDestroyConvolutionDescriptor(cudnn->convolution);
    if (cudnn->filters)
        cudnn->cudnnDestroyFilterDescriptor(cudnn->filters);
    if (cudnn->output)
        cudnn->cudnnDestroyTensorDescriptor(cudnn->output);
    if (cudnn->images)
        cudnn->cudnnDestroyTensorDescriptor(cudnn->images);
    if (cudnn->handle)
        cudnn->cudnnDestroy(cudnn->handle);
    *cudnn = (struct cudnn){0};
}
