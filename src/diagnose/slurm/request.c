/* Rules about the amounts that a job asks for: which directive makes it impossible, and the most that would do.
 *
 * The request is built up a directive at a time, and the first that does not fit is cut down by bisection.
 */
#include "diagnose/slurm/judging.h"

static const struct {
    const char *option, *unit, *scope;
} amount_names[AMOUNT_COUNT] = {
    [AMOUNT_MINUTES] = {"time"},
    [AMOUNT_NODES] = {"nodes", "node", ""},
    [AMOUNT_GPUS_PER_NODE] = {NULL, "GPU", " on a node"},
    [AMOUNT_GPUS_PER_TASK] = {NULL, "GPU", " for each task"},
    [AMOUNT_GPUS] = {NULL, "GPU", ""},
    [AMOUNT_CPUS_PER_NODE] = {"mincpus", "CPU", " on a node"},
    [AMOUNT_CPUS_PER_TASK] = {"cpus-per-task", "CPU", " for each task"},
    [AMOUNT_CPUS_PER_GPU] = {"cpus-per-gpu", "CPU", " for each GPU"},
    [AMOUNT_TASKS_PER_NODE] = {"ntasks-per-node", "task", " on a node"},
    [AMOUNT_TASKS] = {"ntasks", "task", ""},
    [AMOUNT_MEMORY] = {"mem", NULL, " on a node"},
    [AMOUNT_MEMORY_PER_CPU] = {"mem-per-cpu", NULL, " for each CPU"},
    [AMOUNT_MEMORY_PER_GPU] = {"mem-per-gpu", NULL, " for each GPU"},
};

const struct directive *judged_directive(const struct judging *judging, const char *name)
{
    return sound_directive(judging->verdict, judging->request, name);
}

#define PLUGIN_DOUBT "a plugin of this site may change the request"

struct finding *report_request(struct judging *judging, enum fault fault, const struct directive *directive)
{
    struct finding *found = report_directive(judging->facts, judging->verdict, SEVERITY_ERROR, fault, directive);
    finding_doubt(found, judging->cluster->rewrites_jobs ? PLUGIN_DOUBT : NULL);
    return found;
}

const char *judging_obstacle(const struct judging *judging, const struct demand *demand)
{
    const char *first = NULL;
    EACH (partition, judging->partitions) {
        const char *obstacle = fit_obstacle(judging->facts, *partition, demand, NULL);
        if (!obstacle)
            return NULL;
        first = text_or(first, obstacle);
    }
    return first;
}

static void read_amounts(struct judging *judging)
{
    bool has_own_memory = false;
    for (int amount = AMOUNT_MEMORY; amount < AMOUNT_COUNT; amount++) {
        const struct directive *directive = batch_directive(judging->request, amount_names[amount].option);
        has_own_memory |= directive && !directive->is_variable;
    }
    for (int amount = 0; amount < AMOUNT_COUNT; amount++) {
        const char *option = amount_names[amount].option;
        option = amount == AMOUNT_MINUTES && batch_value(judging->request, "time-min") ? "time-min" : option;
        const struct directive *directive = option ? judged_directive(judging, option) : NULL;
        if (!directive || (amount >= AMOUNT_MEMORY && directive->is_variable && has_own_memory))
            continue;
        struct wanted wanted = {directive, 0, "", ""};
        int64_t most = 0;
        if (amount == AMOUNT_MINUTES)
            slurm_minutes(directive->value, &wanted.amount);
        else if (amount >= AMOUNT_MEMORY)
            slurm_megabytes(directive->value, &wanted.amount);
        else if (!slurm_node_range(directive->value, &wanted.amount, &most))
            continue;
        if (amount == AMOUNT_NODES && !text_ends(directive->value, "-"))
            judging->demand.most_nodes = most;
        /* No limit asked for is the partition's own. */
        wanted.amount = wanted.amount == SLURM_UNLIMITED ? 0 : wanted.amount;
        judging->wanted[amount] = wanted;
    }
    /* sbatch gives up the nodes that would have no task. */
    struct wanted *nodes = &judging->wanted[AMOUNT_NODES], *tasks = &judging->wanted[AMOUNT_TASKS];
    if (tasks->amount && tasks->amount < nodes->amount)
        nodes->amount = tasks->amount;
    judging->demand.overcommits = batch_value(judging->request, "overcommit");
}

static const char *value_text(struct arena *arena, enum amount amount, int64_t value)
{
    return amount == AMOUNT_MINUTES  ? slurm_minutes_text(arena, value)
           : amount >= AMOUNT_MEMORY ? slurm_megabytes_text(arena, value)
                                     : text_format(arena, "%lld", (long long)value);
}

/* The partition, other than the job's, that could take the demand; or NULL. */
static const char *partition_for(const struct judging *judging, const struct demand *demand)
{
    EACH (partition, judging->cluster->partitions)
        if (partition->nodes.count && !fit_obstacle(judging->facts, partition, demand, NULL))
            return partition->name;
    return NULL;
}

/* One directive has one finding, so a wrong type and too many of it are told together. */
static struct finding *finding_for(struct judging *judging, const struct directive *directive)
{
    struct report *report = &judging->verdict->report;
    EACH (found, report->findings)
        if (is_spoilt(judging->verdict, directive) && directive->line && (*found)->place.line == directive->line &&
            (*found)->fault == FAULT_SLURM_REQUEST_IMPOSSIBLE && text_has((*found)->summary, "GPU of the type"))
            return *found;
    struct finding *found =
        report_directive(judging->facts, judging->verdict, SEVERITY_ERROR, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
    found->summary = NULL;
    return found;
}

static void judge_amount(struct judging *judging, enum amount amount)
{
    struct arena *arena = judging->arena;
    const struct wanted *wanted = &judging->wanted[amount];
    struct demand asked = judging->demand, *demand = &judging->demand;
    asked.amounts[amount] = wanted->amount;
    const char *obstacle = wanted->amount ? judging_obstacle(judging, &asked) : NULL;
    demand->amounts[amount] = wanted->amount;
    if (!obstacle)
        return;
    int64_t fits = 0;
    for (int64_t over = wanted->amount; fits + 1 < over;) {
        demand->amounts[amount] = fits + (over - fits) / 2;
        *(judging_obstacle(judging, demand) ? &over : &fits) = demand->amounts[amount];
    }
    demand->amounts[amount] = fits + 1;
    const char *tightest = judging_obstacle(judging, demand), *other = partition_for(judging, &asked);
    demand->amounts[amount] = fits;
    demand->most_nodes = amount == AMOUNT_NODES ? fits : demand->most_nodes;

    struct finding *found = finding_for(judging, wanted->directive);
    const char *value = value_text(arena, amount, wanted->amount), *unit = amount_names[amount].unit;
    if (!found->summary && amount == AMOUNT_MINUTES)
        finding_summary(found, "the time %s is over the limit: %s", value, tightest);
    else if (!found->summary)
        finding_summary(found, "the job can never have %s %s%s%s", value, text_or(unit, "of memory"),
                        unit ? plural((size_t)wanted->amount) : "", amount_names[amount].scope);
    finding_evidence(found, "%s",
                     amount == AMOUNT_MINUTES ? "SLURM refuses such a job, or leaves it pending for ever" : tightest);
    finding_fix(found, "%s%s",
                fits ? text_format(arena, "with the rest as it is, ask for %s at most", value_text(arena, amount, fits))
                     : "do without it",
                other ? text_format(arena, ", or use the partition %s", other) : "");
    mend_value(found, wanted->directive,
               fits ? text_format(arena, "%s%s%s", wanted->before, value_text(arena, amount, fits), wanted->after)
                    : NULL);
    /* A plugin may choose another partition or QOS, and cannot make a larger node. */
    bool may_be_routed = other || (judging->cluster->has_accounting && !text_has(tightest, " each"));
    finding_doubt(found, judging->cluster->rewrites_jobs && may_be_routed ? PLUGIN_DOUBT : judging->doubt);
}

static void judge_array(struct judging *judging)
{
    const struct directive *directive = judged_directive(judging, "array");
    int64_t highest, size = judging->cluster->max_array_size;
    if (!directive || !slurm_array_end(directive->value, &highest) || highest < size)
        return;
    struct finding *found =
        report_directive(judging->facts, judging->verdict, SEVERITY_ERROR, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
    finding_summary(found, "the array's index %lld is over the limit", (long long)highest);
    finding_evidence(found, "the cluster allows indexes below %lld (MaxArraySize)", (long long)size);
    finding_fix(found, "split the work into several arrays, and add an offset in the script");
    mend_value(found, directive,
               size > 1 ? text_format(judging->arena, "%d-%lld%s", *directive->value != '0', (long long)size - 1,
                                      text_or(strchr(directive->value, '%'), ""))
                        : NULL);
}

static void judge_least_gpus(struct judging *judging, const struct partition *partition)
{
    struct named_limits owners[3];
    size_t count = limits_in_force(judging->facts, partition, &judging->demand, owners);
    for (size_t i = 0; i < count && !judging->mentions_gpus; i++) {
        int64_t least = gres_count(owners[i].limits->least_per_job, "gpu", NULL);
        if (!least || batch_value(judging->request, "exclusive"))
            continue;
        struct finding *found = report_request(judging, FAULT_SLURM_GPU_REQUEST, NULL);
        finding_summary(found, "the job asks for no GPU, and must");
        finding_evidence(found, "%s takes only jobs with %lld or more (MinTRES)", owners[i].owner, (long long)least);
        finding_fix(found, "ask for that many, or use another partition");
        mend_by_adding(judging->facts, found, judging->part,
                       text_format(judging->arena, "--gres=gpu:%lld", (long long)least));
        judging->mentions_gpus = true;
    }
}

static void judge_least_nodes(struct judging *judging)
{
    const struct directive *directive = judged_directive(judging, "nodes");
    int64_t most = judging->demand.most_nodes, least = INT64_MAX;
    EACH (partition, judging->partitions)
        least = (*partition)->min_nodes < least ? (*partition)->min_nodes : least;
    if (!directive || !most || most >= least ||
        (judging->demand.qos && strings_have(judging->demand.qos->flags, "PartitionMinNodes")))
        return;
    struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
    finding_summary(found, "the job asks for too few nodes");
    finding_evidence(found, "the partition %s takes jobs of %lld or more (MinNodes)",
                     judging->partitions.items[0]->name, (long long)least);
    finding_fix(found, "ask for that many, or use another partition");
    mend_value(found, directive, text_format(judging->arena, "%lld", (long long)least));
    finding_doubt(found, judging->doubt);
}

/* Notes where the job would go, and warns if all such nodes are out of service. */
static void judge_whole(struct judging *judging)
{
    struct batch_verdict *verdict = judging->verdict;
    const struct partition *first = NULL;
    EACH (partition, judging->partitions) {
        if (fit_obstacle(judging->facts, *partition, &judging->demand, NULL))
            continue;
        first = first ? first : *partition;
        if (!judging->part)
            fit_obstacle(judging->facts, *partition, &judging->demand, &verdict->nodes);
    }
    if (!first)
        return;
    verdict->partition = text_or(verdict->partition, first->name);
    if (judging->partitions.count == 1)
        judge_least_gpus(judging, first);
    struct demand now = judging->demand;
    now.needs_nodes_up = true;
    if (!judging_obstacle(judging, &now))
        return;
    struct finding *found =
        report_line(judging->facts, &verdict->report, SEVERITY_WARNING, FAULT_SLURM_REQUEST_IMPOSSIBLE, 0);
    finding_summary(found, "too few of the nodes that could take the job are in service");
    finding_evidence(found, "the others of the partition %s are down, drained or in maintenance", first->name);
    finding_fix(found, "expect to wait for them, or ask for less");
    finding_command(found, "sinfo -R");
}

static void judge_part(const struct batch_facts *facts, struct batch_verdict *verdict, size_t part)
{
    struct judging judging = {facts->arena, facts, facts->cluster, verdict, &facts->script->parts.items[part], part};
    if (batch_value(judging.request, "reservation"))
        judging.doubt = "a reservation may lift the limit";
    judge_array(&judging);
    judge_partitions(&judging);
    judge_account(&judging);
    if (!judging.partitions.count)
        return;
    const char *obstacle = judging_obstacle(&judging, &judging.demand);
    if (obstacle) {
        struct finding *found =
            report_request(&judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, judged_directive(&judging, "partition"));
        finding_summary(found, "not even the smallest job can start there");
        finding_evidence(found, "%s", obstacle);
        finding_fix(found, "use another partition, account or QOS");
        return;
    }
    judge_constraint(&judging);
    judge_hosts(&judging);
    judge_gpu_options(&judging);
    read_amounts(&judging);
    for (int amount = 0; amount < AMOUNT_COUNT; amount++)
        judge_amount(&judging, (enum amount)amount);
    judge_least_nodes(&judging);
    judge_whole(&judging);
    judge_lack_of_gpus(&judging);
    verdict->asks_for_gpus |= judging.mentions_gpus;
    verdict->gpu_type = part ? verdict->gpu_type : judging.demand.gpu_type;
}

void diagnose_requests(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    for (size_t part = 0; facts->cluster && part < facts->script->parts.count; part++)
        judge_part(facts, verdict, part);
}
