/* How a cluster names its GPUs, and how it wants them asked for. */
#include "base/map.h"
#include "compat/cuda.h"
#include "inspect/slurm/cluster.h"

#include <ctype.h>

/* Features by which sites mark their GPU nodes, where no card's name is one. */
#define GPU_FEATURES "*gpu* nvd* nvidia* cuda* tesla* kepler pascal volta turing ampere hopper blackwell"
#define NOT_GPU_FEATURES "no* *nogpu* *no[-_]gpu*"

typedef LIST(const struct partition *) partitions;

static void add_types(struct arena *arena, const struct cluster_node *node, strings *types)
{
    EACH (gres, node->gres)
        if (gres->type && gres->count && text_is(gres->name, "gpu"))
            strings_add(arena, types, gres->type);
}

strings cluster_gpu_types(struct arena *arena, const struct cluster *cluster, const struct partition *partition)
{
    strings types = {0};
    if (partition)
        EACH (node, partition->nodes)
            add_types(arena, *node, &types);
    else
        EACH (node, cluster->nodes)
            add_types(arena, node, &types);
    return types;
}

int gpu_type_sm(struct arena *arena, const char *type)
{
    /* "nvidia_a100-sxm4-80gb" and "a100_3g.20gb" are tried whole, and then a word shorter each time. */
    strings words = text_words(arena, type, "_- ");
    for (; words.count; words.count--) {
        const char *name = strings_join(arena, words, " ");
        int sm = isalpha((unsigned char)*name) && strpbrk(name, "0123456789") ? sm_of_name(arena, name) : 0;
        if (sm)
            return sm;
    }
    return 0;
}

bool feature_marks_gpus(struct arena *arena, const char *feature)
{
    const char *small = text_lower(arena, feature);
    return !text_matches(small, NOT_GPU_FEATURES) && (text_matches(small, GPU_FEATURES) || gpu_type_sm(arena, feature));
}

/* 2 where `name` is `type` but for case and punctuation, 1 where it has it as whole words, and otherwise 0. */
static int likeness(struct arena *arena, const char *name, const char *type)
{
    strings words = text_words(arena, text_lower(arena, name), "_-. :");
    const char *wanted = strings_join(arena, text_words(arena, text_lower(arena, type), "_-. :"), "");
    for (size_t first = 0; first < words.count; first++)
        for (strings run = strings_from(words, first); run.count; run.count--)
            if (text_is(strings_join(arena, run, ""), wanted))
                return run.count == words.count ? 2 : 1;
    return 0;
}

/* A slice is taken only by its own name. */
static const char *most_like(struct arena *arena, strings names, const char *type)
{
    for (int least = 2; least > 0; least--)
        EACH (name, names)
            if (likeness(arena, *name, type) >= least && (least == 2 || !text_matches(*name, "*[0-9]g.[0-9]*gb*")))
                return strings_have(names, type) ? type : *name;
    return NULL;
}

static struct gpu_offer offer_of(struct arena *arena, partitions chosen, const char *type)
{
    struct gpu_offer offer = {GPUS_NOWHERE};
    strings types = {0}, features = {0}, marks = {0};
    struct map seen = {0};
    EACH (partition, chosen) {
        EACH (node, (*partition)->nodes) {
            offer.form = gres_count((*node)->gres, "gpu", NULL) ? GPUS_BY_GRES : offer.form;
            add_types(arena, *node, &types);
            EACH (feature, (*node)->features) {
                if (!map_get(&seen, *feature))
                    PUSH(arena, features, *feature);
                map_set(arena, &seen, *feature, *feature);
            }
        }
    }
    offer.type = type ? most_like(arena, types, type) : NULL;
    offer.feature = type && !offer.type ? most_like(arena, features, type) : NULL;
    if (offer.form == GPUS_BY_GRES)
        return offer;
    /* A general mark, such as "gpu", comes before a card's name, which would narrow the choice. */
    for (int by_card = 0; by_card < 2; by_card++)
        EACH (feature, features)
            if (feature_marks_gpus(arena, *feature) && (gpu_type_sm(arena, *feature) != 0) == by_card)
                PUSH(arena, marks, *feature);
    offer.form = marks.count ? GPUS_BY_CONSTRAINT : GPUS_NOWHERE;
    if (!type && marks.count)
        offer.feature = gpu_type_sm(arena, marks.items[0]) ? strings_join(arena, marks, "|") : marks.items[0];
    return offer;
}

static bool serves(const struct gpu_offer *offer, const char *type)
{
    return offer->form != GPUS_NOWHERE && (!type || offer->type || offer->feature);
}

struct gpu_offer cluster_gpu_offer(struct arena *arena, const struct cluster *cluster, const char *names,
                                   const char *type)
{
    partitions chosen = {0};
    strings named = text_words(arena, names, ",");
    EACH (partition, cluster->partitions)
        if (named.count ? strings_have(named, partition->name) : partition->is_default)
            PUSH(arena, chosen, partition);
    struct gpu_offer offer = offer_of(arena, chosen, type);
    /* Where some nodes count their GPUs, a feature on others that do not is no way to get one. */
    bool counts_gpus = false;
    EACH (node, cluster->nodes)
        counts_gpus |= gres_count(node->gres, "gpu", NULL) > 0;
    bool will_do = serves(&offer, type) && (offer.form == GPUS_BY_GRES || !counts_gpus);
    EACH (partition, cluster->partitions) {
        if (named.count || will_do || partition->is_hidden || !text_is(partition->state, "UP"))
            continue;
        const struct partition *one = partition;
        struct gpu_offer other = offer_of(arena, (partitions){&one, 1, 1}, type);
        will_do = serves(&other, type) && (other.form == GPUS_BY_GRES || !counts_gpus);
        other.partition = partition->name;
        offer = will_do ? other : offer;
    }
    offer.takes_gpus_options = offer.form == GPUS_BY_GRES && text_has(cluster->select_type, "cons_tres");
    return offer;
}
