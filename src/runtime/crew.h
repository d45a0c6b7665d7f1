/* Threads that share the tasks of one caller at a time: a CPU device's operators, or a GPU's copies on the host. */
#ifndef BERTH_RUNTIME_CREW_H
#define BERTH_RUNTIME_CREW_H

#include <stddef.h>

struct crew;
typedef void (*crew_task)(void *user, size_t index, int thread);

/* Calls the task for each index below `count`, and returns when all are done. `thread` is below `threads`, and no two
 * calls at one time have the same. `*kept` starts as NULL, and is made when work is first shared. A task must not call
 * this. */
void crew_run(struct crew **kept, int threads, size_t count, crew_task task, void *user);
/* Ends the threads. Takes NULL. */
void crew_free(struct crew *crew);

#endif
