/* berth's own path, for the files and jobs that start it again. */
#ifndef BERTH_CLI_OWN_EXECUTABLE_H
#define BERTH_CLI_OWN_EXECUTABLE_H

#include "cli/command.h"

/* Absolute. */
const char *own_executable(const struct invocation *invocation);
/* A cluster's nodes may lack a file that the login node has, and nearly always share the home. This is where a copy
 * for them goes, or NULL where berth lies in the home or on a network's file system already. */
const char *own_spare_path(const struct invocation *invocation);
/* Makes that copy unless it is there, and removes those that have long been unused. */
bool own_spare_make(const struct invocation *invocation, const char *path, struct error *error);

#endif
