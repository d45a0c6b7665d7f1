/* Finds the installers a place that they can write. */
#include "provision/install/caches.h"

#include "base/quote.h"
#include "check/private_folder.h"
#include "provision/store/tree.h"

#include <unistd.h>

#define MAMBAS_SETTINGS ".condarc .mambarc .conda/.condarc .conda/condarc .mamba/auth .continuum .netrc .config"

static bool can_be_written(struct arena *arena, const char *folder)
{
    if (!text_is_printable(folder)) /* uv puts the path into Python's code */
        return false;
    while (!file_exists(folder) && !text_is(folder, "/"))
        folder = path_folder(arena, folder);
    return file_is_folder(folder) && access(folder, W_OK | X_OK) == 0;
}

static const char *private_place(struct arena *arena, environment variables, const char *name)
{
    strings folders = private_folders(arena, variables);
    EACH (folder, folders)
        if (private_folder_make(arena, *folder, name) && can_be_written(arena, path_join(arena, *folder, name)))
            return path_join(arena, *folder, name);
    return NULL;
}

environment with_writable_cache(struct arena *arena, environment variables)
{
    const char *caches = environment_folder(arena, variables, "XDG_CACHE_HOME", ".cache");
    if (environment_get(variables, "UV_CACHE_DIR") || (caches && can_be_written(arena, path_join(arena, caches, "uv"))))
        return variables;
    return environment_with(arena, variables, "UV_CACHE_DIR", private_place(arena, variables, "uv"));
}

const char *stand_in_home(struct arena *arena, environment variables)
{
    const char *real = environment_get(variables, "HOME");
    bool has_home = text_starts(real, "/");
    if (has_home && can_be_written(arena, path_join(arena, real, ".conda")))
        return NULL;
    const char *home = private_place(arena, variables, "home");
    strings names = text_words(arena, home && has_home ? MAMBAS_SETTINGS : NULL, " ");
    struct error ignored;
    EACH (name, names) {
        const char *link = path_join(arena, home, *name), *target = path_join(arena, real, *name);
        if (file_exists(target) && tree_make_folder(arena, path_folder(arena, link), &ignored))
            tree_set_link(arena, link, target, &ignored);
    }
    return home;
}
