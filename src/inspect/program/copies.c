/* Finds other copies and other versions of the libraries at fault. */
#include "inspect/program/copies.h"

#include "base/file.h"
#include "compat/libraries.h"
#include "inspect/loader/search.h"
#include "inspect/program/loading.h"
#include "inspect/program/nearby.h"

#define MOST_SEARCHES 64 /* in one component: past that it is broken through and through */
#define MOST_RELATIVES 6
#define MOST_LINKS 256

struct finder {
    const struct process *process;
    const struct scene *scene;
    const struct target *target;
    struct nearby nearby; /* listed only once a library is sought */
    bool has_listed;
};

/* Where the loader looked, or would have gone on to look; then everywhere else. */
static strings folders_for(struct finder *finder, const struct library *library)
{
    struct arena *arena = finder->scene->arena;
    if (!finder->has_listed)
        finder->nearby = nearby_of(finder->scene, finder->target);
    finder->has_listed = true;
    strings folders = {0};
    place_list tried = search_places(finder->process, library->requester);
    EACH (place, tried) {
        const char *cached =
            loader_cache_find(&finder->process->system->cache, library->name, finder->process->system->levels);
        const char *folder = place->folder ? place->folder : cached ? path_folder(arena, cached) : NULL;
        if (folder && store_has_folder(finder->scene->store, folder) && !text_is(folder, finder->scene->link_folder))
            PUSH(arena, folders, folder);
    }
    strings_append(arena, &folders, finder->nearby.folders);
    return folders;
}

struct version cudnn_version(const struct scene *scene, const struct python *python, const char *path)
{
    struct arena *arena = scene->arena;
    const char *real = text_or(file_real_path(arena, scene_resolve(scene, path)), path);
    if (library_version(path_name(real)).count >= 2)
        return library_version(path_name(real));
    const char *header =
        store_text(scene->store, path_join(arena, path_folder(arena, real), "../include/cudnn_version.h"));
    if (text_has(header, "#define CUDNN_MINOR "))
        return VERSION(version_parse(text_after(header, "#define CUDNN_MAJOR ")).part[0],
                       version_parse(text_after(header, "#define CUDNN_MINOR ")).part[0]);
    const struct distribution *owner = python ? python_owner(scene, python, real) : NULL;
    return version_parse(owner && text_has(owner->name, "cudnn") ? owner->version : NULL);
}

static bool serves(const struct finder *finder, const struct problem *problem, const struct library *library,
                   const char *path)
{
    const struct elf *elf = store_elf(finder->scene->store, path);
    if (elf->state != ELF_SOUND || elf == library->elf || !elf->is_dynamic || elf->on_noexec_mount ||
        store_is_in_archive(finder->scene->store, path))
        return false;
    /* One version never goes under another's name. A bare name has no version. */
    bool bare = text_ends(library->name, ".so") && text_starts(elf->soname, library->name);
    if (elf->soname ? !text_is(elf->soname, library->name) && !bare : !text_is(path_name(path), library->name))
        return false;
    if (problem->kind == PROBLEM_VERSION)
        return elf_defines_version(elf, problem->version);
    if (problem->kind == PROBLEM_OUTDATED) {
        struct version version = cudnn_version(finder->scene, finder->target->python, path);
        return version.count && !version_below(version, version_parse(problem->version));
    }
    return problem->kind != PROBLEM_SYMBOL || elf_find_symbol(elf, &problem->symbols.items[0]);
}

static bool has_link(links list, const char *name)
{
    EACH (link, list)
        if (text_is(link->name, name))
            return true;
    return false;
}

/* Through a link, $ORIGIN is the link's folder. So all that a library finds beside itself must be linked too. */
static void link_with_companions(const struct finder *finder, const char *name, const char *path, links *list)
{
    struct arena *arena = finder->scene->arena;
    const struct elf *elf = store_elf(finder->scene->store, path);
    if (elf->state != ELF_SOUND || has_link(*list, name) || list->count >= MOST_LINKS)
        return;
    const char *folder = path_folder(arena, path), *real_folder = text_or(file_real_path(arena, folder), folder);
    PUSH(arena, *list, {name, path_join(arena, real_folder, path_name(path))});

    strings beside = {0}, entries = text_words(arena, text_or(elf->runpath, elf->rpath), ":");
    EACH (entry, entries)
        if (text_has(*entry, "ORIGIN"))
            strings_append(arena, &beside, search_folders(finder->process, *entry, ":", folder));
    EACH (needed, elf->needed) {
        if (is_glibc_library(*needed) || is_compiler_library(*needed) || is_driver_library(*needed))
            continue;
        EACH (place, beside)
            link_with_companions(finder, *needed, path_join(arena, *place, *needed), list);
        if (is_cuda_library(*needed))
            link_with_companions(finder, *needed, path_join(arena, folder, *needed), list);
    }
    /* cuDNN and NVRTC open their other parts by name. */
    const char *family = text_starts(name, "libcudnn")   ? "libcudnn*.so.*"
                         : text_starts(name, "libnvrtc") ? "libnvrtc-builtins*.so.*"
                                                         : NULL;
    strings parts = family ? store_match(finder->scene->store, folder, family) : (strings){0};
    EACH (part, parts)
        if (is_library_name(*part) &&
            (!library_version(name).count || library_version(*part).part[0] == library_version(name).part[0]))
            link_with_companions(finder, path_name(*part), *part, list);
}

static void take_copy(const struct finder *finder, struct problem *problem, struct library *library, const char *path)
{
    struct copy *copy = NEW(finder->scene->arena, struct copy);
    *copy = (struct copy){library->name, path_tidy(finder->scene->arena, path)};
    EACH (folder, finder->nearby.from_startup)
        if (file_is_same(folder->name, path_folder(finder->scene->arena, path)))
            copy->startup_file = folder->value;
    link_with_companions(finder, library->name, path, &copy->links);
    problem->copy = copy;
    problem->library = library;
}

static void note_relative(const struct finder *finder, struct problem *problem, const char *wanted, const char *path)
{
    const struct elf *elf = store_elf(finder->scene->store, path);
    if (text_is(path_name(path), wanted) && elf->state != ELF_SOUND && !problem->passed_over) {
        problem->passed_over = path;
        problem->passed_over_trouble =
            elf->state == ELF_ABSENT && file_link_target(finder->scene->arena, path) && !file_exists(path)
                ? "is a link to a file that does not exist"
                : elf->trouble;
    }
    EACH (known, problem->relatives)
        if (store_elf(finder->scene->store, *known) == elf)
            return;
    if (elf->state == ELF_SOUND && problem->relatives.count < MOST_RELATIVES && !text_ends(path, ".so"))
        PUSH(finder->scene->arena, problem->relatives, path_tidy(finder->scene->arena, path));
}

static void search_for(struct finder *finder, struct problem *problem, struct library *library)
{
    struct arena *arena = finder->scene->arena;
    if (strchr(library->name, '/') || is_glibc_library(library->name) || is_driver_library(library->name))
        return;
    const char *stem =
        text_format(arena, "%s.so",
                    text_slice(arena, library->name,
                               (size_t)(text_or(strstr(library->name, ".so"), library->name) - library->name)));
    bool missing = problem->kind == PROBLEM_MISSING;
    /* A bare name should get the version that the process has already. */
    EACH (loaded, library->component->libraries) {
        if (missing && text_is(stem, library->name) && (*loaded)->path &&
            serves(finder, problem, library, scene_resolve(finder->scene, (*loaded)->path))) {
            take_copy(finder, problem, library, scene_resolve(finder->scene, (*loaded)->path));
            return;
        }
    }
    strings folders = folders_for(finder, library);
    EACH (folder, folders) {
        const char *exact = path_join(arena, *folder, library->name);
        if (serves(finder, problem, library, exact)) {
            take_copy(finder, problem, library, exact);
            return;
        }
        strings names = missing ? store_list(finder->scene->store, *folder) : (strings){0};
        EACH (name, names) {
            bool other_cudnn = text_starts(stem, "libcudnn") && text_starts(*name, "libcudnn.so.");
            if ((!text_starts(*name, stem) && !other_cudnn) || !is_library_name(*name))
                continue;
            const char *path = path_join(arena, *folder, *name);
            if (serves(finder, problem, library, path)) {
                take_copy(finder, problem, library, path);
                return;
            }
            note_relative(finder, problem, library->name, path);
        }
    }
    strings own = missing && library->component->package ? library->component->package->files : (strings){0};
    EACH (file, own)
        if (!problem->copy && text_is(path_name(*file), library->name) && serves(finder, problem, library, *file))
            take_copy(finder, problem, library, *file);
}

/* cuDNN opens its parts by name, so LD_LIBRARY_PATH can bring one from another release. The part is then the intruder,
 * and not the library that lacks its symbols. */
static bool replace_stray_part(const struct finder *finder, struct problem *problem)
{
    struct arena *arena = finder->scene->arena;
    struct library *part = problem->user;
    if (problem->kind != PROBLEM_SYMBOL || part->route != ROUTE_LIBRARY_PATH || !text_starts(part->name, "libcudnn"))
        return false;
    EACH (needed, part->needs) {
        if (!(*needed)->path || (*needed)->route == ROUTE_LIBRARY_PATH ||
            !text_starts(path_name((*needed)->name), "libcudnn"))
            continue;
        const char *own =
            path_join(arena, path_folder(arena, scene_resolve(finder->scene, (*needed)->path)), part->name);
        if (serves(finder, &(struct problem){PROBLEM_MISSING}, part, own)) {
            take_copy(finder, problem, part, own);
            return true;
        }
    }
    return false;
}

/* By its name alone: a modulefile is a program, and is not run. The last in order is taken for the newest. */
static const char *fitting_module(const struct finder *finder, const struct component *component, const char *library)
{
    struct arena *arena = finder->scene->arena;
    bool cudnn = text_starts(library, "libcudnn"), compiler = is_compiler_library(library);
    struct version wanted = cudnn ? library_version(library) : library_cuda(arena, library), best = {0};
    if (!wanted.count && component->package && is_cuda_library(library))
        wanted = (struct version){{component->package->cuda.part[0]}, component->package->cuda.count != 0};
    strings roots = text_words(
        arena, wanted.count || compiler ? environment_get(finder->scene->variables, "MODULEPATH") : NULL, ":");
    const char *found = NULL;
    EACH (root, roots) {
        strings files = store_match(finder->scene->store, *root,
                                    compiler ? "[gG][cC][cC]*/*"
                                    : cudnn  ? "[cC][uU][dD][nN][nN]/*"
                                             : "[cC][uU][dD][aA]*/*");
        EACH (file, files) {
            struct version version = version_parse(path_name(*file));
            bool fits = compiler ||
                        (version.part[0] == wanted.part[0] && (wanted.count < 2 || version.part[1] == wanted.part[1]));
            if (version.count && fits && version_compare(version, best) > 0) {
                best = version;
                found = text_replace(arena, path_inside(*file, *root), ".lua", "");
            }
        }
    }
    return found;
}

/* NVIDIA's libraries each put their name before their symbols, as in ncclMemFree. */
static struct library *library_by_prefix(struct arena *arena, const struct problem *problem)
{
    EACH (needed, problem->user->needs) {
        const char *name = path_name((*needed)->name);
        if (is_cuda_library(name) && text_starts(problem->symbols.items[0].name, library_stem(arena, name)))
            return *needed;
    }
    return NULL;
}

void find_copies(const struct process *process, const struct target *target, components loaded)
{
    struct finder finder = {process, process->scene, target};
    EACH (component, loaded) {
        size_t searches = 0;
        EACH (problem, (*component)->problems) {
            if (problem->need == NEED_OPTIONAL || problem->kind == PROBLEM_EXECUTABLE_STACK ||
                searches++ >= MOST_SEARCHES || replace_stray_part(&finder, problem))
                continue;
            if (problem->library)
                search_for(&finder, problem, problem->library);
            else
                EACH (needed, problem->user->needs)
                    if (!problem->copy)
                        search_for(&finder, problem, *needed);
            if (!problem->library && problem->kind == PROBLEM_SYMBOL)
                problem->library = library_by_prefix(process->scene->arena, problem);
            if (!problem->copy && problem->library)
                problem->module = fitting_module(&finder, *component, problem->library->name);
        }
    }
}
