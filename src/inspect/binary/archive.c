/* Zip archives, through minizip. */
#include "inspect/binary/archive.h"

#include "base/file.h"
#include "base/limit.h"
#include "base/units.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unzip.h>

#define MOST_MEMBERS 1000000
#define MOST_UNPACKED ((uint64_t)8 << 30)
/* Libraries shrink to a tenth at best. A member that is large and shrank far more is there to fill the memory. */
#define BOMB_SIZE ((uint64_t)32 << 20)
#define BOMB_RATIO 100
#define END_RECORD "PK\5\6"
#define END_RECORD_SIZE 22
#define MEMFD_CLOEXEC 1U

struct member {
    unz64_file_pos position;
    uint64_t size;
};

static void add_member(struct arena *arena, struct archive *archive, unzFile zip, const char *name, uint64_t size)
{
    struct member *member = NEW(arena, struct member);
    member->size = size;
    unzGetFilePos64(zip, &member->position);
    PUSH(arena, archive->names, name);
    map_set(arena, &archive->members, name, member);
    for (const char *folder = name; strchr(folder, '/') && !text_is(folder, "/");) {
        folder = path_folder(arena, folder);
        if (map_get(&archive->folders, folder))
            break;
        map_set(arena, &archive->folders, folder, folder);
    }
}

static const char *read_directory(struct arena *arena, struct archive *archive, unzFile zip)
{
    unz_global_info64 whole;
    if (unzGetGlobalInfo64(zip, &whole) != UNZ_OK || whole.number_entry > MOST_MEMBERS)
        return text_format(arena, "has more than %d members" THE_LIMIT, MOST_MEMBERS);
    uint64_t total = 0;
    for (uint64_t i = 0; i < whole.number_entry; i++) {
        char name[4096];
        unz_file_info64 info;
        if ((i ? unzGoToNextFile(zip) : unzGoToFirstFile(zip)) != UNZ_OK ||
            unzGetCurrentFileInfo64(zip, &info, name, sizeof(name), NULL, 0, NULL, 0) != UNZ_OK ||
            info.size_filename >= sizeof(name))
            return "has a damaged table of contents";
        bool is_library = text_has(name, ".so");
        if (is_library && info.uncompressed_size > BOMB_SIZE &&
            info.uncompressed_size / BOMB_RATIO > info.compressed_size)
            return text_format(arena, "looks like a zip bomb: %s would grow from %s to %s", name,
                               size_text(arena, (int64_t)info.compressed_size),
                               size_text(arena, (int64_t)(info.uncompressed_size & INT64_MAX)));
        if (__builtin_add_overflow(total, info.uncompressed_size, &total))
            total = UINT64_MAX;
        if (!text_ends(name, "/"))
            add_member(arena, archive, zip, text_copy(arena, name), info.uncompressed_size);
    }
    if (total > 8 * BOMB_SIZE && total / BOMB_RATIO > (uint64_t)file_size(archive->path))
        return text_format(arena, "looks like a zip bomb: it would grow to %s",
                           size_text(arena, (int64_t)(total & INT64_MAX)));
    return NULL;
}

/* minizip takes the missing bytes of the archive's last record for zeros. */
static bool is_whole_file(const char *path)
{
    struct stat status;
    char end[END_RECORD_SIZE - 1];
    int descriptor = file_open(path, &status);
    if (descriptor < 0)
        return false;
    bool whole = pread(descriptor, end, sizeof(end), status.st_size - (off_t)sizeof(end)) == sizeof(end) &&
                 !memmem(end, sizeof(end), END_RECORD, strlen(END_RECORD));
    close(descriptor);
    return whole;
}

struct archive *archive_open(struct arena *arena, const char *path)
{
    struct archive *archive = NEW(arena, struct archive);
    archive->path = path;
    unzFile zip = is_whole_file(path) ? unzOpen64(path) : NULL;
    if (!zip) {
        archive->trouble = access(path, R_OK) == 0 ? "is cut short, or is not a zip archive"
                                                   : text_format(arena, "cannot be read: %s", strerror(errno));
        return archive;
    }
    archive->trouble = read_directory(arena, archive, zip);
    unzClose(zip);
    return archive;
}

int64_t archive_size(const struct archive *archive, const char *name)
{
    const struct member *member = map_get(&archive->members, name);
    return member ? (int64_t)(member->size & INT64_MAX) : -1;
}

/* Returns an errno, or 0. */
static int write_all(int descriptor, const char *bytes, size_t length)
{
    for (ssize_t written; length; bytes += written, length -= (size_t)written)
        if ((written = write(descriptor, bytes, length)) < 0)
            return errno;
    return 0;
}

/* Unpacks into `bytes`, or where that is NULL into the descriptor. */
static bool unpack(struct arena *arena, struct archive *archive, const char *name, char *bytes, int descriptor)
{
    const struct member *member = map_get(&archive->members, name);
    if (member->size > MOST_UNPACKED || (archive->unpacked += member->size) > MOST_UNPACKED) {
        archive->trouble =
            text_format(arena, "holds more than %s of libraries" THE_LIMIT, size_text(arena, MOST_UNPACKED));
        return false;
    }
    unzFile zip = unzOpen64(archive->path);
    bool whole = zip && unzGoToFilePos64(zip, &member->position) == UNZ_OK && unzOpenCurrentFile(zip) == UNZ_OK;
    char block[65536];
    int failure = 0;
    for (uint64_t done = 0; whole && done < member->size;) {
        int got = unzReadCurrentFile(zip, block, sizeof(block));
        whole = got > 0 && (uint64_t)got <= member->size - done;
        if (whole && bytes)
            memcpy(bytes + done, block, (size_t)got);
        else if (whole)
            whole = !(failure = write_all(descriptor, block, (size_t)got));
        done += whole ? (uint64_t)got : 0;
    }
    /* Closing compares the checksum. */
    whole = whole && unzCloseCurrentFile(zip) == UNZ_OK;
    if (zip)
        unzClose(zip);
    if (failure)
        archive->trouble = text_format(arena, "cannot be unpacked: %s", strerror(failure));
    else if (!whole)
        archive->trouble = text_format(arena, "is damaged: %s cannot be unpacked", name);
    return whole;
}

int archive_unpack(struct arena *arena, struct archive *archive, const char *name)
{
    if (archive->trouble || archive_size(archive, name) < 0)
        return -1;
    int descriptor = (int)syscall(SYS_memfd_create, "berth-member", MEMFD_CLOEXEC);
    if (descriptor < 0) { /* before Linux 3.17 */
        char path[] = "/tmp/berth-XXXXXX";
        if ((descriptor = mkstemp(path)) >= 0)
            unlink(path);
    }
    if (descriptor < 0)
        archive->trouble = text_format(arena, "cannot be unpacked: %s", strerror(errno));
    else if (unpack(arena, archive, name, NULL, descriptor))
        return descriptor;
    else
        close(descriptor);
    return -1;
}

char *archive_read(struct arena *arena, struct archive *archive, const char *name)
{
    int64_t size = archive_size(archive, name);
    if (archive->trouble || size < 0 || (uint64_t)size > FILE_TEXT_LIMIT)
        return NULL;
    char *bytes = arena_alloc(arena, (size_t)size + 1, 1);
    return unpack(arena, archive, name, bytes, -1) ? bytes : NULL;
}
