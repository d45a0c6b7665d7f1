/* What /proc tells of other processes. */
#ifndef BERTH_INSPECT_MACHINE_PROCESSES_H
#define BERTH_INSPECT_MACHINE_PROCESSES_H

#include "base/text.h"

#include <sys/types.h>

/* These two return NULL where there is no such process here. The command has its secrets hidden. */
const char *process_command(struct arena *arena, int pid);
const char *process_user(struct arena *arena, int pid);
/* Its "cmdline" or "environ", whole. Empty where that cannot be read. */
strings process_vector(struct arena *arena, int pid, const char *name);
/* False for one in another container, where the same path names another file. */
bool process_shares_files(struct arena *arena, int pid);
/* The number, where the user has no name. */
const char *user_name(struct arena *arena, uid_t user);
/* False where the process with this number plainly has not loaded the driver: in a container, the driver's numbers
 * are the host's, and may name an unrelated process. */
bool process_may_use_gpu(struct arena *arena, int pid);
struct lineage {
    int parent;
    uid_t user;
    char state;       /* the kernel's letter */
    const char *name; /* as `ps` shows it */
};
/* Fails where there is no such process here, or it is hidden. */
bool process_lineage(struct arena *arena, int pid, struct lineage *lineage);
bool process_lives(int pid);
bool process_descends_from(struct arena *arena, int pid, int ancestor);

#endif
