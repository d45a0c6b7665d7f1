/* What was really installed: holding it to the solver's choice, and writing it down. */
#ifndef BERTH_PROVISION_INSTALL_RECORD_H
#define BERTH_PROVISION_INSTALL_RECORD_H

#include "provision/install/distributions.h"
#include "provision/install/recipe.h"

/* Fails where another package has brought another version of one that the solver chose. */
bool record_choice_is_kept(struct arena *arena, const struct recipe *recipe, const char *folder, struct error *error);
/* Completes the manifest and writes it, in a bundle too. `seeds` is what the folder had before the wheels came. */
bool record_write(struct runner *runner, struct recipe *recipe, const char *folder, distribution_list seeds,
                  struct error *error);
/* A framework among those that record_write listed, and that the solver was not asked about; or NULL. */
const char *record_unchosen_framework(const struct recipe *recipe);
/* Whether the manifest has it as built from source. */
bool record_was_built(const struct manifest *manifest, const char *name);

#endif
