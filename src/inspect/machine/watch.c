/* The child and its parent take turns at the memory that they share, by two semaphores in it. */
#include "inspect/machine/watch.h"

#include "base/child.h"
#include "dynlib/dynlib.h"
#include "inspect/machine/survey.h"

#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#define OVER_PCIE 100 /* more than any two levels of the tree differ by */
#define GLANCE 0.05   /* seconds between looks at whether the child lives */

struct exchange {
    sem_t question, answer;
    struct card cards[];
};

struct watch {
    struct machine first;
    strings files;
    bool links, is_asked;
    unsigned char *distances; /* a square, by the cards' places in `first` */
    struct arena child_memory;
    struct child child;
    struct exchange *exchange; /* NULL while there is no child */
};

static const char *copy_or_null(struct arena *arena, const char *text)
{
    return text ? text_copy(arena, text) : NULL;
}

static struct gpu copy_gpu(struct arena *arena, const struct gpu *gpu)
{
    struct gpu copy = *gpu;
    copy.name = copy_or_null(arena, gpu->name);
    copy.uuid = copy_or_null(arena, gpu->uuid);
    copy.bus = copy_or_null(arena, gpu->bus);
    copy.owner = NULL;
    copy.node = (struct node){0};
    copy.processes = (__typeof__(copy.processes)){0};
    copy.slices = (__typeof__(copy.slices)){0};
    EACH (process, gpu->processes)
        PUSH(arena, copy.processes, *process);
    EACH (slice, gpu->slices) {
        struct slice part = {text_copy(arena, slice->uuid), slice->number, slice->memory_total, slice->memory_used};
        EACH (process, slice->processes)
            PUSH(arena, part.processes, *process);
        PUSH(arena, copy.slices, part);
    }
    return copy;
}

static bool has_card(devices list, const struct gpu *gpu)
{
    EACH (device, list)
        if (device->gpu == gpu)
            return true;
    return false;
}

struct watch *watch_new(struct arena *arena, const struct machine *machine, devices watched, strings files, bool links)
{
    struct watch *watch = NEW(arena, struct watch);
    watch->first.container = copy_or_null(arena, machine->container);
    watch->first.control_node.path = copy_or_null(arena, machine->control_node.path);
    EACH (gpu, machine->gpus)
        if (has_card(watched, gpu))
            PUSH(arena, watch->first.gpus, copy_gpu(arena, gpu));
    EACH (file, files)
        if (machine->nvml.end == CALL_SUCCEEDED)
            PUSH(arena, watch->files, text_copy(arena, *file));
    watch->links = links;
    watch->distances = arena_alloc(arena, watch->first.gpus.count, watch->first.gpus.count);
    return watch;
}

const struct machine *watch_first_view(const struct watch *watch)
{
    return &watch->first;
}

void watch_narrow(struct watch *watch, devices kept)
{
    size_t count = 0;
    EACH (gpu, watch->first.gpus)
        if (has_card(kept, gpu))
            watch->first.gpus.items[count++] = *gpu;
    watch->first.gpus.count = count;
    watch->links = false;
}

static unsigned char *shared_distances(const struct watch *watch, struct exchange *exchange)
{
    return (unsigned char *)(exchange->cards + watch->first.gpus.count);
}

static bool find_handle(const struct nvml *nvml, const struct gpu *gpu, nvml_device *device)
{
    return gpu->uuid ? nvml_find(nvml, gpu->uuid, device)
                     : nvml->nvmlDeviceGetHandleByIndex_v2((unsigned)gpu->index, device) == NVML_SUCCESS;
}

static unsigned char read_distance(const struct nvml *nvml, nvml_device one, nvml_device other)
{
    int status = -1, level = -1;
    if (NVML_CALL(nvml, nvmlDeviceGetP2PStatus, one, other, NVML_P2P_CAPS_INDEX_NVLINK, &status) == NVML_SUCCESS &&
        status == NVML_P2P_STATUS_OK)
        return 0;
    bool known = NVML_CALL(nvml, nvmlDeviceGetTopologyCommonAncestor, one, other, &level) == NVML_SUCCESS &&
                 level >= 0 && level <= NVML_TOPOLOGY_SYSTEM;
    return (unsigned char)(OVER_PCIE + (known ? level : NVML_TOPOLOGY_SYSTEM));
}

static void serve(void *unused_memory, const void *argument)
{
    (void)unused_memory;
    const struct watch *watch = argument;
    struct exchange *exchange = watch->exchange;
    size_t count = watch->first.gpus.count;
    static nvml_device handles[MOST_CARDS];
    struct nvml nvml;
    struct error unused;
    prctl(PR_SET_NAME, "gpu-watch");
    if (count > MOST_CARDS || !dynlib_pin(watch->files.items, watch->files.count, &unused) ||
        !nvml_open(&nvml, &unused) || nvml.nvmlInit_v2() != NVML_SUCCESS)
        return;
    unsigned char *distances = shared_distances(watch, exchange);
    for (size_t i = 0; i < count; i++) {
        if (!find_handle(&nvml, &watch->first.gpus.items[i], &handles[i]))
            return;
        for (size_t j = 0; watch->links && j < i; j++)
            distances[i * count + j] = distances[j * count + i] = read_distance(&nvml, handles[i], handles[j]);
    }
    for (;;) {
        if (sem_wait(&exchange->question) != 0)
            continue;
        for (size_t i = 0; i < count; i++)
            card_read_use(&nvml, handles[i], &exchange->cards[i]);
        sem_post(&exchange->answer);
    }
}

void watch_ask(struct watch *watch)
{
    size_t count = watch->first.gpus.count;
    if (watch->is_asked || !watch->files.count)
        return;
    if (!watch->exchange) {
        size_t size = sizeof(struct exchange) + count * sizeof(struct card) + count * count;
        /* Its own mapping, since the semaphores must be there before the child is. */
        void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (shared == MAP_FAILED)
            return;
        arena_adopt_mapping(&watch->child_memory, shared, size);
        watch->exchange = shared;
        sem_init(&watch->exchange->question, 1, 0);
        sem_init(&watch->exchange->answer, 1, 0);
        watch->child = child_start(&watch->child_memory, 1, serve, watch);
    }
    watch->is_asked = true;
    sem_post(&watch->exchange->question);
}

/* Counts the time in glances, so that the hours for which both were stopped do not count as the driver's. */
static bool await_answer(struct watch *watch, double seconds)
{
    bool answered = sem_trywait(&watch->exchange->answer) == 0;
    for (long glances = 0; !answered && (double)glances * GLANCE < seconds; glances++) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += (long)(1e9 * GLANCE);
        until = (struct timespec){until.tv_sec + until.tv_nsec / 1000000000, until.tv_nsec % 1000000000};
        answered = sem_timedwait(&watch->exchange->answer, &until) == 0;
        if (!answered && child_wait(&watch->child, 0) != CHILD_RUNNING)
            break;
    }
    return answered;
}

const struct machine *watch_answer(struct watch *watch, struct arena *arena, double seconds)
{
    if (!watch->files.count)
        return &watch->first;
    if (!watch->is_asked || !await_answer(watch, seconds))
        return NULL;
    watch->is_asked = false;
    size_t count = watch->first.gpus.count;
    memcpy(watch->distances, shared_distances(watch, watch->exchange), count * count);
    struct machine *view = NEW(arena, struct machine);
    *view = (struct machine){.container = watch->first.container, .control_node = watch->first.control_node};
    for (size_t i = 0; i < count; i++) {
        if (watch->exchange->cards[i].result != NVML_SUCCESS)
            return NULL;
        PUSH(arena, view->gpus, watch->first.gpus.items[i]);
        card_merge_use(arena, &view->gpus.items[i], &watch->exchange->cards[i]);
    }
    return view;
}

void watch_stop(struct watch *watch)
{
    if (!watch->exchange)
        return;
    /* One that has ended may have been reaped by the job's supervisor, and its number given to another. */
    if (child_wait(&watch->child, 0) != CHILD_RUNNING && watch->child.pid > 0 &&
        waitpid(watch->child.pid, NULL, WNOHANG) != 0)
        watch->child.pid = 0;
    child_stop(&watch->child, 0);
    arena_free(&watch->child_memory);
    watch->exchange = NULL;
    watch->is_asked = false;
}

int watch_distance(const struct watch *watch, const struct gpu *one, const struct gpu *other)
{
    size_t count = watch->first.gpus.count, row = 0, column = 0;
    for (size_t i = 0; i < count; i++) {
        row = watch->first.gpus.items[i].index == one->index ? i : row;
        column = watch->first.gpus.items[i].index == other->index ? i : column;
    }
    return watch->distances[row * count + column];
}
