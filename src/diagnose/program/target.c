/* Rules about the target as a whole: files that cannot be read or started, kernels, and ND4J's back end. */
#include "base/path.h"
#include "compat/libraries.h"
#include "diagnose/program/advice.h"
#include "inspect/program/java.h"

static void check_defects(const struct facts *facts, struct report *report)
{
    static const enum fault faults[] = {[DEFECT_DAMAGED] = FAULT_FILE_DAMAGED,
                                        [DEFECT_MISSING] = FAULT_LIBRARY_MISSING,
                                        [DEFECT_GLIBC] = FAULT_GLIBC_TOO_OLD};
    EACH (defect, facts->target->defects) {
        struct finding *found = report_error(report, faults[defect->kind], defect->subject);
        found->scope = defect->stops_start ? SCOPE_START : SCOPE_PACKAGE;
        finding_summary(found, "%s", defect->summary);
        finding_evidence(found, "seen on the way from %s", facts->target->name);
        if (defect->kind == DEFECT_MISSING && text_matches(defect->subject, "torch tensorflow jax cupy"))
            finding_fix(found, "install it; or `berth env create NAME %s`, and then `berth run --env NAME -- COMMAND`",
                        defect->subject);
        else if (defect->kind == DEFECT_MISSING)
            finding_fix(found, "install it, or correct its name");
        else if (defect->advice)
            finding_fix(found, "mend the file");
        if (defect->advice)
            finding_command(found, "%s", defect->advice);
    }
}

/* It loads, so the job may go on; but a copy or a download broke off, and the file's GPU code cannot be found. */
static void check_file_ends(const struct facts *facts, struct report *report)
{
    EACH (component, facts->program.components) {
        EACH (entry, (*component)->libraries) {
            const struct library *library = *entry;
            if (!library->elf || library->elf->state != ELF_SOUND || !library->elf->lacks_end ||
                report_find_about(report, library->path, FAULT_FILE_DAMAGED))
                continue;
            struct finding *found = report_error(report, FAULT_FILE_DAMAGED, library->path);
            found->scope = SCOPE_PACKAGE;
            finding_summary(found, "%s is cut short: it may still load, but berth cannot check its GPU code",
                            path_name(library->name));
            finding_evidence(found, "%s ends after %zu bytes, before its table of sections does",
                             path_tidy(report->arena, library->path), library->elf->size);
        }
    }
}

static bool kernel_sets_library_path(const struct target *target)
{
    EACH (change, target->changes)
        if (text_is(change->name, "LD_LIBRARY_PATH"))
            return true;
    return false;
}

/* berth sees this shell's variables. The kernel will see the server's. */
static void check_kernel(const struct facts *facts, struct report *report)
{
    const struct target *target = facts->target;
    if (!target->is_kernel || target->kernel_is_running || kernel_sets_library_path(target))
        return;
    struct finding *found = NULL;
    EACH (component, facts->program.components) {
        EACH (entry, (*component)->libraries) {
            const struct library *library = *entry;
            if (!library->path || library->route != ROUTE_LIBRARY_PATH ||
                text_starts(library->path, facts->scene->link_folder) ||
                !(is_cuda_library(library->name) || is_driver_library(library->name)))
                continue;
            if (!found) {
                found = report_warning(report, FAULT_ENV_NOT_INHERITED, "LD_LIBRARY_PATH");
                found->scope = SCOPE_PACKAGE;
                finding_summary(found,
                                "the kernel finds its CUDA libraries only if Jupyter was started from this shell");
                suggest_kernel_path(found, path_folder(report->arena, library->path));
            }
            if (found->evidence.count < 3)
                finding_evidence(found,
                                 "%s is found through this shell's LD_LIBRARY_PATH, which kernel.json does not set",
                                 library->name);
        }
    }
}

static void check_backend(const struct facts *facts, struct report *report)
{
    const struct java *java = facts->target->java;
    if (!java || !java->native_backend || java->uses_cuda_backend)
        return;
    enum severity severity = !facts->machine->gpus.count ? SEVERITY_NOTE
                             : java->cuda_backend        ? SEVERITY_WARNING
                                                         : SEVERITY_ERROR;
    struct finding *found = report_add(report, severity, FAULT_CPU_ONLY_BUILD, "nd4j-native");
    found->scope = SCOPE_PACKAGE;
    finding_summary(found, "ND4J will use its native back end, which computes on the CPU");
    if (java->cuda_backend) {
        finding_evidence(found, "%s is there too, but BACKEND_PRIORITY_CPU is above BACKEND_PRIORITY_GPU",
                         java->cuda_backend);
        finding_fix(found, "let the CUDA back end have its usual priority");
        finding_command(found, "unset BACKEND_PRIORITY_CPU BACKEND_PRIORITY_GPU");
    } else {
        finding_evidence(found, "it has nd4j-native, and no nd4j-cuda artifact");
        finding_fix(
            found,
            "in pom.xml, put nd4j-cuda-X.Y-platform in place of nd4j-native-platform, where X.Y is an installed CUDA");
    }
}

void diagnose_target(const struct facts *facts, struct report *report)
{
    check_defects(facts, report);
    check_file_ends(facts, report);
    check_kernel(facts, report);
    check_backend(facts, report);
}
