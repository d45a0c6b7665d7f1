/* A toolkit of links.
 *
 * nvcc takes its top folder from the path that it was started by, and a library's $ORIGIN is the folder of the link.
 * So bin, include and lib64 are real folders with a link to everything, and NVIDIA's other ways to those two, lib and
 * targets/, lead back to them. What is laid over them later is then found by every route.
 */
#include "base/file.h"
#include "base/platform.h"
#include "inspect/binary/store.h"
#include "inspect/machine/toolkits.h"
#include "provision/site/links.h"
#include "provision/site/site.h"

#if defined(__x86_64__)
#define TARGETS "x86_64-linux"
#else
#define TARGETS "sbsa-linux aarch64-linux"
#endif

/* The folders that hold one part, "include" or "lib": the first wins where two have a name. */
static strings folders_of(struct arena *arena, const char *root, const char *part)
{
    strings folders = {0}, targets = text_words(arena, TARGETS, " ");
    EACH (target, targets)
        PUSH(arena, folders, text_format(arena, "%s/targets/%s/%s", root, *target, part));
    /* Beside a lib64, an old toolkit's lib is for 32 bits. */
    part = text_is(part, "lib") && file_is_folder(path_join(arena, root, "lib64")) ? "lib64" : part;
    PUSH(arena, folders, path_join(arena, root, part));
    /* The HPC SDK keeps cuBLAS and the like of cuda/12.4 in math_libs/12.4. */
    PUSH(arena, folders,
         text_format(arena, "%s/math_libs/%s/%s", path_folder(arena, path_folder(arena, root)), path_name(root), part));
    return folders;
}

static const char *runtime_of(struct arena *arena, const char *root)
{
    strings folders = folders_of(arena, root, "lib");
    EACH (folder, folders) {
        strings names = folder_list(arena, *folder);
        EACH (name, names)
            if (text_starts(*name, "libcudart.so") && file_is_regular(path_join(arena, *folder, *name)))
                return path_join(arena, *folder, *name);
    }
    return NULL;
}

/* People name the bin folder, nvcc itself, or the folder that holds several toolkits. */
static const char *toolkit_near(struct arena *arena, const char *path)
{
    const char *above = path_folder(arena, path);
    for (int step = 0; step < 2; step++, above = path_folder(arena, above))
        if (runtime_of(arena, above))
            return above;
    strings names = folder_list(arena, path);
    for (size_t i = names.count; i--;)
        if (text_matches(names.items[i], "cuda* [0-9]*") && runtime_of(arena, path_join(arena, path, names.items[i])))
            return path_join(arena, path, names.items[i]);
    return NULL;
}

bool site_toolkit_read(struct arena *arena, const char *folder, struct site_toolkit *toolkit, struct error *error)
{
    /* /usr/local/cuda is a link, which the site will one day turn to another release. */
    const char *root = file_real_path(arena, folder);
    if (!root)
        return fail(error, "the toolkit %s: %m", folder);
    if (text_is(root, "/usr") || file_is_folder(path_join(arena, root, "conda-meta")))
        return fail(error, "%s holds much besides CUDA, and --toolkit takes a toolkit's own folder", folder);
    const char *runtime = runtime_of(arena, root), *near = runtime ? NULL : toolkit_near(arena, root);
    if (!runtime)
        return fail(error, "%s is not a CUDA toolkit for " PROCESSOR ": it has no lib64/libcudart.so%s", folder,
                    near ? text_format(arena, "; did you mean %s?", near) : "; `berth doctor` lists the toolkits");
    if (store_elf(&(struct store){.arena = arena}, runtime)->state == ELF_FOREIGN)
        return fail(error, "the toolkit %s is for another processor than " PROCESSOR, folder);
    *toolkit = (struct site_toolkit){root, toolkit_cuda(arena, root), toolkit_cudnn(arena, root)};
    if (!toolkit->cuda.count)
        return fail(error, "cannot tell which CUDA %s is: it has no include/cuda.h, version.json or version.txt",
                    folder);
    return true;
}

static bool link_part(struct arena *arena, strings sources, const char *folder, struct error *error)
{
    if (!links_folder(folder, error))
        return false;
    EACH (source, sources)
        if (!links_to_all(arena, *source, folder, "", error))
            return false;
    return true;
}

static bool link_targets(struct arena *arena, const char *root, const char *destination, struct error *error)
{
    const char *theirs = path_join(arena, root, "targets"), *ours = path_join(arena, destination, "targets");
    strings targets = text_words(arena, TARGETS, " ");
    if (!file_is_folder(theirs))
        return true;
    if (!links_folder(ours, error))
        return false;
    EACH (target, targets) {
        const char *source = path_join(arena, theirs, *target), *folder = path_join(arena, ours, *target);
        if (file_is_folder(source) &&
            !(links_folder(folder, error) && links_one("../../include", path_join(arena, folder, "include"), error) &&
              links_one("../../lib64", path_join(arena, folder, "lib"), error) &&
              links_to_all(arena, source, folder, "lib64", error) &&
              links_one("../../lib64", path_join(arena, folder, "lib64"), error)))
            return false;
    }
    return links_to_all(arena, theirs, ours, "", error);
}

bool site_toolkit_link(struct arena *arena, const struct site_toolkit *toolkit, const char *destination,
                       struct error *error)
{
    const char *root = toolkit->root;
    strings programs = {0};
    PUSH(arena, programs, path_join(arena, root, "bin"));
    return links_folder(destination, error) &&
           link_part(arena, programs, path_join(arena, destination, "bin"), error) &&
           link_part(arena, folders_of(arena, root, "include"), path_join(arena, destination, "include"), error) &&
           link_part(arena, folders_of(arena, root, "lib"), path_join(arena, destination, "lib64"), error) &&
           links_one("lib64", path_join(arena, destination, "lib"), error) &&
           link_targets(arena, root, destination, error) && links_to_all(arena, root, destination, "", error);
}
