/* What uv and mamba must be able to write in the home, for when it is missing or read-only. pip and conda manage. */
#ifndef BERTH_PROVISION_INSTALL_CACHES_H
#define BERTH_PROVISION_INSTALL_CACHES_H

#include "base/environment.h"

/* Leads uv to berth's private folder, if need be. A cache that the user has named stays. */
environment with_writable_cache(struct arena *arena, environment variables);
/* A home in that folder, with links to the user's settings for mamba; NULL where the real one will do. */
const char *stand_in_home(struct arena *arena, environment variables);

#endif
