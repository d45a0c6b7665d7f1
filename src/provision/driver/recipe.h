/* Turns templates into the steps of a plan. */
#ifndef BERTH_PROVISION_DRIVER_RECIPE_H
#define BERTH_PROVISION_DRIVER_RECIPE_H

#include "provision/driver/plan.h"

/* The template's words. It is split before its {placeholders} are filled, so no fact can add a word. */
strings recipe_words(const struct driver_plan *plan, const char *template);
/* A step for each of the commands, which semicolons separate. One that starts "install" goes to the package manager. */
void recipe_run(struct driver_plan *plan, enum phase phase, const char *text, const char *commands);
void recipe_install(struct driver_plan *plan, enum phase phase, const char *text, strings packages);
void recipe_write(struct driver_plan *plan, enum phase phase, const char *text, const char *path, const char *content);
/* Switches on those of the repositories that are not, and has the package manager read its lists. */
void recipe_repositories(struct driver_plan *plan, strings keys);

#endif
