/* What `run` has decided, for a person and as JSON. */
#ifndef BERTH_CLI_RUN_REPORT_H
#define BERTH_CLI_RUN_REPORT_H

#include "cli/command.h"
#include "launch/decision.h"

int exit_code_of(enum verdict verdict);
/* Leaves out the lines in `told`, and adds the others to it. */
void tell_decision(const struct invocation *invocation, const struct decision *decision, strings *told);
/* With `exit_code`, `environment`, `gpus` and `messages`. */
json_t *decision_document(const struct decision *decision, variable_list changes);
void print_dry_run(const struct invocation *invocation, const struct check *check, const struct decision *decision,
                   environment variables);

#endif
