/* Opens libraries for good. */
#include "dynlib/dynlib.h"

#include <dlfcn.h>
#include <string.h>

bool dynlib_open(const char *library, const struct dynlib_symbol *symbols, size_t count, void *functions,
                 struct error *error)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        return fail(error, "%s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(handle, symbols[i].name);
        if (!address && symbols[i].required)
            return fail(error, "%s has no function %s", library, symbols[i].name);
        memcpy((char *)functions + symbols[i].offset, (const void *)&address, sizeof(address));
    }
    return true;
}

bool dynlib_is_loaded(const char *name)
{
    void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (handle)
        dlclose(handle);
    return handle != NULL;
}

bool dynlib_pin(const char *const *paths, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!dynlib_open(paths[i], NULL, 0, NULL, error))
            return false;
    return true;
}
