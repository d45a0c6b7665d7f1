/* submit --wait: shows a queued job's log and its news until it ends. */
#ifndef BERTH_CLI_SUBMIT_WAIT_H
#define BERTH_CLI_SUBMIT_WAIT_H

#include "cli/command.h"
#include "launch/slurm/follow.h"

#define WAIT_OPTION                                                                      \
    {                                                                                    \
        "wait", NULL, "follow the job's log, say why it waits, and exit as the job does" \
    }

/* `job` is what `sbatch --parsable` printed, without the line's end: "17" or "17;cluster". It takes `document`, adds
 * the outcome, sets "ok", and with --json prints it. Returns berth's exit code; after Ctrl-C it dies of that signal. */
int wait_for_job(const struct invocation *invocation, struct follower *follower, const char *job, json_t *document);

/* The parts of that, for a job of berth's own. The error says how to cancel the job. */
bool wait_follow(struct output *output, struct follower *follower, const char *job, struct error *error);
/* Returns `code`, unless a signal ended the following. */
int wait_exit(const struct follower *follower, int code);

#endif
