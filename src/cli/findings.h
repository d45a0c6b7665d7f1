/* Findings for a person and for a script. */
#ifndef BERTH_CLI_FINDINGS_H
#define BERTH_CLI_FINDINGS_H

#include "check/check.h"
#include "cli/output.h"

/* The finding's one fix. Where `run` mends it, that is to put `berth run` before `command`, which is such as
 * "--env work -- python train.py". */
struct fix finding_best_fix(struct arena *arena, const struct finding *finding, const char *command);
/* A finding with its evidence and fix, and under it those in `report` that it causes. */
void say_finding(struct output *output, const struct report *report, const struct finding *finding,
                 const char *command);
/* Every finding that is not another's consequence. */
void say_findings(struct output *output, const struct report *report, const char *command);
json_t *findings_json(struct arena *arena, const struct report *report, const char *command);

#endif
