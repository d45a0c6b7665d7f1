/* The pretend libcuda's memory: allocations, pinned blocks, and pages mapped at reserved addresses. All of it is the
 * host's own, at the addresses that are handed out. */
#include "compute.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MOST_PINNED_BYTES (INT64_C(8) << 30)

enum {
    GRANULARITY = 2 << 20,
    MOST_GARBAGE = 64 << 20, /* the rest of a larger block is left untouched, and costs nothing */
    MEMORY_TYPE_HOST = 1,
};

/* They last until they have been both released and unmapped. */
struct pages {
    int card, device;
    size_t size;
    bool was_mapped;
    struct region *mapping;
};

struct region {
    char *start;
    size_t size;
    int card, device;           /* the card is -1 for pinned memory */
    uint64_t cards;             /* those that may use it */
    struct cuda_context *owner; /* NULL for a mapping */
    struct pages *pages;        /* of a mapping, until they are released */
};

static void *regions, *reservations;

/* Regions that overlap are equal. */
static int by_place(const void *first, const void *second)
{
    const struct region *a = first, *b = second;
    uintptr_t a_start = (uintptr_t)a->start, b_start = (uintptr_t)b->start;
    return a_start < b_start ? -(b_start - a_start >= a->size) : a_start - b_start >= b->size;
}

static struct region *find(void *const *tree, const void *address, size_t size)
{
    struct region **found = tfind(&(struct region){(char *)address, size}, tree, by_place);
    return found ? *found : NULL;
}

static struct region *add(void **tree, struct region region)
{
    struct region *added = malloc(sizeof *added);
    if (added)
        *added = region;
    if (!added || !tsearch(added, tree, by_place)) {
        free(added);
        return NULL;
    }
    held.handles++;
    return added;
}

static void drop(void **tree, struct region *region)
{
    tdelete(region, tree, by_place);
    free(region);
    held.handles--;
}

static size_t bytes_from(const struct region *region, const void *address)
{
    return region->size - (size_t)((const char *)address - region->start);
}

enum memory memory_at(const void *address, size_t size)
{
    const struct region *region = find(&regions, address, 1);
    if (!region)
        return !address || find(&reservations, address, 1) ? UNUSABLE : PAGEABLE;
    if (region->owner)
        return size > bytes_from(region, address) ? UNUSABLE : region->card < 0 ? PINNED : ON_CARD;
    for (const char *at = address; region && !region->owner && region->cards; region = find(&regions, at, 1)) {
        at = region->start + region->size;
        if ((size_t)(at - (const char *)address) >= size)
            return ON_CARD;
    }
    return UNUSABLE;
}

bool reach(void *context, uint64_t address, struct ptx_span *span)
{
    const struct region *region = find(&regions, (void *)(uintptr_t)address, 1);
    if (!region || !(region->cards >> ((struct cuda_context *)context)->card & 1))
        return false;
    *span = (struct ptx_span){(uintptr_t)region->start, region->size};
    return true;
}

static size_t room_on(int card)
{
    int64_t room =
        card < 0 ? MOST_PINNED_BYTES - held.pinned_bytes : pretend_number(card, "capacity") - held.card_bytes[card];
    return room > 0 ? (size_t)room : 0;
}

static int64_t *bytes_held(int card)
{
    return card < 0 ? &held.pinned_bytes : &held.card_bytes[card];
}

static void fill_with_garbage(void *address, size_t size)
{
    memset(address, PTX_GARBAGE, size < MOST_GARBAGE ? size : MOST_GARBAGE);
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    ENTER(IN_CONTEXT);
    *total_bytes = (size_t)pretend_number(current->card, "capacity");
    *free_bytes = room_on(current->card);
    return 0;
}

static int allocate(struct region region, void **address)
{
    void *start = NULL;
    if (!region.size)
        return INVALID_VALUE;
    if (region.size > room_on(region.card) || posix_memalign(&start, 256, region.size) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    region.start = start;
    if (!add(&regions, region)) {
        free(start);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    fill_with_garbage(start, region.size);
    *bytes_held(region.card) += (int64_t)region.size;
    *address = start;
    return 0;
}

/* Like the real one, it first waits for the context's work. */
static int release(void *address, bool pinned)
{
    struct region *region = find(&regions, address, 1);
    if (!region || region->start != address || !region->owner || (region->card < 0) != pinned)
        return complain(INVALID_VALUE, "no such allocation to free", address);
    drain_context(region->owner);
    *bytes_held(region->card) -= (int64_t)region->size;
    drop(&regions, region);
    free(address);
    return 0;
}

int cuMemAlloc_v2(void **address, size_t size)
{
    ENTER(IN_CONTEXT);
    return allocate((struct region){NULL, size, current->card, current->device, UINT64_C(1) << current->card, current},
                    address);
}

int cuMemFree_v2(void *address)
{
    ENTER(GIVES_BACK);
    return release(address, false);
}

int cuMemAllocHost_v2(void **address, size_t size)
{
    ENTER(IN_CONTEXT);
    return allocate((struct region){NULL, size, -1, current->device, UINT64_MAX, current}, address);
}

int cuMemFreeHost(void *address)
{
    ENTER(GIVES_BACK);
    return release(address, true);
}

int cuPointerGetAttribute(void *value, int attribute, const void *address)
{
    ENTER(ANY_CONTEXT);
    const struct region *region = find(&regions, address, 1);
    if (region && attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(int *)value = region->card < 0 ? MEMORY_TYPE_HOST : CU_MEMORYTYPE_DEVICE;
    else if (region && attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = region->device;
    else
        return INVALID_VALUE;
    return 0;
}

#ifndef PRETEND_OLD_DRIVER

static bool is_whole_pages(const void *address, size_t size)
{
    return size && ((uintptr_t)address | size) % GRANULARITY == 0;
}

static int location_result(struct cuda_location location)
{
    if (location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return INVALID_VALUE;
    int card = pretend_card_of(location.id);
    return card < 0 ? CUDA_ERROR_INVALID_DEVICE : pretend_number(card, "mapping") ? 0 : NOT_SUPPORTED;
}

static void *map_nothing(void *address, size_t size)
{
    return mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1,
                0);
}

int cuMemGetAllocationGranularity(size_t *size, const struct cuda_allocation_properties *of, int option)
{
    ENTER(ANY_CONTEXT);
    *size = GRANULARITY;
    return (unsigned)option > 1 ? INVALID_VALUE : location_result(of->location);
}

int cuMemAddressReserve(void **address, size_t size, size_t alignment, void *wish, unsigned long long flags)
{
    ENTER(ANY_CONTEXT);
    if (!is_whole_pages(wish, size) || alignment & (alignment - 1) || flags)
        return INVALID_VALUE;
    alignment = alignment > GRANULARITY ? alignment : GRANULARITY;
    char *wider = size + alignment > size ? map_nothing(NULL, size + alignment) : MAP_FAILED;
    if (wider == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    size_t before = -(uintptr_t)wider % alignment;
    if (before)
        munmap(wider, before);
    munmap(wider + before + size, alignment - before);
    if (!add(&reservations, (struct region){wider + before, size})) {
        munmap(wider + before, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    held.reserved_ranges++;
    held.reserved_bytes += (int64_t)size;
    *address = wider + before;
    return 0;
}

int cuMemAddressFree(void *address, size_t size)
{
    ENTER(GIVES_BACK);
    struct region *reservation = find(&reservations, address, 1);
    if (!reservation || reservation->start != address || reservation->size != size || find(&regions, address, size))
        return complain(INVALID_VALUE, "these addresses are not one whole reservation, with nothing mapped", address);
    munmap(address, size);
    drop(&reservations, reservation);
    held.reserved_ranges--;
    held.reserved_bytes -= (int64_t)size;
    return 0;
}

int cuMemCreate(unsigned long long *pages, size_t size, const struct cuda_allocation_properties *properties,
                unsigned long long flags)
{
    ENTER(ANY_CONTEXT);
    int result = location_result(properties->location), card = pretend_card_of(properties->location.id);
    if (result || !is_whole_pages(NULL, size) || properties->type != CU_MEM_ALLOCATION_TYPE_PINNED || flags)
        return result ? result : INVALID_VALUE;
    struct pages *made = size <= room_on(card) ? new_handle(HANDLE_PAGES, sizeof *made) : NULL;
    if (!made)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *made = (struct pages){card, properties->location.id, size};
    held.card_bytes[card] += (int64_t)size;
    *pages = (uintptr_t)made;
    return 0;
}

int cuMemRelease(unsigned long long pages)
{
    ENTER(GIVES_BACK);
    struct pages *released = (struct pages *)(uintptr_t)pages;
    if (!is_handle(HANDLE_PAGES, released))
        return complain(INVALID_VALUE, "no such pages to release", released);
    if (released->mapping)
        released->mapping->pages = NULL;
    else
        held.card_bytes[released->card] -= (int64_t)released->size;
    free_handle(HANDLE_PAGES, released);
    return 0;
}

/* Pages are mapped whole, as in the real driver. Unlike there, they can be mapped only once. */
int cuMemMap(void *address, size_t size, size_t offset, unsigned long long pages, unsigned long long flags)
{
    ENTER(ANY_CONTEXT);
    struct pages *mapped = (struct pages *)(uintptr_t)pages;
    const struct region *reservation = find(&reservations, address, 1);
    if (!is_handle(HANDLE_PAGES, mapped) || !is_whole_pages(address, size) || flags || !reservation ||
        size > bytes_from(reservation, address) || find(&regions, address, size))
        return INVALID_VALUE;
    if (offset || size != mapped->size || mapped->was_mapped)
        return NOT_SUPPORTED;
    if (mprotect(address, size, PROT_READ | PROT_WRITE) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    mapped->mapping = add(&regions, (struct region){address, size, mapped->card, mapped->device, .pages = mapped});
    if (!mapped->mapping)
        return CUDA_ERROR_OUT_OF_MEMORY;
    mapped->was_mapped = true;
    madvise(address, size, MADV_HUGEPAGE); /* one page fault instead of 512 */
    fill_with_garbage(address, size);
    return 0;
}

static bool is_whole_mappings(char *address, size_t size)
{
    for (size_t done = 0; done < size;) {
        const struct region *region = find(&regions, address + done, 1);
        if (!region || region->owner || region->start != address + done || region->size > size - done)
            return false;
        done += region->size;
    }
    return size > 0;
}

int cuMemSetAccess(void *address, size_t size, const struct cuda_access *access, size_t count)
{
    ENTER(ANY_CONTEXT);
    if (!count || !is_whole_mappings(address, size))
        return INVALID_VALUE;
    for (size_t i = 0; i < count; i++) {
        int result = location_result(access[i].location);
        if (result || (access[i].flags && access[i].flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE))
            return result ? result : NOT_SUPPORTED;
        uint64_t card = UINT64_C(1) << pretend_card_of(access[i].location.id);
        for (size_t done = 0; done < size;) {
            struct region *region = find(&regions, (char *)address + done, 1);
            region->cards = access[i].flags ? region->cards | card : region->cards & ~card;
            done += region->size;
        }
    }
    return 0;
}

/* It does not wait for queued work, which then faults. */
int cuMemUnmap(void *address, size_t size)
{
    ENTER(GIVES_BACK);
    if (!is_whole_mappings(address, size))
        return complain(INVALID_VALUE, "these addresses are not whole mappings", address);
    for (struct region *region; (region = find(&regions, address, size));) {
        if (region->pages)
            region->pages->mapping = NULL;
        else
            held.card_bytes[region->card] -= (int64_t)region->size;
        drop(&regions, region);
    }
    map_nothing(address, size);
    return 0;
}

#endif
