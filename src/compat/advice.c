/* Picks one framework's build for an environment that exists, and words it for pip. */
#include "compat/advice.h"

static struct version series_of(struct version version)
{
    return VERSION(version.part[0], version.part[1]);
}

static const struct build *best_build(struct arena *arena, const char *package, const struct build_wish *wish)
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

strings fitting_build(struct arena *arena, const char *package, const struct build_wish *wish)
{
    const struct build *build = best_build(arena, package, wish);
    if (!build)
        return (strings){0};
    const char *series = version_text(arena, series_of(build->version.release)), *arguments;
    /* The index is named for the default build too, since pip would otherwise keep a build for the CPU. */
    if (text_is(package, "torch"))
        arguments = text_format(arena, "--force-reinstall torch==%s.* %s --index-url " TORCH_INDEX "%s", series,
                                strings_join(arena, wish->companions, " "), build->variant);
    else if (text_is(package, "tensorflow"))
        arguments = text_format(arena, "%s==%s.*", build->install, series);
    else
        arguments = text_format(arena, "%s%s", text_is(package, "jax") ? "--upgrade " : "", build->install);
    return text_words(arena, arguments, " ");
}
