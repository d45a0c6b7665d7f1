/* Opens CUPTI. */
#include "dynlib/cupti.h"

#include "dynlib/dynlib.h"

#include <dlfcn.h>

bool cupti_open(const char *way, struct cupti *cupti, struct error *error)
{
    static const struct dynlib_symbol symbols[] = {
#define X(name, parameters) {#name, offsetof(struct cupti, name), true},
        CUPTI_FUNCTIONS(X)
#undef X
    };
    *cupti = (struct cupti){0};
    /* A copy that stays loaded is the one that the job gets when it asks for that name. */
    void *trial = dlopen(way, RTLD_LAZY | RTLD_LOCAL);
    if (!trial)
        return fail(error, "%s", dlerror());
    __typeof__(cupti->cuptiGetVersion) get_version = (__typeof__(get_version))dlsym(trial, "cuptiGetVersion");
    /* The newest ones already need the driver for this. */
    int result = get_version ? get_version(&cupti->version) : -1;
    bool opened = false;
    if (result)
        fail(error, "CUPTI did not start: error %d from %s", result, way);
    else if (!cupti_is_known(cupti->version))
        fail(error, "berth does not know the records of CUPTI version %u (%s)", cupti->version, way);
    else
        opened = dynlib_open(way, symbols, sizeof(symbols) / sizeof(symbols[0]), cupti, error);
    dlclose(trial);
    Dl_info found;
    cupti->path = opened && dladdr((void *)get_version, &found) ? found.dli_fname : "";
    return opened;
}
