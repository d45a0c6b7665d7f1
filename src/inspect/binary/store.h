/* Every file that an analysis has looked at, so that a second analysis asks the file system nothing twice. An archive
 * can be mounted here, and is then read like a folder. */
#ifndef BERTH_INSPECT_BINARY_STORE_H
#define BERTH_INSPECT_BINARY_STORE_H

#include "inspect/binary/archive.h"
#include "inspect/binary/elf.h"

struct mount {
    const char *folder;
    struct archive *archive;
    const char *under; /* a real folder that shows through where the archive has no such file, or NULL */
};

/* Start from {.arena = arena}. */
struct store {
    struct arena *arena;
    struct map by_path, by_inode, folders, listings, texts;
    struct map loaders; /* what search.c has learnt of each dynamic loader */
    LIST(struct mount) mounts;
    LIST(int) descriptors;
};

/* Never NULL: see its `state`. Two paths to one file give the same object. */
struct elf *store_elf(struct store *store, const char *path);
bool store_has_folder(struct store *store, const char *path);
/* The size of a regular file, or -1. */
int64_t store_size(struct store *store, const char *path);
/* NULL where it cannot be read. */
const char *store_text(struct store *store, const char *path);
strings store_list(struct store *store, const char *folder);
/* The existing paths that fit a shell pattern under `folder`, sorted. The folder's own name is taken literally. */
strings store_match(struct store *store, const char *folder, const char *pattern);

/* The archive then appears as the folder "PATH!". */
const struct mount *store_mount(struct store *store, const char *path, const char *under);
bool store_is_in_archive(struct store *store, const char *path);
/* Closes the members that were unpacked. The arena frees the rest. */
void store_close_members(struct store *store);

#endif
