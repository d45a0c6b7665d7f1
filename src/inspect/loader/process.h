/* A model of one process under glibc's loader: what it would load, from where, and what would go wrong.
 *
 * library    one object in the process, or one request that nothing answered
 * component  a part of the job that works or fails as a whole: the driver, the program, a Python package
 * problem    one thing that the loader would complain of, with the other copies that might help
 * scene      all that an analysis depends on besides the files: the variables, the machine, a repair's links
 *
 * It follows RPATH and its inheritance, LD_LIBRARY_PATH, RUNPATH, the cache, the default folders, glibc-hwcaps,
 * preloads, $ORIGIN of the unresolved path, symbol versions, and symbols through each file's hash table.
 *
 * A Python job is one process that starts at the real interpreter. Each package is loaded into it, on top of the
 * framework that it needs, and taken out again. Where two find different files of one name, both orders are tried.
 */
#ifndef BERTH_INSPECT_LOADER_PROCESS_H
#define BERTH_INSPECT_LOADER_PROCESS_H

#include "base/environment.h"
#include "inspect/binary/store.h"
#include "inspect/binary/symbols.h"
#include "inspect/python/private_glibc.h"

struct link {
    const char *name, *target;
};
typedef LIST(struct link) links;

struct scene {
    struct arena *arena;
    struct store *store;
    const struct machine *machine;
    environment variables;
    /* A repair's folder need not exist: the model sees these links in it. */
    const char *link_folder;
    links links;
    /* For a process that already runs: the path of the file that answers to each name. It loads the links by path. */
    const struct map *resident;
};

enum route {
    ROUTE_PATH, /* asked for by its path */
    ROUTE_PRELOAD,
    ROUTE_RPATH,
    ROUTE_LIBRARY_PATH,
    ROUTE_RUNPATH,
    ROUTE_CACHE,
    ROUTE_DEFAULT,
    ROUTE_ELSEWHERE, /* part of the driver of the machine that is being planned for */
};

struct library {
    const char *name; /* as it was asked for */
    const char *path; /* as the loader would spell it; NULL where none is found */
    struct elf *elf;  /* NULL where none is found, and for ROUTE_ELSEWHERE */
    enum route route;
    const char *via;           /* the route in words: "RPATH of libtorch_cuda.so" */
    struct library *requester; /* NULL for the program, and for what a script opens by path */
    bool opened_later;         /* with dlopen, and not as another's dependency */
    bool is_resident;          /* the running process has it already */
    const struct component *component;
    LIST(struct library *) needs;
    const char *system_twin;     /* for a part of a foreign glibc: the file that the loader belongs with */
    strings sought;              /* where none is found: each place that was tried */
    strings hidden;              /* other files of its name, further along the search; see list_hidden_copies */
    const struct gpu_code *code; /* NULL where it has none, or is one of NVIDIA's */

    size_t place; /* in the process's `loaded`, for as long as it is there */
    const char *origin;
    bool is_global;
    unsigned visit;
};
typedef LIST(struct library *) libraries;

/* What is lost when a load fails. */
enum need {
    NEED_START,    /* the program does not start, or the package cannot be imported */
    NEED_GPU,      /* it runs, but without the GPU */
    NEED_ASKED,    /* the same, unless the job calls the package's own function to load its libraries */
    NEED_SOME,     /* some operations fail */
    NEED_OPTIONAL, /* nothing that a healthy installation would miss */
};

enum problem_kind {
    PROBLEM_MISSING,
    PROBLEM_UNLOADABLE, /* see the library's elf->trouble */
    PROBLEM_NOEXEC,
    PROBLEM_EXECUTABLE_STACK,
    PROBLEM_VERSION,  /* `library` lacks a symbol version that `user` needs */
    PROBLEM_OUTDATED, /* `library` loads, and its framework will refuse it as older than `version` */
    PROBLEM_SYMBOL,   /* nothing defines a symbol of `user`; `library` is the one that should, or NULL */
};

/* Another file that could stand in for a library. */
struct copy {
    const char *name, *path;
    const char *startup_file; /* that puts its folder on LD_LIBRARY_PATH, or NULL */
    links links;              /* itself, and all that it must find beside itself */
};

struct problem {
    enum problem_kind kind;
    enum need need;
    struct library *library, *user;
    const char *version;
    struct version found_version;
    bool is_minor;               /* of one module among several that work */
    LIST(struct symbol) symbols; /* the first few that are undefined */
    size_t symbol_count;
    bool at_first_call; /* the load succeeds, and a call to the symbol would end the process */

    /* Filled in by copies.c. */
    const struct copy *copy;                       /* one that would serve, or NULL */
    strings relatives;                             /* paths of other versions of the library */
    const char *passed_over, *passed_over_trouble; /* a file of the right name that the loader cannot use */
    const char *module;                            /* an environment module that seems to bring it */
};

enum component_kind {
    COMPONENT_DRIVER,
    COMPONENT_PROGRAM,
    COMPONENT_PACKAGE
};

struct component {
    enum component_kind kind;
    const char *name;
    libraries libraries; /* that it brought into the process, in order, with those that were not found */
    LIST(struct problem) problems;
    struct library *libcuda;          /* the driver, as it would find it; NULL where it asks for none */
    const struct driver_file *driver; /* what that file is */

    const struct package *package; /* for COMPONENT_PACKAGE */
    const struct component *base;  /* the framework that it was loaded on top of, or NULL */
    const char *imported_after;    /* where this is a second try of it, after that package */
    bool is_importable;
};
typedef LIST(struct component *) components;

/* For one component, found or not. PyTorch with CUDA has about a hundred. */
#define MOST_LIBRARIES 8192

struct process {
    const struct scene *scene;
    const struct system_loader *system;
    const struct private_glibc *glibc; /* or NULL */
    struct library *program;           /* NULL for a process that stands for any program */
    libraries loaded;                  /* in load order */
    struct map by_name, by_file;       /* these may lead to a library that has been unloaded since */
    struct component *component;       /* that is being loaded: new libraries and problems go to it */
    /* Patterns for what the host of a plug-in brings, where that host is not modelled. */
    const char *assumed_symbols, *assumed_libraries;
    bool secure; /* setuid: the variables are ignored */
    bool executable_stack;
    unsigned visit;
};

enum {
    OPEN_GLOBAL = 1,
    OPEN_LAZY = 2
};

struct component *component_new(struct arena *arena, enum component_kind kind, const char *name);
/* Starts the program at `path`. NULL starts one that needs only the C library and has no search path of its own. */
struct process *process_start(const struct scene *scene, struct component *component, const char *path);
/* The same through the loader of a private glibc, where that is not NULL. */
struct process *process_start_under(const struct scene *scene, struct component *component, const char *path,
                                    const struct private_glibc *glibc);
/* dlopen, called from `caller`, which may be NULL. Never NULL: see the result's `path`, and the component's problems.
 */
struct library *process_open(struct process *process, struct library *caller, const char *name, int flags,
                             enum need need);
/* The loaded library that answers to this name, or NULL. */
struct library *process_find(const struct process *process, const char *name);

/* A point to go back to, as when a dlopen fails or another package is tried alone. */
struct mark {
    size_t loaded, libraries, problems;
};
struct mark process_mark(const struct process *process);
/* Unloads what came after the mark. With `forget`, the component loses its record of that too. */
void process_rewind(struct process *process, struct mark mark, bool forget);
/* Whether a load since the mark would have failed. */
bool process_failed_since(const struct process *process, struct mark mark);

#endif
