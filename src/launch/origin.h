/* Ties the processes on a card to its leases, by their descent. */
#ifndef BERTH_LAUNCH_ORIGIN_H
#define BERTH_LAUNCH_ORIGIN_H

#include "launch/lease.h"

/* The process from which all of a holder's descend: its keeper, or else its job. 0 where the number that it wrote is
 * not such a process here, as when it runs in another container. */
int holder_root(struct arena *arena, const struct holder *holder);
/* NULL where that is 0. */
const char *holder_command(struct arena *arena, const struct holder *holder);
/* At most `width` whole characters, with dots where some are left off. "?" for NULL. */
const char *command_shortened(struct arena *arena, const char *command, size_t width);
/* Puts LEASE_VARIABLE back where tox or `env -i` took it away: a run would else wait for the run around it. */
environment with_lost_leases(struct arena *arena, holders all, environment variables);

/* Whether the number that the driver gives is that process's here too, and not another's by chance. */
bool process_is_here(struct arena *arena, const struct machine *machine, const struct gpu_process *process);

enum origin {
    ORIGIN_LEASE,
    ORIGIN_OUTSIDE,
    ORIGIN_UNKNOWN
};
/* Whether the process belongs to any of these leases. */
enum origin process_origin(struct arena *arena, const struct machine *machine, const struct gpu_process *process,
                           holders leases);

#endif
