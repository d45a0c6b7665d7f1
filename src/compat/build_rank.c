/* The order of preference among the builds of one package. */
#include "compat/build_fit.h"

#include <stdlib.h>

struct preference {
    const struct build_target *target;
    const char *variant;
};

static struct version first_cuda(const struct build *build)
{
    return build->cudas.count ? build->cudas.items[0].low.release : (struct version){0};
}

static bool is_beyond_driver(const struct build *build, const struct build_target *target)
{
    return !target->cpu_only && version_below(target->level.cuda, first_cuda(build));
}

/* What puts a build behind older versions too. nvcc's programs carry PTX, which an older driver refuses. */
static int drawback(const struct build *build, const struct build_target *target)
{
    return 4 * (build->origin == FROM_SOURCE) + 2 * build->is_unseen +
           (text_is(build->package, "cuda") && is_beyond_driver(build, target));
}

static int merit(const struct build *build, const struct preference *preference)
{
    return 8 * (build_is_for_cpu(build) && preference->target->cpu_only) +
           4 * text_is(build->variant, preference->variant) + 2 * (build->origin == FROM_PYPI) +
           !is_beyond_driver(build, preference->target);
}

static int compare_builds(const void *one, const void *other, void *context)
{
    const struct build *left = one, *right = other;
    const struct preference *preference = context;
    int order = drawback(left, preference->target) - drawback(right, preference->target);
    bool is_beyond = is_beyond_driver(left, preference->target);
    if (!order && is_beyond && text_is(left->package, "cuda"))
        order = version_compare(first_cuda(left), first_cuda(right));
    if (!order)
        order = package_version_compare(right->version, left->version);
    if (!order)
        order = merit(right, preference) - merit(left, preference);
    /* The CUDA nearest to the driver's. */
    if (!order)
        order = version_compare(first_cuda(left), first_cuda(right)) * (is_beyond ? 1 : -1);
    return order ? order : (left->place > right->place) - (left->place < right->place);
}

void builds_rank(build_list builds, const struct build_target *target, const char *variant)
{
    if (builds.count)
        qsort_r(builds.items, builds.count, sizeof *builds.items, compare_builds,
                &(struct preference){target, variant});
}
