/* Asks for a job's GPUs in the form that its cluster takes. */
#include "cli/submit_order.h"

#define SBATCH_GPU_OPTIONS "gpus gpus-per-node gpus-per-task gpus-per-socket"
#define MOST_GPUS 1000

/* What the user asked for in sbatch's own words, or NULL. */
static const struct job_wish *passed_request(struct arena *arena, job_wishes wishes)
{
    const struct job_wish *gres = wish_among(wishes, "gres"), *other = wish_among(wishes, SBATCH_GPU_OPTIONS);
    bool has_gpus = gres && gres_count(slurm_gres(arena, gres->value), "gpu", NULL);
    return has_gpus && (!other || gres->weight >= other->weight) ? gres : other;
}

static int gpus_on_a_node(struct arena *arena, const struct job_wish *passed, int nodes)
{
    const char *list = text_is(passed->name, "gres") ? passed->value : text_format(arena, "gpu:%s", passed->value);
    int64_t count = gres_count(slurm_gres(arena, list), "gpu", NULL) / (text_is(passed->name, "gpus") ? nodes : 1);
    return count < 1 ? 1 : count > MOST_GPUS ? MOST_GPUS : (int)count;
}

/* Adds to an option that is a list, whatever the weight of what it has. */
static void extend(struct arena *arena, job_wishes *wishes, const char *name, const char *joint, const char *value)
{
    const char *before = wish_value(*wishes, name);
    if (before && *joint == '&' && strchr(before, '|') && !strpbrk(before, "(["))
        before = text_format(arena, "(%s)", before);
    wish_put(arena, wishes,
             (struct job_wish){name, before ? text_format(arena, "%s%s%s", before, joint, value) : value, WEIGHT_FLAG,
                               "--gpus"});
}

static void drop_passed_request(struct arena *arena, job_wishes *wishes)
{
    strings entries = text_words(arena, wish_value(*wishes, "gres"), ",");
    wishes_drop(wishes, "gres " SBATCH_GPU_OPTIONS);
    EACH (entry, entries)
        if (!text_matches(*entry, "gpu gpu:*"))
            extend(arena, wishes, "gres", ",", *entry);
}

/* "2", or as sbatch has it, "a100:2". */
static bool read_count(struct arena *arena, const struct job_wish *own, int *gpus, const char **type,
                       struct error *error)
{
    const char *colon = strrchr(own->value, ':');
    long long count;
    if (!text_to_integer(colon ? colon + 1 : own->value, &count) || count < 0 || count > MOST_GPUS)
        return fail(error, "%s: '%s' is not a number of GPUs for each node", own->origin, own->value);
    *gpus = (int)count;
    *type = colon ? text_slice(arena, own->value, (size_t)(colon - own->value)) : *type;
    return true;
}

static void write_request(struct arena *arena, const char *form, const char *type, struct spread spread,
                          job_wishes *wishes)
{
    const char *kind = type ? text_format(arena, "%s:", type) : "";
    if (text_is(form, "gres"))
        extend(arena, wishes, "gres", ",", text_format(arena, "gpu:%s%d", kind, spread.gpus));
    if (text_is(form, "gpus") && spread.least_nodes == spread.most_nodes)
        extend(arena, wishes, "gpus", ",", text_format(arena, "%s%d", kind, spread.gpus * spread.least_nodes));
    /* --gpus alone could give the nodes unequal shares. */
    if (text_is(form, "gpus") && spread.most_nodes > 1)
        extend(arena, wishes, "gpus-per-node", ",", text_format(arena, "%s%d", kind, spread.gpus));
}

bool wishes_ask_for_gpus(const struct invocation *invocation, const struct cluster *cluster, job_wishes *wishes,
                         struct spread *spread, bool *by_constraint, strings *notes, struct error *error)
{
    struct arena *arena = invocation->arena;
    const struct job_wish *own = wish_among(*wishes, "own-gpus"), *strongest = wish_among(*wishes, "own-gpus gpu-type");
    const struct job_wish *passed = passed_request(arena, *wishes);
    const char *type = wish_value(*wishes, "gpu-type"), *form = invocation->settings.values[SETTING_GPU_REQUEST].text;
    if (passed && strongest && passed->weight == strongest->weight)
        return fail(error, "%s and %s both ask for GPUs; give one of them", strongest->origin, passed->origin);
    bool is_passed = passed && (!strongest || passed->weight > strongest->weight);
    if (passed)
        spread->gpus = gpus_on_a_node(arena, passed, spread->least_nodes);
    if (own && !is_passed && !read_count(arena, own, &spread->gpus, &type, error))
        return false;
    wishes_drop(wishes, "own-gpus gpu-type");
    if (is_passed)
        return true;
    drop_passed_request(arena, wishes);
    if (!spread->gpus)
        return true;

    struct gpu_offer offer = {.form = GPUS_BY_GRES};
    if (cluster)
        offer = cluster_gpu_offer(arena, cluster, wish_value(*wishes, "partition"), type);
    if (offer.partition && !wish_among(*wishes, "partition")) {
        wish_put(arena, wishes, (struct job_wish){"partition", offer.partition});
        PUSH(arena, *notes,
             text_format(arena, "taking the partition %s, since the default one has no such GPUs", offer.partition));
        offer = cluster_gpu_offer(arena, cluster, offer.partition, type);
    }
    const char *constraint = wish_value(*wishes, "constraint");
    if (text_is(form, "auto"))
        form = offer.form == GPUS_BY_CONSTRAINT || (offer.form == GPUS_NOWHERE && constraint) ? "constraint" : "gres";
    *by_constraint = text_is(form, "constraint");
    const char *feature = offer.feature;
    if (*by_constraint && type && !text_has(text_lower(arena, text_or(feature, "")), text_lower(arena, type)))
        feature = type;
    if (*by_constraint && !feature && !constraint)
        return fail(error,
                    "gpu-request is constraint, but no feature is known to mark the GPU nodes; give --constraint");
    if (feature && (type || (*by_constraint && !constraint)) &&
        !strings_have(text_words(arena, constraint, "&,"), feature))
        extend(arena, wishes, "constraint", "&", feature);
    write_request(arena, form, offer.type ? offer.type : feature ? NULL : type, *spread, wishes);
    return true;
}
