/* Check, repair, lease. */
#include "launch/decision.h"

#include "base/file.h"
#include "base/quote.h"
#include "check/memo.h"
#include "launch/notebook.h"

#include <errno.h>
#include <unistd.h>

PRINTF(3, 4) static void add_line(struct arena *arena, struct decision *decision, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strings_add(arena, &decision->lines, text_vformat(arena, format, arguments));
    va_end(arguments);
}

/* A fault of one card does not stop a job that can have another. Returns whether there is no such fault. */
static bool sort_out_findings(const struct check *check, bool uses_gpu, struct wish *wish, struct decision *decision)
{
    const struct visibility *view = &check->repaired.facts->visibility;
    struct report of_cards = {.arena = check->arena};
    EACH (entry, check->repaired.report.findings) {
        struct finding *finding = *entry;
        bool imported = finding->scope == SCOPE_PACKAGE && target_imports(check->target, finding->subject);
        if (finding->severity != SEVERITY_ERROR || (finding->scope == SCOPE_GPU && !uses_gpu))
            continue;
        if (finding->gpu && (finding->scope != SCOPE_PACKAGE || imported))
            PUSH(check->arena, wish->unfit, finding->gpu);
        /* A package that falls back on the CPU does not fail, so afterwards would be too late to say so. */
        if (imported && uses_gpu && !finding->gpu)
            add_line(check->arena, decision, "warning: %s [%s]", finding->summary, fault_kinds[finding->fault].id);
        if (finding->scope != SCOPE_PACKAGE)
            PUSH(check->arena, *(finding->gpu ? &of_cards.findings : &decision->blockers.findings), finding);
    }
    bool any_card_will_do = !wish->unfit.count;
    size_t fit = 0;
    EACH (device, view->devices)
        fit += !wish_excludes(wish, device->gpu);
    if (!fit)
        EACH (finding, of_cards.findings)
            PUSH(check->arena, decision->blockers.findings, *finding);
    /* An inherited mask is kept whole: the job may know what it is doing. */
    if (!fit || (!wish->asked && (view->mask_text || view->in_slurm)))
        wish->unfit.count = 0;
    EACH (gpu, wish->unfit)
        add_line(check->arena, decision, "leaving out %s, on which this job would fail; `berth doctor` says why",
                 gpu_label(check->arena, *gpu));
    return any_card_will_do;
}

static bool apply_repairs(const struct check *check, const struct run_request *request, struct decision *decision)
{
    struct error error;
    const char *folder = request->dry_run ? plan_foresee_folder(check->arena, &check->plan, check->variables, &error)
                                          : plan_make_folder(check->arena, &check->plan, check->variables, &error);
    if (!folder) {
        add_line(check->arena, decision, "%s", error.message);
        return request->force;
    }
    decision->variables = plan_environment(check->arena, &check->plan, folder, check->variables);
    EACH (repair, check->plan.repairs)
        add_line(check->arena, decision, "repair: %s%s", (*repair)->summary,
                 (*repair)->preloaded ? " (preloaded)" : "");
    return true;
}

static void tell_notebook(struct arena *arena, const char *notice, struct decision *decision)
{
    decision->variables =
        environment_with(arena, decision->variables, NOTICE_VARIABLE, quote_terminal(arena, notice, false));
    decision->command = kernel_with_notice(arena, decision->command);
}

/* Starts a kernel without a card: if it did not start, its user would see no word of why. */
static void go_on_as_kernel(struct arena *arena, strings reasons, struct decision *decision)
{
    const char *notice = text_format(arena, "berth: this notebook has no GPU: %s\nRestart the kernel to try again.",
                                     strings_join(arena, reasons, "\n"));
    tell_notebook(arena, notice, decision);
    decision->variables = environment_with(arena, decision->variables, "CUDA_VISIBLE_DEVICES", "");
    add_line(arena, decision, "starting the kernel without a GPU");
}

static void take_cards(const struct check *check, const struct run_request *request, const struct wish *wish,
                       struct decision *decision)
{
    struct arena *arena = check->arena;
    struct means means = {request->lasting ? request->lasting : arena, check_nvml_files(check), check->time_limit,
                          request->dry_run, request->has_waited};
    struct choice *choice = &decision->choice;
    *choice = choose_devices(arena, check->machine, wish->process ? check->variables : check->repaired.facts->variables,
                             wish, &means);
    if (choice->end == CHOICE_MUST_WAIT && request->may_wait && choice->applicant && !wish->is_kernel) {
        decision->verdict = VERDICT_WAIT;
        return;
    }
    strings_append(arena, &decision->lines, choice->lines);
    if (choice->end == CHOICE_MADE) {
        decision->variables = environment_with_all(arena, decision->variables, choice->changes);
        return;
    }
    choice->applicant = NULL;
    if (request->force)
        add_line(arena, decision, "going on without a lease, as --force asks");
    else if (wish->is_kernel)
        go_on_as_kernel(arena, choice->lines, decision);
    else
        decision->verdict = choice->end == CHOICE_MUST_WAIT ? VERDICT_WAIT : VERDICT_STOP;
}

static bool changes_cards(const struct target *target)
{
    EACH (change, target->changes)
        if (!change->name ||
            text_matches(change->name, "CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER SLURM_* " LEASE_VARIABLE))
            return true;
    return false;
}

/* Leaves the plan in `check`, and the rest in `wish` and `decision`. */
static void assess(struct check *check, const struct run_request *request, bool uses_gpu, struct wish *wish,
                   struct decision *decision)
{
    struct journal journal = {check->arena, check->variables};
    struct memo memo;
    check_analyse(check, NULL);
    if (wish->process) {
        sort_out_findings(check, uses_gpu, wish, decision);
        return;
    }
    uint64_t key = memo_key(check, request->command, uses_gpu);
    /* A dry run shows the findings, which a memo does not hold. */
    if (!request->dry_run && memo_recall(check, key, &memo)) {
        check->plan = memo.plan;
        decision->lines = memo.warnings;
        wish->from_launcher = memo.launcher_gpus;
        return;
    }
    check_forget_files(check);
    journal_open(request->dry_run ? NULL : &journal);
    const struct target *target = target_of_command(check_scene(check), request->command);
    if (!target->failure)
        check_analyse(check, target);
    journal_open(NULL);
    if (target->failure) {
        decision->verdict = target->failure == ENOENT ? VERDICT_NOT_FOUND : VERDICT_NOT_EXECUTABLE;
        add_line(check->arena, decision, "%s", target->trouble);
        return;
    }
    wish->from_launcher = target->launcher_gpus;
    bool any_card_will_do = sort_out_findings(check, uses_gpu, wish, decision);
    if (!request->dry_run && (target->python || target->java) && any_card_will_do &&
        !decision->blockers.findings.count && !changes_cards(target))
        memo_keep(check, key, &(struct memo){check->plan, decision->lines, target->launcher_gpus}, &journal);
}

/* Where the driver needs no repair, only a notebook or a job that names the tool is given it. */
static bool offer_nvidia_smi(struct check *check, const struct run_request *request)
{
    const char *program = check->installs.host ? check->installs.host->program : NULL;
    bool is_wanted =
        strings_have(request->command, "nvidia-smi") || strings_have(request->command, "ipykernel_launcher");
    if (!program || !is_wanted ||
        file_find_program(check->arena, "nvidia-smi", environment_get(check->variables, "PATH")))
        return false;
    check->variables =
        environment_with_first(check->arena, check->variables, "PATH", path_folder(check->arena, program));
    return true;
}

strings decision_blockers(struct arena *arena, const struct decision *decision)
{
    strings lines = {0};
    EACH (finding, decision->blockers.findings)
        strings_add(arena, &lines,
                    text_format(arena, "%s [%s]", (*finding)->summary, fault_kinds[(*finding)->fault].id));
    return lines;
}

/* Why a kernel can have no card; nothing where it has a fault of its own, and cannot start either. */
static strings kernel_hindrances(struct arena *arena, const struct decision *decision)
{
    EACH (finding, decision->blockers.findings)
        if ((*finding)->scope != SCOPE_GPU)
            return (strings){0};
    strings reasons = decision_blockers(arena, decision);
    if (reasons.count)
        PUSH(arena, reasons, "`berth doctor` says how to mend it.");
    return reasons;
}

static void decide(struct check *check, const struct run_request *request, struct decision *decision)
{
    struct arena *arena = check->arena;
    struct wish wish = request->wish;
    wish.is_kernel = command_is_kernel(request->command);
    bool has_gpu = check->machine->gpus.count, uses_gpu = has_gpu && !request->wants_cpu;
    bool found_tool = offer_nvidia_smi(check, request);
    assess(check, request, uses_gpu, &wish, decision);
    if (found_tool)
        add_line(arena, decision, "repair: putting %s on PATH", check->installs.host->program);
    if (decision->verdict != VERDICT_GO)
        return;

    bool unmet = !has_gpu && (wish.asked || request->wants_gpu);
    if (unmet)
        add_line(arena, decision, "%s cannot be met: this machine has no NVIDIA GPU",
                 wish.asked ? "--gpus" : "--backend gpu");
    strings hindrances = wish.is_kernel && !request->force ? kernel_hindrances(arena, decision) : (strings){0};
    bool stops = (unmet && !wish.is_kernel) || (decision->blockers.findings.count && !hindrances.count);
    if ((stops && !request->force) || (!wish.process && !apply_repairs(check, request, decision))) {
        decision->verdict = VERDICT_STOP;
        return;
    }
    strings blockers = decision_blockers(arena, decision);
    EACH (blocker, blockers)
        add_line(arena, decision, "going on%s although %s", request->force ? ", as --force asks," : "", *blocker);

    if (hindrances.count) {
        go_on_as_kernel(arena, hindrances, decision);
    } else if (has_gpu && request->wants_cpu) {
        decision->variables = environment_with(arena, decision->variables, "CUDA_VISIBLE_DEVICES", "");
    } else if (!has_gpu && !request->wants_cpu) {
        add_line(arena, decision, "this machine has no NVIDIA GPU%s; running on the CPU",
                 check->repaired.facts->visibility.in_slurm ? " (did the SLURM job ask for one?)" : "");
        if (wish.is_kernel)
            tell_notebook(arena, text_format(arena, "berth: %s", decision->lines.items[decision->lines.count - 1]),
                          decision);
    } else if (uses_gpu && !request->no_lease) {
        take_cards(check, request, &wish, decision);
    }
}

struct decision decide_run(struct check *check, const struct run_request *request)
{
    struct decision decision = {.blockers = {.arena = check->arena},
                                .command = request->command,
                                .variables = check->variables,
                                .choice = {.table = -1}};
    decide(check, request, &decision);
    int table = request->has_waited ? request->has_waited->table : decision.choice.table;
    if (!decision.choice.applicant && table >= 0) {
        close(table);
        decision.choice.table = -1;
    }
    return decision;
}
