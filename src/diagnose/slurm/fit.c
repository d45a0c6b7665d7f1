/* What each node can hold of a request, and whether enough of them together hold it all. */
#include "diagnose/slurm/fit.h"

#define OPERATORS "&|,()[]"
#define PLENTY ((int64_t)1 << 24)

static int64_t lesser(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static int64_t greater(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

static int64_t times(int64_t one, int64_t other)
{
    int64_t product;
    return __builtin_mul_overflow(one, other, &product) ? INT64_MAX : product;
}

/* How many of `each` go into `whole`. */
static int64_t share(int64_t whole, int64_t each)
{
    return each ? whole / each : PLENTY;
}

static int64_t share_up(int64_t whole, int64_t parts)
{
    return parts ? (whole + parts - 1) / parts : whole > 0;
}

strings constraint_features(struct arena *arena, const char *constraint)
{
    strings features = text_words(arena, constraint, OPERATORS);
    strings names = {0};
    EACH (feature, features)
        if (**feature != '*')
            strings_add(arena, &names, text_slice(arena, *feature, strcspn(*feature, "*")));
    return names;
}

/* SLURM reads a constraint from left to right, with no precedence. */
static bool holds(const char **at, strings features, int depth)
{
    bool value = true;
    for (char joint = '&'; **at && depth < 8;) {
        bool term = false;
        if (**at == '(') {
            ++*at;
            term = holds(at, features, depth + 1);
        } else {
            size_t length = strcspn(*at, OPERATORS);
            EACH (feature, features)
                term |= strncmp(*feature, *at, length) == 0 && !(*feature)[length];
            *at += length;
        }
        value = joint == '|' ? value || term : value && term;
        joint = **at;
        *at += joint != '\0';
        if (joint == ')')
            break;
    }
    return value;
}

/* With counts or brackets, a constraint asks nothing of every node. */
static bool has_features(const struct cluster_node *node, const char *constraint)
{
    return !constraint || strpbrk(constraint, "*[]") || holds(&constraint, node->features, 0);
}

static int64_t least_nodes(const struct demand *demand)
{
    const int64_t *amounts = demand->amounts;
    return greater(greater(amounts[AMOUNT_NODES], (int64_t)demand->named_nodes.count),
                   amounts[AMOUNT_TASKS_PER_NODE]
                       ? greater(share_up(amounts[AMOUNT_TASKS], amounts[AMOUNT_TASKS_PER_NODE]), 1)
                       : 1);
}

static int64_t least_tasks(const struct demand *demand, bool on_one_node)
{
    int64_t tasks = demand->amounts[AMOUNT_TASKS], per_node = demand->amounts[AMOUNT_TASKS_PER_NODE];
    if (on_one_node)
        return greater(tasks ? share_up(tasks, demand->most_nodes) : per_node, 1);
    return tasks ? tasks : times(least_nodes(demand), greater(per_node, 1));
}

int64_t demand_least(const struct demand *demand, const char *resource, bool on_one_node)
{
    const int64_t *amounts = demand->amounts;
    int64_t nodes = on_one_node ? 1 : least_nodes(demand), tasks = least_tasks(demand, on_one_node);
    int64_t gpus =
        greater(greater(times(nodes, amounts[AMOUNT_GPUS_PER_NODE]), times(tasks, amounts[AMOUNT_GPUS_PER_TASK])),
                on_one_node ? share_up(amounts[AMOUNT_GPUS], demand->most_nodes) : amounts[AMOUNT_GPUS]);
    int64_t cpus =
        greater(times(demand->overcommits ? nodes : tasks, greater(amounts[AMOUNT_CPUS_PER_TASK], 1)),
                greater(times(nodes, amounts[AMOUNT_CPUS_PER_NODE]), times(gpus, amounts[AMOUNT_CPUS_PER_GPU])));
    int64_t memory =
        greater(times(nodes, amounts[AMOUNT_MEMORY]),
                greater(times(cpus, amounts[AMOUNT_MEMORY_PER_CPU]), times(gpus, amounts[AMOUNT_MEMORY_PER_GPU])));
    return text_is(resource, "gpu")    ? gpus
           : text_is(resource, "cpu")  ? cpus
           : text_is(resource, "mem")  ? memory
           : text_is(resource, "node") ? nodes
                                       : 0;
}

struct capacity {
    int64_t tasks, gpus, cpus, memory;
};

static bool is_candidate(const struct cluster_node *node, const struct demand *demand)
{
    EACH (gres, demand->other_gres)
        if (gres_count(node->gres, gres->name, gres->type) < gres->count)
            return false;
    return (node->is_up || !demand->needs_nodes_up) && !map_get(&demand->excluded_nodes, node->name) &&
           has_features(node, demand->constraint);
}

/* Its `tasks` are 0 where the node is of no use. */
static struct capacity capacity_of(const struct cluster *cluster, const struct capacity *has,
                                   const struct demand *demand)
{
    const int64_t *amounts = demand->amounts;
    int64_t per_task = greater(amounts[AMOUNT_CPUS_PER_TASK], 1),
            memory = cluster->tracks_memory ? has->memory : INT64_MAX;
    int64_t cpus = lesser(has->cpus, share(memory, amounts[AMOUNT_MEMORY_PER_CPU]));
    struct capacity can = {.gpus = lesser(has->gpus, lesser(share(cpus, amounts[AMOUNT_CPUS_PER_GPU]),
                                                            share(memory, amounts[AMOUNT_MEMORY_PER_GPU])))};
    can.tasks = lesser(demand->overcommits ? PLENTY : cpus / per_task, share(can.gpus, amounts[AMOUNT_GPUS_PER_TASK]));
    int64_t per_node = amounts[AMOUNT_TASKS_PER_NODE];
    bool is_enough = has->memory >= amounts[AMOUNT_MEMORY] && cpus >= amounts[AMOUNT_CPUS_PER_NODE] &&
                     can.gpus >= greater(amounts[AMOUNT_GPUS_PER_NODE], demand->gpu_type || amounts[AMOUNT_GPUS]) &&
                     can.tasks >= (amounts[AMOUNT_TASKS] ? lesser(per_node, amounts[AMOUNT_TASKS]) : per_node);
    can.tasks = !is_enough ? 0 : per_node ? lesser(can.tasks, per_node) : can.tasks;
    return can;
}

static void keep_most(struct capacity *most, const struct capacity *one)
{
    *most = (struct capacity){greater(most->tasks, one->tasks), greater(most->gpus, one->gpus),
                              greater(most->cpus, one->cpus), greater(most->memory, one->memory)};
}

const char *fit_obstacle(const struct batch_facts *facts, const struct partition *partition,
                         const struct demand *demand, node_list *usable)
{
    struct arena *arena = facts->arena;
    int64_t most_nodes = demand->most_nodes ? demand->most_nodes : PLENTY, candidates = 0, fitting = 0, named = 0;
    const char *limit = limits_obstacle(facts, partition, demand, &most_nodes);
    if (partition->has_unseen_nodes || !partition->nodes.count)
        return limit;
    struct capacity largest = {0}, best = {0}, sum = {0};
    EACH (node, partition->nodes) {
        if (!is_candidate(*node, demand))
            continue;
        struct capacity has = {0, gres_count((*node)->gres, "gpu", demand->gpu_type),
                               lesser((*node)->cpus, partition->max_cpus_per_node), (*node)->memory};
        struct capacity can = capacity_of(facts->cluster, &has, demand);
        bool is_named = strings_have(demand->named_nodes, (*node)->name);
        if ((demand->gpu_type && !has.gpus) ||
            (!is_named && demand->named_nodes.count && most_nodes <= (int64_t)demand->named_nodes.count))
            continue;
        candidates++;
        keep_most(&largest, &has);
        if (!can.tasks)
            continue;
        fitting++;
        named += is_named;
        sum.tasks += can.tasks;
        sum.gpus += can.gpus;
        keep_most(&best, &can);
        if (usable)
            PUSH(arena, *usable, *node);
    }
    int64_t tasks = demand->amounts[AMOUNT_TASKS];
    most_nodes = tasks ? lesser(most_nodes, tasks) : most_nodes;
    if (limit || (fitting >= least_nodes(demand) && named >= (int64_t)demand->named_nodes.count &&
                  lesser(sum.tasks, times(best.tasks, most_nodes)) >= tasks &&
                  lesser(sum.gpus, times(best.gpus, most_nodes)) >= demand->amounts[AMOUNT_GPUS]))
        return limit;
    bool is_narrowed = candidates < (int64_t)partition->nodes.count;
    if (!candidates)
        return text_format(arena, "the partition %s has no node of the kind asked for", partition->name);
    return text_format(
        arena, "the partition %s has %lld node%s%s, with at most %lld GPU%s, %lld CPUs%s and %s of memory each%s",
        partition->name, (long long)candidates, plural((size_t)candidates), is_narrowed ? " of the kind asked for" : "",
        (long long)largest.gpus, plural((size_t)largest.gpus), (long long)largest.cpus,
        largest.cpus == partition->max_cpus_per_node ? " (MaxCPUsPerNode)" : "",
        slurm_megabytes_text(arena, largest.memory),
        most_nodes < candidates ? text_format(arena, "; the job may have %lld of them", (long long)most_nodes) : "");
}
