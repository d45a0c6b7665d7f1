/* Keeps a repair only if a second analysis shows its fault gone and none caused by it. */
#include "check/check.h"

/* A repair can uncover a fault with a repair of its own, but not without end. */
#define MOST_ANALYSES 48

struct attempt {
    struct plan plan;
    struct analysis analysis;
};

static struct analysis analyse(struct check *check, const struct plan *plan)
{
    struct scene *scene = NEW(check->arena, struct scene);
    *scene = (struct scene){check->arena, &check->store, check->machine, .links = plan->links};
    scene->link_folder = plan_folders(check->arena, plan, check->variables).items[0];
    scene->variables = plan_environment(check->arena, plan, scene->link_folder, check->variables);
    if (check->target) {
        scene->variables = target_environment(check->arena, check->target, scene->variables);
        scene->resident = check->target->resident;
    }
    const struct facts *facts = facts_gather(scene, &check->installs, check->target);
    return (struct analysis){facts, diagnose(facts)};
}

/* A new error was only hidden if what it concerns was already failing, unless it lies in a file that was just linked.
 */
static bool is_uncovered(const struct finding *fresh, const struct report *before, const struct attempt *attempt)
{
    EACH (link, attempt->plan.links)
        if (text_is(link->name, fresh->library) && !fresh->repair)
            return false;
    EACH (entry, before->findings) {
        const struct finding *old = *entry;
        bool in_front =
            old->layer < LAYER_PROGRAM
                ? old->scope == SCOPE_START || fresh->scope == SCOPE_GPU
                : old->scope == SCOPE_START || (text_is(old->subject, fresh->subject) && fresh->scope != SCOPE_START);
        if (old->severity >= SEVERITY_WARNING && in_front && !report_twin(&attempt->analysis.report, old))
            return true;
    }
    return false;
}

static bool causes_error(const struct report *before, const struct attempt *attempt)
{
    EACH (finding, attempt->analysis.report.findings) {
        const struct finding *twin = report_twin(before, *finding);
        if ((*finding)->severity == SEVERITY_ERROR && !(twin && twin->severity == SEVERITY_ERROR) &&
            !is_uncovered(*finding, before, attempt))
            return true;
    }
    return false;
}

static void accept(struct check *check, const struct attempt *attempt)
{
    check->plan = attempt->plan;
    check->repaired = attempt->analysis;
    EACH (finding, attempt->analysis.report.findings)
        if (!report_twin(&check->report, *finding))
            PUSH(check->arena, check->report.findings, *finding);
}

/* Tries the repairs of all these findings together. */
static bool try_repairs(struct check *check, const struct report *faults, int *budget)
{
    struct attempt attempt = {.plan = check->plan};
    EACH (finding, faults->findings)
        if (!plan_with(check->arena, &attempt.plan, (*finding)->repair, &attempt.plan))
            return false;
    if ((*budget)-- <= 0)
        return false;
    attempt.analysis = analyse(check, &attempt.plan);
    EACH (finding, faults->findings)
        if (report_twin(&attempt.analysis.report, *finding))
            return false;
    if (causes_error(&check->repaired.report, &attempt))
        return false;
    accept(check, &attempt);
    return true;
}

static void try_one_repair(struct check *check, struct finding *finding, int *budget)
{
    struct report alone = {.arena = check->arena};
    PUSH(check->arena, alone.findings, finding);
    if (!report_twin(&check->repaired.report, finding) || try_repairs(check, &alone, budget) ||
        !finding->repair->preload)
        return;
    /* LD_LIBRARY_PATH cannot beat an RPATH, but what is already loaded does. */
    finding->repair->preloaded = true;
    try_repairs(check, &alone, budget);
}

void check_analyse(struct check *check, const struct target *target)
{
    check->target = target;
    if (target && target->prefix && check->machine->is_local && check->machine->gpus.count)
        check->installs = driver_installs_find(check_scene(check), target->prefix);
    check->plan = (struct plan){0};
    check->bare = check->repaired = analyse(check, &check->plan);
    check->report = check->bare.report;
    check->report.findings.capacity = 0; /* so that growing copies it */

    struct report tried = {.arena = check->arena};
    for (int budget = target && target->is_beyond_repair ? 0 : MOST_ANALYSES; budget > 0;) {
        struct report fresh = {.arena = check->arena};
        EACH (finding, check->repaired.report.findings) {
            const struct finding *cause = (*finding)->cause;
            /* A consequence waits a round: it usually goes with its cause. */
            if ((*finding)->repair && !report_twin(&tried, *finding) &&
                !(cause && cause->repair && !report_twin(&tried, cause)))
                PUSH(check->arena, fresh.findings, *finding);
        }
        if (!fresh.findings.count)
            break;
        EACH (finding, fresh.findings)
            PUSH(check->arena, tried.findings, *finding);
        if (fresh.findings.count == 1 || !try_repairs(check, &fresh, &budget))
            EACH (finding, fresh.findings)
                try_one_repair(check, *finding, &budget);
    }
    EACH (finding, check->report.findings)
        (*finding)->automatic = !report_twin(&check->repaired.report, *finding);
    report_sort(&check->report);
}
