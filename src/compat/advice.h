/* The build that a fix names. The rules and the order of preference are those of `env create`. */
#ifndef BERTH_COMPAT_ADVICE_H
#define BERTH_COMPAT_ADVICE_H

#include "compat/build_fit.h"

struct build_wish {
    struct build_target target;
    struct version python;
    struct version installed; /* for torch and TensorFlow, kept where one of its builds fits */
    strings companions;       /* packages that are built for one release of it, and so must change with it */
};

/* A fitting GPU build of the package with this import name, or NULL where the tables have none. */
const struct build *fitting_build(struct arena *arena, const char *package, const struct build_wish *wish);
/* The arguments that bring it, separated by spaces, for `pip install` and for `berth env add NAME`. The second is NULL
 * where the tables lack a companion's release. */
const char *build_for_pip(struct arena *arena, const struct build *build, const struct build_wish *wish);
const char *build_for_env_add(struct arena *arena, const struct build *build, const struct build_wish *wish);

#endif
