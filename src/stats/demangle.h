/* A C++ symbol, taken apart. */
#ifndef BERTH_STATS_DEMANGLE_H
#define BERTH_STATS_DEMANGLE_H

#include "base/text.h"

struct signature {
    const char *full;      /* demangled, or the symbol itself */
    strings scopes;        /* its namespaces and classes, outermost first */
    const char *name;      /* never NULL */
    const char *arguments; /* of its template, without the brackets; NULL where it is none */
};

/* A symbol that is not C++ is all `name`. */
struct signature signature_of(struct arena *arena, const char *symbol);

#endif
