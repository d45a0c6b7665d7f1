/* What a piece of shell does to the variables: modules and conda's scripts can be had in no other way. */
#ifndef BERTH_PROVISION_USE_SHELL_H
#define BERTH_PROVISION_USE_SHELL_H

#include "base/environment.h"

/* Runs `script` with `arguments` as "$@", and makes its changes in `variables`. Fails, with the start of what it
 * printed, if it exits. `printed` may be NULL. */
bool shell_follow(struct arena *arena, const char *script, strings arguments, environment *variables,
                  const char **printed, struct error *error);
/* Sources each file. As in conda, a file's last status does not count. */
bool shell_source(struct arena *arena, strings files, environment *variables, struct error *error);

#endif
