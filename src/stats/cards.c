/* Samples the job's cards through NVML. */
#include "stats/cards.h"

#include "base/clock.h"
#include "dynlib/dynlib.h"
#include "dynlib/nvml.h"
#include "inspect/machine/processes.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MOST_PROCESSES 512
/* In seconds. The driver itself averages the load over a sixth of a second or more. */
#define SHORTEST_PAUSE 0.1
#define LONGEST_PAUSE 1.0
/* Of a card's used memory, that shows a process which NVML does not list. A desktop's varies by less. */
#define LEAST_GROWTH (256 << 20)

/* By number: after a wait, the leased devices are those of a later reading of the machine. */
static const struct device *find_among(devices list, struct device device)
{
    EACH (other, list)
        if (other->gpu->index == device.gpu->index &&
            (other->slice ? other->slice->number : -1) == (device.slice ? device.slice->number : -1))
            return other;
    return NULL;
}

job_cards job_cards_of(struct arena *arena, const struct machine *machine, environment variables, devices leased)
{
    struct arena scratch = {0};
    job_cards cards = {0};
    devices all = machine_devices(&scratch, machine), visible = visibility_of(&scratch, machine, variables).devices;
    EACH (device, all) {
        const struct device *held = find_among(leased, *device);
        const struct gpu *gpu = (held ? held : device)->gpu;
        const struct slice *slice = (held ? held : device)->slice;
        const char *uuid = slice ? slice->uuid : gpu->uuid;
        struct job_card card = {
            .label = slice ? text_format(arena, "GPU %d.%d", gpu->index, slice->number)
                           : text_format(arena, "GPU %d", gpu->index),
            .name = text_copy(arena, text_or(gpu->name, "unknown")),
            .uuid = uuid ? text_copy(arena, uuid) : NULL,
            .index = gpu->index,
            .sm = gpu->sm,
            .memory_total = slice ? slice->memory_total : gpu->memory_total,
            .visible = find_among(visible, *device) != NULL,
            .leased = held != NULL,
            .memory_before = slice ? slice->memory_used : gpu->memory_used,
        };
        const struct gpu_process *processes = slice ? slice->processes.items : gpu->processes.items;
        for (size_t i = 0; i < (slice ? slice->processes.count : gpu->processes.count); i++)
            PUSH(arena, card.residents, processes[i].pid);
        PUSH(arena, cards, card);
    }
    arena_free(&scratch);
    return cards;
}

enum owner {
    OWNER_JOB,
    OWNER_OTHER,
    OWNER_UNTRACED
};

static enum owner owner_of(const struct job_card *card, int pid)
{
    struct arena scratch = {0};
    enum owner owner = OWNER_UNTRACED;
    if (pid > 0 && getpgid(pid) >= 0 && process_may_use_gpu(&scratch, pid))
        owner = process_descends_from(&scratch, pid, getppid()) ? OWNER_JOB : OWNER_OTHER;
    arena_free(&scratch);
    EACH (resident, card->residents)
        if (*resident == pid && owner == OWNER_UNTRACED)
            owner = OWNER_OTHER;
    return owner;
}

/* One card, as the child follows it. */
struct watch {
    const struct job_card *card;
    nvml_device device;
    double last_time;
    /* The last sample's processes. One that is ending can no longer be traced, and tracing holds a process up. */
    struct user {
        int pid;
        enum owner owner;
    } users[MOST_PROCESSES];
    unsigned user_count;
    bool has_listed; /* any process, ever */
};

struct presence {
    bool known, job, others, untraced;
    int64_t memory; /* the job's, or UNKNOWN */
};

static struct presence read_presence(const struct nvml *nvml, struct watch *watch)
{
    static struct nvml_process listed[MOST_PROCESSES];
    static struct user users[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    int result = nvml_list_processes(nvml, watch->device, false, &count, listed);
    if (result != NVML_SUCCESS || count > MOST_PROCESSES)
        return (struct presence){.memory = UNKNOWN};

    struct presence presence = {.known = true};
    for (unsigned i = 0; i < count; i++) {
        int pid = (int)listed[i].pid;
        uint64_t memory = listed[i].memory;
        unsigned before = 0;
        while (before < watch->user_count && watch->users[before].pid != pid)
            before++;
        users[i] = before < watch->user_count ? watch->users[before] : (struct user){pid, owner_of(watch->card, pid)};
        presence.others |= users[i].owner == OWNER_OTHER;
        presence.job |= users[i].owner != OWNER_OTHER;
        presence.untraced |= users[i].owner == OWNER_UNTRACED;
        if (users[i].owner != OWNER_OTHER)
            presence.memory = presence.memory < 0 || memory >> 48 ? UNKNOWN : presence.memory + (int64_t)memory;
    }
    memcpy(watch->users, users, count * sizeof(*users));
    watch->user_count = count;
    return presence;
}

/* How much more of the card's memory is in use than before the job. */
static int64_t memory_growth(const struct nvml *nvml, const struct watch *watch)
{
    struct nvml_memory_v2 memory = {.version = NVML_MEMORY_V2};
    struct nvml_memory old;
    int64_t used = UNKNOWN, before = watch->card->memory_before;
    if (NVML_CALL(nvml, nvmlDeviceGetMemoryInfo_v2, watch->device, &memory) == NVML_SUCCESS)
        used = (int64_t)memory.used;
    else if (NVML_CALL(nvml, nvmlDeviceGetMemoryInfo, watch->device, &old) == NVML_SUCCESS)
        used = (int64_t)old.used;
    return used < 0 || before < 0 ? UNKNOWN : used > before ? used - before : 0;
}

static void take_sample(const struct nvml *nvml, struct watch *watch, struct card_samples *samples)
{
    struct presence presence = read_presence(nvml, watch);
    int64_t memory = presence.memory;
    /* Some containers and WSL list no process, or none of their memory. */
    watch->has_listed |= presence.job || presence.others;
    if (memory < 0 || !watch->has_listed) {
        memory = memory_growth(nvml, watch);
        presence.untraced |= presence.job || memory > LEAST_GROWTH;
        presence.job |= presence.untraced;
        memory = presence.job || memory < 0 ? memory : 0;
    }
    struct nvml_utilization load;
    bool knows_load = NVML_CALL(nvml, nvmlDeviceGetUtilizationRates, watch->device, &load) == NVML_SUCCESS;
    double now = clock_seconds(), passed = watch->last_time > 0 ? now - watch->last_time : 0;
    watch->last_time = now;
    if (knows_load && load.gpu && presence.job) {
        samples->first_busy = samples->first_busy > 0 ? samples->first_busy : now - passed;
        samples->last_busy = now;
        samples->busy_seconds += passed * (load.gpu < 100 ? load.gpu : 100) / 100;
    }
    samples->peak_memory = memory > samples->peak_memory || !samples->count ? memory : samples->peak_memory;
    samples->knows_load |= knows_load;
    samples->lists_processes |= presence.known;
    samples->job_seen |= presence.job;
    samples->untraced |= presence.untraced;
    samples->shared |= presence.others && presence.job;
    samples->count++;
}

struct order {
    job_cards cards;
    strings files;
};

/* It never returns: the parent takes an end of any kind for a failure. */
static void sample_for_ever(void *shared, const void *argument)
{
    const struct order *order = argument;
    struct card_samples *samples = shared;
    struct nvml nvml;
    struct error error;
    prctl(PR_SET_NAME, "gpu-stats");
    if (!dynlib_pin(order->files.items, order->files.count, &error) || !nvml_open(&nvml, &error) ||
        nvml.nvmlInit_v2() != NVML_SUCCESS)
        _exit(1);
    struct arena arena = {0};
    struct watch *watches = arena_alloc(&arena, order->cards.count, sizeof(*watches));
    for (size_t i = 0; i < order->cards.count; i++) {
        const struct job_card *card = &order->cards.items[i];
        if (card->visible && card->uuid && nvml_find(&nvml, card->uuid, &watches[i].device))
            watches[i].card = card;
    }
    for (double started = clock_seconds();;) {
        for (size_t i = 0; i < order->cards.count; i++)
            if (watches[i].card)
                take_sample(&nvml, &watches[i], &samples[i]);
        double pause = SHORTEST_PAUSE + (clock_seconds() - started) / 100;
        clock_sleep(pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE);
    }
}

struct child sampler_start(struct arena *arena, job_cards cards, strings files)
{
    if (!cards.count || !files.count)
        return (struct child){.end = CHILD_NOT_STARTED};
    /* It is in the job's process group, and the job may outlive a signal to that. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    struct child sampler =
        child_start(arena, cards.count * sizeof(struct card_samples), sample_for_ever, &(struct order){cards, files});
    sigprocmask(SIG_SETMASK, &before, NULL);
    return sampler;
}

void sampler_finish(struct child *sampler, job_cards cards)
{
    if (sampler->end == CHILD_NOT_STARTED)
        return;
    child_wait(sampler, 0); /* one that died has been reaped, and its number may be another's by now */
    child_stop(sampler, 0.2);
    for (size_t i = 0; i < cards.count; i++)
        cards.items[i].samples = ((const struct card_samples *)sampler->shared)[i];
}
