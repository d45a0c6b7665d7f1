/* Compiles generated kernels at their first use, keeps those used most lately, and starts them. */
#include "base/clock.h"
#include "runtime/gpu/gpu.h"
#include "runtime/gpu/ptx.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum {
    BUCKETS = 512,
    /* A kernel is no longer wanted when this many acquisitions in a row have not used it. */
    IDLE_ACQUISITIONS = 8,
};

struct compiled {
    LIST_ENTRY(compiled) in_bucket;
    TAILQ_ENTRY(compiled) by_use;
    void (*write_ptx)(struct ptx *ptx);
    cuda_module module;
    cuda_function function;
    unsigned shared_allowed;
    int resident_blocks; /* on a multiprocessor; 0 until it is asked */
    bool has_started;
    uint64_t last_acquisition;
    size_t variant_size;
    unsigned char variant[];
};

struct kernel_cache {
    LIST_HEAD(, compiled) buckets[BUCKETS];
    TAILQ_HEAD(, compiled) by_use; /* the longest unused first */
    uint64_t acquisition;
};

berth_status gpu_load(const struct gpu *gpu, const void *image, const char *name, cuda_module *module,
                      cuda_function *function)
{
    char log[1024] = "";
    int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    /* The driver takes the size in place of a pointer. */
    void *values[] = {log, (void *)(sizeof(log) - 1)};
    int result = gpu->cuda.cuModuleLoadDataEx(module, image, 2, options, values);
    berth_status status = gpu_checked(gpu, "cuModuleLoadDataEx", result);
    if (cuda_lasting_fault(result))
        return status;
    if (status != BERTH_OK)
        return RUNTIME_FAIL(status == BERTH_ERROR_DRIVER ? BERTH_ERROR_COMPILE : status,
                            "cannot compile the kernel %s: %s%s%s", name, berth_last_error(), *log ? ": " : "", log);
    result = gpu->cuda.cuModuleGetFunction(function, *module, name);
    if (result == CUDA_SUCCESS)
        return BERTH_OK;
    gpu->cuda.cuModuleUnload(*module);
    if (result == CUDA_ERROR_NOT_FOUND)
        return RUNTIME_FAIL(BERTH_ERROR_COMPILE,
                            "the code has no kernel named %s; in C++, declare it extern \"C\" to keep its name", name);
    return gpu_checked(gpu, "cuModuleGetFunction", result);
}

static berth_grid without_zeros(berth_grid grid)
{
    for (int axis = 1; axis < 3; axis++) {
        grid.blocks[axis] += !grid.blocks[axis];
        grid.threads[axis] += !grid.threads[axis];
    }
    return grid;
}

int gpu_start_quietly(const struct gpu *gpu, cuda_function function, const berth_grid *grid, void **parameters)
{
    return gpu->cuda.cuLaunchKernel(function, grid->blocks[0], grid->blocks[1], grid->blocks[2], grid->threads[0],
                                    grid->threads[1], grid->threads[2], grid->shared_bytes, gpu->stream, parameters,
                                    NULL);
}

berth_status gpu_start(const struct gpu *gpu, cuda_function function, unsigned *shared_allowed, berth_grid grid,
                       void **parameters)
{
    if (grid.shared_bytes > *shared_allowed) {
        TRY(CALL(gpu, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 (int)grid.shared_bytes));
        *shared_allowed = grid.shared_bytes;
    }
    grid = without_zeros(grid);
    return gpu_checked(gpu, "cuLaunchKernel", gpu_start_quietly(gpu, function, &grid, parameters));
}

static size_t bucket_of(const struct kernel *kernel)
{
    uint64_t hash = (uintptr_t)kernel->write_ptx;
    for (size_t at = 0; at + sizeof(uint64_t) <= kernel->variant_size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)kernel->variant + at, sizeof(word));
        hash = (hash ^ hash >> 32 ^ word) * 0x9E3779B97F4A7C15U;
    }
    return (hash * 0x9E3779B97F4A7C15U >> 32) % BUCKETS;
}

static bool is_form_of(const struct compiled *compiled, const struct kernel *kernel)
{
    return compiled->write_ptx == kernel->write_ptx && compiled->variant_size == kernel->variant_size &&
           (!kernel->variant_size || memcmp(compiled->variant, kernel->variant, kernel->variant_size) == 0);
}

static void drop_oldest(struct device *device)
{
    struct gpu *gpu = device->state;
    gpu_drain(gpu);
    gpu_forget_graphs(gpu);
    struct compiled *oldest = TAILQ_FIRST(&gpu->kernels->by_use);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see TAILQ_REMOVE change the first */
    gpu->cuda.cuModuleUnload(oldest->module);
    TAILQ_REMOVE(&gpu->kernels->by_use, oldest, by_use);
    LIST_REMOVE(oldest, in_bucket);
    free(oldest);
    device->kernels.kept--;
    device->kernels.dropped++;
}

static berth_status compile(struct device *device, const struct kernel *kernel, struct compiled **made)
{
    const struct gpu *gpu = device->state;
    double started = clock_seconds();
    struct compiled *compiled = calloc(1, sizeof(*compiled) + kernel->variant_size);
    char *text = NULL;
    berth_status status = compiled ? ptx_write_kernel(kernel, &text) : NO_HOST_MEMORY("a kernel");
    if (status == BERTH_OK)
        status = gpu_load(gpu, text, kernel->name, &compiled->module, &compiled->function);
    free(text);
    device->kernels.compile_seconds += clock_seconds() - started;
    if (status != BERTH_OK) {
        free(compiled);
        return status;
    }
    /* Those of ours that have both static and dynamic bytes take at most half of this in all. */
    compiled->shared_allowed = CUDA_USUAL_SHARED_BYTES;
    compiled->write_ptx = kernel->write_ptx;
    compiled->variant_size = kernel->variant_size;
    if (kernel->variant_size)
        memcpy(compiled->variant, kernel->variant, kernel->variant_size);
    device->kernels.compiled++;
    *made = compiled;
    return BERTH_OK;
}

static berth_status find(struct device *device, const struct kernel *kernel, struct compiled **found)
{
    struct gpu *gpu = device->state;
    if (!gpu->kernels) {
        if (!(gpu->kernels = calloc(1, sizeof(*gpu->kernels))))
            return NO_HOST_MEMORY("a kernel");
        TAILQ_INIT(&gpu->kernels->by_use);
    }
    struct kernel_cache *cache = gpu->kernels;
    size_t bucket = bucket_of(kernel);
    struct compiled *compiled = LIST_FIRST(&cache->buckets[bucket]);
    while (compiled && !is_form_of(compiled, kernel))
        compiled = LIST_NEXT(compiled, in_bucket);
    if (compiled) {
        TAILQ_REMOVE(&cache->by_use, compiled, by_use);
    } else {
        TRY(gpu_enter(gpu));
        if (device->options.kernels_kept && device->kernels.kept == device->options.kernels_kept)
            drop_oldest(device);
        TRY(compile(device, kernel, &compiled));
        LIST_INSERT_HEAD(&cache->buckets[bucket], compiled, in_bucket);
        device->kernels.kept++;
    }
    TAILQ_INSERT_TAIL(&cache->by_use, compiled, by_use);
    compiled->last_acquisition = cache->acquisition;
    *found = compiled;
    return BERTH_OK;
}

berth_status gpu_run(struct device *device, const struct kernel *kernel, berth_grid grid, const void *arguments)
{
    struct gpu *gpu = device->state;
    struct compiled *compiled = NULL;
    TRY(find(device, kernel, &compiled));
    device->kernels.reused += compiled->has_started;
    /* A first launch goes at once, since it is the one that the driver may refuse. */
    if (compiled->has_started && gpu_may_hold_back(gpu, kernel->arguments_size) &&
        grid.shared_bytes <= compiled->shared_allowed) {
        grid = without_zeros(grid);
        return gpu_hold_back(gpu, compiled->function, &grid, arguments, kernel->arguments_size);
    }
    void *parameters[] = {(void *)arguments};
    TRY(gpu_enter(gpu));
    TRY(gpu_start(gpu, compiled->function, &compiled->shared_allowed, grid, parameters));
    compiled->has_started = true;
    return BERTH_OK;
}

berth_status gpu_resident_threads(struct device *device, const struct kernel *kernel, uint64_t *threads)
{
    struct gpu *gpu = device->state;
    struct compiled *compiled = NULL;
    TRY(find(device, kernel, &compiled));
    if (!compiled->resident_blocks) {
        TRY(gpu_enter(gpu));
        TRY(CALL(gpu, cuOccupancyMaxActiveBlocksPerMultiprocessor, &compiled->resident_blocks, compiled->function,
                 KERNEL_BLOCK_THREADS, 0));
    }
    *threads = (uint64_t)device->processors * (uint64_t)compiled->resident_blocks * KERNEL_BLOCK_THREADS;
    return BERTH_OK;
}

void gpu_retire(struct device *device)
{
    struct kernel_cache *cache = ((struct gpu *)device->state)->kernels;
    if (!cache)
        return;
    while (device->kernels.kept &&
           cache->acquisition - TAILQ_FIRST(&cache->by_use)->last_acquisition >= IDLE_ACQUISITIONS)
        drop_oldest(device);
    cache->acquisition++;
}

void gpu_kernels_close(struct device *device)
{
    while (device->kernels.kept)
        drop_oldest(device);
    free(((struct gpu *)device->state)->kernels);
}
