/* A lease's idle time. */
#include "launch/idle.h"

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

double idle_seconds(int table, struct device device, const struct holder *holder)
{
    int at_work = device_is_at_work(device);
    if (at_work)
        return at_work == UNKNOWN ? UNKNOWN : 0;
    double recorded = lease_idle_seconds(table, holder);
    /* The first record comes with the second glance. */
    return recorded == UNKNOWN && holder->has_terms && holder->seconds <= 3 * IDLE_GLANCE ? holder->seconds : recorded;
}
