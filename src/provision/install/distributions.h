/* What is installed in an environment, by its own records. */
#ifndef BERTH_PROVISION_INSTALL_DISTRIBUTIONS_H
#define BERTH_PROVISION_INSTALL_DISTRIBUTIONS_H

#include "provision/store/manifest.h"

struct installed_distribution {
    struct manifest_wheel wheel; /* its name is as indexes compare it */
    const char *record;          /* the dist-info folder */
    bool is_from_conda;
};
typedef LIST(struct installed_distribution) distribution_list;

/* lib/pythonX.Y/site-packages, or NULL. */
const char *distributions_site(struct arena *arena, const char *environment_folder);
/* `site` may be NULL. */
distribution_list distributions_in(struct arena *arena, const char *site);
const struct installed_distribution *distribution_named(distribution_list list, const char *name);

#endif
