/* Paths as text. Nothing here touches a file. */
#ifndef BERTH_BASE_PATH_H
#define BERTH_BASE_PATH_H

#include "base/text.h"

/* An absolute `name` stands alone. */
char *path_join(struct arena *arena, const char *folder, const char *name);
char *path_folder(struct arena *arena, const char *path);
const char *path_name(const char *path);
/* Relative to the working folder, with links left as they are. */
char *path_absolute(struct arena *arena, const char *path);
/* Without ".", ".." and doubled slashes. That is the same file only where no folder before a ".." is a link. */
char *path_tidy(struct arena *arena, const char *path);
/* What the loader would split or expand in this path on LD_LIBRARY_PATH, such as "a colon"; or NULL. */
const char *path_loader_obstacle(const char *path);
/* What follows `folder` and its slash, or NULL where the path is not inside it. */
const char *path_inside(const char *path, const char *folder);

#endif
