/* Imports each package into the interpreter's process, on top of the framework that it needs, and takes it out again.
 * A job imports only some, so one package must not hide another's fault, nor cause one by chance. */
#include "base/path.h"
#include "compat/libraries.h"
#include "inspect/program/loading.h"
#include "inspect/python/frameworks.h"
#include "inspect/python/modules.h"

/* Without these the frameworks cannot be imported. Others, such as tkinter, are often left broken on servers. */
#define VITAL_BUILTINS "_ctypes.* zlib.*"

static struct component *begin_component(const struct importer *importer, const struct package *package)
{
    struct component *component = component_new(importer->scene->arena, COMPONENT_PACKAGE, package->name);
    component->package = package;
    importer->process->component = component;
    return component;
}

static void load_builtins(const struct importer *importer)
{
    struct process *process = importer->process;
    const char *folder = importer->python->builtin_folder;
    strings names = folder ? store_list(importer->scene->store, folder) : (strings){0};
    process->component = component_new(importer->scene->arena, COMPONENT_PACKAGE, "the standard library");
    process->component->package = NEW(importer->scene->arena, struct package);
    PUSH(importer->scene->arena, *importer->loaded, process->component);
    EACH (name, names) {
        if (!text_ends(*name, ".so") || text_matches(*name, "_test* xx* _xx* _ctypes_test*"))
            continue;
        struct mark mark = process_mark(process);
        bool vital = text_matches(*name, VITAL_BUILTINS);
        process_open(process, NULL, path_join(importer->scene->arena, folder, *name), 0, NEED_SOME);
        if (!vital || process_failed_since(process, mark))
            process_rewind(process, mark, !vital && process_failed_since(process, mark));
    }
}

/* A framework that is installed already stays as it is, and brings nothing. */
static bool wheel_would_bring(const struct python *python, const char *library)
{
    const char *framework = is_cuda_library(library) ? "torch" : framework_of_library(library);
    EACH (requirement, python->requirements)
        if ((framework && text_starts(*requirement, framework) && !python_package(python, framework)) ||
            (is_cuda_library(library) && text_matches(*requirement, "nvidia* cuda-*")))
            return true;
    return false;
}

/* Leaves the package loaded. */
static struct component *import_package(const struct importer *importer, const struct package *package)
{
    struct process *process = importer->process;
    struct component *component = begin_component(importer, package);
    struct mark mark = process_mark(process);
    if (package->framework)
        framework_load(process, importer->python, package);
    bool importable = true;
    EACH (problem, component->problems)
        importable &= problem->need != NEED_START;
    if (importable)
        load_modules(importer, package);
    load_later_libraries(process, mark);
    component->is_importable = importable;
    EACH (problem, component->problems)
        if (problem->kind == PROBLEM_MISSING && package->in_focus &&
            wheel_would_bring(importer->python, problem->library->name))
            problem->need = NEED_OPTIONAL;
    return component;
}

static const struct library *rival_library(const struct component *first, const struct component *second)
{
    EACH (own, second->libraries)
        if ((*own)->elf && is_cuda_library(path_name((*own)->name)))
            EACH (other, first->libraries)
                if ((*other)->elf && (*other)->elf != (*own)->elf &&
                    text_is((*other)->elf->soname, (*own)->elf->soname))
                    return *other;
    return NULL;
}

static bool has_cuda_library(const struct component *component)
{
    EACH (library, component->libraries)
        if (is_cuda_library(path_name((*library)->name)))
            return true;
    return false;
}

static bool has_problem(const struct component *component)
{
    EACH (problem, component->problems)
        if (problem->need <= NEED_GPU && problem->kind != PROBLEM_MISSING)
            return true;
    return false;
}

/* Where two packages find different files of one name, whichever is imported first decides for both. */
static void try_import_orders(const struct importer *importer, components users)
{
    size_t loaded = importer->process->loaded.count;
    EACH (first, users) {
        EACH (second, users) {
            if (first == second || !(*second)->package->framework || has_problem(*second) ||
                !rival_library(*first, *second))
                continue;
            import_package(importer, (*first)->package);
            struct component *after = import_package(importer, (*second)->package);
            importer->process->loaded.count = loaded;
            after->imported_after = (*first)->name;
            if (has_problem(after))
                PUSH(importer->scene->arena, *importer->loaded, after);
        }
    }
}

void python_load(struct process *process, const struct python *python, components *loaded)
{
    struct arena *arena = process->scene->arena;
    struct importer importer = {process, process->scene, python, loaded};
    if (!process->program)
        process->assumed_symbols = "Py* _Py*";
    else if (process->component->problems.count && process->component->problems.items[0].need == NEED_START)
        return; /* the interpreter itself does not start */
    if (!python->is_wheel)
        load_builtins(&importer);

    const struct package **bases = arena_alloc(arena, python->packages.count + 1, sizeof(void *));
    for (size_t i = 0; i < python->packages.count; i++)
        if (!python->has_focus || python->packages.items[i]->in_focus)
            bases[i] = package_base(&importer, python->packages.items[i]);
    components cuda_users = {0};
    size_t at_start = process->loaded.count;
    for (size_t i = 0; i < python->packages.count; i++) {
        const struct package *package = python->packages.items[i];
        bool wanted = !python->has_focus || package->in_focus;
        for (size_t j = 0; package->framework && j < python->packages.count; j++)
            wanted |= bases[j] == package;
        if (bases[i] || !wanted)
            continue;
        struct component *base = import_package(&importer, package);
        size_t with_base = process->loaded.count;
        PUSH(arena, *loaded, base);
        if (package->framework || has_cuda_library(base))
            PUSH(arena, cuda_users, base);
        for (size_t j = 0; package->framework && base->is_importable && j < python->packages.count; j++) {
            if (bases[j] == package) {
                struct component *dependent = import_package(&importer, python->packages.items[j]);
                dependent->base = base;
                PUSH(arena, *loaded, dependent);
                process->loaded.count = with_base;
            }
        }
        process->loaded.count = at_start;
    }
    try_import_orders(&importer, cuda_users);
}
