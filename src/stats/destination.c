/* Checking and writing a file of statistics. */
#include "stats/destination.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MOST_LINKS 40

static bool is_open_here(const struct stat *file)
{
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat stream;
        if (fstat(descriptor, &stream) == 0 && stream.st_dev == file->st_dev && stream.st_ino == file->st_ino)
            return true;
    }
    return false;
}

/* Only making a file tells for sure: access() knows nothing of quotas, or of what root may do on /proc and NFS. */
static bool can_draft(struct arena *arena, struct destination *destination, bool only_look)
{
    if (only_look)
        return access(path_folder(arena, destination->path), W_OK | X_OK) == 0;
    if (!file_draft_begin(&destination->draft, destination->path, 0666))
        return false;
    file_draft_discard(&destination->draft);
    return true;
}

/* Returns an errno, or 0. */
static int plan(struct arena *arena, bool only_look, struct destination *destination)
{
    struct stat status;
    const char *path = destination->path = destination->given;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return errno;
    if (text_ends(path, "/") || (exists && S_ISDIR(status.st_mode)))
        return EISDIR;
    if (exists && access(path, W_OK) != 0)
        return errno;
    if (exists && S_ISSOCK(status.st_mode))
        return ENXIO;
    if (exists && (!S_ISREG(status.st_mode) || is_open_here(&status) || text_matches(path, "/dev/fd/* /proc/*/fd/*"))) {
        destination->appends = true;
        return 0;
    }
    const char *target;
    for (int links = 0; links < MOST_LINKS && (target = file_link_target(arena, path)); links++)
        path = path_join(arena, path_folder(arena, path), target);
    const char *folder = file_real_path(arena, path_folder(arena, path));
    if (!folder)
        return ENOENT;
    destination->path = path_join(arena, folder, path_name(path));
    /* On a disk that is full, writing in place would lose the old file too. */
    if (!can_draft(arena, destination, only_look))
        return !exists || errno == ENOSPC || errno == EDQUOT ? errno : 0;
    /* A new file would not have the old one's owner, or its other names. */
    destination->is_drafted = !exists || (status.st_uid == geteuid() && status.st_nlink == 1);
    return 0;
}

/* By its content, since on some file systems every file is executable. */
static bool holds_program(struct arena *arena, const char *path)
{
    const char *start = file_read_start(arena, path, 4, &(size_t){0});
    return start && (text_starts(start, "#!") || text_starts(start, "\177ELF"));
}

bool destination_check(struct arena *arena, const char *given, strings command, bool only_look,
                       struct destination *destination, struct error *error)
{
    *destination = (struct destination){given};
    if (!*given || text_is(given, "-"))
        return fail(error, "'%s' names no file; for the standard output, give /dev/stdout", given);
    int failure = plan(arena, only_look, destination);
    if (failure)
        return fail(error, "cannot write %s: %s", given, strerror(failure));
    if (destination->appends)
        return true;
    /* An option that lacks its FILE takes the command's first word. */
    if (holds_program(arena, destination->path))
        return fail(error, "will not overwrite %s, which is a program; name the file to write first", given);
    EACH (word, command)
        if (file_is_same(*word, destination->path))
            return fail(error, "will not overwrite %s, which the command names; choose another name", given);
    return true;
}

void destination_note_start(struct destination *destination)
{
    if (!destination->given || stat(destination->path, &destination->before) != 0)
        destination->before = (struct stat){0};
}

bool destination_step_aside(struct arena *arena, struct destination *destination)
{
    struct stat now;
    const struct stat *before = &destination->before;
    if (destination->appends || stat(destination->path, &now) != 0 || now.st_size == 0 ||
        (now.st_ino == before->st_ino && now.st_size == before->st_size &&
         now.st_mtim.tv_sec == before->st_mtim.tv_sec && now.st_mtim.tv_nsec == before->st_mtim.tv_nsec))
        return false;
    destination->given = destination->path = text_format(arena, "%s.berth-%d", destination->path, (int)getpid());
    return true;
}

FILE *destination_open(struct destination *destination)
{
    struct stat old;
    if (destination->is_drafted) {
        if (!file_draft_begin(&destination->draft, destination->path, 0666))
            return NULL;
        if (stat(destination->path, &old) == 0)
            fchmod(fileno(destination->draft.file), old.st_mode & 0777);
        return destination->draft.file;
    }
    /* A pipe that nobody reads must fail, and not wait. */
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (destination->appends ? O_APPEND : O_TRUNC);
    int descriptor = open(destination->path, flags, 0666);
    if (descriptor < 0)
        return NULL;
    fcntl(descriptor, F_SETFL, destination->appends ? O_APPEND : 0);
    return fdopen(descriptor, "w");
}

bool destination_close(struct destination *destination, FILE *stream)
{
    if (destination->is_drafted)
        return file_draft_commit(&destination->draft, true);
    bool failed = ferror(stream);
    return fclose(stream) == 0 && !failed;
}
