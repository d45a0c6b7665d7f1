/* A job's first try for its cards, as one that comes after all who wait. */
#include "launch/choose.h"

#include "base/clock.h"
#include "launch/origin.h"

#include <unistd.h>

/* Jobs that start together can each spoil the other's claim, and then try again. */
#define MOST_TRIES 200
/* A rival that wants several cards may be about to let go of some, so a refusal is checked again. */
#define LEAST_TRIES 3

static const char *shortage(struct arena *arena, const struct demand *demand)
{
    return demand->required == 1 ? "no GPU is free for this job"
                                 : text_format(arena, "fewer than %zu GPUs are free", demand->required);
}

static struct applicant *applicant_new(const struct machine *machine, const struct demand *demand, int table,
                                       const struct means *means)
{
    struct arena *arena = means->lasting;
    struct applicant *applicant = NEW(arena, struct applicant);
    bool has_choice = demand->wanted > 1 && demand->wanted < demand->keys.count;
    *applicant = (struct applicant){
        *demand,
        watch_new(arena, machine, demand_devices(arena, demand, machine), means->nvml_files, has_choice),
        table,
        .ticket = {.user = getuid(),
                   .job = demand->process ? demand->process : getpid(),
                   .gpus = (int)demand->wanted,
                   .shares = demand->manner == MANNER_SHARE},
        .held = {arena_alloc(arena, demand->keys.count, sizeof(int))},
    };
    return applicant;
}

/* The seats that were won by waiting, if they are still what the job needs. */
static seats keep_seats(struct arena *arena, struct applicant *applicant, const struct applicant *before,
                        const struct look *look)
{
    seats kept = {0};
    EACH (seat, look->seats)
        EACH (key, before->held)
            if (*key == seat_key(seat) && (seat->rank <= RANK_LATER || before->demand.required < before->demand.wanted))
                PUSH(arena, kept, *seat);
    if (kept.count != before->held.count || kept.count != applicant->demand.wanted) {
        applicant_let_go(applicant);
        return (seats){0};
    }
    EACH (seat, kept)
        applicant->held.items[applicant->held.count++] = seat_key(seat);
    return kept;
}

/* Only a choice among more cards than are wanted is worth another start of NVML. */
static void learn_links(struct arena *arena, struct applicant *applicant, const struct look *look, double time_limit)
{
    size_t open = 0;
    EACH (seat, look->seats)
        open += seat_is_open(seat);
    if (applicant->demand.wanted < 2 || open <= applicant->demand.wanted)
        return;
    watch_ask(applicant->watch);
    watch_answer(applicant->watch, arena, time_limit);
    watch_stop(applicant->watch);
}

static seats try_for_seats(struct arena *arena, struct applicant *applicant, const struct means *means,
                           struct look *look)
{
    seats picked = means->has_waited ? keep_seats(arena, applicant, means->has_waited, look) : (seats){0};
    if (picked.count)
        return picked;
    for (unsigned tries = 1; tries <= MOST_TRIES; tries++) {
        applicant_mind_queue(applicant, look);
        if (tries == 1)
            learn_links(arena, applicant, look, means->time_limit);
        picked = applicant_pick(arena, applicant, look);
        if (picked.count ? means->pretend || applicant_take(arena, applicant, look, picked) : tries >= LEAST_TRIES)
            return picked;
        if (tries == MOST_TRIES)
            break;
        clock_sleep(applicant_pause(tries));
        *look = applicant_look(arena, applicant, look->machine);
    }
    return (seats){0};
}

/* Under another run whose mask has been unset, the cards are still that run's. Returns whether that is so. */
static bool keep_to_outer_run(struct arena *arena, holders all, environment variables, struct visibility *view)
{
    devices inherited = {0};
    EACH (device, view->devices) {
        bool is_inherited = false;
        EACH (holder, all)
            is_inherited |= holder->key == lease_key(*device) && lease_is_inherited(arena, holder, variables);
        if (is_inherited && !view->mask_text)
            PUSH(arena, inherited, *device);
    }
    view->devices = inherited.count ? inherited : view->devices;
    return inherited.count;
}

static bool insists(const struct wish *wish)
{
    return wish->asked || wish->memory || wish->type;
}

struct choice choose_devices(struct arena *arena, const struct machine *machine, environment variables,
                             const struct wish *wish, const struct means *means)
{
    struct choice choice = {CHOICE_IMPOSSIBLE, .table = -1};
    struct visibility view = visibility_of(arena, machine, variables);
    struct demand demand;
    const char *reason;
    if (view.unverifiable) {
        PUSH(arena, choice.lines,
             "running without a lease: the UUIDs in CUDA_VISIBLE_DEVICES cannot be tied to cards here");
        choice.end = insists(wish) ? CHOICE_IMPOSSIBLE : CHOICE_MADE;
        return choice;
    }
    struct error error;
    int table = means->has_waited ? means->has_waited->table : table_open(table_path(machine), &error);
    holders all = lease_holders(arena, table);
    variables = with_lost_leases(arena, all, variables);
    bool is_nested = keep_to_outer_run(arena, all, variables, &view);
    choice.table = table;
    if (!demand_of(means->lasting, &view, is_nested, variables, wish, &demand, &reason)) {
        PUSH(arena, choice.lines, reason);
        return choice;
    }
    if (table < 0) {
        PUSH(
            arena, choice.lines,
            text_format(arena, wish->asked ? "no lease can be had: %s" : "running without a lease: %s", error.message));
        if (wish->asked)
            return choice;
    }

    struct applicant *applicant = applicant_new(machine, &demand, table, means);
    struct look look = applicant_look(arena, applicant, machine);
    seats picked = try_for_seats(arena, applicant, means, &look);
    choice.end = picked.count ? CHOICE_MADE : CHOICE_MUST_WAIT;
    EACH (seat, picked)
        PUSH(arena, choice.devices, seat->occupancy.device);
    if (picked.count) {
        applicant_name_seats(arena, applicant, picked, &choice.changes, &choice.lines);
    } else {
        PUSH(arena, choice.lines, shortage(arena, &demand));
        applicant_list_seats(arena, applicant, &look, &choice.lines);
    }
    choice.applicant = table >= 0 && !means->pretend ? applicant : NULL;
    return choice;
}
