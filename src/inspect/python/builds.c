/* Reads what each framework was built for, from its installed files. Those beat the tables. */
#include "compat/builds.h"

#include "base/file.h"
#include "compat/libraries.h"
#include "inspect/python/frameworks.h"

static const char *file_of(const struct scene *scene, const struct package *package, const char *path)
{
    return store_text(scene->store, path_join(scene->arena, package->site, path));
}

/* The quoted value after `key` on its line, whatever stands between them; NULL for None. */
static const char *quoted_after(struct arena *arena, const char *text, const char *key)
{
    const char *rest = text_after(text, key), *quote = rest ? rest + strcspn(rest, "'\"\n)") : NULL;
    return quote && (*quote == '\'' || *quote == '"') ? text_slice(arena, quote + 1, strcspn(quote + 1, "'\"\n"))
                                                      : NULL;
}

static bool has_file(const struct package *package, const char *pattern)
{
    EACH (file, package->files)
        if (text_matches(path_name(*file), pattern))
            return true;
    return false;
}

/* Wheels name the CUDA and the least cuDNN that they want among their requirements. */
static void read_requirements(const struct scene *scene, const struct distribution *distribution,
                              struct package *package)
{
    strings requirements = distribution_requirements(scene, distribution);
    EACH (requirement, requirements) {
        const char *line = text_slice(scene->arena, *requirement, strcspn(*requirement, ";"));
        const char *least = text_or(text_after(line, ">="), text_or(text_after(line, "=="), text_after(line, "~=")));
        int major = text_starts(line, "nvidia") ? version_parse(text_after(line, "-cu1")).part[0] + 10 : 0;
        if (!package->cuda.count && text_has(line, "-cu1") && major)
            package->cuda = (struct version){{major}, 1};
        if (text_starts(line, "nvidia-cudnn") && least && !package->cudnn.count &&
            (!package->cuda.count || major == package->cuda.part[0]))
            package->cudnn = version_parse(least + strspn(least, " "));
    }
}

/* conda's own record of the package, which `pattern` names, has its least cuDNN. */
static void read_conda_record(const struct scene *scene, const struct python *python, const char *pattern,
                              struct package *package)
{
    strings records = python->is_conda
                          ? store_match(scene->store, path_join(scene->arena, python->prefix, "conda-meta"), pattern)
                          : (strings){0};
    EACH (record, records) {
        /* The requirements come before the list of files, which runs to megabytes. */
        const char *text = file_read_start(scene->arena, *record, 16384, NULL);
        package->from_conda = true;
        package->cudnn = version_parse(text_or(text_after(text, "\"libcudnn >="), text_after(text, "\"cudnn >=")));
    }
}

static void read_torch(const struct scene *scene, const struct python *python, struct package *package)
{
    const char *file = file_of(scene, package, "torch/version.py"),
               *text = text_format(scene->arena, "\n%s", text_or(file, ""));
    package->version = text_or(quoted_after(scene->arena, text, "\n__version__"), package->version);
    package->cuda = version_parse(quoted_after(scene->arena, text, "\ncuda"));
    bool has_library =
        store_size(scene->store, path_join(scene->arena, package->site, "torch/lib/libtorch_cuda.so")) >= 0;
    package->is_cpu_only = file && !package->cuda.count && !has_library;
    package->build_evidence = text_format(scene->arena, "%s/torch/version.py gives CUDA as %s", package->site,
                                          package->cuda.count ? version_text(scene->arena, package->cuda) : "None");
    read_conda_record(scene, python, "pytorch-[0-9]*.json", package);
    if (package->cuda.count)
        read_requirements(scene, package->distribution, package);
}

static struct version least_cudnn(const struct build *build)
{
    struct version least = build ? build->cudnn.span.low.release : (struct version){0};
    return least.count > 2 ? VERSION(least.part[0], least.part[1]) : least;
}

static void read_tensorflow(const struct scene *scene, const struct python *python, struct package *package)
{
    struct arena *arena = scene->arena;
    const char *info = text_or(file_of(scene, package, "tensorflow/python/platform/build_info.py"),
                               file_of(scene, package, "tensorflow_core/python/platform/build_info.py"));
    read_conda_record(scene, python, "tensorflow-base-*.json", package);
    const char *is_cuda = text_after(info, "is_cuda_build");
    package->is_cpu_only = is_cuda && is_cuda[strcspn(is_cuda, "TF")] == 'F';
    package->build_evidence = text_format(arena, "tensorflow/python/platform/build_info.py has is_cuda_build %s",
                                          package->is_cpu_only ? "False" : "True");
    if (package->is_cpu_only)
        return;
    info = text_replace(arena, text_or(info, ""), "\"", "'");
    package->cuda = version_parse(quoted_after(arena, info, "cuda_version'"));
    read_requirements(scene, package->distribution, package);
    const struct build *release = nearest_build(arena, "tensorflow", version_parse(package->version), 0);
    struct version major = version_parse(quoted_after(arena, info, "cudnn_version'")), tested = least_cudnn(release);
    if (!package->cuda.count && release)
        package->cuda = release->cudas.items[0].low.release;
    package->cudnn_is_guess = !package->cudnn.count;
    if (package->cudnn_is_guess)
        package->cudnn = major.count && major.part[0] != tested.part[0] ? major : tested;
}

static void read_jax(const struct scene *scene, const struct python *python, struct package *package)
{
    read_conda_record(scene, python, "jaxlib-*.json", package);
    EACH (entry, python->distributions) {
        const struct distribution *distribution = *entry;
        const char *tag = text_is(distribution->name, "jaxlib") ? text_after(distribution->version, "+cuda") : NULL;
        if (text_matches(distribution->name, "jax_cuda*_plugin")) {
            package->cuda = version_parse(distribution->name + strlen("jax_cuda"));
            read_requirements(scene, distribution, package);
        } else if (tag) { /* 0.4.13+cuda11.cudnn86 */
            int cudnn = version_parse(text_after(tag, "cudnn")).part[0];
            package->cuda = (struct version){{version_parse(tag).part[0]}, 1};
            package->cudnn = cudnn ? VERSION(cudnn / 10, cudnn % 10) : package->cudnn;
        }
    }
    strings plugins = package_paths(scene, package, "jax_plugins/xla_cuda*");
    if (!package->cuda.count && plugins.count)
        package->cuda = version_parse(path_name(plugins.items[plugins.count - 1]) + strlen("xla_cuda"));
    package->is_cpu_only = !package->cuda.count &&
                           !has_file(package, "xla_cuda_plugin.so _cublas.so _cusolver.so cuda_plugin_extension.so");
    package->build_evidence =
        package->is_cpu_only ? "no CUDA plugin of JAX is installed" : "the name of its CUDA plugin gives the version";
    if (package->is_cpu_only)
        return;
    package->cudnn_is_guess = !package->cudnn.count;
    if (package->cudnn_is_guess)
        package->cudnn =
            least_cudnn(nearest_build(scene->arena, "jax", version_parse(package->version), package->cuda.part[0]));
}

static void read_cupy(const struct scene *scene, const struct python *python, struct package *package)
{
    (void)python;
    package->cuda =
        version_parse(quoted_after(scene->arena, file_of(scene, package, "cupy/.data/_wheel.json"), "\"cuda\""));
    const char *suffix = package->distribution ? text_after(package->distribution->name, "cupy_cuda") : NULL;
    int number = version_parse(suffix).part[0]; /* cupy-cuda12x, or cupy-cuda102 */
    if (!package->cuda.count && number)
        package->cuda = text_ends(suffix, "x") ? (struct version){{number}, 1} : VERSION(number / 10, number % 10);
    package->build_evidence = "its wheel's name gives the CUDA version";
}

static void read_onnxruntime(const struct scene *scene, const struct python *python, struct package *package)
{
    (void)python;
    const char *provider = path_join(scene->arena, package->site, "onnxruntime/capi/libonnxruntime_providers_cuda.so");
    package->is_cpu_only = store_size(scene->store, provider) < 0 &&
                           !(package->distribution && text_ends(package->distribution->name, "_gpu"));
    package->build_evidence = text_format(scene->arena, "%s %s", provider,
                                          package->is_cpu_only ? "does not exist" : "names its CUDA libraries");
    EACH (needed, store_elf(scene->store, provider)->needed)
        if (text_starts(*needed, "libcudart"))
            package->cuda = library_cuda(scene->arena, *needed);
    if (!package->is_cpu_only)
        read_requirements(scene, package->distribution, package);
}

static void read_bitsandbytes(const struct scene *scene, const struct python *python, struct package *package)
{
    (void)python;
    EACH (file, package->files) {
        const char *variant = text_after(path_name(*file), "libbitsandbytes_cuda");
        if (variant && !text_has(variant, "_"))
            PUSH(scene->arena, package->cuda_variants, text_slice(scene->arena, variant, strcspn(variant, ".")));
    }
}

/* CTranslate2 opens the cuBLAS of the CUDA that it was built for: 11 before release 4, and 12 from then. */
static void read_ctranslate2(const struct scene *scene, const struct python *python, struct package *package)
{
    (void)scene;
    (void)python;
    if (package->version && has_file(package, "libctranslate2*"))
        package->cuda = (struct version){{version_parse(package->version).part[0] < 4 ? 11 : 12}, 1};
    package->build_evidence = "its release gives the CUDA version";
}

static const struct framework frameworks[] = {
    {"torch", "torch functorch", NULL, read_torch},
    {"tensorflow", "tensorflow tensorflow_core", NULL, read_tensorflow},
    {"jax", "jax jaxlib jax_plugins jax_cuda*_plugin", NULL, read_jax},
    {"cupy", "cupy cupyx cupy_backends", NULL, read_cupy},
    {"onnxruntime", "onnxruntime", NULL, read_onnxruntime},
    {"numba", "numba numba_cuda", NULL, NULL},
    {"triton", "triton", NULL, NULL},
    {"bitsandbytes", "bitsandbytes", "torch", read_bitsandbytes},
    {"ctranslate2", "ctranslate2", NULL, read_ctranslate2},
};

const struct framework *framework_of(const char *top)
{
    for (size_t i = 0; i < COUNT(frameworks); i++)
        if (text_matches(top, frameworks[i].tops))
            return &frameworks[i];
    return NULL;
}
