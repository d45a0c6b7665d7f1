/* Reads the cards through NVML in a child, and merges that with what the files showed. */
#include "inspect/machine/survey.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/platform.h"
#include "dynlib/dynlib.h"
#include "inspect/machine/probe.h"

#include <stdio.h>
#include <unistd.h>

/* Large, but only the pages that are written exist. */
struct survey {
    struct call_record call;
    char driver[80];
    struct card cards[MOST_CARDS];
};

static bool read_processes(const struct nvml *nvml, nvml_device device, bool computes, struct readings *readings)
{
    static struct nvml_process listed[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    if (nvml_list_processes(nvml, device, !computes, &count, listed) != NVML_SUCCESS)
        return false;
    for (unsigned i = 0; i < count && i < MOST_PROCESSES && readings->process_count < MOST_PROCESSES; i++) {
        int pid = (int)listed[i].pid;
        uint64_t memory = listed[i].memory;
        bool listed_before = false; /* one that computes may also draw */
        for (unsigned j = 0; !computes && j < readings->process_count; j++)
            listed_before |= readings->processes[j].pid == pid;
        if (!listed_before)
            readings->processes[readings->process_count++] = (struct gpu_process){
                pid, memory > INT64_MAX ? UNKNOWN : (int64_t)memory, computes, pid > 0 && getpgid(pid) >= 0};
    }
    return true;
}

static int read_memory_and_users(const struct nvml *nvml, nvml_device device, struct readings *readings)
{
    struct nvml_memory_v2 memory = {.version = NVML_MEMORY_V2};
    struct nvml_memory old = {0};
    NVML_CALL(nvml, nvmlDeviceGetUUID, device, readings->uuid, sizeof(readings->uuid) - 1);
    int result = NVML_CALL(nvml, nvmlDeviceGetMemoryInfo_v2, device, &memory);
    if (result != NVML_SUCCESS) {
        result = NVML_CALL(nvml, nvmlDeviceGetMemoryInfo, device, &old);
        memory = (struct nvml_memory_v2){.total = old.total, .used = old.used};
    }
    readings->memory_total = result == NVML_SUCCESS ? (int64_t)memory.total : UNKNOWN;
    readings->memory_used = result == NVML_SUCCESS ? (int64_t)memory.used : UNKNOWN;
    readings->process_count = 0;
    readings->processes_known = read_processes(nvml, device, true, readings);
    read_processes(nvml, device, false, readings);
    return result;
}

static void read_slices(const struct nvml *nvml, nvml_device device, struct card *card)
{
    unsigned current = 0, pending, most = 0;
    card->slice_count = 0;
    card->has_mig = NVML_CALL(nvml, nvmlDeviceGetMigMode, device, &current, &pending) == NVML_SUCCESS && current;
    if (card->has_mig)
        NVML_CALL(nvml, nvmlDeviceGetMaxMigDeviceCount, device, &most);
    for (unsigned i = 0; i < most && i < MOST_SLICES; i++) {
        nvml_device slice;
        if (NVML_CALL(nvml, nvmlDeviceGetMigDeviceHandleByIndex, device, i, &slice) != NVML_SUCCESS)
            continue;
        card->slice_numbers[card->slice_count] = (int)i;
        read_memory_and_users(nvml, slice, &card->slices[card->slice_count++]);
    }
}

static int reading(int result, const unsigned *value, unsigned divisor)
{
    return result == NVML_SUCCESS ? (int)((*value + divisor / 2) / divisor) : UNKNOWN;
}

void card_read_use(const struct nvml *nvml, nvml_device device, struct card *card)
{
    struct nvml_utilization load;
    unsigned value = 0;
    card->compute_mode = reading(NVML_CALL(nvml, nvmlDeviceGetComputeMode, device, &value), &value, 1);
    card->load = reading(NVML_CALL(nvml, nvmlDeviceGetUtilizationRates, device, &load), &load.gpu, 1);
    int result = read_memory_and_users(nvml, device, &card->whole);
    if (result == NVML_ERROR_GPU_IS_LOST || result == NVML_ERROR_RESET_REQUIRED)
        card->result = result;
    read_slices(nvml, device, card);
}

static void read_card(const struct nvml *nvml, unsigned index, struct card *card)
{
    nvml_device device;
    if ((card->result = nvml->nvmlDeviceGetHandleByIndex_v2(index, &device)) != NVML_SUCCESS)
        return;
    struct nvml_pci pci;
    unsigned value = 0;
    int major, minor;
    NVML_CALL(nvml, nvmlDeviceGetName, device, card->name, sizeof(card->name) - 1);
    if (NVML_CALL(nvml, nvmlDeviceGetPciInfo_v3, device, &pci) == NVML_SUCCESS ||
        NVML_CALL(nvml, nvmlDeviceGetPciInfo_v2, device, &pci) == NVML_SUCCESS)
        snprintf(card->bus, sizeof(card->bus), "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
    if (NVML_CALL(nvml, nvmlDeviceGetCudaComputeCapability, device, &major, &minor) == NVML_SUCCESS)
        card->sm = 10 * major + minor;
    card->minor = reading(NVML_CALL(nvml, nvmlDeviceGetMinorNumber, device, &value), &value, 1);
    card->brand = reading(NVML_CALL(nvml, nvmlDeviceGetBrand, device, &value), &value, 1);
    card->temperature =
        reading(NVML_CALL(nvml, nvmlDeviceGetTemperature, device, NVML_TEMPERATURE_GPU, &value), &value, 1);
    card->watts = reading(NVML_CALL(nvml, nvmlDeviceGetPowerUsage, device, &value), &value, 1000);
    card->watt_limit = reading(NVML_CALL(nvml, nvmlDeviceGetEnforcedPowerLimit, device, &value), &value, 1000);
    card_read_use(nvml, device, card);
}

static void take_survey(void *shared, const void *argument)
{
    struct survey *survey = shared;
    struct call_record *call = &survey->call;
    const strings *files = argument;
    struct nvml nvml;
    unsigned count = 0;
    call_record_begin(call, "dlopen");
    if (!dynlib_pin(files->items, files->count, &call->error) || !nvml_open(&nvml, &call->error)) {
        call->end = CALL_UNLOADABLE;
        return;
    }
    call_record_begin(call, "nvmlInit");
    if ((call->code = nvml.nvmlInit_v2()) != NVML_SUCCESS ||
        (call->code = nvml.nvmlDeviceGetCount_v2(&count)) != NVML_SUCCESS) {
        fail(&call->error, "%s", nvml_result_text(&nvml, call->code));
        call->end = CALL_REFUSED;
        return;
    }
    call_record_begin(call, "reading the cards");
    nvml.nvmlSystemGetDriverVersion(survey->driver, sizeof(survey->driver) - 1);
    for (; call->devices < (int)count && call->devices < MOST_CARDS; call->devices++)
        read_card(&nvml, (unsigned)call->devices, &survey->cards[call->devices]);
    call->end = CALL_SUCCEEDED;
}

/* The card that the files showed, where NVML's can be tied to one. */
static struct gpu *gpu_for(struct arena *arena, struct machine *machine, const struct card *card)
{
    EACH (gpu, machine->gpus)
        if (text_is(gpu->bus, card->bus))
            return gpu;
    EACH (gpu, machine->gpus)
        if (!gpu->answers &&
            (text_is(gpu->uuid, card->whole.uuid) || (gpu->minor == card->minor && gpu->minor != UNKNOWN)))
            return gpu;
    EACH (gpu, machine->gpus)
        if (!gpu->answers && !gpu->bus && gpu->minor == UNKNOWN)
            return gpu;
    return machine_gpu_on_bus(arena, machine, *card->bus ? text_copy(arena, card->bus) : NULL);
}

void card_merge_use(struct arena *arena, struct gpu *gpu, const struct card *card)
{
    gpu->processes = (__typeof__(gpu->processes)){0};
    gpu->slices = (__typeof__(gpu->slices)){0};
    gpu->compute_mode = card->compute_mode;
    gpu->load = card->load;
    gpu->memory_total = card->whole.memory_total;
    gpu->memory_used = card->whole.memory_used;
    gpu->processes_known = card->whole.processes_known;
    gpu->has_mig = card->has_mig;
    for (unsigned i = 0; i < card->whole.process_count; i++)
        PUSH(arena, gpu->processes, card->whole.processes[i]);
    for (int i = 0; i < card->slice_count; i++) {
        const struct readings *readings = &card->slices[i];
        struct slice slice = {text_copy(arena, readings->uuid), card->slice_numbers[i], readings->memory_total,
                              readings->memory_used};
        for (unsigned j = 0; j < readings->process_count; j++)
            PUSH(arena, slice.processes, readings->processes[j]);
        PUSH(arena, gpu->slices, slice);
    }
}

static void merge_card(struct arena *arena, struct gpu *gpu, const struct card *card)
{
    gpu->answers = card->result == NVML_SUCCESS;
    gpu->lost = card->result;
    gpu->name = *card->name ? text_copy(arena, card->name) : gpu->name;
    gpu->bus = *card->bus ? text_copy(arena, card->bus) : gpu->bus;
    gpu->uuid = *card->whole.uuid ? text_copy(arena, card->whole.uuid) : gpu->uuid;
    gpu->minor = card->minor != UNKNOWN ? card->minor : gpu->minor;
    if (card->sm || !gpu->sm) {
        gpu->sm = card->sm ? card->sm : sm_of_name(arena, gpu->name);
        gpu->sm_is_guess = !card->sm;
    }
    gpu->brand = card->brand;
    gpu->temperature = card->temperature;
    gpu->watts = card->watts;
    gpu->watt_limit = card->watt_limit;
    card_merge_use(arena, gpu, card);
}

/* As against a refusal of this user or this container. */
static bool is_cards_own_fault(int result)
{
    return result == NVML_ERROR_GPU_IS_LOST || result == NVML_ERROR_UNKNOWN ||
           result == NVML_ERROR_INSUFFICIENT_POWER || result == NVML_ERROR_IRQ_ISSUE ||
           result == NVML_ERROR_RESET_REQUIRED;
}

/* A card that gives no handle gives no address either: it is one of those that should have answered and did not. */
static void mark_lost(struct machine *machine, int result)
{
    for (int pass = 0; pass < 2; pass++) {
        EACH (gpu, machine->gpus) {
            if (!gpu->answers && !gpu->lost && (pass ? !gpu->node.failure : gpu->off_the_bus)) {
                gpu->lost = result;
                return;
            }
        }
    }
}

struct probe survey_start(struct arena *arena, strings files)
{
    if (!files.count)
        return (struct probe){0};
    struct child child = child_start(arena, sizeof(struct survey), take_survey, &files);
    return (struct probe){child, files.items[files.count - 1], clock_seconds()};
}

struct probe survey_start_early(struct arena *arena, environment variables)
{
    const char *version = file_read_value(arena, "/sys/module/nvidia/version");
    strings folders = text_words(arena, environment_get(variables, "LD_LIBRARY_PATH"), ":"), files = {0};
    PUSH(arena, folders, "/usr/lib/" PROCESSOR "-linux-gnu");
    PUSH(arena, folders, "/usr/lib/" PROCESSOR "-linux-gnu/nvidia/current");
    PUSH(arena, folders, "/usr/lib64");
    PUSH(arena, folders, "/usr/local/nvidia/lib64");
    if (!version || !file_exists("/dev/nvidiactl"))
        return (struct probe){0};
    EACH (folder, folders) {
        const char *path = text_format(arena, "%s/libnvidia-ml.so.%s", *folder, version);
        if (!files.count && **folder == '/' && file_is_regular(path))
            PUSH(arena, files, path);
    }
    return survey_start(arena, files);
}

struct probe survey_confirm(struct arena *arena, struct probe early, strings files)
{
    if (early.library && files.count == 1 && file_is_same(early.library, files.items[0])) {
        early.library = files.items[0];
        return early;
    }
    if (early.library)
        child_stop(&early.child, 0.05);
    return survey_start(arena, files);
}

void survey_finish(struct arena *arena, struct probe *probe, struct machine *machine, double time_limit)
{
    if (!probe->library)
        return;
    machine->nvml = probe_finish(arena, probe, time_limit);
    const struct survey *survey = probe->child.shared;
    if (machine->nvml.end == CALL_SUCCEEDED) {
        const struct card *end = survey->cards + machine->nvml.devices;
        for (const struct card *card = survey->cards; card < end; card++)
            if (card->result == NVML_SUCCESS || *card->bus)
                merge_card(arena, gpu_for(arena, machine, card), card);
        for (const struct card *card = survey->cards; card < end; card++)
            if (is_cards_own_fault(card->result) && !*card->bus)
                mark_lost(machine, card->result);
        if (!machine->driver_version && *survey->driver) {
            machine->driver_version = text_copy(arena, survey->driver);
            machine->level = driver_level(version_parse(machine->driver_version), (struct version){0});
        }
    }
    machine_number_gpus(machine);
}
