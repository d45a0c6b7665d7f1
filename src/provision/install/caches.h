/* The installers' caches, which they keep in the home and cannot do without. */
#ifndef BERTH_PROVISION_INSTALL_CACHES_H
#define BERTH_PROVISION_INSTALL_CACHES_H

#include "base/environment.h"

/* Where the home is missing or cannot be written, leads them to berth's private folder. A cache that the user has
 * named stays. */
environment with_writable_caches(struct arena *arena, environment variables);

#endif
