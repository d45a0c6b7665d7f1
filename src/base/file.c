/* Questions to the file system. */
#include "base/file.h"

#include "base/journal.h"
#include "base/limit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool file_status(const char *path, struct stat *status)
{
    journal_note(QUESTION_FILE, path);
    return path && stat(path, status) == 0;
}

bool file_exists(const char *path)
{
    struct stat status;
    return file_status(path, &status);
}

bool file_is_folder(const char *path)
{
    struct stat status;
    return file_status(path, &status) && S_ISDIR(status.st_mode);
}

bool file_is_regular(const char *path)
{
    return file_size(path) >= 0;
}

bool file_is_program(const char *path)
{
    return file_is_regular(path) && access(path, X_OK) == 0;
}

bool file_is_same(const char *path, const char *other)
{
    struct stat first, second;
    return file_status(path, &first) && file_status(other, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int64_t file_size(const char *path)
{
    struct stat status;
    return file_status(path, &status) && S_ISREG(status.st_mode) ? status.st_size : -1;
}

bool file_on_noexec_mount(const char *path)
{
    struct statvfs mount;
    journal_note(QUESTION_NOEXEC, path);
    return statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOEXEC);
}

int file_open(const char *path, struct stat *status)
{
    journal_note(QUESTION_FILE, path);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return -1;
    int failure = fstat(descriptor, status) != 0 ? errno
                  : S_ISDIR(status->st_mode)     ? EISDIR
                  : S_ISREG(status->st_mode)     ? 0
                                                 : EINVAL;
    if (!failure)
        return descriptor;
    close(descriptor);
    errno = failure;
    return -1;
}

static char *read_up_to(struct arena *arena, const char *path, size_t limit, bool whole, size_t *length)
{
    struct stat status;
    int descriptor = file_open(path, &status);
    if (descriptor < 0)
        return NULL;
    /* Files in /proc and /sys do not know their size. */
    size_t size = (size_t)status.st_size, room = size > limit ? limit : size ? size + 1 : 1024, used = 0;
    int failure = whole && size > limit ? EFBIG : 0;
    char *bytes = failure ? NULL : arena_alloc(arena, room + 1, 1);
    while (!failure && used < limit) {
        if (used == room) {
            room *= 4;
            bytes = memcpy(arena_alloc(arena, room + 1, 1), bytes, used);
        }
        ssize_t got = read(descriptor, bytes + used, (room < limit ? room : limit) - used);
        if (got < 0 && errno != EINTR)
            failure = errno;
        used += got > 0 ? (size_t)got : 0;
        if (got == 0 || (size && used == size))
            break;
    }
    close(descriptor);
    if (length)
        *length = used;
    if (bytes)
        arena_fence(bytes, used + 1, room + 1);
    errno = failure;
    return failure ? NULL : bytes;
}

char *file_read(struct arena *arena, const char *path, size_t *length)
{
    return read_up_to(arena, path, FILE_TEXT_LIMIT, true, length);
}

char *file_read_start(struct arena *arena, const char *path, size_t limit, size_t *length)
{
    return read_up_to(arena, path, limit, false, length);
}

char *file_read_value(struct arena *arena, const char *path)
{
    return text_trim(arena, file_read_start(arena, path, 1024, NULL));
}

char *file_read_text(struct arena *arena, const char *path, struct error *error)
{
    size_t length;
    const char *bytes = file_read(arena, path, &length);
    if (!bytes && errno == EFBIG && !within_size(path, file_size(path), FILE_TEXT_LIMIT, error))
        return NULL;
    if (!bytes) {
        fail(error, "cannot read %s: %s", path, errno == EINVAL ? "not a regular file" : strerror(errno));
        return NULL;
    }
    char *text = text_decode(arena, bytes, length);
    if (!strchr(text, 0x7f))
        return text;
    fail(error, "%s is not a text file in UTF-8, UTF-16 or Latin-1", path);
    return NULL;
}

const unsigned char *file_map(struct arena *arena, const char *path, size_t *size)
{
    struct stat status;
    int descriptor = file_open(path, &status);
    if (descriptor < 0)
        return NULL;
    *size = (size_t)status.st_size;
    void *bytes = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    int failure = errno;
    close(descriptor);
    errno = failure;
    if (bytes == MAP_FAILED)
        return NULL;
    arena_adopt_mapping(arena, bytes, *size);
    return bytes;
}

char *file_link_target(struct arena *arena, const char *path)
{
    char target[PATH_MAX];
    journal_note(QUESTION_LINK, path);
    ssize_t length = readlink(path, target, sizeof(target));
    return length > 0 && length < (ssize_t)sizeof(target) ? text_slice(arena, target, (size_t)length) : NULL;
}

char *file_real_path(struct arena *arena, const char *path)
{
    char real[PATH_MAX];
    journal_note(QUESTION_REAL_PATH, path);
    return path && realpath(path, real) ? text_copy(arena, real) : NULL;
}

char *file_find_program(struct arena *arena, const char *name, const char *search_path)
{
    strings folders = text_split(arena, search_path ? search_path : "/bin:/usr/bin", ":");
    EACH (folder, folders) {
        char *path = path_join(arena, text_or(*folder, "."), name);
        if (file_is_program(path))
            return path;
    }
    return NULL;
}

strings folder_list(struct arena *arena, const char *path)
{
    strings names = {0};
    journal_note(QUESTION_LISTING, path);
    DIR *folder = opendir(path);
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!text_is(entry->d_name, ".") && !text_is(entry->d_name, ".."))
            PUSH(arena, names, text_copy(arena, entry->d_name));
    closedir(folder);
    strings_sort(names);
    return names;
}
