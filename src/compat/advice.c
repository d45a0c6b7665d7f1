/* Picks one framework's build for an environment that exists, and words it for an installer. */
#include "compat/advice.h"

static struct version series_of(struct version version)
{
    return VERSION(version.part[0], version.part[1]);
}

const struct build *fitting_build(struct arena *arena, const char *package, const struct build_wish *wish)
{
    build_list builds = built_in_builds(arena, package);
    struct cuda_menu *menu = cuda_menu_new(arena, &wish->target, builds);
    builds_rank(builds, &wish->target, NULL);
    const struct build *best = NULL;
    EACH (build, builds) {
        if ((build->origin != FROM_PYPI && build->origin != FROM_PYTORCH) || build_is_for_cpu(build) ||
            (wish->python.count && !(build->pythons & python_bit(wish->python))) || !build_cudas(build, menu, NULL))
            continue;
        if (text_matches(package, "torch tensorflow") &&
            version_compare(series_of(build->version.release), series_of(wish->installed)) == 0)
            return build;
        best = best ? best : build;
    }
    return best;
}

const char *build_for_pip(struct arena *arena, const struct build *build, const struct build_wish *wish)
{
    const char *package = build->package;
    const char *series = version_text(arena, series_of(build->version.release)), *arguments;
    /* The index is named for the default build too, since pip would otherwise keep a build for the CPU. */
    if (text_is(package, "torch"))
        arguments = text_format(arena, "--force-reinstall torch==%s.* %s --index-url " TORCH_INDEX "%s", series,
                                strings_join(arena, wish->companions, " "), build->variant);
    else if (text_is(package, "tensorflow"))
        arguments = text_format(arena, "%s==%s.*", build->install, series);
    else
        arguments = text_format(arena, "%s%s", text_is(package, "jax") ? "--upgrade " : "", build->install);
    return arguments;
}

/* NULL where the tables have no release of it for this build. */
static const char *companion_version(struct arena *arena, const char *companion, const struct build *base)
{
    build_list builds = built_in_builds(arena, companion);
    const struct build *newest = NULL;
    EACH (build, builds)
        EACH (need, build->needs)
            if (text_is(need->name, base->package) && specifier_allows(&need->specifier, base->version) &&
                build->origin != FROM_CONDA &&
                (!newest || package_version_compare(build->version, newest->version) > 0))
                newest = build;
    return newest ? newest->version_text : NULL;
}

/* Only a pin that the installed build fails makes `env add` replace it. */
const char *build_for_env_add(struct arena *arena, const struct build *build, const struct build_wish *wish)
{
    struct buffer pins = {.arena = arena};
    buffer_format(&pins, "%s==%s", text_or(build->install, build->package), build->version_text);
    if (text_is(build->package, "torch"))
        buffer_format(&pins, "+%s", build->variant);
    EACH (companion, wish->companions) {
        const char *version = companion_version(arena, *companion, build);
        if (!version)
            return NULL;
        buffer_format(&pins, " %s==%s", *companion, version);
    }
    return buffer_text(&pins);
}
