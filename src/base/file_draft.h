/* Writes a file whole or not at all: into a draft beside it, which then takes its place.
 *
 * A draft is named .berth-draft-N, and its writer holds a lock on it. So the next writer in that folder can tell one
 * that a killed process left, and deletes it. Each function sets errno on failure. None needs an arena.
 */
#ifndef BERTH_BASE_FILE_DRAFT_H
#define BERTH_BASE_FILE_DRAFT_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct file_draft {
    FILE *file;
    const char *place; /* the caller's text */
    char path[PATH_MAX];
};

/* `place` is replaced even where it is a link. The umask applies to `mode`. */
bool file_draft_begin(struct file_draft *draft, const char *place, mode_t mode);
/* Ends the draft, whether it succeeds or not. With `is_durable` the content is on the disk before it has the name. */
bool file_draft_commit(struct file_draft *draft, bool is_durable);
/* Leaves errno as it was. */
void file_draft_discard(struct file_draft *draft);
/* Deletes what killed writers left beside `place`. */
void file_drafts_clear(const char *place);

enum hold {
    HOLD_TAKEN,
    HOLD_REFUSED,     /* another process has it, or the path now names something else */
    HOLD_UNSUPPORTED, /* the file system has no locks */
};
/* Locks the open file or folder, which `path` named, until it is closed. It never waits. */
enum hold file_hold(int descriptor, const char *path);
/* Whether whoever made this, and took hold of it, has gone. If so, the caller now holds it. */
bool file_hold_abandoned(int descriptor, const char *path);

#endif
