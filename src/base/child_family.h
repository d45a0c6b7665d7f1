/* A child together with all that it has started, as /proc shows them now. They share berth's process group, for the
 * sake of the terminal, and so cannot be reached as one. */
#ifndef BERTH_BASE_CHILD_FAMILY_H
#define BERTH_BASE_CHILD_FAMILY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Whether any of them wants a processor, or has had one since `*trace` was last set here. True in doubt. */
bool child_family_works(pid_t child, uint64_t *trace);
void child_family_signal(pid_t child, int number);

#endif
