/* The recipe that makes a manifest's environment again. */
#include "provision/install/supplies.h"

enum recipe_outcome recipe_repeat(struct runner *runner, const struct order *order, struct recipe *recipe,
                                  struct error *error)
{
    struct arena *arena = runner->arena;
    const struct manifest *earlier = order->earlier;
    if (!supplies_gather(runner, order, recipe, error))
        return RECIPE_BAD_ORDER;
    struct version python = python_series(version_parse(earlier->python));
    if (!python.count) {
        fail(error, "the manifest's Python, '%s', is not a version", earlier->python);
        return RECIPE_BAD_ORDER;
    }
    if (recipe->python.count && version_compare(python_series(recipe->python), python) != 0) {
        fail(error, "--python: the manifest's packages are for Python %s", version_text(arena, python));
        return RECIPE_BAD_ORDER;
    }
    recipe->python = recipe->python.count ? recipe->python : python;

    struct manifest gathered = recipe->manifest, *manifest = &recipe->manifest;
    *manifest = *earlier;
    manifest->name = order->name;
    manifest->toolkit = gathered.toolkit;
    manifest->cudnn_archive = gathered.cudnn_archive;
    manifest->private_glibc = gathered.private_glibc;
    manifest->modules = gathered.modules;
    recipe->options = earlier->pip_options;

    EACH (wheel, earlier->wheels)
        if (!supplies_pin_wheel(arena, recipe, wheel, error))
            return RECIPE_BAD_ORDER;
    supplies_pin_conda(arena, recipe, earlier);
    if (supplies_python_was_from_conda(earlier))
        recipe->python_source = PYTHON_FROM_CONDA;
    supplies_find_python(runner, recipe);
    if (earlier->conda_packages.count && !recipe->conda.program)
        recipe->lack = "this needs conda-forge's packages; " HOW_TO_GET_CONDA;
    return RECIPE_READY;
}
