/* Finds an NVRTC whose code the driver and the card can run. */
#include "dynlib/nvrtc.h"

#include "base/arena.h"
#include "dynlib/dynlib.h"
#include "dynlib/search.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct wish {
    struct nvrtc *nvrtc;
    int driver_version, sm;
};

/* 0 where it has none for the card. One too old to say is given the card's own, and reports it if that is wrong. */
static int best_architecture(const struct nvrtc *nvrtc, int sm)
{
    int known[64], count = 0, best = 0;
    if (!nvrtc->nvrtcGetNumSupportedArchs || !nvrtc->nvrtcGetSupportedArchs)
        return sm;
    if (nvrtc->nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS || count > (int)COUNT(known) ||
        nvrtc->nvrtcGetSupportedArchs(known) != NVRTC_SUCCESS)
        return 0;
    for (int i = 0; i < count; i++)
        best = known[i] <= sm && known[i] > best ? known[i] : best;
    return best;
}

/* A toolkit, a conda environment and CUDA 13's wheels keep them beside lib/. Older wheels keep them in another package.
 */
static void find_headers(struct nvrtc *nvrtc)
{
    static const char *const places[] = {"../include", "../../cuda_runtime/include", "../../include"};
    void *function;
    Dl_info found;
    char library[PATH_MAX], header[2 * PATH_MAX];
    memcpy((void *)&function, (const void *)&nvrtc->nvrtcVersion, sizeof(function));
    bool is_known = dladdr(function, &found) && realpath(found.dli_fname, library);
    for (size_t i = 0; is_known && i < COUNT(places); i++) {
        snprintf(nvrtc->headers, sizeof(nvrtc->headers), "%.*s/%s", (int)(strrchr(library, '/') - library), library,
                 places[i]);
        snprintf(header, sizeof(header), "%s/cuda_fp16.h", nvrtc->headers);
        if (access(header, R_OK) == 0)
            return;
    }
    nvrtc->headers[0] = '\0';
}

static bool take(const char *way, void *user)
{
#define SYMBOL(required, name, parameters) {#name, offsetof(struct nvrtc, name), required},
    static const struct dynlib_symbol symbols[] = {NVRTC_FUNCTIONS(SYMBOL) SYMBOL(true, nvrtcGetErrorString, ())};
    const struct wish *wish = user;
    struct nvrtc *nvrtc = wish->nvrtc;
    struct error error;
    int major = 0, minor = 0;
    dynlib_load_beside(way, "libnvrtc-builtins.so.*");
    if (!dynlib_open(way, symbols, COUNT(symbols), nvrtc, &error) ||
        nvrtc->nvrtcVersion(&major, &minor) != NVRTC_SUCCESS)
        return false;
    nvrtc->architecture = best_architecture(nvrtc, wish->sm);
    bool gives_cubin = nvrtc->architecture == wish->sm && nvrtc->nvrtcGetCUBIN;
    return nvrtc->architecture && 1000 * major + (gives_cubin ? 0 : 10 * minor) <= wish->driver_version;
}

bool nvrtc_open(struct nvrtc *nvrtc, int driver_version, int sm)
{
    /* Before 11.2, each minor release had a name of its own. */
    static const char *const older[] = {"11.2", "11.1", "11.0", "10.2", "10.1", "10.0", "9.2", "9.1", "9.0", "8.0"};
    struct wish wish = {nvrtc, driver_version, sm};
    char name[32];
    bool found = false;
    for (int major = driver_version / 1000; major >= 12 && !found; major--) {
        snprintf(name, sizeof(name), "libnvrtc.so.%d", major);
        found = dynlib_search(name, take, &wish);
    }
    for (size_t i = 0; i < COUNT(older) && !found; i++) {
        snprintf(name, sizeof(name), "libnvrtc.so.%s", older[i]);
        found = dynlib_search(name, take, &wish);
    }
    if (found)
        find_headers(nvrtc);
    return found;
}
