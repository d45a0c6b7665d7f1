/* libarchive reads tar and xz. gzip goes through zlib first, since libarchive does not check its sum. */
#include "provision/site/tarball.h"

#include "base/file.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#define BLOCK_SIZE (256 << 10)

struct tarball {
    struct arena *arena;
    const char *path;
    gzFile file;
    struct archive *reader;
    bool has_failed; /* to unzip */
    char input[BLOCK_SIZE], output[BLOCK_SIZE];
};

static la_ssize_t read_block(struct archive *reader, void *data, const void **block)
{
    struct tarball *tarball = data;
    int length = gzread(tarball->file, tarball->input, BLOCK_SIZE), status = Z_OK;
    gzerror(tarball->file, &status);
    *block = tarball->input;
    if (status == Z_OK)
        return length;
    tarball->has_failed = true;
    archive_set_error(reader, EIO, "%s", status == Z_ERRNO ? strerror(errno) : "bad gzip data");
    return -1;
}

static bool report_damage(const struct tarball *tarball, struct error *error)
{
    return fail(error, "%s is damaged or cut short (%s); download it again", tarball->path,
                text_or(archive_error_string(tarball->reader), "no more is known"));
}

struct tarball *tarball_open(struct arena *arena, const char *path, struct error *error)
{
    struct stat status;
    int descriptor = file_open(path, &status);
    if (descriptor < 0) {
        fail(error, "cannot read %s: %m", path);
        return NULL;
    }
    struct tarball *tarball = NEW(arena, struct tarball);
    tarball->arena = arena;
    tarball->path = path;
    tarball->file = gzdopen(descriptor, "rb");
    tarball->reader = tarball->file ? archive_read_new() : NULL;
    if (!tarball->reader) {
        tarball->file ? gzclose(tarball->file) : close(descriptor);
        fail(error, "cannot read %s: out of memory", path);
        return NULL;
    }
    archive_read_support_filter_xz(tarball->reader);
    archive_read_support_format_tar(tarball->reader);
    /* It then reads on past tar's own end mark, to where the sum is. */
    archive_read_set_format_option(tarball->reader, "tar", "read_concatenated_archives", "1");
    if (archive_read_open(tarball->reader, tarball, NULL, read_block, NULL) == ARCHIVE_OK)
        return tarball;
    if (text_starts(archive_error_string(tarball->reader), "Unrecognized") && !tarball->has_failed)
        fail(error, "%s is not a .tgz or .tar.xz archive; a download without logging in gives a web page", path);
    else
        report_damage(tarball, error);
    tarball_close(tarball);
    return NULL;
}

bool tarball_next(struct tarball *tarball, struct member *member, struct error *error)
{
    struct archive_entry *entry = NULL;
    int status = archive_read_next_header(tarball->reader, &entry);
    *member = (struct member){0};
    if (tarball->has_failed || (status != ARCHIVE_EOF && status != ARCHIVE_OK && status != ARCHIVE_WARN))
        return report_damage(tarball, error);
    if (status == ARCHIVE_EOF)
        return true;
    const char *link = text_or(archive_entry_symlink(entry), archive_entry_hardlink(entry));
    member->name = text_copy(tarball->arena, text_or(archive_entry_pathname(entry), ""));
    member->link = link ? text_copy(tarball->arena, link) : NULL;
    member->is_file = !link && archive_entry_filetype(entry) == AE_IFREG;
    return true;
}

bool tarball_save(struct tarball *tarball, const char *path, struct error *error)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return fail(error, "cannot write %s: %m", path);
    la_ssize_t length = 0;
    bool written = true;
    while (written && (length = archive_read_data(tarball->reader, tarball->output, BLOCK_SIZE)) > 0)
        written = fwrite(tarball->output, 1, (size_t)length, file) == (size_t)length;
    if (fclose(file) != 0 || !written)
        return fail(error, "cannot write %s: %m", path);
    return length == 0 || report_damage(tarball, error);
}

void tarball_close(struct tarball *tarball)
{
    archive_read_free(tarball->reader);
    gzclose(tarball->file);
}
