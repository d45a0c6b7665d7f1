/* Finds the libraries that come with a toolkit, a wheel or a conda environment, and not with the driver.
 *
 * It runs no other program and keeps no state. A set-id program's environment is not believed, nor is a relative path.
 */
#ifndef BERTH_DYNLIB_SEARCH_H
#define BERTH_DYNLIB_SEARCH_H

#include <stdbool.h>

/* Offers `take` each way to open the library with that file name, the likeliest first, until it returns true. A way is
 * what dlopen takes. Returns whether one was taken.
 *
 * The bare name comes first, whether or not it opens: it gives a copy that is already loaded, or else the loader's own
 * choice. Then comes the path of each file in VIRTUAL_ENV, CONDA_PREFIX, the prefix of the python3 on PATH, the user's
 * site, CUDA_HOME, CUDA_PATH, the toolkit of the nvcc on PATH, and /usr/local/cuda*. No file is offered twice. */
bool dynlib_search(const char *name, bool (*take)(const char *way, void *user), void *user);

/* The same in the Python or conda environment that has `program` in its bin. `name` may be a shell pattern. */
bool dynlib_search_environment_of(const char *program, const char *name, bool (*take)(const char *way, void *user),
                                  void *user);

/* Loads each file beside `way` that matches a shell pattern, such as "libnvrtc-builtins.so.*", so that the library gets
 * those copies when it asks for them by name. Call it before opening `way`. It does nothing for a bare name, and passes
 * over a file that does not load: the library may do without. */
void dynlib_load_beside(const char *way, const char *pattern);

#endif
