/* The rule that compares a running process with the same program started anew. */
#ifndef BERTH_DIAGNOSE_PROGRAM_RESTART_H
#define BERTH_DIAGNOSE_PROGRAM_RESTART_H

#include "diagnose/rules.h"

/* `facts` and `report` are the running process's, with `automatic` set. `bare` and `repaired` are the findings of a new
 * start, by itself and under `berth run`. Adds restart-needed, and rewrites the fixes for a process that already runs.
 */
void diagnose_restart(const struct facts *facts, const struct report *bare, const struct report *repaired,
                      struct report *report);

#endif
