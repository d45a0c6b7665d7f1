/* Finds the libraries that come with a toolkit, a wheel or a conda environment, and not with the driver. */
#ifndef BERTH_DYNLIB_SEARCH_H
#define BERTH_DYNLIB_SEARCH_H

#include <stdbool.h>

/* Offers `take` each way to open the library with that file name, the likeliest first, until it returns true. A way is
 * what dlopen takes: the bare name, or a path. Returns whether one was taken. */
bool dynlib_search(const char *name, bool (*take)(const char *way, void *user), void *user);

#endif
