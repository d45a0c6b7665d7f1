/* Chooses and leases a job's devices, without waiting. Choosing them must not break a job that works when started bare.
 */
#ifndef BERTH_LAUNCH_CHOOSE_H
#define BERTH_LAUNCH_CHOOSE_H

#include "launch/applicant.h"

struct means {
    struct arena *lasting; /* for the applicant */
    strings nvml_files;
    double time_limit;
    bool pretend;                 /* choose, but take no lease */
    struct applicant *has_waited; /* whose cards are kept if they still do, and are else let go; or NULL */
};

enum choice_end {
    CHOICE_MADE,
    CHOICE_MUST_WAIT,
    CHOICE_IMPOSSIBLE,
};

struct choice {
    enum choice_end end;
    devices devices;
    variable_list changes;       /* that name them to the job */
    strings lines;               /* what the user should know; on failure, why */
    int table;                   /* the caller's to release and close; or -1 */
    struct applicant *applicant; /* that holds the lease, or can wait for it; or NULL */
};

struct choice choose_devices(struct arena *arena, const struct machine *machine, environment variables,
                             const struct wish *wish, const struct means *means);

#endif
