/* Writing, copying and deleting files and whole folders. No link is ever followed. */
#ifndef BERTH_PROVISION_STORE_TREE_H
#define BERTH_PROVISION_STORE_TREE_H

#include "base/file.h"

/* With its parents. It may exist. */
bool tree_make_folder(struct arena *arena, const char *path, struct error *error);
/* The file is whole and on the disk, or as it was. */
bool tree_write_file(struct arena *arena, const char *path, const char *text, mode_t mode, struct error *error);
/* Makes the link, or switches it in one step. */
bool tree_set_link(struct arena *arena, const char *path, const char *target, struct error *error);
/* It need not exist. Stops at another file system. */
bool tree_remove(const char *path, struct error *error);
/* Copies a file or a folder, by hard links where it can. What `to` already has stays. */
bool tree_clone(const char *from, const char *to, struct error *error);

#endif
