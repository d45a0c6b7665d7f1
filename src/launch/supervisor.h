/* Runs the job so that it cannot tell: it keeps the streams, the terminal, the process group and the signals.
 *
 * `run` forks a keeper, which forks the job. All three hold the lease's descriptor, so killing either of the first
 * two frees no card that the job still has. The keeper adopts what the job leaves behind, and outlives `run` if it
 * must.
 */
#ifndef BERTH_LAUNCH_SUPERVISOR_H
#define BERTH_LAUNCH_SUPERVISOR_H

#include "base/environment.h"

#include <sys/types.h>

#define KEEPER_NAME "gpu-lease"

struct job {
    char **arguments, **variables;
    int lease_table;      /* or -1 */
    double grace_seconds; /* for which processes that the job leaves behind keep the lease unasked */
    /* Whether a process that the job left behind uses its cards. Called in the keeper; may be NULL. */
    bool (*leftovers_use_gpu)(const struct job *job);
    /* Says why the command could not be started. Called in the job's process. */
    void (*report_failure)(const struct job *job, int error_number);
    int warning_signal; /* that the job gets for SIGURG, or 0 */
    /* Called in `run` each `tick_seconds` while the job lives; may be NULL. It must not block. */
    void (*tick)(const struct job *job);
    double tick_seconds;
    const void *context;
    char *title; /* the bytes of berth's own command line that come before the job's */
    size_t title_size;
};

struct job_end {
    int exit_code; /* 128 and the signal for a job that one killed; 126 or 127 for one that did not start */
    int signal;    /* or 0 */
    bool started;
    bool interrupted; /* from outside, so that its failure says nothing of the machine */
    bool by_keyboard; /* Ctrl-C killed it */
};

/* Blocks until the command ends. Fails only where no process can be made. */
bool job_run(const struct job *job, struct job_end *end, struct error *error);

#endif
