/* The order is: the RPATHs of the requester and of those that brought it, unless the requester has a RUNPATH; the
 * program's RPATH; LD_LIBRARY_PATH; the requester's RUNPATH; the cache; the default folders. */
#include "inspect/loader/search.h"

#include "base/file.h"
#include "base/platform.h"

#include <ctype.h>

/* A loader is searched from end to end for its folders, and is a few hundred kilobytes. */
#define LARGEST_LOADER ((size_t)64 << 20)

/* glibc keeps its default folders as a run of strings that each end in a slash. */
static strings built_in_folders(struct arena *arena, const struct elf *loader)
{
    strings folders = {0};
    const char *start = (const char *)loader->bytes, *end = start + loader->size;
    for (const char *slash = start; !folders.count && (slash = memmem(slash, (size_t)(end - slash), "/", 2)); slash++) {
        const char *first = slash;
        while (first > start && isgraph((unsigned char)first[-1]))
            first--;
        first = memchr(first, '/', (size_t)(slash - first) + 1);
        for (const char *next = first; next < end && *next == '/' && memchr(next, 0, (size_t)(end - next)) &&
                                       text_ends(next, "/") && text_has(next, "/lib");
             next += strlen(next) + 1)
            PUSH(arena, folders, text_slice(arena, next, strlen(next) - 1));
    }
    return folders;
}

static const char *built_in_cache(const struct elf *loader)
{
    static const char name[] = "/ld.so.cache";
    const char *start = (const char *)loader->bytes, *found = memmem(start, loader->size, name, sizeof(name));
    while (found && found > start && isgraph((unsigned char)found[-1]))
        found--;
    return found ? strchr(found, '/') : "/etc/ld.so.cache";
}

static strings processor_levels(struct arena *arena)
{
    strings levels = {0};
#if defined(__x86_64__)
    bool second = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
    bool third =
        second && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    if (third && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512cd"))
        PUSH(arena, levels, "x86-64-v4");
    if (third)
        PUSH(arena, levels, "x86-64-v3");
    if (second)
        PUSH(arena, levels, "x86-64-v2");
#else
    (void)arena;
#endif
    return levels;
}

const struct system_loader *system_loader(struct store *store, const char *path)
{
    struct arena *arena = store->arena;
    path = path ? path : SYSTEM_LOADER;
    struct system_loader *loader = map_get(&store->loaders, path);
    if (loader)
        return loader;
    map_set(arena, &store->loaders, path, loader = NEW(arena, struct system_loader));
    loader->path = path;
    loader->elf = store_elf(store, path);
    loader->cache_path = "/etc/ld.so.cache";
    if (loader->elf->state == ELF_SOUND && loader->elf->size <= LARGEST_LOADER) {
        const struct elf *elf = loader->elf;
        loader->folders = built_in_folders(arena, elf);
        loader->cache_path = built_in_cache(elf);
        const char *release = memmem(elf->bytes, elf->size, "release version ", strlen("release version "));
        if (release && memchr(release, 0, elf->size - (size_t)(release - (const char *)elf->bytes)))
            loader->glibc = version_parse(release + strlen("release version "));
    }
    if (!loader->folders.count)
        loader->folders = text_words(arena, "/lib64 /usr/lib64 /lib /usr/lib", " ");

    /* Loaders name their release from 2.33 on, which is also when glibc-hwcaps came. The older subfolders left in 2.37.
     */
    if (loader->glibc.count)
        loader->levels = processor_levels(arena);
    EACH (level, loader->levels)
        PUSH(arena, loader->subfolders, path_join(arena, "glibc-hwcaps", *level));
    if (!loader->glibc.count || version_below(loader->glibc, VERSION(2, 37)))
        strings_append(arena, &loader->subfolders, text_words(arena, "tls/" PROCESSOR " tls " PROCESSOR, " "));

    size_t size = 0;
    const unsigned char *cache = file_map(arena, loader->cache_path, &size);
    loader->cache = loader_cache_parse(arena, cache, size);
    return loader;
}

static const char *expand(struct arena *arena, const char *text, const char *name, const char *value)
{
    struct buffer expanded = {.arena = arena};
    size_t length = strlen(name);
    for (const char *dollar; (dollar = strchr(text, '$'));) {
        bool braced = dollar[1] == '{';
        const char *word = dollar + 1 + braced;
        bool matches = strncmp(word, name, length) == 0 &&
                       (braced ? word[length] == '}' : !isalnum((unsigned char)word[length]) && word[length] != '_');
        buffer_add(&expanded, text, (size_t)(dollar - text) + !matches);
        if (matches)
            buffer_add(&expanded, value, strlen(value));
        text = matches ? word + length + braced : dollar + 1;
    }
    buffer_add(&expanded, text, strlen(text));
    return expanded.bytes;
}

strings search_folders(const struct process *process, const char *list, const char *separators, const char *origin)
{
    struct arena *arena = process->scene->arena;
    strings folders = {0}, entries = text_split(arena, list && *list ? list : NULL, separators);
    struct map seen = {0}; /* TensorFlow names each folder dozens of times */
    const char *library_folder = process->system->folders.items[0];
    EACH (entry, entries) {
        if (map_get(&seen, *entry))
            continue;
        map_set(arena, &seen, *entry, *entry);
        const char *folder = text_or(*entry, ".");
        if (strchr(folder, '$')) {
            folder = expand(arena, folder, "LIB", library_folder + (text_starts(library_folder, "/usr/") ? 5 : 1));
            folder = expand(arena, expand(arena, folder, "PLATFORM", PROCESSOR), "ORIGIN", text_or(origin, "."));
        }
        PUSH(arena, folders, folder);
    }
    return folders;
}

static void add_places(const struct process *process, place_list *list, strings folders, enum route route,
                       const char *via)
{
    EACH (folder, folders)
        PUSH(process->scene->arena, *list, {*folder, route, via, folders.items});
}

static void add_own_path(const struct process *process, place_list *list, const struct library *owner, enum route route)
{
    const char *path = !owner || !owner->elf ? NULL : route == ROUTE_RPATH ? owner->elf->rpath : owner->elf->runpath;
    if (path)
        add_places(process, list, search_folders(process, path, ":", owner->origin), route,
                   text_format(process->scene->arena, "%s of %s", route == ROUTE_RPATH ? "RPATH" : "RUNPATH",
                               path_name(owner->name)));
}

place_list search_places(const struct process *process, const struct library *requester)
{
    place_list list = {0};
    const struct library *program = process->program;
    requester = requester ? requester : program;
    const struct elf *elf = requester ? requester->elf : NULL;
    if (!elf || !elf->runpath) {
        /* What dlopen brought inherits nothing from its caller. */
        for (const struct library *owner = requester; owner && owner != program;
             owner = owner->opened_later ? NULL : owner->requester)
            add_own_path(process, &list, owner, ROUTE_RPATH);
        add_own_path(process, &list, program, ROUTE_RPATH);
    }
    const char *variable = process->secure ? NULL : environment_get(process->scene->variables, "LD_LIBRARY_PATH");
    if (process->glibc)
        add_places(process, &list, search_folders(process, process->glibc->folder, "", NULL), ROUTE_DEFAULT,
                   "the private glibc");
    add_places(process, &list, search_folders(process, variable, ":;", program ? program->origin : NULL),
               ROUTE_LIBRARY_PATH, "LD_LIBRARY_PATH");
    if (process->glibc)
        add_places(process, &list, search_folders(process, process->glibc->system_folders, ":", NULL), ROUTE_DEFAULT,
                   "the system's folders");
    add_own_path(process, &list, requester, ROUTE_RUNPATH);
    PUSH(process->scene->arena, list, {NULL, ROUTE_CACHE, "the loader's cache", process});
    if (!elf || !elf->no_default_paths)
        add_places(process, &list, process->system->folders, ROUTE_DEFAULT, "the system's folders");
    return list;
}

const char *scene_resolve(const struct scene *scene, const char *path)
{
    const char *name = scene->link_folder ? path_inside(path, scene->link_folder) : NULL;
    while (text_starts(name, "./"))
        name += 2;
    EACH (link, scene->links)
        if (text_is(name, link->name))
            return link->target;
    return path;
}

static bool has_folder(const struct scene *scene, const char *folder)
{
    const char *rest =
        text_starts(folder, text_or(scene->link_folder, "\n")) ? folder + strlen(scene->link_folder) : NULL;
    return rest ? !rest[strspn(rest, "/.")] && !strstr(rest, "..") : store_has_folder(scene->store, folder);
}

/* The loader passes over what is absent or for another processor, and stops at anything else, sound or not. */
static enum elf_state try_path(const struct process *process, struct library *library, const char *path)
{
    struct elf *elf = store_elf(process->scene->store, scene_resolve(process->scene, path));
    if (elf->state != ELF_ABSENT && elf->state != ELF_FOREIGN && elf->state != ELF_LOOP) {
        library->path = path;
        library->elf = elf;
    }
    return elf->state;
}

static enum elf_state try_folder(const struct process *process, struct library *library, const char *folder)
{
    struct arena *arena = process->scene->arena;
    if (!has_folder(process->scene, folder))
        return ELF_ABSENT;
    EACH (name, process->system->subfolders) {
        const char *top = path_join(arena, folder, text_slice(arena, *name, strcspn(*name, "/")));
        if (has_folder(process->scene, top))
            try_path(process, library, path_join(arena, path_join(arena, folder, *name), library->name));
        if (library->path)
            return library->elf->state;
    }
    return try_path(process, library, path_join(arena, folder, library->name));
}

static void try_cache(const struct process *process, struct library *library)
{
    const struct system_loader *system = process->system;
    const char *path = loader_cache_find(&system->cache, library->name, system->levels);
    if (library->requester && library->requester->elf && library->requester->elf->no_default_paths)
        EACH (folder, system->folders)
            path = path_inside(path, *folder) ? NULL : path;
    if (path)
        try_path(process, library, path);
}

static void search_files(const struct process *process, struct library *library)
{
    struct arena *arena = process->scene->arena;
    if (strchr(library->name, '/')) {
        const char *path = library->name;
        library->route = ROUTE_PATH;
        library->via = "its path";
        /* With nowhere else to look, a file that cannot serve is the answer. */
        enum elf_state state = try_path(process, library, path);
        if (state == ELF_FOREIGN || state == ELF_LOOP) {
            library->path = path;
            library->elf = store_elf(process->scene->store, scene_resolve(process->scene, path));
        }
        if (!library->path)
            PUSH(arena, library->sought, path);
        return;
    }
    place_list list = search_places(process, library->requester);
    const void *abandoned = NULL;
    EACH (place, list) {
        if (place->list == abandoned)
            continue;
        if (!place->folder)
            try_cache(process, library);
        else if (try_folder(process, library, place->folder) == ELF_LOOP)
            abandoned = place->list; /* an error other than "no such file" ends that search path */
        if (library->path) {
            library->route = place->route;
            library->via = place->via;
            return;
        }
    }
    EACH (place, list)
        PUSH(arena, library->sought,
             text_format(arena, "%s (%s)",
                         place->folder ? path_tidy(arena, place->folder) : process->system->cache_path, place->via));
}

/* The link of that name, unless the process has another file under the link's soname. */
static const char *link_to_load(const struct scene *scene, const char *name)
{
    EACH (link, scene->links) {
        const struct elf *elf = text_is(link->name, name) ? store_elf(scene->store, link->target) : NULL;
        const char *rival = elf && elf->soname ? map_get(scene->resident, elf->soname) : NULL;
        if (elf && (!rival || store_elf(scene->store, rival) == elf))
            return path_join(scene->arena, scene->link_folder, name);
    }
    return NULL;
}

const char *scene_loaded_first(const struct scene *scene, const char *name)
{
    return !scene->resident ? NULL : text_or(map_get(scene->resident, name), link_to_load(scene, name));
}

/* What is loaded answers to its name before any search. Where the search gives the same file, that says how it came. */
static void prefer_resident(const struct process *process, struct library *library)
{
    const struct scene *scene = process->scene;
    const char *path = scene_loaded_first(scene, library->name);
    struct library found = {.name = library->name, .requester = library->requester, .route = ROUTE_PATH};
    if (path)
        try_path(process, &found, path);
    if (found.elf && found.elf != library->elf) {
        found.via = path_inside(path, scene->link_folder) ? "a repair" : "an earlier load";
        found.opened_later = library->opened_later;
        *library = found;
    }
    const char *same =
        library->elf ? map_get(scene->resident, text_or(library->elf->soname, path_name(library->path))) : NULL;
    library->is_resident = same && store_elf(scene->store, same) == library->elf;
}

void search_library(const struct process *process, struct library *library)
{
    search_files(process, library);
    if (process->scene->resident)
        prefer_resident(process, library);
}

void search_hidden_copies(const struct process *process, struct library *library)
{
    struct arena *arena = process->scene->arena;
    place_list list = search_places(process, library->requester);
    LIST(const struct elf *) seen = {0};
    PUSH(arena, seen, library->elf);
    EACH (place, list) {
        struct library other = {.name = path_name(library->name), .requester = library->requester};
        if (place->folder)
            try_folder(process, &other, place->folder);
        else
            try_cache(process, &other);
        bool known = !other.path;
        EACH (elf, seen)
            known |= *elf == other.elf;
        if (!known) {
            PUSH(arena, seen, other.elf);
            PUSH(arena, library->hidden, text_format(arena, "%s (%s)", path_tidy(arena, other.path), place->via));
        }
    }
}
