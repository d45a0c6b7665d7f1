/* Which driver a machine needs, and the steps that install it: a pure function of the facts. */
#ifndef BERTH_PROVISION_DRIVER_PLAN_H
#define BERTH_PROVISION_DRIVER_PLAN_H

#include "provision/driver/choice.h"

enum driver_verdict {
    DRIVER_FITS,    /* there may still be steps, for Fabric Manager or the container toolkit */
    DRIVER_REBOOT,  /* one that fits is on the disk, and is not the one that is loaded */
    DRIVER_REBUILD, /* one that fits is installed, and has no module for this kernel */
    DRIVER_INSTALL,
    DRIVER_MANUAL,      /* berth cannot install it here; `by_hand` says what to do */
    DRIVER_UNAVAILABLE, /* no package drives these cards, or none is as asked */
    DRIVER_HOSTS,       /* it belongs to Windows, to the container's host, or to JetPack */
    DRIVER_NO_GPU,
};

/* Steps are in this order. Everything of the middle two is simulated before any of it is done. */
enum phase {
    PHASE_PREPARE,
    PHASE_REMOVE,
    PHASE_INSTALL,
    PHASE_CONFIGURE
};

struct driver_step {
    enum phase phase;
    const char *text;
    strings command;              /* empty for a step that writes a file */
    strings simulation, download; /* either may be empty */
    const char *path, *content;
};

struct advice {
    const char *text;
    strings command; /* may be empty */
};
typedef LIST(struct advice) advice_list;

struct driver_plan {
    struct arena *arena;
    const struct machine *machine;
    const struct host *host;
    struct driver_wishes wishes;
    struct system system;

    enum driver_verdict verdict;
    const char *summary;
    struct offer offer;     /* its branch and flavour also stand for a driver that stays, or has no package */
    bool *driven;           /* for each of the host's cards */
    strings reasons, notes; /* why this driver; what else the user should know */
    strings remove, install;
    LIST(struct driver_step) steps;
    advice_list by_hand; /* before the reboot */
    bool reboot;
    advice_list checks;
};

struct driver_plan *driver_plan(struct arena *arena, const struct machine *machine, const struct host *host,
                                struct driver_wishes wishes);
/* The part of it that follows the verdict. */
void driver_plan_steps(struct driver_plan *plan);

#endif
