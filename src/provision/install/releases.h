/* Asks the indexes what the solver's tables cannot say. */
#ifndef BERTH_PROVISION_INSTALL_RELEASES_H
#define BERTH_PROVISION_INSTALL_RELEASES_H

#include "provision/install/recipe.h"

/* The index to use for one that the solver names: the order's mirror, where it is PyTorch's. NULL for none. */
const char *release_index(struct arena *arena, const struct order *order, const char *index);
/* Whether one of PyTorch's indexes, or a mirror of it, answers. */
bool release_index_answers(struct runner *runner, const struct recipe *recipe, const char *index);
/* Whether the user's own indexes have it. */
bool release_is_offered(struct runner *runner, const struct recipe *recipe, const char *requirement,
                        struct version python);
/* Ends the solver's question, one way or another. */
void release_learn(struct runner *runner, const struct recipe *recipe, struct catalog *catalog,
                   const struct release_question *question, struct version python);

#endif
