/* Carries out the rows of data/frameworks.tsv. data/README.md says what each column means. */
#include "base/file.h"
#include "compat/libraries.h"
#include "inspect/loader/search.h"
#include "inspect/machine/machine.h"
#include "inspect/program/copies.h"
#include "inspect/program/loading.h"
#include "inspect/python/frameworks.h"

struct step {
    struct process *process;
    const struct scene *scene;
    const struct python *python;
    const struct package *package;
    const struct row *row;
    struct mark start;
    struct library *caller;
};

/* Opens the module's file as `import` would. Where that fails, nothing of it stays loaded. */
static struct library *import_file(struct process *process, const char *path, int flags, enum need need)
{
    struct mark mark = process_mark(process);
    struct library *library = process_open(process, NULL, path, flags, need);
    if (process_failed_since(process, mark))
        process_rewind(process, mark, false);
    return library;
}

/* Conditions are separated by " & ". Each is FILES:TEXT, or FILES alone for "exists"; "!" turns it round.
 * JOB stands for the job's own code. */
static bool conditions_hold(const struct step *step, const char *conditions)
{
    struct arena *arena = step->scene->arena;
    strings all = text_words(arena, conditions, "&");
    EACH (entry, all) {
        const char *condition = text_trim(arena, *entry), *text = text_after(condition, ":");
        bool negated = *condition == '!', holds = false;
        strings files = package_paths(step->scene, step->package,
                                      text_slice(arena, condition + negated, strcspn(condition + negated, ":")));
        EACH (file, files)
            holds |= !text || text_has(store_text(step->scene->store, *file), text);
        if (text_starts(condition + negated, "JOB:"))
            EACH (code, step->python->code)
                holds |= text_has(*code, text);
        if (holds == negated)
            return false;
    }
    return true;
}

/* A word is a library's name, or a stem such as "cufft" whose name depends on the CUDA that the package was built for.
 */
static const char *name_for(const struct step *step, const char *word)
{
    struct arena *arena = step->scene->arena;
    if (text_has(word, ".so"))
        return word;
    if (text_is(word, "cudnn"))
        return step->package->cudnn.count ? text_format(arena, "libcudnn.so.%d", step->package->cudnn.part[0]) : NULL;
    return library_soname(arena, word, step->package->cuda);
}

static const char *first_match(const struct step *step, const char *folder, const char *pattern)
{
    strings found = folder ? store_match(step->scene->store, folder, pattern) : (strings){0};
    return found.count ? found.items[0] : NULL;
}

static const char *pattern_for(const struct step *step, const char *word)
{
    if (text_is(word, "nvvm")) /* the wheels for CUDA 12 have the bare name alone */
        return "libnvvm.so*";
    return text_or(name_for(step, word), text_format(step->scene->arena, "lib%s.so.*[0-9]", word));
}

static const char *in_wheels(const struct step *step, const char *word)
{
    struct arena *arena = step->scene->arena;
    const char *own = text_or(cell(library_row(library_stem(arena, word)), "wheel_folder"), word), *found = NULL;
    const char *shared =
        step->package->cuda.count ? text_format(arena, "cu%d", step->package->cuda.part[0]) : "cu[0-9]*";
    EACH (site, step->python->sites) {
        found = found ? found
                      : first_match(step, *site, text_format(arena, "nvidia/%s/lib*/%s", own, pattern_for(step, word)));
        found = found
                    ? found
                    : first_match(step, *site, text_format(arena, "nvidia/%s/lib/%s", shared, pattern_for(step, word)));
    }
    return found;
}

/* Where a preload fails, the framework goes on and leaves the library to the loader. */
static void take_wheel(const struct step *step, const char *word)
{
    const char *path = in_wheels(step, word);
    if (path)
        import_file(step->process, path, 0, need_of_row(step->row));
}

static void take_open(const struct step *step, const char *word)
{
    if (name_for(step, word))
        process_open(step->process, step->caller, name_for(step, word), 0, need_of_row(step->row));
}

/* cuda-pathfinder's order: what is loaded, wheels, conda, the loader, then CUDA_HOME. */
static void take_find(const struct step *step, const char *word)
{
    struct arena *arena = step->scene->arena;
    environment variables = step->scene->variables;
    const char *name = text_or(name_for(step, word), text_format(arena, "lib%s.so", word)),
               *pattern = pattern_for(step, word);
    const char *folders = text_is(word, "nvvm") ? "nvvm/lib64" : "lib*";
    const char *conda =
        text_or(environment_get(variables, "CONDA_PREFIX"), step->python->is_conda ? step->python->prefix : NULL);
    const char *path =
        process_find(step->process, name)
            ? NULL
            : text_or(in_wheels(step, word), first_match(step, conda, path_join(arena, folders, pattern)));
    struct mark mark = process_mark(step->process);
    if (process_open(step->process, step->caller, text_or(path, name), 0, need_of_row(step->row))->path)
        return;
    const char *home =
        text_or(environment_get(variables, "CUDA_HOME"),
                text_or(environment_get(variables, "CUDA_PATH"), name_for(step, word) ? NULL : "/usr/local/cuda"));
    if ((path = first_match(step, home, path_join(arena, folders, pattern)))) {
        process_rewind(step->process, mark, true);
        process_open(step->process, NULL, path, 0, need_of_row(step->row));
    }
}

/* The linker looks along LIBRARY_PATH, and in the folder that Triton names to it. */
static void take_link(const struct step *step, const char *word)
{
    struct arena *arena = step->scene->arena;
    strings folders = text_words(arena, environment_get(step->scene->variables, "LIBRARY_PATH"), ":");
    strings_append(arena, &folders,
                   text_words(arena, environment_get(step->scene->variables, "TRITON_LIBCUDA_PATH"), ":"));
    EACH (folder, folders)
        if (store_elf(step->scene->store, scene_resolve(step->scene, path_join(arena, *folder, word)))->state ==
            ELF_SOUND)
            return;
    struct mark mark = process_mark(step->process);
    take_open(step, word);
    process_rewind(step->process, mark, false);
}

static void take_import(const struct step *step, const char *word)
{
    struct arena *arena = step->scene->arena;
    const struct package *torch = python_package(step->python, "torch");
    if (text_has(word, "{cuda}")) {
        const char *own =
            torch && torch->cuda.count ? text_format(arena, "%d%d", torch->cuda.part[0], torch->cuda.part[1]) : "none";
        word = text_replace(arena, word, "{cuda}",
                            text_or(environment_get(step->scene->variables, "BNB_CUDA_VERSION"), own));
    }
    strings paths = package_paths(step->scene, step->package, word);
    EACH (path, paths)
        if (text_starts(path_name(*path), "lib") || python_takes_module(step->python, path_name(*path)))
            import_file(step->process, *path, text_is(cell(step->row, "how"), "global") ? OPEN_GLOBAL : 0,
                        need_of_row(step->row));
}

static bool has_failed(const struct step *step)
{
    const struct component *component = step->process->component;
    for (size_t i = step->start.problems; i < component->problems.count; i++)
        if (component->problems.items[i].need == NEED_START)
            return true;
    return false;
}

/* The earlier pattern wins. */
static struct library *caller_named(const struct process *process, const char *patterns)
{
    strings each = text_words(process->scene->arena, patterns, " ");
    EACH (pattern, each)
        EACH (library, process->loaded)
            if (text_matches(path_name((*library)->name), *pattern))
                return *library;
    return NULL;
}

static void take_row(struct step *step)
{
    static const struct {
        const char *how;
        void (*take)(const struct step *step, const char *word);
    } ways[] = {{"import", take_import}, {"global", take_import}, {"wheel", take_wheel}, {"retry", take_wheel},
                {"open", take_open},     {"find", take_find},     {"link", take_link}};
    const char *from = cell(step->row, "from");
    /* ctypes is built into some interpreters, and then the program itself is the caller. */
    step->caller = from ? caller_named(step->process, text_is(from, "ctypes") ? "_ctypes.*" : from) : NULL;
    if (from && !step->caller && !text_is(from, "ctypes"))
        return;
    strings words = text_words(step->scene->arena, cell(step->row, "libraries"), " ");
    for (size_t i = 0; i < COUNT(ways); i++)
        if (text_is(cell(step->row, "how"), ways[i].how))
            EACH (word, words)
                ways[i].take(step, *word);
}

static void check_cudnn(const struct step *step)
{
    struct version wanted = step->package->cudnn;
    struct library *cudnn = wanted.count >= 2 ? process_find(step->process, name_for(step, "cudnn")) : NULL;
    struct version found =
        cudnn && cudnn->elf ? cudnn_version(step->scene, step->python, cudnn->path) : (struct version){0};
    if (found.count >= 2 &&
        version_below(VERSION(found.part[0], found.part[1]), VERSION(wanted.part[0], wanted.part[1])))
        PUSH(step->scene->arena, step->process->component->problems,
             {.kind = PROBLEM_OUTDATED,
              .need = step->package->cudnn_is_guess ? NEED_SOME : NEED_GPU,
              .library = cudnn,
              .version = version_text(step->scene->arena, VERSION(wanted.part[0], wanted.part[1])),
              .found_version = found});
}

void framework_load(struct process *process, const struct python *python, const struct package *package)
{
    struct step step = {process, process->scene, python, package, .start = process_mark(process)};
    const struct row *previous = NULL;
    EACH (row, table_frameworks) {
        bool retries = text_is(cell(row, "how"), "retry");
        if (!text_is(cell(row, "package"), package->name) || retries != has_failed(&step) ||
            !conditions_hold(&step, cell(row, "when")) || (package->is_cpu_only && need_of_row(row) != NEED_START))
            continue;
        if (retries)
            process_rewind(process, step.start, true);
        step.row = row;
        take_row(&step);
        if (retries && previous) {
            step.row = previous;
            take_row(&step);
        }
        previous = row;
    }
    check_cudnn(&step);
}
