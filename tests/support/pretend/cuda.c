/* The half of the pretend libcuda that starts the driver and describes the cards. It fails as the real one was seen to.
 */
#include "state.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    DEVICE_UNAVAILABLE = 46,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    JIT_COMPILER_NOT_FOUND = 221,
    JIT_COMPILATION_DISABLED = 223,
    OPERATING_SYSTEM = 304,
    DRIVER_MISMATCH = 803,
    COMPAT_NOT_SUPPORTED = 804,
    UNKNOWN = 999,
};

enum {
    BRAND_GEFORCE = 5,
    MODE_PROHIBITED = 2,
    MODE_EXCLUSIVE_PROCESS = 3
};

struct cards {
    int count;
    int card[PRETEND_MAX_CARDS];
};

static struct cards visible; /* fixed once `initialized` */
static atomic_bool initialized, forked;

/* The real library names what it opens later in the same way. */
__attribute__((used)) static const char opened_later[] =
    "libnvidia-nvvm.so.4\0libnvidia-nvvm70.so.4\0libnvidia-gpucomp.so.580.178.04";

static bool variable_is(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

static struct cards reachable_cards(bool fastest_first)
{
    struct cards cards = {0};
    for (int card = 0; card < pretend_number(PRETEND_DRIVER, "cards") && card < PRETEND_MAX_CARDS; card++) {
        if (pretend_number(card, "lost") || pretend_open_card(card) != 0)
            continue;
        int at = cards.count++;
        for (; at > 0 && fastest_first && pretend_number(cards.card[at - 1], "sm") < pretend_number(card, "sm"); at--)
            cards.card[at] = cards.card[at - 1];
        cards.card[at] = card;
    }
    return cards;
}

static bool has_uuid(int card, const char *prefix, size_t length)
{
    char uuid[PRETEND_TEXT_SIZE];
    pretend_text(card, "uuid", uuid);
    for (int slice = 0; strncmp(uuid, prefix, length) != 0; slice++) {
        if (slice == pretend_number(card, "slices"))
            return false;
        pretend_slice_uuid(card, slice, uuid);
    }
    return true;
}

/* The card that one entry of the mask names, or -1. */
static int card_named(const struct cards *cards, const char *entry, bool by_uuid)
{
    if (!by_uuid) {
        char *end = NULL;
        long index = strtol(entry, &end, 10);
        return end != entry && index >= 0 && index < cards->count ? cards->card[index] : -1;
    }
    size_t length = strcspn(entry, ",");
    int found = -1;
    for (int i = 0; i < cards->count && length > strlen("GPU-"); i++) {
        if (!has_uuid(cards->card[i], entry, length))
            continue;
        if (found >= 0)
            return -1;
        found = cards->card[i];
    }
    return found;
}

static int apply_mask(const struct cards *cards, const char *mask)
{
    bool by_uuid = strncmp(mask, "GPU-", 4) == 0 || strncmp(mask, "MIG-", 4) == 0;
    visible.count = 0;
    for (const char *entry = mask; entry;) {
        int card = card_named(cards, entry, by_uuid);
        if (card < 0)
            break;
        bool repeated = false;
        for (int i = 0; i < visible.count; i++)
            repeated |= visible.card[i] == card;
        /* A card stands for all of its slices here. */
        if (repeated && strncmp(entry, "MIG-", 4) != 0)
            return INVALID_DEVICE;
        if (!repeated)
            visible.card[visible.count++] = card;
        entry = strchr(entry, ',');
        entry = entry ? entry + 1 : NULL;
    }
    return 0;
}

static int module_result(void)
{
    if (pretend_is(PRETEND_DRIVER, "module", "none"))
        return NO_DEVICE;
    int refusal = pretend_open_node("nvidiactl");
    if (refusal)
        return refusal == EPERM ? OPERATING_SYSTEM : NO_DEVICE;
    int age = pretend_compare_with_module();
    if (age < 0)
        return DRIVER_MISMATCH;
    /* Only a library of a later branch can stand in for the module's own, and only on a data-centre card. */
    if (age > 0 && pretend_number(0, "brand") == BRAND_GEFORCE)
        return COMPAT_NOT_SUPPORTED;
    if (age > 0 && strtol(pretend_version, NULL, 10) == pretend_number(PRETEND_DRIVER, "module"))
        return DRIVER_MISMATCH;
    return pretend_open_node("nvidia-uvm") ? UNKNOWN : 0;
}

static void note_fork(void)
{
    initialized = false;
    forked = true;
}

/* See tracer.h. */
PRETEND_API const struct pretend_tracer *pretend_tracer;

static void inject(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    void *entry = library ? dlsym(library, "InitializeInjection") : NULL;
    if (entry)
        ((int (*)(void))entry)();
}

static int initialize(void)
{
    int result = module_result();
    if (result)
        return result;
    struct rlimit addresses;
    if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur < (rlim_t)12 << 30)
        return OUT_OF_MEMORY;
    bool by_bus = variable_is("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    if (getenv("CUDA_DEVICE_ORDER") && !by_bus && !variable_is("CUDA_DEVICE_ORDER", "FASTEST_FIRST"))
        return INVALID_DEVICE;

    struct cards cards = reachable_cards(!by_bus);
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    visible = cards;
    result = mask ? apply_mask(&cards, mask) : 0;
    if (result == 0 && visible.count == 0)
        result = NO_DEVICE;
    if (result == 0 && pthread_atfork(NULL, NULL, note_fork) != 0)
        result = OUT_OF_MEMORY;
    if (result == 0)
        inject();
    initialized = result == 0;
    return result;
}

PRETEND_API int cuInit(unsigned flags)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int result = pretend_enter("cuInit");
    if (result == 0)
        result = flags ? INVALID_VALUE : pretend_planned_result(__func__);
    if (result)
        return result;
    pthread_mutex_lock(&lock);
    result = initialized ? 0 : initialize();
    pthread_mutex_unlock(&lock);
    return result;
}

bool pretend_forked(void)
{
    return forked;
}

int pretend_init_result(void)
{
    return initialized ? 0 : NOT_INITIALIZED;
}

int pretend_card_of(int device)
{
    return initialized && device >= 0 && device < visible.count ? visible.card[device] : -1;
}

int pretend_context_result(int card)
{
    int result = pretend_enter("context");
    if (result)
        return result;
    struct pretend_process processes[PRETEND_MAX_PROCESSES];
    size_t count = pretend_processes(card, false, processes);
    for (size_t i = 0; i < count; i++)
        if (processes[i].pid == (unsigned)getpid())
            return 0;
    int64_t mode = pretend_number(card, "compute_mode");
    if (mode == MODE_PROHIBITED || (mode == MODE_EXCLUSIVE_PROCESS && count > 0))
        return DEVICE_UNAVAILABLE;
    pretend_add_context(card);
    return 0;
}

int pretend_jit_result(void)
{
    char module[PRETEND_TEXT_SIZE];
    if (variable_is("CUDA_DISABLE_PTX_JIT", "1"))
        return JIT_COMPILATION_DISABLED;
    if (!pretend_text(PRETEND_DRIVER, "module", module))
        return 0;
#ifdef PRETEND_OLD_DRIVER
    return 0; /* its fatbin loader, a needed library, brings the compiler */
#else
    return dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW) ? 0 : JIT_COMPILER_NOT_FOUND;
#endif
}

int pretend_shared_limit(int card)
{
    /* Kibibytes, from each architecture on. */
    static const int limits[][2] = {{120, 99}, {90, 227}, {89, 99}, {87, 163}, {86, 99},
                                    {80, 163}, {75, 64},  {70, 96}, {0, 48}};
    int64_t sm = pretend_number(card, "sm");
    size_t i = 0;
    while (limits[i][0] > sm)
        i++;
    return limits[i][1] << 10;
}

static int device_result(const char *call, int device)
{
    if (!initialized)
        return NOT_INITIALIZED;
    return pretend_card_of(device) < 0 ? INVALID_DEVICE : pretend_planned_result(call);
}

PRETEND_API int cuDriverGetVersion(int *version)
{
    static const int releases[][2] = {{595, 13020}, {590, 13010}, {580, 13000}, {575, 12090}, {570, 12080},
                                      {550, 12040}, {535, 12020}, {525, 12000}, {470, 11040}, {465, 11030},
                                      {460, 11020}, {440, 10020}, {361, 8000},  {0, 7050}};
    size_t i = 0;
    while (releases[i][0] > strtol(pretend_version, NULL, 10))
        i++;
    *version = releases[i][1];
    return 0;
}

PRETEND_API int cuDeviceGetCount(int *count)
{
    int result = initialized ? pretend_planned_result(__func__) : NOT_INITIALIZED;
    *count = result ? 0 : visible.count;
    return result;
}

PRETEND_API int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return device_result(__func__, ordinal);
}

static int describe(const char *call, char *text, int size, int device, const char *key)
{
    char fact[PRETEND_TEXT_SIZE];
    int result = device_result(call, device);
    if (result == 0 && pretend_text(pretend_card_of(device), key, fact))
        snprintf(text, (size_t)size, "%s", fact);
    return result;
}

PRETEND_API int cuDeviceGetName(char *name, int size, int device)
{
    return describe(__func__, name, size, device, "name");
}

PRETEND_API int cuDeviceGetPCIBusId(char *bus, int size, int device)
{
    int result = describe(__func__, bus, size, device, "bus");
    /* libcuda writes capitals where the kernel does not. */
    for (char *at = bus; result == 0 && *at; at++)
        if (*at >= 'a' && *at <= 'f')
            *at = (char)(*at - 'a' + 'A');
    return result;
}

PRETEND_API int cuDeviceGetUuid(unsigned char *bytes, int device)
{
    char uuid[PRETEND_TEXT_SIZE] = "";
    int result = describe(__func__, uuid, sizeof uuid, device, "uuid");
    const char *at = uuid + strlen("GPU");
    for (int i = 0; result == 0 && i < 16; i++, at += 2) {
        at += *at == '-';
        bytes[i] = (unsigned char)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    }
    return result;
}

PRETEND_API int cuDeviceGetUuid_v2(unsigned char *bytes, int device)
{
    return cuDeviceGetUuid(bytes, device);
}

PRETEND_API int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    int result = device_result(__func__, device);
    int card = pretend_card_of(device);
    if (result == 0)
        *bytes = (size_t)(pretend_number(card, "memory") - pretend_number(card, "reserved"));
    return result;
}

PRETEND_API int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    static const struct {
        const char *key; /* NULL: the factor is the value */
        int attribute, factor;
    } attributes[] = {
        {NULL, 1, 1024},       {NULL, 2, 1024},
        {NULL, 5, INT32_MAX},  {NULL, 8, 49152},
        {NULL, 10, 32},        {"sm_clock_max", 13, 1000},
        {"watchdog", 17, 1},   {"multiprocessors", 16, 1},
        {"integrated", 18, 1}, {"compute_mode", 20, 1},
        {"ecc", 32, 1},        {"memory_clock_max", 36, 1000},
        {"bus_width", 37, 1},  {NULL, 38, 1 << 20},
        {NULL, 39, 2048},      {NULL, 41, 1},
    };
    int result = device_result(__func__, device);
    int card = pretend_card_of(device);
    if (result)
        return result;
    if (attribute == 75 || attribute == 76) {
        int sm = (int)pretend_number(card, "sm");
        *value = attribute == 75 ? sm / 10 : sm % 10;
        return 0;
    }
#ifndef PRETEND_OLD_DRIVER
    if (attribute == 97 || attribute == 102) {
        *value = attribute == 97 ? pretend_shared_limit(card) : (int)pretend_number(card, "mapping");
        return 0;
    }
#endif
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
        if (attributes[i].attribute == attribute) {
            *value = attributes[i].factor * (attributes[i].key ? (int)pretend_number(card, attributes[i].key) : 1);
            return 0;
        }
    }
    return INVALID_VALUE;
}

PRETEND_API int cuGetErrorString(int result, const char **text)
{
    static const struct {
        int result;
        const char *text;
    } texts[] = {
        {0, "no error"},
        {1, "invalid argument"},
        {2, "out of memory"},
        {3, "initialization error"},
        {46, "CUDA-capable device(s) is/are busy or unavailable"},
        {100, "no CUDA-capable device is detected"},
        {101, "invalid device ordinal"},
        {201, "invalid device context"},
        {209, "no kernel image is available for execution on the device"},
        {214, "uncorrectable ECC error encountered"},
        {218, "a PTX JIT compilation failed"},
        {221, "PTX JIT compiler library not found"},
        {222, "the provided PTX was compiled with an unsupported toolchain."},
        {223, "PTX JIT compilation was disabled"},
        {304, "OS call failed or operation not supported on this OS"},
        {400, "invalid resource handle"},
        {500, "named symbol not found"},
        {600, "device not ready"},
        {700, "an illegal memory access was encountered"},
        {702, "the launch timed out and was terminated"},
        {715, "an illegal instruction was encountered"},
        {716, "misaligned address"},
        {719, "unspecified launch failure"},
        {801, "operation not supported"},
        {802, "system not yet initialized"},
        {803, "system has unsupported display driver / cuda driver combination"},
        {804, "forward compatibility was attempted on non supported HW"},
        {999, "unknown error"},
    };
    *text = NULL;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (texts[i].result == result)
            *text = texts[i].text;
    return *text ? 0 : INVALID_VALUE;
}

/* Short cuts for gpu-job, which needs a context and a compiled kernel only for their side effects. */
PRETEND_API int pretend_use_device(int device)
{
    int result = device_result(__func__, device);
    return result ? result : pretend_context_result(pretend_card_of(device));
}

PRETEND_API int pretend_compile(void)
{
    return pretend_jit_result();
}
