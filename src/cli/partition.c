/* Fetches a partition's profile through a job, and tells of the one that is remembered. */
#include "cli/partition.h"

#include "base/quote.h"
#include "base/units.h"
#include "cli/own_executable.h"
#include "cli/submit_wait.h"
#include "launch/slurm/partition.h"
#include "launch/slurm/send.h"
#include "provision/store/tree.h"

#include <unistd.h>

/* Drivers are updated about this often. */
#define OLD_SECONDS (30 * 24 * 3600.0)

static const char *fetch_command(const struct invocation *invocation)
{
    return text_format(invocation->arena, "berth machine --partition %s",
                       quote_shell(invocation->arena, option_value(invocation, "partition")));
}

static double age_of(const struct remembered *remembered)
{
    double age = (double)time(NULL) - (double)remembered->fetched;
    return age > 0 ? age : 0;
}

static void tell_origin(const struct invocation *invocation, const struct remembered *remembered)
{
    struct arena *arena = invocation->arena;
    const char *name = option_value(invocation, "partition");
    tell(invocation->output, "the partition %s is judged by its node %s, as that was %s ago%s", name, remembered->node,
         duration_text(arena, age_of(remembered)),
         age_of(remembered) > OLD_SECONDS
             ? text_format(arena, "; `%s --refresh` fetches it again", fetch_command(invocation))
             : "");
    if (remembered->kinds.count > 1)
        tell(invocation->output,
             "note: its nodes differ: %s. For another kind, `%s --refresh` takes --gpu-type or "
             "--constraint",
             strings_join(arena, remembered->kinds, "; "), fetch_command(invocation));
}

static struct slurm slurm_with(const struct invocation *invocation, environment variables)
{
    return (struct slurm){invocation->arena, variables, setting_seconds(&invocation->settings, SETTING_SLURM_TIMEOUT)};
}

static const char *path_of(const struct invocation *invocation, struct error *error)
{
    struct slurm slurm = slurm_with(invocation, invocation->variables);
    const char *cluster = partition_cluster_name(&slurm, error);
    return cluster ? partition_path(&slurm, cluster, option_value(invocation, "partition"), error) : NULL;
}

static int refuse_damaged(const struct invocation *invocation, const struct error *error)
{
    return refuse(invocation->output, EXIT_FAULT, "%s; `%s --refresh` fetches it again", error->message,
                  fetch_command(invocation));
}

int partition_as_machine(struct invocation *invocation)
{
    const char *name = option_value(invocation, "partition"), *path;
    struct remembered remembered;
    struct error error;
    if (!name)
        return EXIT_FINE;
    if (option_value(invocation, "machine"))
        return refuse(invocation->output, EXIT_USAGE, "give --partition or --machine, not both");
    if (!(path = path_of(invocation, &error)))
        return refuse(invocation->output, EXIT_FAULT, "%s", error.message);
    if (!file_exists(path))
        return refuse(invocation->output, EXIT_USAGE,
                      "there is no profile of the partition '%s' yet; `%s` fetches one through a short job", name,
                      fetch_command(invocation));
    if (!partition_read(invocation->arena, path, &remembered, &error))
        return refuse_damaged(invocation, &error);
    tell_origin(invocation, &remembered);
    PUSH(invocation->arena, invocation->options, {"machine", path});
    return EXIT_FINE;
}

static int print_profile(const struct invocation *invocation, const char *path)
{
    struct remembered remembered;
    struct error error;
    json_t *profile = NULL;
    if (!partition_read(invocation->arena, path, &remembered, &error) ||
        !(profile = json_read_file(invocation->arena, path, &error)))
        return refuse_damaged(invocation, &error);
    tell_origin(invocation, &remembered);
    json_t *about = json_object_get(profile, "partition");
    json_object_set_new(about, "age", json_integer((json_int_t)age_of(&remembered)));
    json_object_set_new(about, "path", json_text(path));
    document_print(invocation->output, profile, false);
    return EXIT_FINE;
}

static bool plan_fetch(const struct invocation *invocation, const struct cluster *cluster, struct fetch *fetch,
                       struct error *error)
{
    const struct setting_value *values = invocation->settings.values;
    const char *name = option_value(invocation, "partition");
    *fetch = (struct fetch){
        .cluster = cluster,
        .partition = cluster_partition(cluster, name),
        .berth = own_executable(invocation),
        .spare = own_spare_path(invocation),
        .account = values[SETTING_ACCOUNT].text,
        .qos = values[SETTING_QOS].text,
        .constraint = values[SETTING_CONSTRAINT].text,
        /* A default type is for the default partition. */
        .gpu_type = text_is(values[SETTING_GPU_TYPE].source, "flag") ? values[SETTING_GPU_TYPE].text : NULL,
        .gpu_request = values[SETTING_GPU_REQUEST].text,
        .probe_timeout = values[SETTING_PROBE_TIMEOUT].text,
    };
    if (text_matches(fetch->account, "*[[:cntrl:]]*") || text_matches(fetch->qos, "*[[:cntrl:]]*") ||
        text_matches(fetch->constraint, "*[[:cntrl:]]*"))
        return fail(error, "an account, a QOS or a constraint cannot hold a control code");
    strings names = {0};
    EACH (partition, cluster->partitions)
        PUSH(invocation->arena, names, partition->name);
    return fetch->partition || fail(error, "this cluster has no partition '%s'; it has: %s", name,
                                    strings_join(invocation->arena, names, ", "));
}

/* sbatch's variables would beat the script's directives. Those that only say who pays are kept. */
static environment fetch_variables(const struct invocation *invocation)
{
    environment kept = {0};
    EACH (variable, invocation->variables)
        if (!text_matches(*variable, "SBATCH_* SLURM_CLUSTERS=*") ||
            (text_starts(*variable, "SBATCH_ACCOUNT=") && !option_value(invocation, "account")) ||
            (text_starts(*variable, "SBATCH_QOS=") && !option_value(invocation, "qos")) ||
            text_matches(*variable, "SBATCH_RESERVATION=* SBATCH_WCKEY=*"))
            PUSH(invocation->arena, kept, *variable);
    return kept;
}

static const char *job_under_way(const struct slurm *slurm, const struct fetch *fetch)
{
    struct arena *arena = slurm->arena;
    struct error unused;
    task_list tasks;
    tasks_queued(slurm,
                 SLURM_WORDS("--name=" PARTITION_JOB_NAME, "--states=PENDING,CONFIGURING,RUNNING",
                             text_format(arena, "--user=%u", getuid())),
                 &tasks, &unused);
    EACH (task, tasks)
        if (text_is(task->partition, fetch->partition->name) &&
            file_is_same(task->folder, path_folder(arena, fetch->path)))
            return task->id;
    return NULL;
}

static const char *send_fetch(const struct invocation *invocation, const struct slurm *slurm, const struct fetch *fetch,
                              const struct submission *submission, struct error *error)
{
    const char *job = job_under_way(slurm, fetch);
    if (job) {
        tell(invocation->output, "job %s is already queued to fetch this profile", job);
        return job;
    }
    if (!tree_make_folder(slurm->arena, path_folder(slurm->arena, fetch->path), error))
        return NULL;
    if (fetch->spare && !own_spare_make(invocation, fetch->spare, error))
        tell(invocation->output, "warning: the job will fail on a node that lacks %s: %s", fetch->berth,
             error->message);
    struct receipt receipt = submission_send(slurm, submission);
    if (receipt.job)
        tell(invocation->output, "queued job %s to fetch the profile; it is remembered even if you do not wait",
             receipt.job);
    else
        fail(error, "%s", receipt.trouble);
    receipt_settle(&receipt);
    return receipt.job;
}

static int run_fetch(const struct invocation *invocation, const struct fetch *fetch, const char *script)
{
    struct arena *arena = invocation->arena;
    struct output *output = invocation->output;
    struct slurm slurm = slurm_with(invocation, fetch_variables(invocation));
    struct submission submission = {.text = script,
                                    .length = strlen(script),
                                    .time_limit = setting_seconds(&invocation->settings, SETTING_SUBMIT_TIMEOUT)};
    submission.request =
        batch_script_read(arena, script, submission.length, (strings){0}, slurm.variables, fetch->cluster->release)
            ->parts.items;
    struct follower *follower = follower_new(&slurm, submission.request);
    struct error error;
    output->stream = stderr; /* for the job's log: stdout is the profile's */
    const char *job = send_fetch(invocation, &slurm, fetch, &submission, &error);
    if (!job || !wait_follow(output, follower, job, &error))
        return wait_exit(follower, refuse(output, EXIT_FAULT, "%s", error.message));
    if (text_is(follower->ending.outcome, "not-started") || (!follower->ending.exit_code && !file_exists(fetch->path)))
        return refuse(output, EXIT_FAULT,
                      "job %s could not leave the profile in %s; set XDG_DATA_HOME to a folder that the nodes share",
                      job, path_folder(arena, fetch->path));
    if (follower->ending.exit_code)
        return refuse(output, EXIT_FAULT, "no profile was fetched: job %s %s", job, follower->ending.words);
    return print_profile(invocation, fetch->path);
}

static int print_script(struct output *output, const char *script)
{
    if (!output->json) {
        say(output, "%s", script);
        return EXIT_FINE;
    }
    json_t *document = document_new(true);
    json_object_set_new(document, "script", json_text(script));
    document_print(output, document, false);
    return EXIT_FINE;
}

int partition_show(struct invocation *invocation)
{
    struct output *output = invocation->output;
    struct slurm slurm = slurm_with(invocation, invocation->variables);
    struct error error;
    bool is_dry = option_value(invocation, "dry-run"), refreshes = option_value(invocation, "refresh");
    const char *path = path_of(invocation, &error), *script = NULL;
    if (path && !refreshes && !is_dry && file_exists(path))
        return option_value(invocation, "gpu-type") || option_value(invocation, "constraint")
                   ? refuse(output, EXIT_USAGE, "a profile is remembered already; add --refresh to replace it")
                   : print_profile(invocation, path);
    const struct cluster *cluster = path ? cluster_read(&slurm, NULL, &error) : NULL;
    if (!cluster)
        return refuse(output, EXIT_FAULT, "%s", error.message);
    struct fetch fetch;
    if (!plan_fetch(invocation, cluster, &fetch, &error))
        return refuse(output, EXIT_USAGE, "%s", error.message);
    fetch.path = path;
    if (!(script = partition_script(invocation->arena, &fetch, &error)))
        return refuse(output, EXIT_USAGE, "%s", error.message);
    return is_dry ? print_script(output, script) : run_fetch(invocation, &fetch, script);
}
