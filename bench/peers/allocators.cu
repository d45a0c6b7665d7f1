// The peers' side of the allocators' race, with the steps of work_allocate. Each function gives 0 or a CUDA error.
#include <cstdint>
#include <cuda_runtime.h>

#define ALLOCATOR(name) extern "C" int name(const uint32_t *slots, const uint32_t *sizes, size_t steps, void **live)

template <typename Take, typename Give>
static int follow(const uint32_t *slots, const uint32_t *sizes, size_t steps, void **live, Take take, Give give)
{
    for (size_t i = 0; i < steps; i++) {
        if (live[slots[i]])
            give(live[slots[i]]);
        if (cudaError_t error = take(&live[slots[i]], sizes[i]))
            return error;
    }
    return cudaSuccess;
}

#ifdef PYTORCH
#include <c10/cuda/CUDACachingAllocator.h>

ALLOCATOR(by_pytorch)
{
    auto take = [](void **address, size_t size) {
        *address = c10::cuda::CUDACachingAllocator::raw_alloc(size);
        return cudaSuccess;
    };
    return follow(slots, sizes, steps, live, take, c10::cuda::CUDACachingAllocator::raw_delete);
}
#else
#include <cub/util_allocator.cuh>

// By default it keeps no block over 2 MiB, and 6 MiB in all. Here it keeps everything, by powers of two.
ALLOCATOR(by_cub)
{
    static cub::CachingDeviceAllocator cub(2, 8, 24, SIZE_MAX, true);
    return follow(
        slots, sizes, steps, live, [](void **address, size_t size) { return cub.DeviceAllocate(address, size); },
        [](void *address) { cub.DeviceFree(address); });
}

// By default the pool gives its memory back whenever the host waits.
ALLOCATOR(by_async)
{
    static cudaStream_t stream;
    if (!stream) {
        cudaMemPool_t pool;
        uint64_t threshold = UINT64_MAX;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        cudaDeviceGetDefaultMemPool(&pool, 0);
        cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold);
    }
    return follow(
        slots, sizes, steps, live, [](void **address, size_t size) { return cudaMallocAsync(address, size, stream); },
        [](void *address) { cudaFreeAsync(address, stream); });
}
#endif
