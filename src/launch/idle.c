/* A lease's idle time. */
#include "launch/idle.h"

#include "inspect/machine/processes.h"

/* The first record comes with the second glance. */
#define RECORD_HOLDS (3 * IDLE_GLANCE)

bool idle_begin(struct arena *arena, struct applicant *applicant)
{
    if (!applicant || !lease_is_held())
        return false;
    applicant->demand.keys = applicant->held;
    watch_narrow(applicant->watch, demand_devices(arena, &applicant->demand, watch_first_view(applicant->watch)));
    return true;
}

void idle_glance(struct applicant *applicant)
{
    struct arena arena = {0};
    const struct machine *view = watch_answer(applicant->watch, &arena, 0);
    devices all = view ? demand_devices(&arena, &applicant->demand, view) : (devices){0};
    EACH (device, all)
        lease_note_work(applicant->table, lease_key(*device), device_is_at_work(*device) != false);
    watch_ask(applicant->watch);
    arena_free(&arena);
}

double idle_seconds(struct arena *arena, int table, struct device device, const struct holder *holder)
{
    int at_work = device_is_at_work(device);
    if (at_work)
        return at_work == UNKNOWN ? UNKNOWN : 0;
    double since_work, since_look;
    if (!lease_read_work(table, holder, &since_work, &since_look))
        return holder->has_terms && holder->seconds <= RECORD_HOLDS ? holder->seconds : UNKNOWN;
    /* `run` looks no more if it was killed, and if it was stopped with its job, which then did no work either. */
    struct lineage job;
    if (since_look > RECORD_HOLDS && !(process_lineage(arena, holder->job, &job) && job.state == 'T'))
        return UNKNOWN;
    return since_work < holder->seconds ? since_work : holder->seconds;
}
