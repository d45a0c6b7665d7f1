/* The rules: for a build under one request, and for two builds in one environment. */
#include "provision/solver/problem.h"

/* Where TensorFlow and JAX kept their builds before they put them on PyPI. */
#define GOOGLE_STORAGE "https://storage.googleapis.com/"

static bool is_tied(const struct build *build)
{
    return text_matches(build->package, TIED_TO_TORCH);
}

static bool is_cpu_asked(const struct problem *problem, const struct slot *slot)
{
    EACH (pin, slot->pins)
        if (!slot->is_unpinned && (text_is(pin->variant, "cpu") || pin->url))
            return true;
    return problem->request.target.cpu_only ||
           (text_matches(slot->package, TIED_TO_TORCH) && is_cpu_asked(problem, &problem->slots[SLOT_OF_TORCH]));
}

bool build_is_offered(const struct problem *problem, const struct slot *slot, const struct build *build)
{
    bool from_conda = problem->request.source == SOURCE_CONDA_FORGE;
    bool is_for_both = build->origin == FROM_SOURCE || build->origin == FROM_SITE || build->origin == FROM_NOWHERE ||
                       (build->origin == FROM_CONDA && text_is(build->package, "cuda")) ||
                       (build->origin == FROM_URL && is_tied(build));
    return (is_for_both || (build->origin == FROM_CONDA) == from_conda) &&
           (!build_is_for_cpu(build) || is_cpu_asked(problem, slot));
}

static bool meets_pins(const struct slot *slot, const struct build *build, struct room *room, struct misfit *misfit)
{
    EACH (pin, slot->pins) {
        /* A hash is that of one file, and without "+cu126" the file is PyPI's. */
        bool is_other_file = pin->has_hashes && !pin->variant && !pin->url && build->origin == FROM_PYTORCH;
        if (slot->is_unpinned || (pin_allows(pin, build) && !is_other_file))
            continue;
        room->pythons &= ~pin->pythons;
        if (!room->pythons)
            return misfit_say(misfit, "pin",
                              is_other_file ? "the hashes of %s are those of PyPI's build" : "the request has %s",
                              pin->text);
    }
    return true;
}

static bool is_within_reach(const struct problem *problem, const struct build *build, struct misfit *misfit)
{
    const struct solve_request *request = &problem->request;
    if (build->origin == FROM_NOWHERE)
        return misfit_say(misfit, "index", "a table of this site or user withdraws it");
    if (request->only_default_index && build->origin == FROM_PYTORCH)
        return misfit_say(misfit, "index", "it is only on PyTorch's own index, which is not in use");
    if (request->only_default_index && text_starts(build->address, GOOGLE_STORAGE))
        return misfit_say(misfit, "index", "it is only on its maker's own server, which is not in use");
    /* PyPI's torch is large, but does run without a GPU. */
    bool also_for_cpu =
        text_is(build->package, "cuda") ||
        (build->origin != FROM_CONDA && build->origin != FROM_PYTORCH && text_starts(build->package, "torch"));
    if (request->target.cpu_only && (build->cudas.count || build->origin == FROM_SOURCE) && !also_for_cpu)
        return misfit_say(misfit, "gpu", "it needs a GPU");
    return true;
}

static const struct build_need *clash_of(need_list needs, need_list others, const struct build_need **other_need)
{
    EACH (need, needs) {
        EACH (other, others) {
            *other_need = other;
            if (need->hash == other->hash && !specifiers_meet(&need->specifier, &other->specifier))
                return need;
        }
    }
    return NULL;
}

/* A build with its own libraries need only share the toolkit's major, which is what nvcc asks of an extension. */
static bool suits_toolkit(const struct problem *problem, const struct build *build, struct room *room,
                          struct misfit *misfit)
{
    const struct solve_request *request = &problem->request;
    struct version toolkit = request->toolkit_cuda, major = {{toolkit.part[0]}, 1};
    bool leans_on_it = build->libraries != LIBRARIES_OWN || text_is(build->package, "cuda");
    if (request->toolkit_cudnn.count && leans_on_it && !span_has_release(build->cudnn.span, request->toolkit_cudnn))
        return misfit_say(misfit, "toolkit", "it needs cuDNN %s, which the archive is not", build->cudnn.text);
    if (!toolkit.count || !build->cudas.count)
        return true;
    toolkit = VERSION(toolkit.part[0], toolkit.part[1]);
    cuda_set exact = cudas_in(problem->menu, span_through(toolkit, toolkit));
    cuda_set alike = toolkit.part[0] >= 11 ? cudas_in(problem->menu, span_through(major, major)) : exact;
    if (!(room->cudas & (leans_on_it ? exact : alike)))
        return misfit_say(misfit, "toolkit", "it does not go with the toolkit's CUDA %d.%d", toolkit.part[0],
                          toolkit.part[1]);
    room->cudas = leans_on_it ? alike : room->cudas & alike;
    return true;
}

/* `cuda-version=12.4`, or a constraint on cuda, limits the CUDA without asking for nvcc. */
static bool suits_cuda_pins(const struct problem *problem, struct room *room, struct misfit *misfit)
{
    const struct slot *cuda = &problem->slots[SLOT_OF_CUDA];
    if (problem->cuda_from && !(room->cudas &= cudas_in(problem->menu, problem->cuda)))
        return misfit_say(misfit, "pin", "its CUDA is not that of %s", problem->cuda_from);
    EACH (pin, cuda->pins)
        if (!cuda->is_wanted && !cuda->is_unpinned && !(room->cudas &= cudas_in(problem->menu, pin->specifier.span)))
            return misfit_say(misfit, "pin", "its CUDA is not %s", pin->text);
    return true;
}

bool candidate_of(const struct problem *problem, const struct slot *slot, const struct build *build,
                  struct candidate *candidate, struct misfit *misfit)
{
    *candidate = (struct candidate){build,
                                    {problem->pythons, ANY_CUDA, span_common(build->cudnn.span, problem->cudnn),
                                     build->cudas.count, build->cudnn.text[0]}};
    struct room *room = &candidate->room;
    if (!meets_pins(slot, build, room, misfit) || !(room->cudas = build_cudas(build, problem->menu, misfit)) ||
        !is_within_reach(problem, build, misfit))
        return false;
    if (!(room->pythons &= build->pythons))
        return misfit && misfit_say(misfit, "python", "it is built for Python %s",
                                    python_set_text(misfit->arena, build->pythons));
    const struct build_need *pinned, *need = clash_of(build->needs, problem->needs, &pinned);
    if (need)
        return misfit_say(misfit, "pin", "it needs %s%s, not %s", need->name, need->specifier.text,
                          pinned->specifier.text);
    if (span_is_empty(room->cudnn))
        return misfit_say(misfit, "pin", "it needs cuDNN %s, which is not the one asked for", build->cudnn.text);
    return suits_toolkit(problem, build, room, misfit) && (!room->uses_cuda || suits_cuda_pins(problem, room, misfit));
}

struct room room_common(struct room left, struct room right)
{
    return (struct room){left.pythons & right.pythons, left.cudas & right.cudas, span_common(left.cudnn, right.cudnn),
                         left.uses_cuda || right.uses_cuda, left.uses_cudnn || right.uses_cudnn};
}

static bool goes_with_torch(const struct build *tied, const struct build *torch)
{
    if (tied->origin == FROM_SOURCE)
        return !build_is_for_cpu(torch);
    if (build_follows_torch(tied))
        return tied->origin != FROM_PYTORCH || torch->origin == FROM_PYTORCH;
    return build_is_for_cpu(tied) == build_is_for_cpu(torch);
}

bool candidates_agree(const struct candidate *one, const struct candidate *other, struct misfit *misfit)
{
    const struct build *own = one->build, *theirs = other->build;
    if (!misfit && (!(one->room.cudas & other->room.cudas) || !(one->room.pythons & other->room.pythons)))
        return false;
    const char *name = misfit ? text_format(misfit->arena, "%s %s", theirs->package, theirs->version_text) : "";
    const struct build_need *need = need_of(own->needs, theirs->package),
                            *their_need = need_of(theirs->needs, own->package);
    if (need && !specifier_allows(&need->specifier, theirs->version))
        return misfit_say(misfit, "together", "it needs %s%s", need->name, need->specifier.text);
    if (their_need && !specifier_allows(&their_need->specifier, own->version))
        return misfit_say(misfit, "together", "%s needs %s%s", name, their_need->name, their_need->specifier.text);
    if (!(one->room.cudas & other->room.cudas))
        return misfit_say(misfit, "together", "it has no CUDA in common with %s (%s)", name, theirs->variant);
    if (!(one->room.pythons & other->room.pythons))
        return misfit_say(misfit, "together", "it has no Python in common with %s", name);
    if (span_is_empty(span_common(own->cudnn.span, theirs->cudnn.span)))
        return misfit_say(misfit, "together", "it needs cuDNN %s, and %s needs %s", own->cudnn.text, name,
                          theirs->cudnn.text);
    if ((need = clash_of(own->needs, theirs->needs, &their_need)))
        return misfit_say(misfit, "together", "it needs %s%s, and %s needs %s", need->name, need->specifier.text, name,
                          their_need->specifier.text);
    if ((text_is(own->package, "torch") && is_tied(theirs) && !goes_with_torch(theirs, own)) ||
        (text_is(theirs->package, "torch") && is_tied(own) && !goes_with_torch(own, theirs)))
        return misfit_say(misfit, "together", "it does not go with that build of %s", name);
    return true;
}
