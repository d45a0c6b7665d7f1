/* Reads who uses some cards, again and again. Starting NVML costs many times what a reading does, so a child keeps it
 * open. The child starts with the first question. */
#ifndef BERTH_INSPECT_MACHINE_WATCH_H
#define BERTH_INSPECT_MACHINE_WATCH_H

#include "inspect/machine/devices.h"

struct watch;

/* Keeps a copy of what it needs of `machine`, in `arena`. `files` load NVML. `links` also asks how the cards are
 * joined. */
struct watch *watch_new(struct arena *arena, const struct machine *machine, devices watched, strings files, bool links);
/* The watched cards as they were when it was made. Of the rest of the machine it has only the container and the node.
 */
const struct machine *watch_first_view(const struct watch *watch);
/* Leaves out all cards but these of the first view, and their links. Not while it has a child. */
void watch_narrow(struct watch *watch, devices kept);

/* Does not block. */
void watch_ask(struct watch *watch);
/* Waits up to `seconds` for the answer to that, and returns a view like the first, made in `arena`. NULL where there is
 * none yet, the child has died or a card is lost. Where NVML never answered, it is always the first view. */
const struct machine *watch_answer(struct watch *watch, struct arena *arena, double seconds);
/* Ends the child. A later question starts another. */
void watch_stop(struct watch *watch);

/* Between two cards of a view: 0 over NVLink, and more the longer the way over PCIe. All are alike before an answer. */
int watch_distance(const struct watch *watch, const struct gpu *one, const struct gpu *other);

#endif
