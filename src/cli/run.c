/* berth run */
#include "base/quote.h"
#include "base/secret.h"
#include "cli/command.h"
#include "cli/findings.h"
#include "cli/run_stats.h"
#include "cli/subject.h"
#include "inspect/machine/processes.h"
#include "launch/decision.h"
#include "launch/slurm/warning.h"
#include "launch/supervisor.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#define MOST_SHOWN_AFTER_FAILURE 4

/* What outlives the analysis, whose memory is given back before the job starts. */
struct launch {
    const struct invocation *invocation;
    environment variables;
    strings reported; /* summaries that the user has seen */
    bool is_berth;    /* the job is berth itself, which explains its own failures */
    struct run_stats *stats;
};

static int exit_code_of(enum verdict verdict)
{
    static const int codes[] = {[VERDICT_GO] = EXIT_FINE,
                                [VERDICT_STOP] = EXIT_STOPPED,
                                [VERDICT_WAIT] = EXIT_NO_GPU_FREE,
                                [VERDICT_NOT_FOUND] = EXIT_NOT_FOUND,
                                [VERDICT_NOT_EXECUTABLE] = EXIT_NOT_EXECUTABLE};
    return codes[verdict];
}

static bool read_request(const struct invocation *invocation, struct run_request *request, struct error *error)
{
    *request = (struct run_request){
        .command = invocation->operands,
        .wants_gpu = setting_is(&invocation->settings, SETTING_BACKEND, "gpu"),
        .wants_cpu = setting_is(&invocation->settings, SETTING_BACKEND, "cpu"),
        .force = option_value(invocation, "force"),
        .no_lease = option_value(invocation, "no-lease"),
        .dry_run = option_value(invocation, "dry-run"),
    };
    const char *gpus = option_value(invocation, "gpus");
    long long count = GPUS_ALL;
    if (gpus && !text_is(gpus, "all") && (!text_to_integer(gpus, &count) || count < 1 || count > 100000))
        return fail(error, "--gpus: '%s' is neither all nor a number of cards from 1 up%s", gpus,
                    text_is(gpus, "0")  ? "; for none, use --backend cpu"
                    : strchr(gpus, ',') ? "; to name cards, set CUDA_VISIBLE_DEVICES"
                                        : "");
    request->gpus = gpus ? (int)count : 0;
    if (gpus && (request->no_lease || request->wants_cpu))
        return fail(error, "--gpus asks for a lease on cards, so it cannot go with %s",
                    request->no_lease ? "--no-lease" : "the backend cpu");
    if (invocation->output->json && !request->dry_run)
        return fail(error, "--json needs --dry-run: the output of a real run is the job's own");
    return request->command.count || fail(error, "there is no command to run: berth run [options] -- COMMAND...");
}

static void tell_decision(struct output *output, const struct decision *decision)
{
    output->stream = stderr;
    if (decision->verdict == VERDICT_STOP && decision->blockers.findings.count) {
        tell(output, "not starting the job, because it would fail (--force starts it all the same):");
        say_findings(output, &decision->blockers, NULL);
        return;
    }
    EACH (line, decision->lines)
        tell(output, "%s", *line);
}

static void print_dry_run(const struct invocation *invocation, const struct check *check,
                          const struct decision *decision, environment variables)
{
    struct arena *arena = invocation->arena;
    struct output *output = invocation->output;
    variable_list changes = environment_changes(arena, invocation->variables, variables);
    strings command = secrets_hidden_in_command(arena, invocation->operands), repairs = {0};
    bool goes = decision->verdict == VERDICT_GO;
    if (!output->json) {
        if (!goes) {
            tell_decision(output, decision);
            return;
        }
        EACH (line, decision->lines)
            say(output, "# %s\n", text_replace(arena, *line, "\n", " "));
        EACH (link, check->plan.links)
            say(output, "#   link %s -> %s\n", link->name, text_replace(arena, link->target, "\n", " "));
        EACH (change, changes)
            say(output, change->value ? "export %s=%s\n" : "unset %s%s\n", change->name,
                change->value ? quote_shell(arena, change->value) : "");
        say(output, "%s\n", quote_command(arena, command));
        return;
    }
    json_t *document = document_new(goes), *changed = json_object(), *gpus = json_array(), *linked = json_object();
    EACH (change, changes)
        json_object_set_new(changed, change->name, json_text(change->value));
    EACH (device, decision->choice.devices)
        json_array_append_new(gpus,
                              json_pack("{si so so}", "index", device->gpu->index, "name", json_text(device->gpu->name),
                                        "uuid", json_text(device->slice ? device->slice->uuid : device->gpu->uuid)));
    EACH (repair, check->plan.repairs)
        strings_add(arena, &repairs, (*repair)->summary);
    EACH (link, check->plan.links)
        json_object_set_new(linked, quote_utf8(arena, link->name), json_text(link->target));
    json_t *rest =
        json_pack("{si so so so so so so so}", "exit_code", exit_code_of(decision->verdict), "command",
                  json_texts(command), "environment", changed, "gpus", gpus, "repairs", json_texts(repairs), "links",
                  linked, "messages", json_texts(decision->lines), "findings",
                  findings_json(arena, &check->report, subject_command(invocation, quote_command(arena, command))));
    json_object_update(document, rest);
    json_decref(rest);
    document_print(output, document, false);
}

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
    EACH (device, view.devices)
        EACH (process, device->gpu->processes)
            used |=
                process->computes && (!process->exists_here || process_descends_from(&arena, process->pid, getpid()));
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

static int supervise(const struct launch *launch, int lease_table)
{
    const struct invocation *invocation = launch->invocation;
    environment variables = launch->variables;
    int warning_signal = warning_take(invocation->arena, &variables);
    struct job job = {
        .arguments = strings_vector(invocation->arena, invocation->operands),
        .variables = strings_vector(invocation->arena, variables),
        .warning_signal = warning_signal,
        .lease_table = lease_table,
        .grace_seconds = setting_seconds(&invocation->settings, SETTING_LEASE_GRACE),
        .leftovers_use_gpu = leftovers_use_gpu,
        .report_failure = report_failure,
        .context = launch,
        .title = invocation->raw_arguments[0],
        .title_size = (size_t)(invocation->operands.items[0] - invocation->raw_arguments[0]),
    };
    struct job_end end = {0};
    struct error error;
    bool ran = job_run(&job, &end, &error);
    run_stats_end(launch->stats, &end);
    if (!ran)
        return refuse(invocation->output, EXIT_STOPPED, "%s", error.message);
    /* A shell leaves its loop only if its child died of Ctrl-C. It reports 130 either way. */
    if (end.by_keyboard) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
    signal(SIGPIPE, SIG_IGN); /* a closed stderr must not change the job's status */
    if (end.exit_code && end.started && !end.interrupted && !launch->is_berth)
        look_deeper(launch, &end);
    return end.exit_code;
}

static int run(struct invocation *invocation)
{
    struct run_request request;
    struct error error;
    struct run_stats *stats;
    if (!read_request(invocation, &request, &error) || !run_stats_prepare(invocation, &stats, &error))
        return refuse(invocation->output, EXIT_USAGE, "%s", error.message);

    struct activation activation = {0};
    environment activated = invocation->variables;
    const char *name = option_value(invocation, "env");
    if (name && !activation_find(invocation->arena, activated, name, &activation, &error))
        return refuse(invocation->output, EXIT_USAGE, "%s", error.message);
    if (!subject_activate(invocation, &activation, &activated, &error))
        return refuse(invocation->output, EXIT_STOPPED, "%s", error.message);

    struct arena analysis = {0};
    struct check *check =
        check_begin(&analysis, activated, NULL, setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT));
    struct decision decision = decide_run(check, &request);
    struct launch launch = {invocation, .is_berth = check->target && check->target->is_berth, .stats = stats};
    environment variables = settings_hand_on(&analysis, &invocation->settings, decision.variables);
    if (!request.dry_run && decision.verdict == VERDICT_GO)
        variables = run_stats_begin(stats, check, &decision, variables);
    EACH (entry, variables)
        PUSH(invocation->arena, launch.variables, text_copy(invocation->arena, *entry));
    EACH (finding, decision.blockers.findings)
        PUSH(invocation->arena, launch.reported, text_copy(invocation->arena, (*finding)->summary));
    if (request.dry_run)
        print_dry_run(invocation, check, &decision, launch.variables);
    else
        tell_decision(invocation->output, &decision);
    check_end(check);
    arena_free(&analysis);
    malloc_trim(0);
    return request.dry_run || decision.verdict != VERDICT_GO ? exit_code_of(decision.verdict)
                                                             : supervise(&launch, decision.choice.table);
}

const struct command command_run = {
    .name = "run",
    .question = "check a command, repair its environment, lease free GPUs, and run it",
    .usage = "[options] -- COMMAND...",
    .description =
        "Checks COMMAND against this machine, repairs its environment, leases GPUs, and runs it. A repair changes\n"
        "only that command's variables. Without --gpus the job keeps an inherited CUDA_VISIBLE_DEVICES or SLURM\n"
        "allocation, and otherwise gets as many cards as its launcher names, or one.\n"
        "Exits as the job did, or with 124 (no GPU is free), 125 (berth stopped it), 126 (not executable) or\n"
        "127 (not found).",
    .examples = "  berth run -- python train.py\n"
                "  berth run --env work -- python train.py\n"
                "  berth run --gpus 2 -- torchrun --nproc-per-node 2 train.py\n"
                "  berth run --stats -- python train.py\n"
                "  berth run --dry-run -- ./a.out\n"
                "  berth run -- bash                 # a repaired shell\n",
    .options =
        (const struct option[]){ENV_OPTION,
                                {"gpus", "N|all", "lease this many cards, on which no other job runs"},
                                {"no-lease", NULL, "only repair: choose and lease no card"},
                                {"force", NULL, "go on past any finding, and without a lease if none can be had"},
                                {"dry-run", NULL, "print the command and the changes, and run nothing"},
                                STATS_OPTIONS,
                                {NULL}},
    .settings = RUN_SETTINGS,
    .most_operands = ANY_NUMBER,
    .takes_command = true,
    .run = run,
};
