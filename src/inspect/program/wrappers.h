/* Programs that only start another: env, nice, `uv run`, `conda run`, pyenv's shims and the like. */
#ifndef BERTH_INSPECT_PROGRAM_WRAPPERS_H
#define BERTH_INSPECT_PROGRAM_WRAPPERS_H

#include "inspect/program/target.h"

/* The command that the program at `path` would start, with its variables added to the target; or an empty list where
 * it is no wrapper, or one whose command cannot be told. `head` is the start of the file. */
strings wrapped_command(const struct scene *scene, struct target *target, const char *path, const char *head,
                        strings words);
/* What `conda activate NAME` would make of the scene's variables. `conda` is the path of a program or script in that
 * installation's bin folder, or NULL. Fails where there is no such environment. */
bool conda_activated(const struct scene *scene, const char *conda, const char *name, environment *variables);

#endif
