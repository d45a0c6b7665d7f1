/* The pretend NVML. Like the real one it counts in PCI order, ignores the mask, and lists only cards that it can open.
 */
#include "state.h"

#include "dynlib/nvml.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_FOUND = 6,
    MAX_SLICES = 7,
    P2P_NOT_SUPPORTED = 5,
    ONE_SWITCH = 10,
    ONE_NODE = 40
};

struct nvml_device {
    int card;
    int slice; /* -1 for the whole card */
};

static struct nvml_device handles[PRETEND_MAX_CARDS][MAX_SLICES + 1];
static bool initialized;

PRETEND_API int nvmlInit_v2(void)
{
    int result = pretend_enter("nvmlInit");
    if (result)
        return result;
    int refusal = pretend_is(PRETEND_DRIVER, "module", "none") ? ENOENT : pretend_open_node("nvidiactl");
    if (refusal == EACCES)
        return NVML_ERROR_NO_PERMISSION;
    if (refusal)
        return refusal == EPERM ? NVML_ERROR_UNKNOWN : NVML_ERROR_DRIVER_NOT_LOADED;
    if (pretend_compare_with_module() != 0)
        return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
    initialized = true;
    return 0;
}

PRETEND_API int nvmlShutdown(void)
{
    pretend_count(__func__);
    return 0;
}

static int give_text(char *text, unsigned size, const char *value)
{
    return (unsigned)snprintf(text, size, "%s", value) < size ? 0 : NVML_ERROR_INSUFFICIENT_SIZE;
}

PRETEND_API int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    return initialized ? give_text(version, size, pretend_version) : UNINITIALIZED;
}

/* The card with this NVML index, or -1. */
static int card_at(unsigned index)
{
    for (int card = 0; card < pretend_number(PRETEND_DRIVER, "cards") && card < PRETEND_MAX_CARDS; card++)
        if (pretend_open_card(card) == 0 && index-- == 0)
            return card;
    return -1;
}

PRETEND_API int nvmlDeviceGetCount_v2(unsigned *count)
{
    for (*count = 0; card_at(*count) >= 0;)
        ++*count;
    return initialized ? 0 : UNINITIALIZED;
}

static int loss_of(int card)
{
    int lost = (int)pretend_number(card, "lost");
    return lost == 1 ? NVML_ERROR_GPU_IS_LOST : lost;
}

static int give_handle(int card, int slice, nvml_device *device)
{
    pretend_count("handle");
    if (!initialized)
        return UNINITIALIZED;
    if (card < 0)
        return INVALID_ARGUMENT;
    if (loss_of(card))
        return loss_of(card);
    *device = &handles[card][slice + 1];
    **device = (struct nvml_device){card, slice};
    return 0;
}

PRETEND_API int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device)
{
    return give_handle(card_at(index), -1, device);
}

PRETEND_API int nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device *device)
{
    /* Any card that is lost on the way ends the search. */
    for (unsigned index = 0; card_at(index) >= 0; index++)
        if (loss_of(card_at(index)) || pretend_is(card_at(index), "uuid", uuid))
            return give_handle(card_at(index), -1, device);
    return NOT_FOUND;
}

PRETEND_API int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, nvml_device *device)
{
    char own[PRETEND_TEXT_SIZE];
    const char *after_domain = strchr(bus, ':');
    for (unsigned index = 0; after_domain && card_at(index) >= 0; index++)
        if (pretend_text(card_at(index), "bus", own) && strcasecmp(own + strcspn(own, ":"), after_domain) == 0)
            return give_handle(card_at(index), -1, device);
    return NOT_FOUND;
}

static int reading_result(nvml_device device, const char *key)
{
    pretend_count(key);
    if (loss_of(device->card))
        return loss_of(device->card);
    return pretend_is(device->card, key, "unsupported") ? NVML_ERROR_NOT_SUPPORTED : 0;
}

static int read_number(nvml_device device, const char *key, unsigned *value)
{
    int result = reading_result(device, key);
    if (result == 0)
        *value = (unsigned)pretend_number(device->card, key);
    return result;
}

#define READING(call, key)                                    \
    PRETEND_API int call(nvml_device device, unsigned *value) \
    {                                                         \
        return read_number(device, key, value);               \
    }

READING(nvmlDeviceGetMinorNumber, "minor")
READING(nvmlDeviceGetBrand, "brand")
READING(nvmlDeviceGetComputeMode, "compute_mode")
READING(nvmlDeviceGetPowerUsage, "power")
READING(nvmlDeviceGetEnforcedPowerLimit, "power_limit")
READING(nvmlDeviceGetCurrPcieLinkGeneration, "link_generation")
READING(nvmlDeviceGetMaxPcieLinkGeneration, "link_generation_max")
READING(nvmlDeviceGetCurrPcieLinkWidth, "link_width")
READING(nvmlDeviceGetMaxPcieLinkWidth, "link_width_max")

PRETEND_API int nvmlDeviceGetTemperature(nvml_device device, int sensor, unsigned *celsius)
{
    return sensor == NVML_TEMPERATURE_GPU ? read_number(device, "temperature", celsius) : INVALID_ARGUMENT;
}

PRETEND_API int nvmlDeviceGetClockInfo(nvml_device device, int clock, unsigned *megahertz)
{
    return read_number(device, clock == NVML_CLOCK_MEM ? "memory_clock" : "sm_clock", megahertz);
}

PRETEND_API int nvmlDeviceGetMaxClockInfo(nvml_device device, int clock, unsigned *megahertz)
{
    return read_number(device, clock == NVML_CLOCK_MEM ? "memory_clock_max" : "sm_clock_max", megahertz);
}

PRETEND_API int nvmlDeviceGetCurrentClocksThrottleReasons(nvml_device device, unsigned long long *reasons)
{
    *reasons = (unsigned long long)pretend_number(device->card, "throttle");
    return reading_result(device, "throttle");
}

PRETEND_API int nvmlDeviceGetUtilizationRates(nvml_device device, struct nvml_utilization *load)
{
    load->memory = 0;
    return pretend_number(device->card, "slices") ? NVML_ERROR_NOT_SUPPORTED : read_number(device, "load", &load->gpu);
}

PRETEND_API int nvmlDeviceGetName(nvml_device device, char *name, unsigned size)
{
    char text[PRETEND_TEXT_SIZE];
    char slice_name[2 * PRETEND_TEXT_SIZE];
    int result = reading_result(device, "name");
    pretend_text(device->card, "name", text);
    snprintf(slice_name, sizeof slice_name, "%s MIG 1g.10gb", text);
    return result ? result : give_text(name, size, device->slice < 0 ? text : slice_name);
}

PRETEND_API int nvmlDeviceGetUUID(nvml_device device, char *uuid, unsigned size)
{
    char text[PRETEND_TEXT_SIZE];
    int result = reading_result(device, "uuid");
    if (device->slice < 0)
        pretend_text(device->card, "uuid", text);
    else
        pretend_slice_uuid(device->card, device->slice, text);
    return result ? result : give_text(uuid, size, text);
}

PRETEND_API int nvmlDeviceGetPciInfo_v2(nvml_device device, struct nvml_pci *pci)
{
    char bus[PRETEND_TEXT_SIZE];
    char *at = bus;
    pretend_text(device->card, "bus", bus);
    pci->domain = (unsigned)strtoul(at, &at, 16);
    pci->bus = (unsigned)strtoul(at + 1, &at, 16);
    pci->device = (unsigned)strtoul(at + 1, &at, 16);
    pci->device_and_vendor = (unsigned)pretend_number(device->card, "pci_id") << 16 | 0x10de;
    snprintf(pci->legacy_bus_id, sizeof pci->legacy_bus_id, "%04X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    return reading_result(device, "bus");
}

static int read_memory(nvml_device device, struct nvml_memory_v2 *memory)
{
    bool whole = device->slice < 0;
    memory->total = (uint64_t)pretend_number(device->card, "memory") / (whole ? 1 : MAX_SLICES + 1);
    memory->reserved = whole ? (uint64_t)pretend_number(device->card, "reserved") : 0;
    memory->used = whole ? pretend_used_memory(device->card) : 0;
    memory->free = memory->total - memory->reserved - memory->used;
    return reading_result(device, "memory");
}

PRETEND_API int nvmlDeviceGetMemoryInfo(nvml_device device, struct nvml_memory *memory)
{
    struct nvml_memory_v2 parts;
    int result = read_memory(device, &parts);
    if (result == 0)
        *memory = (struct nvml_memory){parts.total, parts.free, parts.used + parts.reserved};
    return result;
}

static int list_processes(nvml_device device, bool graphics, bool first_version, unsigned *count, void *list)
{
    struct pretend_process processes[PRETEND_MAX_PROCESSES];
    int result = reading_result(device, "processes");
    if (result)
        return result;
    unsigned room = *count;
    *count = (unsigned)pretend_processes(device->card, graphics, processes);
    if (*count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++) {
        if (first_version)
            ((struct nvml_process_v1 *)list)[i] = (struct nvml_process_v1){processes[i].pid, processes[i].memory};
        else
            ((struct nvml_process *)list)[i] = (struct nvml_process){processes[i].pid, processes[i].memory, ~0U, ~0U};
    }
    return 0;
}

PRETEND_API int nvmlDeviceGetComputeRunningProcesses(nvml_device device, unsigned *count, void *list)
{
    return list_processes(device, false, true, count, list);
}

PRETEND_API int nvmlDeviceGetGraphicsRunningProcesses(nvml_device device, unsigned *count, void *list)
{
    return list_processes(device, true, true, count, list);
}

PRETEND_API const char *nvmlErrorString(int result)
{
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [UNINITIALIZED] = "Uninitialized",
        [INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NO_PERMISSION] = "Insufficient Permissions",
        [NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [NVML_ERROR_GPU_IS_LOST] = "GPU is lost",
        [NVML_ERROR_OPERATING_SYSTEM] = "GPU access blocked by the operating system",
        [NVML_ERROR_LIB_RM_VERSION_MISMATCH] = "Driver/library version mismatch",
    };
    bool known = result >= 0 && (size_t)result < sizeof texts / sizeof *texts && texts[result];
    return known ? texts[result] : "Unknown Error";
}

#ifndef PRETEND_OLD_DRIVER

PRETEND_API int nvmlDeviceGetPciInfo_v3(nvml_device device, struct nvml_pci *pci)
{
    int result = nvmlDeviceGetPciInfo_v2(device, pci);
    snprintf(pci->rest, sizeof pci->rest, "%08X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    return result;
}

PRETEND_API int nvmlDeviceGetCudaComputeCapability(nvml_device device, int *major, int *minor)
{
    unsigned sm = 0;
    int result = read_number(device, "sm", &sm);
    *major = (int)sm / 10;
    *minor = (int)sm % 10;
    return result;
}

PRETEND_API int nvmlDeviceGetMemoryInfo_v2(nvml_device device, struct nvml_memory_v2 *memory)
{
    return memory->version == NVML_MEMORY_V2 ? read_memory(device, memory) : INVALID_ARGUMENT;
}

PRETEND_API int nvmlDeviceGetComputeRunningProcesses_v2(nvml_device device, unsigned *count, void *list)
{
    return list_processes(device, false, false, count, list);
}

PRETEND_API int nvmlDeviceGetGraphicsRunningProcesses_v2(nvml_device device, unsigned *count, void *list)
{
    return list_processes(device, true, false, count, list);
}

PRETEND_API int nvmlDeviceGetP2PStatus(nvml_device device, nvml_device peer, int ability, int *status)
{
    int64_t bridge = pretend_number(device->card, "nvlink");
    bool able = ability != NVML_P2P_CAPS_INDEX_NVLINK || (bridge && bridge == pretend_number(peer->card, "nvlink"));
    *status = able ? NVML_P2P_STATUS_OK : P2P_NOT_SUPPORTED;
    return device->card == peer->card ? INVALID_ARGUMENT : reading_result(device, "nvlink");
}

PRETEND_API int nvmlDeviceGetTopologyCommonAncestor(nvml_device device, nvml_device peer, int *level)
{
    int64_t pcie_switch = pretend_number(device->card, "pcie_switch");
    *level = pretend_number(device->card, "numa_node") != pretend_number(peer->card, "numa_node") ? NVML_TOPOLOGY_SYSTEM
             : pcie_switch && pcie_switch == pretend_number(peer->card, "pcie_switch")            ? ONE_SWITCH
                                                                                                  : ONE_NODE;
    return device->card == peer->card ? INVALID_ARGUMENT : reading_result(device, "pcie_switch");
}

PRETEND_API int nvmlDeviceGetMigMode(nvml_device device, unsigned *current, unsigned *pending)
{
    *current = *pending = pretend_number(device->card, "slices") > 0;
    return pretend_number(device->card, "sm") < 80 ? NVML_ERROR_NOT_SUPPORTED : reading_result(device, "slices");
}

PRETEND_API int nvmlDeviceGetMaxMigDeviceCount(nvml_device device, unsigned *count)
{
    *count = MAX_SLICES;
    return reading_result(device, "slices");
}

PRETEND_API int nvmlDeviceGetMigDeviceHandleByIndex(nvml_device device, unsigned index, nvml_device *slice)
{
    if (index >= MAX_SLICES || index >= pretend_number(device->card, "slices"))
        return NOT_FOUND;
    return give_handle(device->card, (int)index, slice);
}

#endif
