/* Adds up what several processes did at the same time: their busy spans, and their levels of memory. */
#ifndef BERTH_STATS_OVERLAP_H
#define BERTH_STATS_OVERLAP_H

#include "stats/summary.h"

/* A sum of steps over time. Times are nanoseconds since the job's start. */
struct step {
    double time, rise;
};
typedef LIST(struct step) steps;

void steps_add_spans(struct arena *arena, steps *to, const struct trace_gpu *gpu, double origin);
void steps_add_levels(struct arena *arena, steps *to, const struct trace_gpu *gpu, double origin, uint64_t written);

/* These sort the steps. */
double steps_peak(steps levels);
double steps_busy_seconds(steps spans, struct phase *phase);

#endif
