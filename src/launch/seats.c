/* The rules for which cards a job may have, and which it had better. */
#include "launch/seats.h"

#include "dynlib/nvml.h"

#include <stdlib.h>

/* What a job that shares and states no memory must find: a context, and as much again. */
#define LEAST_ROOM ((int64_t)1 << 30)

static bool has_room(const struct occupancy *occupancy, int64_t memory)
{
    return occupancy->room == UNKNOWN || occupancy->room >= memory;
}

static enum rank rank_of(const struct demand *demand, const struct occupancy *occupancy)
{
    bool joins = demand->manner == MANNER_JOIN || demand->manner == MANNER_KERNEL;
    bool shares = demand->manner == MANNER_SHARE || demand->manner == MANNER_KERNEL;
    bool may_share = shares && occupancy->leased && occupancy->all_share && !occupancy->busy_outside &&
                     !occupancy->closed && has_room(occupancy, demand->memory ? demand->memory : LEAST_ROOM);
    if (occupancy->granted && !occupancy->leased)
        return RANK_GRANTED;
    if (may_share)
        return demand->memory && demand->manner == MANNER_SHARE ? RANK_PACKED : RANK_JOINED;
    if (occupancy->granted)
        return joins ? RANK_JOINED : RANK_LATER;
    /* No card is ever quite empty, so a job that asks for all of one would wait for ever. */
    if (occupancy_is_free(occupancy) && (occupancy->is_bare || has_room(occupancy, demand->memory)))
        return RANK_FREE;
    if (demand->is_slurms ||
        (joins && !occupancy->leased_by_other_user && !occupancy->closed && has_room(occupancy, demand->memory)))
        return RANK_JOINED;
    bool minds_outsiders = !joins || demand->memory;
    return occupancy->leased && occupancy->device.gpu->compute_mode != NVML_COMPUTEMODE_PROHIBITED &&
                   !(minds_outsiders && occupancy->busy_outside)
               ? RANK_LATER
               : RANK_BLOCKED;
}

struct seat seat_of(struct arena *arena, const struct demand *demand, const struct outlook *outlook,
                    struct device device)
{
    struct seat seat = {occupancy_of(arena, outlook, device)};
    seat.rank = rank_of(demand, &seat.occupancy);
    return seat;
}

static int compare(int64_t left, int64_t right)
{
    return (left > right) - (left < right);
}

/* What no link makes up for. */
static int compare_worth(const struct seat *left_seat, const struct seat *right_seat)
{
    const struct occupancy *left = &left_seat->occupancy, *right = &right_seat->occupancy;
    int order = compare(left_seat->rank, right_seat->rank);
    if (!order && left_seat->rank == RANK_GRANTED)
        order = compare(left->busy, right->busy);
    if (!order &&
        left_seat->rank == RANK_JOINED) { /* the emptiest; jobs that have only just started hold no memory yet */
        order = compare(right->room >> 30, left->room >> 30);
        order = order ? order : compare((int64_t)left->holders.count, (int64_t)right->holders.count);
    }
    /* Like cards differ by a few megabytes. */
    order = order ? order : compare(device_capacity(right->device) >> 30, device_capacity(left->device) >> 30);
    return order ? order : compare(right->device.gpu->sm, left->device.gpu->sm);
}

static int better_first(const void *left_pointer, const void *right_pointer)
{
    const struct seat *left_seat = left_pointer, *right_seat = right_pointer;
    const struct occupancy *left = &left_seat->occupancy, *right = &right_seat->occupancy;
    int order = compare_worth(left_seat, right_seat);
    order = order ? order : compare((int64_t)left->dormant.count, (int64_t)right->dormant.count);
    order = order ? order : compare(left->has_context, right->has_context);
    /* Those who never use berth take card 0. */
    order = order ? order : compare(right->device.gpu->index, left->device.gpu->index);
    return order ? order : compare(lease_key(right->device), lease_key(left->device));
}

/* Seats that are sure come first in `ranked`, and those from `sure` up to `equal` are worth the same. */
struct contest {
    const struct seat *ranked;
    size_t sure, equal, wanted;
    const struct watch *links;
};

static int distance_to_taken(const struct contest *contest, const bool *taken, size_t seat)
{
    int sum = 0;
    for (size_t i = 0; i < contest->equal; i++)
        if (taken[i])
            sum += watch_distance(contest->links, contest->ranked[i].occupancy.device.gpu,
                                  contest->ranked[seat].occupancy.device.gpu);
    return sum;
}

/* Adds `next`, and then always the nearest. Returns the sum of the distances. */
static int gather(const struct contest *contest, bool *taken, size_t next)
{
    int sum = 0;
    for (size_t i = 0; i < contest->equal; i++)
        taken[i] = i < contest->sure;
    for (size_t count = contest->sure; count < contest->wanted; count++) {
        sum += distance_to_taken(contest, taken, next);
        taken[next] = true;
        int least = INT32_MAX;
        for (size_t i = contest->sure; i < contest->equal; i++) {
            int distance = taken[i] ? INT32_MAX : distance_to_taken(contest, taken, i);
            next = distance < least ? i : next;
            least = distance < least ? distance : least;
        }
    }
    return sum;
}

seats seats_best(struct arena *arena, seats all, size_t wanted, const struct watch *links)
{
    if (all.count <= wanted)
        return all;
    struct seat *ranked =
        memcpy(arena_alloc(arena, all.count, sizeof(*ranked)), all.items, all.count * sizeof(*ranked));
    qsort(ranked, all.count, sizeof(*ranked), better_first);
    struct contest contest = {ranked, wanted - 1, wanted, wanted, links};
    while (contest.sure && !compare_worth(&ranked[contest.sure - 1], &ranked[wanted - 1]))
        contest.sure--;
    while (contest.equal < all.count && !compare_worth(&ranked[contest.equal], &ranked[wanted - 1]))
        contest.equal++;

    bool *taken = arena_alloc(arena, all.count, sizeof(bool));
    size_t best = contest.sure;
    int least = INT32_MAX;
    for (size_t first = contest.sure; first < contest.equal; first++) {
        int sum = gather(&contest, taken, first);
        best = sum < least ? first : best;
        least = sum < least ? sum : least;
    }
    gather(&contest, taken, best);
    seats chosen = {0};
    EACH (seat, all)
        for (size_t i = 0; i < contest.equal; i++)
            if (taken[i] && seat_key(&ranked[i]) == seat_key(seat))
                PUSH(arena, chosen, *seat);
    return chosen;
}
