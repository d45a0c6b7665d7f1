/* What choosing a recipe and repeating one share: the programs and the site's files that it will draw on. */
#ifndef BERTH_PROVISION_INSTALL_SUPPLIES_H
#define BERTH_PROVISION_INSTALL_SUPPLIES_H

#include "provision/install/recipe.h"

#define CONDA_INSTALLERS "micromamba mamba conda"
#define UV_IS_OLD "this uv lacks an option that berth needs: get a newer one, or give --installer pip"
#define HOW_TO_GET_UV "uv is one file, and needs no root: curl -LsSf https://astral.sh/uv/install.sh | sh"
#define HOW_TO_GET_CONDA "micromamba is one file, and needs no root: curl -L https://micro.mamba.pm/install.sh | sh"

/* Starts the recipe: loads the modules into the runner, reads the site's files, and finds the installers. Takes the
 * interpreter or the version that --python names. */
bool supplies_gather(struct runner *runner, const struct order *order, struct recipe *recipe, struct error *error);
/* Settles where recipe->python comes from. False, with recipe->lack, where it cannot be had. */
bool supplies_find_python(struct runner *runner, struct recipe *recipe);
/* Whether uv, and not pip, fills the environment. */
bool supplies_use_uv(const struct recipe *recipe);
/* For a dry run, which names it where it is not at hand. */
struct installer supplies_conda(const struct recipe *recipe);
/* Adds the pins that bring back these wheels, and the specifications for these conda packages. */
bool supplies_pin_wheel(struct arena *arena, struct recipe *recipe, const struct manifest_wheel *wheel,
                        struct error *error);
void supplies_pin_conda(struct arena *arena, struct recipe *recipe, const struct manifest *manifest);
bool supplies_python_was_from_conda(const struct manifest *manifest);
/* Whether a step of uv's failed for want of an option, or of a platform, that later releases have. */
bool supplies_uv_is_old(struct arena *arena, const struct step *step);

#endif
