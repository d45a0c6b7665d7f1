/* berth submit */
#include "base/file.h"
#include "base/quote.h"
#include "base/secret.h"
#include "check/batch.h"
#include "cli/findings.h"
#include "cli/own_executable.h"
#include "cli/run_stats.h"
#include "cli/subject.h"
#include "cli/submit_logs.h"
#include "cli/submit_order.h"
#include "inspect/machine/profile.h"
#include "launch/slurm/send.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

struct submit {
    const struct invocation *invocation;
    struct slurm slurm;
    struct job_order order;
    struct submission submission;
    struct batch_check checked;
    strings new_folders; /* for the logs */
};

static bool read_script(struct submit *submit, struct error *error)
{
    struct arena *arena = submit->invocation->arena;
    struct submission *submission = &submit->submission;
    const char *path = submission->path;
    submission->text =
        path ? file_read(arena, path, &submission->length) : job_script_text(arena, &submit->order.script);
    if (!path)
        submission->length = strlen(submission->text);
    if (submission->text && !text_starts(submission->text, "\177ELF"))
        return true;
    const char *why = submission->text  ? "it is a program"
                      : errno == EINVAL ? "it is not a regular file"
                                        : strerror(errno);
    bool is_command =
        submission->text || file_find_program(arena, path, environment_get(submit->invocation->variables, "PATH"));
    return fail(error, "cannot read the script %s: %s%s", path, why, is_command ? "; put -- before a command" : "");
}

static bool check_job(struct submit *submit, struct cluster *cluster, struct error *error)
{
    const struct invocation *invocation = submit->invocation;
    struct arena *arena = invocation->arena;
    struct submission *submission = &submit->submission;
    struct batch_job job = {.name = submission->path,
                            .text = submission->text,
                            .length = submission->length,
                            .options = submission->options,
                            .arguments = submission->arguments,
                            .asks_sbatch = cluster && option_value(invocation, "check")};
    struct machine_request request = {option_value(invocation, "machine"), option_value(invocation, "driver"),
                                      option_value(invocation, "glibc"), option_values(invocation, "gpu")};
    if (machine_is_requested(&request) && !(job.machine = machine_from_request(arena, &request, error)))
        return false;
    if (!job.name) {
        job.text = job_script_outline(arena, &submit->order.script);
        job.length = strlen(job.text);
    }
    submit->checked = batch_check(&submit->slurm, cluster, &job);
    submission->request = &submit->checked.script->parts.items[0];
    strings_append(arena, &invocation->output->secrets, submit->checked.secrets);
    if (!job.name)
        submit->new_folders = logs_folders_to_make(&submit->slurm, submission->request, &submit->checked.report);
    return true;
}

/* The job's script as it may be shown. */
static const char *shown_script(const struct submit *submit)
{
    struct arena *arena = submit->invocation->arena;
    struct job_script script = submit->order.script;
    script.command = secrets_hidden_in_command(arena, script.command);
    const char *text = submit->order.path ? submit->submission.text : job_script_text(arena, &script);
    return secrets_hidden(arena, text, submit->invocation->output->secrets);
}

static json_t *document_of(const struct submit *submit, bool ok)
{
    struct arena *arena = submit->invocation->arena;
    json_t *document = document_new(ok);
    json_t *rest =
        json_pack("{sn sb so so so so so so}", "job", "queued", false, "script", json_text(shown_script(submit)),
                  "options", json_texts(submit->submission.options), "arguments",
                  json_texts(secrets_hidden_in_command(arena, submit->submission.arguments)), "messages",
                  json_texts(submit->order.notes), "findings", findings_json(arena, &submit->checked.report, NULL),
                  "unchecked", json_texts(submit->checked.unchecked));
    json_object_update(document, rest);
    json_decref(rest);
    return document;
}

static int finish(struct output *output, json_t *document)
{
    int code = json_is_true(json_object_get(document, "ok")) ? EXIT_FINE : EXIT_FAULT;
    if (output->json)
        document_print(output, document, false);
    else
        json_decref(document);
    return code;
}

static int give_up(const struct submit *submit, const char *why, bool in_doubt)
{
    json_t *document = document_of(submit, false);
    json_object_set_new(document, "error", json_text(why));
    if (in_doubt)
        json_object_set_new(document, "queued", json_null());
    tell(submit->invocation->output, "%s", why);
    return finish(submit->invocation->output, document);
}

static int print_check(const struct submit *submit)
{
    struct output *output = submit->invocation->output;
    const struct report *report = &submit->checked.report;
    size_t errors = 0;
    EACH (finding, report->findings)
        errors += (*finding)->severity == SEVERITY_ERROR;
    if (output->json)
        return finish(output, document_of(submit, !errors));
    say_findings(output, report, NULL);
    say(output, "%s", report->findings.count ? "\n" : "");
    EACH (line, submit->checked.unchecked)
        say_in(output, STYLE_FAINT, "not checked: %s\n", *line);
    if (errors)
        say_in(output, STYLE_ERROR, "%zu error%s: this job would not run as it is meant to.\n", errors, plural(errors));
    else
        say_in(output, STYLE_GOOD, "No errors found.\n");
    return errors ? EXIT_FAULT : EXIT_FINE;
}

/* Notes are for --check. */
static void tell_findings(const struct submit *submit)
{
    struct output *output = submit->invocation->output;
    struct report shown = {.arena = output->arena};
    EACH (finding, submit->checked.report.findings)
        if ((*finding)->severity != SEVERITY_NOTE && !output->json)
            PUSH(output->arena, shown.findings, *finding);
    output->stream = stderr;
    say_findings(output, &shown, NULL);
    say(output, "%s", shown.findings.count ? "\n" : "");
    output->stream = stdout;
}

static void print_script(const struct submit *submit)
{
    struct output *output = submit->invocation->output;
    const char *shown = shown_script(submit);
    EACH (folder, submit->new_folders)
        tell(output, "the folder %s would be made for the log", *folder);
    if (submit->submission.options.count)
        tell(output, "sbatch would also get %s", quote_command(output->arena, submit->submission.options));
    if (output->json)
        return;
    say_file(output, shown);
    if (!text_is(shown, submit->submission.text))
        tell(output, "*** stands for a secret, which the job would get whole");
}

static json_t *announce(const struct submit *submit, const struct receipt *receipt, const char *whole_name)
{
    const struct invocation *invocation = submit->invocation;
    struct output *output = invocation->output;
    const char *name =
        text_or(batch_value(submit->submission.request, "job-name"), path_name(text_or(submit->order.path, "")));
    const char *log = logs_path(&submit->slurm, submit->submission.request, name, receipt->job);
    strings remarks = text_words(output->arena, receipt->remarks, "\n");
    EACH (line, remarks)
        tell(output, "%s", *line);
    if (receipt->kind == RECEIPT_FOUND)
        tell(output, "sbatch did not name the job, but it is in the queue");
    if (receipt->kind == RECEIPT_FOUND_EARLIER)
        tell(output, "the last try did queue this job, so it was not sent again");
    const char *news = text_format(output->arena, "queued job %s (%s); its log is %s", receipt->job, name, log);
    if (!output->json && option_value(invocation, "parsable"))
        say(output, "%s\n", whole_name);
    else if (option_value(invocation, "wait"))
        tell(output, "%s", news);
    else if (!output->json)
        say(output, "%s\n", news);
    json_t *document = document_of(submit, true);
    json_t *rest = json_pack("{sI sb so so so}", "job", (json_int_t)strtoll(receipt->job, NULL, 10), "queued", true,
                             "name", json_text(name), "cluster", json_text(receipt->cluster), "log", json_text(log));
    json_object_update(document, rest);
    json_decref(rest);
    return document;
}

static int send_job(const struct submit *submit)
{
    const struct invocation *invocation = submit->invocation;
    struct error error;
    if (!logs_make_folders(invocation->arena, submit->new_folders, &error))
        return give_up(submit, error.message, false);
    const struct job_script *script = &submit->order.script;
    if (script->spare && !own_spare_make(invocation, script->spare, &error))
        tell(invocation->output, "warning: the job will fail on a node that lacks %s: %s", script->berth,
             error.message);

    /* Whoever breaks off now must still learn whether there is a job. The signal has its way afterwards. */
    sigset_t breaks, before, pending;
    sigemptyset(&breaks);
    sigaddset(&breaks, SIGINT);
    sigaddset(&breaks, SIGTERM);
    sigaddset(&breaks, SIGHUP);
    sigprocmask(SIG_BLOCK, &breaks, &before);
    struct receipt receipt = submission_send(&submit->slurm, &submit->submission);
    sigpending(&pending);
    bool is_broken_off = sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);

    int code;
    if (receipt.job) {
        const char *job =
            receipt.cluster ? text_format(invocation->arena, "%s;%s", receipt.job, receipt.cluster) : receipt.job;
        json_t *document = announce(submit, &receipt, job);
        fflush(stdout);
        if (is_broken_off)
            tell(invocation->output, "the job was already on its way, and stays queued; `scancel %s` cancels it",
                 receipt.job);
        code = finish(invocation->output, document);
    } else {
        code = give_up(submit, receipt.trouble, receipt.kind == RECEIPT_IN_DOUBT);
    }
    fflush(stdout);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return code;
}

static bool prepare(struct submit *submit, const struct cluster *cluster, struct error *error)
{
    const struct invocation *invocation = submit->invocation;
    struct job_order *order = &submit->order;
    if (!order_make(invocation, cluster, order, error))
        return false;
    submit->slurm.variables = order->variables;
    submit->submission =
        (struct submission){.path = order->path,
                            .options = order->options,
                            .arguments = order->arguments,
                            .time_limit = setting_seconds(&invocation->settings, SETTING_SUBMIT_TIMEOUT)};
    return read_script(submit, error);
}

static int run(struct invocation *invocation)
{
    struct output *output = invocation->output;
    struct submit submit = {invocation, {invocation->arena, invocation->variables}};
    bool only_checks = option_value(invocation, "check"), is_dry = option_value(invocation, "dry-run");
    struct error error, silence;
    enum slurm_end end = SLURM_ANSWERED;
    if (only_checks && is_dry)
        return refuse(output, EXIT_USAGE, "give --check or --dry-run, not both; a dry run checks too");
    struct cluster *cluster = invocation->operands.count ? cluster_read(&submit.slurm, &end, &silence) : NULL;
    if (!prepare(&submit, cluster, &error))
        return refuse(output, EXIT_USAGE, "%s", error.message);
    /* A script can be written and read on a laptop. */
    bool is_elsewhere = end == SLURM_ABSENT || end == SLURM_UNCONFIGURED;
    if (!cluster && !(is_elsewhere && (only_checks || is_dry)))
        return refuse(output, EXIT_FAULT, "%s", silence.message);
    if (!cluster)
        PUSH(invocation->arena, submit.order.notes,
             text_format(invocation->arena, "not checked against a cluster: %s", silence.message));
    if (!check_job(&submit, cluster, &error))
        return refuse(output, EXIT_USAGE, "%s", error.message);

    EACH (note, submit.order.notes)
        tell(output, "%s", *note);
    if (only_checks)
        return print_check(&submit);
    if (is_dry)
        print_script(&submit);
    tell_findings(&submit);
    bool has_error = report_has_error(&submit.checked.report);
    if (has_error && !option_value(invocation, "force"))
        return give_up(&submit,
                       is_dry ? "this job would not be queued (--force queues it all the same)"
                              : "not queueing the job, because of its errors (--force queues it all the same)",
                       false);
    if (has_error)
        tell(output, "going on despite the errors, as --force asks");
    return is_dry ? finish(output, document_of(&submit, true)) : send_job(&submit);
}

const struct command command_submit = {
    .name = "submit",
    .question = "check my job against the SLURM cluster, then queue it",
    .usage = "[options] (-- COMMAND... | SCRIPT [ARGUMENT...])",
    .description =
        "Writes a batch script that starts COMMAND under `berth run`, or takes SCRIPT as it is. Checks it against\n"
        "the cluster, and queues it. Any other option of sbatch's is passed on, and its letters work too.\n"
        "With --nodes, torchrun and accelerate get one task on each node and their rendezvous; any other command\n"
        "gets a task for each GPU, with RANK, WORLD_SIZE, MASTER_ADDR and the rest.\n"
        "Exits with 1 if the check finds an error or the job is not queued.",
    .examples = "  berth submit --time 2h --env work -- python train.py\n"
                "  berth submit --nodes 2 --gpus 4 --gpu-type A100 -- torchrun train.py\n"
                "  berth submit --array 0-9 --array-index {} -- python train.py --seed {}\n"
                "  berth submit --dry-run --exclusive -- ./a.out > job.sh\n"
                "  berth submit --check job.sh\n",
    .options =
        (const struct option[]){
            {"name", "NAME", "the job's name"},
            {"nodes", "N", "run on this many nodes"},
            {"tasks", "N", "start the command this many times in all"},
            {"array", "INDICES", "a job for each index, such as 0-9 or 1-100%4"},
            {"array-index", "TEXT", "this text in the command stands for the index"},
            {"dependency", "JOBS", "start when these jobs have succeeded, or as sbatch has it: afterany:12"},
            {"chdir", "FOLDER", "the job's working folder"},
            ENV_OPTION,
            {"check", NULL, "only check"},
            {"dry-run", NULL, "check, print the script, and queue nothing"},
            {"force", NULL, "queue it despite any finding, and let `berth run` go on past its own"},
            {"parsable", NULL, "print only the job's number"},

            STATS_OPTIONS,
            MACHINE_OPTIONS,
            {NULL}},
    .settings = ALL_SETTINGS,
    .most_operands = ANY_NUMBER,
    .parse = submit_parse,
    .run = run,
};
