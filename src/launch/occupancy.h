/* Who has a device: berth's leases, and processes that know nothing of berth. */
#ifndef BERTH_LAUNCH_OCCUPANCY_H
#define BERTH_LAUNCH_OCCUPANCY_H

#include "launch/lease.h"

/* The leases as one process finds them. */
struct outlook {
    const struct machine *machine;
    holders holders;
    environment variables;
    uint32_t scope;      /* of the innermost live run around it; or 0 */
    uint32_t allocation; /* the scope of the SLURM job that was given these cards; or 0 */
    int process;         /* whose own use of a card does not count; or 0 */
};
struct outlook outlook_of(struct arena *arena, const struct machine *machine, int table, environment variables);

struct occupancy {
    const struct machine *machine;
    struct device device;
    bool inherited; /* leased by a `berth run` that this process runs under */
    bool inherited_shared;
    bool granted;    /* that, or allocated by SLURM. Only the leases under the same run or job then count. */
    holders holders; /* those that count */
    holders dormant; /* notebook kernels without a context */
    bool leased, leased_by_other_user, all_share;
    bool busy;           /* something computes on it; a desktop or a small idle context does not count */
    bool busy_outside;   /* and would go on when the leases end */
    bool has_context;    /* even a small, idle one */
    bool is_bare;        /* only the driver has memory on it, or a display server a little */
    bool closed;         /* its compute mode admits no further process */
    int64_t memory_free; /* or UNKNOWN */
    int64_t room;        /* that, less what the holders have stated and not yet taken; or UNKNOWN */
};

struct occupancy occupancy_of(struct arena *arena, const struct outlook *outlook, struct device device);
static inline bool occupancy_is_free(const struct occupancy *occupancy)
{
    return !occupancy->leased && !occupancy->busy && !occupancy->closed;
}
/* "leased by alice for 12m (python train.py)". */
const char *occupancy_text(struct arena *arena, const struct occupancy *occupancy);
/* Leases the device if it is free, and does not queue. Returns NULL, or what it is instead. */
const char *occupancy_take(struct arena *arena, const struct machine *machine, int table, struct device device,
                           environment variables);

int64_t device_capacity(struct device device);
typedef LIST(struct gpu_process) gpu_processes;
gpu_processes device_processes(struct device device);
/* Whether it computes just now. UNKNOWN where it has a context and gives no load, as a MIG slice does not. */
int device_is_at_work(struct device device);

#endif
