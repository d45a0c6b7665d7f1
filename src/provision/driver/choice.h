/* What the cards need of a driver, what is installed, and which packaged driver meets the need. All of it is pure. */
#ifndef BERTH_PROVISION_DRIVER_CHOICE_H
#define BERTH_PROVISION_DRIVER_CHOICE_H

#include "provision/driver/system.h"

enum flavour {
    FLAVOUR_ANY, /* or unknown */
    FLAVOUR_OPEN,
    FLAVOUR_PROPRIETARY
};
/* NULL for FLAVOUR_ANY. */
const char *flavour_name(enum flavour flavour);

struct driver_need {
    int first, last; /* branches; 0 where there is no such bound */
    enum flavour flavour;
};

/* What the user asked for. Zero leaves it to berth. */
struct driver_wishes {
    int branch;
    enum flavour flavour;
    const char *source;
    bool wants_containers, refuses_containers;
};

/* A row of data/driver-packages.tsv, in one branch and flavour. */
struct offer {
    const struct row *row; /* NULL where there is none */
    int branch;
    bool or_newer; /* the packages follow NVIDIA's releases, and `branch` is the least that they have */
    enum flavour flavour;
};

struct driver_need need_of_card(const struct host_card *card);
/* False where no driver can meet both. */
bool need_join(struct driver_need *need, struct driver_need other);
bool need_is_met(struct driver_need need, int branch, enum flavour flavour);
/* "branch 570 or newer, with the open module". */
const char *need_text(struct arena *arena, struct driver_need need);

enum fabric {
    FABRIC_NONE,
    FABRIC_NVSWITCH,
    FABRIC_NVLINK5 /* needs a subnet manager too, which only NVIDIA packages */
};
enum fabric fabric_of(const struct host *host);

/* The first row that serves, in its newest branch. A branch that is installed comes first, and then NVIDIA's
 * repository where that is switched on, since its packages would displace the distribution's. */
struct offer offer_choose(struct arena *arena, const struct host *host, const struct system *system,
                          struct driver_need need, const char *source);
/* "distribution: 595, 580", for each row of this system. */
strings offers_text(struct arena *arena, const struct system *system);

/* 0 for a package that is no part of a driver, such as the CUDA toolkit or a kernel. */
int package_branch(const struct host_package *package);
/* FLAVOUR_ANY unless it holds or selects one kernel module. */
enum flavour package_flavour(const struct host_package *package);
/* The first of the driver's packages whose name fits, or NULL. */
const struct host_package *package_find(const struct host *host, const char *patterns);

#endif
