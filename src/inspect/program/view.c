/* Loads a target into the model. */
#include "base/file.h"
#include "base/limit.h"
#include "compat/libraries.h"
#include "inspect/binary/fatbin.h"
#include "inspect/loader/search.h"
#include "inspect/program/copies.h"
#include "inspect/program/java.h"
#include "inspect/program/loading.h"
#include "inspect/program/running.h"

/* NVIDIA's own libraries compile or pick their kernels in ways that their fatbins do not show. */
static void read_gpu_code(const struct scene *scene, const struct target *target, components loaded)
{
    EACH (component, loaded) {
        EACH (entry, (*component)->libraries) {
            struct library *library = *entry;
            const char *name = path_name(library->name);
            bool asked_about = library->path && text_is(library->path, target->path);
            if (library->elf && !is_driver_library(name) &&
                (!is_cuda_library(name) || (asked_about && !text_starts(name, "libcu"))))
                library->code = elf_gpu_code(scene->arena, library->elf);
        }
    }
}

static void note_unread(const struct scene *scene, struct target_view *view)
{
    EACH (component, view->components)
        if ((*component)->libraries.count > MOST_LIBRARIES)
            PUSH(scene->arena, view->unchecked,
                 text_format(scene->arena, "the rest of %s: it has more than %d libraries" THE_LIMIT,
                             (*component)->name, MOST_LIBRARIES));
    EACH (component, view->components)
        EACH (library, (*component)->libraries)
            if ((*library)->elf && (*library)->elf->state == ELF_UNMAPPED)
                strings_add(scene->arena, &view->unchecked,
                            text_format(scene->arena, "%s, which %s", (*library)->path, (*library)->elf->trouble));
}

/* No table says what an unknown program opens, but one that runs shows it. */
static void open_residents(struct process *process, const struct running *running)
{
    EACH (path, running->loaded)
        if (is_library_name(path_name(*path)))
            process_open(process, NULL, text_or(store_elf(process->scene->store, *path)->soname, *path), OPEN_LAZY,
                         NEED_OPTIONAL);
}

/* What has loaded found all that it needs to, if by a way that the model does not know. */
static void excuse_residents(components loaded)
{
    EACH (component, loaded)
        EACH (problem, (*component)->problems)
            if (problem->user && problem->user->is_resident && problem->kind == PROBLEM_SYMBOL &&
                !problem->at_first_call)
                problem->need = NEED_OPTIONAL;
}

struct target_view target_view_of(const struct scene *scene, const struct target *target)
{
    struct arena *arena = scene->arena;
    struct target_view view = {0};
    strings_append(arena, &view.unchecked, target->unchecked);
    if (target->is_berth || (!target->path && !target->python && !target->java))
        return view;

    struct component *program = component_new(arena, COMPONENT_PROGRAM, path_name(text_or(target->path, target->name)));
    struct process *process =
        process_start_under(scene, program, target->is_library ? NULL : target->path, target->glibc);
    PUSH(arena, view.components, program);
    view.process = process;
    view.has_own_loader = !file_is_same(process->system->path, system_loader(scene->store, NULL)->path);
    if (target->is_library) {
        process->assumed_symbols = "Py* _Py* JNI_* napi_*";
        process_open(process, NULL, target->path, 0, NEED_START);
    }
    if (target->running && !target->python)
        open_residents(process, target->running);
    load_later_libraries(process, (struct mark){0});
    if (target->python)
        python_load(process, target->python, &view.components);
    if (target->java)
        java_load(process, target->java, &view.components);

    if (target->running)
        excuse_residents(view.components);
    read_gpu_code(scene, target, view.components);
    find_copies(process, target, view.components);
    note_unread(scene, &view);
    view.toolchain = toolchain_of(scene, target);
    return view;
}

void list_hidden_copies(const struct target_view *view)
{
    EACH (component, view->components)
        EACH (library, (*component)->libraries)
            if ((*library)->elf && (*library)->route != ROUTE_PATH)
                search_hidden_copies(view->process, *library);
}
