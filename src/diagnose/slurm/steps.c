/* Rules about an srun that asks for what its job does not have. It fails only once the job has waited its turn.
 *
 * What a step needs is a lower bound, and what the job has an upper one.
 */
#include "base/quote.h"
#include "diagnose/slurm/judging.h"

#define ANY SLURM_UNLIMITED
#define MOST_COUNTED ((int64_t)1 << 31) /* so that no product of two overflows */
/* Up to this release, a step is known to get no type of GPU that its job did not name, whatever cards the job has. */
#define NEEDS_TYPE_IN_JOB 2205

static const char *const gpu_options[] = {"gres", "gpus-per-node", "gpus", "gpus-per-task"};

struct allocation {
    int64_t nodes, tasks, cpus, gpus, gpus_per_node, memory_per_node;
    strings gpu_types;
    const char *cpu_doubt, *gpu_doubt;
};

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t times(int64_t a, int64_t b)
{
    return !a || !b ? 0 : a > MOST_COUNTED || b > MOST_COUNTED ? ANY : a * b;
}

/* The least or the most that an option's value counts, or 0 where it cannot be told. */
static int64_t amount_of(struct arena *arena, const char *option, const char *value, bool most)
{
    int64_t low = 0, high = 0;
    if (!value || text_has(value, WALK_UNKNOWN))
        return 0;
    if (text_matches(option, "gres gpus*"))
        return gres_count(gres_of_option(arena, option, value), "gpu", NULL);
    if (text_is(option, "mem"))
        return slurm_megabytes(value, &low) ? low : 0;
    return !slurm_node_range(value, &low, &high) ? 0 : !most ? low : text_ends(value, "-") ? ANY : larger(low, high);
}

static strings gpu_types_of(struct arena *arena, const char *option, const char *value)
{
    gres_list asked = value && !text_has(value, WALK_UNKNOWN) ? gres_of_option(arena, option, value) : (gres_list){0};
    strings types = {0};
    EACH (gres, asked)
        if (text_is(gres->name, "gpu") && gres->type && gres->count)
            PUSH(arena, types, gres->type);
    return types;
}

static int64_t job_amount(const struct batch_facts *facts, const char *option)
{
    const char *value = batch_value(&facts->script->parts.items[0], option);
    int64_t amount = amount_of(facts->arena, option, value, true);
    return value && !amount && !text_is(option, "gres") ? ANY : amount;
}

static bool job_has(const struct batch_facts *facts, const char *options)
{
    EACH (directive, facts->script->parts.items[0].directives)
        if (directive->option && text_matches(directive->option->name, options))
            return true;
    return false;
}

static void doubt_by_cluster(const struct batch_facts *facts, struct allocation *job)
{
    const struct cluster *cluster = facts->cluster;
    const char *doubt = !cluster                 ? "the cluster may give a job more than it asks for"
                        : cluster->rewrites_jobs ? "a plugin of this site may change the request"
                                                 : NULL;
    job->cpu_doubt = job->gpu_doubt = doubt;
    if (doubt)
        return;
    strings names = text_split(facts->arena, batch_value(&facts->script->parts.items[0], "partition"), ",");
    EACH (partition, cluster->partitions) {
        if (names.count ? !strings_have(names, partition->name) : !partition->is_default)
            continue;
        if (partition->gives_whole_nodes)
            job->cpu_doubt = job->gpu_doubt = "the partition gives a job whole nodes";
        else if (partition->adds_cpus && !job->cpu_doubt)
            job->cpu_doubt = "the partition may give a job more CPUs than it asks for";
    }
}

static struct allocation allocation_of(const struct batch_facts *facts, const struct batch_verdict *verdict)
{
    struct allocation job = {.nodes = job_amount(facts, "nodes"), .tasks = job_amount(facts, "ntasks")};
    int64_t gpus = job_amount(facts, "gpus"), threads = 1;
    if (!job.nodes)
        job.nodes = job_has(facts, "nodelist nodefile") ? ANY : larger(larger(job.tasks, gpus), 1);
    int64_t tasks_per_node = larger(job_amount(facts, "ntasks-per-node"), job_amount(facts, "tasks-per-node"));
    int64_t tasks = larger(job.tasks, times(job.nodes, larger(tasks_per_node, 1)));
    tasks = job_has(facts, "ntasks-per-[cgst]*") ? ANY : tasks;

    /* A task gets whole cores. */
    EACH (node, verdict->nodes)
        threads = larger(threads, (*node)->threads_per_core);
    int64_t cpus = larger(job_amount(facts, "cpus-per-task"), 1);
    job.cpus = times(tasks, times(cpus / threads + (cpus % threads != 0), threads));
    if (job_has(facts, "exclusive overcommit mincpus cpus-per-gpu tres-per-task *-per-socket sockets-per-node "
                       "extra-node-info core-spec"))
        job.cpus = ANY;

    int64_t per_node = larger(job_amount(facts, "gres"), job_amount(facts, "gpus-per-node"));
    int64_t anywhere = larger(gpus, times(tasks, job_amount(facts, "gpus-per-task")));
    job.gpus = larger(anywhere, times(per_node, job.nodes));
    job.gpus_per_node = larger(anywhere, per_node);
    if (job_has(facts, "exclusive gpus-per-socket tres-per-task ntasks-per-gpu ntasks-per-tres"))
        job.gpus = job.gpus_per_node = ANY;
    for (size_t i = 0; i < COUNT(gpu_options); i++) {
        strings types =
            gpu_types_of(facts->arena, gpu_options[i], batch_value(&facts->script->parts.items[0], gpu_options[i]));
        EACH (type, types)
            strings_add(facts->arena, &job.gpu_types, *type);
    }

    int64_t memory = facts->cluster && facts->cluster->tracks_memory ? job_amount(facts, "mem") : 0;
    job.memory_per_node = memory && !job_has(facts, "mem-per-*") ? memory : ANY;
    doubt_by_cluster(facts, &job);
    return job;
}

struct step_judging {
    const struct batch_facts *facts;
    struct report *report;
    const struct job_step *step;
    sbatch_arguments arguments;
};

static const struct sbatch_argument *step_option(const struct step_judging *judging, const char *name)
{
    const struct sbatch_argument *last = NULL;
    EACH (argument, judging->arguments)
        last = argument->option && text_is(argument->option->name, name) ? argument : last;
    return last;
}

static int64_t step_amount(const struct step_judging *judging, const char *name)
{
    const struct sbatch_argument *argument = step_option(judging, name);
    return argument ? amount_of(judging->facts->arena, name, argument->value, false) : 0;
}

static void mend_argument(const struct step_judging *judging, const struct sbatch_argument *argument, const char *value,
                          struct finding *found)
{
    struct arena *arena = judging->facts->arena;
    strings words = strings_from(judging->step->options, argument->first);
    words.count = argument->count;
    const char *written = strings_join(arena, words, " ");
    mend_word(found, written,
              text_format(arena, "%.*s%s", (int)(strlen(written) - strlen(argument->value)), written,
                          quote_shell(arena, value)));
}

/* Where the option's value ends in its number. */
static void mend_amount(const struct step_judging *judging, const char *option, int64_t amount, struct finding *found)
{
    struct arena *arena = judging->facts->arena;
    const struct sbatch_argument *argument = step_option(judging, option);
    const char *value = argument->value, *colon = strrchr(value, ':'), *number = colon ? colon + 1 : value;
    if (!amount || !text_matches(number, "[0-9]*") || strchr(value, ','))
        return;
    const char *mended =
        text_is(option, "mem") ? slurm_megabytes_text(arena, amount) : text_format(arena, "%lld", (long long)amount);
    mend_argument(judging, argument, text_format(arena, "%.*s%s", (int)(number - value), value, mended), found);
}

/* Returns whether the option names a type of GPU that the job does not. */
static bool check_gpu_type(const struct step_judging *judging, const struct allocation *job, const char *option)
{
    struct arena *arena = judging->facts->arena;
    const struct cluster *cluster = judging->facts->cluster;
    const struct sbatch_argument *argument = step_option(judging, option);
    strings types = gpu_types_of(arena, option, argument ? argument->value : NULL), own = job->gpu_types;
    const char *type = NULL;
    EACH (named, types)
        type = strings_have(own, *named) ? type : *named;
    if (!argument || !type)
        return false;
    struct finding *found = report_line(judging->facts, judging->report, SEVERITY_ERROR, FAULT_SLURM_REQUEST_IMPOSSIBLE,
                                        judging->step->line);
    finding_summary(found, "srun asks for a GPU of the type %s, and the job asks for %s", type,
                    own.count ? strings_join(arena, own, " and ") : "no type");
    finding_evidence(found, "a step can name only a type that its job named, so this one fails when the job runs");
    finding_fix(found, "ask for that type in the #SBATCH line, or %s srun's --%s",
                own.count ? "name the job's type in" : "leave it out of", option);
    mend_argument(judging, argument,
                  with_gpu_type(arena, option, argument->value, type, own.count == 1 ? own.items[0] : NULL), found);
    finding_doubt(found, text_or(job->gpu_doubt, judging->step->doubt));
    if (!own.count && cluster && cluster->release > NEEDS_TYPE_IN_JOB)
        finding_doubt(found, "this release of SLURM may allow it, if the job is given such a card");
    return true;
}

static void judge_step(const struct step_judging *judging, const struct allocation *job)
{
    struct arena *arena = judging->facts->arena;
    bool has_whole_nodes = job->gpus == ANY && job->gpus_per_node == ANY;
    for (size_t i = 0; i < COUNT(gpu_options) && job->gpus && !has_whole_nodes; i++)
        if (check_gpu_type(judging, job, gpu_options[i]))
            return;
    int64_t tasks = step_amount(judging, "ntasks");
    /* srun takes the job's number of tasks, unless its own options lay them out. */
    if (!step_option(judging, "ntasks") && !step_option(judging, "nodes") && !step_option(judging, "ntasks-per-node") &&
        !step_option(judging, "nodelist") && job->tasks != ANY && !judging->step->has_own_tasks)
        tasks = job->tasks;
    /* It gives up the nodes that would have no task. */
    int64_t spread = step_option(judging, "ntasks") ? tasks : job->tasks;
    int64_t nodes = spread && spread <= job->nodes ? ANY : job->nodes;
    int64_t cpus = step_option(judging, "overcommit") ? ANY : job->cpus;
    const struct {
        const char *option, *unit, *scope;
        int64_t factor, limit;
        const char *doubt;
    } limits[] = {
        {"nodes", "node", "", 1, nodes, job->gpu_doubt},
        {"ntasks", "CPU", "", 1, cpus, job->cpu_doubt},
        {"cpus-per-task", "CPU", "", larger(tasks, 1), cpus, job->cpu_doubt},
        {"gres", "GPU", " on a node", 1, job->gpus_per_node, job->gpu_doubt},
        {"gpus-per-node", "GPU", " on a node", 1, job->gpus_per_node, job->gpu_doubt},
        {"gpus", "GPU", "", 1, job->gpus, job->gpu_doubt},
        {"gpus-per-task", "GPU", "", larger(tasks, 1), job->gpus, job->gpu_doubt},
        {"mem", NULL, " of memory on a node", 1, job->memory_per_node, job->gpu_doubt},
    };
    for (size_t i = 0; i < COUNT(limits); i++) {
        int64_t asked = times(step_amount(judging, limits[i].option), limits[i].factor), limit = limits[i].limit;
        if (asked <= limit || asked == ANY)
            continue;
        const char *unit = limits[i].unit;
        struct finding *found = report_line(judging->facts, judging->report, SEVERITY_ERROR,
                                            FAULT_SLURM_REQUEST_IMPOSSIBLE, judging->step->line);
        finding_summary(found, "srun asks for %s%s, and the job has %s",
                        unit ? text_format(arena, "%lld %s%s", (long long)asked, unit, plural((size_t)asked))
                             : slurm_megabytes_text(arena, asked),
                        limits[i].scope,
                        !limit ? "none"
                        : unit ? text_format(arena, "at most %lld", (long long)limit)
                               : slurm_megabytes_text(arena, limit));
        finding_evidence(found, "a step gets only what its job was given, so this one fails when the job runs");
        finding_fix(found, "ask for that much in an #SBATCH line, or lower srun's --%s", limits[i].option);
        mend_amount(judging, limits[i].option, limit / limits[i].factor, found);
        finding_doubt(found, text_or(limits[i].doubt, judging->step->doubt));
        return;
    }
}

void diagnose_steps(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    /* A directive that is wrong or ignored has its own finding, and its mend changes what the job has. */
    if (!facts->body.steps.count || facts->script->parts.count > 1 || facts->script->has_foreign_directives ||
        verdict->spoilt.count || report_find(&verdict->report, FAULT_SLURM_SCRIPT_SYNTAX, SEVERITY_ERROR) ||
        job_has(facts, "cluster clusters"))
        return;
    struct allocation job = allocation_of(facts, verdict);
    EACH (step, facts->body.steps) {
        struct step_judging judging = {facts, &verdict->report, step,
                                       sbatch_arguments_of(facts->arena, step->options, 0)};
        judge_step(&judging, &job);
    }
}
