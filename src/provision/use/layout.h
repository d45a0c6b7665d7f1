/* Reads the parts of an environment's folder that activating and leaving it both need. */
#ifndef BERTH_PROVISION_USE_LAYOUT_H
#define BERTH_PROVISION_USE_LAYOUT_H

#include "base/environment.h"

/* The existing paths under `prefix` that fit a shell pattern, sorted. */
strings layout_match(struct arena *arena, const char *prefix, const char *pattern);
/* What conda's packages and `conda env config vars` set. */
variable_list layout_conda_variables(struct arena *arena, const char *prefix);

#endif
