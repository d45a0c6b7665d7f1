/* Loads a program or a dlopen breadth first, as the loader does, and records where it would fail. */
#include "inspect/loader/process.h"

#include "base/file.h"
#include "compat/libraries.h"
#include "inspect/loader/binding.h"
#include "inspect/loader/configuration.h"
#include "inspect/loader/search.h"
#include "inspect/machine/machine.h"

struct component *component_new(struct arena *arena, enum component_kind kind, const char *name)
{
    struct component *component = NEW(arena, struct component);
    component->kind = kind;
    component->name = name;
    return component;
}

static bool is_sound(const struct library *library)
{
    return library->elf && library->elf->state == ELF_SOUND;
}

static struct library *if_loaded(const struct process *process, struct library *library)
{
    return library && library->place < process->loaded.count && process->loaded.items[library->place] == library
               ? library
               : NULL;
}

struct library *process_find(const struct process *process, const char *name)
{
    return name ? if_loaded(process, map_get(&process->by_name, name)) : NULL;
}

/* Of those that answer to one name, the first that was loaded is found. */
static void add_name(struct process *process, struct library *library, const char *name)
{
    const struct library *rival = process_find(process, name);
    if (name && (!rival || rival->place > library->place))
        map_set(process->scene->arena, &process->by_name, name, library);
}

static struct library *loaded_from(const struct process *process, const struct elf *elf)
{
    struct library *library = elf ? if_loaded(process, map_get(&process->by_file, elf->path)) : NULL;
    return library && library->elf == elf ? library : NULL;
}

static void add_problem(struct process *process, enum problem_kind kind, struct library *library, enum need need)
{
    PUSH(process->scene->arena, process->component->problems,
         {.kind = kind, .need = need, .library = library, .user = library->requester});
}

static void add_library(struct process *process, struct library *library)
{
    struct arena *arena = process->scene->arena;
    library->component = process->component;
    PUSH(arena, process->component->libraries, library);
    if (!library->path)
        return;
    if (!library->origin)
        library->origin = path_folder(arena, path_absolute(arena, library->path));
    library->place = process->loaded.count;
    PUSH(arena, process->loaded, library);
    add_name(process, library, library->name);
    add_name(process, library, is_sound(library) ? library->elf->soname : NULL);
    if (library->elf && !loaded_from(process, library->elf))
        map_set(arena, &process->by_file, library->elf->path, library);
}

/* On the machine being planned for, the driver's libraries count as present. A stub or a compat copy that the
 * program's own paths reach would win there too. */
static void prefer_driver_elsewhere(const struct process *process, struct library *library)
{
    const struct machine *machine = process->scene->machine;
    if (machine->is_local || !machine->driver_version || !is_driver_library(library->name))
        return;
    const char *real =
        library->path ? file_real_path(process->scene->arena, scene_resolve(process->scene, library->path)) : NULL;
    if (library->route < ROUTE_CACHE && text_matches(real, "*/stubs/* */*compat*/*"))
        return;
    library->path = text_format(process->scene->arena, "<driver %s>/%s", machine->driver_version, library->name);
    library->elf = NULL;
    library->route = ROUTE_ELSEWHERE;
    library->via = "that machine's driver";
    library->sought.count = 0;
}

/* glibc's parts must come from the build that the loader came from. A copy of the same file does no harm. */
static void compare_with_system(const struct process *process, struct library *library)
{
    const char *name = library->elf && library->elf->soname ? library->elf->soname : path_name(library->name);
    if (!library->elf || library->route >= ROUTE_CACHE || !is_glibc_library(name))
        return;
    struct arena *arena = process->scene->arena;
    const char *loader = file_real_path(arena, process->system->path);
    const char *twin = loader ? path_join(arena, path_folder(arena, loader), name) : NULL;
    int64_t size = twin ? store_size(process->scene->store, twin) : -1;
    if (size >= 0 && size != (int64_t)library->elf->size)
        library->system_twin = twin;
}

static bool refuses_executable_stack(const struct process *process)
{
    const struct machine *machine = process->scene->machine;
    struct version glibc = machine->glibc_given && !process->glibc ? machine->glibc : process->system->glibc;
    return !process->executable_stack && glibc.count && !version_below(glibc, VERSION(2, 41));
}

static void check_file(struct process *process, struct library *library, enum need need, bool at_start)
{
    const struct elf *elf = library->elf;
    if (!library->path)
        add_problem(process, PROBLEM_MISSING, library,
                    text_matches(library->name, text_or(process->assumed_libraries, "")) ? NEED_OPTIONAL : need);
    else if (!elf || elf->state == ELF_UNMAPPED)
        return;
    else if (elf->state != ELF_SOUND || (library != process->program && (elf->refuses_dlopen || !elf->is_dynamic)))
        add_problem(process, PROBLEM_UNLOADABLE, library, need);
    else if (elf->on_noexec_mount)
        add_problem(process, PROBLEM_NOEXEC, library, need);
    else if (elf->wants_executable_stack && at_start)
        process->executable_stack = true;
    else if (elf->wants_executable_stack && refuses_executable_stack(process))
        add_problem(process, PROBLEM_EXECUTABLE_STACK, library, need);
}

struct load {
    struct process *process;
    struct mark start;
    enum need need;
    bool at_start;
};

static struct library *request(const struct load *load, struct library *requester, const char *name, bool later)
{
    struct process *process = load->process;
    if (!later && strchr(name, '$'))
        name = search_folders(process, name, "", requester ? requester->origin : NULL).items[0];
    struct library *library = process_find(process, name);
    if (library && !scene_loaded_first(process->scene, name))
        return library;
    library = NEW(process->scene->arena, struct library);
    *library = (struct library){.name = name, .requester = requester, .opened_later = later};
    search_library(process, library);
    prefer_driver_elsewhere(process, library);

    struct library *same = loaded_from(process, library->elf);
    if (same) {
        add_name(process, same, name);
        return same;
    }
    /* A library is missed only once. As a preload it could be done without, which says nothing of this request. */
    for (size_t i = load->start.libraries; !library->path && i < process->component->libraries.count; i++) {
        struct library *missed = process->component->libraries.items[i];
        if (text_is(missed->name, name) && missed->route != ROUTE_PRELOAD)
            return missed;
    }
    compare_with_system(process, library);
    add_library(process, library);
    check_file(process, library, load->need, load->at_start);
    return library;
}

static void load_dependencies(const struct load *load)
{
    struct process *process = load->process;
    for (size_t i = load->start.loaded; i < process->loaded.count; i++) {
        struct library *library = process->loaded.items[i];
        if (!is_sound(library))
            continue;
        EACH (name, library->elf->needed) {
            if (process->component->libraries.count > MOST_LIBRARIES)
                return;
            PUSH(process->scene->arena, library->needs, request(load, library, *name, false));
        }
    }
}

/* `library` and all that it needs, breadth first. */
static libraries process_closure(struct process *process, struct library *library)
{
    libraries closure = {0};
    library->visit = ++process->visit;
    PUSH(process->scene->arena, closure, library);
    for (size_t i = 0; i < closure.count; i++) {
        EACH (needed, closure.items[i]->needs) {
            if ((*needed)->visit != process->visit)
                PUSH(process->scene->arena, closure, *needed);
            (*needed)->visit = process->visit;
        }
    }
    return closure;
}

/* `scope` is what process_closure has just returned. */
static void bind_new_libraries(const struct load *load, libraries scope, bool lazily)
{
    struct process *process = load->process;
    EACH (library, process->loaded)
        if ((*library)->is_global && (*library)->visit != process->visit)
            PUSH(process->scene->arena, scope, *library);
    /* With a library or a version missing, undefined symbols would only repeat that. */
    bool complete = process->component->libraries.count <= MOST_LIBRARIES;
    EACH (library, scope)
        complete &= is_sound(*library) || (*library)->route == ROUTE_ELSEWHERE;
    for (size_t i = load->start.loaded; i < process->loaded.count; i++)
        if (is_sound(process->loaded.items[i]))
            complete &= bind_versions(process, process->loaded.items[i], load->need);
    for (size_t i = load->start.loaded; complete && i < process->loaded.count; i++)
        if (is_sound(process->loaded.items[i]) && process->loaded.items[i]->elf->is_dynamic)
            bind_symbols(process, process->loaded.items[i], scope, lazily, load->need);
}

struct library *process_open(struct process *process, struct library *caller, const char *name, int flags,
                             enum need need)
{
    struct load load = {process, process_mark(process), need, false};
    struct library *library = request(&load, caller, name, true);
    load_dependencies(&load);
    libraries closure = process_closure(process, library);
    if (process->loaded.count > load.start.loaded)
        bind_new_libraries(&load, closure, flags & OPEN_LAZY);
    EACH (member, closure)
        (*member)->is_global |= flags & OPEN_GLOBAL;
    return library;
}

static void load_preloads(const struct load *load, strings names, const char *via)
{
    struct process *process = load->process;
    EACH (name, names) {
        /* The loader complains of a preload that it cannot open, and goes on without it. */
        struct load optional = {process, process_mark(process), NEED_SOME, true};
        struct library *library = request(&optional, process->program, *name, false);
        if (process->component->libraries.count > optional.start.libraries) {
            library->route = ROUTE_PRELOAD;
            library->via = via;
        }
        if (!is_sound(library))
            process_rewind(process, optional.start, false);
    }
}

static struct library *add_by_path(const struct load *load, const char *name, const char *path, const char *via)
{
    struct library *library = NEW(load->process->scene->arena, struct library);
    *library = (struct library){.name = name, .route = ROUTE_PATH, .via = via, .requester = load->process->program};
    library->elf = store_elf(load->process->scene->store, path);
    if (library->elf->state == ELF_ABSENT) {
        library->elf = NULL;
        PUSH(load->process->scene->arena, library->sought, path);
    } else {
        library->path = path;
    }
    add_library(load->process, library);
    return library;
}

struct process *process_start(const struct scene *scene, struct component *component, const char *path)
{
    return process_start_under(scene, component, path, NULL);
}

struct process *process_start_under(const struct scene *scene, struct component *component, const char *path,
                                    const struct private_glibc *glibc)
{
    struct arena *arena = scene->arena;
    struct process *process = NEW(arena, struct process);
    const struct elf *elf = path ? store_elf(scene->store, path) : NULL;
    *process = (struct process){.scene = scene, .glibc = glibc, .component = component, .secure = elf && elf->setuid};
    process->system = system_loader(scene->store, glibc ? glibc->loader : elf ? elf->interpreter : NULL);
    process->executable_stack = text_has(environment_get(scene->variables, "GLIBC_TUNABLES"), "glibc.rtld.execstack=2");
    struct load load = {process, process_mark(process), NEED_START, true};

    if (elf) {
        process->program = add_by_path(&load, path_name(path), path, "the program");
        /* The kernel tells the loader where the program really is. */
        process->program->origin = path_folder(arena, text_or(file_real_path(arena, path), path));
        check_file(process, process->program, NEED_START, true);
        if (!is_sound(process->program) || !elf->interpreter) {
            process->program->is_global = true;
            return process;
        }
    }
    const char *loader = process->system->path;
    check_file(process, add_by_path(&load, path_name(loader), loader, "the program's loader"), NEED_START, true);
    if (!process->secure)
        load_preloads(&load, text_words(arena, environment_get(scene->variables, "LD_PRELOAD"), ": "), "LD_PRELOAD");
    load_preloads(&load, configured_preloads(scene->store), "/etc/ld.so.preload");
    if (!path)
        request(&load, NULL, "libc.so.6", false);
    load_dependencies(&load);

    EACH (library, process->loaded)
        (*library)->is_global = true;
    const char *eager = environment_get(scene->variables, "LD_BIND_NOW");
    process->visit++;
    size_t before = component->problems.count;
    libraries missing = {0};
    EACH (library, component->libraries)
        if (!(*library)->path && (*library)->route != ROUTE_PRELOAD)
            PUSH(arena, missing, *library);
    bind_new_libraries(&load, missing, !eager || !*eager);
    /* A preload may rely on the program that it is meant for. */
    for (size_t i = before; !path && i < component->problems.count; i++)
        if (component->problems.items[i].kind == PROBLEM_SYMBOL)
            component->problems.items[i].need = NEED_OPTIONAL;
    return process;
}

struct mark process_mark(const struct process *process)
{
    return (struct mark){process->loaded.count, process->component->libraries.count,
                         process->component->problems.count};
}

void process_rewind(struct process *process, struct mark mark, bool forget)
{
    process->loaded.count = mark.loaded;
    if (forget) {
        process->component->libraries.count = mark.libraries;
        process->component->problems.count = mark.problems;
    }
}

bool process_failed_since(const struct process *process, struct mark mark)
{
    for (size_t i = mark.problems; i < process->component->problems.count; i++)
        if (!process->component->problems.items[i].at_first_call)
            return true;
    return false;
}
