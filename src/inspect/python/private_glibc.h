/* The script that stands for an interpreter, and starts it under another glibc's own loader. It is written and read
 * here, so that the two cannot part. */
#ifndef BERTH_INSPECT_PYTHON_PRIVATE_GLIBC_H
#define BERTH_INSPECT_PYTHON_PRIVATE_GLIBC_H

#include "compat/version.h"

struct private_glibc {
    const char *loader, *program;
    const char *folder;         /* searched before LD_LIBRARY_PATH */
    const char *system_folders; /* searched after it, with colons between; "" where the loader finds them by itself */
    struct version version;
};

const char *private_glibc_script(struct arena *arena, const struct private_glibc *glibc);
/* NULL unless the file at `path`, which starts with `head`, is such a script. */
const struct private_glibc *private_glibc_of_script(struct arena *arena, const char *path, const char *head);
/* The release of the glibc whose libraries are in `folder`, or unknown. */
struct version glibc_release(struct arena *arena, const char *folder);

#endif
