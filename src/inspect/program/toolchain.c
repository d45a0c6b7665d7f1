/* Finds nvcc, gcc, ptxas, libdevice and Python.h, and reads their versions from the files around them. */
#include "base/file.h"
#include "inspect/loader/search.h"
#include "inspect/machine/machine.h"
#include "inspect/machine/toolkits.h"
#include "inspect/program/java.h"

#include <unistd.h>

struct search {
    const struct scene *scene;
    struct arena *arena;
    const struct target *target;
};

static const char *variable(const struct search *search, const char *name)
{
    return text_or(environment_get(search->scene->variables, name), NULL);
}

/* A repair may have put a program into its folder of links, which is then first on PATH. */
static const char *on_path(const struct search *search, const char *name)
{
    if (strchr(name, '/'))
        return file_is_program(name) ? name : NULL;
    EACH (link, search->scene->links)
        if (text_is(path_inside(link->name, "bin"), name))
            return link->target;
    return file_find_program(search->arena, name, variable(search, "PATH"));
}

static const char *root_of(const struct search *search, const char *program)
{
    return path_folder(search->arena,
                       path_folder(search->arena, text_or(file_real_path(search->arena, program), program)));
}

static struct tool cuda_tool(const struct search *search, const char *path)
{
    if (!path || !file_is_program(path))
        return (struct tool){0};
    return (struct tool){path, toolkit_cuda(search->arena, root_of(search, path))};
}

static struct tool gcc_tool(const struct search *search, const char *path)
{
    const char *real = file_real_path(search->arena, path);
    if (!real)
        return (struct tool){0};
    struct version version =
        version_parse(text_or(text_after(path_name(real), "gcc-"), text_after(path_name(real), "g++-")));
    strings installed = store_match(search->scene->store, root_of(search, real), "lib*/gcc/*/[0-9]*");
    if (!version.count && installed.count == 1 && text_matches(path_name(real), "*gcc *g++"))
        version = version_parse(path_name(installed.items[0]));
    return (struct tool){path, version};
}

static const char *host_compiler(const struct search *search)
{
    /* nvcc takes the last that it is given. */
    strings words = text_words(search->arena, variable(search, "NVCC_PREPEND_FLAGS"), " ");
    strings_append(search->arena, &words, search->target->arguments);
    strings_append(search->arena, &words, text_words(search->arena, variable(search, "NVCC_APPEND_FLAGS"), " "));
    for (size_t i = words.count; i--;)
        if (text_matches(words.items[i], "-ccbin* --compiler-bindir*"))
            return text_or(text_after(words.items[i], "="), i + 1 < words.count ? words.items[i + 1] : "gcc");
    return text_or(variable(search, "NVCC_CCBIN"), "gcc");
}

static void find_compilers(const struct search *search, struct toolchain *found)
{
    const struct target *target = search->target;
    const char *home = text_or(variable(search, "CUDA_HOME"), variable(search, "CUDA_PATH"));
    bool is_nvcc = target->path && text_is(path_name(target->path), "nvcc");
    found->path_nvcc = cuda_tool(search, is_nvcc ? target->path : on_path(search, "nvcc"));
    found->nvcc = cuda_tool(search, home && !is_nvcc ? path_join(search->arena, home, "bin/nvcc") : NULL);
    found->nvcc = found->nvcc.path ? found->nvcc : found->path_nvcc;
    found->has_c_compiler = variable(search, "CC") || on_path(search, "gcc") || on_path(search, "clang");
    if (!found->nvcc.path)
        return;
    found->gcc = gcc_tool(search, on_path(search, host_compiler(search)));
    found->newest_gcc =
        version_parse(text_after(toolkit_header(search->arena, root_of(search, found->nvcc.path), "crt/host_config.h"),
                                 "#if __GNUC__ > "))
            .part[0];
    for (int major = found->newest_gcc < 99 ? found->newest_gcc : 0;
         major > 4 && !found->fitting_gcc && found->gcc.version.part[0] > found->newest_gcc; major--)
        found->fitting_gcc = on_path(search, text_format(search->arena, "g++-%d", major));
}

static const char *first_existing(const struct search *search, strings roots, const char *name)
{
    EACH (root, roots) {
        const char *path = scene_resolve(search->scene, path_join(search->arena, *root, name));
        if (file_is_regular(path))
            return path;
    }
    return NULL;
}

static void add_root(const struct search *search, strings *roots, const char *root)
{
    if (root)
        PUSH(search->arena, *roots, root);
}

static void find_xla_tools(const struct search *search, struct toolchain *found)
{
    struct arena *arena = search->arena;
    const struct python *python = search->target->python;
    const char *flag = text_after(variable(search, "XLA_FLAGS"), "--xla_gpu_cuda_data_dir=");
    strings roots = {0}, spares = {0};
    add_root(search, &roots, flag ? text_slice(arena, flag, strcspn(flag, " ")) : NULL);
    add_root(search, &roots, variable(search, "CUDA_ROOT"));
    add_root(search, &roots, variable(search, "CUDA_DIR"));
    EACH (site, python->sites)
        strings_append(arena, &roots, store_match(search->scene->store, *site, "nvidia/cu[d1]*"));
    strings_append(arena, &roots, text_words(arena, "/usr/local/cuda /opt/cuda", " "));
    found->xla_has_libdevice = first_existing(search, roots, "nvvm/libdevice/libdevice.10.bc");
    found->xla_ptxas = cuda_tool(search, text_or(first_existing(search, roots, "bin/ptxas"), on_path(search, "ptxas")));

    add_root(search, &spares, python->prefix);
    strings_append(arena, &spares, store_match(search->scene->store, python->prefix, "cuda")); /* of `berth env` */
    add_root(search, &spares, found->nvcc.path ? root_of(search, found->nvcc.path) : NULL);
    add_root(search, &spares, "/usr/lib/cuda");
    strings_append(arena, &spares, store_match(search->scene->store, "/usr/local", "cuda-*"));
    found->spare_libdevice = text_or(first_existing(search, spares, "nvvm/libdevice/libdevice.10.bc"),
                                     first_existing(search, spares, "lib/libdevice.10.bc"));
    found->spare_ptxas = first_existing(search, spares, "bin/ptxas");
}

static void find_temporary_folder(const struct search *search, struct toolchain *found)
{
    const struct java *java = search->target->java;
    const char *folder = java ? text_or(java->temporary_folder, "/tmp") : text_or(variable(search, "TMPDIR"), "/tmp");
    const char *set_for_java = java ? text_after(variable(search, "JAVA_TOOL_OPTIONS"), "-Djava.io.tmpdir=") : NULL;
    if (set_for_java && !java->temporary_folder)
        folder = text_slice(search->arena, set_for_java, strcspn(set_for_java, " "));
    if (!search->scene->machine->is_local || !file_on_noexec_mount(folder))
        return;
    found->noexec_temporary = folder;
    const char *others[] = {"/var/tmp",
                            environment_folder(search->arena, search->scene->variables, "XDG_CACHE_HOME", ".cache"),
                            variable(search, "XDG_RUNTIME_DIR"), "/dev/shm", variable(search, "HOME")};
    for (size_t i = 0; i < COUNT(others) && !found->spare_temporary; i++)
        if (others[i] && file_is_folder(others[i]) && access(others[i], W_OK) == 0 && !file_on_noexec_mount(others[i]))
            found->spare_temporary = others[i];
}

struct toolchain toolchain_of(const struct scene *scene, const struct target *target)
{
    struct search search = {scene, scene->arena, target};
    struct toolchain found = {0};
    const struct python *python = target->python;
    if (python || (target->path && text_is(path_name(target->path), "nvcc")))
        find_compilers(&search, &found);
    if (python && python->base_prefix) {
        const char *include = text_format(scene->arena, "%s/include/python%s%s/Python.h", python->base_prefix,
                                          version_text(scene->arena, python->version), python->abi_flags);
        found.missing_python_header = file_exists(include) ? NULL : include;
    }
    if (python && (python_package(python, "jax") || python_package(python, "tensorflow")))
        find_xla_tools(&search, &found);
    find_temporary_folder(&search, &found);
    return found;
}
