/* Each partition's free GPUs and the user's jobs: first as JSON, and from that as text. */
#include "cli/status_cluster.h"

#include "base/clock.h"
#include "inspect/slurm/cluster.h"
#include "inspect/slurm/configuration.h"
#include "launch/slurm/follow_tasks.h"

#include <unistd.h>

/* All in seconds. */
#define UNASKED_LIMIT 1.0
#define ASKED_LIMIT 10.0
#define FRESH_FOR 10.0

#define MOST_JOBS_SHOWN 30

/* The GPUs of one type in a partition. Where SLURM does not count them, the type is the nodes' feature. */
struct stock {
    const char *type;
    bool is_counted;
    int64_t total, free, down, most_free, nodes, idle_nodes;
    const struct cluster_node *last_node;
};
typedef LIST(struct stock) stock_list;

static struct stock *stock_of(struct arena *arena, stock_list *stocks, const char *type, bool is_counted)
{
    EACH (stock, *stocks)
        if (stock->is_counted == is_counted && text_is(text_or(stock->type, ""), text_or(type, "")))
            return stock;
    PUSH(arena, *stocks, {type, is_counted});
    return &stocks->items[stocks->count - 1];
}

static void add_node(struct stock *stock, const struct cluster_node *node, bool takes_jobs)
{
    if (stock->last_node == node) /* a type is listed once for each socket */
        return;
    stock->last_node = node;
    bool is_open = takes_jobs && node->is_up && !text_has(node->state, "RESERVED");
    /* A card is of no use on a node that has no CPU left. */
    int64_t free = is_open && node->cpus_used < node->cpus ? node_free_gpus(node, stock->type) : 0;
    int64_t total = gres_count(node->gres, "gpu", stock->type);
    stock->total += total;
    stock->free += free;
    stock->down += node->is_up ? 0 : total;
    stock->most_free = free > stock->most_free ? free : stock->most_free;
    stock->nodes++;
    stock->idle_nodes += is_open && !node->cpus_used;
}

static stock_list stocks_of(struct arena *arena, const struct partition *partition)
{
    stock_list stocks = {0};
    bool takes_jobs = text_is(partition->state, "UP");
    EACH (each, partition->nodes) {
        const struct cluster_node *node = *each;
        strings marks = {0};
        EACH (gres, node->gres)
            if (text_is(gres->name, "gpu") && gres->count)
                add_node(stock_of(arena, &stocks, gres->type, true), node, takes_jobs);
        EACH (feature, node->features)
            if (!gres_count(node->gres, "gpu", NULL) && feature_marks_gpus(arena, *feature))
                PUSH(arena, marks, *feature);
        if (marks.count)
            add_node(stock_of(arena, &stocks, strings_join(arena, marks, ","), false), node, takes_jobs);
    }
    return stocks;
}

static json_t *partition_json(struct arena *arena, const struct partition *partition)
{
    json_t *gpus = json_array();
    stock_list stocks = stocks_of(arena, partition);
    EACH (stock, stocks) {
#define COUNTED(value) json_reading(stock->is_counted ? (value) : -1)
        json_array_append_new(gpus,
                              json_pack("{so so so so so sI sI}", "type", json_text(stock->type), "total",
                                        COUNTED(stock->total), "free", COUNTED(stock->free), "down",
                                        COUNTED(stock->down), "most_free_on_a_node", COUNTED(stock->most_free), "nodes",
                                        (json_int_t)stock->nodes, "idle_nodes", (json_int_t)stock->idle_nodes));
#undef COUNTED
    }
    return json_pack("{so sb so so so}", "name", json_text(partition->name), "default", partition->is_default, "state",
                     json_text(partition->state), "time_limit",
                     json_text(slurm_minutes_text(arena, partition->max_minutes)), "gpus", gpus);
}

/* "gres/gpu=3,gres/gpu:a100=3" counts the same cards twice, and a site may track none of them. */
static int64_t gpus_of(struct arena *arena, const struct task *task)
{
    gres_list all = slurm_gres(arena, task->resources);
    EACH (gres, all)
        if (text_is(gres->name, "gpu") && !gres->type)
            return gres->count;
    int64_t count = gres_count(all, "gpu", NULL);
    if (!count)
        count = gres_count(slurm_gres(arena, task->job_resources), "gpu", NULL);
    if (!count)
        count = gres_count(slurm_gres(arena, task->node_resources), "gpu", NULL) * task->node_count;
    return count ? count : -1;
}

static json_t *job_json(struct arena *arena, const struct task *task)
{
    const char *why = text_is(task->state, "PENDING") ? reason_in_words(arena, task->reason) : NULL;
    return json_pack("{so so so so so so so so so so}", "job", json_text(task->id), "name", json_text(task->name),
                     "partition", json_text(task->partition), "state", json_text(task->state), "gpus",
                     json_reading(gpus_of(arena, task)), "nodes", json_text(text_or(task->nodes, NULL)), "time_used",
                     json_text(task->time_used), "time_limit", json_text(task->time_limit), "reason",
                     json_text(why ? task->reason : NULL), "why", json_text(why));
}

static json_t *ask_cluster(const struct slurm *slurm, bool was_asked_for)
{
    struct arena *arena = slurm->arena;
    struct error error;
    enum slurm_end end;
    task_list tasks = {0};
    const struct cluster *cluster = cluster_read(slurm, &end, &error);
    if (cluster)
        end =
            tasks_queued(slurm, SLURM_WORDS(text_format(arena, "--user=%u", getuid()), "--sort=-t,i"), &tasks, &error);
    if (end == SLURM_UNCONFIGURED && !was_asked_for)
        return NULL;
    if (!cluster || end != SLURM_ANSWERED)
        return json_pack("{so}", "error", json_text(error.message));
    json_t *partitions = json_array(), *jobs = json_array();
    EACH (partition, cluster->partitions)
        if (!partition->is_hidden)
            json_array_append_new(partitions, partition_json(arena, partition));
    EACH (task, tasks)
        json_array_append_new(jobs, job_json(arena, task));
    return json_pack("{so so so}", "name", json_text(cluster->name), "partitions", partitions, "jobs", jobs);
}

/* A glance stays quick, whatever the setting allows. */
static double time_limit(const struct invocation *invocation, bool was_asked_for)
{
    const struct settings *settings = &invocation->settings;
    double limit =
        settings->values[SETTING_SLURM_TIMEOUT].origin ? setting_seconds(settings, SETTING_SLURM_TIMEOUT) : ASKED_LIMIT;
    return was_asked_for || limit < UNASKED_LIMIT ? limit : UNASKED_LIMIT;
}

json_t *status_cluster(const struct invocation *invocation, bool has_gpus)
{
    static json_t *answer;
    static double fresh_until;
    if (clock_seconds() < fresh_until)
        return answer;
    bool was_asked_for = option_value(invocation, "cluster");
    struct arena arena = {0};
    struct slurm slurm = {&arena, invocation->variables, time_limit(invocation, was_asked_for)};
    json_decref(answer);
    answer = was_asked_for || (!has_gpus && slurm_seems_configured(&slurm)) ? ask_cluster(&slurm, was_asked_for) : NULL;
    fresh_until = clock_seconds() + FRESH_FOR;
    arena_free(&arena);
    return answer;
}

void status_add_cluster(const struct invocation *invocation, json_t *document, json_t *cluster)
{
    json_t *trouble = json_object_get(cluster, "error");
    json_object_set(document, "cluster", cluster ? cluster : json_null());
    if (trouble && option_value(invocation, "cluster")) {
        json_object_set_new(document, "ok", json_false());
        json_object_set(document, "error", trouble);
    }
}

static const char *cell(struct arena *arena, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? text_format(arena, "%lld", (long long)json_integer_value(value))
                                  : text_or(json_string_value(value), "-");
}

static const char *free_text(struct arena *arena, const json_t *stock)
{
    if (json_is_null(json_object_get(stock, "total")))
        return text_format(arena, "%s of %s nodes idle", cell(arena, stock, "idle_nodes"), cell(arena, stock, "nodes"));
    const char *text = text_format(arena, "%s of %s", cell(arena, stock, "free"), cell(arena, stock, "total"));
    const char *down = cell(arena, stock, "down");
    return text_is(down, "0") ? text : text_format(arena, "%s (%s down)", text, down);
}

static void say_partitions(struct output *output, const json_t *partitions)
{
    struct arena *arena = output->arena;
    rows table = {0};
    PUSH(arena, table, ROW(arena, "PARTITION", "TIME LIMIT", "GPU", "FREE", "ON ONE NODE"));
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        const json_t *partition = json_array_get(partitions, i), *gpus = json_object_get(partition, "gpus");
        const char *state = text_lower(arena, cell(arena, partition, "state")),
                   *limit = cell(arena, partition, "time_limit");
        const char *mark = !text_is(state, "up")                                 ? state
                           : json_is_true(json_object_get(partition, "default")) ? "default"
                                                                                 : NULL;
        const char *name = cell(arena, partition, "name");
        name = mark ? text_format(arena, "%s (%s)", name, mark) : name;
        if (!json_array_size(gpus))
            PUSH(arena, table, ROW(arena, name, limit, "none"));
        for (size_t j = 0; j < json_array_size(gpus); j++) {
            const json_t *stock = json_array_get(gpus, j);
            PUSH(arena, table,
                 ROW(arena, j ? "" : name, j ? "" : limit,
                     text_or(json_string_value(json_object_get(stock, "type")), "gpu"), free_text(arena, stock),
                     cell(arena, stock, "most_free_on_a_node")));
        }
    }
    say_table(output, table);
}

static void say_jobs(struct output *output, const json_t *jobs)
{
    struct arena *arena = output->arena;
    rows table = {0};
    PUSH(arena, table, ROW(arena, "JOB", "NAME", "PARTITION", "GPUS", "TIME", "STATE"));
    for (size_t i = 0; i < json_array_size(jobs) && i < MOST_JOBS_SHOWN; i++) {
        const json_t *job = json_array_get(jobs, i);
        const char *why = json_string_value(json_object_get(job, "why"));
        const char *nodes = json_string_value(json_object_get(job, "nodes"));
        const char *state = text_lower(arena, cell(arena, job, "state"));
        PUSH(arena, table,
             ROW(arena, cell(arena, job, "job"), text_replace(arena, cell(arena, job, "name"), "\n", " "),
                 cell(arena, job, "partition"), cell(arena, job, "gpus"),
                 text_format(arena, "%s of %s", cell(arena, job, "time_used"), cell(arena, job, "time_limit")),
                 why     ? text_format(arena, "waits: %s", why)
                 : nodes ? text_format(arena, "%s on %s", state, nodes)
                         : state));
    }
    if (json_array_size(jobs))
        say_table(output, table);
    else
        say(output, "You have no job in the queue.\n");
    if (json_array_size(jobs) > MOST_JOBS_SHOWN)
        say(output, "and %zu more, which --json lists\n", json_array_size(jobs) - MOST_JOBS_SHOWN);
}

void status_say_cluster(const struct invocation *invocation, struct output *output, const json_t *cluster)
{
    if (!cluster && slurm_configured_name(&(struct slurm){output->arena, invocation->variables}) &&
        !environment_get(invocation->variables, "SLURM_JOB_ID"))
        say_in(output, STYLE_FAINT, "\n`berth status --cluster` shows SLURM's partitions and your jobs.\n");
    if (!json_object_get(cluster, "partitions"))
        return;
    say(output, "\n");
    say_partitions(output, json_object_get(cluster, "partitions"));
    say(output, "\n");
    say_jobs(output, json_object_get(cluster, "jobs"));
}

bool status_cluster_is_ok(const struct invocation *invocation, struct output *output, const json_t *cluster)
{
    const char *trouble = json_string_value(json_object_get(cluster, "error"));
    bool was_asked_for = option_value(invocation, "cluster");
    bool could_wait = time_limit(invocation, true) > time_limit(invocation, was_asked_for);
    if (trouble)
        tell(output, "%s%s", trouble, could_wait ? "; `berth status --cluster` waits longer" : "");
    return !trouble || !was_asked_for;
}
