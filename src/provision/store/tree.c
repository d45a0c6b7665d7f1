/* Changes to files and folders. */
#include "provision/store/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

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

static const char *temporary_name(struct arena *arena, const char *path)
{
    return text_format(arena, "%s/.%s.%d", path_folder(arena, path), path_name(path), (int)getpid());
}

static bool put_in_place(bool is_ready, const char *temporary, const char *path, struct error *error)
{
    if (is_ready && rename(temporary, path) == 0)
        return true;
    fail(error, "cannot write %s: %s", path, strerror(errno));
    unlink(temporary);
    return false;
}

bool tree_write_file(struct arena *arena, const char *path, const char *text, mode_t mode, struct error *error)
{
    const char *temporary = temporary_name(arena, path);
    unlink(temporary);
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    size_t left = strlen(text);
    for (ssize_t written; file >= 0 && left && (written = write(file, text, left)) > 0; left -= (size_t)written)
        text += written;
    bool is_whole = file >= 0 && !left && fsync(file) == 0;
    if (file >= 0 && close(file) != 0)
        is_whole = false;
    return put_in_place(is_whole, temporary, path, error);
}

bool tree_set_link(struct arena *arena, const char *path, const char *target, struct error *error)
{
    const char *temporary = temporary_name(arena, path);
    unlink(temporary);
    return put_in_place(symlink(target, temporary) == 0, temporary, path, error);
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
