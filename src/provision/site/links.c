/* Makes folders of links. */
#include "provision/site/links.h"

#include "base/file.h"

#include <errno.h>
#include <unistd.h>

bool links_folder(const char *path, struct error *error)
{
    return mkdir(path, 0777) == 0 || fail(error, "cannot make %s: %m", path);
}

bool links_one(const char *target, const char *path, struct error *error)
{
    return symlink(target, path) == 0 || fail(error, "cannot make the link %s: %m", path);
}

bool links_to_all(struct arena *arena, const char *source, const char *folder, const char *but, struct error *error)
{
    strings names = folder_list(arena, source);
    EACH (name, names) {
        const char *path = path_join(arena, folder, *name);
        if (!text_matches(*name, but) && symlink(path_join(arena, source, *name), path) != 0 && errno != EEXIST)
            return fail(error, "cannot make the link %s: %m", path);
    }
    return true;
}
