/* Rules about the names in a request: partitions, accounts, QOS, features and nodes. */
#include "diagnose/slurm/judging.h"

#include <strings.h>

#define MOST_LISTED 12

static const char *listed(struct arena *arena, strings names)
{
    bool is_long = names.count > MOST_LISTED;
    names.count = is_long ? MOST_LISTED : names.count;
    return names.count ? text_format(arena, "%s%s", strings_join(arena, names, ", "), is_long ? " and more" : "")
                       : "none";
}

static void check_state(struct judging *judging, const struct directive *directive, strings open)
{
    const struct partition *first = judging->partitions.items[0];
    EACH (partition, judging->partitions)
        if (text_is((*partition)->state, "UP") && (*partition)->nodes.count + (*partition)->has_unseen_nodes)
            return;
    struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
    finding_summary(found, "the partition %s %s", first->name,
                    text_is(first->state, "UP") ? "has no nodes" : "starts no new jobs");
    finding_evidence(found, "its state is %s; those that are up: %s", first->state, listed(judging->arena, open));
    finding_fix(found, "choose another, or wait until it opens");
    if (directive && open.count)
        mend_value(found, directive, open.items[0]);
    finding_doubt(found, text_matches(first->state, "UP DOWN") ? "the job is queued, and may start some day" : NULL);
}

void judge_partitions(struct judging *judging)
{
    struct arena *arena = judging->arena;
    const struct directive *directive = batch_directive(judging->request, "partition");
    strings known = {0}, open = {0}, names = text_words(arena, directive ? directive->value : NULL, ","), mended = {0};
    const struct partition *usual = cluster_partition(judging->cluster, NULL);
    const char *unknown = directive && !names.count ? "with an empty name" : NULL;
    EACH (partition, judging->cluster->partitions) {
        if (!partition->is_hidden)
            PUSH(arena, known, partition->name);
        if (!partition->is_hidden && partition->nodes.count && text_is(partition->state, "UP"))
            PUSH(arena, open, partition->name);
        /* A reservation or a plugin may pick the partition. */
        if (!directive &&
            (judging->cluster->rewrites_jobs || batch_value(judging->request, "reservation") || partition == usual))
            PUSH(arena, judging->partitions, partition);
    }
    if (directive && is_spoilt(judging->verdict, directive))
        return;
    EACH (name, names) {
        const struct partition *partition = cluster_partition(judging->cluster, *name);
        const char *like = partition ? *name : name_most_like(arena, known, *name);
        unknown = partition ? unknown : text_or(unknown, *name);
        if (like) {
            strings_add(arena, &mended, like);
            PUSH(arena, judging->partitions, cluster_partition(judging->cluster, like));
        }
    }
    if (!unknown && judging->partitions.count) {
        check_state(judging, directive, open);
        return;
    }
    struct gpu_offer offer = cluster_gpu_offer(arena, judging->cluster, NULL, NULL);
    const char *other = text_or(offer.partition, usual ? usual->name : open.count ? open.items[0] : NULL);
    struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
    if (unknown)
        finding_summary(found, "the cluster has no partition %s", unknown);
    else
        finding_summary(found, "the job names no partition, and the cluster has no default one");
    finding_evidence(found, "its partitions: %s", listed(arena, known));
    finding_fix(found, "name one of those");
    if (directive)
        mend_value(found, directive, mended.count ? strings_join(arena, mended, ",") : other);
    else if (other)
        mend_by_adding(judging->facts, found, judging->part, text_format(arena, "--partition=%s", other));
    if (!judging->partitions.count && other)
        PUSH(arena, judging->partitions, cluster_partition(judging->cluster, other));
}

static const struct association *association_for(const struct judging *judging, const char *account)
{
    const struct association *general = NULL, *any = NULL;
    EACH (association, judging->cluster->associations) {
        if (!account || strcasecmp(association->account, account) != 0)
            continue;
        if (judging->partitions.count && text_is(association->partition, judging->partitions.items[0]->name))
            return association;
        general = association->partition ? general : association;
        any = association;
    }
    return general ? general : any;
}

static bool admits(strings allowed, strings denied, const char *name)
{
    return allowed.count ? strings_have(allowed, name) : !strings_have(denied, name);
}

/* The partitions' own lists of accounts, or of QOS. */
static void check_admission(struct judging *judging, const struct directive *directive, const char *name, bool is_qos)
{
    EACH (entry, judging->partitions) {
        const struct partition *partition = *entry;
        if (is_qos ? admits(partition->allowed_qos, partition->denied_qos, name)
                   : admits(partition->allowed_accounts, partition->denied_accounts, name))
            return;
    }
    if (!judging->partitions.count)
        return;
    const struct partition *first = judging->partitions.items[0];
    strings allowed = is_qos ? first->allowed_qos : first->allowed_accounts;
    struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_REFUSED, directive);
    finding_summary(found, "the partition %s is closed to the %s %s", first->name, is_qos ? "QOS" : "account", name);
    finding_evidence(found, "it %s: %s", allowed.count ? "allows only" : "denies",
                     listed(judging->arena, allowed.count ? allowed
                                            : is_qos      ? first->denied_qos
                                                          : first->denied_accounts));
    finding_fix(found, "use another partition, or another %s", is_qos ? "QOS" : "account");
    EACH (other, allowed) {
        if (is_qos ? !strings_have(judging->demand.association->qos, *other) : !association_for(judging, *other))
            continue;
        if (directive)
            mend_value(found, directive, *other);
        else
            mend_by_adding(judging->facts, found, judging->part,
                           text_format(judging->arena, "--%s=%s", is_qos ? "qos" : "account", *other));
        break;
    }
    finding_doubt(found, !is_qos && allowed.count ? "it may belong to one of those" : NULL);
}

static void judge_qos(struct judging *judging, const struct association *association)
{
    const struct directive *directive = judged_directive(judging, "qos");
    const char *usual =
        text_or(association->default_qos, association->qos.count == 1 ? association->qos.items[0] : "normal");
    const char *name = directive ? text_lower(judging->arena, directive->value) : usual;
    if (directive && judging->cluster->enforces_qos && !strings_have(association->qos, name)) {
        struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_REFUSED, directive);
        finding_summary(found, "the account %s gives you no QOS %s", association->account, name);
        finding_evidence(found, "it gives: %s", listed(judging->arena, association->qos));
        finding_fix(found, "name one of those");
        name = text_or(name_most_like(judging->arena, association->qos, name), usual);
        mend_value(found, directive, name);
    } else {
        check_admission(judging, directive, name, true);
    }
    judging->demand.qos = qos_named(judging->cluster, name);
}

void judge_account(struct judging *judging)
{
    const struct cluster *cluster = judging->cluster;
    const struct directive *directive = judged_directive(judging, "account");
    if (cluster->enforces_accounts && !cluster->associations.count)
        judging->doubt = batch_value(judging->request, "qos") ? "a QOS may lift the limit, and accounting does not say"
                                                              : judging->doubt;
    if (!cluster->associations.count)
        return;
    const struct association *association =
        association_for(judging, directive ? directive->value : cluster->default_account);
    if (!association && directive) {
        strings accounts = {0};
        EACH (own, cluster->associations)
            strings_add(judging->arena, &accounts, own->account);
        const char *other = text_or(name_most_like(judging->arena, accounts, directive->value),
                                    text_or(cluster->default_account, cluster->associations.items[0].account));
        struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_REFUSED, directive);
        finding_summary(found, "you have no account %s on this cluster", directive->value);
        finding_evidence(found, "yours: %s", listed(judging->arena, accounts));
        finding_fix(found, "name one of those");
        mend_value(found, directive, other);
        association = association_for(judging, other);
        directive = NULL;
    }
    if (!(judging->demand.association = association))
        return;
    check_admission(judging, directive, association->account, false);
    judge_qos(judging, association);
}

static void add_features(struct arena *arena, const struct cluster_node *node, struct map *seen, strings *features)
{
    EACH (feature, node->features) {
        if (!map_get(seen, *feature))
            PUSH(arena, *features, *feature);
        map_set(arena, seen, *feature, *feature);
    }
}

void judge_constraint(struct judging *judging)
{
    struct arena *arena = judging->arena;
    const struct directive *directive = judged_directive(judging, "constraint");
    if (!directive || !*directive->value)
        return;
    struct map seen = {0};
    strings known = {0}, named = constraint_features(arena, directive->value);
    bool is_complete = true;
    EACH (partition, judging->partitions) {
        is_complete &= !(*partition)->has_unseen_nodes;
        EACH (node, (*partition)->nodes)
            add_features(arena, *node, &seen, &known);
    }
    strings here = known;
    EACH (node, judging->cluster->nodes)
        add_features(arena, node, &seen, &known);
    struct demand demand = judging->demand;
    const char *unknown = NULL;
    demand.constraint = directive->value;
    EACH (name, named) {
        if (map_get(&seen, *name) || !is_complete)
            continue;
        const char *like = name_most_like(arena, here, *name);
        unknown = text_or(unknown, *name);
        demand.constraint = like && demand.constraint ? text_replace(arena, demand.constraint, *name, like) : NULL;
    }
    const char *obstacle = judging_obstacle(judging, &demand);
    judging->demand.constraint = obstacle ? NULL : demand.constraint;
    if (!unknown && !obstacle)
        return;
    struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
    if (unknown)
        finding_summary(found, "no node has the feature %s", unknown);
    else
        finding_summary(found, "no node of the partition %s meets the constraint %s",
                        judging->partitions.items[0]->name, directive->value);
    finding_evidence(found, "the features of its nodes: %s", listed(arena, here));
    finding_fix(found, "name features that one node has, or another partition");
    mend_value(found, directive, judging->demand.constraint);
}

void judge_hosts(struct judging *judging)
{
    static const char *const options[] = {"exclude", "nodelist"};
    struct arena *arena = judging->arena;
    for (size_t i = 0; i < COUNT(options); i++) {
        const struct directive *directive = judged_directive(judging, options[i]);
        strings hosts;
        /* With a slash, it names a file. */
        if (!directive || strchr(directive->value, '/') || !slurm_hosts(arena, directive->value, &hosts))
            continue;
        struct map known = {0};
        struct demand demand = judging->demand;
        const char *unknown = NULL;
        EACH (node, judging->cluster->nodes)
            map_set(arena, &known, node->name, node);
        EACH (host, hosts) {
            if (!map_get(&known, *host))
                unknown = text_or(unknown, *host);
            else if (i == 0)
                map_set(arena, &demand.excluded_nodes, *host, *host);
            else if (hosts.count < 1000)
                strings_add(arena, &demand.named_nodes, *host);
        }
        /* From SLURM 23.02 on, a list longer than --nodes is one to choose from. */
        if (i && judging->cluster->release >= 2302 && batch_value(judging->request, "nodes") && hosts.count > 1)
            demand.named_nodes.count = 0;
        const char *obstacle = judging_obstacle(judging, &demand);
        if (!unknown && !obstacle) {
            judging->demand = demand;
            continue;
        }
        struct finding *found = report_request(judging, FAULT_SLURM_REQUEST_IMPOSSIBLE, directive);
        if (unknown)
            finding_summary(found, "the cluster has no node %s", unknown);
        else
            finding_summary(found, "no job can start with %s", directive->written);
        finding_evidence(found, "%s", unknown ? "`sinfo -N` lists those that it has" : obstacle);
        finding_fix(found, "correct the list, or let SLURM choose");
        mend_value(found, directive, NULL);
        EACH (partition, judging->partitions)
            finding_doubt(found, (*partition)->has_unseen_nodes ? "the controller does not list all its nodes" : NULL);
    }
}
