/* Sorts the requirements into pins of the packages that the solver knows, and those that pass through. */
#include "provision/solver/problem.h"

#include "provision/solver/marker.h"

static const struct alias {
    const char *names, *package;
    bool only_limits; /* it does not ask for the package */
} aliases[] = {
    {"pytorch pytorch-gpu pytorch-cpu", "torch"},
    {"tensorflow-gpu tensorflow-cpu", "tensorflow"},
    {"jaxlib jax-cuda[0-9][0-9]-plugin jax-cuda[0-9][0-9]-pjrt", "jax"},
    {"cupy-cuda[0-9]*", "cupy"},
    {"flash-attention", "flash-attn"},
    {"nvcc cuda-nvcc cudatoolkit cuda-toolkit", "cuda"},
    {"cuda-version pytorch-cuda", "cuda", true},
};

struct slot *problem_slot(struct problem *problem, const char *package)
{
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        if (text_is(package, problem->slots[i].package))
            return &problem->slots[i];
    return NULL;
}

static struct slot *slot_by_alias(struct problem *problem, const char *name, bool *only_limits)
{
    for (size_t i = 0; i < COUNT(aliases); i++) {
        if (text_matches(name, aliases[i].names)) {
            *only_limits |= aliases[i].only_limits;
            return problem_slot(problem, aliases[i].package);
        }
    }
    return problem_slot(problem, name);
}

python_set pythons_of_request(const struct solve_request *request)
{
    python_set pythons = request->pythons_at_hand.count ? 0 : ANY_PYTHON;
    EACH (python, request->pythons_at_hand)
        pythons |= python_bit(*python);
    return request->python_is_fixed && request->python.count ? python_bit(request->python) : pythons;
}

/* "cupy-cuda12x", "cupy-cuda117" and the extra "cuda12_pip" name a CUDA. */
static struct span cuda_in_name(const char *name)
{
    int number = version_parse(text_after(name, "cuda")).part[0];
    struct version cuda = number < 70 ? (struct version){{number}, number != 0} : VERSION(number / 10, number % 10);
    return span_through(cuda, cuda);
}

static bool refuse(struct solution *solution, const char *problem)
{
    solution->outcome = SOLVE_BAD_REQUEST;
    solution->problem = problem;
    return false;
}

static bool add_pin(struct problem *problem, struct slot *slot, const struct requirement *requirement,
                    python_set pythons, struct solution *solution)
{
    struct arena *arena = problem->arena;
    struct pin pin = {requirement->text, .cuda = cuda_in_name(requirement->name), .url = requirement->url,
                      .has_hashes = requirement->hashes.count, .pythons = pythons};
    specifier_parse(arena, requirement->specifier, &pin.specifier);
    const char *local = pin.specifier.local;
    if (text_ends(requirement->name, "-cpu") || strings_have(requirement->extras, "cpu") || text_starts(local, "cpu"))
        pin.variant = "cpu";
    else if (text_starts(local, "cuda"))
        pin.cuda = cuda_in_name(local);
    else if (text_matches(local, "cu[0-9]*"))
        pin.variant = local;
    else if (local)
        return refuse(solution, text_format(arena, "%s is no build for CUDA or for the CPU", requirement->text));
    EACH (extra, requirement->extras) {
        bool is_ours = text_matches(slot->package, "tensorflow jax cupy") &&
                       text_matches(*extra, "cpu cuda* and?cuda with?cuda ctk");
        if (is_ours)
            pin.cuda = span_common(pin.cuda, cuda_in_name(*extra));
        else
            strings_add(arena, &slot->extras, *extra);
    }
    PUSH(arena, slot->pins, pin);
    return true;
}

/* As in conda, "python==3.11" and "cudnn==9.1" mean the whole series. */
static struct specifier series_specifier(struct arena *arena, const char *text)
{
    struct specifier specifier;
    specifier_parse(arena, text, &specifier);
    if (span_is_one_version(specifier.span) && specifier.span.low.release.count < 4)
        specifier.span = span_through(specifier.span.low.release, specifier.span.low.release);
    return specifier;
}

static void limit_python(struct problem *problem, const char *text)
{
    struct specifier specifier = series_specifier(problem->arena, text);
    for (int bit = 0; bit < 64; bit++) {
        struct specifier series = {.span = span_through(python_of_bit(bit), python_of_bit(bit))};
        bool is_excluded = false;
        EACH (excluded, specifier.excluded)
            is_excluded |= span_has_release(*excluded, python_of_bit(bit));
        if (is_excluded || !specifiers_meet(&specifier, &series))
            problem->pythons &= ~((python_set)1 << bit);
    }
}

/* pip will hold the builds to these pins, so the choice must allow for them. */
static void note_other(struct problem *problem, const struct requirement *requirement)
{
    int major;
    struct build_need need = {need_name(problem->arena, requirement->name, &major)};
    need.hash = text_hash(need.name, 0);
    specifier_parse(problem->arena, requirement->specifier, &need.specifier);
    if (major && text_matches(need.name, "nvidia-cudnn nvidia-cublas nvidia-cuda-runtime")) {
        problem->cuda = span_common(problem->cuda, cuda_in_name(text_format(problem->arena, "cuda%d", major)));
        problem->cuda_from = text_or(problem->cuda_from, requirement->name);
    }
    if (text_is(need.name, "nvidia-cudnn"))
        problem->cudnn = span_common(problem->cudnn, need.specifier.span);
    else if (*requirement->specifier)
        PUSH(problem->arena, problem->needs, need);
}

static bool sort_requirement(struct problem *problem, const struct requirement *requirement, bool is_constraint,
                             python_set *wanted_under, struct solution *solution)
{
    struct arena *arena = problem->arena;
    python_set pythons = marker_pythons(arena, requirement->marker, problem->request.target.processor);
    bool applies = pythons & problem->pythons, only_limits = is_constraint;
    struct slot *slot = slot_by_alias(problem, requirement->name, &only_limits);
    /* `pip freeze` lists the cuda-toolkit that torch brought, which is no wish for nvcc. */
    if (text_is(requirement->name, "cuda-toolkit") && requirement->origin)
        slot = NULL;
    bool is_checkout = requirement->url && !text_has(requirement->url, ".whl");
    if (slot && is_checkout && !text_matches(slot->package, TIED_TO_TORCH)) {
        PUSH(arena, problem->notes,
             text_format(arena, "%s is installed as given: berth cannot tell whether it fits", requirement->text));
        slot = NULL;
    }
    bool is_setting = text_matches(requirement->name, "python cudnn");
    if (!is_constraint && !is_setting && (!slot || requirement->hashes.count))
        PUSH(arena, problem->others, *requirement);
    if (!applies || !requirement->name)
        return true;
    if (text_is(requirement->name, "python")) {
        limit_python(problem, requirement->specifier);
    } else if (is_setting) {
        problem->cudnn = span_common(problem->cudnn, series_specifier(arena, requirement->specifier).span);
        problem->wants_cudnn |= !is_constraint;
    } else if (slot) {
        slot->is_wanted |= !only_limits;
        wanted_under[slot - problem->slots] |= only_limits ? 0 : pythons;
        return add_pin(problem, slot, requirement, pythons, solution);
    } else if (!(problem->pythons & ~pythons)) {
        note_other(problem, requirement);
    }
    return true;
}

static void note_installed(struct problem *problem)
{
    EACH (installed, problem->request.installed) {
        bool unused = false;
        const char *name = requirement_name(problem->arena, installed->name);
        struct slot *slot = text_matches(name, "cuda-* cudatoolkit") ? NULL : slot_by_alias(problem, name, &unused);
        if (slot && (!slot->installed || (!slot->installed->variant && installed->variant))) {
            slot->installed = installed;
            slot->is_wanted = true;
        }
    }
}

void problem_prepare(struct problem *problem)
{
    build_list newer = {0};
    for (size_t i = 0; i < SLOT_LIMIT; i++) {
        struct slot *slot = &problem->slots[i];
        struct build *copy = arena_alloc(problem->arena, slot->builds.count, sizeof *copy);
        if (slot->builds.count)
            memcpy(copy, slot->builds.items, slot->builds.count * sizeof *copy);
        slot->builds.items = copy;
        slot->builds.capacity = slot->builds.count;
        builds_rank(slot->builds, &problem->request.target, problem->wished_variant);
        if (slot->installed && slot->builds.count)
            PUSH(problem->arena, newer, slot->builds.items[0]);
    }
    EACH (added, problem->catalog->added)
        PUSH(problem->arena, newer, *added);
    problem->menu = cuda_menu_new(problem->arena, &problem->request.target, newer);
}

static const char *wished_variant(struct arena *arena, const struct solve_request *request)
{
    EACH (option, request->requirements.options)
        if (text_starts(*option, TORCH_INDEX "c"))
            return text_words(arena, *option + strlen(TORCH_INDEX), "/").items[0];
    struct version toolkit = request->toolkit_cuda;
    return toolkit.count ? text_format(arena, "cu%d%d", toolkit.part[0], toolkit.part[1]) : NULL;
}

bool problem_pose(struct problem *problem, struct solution *solution)
{
    struct arena *arena = problem->arena;
    const struct solve_request *request = &problem->request;
    strings packages = text_words(arena, KNOWN_PACKAGES, " ");
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        problem->slots[i].package = packages.items[i];
    if (!request->target.cpu_only && !request->target.sms.count)
        return refuse(solution, "no GPU is known: give --machine, or --driver and --gpu, or --cpu");
    problem->pythons = pythons_of_request(request);
    if (!problem->pythons)
        return refuse(solution, text_format(arena, "there is no Python %s", version_text(arena, request->python)));
    problem->wished_variant = wished_variant(arena, request);

    python_set wanted_under[SLOT_LIMIT] = {0};
    EACH (requirement, request->requirements.wanted)
        if (!sort_requirement(problem, requirement, false, wanted_under, solution))
            return false;
    EACH (requirement, request->requirements.constraints)
        if (!sort_requirement(problem, requirement, true, wanted_under, solution))
            return false;
    note_installed(problem);
    struct slot *torch = problem_slot(problem, "torch");
    for (size_t i = 0; i < SLOT_LIMIT; i++) {
        problem->pythons &= wanted_under[i] ? wanted_under[i] : ANY_PYTHON;
        if (problem->slots[i].is_wanted && !torch->is_wanted && text_matches(packages.items[i], TIED_TO_TORCH))
            torch->is_wanted = torch->is_implied = true;
    }
    if (!problem->pythons)
        return refuse(solution, "no Python that can be used meets the requirements' own conditions on it");
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        if (problem->slots[i].is_wanted)
            problem->slots[i].builds = catalog_builds(arena, problem->catalog, packages.items[i]);
    if (!releases_complete(problem, solution))
        return false;
    problem_prepare(problem);
    return true;
}
