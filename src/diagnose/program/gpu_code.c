/* Rules about a component's CUDA version and GPU code, against the driver and each card. */
#include "compat/gpu_code.h"

#include "base/path.h"
#include "diagnose/program/advice.h"

struct subject {
    const struct facts *facts;
    struct report *report;
    struct arena *arena;
    const struct component *component;
    struct driver_level level;
    struct jit_rules rules;
};

static struct driver_level level_of_file(const struct driver_file *file)
{
    return driver_level(version_parse(file->version), file->cuda);
}

/* A compat driver that works raises the level. */
static struct driver_level level_for(const struct facts *facts, const struct component *component)
{
    const struct driver_file *file = component->driver ? component->driver : &facts->driver.libcuda;
    bool newer = version_below(facts->machine->level.driver, version_parse(file->version));
    return newer && !libcuda_objection(facts, file) ? level_of_file(file) : facts->machine->level;
}

static const char *jit_variable(const struct facts *facts, const char *first, const char *second)
{
    return jit_variable_is_on(facts->variables, first)    ? first
           : jit_variable_is_on(facts->variables, second) ? second
                                                          : NULL;
}

static const char *forbids_ptx(const struct facts *facts)
{
    return jit_variable(facts, "CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT");
}

static const char *forces_ptx(const struct facts *facts)
{
    return jit_variable(facts, "CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT");
}

/* Proposes a compat driver on the disk that runs `cuda` and compiles `ptx`; or says where to get one. */
static void offer_compat(const struct subject *subject, struct version cuda, struct version ptx, struct finding *found)
{
    const struct facts *facts = subject->facts;
    EACH (install, facts->installs->all) {
        const struct driver_file *file = &install->libcuda;
        if (file->kind != DRIVER_FILE_REAL || !version_below(subject->level.driver, version_parse(file->version)) ||
            libcuda_objection(facts, file) || driver_runs(level_of_file(file), cuda) != ANSWER_YES ||
            version_below(level_of_file(file).ptx, ptx))
            continue;
        finding_evidence(found, "the compat driver %s would serve, and accepts this card and kernel module",
                         file->real_path);
        finding_repair(found, "using the compat driver %s from %s, for %s", file->version, install->folder,
                       subject->component->name)
            ->preload = "libcuda.so.1";
        finding_links(found, install->links);
        found->repair->overrides = true;
        return;
    }
}

static const char *driver_text(const struct subject *subject)
{
    return text_format(subject->arena, "driver %s", text_or(subject->facts->machine->driver_version, "?"));
}

static bool check_runtime(const struct subject *subject)
{
    const struct component *component = subject->component;
    const char *evidence = "";
    struct version cuda = component_cuda(subject->arena, component, &evidence);
    enum answer answer = driver_runs(subject->level, cuda);
    struct finding *by_symbol = report_find_about(subject->report, component->name, FAULT_DRIVER_TOO_OLD);
    if (answer == ANSWER_YES && !by_symbol)
        return true;
    struct finding *found =
        by_symbol ? by_symbol
                  : report_about(subject->report, component, answer == ANSWER_NO ? SEVERITY_ERROR : SEVERITY_WARNING,
                                 FAULT_DRIVER_TOO_OLD, NEED_GPU);
    if (answer == ANSWER_NO && found->severity != SEVERITY_ERROR) {
        found->severity = SEVERITY_ERROR;
        found->scope = component->kind == COMPONENT_PACKAGE ? SCOPE_PACKAGE : SCOPE_GPU;
    }
    if (answer != ANSWER_YES) {
        finding_summary(found, "%s is built for CUDA %s, and %s runs CUDA up to %s", component->name,
                        version_text(subject->arena, cuda), driver_text(subject),
                        version_text(subject->arena, subject->level.cuda));
        finding_evidence(found, "%s", text_or(evidence, "its files give that version"));
        finding_evidence(found, "that needs driver %s or later (error 35)",
                         text_or(driver_needed_for(cuda), "of its own time"));
    }
    if (component->base)
        found->cause = report_find_about(subject->report, component->base->name, FAULT_DRIVER_TOO_OLD);
    if (!suggest_framework_build(subject->facts, component->package, found))
        finding_fix(found,
                    "use a build for CUDA %d, or upgrade the driver; a data-centre card can use NVIDIA's cuda-compat "
                    "package instead, without root",
                    subject->level.cuda.part[0]);
    offer_compat(subject, cuda, (struct version){0}, found);
    return false;
}

static void suggest_build_for(const struct subject *subject, const struct gpu *gpu, struct finding *found)
{
    const struct component *component = subject->component;
    const char *first = cell(family_of_sm(gpu->sm), "first_cuda"), *last = cell(family_of_sm(gpu->sm), "last_cuda");
    if (suggest_framework_build(subject->facts, component->package, found))
        return;
    finding_fix(found, "build it for sm_%d%s", gpu->sm,
                !first                      ? ""
                : version_parse(last).count ? text_format(subject->arena, ", with CUDA %s to %s", first, last)
                                            : text_format(subject->arena, ", with CUDA %s or later", first));
    if (component->package && subject->facts->target->python)
        suggest_rebuild(subject->facts, component->package,
                        text_format(subject->arena, component->base ? "TORCH_CUDA_ARCH_LIST=%d.%d" : "CUDAARCHS=%d%d",
                                    gpu->sm / 10, gpu->sm % 10),
                        found);
    else
        finding_command(found, "nvcc -gencode arch=compute_%d,code=sm_%d ...", gpu->sm, gpu->sm);
}

static void blame_variable(const struct subject *subject, const char *variable, struct finding *found)
{
    finding_evidence(found, "%s=%s", variable, environment_get(subject->facts->variables, variable));
    finding_fix(found, "unset it: it is meant for testing a build");
    finding_command(found, "unset %s", variable);
    finding_repair(found, "unsetting %s, which would stop %s", variable, subject->component->name);
    finding_edit(found, EDIT_SET, variable, NULL);
}

static struct finding *report_unfit(const struct subject *subject, const struct library *library, const struct gpu *gpu,
                                    enum code_fit fit, struct version ptx)
{
    static const enum fault faults[] = {
        [FIT_NO_CODE] = FAULT_ARCH_NOT_IN_BINARY,          [FIT_CUBIN_IGNORED] = FAULT_CUDA_VARIABLE_INVALID,
        [FIT_PTX_FORBIDDEN] = FAULT_CUDA_VARIABLE_INVALID, [FIT_PTX_TOO_NEW] = FAULT_PTX_TOO_NEW,
        [FIT_NO_COMPILER] = FAULT_DRIVER_LIBS_INCOMPLETE,  [FIT_COMPRESSION] = FAULT_FATBIN_COMPRESSION_TOO_NEW,
        [FIT_RELOCATABLE] = FAULT_ARCH_NOT_IN_BINARY,      [FIT_IN_PART] = FAULT_ARCH_NOT_IN_BINARY,
    };
    struct arena *arena = subject->arena;
    const char *name = path_name(library->name), *card = text_format(arena, "%s (sm_%d)", gpu->name, gpu->sm);
    bool certain = fit < FIT_COMPRESSION && !gpu->sm_is_guess && !(fit == FIT_PTX_TOO_NEW && subject->level.at_least);
    struct finding *found = report_about(subject->report, subject->component,
                                         certain ? SEVERITY_ERROR : SEVERITY_WARNING, faults[fit], NEED_GPU);
    finding_evidence(found, "%s is built for %s", path_tidy(arena, library->path), gpu_code_text(arena, library->code));
    if (fit == FIT_CUBIN_IGNORED) {
        finding_summary(found, "%s has no PTX for the %s, and %s makes the driver ignore its cubins (error 209)", name,
                        card, forces_ptx(subject->facts));
        blame_variable(subject, forces_ptx(subject->facts), found);
    } else if (fit == FIT_PTX_FORBIDDEN) {
        finding_summary(found, "only PTX in %s fits the %s, and %s forbids compiling it (error 223)", name, card,
                        forbids_ptx(subject->facts));
        blame_variable(subject, forbids_ptx(subject->facts), found);
    } else if (fit == FIT_NO_COMPILER) {
        finding_summary(found, "only PTX in %s fits the %s, and the driver's PTX compiler is not found (error 221)",
                        name, card);
        if (report_find(subject->report, FAULT_DRIVER_LIB_NOT_ON_PATH, SEVERITY_WARNING))
            found->fault = FAULT_DRIVER_LIB_NOT_ON_PATH;
        suggest_build_for(subject, gpu, found);
    } else if (fit == FIT_PTX_TOO_NEW) {
        finding_summary(found, "only PTX in %s fits the %s, and it is newer than %s can compile (error 222)", name,
                        card, driver_text(subject));
        finding_evidence(found, "the driver compiles PTX up to %s; PTX %s came with CUDA %s and driver %s",
                         version_text(arena, subject->level.ptx), version_text(arena, ptx),
                         version_text(arena, cuda_of_ptx(ptx)), text_or(driver_paired_with(cuda_of_ptx(ptx)), "?"));
        suggest_build_for(subject, gpu, found);
        offer_compat(subject, (struct version){0}, ptx, found);
    } else if (fit == FIT_COMPRESSION) {
        finding_summary(found,
                        "the GPU code in %s is compressed with zstd, which %s probably cannot unpack (\"device kernel "
                        "image is invalid\")",
                        name, driver_text(subject));
        finding_command(found, "nvcc --no-compress ...");
        offer_compat(subject, (struct version){0}, VERSION(8, 4), found);
    } else {
        finding_summary(found,
                        fit == FIT_RELOCATABLE ? "%s has only relocatable PTX for the %s, which the driver may not use"
                        : fit == FIT_IN_PART   ? "only a small part of the kernels in %s is built for the %s"
                                               : "%s has no code for the %s (error 209)",
                        name, card);
        suggest_build_for(subject, gpu, found);
    }
    return found;
}

static size_t containers_in(const struct library *library)
{
    size_t count = 0;
    EACH (set, library->code->sets)
        count += set->containers;
    return count;
}

/* Returns the finding, or NULL where the component runs on the card. */
static struct finding *check_card(const struct subject *subject, const struct gpu *gpu, bool runtime_starts)
{
    const struct component *component = subject->component;
    const struct library *worst = NULL, *largest = NULL;
    enum code_fit worst_fit = FIT_PTX;
    struct version worst_ptx = {0};
    bool any_fits = false, is_framework = component->package && component->package->framework;
    EACH (library, component->libraries)
        if (!gpu_code_is_empty((*library)->code) && (!largest || containers_in(*library) > containers_in(largest)))
            largest = *library;
    EACH (library, component->libraries) {
        /* A framework has side libraries for some cards only. */
        if (gpu_code_is_empty((*library)->code) || (is_framework && *library != largest))
            continue;
        struct version ptx;
        enum code_fit fit = gpu_code_fit((*library)->code, gpu->sm, subject->level, subject->rules, &ptx);
        any_fits |= fit >= FIT_PTX;
        bool worse =
            !worst || (worst_fit == FIT_NO_CODE && component->package ? fit < FIT_COMPRESSION
                                                                      : fit < worst_fit && !component->package);
        if (fit < FIT_PTX && worse && (runtime_starts || fit == FIT_NO_CODE)) {
            worst = *library;
            worst_fit = fit;
            worst_ptx = ptx;
        }
    }
    if (worst) {
        struct finding *found = report_unfit(subject, worst, gpu, worst_fit, worst_ptx);
        /* A package often has a module for each generation of card. */
        if (component->package && any_fits && worst_fit == FIT_NO_CODE)
            found->severity = SEVERITY_WARNING;
        return found;
    }
    const char *evidence = "";
    struct version cuda = component_cuda(subject->arena, component, &evidence);
    if (largest || !cuda_dropped(cuda, gpu->sm))
        return NULL;
    struct finding *found =
        report_about(subject->report, component, gpu->sm_is_guess ? SEVERITY_WARNING : SEVERITY_ERROR,
                     FAULT_ARCH_NOT_IN_BINARY, NEED_GPU);
    finding_summary(found, "%s uses CUDA %s, which has no code for the %s (sm_%d)", component->name,
                    version_text(subject->arena, cuda), gpu->name, gpu->sm);
    finding_evidence(found, "%s; the last CUDA for that card is %s", evidence,
                     cell(family_of_sm(gpu->sm), "last_cuda"));
    suggest_framework_build(subject->facts, component->package, found);
    return found;
}

/* One fix is enough: a package goes under its framework, and a card under the build that the driver needs anyway. */
static void fold_under_cause(const struct subject *subject, struct finding *found)
{
    const struct component *component = subject->component;
    struct finding *old_driver = report_find_about(subject->report, component->name, FAULT_DRIVER_TOO_OLD);
    if (old_driver && found->fix.command && text_is(old_driver->fix.command, found->fix.command))
        found->cause = old_driver;
    EACH (other, subject->report->findings)
        if (component->base && text_is((*other)->subject, component->base->name) && (*other)->fault == found->fault &&
            (*other)->gpu == found->gpu)
            found->cause = *other;
    while (found->cause && found->cause->cause)
        found->cause = found->cause->cause;
}

static void check_cards(const struct subject *subject, bool runtime_starts)
{
    const devices *visible = &subject->facts->visibility.devices;
    bool alike = true;
    EACH (device, *visible)
        alike &= device->gpu->sm == visible->items[0].gpu->sm;
    struct report earlier = {.arena = subject->arena};
    EACH (device, *visible) {
        if (!device->gpu->sm || (device > visible->items && (alike || device[-1].gpu == device->gpu)))
            continue;
        struct finding *found = check_card(subject, device->gpu, runtime_starts);
        if (!found)
            continue;
        /* Each of mixed cards has a finding, so that `run` passes it over. A person is shown one for each kind. */
        found->gpu = alike ? NULL : device->gpu;
        EACH (other, earlier.findings)
            if (!found->cause && (*other)->gpu->sm == device->gpu->sm)
                found->cause = *other;
        fold_under_cause(subject, found);
        PUSH(subject->arena, earlier.findings, found);
    }
}

static void check_damage(const struct subject *subject)
{
    EACH (library, subject->component->libraries) {
        if (!(*library)->code || !(*library)->code->damage)
            continue;
        struct finding *found =
            report_about(subject->report, subject->component, SEVERITY_ERROR, FAULT_FILE_DAMAGED, NEED_GPU);
        finding_summary(found, "%s %s", path_name((*library)->name), (*library)->code->damage);
        finding_evidence(found, "the fatbin headers in %s cannot be read to their end", (*library)->path);
    }
}

void diagnose_gpu_code(const struct facts *facts, struct report *report)
{
    const struct driver_view *driver = &facts->driver;
    bool no_compiler = driver->compilers.count && driver->compilers.items[0].kind != DRIVER_FILE_REAL;
    EACH (entry, facts->program.components) {
        const struct component *component = *entry;
        struct subject subject = {facts,
                                  report,
                                  report->arena,
                                  component,
                                  level_for(facts, component),
                                  {forbids_ptx(facts) != NULL, forces_ptx(facts) != NULL, no_compiler}};
        if (component->imported_after)
            continue;
        check_damage(&subject);
        if (facts->machine->gpus.count)
            check_cards(&subject, check_runtime(&subject));
    }
}
