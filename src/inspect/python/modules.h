/* The native modules of one package, for load.c, which takes the packages in turn. */
#ifndef BERTH_INSPECT_PYTHON_MODULES_H
#define BERTH_INSPECT_PYTHON_MODULES_H

#include "inspect/python/python.h"

struct importer {
    struct process *process;
    const struct scene *scene;
    const struct python *python;
    components *loaded;
};

/* The installed framework that the package must be loaded on top of, or NULL. */
const struct package *package_base(const struct importer *importer, const struct package *package);
/* Into the process's current component. Those that load stay loaded. */
void load_modules(const struct importer *importer, const struct package *package);

#endif
