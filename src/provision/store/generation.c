/* Whose each entry at the top of a generation is. In doubt, it is the user's. */
#include "provision/store/generation.h"

#include "provision/store/manifest.h"
#include "provision/store/tree.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* An installer that is run by hand adds these, after the manifest was written. */
#define INSTALLERS_ENTRIES "bin sbin lib lib64 libexec include share etc man conda-meta .lock " MANIFEST_FILE
/* For a generation whose manifest is gone, damaged or without the list. */
#define USUAL_ENTRIES                                                                                       \
    "pyvenv.cfg CACHEDIR.TAG .gitignore constraints.txt cuda base-python compiler_compat ssl nvvm targets " \
    "*-conda*-linux-gnu .scratch"

static bool is_there(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static bool is_real_folder(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

strings generation_users_entries(struct arena *arena, const char *folder)
{
    strings entries = {0};
    if (!is_real_folder(folder) || is_there(text_format(arena, "%s" GENERATION_DRAFT_MARK, folder)))
        return entries;
    struct manifest manifest;
    struct error ignored;
    strings made = manifest_read(arena, folder, &manifest, &ignored) ? manifest.made : (strings){0};
    strings names = folder_list(arena, folder);
    EACH (name, names) {
        bool is_made = made.count ? strings_have(made, *name) : text_matches(*name, USUAL_ENTRIES);
        bool has_moved = text_matches(file_link_target(arena, path_join(arena, folder, *name)), "../" GENERATION "/*");
        if (!is_made && !has_moved && !text_matches(*name, INSTALLERS_ENTRIES))
            PUSH(arena, entries, *name);
    }
    return entries;
}

/* Returns whether it had to. A folder must be writable to lose an entry, and to be moved. */
static bool open_up(const char *path, struct stat *before)
{
    return lstat(path, before) == 0 && S_ISDIR(before->st_mode) && (before->st_mode & S_IRWXU) != S_IRWXU &&
           chmod(path, (before->st_mode & 07777) | S_IRWXU) == 0;
}

bool generation_hand_over(struct arena *arena, const char *folder, const char *destination, bool leaves_links,
                          strings *kept)
{
    struct stat status;
    open_up(folder, &status);
    strings names = generation_users_entries(arena, folder);
    int lack = 0;
    EACH (name, names) {
        const char *from = path_join(arena, folder, *name), *to = path_join(arena, destination, *name);
        for (int number = 1; is_there(to); number++)
            to = text_format(arena, "%s/%s.kept-%d", destination, *name, number);
        bool was_closed = open_up(from, &status), is_moved = rename(from, to) == 0;
        lack = !is_moved && (errno == ENOSPC || errno == EDQUOT) ? errno : lack;
        PUSH(arena, *kept, is_moved ? to : from);
        if (was_closed)
            chmod(is_moved ? to : from, status.st_mode & 07777);
        if (is_moved && leaves_links &&
            symlink(text_format(arena, "../%s/%s", path_name(destination), path_name(to)), from) != 0)
            leaves_links = false; /* they are a courtesy, and the next would fail too */
    }
    errno = lack;
    return !lack;
}

bool generation_remove(struct arena *arena, const char *folder, struct error *error)
{
    if (!is_real_folder(folder))
        return tree_remove(folder, error);
    struct stat status;
    open_up(folder, &status);
    /* In this order, so that what a job writes meanwhile is in neither list, or in the second. */
    strings names = folder_list(arena, folder), users = generation_users_entries(arena, folder);
    EACH (name, names)
        if (!strings_have(users, *name) && !text_is(*name, MANIFEST_FILE) &&
            !tree_remove(path_join(arena, folder, *name), error))
            return false;
    /* The manifest goes last, since it tells whose the rest is. */
    return users.count || (tree_remove(path_join(arena, folder, MANIFEST_FILE), error) &&
                           (rmdir(folder) == 0 || fail(error, "cannot delete %s: %s", folder, strerror(errno))));
}
