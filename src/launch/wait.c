/* A waiter sleeps on the locks that stand in its way, and wakes each second to show that it lives.
 *
 * Only a head that its own user's earlier jobs leave some card to reads the driver, which it does each time that it
 * wakes. All others read one ticket, so a long queue costs next to nothing. */
#include "launch/wait.h"

#include "base/clock.h"
#include "inspect/machine/processes.h"
#include "launch/bells.h"

#include <math.h>

/* In seconds. */
#define FIRST_RETRY 0.001
#define SETTLING 0.5 /* for which a claim outlasts its reason: the driver may list a job just after its end */

struct waiter {
    struct applicant *applicant;
    const struct patience *patience;
    struct arena view_memory;
    const struct machine *view; /* the latest */
    struct ticket ahead;        /* the user's own that it sleeps on; number 0 for none */
    double *blocked_since;      /* for each of its devices; 0 while it is not blocked */
    bool *claims;               /* for each likewise: with a long queue, every call on the table is slow */
    bool must_retry;            /* nothing will ring for what is in the way */
};

static void listen_for(struct waiter *waiter, off_t bell)
{
    waiter->must_retry |= !bell_listen(waiter->applicant->table, table_path(waiter->view), bell);
}

/* Whether this earlier ticket of the user's leaves it too few cards, whatever they are doing. It then listens to it. */
static bool sleeps_behind(struct waiter *waiter, const struct ticket *ahead)
{
    const struct applicant *applicant = waiter->applicant;
    if (!ahead->number || !queue_is_alive(applicant->table, ahead))
        return false;
    if (ahead->line == applicant->ticket.line) {
        listen_for(waiter, queue_bell(ahead));
        return true;
    }
    size_t left = applicant->demand.keys.count;
    EACH (key, applicant->demand.keys) {
        if (lock_is_held(applicant->table, queue_claim_bell(ahead, *key)) && --left < applicant->demand.required) {
            listen_for(waiter, queue_claim_bell(ahead, *key));
            return true;
        }
    }
    return false;
}

static bool could_use(struct waiter *waiter, const struct look *look, const struct seat *seat)
{
    double *since = &waiter->blocked_since[seat - look->seats.items], now = clock_seconds();
    *since = seat->rank <= RANK_LATER ? 0 : *since ? *since : now;
    bool settles = *since && now < *since + SETTLING;
    waiter->must_retry |= settles;
    return !*since || settles;
}

/* Claims what it could use, unless that is too little: no card is kept for a job that cannot start anyway. */
static void stand(struct waiter *waiter, struct look *look)
{
    struct applicant *applicant = waiter->applicant;
    size_t usable = 0, left_by_own_user = 0;
    EACH (seat, look->seats) {
        bool kept = false;
        EACH (head, look->heads)
            kept |= head->user == applicant->ticket.user &&
                    queue_keeps(applicant->table, look->heads, head, &applicant->ticket, seat_key(seat));
        bool is_usable = could_use(waiter, look, seat);
        usable += is_usable;
        left_by_own_user += is_usable && !kept;
    }
    bool could_start = usable >= applicant->demand.required;
    EACH (seat, look->seats) {
        bool *claims = &waiter->claims[seat - look->seats.items], wants = could_start && could_use(waiter, look, seat);
        if (*claims != wants && queue_set_claim(applicant->table, &applicant->ticket, seat_key(seat), wants))
            *claims = wants;
    }
    queue_set_turn(applicant->table, &applicant->ticket, look->heads,
                   !could_start || left_by_own_user >= applicant->demand.required);
    applicant_mind_queue(applicant, look);
}

/* Takes its place at once, by the view that it has: starting NVML takes long enough for others to pass it. */
static bool becomes_sleeper(struct arena *arena, struct waiter *waiter)
{
    struct applicant *applicant = waiter->applicant;
    struct look look = applicant_look(arena, applicant, waiter->view);
    stand(waiter, &look);
    /* The latest, so that such tickets form a chain, and do not all wake together. */
    waiter->ahead.number = 0;
    EACH (head, look.heads)
        if (head->user == applicant->ticket.user && head->number < applicant->ticket.number &&
            head->number > waiter->ahead.number && sleeps_behind(waiter, head))
            waiter->ahead = *head;
    return waiter->ahead.number;
}

static bool refresh_view(struct waiter *waiter)
{
    struct arena memory = {0};
    watch_ask(waiter->applicant->watch);
    const struct machine *view = watch_answer(waiter->applicant->watch, &memory, waiter->patience->time_limit);
    bool is_whole =
        view && demand_devices(&memory, &waiter->applicant->demand, view).count == waiter->applicant->demand.keys.count;
    arena_free(is_whole ? &waiter->view_memory : &memory);
    if (is_whole) {
        waiter->view_memory = memory;
        waiter->view = view;
    }
    return is_whole;
}

static void listen_to_seats(struct waiter *waiter, const struct look *look)
{
    EACH (seat, look->seats) {
        /* The end of a lease wakes only the one whose turn it is. */
        if (seat->kept_for)
            listen_for(waiter, queue_claim_bell(seat->kept_for, seat_key(seat)));
        else if (seat->rank == RANK_LATER)
            EACH (holder, seat->occupancy.holders)
                listen_for(waiter, lease_bell(holder));
    }
}

static void record_grant(struct arena *arena, const struct waiter *waiter, seats picked, struct choice *choice)
{
    struct applicant *applicant = waiter->applicant;
    devices first = demand_devices(arena, &applicant->demand, watch_first_view(applicant->watch));
    *choice = (struct choice){CHOICE_MADE, .table = applicant->table, .applicant = applicant};
    EACH (device, first)
        EACH (seat, picked)
            if (lease_key(*device) == seat_key(seat))
                PUSH(arena, choice->devices, *device);
    applicant_name_seats(arena, applicant, picked, &choice->changes, &choice->lines);
}

/* Returns false if it must wait on. */
static bool try_as_head(struct arena *scratch, struct arena *arena, struct waiter *waiter, struct choice *choice)
{
    struct applicant *applicant = waiter->applicant;
    struct look look = applicant_look(scratch, applicant, waiter->view);
    stand(waiter, &look);
    seats picked = applicant_pick(scratch, applicant, &look);
    if (picked.count && applicant_take(scratch, applicant, &look, picked)) {
        record_grant(arena, waiter, picked, choice);
        return true;
    }
    waiter->must_retry |= picked.count > 0;
    listen_to_seats(waiter, &look);
    return false;
}

/* The process that it waits for sets it apart only by a context of its own. A head reads every line, so a pool of
 * workers must not have one each. */
static uint64_t what_it_wants(struct arena *arena, const struct waiter *waiter)
{
    struct demand demand = waiter->applicant->demand;
    devices all = demand.process ? demand_devices(arena, &demand, waiter->view) : (devices){0};
    bool has_context = false;
    EACH (device, all) {
        gpu_processes processes = device_processes(*device);
        EACH (process, processes)
            has_context |= process_descends_from(arena, process->pid, demand.process);
    }
    demand.process = has_context ? demand.process : 0;
    return demand_hash(arena, &demand);
}

/* Whether it is a head that must read the driver. */
static bool is_in_the_running(struct arena *scratch, struct waiter *waiter)
{
    struct applicant *applicant = waiter->applicant;
    struct ticket *ticket = &applicant->ticket;
    if (!ticket->number && !queue_join(applicant->table, ticket, what_it_wants(scratch, waiter)))
        return false;
    queue_show_life(applicant->table, ticket);
    if (sleeps_behind(waiter, &waiter->ahead))
        return false;
    if (queue_find_ahead(applicant->table, ticket, &waiter->ahead)) {
        /* A stopped ticket that wakes has its place again. */
        if (ticket->turn != UNKNOWN)
            queue_withdraw(applicant->table, ticket);
        memset(waiter->claims, 0, applicant->demand.keys.count * sizeof(bool));
        listen_for(waiter, queue_bell(&waiter->ahead));
        return false;
    }
    waiter->ahead.number = 0;
    return ticket->turn > NO_TURN || !becomes_sleeper(scratch, waiter);
}

static void announce(struct arena *arena, const struct waiter *waiter)
{
    const struct ticket *own = &waiter->applicant->ticket;
    tickets all = own->number ? queue_in_order(arena, waiter->applicant->table, own) : (tickets){0};
    int place = 0;
    EACH (ticket, all)
        place = ticket->number == own->number ? ticket->place : place;
    strings lines = {0};
    struct look look = applicant_look(arena, waiter->applicant, waiter->view);
    applicant_mind_queue(waiter->applicant, &look);
    applicant_list_seats(arena, waiter->applicant, &look, &lines);
    waiter->patience->announce(waiter->patience->listener, &waiter->applicant->demand, place, lines);
}

static enum wait_end wait_in_turn(struct arena *arena, struct waiter *waiter, struct choice *choice)
{
    const struct patience *patience = waiter->patience;
    int process = waiter->applicant->demand.process;
    double retry = FIRST_RETRY;
    enum awakening woken = WOKEN_BY_TIME;
    for (unsigned round = 0;; round++) {
        struct arena scratch = {0};
        double started = clock_seconds();
        waiter->must_retry = false;
        bool runs = is_in_the_running(&scratch, waiter), is_settled = !runs || refresh_view(waiter);
        bool granted = runs && is_settled && try_as_head(&scratch, arena, waiter, choice);
        if (!runs) {
            watch_stop(waiter->applicant->watch);
            memset(waiter->blocked_since, 0, waiter->applicant->demand.keys.count * sizeof(double));
        }
        if (!round && is_settled && !granted)
            announce(&scratch, waiter);
        arena_free(&scratch);
        if (granted || !is_settled)
            return granted ? WAIT_GRANTED : WAIT_UNSETTLED;
        if (clock_seconds() >= patience->deadline)
            return WAIT_TIMED_OUT;

        retry = waiter->must_retry && woken == WOKEN_BY_TIME ? fmin(2 * retry, QUEUE_BEAT) : FIRST_RETRY;
        double pause = waiter->must_retry ? retry + applicant_pause(round) : QUEUE_BEAT;
        double until = fmin(fmin(clock_seconds() + pause, started + QUEUE_BEAT), patience->deadline);
        woken = bells_sleep(until - clock_seconds(), patience->input);
        if (woken == WOKEN_BY_INPUT || (process && !process_lives(process)))
            return WAIT_ABANDONED;
    }
}

enum wait_end wait_for_cards(struct arena *arena, struct applicant *applicant, const struct patience *patience,
                             struct choice *choice)
{
    struct waiter waiter = {applicant, patience, .view = watch_first_view(applicant->watch)};
    /* What is blocked when it arrives has no claim to settle. */
    waiter.blocked_since = arena_alloc(arena, applicant->demand.keys.count, sizeof(double));
    for (size_t i = 0; i < applicant->demand.keys.count; i++)
        waiter.blocked_since[i] = -SETTLING;
    waiter.claims = arena_alloc(arena, applicant->demand.keys.count, sizeof(bool));
    enum wait_end end = wait_in_turn(arena, &waiter, choice);
    /* First, since leaving wakes those behind it, and a child that has NVML open is slow to end. */
    if (end == WAIT_GRANTED)
        patience->tell_grant(patience->listener, choice->devices);
    queue_leave(applicant->table);
    watch_stop(applicant->watch);
    arena_free(&waiter.view_memory);
    return end;
}
