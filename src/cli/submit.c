/* berth submit */
#include "cli/own_executable.h"
#include "cli/run_stats.h"
#include "cli/subject.h"
#include "cli/submit_logs.h"
#include "cli/submit_report.h"
#include "cli/submit_wait.h"
#include "launch/slurm/partition.h"
#include "provision/use/batch_tools.h"

#include <signal.h>

static void dismiss(struct report *report, enum fault fault)
{
    size_t kept = 0;
    EACH (finding, report->findings)
        if ((*finding)->fault != fault)
            report->findings.items[kept++] = *finding;
    report->findings.count = kept;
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
                            .recall = partition_recall,
                            .tools = &batch_tools,
                            .asks_sbatch = cluster && option_value(invocation, "check")};
    struct machine_request request = subject_machine_request(invocation);
    if (machine_is_requested(&request) && !(job.machine = machine_from_request(arena, &request, error)))
        return false;
    job.outline = job.name ? NULL : job_script_outline(arena, &submit->order.script);
    submit->checked = batch_check(&submit->slurm, cluster, &job);
    submission->request = &submit->checked.script->parts.items[0];
    strings_append(arena, &invocation->output->secrets, submit->checked.secrets);
    submit->waits = option_value(invocation, "wait") || batch_value(submission->request, "wait");
    if (!job.name)
        submit->new_folders = logs_folders_to_make(&submit->slurm, submission->request);
    if (submit->new_folders.count)
        dismiss(&submit->checked.report, FAULT_SLURM_LOG_PATH);
    if (submit->order.wants_no_gpu)
        dismiss(&submit->checked.report, FAULT_SLURM_GPU_REQUEST);
    return true;
}

static int send_job(const struct submit *submit)
{
    const struct invocation *invocation = submit->invocation;
    struct error error;
    if (!logs_make_folders(invocation->arena, submit->new_folders, &error))
        return submit_give_up(submit, error.message, false);
    const struct job_script *script = &submit->order.script;
    if (script->spare && !own_spare_make(invocation, script->spare, &error))
        tell(invocation->output, "warning: the job will fail on a node that lacks %s: %s", script->berth,
             error.message);

    struct follower *follower = submit->waits ? follower_new(&submit->slurm, submit->submission.request) : NULL;

    /* Whoever breaks off now must still learn whether there is a job. The signal has its way afterwards. */
    sigset_t breaks, before, pending;
    sigemptyset(&breaks);
    sigaddset(&breaks, SIGINT);
    sigaddset(&breaks, SIGTERM);
    sigaddset(&breaks, SIGHUP);
    sigaddset(&breaks, SIGPIPE);
    sigprocmask(SIG_BLOCK, &breaks, &before);
    struct receipt receipt = submission_send(&submit->slurm, &submit->submission);
    sigpending(&pending);
    bool is_broken_off = sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);

    int code;
    if (receipt.job) {
        const char *job =
            receipt.cluster ? text_format(invocation->arena, "%s;%s", receipt.job, receipt.cluster) : receipt.job;
        json_t *document = submit_announce(submit, &receipt, job);
        if (output_flush() && follower && !is_broken_off) {
            receipt_settle(&receipt);
            sigprocmask(SIG_SETMASK, &before, NULL);
            return wait_for_job(invocation, follower, job, document);
        }
        if (is_broken_off)
            tell(invocation->output, "the job was already on its way, and stays queued; `scancel %s` cancels it",
                 receipt.job);
        code = document_finish(invocation->output, document);
    } else {
        code = submit_give_up(submit, receipt.trouble, receipt.kind == RECEIPT_IN_DOUBT);
    }
    if (!output_flush() && receipt.job && !is_broken_off)
        tell(invocation->output, "the job is queued, though its number could not be written; `scancel %s` cancels it",
             receipt.job);
    receipt_settle(&receipt);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return code;
}

static bool prepare(struct submit *submit, const struct invocation *invocation, const struct cluster *cluster,
                    struct error *error)
{
    struct job_order *order = &submit->order;
    if (!order_make(invocation, cluster, order, error))
        return false;
    submit->slurm.variables = order->variables;
    submit->submission =
        (struct submission){.path = order->path,
                            .text = order->text,
                            .length = order->length,
                            .options = order->options,
                            .arguments = order->arguments,
                            .time_limit = setting_seconds(&invocation->settings, SETTING_SUBMIT_TIMEOUT)};
    return true;
}

/* A site's plugin may forbid --gres, and only a trial shows that. */
static void suit_plugin(struct submit *submit, const struct cluster *cluster)
{
    struct invocation otherwise = *submit->invocation;
    struct submit other = *submit;
    struct error unused;
    if (!cluster || !cluster->rewrites_jobs || submit->order.path ||
        !setting_is(&otherwise.settings, SETTING_GPU_REQUEST, "auto") ||
        !job_script_directive(&submit->order.script, "gres"))
        return;
    otherwise.settings.values[SETTING_GPU_REQUEST].text = "gpus";
    if (prepare(&other, &otherwise, cluster, &unused) && !text_is(other.order.text, submit->order.text) &&
        submission_try(&submit->slurm, &submit->submission) == SLURM_REFUSED &&
        submission_try(&other.slurm, &other.submission) == SLURM_ANSWERED)
        *submit = other;
}

static int run(struct invocation *invocation)
{
    struct output *output = invocation->output;
    struct submit submit = {
        invocation,
        {invocation->arena, invocation->variables, setting_seconds(&invocation->settings, SETTING_SLURM_TIMEOUT)}};
    bool only_checks = option_value(invocation, "check"), is_dry = option_value(invocation, "dry-run");
    struct error error, silence;
    enum slurm_end end = SLURM_ANSWERED;
    if (only_checks && is_dry)
        return refuse(output, EXIT_USAGE, "give --check or --dry-run, not both; a dry run checks too");
    struct cluster *cluster = invocation->operands.count ? cluster_read(&submit.slurm, &end, &silence) : NULL;
    if (!prepare(&submit, invocation, cluster, &error))
        return refuse(output, EXIT_USAGE, "%s", error.message);
    suit_plugin(&submit, cluster);
    /* A script can be written and read on a laptop. */
    bool is_elsewhere = end == SLURM_ABSENT || end == SLURM_UNCONFIGURED;
    if (!cluster && !(is_elsewhere && (only_checks || is_dry)))
        return refuse(output, EXIT_FAULT, "%s", silence.message);
    if (!cluster && is_dry)
        PUSH(invocation->arena, submit.order.notes,
             text_format(invocation->arena, "not checked against a cluster: %s", silence.message));
    if (!check_job(&submit, cluster, &error))
        return refuse(output, EXIT_USAGE, "%s", error.message);

    if (!cluster && only_checks)
        batch_check_lacks_cluster(&submit.checked, silence.message);
    EACH (note, submit.order.notes)
        tell(output, "%s", *note);
    if (only_checks)
        return submit_print_check(&submit);
    if (is_dry)
        submit_print_script(&submit);
    submit_tell_findings(&submit);
    bool has_error = report_has_error(&submit.checked.report);
    if (has_error && !option_value(invocation, "force"))
        return submit_give_up(&submit,
                              is_dry ? "this job would not be queued (--force queues it all the same)"
                                     : "not queueing the job, because of its errors (--force queues it all the same)",
                              false);
    if (has_error)
        tell(output, "going on despite the errors, as --force asks");
    return is_dry ? document_finish(output, submit_document(&submit, true)) : send_job(&submit);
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
        "Exits with 1 if the check finds an error or the job is not queued; with --wait, as the job does.",
    .examples = "  berth submit --time 2h --env work --wait -- python train.py\n"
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

            WAIT_OPTION,
            REQUEUE_OPTIONS,
            STATS_OPTIONS,
            MACHINE_OPTIONS,
            {NULL}},
    .sections =
        (const struct section[]){
            {"what to do", "check dry-run wait force parsable json help"},
            {"what the job gets", "time gpus gpu-type cpus mem mem-per-cpu nodes tasks"},
            {"where and when it runs", "partition account qos constraint dependency array array-index"},
            {"what it runs in", "env module chdir"},
            {"its name, logs and mail", "name output error mail-user mail-type"},
            {"going on past the time limit", "requeue-on-timeout max-requeues warn-signal warn-before"},
            {"checking it for a node that berth has not seen", "machine driver gpu glibc"},
            {"the cluster's ways", "gpu-request sbatch submit-timeout slurm-timeout"},
            {"as for `berth run`", NULL, true},
            {NULL}},
    .operands = "FILE...",
    .settings = SUBMIT_SETTINGS,
    .most_operands = ANY_NUMBER,
    .job = JOB_AFTER_DASHES,
    .parse = submit_parse,
    .run = run,
};
