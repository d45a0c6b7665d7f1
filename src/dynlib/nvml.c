/* Opens NVML, and makes the calls that take more than one try. */
#include "dynlib/nvml.h"

#include "dynlib/dynlib.h"

#include <stdlib.h>
#include <string.h>

bool nvml_open(struct nvml *nvml, struct error *error)
{
#define SYMBOL(required, name, parameters) {#name, offsetof(struct nvml, name), required},
    static const struct dynlib_symbol symbols[] = {NVML_FUNCTIONS(SYMBOL) SYMBOL(false, nvmlErrorString, ())};
    return dynlib_open("libnvidia-ml.so.1", symbols, sizeof(symbols) / sizeof(symbols[0]), nvml, error);
}

static bool has_uuid(const struct nvml *nvml, nvml_device device, const char *uuid)
{
    char own[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    return NVML_CALL(nvml, nvmlDeviceGetUUID, device, own, sizeof(own)) == NVML_SUCCESS && strcmp(own, uuid) == 0;
}

bool nvml_find(const struct nvml *nvml, const char *uuid, nvml_device *device)
{
    unsigned cards = 0;
    if (NVML_CALL(nvml, nvmlDeviceGetHandleByUUID, uuid, device) == NVML_SUCCESS)
        return true;
    /* NVML's own search gives up at any card that is lost. */
    nvml->nvmlDeviceGetCount_v2(&cards);
    for (unsigned index = 0; index < cards; index++) {
        nvml_device card;
        unsigned slices = 0;
        if (nvml->nvmlDeviceGetHandleByIndex_v2(index, &card) != NVML_SUCCESS)
            continue;
        *device = card;
        if (has_uuid(nvml, card, uuid))
            return true;
        NVML_CALL(nvml, nvmlDeviceGetMaxMigDeviceCount, card, &slices);
        for (unsigned slice = 0; slice < slices; slice++)
            if (NVML_CALL(nvml, nvmlDeviceGetMigDeviceHandleByIndex, card, slice, device) == NVML_SUCCESS &&
                has_uuid(nvml, *device, uuid))
                return true;
    }
    return false;
}

int nvml_list_processes(const struct nvml *nvml, nvml_device device, bool graphics, unsigned *count,
                        struct nvml_process *list)
{
    unsigned room = *count;
    if (graphics ? nvml->nvmlDeviceGetGraphicsRunningProcesses_v2 : nvml->nvmlDeviceGetComputeRunningProcesses_v2)
        return graphics ? nvml->nvmlDeviceGetGraphicsRunningProcesses_v2(device, count, list)
                        : nvml->nvmlDeviceGetComputeRunningProcesses_v2(device, count, list);
    struct nvml_process_v1 *old = calloc(room + 1, sizeof(*old));
    if (!old)
        return NVML_ERROR_UNKNOWN;
    int result = graphics ? NVML_CALL(nvml, nvmlDeviceGetGraphicsRunningProcesses, device, count, old)
                          : NVML_CALL(nvml, nvmlDeviceGetComputeRunningProcesses, device, count, old);
    for (unsigned i = 0; result == NVML_SUCCESS && i < *count && i < room; i++)
        list[i] = (struct nvml_process){old[i].pid, old[i].memory};
    free(old);
    return result;
}

const char *nvml_result_text(const struct nvml *nvml, int result)
{
    const char *text = nvml->nvmlErrorString ? nvml->nvmlErrorString(result) : NULL;
    return text ? text : "Unknown Error";
}
