/* From an environment's name or folder to the variables that a job in it needs. Nothing here writes in an environment.
 *
 * The manifest gives the modules, and may give CUDA_HOME. The rest is read from the folder itself:
 *     bin/python, pyvenv.cfg or conda-meta/    the interpreter, and VIRTUAL_ENV or CONDA_PREFIX
 *     etc/conda/activate.d, conda-meta/state   conda's own scripts and variables
 *     cuda/                                    CUDA_HOME; its bin goes on PATH, its lib64 or lib on LD_LIBRARY_PATH
 *     bin/nvcc, or nvcc in NVIDIA's wheels     CUDA_HOME, where there is no cuda/
 */
#ifndef BERTH_PROVISION_USE_ACTIVATION_H
#define BERTH_PROVISION_USE_ACTIVATION_H

#include "base/environment.h"

/* Holds the prefix of the active environment, so that a later activation can take it out again. */
#define ACTIVE_VARIABLE "BERTH_ACTIVE_ENV"

struct activation {
    const char *name;   /* berth's name for it, or else its folder's */
    const char *handle; /* what to give to --env to get it again: the name or the absolute folder */
    const char *prefix; /* absolute */
    const char *python; /* NULL where it has none */
    bool is_conda, is_venv, is_made_by_berth;
    const char *cuda_home; /* or NULL */

    /* In the order in which they are applied. */
    strings modules;
    variable_list settings; /* a NULL value unsets */
    variable_list firsts;   /* each value goes first in the list that its variable holds, so the last one wins */
    strings scripts;        /* for a POSIX shell to source */
};

/* `word` is the name of an environment of berth's, or the folder of any venv or conda environment. A word with a slash
 * is always a folder. The error for an unknown name has the nearest one. */
bool activation_find(struct arena *arena, environment variables, const char *word, struct activation *activation,
                     struct error *error);
/* That gives the generation of the moment, which a job must keep. This gives the link that outlasts an `env add`. */
bool activation_find_lasting(struct arena *arena, environment variables, const char *word,
                             struct activation *activation, struct error *error);
/* Also takes an interpreter. One that is in no environment has no prefix, and applying it changes nothing. */
bool activation_find_python(struct arena *arena, environment variables, const char *word, struct activation *activation,
                            struct error *error);
/* For a folder that need not be finished or have a name yet. `modules` are used in place of any that it records. */
bool activation_of_folder(struct arena *arena, const char *folder, strings modules, struct activation *activation,
                          struct error *error);
/* Takes any other active environment out of `variables`, and puts this one in. Starts a child only for modules and
 * scripts. On failure `variables` is as it was. */
bool activation_apply(struct arena *arena, const struct activation *activation, environment *variables,
                      struct error *error);

/* The same activation without scripts: what they do to a bare shell is added to `settings` and `firsts`. */
bool activation_flatten(struct arena *arena, struct activation *activation, environment variables, struct error *error);

/* Loads modules through Lmod or Environment Modules, and needs no `module` function. Fails, naming it, on one that
 * does not load. With no modules it does nothing. */
bool modules_load(struct arena *arena, strings modules, environment *variables, struct error *error);
/* Does what `module WORDS...` would. Fails with what it printed. */
bool modules_do(struct arena *arena, const char *program, strings words, environment *variables, struct error *error);
/* The program behind `module`, or NULL. Where `variables` do not name it, they get the site's settings for it. */
const char *modules_program(struct arena *arena, environment *variables);

#endif
