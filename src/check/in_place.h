/* Checking a process that already runs, and the repairs that it can take in without a new start.
 *
 * It is analysed twice: as if started again, which gives its children's repairs; and as it is, where its loaded files
 * and then the links answer a name before any search. What only the first can mend needs a restart.
 */
#ifndef BERTH_CHECK_IN_PLACE_H
#define BERTH_CHECK_IN_PLACE_H

#include "check/check.h"
#include "inspect/program/running.h"

struct in_place {
    struct check *check;      /* of the process as it is: its plan is what the process can take in itself */
    struct plan for_children; /* the repairs of a new start */
    const char *tool;         /* an nvidia-smi that PATH lacks, or NULL */
};

/* With the live probe. `program` and `python_path` are as for target_of_restart. False where there is no such program.
 * Either way the caller ends the check. */
bool in_place_check(struct in_place *result, struct arena *arena, const struct running *running, const char *program,
                    strings python_path, double time_limit, struct error *error);
/* Each repair in words. */
strings in_place_repairs(const struct in_place *state);

/* The loader has read its search path, but answers a name with what is already loaded under it. */
struct in_place_steps {
    strings files; /* to load by path, in this order */
    strings names; /* paths of links, by whose last parts those files must then be opened too */
    variable_list changes;
};
/* Makes the links. */
bool in_place_prepare(const struct in_place *state, struct in_place_steps *steps, struct error *error);

#endif
