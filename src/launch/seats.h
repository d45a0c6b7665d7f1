/* A seat is one device as one job finds it: whether the job could have it, and how gladly. */
#ifndef BERTH_LAUNCH_SEATS_H
#define BERTH_LAUNCH_SEATS_H

#include "inspect/machine/watch.h"
#include "launch/demand.h"
#include "launch/queue.h"

/* The best first. */
enum rank {
    RANK_GRANTED, /* by the run around the job or by SLURM, and none of their other jobs is on it */
    RANK_PACKED,  /* shared already, with room for what the job has stated: that leaves whole cards to others */
    RANK_FREE,
    RANK_JOINED,
    RANK_LATER,   /* when its leases end */
    RANK_BLOCKED, /* by what berth cannot wait out */
};

struct seat {
    struct occupancy occupancy;
    enum rank rank;
    const struct ticket *kept_for; /* a waiter that comes first; or NULL */
};
typedef LIST(struct seat) seats;

struct seat seat_of(struct arena *arena, const struct demand *demand, const struct outlook *outlook,
                    struct device device);
static inline bool seat_is_open(const struct seat *seat)
{
    return seat->rank <= RANK_JOINED && !seat->kept_for;
}
static inline int seat_key(const struct seat *seat)
{
    return lease_key(seat->occupancy.device);
}
/* The best `wanted` of them, in their own order. */
seats seats_best(struct arena *arena, seats all, size_t wanted, const struct watch *links);

#endif
