/* Carries out a recipe, step by step. */
#include "base/platform.h"
#include "provision/install/address.h"
#include "provision/install/base.h"
#include "provision/install/compilers.h"
#include "provision/install/record.h"
#include "provision/install/releases.h"
#include "provision/install/supplies.h"
#include "provision/install/wheels.h"
#include "provision/store/tree.h"

#include <gnu/libc-version.h>

/* In the environment's folder, while it is made. */
#define SCRATCH_FOLDER ".scratch"
/* An older one knows no manylinux_2_28, and resolves nothing. */
#define OLDEST_PIP VERSION(20, 3)

struct work {
    struct runner *runner;
    struct arena *arena;
    struct recipe *recipe;
    const char *folder, *scratch;
    struct wheel_tool tool;
};

static struct version own_pip(const struct work *work)
{
    distribution_list installed = distributions_in(work->arena, distributions_site(work->arena, work->folder));
    const struct installed_distribution *pip = distribution_named(installed, "pip");
    return version_parse(pip ? pip->wheel.version : NULL);
}

/* The environment's own, or else its interpreter's from outside, or else one that is put in for the purpose. */
static bool find_pip(struct work *work, struct error *error)
{
    const struct recipe *recipe = work->recipe;
    const struct interpreter *outer = recipe->interpreter;
    const char *python = path_join(work->arena, work->folder, "bin/python");
    bool will_have_own = !outer || (outer->has_ensurepip && !work->tool.uv);
    work->tool.pip = WORDS(work->arena, python, "-m", "pip");
    if (work->runner->is_dry ? will_have_own : own_pip(work).count > 0)
        return true;
    if (outer && version_compare(outer->pip, VERSION(22, 3)) >= 0) {
        work->tool.pip = WORDS(work->arena, outer->path, "-m", "pip", "--python", python);
        return true;
    }
    struct step step = {.words = WORDS(work->arena, python, "-E", "-m", "ensurepip", "--default-pip")};
    return runner_run(work->runner, &step, error) ||
           fail(error, "this needs pip, and the environment's Python has none; name another with --python");
}

/* Wheels must suit the glibc that the environment will run under, where that is older than this machine's. */
static bool aim_at_glibc(struct work *work, struct error *error)
{
    struct version glibc = work->recipe->target.glibc;
    if (!version_below(glibc, version_parse(gnu_get_libc_version())))
        return true;
    int minor = glibc.part[1], known_to_uv = minor > 40 ? 40 : minor >= 31 ? minor : minor >= 28 ? 28 : 17;
    work->tool.platform_flags =
        WORDS(work->arena, "--python-platform", text_format(work->arena, PROCESSOR "-manylinux_2_%d", known_to_uv));
    const char *site = distributions_site(work->arena, work->folder);
    const char *hook = text_format(work->arena,
                                   "# Keeps pip to wheels for glibc 2.%d, which berth planned this for (PEP 600).\n"
                                   "def manylinux_compatible(major, minor, processor):\n"
                                   "    return (major, minor) <= (2, %d)\n",
                                   minor, minor);
    return !site || tree_write_file(path_join(work->arena, site, "_manylinux.py"), hook, 0666, error);
}

static bool prepare_tool(struct work *work, struct error *error)
{
    struct arena *arena = work->arena;
    const struct recipe *recipe = work->recipe;
    const struct order *order = recipe->order;
    struct wheel_tool *tool = &work->tool;
    *tool = (struct wheel_tool){.runner = work->runner,
                                .folder = work->folder,
                                .uv = supplies_use_uv(recipe) ? recipe->uv.program : NULL,
                                .has_constraints = recipe->constraints.count,
                                .transfer = order->transfer,
                                .bundle = order->bundle};
    strings indexes = {0};
    EACH (index, recipe->manifest.indexes)
        strings_append(arena, &indexes, WORDS(arena, release_index(arena, order, *index)));
    tool->pip_settings = index_settings_for(arena, work->runner->variables, false, recipe->options, indexes);
    tool->settings = order->transfer == TRANSFER_OFFLINE
                         ? index_settings_offline(arena, tool->uv, path_join(arena, order->bundle, BUNDLE_WHEELS))
                         : index_settings_for(arena, work->runner->variables, tool->uv, recipe->options, indexes);
    if (tool->has_constraints && !work->runner->is_dry) {
        struct buffer lines = {.arena = arena};
        EACH (line, recipe->constraints)
            buffer_format(&lines, "%s\n", address_without_credentials(arena, *line));
        if (!tree_write_file(path_join(arena, work->folder, CONSTRAINTS_FILE), buffer_text(&lines), 0666, error))
            return false;
    }
    return aim_at_glibc(work, error) && ((tool->uv && order->transfer != TRANSFER_DOWNLOAD) || find_pip(work, error));
}

static bool install_wheels(struct work *work, struct error *error)
{
    const struct recipe *recipe = work->recipe;
    struct wheel_batch pip = {.is_pinned = true}, hashed = {.is_pinned = true}, wanted = {0};
    if (!work->tool.uv && recipe->order->transfer != TRANSFER_OFFLINE && version_below(own_pip(work), OLDEST_PIP))
        PUSH(work->arena, pip.requirements, {.text = "pip>=20.3"});
    /* One hash makes pip want them for all, and a file with hashes lists every dependency. */
    EACH (requirement, recipe->wanted) {
        requirement_list *list = requirement->hashes.count ? &hashed.requirements : &wanted.requirements;
        PUSH(work->arena, *list, *requirement);
    }
    if (recipe->pinned.count || recipe->wanted.count)
        runner_say(work->runner, "installing with %s", work->tool.uv ? "uv" : "pip");
    return wheels_install(&work->tool, &pip, error) &&
           wheels_install(&work->tool, &(struct wheel_batch){recipe->pinned, .is_pinned = true}, error) &&
           wheels_install(&work->tool, &wanted, error) && wheels_install(&work->tool, &hashed, error);
}

static bool build_wheels(struct work *work, struct error *error)
{
    struct recipe *recipe = work->recipe;
    struct wheel_batch pinned = {recipe->pinned_builds, .is_pinned = true, .is_built = true};
    struct wheel_batch wanted = {recipe->wanted_builds, .is_built = true};
    if (!pinned.requirements.count && !wanted.requirements.count)
        return true;
    if (!compilers_prepare(work->runner, recipe, work->folder, path_join(work->arena, work->scratch, "compilers"),
                           &pinned.variables, error))
        return false;
    wanted.variables = pinned.variables;
    /* The same version may be there, built for the torch that has just been replaced. */
    distribution_list installed = distributions_in(work->arena, distributions_site(work->arena, work->folder));
    EACH (requirement, wanted.requirements)
        if (distribution_named(installed, requirement->name) &&
            !wheels_uninstall(&work->tool, requirement->name, error))
            return false;
    return wheels_install(&work->tool, &pinned, error) && wheels_install(&work->tool, &wanted, error);
}

bool recipe_make(struct runner *runner, struct recipe *recipe, const char *folder, struct error *error)
{
    struct arena *arena = runner->arena;
    struct work work = {runner, arena, recipe, folder, path_join(arena, folder, SCRATCH_FOLDER)};
    bool builds = recipe->pinned_builds.count || recipe->wanted_builds.count;
    if (!recipe->order->has_system_site_packages)
        runner->variables = environment_with(arena, runner->variables, "PYTHONPATH", NULL);
    if (runner->is_dry)
        return base_make(runner, recipe, folder, error) && prepare_tool(&work, error) && install_wheels(&work, error) &&
               build_wheels(&work, error);

    if ((builds && !compilers_can_be_had(runner, recipe, error)) || !base_make(runner, recipe, folder, error) ||
        !tree_make_folder(arena, work.scratch, error) || !prepare_tool(&work, error))
        return false;
    environment usual = runner->variables;
    runner->variables = recipe_spare_small_disks(runner, recipe, work.scratch);
    distribution_list seeds = distributions_in(arena, distributions_site(arena, folder));
    bool is_done = install_wheels(&work, error) && build_wheels(&work, error);
    runner->variables = usual;
    return is_done && tree_remove(work.scratch, error) && record_choice_is_kept(arena, recipe, folder, error) &&
           record_write(runner, recipe, folder, seeds, error);
}
