/* The cards of the machine that a job runs on, and what NVML shows of them meanwhile.
 *
 * NVML is sampled throughout, in a child, since only the end shows whether CUPTI measured the job.
 */
#ifndef BERTH_STATS_CARDS_H
#define BERTH_STATS_CARDS_H

#include "base/child.h"
#include "inspect/machine/devices.h"

/* A process that cannot be traced, as in a container, counts as the job's if it came after the job started. */
struct card_samples {
    int64_t count;       /* 0 where NVML told nothing */
    int64_t peak_memory; /* the job's, with its contexts; or UNKNOWN */
    bool lists_processes;
    bool job_seen;         /* a process that counts as the job's was on the card */
    bool untraced, shared; /* one that cannot be traced was; another's was, at the same time as the job */
    bool knows_load;
    /* While the job was on the card: when it first had a load, and the load summed over time, in seconds. */
    double first_busy, last_busy, busy_seconds;
};

struct job_card {
    const char *label, *name, *uuid; /* "GPU 0"; the last may be NULL */
    int index, sm;
    int64_t memory_total;
    bool visible, leased;
    int64_t memory_before; /* in use before the job, by these processes: */
    LIST(int) residents;
    struct card_samples samples;
};
typedef LIST(struct job_card) job_cards;

/* Copies what it needs into `arena`. */
job_cards job_cards_of(struct arena *arena, const struct machine *machine, environment variables, devices leased);

/* Samples the visible cards in a child, through the NVML that `files` load, in constant memory. The job is whatever
 * descends from the caller. */
struct child sampler_start(struct arena *arena, job_cards cards, strings files);
/* Ends the child without waiting on the driver, and fills in each card's samples. */
void sampler_finish(struct child *sampler, job_cards cards);

#endif
