/* Turns a choice into what the installers need: requirements, indexes and constraints. */
#include "provision/solver/problem.h"

struct version choose_python(const struct problem *problem, const struct choice *choice)
{
    const struct solve_request *request = &problem->request;
    python_set pythons = choice->room.pythons, verified = pythons;
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        verified &= choice->chosen[i].build ? choice->chosen[i].build->verified_pythons : ANY_PYTHON;
    pythons = verified ? verified : pythons;
    if (pythons & python_bit(request->python))
        return VERSION(request->python.part[0], request->python.part[1]);
    EACH (python, request->pythons_at_hand)
        if (pythons & python_bit(*python))
            return VERSION(python->part[0], python->part[1]);
    if (pythons == ANY_PYTHON)
        return (struct version){0};
    /* With no upper end, the newest that can exist is not known, so the oldest serves. */
    return python_of_bit(pythons >> 63 ? __builtin_ctzll(pythons) : 63 - __builtin_clzll(pythons));
}

static void fetch_from_conda(struct arena *arena, const struct build *build, struct chosen_package *package)
{
    bool names_variant = !text_matches(build->package, "cuda cupy flash-attn");
    package->fetch = FETCH_CONDA;
    package->requirement = text_format(arena, "%s=%s%s", package->distribution, package->version,
                                       !names_variant            ? ""
                                       : build_is_for_cpu(build) ? "=cpu*"
                                                                 : "=cuda*");
    if (text_is(package->distribution, "jaxlib"))
        PUSH(arena, package->beside, text_format(arena, "jax=%s", package->version));
    if (text_is(package->distribution, "cuda-nvcc"))
        PUSH(arena, package->beside, "cuda-libraries-dev");
}

static void fetch_by_pip(struct arena *arena, const struct build *build, struct chosen_package *package,
                         struct solution *solution)
{
    bool is_wheel = text_has(build->address, ".whl"), is_page = text_ends(build->address, ".html");
    bool is_tagged = build->origin == FROM_PYTORCH;
    const char *extras =
        package->extras.count ? text_format(arena, "[%s]", strings_join(arena, package->extras, ",")) : "";
    package->fetch = build->origin == FROM_SOURCE ? FETCH_SOURCE : is_wheel ? FETCH_URL : FETCH_INDEX;
    package->requirement = text_format(arena, "%s%s==%s%s%s", package->distribution, extras, package->version,
                                       is_tagged ? "+" : "", is_tagged ? package->variant : "");
    if (is_tagged) {
        package->index = text_format(arena, TORCH_INDEX "%s", package->variant);
    } else if (is_wheel || (build->address && build->origin == FROM_SOURCE)) {
        package->requirement = *build->address == '/'
                                   ? text_format(arena, "%s%s", build->address, extras)
                                   : text_format(arena, "%s%s @ %s", package->distribution, extras, build->address);
    } else if (is_page || text_starts(build->address, "/")) {
        PUSH(arena, solution->options, "--find-links");
        PUSH(arena, solution->options, build->address);
    } else {
        package->index = build->address;
    }
}

static struct chosen_package describe(const struct problem *problem, const struct slot *slot, const struct build *build,
                                      const struct build *torch, struct solution *solution)
{
    struct arena *arena = problem->arena;
    strings words = text_words(arena, build->install, "[,]");
    struct chosen_package package = {
        build->package, build->version_text, build_follows_torch(build) && torch ? torch->variant : build->variant,
        .distribution = words.count ? words.items[0] : build->package, .is_installed = slot->installed != NULL};
    if (build->origin == FROM_SITE || (text_is(build->package, "cuda") && problem->request.toolkit_cuda.count)) {
        package.fetch = FETCH_NOTHING;
        package.requirement = "";
    } else if (build->origin == FROM_CONDA) {
        fetch_from_conda(arena, build, &package);
    } else {
        strings_append(arena, &package.extras, strings_from(words, 1));
        strings_append(arena, &package.extras, slot->extras);
        fetch_by_pip(arena, build, &package, solution);
    }
    return package;
}

static const char *constraint_for(struct arena *arena, const struct build *build, const struct chosen_package *package)
{
    bool is_tagged = build->origin == FROM_PYTORCH;
    return text_format(arena, "%s==%s%s%s", build->origin == FROM_CONDA ? package->name : package->distribution,
                       package->version, is_tagged ? "+" : "", is_tagged ? package->variant : "");
}

/* These hold the same files as the chosen one, under another name. */
static void forbid_rivals(struct arena *arena, const struct chosen_package *package, struct solution *solution)
{
    static const char *const rivals[][2] = {
        {"tensorflow", "tensorflow-cpu"},
        {"cupy", "cupy cupy-cuda11x cupy-cuda12x cupy-cuda13x"},
    };
    for (size_t i = 0; i < COUNT(rivals); i++) {
        strings names = text_words(arena, text_is(rivals[i][0], package->name) ? rivals[i][1] : NULL, " ");
        EACH (name, names)
            if (!text_is(*name, package->distribution) && !package->is_installed)
                strings_add(arena, &solution->constraints, text_format(arena, "%s<0", *name));
    }
}

/* Another package may bring these in, and their newest wheels do not all say which torch and CUDA they need. */
static void constrain_unchosen(const struct problem *problem, const struct choice *choice, struct solution *solution)
{
    struct arena *arena = problem->arena;
    for (size_t i = 0; i < SLOT_LIMIT; i++) {
        struct slot slot = problem->slots[i];
        if (slot.is_wanted || !text_matches(slot.package, "torchvision torchaudio"))
            continue;
        build_list builds = catalog_builds(arena, problem->catalog, slot.package);
        builds_rank(builds, &problem->request.target, NULL);
        EACH (build, builds) {
            struct candidate candidate;
            bool fits = build_is_offered(problem, &slot, build) &&
                        candidate_of(problem, &slot, build, &candidate, NULL) &&
                        (candidate.room.pythons & python_bit(solution->python));
            for (size_t k = 0; fits && k < SLOT_LIMIT; k++)
                fits = !choice->chosen[k].build || candidates_agree(&candidate, &choice->chosen[k], NULL);
            if (fits) {
                struct chosen_package package =
                    describe(problem, &slot, build, choice->chosen[SLOT_OF_TORCH].build, solution);
                PUSH(arena, solution->constraints, constraint_for(arena, build, &package));
                break;
            }
        }
    }
}

static void write_options(const struct problem *problem, const struct build *torch, struct solution *solution)
{
    strings options = problem->request.requirements.options;
    for (size_t i = 0; i < options.count; i++) {
        if (!torch || i + 1 == options.count || !text_starts(options.items[i + 1], TORCH_INDEX))
            PUSH(problem->arena, solution->options, options.items[i]);
        else if (!text_starts(options.items[++i] + strlen(TORCH_INDEX), torch->variant))
            PUSH(problem->arena, solution->notes,
                 text_format(problem->arena, "%s is not used, since the torch that fits is the %s build of release %s",
                             options.items[i], torch->variant, torch->version_text));
    }
}

static void write_notes(const struct problem *problem, const struct build *build, struct solution *solution)
{
    const struct build_target *target = &problem->request.target;
    bool is_cuda = text_is(build->package, "cuda");
    const char *notes[] = {
        build->is_unseen ? "is thought to be on conda-forge, but was not seen there" : NULL,
        build->origin == FROM_SOURCE ? "has no wheel that fits, so it is built after torch, which can take an hour"
                                     : NULL,
        build_needs_jit(build, target) ? "has only PTX for one of the GPUs, so its first start will be slow" : NULL,
        target->cpu_only && text_is(build->package, "torch") && build->cudas.count
            ? "is a CUDA build, which is larger, but runs on the CPU too"
            : NULL,
        is_cuda && !target->cpu_only && version_below(target->level.cuda, solution->cuda)
            ? "is newer than the driver, which will refuse its PTX: compile with -arch for each GPU"
            : NULL,
        is_cuda && text_is(build->install, "cudatoolkit") && !problem->request.toolkit_cuda.count
            ? "comes without nvcc, which conda-forge has only from 12.0 on: give --toolkit for one"
            : NULL,
    };
    for (size_t i = 0; i < COUNT(notes); i++)
        if (notes[i])
            PUSH(problem->arena, solution->notes,
                 text_format(problem->arena, "%s %s %s", build->package, build->version_text, notes[i]));
}

/* The choice has met the user's constraints on these, whose spelling pip might not take. */
static bool is_settled(const struct problem *problem, const char *name)
{
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        if (problem->slots[i].is_wanted && text_is(name, problem->slots[i].package))
            return true;
    return text_matches(name, "python cuda cudnn");
}

void write_answer(const struct problem *problem, const struct choice *choice, struct solution *solution)
{
    struct arena *arena = problem->arena;
    const struct build *torch = choice->chosen[SLOT_OF_TORCH].build;
    solution->python = choose_python(problem, choice);
    solution->others = problem->others;
    write_options(problem, torch, solution);
    EACH (constraint, problem->request.requirements.constraints)
        if (!is_settled(problem, constraint->name))
            PUSH(arena, solution->constraints, constraint->text);

    bool builds_from_source = false;
    for (size_t i = 0; i < SLOT_LIMIT; i++) {
        const struct build *build = choice->chosen[i].build;
        if (!build)
            continue;
        struct chosen_package package = describe(problem, &problem->slots[i], build, torch, solution);
        PUSH(arena, solution->packages, package);
        builds_from_source |= package.fetch == FETCH_SOURCE && !package.is_installed;
        if (!text_is(package.name, "cuda") && !text_is(package.version, "0"))
            PUSH(arena, solution->constraints, constraint_for(arena, build, &package));
        forbid_rivals(arena, &package, solution);
        EACH (need, build->needs)
            if (text_matches(need->name, "numpy protobuf"))
                strings_add(arena, &solution->constraints,
                            text_format(arena, "%s%s", need->name, need->specifier.text));
    }
    if (torch && torch->origin != FROM_CONDA)
        constrain_unchosen(problem, choice, solution);
    write_libraries(problem, choice, solution);
    EACH (other, solution->others) /* a folder may hold an extension */
        builds_from_source |= text_starts(other->url, "/") && !text_ends(other->url, ".whl");
    if (builds_from_source && torch)
        write_source_build(problem, solution->cuda, torch->version.release, solution);
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        if (choice->chosen[i].build && !problem->slots[i].installed)
            write_notes(problem, choice->chosen[i].build, solution);
}
