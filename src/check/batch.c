/* Gathers the facts about a batch script, and has them judged. */
#include "check/batch.h"

#include "base/platform.h"
#include "check/batch_programs.h"

#include <stdlib.h>

static bool has_unknown_option(const struct batch_script *script)
{
    EACH (request, script->parts)
        EACH (directive, request->directives)
            if (directive->mistake == SBATCH_UNKNOWN)
                return true;
    return false;
}

static void try_sbatch(const struct slurm *slurm, const struct batch_facts *facts, const struct batch_job *job,
                       struct batch_check *check)
{
    struct slurm_call trial = {.input = job->text, .input_length = job->length, .keeps_variables = true};
    strings_append(slurm->arena, &trial.words, SLURM_WORDS("sbatch", "--test-only"));
    /* Each part of a heterogeneous job has options of its own, and the last one's decide whether it is a trial. */
    if (facts->script->parts.count > 1 || report_has_error(&check->report))
        return;
    strings_append(slurm->arena, &trial.words, job->options);
    if (!slurm_run(slurm, &trial, NULL) && trial.end != SLURM_REFUSED)
        PUSH(slurm->arena, check->unchecked, text_format(slurm->arena, "the site's own rules: %s", trial.trouble));
    diagnose_refusal(facts, &trial, &check->report);
}

static bool has_other_processors(const struct batch_verdict *verdict)
{
    EACH (node, verdict->nodes)
        if ((*node)->processor && !text_is((*node)->processor, PROCESSOR))
            return true;
    return false;
}

struct numbered_finding {
    struct finding *finding;
    size_t number;
};

/* The worst first, and among equals in the script's order. */
static int worse_first(const void *left_pointer, const void *right_pointer)
{
    const struct numbered_finding *left = left_pointer, *right = right_pointer;
    int order = (int)right->finding->severity - (int)left->finding->severity;
    order = order ? order : left->finding->place.line - right->finding->place.line;
    return order ? order : (left->number > right->number) - (left->number < right->number);
}

static void sort_by_line(struct report *report)
{
    size_t count = report->findings.count;
    struct numbered_finding *all = arena_alloc(report->arena, count, sizeof(*all));
    for (size_t i = 0; i < count; i++)
        all[i] = (struct numbered_finding){report->findings.items[i], i};
    qsort(all, count, sizeof(*all), worse_first);
    for (size_t i = 0; i < count; i++)
        report->findings.items[i] = all[i].finding;
}

struct batch_check batch_check(const struct slurm *slurm, struct cluster *cluster, const struct batch_job *job)
{
    struct arena *arena = slurm->arena;
    int release = cluster ? cluster->release : 0;
    struct batch_check check = {
        batch_script_read(arena, job->text, job->length, job->options, slurm->variables, release)};
    const struct batch_request *request = &check.script->parts.items[0];
    const char *clusters = text_or(batch_value(request, "clusters"), NULL);
    if (cluster && clusters && !text_is(clusters, cluster->name)) {
        PUSH(arena, check.unchecked, text_format(arena, "the request, which is for another cluster: %s", clusters));
        cluster = NULL;
    }
    if (cluster)
        cluster_read_accounting(slurm, cluster);
    if (cluster && cluster->enforces_accounts && !cluster->has_accounting)
        PUSH(arena, check.unchecked, "the limits of accounts and QOS: sacctmgr does not answer");

    struct batch_facts facts = {arena, job->name, check.script, cluster, .variables = slurm->variables};
    if (cluster && has_unknown_option(check.script))
        facts.sbatch_help = slurm_ask(slurm, SLURM_WORDS("sbatch", "--help"), NULL);
    facts.paths = job_paths_read(arena, request, job->name);
    const struct job_path *working = &facts.paths.working;
    const struct batch_script *followed = job->outline ? batch_script_read(arena, job->outline, strlen(job->outline),
                                                                           job->options, slurm->variables, release)
                                                       : check.script;
    facts.body = body_read(
        arena, followed,
        &(struct body_start){job->tools, slurm->variables, job->arguments, working->failure ? NULL : working->path});
    if (job->name)
        facts.grammar = grammar_read(arena, check.script, facts.body.interpreter);
    struct batch_verdict verdict = diagnose_batch(&facts);
    check.report = verdict.report;
    check.secrets = facts.body.secrets;
    strings_append(arena, &check.unchecked, facts.body.unchecked);

    struct machine *machine = job->machine;
    if (!machine && job->recall && verdict.partition)
        machine = job->recall(slurm, cluster, verdict.partition);
    check.machine = machine;
    if (!machine && has_other_processors(&verdict))
        PUSH(arena, check.unchecked, "the programs, since the nodes have another kind of processor");
    else
        batch_check_programs(&facts, &verdict, machine, &check);
    if (job->asks_sbatch)
        try_sbatch(slurm, &facts, job, &check);
    sort_by_line(&check.report);
    return check;
}

void batch_check_lacks_cluster(struct batch_check *check, const char *trouble)
{
    struct finding *found = report_error(&check->report, FAULT_SLURM_UNAVAILABLE, "SLURM");
    found->place.is_of_script = true;
    finding_summary(found, "%s", trouble);
    finding_evidence(found, "the script was read, and its request could not be judged");
    finding_fix(found, "check it again on the cluster's login node");
    sort_by_line(&check->report);
}
