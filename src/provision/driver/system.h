/* The families of distributions, and the command lines of their package managers. */
#ifndef BERTH_PROVISION_DRIVER_SYSTEM_H
#define BERTH_PROVISION_DRIVER_SYSTEM_H

#include "provision/driver/host.h"

/* Each is the start of a command line, or NULL where there is none. */
struct package_manager {
    const char *name;
    const char *refresh; /* dnf needs none, and under pacman it would be half an upgrade */
    const char *install, *simulate_install, *download;
    const char *remove, *simulate_remove;
    const char *replacing;     /* lets a simulation pass over the packages that will be gone by then */
    const char *lean;          /* leaves out what is only recommended */
    const char *exact_version; /* a template for one package in one version */
    const char *mend;          /* after a transaction that was cut short */
};
extern const struct package_manager manager_apt;

struct family {
    const char *name, *ids;
    const struct package_manager *manager;
    const char *initramfs_tool;
    const char *dkms_key; /* that signs what DKMS builds; NULL where the system has no shim to enrol it with */
};

struct system {
    const struct family *family; /* NULL for one that berth has no plans for */
    const char *release;         /* of the base, as data/driver-packages.tsv has it; "rolling" where there is none */
    const char *codename;
    const char *label;
    const char *kernel_flavour; /* "generic", "cloud-amd64", "default" */
    bool is_image;              /* its root is not changed by a package manager */
};

struct system system_of(struct arena *arena, const struct host *host);
/* Fills in the host's id and release from "ubuntu:24.04", or from a name such as "Rocky Linux 9.4 (Blue Onyx)". */
bool system_from_name(struct arena *arena, const char *name, struct host *host, struct error *error);

#endif
