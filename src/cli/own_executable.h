/* berth's own path, for the files and jobs that start it again. */
#ifndef BERTH_CLI_OWN_EXECUTABLE_H
#define BERTH_CLI_OWN_EXECUTABLE_H

#include "cli/command.h"

/* Absolute. */
const char *own_executable(const struct invocation *invocation);

#endif
