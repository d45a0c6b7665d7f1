/* Teaches the loader another name for a library, such as libcuda.so for libcuda.so.1.
 *
 * The loader remembers each name by which a search has found a file. This library's RPATH is $ORIGIN/links, so loaded
 * through a link beside a link to a repair's folder, its searches begin there. */
#include <dlfcn.h>
#include <stddef.h>

/* Returns the loader's complaint, or NULL. */
__attribute__((visibility("default"))) const char *berth_open_by_name(const char *name);

const char *berth_open_by_name(const char *name)
{
    return dlopen(name, RTLD_LAZY) ? NULL : dlerror();
}
