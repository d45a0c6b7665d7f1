/* Lists the folders where toolkits, modules and environments put libraries. It never walks a tree. */
#include "inspect/program/nearby.h"

#include "base/file.h"
#include "base/platform.h"
#include "inspect/loader/configuration.h"
#include "inspect/program/startup.h"

static const char *const roots_in_variables[] = {"CONDA_PREFIX", "VIRTUAL_ENV", "CUDA_HOME",  "CUDA_PATH",
                                                 "CUDA_ROOT",    "CUDNN_PATH",  "CUDNN_HOME", "CUDNN_ROOT",
                                                 "EBROOTCUDA",   "EBROOTCUDNN"};
/* Under "/". */
static const char *const usual_roots[] = {"usr/local/cuda*",
                                          "usr/local",
                                          "usr/lib/cuda",
                                          "opt/cuda*",
                                          "opt/cudnn*",
                                          "opt/nvidia/hpc_sdk/*/*/cuda/*",
                                          "opt/nvidia/hpc_sdk/*/*/math_libs/*",
                                          "opt/rh/*/root/usr",
                                          "opt/gcc*",
                                          "opt/*conda*",
                                          "opt/miniforge*"};
static const char *const in_home[] = {"cuda*", "cudnn*", ".local", "miniconda*", "miniforge*", "anaconda*"};
static const char *const under_root[] = {"lib64",
                                         "lib",
                                         ("targets/" PROCESSOR "-linux/lib"),
#if defined(__aarch64__)
                                         "targets/sbsa-linux/lib", /* for servers; the other is Jetson's */
#endif
                                         "extras/CUPTI/lib64",
                                         "nvvm/lib64",
                                         "lib/python3*/site-packages/nvidia/*/lib"};

struct listing {
    const struct scene *scene;
    const struct target *target;
    struct nearby found;
    struct map seen;
};

static void add_folder(struct listing *listing, const char *folder)
{
    if (!map_get(&listing->seen, folder) && store_has_folder(listing->scene->store, folder) &&
        !text_matches(folder, "*/stubs */stubs/"))
        PUSH(listing->scene->arena, listing->found.folders, folder);
    map_set(listing->scene->arena, &listing->seen, folder, folder);
}

static void add_roots(struct listing *listing, const char *parent, const char *pattern)
{
    strings roots = text_starts(parent, "/") ? store_match(listing->scene->store, parent, pattern) : (strings){0};
    for (size_t newest = roots.count; newest--;) {
        for (size_t i = 0; i < COUNT(under_root); i++) {
            strings folders = store_match(listing->scene->store, roots.items[newest], under_root[i]);
            EACH (folder, folders)
                add_folder(listing, *folder);
        }
    }
}

static void add_beside_program(struct listing *listing, const char *program)
{
    struct arena *arena = listing->scene->arena;
    const char *folder = program ? path_folder(arena, path_absolute(arena, program)) : NULL;
    if (folder && !text_matches(folder, "/bin /usr/bin /sbin /usr/sbin")) {
        add_folder(listing, folder);
        add_roots(listing, folder, "");
        add_roots(listing, path_folder(arena, folder), "");
    }
}

static void list_folders(struct listing *listing)
{
    struct arena *arena = listing->scene->arena;
    environment variables = listing->scene->variables;
    const struct python *python = listing->target->python;
    if (python)
        EACH (folder, python->library_folders)
            add_folder(listing, *folder);
    add_roots(listing, listing->target->prefix, "");
    add_beside_program(listing, file_real_path(arena, listing->target->path));
    listing->found.from_startup = startup_library_folders(listing->scene);
    EACH (folder, listing->found.from_startup)
        add_folder(listing, folder->name);
    for (size_t i = 0; i < COUNT(roots_in_variables); i++)
        add_roots(listing, environment_get(variables, roots_in_variables[i]), "");
    add_beside_program(listing,
                       file_real_path(arena, file_find_program(arena, "nvcc", environment_get(variables, "PATH"))));
    strings linked_from = text_words(arena, environment_get(variables, "LIBRARY_PATH"), ":");
    strings_append(arena, &linked_from, configured_folders(listing->scene->store));
    EACH (folder, linked_from)
        add_folder(listing, *folder);
    for (size_t i = 0; i < COUNT(usual_roots); i++)
        add_roots(listing, "/", usual_roots[i]);
    for (size_t i = 0; i < COUNT(in_home); i++)
        add_roots(listing, environment_get(variables, "HOME"), in_home[i]);
}

struct nearby nearby_of(const struct scene *scene, const struct target *target)
{
    struct listing listing = {scene, target};
    list_folders(&listing);
    return listing.found;
}
