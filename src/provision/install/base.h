/* The part of an environment that comes before the wheels: conda's packages, the venv and the site's files. */
#ifndef BERTH_PROVISION_INSTALL_BASE_H
#define BERTH_PROVISION_INSTALL_BASE_H

#include "provision/install/recipe.h"

/* May change where the recipe's Python comes from. Fills in the manifest's conda packages. */
bool base_make(struct runner *runner, struct recipe *recipe, const char *folder, struct error *error);

#endif
