/* A job that is after cards: its look at them, and its taking of them. It outlasts the analysis of the machine. */
#ifndef BERTH_LAUNCH_APPLICANT_H
#define BERTH_LAUNCH_APPLICANT_H

#include "launch/seats.h"

struct applicant {
    struct demand demand;
    struct watch *watch; /* on the devices that would do */
    int table;           /* or -1 */
    struct ticket ticket;
    keys held;
};

/* One look at the leases and the queue. */
struct look {
    const struct machine *machine;
    seats seats;
    tickets heads;
};

/* Also settles the ticket's scope, until it has joined the queue. */
struct look applicant_look(struct arena *arena, struct applicant *applicant, const struct machine *machine);
/* Fills in each seat's `kept_for`. */
void applicant_mind_queue(const struct applicant *applicant, struct look *look);
/* The seats that it would take now; none where too few are open. */
seats applicant_pick(struct arena *arena, const struct applicant *applicant, const struct look *look);
/* All or none. Fails where a rival took one meanwhile. */
bool applicant_take(struct arena *arena, struct applicant *applicant, const struct look *look, seats picked);
void applicant_let_go(struct applicant *applicant);
/* So that two who spoil each other's claims do not try again together. */
double applicant_pause(unsigned tries);

/* Adds the variables that give the job these seats, and what the user should know of them. */
void applicant_name_seats(struct arena *arena, const struct applicant *applicant, seats picked, variable_list *changes,
                          strings *lines);
/* Adds a line for each seat: who has it. */
void applicant_list_seats(struct arena *arena, const struct applicant *applicant, const struct look *look,
                          strings *lines);

#endif
