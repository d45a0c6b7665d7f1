/* Finds the installers a cache that they can write. */
#include "provision/install/caches.h"

#include "base/file.h"
#include "check/private_folder.h"

#include <unistd.h>

/* pip and conda manage without. */
static const struct {
    const char *variable, *name;
    const char *base_variable, *under_home; /* which together give the folder that holds it */
} caches[] = {
    {"UV_CACHE_DIR", "uv", "XDG_CACHE_HOME", ".cache"},
    {"MAMBA_ROOT_PREFIX", "mamba", "XDG_DATA_HOME", ".local/share"},
};

static bool can_be_written(struct arena *arena, const char *folder)
{
    while (!file_exists(folder) && !text_is(folder, "/"))
        folder = path_folder(arena, folder);
    return file_is_folder(folder) && access(folder, W_OK | X_OK) == 0;
}

environment with_writable_caches(struct arena *arena, environment variables)
{
    strings folders = private_folders(arena, variables);
    for (size_t i = 0; i < COUNT(caches); i++) {
        const char *base = environment_folder(arena, variables, caches[i].base_variable, caches[i].under_home);
        if (environment_get(variables, caches[i].variable) ||
            (base && can_be_written(arena, path_join(arena, base, caches[i].name))))
            continue;
        EACH (folder, folders) {
            if (private_folder_make(arena, *folder, caches[i].name)) {
                variables =
                    environment_with(arena, variables, caches[i].variable, path_join(arena, *folder, caches[i].name));
                break;
            }
        }
    }
    return variables;
}
