/* Why each better build was passed over. */
#include "provision/solver/problem.h"

static bool has_twin_for_processor(const struct problem *problem, const struct slot *slot, const struct build *build)
{
    EACH (other, slot->builds)
        if (package_version_compare(other->version, build->version) == 0 && build_is_offered(problem, slot, other) &&
            build_has_processor(other, &problem->request.target))
            return true;
    return false;
}

static void explain_against_choice(const struct problem *problem, const struct choice *choice, size_t place,
                                   const struct candidate *candidate, struct misfit *misfit)
{
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        if (i != place && choice->chosen[i].build && !candidates_agree(candidate, &choice->chosen[i], misfit))
            return;
    const struct build *build = candidate->build;
    struct version level = problem->request.target.level.cuda;
    if (build < choice->chosen[place].build)
        misfit_say(misfit, "together", "no Python, CUDA and cuDNN suit it and all the other packages");
    else if (build->origin == FROM_SOURCE)
        misfit_say(misfit, "index", "it has no wheel that fits, and an older version has");
    else if (build->is_unseen)
        misfit_say(misfit, "index", "it was not seen on conda-forge, so it is taken only when asked for");
    else
        misfit_say(misfit, "driver", "the driver knows CUDA %d.%d, and would refuse the PTX of a newer nvcc",
                   level.part[0], level.part[1]);
}

/* Where nothing fits: a package with whose every fitting build this one clashes. */
static bool explain_against_all(const struct problem *problem, size_t place, const struct candidate *candidate,
                                struct misfit *misfit)
{
    for (size_t i = 0; i < SLOT_LIMIT; i++) {
        const struct slot *slot = &problem->slots[i];
        struct candidate first = {0}, other;
        bool agrees = i == place || !slot->is_wanted;
        EACH (build, slot->builds) {
            if (agrees || !build_is_offered(problem, slot, build) || !candidate_of(problem, slot, build, &other, NULL))
                continue;
            first = first.build ? first : other;
            agrees = candidates_agree(candidate, &other, NULL);
        }
        if (!agrees && first.build)
            return !candidates_agree(candidate, &first, misfit);
    }
    return false;
}

static bool is_asked_for(const struct slot *slot, const struct build *build)
{
    EACH (pin, slot->pins)
        if (pin->pythons == ANY_PYTHON && !pin_allows(pin, build))
            return false;
    return true;
}

static bool is_listed(const struct solution *solution, const struct build *build, const char *variant)
{
    EACH (entry, solution->ruled_out)
        if (text_is(entry->version, build->version_text) && text_is(entry->name, build->package) &&
            text_is(entry->variant, variant))
            return true;
    return false;
}

static void write_slot(const struct problem *problem, const struct choice *choice, size_t place,
                       struct solution *solution)
{
    const struct slot *slot = &problem->slots[place];
    const struct build *chosen = choice ? choice->chosen[place].build : NULL;
    size_t clashes = 0;
    EACH (build, slot->builds) {
        int order = chosen ? package_version_compare(build->version, chosen->version) : 1;
        const char *variant = build->origin == FROM_SOURCE ? "source"
                              : build_follows_torch(build) ? "any"
                                                           : build->variant;
        if (order < 0 || (order == 0 && build >= chosen) || !build_is_offered(problem, slot, build) ||
            (!chosen && !is_asked_for(slot, build)) || is_listed(solution, build, variant) ||
            (!build_has_processor(build, &problem->request.target) && has_twin_for_processor(problem, slot, build)))
            continue;
        struct misfit misfit = {problem->arena};
        struct candidate candidate;
        if (candidate_of(problem, slot, build, &candidate, &misfit)) {
            if (choice)
                explain_against_choice(problem, choice, place, &candidate, &misfit);
            else if (clashes++ >= 3 || !explain_against_all(problem, place, &candidate, &misfit))
                continue;
        }
        PUSH(problem->arena, solution->ruled_out,
             {build->package, build->version_text, variant, misfit.rule, misfit.reason});
    }
}

void write_ruled_out(const struct problem *problem, const struct choice *choice, struct solution *solution)
{
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        if (problem->slots[i].is_wanted && !(choice && problem->slots[i].installed))
            write_slot(problem, choice, i, solution);
}
