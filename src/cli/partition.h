/* --partition, for the commands that answer for another machine. */
#ifndef BERTH_CLI_PARTITION_H
#define BERTH_CLI_PARTITION_H

#include "cli/command.h"

/* Turns --partition into --machine with the remembered profile, and says whose that is. It queues nothing. Returns
 * EXIT_FINE, or the code with which it has refused. */
int partition_as_machine(struct invocation *invocation);
/* berth machine --partition */
int partition_show(struct invocation *invocation);

#endif
