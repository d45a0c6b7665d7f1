/* The CPU back end. Work is done before the call returns, so its queue is always empty. */
#include "runtime/cpu/state.h"

#include "base/clock.h"
#include "runtime/processors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    ALIGNMENT = 256,
    HUGE_PAGE = 2 << 20,
};

struct event {
    double time;
};

/* Finds the line "key : value" in a file of /proc. */
static bool read_field(const char *path, const char *key, char *value, size_t size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getline(&line, &capacity, file) > 0) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        const char *rest = line + strlen(key);
        rest += strspn(rest, " \t:");
        found = snprintf(value, size, "%.*s", (int)strcspn(rest, "\n"), rest) > 0;
    }
    free(line);
    fclose(file);
    return found;
}

static berth_status cpu_open(struct device *device, int ordinal)
{
    (void)ordinal;
    snprintf(device->place, sizeof(device->place), "cpu");
    struct cpu_state *state = device->state = calloc(1, sizeof(*state));
    if (!state)
        return NO_HOST_MEMORY("a device");
    state->loops = vector_loops_best();
    device->processors = threads_to_use(device->options.threads);
    /* Arm kernels name no model. */
    struct utsname system;
    if (!read_field("/proc/cpuinfo", "model name", device->name, sizeof(device->name)))
        snprintf(device->name, sizeof(device->name), "%s processor", uname(&system) == 0 ? system.machine : "unknown");
    return BERTH_OK;
}

static void cpu_close(struct device *device)
{
    struct cpu_state *state = device->state;
    if (!state)
        return;
    crew_free(state->crew);
    free(state->workspace);
    free(state);
}

static berth_status cpu_memory(struct device *device, size_t *free_bytes, size_t *total_bytes)
{
    (void)device;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    *total_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * page;
    /* The count of free pages leaves out the page cache, which the kernel gives up on demand. */
    char kibibytes[32];
    if (read_field("/proc/meminfo", "MemAvailable", kibibytes, sizeof(kibibytes)))
        *free_bytes = strtoull(kibibytes, NULL, 10) * 1024;
    else
        *free_bytes = (size_t)sysconf(_SC_AVPHYS_PAGES) * page;
    return BERTH_OK;
}

static berth_status cpu_allocate(struct device *device, enum memory_kind memory, size_t size, void **address)
{
    (void)device;
    (void)memory;
    bool huge = size >= 2 * (size_t)HUGE_PAGE;
    if (posix_memalign(address, huge ? HUGE_PAGE : ALIGNMENT, size) != 0)
        return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "cannot allocate %zu bytes of host memory", size);
    /* Only advice: where the system refuses, small pages serve. */
    if (huge)
        (void)madvise(*address, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return BERTH_OK;
}

static void cpu_release(struct device *device, enum memory_kind memory, void *address)
{
    (void)device;
    (void)memory;
    free(address);
}

static berth_status cpu_fill(struct device *device, void *address, unsigned char byte, size_t size)
{
    (void)device;
    memset(address, byte, size);
    return BERTH_OK;
}

static berth_status cpu_copy(struct device *device, void *to, const void *from, size_t size)
{
    (void)device;
    memcpy(to, from, size);
    return BERTH_OK;
}

static berth_status cpu_launch(struct device *device, const struct kernel *kernel, size_t items, const void *arguments)
{
    (void)device;
    (void)items;
    kernel->run_on_cpu(arguments);
    return BERTH_OK;
}

static berth_status cpu_wait(struct device *device)
{
    (void)device;
    return BERTH_OK;
}

static void cpu_retire(struct device *device)
{
    struct cpu_state *state = device->state;
    free(state->workspace);
    state->workspace = NULL;
    state->workspace_size = 0;
}

void cpu_parallel(struct device *device, size_t count, crew_task task, void *user)
{
    crew_run(&((struct cpu_state *)device->state)->crew, device->processors, count, task, user);
}

berth_status cpu_workspace(struct device *device, size_t size, char **address)
{
    struct cpu_state *state = device->state;
    if (!state->workspace || size > state->workspace_size) {
        void *larger = NULL;
        cpu_retire(device);
        TRY(cpu_allocate(device, MEMORY_DEVICE, size ? size : 1, &larger));
        state->workspace = larger;
        state->workspace_size = size;
    }
    *address = state->workspace;
    return BERTH_OK;
}

static berth_status cpu_event_new(struct device *device, bool timed, struct event **event)
{
    (void)device;
    (void)timed;
    *event = calloc(1, sizeof(**event));
    return *event ? BERTH_OK : NO_HOST_MEMORY("an event");
}

static void cpu_event_free(struct device *device, struct event *event)
{
    (void)device;
    free(event);
}

static berth_status cpu_event_record(struct device *device, struct event *event)
{
    (void)device;
    event->time = clock_seconds();
    return BERTH_OK;
}

static bool cpu_event_passed(struct device *device, struct event *event)
{
    (void)device;
    (void)event;
    return true;
}

static berth_status cpu_event_wait(struct device *device, struct event *event)
{
    (void)event;
    return cpu_wait(device);
}

static berth_status cpu_event_seconds(struct device *device, struct event *from, struct event *to, double *seconds)
{
    (void)device;
    *seconds = to->time - from->time;
    return BERTH_OK;
}

const struct backend cpu_backend = {
    .open = cpu_open,
    .close = cpu_close,
    .memory = cpu_memory,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .fill = cpu_fill,
    .copy = cpu_copy,
    .launch = cpu_launch,
    .wait = cpu_wait,
    .retire = cpu_retire,
    .event_new = cpu_event_new,
    .event_free = cpu_event_free,
    .event_record = cpu_event_record,
    .event_passed = cpu_event_passed,
    .event_wait = cpu_event_wait,
    .event_seconds = cpu_event_seconds,
    .fused = cpu_fused,
    .product = cpu_product,
    .convolve = cpu_convolve,
    .pool = cpu_pool,
};
