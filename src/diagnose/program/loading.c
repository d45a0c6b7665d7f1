/* Hands each of the loader model's problems to its rule, and has those about files that the loader refuses. */
#include "base/path.h"
#include "base/quote.h"
#include "compat/libraries.h"
#include "diagnose/program/trouble.h"

static void report_unusable(struct trouble *trouble)
{
    const struct problem *problem = trouble->problem;
    const struct elf *elf = problem->library->elf;
    const char *path = path_tidy(trouble->arena, problem->library->path);
    bool noexec = problem->kind == PROBLEM_NOEXEC;
    const char *what =
        noexec ? "lies on a noexec mount"
               : text_or(elf->trouble, elf->is_dynamic ? "is a program, and not a library" : "is not a shared library");
    struct finding *found = trouble_finding(trouble, noexec ? FAULT_NOEXEC_MOUNT : FAULT_FILE_DAMAGED);
    trouble_summary(trouble, found, text_format(trouble->arena, "%s %s", trouble->name, what));
    trouble_evidence(found, "%s %s%s", path, what,
                     noexec ? ", so the loader gives \"failed to map segment from shared object\"" : "");
    const struct package *package = trouble->component->package;
    if (problem->copy) {
        trouble_evidence(found, "%s would serve", problem->copy->path);
        trouble_repair_with_copy(trouble, found);
    } else if (noexec) {
        finding_fix(found, "move it, or the environment that it is part of, to a mount that allows running code");
    } else if (package && package->distribution && !package->in_focus && path_inside(path, package->site)) {
        const struct recorded_file *record = map_get(&trouble->facts->target->python->records, path);
        const struct distribution *owner = record ? record->owner : package->distribution;
        finding_fix(found, "install it again");
        finding_command(found, "%s",
                        pip_command(trouble->facts, "install",
                                    text_format(trouble->arena, "--force-reinstall --no-deps --no-cache-dir %s==%s",
                                                owner->name, owner->version)));
    }
}

static void report_executable_stack(struct trouble *trouble)
{
    struct finding *found = trouble_finding(trouble, FAULT_EXECSTACK_REFUSED);
    const char *path = path_tidy(trouble->arena, trouble->problem->library->path);
    trouble_summary(trouble, found,
                    text_format(trouble->arena, "%s asks for an executable stack, which glibc refuses from 2.41 on",
                                trouble->name));
    trouble_evidence(found, "%s has an executable PT_GNU_STACK, or none", path);
    finding_fix(found, "upgrade the package, or clear the flag, which few libraries really need");
    finding_command(found, "patchelf --clear-execstack %s", quote_path(trouble->arena, path));
    finding_repair(found, "allowing an executable stack, for %s", trouble->name);
    finding_edit(found, EDIT_FIRST, "GLIBC_TUNABLES", "glibc.rtld.execstack=2");
}

static void check_problem(struct trouble *trouble)
{
    const struct problem *problem = trouble->problem;
    if (problem->kind == PROBLEM_MISSING)
        report_missing(trouble);
    else if (problem->kind == PROBLEM_EXECUTABLE_STACK)
        report_executable_stack(trouble);
    else if (problem->kind == PROBLEM_OUTDATED)
        report_old_cudnn(trouble);
    else if (problem->kind == PROBLEM_VERSION && is_glibc_library(trouble->name))
        report_old_glibc(trouble);
    else if (problem->kind == PROBLEM_VERSION || problem->kind == PROBLEM_SYMBOL)
        report_mismatch(trouble);
    else if (problem->library && (!is_driver_library(trouble->name) || problem->kind == PROBLEM_NOEXEC ||
                                  problem->library->route == ROUTE_PATH))
        report_unusable(trouble); /* a broken libcuda has its own rule */
}

/* A program's RPATH can lead it to a stub that no other program meets. */
static void check_own_libcuda(const struct facts *facts, const struct component *component, struct report *report)
{
    const struct driver_file *file = component->driver;
    const char *objection = file && facts->machine->gpus.count ? libcuda_objection(facts, file) : NULL;
    if (!objection || text_is(file->real_path, facts->driver.libcuda.real_path))
        return;
    displace_driver_file(facts, file, objection,
                         report_about(report, component, SEVERITY_ERROR, FAULT_WRONG_LIBCUDA, NEED_GPU));
}

/* What a stub or a foreign glibc lacks says nothing more. */
static bool is_explained(const struct facts *facts, const struct component *component, const struct problem *problem,
                         const struct report *report)
{
    bool in_driver = problem->user && is_driver_library(path_name(problem->user->name)) && facts->machine->gpus.count &&
                     !facts->target->is_library;
    bool wrong_driver = component->driver && libcuda_objection(facts, component->driver) &&
                        problem->kind == PROBLEM_SYMBOL && problem->library == component->libcuda;
    bool mixed =
        report_find(report, FAULT_GLIBC_MIXED, SEVERITY_ERROR) &&
        (problem->kind == PROBLEM_SYMBOL || (problem->library && is_glibc_library(path_name(problem->library->name))));
    return problem->need == NEED_OPTIONAL || in_driver || wrong_driver || mixed;
}

void diagnose_loading(const struct facts *facts, struct report *report)
{
    EACH (entry, facts->program.components) {
        const struct component *component = *entry;
        check_own_libcuda(facts, component, report);
        EACH (problem, component->problems) {
            /* ctypes only opens what the package's own code asks for. */
            bool by_code = !problem->user || (problem->library && problem->library->opened_later &&
                                              text_starts(path_name(problem->user->name), "_ctypes."));
            const char *user = by_code ? component->name : path_name(problem->user->name);
            struct trouble trouble = {facts,     report,  report->arena,
                                      component, problem, problem->library ? path_name(problem->library->name) : user,
                                      user};
            if (!is_explained(facts, component, problem, report))
                check_problem(&trouble);
        }
    }
}
