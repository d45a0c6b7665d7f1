/* The user's constraints, which last from `env create` through each `env add`. */
#ifndef BERTH_PROVISION_INSTALL_CONSTRAINTS_H
#define BERTH_PROVISION_INSTALL_CONSTRAINTS_H

#include "provision/install/recipe.h"

/* Fills `all` with the order's own and the earlier ones that still hold, and notes them in the recipe's manifest. An
 * earlier one gives way to a new constraint on its package, and to a requirement that it would refuse. */
bool constraints_gather(struct arena *arena, struct recipe *recipe, requirement_list *all, struct error *error);

#endif
