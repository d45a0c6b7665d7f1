/* doctor's check of each program that a batch script starts, for the nodes that the job may be given. */
#ifndef BERTH_CHECK_BATCH_PROGRAMS_H
#define BERTH_CHECK_BATCH_PROGRAMS_H

#include "check/batch.h"
#include "diagnose/slurm/rules.h"

/* `machine` may be NULL: the GPUs are then those that the nodes' GRES and features name. Adds to `check`. */
void batch_check_programs(const struct batch_facts *facts, const struct batch_verdict *verdict, struct machine *machine,
                          struct batch_check *check);

#endif
