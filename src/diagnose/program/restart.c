/* Rules about a running process: which of its faults only a new start can cure. */
#include "diagnose/program/restart.h"

#include "base/path.h"
#include "base/quote.h"
#include "base/secret.h"
#include "compat/libraries.h"
#include "inspect/program/running.h"

#define MOST_SHOWN 3
#define SETUP_FIRST "restart the kernel or program, and call berth.setup() before importing anything that uses the GPU"

static const char *loaded_as(const struct facts *facts, const char *name)
{
    return name ? map_get(facts->target->resident, name) : NULL;
}

static void suggest_new_start(const struct facts *facts, struct finding *found)
{
    struct arena *arena = found->arena;
    const struct target *target = facts->target;
    if (environment_get(facts->variables, "JPY_PARENT_PID") || strings_have(target->arguments, "ipykernel_launcher")) {
        finding_fix(found, "start Jupyter under `berth run --no-lease`, or change to a kernel that berth starts");
        finding_command(found, "berth env export %s --as kernel",
                        target->prefix ? quote_shell(arena, target->prefix) : "ENVIRONMENT");
    } else {
        finding_fix(found, "start it again under `berth run`");
        finding_command(found, "berth run -- %s",
                        quote_command(arena, secrets_hidden_in_command(arena, target->arguments)));
    }
}

/* NVIDIA's libraries come with an import, which berth.setup() can precede. The interpreter or the kernel may bring any
 * other. */
static bool setup_can_precede(const struct facts *facts, const char *name)
{
    const char *preloads = environment_get(facts->variables, "LD_PRELOAD");
    return facts->target->python && name && (is_cuda_library(name) || is_driver_library(name)) &&
           !text_has(preloads, library_stem(facts->scene->arena, name));
}

static void report_restart(const struct facts *facts, struct finding *fault, bool comes_again, struct report *report)
{
    const char *path = loaded_as(facts, fault->library);
    bool by_driver = facts->target->running->cuda_started && fault->fault == FAULT_CUDA_VARIABLE_INVALID;
    struct finding *found = report_add(report, fault->severity, FAULT_RESTART_NEEDED, fault->subject);
    found->scope = fault->scope;
    found->library = fault->library;
    found->layer = fault->layer;
    if (path) {
        finding_summary(found, "a restart is needed: the wrong %s is already loaded", fault->library);
        finding_evidence(found, "the process has loaded %s, and cannot exchange it for another", path);
    } else {
        finding_summary(found, "a restart is needed: %s",
                        by_driver ? "CUDA has already started, and reads its variables only once"
                                  : "the repair must be there when the process starts");
    }
    strings_append(report->arena, &found->evidence, fault->evidence);
    if (facts->target->python && (by_driver || (path && setup_can_precede(facts, fault->library))))
        finding_fix(found, SETUP_FIRST);
    else if (comes_again)
        suggest_new_start(facts, found);
    else
        finding_fix(found, "start it again%s",
                    path ? ", and load the right copy first" : " with its present variables");
    if (!comes_again)
        fault->fix = found->fix;
    fault->cause = found;
}

/* A CUDA runtime that has once missed the driver gives error 35 for good. /proc does not show whether it has looked. */
static void check_early_runtime(const struct facts *facts, struct report *report)
{
    const struct finding *missing = report_find(report, FAULT_DRIVER_LIB_NOT_ON_PATH, SEVERITY_ERROR);
    if (!missing || !missing->automatic)
        return;
    EACH (path, facts->target->running->loaded) {
        if (!text_starts(path_name(*path), "libcudart"))
            continue;
        struct finding *found = report_warning(report, FAULT_RESTART_NEEDED, "libcudart");
        finding_summary(found, "a restart may be needed: the CUDA runtime is already loaded, and the driver is not");
        finding_evidence(found, "if %s has looked for the driver, it will not look again", *path);
        finding_fix(found, "call berth.setup(), which finds out");
        return;
    }
}

static void check_replaced_files(const struct facts *facts, struct report *report)
{
    struct finding *found = NULL;
    EACH (path, facts->target->running->replaced) {
        const char *name = path_name(*path);
        if (!is_driver_library(name) && !is_cuda_library(name) &&
            !text_matches(*path, "*/site-packages/* */dist-packages/*"))
            continue;
        if (!found) {
            found = report_warning(report, FAULT_RESTART_NEEDED, name);
            found->scope = SCOPE_PACKAGE;
            finding_summary(found, "a restart is needed for what was installed since: it still runs the old %s", name);
            finding_fix(found, "restart the kernel or program");
        }
        if (found->evidence.count < MOST_SHOWN)
            finding_evidence(found, "%s was deleted or replaced after it was loaded", *path);
    }
}

static void offer_setup(struct finding *finding)
{
    struct fix own = finding->fix;
    finding_fix(finding, "berth.setup() mends this for the running process%s",
                text_starts(own.text, "`berth run`")
                    ? ""
                    : text_format(finding->arena, ". For good: %s%s", own.text,
                                  own.command ? text_format(finding->arena, " (%s)", own.command) : ""));
    finding_command(finding, "import berth; berth.setup()");
}

void diagnose_restart(const struct facts *facts, const struct report *bare, const struct report *repaired,
                      struct report *report)
{
    const struct running *running = facts->target->running;
    bool path_changed = !text_is(text_or(environment_get(running->variables, "LD_LIBRARY_PATH"), ""),
                                 text_or(environment_get(running->at_start, "LD_LIBRARY_PATH"), ""));
    for (size_t i = 0, count = report->findings.count; i < count; i++) {
        struct finding *fault = report->findings.items[i];
        if (fault->severity == SEVERITY_NOTE || fault->fault == FAULT_GPU_BUSY)
            continue;
        if (path_changed && fault->library && !report_twin(bare, fault) && !loaded_as(facts, fault->library))
            finding_evidence(fault, "LD_LIBRARY_PATH has changed since the start, and the loader read it only then");
        bool follows =
            fault->cause && report_twin(report, fault->cause) && !report_twin(report, fault->cause)->automatic;
        if (fault->automatic)
            offer_setup(fault);
        else if (!follows && !report_twin(repaired, fault))
            report_restart(facts, fault, report_twin(bare, fault), report);
    }
    check_early_runtime(facts, report);
    check_replaced_files(facts, report);
    report_sort(report);
}
