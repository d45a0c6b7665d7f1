/* Looks only in places that it can name: a cluster's module tree may hold thousands of folders on a slow file system.
 */
#include "inspect/machine/toolkits.h"

#include "base/file.h"

#include <stdlib.h>

#define HEADER_START 32768
#define MODULE_NAMES "cuda cuda[-_.0-9]* cudatoolkit* cudacore* cudnn* nvhpc* nvidia-cuda* nvidia-hpc*"
/* The folders into which sites sort their modules, as in system/CUDA/12.1. */
#define MODULE_GROUPS "apps compiler compilers core dev devel gpu lang lib libraries libs numlib nvidia system tools"
#define MODULE_DEPTH 3

const char *toolkit_header(struct arena *arena, const char *root, const char *name)
{
    strings targets = folder_list(arena, path_join(arena, root, "targets"));
    EACH (target, targets) {
        const char *path = text_format(arena, "%s/targets/%s/include/%s", root, *target, name);
        if (file_exists(path))
            return file_read_start(arena, path, HEADER_START, NULL);
    }
    return file_read_start(arena, text_format(arena, "%s/include/%s", root, name), HEADER_START, NULL);
}

/* The number after `#define NAME`, or -1. */
static int defined_number(struct arena *arena, const char *header, const char *name)
{
    const char *value = text_after(header, text_format(arena, "#define %s ", name));
    struct version number = version_parse(value ? value + strspn(value, " ") : NULL);
    return number.count ? number.part[0] : -1;
}

struct version toolkit_cuda(struct arena *arena, const char *root)
{
    int number = defined_number(arena, toolkit_header(arena, root, "cuda.h"), "CUDA_VERSION");
    if (number > 0)
        return VERSION(number / 1000, number % 1000 / 10);
    const char *listed =
        text_after(text_after(file_read(arena, path_join(arena, root, "version.json"), NULL), "\"version\""), "\"");
    struct version version = version_parse(
        text_or(listed, text_after(file_read(arena, path_join(arena, root, "version.txt"), NULL), "Version ")));
    version = version.count ? version : version_parse(text_after(path_name(root), "cuda-"));
    return version.count ? VERSION(version.part[0], version.part[1]) : version;
}

struct version toolkit_cudnn(struct arena *arena, const char *root)
{
    const char *header = toolkit_header(arena, root, "cudnn_version.h");
    header = header ? header : toolkit_header(arena, root, "cudnn.h");
    struct version version = {{defined_number(arena, header, "CUDNN_MAJOR"),
                               defined_number(arena, header, "CUDNN_MINOR"),
                               defined_number(arena, header, "CUDNN_PATCHLEVEL")},
                              3};
    return version.part[0] < 0 || version.part[1] < 0 || version.part[2] < 0 ? (struct version){0} : version;
}

static void add_toolkit(struct arena *arena, toolkit_list *found, const char *folder, const char *via)
{
    const char *root = text_or(folder, NULL) ? file_real_path(arena, folder) : NULL;
    if (!root)
        return;
    EACH (known, *found)
        if (text_is(known->root, root))
            return;
    bool has_nvcc = file_is_program(path_join(arena, root, "bin/nvcc"));
    /* Removing a toolkit's packages leaves its folder behind. */
    if (has_nvcc || toolkit_header(arena, root, "cuda_runtime.h"))
        PUSH(arena, *found, {root, via, toolkit_cuda(arena, root), toolkit_cudnn(arena, root), has_nvcc});
}

static void add_toolkits_under(struct arena *arena, toolkit_list *found, const char *folder, const char *pattern)
{
    size_t length = strcspn(pattern, "/");
    const char *first = text_slice(arena, pattern, length);
    strings names = folder_list(arena, folder);
    EACH (name, names) {
        if (!text_matches(*name, first))
            continue;
        if (pattern[length])
            add_toolkits_under(arena, found, path_join(arena, folder, *name), pattern + length + 1);
        else
            add_toolkit(arena, found, path_join(arena, folder, *name), NULL);
    }
}

toolkit_list toolkits_find(struct arena *arena, environment variables)
{
    static const char *const homes[] = {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"};
    static const struct {
        const char *folder, *pattern;
    } places[] = {
        {"/usr/local", "cuda*"},
        {"/opt", "cuda*"},
        {"/opt/nvidia/hpc_sdk", "Linux_*/*/cuda/[0-9]*"},
    };
    toolkit_list found = {0};
    for (size_t i = 0; i < COUNT(homes); i++)
        add_toolkit(arena, &found, environment_get(variables, homes[i]), homes[i]);
    const char *nvcc = file_find_program(arena, "nvcc", environment_get(variables, "PATH"));
    if (nvcc)
        add_toolkit(arena, &found, path_folder(arena, path_folder(arena, text_or(file_real_path(arena, nvcc), nvcc))),
                    "PATH");
    for (size_t i = 0; i < COUNT(places); i++)
        add_toolkits_under(arena, &found, places[i].folder, places[i].pattern);
    return found;
}

struct module_search {
    struct arena *arena;
    strings loaded;
    cuda_module_list found;
};

static void add_modules(struct module_search *search, const char *root, const char *name, int depth)
{
    struct arena *arena = search->arena;
    const char *path = path_join(arena, root, name);
    if (text_matches(path_name(name), ".* *~ default default.lua"))
        return;
    if (file_is_folder(path)) {
        strings inner = depth < MODULE_DEPTH ? folder_list(arena, path) : (strings){0};
        EACH (entry, inner)
            add_modules(search, root, path_join(arena, name, *entry), depth + 1);
        return;
    }
    bool is_lua = text_ends(name, ".lua");
    if (is_lua ? !file_is_regular(path) : !text_starts(file_read_start(arena, path, 16, NULL), "#%Module"))
        return;
    name = is_lua ? text_slice(arena, name, strlen(name) - strlen(".lua")) : name;
    EACH (known, search->found)
        if (text_is(known->name, name))
            return;
    PUSH(arena, search->found, {name, path, strings_have(search->loaded, name)});
}

static void search_group(struct module_search *search, const char *root, const char *group)
{
    struct arena *arena = search->arena;
    strings names = folder_list(arena, group ? path_join(arena, root, group) : root);
    EACH (name, names) {
        const char *lower = text_lower(arena, *name);
        if (text_matches(lower, MODULE_NAMES))
            add_modules(search, root, group ? path_join(arena, group, *name) : *name, 0);
        else if (!group && text_matches(lower, MODULE_GROUPS))
            search_group(search, root, *name);
    }
}

static int by_name_and_version(const void *left, const void *right)
{
    return strverscmp(((const struct cuda_module *)left)->name, ((const struct cuda_module *)right)->name);
}

cuda_module_list cuda_modules_find(struct arena *arena, environment variables)
{
    struct module_search search = {arena, text_words(arena, environment_get(variables, "LOADEDMODULES"), ":")};
    strings roots = text_words(arena, environment_get(variables, "MODULEPATH"), ":");
    EACH (root, roots)
        search_group(&search, *root, NULL);
    if (search.found.count)
        qsort(search.found.items, search.found.count, sizeof(struct cuda_module), by_name_and_version);
    return search.found;
}
