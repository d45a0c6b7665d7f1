/* Asks the solver, answers its questions, and turns its choice into a recipe. */
#include "base/file.h"
#include "provision/install/address.h"
#include "provision/install/constraints.h"
#include "provision/install/record.h"
#include "provision/install/releases.h"
#include "provision/install/supplies.h"

struct choosing {
    struct runner *runner;
    struct arena *arena;
    const struct order *order;
    struct recipe *recipe;
    struct catalog *catalog;
    struct solve_request request;
    distribution_list installed; /* in the environment that is added to */
};

static const struct solution *settle(struct choosing *choosing, const struct solve_request *request)
{
    for (;;) {
        const struct solution *solution = solve(choosing->arena, choosing->catalog, request);
        if (solution->outcome != SOLVE_NEEDS_RELEASE)
            return solution;
        release_learn(choosing->runner, choosing->recipe, choosing->catalog, &solution->needed, request->python);
    }
}

static bool is_asked_again(const struct order *order, const char *name)
{
    EACH (requirement, order->requirements.wanted)
        if (text_is(requirement->name, name))
            return true;
    return false;
}

/* What was asked for before still holds, unless it is asked for anew. What came from a URL just stays. */
static bool recall_environment(struct choosing *choosing, struct error *error)
{
    struct arena *arena = choosing->arena;
    struct recipe *recipe = choosing->recipe;
    const struct manifest *earlier = choosing->order->earlier;
    struct requirements *requirements = &choosing->request.requirements;
    EACH (line, earlier->requested) {
        struct requirement old;
        bool is_sound = requirement_parse(arena, *line, &old, error); /* a folder may have gone */
        if (is_sound && old.name && is_asked_again(choosing->order, old.name))
            continue;
        PUSH(arena, recipe->manifest.requested, *line);
        if (is_sound && !old.url)
            PUSH(arena, requirements->wanted, old);
    }
    requirements->options = (strings){0};
    strings_append(arena, &requirements->options, earlier->pip_options);
    strings_append(arena, &requirements->options, choosing->order->requirements.options);

    choosing->installed = distributions_in(arena, distributions_site(arena, choosing->order->base));
    EACH (choice, earlier->choices) {
        /* It may have been replaced by hand since. */
        const struct installed_distribution *now = distribution_named(choosing->installed, choice->name);
        if (!now || version_compare(version_parse(now->wheel.version), version_parse(choice->version)) == 0)
            PUSH(arena, choosing->request.installed, {choice->name, choice->version, choice->variant});
    }
    EACH (distribution, choosing->installed) {
        bool is_listed = false;
        EACH (listed, choosing->request.installed)
            is_listed |= text_is(listed->name, distribution->wheel.name);
        if (!is_listed)
            PUSH(arena, choosing->request.installed, {distribution->wheel.name, distribution->wheel.version});
    }
    recipe->python = python_series(version_parse(earlier->python));
    if (supplies_python_was_from_conda(earlier))
        recipe->python_source = PYTHON_FROM_CONDA;
    else if (!(recipe->interpreter =
                   interpreter_ask(choosing->runner, path_join(arena, choosing->order->base, "bin/python"), error)))
        return fail(error, "%s; `berth env create --from` makes the environment anew",
                    text_copy(arena, error->message));
    return true;
}

static bool form_request(struct choosing *choosing, struct error *error)
{
    struct arena *arena = choosing->arena;
    const struct order *order = choosing->order;
    struct recipe *recipe = choosing->recipe;
    struct solve_request *request = &choosing->request;
    *request = (struct solve_request){.target = recipe->target,
                                      .requirements = {.options = order->requirements.options},
                                      .toolkit_cuda = recipe->toolkit.cuda,
                                      .toolkit_cudnn = order->cudnn ? recipe->cudnn.version : recipe->toolkit.cudnn,
                                      .only_default_index = text_is(order->torch_index, "none")};
    if ((order->base && !recall_environment(choosing, error)) ||
        !constraints_gather(arena, recipe, &request->requirements.constraints, error))
        return false;
    EACH (requirement, order->requirements.wanted) {
        PUSH(arena, request->requirements.wanted, *requirement);
        strings_add(arena, &recipe->manifest.requested, address_without_credentials(arena, requirement->text));
    }
    const char *installer = order->base ? order->earlier->installer : order->installer;
    request->source = text_matches(installer, CONDA_INSTALLERS) ? SOURCE_CONDA_FORGE : SOURCE_PYPI;
    if (request->source == SOURCE_CONDA_FORGE && !order->base &&
        (recipe->interpreter || order->has_system_site_packages))
        return fail(error, "%s brings its own Python, so it cannot go with %s", installer,
                    recipe->interpreter ? "--python PATH; give a version" : "--system-site-packages");
    request->python = python_series(recipe->python);
    request->python_is_fixed = recipe->python.count;
    return true;
}

/* Where PyPI has nothing that fits and conda-forge has, the user need not be asked. */
static const struct solution *try_conda_forge(struct choosing *choosing, const struct solution *solution)
{
    const struct order *order = choosing->order;
    if (solution->outcome != SOLVE_NOTHING_FITS || order->installer || order->base || order->has_system_site_packages ||
        !choosing->recipe->conda.program || choosing->recipe->interpreter || solution->changes.count != 1 ||
        !text_is(solution->changes.items[0].kind, "source"))
        return solution;
    choosing->request.source = SOURCE_CONDA_FORGE;
    PUSH(choosing->arena, choosing->recipe->notes, "nothing on PyPI fits, so this comes from conda-forge");
    return settle(choosing, &choosing->request);
}

/* Where the best Python cannot be had, older packages on one that is here are better than none. */
static const struct solution *try_pythons_at_hand(struct choosing *choosing, const struct solution *best)
{
    enum {
        NEWEST_MINOR = 20,
        OLDEST_MINOR = 3
    };
    struct recipe *recipe = choosing->recipe;
    struct solve_request request = choosing->request;
    for (int minor = NEWEST_MINOR; minor >= OLDEST_MINOR; minor--)
        if (interpreter_find(choosing->runner, VERSION(3, minor), !recipe->uv.program))
            PUSH(choosing->arena, request.pythons_at_hand, VERSION(3, minor));
    const struct solution *solution = request.pythons_at_hand.count ? settle(choosing, &request) : NULL;
    if (!solution || solution->outcome != SOLVE_DONE)
        return best;
    choosing->request = request;
    return solution;
}

static bool takes_from_conda(const struct solution *solution)
{
    EACH (package, solution->packages)
        if (package->fetch == FETCH_CONDA)
            return true;
    return false;
}

static bool find_python(struct choosing *choosing, const struct solution *solution, const struct interpreter *usual)
{
    struct recipe *recipe = choosing->recipe;
    const struct order *order = choosing->order;
    if (!choosing->request.python_is_fixed) {
        recipe->python = solution->python.count ? solution->python : VERSION(3, 12);
        recipe->interpreter =
            usual && version_compare(python_series(usual->version), recipe->python) == 0 ? usual : NULL;
    }
    /* conda's nvcc finds its headers and its gcc only in a prefix that is active. */
    bool may_change = !order->has_system_site_packages && (!order->python || version_is_plain(order->python, 1, 3));
    if (choosing->request.source == SOURCE_CONDA_FORGE || (takes_from_conda(solution) && may_change))
        recipe->python_source = PYTHON_FROM_CONDA;
    if (recipe->python_source == PYTHON_FROM_CONDA)
        recipe->interpreter = NULL;
    return supplies_find_python(choosing->runner, recipe);
}

/* Returns whether the choice must be made again, among PyPI's builds. */
static bool gather_indexes(struct choosing *choosing, const struct solution *solution)
{
    struct arena *arena = choosing->arena;
    struct recipe *recipe = choosing->recipe;
    strings silent = {0};
    recipe->manifest.indexes = (strings){0};
    EACH (package, solution->packages) {
        const char *index = release_index(arena, choosing->order, package->index);
        if (!index || strings_have(recipe->manifest.indexes, package->index))
            continue;
        /* Only PyTorch's has a way round it. The installer says what is wrong with one that a site's table names. */
        if (choosing->runner->is_dry || !text_starts(package->index, TORCH_INDEX) ||
            (!strings_have(silent, index) && release_index_answers(choosing->runner, recipe, index))) {
            PUSH(arena, recipe->manifest.indexes, package->index);
            continue;
        }
        strings_add(arena, &silent, index);
        if (package->is_installed || choosing->request.only_default_index ||
            release_is_offered(choosing->runner, recipe, package->requirement, solution->python))
            continue;
        PUSH(arena, recipe->notes,
             text_format(arena, "%s cannot be reached, so only PyPI's builds count; --torch-index names a mirror",
                         index));
        return choosing->request.only_default_index = true;
    }
    return false;
}

static const struct solution *choose(struct choosing *choosing)
{
    struct recipe *recipe = choosing->recipe;
    struct solve_request *request = &choosing->request;
    const struct interpreter *usual = NULL;
    if (!request->python_is_fixed && request->source == SOURCE_PYPI)
        usual = interpreter_find(choosing->runner, (struct version){0}, !recipe->uv.program);
    request->python = usual ? python_series(usual->version) : request->python;

    const struct solution *solution = try_conda_forge(choosing, settle(choosing, request));
    if (solution->outcome == SOLVE_DONE && gather_indexes(choosing, solution)) {
        solution = try_conda_forge(choosing, settle(choosing, request));
        gather_indexes(choosing, solution);
    }
    struct recipe before = *recipe;
    if (solution->outcome != SOLVE_DONE || find_python(choosing, solution, usual) || request->python_is_fixed ||
        request->source != SOURCE_PYPI || takes_from_conda(solution))
        return solution;
    *recipe = before;
    solution = try_pythons_at_hand(choosing, solution);
    gather_indexes(choosing, solution);
    find_python(choosing, solution, usual);
    return solution;
}

static void want(struct arena *arena, requirement_list *list, strings texts)
{
    EACH (text, texts)
        PUSH(arena, *list, {.text = *text});
}

/* Its set-up imports torch, which an isolated build would lack, or have in another version. */
static bool is_torch_extension(struct arena *arena, const struct requirement *requirement)
{
    return text_starts(requirement->url, "/") &&
           text_has(file_read(arena, path_join(arena, requirement->url, "setup.py"), NULL), "cpp_extension");
}

static void list_packages(struct arena *arena, struct recipe *recipe)
{
    const struct solution *solution = recipe->solution;
    bool has_torch = false, has_framework = false;
    EACH (package, solution->packages) {
        PUSH(arena, recipe->manifest.choices, {package->name, package->version, package->variant});
        has_torch |= text_is(package->name, "torch");
        has_framework |= !text_matches(package->name, "cuda cudnn");
        strings all = WORDS(arena, package->requirement);
        if (package->fetch == FETCH_SOURCE && !package->is_installed) {
            PUSH(arena, recipe->wanted_builds, {package->requirement, requirement_name(arena, package->distribution)});
            all.count = 0;
        }
        strings_append(arena, &all, package->beside);
        if (package->fetch == FETCH_CONDA)
            strings_append(arena, &recipe->conda_specifications, all);
        else if (package->fetch != FETCH_NOTHING && !(package->is_installed && package->fetch != FETCH_INDEX))
            want(arena, &recipe->wanted, all);
    }
    EACH (other, solution->others) {
        requirement_list *list =
            has_torch && is_torch_extension(arena, other) ? &recipe->wanted_builds : &recipe->wanted;
        PUSH(arena, *list, *other);
    }
    if (solution->others.count && !has_framework)
        PUSH(arena, recipe->notes,
             "if one of these needs torch, tensorflow or jax, name that too, or it comes in a build that may not fit");
    if (recipe->conda.program || takes_from_conda(solution)) {
        EACH (specification, solution->conda_packages)
            strings_add(arena, &recipe->conda_specifications, *specification);
    } else if (solution->conda_packages.count) {
        PUSH(arena, recipe->notes,
             text_format(arena,
                         "PyPI lacks NVIDIA's libraries for this (%s): they must come from --toolkit, or from "
                         "conda-forge. " HOW_TO_GET_CONDA,
                         strings_join(arena, solution->conda_packages, ", ")));
    }
    if (recipe->conda_specifications.count && !recipe->conda.program)
        recipe->lack = "this needs conda-forge's packages; " HOW_TO_GET_CONDA;
}

static void note_build(struct arena *arena, struct recipe *recipe)
{
    const struct source_build *build = &recipe->solution->build;
    const struct manifest *earlier = recipe->order->earlier;
    struct manifest *manifest = &recipe->manifest;
    if (recipe->wanted_builds.count) {
        want(arena, &recipe->wanted, build->requirements);
        manifest->build_variables = build->variables;
        manifest->build_tools = build->conda_tools;
        manifest->build_gcc = build->gcc_most ? text_format(arena, "%d-%d", build->gcc_least, build->gcc_most) : NULL;
    } else if (earlier) {
        manifest->build_variables = earlier->build_variables;
        manifest->build_tools = earlier->build_tools;
        manifest->build_gcc = earlier->build_gcc;
    }
}

/* A venv is copied. conda's files hold their prefix's path, so an environment with any is put together anew. */
static bool carry_over(struct choosing *choosing, struct error *error)
{
    struct recipe *recipe = choosing->recipe;
    const struct manifest *earlier = choosing->order->earlier;
    recipe->clones_base = !earlier->conda_packages.count && !recipe->conda_specifications.count;
    if (recipe->clones_base)
        return true;
    bool changes_conda = !earlier->conda_packages.count;
    EACH (package, recipe->solution->packages)
        changes_conda |=
            !package->is_installed && (package->fetch == FETCH_CONDA || recipe->solution->conda_packages.count);
    if (!changes_conda) {
        recipe->conda_specifications = (strings){0};
        supplies_pin_conda(choosing->arena, recipe, earlier);
    }
    EACH (distribution, choosing->installed) {
        distribution->wheel.is_built = record_was_built(earlier, distribution->wheel.name);
        if (!distribution->is_from_conda && !text_is(distribution->wheel.name, "pip") &&
            !supplies_pin_wheel(choosing->arena, recipe, &distribution->wheel, error))
            return false;
    }
    return true;
}

enum recipe_outcome recipe_choose(struct runner *runner, const struct order *order, struct recipe *recipe,
                                  struct error *error)
{
    struct arena *arena = runner->arena;
    struct choosing choosing = {runner, arena, order, recipe};
    if (!supplies_gather(runner, order, recipe, error) || !form_request(&choosing, error) ||
        !(choosing.catalog = catalog_load(arena, catalog_folders(arena, runner->variables), error)))
        return RECIPE_BAD_ORDER;
    const struct solution *solution = choose(&choosing);
    recipe->solution = solution;
    if (solution->outcome != SOLVE_DONE) {
        fail(error, "%s", solution->problem);
        return solution->outcome == SOLVE_NOTHING_FITS ? RECIPE_NOTHING_FITS : RECIPE_BAD_ORDER;
    }
    if (order->cudnn && solution->cuda.count && !site_cudnn_fits(arena, &recipe->cudnn, solution->cuda, error))
        return RECIPE_BAD_ORDER;

    struct manifest *manifest = &recipe->manifest;
    manifest->installer = choosing.request.source == SOURCE_CONDA_FORGE ? recipe->conda.name : NULL;
    manifest->cuda = solution->cuda.count ? version_text(arena, solution->cuda) : NULL;
    manifest->cudnn = solution->cudnn.count ? version_text(arena, solution->cudnn) : NULL;
    recipe->constraints = solution->constraints;
    recipe->options = solution->options;
    EACH (option, solution->options)
        PUSH(arena, manifest->pip_options, address_without_credentials(arena, *option));
    list_packages(arena, recipe);
    note_build(arena, recipe);
    return !order->base || carry_over(&choosing, error) ? RECIPE_READY : RECIPE_BAD_ORDER;
}
