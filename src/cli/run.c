/* berth run */
#include "base/clock.h"
#include "base/signals.h"
#include "cli/command.h"
#include "cli/findings.h"
#include "cli/run_lease.h"
#include "cli/run_report.h"
#include "cli/run_stats.h"
#include "cli/subject.h"
#include "inspect/machine/processes.h"
#include "launch/decision.h"
#include "launch/idle.h"
#include "launch/slurm/warning.h"
#include "launch/supervisor.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#define MOST_SHOWN_AFTER_FAILURE 4
/* After a longer wait than these seconds, the machine and the command are checked again. */
#define FRESH_FOR 5.0

/* What outlives the analysis, whose memory is given back before the job starts. */
struct launch {
    const struct invocation *invocation;
    strings command;
    environment variables;
    struct applicant *applicant; /* has the lease, or waits for it; or NULL */
    strings told;                /* lines that the user has seen */
    strings reported;            /* and the summaries of findings */
    bool is_berth;               /* the job is berth itself, which explains its own failures */
    struct run_stats *stats;
};

static struct check *check_again(struct arena *arena, const struct launch *launch)
{
    return check_begin(arena, launch->variables, NULL,
                       setting_seconds(&launch->invocation->settings, SETTING_PROBE_TIMEOUT));
}

static bool leftovers_use_gpu(const struct job *job)
{
    const struct launch *launch = job->context;
    struct arena arena = {0};
    const struct machine *machine = check_again(&arena, launch)->machine;
    struct visibility view = visibility_of(&arena, machine, launch->variables);
    bool used = false;
    /* A process that cannot be traced, as in a container, may be one of them. */
    EACH (device, view.devices) {
        gpu_processes processes = device_processes(*device);
        EACH (process, processes)
            used |=
                process->computes && (!process->exists_here || process_descends_from(&arena, process->pid, getpid()));
    }
    arena_free(&arena);
    return used;
}

static void report_failure(const struct job *job, int error_number)
{
    const struct launch *launch = job->context;
    tell(launch->invocation->output, "cannot run %s: %s", job->arguments[0], strerror(error_number));
}

static bool may_explain_failure(const struct launch *launch, const struct finding *finding)
{
    bool about_gpu = finding->scope == SCOPE_GPU || finding->fault == FAULT_CPU_ONLY_BUILD;
    if (strings_have(launch->reported, finding->summary) ||
        (about_gpu && setting_is(&launch->invocation->settings, SETTING_BACKEND, "cpu")))
        return false;
    return finding->severity == SEVERITY_ERROR ||
           (finding->severity == SEVERITY_WARNING && finding->fault != FAULT_DEVICE_INDEX_CONFUSION &&
            finding->fault != FAULT_GPU_BUSY);
}

/* Now there is time for cuInit, and reason to speak of packages. */
static void look_deeper(const struct launch *launch, const struct job_end *end)
{
    struct arena arena = {0};
    struct output *output = launch->invocation->output;
    struct check *check = check_again(&arena, launch);
    check_analyse(check, NULL);
    check_start_probe(check);
    const struct target *target = target_of_command(check_scene(check), launch->invocation->operands);
    if (!target->failure)
        check_analyse(check, target);
    check_finish_probe(check);

    struct report found = {.arena = &arena};
    size_t left_out = 0;
    for (int pass = 0; pass < 2; pass++) { /* what the job is known to import comes first */
        EACH (entry, check->report.findings) {
            bool certain = (*entry)->scope != SCOPE_PACKAGE || target_imports(target, (*entry)->subject);
            if (certain == (pass == 1) || !may_explain_failure(launch, *entry))
                continue;
            if (found.findings.count < MOST_SHOWN_AFTER_FAILURE)
                PUSH(&arena, found.findings, *entry);
            else
                left_out++;
        }
    }
    if (found.findings.count) {
        tell(output, "the job failed (exit %d), and this may be why:", end->exit_code);
        say_findings(output, &found, NULL);
    }
    if (left_out)
        say(output, "\n`berth doctor %s` shows %zu more.\n", subject_command(launch->invocation, "COMMAND"), left_out);
    check_end(check);
    arena_free(&arena);
}

static void note_idle_time(const struct job *job)
{
    const struct launch *launch = job->context;
    idle_glance(launch->applicant);
}

static int supervise(const struct launch *launch)
{
    const struct invocation *invocation = launch->invocation;
    environment variables = launch->variables;
    int warning_signal = warning_take(invocation->arena, &variables);
    struct job job = {
        .arguments = strings_vector(invocation->arena, launch->command),
        .variables = strings_vector(invocation->arena, variables),
        .warning_signal = warning_signal,
        .lease_table = launch->applicant ? launch->applicant->table : -1,
        .grace_seconds = setting_seconds(&invocation->settings, SETTING_LEASE_GRACE),
        .leftovers_use_gpu = leftovers_use_gpu,
        .report_failure = report_failure,
        .tick = idle_begin(invocation->arena, launch->applicant) ? note_idle_time : NULL,
        .tick_seconds = IDLE_GLANCE,
        .context = launch,
        .title = invocation->raw_arguments[0],
        .title_size = (size_t)(invocation->operands.items[0] - invocation->raw_arguments[0]),
    };
    struct job_end end = {0};
    struct error error;
    bool ran = job_run(&job, &end, &error);
    if (launch->applicant)
        watch_stop(launch->applicant->watch);
    run_stats_end(launch->stats, &end);
    if (!ran)
        return refuse(invocation->output, EXIT_STOPPED, "%s", error.message);
    /* A shell leaves its loop only if its child died of Ctrl-C. It reports 130 either way. */
    if (end.by_keyboard) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
    if (end.exit_code && end.started && !end.interrupted && !launch->is_berth)
        look_deeper(launch, &end);
    return end.exit_code;
}

static strings lasting_copy(struct arena *arena, strings list)
{
    strings copy = {0};
    EACH (entry, list)
        PUSH(arena, copy, text_copy(arena, *entry));
    return copy;
}

/* Says what is new of the decision, and keeps what the job needs of it. */
static enum verdict prepare(struct launch *launch, environment activated, const struct run_request *request)
{
    const struct invocation *invocation = launch->invocation;
    struct arena analysis = {0};
    struct check *check =
        check_begin(&analysis, activated, NULL, setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT));
    struct decision decision = decide_run(check, request);
    environment variables = settings_hand_on(&analysis, &invocation->settings, decision.variables);
    if (!request->dry_run && decision.verdict == VERDICT_GO)
        variables = run_stats_begin(launch->stats, check, &decision, variables);
    launch->is_berth = check->target && check->target->is_berth;
    launch->applicant = decision.choice.applicant;
    launch->command = decision.command;
    if (decision.command.count != request->command.count)
        launch->command = lasting_copy(invocation->arena, decision.command);
    launch->variables = lasting_copy(invocation->arena, variables);
    EACH (finding, decision.blockers.findings)
        PUSH(invocation->arena, launch->reported, text_copy(invocation->arena, (*finding)->summary));
    if (request->dry_run)
        print_dry_run(invocation, check, &decision, launch->variables);
    else if (request->wish.process)
        answer_process(invocation, &decision);
    else
        tell_decision(invocation, &decision, &launch->told);
    check_end(check);
    arena_free(&analysis);
    malloc_trim(0);
    return decision.verdict;
}

static int run(struct invocation *invocation)
{
    struct run_request request;
    struct waiting waiting;
    struct error error;
    struct launch launch = {invocation};
    if (!option_value(invocation, "dry-run"))
        signal_survive(SIGPIPE); /* a closed stderr must neither stop the job nor change its status */
    if (!read_run_request(invocation, &request, &waiting, &error) ||
        !run_stats_prepare(invocation, &launch.stats, &error))
        return refuse(invocation->output, EXIT_USAGE, "%s", error.message);

    struct activation activation = {0};
    environment activated = invocation->variables;
    const char *name = option_value(invocation, "env");
    if (name && !activation_find(invocation->arena, activated, name, &activation, &error))
        return refuse(invocation->output, EXIT_USAGE, "%s", error.message);
    if (!subject_activate(invocation, &activation, &activated, &error))
        return refuse(invocation->output, EXIT_STOPPED, "%s", error.message);

    enum verdict verdict;
    while ((verdict = prepare(&launch, activated, &request)) == VERDICT_WAIT && launch.applicant) {
        struct choice choice;
        double decided = clock_seconds();
        enum wait_end end = wait_for_turn(invocation, &waiting, launch.applicant, &choice);
        if (end == WAIT_ABANDONED)
            return EXIT_NO_GPU_FREE;
        /* Statistics and a running process need the whole decision, and not only the cards. */
        if (end == WAIT_GRANTED && clock_seconds() < decided + FRESH_FOR && !launch.stats && !request.wish.process) {
            launch.variables = environment_with_all(invocation->arena, launch.variables, choice.changes);
            EACH (line, choice.lines)
                tell(invocation->output, "%s", *line);
            return supervise(&launch);
        }
        request.has_waited = launch.applicant;
        request.may_wait = end != WAIT_TIMED_OUT;
    }
    if (request.dry_run || verdict != VERDICT_GO)
        return exit_code_of(verdict);
    return request.wish.process ? hold_for_process(invocation->arena, launch.applicant, request.wish.process)
                                : supervise(&launch);
}

const struct command command_run = {
    .name = "run",
    .question = "check a command, repair its environment, lease free GPUs, and run it",
    .usage = "[options] -- COMMAND...",
    .description =
        "Checks COMMAND against this machine, repairs its environment, leases GPUs, and runs it. A repair changes\n"
        "only that command's variables. Without --gpus the job keeps an inherited CUDA_VISIBLE_DEVICES or SLURM\n"
        "allocation, and otherwise gets as many cards as its launcher names, or one.\n"
        "When no card can be had it waits in a queue, in which users take turns.\n"
        "Exits as the job did, or with 124 (no GPU came free in time), 125 (berth stopped it), 126 (not executable)\n"
        "or 127 (not found).",
    .examples = "  berth run -- python train.py\n"
                "  berth run --env work -- python train.py\n"
                "  berth run --gpus 2 -- torchrun --nproc-per-node 2 train.py\n"
                "  berth run --gpus 1 --gpu-type A100 --timeout 2h -- python train.py\n"
                "  berth run --share --memory 8G -- python small.py\n"
                "  berth run --stats -- python train.py\n"
                "  berth run --dry-run -- ./a.out\n"
                "  berth run -- bash                 # a repaired shell\n",
    .options =
        (const struct option[]){
            ENV_OPTION,
            {"gpus", "N|all", "lease this many cards, on which no other job runs"},
            {"memory", "SIZE", "only cards with this much memory to spare"},
            {"gpu-type", "NAME", "only cards of this name, such as A100 or sm_90; commas give a choice", "GPU"},
            {"share", NULL, "share cards with others who ask for that, each within its --memory"},
            {"no-wait", NULL, "exit with 124 rather than wait for a card"},
            {"timeout", "TIME", "exit with 124 after waiting this long"},
            {"for-process", "PID", "run nothing, and hold the lease for this process until stdin ends"},
            {"no-lease", NULL, "only repair: choose and lease no card"},
            {"force", NULL, "go on past any finding, and without a lease if none can be had"},
            {"dry-run", NULL, "print the command and the changes, and run nothing"},
            STATS_OPTIONS,
            {NULL}},
    .sections =
        (const struct section[]){
            {"options", "env dry-run force probe-timeout json help"},
            {"which cards", "gpus memory gpu-type share no-wait timeout no-lease for-process lease-grace backend"},
            {"statistics", "stats stats-top stats-detail stats-json trace"},
            {"settings for programs built on libberth"},
            {NULL}},
    .settings = RUN_SETTINGS,
    .job = JOB_AT_FIRST_OPERAND,
    .run = run,
};
