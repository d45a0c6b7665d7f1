/* Rules about how a job asks for GPUs. */
#include "diagnose/slurm/judging.h"

#define ASK_FOR_LESS "ask for less; `sinfo -o '%%P %%G'` lists what the nodes have"

static const char *partition_names(const struct judging *judging)
{
    strings names = {0};
    EACH (partition, judging->partitions)
        PUSH(judging->arena, names, (*partition)->name);
    return strings_join(judging->arena, names, ",");
}

struct gpu_offer judging_offer(const struct judging *judging, const char *type)
{
    return cluster_gpu_offer(judging->arena, judging->cluster, partition_names(judging), type);
}

gres_list gres_of_option(struct arena *arena, const char *option, const char *value)
{
    return slurm_gres(arena, text_is(option, "gres")
                                 ? value
                                 : text_format(arena, "gpu:%s", text_replace(arena, value, ",", ",gpu:")));
}

static const char *gres_text(struct arena *arena, const struct gres *gres)
{
    return text_format(arena, "%s%s%s:%lld", gres->name, gres->type ? ":" : "", text_or(gres->type, ""),
                       (long long)gres->count);
}

static const char *option_text(struct arena *arena, const char *option, gres_list asked)
{
    strings items = {0};
    EACH (gres, asked)
        PUSH(arena, items, gres_text(arena, gres) + (text_is(option, "gres") ? 0 : strlen("gpu:")));
    return strings_join(arena, items, ",");
}

const char *with_gpu_type(struct arena *arena, const char *option, const char *value, const char *old, const char *type)
{
    gres_list asked = gres_of_option(arena, option, value);
    EACH (gres, asked)
        if (text_is(gres->name, "gpu") && text_is(gres->type, old))
            gres->type = type;
    return option_text(arena, option, asked);
}

static bool is_gpu_request(const struct gres *gres)
{
    return text_is(gres->name, "gpu") && gres->count;
}

/* Puts other options in the directive's place. */
static void mend_option(struct finding *found, const struct directive *directive, const char *options)
{
    if (directive->line)
        mend_span(found, directive->start, directive->end, options);
    else if (*options)
        finding_evidence(found, "%s would do", options);
}

static void report_uncounted(struct judging *judging, const struct directive *directive)
{
    struct arena *arena = judging->arena;
    struct gpu_offer here = judging_offer(judging, NULL),
                     anywhere = cluster_gpu_offer(arena, judging->cluster, NULL, NULL);
    const struct partition *usual = cluster_partition(judging->cluster, NULL);
    const struct directive *partition = judged_directive(judging, "partition");
    if (anywhere.form == GPUS_BY_GRES) {
        const char *other = anywhere.partition || !usual ? anywhere.partition : usual->name;
        struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, partition);
        finding_summary(found, "the job asks for GPUs in the partition %s, which has none", partition_names(judging));
        finding_evidence(found, "%s asks for them, and the partition %s has some", directive->written, other);
        finding_fix(found, "name a partition with GPUs");
        if (partition)
            mend_value(found, partition, other);
        else
            mend_by_adding(judging->facts, found, judging->part, text_format(arena, "--partition=%s", other));
        judging->partitions = (partition_list){0};
        PUSH(arena, judging->partitions, cluster_partition(judging->cluster, other));
        return;
    }
    struct finding *found = report_request(judging, FAULT_SLURM_GPU_REQUEST, directive);
    finding_summary(found, "this cluster does not count GPUs, and refuses %s", directive->written);
    finding_evidence(found, "no node has a GRES named gpu");
    if (here.feature)
        finding_evidence(found, "the feature %s seems to mark the nodes that have GPUs", here.feature);
    finding_fix(found, "%s", here.feature ? "ask for such a node by its feature alone" : "take the request out");
    bool is_constrained = batch_value(judging->request, "constraint");
    mend_option(found, directive,
                here.feature && !is_constrained ? text_format(arena, "--constraint=%s", here.feature) : "");
}

static bool has_type(const struct judging *judging, const char *type)
{
    struct demand demand = judging->demand;
    demand.gpu_type = type;
    return !type || !judging_obstacle(judging, &demand);
}

/* Returns the type to put in its place, or NULL. */
static const char *explain_type(const struct judging *judging, struct finding *found, const char *type)
{
    struct arena *arena = judging->arena;
    strings types = {0};
    EACH (partition, judging->partitions) {
        strings own = cluster_gpu_types(arena, judging->cluster, *partition);
        EACH (name, own)
            strings_add(arena, &types, *name);
    }
    struct gpu_offer offer = judging_offer(judging, type);
    strings_add(arena, &found->evidence,
                text_format(arena, "the types in the partition %s: %s", partition_names(judging),
                            types.count ? strings_join(arena, types, ", ") : "its GPUs have none"));
    const char *elsewhere = cluster_gpu_offer(arena, judging->cluster, NULL, type).partition;
    if (elsewhere && !offer.type)
        finding_evidence(found, "the partition %s has such cards", elsewhere);
    if (offer.feature)
        finding_evidence(found, "--constraint=%s picks such cards here", offer.feature);
    const char *other = text_or(offer.type, types.count == 1 ? types.items[0] : NULL);
    return has_type(judging, other) ? other : NULL;
}

/* Mends the types in `asked` too. */
static void check_types(struct judging *judging, const struct directive *directive, gres_list asked)
{
    struct arena *arena = judging->arena;
    struct finding *found = NULL;
    strings wrong = {0};
    bool has_typed = false;
    EACH (gres, asked) {
        if (is_gpu_request(gres) && !has_type(judging, gres->type)) {
            found = found ? found : report_request(judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
            strings_add(arena, &wrong, gres->type);
            gres->type = explain_type(judging, found, gres->type);
        }
        has_typed |= is_gpu_request(gres) && gres->type;
    }
    if (!found)
        return;
    /* SLURM refuses GPUs without a type beside others with one. */
    gres_list kept = {0};
    EACH (gres, asked)
        if (!text_is(gres->name, "gpu") || (gres->count && (gres->type || !has_typed)))
            PUSH(arena, kept, *gres);
    finding_summary(found, "no node that the job may use has a GPU of the type %s", strings_join(arena, wrong, " or "));
    finding_fix(found, "name a type as the cluster spells it, or none");
    mend_value(found, directive, option_text(arena, directive->option->name, kept));
}

/* Several types that are asked of each node must all be on it. Of one that is named twice, the last count holds. */
static void check_types_together(struct judging *judging, const struct directive *directive, gres_list asked)
{
    struct arena *arena = judging->arena;
    struct demand demand = judging->demand;
    strings seen = {0};
    for (size_t i = asked.count; i--;) {
        const struct gres *gres = &asked.items[i];
        if (text_is(gres->name, "gpu") && gres->type && !strings_have(seen, gres->type)) {
            PUSH(arena, seen, gres->type);
            PUSH(arena, demand.other_gres, *gres);
        }
    }
    const char *obstacle = judging_obstacle(judging, &demand);
    if (!obstacle) {
        judging->demand = demand;
        return;
    }
    struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
    finding_summary(found, "no node has all of %s", directive->value);
    finding_evidence(found, "%s", obstacle);
    finding_fix(found, ASK_FOR_LESS);
}

static void want_gpus(struct judging *judging, const struct directive *directive, enum amount amount, gres_list asked)
{
    struct arena *arena = judging->arena;
    const struct gres *gpus = NULL;
    strings others = {0};
    size_t kinds = 0;
    EACH (gres, asked) {
        if (text_is(gres->name, "gpu")) {
            gpus = gres->count ? gres : gpus;
            kinds++;
        } else {
            PUSH(arena, others, text_format(arena, ",%s", gres_text(arena, gres)));
        }
    }
    if (!gpus)
        return;
    judging->mentions_gpus = true;
    EACH (partition, judging->partitions)
        if ((*partition)->has_unseen_nodes)
            return;
    if (judging_offer(judging, NULL).form != GPUS_BY_GRES)
        report_uncounted(judging, directive);
    if (is_spoilt(judging->verdict, directive) || judging->wanted[amount].directive)
        return;
    if (amount != AMOUNT_GPUS_PER_NODE && !judging_offer(judging, NULL).takes_gpus_options) {
        struct finding *found = report_request(judging, FAULT_SLURM_GPU_REQUEST, directive);
        finding_summary(found, "this cluster refuses --%s", directive->option->name);
        finding_evidence(found, "that needs select/cons_tres, and it has %s",
                         text_or(judging->cluster->select_type, "another"));
        finding_fix(found, "ask with --gres, which counts for each node");
        mend_option(found, directive, text_format(arena, "--gres=gpu:%s", directive->value));
        return;
    }
    check_types(judging, directive, asked);
    if (kinds > 1 && amount == AMOUNT_GPUS_PER_NODE && !is_spoilt(judging->verdict, directive))
        check_types_together(judging, directive, asked);
    const char *type = gpus->type;
    judging->demand.gpu_type = kinds == 1 ? text_or(type, judging->demand.gpu_type) : NULL;
    const char *before = text_format(arena, "%s%s%s", text_is(directive->option->name, "gres") ? "gpu:" : "",
                                     text_or(type, ""), type ? ":" : "");
    if (kinds == 1)
        judging->wanted[amount] = (struct wanted){directive, gpus->count, before, strings_join(arena, others, "")};
}

/* What a value such as "1", "GPU:1", "gpu=1" or "a100:2" was meant to be. NULL where that is no GPU. */
static const char *gres_meant(const struct judging *judging, const char *value)
{
    const char *small = text_replace(judging->arena, text_lower(judging->arena, value), "=", ":");
    if (text_matches(small, "gpu* gres/gpu*"))
        return text_format(judging->arena, "gpu%s", text_or(strchr(small, ':'), ":1"));
    const char *first = text_slice(judging->arena, value, strcspn(value, ":"));
    return text_matches(value, "[0-9]*") || judging_offer(judging, first).type
               ? text_format(judging->arena, "gpu:%s", value)
               : NULL;
}

static void judge_gres(struct judging *judging, const struct directive *directive)
{
    struct arena *arena = judging->arena;
    const char *value = directive->value;
    gres_list asked = slurm_gres(arena, text_matches(value, "none NONE help list") ? NULL : value);
    const char *unknown = !*value && judging->cluster->release >= 2108 ? "" : NULL;
    EACH (gres, asked) {
        if (!text_is(gres->name, "gpu") && !strings_have(judging->cluster->gres_types, gres->name))
            unknown = gres->name;
    }
    unknown = !unknown && (text_matches(value, "gpu=* gpu:") || text_matches(value, "gpu:[0-9]:[A-Za-z]*")) &&
                      judging->cluster->release < 2311
                  ? value
                  : unknown;
    if (unknown) {
        struct finding *found = report_request(judging, FAULT_SLURM_GPU_REQUEST, directive);
        finding_summary(found, "the cluster has no generic resource \"%s\"", unknown);
        finding_evidence(found, "it has: %s", text_or(strings_join(arena, judging->cluster->gres_types, ", "), "none"));
        finding_fix(found, "write gpu:COUNT or gpu:TYPE:COUNT");
        strings parts = text_split(arena, value, ":");
        mend_value(found, directive,
                   text_matches(value, "gpu:[0-9]:*") ? text_format(arena, "gpu:%s:%s", parts.items[2], parts.items[1])
                   : text_is(value, "gpu:")           ? "gpu:1"
                                                      : gres_meant(judging, value));
        judging->mentions_gpus = true;
        return;
    }
    struct demand demand = judging->demand;
    EACH (gres, asked) {
        judging->mentions_gpus |= text_matches(gres->name, "mps shard");
        if (!text_is(gres->name, "gpu"))
            PUSH(arena, demand.other_gres, *gres);
    }
    const char *obstacle = demand.other_gres.count ? judging_obstacle(judging, &demand) : NULL;
    if (obstacle) {
        struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
        finding_summary(found, "no node has all of %s", value);
        finding_evidence(found, "%s", obstacle);
        finding_fix(found, ASK_FOR_LESS);
        int64_t gpus = gres_count(asked, "gpu", NULL);
        mend_value(found, directive, gpus ? text_format(arena, "gpu:%lld", (long long)gpus) : NULL);
        judging->mentions_gpus |= gpus > 0;
        return;
    }
    judging->demand = demand;
    want_gpus(judging, directive, AMOUNT_GPUS_PER_NODE, asked);
}

void judge_gpu_options(struct judging *judging)
{
    static const struct {
        const char *name;
        enum amount amount;
    } options[] = {
        {"gpus-per-node", AMOUNT_GPUS_PER_NODE}, {"gpus-per-task", AMOUNT_GPUS_PER_TASK}, {"gpus", AMOUNT_GPUS}};
    struct arena *arena = judging->arena;
    const struct directive *directive = judged_directive(judging, "gres");
    if (directive)
        judge_gres(judging, directive);
    for (size_t i = 0; i < COUNT(options); i++)
        if ((directive = judged_directive(judging, options[i].name)))
            want_gpus(judging, directive, options[i].amount, gres_of_option(arena, options[i].name, directive->value));
    /* One that is unreadable, or of a form that is not judged, is a request all the same. */
    EACH (given, judging->request->directives)
        if (given->option && text_matches(given->option->name, "gres gpus* tres-per-task"))
            judging->mentions_gpus |= is_spoilt(judging->verdict, given) ||
                                      text_matches(given->option->name, "gpus-per-socket") ||
                                      (*given->option->name == 't' && text_has(given->value, "gpu"));
}
