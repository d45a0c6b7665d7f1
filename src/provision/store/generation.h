/* Tells what berth made in a generation from what the user put there, and deletes only the first. */
#ifndef BERTH_PROVISION_STORE_GENERATION_H
#define BERTH_PROVISION_STORE_GENERATION_H

#include "inspect/python/own_environment.h"

#define GENERATION "[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]"

/* The names at the top of a generation that are the user's. */
strings generation_users_entries(struct arena *arena, const char *folder);
/* Moves those into `destination`, and adds to `kept` where each now is: one that cannot be moved stays. Nothing is
 * replaced. With `leaves_links`, `destination` is another generation, and the old paths go on working. Returns false,
 * with errno, where one stayed for lack of room. */
bool generation_hand_over(struct arena *arena, const char *folder, const char *destination, bool leaves_links,
                          strings *kept);
/* The folder stays where it holds something of the user's. */
bool generation_remove(struct arena *arena, const char *folder, struct error *error);

#endif
