/* A machine as a JSON profile, or as flags, so that one machine can answer for another. */
#ifndef BERTH_INSPECT_MACHINE_PROFILE_H
#define BERTH_INSPECT_MACHINE_PROFILE_H

#include "base/json.h"
#include "inspect/machine/machine.h"

#define PROFILE_FORMAT 1

json_t *profile_write(struct arena *arena, const struct machine *machine);

/* The flags override the profile. Any may be missing. */
struct machine_request {
    const char *profile, *driver, *glibc;
    strings gpus;
};
bool machine_is_requested(const struct machine_request *request);
/* The host's own facts, such as its limits, are left unknown. NULL on failure. */
struct machine *machine_from_request(struct arena *arena, const struct machine_request *request, struct error *error);
/* The same, but the flags need name no driver. */
struct machine *machine_as_described(struct arena *arena, const struct machine_request *request, struct error *error);

#endif
