/* Carries out a driver plan, up to its first failure. */
#ifndef BERTH_PROVISION_DRIVER_APPLY_H
#define BERTH_PROVISION_DRIVER_APPLY_H

#include "provision/driver/plan.h"

struct driver_progress {
    size_t done;                      /* the first so many steps */
    const struct driver_step *failed; /* NULL on success */
    bool was_rehearsal;               /* it failed in its simulation or download, and so was never begun */
    struct error error;
    const char *state; /* of the machine, after a failure */
};

struct driver_progress *driver_apply(struct runner *runner, const struct driver_plan *plan);

#endif
