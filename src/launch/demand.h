/* What a job asks for, and what that comes to on this machine: how many of which devices. */
#ifndef BERTH_LAUNCH_DEMAND_H
#define BERTH_LAUNCH_DEMAND_H

#include "launch/occupancy.h"

#define GPUS_ALL (-1)

struct wish {
    int asked;      /* --gpus; or 0 */
    int64_t memory; /* on each card; or 0 */
    const char *type;
    bool shares, is_kernel;
    int process; /* that runs already, and is the job; or 0 */

    int from_launcher;              /* how many the command's launcher names; or 0 */
    LIST(const struct gpu *) unfit; /* cards on which the job would fail */
};
bool wish_excludes(const struct wish *wish, const struct gpu *gpu);

enum manner {
    MANNER_ALONE,  /* cards of its own */
    MANNER_JOIN,   /* a free card, or else any that no other user has leased */
    MANNER_SHARE,  /* a free card, or one on which all share */
    MANNER_KERNEL, /* either of the last two */
};

typedef LIST(int) keys;

/* It points at no machine, so it can outlast one. */
struct demand {
    enum manner manner;
    keys keys;       /* of the devices that would do, in the order in which the job would count them */
    size_t wanted;   /* of those */
    size_t required; /* that must be had; fewer only where it keeps a mask whole, whoever is on the other cards */
    int64_t memory;
    int process;
    environment variables; /* LEASE_VARIABLE alone */
    uint32_t allocation;   /* as in struct outlook */
    bool is_slurms;        /* it keeps all that SLURM gave it, and so waits for nobody */
    bool keeps_mask;       /* the inherited one stands as it is */
    bool order_is_guess;
    size_t could_see; /* how many it would have seen, where it has not said how many it wants; or 0 */
};

/* The demand, or the reason why this machine can never meet it, is made in `arena`. `is_nested`: the view is
 * that of the run around this one, though no mask says so. */
bool demand_of(struct arena *arena, const struct visibility *view, bool is_nested, environment variables,
               const struct wish *wish, struct demand *demand, const char **reason);
/* Those of its devices that this machine has. */
devices demand_devices(struct arena *arena, const struct demand *demand, const struct machine *machine);
/* The same for any two demands that the same cards would meet. */
uint64_t demand_hash(struct arena *arena, const struct demand *demand);

#endif
