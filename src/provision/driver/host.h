/* What a driver plan must know of a system, beyond struct machine. Nothing here judges. */
#ifndef BERTH_PROVISION_DRIVER_HOST_H
#define BERTH_PROVISION_DRIVER_HOST_H

#include "base/json.h"
#include "inspect/machine/driver_files.h"
#include "inspect/machine/machine.h"
#include "provision/install/runner.h"

#define DPKG_STATUS "/var/lib/dpkg/status"
#define RUNFILE_UNINSTALLER "/usr/bin/nvidia-uninstall"

struct host_card {
    const char *name, *owner; /* the kernel driver that is bound to it, or NULL */
    int sm, pci_id;           /* 0 and UNKNOWN where unknown */
    bool answers;
};

struct host_package {
    const char *name, *version; /* the name as its package manager takes it; the version without an epoch */
};

/* One suite of the distribution's own apt archive. */
struct host_archive {
    const char *entry; /* "deb [OPTIONS] URI SUITE" */
    strings components;
};

struct host {
    bool inspected; /* otherwise flags or an early profile stand for it, and what is installed is unknown */

    /* From os-release. A derivative's codename is that of its base. */
    const char *id, *like, *release, *codename;
    const char *kernel;
    const char *kernel_package; /* what follows the kernel's updates: "generic-hwe-24.04", "linux-lts" */
    const char *initramfs_tool;
    bool is_image, is_tegra, is_desktop, secure_boot, has_headers;

    LIST(struct host_card) cards;
    int nvswitches;
    bool fabric_manager_runs;
    strings engines; /* "docker", "podman" */
    bool has_container_toolkit;

    bool has_nouveau, has_runfile, has_module; /* the last: on disk, for the running kernel */
    const char *module_version, *library_version;
    strings module_forbidden_by;

    LIST(struct host_package) packages; /* those with NVIDIA's names, whether of the driver or not */
    const char *packages_trouble;       /* why they could not be listed */
    strings repositories;               /* keys of the table in inventory.c */
    LIST(struct host_archive) archives;
};

/* Of this machine. The runner only asks rpm for its list. */
struct host *host_read(struct runner *runner, struct machine *machine, const struct driver_installs *installs);
/* Its parts. */
void host_read_release(struct arena *arena, struct host *host);
void host_read_packages(struct runner *runner, struct host *host);
void host_read_repositories(struct arena *arena, struct host *host);

/* As much as struct machine tells. */
struct host *host_of_machine(struct arena *arena, const struct machine *machine);
/* The "host" object of a profile. */
json_t *host_write(const struct host *host);
/* Leaves `host` as it is where the profile has no such object. */
bool host_read_profile(struct arena *arena, const char *path, struct host *host, struct error *error);

/* The paragraphs of a file in Debian's control format, and a field of one, or NULL. */
strings control_paragraphs(struct arena *arena, const char *text);
const char *control_field(struct arena *arena, const char *paragraph, const char *name);
/* The name by which apt knows the package in a paragraph of dpkg's status. */
const char *control_package(struct arena *arena, const char *paragraph);

#endif
