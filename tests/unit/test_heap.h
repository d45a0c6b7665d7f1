/* A back end for the tests of the heap, with no memory behind its addresses. It checks the driver's rules, can fail any
 * call, and keeps books of its own, against which `take` and `give` check the heap after each call. */
#ifndef BERTH_TESTS_UNIT_TEST_HEAP_H
#define BERTH_TESTS_UNIT_TEST_HEAP_H

#include "runtime/memory/heap.h"
#include "test_asserts.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define NONE SIZE_MAX

enum {
    MOST_RANGES = 4096,
    MOST_PAGES = 2048,
    MOST_LIVE = 4096,
    RANGE_BITS = 40, /* the rest of an address is the number of its range, plus one */
};

/* An allocation, or reserved addresses. */
struct range {
    size_t size; /* 0 when it is not in use */
    struct page {
        bool mapped;
        int users;
    } * pages;         /* of reserved addresses */
    size_t block_size; /* of the block in an allocation, or 0 */
    uint64_t last_use; /* the place in the queue */
};

struct event {
    uint64_t place;
};

static struct fake {
    struct device device;
    struct heap *heap;
    struct heap_limits limits;
    enum memory_kind memory;
    size_t capacity; /* of the card */
    bool refuses_addresses, refuses_pages;
    uint64_t failing_call, fallible_calls; /* counted from 1 */
    berth_status failure;
    uint64_t heap_calls, counts_period;
    uint64_t memory_calls, waits, queued, done;
    size_t held, peak_held, used, peak_used, idle_pages, events, range_count, live_count;
    struct range ranges[MOST_RANGES];
    struct live {
        struct block *block, copy;
    } live[MOST_LIVE];
} fake;

static berth_status fallible(void)
{
    return ++fake.fallible_calls == fake.failing_call ? RUNTIME_FAIL(fake.failure, "made to fail") : BERTH_OK;
}

static berth_status hold(size_t size)
{
    fake.memory_calls++;
    TRY(fallible());
    if (size > fake.capacity - fake.held)
        return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "the card is full");
    fake.held += size;
    assert_true(fake.held <= fake.limits.held);
    if (fake.peak_held < fake.held)
        fake.peak_held = fake.held;
    return BERTH_OK;
}

static void let_go(size_t size)
{
    fake.memory_calls++;
    fake.held -= size;
    fake.done = fake.queued;
}

static struct range *new_range(size_t size, void **address)
{
    size_t index = 0;
    while (index < fake.range_count && fake.ranges[index].size)
        index++;
    fake.range_count += index == fake.range_count;
    assert_true(index < MOST_RANGES && size > 0);
    fake.ranges[index] = (struct range){size};
    *address = (void *)((index + 1) << RANGE_BITS);
    return &fake.ranges[index];
}

static size_t offset_of(const void *address)
{
    return (uintptr_t)address & (((size_t)1 << RANGE_BITS) - 1);
}

static struct range *range_of(const void *address, size_t size)
{
    size_t index = ((uintptr_t)address >> RANGE_BITS) - 1;
    assert_true(index < fake.range_count && offset_of(address) + size <= fake.ranges[index].size);
    return &fake.ranges[index];
}

static struct page *page_at(const void *address, size_t size)
{
    struct range *range = range_of(address, size);
    assert_true(range->pages && size == fake.device.page_size && offset_of(address) % size == 0);
    return &range->pages[offset_of(address) / fake.device.page_size];
}

static berth_status fake_allocate(struct device *device, enum memory_kind memory, size_t size, void **address)
{
    assert_true(device == &fake.device && memory == fake.memory);
    TRY(hold(size));
    new_range(size, address);
    return BERTH_OK;
}

static void fake_release(struct device *device, enum memory_kind memory, void *address)
{
    struct range *range = range_of(address, 1);
    assert_true(device == &fake.device && memory == fake.memory);
    assert_true(!range->pages && !range->block_size && offset_of(address) == 0);
    let_go(range->size);
    range->size = 0;
}

static berth_status fake_reserve(struct device *device, size_t size, void **address)
{
    assert_true(fake.memory == MEMORY_DEVICE && size % device->page_size == 0 &&
                size / device->page_size <= MOST_PAGES);
    TRY(fallible());
    if (fake.refuses_addresses)
        return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "no addresses");
    new_range(size, address)->pages = calloc(MOST_PAGES, sizeof(struct page));
    return BERTH_OK;
}

static void fake_unreserve(struct device *device, void *address, size_t size)
{
    struct range *range = range_of(address, size);
    assert_true(range->pages && size == range->size);
    bool any_mapped = false;
    for (size_t i = 0; i < size / device->page_size; i++)
        any_mapped |= range->pages[i].mapped;
    assert_false(any_mapped);
    free(range->pages);
    *range = (struct range){0};
}

static berth_status fake_map(struct device *device, void *address, size_t size)
{
    struct page *page = page_at(address, size);
    assert_true(device == &fake.device && !page->mapped);
    if (fake.refuses_pages)
        return RUNTIME_FAIL(BERTH_ERROR_DRIVER, "not supported");
    TRY(hold(size));
    page->mapped = true;
    fake.idle_pages++;
    return BERTH_OK;
}

static void fake_unmap(struct device *device, void *address, size_t size)
{
    struct page *page = page_at(address, size);
    assert_true(device == &fake.device && page->mapped && !page->users);
    page->mapped = false;
    fake.idle_pages--;
    let_go(size);
}

static berth_status fake_event_new(struct device *device, bool timed, struct event **event)
{
    assert_true(device == &fake.device && !timed);
    TRY(fallible());
    *event = calloc(1, sizeof(**event));
    fake.events++;
    return BERTH_OK;
}

static void fake_event_free(struct device *device, struct event *event)
{
    (void)device;
    fake.events--;
    free(event);
}

static berth_status fake_event_record(struct device *device, struct event *event)
{
    (void)device;
    TRY(fallible());
    event->place = fake.queued;
    return BERTH_OK;
}

static bool fake_event_passed(struct device *device, struct event *event)
{
    (void)device;
    return event->place <= fake.done;
}

static berth_status fake_event_wait(struct device *device, struct event *event)
{
    (void)device;
    TRY(fallible());
    fake.waits++;
    if (fake.done < event->place)
        fake.done = event->place;
    return BERTH_OK;
}

static const struct backend fake_backend = {
    .allocate = fake_allocate,
    .release = fake_release,
    .reserve = fake_reserve,
    .unreserve = fake_unreserve,
    .map = fake_map,
    .unmap = fake_unmap,
    .event_new = fake_event_new,
    .event_free = fake_event_free,
    .event_record = fake_event_record,
    .event_passed = fake_event_passed,
    .event_wait = fake_event_wait,
};

/* Gives the counts by the books. */
static struct heap_counts checked_limits(void)
{
    size_t cached = fake.idle_pages * fake.device.page_size, largest = cached ? fake.device.page_size : 0, slack = 0;
    for (const struct range *range = fake.ranges; range < fake.ranges + fake.range_count; range++) {
        if (range->block_size) {
            slack += range->size - range->block_size;
        } else if (!range->pages) {
            cached += range->size;
            largest = largest < range->size ? range->size : largest;
        }
    }
    assert_true(cached + slack <= fake.limits.cached);
    assert_true(largest <= fake.limits.cached_block);
    assert_true(slack <= fake.limits.cached / 4 && slack <= fake.limits.held / 64);
    return (struct heap_counts){.cached = cached, .largest_cached = largest};
}

static struct heap_counts checked_counts(void)
{
    struct heap_counts booked = checked_limits(), counts = heap_counts(fake.heap);
    assert_int_equal(counts.held, fake.held);
    assert_int_equal(counts.used, fake.used);
    assert_int_equal(counts.cached, booked.cached);
    assert_int_equal(counts.largest_cached, booked.largest_cached);
    assert_int_equal(counts.peak_used, fake.peak_used);
    /* Pages that were mapped for a take that failed never count as held. */
    assert_in_range(counts.peak_held, counts.held, fake.peak_held);
    return counts;
}

/* Asking for the counts settles the blocks that wait, so a test that always asked would never have any. */
static struct heap_counts checked_call(void)
{
    return ++fake.heap_calls % fake.counts_period ? checked_limits() : checked_counts();
}

/* Enters a block in the books, or with a `change` of -1 strikes it out. */
static void book(struct block block, int change)
{
    struct range *range = range_of(block.address, block.size);
    size_t offset = offset_of(block.address), page_size = fake.device.page_size;
    fake.used += (size_t)change * block.size;
    if (!range->pages) {
        assert_true(offset == 0 && range->block_size == (change > 0 ? 0 : block.size));
        assert_true(fake.memory == MEMORY_DEVICE || change < 0 || range->last_use <= fake.done);
        range->block_size = change > 0 ? block.size : 0;
        range->last_use = ++fake.queued;
        return;
    }
    assert_true(block.size <= fake.limits.cached_block);
    for (size_t i = offset / page_size; i <= (offset + block.size - 1) / page_size; i++) {
        struct page *page = &range->pages[i];
        assert_true(page->mapped);
        fake.idle_pages -= page->users == 0;
        page->users += change;
        fake.idle_pages += page->users == 0;
    }
}

/* The block becomes the last of `fake.live`. */
static berth_status take(size_t size)
{
    struct block *block = NULL;
    runtime_set_error("earlier");
    berth_status status = heap_take(fake.heap, size, &block);
    assert_int_equal(strcmp(berth_last_error(), "earlier") == 0, status == BERTH_OK);
    if (status == BERTH_OK) {
        uintptr_t start = (uintptr_t)block->address;
        bool overlaps = false;
        for (const struct live *other = fake.live; other < fake.live + fake.live_count; other++)
            overlaps |= start < (uintptr_t)other->copy.address + other->copy.size &&
                        (uintptr_t)other->copy.address < start + size;
        assert_false(overlaps);
        assert_true(block->size == size && start % 256 == 0 && fake.live_count < MOST_LIVE);
        fake.live[fake.live_count++] = (struct live){block, *block};
        book(*block, 1);
        fake.peak_used = fake.peak_used < fake.used ? fake.used : fake.peak_used;
    }
    size_t cached = checked_call().cached;
    assert_true(status != BERTH_ERROR_OUT_OF_MEMORY || cached == 0 || fake.fallible_calls == fake.failing_call);
    return status;
}

/* The last of `fake.live` takes its place. */
static void give(size_t index)
{
    struct live live = fake.live[index];
    fake.live[index] = fake.live[--fake.live_count];
    assert_true(live.block->address == live.copy.address && live.block->size == live.copy.size);
    book(live.copy, -1);
    runtime_set_error("earlier");
    heap_give(fake.heap, live.block);
    assert_string_equal(berth_last_error(), "earlier");
    checked_call();
}

static void open_fake(enum memory_kind memory, size_t page_size, struct heap_limits limits)
{
    memset(&fake, 0, offsetof(struct fake, ranges));
    fake.device = (struct device){.backend = &fake_backend, .is_gpu = true, .page_size = page_size};
    fake.limits = limits;
    fake.memory = memory;
    fake.counts_period = 499;
    fake.capacity = (size_t)1 << RANGE_BITS;
    assert_int_equal(heap_new(&fake.device, memory, limits, &fake.heap), BERTH_OK);
    assert_int_equal(fake.fallible_calls, 0);
}

/* Leaves the live blocks to the heap. */
static void close_fake(void)
{
    while (fake.live_count)
        book(fake.live[--fake.live_count].copy, -1);
    heap_free(fake.heap);
    assert_int_equal(fake.held, 0);
    assert_int_equal(fake.events, 0);
    for (size_t i = 0; i < fake.range_count; i++)
        assert_int_equal(fake.ranges[i].size, 0);
}

#endif
