/* Waits in the queue until the job's cards can be had. No signal is caught: a waiter that dies leaves nothing behind.
 */
#ifndef BERTH_LAUNCH_WAIT_H
#define BERTH_LAUNCH_WAIT_H

#include "launch/choose.h"

struct patience {
    double deadline;   /* by clock_seconds */
    double time_limit; /* for the driver */
    int input;         /* a descriptor that ends the wait when it can be read; or -1 */
    /* Called once, when it is plain that the job must wait. `place` is 0 while the queue has no room. */
    void (*announce)(void *listener, const struct demand *demand, int place, strings seat_lines);
    void (*tell_grant)(void *listener, devices granted);
    void *listener;
};

enum wait_end {
    WAIT_GRANTED,
    WAIT_TIMED_OUT,
    WAIT_ABANDONED, /* by the input, or by the end of the process that it is for */
    WAIT_UNSETTLED, /* the driver or the cards have changed, so all must be decided anew */
};

/* Fills in `choice` if the cards are granted. However it ends, the job has left the queue. */
enum wait_end wait_for_cards(struct arena *arena, struct applicant *applicant, const struct patience *patience,
                             struct choice *choice);

#endif
