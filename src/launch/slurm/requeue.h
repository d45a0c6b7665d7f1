/* The part of a batch script that warns its program of the time limit, and queues the job again. */
#ifndef BERTH_LAUNCH_SLURM_REQUEUE_H
#define BERTH_LAUNCH_SLURM_REQUEUE_H

#include "base/environment.h"

#define REQUEUE_OPTIONS                                                                                    \
    {"requeue-on-timeout", NULL, "signal the job before its time limit, and queue it again"},              \
        {"max-requeues", "N", "at most this many times (5)"},                                              \
        {"warn-signal", "NAME", "with this signal: USR1, USR2, TERM or HUP (USR1)", "USR1|USR2|TERM|HUP"}, \
    {                                                                                                      \
        "warn-before", "TIME", "this long before the limit (2m, or a quarter of a limit under 8 minutes)"  \
    }

/* What the script writes to the log when it gives up. */
#define REQUEUE_LAST_WORDS "berth: the job is out of time, and is not queued again"

struct requeue {
    int most;           /* times that the job is queued again; 0 where that was not asked for */
    const char *signal; /* that the program gets: "USR1" */
    int warning;        /* seconds */
};

/* Reads REQUEUE_OPTIONS from the options as they were given. `time_limit` is as sbatch gets it, or NULL. */
bool requeue_read(struct arena *arena, variable_list options, const char *time_limit, struct requeue *requeue,
                  struct error *error);
/* The options for sbatch, a word each: "--requeue", "--open-mode=append" and "--signal=...". Empty with no requeues. */
strings requeue_directives(struct arena *arena, const struct requeue *requeue);
/* The last lines of a bash script, in place of `exec COMMAND`. `command` is one simple command as bash text, which may
 * go over several lines: `berth run ...`, or `srun ...`. */
const char *requeue_script(struct arena *arena, const struct requeue *requeue, const char *command);

#endif
