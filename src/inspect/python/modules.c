/* Tells which of a package's files are loaded, loads them, and weighs each failure. */
#include "inspect/python/modules.h"

#include "base/path.h"
#include "base/platform.h"
#include "compat/libraries.h"
#include "inspect/program/loading.h"
#include "inspect/python/frameworks.h"

#define SIGNS_OF_PRELOADING "*CDLL* *LoadLibrary* *load_library* *preload* *pathfinder* *dlopen*"

bool is_python_module(struct arena *arena, const struct elf *elf, const char *name)
{
    struct symbol entry = symbol_named(text_format(arena, "PyInit_%.*s", (int)strcspn(name, "."), name));
    return elf_find_symbol(elf, &entry);
}

bool python_takes_module(const struct python *python, const char *name)
{
    const char *tag = name + strcspn(name, ".");
    if (text_is(tag, ".so") || text_is(tag, ".abi3.so"))
        return true;
    if (!text_starts(tag, ".cpython-") || strchr(tag + 1, '.') != strrchr(tag, '.') ||
        (text_has(tag, "-linux-") && !text_has(tag, "-" PROCESSOR "-")))
        return false;
    const char *abi = tag + strlen(".cpython-");
    int built = version_parse(abi).part[0], minor = python->version.part[1];
    bool is_free_threaded = abi[strspn(abi, "0123456789")] == 't';
    return !python->version.count || (built == python->version.part[0] * (minor < 10 ? 10 : 100) + minor &&
                                      is_free_threaded == text_is(python->abi_flags, "t"));
}

static const char *linked_framework(const struct elf *elf)
{
    EACH (needed, elf->needed)
        if (framework_of_library(*needed))
            return framework_of_library(*needed);
    return NULL;
}

enum role {
    ROLE_NONE,
    ROLE_MODULE,
    ROLE_PLUGIN
};

/* A wheel cannot hold links, so it may have such a script in the place of the link that the linker looks for. */
static bool is_linker_script(const struct importer *importer, const char *path)
{
    struct store *store = importer->scene->store;
    return text_matches(path_name(path), "lib*.so") && store_elf(store, path)->state == ELF_NOT_ELF &&
           text_matches(store_text(store, path), "*INPUT*(* *GROUP*(*");
}

/* Any other library is checked when a module needs it. */
static enum role role_of(const struct importer *importer, const struct package *package, const char *path)
{
    const char *name = path_name(path);
    bool asked_about = package->in_focus && !package->framework && !is_linker_script(importer, path);
    if (!python_takes_module(importer->python, name) || (text_starts(name, "lib") && is_cuda_library(name)) ||
        text_has(path, ".libs/"))
        return asked_about ? ROLE_PLUGIN : ROLE_NONE;
    if (strchr(name, '.') != strrchr(name, '.'))
        return ROLE_MODULE;
    const struct elf *elf = store_elf(importer->scene->store, path);
    if (is_python_module(importer->scene->arena, elf, name) || (elf->state != ELF_SOUND && !text_starts(name, "lib")))
        return ROLE_MODULE;
    return asked_about || (!package->framework && linked_framework(elf)) ? ROLE_PLUGIN : ROLE_NONE;
}

static bool needs_cuda(const struct elf *elf)
{
    EACH (needed, elf->needed)
        if (is_cuda_library(*needed))
            return true;
    return false;
}

static bool depends_on_torch(const struct importer *importer, const struct package *package)
{
    strings requirements = distribution_requirements(importer->scene, package->distribution);
    EACH (requirement, requirements)
        if (text_matches(*requirement, "torch torch[!-_a-z]*") && !text_has(*requirement, "extra"))
            return true;
    EACH (top, package->tops) {
        const char *init = text_format(importer->scene->arena, "%s/%s/__init__.py", package->site, *top);
        const char *code = store_text(importer->scene->store, init);
        if (text_starts(code, "import torch\n") || text_has(code, "\nimport torch\n"))
            return true;
    }
    return false;
}

/* A module need not link to torch to count on the CUDA libraries that torch has loaded. */
const struct package *package_base(const struct importer *importer, const struct package *package)
{
    if (package->framework)
        return python_package(importer->python, package->framework->base);
    bool uses_cuda = false;
    EACH (file, package->files) {
        const struct elf *elf = role_of(importer, package, *file) ? store_elf(importer->scene->store, *file) : NULL;
        if (elf && linked_framework(elf))
            return python_package(importer->python, linked_framework(elf));
        uses_cuda |= elf && needs_cuda(elf);
    }
    return uses_cuda && depends_on_torch(importer, package) ? python_package(importer->python, "torch") : NULL;
}

/* Whether the Python code above a module seems to load libraries itself before it imports the module. */
static bool package_preloads(const struct importer *importer, const struct package *package, const char *module)
{
    struct arena *arena = importer->scene->arena;
    for (const char *folder = path_folder(arena, module); path_inside(folder, package->site);
         folder = path_folder(arena, folder))
        if (text_matches(store_text(importer->scene->store, path_join(arena, folder, "__init__.py")),
                         SIGNS_OF_PRELOADING))
            return true;
    return false;
}

static bool package_defines(const struct importer *importer, const struct package *package, const struct symbol *symbol)
{
    EACH (file, package->files)
        if (elf_find_symbol(store_elf(importer->scene->store, *file), symbol))
            return true;
    return false;
}

enum module_import module_import(const struct scene *scene, const struct package *package, const char *module)
{
    struct arena *arena = scene->arena;
    const char *inside = path_inside(module, package->site), *name = path_name(module);
    if (!inside || !strchr(inside, '/'))
        return IMPORT_AT_ONCE;
    const char *init = text_format(arena, "%s/%.*s/__init__.py", package->site, (int)strcspn(inside, "/"), inside);
    const char *code = store_text(scene->store, init), *previous = "";
    strings lines = text_words(arena, code, "\n");
    enum module_import way = IMPORT_UNSEEN;
    EACH (line, lines) {
        bool at_margin = text_matches(*line, "import?* from?*");
        if ((at_margin || text_starts(previous, "try:")) &&
            strings_have(text_words(arena, *line, " \t\r.,()"), text_slice(arena, name, strcspn(name, ".")))) {
            if (at_margin)
                return IMPORT_AT_ONCE;
            way = text_has(code, " raise") ? way : IMPORT_GUARDED;
        }
        previous = *line;
    }
    return way;
}

static bool imported_at_once(const struct importer *importer, const struct package *package, const char *module)
{
    return module_import(importer->scene, package, module) == IMPORT_AT_ONCE;
}

/* A module that is not linked to torch and uses its stable interface is a bridge, imported only once torch is. */
static bool is_bridge(const struct problem *problem)
{
    return text_matches(problem->symbols.items[0].name, "aoti_torch_* torch_*");
}

static bool is_harmless(const struct importer *importer, const struct package *package, const char *module,
                        const struct problem *problem)
{
    if (problem->kind != PROBLEM_SYMBOL) /* the table has all that a framework must find */
        return problem->kind == PROBLEM_MISSING && package->framework;
    if (package_defines(importer, package, &problem->symbols.items[0]))
        return true; /* it may load that file globally first */
    return is_bridge(problem) && !linked_framework(store_elf(importer->scene->store, module)) &&
           !imported_at_once(importer, package, module);
}

/* How much a failure matters. Healthy packages ship modules for libraries that the user may not have. */
static void weigh_problems(const struct importer *importer, const struct package *package, const char *module,
                           struct mark mark)
{
    struct component *component = importer->process->component;
    for (size_t i = mark.problems; i < component->problems.count; i++) {
        struct problem *problem = &component->problems.items[i];
        if (is_harmless(importer, package, module, problem))
            problem->need = NEED_OPTIONAL;
        else if (problem->kind == PROBLEM_MISSING && problem->need == NEED_START &&
                 !imported_at_once(importer, package, module))
            problem->need = NEED_SOME;
    }
}

static const struct map *own_files(const struct importer *importer, const struct package *package)
{
    struct map *files = NEW(importer->scene->arena, struct map);
    EACH (file, package->files)
        map_set(importer->scene->arena, files, path_name(*file), *file);
    return files;
}

static bool lacks_other_than_cuda(const struct problem *problem)
{
    return problem->kind == PROBLEM_MISSING && !is_cuda_library(problem->library->name);
}

/* Returns whether it would load. */
static bool load_module(const struct importer *importer, const struct package *package, const char *path,
                        enum need need)
{
    struct process *process = importer->process;
    struct mark mark = process_mark(process);
    process_open(process, NULL, path, 0, need);
    if (!process_failed_since(process, mark))
        return true;
    bool preloads = package->framework || package->in_focus || package_preloads(importer, package, path);
    /* Code that berth does not read stands between, and a package loads what it ships. */
    if (preloads || !imported_at_once(importer, package, path)) {
        process_rewind(process, mark, true);
        load_with_helpers(process, path, preloads ? &importer->python->libraries : own_files(importer, package), 0,
                          need);
        if (!process_failed_since(process, mark))
            return true;
    }
    weigh_problems(importer, package, path, mark);
    process_rewind(process, mark, false);
    return false;
}

void load_modules(const struct importer *importer, const struct package *package)
{
    struct component *component = importer->process->component;
    size_t first = component->problems.count, working = 0, modules = 0;
    EACH (file, package->files) {
        enum role role = role_of(importer, package, *file);
        modules += role == ROLE_MODULE;
        /* Where the package can do without a module, it works either way. */
        if (role != ROLE_NONE)
            working += load_module(importer, package, *file, package->framework ? NEED_SOME : NEED_START) ||
                       module_import(importer->scene, package, *file) == IMPORT_GUARDED;
    }
    bool explained = false; /* by something graver than a library that may be optional */
    for (size_t i = first; i < component->problems.count; i++)
        explained |=
            component->problems.items[i].need != NEED_OPTIONAL && !lacks_other_than_cuda(&component->problems.items[i]);
    for (size_t i = first; i < component->problems.count && !package->framework; i++) {
        struct problem *problem = &component->problems.items[i];
        /* With none working there is nothing optional about it; with some, only a missing CUDA is worth a warning. */
        if (problem->need == NEED_SOME && modules > 1 && lacks_other_than_cuda(problem) &&
            (explained || (working && !package->in_focus)))
            problem->is_minor = true;
        else if (problem->need == NEED_SOME && (!working || package->in_focus))
            problem->need = NEED_START;
    }
}
