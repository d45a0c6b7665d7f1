/* `run`'s flags, its wait for cards, and its lease for a running process. */
#ifndef BERTH_CLI_RUN_LEASE_H
#define BERTH_CLI_RUN_LEASE_H

#include "cli/command.h"
#include "launch/decision.h"
#include "launch/wait.h"

struct waiting {
    struct output *output;
    double since, deadline; /* by clock_seconds */
    bool was_announced;
};

bool read_run_request(const struct invocation *invocation, struct run_request *request, struct waiting *waiting,
                      struct error *error);
/* wait_for_cards, with a word on its start and its end. */
enum wait_end wait_for_turn(const struct invocation *invocation, struct waiting *waiting, struct applicant *applicant,
                            struct choice *choice);

/* For --for-process: prints the one document, unless the wait is still to come. */
void answer_process(const struct invocation *invocation, const struct decision *decision);
/* Returns the exit code when the process lets go. `applicant` is NULL where there is nothing to hold. */
int hold_for_process(struct arena *arena, struct applicant *applicant, int process);

#endif
