/* A process's variables as a value: a change makes a new list and leaves the old one as it was. */
#ifndef BERTH_BASE_ENVIRONMENT_H
#define BERTH_BASE_ENVIRONMENT_H

#include "base/text.h"

/* Each item is NAME=VALUE. */
typedef strings environment;

/* A variable to set, or with a NULL value to unset. */
struct variable {
    const char *name, *value;
};
typedef LIST(struct variable) variable_list;

environment environment_own(struct arena *arena);
/* NULL where it is unset. */
const char *environment_get(environment from, const char *name);
environment environment_with(struct arena *arena, environment from, const char *name, const char *value);
/* For many changes in a row: a list that nobody else has, which environment_set changes in place. */
environment environment_copy(struct arena *arena, environment from);
void environment_set(struct arena *arena, environment *own, const char *name, const char *value);
environment environment_with_all(struct arena *arena, environment from, variable_list changes);
/* Puts `entry` first in a list that colons separate, and adds no empty entry, which would mean the working folder. */
environment environment_with_first(struct arena *arena, environment from, const char *name, const char *entry);
/* What turns `from` into `to`. */
variable_list environment_changes(struct arena *arena, environment from, environment to);
/* $variable, or else `under_home` in $HOME, as the XDG rules have it; NULL where neither is absolute. */
const char *environment_folder(struct arena *arena, environment from, const char *variable, const char *under_home);

#endif
