/* Questions to the file system. None of them blocks on a pipe or a device, and each goes into the journal. */
#ifndef BERTH_BASE_FILE_H
#define BERTH_BASE_FILE_H

#include "base/encoding.h"
#include "base/path.h"

#include <sys/stat.h>

/* Text files larger than this are refused with EFBIG. */
#define FILE_TEXT_LIMIT ((size_t)64 << 20)

bool file_status(const char *path, struct stat *status);
bool file_exists(const char *path);
bool file_is_folder(const char *path);
bool file_is_regular(const char *path);
bool file_is_program(const char *path);
bool file_is_same(const char *path, const char *other);
/* The size, or -1. */
int64_t file_size(const char *path);
bool file_on_noexec_mount(const char *path);

/* Opens a regular file for reading. Returns -1 and sets errno: EISDIR for a folder, EINVAL for anything else odd. */
int file_open(const char *path, struct stat *status);
/* The whole file with a NUL after it, or NULL with errno set. `length` may be NULL. */
char *file_read(struct arena *arena, const char *path, size_t *length);
/* At most the first `limit` bytes. */
char *file_read_start(struct arena *arena, const char *path, size_t limit, size_t *length);
/* A one-value file such as those in /sys, without the white space around the value. */
char *file_read_value(struct arena *arena, const char *path);
/* A file that a person wrote, as UTF-8 with plain line ends, whether it has a byte-order mark or CRLF, or is UTF-16 or
 * Latin-1. Fails on a binary file. */
char *file_read_text(struct arena *arena, const char *path, struct error *error);
/* Maps the file read-only for the life of the arena. NULL with errno set on failure, and for an empty file. */
const unsigned char *file_map(struct arena *arena, const char *path, size_t *size);

/* These return NULL on failure. */
char *file_link_target(struct arena *arena, const char *path);
char *file_real_path(struct arena *arena, const char *path);
/* The first executable `name` in a PATH-like list. */
char *file_find_program(struct arena *arena, const char *name, const char *search_path);

/* The names in a folder, sorted, without "." and "..". */
strings folder_list(struct arena *arena, const char *path);

#endif
