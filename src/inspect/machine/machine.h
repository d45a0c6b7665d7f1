/* Plain facts about a machine: this one, or one that a profile or flags describe. Nothing here judges. */
#ifndef BERTH_INSPECT_MACHINE_MACHINE_H
#define BERTH_INSPECT_MACHINE_MACHINE_H

#include "base/environment.h"
#include "compat/cuda.h"

#include <sys/types.h>

/* A reading that could not be had. It is never shown as zero. */
#define UNKNOWN (-1)

struct gpu_process {
    int pid; /* as the driver knows it, which in a container may name no process here */
    int64_t memory;
    bool computes; /* otherwise it only draws */
    bool exists_here;
};

struct slice {
    const char *uuid; /* "MIG-..." */
    int number;       /* on its card */
    int64_t memory_total, memory_used;
    LIST(struct gpu_process) processes;
};

/* What opening a device node would do. */
struct node {
    const char *path;
    int failure; /* an errno, or 0 */
    mode_t mode;
    gid_t group;
    const char *group_name;
    int major; /* UNKNOWN unless it is a character device */
};

struct gpu {
    const char *name, *uuid, *bus; /* the last two may be NULL */
    int index;                     /* among the usable cards in PCI order, as nvidia-smi counts; or UNKNOWN */
    int minor;                     /* N of /dev/nvidiaN */
    int sm;                        /* 0 where unknown */
    bool sm_is_guess;
    int brand; /* NVML's number */

    int pci_id;
    bool is_3d_controller; /* has no display output, as data-centre cards have not */
    bool off_the_bus;      /* its configuration space reads all ones */
    const char *owner;     /* the kernel driver that is bound to it, or NULL */
    bool known_to_module, excluded;
    struct node node;
    bool answers; /* NVML reads it */
    int lost;     /* the error with which NVML gave it up, or 0 */

    int64_t memory_total, memory_used;
    int load, temperature, watts, watt_limit, compute_mode;
    bool processes_known, has_mig;
    LIST(struct gpu_process) processes;
    LIST(struct slice) slices;
};

struct kernel_module {
    const char *release; /* of the running kernel */
    bool loaded, is_open_flavour, flavour_known;
    const char *version;

    const char *file, *file_version; /* on disk for the running kernel, or NULL */
    strings other_releases;          /* kernels that have one; looked for only where the module is not loaded */
    strings disabled_by;             /* lines that forbid loading it */
    strings blacklisted_by;          /* lines that only stop it loading by itself */
    bool secure_boot;
    bool loads_on_demand; /* a setuid helper, or being root, lets the first user load modules and make nodes */

    bool uvm_loaded, uvm_hmm_enabled;
    int uvm_major;
    int suspends;
};

enum platform {
    PLATFORM_NATIVE,
    PLATFORM_WSL,
    PLATFORM_TEGRA
};

enum call_end {
    CALL_NOT_MADE,
    CALL_SUCCEEDED,
    CALL_REFUSED,    /* with `code` */
    CALL_UNLOADABLE, /* the library would not load */
    CALL_CRASHED,
    CALL_HUNG,
};

/* How a question to the driver, asked in a child, ended. */
struct driver_call {
    enum call_end end;
    const char *library, *function, *message;
    int code, devices;
    double seconds;
};

struct machine {
    bool is_local;
    const char *hostname, *system, *distribution, *processor;
    struct version glibc;
    bool glibc_given; /* by a profile or a flag: it then beats the local library's */

    LIST(struct gpu) gpus; /* every card that there is any sign of, in PCI order */
    const char *driver_version;
    struct driver_level level;

    enum platform platform;
    const char *container; /* "docker", "apptainer" and so on, or NULL */
    struct kernel_module module;
    struct node control_node, uvm_node;
    bool has_private_dev; /* /dev is a tmpfs, as systemd's PrivateDevices makes it */
    int nvswitches;
    bool fabric_manager_runs;
    int64_t shm_size, address_limit, memory;

    struct driver_call nvml;
};

struct gpu gpu_unknown(void);
static inline bool gpu_is_usable(const struct gpu *gpu)
{
    return gpu->index != UNKNOWN;
}
size_t machine_usable_gpus(const struct machine *machine);
/* The cards to speak of: the usable ones and any that are lost, or all where none is usable. */
bool machine_shows_gpu(const struct machine *machine, const struct gpu *gpu);
/* "GPU 0 (NVIDIA H100)". */
const char *gpu_label(struct arena *arena, const struct gpu *gpu);

/* Reads what the kernel and the file system show. It loads none of the driver's libraries. */
struct machine *machine_read(struct arena *arena, environment variables, double time_limit);
/* Numbers the cards that a process could use, by NVML's word or else by their device nodes. */
void machine_number_gpus(struct machine *machine);
/* The card on this bus, added if need be. The pointer holds until the next call. */
struct gpu *machine_gpu_on_bus(struct arena *arena, struct machine *machine, const char *bus);

/* The parts of machine_read. */
void read_hardware(struct arena *arena, struct machine *machine, double time_limit);
void read_kernel_module(struct arena *arena, struct machine *machine);
/* Reads a module file of many megabytes, so it is left until a fault calls for it. */
void read_module_on_disk(struct arena *arena, struct machine *machine);
bool read_secure_boot(struct arena *arena);
/* Its values without their quotes. An empty one is left out. */
environment read_os_release(struct arena *arena);
void read_host(struct arena *arena, struct machine *machine, environment variables);
struct node read_node(struct arena *arena, const char *path, bool may_open);

#endif
