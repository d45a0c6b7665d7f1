/* What SLURM says of a job, and that in plain words. A task is a plain job, or one job of an array. */
#ifndef BERTH_LAUNCH_SLURM_FOLLOW_TASKS_H
#define BERTH_LAUNCH_SLURM_FOLLOW_TASKS_H

#include "inspect/slurm/client.h"

/* The state of a task of which SLURM knows nothing any more. */
#define FORGOTTEN "UNKNOWN"

/* No text is NULL: what is not known is empty. */
struct task {
    const char *id;     /* "17", or "17_3" */
    const char *number; /* a task of an array has one of its own too */
    const char *state, *reason;
    const char *first_node, *nodes;
    const char *name, *user, *folder, *partition;
    const char *time_used, *time_limit;
    const char *resources;                      /* that it has or would have, as far as the site tracks them */
    const char *job_resources, *node_resources; /* that it asks for, in all and on each node */
    int node_count;
    int exit_code, signal;
    int restarts;
    int64_t start; /* or, while it waits, SLURM's guess; 0 where there is none */
};
typedef LIST(struct task) task_list;

struct task task_unknown(void);
/* Asks squeue. `filters` are its options. A job that the controller has forgotten is an answer, with no task. */
enum slurm_end tasks_queued(const struct slurm *slurm, strings filters, task_list *tasks, struct error *error);
/* Asks accounting, and then the record of finished jobs. Empty where the cluster keeps neither. */
task_list tasks_recorded(const struct slurm *slurm, strings filters);
/* "3" of "17_3"; NULL outside an array. */
const char *task_index(const struct task *task);
bool task_has_ended(const struct task *task);

/* Why a job waits. NULL where SLURM has not decided yet. */
const char *reason_in_words(struct arena *arena, const char *reason);
/* Whether it will wait until somebody changes the job. */
bool reason_is_lasting(const char *reason);

struct ending {
    const char *outcome; /* a word for scripts: "completed", "timeout" */
    const char *words;   /* that follow the job's name */
    int exit_code;
};
/* `log` is the end of what its last run wrote, which tells what the state may not. */
struct ending task_ending(struct arena *arena, const struct task *task, const char *log);

#endif
