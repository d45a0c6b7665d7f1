/* Reads a tar file, plain or in gzip or xz, one member at a time. It writes no file, and checks every sum. */
#ifndef BERTH_PROVISION_SITE_TARBALL_H
#define BERTH_PROVISION_SITE_TARBALL_H

#include "base/text.h"

struct tarball;

struct member {
    const char *name;
    const char *link; /* the target of a symbolic or hard link, or NULL */
    bool is_file;
};

/* NULL on failure. */
struct tarball *tarball_open(struct arena *arena, const char *path, struct error *error);
/* At the end, the member's name is NULL. Only then is the archive known to be whole. */
bool tarball_next(struct tarball *tarball, struct member *member, struct error *error);
/* Copies the current member to a new file, and follows no link at `path`. */
bool tarball_save(struct tarball *tarball, const char *path, struct error *error);
void tarball_close(struct tarball *tarball);

#endif
