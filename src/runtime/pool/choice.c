/* Chooses a pool's devices. The CPU stands in only on a machine with no NVIDIA GPU at all, as it does for `berth run`.
 */
#include "runtime/pool/options.h"

#include "base/arena.h"
#include "runtime/gpu/interop.h"

#include <glob.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static atomic_bool driver_started, driver_inherited;

void gpus_after_fork(void)
{
    driver_inherited = driver_started;
}

static bool holds(const char *folder, const char *name, const char *start)
{
    char path[PATH_MAX], text[16] = "";
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    bool found = file && fgets(text, sizeof(text), file) && strncmp(text, start, strlen(start)) == 0;
    if (file)
        fclose(file);
    return found;
}

static bool is_nvidia_display(const char *folder)
{
    return holds(folder, "vendor", "0x10de") && holds(folder, "class", "0x03");
}

static bool machine_has_gpu(void)
{
    static const struct {
        const char *pattern;
        bool (*counts)(const char *path);
    } signs[] = {
        {"/dev/nvidia[0-9]*"},
        {"/proc/driver/nvidia/gpus/*"},
        {"/usr/lib/wsl/lib/libcuda.so.1*"},
        {"/dev/nvgpu"},
        {"/dev/nvhost-gpu"},
        {"/sys/bus/pci/devices/*", is_nvidia_display},
    };
    bool found = false;
    for (size_t i = 0; i < COUNT(signs) && !found; i++) {
        glob_t paths = {0};
        if (glob(signs[i].pattern, GLOB_NOSORT, NULL, &paths) == 0)
            for (size_t at = 0; at < paths.gl_pathc && !found; at++)
                found = !signs[i].counts || signs[i].counts(paths.gl_pathv[at]);
        globfree(&paths);
    }
    return found;
}

static berth_status explain_absence(const struct options *options, berth_status status, int *count)
{
    *count = 0;
    if (!machine_has_gpu())
        return options->wants_gpu
                   ? RUNTIME_FAIL(BERTH_ERROR_NO_DEVICE, "backend is gpu, and this machine has no NVIDIA GPU")
                   : RUNTIME_FAIL(BERTH_OK, "%s", ""); /* the missing driver was no failure */
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    if (status == BERTH_ERROR_NO_DEVICE && mask)
        return RUNTIME_FAIL(
            status,
            "this machine has an NVIDIA GPU, but the driver shows none under CUDA_VISIBLE_DEVICES='%s'. "
            "To compute on the CPU, set BERTH_BACKEND=cpu",
            mask);
    return RUNTIME_FAIL(status == BERTH_ERROR_NO_DEVICE ? BERTH_ERROR_DRIVER : status,
                        "this machine has an NVIDIA GPU that cannot be used: %s. `berth doctor` says why, and `berth "
                        "run` may mend it. To compute on the CPU, set BERTH_BACKEND=cpu",
                        berth_last_error());
}

berth_status options_choose_gpus(const struct options *options, int ordinals[MOST_GPUS], int *count)
{
    *count = 0;
    if (options->wants_cpu)
        return BERTH_OK;
    if (driver_inherited)
        return RUNTIME_FAIL(BERTH_ERROR_FORKED, "the GPU was in use before this process forked, and CUDA cannot start "
                                                "again: fork before the first pool, or exec, or set backend=cpu");
    int visible = 0;
    berth_status status = gpu_count(&visible);
    if (status == BERTH_OK && visible < 1)
        status = RUNTIME_FAIL(BERTH_ERROR_NO_DEVICE, "the driver shows no GPU");
    if (status != BERTH_OK)
        return explain_absence(options, status, count);
    driver_started = true;

    int wanted = options->named_count ? options->named_count : visible < MOST_GPUS ? visible : MOST_GPUS;
    for (int i = 0; i < wanted; i++) {
        ordinals[i] = options->named_count ? options->named_gpus[i] : i;
        if (ordinals[i] >= visible)
            return RUNTIME_FAIL(BERTH_ERROR_NO_DEVICE,
                                "devices names GPU %d, but this process sees %d, which it counts from 0", ordinals[i],
                                visible);
    }
    *count = options->max_gpus > 0 && options->max_gpus < wanted ? options->max_gpus : wanted;
    return BERTH_OK;
}
