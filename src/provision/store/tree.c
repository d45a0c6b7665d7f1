/* Changes to files and folders. */
#include "provision/store/tree.h"

#include "base/file_draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* Six letters after the prefix alone would take a user's berth-driver-backup for litter. */
#define SCRATCH_MARK "scratch."
#define UNIQUE "XXXXXX"
#define MOST_TRIES 8

bool tree_make_folder(struct arena *arena, const char *path, struct error *error)
{
    if (file_is_folder(path))
        return true;
    const char *parent = path_folder(arena, path);
    if (strlen(parent) < strlen(path) && !tree_make_folder(arena, parent, error))
        return false;
    if (mkdir(path, 0777) == 0)
        return true;
    int cause = errno;
    return file_is_folder(path) || fail(error, "cannot make the folder %s: %s", path, strerror(cause));
}

bool tree_write_file(const char *path, const char *text, mode_t mode, struct error *error)
{
    struct file_draft draft;
    bool is_begun = file_draft_begin(&draft, path, mode);
    if (is_begun)
        fputs(text, draft.file);
    return (is_begun && file_draft_commit(&draft, true)) || fail(error, "cannot write %s: %s", path, strerror(errno));
}

bool tree_set_link(struct arena *arena, const char *path, const char *target, struct error *error)
{
    return text_is(file_link_target(arena, path), target) || symlink(target, path) == 0 ||
           (errno == EEXIST && unlink(path) == 0 && symlink(target, path) == 0) ||
           fail(error, "cannot write %s: %s", path, strerror(errno));
}

static bool remove_within(const char *path, dev_t device, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || fail(error, "cannot delete %s: %s", path, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return unlink(path) == 0 || fail(error, "cannot delete %s: %s", path, strerror(errno));
    if (status.st_dev != device)
        return fail(error, "cannot delete %s: another file system is mounted there", path);
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, S_IRWXU);
    struct arena scratch = {0};
    strings names = folder_list(&scratch, path);
    bool is_empty = true;
    EACH (name, names)
        is_empty &= remove_within(path_join(&scratch, path, *name), device, error);
    arena_free(&scratch);
    return is_empty && (rmdir(path) == 0 || fail(error, "cannot delete %s: %s", path, strerror(errno)));
}

bool tree_remove(const char *path, struct error *error)
{
    struct stat status = {0};
    lstat(path, &status);
    return remove_within(path, status.st_dev, error);
}

static bool copy_file(const char *from, const char *to, mode_t mode)
{
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    ssize_t sent = -1;
    while (copy >= 0 && (sent = sendfile(copy, source, NULL, 1 << 30)) > 0)
        continue;
    if (source >= 0)
        close(source);
    return copy >= 0 && close(copy) == 0 && sent == 0;
}

static bool clone_entry(struct arena *scratch, const char *from, const char *to, struct error *error)
{
    struct stat status, there;
    if (lstat(from, &status) != 0)
        return fail(error, "cannot read %s: %s", from, strerror(errno));
    bool exists = lstat(to, &there) == 0;
    if (exists && !(S_ISDIR(status.st_mode) && S_ISDIR(there.st_mode)))
        return true;
    bool is_made = true;
    if (S_ISDIR(status.st_mode))
        is_made = exists || mkdir(to, (status.st_mode & 07777) | S_IRWXU) == 0;
    else if (S_ISLNK(status.st_mode))
        is_made = symlink(text_or(file_link_target(scratch, from), ""), to) == 0;
    else if (S_ISREG(status.st_mode))
        is_made = link(from, to) == 0 || copy_file(from, to, status.st_mode & 0777);
    if (!is_made)
        return fail(error, "cannot write %s: %s", to, strerror(errno));
    strings names = S_ISDIR(status.st_mode) ? folder_list(scratch, from) : (strings){0};
    EACH (name, names)
        if (!tree_clone(path_join(scratch, from, *name), path_join(scratch, to, *name), error))
            return false;
    return true;
}

bool tree_clone(const char *from, const char *to, struct error *error)
{
    struct arena scratch = {0};
    bool is_done = clone_entry(&scratch, from, to, error);
    arena_free(&scratch);
    return is_done;
}

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool tree_scratch_begin(struct arena *arena, const char *parent, const char *prefix, struct scratch_folder *folder,
                        struct error *error)
{
    prefix = text_format(arena, "%s" SCRATCH_MARK, prefix);
    strings names = folder_list(arena, parent);
    EACH (name, names) {
        struct scratch_folder left = {path_join(arena, parent, *name), -1};
        if (!text_starts(*name, prefix) || strlen(*name) != strlen(prefix) + strlen(UNIQUE) ||
            (left.hold = open_folder(left.path)) < 0)
            continue;
        if (file_hold_abandoned(left.hold, left.path))
            tree_scratch_end(&left);
        else
            close(left.hold);
    }
    /* Until it is held, another process may take it for abandoned. */
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        char *path = path_join(arena, parent, text_format(arena, "%s" UNIQUE, prefix));
        if (!mkdtemp(path))
            break;
        *folder = (struct scratch_folder){path, open_folder(path)};
        if (folder->hold < 0)
            continue;
        if (file_hold(folder->hold, path) != HOLD_REFUSED)
            return true;
        close(folder->hold);
    }
    return fail(error, "cannot make a folder in %s: %s", parent, strerror(errno));
}

void tree_scratch_end(const struct scratch_folder *folder)
{
    struct error ignored;
    tree_remove(folder->path, &ignored);
    close(folder->hold);
}
