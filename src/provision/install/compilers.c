/* Takes the environment's own compilers, or else the site's, or else conda-forge's. */
#include "provision/install/compilers.h"

#include "base/file.h"
#include "provision/install/supplies.h"
#include "provision/use/wheel_links.h"

#include <sched.h>
#include <unistd.h>

/* How well the toolkit serves: 2 for torch's own CUDA, 1 for another minor, 0 not at all. */
static int toolkit_merit(struct runner *runner, const char *root, struct version wanted)
{
    struct error ignored;
    const char *nvcc = path_join(runner->arena, root, "bin/nvcc");
    const char *answer =
        file_is_program(nvcc) ? runner_ask(runner, WORDS(runner->arena, nvcc, "--version"), &ignored) : NULL;
    struct version found = version_parse(text_after(answer, "release "));
    return !found.count || found.part[0] != wanted.part[0] ? 0 : found.part[1] == wanted.part[1] ? 2 : 1;
}

static const char *find_toolkit(struct runner *runner, const struct recipe *recipe, const char *own)
{
    struct arena *arena = runner->arena;
    struct version wanted = version_parse(recipe->manifest.cuda);
    const char *nvcc = file_find_program(arena, "nvcc", environment_get(runner->variables, "PATH"));
    nvcc = nvcc ? file_real_path(arena, nvcc) : NULL;
    const char *const roots[] = {own,
                                 recipe->toolkit.root,
                                 environment_get(runner->variables, "CUDA_HOME"),
                                 nvcc ? path_folder(arena, path_folder(arena, nvcc)) : NULL,
                                 text_format(arena, "/usr/local/cuda-%s", version_text(arena, wanted)),
                                 "/usr/local/cuda",
                                 "/opt/cuda"};
    const char *best = NULL;
    int best_merit = 0;
    for (size_t i = 0; i < COUNT(roots) && best_merit < 2; i++) {
        int merit = text_or(roots[i], NULL) ? toolkit_merit(runner, roots[i], wanted) : 0;
        best = merit > best_merit ? roots[i] : best;
        best_merit = merit > best_merit ? merit : best_merit;
    }
    return best;
}

static const char *find_compiler(struct runner *runner, const struct recipe *recipe)
{
    struct arena *arena = runner->arena;
    const char *range = recipe->manifest.build_gcc;
    int least = version_parse(range).part[0], most = version_parse(text_after(range, "-")).part[0];
    strings names = WORDS(arena, text_or(environment_get(runner->variables, "CXX"), "g++"), "g++");
    for (int major = most < 99 ? most : 0; major && major >= least; major--)
        PUSH(arena, names, text_format(arena, "g++-%d", major));
    EACH (name, names) {
        struct error ignored;
        int major = version_parse(runner_ask(runner, WORDS(arena, *name, "-dumpversion"), &ignored)).part[0];
        if (major && major >= least && (!most || major <= most))
            return strchr(*name, '/') ? *name
                                      : file_find_program(arena, *name, environment_get(runner->variables, "PATH"));
    }
    return NULL;
}

static bool brings_nvcc(const struct recipe *recipe)
{
    EACH (choice, recipe->manifest.choices)
        if (text_is(choice->name, "cuda"))
            return true;
    return false;
}

bool compilers_can_be_had(struct runner *runner, const struct recipe *recipe, struct error *error)
{
    const struct manifest *manifest = &recipe->manifest;
    if (recipe->conda.program && manifest->build_tools.count)
        return true;
    if (manifest->cuda && !brings_nvcc(recipe) && !find_toolkit(runner, recipe, NULL))
        return fail(error,
                    "a package must be built, which needs the nvcc of CUDA %s; add `cuda` to the packages, name the "
                    "site's with --toolkit or --module, or get micromamba. " HOW_TO_GET_CONDA,
                    manifest->cuda);
    return find_compiler(runner, recipe) ||
           fail(error,
                "a package must be built, which needs g++ %s; name one in CXX or with --module, or get "
                "micromamba. " HOW_TO_GET_CONDA,
                text_or(manifest->build_gcc, "of any version"));
}

/* Under SLURM, a job has less memory than its node. */
static int job_count(const struct runner *runner)
{
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    int64_t memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    long long limit;
    if (text_to_integer(environment_get(runner->variables, "SLURM_MEM_PER_NODE"), &limit) && limit > 0 &&
        limit < memory >> 20)
        memory = limit << 20;
    if (text_to_integer(file_read_value(runner->arena, "/sys/fs/cgroup/memory.max"), &limit) && limit < memory)
        memory = limit;
    return source_build_jobs(processors, memory);
}

static bool activate(struct runner *runner, const char *folder, environment *variables, const char **cuda_home,
                     struct error *error)
{
    struct activation activation;
    if (runner->is_dry)
        return true;
    if (!activation_of_folder(runner->arena, folder, (strings){0}, &activation, error) ||
        !wheel_links_make(runner->arena, &activation, error))
        return false;
    *cuda_home = activation.cuda_home;
    return activation_apply(runner->arena, &activation, variables, error);
}

bool compilers_prepare(struct runner *runner, struct recipe *recipe, const char *folder, const char *spare_folder,
                       variable_list *variables, struct error *error)
{
    struct arena *arena = runner->arena;
    const struct manifest *manifest = &recipe->manifest;
    struct runner inside = *runner;
    const char *own = NULL;
    if (!activate(runner, folder, &inside.variables, &own, error))
        return false;
    const char *toolkit = manifest->cuda ? find_toolkit(&inside, recipe, own) : NULL;
    const char *compiler = find_compiler(&inside, recipe);
    bool has_nvcc = toolkit || !manifest->cuda || (runner->is_dry && brings_nvcc(recipe));
    environment build = inside.variables;
    bool fetches = !compiler || !has_nvcc;
    if (fetches) {
        if (!runner->is_dry && (!recipe->conda.program || !manifest->build_tools.count))
            return fail(error, "the environment has no nvcc to build with. " HOW_TO_GET_CONDA);
        runner_say(runner, "fetching nvcc and gcc for the build");
        struct conda_job job = {runner, supplies_conda(recipe), spare_folder, manifest->build_tools, &recipe->target};
        if (!conda_create(&job, error) || !activate(runner, spare_folder, &build, &toolkit, error))
            return false;
    } else {
        const char *name = text_replace(arena, path_name(compiler), "g++", "gcc");
        const char *c_compiler = path_join(arena, path_folder(arena, compiler), text_replace(arena, name, "c++", "cc"));
        build = environment_with(arena, build, "CXX", compiler);
        build = environment_with(arena, build, "CC", file_is_program(c_compiler) ? c_compiler : compiler);
    }
    if (toolkit) {
        build = environment_with(arena, build, "CUDA_HOME", toolkit);
        build = environment_with_first(arena, build, "PATH", path_join(arena, toolkit, "bin"));
    }
    build = environment_with_first(arena, build, "PATH", path_join(arena, folder, "bin"));
    EACH (setting, manifest->build_variables)
        build = environment_with(arena, build, text_slice(arena, *setting, strcspn(*setting, "=")),
                                 text_after(*setting, "="));
    if (!text_or(environment_get(build, "MAX_JOBS"), NULL))
        build = environment_with(arena, build, "MAX_JOBS", text_format(arena, "%d", job_count(runner)));
    const char *nvcc = fetches && manifest->cuda ? text_format(arena, " and nvcc %s", manifest->cuda)
                       : toolkit                 ? text_format(arena, " and the nvcc in %s", toolkit)
                       : manifest->cuda          ? " and the environment's nvcc"
                                                 : "";
    const char *architectures = manifest->cuda ? environment_get(build, "TORCH_CUDA_ARCH_LIST") : NULL;
    recipe->build = text_format(
        arena, "%s%s, %s at a time%s%s",
        fetches ? text_format(arena, "conda-forge's g++ %s", text_or(manifest->build_gcc, "of any version")) : compiler,
        nvcc, environment_get(build, "MAX_JOBS"), architectures ? ", for " : "", text_or(architectures, ""));
    runner_say(runner, "building with %s", recipe->build);
    *variables = environment_changes(arena, runner->variables, build);
    return true;
}
