/* The conditions that follow a requirement's semicolon (PEP 508), for CPython on Linux. */
#ifndef BERTH_PROVISION_SOLVER_MARKER_H
#define BERTH_PROVISION_SOLVER_MARKER_H

#include "compat/builds.h"

struct marker_facts {
    struct version python;
    const char *processor; /* NULL for x86_64 */
    const char *extra;     /* NULL for none */
};

/* False where the text is no marker. */
bool marker_evaluate(struct arena *arena, const char *text, const struct marker_facts *facts, bool *holds);
/* The Pythons under which it holds. NULL always holds. */
python_set marker_pythons(struct arena *arena, const char *text, const char *processor);

#endif
