/* A recipe, for a person and for a script. */
#ifndef BERTH_CLI_ENV_PLAN_H
#define BERTH_CLI_ENV_PLAN_H

#include "cli/output.h"
#include "provision/install/recipe.h"

/* What was chosen, and what ruled out the newer choices. Silent under --json, as is the next. */
void say_recipe(struct output *output, const struct recipe *recipe);
void say_why_nothing_fits(struct output *output, const struct recipe *recipe);
void recipe_to_json(struct arena *arena, const struct recipe *recipe, json_t *document);
/* What a dry run would run, and what that depends on. */
void say_rehearsal(struct output *output, const struct recipe *recipe, strings commands);

#endif
