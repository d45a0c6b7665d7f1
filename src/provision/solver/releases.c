/* Pins that name no build in the tables: a loose spelling, an installed package, a file, or a newer release. */
#include "provision/solver/problem.h"

bool pin_allows(const struct pin *pin, const struct build *build)
{
    if (pin->url)
        return text_is(build->address, pin->url);
    struct package_version version = build->version;
    /* People name CUDA by its minor: "<=13.0" takes in 13.0.2. */
    if (text_is(build->package, "cuda") && pin->specifier.span.low.release.count < 3 &&
        pin->specifier.span.high.release.count < 3)
        version.release = VERSION(version.release.part[0], version.release.part[1]);
    bool has_cuda = !build->cudas.count;
    EACH (span, build->cudas)
        has_cuda |= !span_is_empty(span_common(*span, pin->cuda));
    return has_cuda && specifier_allows(&pin->specifier, version) &&
           (!pin->variant || text_is(build->variant, pin->variant) || build_follows_torch(build));
}

static bool is_met(const struct slot *slot, const struct pin *pin, bool from_conda)
{
    EACH (build, slot->builds)
        if (pin_allows(pin, build) && (text_is(slot->package, "cuda") || build->origin == FROM_SOURCE ||
                                       (build->origin == FROM_CONDA) == from_conda))
            return true;
    return false;
}

static bool is_version_known(const struct slot *slot, const struct pin *pin, bool from_conda)
{
    struct pin plain = {.specifier = pin->specifier};
    return is_met(slot, &plain, from_conda);
}

/* There is no tensorflow 2.16.0 and no CUDA 12.4.1 on offer, but it is clear what was meant. */
static void loosen(const struct slot *slot, struct pin *pin, bool from_conda)
{
    struct version named = pin->specifier.span.low.release;
    bool is_cuda = text_is(slot->package, "cuda");
    if (!span_is_one_version(pin->specifier.span) || pin->specifier.span.low.stage ||
        (is_version_known(slot, pin, from_conda) && !(is_cuda && named.count == 1)))
        return;
    struct pin loose = *pin;
    if (is_cuda && named.count > 2)
        named = VERSION(named.part[0], named.part[1]);
    loose.specifier.span = span_through(named, named);
    if (!slot->is_wanted || is_version_known(slot, &loose, from_conda))
        *pin = loose;
}

/* A build of which nothing is known but its version and its variant. */
static void add_bare_build(struct arena *arena, struct slot *slot, const char *version, const char *variant,
                           enum origin origin, const char *address)
{
    static const char *const headings[] = {"package", "versions", "variant", NULL};
    struct row row = {headings, (const char *[]){slot->package, version, variant}};
    struct error unused;
    if (!builds_from_row(arena, &row, &slot->builds, &unused))
        return;
    slot->builds.items[slot->builds.count - 1].origin = origin;
    slot->builds.items[slot->builds.count - 1].address = address;
}

static bool is_replaced(const struct slot *slot, const struct pin *installed)
{
    EACH (build, slot->builds) {
        bool is_allowed = pin_allows(installed, build);
        EACH (pin, slot->pins)
            is_allowed &= pin_allows(pin, build);
        if (is_allowed)
            return false;
    }
    return true;
}

static void keep_installed(struct problem *problem, struct slot *slot)
{
    struct arena *arena = problem->arena;
    const char *whole = text_or(slot->installed->version, ""), *version = text_slice(arena, whole, strcspn(whole, "+"));
    const char *variant = text_or(slot->installed->variant, text_after(whole, "+"));
    bool from_conda = problem->request.source == SOURCE_CONDA_FORGE,
         is_tied = text_matches(slot->package, TIED_TO_TORCH);
    struct pin pin = {text_format(arena, "the installed %s %s", slot->package, whole), .is_installed = true,
                      .variant = !is_tied && text_matches(variant, "cpu cu[0-9]*") ? variant : NULL,
                      .pythons = ANY_PYTHON};
    bool is_readable = specifier_parse(arena, text_format(arena, "==%s", version), &pin.specifier);
    if (is_readable && !is_met(slot, &pin, from_conda) && (pin.variant || is_tied))
        add_bare_build(arena, slot, version, text_or(pin.variant, "*"), from_conda ? FROM_CONDA : FROM_PYPI, NULL);
    if (is_readable && !is_replaced(slot, &pin)) {
        PUSH(arena, slot->pins, pin);
        return;
    }
    slot->installed = NULL;
    if (!slot->pins.count) {
        slot->is_wanted = false;
        PUSH(arena, problem->notes, text_format(arena, "berth's tables lack %s, so it was not considered", pin.text));
    }
}

static struct release_question question_for(struct arena *arena, const struct slot *slot, const struct pin *pin)
{
    if (pin->url)
        return (struct release_question){slot->package, pin->url};
    const char *distribution = slot->package;
    if (text_is(slot->package, "cuda"))
        distribution = "cuda-toolkit";
    bool is_elsewhere = pin->variant && text_matches(slot->package, "torch torchvision torchaudio");
    return (struct release_question){slot->package, text_format(arena, "%s%s", distribution, pin->specifier.text),
                                     is_elsewhere ? text_format(arena, TORCH_INDEX "%s", pin->variant) : NULL};
}

/* JAX and CuPy have a wheel for each major of CUDA, which holds the facts. */
static void ask_for_major(const struct problem *problem, const struct pin *pin, struct release_question *question)
{
    if (pin->url || pin->variant || problem->request.target.cpu_only || !text_matches(question->name, "jax cupy"))
        return;
    struct cuda_menu *menu = cuda_menu_new(problem->arena, &problem->request.target, (build_list){0});
    int major = newest_cuda(menu, cudas_that_run(menu, cudas_in(menu, pin->cuda), NULL)).part[0];
    question->requirement =
        text_format(problem->arena, text_is(question->name, "jax") ? "jax-cuda%d-plugin%s" : "cupy-cuda%dx%s",
                    major > 12 ? major : 12, pin->specifier.text);
}

static bool complete_pin(struct problem *problem, struct slot *slot, struct pin *pin, struct solution *solution)
{
    struct arena *arena = problem->arena;
    loosen(slot, pin, problem->request.source == SOURCE_CONDA_FORGE);
    if (!slot->is_wanted || span_is_empty(pin->specifier.span))
        return true;
    if (pin->url && !text_has(pin->url, ".whl")) {
        add_bare_build(arena, slot, "0", "*", FROM_SOURCE, pin->url);
        return true;
    }
    bool is_known = pin->url || (pin->variant && text_is(slot->package, "torch")) ? is_met(slot, pin, false)
                                                                                  : is_version_known(slot, pin, false);
    if (is_known || (problem->request.source == SOURCE_CONDA_FORGE && !pin->url))
        return true;
    struct release_question question = question_for(arena, slot, pin);
    ask_for_major(problem, pin, &question);
    const struct answered_question *answer = catalog_answer(problem->catalog, question.requirement);
    if (!answer) {
        solution->outcome = SOLVE_NEEDS_RELEASE;
        solution->needed = question;
        solution->problem = text_format(arena, "berth's tables lack %s, so its wheel must be read", pin->text);
        return false;
    }
    if (answer->failure)
        PUSH(arena, problem->notes,
             text_format(arena, "berth's tables lack %s, and its wheel could not be read: %s", pin->text,
                         answer->failure));
    return true;
}

bool releases_complete(struct problem *problem, struct solution *solution)
{
    for (size_t i = 0; i < SLOT_LIMIT; i++) {
        struct slot *slot = &problem->slots[i];
        EACH (pin, slot->pins)
            if (!complete_pin(problem, slot, pin, solution))
                return false;
        if (slot->installed)
            keep_installed(problem, slot);
    }
    return true;
}
