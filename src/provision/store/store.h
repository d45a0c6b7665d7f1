/* Where environments live, and how one takes another's place.
 *
 * A venv cannot be moved, so each is made in its final folder, a generation, and a link is switched to it last:
 *
 *     STORE/NAME -> .NAME.berth/3f9c01aa        STORE is berth/envs in the user's data folder
 *     STORE/.NAME.berth/{lock, 3f9c01aa, ...}
 *
 * With --prefix DIR, DIR is that link, its generations lie beside it, and STORE/NAME is a link to DIR.
 */
#ifndef BERTH_PROVISION_STORE_STORE_H
#define BERTH_PROVISION_STORE_STORE_H

#include "inspect/python/own_environment.h"

struct place {
    const char *name;
    const char *entry;       /* STORE/NAME */
    const char *link;        /* the path to show and to write into scripts: `entry`, or the prefix */
    const char *generations; /* the folder beside `link` */
    const char *current;     /* the real folder that `link` leads to now; NULL where there is no environment */
};
typedef LIST(struct place) place_list;

/* The name as it goes into a generation's path, which installers write into scripts without quoting it. */
const char *store_plain_name(struct arena *arena, const char *name);
/* Where an environment of that name is or would be. `prefix` may be NULL. Fails on a bad name. */
bool store_place(struct arena *arena, environment variables, const char *name, const char *prefix, struct place *place,
                 struct error *error);
/* The same, but it fails, naming one that is near, unless there is such an environment. */
bool store_find(struct arena *arena, environment variables, const char *name, struct place *place, struct error *error);
/* By name. One whose prefix has gone is listed, without `current`. */
place_list store_places(struct arena *arena, environment variables);

/* A change to one environment. Only one goes on at a time. */
struct draft {
    struct place place;
    const char *folder; /* the new generation: it does not exist yet, and its real path is this */
    int lock;
    strings kept; /* after the commit: where the user's own files of earlier generations now are */
};

/* Fails where berth did not make what stands at the place. It writes nothing. */
bool draft_check(struct arena *arena, const struct place *place, struct error *error);
/* A name for a new generation, as a dry run shows it. */
const char *draft_folder(struct arena *arena, const struct place *place);
/* Takes the lock or fails, and clears away what a killed change left. `draft->place` is read anew under the lock. */
bool draft_begin(struct arena *arena, const struct place *place, struct draft *draft, struct error *error);
/* Switches the link, and moves the user's own files over. The generation before stays until the next change, for the
 * jobs that run in it. */
bool draft_commit(struct arena *arena, struct draft *draft, struct error *error);
/* Deletes the new generation unless it was committed, and unlocks. */
void draft_end(struct arena *arena, struct draft *draft);

struct removal {
    strings removed;
    strings kept; /* where the user's own files now are */
};

/* Deletes the links and the generations, and moves the user's own files to LINK.kept. With `is_dry` it only lists. */
bool store_remove(struct arena *arena, const struct place *place, bool is_dry, struct removal *removal,
                  struct error *error);

#endif
