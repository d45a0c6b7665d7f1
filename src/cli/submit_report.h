/* The output of `submit`. Each function that returns a number returns the exit code. */
#ifndef BERTH_CLI_SUBMIT_REPORT_H
#define BERTH_CLI_SUBMIT_REPORT_H

#include "check/batch.h"
#include "cli/submit_order.h"
#include "launch/slurm/send.h"

struct submit {
    const struct invocation *invocation;
    struct slurm slurm;
    struct job_order order;
    struct submission submission;
    struct batch_check checked;
    strings new_folders; /* for the logs */
    bool waits;
};

int submit_print_check(const struct submit *submit);
void submit_print_script(const struct submit *submit);
/* The errors and warnings, on stderr. */
void submit_tell_findings(const struct submit *submit);
/* For a job that is not queued, or `in_doubt` may not be. */
int submit_give_up(const struct submit *submit, const char *why, bool in_doubt);
/* Tells of a queued job, and returns its document. `whole_name` is "17" or "17;cluster". */
json_t *submit_announce(const struct submit *submit, const struct receipt *receipt, const char *whole_name);

json_t *submit_document(const struct submit *submit, bool ok);

#endif
