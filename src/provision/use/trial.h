/* Has a framework multiply a 2x3 by a 3x2 matrix, in a child. It reports what happened, and judges nothing. */
#ifndef BERTH_PROVISION_USE_TRIAL_H
#define BERTH_PROVISION_USE_TRIAL_H

#include "base/environment.h"

#define TRIAL_FRAMEWORKS "torch tensorflow jax cupy"

/* Of [[1, 2, 3], [4, 5, 6]] and [[1, 2], [3, 4], [5, 6]]. Every step is exact in TF32 too. */
extern const double trial_product[2][2];

struct trial {
    const char *failure; /* why there is no result; NULL where there is one */
    const char *version; /* or NULL */
    double values[2][2];
    int gpu;                 /* the ordinal of the card that holds the result; -1 for the CPU */
    const char *device_name; /* as the framework has it */
    const char *reason;      /* the framework's own, for not using a GPU; or NULL */
};

/* Asks the interpreter which of the modules, with spaces between, it could import. It imports none. */
bool python_has_modules(struct arena *arena, const char *python, environment variables, const char *modules,
                        strings *found, struct error *error);
strings trial_command(struct arena *arena, const char *python, const char *framework);
struct trial trial_run(struct arena *arena, strings command, environment variables, double time_limit);

#endif
