/* Finds what a recipe draws on. */
#include "provision/install/supplies.h"

#include "base/file.h"
#include "provision/install/address.h"
#include "provision/use/activation.h"

#define OLDEST_GLIBC_OF_UV VERSION(2, 17) /* that it can choose wheels for */
#define OLDEST_PYTHON_OF_UV VERSION(3, 8)

/* Its installer puts it in a folder that is on PATH only after the next login. */
static const char *find_uv(struct arena *arena, environment variables)
{
    const char *home = text_or(environment_get(variables, "HOME"), "/");
    const char *on_path = file_find_program(arena, "uv", environment_get(variables, "PATH"));
    return on_path ? on_path
                   : file_find_program(arena, "uv", text_format(arena, "%s/.local/bin:%s/.cargo/bin", home, home));
}

static bool find_installers(struct runner *runner, struct recipe *recipe, struct error *error)
{
    struct arena *arena = runner->arena;
    const char *asked = recipe->order->installer;
    const struct manifest *earlier = recipe->order->earlier;
    bool asks_for_conda = text_matches(asked, CONDA_INSTALLERS);
    if (asked && !asks_for_conda && !text_matches(asked, "uv pip"))
        return fail(error, "--installer: '%s' is none of uv, pip, micromamba, mamba and conda", asked);
    recipe->uv = (struct installer){"uv"};
    /* uv does not see the system's packages, and would install its own beside them. */
    bool prefers_pip = recipe->order->has_system_site_packages || (earlier && text_is(earlier->installer, "pip"));
    prefers_pip |= version_below(recipe->target.glibc, OLDEST_GLIBC_OF_UV);
    if (asked ? !text_is(asked, "pip") : !prefers_pip)
        recipe->uv.program = find_uv(arena, runner->variables);
    if (!conda_find(arena, runner->variables, asks_for_conda ? asked : NULL, &recipe->conda))
        recipe->conda = (struct installer){asks_for_conda ? asked : "micromamba"};
    if (text_is(asked, "uv") && !recipe->uv.program)
        recipe->lack = "there is no uv here; " HOW_TO_GET_UV;
    if (asks_for_conda && !recipe->conda.program)
        recipe->lack = text_format(arena, "there is no %s here; " HOW_TO_GET_CONDA, asked);
    return true;
}

static bool read_site(struct arena *arena, struct recipe *recipe, struct error *error)
{
    const struct order *order = recipe->order;
    /* It was unpacked when the environment was made, and people delete their downloads. */
    bool cudnn_is_gone = order->base && order->cudnn && !file_exists(order->cudnn);
    if ((order->toolkit && !site_toolkit_read(arena, order->toolkit, &recipe->toolkit, error)) ||
        (order->cudnn && !cudnn_is_gone && !site_cudnn_read(arena, order->cudnn, &recipe->cudnn, error)) ||
        (order->private_glibc && !site_glibc_read(arena, order->private_glibc, &recipe->glibc, error)))
        return false;
    if (cudnn_is_gone)
        recipe->cudnn = (struct site_cudnn){order->cudnn, version_parse(order->earlier->cudnn),
                                            version_parse(order->earlier->cuda)};
    if (order->private_glibc)
        recipe->target.glibc = recipe->glibc.version;
    recipe->manifest.toolkit = recipe->toolkit.root;
    recipe->manifest.cudnn_archive = recipe->cudnn.archive;
    recipe->manifest.private_glibc = recipe->glibc.folder;
    return !order->toolkit || !order->cudnn || site_cudnn_fits(arena, &recipe->cudnn, recipe->toolkit.cuda, error);
}

static bool take_python(struct runner *runner, struct recipe *recipe, struct error *error)
{
    const char *asked = recipe->order->python;
    if (!asked)
        return true;
    if (version_is_plain(asked, 1, 3)) {
        recipe->python = version_parse(asked);
        return (recipe->python.count > 1 && (recipe->python.part[0] == 2 || recipe->python.part[0] == 3)) ||
               fail(error, "--python: '%s' is neither a version such as 3.12 nor an interpreter's path", asked);
    }
    if (file_is_folder(asked))
        asked = path_join(runner->arena, asked, "bin/python");
    if (!(recipe->interpreter = interpreter_ask(runner, asked, error)))
        return fail(error, "--python: %s", text_copy(runner->arena, error->message));
    recipe->python = python_series(recipe->interpreter->version);
    return true;
}

bool supplies_gather(struct runner *runner, const struct order *order, struct recipe *recipe, struct error *error)
{
    struct arena *arena = runner->arena;
    *recipe = (struct recipe){.order = order,
                              .target = target_of(arena, order->machine),
                              .manifest = {.name = order->name,
                                           .is_for_cpu = order->is_for_cpu,
                                           .modules = order->modules,
                                           .has_system_site_packages = order->has_system_site_packages}};
    recipe->target.cpu_only = order->is_for_cpu;
    /* A compute node may have modules that this one has not. */
    if (!modules_load(arena, order->modules, &runner->variables, error))
        PUSH(arena, recipe->notes,
             text_format(arena, "the modules are recorded, but not used here: %s", error->message));
    return read_site(arena, recipe, error) && find_installers(runner, recipe, error) &&
           take_python(runner, recipe, error);
}

bool supplies_use_uv(const struct recipe *recipe)
{
    return recipe->uv.program && !version_below(recipe->python, OLDEST_PYTHON_OF_UV);
}

struct installer supplies_conda(const struct recipe *recipe)
{
    return (struct installer){recipe->conda.name, text_or(recipe->conda.program, recipe->conda.name)};
}

static const struct interpreter *find_interpreter(struct runner *runner, const struct recipe *recipe)
{
    struct arena *arena = runner->arena;
    const struct interpreter *found = interpreter_find(runner, recipe->python, !supplies_use_uv(recipe));
    const struct interpreter *usual =
        found ? NULL : interpreter_find(runner, (struct version){0}, !supplies_use_uv(recipe));
    if (usual && version_compare(python_series(usual->version), python_series(recipe->python)) == 0)
        found = usual;
    if (found && recipe->python.count > 2 && version_compare(found->version, recipe->python) != 0)
        found = NULL;
    if (found || !supplies_use_uv(recipe))
        return found;
    struct error ignored;
    const char *path = runner_ask(runner,
                                  WORDS(arena, recipe->uv.program, "python", "find", "--system", "--no-project",
                                        version_text(arena, recipe->python)),
                                  &ignored);
    return path ? interpreter_ask(runner, text_trim(arena, path), &ignored) : NULL;
}

static bool lacks(struct recipe *recipe, const char *what)
{
    recipe->lack = text_or(recipe->lack, what);
    return false;
}

bool supplies_find_python(struct runner *runner, struct recipe *recipe)
{
    struct arena *arena = runner->arena;
    const struct order *order = recipe->order;
    const char *version = version_text(arena, recipe->python);
    if (recipe->python_source == PYTHON_FROM_CONDA)
        return recipe->conda.program || lacks(recipe, "this needs conda-forge's packages; " HOW_TO_GET_CONDA);
    if (!recipe->interpreter)
        recipe->interpreter = find_interpreter(runner, recipe);
    if (recipe->interpreter)
        return supplies_use_uv(recipe) || interpreter_serves_pip(recipe->interpreter) ||
               lacks(recipe, text_format(arena, "%s has no venv module or no pip; %s", recipe->interpreter->path,
                                         version_below(recipe->python, OLDEST_PYTHON_OF_UV)
                                             ? "give its version to --python, for conda-forge's"
                                             : HOW_TO_GET_UV));

    /* What uv fetches does not go into a bundle, and what conda fetches does. */
    bool may_fetch = order->transfer != TRANSFER_OFFLINE && !order->has_system_site_packages;
    bool uv_serves = may_fetch && supplies_use_uv(recipe);
    bool conda_serves = may_fetch && recipe->conda.program && !text_matches(order->installer, "uv pip");
    bool takes_uv = uv_serves && (!conda_serves || order->transfer == TRANSFER_ONLINE);
    recipe->python_source = takes_uv ? PYTHON_FROM_UV : PYTHON_FROM_CONDA;
    if (uv_serves || conda_serves)
        return true;
    if (!may_fetch || recipe->conda.program)
        return lacks(
            recipe, text_format(arena, "this needs Python %s, and there is none on PATH; name one with --python PATH%s",
                                version, may_fetch ? ", or leave out --installer" : ""));
    return lacks(recipe,
                 text_format(arena, "there is no Python %s with pip here, and nothing to fetch one with; %s", version,
                             version_below(recipe->python, OLDEST_PYTHON_OF_UV) ? HOW_TO_GET_CONDA : HOW_TO_GET_UV));
}

/* A manifest's addresses have lost their secrets, which the user may give again. */
static const char *address_as_given(struct arena *arena, const struct order *order, const char *address)
{
    EACH (requirement, order->requirements.wanted) {
        const char *plain = address_without_credentials(arena, text_or(requirement->url, ""));
        if (text_is(plain, address) || text_starts(plain, text_format(arena, "%s#", address)))
            return requirement->url;
    }
    return address;
}

bool supplies_pin_wheel(struct arena *arena, struct recipe *recipe, const struct manifest_wheel *wheel,
                        struct error *error)
{
    bool is_bundled = recipe->order->transfer == TRANSFER_OFFLINE; /* built or not, as a plain wheel */
    const char *text = wheel->url && !is_bundled ? text_format(arena, "%s @ %s", wheel->name,
                                                               address_as_given(arena, recipe->order, wheel->url))
                                                 : text_format(arena, "%s==%s", wheel->name, wheel->version);
    struct requirement pin;
    if (!requirement_parse(arena, text, &pin, error))
        return false;
    pin.editable = wheel->is_editable && wheel->url && !is_bundled;
    pin.text = pin.editable ? wheel->url : pin.text;
    requirement_list *list = wheel->is_built && !is_bundled ? &recipe->pinned_builds : &recipe->pinned;
    PUSH(arena, *list, pin);
    return true;
}

void supplies_pin_conda(struct arena *arena, struct recipe *recipe, const struct manifest *manifest)
{
    EACH (package, manifest->conda_packages)
        PUSH(arena, recipe->conda_specifications,
             text_format(arena, "%s=%s=%s", package->name, package->version, package->build));
}

bool supplies_python_was_from_conda(const struct manifest *manifest)
{
    EACH (package, manifest->conda_packages)
        if (text_is(package->name, "python"))
            return true;
    return false;
}

bool supplies_uv_is_old(struct arena *arena, const struct step *step)
{
    return text_matches(strings_join(arena, step->last_lines, " "),
                        "*error:?unexpected?argument?'--* *error:?invalid?value*--python-platform*");
}
