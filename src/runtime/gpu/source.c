/* Compiles the caller's CUDA source for this card. */
#include "runtime/gpu/source.h"

#include "dynlib/nvrtc.h"
#include "runtime/gpu/gpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What NVRTC calls the text in which it looks the kernel up. */
#define NAME_FILE "__nv_name_map"

static berth_status checked(const struct nvrtc *nvrtc, const char *call, int result)
{
    return result == NVRTC_SUCCESS
               ? BERTH_OK
               : RUNTIME_FAIL(BERTH_ERROR_COMPILE, "%s failed: %s", call, nvrtc->nvrtcGetErrorString(result));
}
#define NVRTC_CALL(nvrtc, name, ...) checked(nvrtc, #name, (nvrtc)->name(__VA_ARGS__))

/* Only the errors in the source, without the lines that they quote. Those about the kernel's name echo any other. */
static berth_status fail_with_log(const struct nvrtc *nvrtc, nvrtc_program program, const char *name, int result)
{
    size_t size = 0;
    char *log = nvrtc->nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS ? calloc(1, size + 1) : NULL,
         *rest = log;
    if (log)
        nvrtc->nvrtcGetProgramLog(program, log);
    bool any_error = false, name_refused = false;
    runtime_set_error("cannot compile the kernel %s", name);
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        bool about_name = strncmp(line, NAME_FILE, strlen(NAME_FILE)) == 0;
        name_refused |= about_name;
        if (!about_name && *line != ' ' && strstr(line, "error") && !strstr(line, "detected in the compilation")) {
            runtime_set_error("%s%s %s", berth_last_error(), any_error ? ";" : ":", line);
            any_error = true;
        }
    }
    free(log);
    if (!any_error)
        runtime_set_error("%s: %s", berth_last_error(),
                          name_refused ? "the source has no one __global__ function of that name"
                                       : nvrtc->nvrtcGetErrorString(result));
    return BERTH_ERROR_COMPILE;
}

static berth_status build(const struct nvrtc *nvrtc, nvrtc_program program, int sm, const char *path, const char *name,
                          struct compiled_source *compiled)
{
    /* A cubin runs under any driver of its major release, where PTX needs one as new as the compiler. */
    bool as_cubin = nvrtc->architecture == sm && nvrtc->nvrtcGetCUBIN;
    char target[48], own_folder[PATH_MAX + 8], headers[PATH_MAX + 8];
    const char *slash = path ? strrchr(path, '/') : NULL;
    snprintf(target, sizeof(target), "--gpu-architecture=%s_%d", as_cubin ? "sm" : "compute", nvrtc->architecture);
    snprintf(own_folder, sizeof(own_folder), "-I%.*s", slash ? (int)(slash - path) + 1 : 1, slash ? path : ".");
    snprintf(headers, sizeof(headers), "-I%s", nvrtc->headers);
    const char *options[] = {target, own_folder, headers}, *symbol = NULL;
    TRY(NVRTC_CALL(nvrtc, nvrtcAddNameExpression, program, name));
    int result = nvrtc->nvrtcCompileProgram(program, *nvrtc->headers ? 3 : 2, options);
    if (result != NVRTC_SUCCESS)
        return fail_with_log(nvrtc, program, name, result);

    size_t size = 0;
    TRY(NVRTC_CALL(nvrtc, nvrtcGetLoweredName, program, name, &symbol));
    TRY(as_cubin ? NVRTC_CALL(nvrtc, nvrtcGetCUBINSize, program, &size)
                 : NVRTC_CALL(nvrtc, nvrtcGetPTXSize, program, &size));
    if (!(compiled->symbol = strdup(symbol)) || !(compiled->image = calloc(1, size + 1)))
        return NO_HOST_MEMORY("a kernel");
    return as_cubin ? NVRTC_CALL(nvrtc, nvrtcGetCUBIN, program, compiled->image)
                    : NVRTC_CALL(nvrtc, nvrtcGetPTX, program, compiled->image);
}

berth_status source_compile(const struct device *device, const char *source, const char *path, const char *name,
                            struct compiled_source *compiled)
{
    const struct gpu *gpu = device->state;
    struct nvrtc nvrtc;
    *compiled = (struct compiled_source){0};
    if (!nvrtc_open(&nvrtc, gpu->driver_version, device->sm))
        return RUNTIME_FAIL(
            BERTH_ERROR_UNSUPPORTED,
            "CUDA source needs NVRTC, and none for CUDA %d or older and sm_%d was found: install a toolkit "
            "or the wheel nvidia-cuda-nvrtc, or give PTX from nvcc -ptx",
            gpu->driver_version / 1000, device->sm);
    nvrtc_program program = NULL;
    TRY(NVRTC_CALL(&nvrtc, nvrtcCreateProgram, &program, source, path ? path : "source", 0, NULL, NULL));
    berth_status status = build(&nvrtc, program, device->sm, path, name, compiled);
    nvrtc.nvrtcDestroyProgram(&program);
    if (status != BERTH_OK) {
        free(compiled->image);
        free(compiled->symbol);
    }
    return status;
}
