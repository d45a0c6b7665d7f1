/* An nvcc and a gcc for the packages that are built against torch. */
#ifndef BERTH_PROVISION_INSTALL_COMPILERS_H
#define BERTH_PROVISION_INSTALL_COMPILERS_H

#include "provision/install/recipe.h"

/* Fails where none are at hand and none can be fetched. It is for before the long wait for torch. */
bool compilers_can_be_had(struct runner *runner, const struct recipe *recipe, struct error *error);
/* The variables for a build in the environment `folder`. May fetch the compilers into `spare_folder`. Sets
 * recipe->build. */
bool compilers_prepare(struct runner *runner, struct recipe *recipe, const char *folder, const char *spare_folder,
                       variable_list *variables, struct error *error);

#endif
