/* The limits of a partition, a QOS and an account, in SLURM's order: the first that sets one decides it. */
#include "diagnose/slurm/fit.h"

#include <stddef.h>
#include <strings.h>

const struct qos *qos_named(const struct cluster *cluster, const char *name)
{
    EACH (qos, cluster->qos)
        if (name && strcasecmp(qos->name, name) == 0)
            return qos;
    return NULL;
}

static bool has_flag(const struct demand *demand, const char *flag)
{
    return demand->qos && strings_have(demand->qos->flags, flag);
}

size_t limits_in_force(const struct batch_facts *facts, const struct partition *partition, const struct demand *demand,
                       struct named_limits found[3])
{
    const struct qos *of_partition = qos_named(facts->cluster, partition->qos);
    bool is_over = has_flag(demand, "OverPartQOS");
    const struct qos *order[] = {is_over ? demand->qos : of_partition, is_over ? of_partition : demand->qos};
    size_t count = 0;
    if (!facts->cluster->enforces_limits)
        return 0;
    for (size_t i = 0; i < COUNT(order); i++)
        if (order[i])
            found[count++] =
                (struct named_limits){text_format(facts->arena, "the QOS %s", order[i]->name), &order[i]->limits};
    if (demand->association)
        found[count++] = (struct named_limits){
            text_format(facts->arena, "the account %s", demand->association->account), &demand->association->limits};
    return count;
}

static const char *amount_text(struct arena *arena, const struct gres *resource)
{
    if (text_is(resource->name, "mem"))
        return text_format(arena, "%s of memory", slurm_megabytes_text(arena, resource->count));
    const char *unit = text_is(resource->name, "gpu") ? "GPU" : text_is(resource->name, "cpu") ? "CPU" : resource->name;
    return text_format(arena, "%lld %s%s%s%s", (long long)resource->count, text_or(resource->type, ""),
                       resource->type ? " " : "", unit, plural((size_t)resource->count));
}

static const char *resources_obstacle(struct arena *arena, const struct named_limits *owners, size_t count,
                                      const struct demand *demand, int64_t *most_nodes)
{
    static const struct {
        size_t offset;
        const char *name, *scope;
    } kinds[] = {{offsetof(struct job_limits, per_job), "MaxTRES", "a job"},
                 {offsetof(struct job_limits, per_node), "MaxTRESPerNode", "on a node"},
                 {offsetof(struct job_limits, per_user), "MaxTRESPerUser", "a user"},
                 {offsetof(struct job_limits, per_group), "GrpTRES", "in all"}};
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        strings decided = {0};
        for (size_t i = 0; i < count; i++) {
            const gres_list *limits = (const gres_list *)((const char *)owners[i].limits + kinds[kind].offset);
            bool on_one_node = limits == &owners[i].limits->per_node;
            EACH (limit, *limits) {
                const char *key = text_format(arena, "%s:%s", limit->name, text_or(limit->type, ""));
                if (strings_have(decided, key) || (limit->type && !text_is(limit->type, demand->gpu_type)))
                    continue;
                PUSH(arena, decided, key);
                if (text_is(limit->name, "node") && !on_one_node && limit->count < *most_nodes)
                    *most_nodes = limit->count;
                if (demand_least(demand, limit->name, on_one_node) > limit->count)
                    return text_format(arena, "%s allows %s %s (%s)", owners[i].owner, amount_text(arena, limit),
                                       kinds[kind].scope, kinds[kind].name);
            }
        }
    }
    return NULL;
}

const char *limits_obstacle(const struct batch_facts *facts, const struct partition *partition,
                            const struct demand *demand, int64_t *most_nodes)
{
    struct arena *arena = facts->arena;
    struct named_limits owners[3];
    size_t count = limits_in_force(facts, partition, demand, owners), first = 0;
    int64_t minutes = demand->amounts[AMOUNT_MINUTES], nodes = demand_least(demand, "node", false);
    while (first < count && owners[first].limits->max_minutes == SLURM_UNLIMITED)
        first++;
    int64_t wall = first < count ? owners[first].limits->max_minutes : SLURM_UNLIMITED;
    if (minutes > partition->max_minutes && partition->max_minutes <= wall && !has_flag(demand, "PartitionTimeLimit"))
        return text_format(arena, "the partition %s allows %s (MaxTime)", partition->name,
                           slurm_minutes_text(arena, partition->max_minutes));
    if (minutes > wall)
        return text_format(arena, "%s allows %s (MaxWall)", owners[first].owner, slurm_minutes_text(arena, wall));
    if (!has_flag(demand, "PartitionMaxNodes") && partition->max_nodes < *most_nodes)
        *most_nodes = partition->max_nodes;
    if (!has_flag(demand, "PartitionMaxNodes") && nodes > partition->max_nodes)
        return text_format(arena, "the partition %s allows %lld node%s a job (MaxNodes)", partition->name,
                           (long long)partition->max_nodes, plural((size_t)partition->max_nodes));
    if (demand->amounts[AMOUNT_MEMORY] > partition->max_memory_per_node)
        return text_format(arena, "the partition %s allows %s of memory on a node (MaxMemPerNode)", partition->name,
                           slurm_megabytes_text(arena, partition->max_memory_per_node));
    return resources_obstacle(arena, owners, count, demand, most_nodes);
}
