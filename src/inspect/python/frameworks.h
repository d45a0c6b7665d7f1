/* The frameworks that berth knows: how to read each one's build, and how each loads its libraries. */
#ifndef BERTH_INSPECT_PYTHON_FRAMEWORKS_H
#define BERTH_INSPECT_PYTHON_FRAMEWORKS_H

#include "inspect/python/python.h"

struct framework {
    const char *name; /* its "package" in data/frameworks.tsv */
    const char *tops; /* the import names that belong to it */
    const char *base; /* the framework that it imports first, or NULL */
    void (*read_build)(const struct scene *scene, const struct python *python, struct package *package);
};

/* NULL for any other import name. */
const struct framework *framework_of(const char *top);
/* Takes the framework's rows of data/frameworks.tsv in turn, into the process's current component. */
void framework_load(struct process *process, const struct python *python, const struct package *package);

#endif
