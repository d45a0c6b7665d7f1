/* The two things that are asked of CUPTI: records of the GPU's work, and word of the driver's calls. */
#ifndef BERTH_TRACE_MEASURE_H
#define BERTH_TRACE_MEASURE_H

#include "dynlib/cupti.h"

#include <stdatomic.h>

/* Fixed once measuring has begun. */
extern struct cupti cupti;
/* In the child of a fork a lock may be held for ever, so nothing is done there. */
extern atomic_bool is_forked;

/* These return CUPTI's result, and leave nothing running where they fail. */
int activity_start(void);
int calls_start(bool detail);

/* Tallies the work that has ended. */
void activity_flush(void);
/* The same, and counts as dropped what still runs. CUPTI is then left with no buffer of ours. */
void activity_stop(void);

/* Tallies each device that has had a context. */
void calls_flush(void);
void calls_stop(void);

#endif
