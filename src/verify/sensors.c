/* Reads a card's clocks, heat, link and company through NVML. */
#include "verify/sensors.h"

#include <stddef.h>

void sensors_open(struct sensors *sensors, const char *bus_id, const char *uuid)
{
    const struct nvml *nvml = &sensors->nvml;
    struct error ignored;
    nvml_device card = NULL;
    *sensors = (struct sensors){0};
    if (!nvml_open(&sensors->nvml, &ignored) || nvml->nvmlInit_v2() != NVML_SUCCESS)
        return;
    /* The bus leads to the whole card, which has the sensors, even where the UUID names a MIG slice. */
    if (NVML_CALL(nvml, nvmlDeviceGetHandleByPciBusId_v2, bus_id, &card) == NVML_SUCCESS ||
        (uuid && nvml_find(nvml, uuid, &card)))
        sensors->card = card;
}

/* Process ids cannot tell which one is ours: in a container NVML may give the host's. */
static struct reading count_other_processes(const struct sensors *sensors)
{
    struct nvml_process processes[64];
    unsigned count = sizeof(processes) / sizeof(processes[0]);
    int result = nvml_list_processes(&sensors->nvml, sensors->card, false, &count, processes);
    bool known = (result == NVML_SUCCESS || result == NVML_ERROR_INSUFFICIENT_SIZE) && count > 0;
    return (struct reading){known, known ? count - 1 : 0};
}

/* The last argument of each call is where it puts the value. */
#define READ(reading, name, ...) \
    ((reading).known = NVML_CALL(&sensors->nvml, name, __VA_ARGS__, &(reading).value) == NVML_SUCCESS)

struct readings sensors_read(const struct sensors *sensors)
{
    struct readings readings = {0};
    nvml_device card = sensors->card;
    if (!card)
        return readings;
    /* What falls back soonest when the load ends comes first. */
    unsigned long long reasons = 0;
    if (NVML_CALL(&sensors->nvml, nvmlDeviceGetCurrentClocksThrottleReasons, card, &reasons) == NVML_SUCCESS)
        readings.throttle = (struct reading){true, (unsigned)reasons};
    READ(readings.core_megahertz, nvmlDeviceGetClockInfo, card, NVML_CLOCK_SM);
    READ(readings.memory_megahertz, nvmlDeviceGetClockInfo, card, NVML_CLOCK_MEM);
    READ(readings.link_generation, nvmlDeviceGetCurrPcieLinkGeneration, card);
    READ(readings.link_lanes, nvmlDeviceGetCurrPcieLinkWidth, card);
    READ(readings.celsius, nvmlDeviceGetTemperature, card, NVML_TEMPERATURE_GPU);
    READ(readings.power_limit_milliwatts, nvmlDeviceGetEnforcedPowerLimit, card);
    READ(readings.core_megahertz_limit, nvmlDeviceGetMaxClockInfo, card, NVML_CLOCK_SM);
    READ(readings.memory_megahertz_limit, nvmlDeviceGetMaxClockInfo, card, NVML_CLOCK_MEM);
    READ(readings.link_generation_limit, nvmlDeviceGetMaxPcieLinkGeneration, card);
    READ(readings.link_lanes_limit, nvmlDeviceGetMaxPcieLinkWidth, card);
    readings.other_processes = count_other_processes(sensors);
    return readings;
}
