/* Memory from the driver: whole allocations, and pages behind reserved addresses. */
#include "runtime/gpu/gpu.h"

berth_status gpu_memory(struct device *device, size_t *free_bytes, size_t *total_bytes)
{
    struct gpu *gpu = device->state;
    TRY(gpu_enter(gpu));
    return CALL(gpu, cuMemGetInfo_v2, free_bytes, total_bytes);
}

static berth_status refused(berth_status status, size_t size, const char *kind)
{
    if (status != BERTH_OK)
        runtime_set_error("cannot allocate %zu bytes of %s memory: %s", size, kind, berth_last_error());
    return status;
}

berth_status gpu_allocate(struct device *device, enum memory_kind memory, size_t size, void **address)
{
    struct gpu *gpu = device->state;
    TRY(gpu_enter(gpu));
    if (memory == MEMORY_PINNED)
        return refused(CALL(gpu, cuMemAllocHost_v2, address, size), size, "pinned host");
    return refused(CALL(gpu, cuMemAlloc_v2, address, size), size, "GPU");
}

void gpu_release(struct device *device, enum memory_kind memory, void *address)
{
    struct gpu *gpu = device->state;
    gpu_drain(gpu);
    if (memory == MEMORY_PINNED)
        gpu->cuda.cuMemFreeHost(address);
    else
        gpu->cuda.cuMemFree_v2(address);
}

static struct cuda_allocation_properties on_card(const struct gpu *gpu)
{
    return (struct cuda_allocation_properties){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                               .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu->card}};
}

size_t gpu_page_size(const struct gpu *gpu)
{
    struct cuda_allocation_properties properties = on_card(gpu);
    size_t size = 0;
    bool can_map =
        gpu->cuda.cuMemGetAllocationGranularity &&
        gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
        gpu->cuda.cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) == CUDA_SUCCESS;
    return can_map ? size : 0;
}

berth_status gpu_reserve(struct device *device, size_t size, void **address)
{
    struct gpu *gpu = device->state;
    TRY(gpu_enter(gpu));
    return CALL(gpu, cuMemAddressReserve, address, size, 0, NULL, 0);
}

void gpu_unreserve(struct device *device, void *address, size_t size)
{
    const struct gpu *gpu = device->state;
    gpu->cuda.cuCtxSetCurrent(gpu->primary);
    gpu->cuda.cuMemAddressFree(address, size);
}

berth_status gpu_map(struct device *device, void *address, size_t size)
{
    struct gpu *gpu = device->state;
    struct cuda_allocation_properties properties = on_card(gpu);
    struct cuda_access access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    unsigned long long pages = 0;
    TRY(gpu_enter(gpu));
    TRY(refused(CALL(gpu, cuMemCreate, &pages, size, &properties, 0), size, "GPU"));
    berth_status status = CALL(gpu, cuMemMap, address, size, 0, pages, 0);
    /* The mapping keeps the pages from here on. */
    gpu->cuda.cuMemRelease(pages);
    if (status != BERTH_OK)
        return status;
    status = CALL(gpu, cuMemSetAccess, address, size, &access, 1);
    if (status != BERTH_OK)
        gpu->cuda.cuMemUnmap(address, size);
    return status;
}

void gpu_unmap(struct device *device, void *address, size_t size)
{
    struct gpu *gpu = device->state;
    gpu_drain(gpu);
    gpu->cuda.cuMemUnmap(address, size);
}
