/* Backtracking over the slots in order. After each choice it strikes out what no longer fits in the later slots. */
#include "provision/solver/problem.h"

struct domain {
    const struct candidate **items;
    size_t count;
};

struct walk {
    const struct problem *problem;
    size_t slots[SLOT_LIMIT], count;
    struct domain domains[SLOT_LIMIT + 1]
                         [SLOT_LIMIT]; /* at each depth, what is left for that slot and the later ones */
    struct choice *choice;
};

static bool strike_out(struct walk *walk, size_t depth, const struct candidate *chosen, struct room room)
{
    for (size_t later = depth + 1; later < walk->count; later++) {
        struct domain *before = &walk->domains[depth][later], *after = &walk->domains[depth + 1][later];
        after->count = 0;
        for (size_t i = 0; i < before->count; i++) {
            const struct candidate *candidate = before->items[i];
            if ((candidate->room.cudas & room.cudas) && (candidate->room.pythons & room.pythons) &&
                candidates_agree(candidate, chosen, NULL))
                after->items[after->count++] = candidate;
        }
        if (!after->count)
            return false;
    }
    return true;
}

static bool descend(struct walk *walk, size_t depth, struct room room)
{
    if (depth == walk->count) {
        walk->choice->room = room;
        return true;
    }
    const struct domain *domain = &walk->domains[depth][depth];
    for (size_t i = 0; i < domain->count; i++) {
        struct room next = room_common(room, domain->items[i]->room);
        if (next.uses_cudnn && !(next.cudas = cudas_with_cudnn(walk->problem->menu, next.cudas, next.cudnn, NULL)))
            continue;
        walk->choice->chosen[walk->slots[depth]] = *domain->items[i];
        if (strike_out(walk, depth, domain->items[i], next) && descend(walk, depth + 1, next))
            return true;
    }
    return false;
}

static bool gather(struct arena *scratch, struct walk *walk, size_t place)
{
    const struct slot *slot = &walk->problem->slots[walk->slots[place]];
    struct candidate *next = arena_alloc(scratch, slot->builds.count, sizeof *next);
    for (size_t depth = 0; depth <= place; depth++)
        walk->domains[depth][place].items = arena_alloc(scratch, slot->builds.count, sizeof(struct candidate *));
    struct domain *domain = &walk->domains[0][place];
    EACH (build, slot->builds)
        if (build_is_offered(walk->problem, slot, build) && candidate_of(walk->problem, slot, build, next, NULL))
            domain->items[domain->count++] = next++;
    return domain->count;
}

/* Hides the builds from source, which are ranked last, in each slot that has a wheel. */
static bool hide_sources(struct walk *walk)
{
    bool any = false;
    for (size_t place = 0; place < walk->count; place++) {
        struct domain *domain = &walk->domains[0][place];
        while (domain->items[0]->build->origin != FROM_SOURCE &&
               domain->items[domain->count - 1]->build->origin == FROM_SOURCE) {
            domain->count--;
            any = true;
        }
    }
    return any;
}

static struct room starting_room(const struct problem *problem)
{
    struct room room = {problem->pythons, ANY_CUDA, problem->cudnn, problem->wants_cudnn, problem->wants_cudnn};
    struct version toolkit = problem->request.toolkit_cuda;
    if (problem->wants_cudnn)
        room.cudas = cudas_with_cudnn(problem->menu, cudas_that_run(problem->menu, ANY_CUDA, NULL), room.cudnn, NULL);
    EACH (sm, problem->menu->target.sms)
        if (cuda_dropped(toolkit, *sm) || driver_runs(problem->menu->target.level, toolkit) != ANSWER_YES ||
            (toolkit.count && !problem->menu->started))
            room.cudas = 0;
    return room;
}

bool search(const struct problem *problem, struct choice *choice)
{
    struct arena scratch = {0};
    struct walk whole = {problem, .choice = choice};
    struct room room = starting_room(problem);
    *choice = (struct choice){0};
    bool found = room.cudas;
    for (size_t i = 0; found && i < SLOT_LIMIT; i++) {
        if (problem->slots[i].is_wanted) {
            whole.slots[whole.count++] = i;
            found = gather(&scratch, &whole, whole.count - 1);
        }
    }
    struct walk wheels = whole;
    found = found && ((hide_sources(&wheels) && descend(&wheels, 0, room)) || descend(&whole, 0, room));
    arena_free(&scratch);
    return found;
}
