/* Where glibc's loader looks for a library, and in which order. */
#ifndef BERTH_INSPECT_LOADER_SEARCH_H
#define BERTH_INSPECT_LOADER_SEARCH_H

#include "inspect/binary/loader_cache.h"
#include "inspect/loader/process.h"

/* What is built into a dynamic loader. It is read from the loader's own file, so Nix's or a private one works too. */
struct system_loader {
    const char *path;
    struct elf *elf;
    strings folders;    /* the default ones */
    strings subfolders; /* tried within each folder before the folder itself */
    strings levels;     /* of glibc-hwcaps, best first */
    const char *cache_path;
    struct loader_cache cache;
    struct version glibc;
};

/* NULL is the system's usual loader. */
const struct system_loader *system_loader(struct store *store, const char *path);

struct place {
    const char *folder; /* NULL for the cache */
    enum route route;
    const char *via;
    const void *list; /* the same for the entries of one search path */
};
typedef LIST(struct place) place_list;

/* Every place that a request from `requester`, which may be NULL, would try. */
place_list search_places(const struct process *process, const struct library *requester);
/* Sets the library's path, elf, route and via, or else `sought`. */
void search_library(const struct process *process, struct library *library);
/* Sets the `hidden` of a library that was found. */
void search_hidden_copies(const struct process *process, struct library *library);
/* The folders of an RPATH or RUNPATH, with $ORIGIN and $LIB filled in. */
strings search_folders(const struct process *process, const char *list, const char *separators, const char *origin);
/* What a running process has under this name, or will load for a repair, before any import; or NULL. */
const char *scene_loaded_first(const struct scene *scene, const char *name);
/* The file behind a path, through the repair's links. */
const char *scene_resolve(const struct scene *scene, const char *path);

#endif
