/* Looks, picks, takes, and names the cards to the job. */
#include "launch/applicant.h"

#include "base/units.h"
#include "inspect/machine/processes.h"

#include <unistd.h>

static struct outlook outlook_now(struct arena *arena, const struct applicant *applicant, const struct machine *machine)
{
    struct outlook outlook = outlook_of(arena, machine, applicant->table, applicant->demand.variables);
    outlook.allocation = applicant->demand.allocation;
    outlook.process = applicant->demand.process;
    return outlook;
}

struct look applicant_look(struct arena *arena, struct applicant *applicant, const struct machine *machine)
{
    struct look look = {machine};
    struct outlook outlook = outlook_now(arena, applicant, machine);
    devices fit = demand_devices(arena, &applicant->demand, machine);
    bool inherits = false;
    EACH (device, fit) {
        PUSH(arena, look.seats, seat_of(arena, &applicant->demand, &outlook, *device));
        inherits |= look.seats.items[look.seats.count - 1].occupancy.inherited;
    }
    if (!applicant->ticket.number)
        applicant->ticket.scope = inherits ? outlook.scope : outlook.allocation;
    if (applicant->table >= 0)
        look.heads = queue_heads(arena, applicant->table, applicant->ticket.scope);
    return look;
}

static bool joins(const struct demand *demand)
{
    return demand->manner == MANNER_JOIN || demand->manner == MANNER_KERNEL;
}

void applicant_mind_queue(const struct applicant *applicant, struct look *look)
{
    /* Started bare it would run, so only other users can make a job wait that has not asked for cards. */
    bool minds_own_user = applicant->ticket.number || !joins(&applicant->demand);
    EACH (seat, look->seats) {
        seat->kept_for = NULL;
        EACH (head, look->heads)
            if (!seat->kept_for && !applicant->demand.is_slurms && seat->rank <= RANK_LATER &&
                (minds_own_user || head->user != getuid()) &&
                queue_keeps(applicant->table, look->heads, head, &applicant->ticket, seat_key(seat)))
                seat->kept_for = head;
    }
}

seats applicant_pick(struct arena *arena, const struct applicant *applicant, const struct look *look)
{
    const struct demand *demand = &applicant->demand;
    seats open = {0};
    EACH (seat, look->seats)
        if (seat_is_open(seat))
            PUSH(arena, open, *seat);
    return open.count < demand->required       ? (seats){0}
           : demand->required < demand->wanted ? look->seats
                                               : seats_best(arena, open, demand->wanted, applicant->watch);
}

static bool needs_lease(const struct demand *demand, const struct seat *seat)
{
    const struct occupancy *occupancy = &seat->occupancy;
    /* Under another run, a lease is needed only to keep its other jobs off the card. */
    if (joins(demand) && occupancy->inherited)
        return false;
    return !occupancy->leased_by_other_user || (demand->manner != MANNER_JOIN && seat->rank <= RANK_JOINED);
}

static struct terms terms_for(const struct applicant *applicant, const struct seat *seat)
{
    const struct demand *demand = &applicant->demand;
    enum lease_kind kind = demand->manner == MANNER_KERNEL    ? LEASE_KERNEL
                           : demand->manner == MANNER_SHARE   ? LEASE_SHARED
                           : seat->occupancy.inherited_shared ? LEASE_PART
                                                              : LEASE_OWN;
    return (struct terms){kind, demand->memory, applicant->ticket.scope};
}

void applicant_let_go(struct applicant *applicant)
{
    lease_release_all(applicant->table);
    applicant->held.count = 0;
}

bool applicant_take(struct arena *arena, struct applicant *applicant, const struct look *look, seats picked)
{
    const struct demand *demand = &applicant->demand;
    bool welcome = true;
    EACH (seat, picked) {
        applicant->held.items[applicant->held.count++] = seat_key(seat);
        if (applicant->table >= 0 && needs_lease(demand, seat))
            welcome = welcome && lease_claim(applicant->table, seat_key(seat), terms_for(applicant, seat));
    }
    if (demand->is_slurms)
        return true;
    struct outlook outlook = outlook_now(arena, applicant, look->machine);
    EACH (seat, picked)
        if (needs_lease(demand, seat))
            welcome = welcome && seat_of(arena, demand, &outlook, seat->occupancy.device).rank <= seat->rank;
    if (!welcome)
        applicant_let_go(applicant);
    return welcome;
}

double applicant_pause(unsigned tries)
{
    return 1e-5 * (double)(text_hash("", (uint64_t)getpid() << 16 ^ tries) % 100);
}

static const char *room_text(struct arena *arena, const struct occupancy *occupancy)
{
    return occupancy->room == UNKNOWN
               ? ""
               : text_format(arena, "; %s of its memory is left", size_text(arena, occupancy->room));
}

static bool has_company(const struct demand *demand, const struct seat *seat)
{
    /* A SLURM job's other tasks are no news. */
    if (demand->is_slurms && (seat->occupancy.leased ? !seat->occupancy.leased_by_other_user : seat->occupancy.granted))
        return false;
    return seat->rank != RANK_GRANTED && !occupancy_is_free(&seat->occupancy);
}

void applicant_name_seats(struct arena *arena, const struct applicant *applicant, seats picked, variable_list *changes,
                          strings *lines)
{
    const struct demand *demand = &applicant->demand;
    strings entries = {0}, labels = {0};
    bool any_slice = false, any_lease = false;
    EACH (seat, picked) {
        const struct occupancy *occupancy = &seat->occupancy;
        const char *label = device_label(arena, occupancy->device);
        PUSH(arena, labels, label);
        any_slice |= occupancy->device.slice != NULL;
        any_lease |= needs_lease(demand, seat);
        if (has_company(demand, seat))
            PUSH(arena, *lines,
                 text_format(arena, "sharing %s, which is %s%s", label, occupancy_text(arena, occupancy),
                             room_text(arena, occupancy)));
    }
    /* The driver takes no list that mixes numbers and UUIDs. */
    EACH (seat, picked) {
        struct device device = seat->occupancy.device;
        PUSH(arena, entries,
             text_copy(arena, any_slice && !device.slice && device.gpu->uuid ? device.gpu->uuid
                                                                             : device_entry(arena, device)));
    }
    const char *all = strings_join(arena, labels, ", ");
    if (!demand->keeps_mask) {
        PUSH(arena, *changes, {"CUDA_VISIBLE_DEVICES", strings_join(arena, entries, ",")});
        PUSH(arena, *changes, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"});
    } else if (demand->order_is_guess) {
        PUSH(arena, *lines,
             text_format(
                 arena, "the cards differ and CUDA_DEVICE_ORDER is not PCI_BUS_ID, so the lease on %s rests on a guess",
                 all));
    }
    if (any_lease && applicant->held.count && applicant->table >= 0)
        PUSH(arena, *changes, {LEASE_VARIABLE, lease_variable(arena, demand->variables)});
    /* Both would otherwise take most of the card at their first operation. */
    if (demand->manner == MANNER_SHARE || demand->manner == MANNER_KERNEL) {
        PUSH(arena, *changes, {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"});
        PUSH(arena, *changes, {"TF_FORCE_GPU_ALLOW_GROWTH", "true"});
    }
    if (demand->wanted < demand->could_see)
        PUSH(arena, *lines,
             text_format(arena, "using %s, %zu of %zu; ask for more with --gpus N or --gpus all", all, demand->wanted,
                         demand->could_see));
}

void applicant_list_seats(struct arena *arena, const struct applicant *applicant, const struct look *look,
                          strings *lines)
{
    EACH (seat, look->seats) {
        const struct occupancy *occupancy = &seat->occupancy;
        bool lacks_room = seat->rank > RANK_JOINED &&
                          (occupancy_is_free(occupancy) ||
                           (applicant->demand.manner != MANNER_ALONE && occupancy->leased && occupancy->all_share));
        const char *more = lacks_room ? room_text(arena, occupancy) : "";
        if (seat->kept_for && seat->rank <= RANK_JOINED)
            more = text_format(arena, ", and kept for a job of %s's that waits ahead",
                               user_name(arena, seat->kept_for->user));
        PUSH(arena, *lines,
             text_format(arena, "  %s is %s%s", device_label(arena, occupancy->device),
                         seat->rank == RANK_GRANTED ? "free" : occupancy_text(arena, occupancy), more));
    }
}
