/* The rule about a job that asks for no GPU. */
#include "diagnose/slurm/judging.h"

static bool has_gpu_mark(struct arena *arena, const struct cluster_node *node, struct map *marks)
{
    EACH (feature, node->features) {
        if (!map_get(marks, *feature))
            map_set(arena, marks, *feature, feature_marks_gpus(arena, *feature) ? "yes" : "no");
        if (text_is(map_get(marks, *feature), "yes"))
            return true;
    }
    return false;
}

/* The line of an ignored directive that asks for GPUs has its own finding. */
static const struct finding *ignored_request(const struct judging *judging)
{
    EACH (finding, judging->verdict->report.findings)
        if ((*finding)->fault == FAULT_SLURM_SCRIPT_SYNTAX &&
            text_matches((*finding)->place.mended, "#SBATCH*gres*gpu* #SBATCH*--gpus* #SBATCH*-G*"))
            return *finding;
    return NULL;
}

static bool speaks_of_gpus(const struct batch_facts *facts)
{
    EACH (line, facts->script->lines)
        if (**line != '#' &&
            text_matches(text_lower(facts->arena, *line), "*cuda* *nvidia-smi* *torchrun* *deepspeed*"))
            return true;
    return false;
}

void judge_lack_of_gpus(struct judging *judging)
{
    struct arena *arena = judging->arena;
    const struct batch_facts *facts = judging->facts;
    if (judging->mentions_gpus || !facts->name || facts->script->parts.count > 1 ||
        facts->script->has_foreign_directives)
        return;
    struct gpu_offer offer = judging_offer(judging, NULL),
                     anywhere = cluster_gpu_offer(arena, judging->cluster, NULL, NULL);
    offer.form = offer.form == GPUS_BY_CONSTRAINT && anywhere.form == GPUS_BY_GRES ? GPUS_NOWHERE : offer.form;
    if (offer.form == GPUS_NOWHERE && speaks_of_gpus(facts))
        offer = anywhere;
    struct map marks = {0};
    bool all_marked = judging->verdict->nodes.count > 0;
    EACH (node, judging->verdict->nodes)
        all_marked &= offer.form == GPUS_BY_CONSTRAINT && has_gpu_mark(arena, *node, &marks);
    const char *exclusive = batch_value(judging->request, "exclusive");
    judging->mentions_gpus = all_marked || (offer.form == GPUS_BY_GRES && text_is(exclusive, ""));
    if (judging->mentions_gpus || offer.form == GPUS_NOWHERE)
        return;

    const struct directive *constraint = judged_directive(judging, "constraint");
    if (offer.form == GPUS_BY_CONSTRAINT && constraint && !speaks_of_gpus(facts))
        return;
    struct finding *found = report_line(facts, &judging->verdict->report, SEVERITY_WARNING, FAULT_SLURM_GPU_REQUEST, 0);
    finding_summary(found, "the job asks for no GPU");
    finding_fix(found, "ask for one, unless the job is meant for the CPU");
    if (offer.form == GPUS_BY_GRES)
        finding_evidence(found, "this cluster hands out GPUs by --gres%s",
                         constraint ? "; a constraint picks the nodes, and gives none of their cards" : "");
    else
        finding_evidence(found,
                         "this cluster counts no GPUs, and the feature %s seems to mark the nodes that have some",
                         offer.feature);
    const char *options =
        offer.form == GPUS_BY_GRES ? "--gres=gpu:1" : text_format(arena, "--constraint=%s", offer.feature);
    if (offer.partition)
        options = text_format(arena, "--partition=%s %s", offer.partition, options);
    mend_by_adding(facts, found, judging->part, options);
    if ((found->cause = ignored_request(judging)))
        found->place = found->cause->place;
}
