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

/* The arguments for `pip install` that bring a fitting GPU build of the package with this import name. Empty where
 * the tables have none. */
strings fitting_build(struct arena *arena, const char *package, const struct build_wish *wish);

#endif
