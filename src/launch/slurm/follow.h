/* Follows a queued job to its end: its logs, why it waits, its requeues, and how it ended. It changes nothing.
 *
 * It puts one question to squeue at growing intervals, and looks at the logs ten times a second, opening them afresh
 * for the sake of NFS. It turns to sacct, and to the log's last lines, only for what the controller does not say.
 */
#ifndef BERTH_LAUNCH_SLURM_FOLLOW_H
#define BERTH_LAUNCH_SLURM_FOLLOW_H

#include "launch/slurm/follow_logs.h"

struct followed {
    struct task task;
    struct log *logs[LOG_STREAMS];
    struct ending ending; /* its outcome is NULL until it has ended */
    int runs;             /* whose start has been seen, counted as SLURM does: one more than the restarts */
    int requeues;         /* that have been told of */
    bool is_active;       /* it may be writing */
    bool is_listed;       /* in the last answer */
};

struct follower {
    struct slurm slurm;
    struct logs logs; /* the caller sets `show` and `listener` */
    void (*tell)(void *listener, const char *line);

    const char *job, *cluster;
    LIST(struct followed *) tasks;
    struct map by_id;
    strings told_reasons;
    bool told_start, is_cut_off;
    int refusals; /* in a row */

    /* Of the whole job: that of its first task that failed. The outcome is NULL where following ended first. */
    struct ending ending;
    int signal; /* that interrupted it, or 0 */
};

/* Before the job is sent, so that what its logs already hold is not taken for the job's. */
struct follower *follower_new(const struct slurm *slurm, const struct batch_request *request);
/* `cluster` may be NULL. It waits out a controller that is away, however long. It returns false where squeue itself
 * keeps failing, and on INT, TERM, HUP or PIPE. */
bool follower_run(struct follower *follower, const char *job, const char *cluster, struct error *error);

#endif
