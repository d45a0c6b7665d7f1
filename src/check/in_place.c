/* Analyses a running process twice, as it is and as if started again, and turns the repairs into steps for it. */
#include "check/in_place.h"

#include "base/file.h"
#include "compat/libraries.h"
#include "diagnose/program/restart.h"
#include "inspect/loader/search.h"

/* Of the driver, what computing needs. Its video and graphics libraries start the card when they are merely loaded. */
#define COMPUTE_LIBRARIES                                                                                       \
    "libcuda.so* libnvidia-ml.so* libnvidia-ptxjitcompiler.* libnvidia-nvvm* libnvidia-gpucomp.* libdxcore.so " \
    "libnvidia-tileiras.* libnvidia-fatbinaryloader.*"

static const char *missing_tool(const struct check *check)
{
    EACH (link, check->plan.links)
        if (text_is(link->name, "bin/nvidia-smi"))
            return NULL;
    return check->installs.host && !check->bare.facts->driver.program ? check->installs.host->program : NULL;
}

bool in_place_check(struct in_place *result, struct arena *arena, const struct running *running, const char *program,
                    strings python_path, double time_limit, struct error *error)
{
    struct check *check = check_begin(arena, running->variables, NULL, time_limit);
    *result = (struct in_place){check};
    check_analyse(check, NULL);
    check_start_probe(check);
    const struct target *restart = target_of_restart(check_scene(check), running, program, python_path);
    if (restart->failure)
        return fail(error, "%s", restart->trouble);
    check_analyse(check, restart);
    struct report bare = check->bare.report, repaired = check->repaired.report;
    result->for_children = check->plan;
    result->tool = missing_tool(check);

    check_analyse(check, target_of_running(check_scene(check), running, restart));
    diagnose_restart(check->bare.facts, &bare, &repaired, &check->report);
    check_finish_probe(check);
    return true;
}

strings in_place_repairs(const struct in_place *state)
{
    struct arena *arena = state->check->arena;
    strings lines = {0};
    EACH (repair, state->check->plan.repairs)
        strings_add(arena, &lines, (*repair)->summary);
    EACH (repair, state->for_children.repairs)
        if (!strings_have(lines, (*repair)->summary))
            strings_add(arena, &lines, text_format(arena, "%s, for the programs that it starts", (*repair)->summary));
    if (state->tool)
        PUSH(arena, lines, text_format(arena, "putting %s on PATH", state->tool));
    return lines;
}

struct loading {
    const struct scene *scene;
    const char *folder; /* where the links really are */
    strings *files;
    LIST(const struct elf *) seen;
};

/* What it needs goes first: loaded by path, it has no requester whose search path it could use. */
static void add_with_needs(struct loading *loading, const struct library *library)
{
    struct arena *arena = loading->scene->arena;
    if (!library->elf || library->is_resident || is_glibc_library(path_name(library->name)))
        return;
    EACH (elf, loading->seen)
        if (*elf == library->elf)
            return;
    PUSH(arena, loading->seen, library->elf);
    EACH (needed, library->needs)
        add_with_needs(loading, *needed);
    const char *link = path_inside(library->path, loading->scene->link_folder);
    PUSH(arena, *loading->files, link ? path_join(arena, loading->folder, link) : path_absolute(arena, library->path));
}

/* As the analysis met it, or else loaded by itself; NULL where that would fail. */
static const struct library *library_of(const struct facts *facts, const struct link *link)
{
    const struct elf *elf = store_elf(facts->scene->store, link->target);
    EACH (component, facts->program.components)
        EACH (library, (*component)->libraries)
            if ((*library)->elf == elf && text_is((*library)->name, link->name))
                return *library;
    struct component *alone = component_new(facts->scene->arena, COMPONENT_PROGRAM, link->name);
    struct process *process = process_start_under(facts->scene, alone, facts->target->path, facts->target->glibc);
    struct mark mark = process_mark(process);
    const struct library *library = process_open(process, NULL, link->name, OPEN_LAZY, NEED_OPTIONAL);
    return library->elf == elf && !process_failed_since(process, mark) ? library : NULL;
}

static void list_loads(const struct check *check, const char *folder, struct in_place_steps *steps)
{
    struct loading loading = {check->repaired.facts->scene, folder, &steps->files};
    EACH (link, check->plan.links) {
        if (strchr(link->name, '/') || (is_driver_library(link->name) && !text_matches(link->name, COMPUTE_LIBRARIES)))
            continue;
        const struct library *library = library_of(check->repaired.facts, link);
        if (!library)
            continue;
        add_with_needs(&loading, library);
        if (!text_is(library->elf->soname, link->name))
            PUSH(check->arena, steps->names, path_join(check->arena, folder, link->name));
    }
}

/* A folder that both plans put first must not be there twice. */
static environment without_repeats(struct arena *arena, environment variables, const char *name)
{
    strings kept = {0}, entries = text_split(arena, environment_get(variables, name), ":");
    EACH (entry, entries)
        if (!text_matches(*entry, "*/berth*/links/*") || !strings_have(kept, *entry))
            PUSH(arena, kept, *entry);
    return entries.count ? environment_with(arena, variables, name, strings_join(arena, kept, ":")) : variables;
}

bool in_place_prepare(const struct in_place *state, struct in_place_steps *steps, struct error *error)
{
    const struct check *check = state->check;
    struct arena *arena = check->arena;
    const char *own = plan_make_folder(arena, &check->plan, check->variables, error);
    const char *children = own ? plan_make_folder(arena, &state->for_children, check->variables, error) : NULL;
    if (!children)
        return false;
    *steps = (struct in_place_steps){0};
    list_loads(check, own, steps);

    /* The frameworks read LD_LIBRARY_PATH themselves, so the process's own links go on it too. */
    environment variables = plan_environment(arena, &check->plan, own, check->variables);
    variables = plan_environment(arena, &state->for_children, children, variables);
    variables = without_repeats(arena, without_repeats(arena, variables, "LD_LIBRARY_PATH"), "PATH");
    if (state->tool)
        variables = environment_with_first(arena, variables, "PATH", path_folder(arena, state->tool));
    steps->changes = environment_changes(arena, check->variables, variables);
    return true;
}
