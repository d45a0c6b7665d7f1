/* NVML, by our own prototypes. What driver 352 lacks is optional. */
#ifndef BERTH_DYNLIB_NVML_H
#define BERTH_DYNLIB_NVML_H

#include "base/error.h"

#include <stdint.h>

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_INSUFFICIENT_POWER = 8,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_IRQ_ISSUE = 11,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_ERROR_RESET_REQUIRED = 16,
    NVML_ERROR_OPERATING_SYSTEM = 17,
    NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
    NVML_ERROR_UNKNOWN = 999,
};

enum {
    NVML_COMPUTEMODE_DEFAULT = 0,
    NVML_COMPUTEMODE_EXCLUSIVE_THREAD = 1,
    NVML_COMPUTEMODE_PROHIBITED = 2,
    NVML_COMPUTEMODE_EXCLUSIVE_PROCESS = 3,
};

enum {
    NVML_DEVICE_UUID_V2_BUFFER_SIZE = 96,
    NVML_TEMPERATURE_GPU = 0,
    NVML_CLOCK_SM = 1,
    NVML_CLOCK_MEM = 2,
};

enum {
    NVML_BRAND_NVS = 3,
    NVML_BRAND_GRID = 4,
    NVML_BRAND_GEFORCE = 5,
    NVML_BRAND_TITAN = 6,
    NVML_BRAND_GEFORCE_RTX = 15,
    NVML_BRAND_TITAN_RTX = 16,
};

/* Why the clocks are held down: the bits of nvmlDeviceGetCurrentClocksThrottleReasons. */
enum {
    NVML_THROTTLE_CLOCK_SETTING = 0x2,
    NVML_THROTTLE_POWER_CAP = 0x4,
    NVML_THROTTLE_HARDWARE = 0x8, /* heat or power; newer drivers add the bit that says which */
    NVML_THROTTLE_SOFTWARE_THERMAL = 0x20,
    NVML_THROTTLE_HARDWARE_THERMAL = 0x40,
    NVML_THROTTLE_POWER_BRAKE = 0x80,
};

enum {
    NVML_P2P_CAPS_INDEX_NVLINK = 2,
    NVML_P2P_STATUS_OK = 0,
    NVML_TOPOLOGY_SYSTEM = 50, /* the farthest level: 0 is one board, 10 one PCIe switch, 40 one NUMA node */
};

typedef struct nvml_device *nvml_device;

struct nvml_memory {
    uint64_t total, free, used; /* `used` includes what the driver reserves */
};

struct nvml_memory_v2 {
    unsigned version;
    uint64_t total, reserved, free, used;
};
#define NVML_MEMORY_V2 ((unsigned)sizeof(struct nvml_memory_v2) | 2U << 24)

struct nvml_utilization {
    unsigned gpu, memory;
};

/* Every version of nvmlPciInfo_t starts like this. */
struct nvml_pci {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_and_vendor, subsystem;
    char rest[32];
};

struct nvml_process_v1 {
    unsigned pid;
    uint64_t memory; /* all ones where unknown */
};

struct nvml_process {
    unsigned pid;
    uint64_t memory;
    unsigned gpu_instance, compute_instance;
};

/* X(required, name, parameters). Each returns an nvmlReturn_t. The lists of processes have a third version too, whose
 * struct is longer under drivers 535.43 to 535.86 than under the others. */
#define NVML_FUNCTIONS(X)                                                                                  \
    X(true, nvmlInit_v2, (void))                                                                           \
    X(true, nvmlSystemGetDriverVersion, (char *version, unsigned size))                                    \
    X(true, nvmlDeviceGetCount_v2, (unsigned *count))                                                      \
    X(true, nvmlDeviceGetHandleByIndex_v2, (unsigned index, nvml_device *device))                          \
    X(false, nvmlDeviceGetHandleByUUID, (const char *uuid, nvml_device *device))                           \
    X(false, nvmlDeviceGetHandleByPciBusId_v2, (const char *bus, nvml_device *device))                     \
    X(false, nvmlDeviceGetName, (nvml_device device, char *name, unsigned size))                           \
    X(false, nvmlDeviceGetUUID, (nvml_device device, char *uuid, unsigned size))                           \
    X(false, nvmlDeviceGetPciInfo_v2, (nvml_device device, struct nvml_pci * pci))                         \
    X(false, nvmlDeviceGetPciInfo_v3, (nvml_device device, struct nvml_pci * pci))                         \
    X(false, nvmlDeviceGetMinorNumber, (nvml_device device, unsigned *minor))                              \
    X(false, nvmlDeviceGetBrand, (nvml_device device, unsigned *brand))                                    \
    X(false, nvmlDeviceGetCudaComputeCapability, (nvml_device device, int *major, int *minor))             \
    X(false, nvmlDeviceGetComputeMode, (nvml_device device, unsigned *mode))                               \
    X(false, nvmlDeviceGetMemoryInfo, (nvml_device device, struct nvml_memory * memory))                   \
    X(false, nvmlDeviceGetMemoryInfo_v2, (nvml_device device, struct nvml_memory_v2 * memory))             \
    X(false, nvmlDeviceGetUtilizationRates, (nvml_device device, struct nvml_utilization * load))          \
    X(false, nvmlDeviceGetTemperature, (nvml_device device, int sensor, unsigned *celsius))                \
    X(false, nvmlDeviceGetPowerUsage, (nvml_device device, unsigned *milliwatts))                          \
    X(false, nvmlDeviceGetEnforcedPowerLimit, (nvml_device device, unsigned *milliwatts))                  \
    X(false, nvmlDeviceGetClockInfo, (nvml_device device, int clock, unsigned *megahertz))                 \
    X(false, nvmlDeviceGetMaxClockInfo, (nvml_device device, int clock, unsigned *megahertz))              \
    X(false, nvmlDeviceGetCurrentClocksThrottleReasons, (nvml_device device, unsigned long long *reasons)) \
    X(false, nvmlDeviceGetCurrPcieLinkGeneration, (nvml_device device, unsigned *generation))              \
    X(false, nvmlDeviceGetMaxPcieLinkGeneration, (nvml_device device, unsigned *generation))               \
    X(false, nvmlDeviceGetCurrPcieLinkWidth, (nvml_device device, unsigned *lanes))                        \
    X(false, nvmlDeviceGetMaxPcieLinkWidth, (nvml_device device, unsigned *lanes))                         \
    X(false, nvmlDeviceGetComputeRunningProcesses,                                                         \
      (nvml_device device, unsigned *count, struct nvml_process_v1 *list))                                 \
    X(false, nvmlDeviceGetComputeRunningProcesses_v2,                                                      \
      (nvml_device device, unsigned *count, struct nvml_process *list))                                    \
    X(false, nvmlDeviceGetGraphicsRunningProcesses,                                                        \
      (nvml_device device, unsigned *count, struct nvml_process_v1 *list))                                 \
    X(false, nvmlDeviceGetGraphicsRunningProcesses_v2,                                                     \
      (nvml_device device, unsigned *count, struct nvml_process *list))                                    \
    X(false, nvmlDeviceGetP2PStatus, (nvml_device device, nvml_device peer, int ability, int *status))     \
    X(false, nvmlDeviceGetTopologyCommonAncestor, (nvml_device device, nvml_device peer, int *level))      \
    X(false, nvmlDeviceGetMigMode, (nvml_device device, unsigned *current, unsigned *pending))             \
    X(false, nvmlDeviceGetMaxMigDeviceCount, (nvml_device device, unsigned *count))                        \
    X(false, nvmlDeviceGetMigDeviceHandleByIndex, (nvml_device device, unsigned index, nvml_device *slice))

struct nvml {
#define X(required, name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    NVML_FUNCTIONS(X)
#undef X
    const char *(*nvmlErrorString)(int result);
};

/* Calls an optional function; one that the library lacks is "not supported". */
#define NVML_CALL(nvml, name, ...) ((nvml)->name ? (nvml)->name(__VA_ARGS__) : NVML_ERROR_NOT_SUPPORTED)

/* Opens libnvidia-ml.so.1. It does not call nvmlInit. */
bool nvml_open(struct nvml *nvml, struct error *error);
/* The card or MIG slice with this UUID, even while another card is lost. */
bool nvml_find(const struct nvml *nvml, const char *uuid, nvml_device *device);
/* Those that compute, or those that draw. `count` gives the room and gets their number, which is all that is set where
 * the result is NVML_ERROR_INSUFFICIENT_SIZE. */
int nvml_list_processes(const struct nvml *nvml, nvml_device device, bool graphics, unsigned *count,
                        struct nvml_process *list);
/* NVML's words for a result. Never NULL. */
const char *nvml_result_text(const struct nvml *nvml, int result);

#endif
