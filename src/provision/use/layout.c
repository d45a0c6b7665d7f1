/* From an environment's folder to its activation. It runs nothing. */
#include "provision/use/layout.h"

#include "base/file.h"
#include "base/platform.h"
#include "inspect/binary/store.h"
#include "provision/site/site.h"
#include "provision/store/manifest.h"
#include "provision/store/store.h"
#include "provision/use/activation.h"

strings layout_match(struct arena *arena, const char *prefix, const char *pattern)
{
    return store_match(&(struct store){.arena = arena}, prefix, pattern);
}

variable_list layout_conda_variables(struct arena *arena, const char *prefix)
{
    variable_list found = {0};
    strings files = layout_match(arena, prefix, "etc/conda/env_vars.d/*");
    PUSH(arena, files, path_join(arena, prefix, "conda-meta/state"));
    EACH (file, files) {
        struct error unused;
        json_t *document = json_read_file(arena, *file, &unused), *value;
        json_t *listed = text_ends(*file, "conda-meta/state") ? json_object_get(document, "env_vars") : document;
        const char *name;
        json_object_foreach(listed, name, value) if (json_is_string(value) &&
                                                     !text_is(json_string_value(value), "***unset***") &&
                                                     !strchr(name, '='))
            PUSH(arena, found, {text_copy(arena, name), text_copy(arena, json_string_value(value))});
        json_decref(document);
    }
    return found;
}

static void put_first(struct arena *arena, struct activation *activation, const char *name, const char *root,
                      const char *pattern)
{
    strings folders = layout_match(arena, root, pattern);
    if (folders.count)
        PUSH(arena, activation->firsts, {name, folders.items[0]});
}

static const char *find_cuda_home(struct arena *arena, const char *prefix)
{
    static const char *const compilers[] = {SITE_TOOLKIT_FOLDER "/bin/nvcc", "bin/nvcc",
                                            "lib/python3*/site-packages/nvidia/cu[1-9]*/bin/nvcc"};
    for (size_t i = 0; i < COUNT(compilers); i++) {
        strings found = layout_match(arena, prefix, compilers[i]);
        if (found.count)
            return path_folder(arena, path_folder(arena, found.items[0]));
    }
    return NULL;
}

/* For the host's compiler, the linker and the loader. */
static void add_cuda_folders(struct arena *arena, struct activation *activation, const char *root)
{
    bool is_top = text_is(root, activation->prefix), is_conda = file_is_folder(path_join(arena, root, "conda-meta"));
    strings targets =
        layout_match(arena, root, text_is(PROCESSOR, "x86_64") ? "targets/x86_64-linux" : "targets/*-linux");
    /* The environment's own lib would hide the system's libraries from every program. A conda prefix inside a venv
     * holds little but CUDA, and before CUDA 12 it has no targets. */
    if (is_top && !targets.count)
        return;
    const char *home = (is_top || is_conda) && targets.count ? targets.items[0] : root;
    const char *libraries = !is_conda && file_is_folder(path_join(arena, home, "lib64")) ? "lib64" : "lib";
    put_first(arena, activation, "CPATH", home, "include");
    put_first(arena, activation, "LIBRARY_PATH", home, text_format(arena, "%s/stubs", libraries));
    put_first(arena, activation, "LIBRARY_PATH", home, libraries);
    put_first(arena, activation, "LD_LIBRARY_PATH", home, libraries);
    if (is_conda && !is_top) /* where --cudnn unpacks */
        put_first(arena, activation, "LD_LIBRARY_PATH", root, "lib64");
}

static void add_cuda(struct arena *arena, struct activation *activation, const char *recorded_home)
{
    const char *prefix = activation->prefix, *own = path_join(arena, prefix, SITE_TOOLKIT_FOLDER);
    const char *home =
        recorded_home ? path_tidy(arena, path_join(arena, prefix, recorded_home)) : find_cuda_home(arena, prefix);
    if ((activation->cuda_home = home)) {
        PUSH(arena, activation->settings, {"CUDA_HOME", home});
        PUSH(arena, activation->settings, {"CUDA_PATH", home});
        add_cuda_folders(arena, activation, home);
        if (!text_is(home, prefix))
            put_first(arena, activation, "PATH", home, "bin");
    }
    if (!text_is(home, own)) /* it may hold cuDNN alone */
        add_cuda_folders(arena, activation, own);
}

static bool describe(struct arena *arena, const char *prefix, const struct manifest *manifest,
                     struct activation *activation, struct error *error)
{
    const char *python = path_join(arena, prefix, "bin/python"), *python3 = path_join(arena, prefix, "bin/python3");
    const char *name = text_or(manifest->name, path_name(prefix));
    *activation = (struct activation){
        .name = text_is(name, ".venv") ? text_or(path_name(path_folder(arena, prefix)), name) : name,
        .handle = prefix,
        .prefix = prefix,
        .python = file_is_program(python)    ? python
                  : file_is_program(python3) ? python3
                                             : NULL,
        .is_conda = file_is_folder(path_join(arena, prefix, "conda-meta")),
        .is_venv = file_exists(path_join(arena, prefix, "pyvenv.cfg")) ||
                   file_exists(path_join(arena, prefix, "bin/activate_this.py")),
        .is_made_by_berth = manifest->installer,
        .modules = manifest->modules,
    };
    if (strchr(prefix, ':'))
        return fail(error, "%s has a colon in it, so it cannot go on PATH", prefix);
    if (!activation->python && file_link_target(arena, python))
        return fail(error, "%s links to an interpreter that is gone: make the environment again", python);

    variable_list *settings = &activation->settings;
    PUSH(arena, *settings, {"PYTHONHOME", NULL});
    PUSH(arena, *settings, {ACTIVE_VARIABLE, prefix});
    PUSH(arena, *settings, {"VIRTUAL_ENV", activation->is_venv ? prefix : NULL});
    PUSH(arena, *settings, {"CONDA_PREFIX", activation->is_conda ? prefix : NULL});
    PUSH(arena, *settings, {"CONDA_DEFAULT_ENV", activation->is_conda ? prefix : NULL});
    PUSH(arena, *settings, {"CONDA_SHLVL", NULL}); /* or conda would take this for one of its own making */
    /* Unlike a venv, a conda prefix lets a torch in ~/.local hide the one that was chosen. */
    if (activation->is_conda && activation->is_made_by_berth && !manifest->has_system_site_packages)
        PUSH(arena, *settings, {"PYTHONNOUSERSITE", "1"});
    add_cuda(arena, activation, manifest->cuda_home);
    put_first(arena, activation, "PATH", prefix, "bin");

    variable_list own = layout_conda_variables(arena, prefix);
    EACH (variable, own)
        PUSH(arena, *settings, *variable);
    activation->scripts = layout_match(arena, prefix, "etc/conda/activate.d/*.sh");
    return true;
}

static bool read_any_manifest(struct arena *arena, const char *prefix, struct manifest *manifest, struct error *error)
{
    *manifest = (struct manifest){0};
    return !file_exists(path_join(arena, prefix, MANIFEST_FILE)) || manifest_read(arena, prefix, manifest, error);
}

bool activation_of_folder(struct arena *arena, const char *folder, strings modules, struct activation *activation,
                          struct error *error)
{
    struct manifest manifest;
    if (!read_any_manifest(arena, folder, &manifest, error))
        return false;
    manifest.modules = modules;
    return describe(arena, path_tidy(arena, path_absolute(arena, folder)), &manifest, activation, error);
}

static bool is_environment(struct arena *arena, const char *folder)
{
    static const char *const signs[] = {"pyvenv.cfg", "conda-meta", MANIFEST_FILE, "bin/activate_this.py"};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (file_exists(path_join(arena, folder, signs[i])))
            return true;
    return false;
}

/* A name of berth's comes before a folder of that name here. */
static const char *locate(struct arena *arena, environment variables, const char *word, bool *is_name,
                          struct error *error)
{
    struct place place;
    *is_name = !strchr(word, '/') && store_find(arena, variables, word, &place, error);
    if (*is_name)
        return place.link;
    const char *given = path_absolute(arena, word), *folder = path_tidy(arena, given);
    folder = file_is_same(folder, given) ? folder : text_or(file_real_path(arena, given), given);
    if (*word && is_environment(arena, folder))
        return folder;
    if (*word && is_environment(arena, path_join(arena, folder, ".venv")))
        return path_join(arena, folder, ".venv");
    if (strchr(word, '/'))
        fail(error, "%s %s", word,
             file_exists(folder)
                 ? "is not the folder of a venv or a conda environment: it has no pyvenv.cfg or conda-meta"
                 : "does not exist");
    return NULL;
}

static bool find(struct arena *arena, environment variables, const char *word, bool is_lasting,
                 struct activation *activation, struct error *error)
{
    struct manifest manifest;
    bool is_name;
    const char *folder = locate(arena, variables, word, &is_name, error);
    if (!folder || !read_any_manifest(arena, folder, &manifest, error))
        return false;
    const char *prefix = manifest.installer && !is_lasting ? text_or(file_real_path(arena, folder), folder) : folder;
    if (!describe(arena, prefix, &manifest, activation, error))
        return false;
    activation->handle = is_name ? word : folder;
    activation->name = is_name ? word : activation->name;
    return true;
}

bool activation_find(struct arena *arena, environment variables, const char *word, struct activation *activation,
                     struct error *error)
{
    return find(arena, variables, word, false, activation, error);
}

bool activation_find_lasting(struct arena *arena, environment variables, const char *word,
                             struct activation *activation, struct error *error)
{
    return find(arena, variables, word, true, activation, error);
}

bool activation_find_python(struct arena *arena, environment variables, const char *word, struct activation *activation,
                            struct error *error)
{
    if (activation_find(arena, variables, word, activation, error))
        return activation->python || fail(error, "the environment %s has no Python", word);
    const char *python = strchr(word, '/') ? word
                         : text_matches(word, "python* pypy*")
                             ? file_find_program(arena, word, environment_get(variables, "PATH"))
                             : NULL;
    if (python && file_is_folder(python))
        python = path_join(arena, python, "bin/python3");
    if (!python || !file_is_program(python))
        return false;
    python = path_absolute(arena, python);
    const char *prefix = path_folder(arena, path_folder(arena, python));
    *activation = (struct activation){.name = word, .python = python};
    if (!is_environment(arena, prefix))
        return true;
    if (!activation_find(arena, variables, prefix, activation, error))
        return false;
    activation->python =
        text_format(arena, "%s/%s/%s", activation->prefix, path_name(path_folder(arena, python)), path_name(python));
    return true;
}
