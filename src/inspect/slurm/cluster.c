/* Reads the configuration, the partitions and the nodes. scontrol's KEY=VALUE records name their own fields, so a
 * release may add or drop some. */
#include "inspect/slurm/cluster.h"

#include "base/map.h"

#include <stdlib.h>

#define NOT_UP "*DOWN* *DRAIN* *FAIL* *MAINT* *FUTURE* *INVAL* *UNKNOWN* *NOT_RESPONDING* *\\**"

static int64_t number_or(const char *text, int64_t otherwise)
{
    long long number;
    return text && text_to_integer(text, &number) && number >= 0 && number <= UINT32_MAX ? number : otherwise;
}

static int64_t limit_of(const char *text)
{
    int64_t number = number_or(text, 0);
    return number ? number : SLURM_UNLIMITED;
}

/* "Key      = value" lines, with their keys in small letters: some changed case between releases. */
static struct map read_pairs(struct arena *arena, const char *text)
{
    struct map pairs = {0};
    strings lines = text_words(arena, text, "\n");
    EACH (line, lines) {
        const char *value = text_after(*line, "= ");
        if (value && !text_matches(value = text_trim(arena, value), "(null) none"))
            map_set(arena, &pairs, text_lower(arena, text_slice(arena, *line, strcspn(*line, " ="))), value);
    }
    return pairs;
}

static void read_configuration(struct arena *arena, const struct map *pairs, struct cluster *cluster)
{
    cluster->name = map_get(pairs, "clustername");
    cluster->version = map_get(pairs, "slurm_version");
    cluster->select_type = map_get(pairs, "selecttype");
    strings version = text_words(arena, cluster->version, ".-");
    if (version.count > 1)
        cluster->release = (int)(number_or(version.items[0], 0) % 100 * 100 + number_or(version.items[1], 0) % 100);
    cluster->tracks_memory = text_has(map_get(pairs, "selecttypeparameters"), "MEMORY");
    cluster->rewrites_jobs = map_get(pairs, "jobsubmitplugins") || map_get(pairs, "clifilterplugins");
    cluster->gres_types = text_words(arena, map_get(pairs, "grestypes"), ",");
    cluster->max_array_size = number_or(map_get(pairs, "maxarraysize"), SLURM_UNLIMITED);
    const char *enforced = map_get(pairs, "accountingstorageenforce");
    cluster->enforces_accounts = text_has(enforced, "associations");
    cluster->enforces_qos = text_has(enforced, "qos");
    cluster->enforces_limits = text_has(enforced, "limits");
}

/* Thousands of nodes have a few dozen lists between them, so each is read once. */
struct node_reader {
    struct arena *arena;
    struct map resources, features;
};

static gres_list shared_gres(struct node_reader *reader, const char *text)
{
    gres_list *list = map_get(&reader->resources, text = text_or(text, ""));
    if (!list) {
        list = NEW(reader->arena, gres_list);
        *list = slurm_gres(reader->arena, text);
        map_set(reader->arena, &reader->resources, text, list);
    }
    return *list;
}

static strings shared_features(struct node_reader *reader, const char *text)
{
    strings *list = map_get(&reader->features, text = text_or(text, ""));
    if (!list) {
        list = NEW(reader->arena, strings);
        *list = text_words(reader->arena, text, ",");
        map_set(reader->arena, &reader->features, text, list);
    }
    return *list;
}

static struct cluster_node read_node(struct node_reader *reader, const char *line)
{
    struct arena *arena = reader->arena;
    /* The rest is an administrator's free text. */
    const char *reason = strstr(line, " Reason="), *used;
    line = reason ? text_slice(arena, line, (size_t)(reason - line)) : line;
#define FIELD(key) slurm_field(arena, line, key)
    struct cluster_node node = {.name = FIELD("NodeName"), .state = text_or(FIELD("State"), "UNKNOWN")};
    node.processor = FIELD("Arch");
    node.is_up =
        !text_matches(text_replace(arena, text_replace(arena, node.state, "ED_DOWN", ""), "ING_DOWN", ""), NOT_UP);
    node.cpus = number_or(FIELD("CPUEfctv"), number_or(FIELD("CPUTot"), 0));
    node.cpus_used = number_or(FIELD("CPUAlloc"), 0);
    node.threads_per_core = number_or(FIELD("ThreadsPerCore"), 1);
    node.memory = number_or(FIELD("RealMemory"), 0) - number_or(FIELD("MemSpecLimit"), 0);
    node.memory_used = number_or(FIELD("AllocMem"), 0);
    node.features = shared_features(reader, text_or(FIELD("AvailableFeatures"), FIELD("Features")));
    node.gres = shared_gres(reader, FIELD("Gres"));
    if ((used = FIELD("GresUsed"))) {
        node.gres_used = shared_gres(reader, used);
    } else if (node.gres.count) { /* "gres/gpu=3,gres/gpu:a100=3" counts the same cards twice */
        gres_list all = shared_gres(reader, FIELD("AllocTRES"));
        bool has_types = false;
        EACH (gres, all)
            has_types |= gres->type && text_is(gres->name, "gpu");
        EACH (gres, all)
            if (text_is(gres->name, "gpu") && (gres->type != NULL) == has_types)
                PUSH(arena, node.gres_used, *gres);
    }
    return node;
}

static strings names_or_all(struct arena *arena, const char *text)
{
    return text_words(arena, text_is(text, "ALL") ? NULL : text, ",");
}

/* A partition that sets neither form of a memory limit has the cluster's. */
static void read_memory(struct arena *arena, const char *line, const struct map *pairs, const char *kind,
                        int64_t *per_node, int64_t *per_cpu)
{
    const char *node_key = text_format(arena, "%sMemPerNode", kind), *cpu_key = text_format(arena, "%sMemPerCPU", kind);
    *per_node = number_or(FIELD(node_key), 0);
    *per_cpu = number_or(FIELD(cpu_key), 0);
    if (!*per_node && !*per_cpu) {
        *per_node = number_or(map_get(pairs, text_lower(arena, node_key)), 0);
        *per_cpu = number_or(map_get(pairs, text_lower(arena, cpu_key)), 0);
    }
}

static struct partition read_partition(struct arena *arena, const char *line, const struct map *pairs,
                                       const struct map *nodes)
{
    struct partition partition = {.name = FIELD("PartitionName"), .state = text_or(FIELD("State"), "UP")};
    partition.is_default = text_is(FIELD("Default"), "YES");
    partition.is_hidden = text_is(FIELD("Hidden"), "YES");
    if (!slurm_minutes(FIELD("MaxTime"), &partition.max_minutes))
        partition.max_minutes = SLURM_UNLIMITED;
    if (!slurm_minutes(FIELD("DefaultTime"), &partition.default_minutes))
        partition.default_minutes = 0;
    partition.min_nodes = number_or(FIELD("MinNodes"), 0);
    partition.max_nodes = number_or(FIELD("MaxNodes"), SLURM_UNLIMITED);
    partition.max_cpus_per_node = limit_of(FIELD("MaxCPUsPerNode"));
    read_memory(arena, line, pairs, "Def", &partition.default_memory_per_node, &partition.default_memory_per_cpu);
    read_memory(arena, line, pairs, "Max", &partition.max_memory_per_node, &partition.max_memory_per_cpu);
    partition.max_memory_per_node = partition.max_memory_per_node ? partition.max_memory_per_node : SLURM_UNLIMITED;
    partition.max_memory_per_cpu = partition.max_memory_per_cpu ? partition.max_memory_per_cpu : SLURM_UNLIMITED;
    partition.gives_whole_nodes = text_is(FIELD("OverSubscribe"), "EXCLUSIVE") || text_is(FIELD("Exclusive"), "NODE") ||
                                  !text_has(map_get(pairs, "selecttype"), "cons_");
    partition.adds_cpus = partition.max_memory_per_cpu != SLURM_UNLIMITED || text_has(line, "DefCpuPerGPU") ||
                          text_has(map_get(pairs, "jobdefaults"), "DefCpuPerGPU") || text_has(line, "CR_SOCKET") ||
                          text_has(map_get(pairs, "selecttypeparameters"), "SOCKET");
    partition.qos = FIELD("QoS");
    partition.allowed_accounts = names_or_all(arena, FIELD("AllowAccounts"));
    partition.denied_accounts = names_or_all(arena, FIELD("DenyAccounts"));
    partition.allowed_qos = names_or_all(arena, FIELD("AllowQos"));
    partition.denied_qos = names_or_all(arena, FIELD("DenyQos"));
    strings names;
    slurm_hosts(arena, FIELD("Nodes"), &names);
    EACH (name, names) {
        const struct cluster_node *node = map_get(nodes, *name);
        if (node)
            PUSH(arena, partition.nodes, node);
        else
            partition.has_unseen_nodes = true;
    }
    return partition;
#undef FIELD
}

struct cluster *cluster_read(const struct slurm *slurm, enum slurm_end *end, struct error *error)
{
    struct arena *arena = slurm->arena;
    struct slurm_call calls[] = {
        {SLURM_WORDS("scontrol", "show", "config")},
        {SLURM_WORDS("scontrol", "--all", "--oneliner", "show", "partition")},
        {SLURM_WORDS("scontrol", "--all", "--oneliner", "--details", "show", "node")},
    };
    slurm_run_all(slurm, calls, COUNT(calls));
    for (size_t i = 0; i < COUNT(calls); i++) {
        if (end)
            *end = calls[i].end;
        if (calls[i].end != SLURM_ANSWERED) {
            fail(error, "%s", calls[i].trouble);
            return NULL;
        }
    }
    struct cluster *cluster = NEW(arena, struct cluster);
    struct map pairs = read_pairs(arena, calls[0].output), nodes = {0};
    read_configuration(arena, &pairs, cluster);

    struct node_reader reader = {arena};
    strings lines = text_words(arena, calls[2].output, "\n");
    EACH (line, lines) {
        struct cluster_node node =
            text_starts(*line, "NodeName=") ? read_node(&reader, *line) : (struct cluster_node){0};
        if (node.name)
            PUSH(arena, cluster->nodes, node);
    }
    EACH (node, cluster->nodes)
        map_set(arena, &nodes, node->name, node);
    lines = text_words(arena, calls[1].output, "\n");
    EACH (line, lines)
        if (text_starts(*line, "PartitionName=") && slurm_field(arena, *line, "PartitionName"))
            PUSH(arena, cluster->partitions, read_partition(arena, *line, &pairs, &nodes));
    return cluster;
}

const struct partition *cluster_partition(const struct cluster *cluster, const char *name)
{
    EACH (partition, cluster->partitions)
        if (name ? text_is(name, partition->name) : partition->is_default)
            return partition;
    return NULL;
}

int64_t node_free_gpus(const struct cluster_node *node, const char *type)
{
    int64_t left = gres_count(node->gres, "gpu", type) - gres_count(node->gres_used, "gpu", type);
    return node->is_up && left > 0 ? left : 0;
}
