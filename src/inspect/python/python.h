/* A Python interpreter and what is installed for it, read from files alone.
 *
 * distribution  what pip installed: one dist-info folder, and the native files that its RECORD lists
 * package       what is checked as one: a framework with all its distributions, or any other distribution or folder
 * module        an extension module, or another library that a package's own code loads by path
 */
#ifndef BERTH_INSPECT_PYTHON_PYTHON_H
#define BERTH_INSPECT_PYTHON_PYTHON_H

#include "inspect/loader/process.h"
#include "inspect/python/own_environment.h"

struct target;

struct recorded_file {
    const char *path;
    int64_t size;     /* as recorded; -1 where it is not */
    const char *hash; /* may be "" */
    const struct distribution *owner;
    struct recorded_file *rival; /* the next record of the same path, in a ring */
    int64_t size_on_disk;        /* -1 where it is missing */
};

struct distribution {
    const char *name; /* lower case, with underscores */
    const char *version, *folder, *site;
    strings tops; /* the names that it can be imported by */
    LIST(struct recorded_file *) files;
    bool by_pip; /* others, such as conda, change files after recording them; read only where a size differs */
};

struct package {
    const char *name, *version;
    const struct framework *framework; /* NULL for any other package */
    const char *site;                  /* the folder on sys.path that it is in */
    strings sites;                     /* that, and the others that have distributions of a framework */
    const struct distribution *distribution;
    strings tops;
    strings files; /* every native file of its own */
    bool in_focus, from_conda;

    /* What a framework's files say of its build. */
    struct version cuda, cudnn;
    bool cudnn_is_guess, is_cpu_only;
    const char *build_evidence;
    strings cuda_variants; /* for bitsandbytes: the CUDA versions that it has a library for, as "124" */
};

struct python {
    const char *executable, *prefix, *base_prefix;
    struct version version;
    const char *abi_flags; /* "t" for a free-threaded build */
    bool is_conda, made_by_uv;
    struct own_environment own;
    const char *builtin_folder; /* lib-dynload */
    strings sites;              /* sys.path, without the standard library and the script's folder */
    variable_list editables;    /* import names, with the folders that a finder maps them to */

    LIST(struct distribution *) distributions;
    LIST(struct package *) packages;
    struct map libraries;    /* the first installed file of each name */
    struct map records;      /* struct recorded_file, by path */
    strings library_folders; /* those of NVIDIA's wheels and the like */

    strings scripts;           /* the job's own files, whose imports have been read */
    strings code;              /* their text, and what else the job is known to run */
    strings imported_packages; /* by the job's script, in its order */
    strings wanted_frameworks; /* that it imports, and that are neither installed nor beside it */
    bool has_focus;            /* only the packages in focus are checked, on top of what they need */
    bool is_wheel;
    strings requirements; /* of that wheel */
};

/* What an interpreter's command line says. */
struct python_flags {
    bool no_variables, no_user_site, no_site, no_script_folder;
    const char *script, *module, *code; /* one at most */
    strings arguments;                  /* that follow it */
};
struct python_flags python_flags_of(strings words);

bool is_python_name(const char *name);
/* Whether the library defines the entry point that its name calls for. */
bool is_python_module(struct arena *arena, const struct elf *elf, const char *name);
/* Whether this interpreter would import a file of this name. */
bool python_takes_module(const struct python *python, const char *name);

/* How the package's own __init__.py imports a module. */
enum module_import {
    IMPORT_UNSEEN,
    IMPORT_GUARDED, /* first in a `try`, in a file that raises nothing */
    IMPORT_AT_ONCE
};
enum module_import module_import(const struct scene *scene, const struct package *package, const char *module);
/* `home` is PYTHONHOME, or NULL. */
void python_note_defects(const struct scene *scene, struct target *target, const char *home);

/* Sets target->python for the interpreter at `path`, started with `words`. */
void python_describe(const struct scene *scene, struct target *target, const char *path, strings words,
                     environment variables);
void python_from_wheel(const struct scene *scene, struct target *target, const char *path);
void python_focus_on_file(const struct scene *scene, struct python *python, const char *path);
/* Notes the packages that this code imports. `folder` is where its own modules lie, or NULL. */
void python_note_imports(const struct scene *scene, struct python *python, const char *code, const char *folder);

/* Reads the distributions in `sites` and groups them into packages. */
void python_read_packages(const struct scene *scene, struct python *python);
/* Adds the module or package `name` in `folder`, if it has native files. */
void python_add_folder_package(const struct scene *scene, struct python *python, const char *folder, const char *name);
struct package *python_package(const struct python *python, const char *name);
const struct distribution *python_owner(const struct scene *scene, const struct python *python, const char *path);
/* The "Requires-Dist" lines of its METADATA. */
strings distribution_requirements(const struct scene *scene, const struct distribution *distribution);

/* The paths that fit a shell pattern in the first of the package's sites that has any. */
strings package_paths(const struct scene *scene, const struct package *package, const char *pattern);

/* Imports every package into the process, each as a component of its own. */
void python_load(struct process *process, const struct python *python, components *loaded);

#endif
