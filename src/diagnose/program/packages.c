/* Rules about what is installed for Python: builds without CUDA, and files that are not the recorded ones. */
#include "base/path.h"
#include "base/quote.h"
#include "compat/libraries.h"
#include "diagnose/program/advice.h"

#define MOST_FILES_SHOWN 3

static bool other_framework_has_cuda(const struct python *python, const struct package *package)
{
    EACH (other, python->packages)
        if (*other != package && (*other)->cuda.count && text_matches((*other)->name, "torch tensorflow jax cupy"))
            return true;
    return false;
}

static void check_cpu_build(const struct facts *facts, const struct component *component, struct report *report)
{
    const struct package *package = component->package;
    if (!package->is_cpu_only || component->imported_after)
        return;
    /* Beside a framework that has the GPU, a CPU build of another is usually meant. */
    bool beside =
        other_framework_has_cuda(facts->target->python, package) && !target_imports(facts->target, package->name);
    int severity = SEVERITY_ERROR - beside - text_is(package->name, "onnxruntime");
    struct finding *found =
        report_about(report, component, facts->machine->gpus.count ? (enum severity)severity : SEVERITY_NOTE,
                     FAULT_CPU_ONLY_BUILD, NEED_GPU);
    finding_summary(found, "%s %s is built without CUDA, so it computes on the CPU", package->name,
                    text_or(package->version, ""));
    finding_evidence(found, "%s", package->build_evidence);
    if (text_is(package->name, "onnxruntime"))
        finding_command(found, "%s && %s", pip_command(facts, "uninstall", "-y onnxruntime"),
                        pip_command(facts, "install", "onnxruntime-gpu[cuda,cudnn]"));
    else
        suggest_framework_build(facts, package, found);
}

/* bitsandbytes picks its library by torch's exact CUDA version. */
static void check_bitsandbytes(const struct facts *facts, const struct component *component, struct report *report)
{
    const struct package *package = component->package, *torch = python_package(facts->target->python, "torch");
    if (!package->cuda_variants.count || !torch || !torch->cuda.count)
        return;
    const char *chosen = text_or(environment_get(facts->variables, "BNB_CUDA_VERSION"), NULL), *best = NULL;
    const char *wanted = chosen ? chosen : text_format(report->arena, "%d%d", torch->cuda.part[0], torch->cuda.part[1]);
    if (strings_have(package->cuda_variants, wanted))
        return;
    /* The nearest below is best, and any of the same major will load. */
    int own = 10 * torch->cuda.part[0] + torch->cuda.part[1], best_distance = 0;
    EACH (variant, package->cuda_variants) {
        int number = version_parse(*variant).part[0], distance = number <= own ? own - number : 10 + number - own;
        if (number / 10 == own / 10 && (!best || distance < best_distance)) {
            best = *variant;
            best_distance = distance;
        }
    }
    struct finding *found = report_about(report, component, SEVERITY_ERROR, FAULT_CUDA_LIB_VERSION_ABSENT, NEED_GPU);
    finding_summary(found, "bitsandbytes has no libbitsandbytes_cuda%s.so, which %s calls for", wanted,
                    chosen ? "BNB_CUDA_VERSION" : "torch's CUDA version");
    finding_evidence(found, "it has libraries for %s", strings_join(report->arena, package->cuda_variants, ", "));
    finding_fix(found, best ? "have it use the nearest one of the same major" : "upgrade it");
    if (!best) {
        const char *newer = package->version ? text_format(report->arena, "bitsandbytes>%.*s",
                                                           (int)strcspn(package->version, "+"), package->version)
                                             : NULL;
        finding_command(
            found, "%s",
            text_or(env_add_command(facts, newer), pip_command(facts, "install", "--upgrade bitsandbytes")));
    } else {
        finding_command(found, "export BNB_CUDA_VERSION=%s", quote_shell(report->arena, best));
        finding_repair(found, "setting BNB_CUDA_VERSION=%s, as bitsandbytes has no library for %s", best, wanted);
        finding_edit(found, EDIT_SET, "BNB_CUDA_VERSION", best);
    }
}

/* The claim that the file on disk does answer, where there is one. */
static const struct recorded_file *overwriter_of(const struct recorded_file *file)
{
    for (const struct recorded_file *rival = file->rival; rival != file; rival = rival->rival)
        if (file->size != file->size_on_disk
                ? rival->size == file->size_on_disk
                : rival->size == file->size && strcmp(rival->hash, file->hash) > 0 && *file->hash)
            return rival;
    return NULL;
}

/* Makes the load failures that concern the file consequences of `cause`, and says whether there are any. */
static bool fold_failures(const struct recorded_file *file, struct finding *cause, const struct facts *facts,
                          struct report *report)
{
    const char *name = path_name(file->path);
    bool any = false;
    EACH (component, facts->program.components) {
        bool concerned = false;
        EACH (problem, (*component)->problems) {
            concerned |=
                problem->need <= NEED_GPU && problem->library && text_is(path_name(problem->library->name), name);
            if (!problem->library && problem->need <= NEED_GPU)
                EACH (needed, problem->user->needs)
                    concerned |= text_is(path_name((*needed)->name), name);
        }
        EACH (finding, report->findings) {
            bool from_loading = (*finding)->library && (*finding)->subject == (*component)->name &&
                                (*finding)->fault != FAULT_FILE_DAMAGED;
            if (concerned && from_loading && !(*finding)->repair)
                (*finding)->cause = cause;
        }
        any |= concerned;
    }
    return any;
}

/* Of two that share files: a GPU build, or the one for the CUDA that a framework here is built for. */
static bool is_preferred(const struct python *python, const struct distribution *distribution)
{
    int major = version_parse(text_after(distribution->name, "_cu1")).part[0] + 10;
    EACH (package, python->packages)
        if (text_has(distribution->name, "_cu1") && (*package)->cuda.part[0] == major)
            return true;
    return text_ends(distribution->name, "_gpu");
}

/* A framework goes by the name that the job imports, whichever distribution it came from. */
static const char *subject_of(const struct python *python, const struct distribution *distribution)
{
    EACH (package, python->packages)
        if ((*package)->distribution == distribution)
            return (*package)->name;
    return distribution->name;
}

static const char *reinstall_command(const struct facts *facts, const struct distribution *distribution)
{
    return pip_command(facts, "install",
                       text_format(facts->scene->arena, "--force-reinstall --no-deps %s==%s", distribution->name,
                                   distribution->version));
}

static struct finding *report_clobbered(const struct facts *facts, const struct distribution *victim,
                                        const struct recorded_file *file, struct report *report)
{
    const struct python *python = facts->target->python;
    const struct recorded_file *rival = overwriter_of(file);
    struct finding *found = report_warning(report, FAULT_WHEEL_CLOBBER, subject_of(python, victim));
    found->scope = SCOPE_PACKAGE;
    if (rival) {
        bool right_one_won = is_preferred(python, rival->owner) && !is_preferred(python, victim);
        const struct distribution *kept = right_one_won ? rival->owner : victim,
                                  *dropped = right_one_won ? victim : rival->owner;
        if (right_one_won && file->size != file->size_on_disk)
            found->severity = SEVERITY_NOTE;
        finding_summary(found,
                        file->size == file->size_on_disk
                            ? "%s %s and %s %s both install the same files, and only one's are there"
                            : "%s %s was overwritten by %s %s, which installs the same files",
                        victim->name, victim->version, rival->owner->name, rival->owner->version);
        finding_fix(found, "keep one of the two; removing either deletes the shared files, so install the other again");
        finding_command(found, "%s && %s",
                        pip_command(facts, "uninstall", text_format(report->arena, "-y %s", dropped->name)),
                        reinstall_command(facts, kept));
    } else {
        finding_summary(found, "libraries of %s %s are %s", victim->name, victim->version,
                        file->size_on_disk < 0 ? "missing" : "not the ones that it installed");
        finding_fix(found, "install it again");
        finding_command(found, "%s", reinstall_command(facts, victim));
    }
    return found;
}

static void check_records(const struct facts *facts, const struct distribution *distribution, struct report *report)
{
    struct finding *found = NULL;
    EACH (entry, distribution->files) {
        const struct recorded_file *file = *entry;
        bool missing = file->size_on_disk < 0, overwritten = overwriter_of(file);
        if (!missing && !overwritten && (file->size < 0 || file->size == file->size_on_disk))
            continue;
        if (!distribution->by_pip && !overwritten)
            continue;
        found = found ? found : report_clobbered(facts, distribution, file, report);
        if (found->evidence.count < MOST_FILES_SHOWN)
            finding_evidence(found, "%s %s", file->path,
                             missing ? "is in its RECORD, and does not exist"
                             : file->size == file->size_on_disk
                                 ? "is in both RECORDs, with different hashes"
                                 : text_format(report->arena, "has %lld bytes, and its RECORD says %lld",
                                               (long long)file->size_on_disk, (long long)file->size));
        bool is_module = text_matches(path_name(file->path), "*.cpython-*.so *.abi3.so");
        if (fold_failures(file, found, facts, report) ||
            (missing && (is_module || text_matches(path_name(file->path), "libtorch* *_cuda.so libcu*"))) ||
            (overwritten && text_matches(distribution->name, "*_gpu cupy*")))
            found->severity = SEVERITY_ERROR;
    }
}

void diagnose_packages(const struct facts *facts, struct report *report)
{
    const struct python *python = facts->target->python;
    if (!python)
        return;
    EACH (component, facts->program.components) {
        if ((*component)->package && (*component)->package->framework) {
            check_cpu_build(facts, *component, report);
            check_bitsandbytes(facts, *component, report);
        }
    }
    EACH (distribution, python->distributions)
        if (!python->has_focus || text_ends((*distribution)->site, "!"))
            check_records(facts, *distribution, report);
}
