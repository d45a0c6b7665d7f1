/* The driver does not remember when a card last worked, so each lease's `run` looks now and then, and records it. */
#ifndef BERTH_LAUNCH_IDLE_H
#define BERTH_LAUNCH_IDLE_H

#include "launch/applicant.h"

#define IDLE_GLANCE 2.0 /* seconds */

/* Returns whether there is a lease to watch. */
bool idle_begin(struct arena *arena, struct applicant *applicant);
/* To be called each IDLE_GLANCE. It never blocks: it records the answer to the last question, and asks the next. */
void idle_glance(struct applicant *applicant);
/* For how long the device has done no work under this lease; or UNKNOWN. */
double idle_seconds(struct arena *arena, int table, struct device device, const struct holder *holder);

#endif
