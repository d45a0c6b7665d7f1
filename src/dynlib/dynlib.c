/* Opens libraries for good. */
#include "dynlib/dynlib.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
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
    for (size_t i = 0; i < count; i++) {
        /* The loader would expand $LIB in a folder's name. The descriptor stays, or the next would get this name. */
        int file = strchr(paths[i], '$') ? open(paths[i], O_RDONLY | O_CLOEXEC) : -1;
        char by_number[32];
        snprintf(by_number, sizeof(by_number), "/proc/self/fd/%d", file);
        if (!dynlib_open(file < 0 ? paths[i] : by_number, NULL, 0, NULL, error))
            return false;
    }
    return true;
}
