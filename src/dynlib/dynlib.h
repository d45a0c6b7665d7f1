/* Opens a shared library and fills a struct of function pointers from a table. */
#ifndef BERTH_DYNLIB_DYNLIB_H
#define BERTH_DYNLIB_DYNLIB_H

#include "base/error.h"

#include <stddef.h>

struct dynlib_symbol {
    const char *name;
    size_t offset; /* of the pointer in the struct */
    bool required; /* an optional one stays NULL where the library lacks it */
};

/* The library stays loaded for the life of the process: NVIDIA's cannot be unloaded safely. */
bool dynlib_open(const char *library, const struct dynlib_symbol *symbols, size_t count, void *functions,
                 struct error *error);

/* Whether the process has a library of that SONAME already. Of several versions, that is the one to use. */
bool dynlib_is_loaded(const char *name);

/* Loads the files in order. A later search for one's SONAME, by anyone in the process, then finds that file. This is
 * how a child of the command, which hides LD_LIBRARY_PATH from its own loader, gets the copies that a job would. */
bool dynlib_pin(const char *const *paths, size_t count, struct error *error);

#endif
