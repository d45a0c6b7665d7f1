/* Drafts of files, and the locks that tell a live writer from a dead one. */
#include "base/file_draft.h"

#include "base/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

/* Few and fixed names, so that nobody has to list a large folder. Further writers at once get names by chance. */
#define SLOTS 16U
#define MOST_TRIES (2 * SLOTS)
/* On a shared file system a lock may not reach other machines, and only age tells. */
#define ABANDONED_SECONDS 3600

static bool is_named(int descriptor, const char *path)
{
    struct stat held, named;
    return fstat(descriptor, &held) == 0 && lstat(path, &named) == 0 && held.st_ino == named.st_ino;
}

enum hold file_hold(int descriptor, const char *path)
{
    bool is_locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    if ((!is_locked && errno == EWOULDBLOCK) || !is_named(descriptor, path))
        return HOLD_REFUSED;
    return is_locked ? HOLD_TAKEN : HOLD_UNSUPPORTED;
}

static bool is_on_own_disk(int descriptor)
{
    /* ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. */
    static const uint32_t kinds[] = {0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630};
    struct statfs system;
    if (fstatfs(descriptor, &system) != 0)
        return false;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

/* On the machine that serves a folder by NFS, a client's flock is a lock on a range, which a flock does not meet. */
static bool is_held_by_client(int descriptor)
{
    struct flock range = {.l_type = F_WRLCK};
    return fcntl(descriptor, F_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

bool file_hold_abandoned(int descriptor, const char *path)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_uid != geteuid())
        return false;
    bool is_local = is_on_own_disk(descriptor);
    if (is_local && is_held_by_client(descriptor))
        return false;
    if (time(NULL) - status.st_mtime >= ABANDONED_SECONDS)
        return file_hold(descriptor, path) != HOLD_REFUSED;
    return is_local && file_hold(descriptor, path) == HOLD_TAKEN;
}

static bool name_draft(char path[PATH_MAX], const char *place, unsigned long long number)
{
    const char *slash = strrchr(place, '/');
    if (snprintf(path, PATH_MAX, "%.*s.berth-draft-%llu", slash ? (int)(slash - place) + 1 : 0, place, number) <
        PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

void file_drafts_clear(const char *place)
{
    char path[PATH_MAX];
    struct stat status;
    for (unsigned slot = 0; slot < SLOTS && name_draft(path, place, slot); slot++) {
        if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        /* NFS locks only what is open for writing. */
        int flags = (status.st_mode & S_IWUSR ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
        int left = open(path, flags);
        if (left < 0)
            continue;
        if (file_hold_abandoned(left, path))
            unlink(path);
        close(left);
    }
}

static unsigned long long chance_number(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (unsigned long long)getpid() << 32 | (unsigned long long)now.tv_nsec;
}

bool file_draft_begin(struct file_draft *draft, const char *place, mode_t mode)
{
    draft->file = NULL;
    draft->place = place;
    file_drafts_clear(place);
    for (unsigned slot = 0; slot < MOST_TRIES; slot++) {
        if (!name_draft(draft->path, place, slot < SLOTS ? slot : chance_number()))
            return false;
        int descriptor = open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor < 0 && errno != EEXIST)
            return false;
        if (descriptor < 0)
            continue;
        /* Until it is locked, another writer may take it for abandoned. */
        bool is_ours = file_hold(descriptor, draft->path) != HOLD_REFUSED;
        if (is_ours && (draft->file = fdopen(descriptor, "w")))
            return true;
        if (is_ours)
            unlink(draft->path);
        close(descriptor);
    }
    errno = EBUSY;
    return false;
}

static bool is_written(FILE *file, bool is_durable)
{
    if (fflush(file) != 0 || ferror(file) || (is_durable && fsync(fileno(file)) != 0 && errno != EINVAL))
        return false;
    /* NFS tells of a full disk only at a close, and closing the file itself would end the lock. */
    int twin = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
    return twin >= 0 && close(twin) == 0;
}

bool file_draft_commit(struct file_draft *draft, bool is_durable)
{
    bool is_whole = is_written(draft->file, is_durable);
    if (is_whole && !is_named(fileno(draft->file), draft->path)) {
        is_whole = false;
        errno = ESTALE;
    }
    if (!is_whole || rename(draft->path, draft->place) != 0) {
        file_draft_discard(draft);
        return false;
    }
    fclose(draft->file);
    return true;
}

void file_draft_discard(struct file_draft *draft)
{
    int cause = errno;
    if (is_named(fileno(draft->file), draft->path))
        unlink(draft->path);
    fclose(draft->file);
    errno = cause;
}
