/* Findings about components, and install commands. */
#include "diagnose/program/advice.h"

#include "base/path.h"
#include "base/quote.h"
#include "compat/advice.h"
#include "compat/gpu_code.h"
#include "compat/libraries.h"

struct finding *report_about(struct report *report, const struct component *component, enum severity severity,
                             enum fault fault, enum need need)
{
    struct finding *found = report_add(report, severity, fault, component->name);
    found->layer = LAYER_PROGRAM;
    found->scope = component->kind == COMPONENT_PACKAGE || need > NEED_GPU ? SCOPE_PACKAGE
                   : need == NEED_START                                    ? SCOPE_START
                                                                           : SCOPE_GPU;
    return found;
}

struct finding *report_find_about(const struct report *report, const char *subject, enum fault fault)
{
    EACH (finding, report->findings)
        if ((*finding)->fault == fault && text_is((*finding)->subject, subject))
            return *finding;
    return NULL;
}

const char *pip_command(const struct facts *facts, const char *verb, const char *arguments)
{
    struct arena *arena = facts->scene->arena;
    const struct python *python = facts->target->python;
    const char *interpreter = quote_shell(arena, python ? python->executable : "python3");
    const char *words = quote_command(arena, text_words(arena, arguments, " "));
    if (python && python->made_by_uv)
        return text_format(arena, "uv pip %s --python %s %s", verb, interpreter,
                           text_starts(words, "-y ") ? words + 3 : words);
    return text_format(arena, "%s -m pip %s %s", interpreter, verb, words);
}

const char *env_add_command(const struct facts *facts, const char *requirements)
{
    struct arena *arena = facts->scene->arena;
    const struct python *python = facts->target->python;
    if (!python || !python->own.name || !requirements)
        return NULL;
    return text_format(arena, ENV_ADD "%s %s", quote_shell(arena, python->own.name),
                       quote_command(arena, text_words(arena, requirements, " ")));
}

const char *addition_command(const struct facts *facts, const char *requirements)
{
    return text_or(env_add_command(facts, requirements), pip_command(facts, "install", requirements));
}

static bool suggest_conda_build(const struct facts *facts, const struct package *package, struct finding *found)
{
    struct version cuda = facts->machine->level.cuda;
    const char *name = text_is(package->name, "torch") ? "pytorch"
                       : text_is(package->name, "jax") ? "jaxlib"
                                                       : package->name;
    EACH (gpu, facts->machine->gpus)
        if (cuda_dropped(cuda, gpu->sm))
            cuda = cell_version(family_of_sm(gpu->sm), "last_cuda");
    const char *version = cuda.count ? version_text(found->arena, cuda) : "12.9";
    finding_fix(
        found, "install conda-forge's CUDA build; the variable lets conda choose it on a machine without a driver too");
    finding_command(found, "CONDA_OVERRIDE_CUDA=%s conda install -p %s -c conda-forge '%s=*=cuda*' 'cuda-version<=%s'",
                    version, quote_shell(found->arena, facts->target->python->prefix), name, version);
    return true;
}

bool suggest_framework_build(const struct facts *facts, const struct package *package, struct finding *found)
{
    const struct python *python = facts->target->python;
    if (!python || !package || !package->framework)
        return false;
    if (package->from_conda && text_matches(package->name, "torch jax tensorflow"))
        return suggest_conda_build(facts, package, found);
    struct build_wish wish = {{.level = facts->machine->level,
                               .glibc = facts->target->glibc ? facts->target->glibc->version : facts->machine->glibc,
                               .processor = facts->machine->processor},
                              .python = python->version,
                              .installed = version_parse(package->version)};
    EACH (device, facts->visibility.devices)
        if (device->gpu->sm)
            PUSH(found->arena, wish.target.sms, device->gpu->sm);
    EACH (other, python->distributions)
        if (text_is(package->name, "torch") && text_matches((*other)->name, "torchvision torchaudio"))
            strings_add(found->arena, &wish.companions, (*other)->name);
    const struct build *build = fitting_build(found->arena, package->name, &wish);
    if (!build)
        return false;
    const char *command = pip_command(facts, "install", build_for_pip(found->arena, build, &wish));
    /* These builds have different names, and share their files. `env add` removes none, and keeps to --cpu. */
    if (package->distribution && text_matches(package->distribution->name, "cupy* tensorflow_cpu*"))
        command = text_format(
            found->arena, "%s && %s",
            pip_command(facts, "uninstall", text_format(found->arena, "-y %s", package->distribution->name)), command);
    else if (python->own.name && !python->own.is_for_cpu)
        command = text_or(env_add_command(facts, build_for_env_add(found->arena, build, &wish)), command);
    finding_fix(found, "install a build of %s that fits this driver and card", package->name);
    finding_command(found, "%s", command);
    return true;
}

void suggest_rebuild(const struct facts *facts, const struct package *package, const char *variables,
                     struct finding *found)
{
    struct arena *arena = found->arena;
    const char *name = package->distribution ? package->distribution->name : package->name;
    const char *arguments = text_format(
        arena, "--force-reinstall --no-deps --no-cache-dir --no-build-isolation --no-binary %s %s", name, name);
    if (package->framework) /* pip cannot build these */
        return;
    if (!package->distribution)
        arguments = "--no-build-isolation -e .";
    finding_command(found, "%s%s%s%s", variables, *variables ? " " : "", pip_command(facts, "install", arguments),
                    package->distribution ? "" : "  # in its project's folder");
}

/* torch's own extensions are published as wheels alone, on the index of their torch. */
void suggest_build_for_base(const struct facts *facts, const struct component *component, struct finding *found)
{
    const struct package *torch = component->base->package;
    struct arena *arena = found->arena;
    if (!text_matches(component->name, "torchvision torchaudio") || !torch->version) {
        suggest_rebuild(facts, component->package, "", found);
    } else if (torch->from_conda) {
        finding_command(found, "conda install -p %s -c conda-forge %s",
                        quote_shell(arena, facts->target->python->prefix), component->name);
    } else {
        const char *variant =
            torch->cuda.count ? text_format(arena, "cu%d%d", torch->cuda.part[0], torch->cuda.part[1]) : "cpu";
        const char *arguments =
            text_format(arena, "--force-reinstall torch==%.*s %s --index-url " TORCH_INDEX "%s",
                        (int)strcspn(torch->version, "+"), torch->version, component->name, variant);
        finding_command(found, "%s", pip_command(facts, "install", arguments));
    }
}

struct version component_cuda(struct arena *arena, const struct component *component, const char **evidence)
{
    struct version newest = {0};
    if (component->package && component->package->cuda.count) {
        *evidence = component->package->build_evidence;
        return component->package->cuda;
    }
    EACH (entry, component->libraries) {
        const struct library *library = *entry;
        const char *name = path_name(library->name);
        struct version own = library->code ? library->code->runtime : library_cuda(arena, name);
        if (own.count && !version_below(own, newest)) {
            newest = own;
            *evidence = library->code ? text_format(arena, "%s has the runtime of CUDA %s", library->path,
                                                    version_text(arena, own))
                                      : text_format(arena, "it needs %s", name);
        }
    }
    return newest;
}
