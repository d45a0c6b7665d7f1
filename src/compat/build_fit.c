/* The rules that hold for one build on one machine. */
#include "compat/build_fit.h"

#include <stdlib.h>

#define MENU_LIMIT 64

bool misfit_say(struct misfit *misfit, const char *rule, const char *format, ...)
{
    if (!misfit)
        return false;
    va_list arguments;
    va_start(arguments, format);
    misfit->rule = rule;
    misfit->reason = text_vformat(misfit->arena, format, arguments);
    va_end(arguments);
    return false;
}

static int compare_releases(const void *left, const void *right)
{
    return version_compare(*(const struct version *)left, *(const struct version *)right);
}

static void add_release(struct arena *arena, struct cuda_menu *menu, struct version release)
{
    EACH (known, menu->releases)
        if (version_compare(*known, release) == 0)
            return;
    if (menu->releases.count < MENU_LIMIT)
        PUSH(arena, menu->releases, release);
}

static void add_cudnns(struct arena *arena, struct cuda_menu *menu)
{
    EACH (row, table_cudnn) {
        struct version capability = cell_version(row, "cc_min");
        struct cudnn_series series = {.newest = cell_version(row, "newest"),
                                      .glibc = cell_version(row, "glibc_min"),
                                      .least_sm = 10 * capability.part[0] + capability.part[1]};
        struct span *spans;
        size_t count;
        spans_parse(arena, cell(row, "cudnn"), &spans, &count);
        series.versions = spans[0];
        spans_parse(arena, cell(row, "cuda"), &spans, &count);
        for (size_t i = 0; i < count; i++)
            series.cudas |= cudas_in(menu, spans[i]);
        PUSH(arena, menu->cudnns, series);
    }
}

struct cuda_menu *cuda_menu_new(struct arena *arena, const struct build_target *target, build_list builds)
{
    struct cuda_menu *menu = NEW(arena, struct cuda_menu);
    menu->target = *target;
    if (target->cpu_only) {
        menu->target.level = (struct driver_level){0};
        menu->target.sms.count = 0;
    }
    EACH (row, table_cuda)
        if (cell(row, "sm_min"))
            add_release(arena, menu, cell_version(row, "cuda"));
    EACH (build, builds)
        EACH (span, build->cudas)
            add_release(arena, menu, VERSION(span->low.release.part[0], span->low.release.part[1]));
    qsort(menu->releases.items, menu->releases.count, sizeof(struct version), compare_releases);

    menu->keeping = menu->knowing = menu->loadable = ANY_CUDA;
    for (size_t i = 0; i < menu->releases.count; i++) {
        menu->started |= (cuda_set)(driver_runs(menu->target.level, menu->releases.items[i]) == ANSWER_YES) << i;
        menu->compiled |= (cuda_set)!version_below(menu->target.level.cuda, menu->releases.items[i]) << i;
    }
    EACH (sm, menu->target.sms) {
        const struct row *family = family_of_sm(*sm);
        if (driver_dropped(menu->target.level.driver, *sm))
            menu->started = 0;
        menu->keeping &= cudas_in(menu, span_through((struct version){0}, cell_version(family, "last_cuda")));
        /* A card that is newer than the tables is known, if at all, to the newest release. */
        struct version first =
            family ? cell_version(family, "first_cuda") : cell_version(&table_cuda.items[table_cuda.count - 1], "cuda");
        menu->knowing &= cudas_in(menu, span_through(first, (struct version){0}));
    }
    EACH (row, table_cuda_wheels)
        if (version_below(target->glibc, cell_version(row, "glibc_min")))
            menu->loadable &= ~cudas_in(menu, span_through(cell_version(row, "cuda"), (struct version){0}));
    add_cudnns(arena, menu);
    return menu;
}

static cuda_set cudas_up_to(const struct cuda_menu *menu, struct package_version last)
{
    size_t low = last.release.count ? 0 : menu->releases.count, high = menu->releases.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (package_version_compare((struct package_version){menu->releases.items[middle]}, last) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low == MENU_LIMIT ? ANY_CUDA : ((cuda_set)1 << low) - 1;
}

cuda_set cudas_in(const struct cuda_menu *menu, struct span span)
{
    span.low.stage--;
    return cudas_up_to(menu, span.high) & ~(span.low.release.count ? cudas_up_to(menu, span.low) : 0);
}

struct version newest_cuda(const struct cuda_menu *menu, cuda_set cudas)
{
    for (size_t i = menu->releases.count; i--;)
        if (cudas >> i & 1)
            return menu->releases.items[i];
    return (struct version){0};
}

struct version oldest_cuda(const struct cuda_menu *menu, cuda_set cudas)
{
    return newest_cuda(menu, cudas & (~cudas + 1));
}

/* Those that the build works with, on any machine. */
static cuda_set cudas_of(const struct cuda_menu *menu, const struct build *build)
{
    cuda_set cudas = build->cudas.count ? 0 : ANY_CUDA;
    EACH (span, build->cudas)
        cudas |= cudas_in(menu, *span);
    return cudas;
}

bool build_has_processor(const struct build *build, const struct build_target *target)
{
    return !build->processors || text_has(build->processors, text_or(target->processor, "x86_64"));
}

static const char *driver_text(struct arena *arena, struct driver_level level)
{
    return level.driver.count
               ? text_format(arena, "driver %d knows CUDA %s", level.driver.part[0], version_text(arena, level.cuda))
               : text_format(arena, "the driver knows CUDA %s", version_text(arena, level.cuda));
}

cuda_set cudas_that_run(const struct cuda_menu *menu, cuda_set cudas, struct misfit *misfit)
{
    cuda_set running = cudas & menu->started & menu->keeping;
    if (running || !misfit)
        return running;
    struct arena *arena = misfit->arena;
    EACH (sm, menu->target.sms)
        if (driver_dropped(menu->target.level.driver, *sm))
            return misfit_say(misfit, "driver", "driver %d no longer drives sm_%d, whose last branch is %s",
                              menu->target.level.driver.part[0], *sm, cell(family_of_sm(*sm), "last_driver_branch"));
    struct version cuda = oldest_cuda(menu, cudas);
    const char *name = cuda.part[0] >= 11 ? text_format(arena, "%d", cuda.part[0]) : version_text(arena, cuda);
    EACH (sm, menu->target.sms)
        if (cuda_dropped(cuda, *sm))
            return misfit_say(misfit, "gpu", "CUDA %s has dropped sm_%d", name, *sm);
    const char *needed = driver_needed_for(cuda);
    return misfit_say(misfit, "driver", "CUDA %s needs %s, and %s", name,
                      needed ? text_format(arena, "driver %s or newer", needed) : "a newer driver",
                      driver_text(arena, menu->target.level));
}

/* Jetson parts run only the cubins that PyTorch made for them. */
static bool needs_own_cubin(const struct build *build, int sm)
{
    bool is_lifted = build->cudas.count && !version_below(build->cudas.items[0].low.release, VERSION(13, 2));
    return text_is(build->package, "torch") && (sm == 53 || sm == 62 || ((sm == 72 || sm == 87) && !is_lifted));
}

static bool has_image(const struct build *build, int sm, bool is_ptx)
{
    EACH (image, build->images)
        if (image->is_ptx == is_ptx && image_runs_on(image, sm) && (image->sm == sm || !needs_own_cubin(build, sm)))
            return true;
    return false;
}

bool build_needs_jit(const struct build *build, const struct build_target *target)
{
    EACH (sm, target->sms)
        if (!target->cpu_only && build->images.count && !has_image(build, *sm, false))
            return true;
    return false;
}

static bool serves_gpu(const struct build *build, const struct cuda_menu *menu, int sm, struct misfit *misfit)
{
    if (sm < build->least_sm)
        return misfit_say(misfit, "gpu", "it needs sm_%d or newer, and a GPU is sm_%d", build->least_sm, sm);
    if (!build->images.count || has_image(build, sm, false))
        return true;
    if (!has_image(build, sm, true))
        return misfit_say(misfit, "gpu", "it has no code for sm_%d", sm);
    struct version cuda = build->built_with.count ? build->built_with : oldest_cuda(menu, cudas_of(menu, build));
    if (!version_below(menu->target.level.cuda, cuda))
        return true;
    return misfit && misfit_say(misfit, "driver", "for sm_%d it has only the PTX of CUDA %s, and %s", sm,
                                version_text(misfit->arena, cuda), driver_text(misfit->arena, menu->target.level));
}

/* Without a list of images, a build serves what its compiler knows. */
static cuda_set cudas_that_know(const struct build *build, const struct cuda_menu *menu, cuda_set cudas,
                                struct misfit *misfit)
{
    cuda_set compilers =
        build->built_with.count ? cudas_in(menu, span_through(build->built_with, build->built_with)) : cudas;
    if (compilers & menu->knowing)
        return cudas & menu->knowing;
    int newest = 0;
    EACH (sm, menu->target.sms)
        newest = *sm > newest ? *sm : newest;
    return misfit &&
           misfit_say(misfit, "gpu",
                      "it has no code for sm_%d, which came with CUDA %s, and no PTX that is known to run there",
                      newest, version_text(misfit->arena, oldest_cuda(menu, menu->knowing)));
}

cuda_set build_cudas(const struct build *build, const struct cuda_menu *menu, struct misfit *misfit)
{
    const struct build_target *target = &menu->target;
    if (!build_has_processor(build, target))
        return misfit_say(misfit, "processor", "it is not built for %s", text_or(target->processor, "x86_64"));
    cuda_set cudas = cudas_of(menu, build);
    if (build->cudas.count && !(cudas = cudas_that_run(menu, cudas, misfit)))
        return 0;
    EACH (sm, target->sms)
        if (!serves_gpu(build, menu, *sm, misfit))
            return 0;
    bool is_unlisted = build->least_sm || (build->cudas.count && !build->images.count && build->cudnn.text[0]);
    if (is_unlisted && !(cudas = cudas_that_know(build, menu, cudas, misfit)))
        return 0;
    if (version_below(target->glibc, build->glibc))
        return misfit_say(misfit, "glibc", "it needs glibc %d.%d, and the machine has %d.%d", build->glibc.part[0],
                          build->glibc.part[1], target->glibc.part[0], target->glibc.part[1]);
    bool takes_wheels = build->cudas.count && !build_fixes_cuda(build) && build->libraries != LIBRARIES_OUTSIDE &&
                        build->origin != FROM_CONDA && !text_matches(build->package, TIED_TO_TORCH);
    if (takes_wheels && !(cudas &= menu->loadable))
        return misfit_say(misfit, "glibc", "NVIDIA's wheels for its CUDA need a newer glibc than %d.%d",
                          target->glibc.part[0], target->glibc.part[1]);
    return build->cudnn.text[0] ? cudas_with_cudnn(menu, cudas, build->cudnn.span, misfit) : cudas;
}

static int unserved_gpu(const struct cuda_menu *menu, const struct cudnn_series *series)
{
    EACH (sm, menu->target.sms)
        if (*sm < series->least_sm)
            return *sm;
    return 0;
}

static bool series_fits(const struct cuda_menu *menu, const struct cudnn_series *series, struct span wanted)
{
    return !span_is_empty(span_common(series->versions, wanted)) && !unserved_gpu(menu, series) &&
           !version_below(menu->target.glibc, series->glibc);
}

/* A release that is newer than the tables is taken at its word. */
static cuda_set beyond_cudnn_table(const struct cuda_menu *menu, struct span wanted)
{
    const struct cudnn_series *last = &menu->cudnns.items[menu->cudnns.count - 1];
    if (!version_below(last->newest, wanted.low.release) || unserved_gpu(menu, last))
        return 0;
    return cudas_in(menu, span_through(oldest_cuda(menu, last->cudas), (struct version){0}));
}

struct version cudnn_for(const struct cuda_menu *menu, cuda_set cudas, struct span wanted)
{
    for (size_t i = menu->cudnns.count; i--;) {
        const struct cudnn_series *series = &menu->cudnns.items[i];
        if (!(series->cudas & cudas) || !series_fits(menu, series, wanted))
            continue;
        return span_has_release(wanted, series->newest) ? series->newest
                                                        : span_common(series->versions, wanted).low.release;
    }
    return beyond_cudnn_table(menu, wanted) & cudas ? wanted.low.release : (struct version){0};
}

cuda_set cudas_with_cudnn(const struct cuda_menu *menu, cuda_set cudas, struct span wanted, struct misfit *misfit)
{
    cuda_set served = beyond_cudnn_table(menu, wanted);
    EACH (series, menu->cudnns)
        served |= series_fits(menu, series, wanted) ? series->cudas : 0;
    if ((cudas & served) || !misfit)
        return cudas & served;
    EACH (series, menu->cudnns) {
        if (!(series->cudas & cudas) || span_is_empty(span_common(series->versions, wanted)))
            continue;
        if (unserved_gpu(menu, series))
            return misfit_say(misfit, "gpu", "its cuDNN has dropped sm_%d", unserved_gpu(menu, series));
        return misfit_say(misfit, "glibc", "its cuDNN needs glibc %d.%d", series->glibc.part[0], series->glibc.part[1]);
    }
    return misfit_say(misfit, "together", "no cuDNN that it can use is made for that CUDA");
}
