/* Adds work up as it is reported. The tables are of a fixed size, and cost memory only as far as they are used. */
#include "trace/tally.h"

#include "dynlib/cuda.h"
#include "trace/levels.h"
#include "trace/spans.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PLACES = 2 * TRACE_MOST_KERNELS,
    /* The last quarter of the room for names is kept for kernels that take this share of the time. */
    HEAVY_ONE_IN = 200,
};

struct gpu {
    struct trace_figures figures;
    uint8_t index;
    uint64_t held;
    struct trace_kernel kernels[TRACE_MOST_KERNELS];
    uint16_t places[PLACES];              /* by a name's hash: its kernel's index plus one */
    uint64_t unnamed_nanoseconds[PLACES]; /* by the same */
    struct trace_level levels[TRACE_MOST_LEVELS];
    struct spans spans;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trace_header header = {.format = TRACE_FORMAT};
static char names[TRACE_MOST_NAME_BYTES];
static struct gpu *gpus[TRACE_MOST_GPUS], *_Atomic by_device[TRACE_MOST_GPUS];
static struct {
    struct trace_event *items;
    size_t count, capacity, most;
} events;
static uint32_t process;
static atomic_bool changed;

static void enter(void)
{
    pthread_mutex_lock(&lock);
    changed = true;
}

static void leave(void)
{
    pthread_mutex_unlock(&lock);
}

static size_t hash_of(const char *name, size_t length)
{
    uint64_t hash = length;
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        memcpy(&word, name + at, length - at < 8 ? length - at : 8);
        hash = (hash ^ word ^ hash >> 29) * 0x9e3779b97f4a7c15;
    }
    return (size_t)(hash >> 40) % PLACES;
}

/* The place that has the name, or else the empty one where it would go. */
static uint16_t *place_of(struct gpu *gpu, const char *name, size_t length, size_t hash)
{
    for (;; hash = (hash + 1) % PLACES) {
        const char *known = gpu->places[hash] ? names + gpu->kernels[gpu->places[hash] - 1].name : NULL;
        if (!known || (strncmp(known, name, length) == 0 && !known[length]))
            return &gpu->places[hash];
    }
}

static struct trace_kernel *kernel_named(struct gpu *gpu, const char *name, uint64_t nanoseconds)
{
    size_t length = strnlen(name, TRACE_LONGEST_NAME), hash = hash_of(name, length);
    uint16_t *place = place_of(gpu, name, length, hash);
    if (*place)
        return &gpu->kernels[*place - 1];
    size_t count = gpu->figures.kernel_count + 1, bytes = header.name_bytes + (length + 8) / 8 * 8;
    bool is_crowded = count > TRACE_MOST_KERNELS / 4 * 3 || bytes > TRACE_MOST_NAME_BYTES / 4 * 3;
    if (count > TRACE_MOST_KERNELS || bytes > TRACE_MOST_NAME_BYTES ||
        (is_crowded &&
         (gpu->unnamed_nanoseconds[hash] += nanoseconds) < gpu->figures.kernels.nanoseconds / HEAVY_ONE_IN))
        return NULL;
    gpu->unnamed_nanoseconds[hash] = 0;
    gpu->kernels[count - 1].name = header.name_bytes;
    memcpy(names + header.name_bytes, name, length);
    header.name_bytes = (uint32_t)bytes;
    gpu->figures.kernel_count = *place = (uint16_t)count;
    return &gpu->kernels[count - 1];
}

static struct gpu *add_gpu(const struct trace_figures *figures)
{
    struct gpu *gpu = header.gpu_count < TRACE_MOST_GPUS ? calloc(1, sizeof(*gpu)) : NULL;
    if (gpu) {
        gpu->figures = *figures;
        gpu->index = (uint8_t)header.gpu_count;
        gpus[header.gpu_count++] = gpu;
    }
    return gpu;
}

static void take_over(const struct trace_record *earlier)
{
    header = *earlier->header;
    header.gpu_count = 0;
    header.events_left_out = 0;
    memcpy(names, earlier->names, header.name_bytes);
    for (const struct trace_gpu *from = earlier->gpus; from < earlier->gpus + earlier->header->gpu_count; from++) {
        struct gpu *gpu = add_gpu(from->figures);
        if (!gpu)
            return;
        for (size_t i = 0; i < gpu->figures.kernel_count; i++) {
            const char *name = names + from->kernels[i].name;
            gpu->kernels[i] = from->kernels[i];
            *place_of(gpu, name, strlen(name), hash_of(name, strlen(name))) = (uint16_t)(i + 1);
        }
        gpu->spans.count = gpu->figures.span_count;
        memcpy(gpu->spans.items, from->spans, gpu->spans.count * sizeof(*from->spans));
        memcpy(gpu->levels, from->levels, gpu->figures.level_count * sizeof(*from->levels));
        if (gpu->figures.level_count && gpu->levels[gpu->figures.level_count - 1].bytes)
            levels_add(gpu->levels, &gpu->figures.level_count, header.written, 0);
    }
}

void tally_begin(const struct trace_record *earlier, uint64_t most_events)
{
    enter();
    memcpy(header.magic, TRACE_MAGIC, sizeof(header.magic)); /* NOLINT(bugprone-not-null-terminated-result) */
    if (earlier)
        take_over(earlier);
    header.processes++;
    events.most = most_events;
    process = (uint32_t)getpid();
    leave();
}

void tally_cupti(uint32_t version, const char *path)
{
    enter();
    header.cupti_version = version;
    snprintf(header.cupti_path, sizeof(header.cupti_path), "%s", path);
    leave();
}

void tally_trouble(enum trace_trouble trouble, const char *text)
{
    enter();
    if (!header.troubles[trouble].processes++)
        snprintf(header.troubles[trouble].text, sizeof(header.troubles[trouble].text), "%s", text);
    leave();
}

void tally_finish(void)
{
    enter();
    header.finished++;
    leave();
}

static struct trace_figures ask_driver(int device)
{
    struct trace_figures figures = {0};
    struct cuda cuda;
    struct cuda_uuid uuid;
    struct error ignored;
    if (!cuda_open(&cuda, &ignored))
        return figures;
    cuda.cuDeviceGetName(figures.name, sizeof(figures.name) - 1, device);
    /* The second version names a MIG slice where the first names its card. */
    __typeof__(cuda.cuDeviceGetUuid) get_uuid =
        cuda.cuDeviceGetUuid_v2 ? cuda.cuDeviceGetUuid_v2 : cuda.cuDeviceGetUuid;
    if (get_uuid && get_uuid(&uuid, device) == CUDA_SUCCESS)
        memcpy(figures.uuid, uuid.bytes, sizeof(figures.uuid));
    return figures;
}

/* Call it without the lock. NULL where there is no room. */
static struct gpu *gpu_of(uint32_t device)
{
    if (device >= TRACE_MOST_GPUS || by_device[device])
        return device < TRACE_MOST_GPUS ? by_device[device] : NULL;
    struct trace_figures figures = ask_driver((int)device);
    enter();
    struct gpu *gpu = NULL;
    for (size_t i = 0; i < header.gpu_count; i++)
        if (memcmp(gpus[i]->figures.uuid, figures.uuid, sizeof(figures.uuid)) == 0)
            gpu = gpus[i];
    by_device[device] = gpu = gpu ? gpu : add_gpu(&figures);
    leave();
    return gpu;
}

void tally_device(uint32_t device)
{
    gpu_of(device);
}

static void add(struct trace_sum *sum, const struct trace_event *event)
{
    sum->count++;
    sum->nanoseconds += event->end - event->start;
    sum->bytes += event->bytes;
}

static void add_kernel(struct gpu *gpu, struct trace_event *event, const char *name, bool in_graph)
{
    struct trace_figures *figures = &gpu->figures;
    uint64_t nanoseconds = event->end - event->start;
    add(&figures->kernels, event);
    if (nanoseconds < TRACE_BRIEF_NANOSECONDS)
        add(&figures->brief_kernels, event);
    if (in_graph)
        add(&figures->graph_kernels, event);
    if (!figures->first_kernel || event->start < figures->first_kernel)
        figures->first_kernel = event->start;
    struct trace_kernel *kernel = name ? kernel_named(gpu, name, nanoseconds) : NULL;
    if (!kernel) {
        add(&figures->unnamed_kernels, event);
        return;
    }
    kernel->count++;
    kernel->nanoseconds += nanoseconds;
    event->name = (uint32_t)kernel->name;
}

static void keep_event(const struct trace_event *event)
{
    if (events.count == events.capacity && events.count < events.most) {
        size_t capacity = 2 * events.capacity + 256;
        struct trace_event *items = realloc(events.items, capacity * sizeof(*items));
        if (items) {
            events.items = items;
            events.capacity = capacity;
        }
    }
    if (events.count < events.capacity && events.count < events.most)
        events.items[events.count++] = *event;
    else
        header.events_left_out++;
}

void tally_event(uint32_t device, struct trace_event event, const char *name, bool in_graph)
{
    struct gpu *gpu = gpu_of(device);
    if (!gpu) {
        tally_dropped(event.kind != TRACE_CALL);
        return;
    }
    event.process = process;
    event.gpu = gpu->index;
    event.name = TRACE_NO_NAME;
    enter();
    if (event.kind == TRACE_KERNEL)
        add_kernel(gpu, &event, name, in_graph);
    else if (event.kind == TRACE_COPY)
        add(&gpu->figures.copies[event.which], &event);
    else
        add(event.kind == TRACE_MEMSET ? &gpu->figures.memsets : &gpu->figures.calls[event.which], &event);
    if (event.is_pageable)
        add(&gpu->figures.pageable_copies[event.which], &event);
    if (event.kind != TRACE_CALL)
        spans_add(&gpu->spans, event.start, event.end);
    if (events.most)
        keep_event(&event);
    leave();
}

void tally_memory(uint32_t device, int64_t change)
{
    struct gpu *gpu = gpu_of(device);
    if (!gpu)
        return;
    enter();
    gpu->held += (uint64_t)change;
    if (gpu->held > gpu->figures.peak_bytes)
        gpu->figures.peak_bytes = gpu->held;
    levels_add(gpu->levels, &gpu->figures.level_count, trace_now(), gpu->held);
    leave();
}

void tally_dropped(uint64_t count)
{
    if (!count)
        return;
    enter();
    header.dropped += count;
    leave();
}

bool tally_has_changed(void)
{
    return changed;
}

static char *write_gpu(char *at, const struct gpu *gpu)
{
    struct trace_figures *figures = (void *)at;
    *figures = gpu->figures;
    at = mempcpy(figures + 1, gpu->kernels, figures->kernel_count * sizeof(*gpu->kernels));
    figures->span_count = spans_join(gpu->spans.items, gpu->spans.count, (void *)at, TRACE_MOST_SPANS);
    at += figures->span_count * sizeof(struct trace_span);
    return mempcpy(at, gpu->levels, figures->level_count * sizeof(*gpu->levels));
}

bool tally_snapshot(struct snapshot *snapshot)
{
    enter();
    size_t most = sizeof(header) + header.name_bytes;
    for (size_t i = 0; i < header.gpu_count; i++)
        most += sizeof(gpus[i]->figures) + gpus[i]->figures.kernel_count * sizeof(struct trace_kernel) +
                TRACE_MOST_SPANS * sizeof(struct trace_span) + sizeof(gpus[i]->levels);
    char *start = malloc(most);
    if (start) {
        header.written = trace_now();
        char *at = mempcpy(mempcpy(start, &header, sizeof(header)), names, header.name_bytes);
        for (size_t i = 0; i < header.gpu_count; i++)
            at = write_gpu(at, gpus[i]);
        *snapshot = (struct snapshot){(void *)start, (size_t)(at - start), events.items, events.count};
        events.items = NULL;
        events.count = events.capacity = header.events_left_out = 0;
        changed = false;
    }
    leave();
    return start != NULL;
}
