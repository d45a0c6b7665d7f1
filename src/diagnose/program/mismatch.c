/* Rules about a library that is found and is the wrong one: it lacks a symbol or a version, or is too old. */
#include "base/path.h"
#include "base/quote.h"
#include "compat/libraries.h"
#include "diagnose/program/trouble.h"

#define SYMBOLS_SHOWN 2

void report_old_glibc(struct trouble *trouble)
{
    const struct problem *problem = trouble->problem;
    const struct private_glibc *own = trouble->facts->target->glibc;
    struct finding *found = trouble_finding(trouble, FAULT_GLIBC_TOO_OLD);
    const char *folder = path_folder(trouble->arena, problem->user->path);
    trouble_summary(trouble, found,
                    text_format(trouble->arena, "%s needs %s, and the %s has glibc %s", trouble->user, problem->version,
                                own ? "environment" : "system",
                                version_text(trouble->arena, own ? own->version : trouble->facts->machine->glibc)));
    trouble_evidence(found, "%s, found through %s, needs %s of %s", path_tidy(trouble->arena, problem->user->path),
                     problem->user->via, problem->version, trouble->name);
    found->library = trouble->user;
    /* Apptainer's --nv brings the host's general GL libraries along with the driver. */
    if (problem->user->route == ROUTE_LIBRARY_PATH) {
        finding_fix(found, "keep %s off LD_LIBRARY_PATH, so that the system's own %s loads", folder, trouble->user);
        finding_command(found, "%s", command_without_entry(trouble->facts, "LD_LIBRARY_PATH", folder));
        finding_repair(found, "leaving %s off LD_LIBRARY_PATH, as its %s needs a newer glibc", folder, trouble->user);
        finding_edit(found, EDIT_DROP, "LD_LIBRARY_PATH", folder);
        if (trouble->facts->installs->host && text_is(trouble->facts->installs->host->folder, folder))
            finding_links(found, trouble->facts->installs->host->links);
    } else if (trouble->component->package && trouble->component->package->distribution &&
               !suggest_framework_build(trouble->facts, trouble->component->package, found)) {
        finding_fix(found, "use an older release, or build this one here; never put another glibc on LD_LIBRARY_PATH");
        suggest_rebuild(trouble->facts, trouble->component->package, "", found);
    }
}

static const char *lack_of(const struct trouble *trouble)
{
    const struct problem *problem = trouble->problem;
    if (problem->kind == PROBLEM_VERSION)
        return text_format(trouble->arena, "version %s", problem->version);
    strings names = {0};
    for (size_t i = 0; i < problem->symbols.count && i < SYMBOLS_SHOWN; i++)
        PUSH(trouble->arena, names, problem->symbols.items[i].name);
    return text_format(trouble->arena, "%s%s", strings_join(trouble->arena, names, ", "),
                       problem->symbol_count > SYMBOLS_SHOWN
                           ? text_format(trouble->arena, " and %zu more", problem->symbol_count - SYMBOLS_SHOWN)
                           : "");
}

static void suggest_unshadowing(const struct trouble *trouble, struct finding *found)
{
    const struct library *library = trouble->problem->library;
    const char *folder = path_folder(trouble->arena, library->path);
    const char *copy = trouble->problem->copy->path,
               *obstacle = strchr(copy, ' ') ? "a space" : path_loader_obstacle(copy);
    trouble_evidence(found, "%s would serve", copy);
    trouble_repair_with_copy(trouble, found);
    if (trouble->component->imported_after) {
        finding_fix(found, "import %s before %s", trouble->component->name, trouble->component->imported_after);
    } else if (library->route == ROUTE_LIBRARY_PATH) {
        finding_fix(found, "take %s off LD_LIBRARY_PATH, or unload the module that put it there", folder);
        finding_command(found, "%s", command_without_entry(trouble->facts, "LD_LIBRARY_PATH", folder));
    } else if (obstacle) {
        suggest_plain_folder(found, path_folder(trouble->arena, copy), "LD_PRELOAD", obstacle);
    } else {
        finding_fix(found, "load the right copy first");
        finding_command(found, "export LD_PRELOAD=%s", quote_shell(trouble->arena, copy));
    }
}

static void suggest_matching_build(const struct trouble *trouble, struct finding *found)
{
    const struct component *component = trouble->component;
    const struct problem *problem = trouble->problem;
    if (problem->module) {
        finding_fix(found, "load a module with a newer one");
        finding_command(found, "module load %s", quote_shell(trouble->arena, problem->module));
    } else if (found->fault == FAULT_LIBSTDCXX_TOO_OLD) {
        finding_fix(found, "install a newer libstdc++; in an active conda environment `berth run` finds it");
        finding_command(found, "conda install -c conda-forge libstdcxx-ng");
    } else if (problem->library && is_cuda_library(trouble->name)) {
        const char *unused,
            *wheel = library_wheel(trouble->arena, trouble->name, component_cuda(trouble->arena, component, &unused));
        finding_fix(found, "install a newer %s", trouble->name);
        if (wheel)
            finding_command(found, "%s",
                            pip_command(trouble->facts, "install", text_format(trouble->arena, "--upgrade %s", wheel)));
    } else if (component->base) {
        trouble_evidence(found, "%s is %s", component->base->name,
                         text_or(component->base->package->version, "of an unknown version"));
        finding_fix(found, "install the wheel that was built for exactly that %s, or build it here",
                    component->base->name);
        suggest_build_for_base(trouble->facts, component, found);
    }
}

static void report_stray_part(struct trouble *trouble)
{
    const struct library *part = trouble->problem->library;
    struct finding *found = trouble_finding(trouble, FAULT_LIB_SHADOWED);
    trouble_summary(trouble, found,
                    text_format(trouble->arena,
                                "the %s that loads first is from another release than the rest of its cuDNN",
                                trouble->name));
    trouble_evidence(found, "%s is found through %s, and needs %s", path_tidy(trouble->arena, part->path), part->via,
                     lack_of(trouble));
    suggest_unshadowing(trouble, found);
    found->repair->preload = NULL; /* the links come first on that path, and one finding does for all the parts */
}

/* A symbol or a version is lacking. */
void report_mismatch(struct trouble *trouble)
{
    const struct problem *problem = trouble->problem;
    const struct library *library = problem->library;
    if (problem->copy && library == problem->user) {
        report_stray_part(trouble);
        return;
    }
    bool misnamed = library && library->elf && is_cuda_library(trouble->name) && library->elf->soname &&
                    !text_is(library->elf->soname, trouble->name);
    enum fault fault = library && is_compiler_library(trouble->name) ? FAULT_LIBSTDCXX_TOO_OLD
                       : problem->copy                               ? FAULT_LIB_SHADOWED
                       : misnamed                                    ? FAULT_CUDA_LIB_VERSION_ABSENT
                       : library && is_driver_library(trouble->name) ? FAULT_DRIVER_TOO_OLD
                                                                     : FAULT_ABI_MISMATCH;
    struct finding *found = trouble_finding(trouble, fault);
    const char *lack = lack_of(trouble);
    trouble_summary(trouble, found,
                    !library ? text_format(trouble->arena, "%s was built against another version of %s", trouble->user,
                                           trouble->component->base ? trouble->component->base->name : "a library")
                    : misnamed ? text_format(trouble->arena, "its %s is really %s", trouble->name, library->elf->soname)
                               : text_format(trouble->arena, "the %s that loads%s is too old for %s", trouble->name,
                                             problem->copy ? " first" : "", trouble->user));
    trouble_evidence(found, "%s needs %s, which %s", path_tidy(trouble->arena, problem->user->path), lack,
                     library ? text_format(trouble->arena, "%s lacks; that copy is found through %s",
                                           path_tidy(trouble->arena, library->path), library->via)
                             : "no loaded library defines");
    if (fault == FAULT_DRIVER_TOO_OLD)
        found->library = NULL;
    else if (problem->copy)
        suggest_unshadowing(trouble, found);
    else if (trouble->is_first)
        suggest_matching_build(trouble, found);
}

void report_old_cudnn(struct trouble *trouble)
{
    const struct problem *problem = trouble->problem;
    struct finding *found = trouble_finding(trouble, FAULT_CUDNN_TOO_OLD);
    trouble_summary(trouble, found,
                    text_format(trouble->arena, "it wants cuDNN %s or later, and gets %s", problem->version,
                                version_text(trouble->arena, problem->found_version)));
    trouble_evidence(found, "%s loads from %s, through %s", trouble->name,
                     path_tidy(trouble->arena, problem->library->path), problem->library->via);
    if (problem->copy)
        suggest_unshadowing(trouble, found);
    else
        suggest_matching_build(trouble, found);
}
