/* Makes an environment with nothing of pip's in it yet, or a copy of the one that is added to. */
#include "provision/install/base.h"

#include "provision/install/supplies.h"
#include "provision/store/generation.h"
#include "provision/store/store.h"
#include "provision/store/tree.h"

#define LARGEST_SCRIPT (1 << 20)

static bool has_specification(const struct recipe *recipe, const char *pattern)
{
    EACH (specification, recipe->conda_specifications)
        if (text_matches(*specification, pattern))
            return true;
    return false;
}

static bool make_conda_prefix(struct runner *runner, struct recipe *recipe, const char *prefix, struct error *error)
{
    struct arena *arena = runner->arena;
    const struct order *order = recipe->order;
    struct conda_job job = {runner,          supplies_conda(recipe), prefix,         {0},
                            &recipe->target, recipe->solution,       order->transfer};
    job.bundle = order->bundle ? path_join(arena, order->bundle, "conda") : NULL;
    if (recipe->python_source == PYTHON_FROM_CONDA && !has_specification(recipe, "python=*"))
        job.specifications = WORDS(arena, text_format(arena, "python=%s", version_text(arena, recipe->python)), "pip");
    strings_append(arena, &job.specifications, recipe->conda_specifications);
    recipe->manifest.conda_packages.count = recipe->manifest.conda_packages.capacity = 0;
    recipe->manifest.conda_packages.items = NULL;
    runner_say(runner, "installing from conda-forge");
    return (runner->is_dry || tree_make_folder(arena, path_folder(arena, prefix), error)) &&
           conda_create(&job, error) && (runner->is_dry || conda_list(arena, prefix, &recipe->manifest, error));
}

/* uv's Pythons come from GitHub, which many a site cannot reach. */
static bool fetch_python_by_uv(struct runner *runner, struct recipe *recipe, struct error *error)
{
    struct arena *arena = runner->arena;
    const char *version = version_text(arena, recipe->python), *uv = recipe->uv.program;
    struct step step = {.words = WORDS(arena, uv, "python", "install", version)};
    PUSH(arena, step.variables, {"UV_PYTHON_INSTALL_BIN", "0"}); /* nothing goes on the user's PATH */
    runner_say(runner, "fetching Python %s", version);
    if (runner_run(runner, &step, error)) {
        if (runner->is_dry)
            return true;
        const char *path =
            runner_ask(runner, WORDS(arena, uv, "python", "find", "--system", "--no-project", version), error);
        return path && (recipe->interpreter = interpreter_ask(runner, text_trim(arena, path), error));
    }
    if (runner_interruption())
        return false;
    if (!recipe->conda.program || recipe->order->installer)
        return fail(error, "uv could not fetch Python %s; name one that is here with --python", version);
    recipe->python_source = PYTHON_FROM_CONDA;
    return true;
}

static bool make_venv(struct runner *runner, const struct recipe *recipe, const char *folder, struct error *error)
{
    struct arena *arena = runner->arena;
    const struct interpreter *interpreter = recipe->interpreter;
    const char *python = interpreter ? interpreter->path : version_text(arena, recipe->python);
    if (recipe->glibc.folder) {
        const char *wrapped = path_join(arena, folder, SITE_PYTHON_FOLDER);
        python = runner->is_dry ? path_join(arena, wrapped, "bin/python")
                                : site_glibc_python(arena, &recipe->glibc, python, wrapped, error);
        if (!python)
            return false;
    }
    struct step step = {0};
    if (supplies_use_uv(recipe))
        step.words =
            WORDS(arena, recipe->uv.program, "venv", "--quiet", "--no-project", "--allow-existing", "--python", python);
    else
        step.words = WORDS(arena, python, "-E", "-m", "venv",
                           interpreter && !interpreter->has_ensurepip ? "--without-pip" : NULL);
    strings_append(arena, &step.words,
                   WORDS(arena, "--prompt", store_plain_name(arena, recipe->order->name), folder,
                         recipe->order->has_system_site_packages ? "--system-site-packages" : NULL));
    PUSH(arena, step.variables, {"UV_VENV_SEED", NULL});
    PUSH(arena, step.variables, {"UV_VENV_CLEAR", NULL});
    return runner_run(runner, &step, error) ||
           (supplies_use_uv(recipe) && supplies_uv_is_old(arena, &step) && fail(error, UV_IS_OLD));
}

/* Scripts and links name the generation that they were made in. A rewritten file is a new one, so the old stays. */
static bool retarget(struct arena *arena, const char *path, const char *old, const char *replacement,
                     struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (S_ISLNK(status.st_mode)) {
        const char *target = file_link_target(arena, path);
        return !text_has(target, old) ||
               tree_set_link(arena, path, text_replace(arena, target, old, replacement), error);
    }
    strings names = S_ISDIR(status.st_mode) ? folder_list(arena, path) : (strings){0};
    EACH (name, names) {
        struct arena scratch = {0}; /* a toolkit or a package's data can have gigabytes of small files */
        bool is_done = retarget(&scratch, path_join(&scratch, path, *name), old, replacement, error);
        arena_free(&scratch);
        if (!is_done)
            return false;
    }
    size_t length;
    const char *text =
        S_ISREG(status.st_mode) && status.st_size < LARGEST_SCRIPT ? file_read(arena, path, &length) : NULL;
    return !text_has(text, old) || strlen(text) != length ||
           tree_write_file(path, text_replace(arena, text, old, replacement), status.st_mode & 0777, error);
}

/* By hard links, which is safe since pip and uv replace a file and never write into one. */
static bool clone_venv(struct runner *runner, const char *from, const char *folder, struct error *error)
{
    static const char *const parts[] = {"bin", "pyvenv.cfg", "etc", "share", SITE_PYTHON_FOLDER, SITE_TOOLKIT_FOLDER};
    struct arena *arena = runner->arena;
    if (runner->is_dry)
        return true;
    if (!tree_make_folder(arena, folder, error))
        return false;
    /* The user's own files are moved, once the copy is in use. */
    strings names = folder_list(arena, from), users = generation_users_entries(arena, from);
    EACH (name, names)
        if (!strings_have(users, *name) && !text_is(*name, MANIFEST_FILE) &&
            !tree_clone(path_join(arena, from, *name), path_join(arena, folder, *name), error))
            return false;
    /* Only the end of the path differs, and that needs no quoting in any shell's script. */
    const char *old = text_format(arena, ".berth/%s", path_name(from));
    const char *replacement = text_format(arena, ".berth/%s", path_name(folder));
    for (size_t i = 0; i < COUNT(parts); i++)
        if (!retarget(arena, path_join(arena, folder, parts[i]), old, replacement, error))
            return false;
    return true;
}

static bool lay_site_files(struct runner *runner, const struct recipe *recipe, const char *folder, struct error *error)
{
    struct arena *arena = runner->arena;
    const char *toolkit = path_join(arena, folder, SITE_TOOLKIT_FOLDER);
    if (runner->is_dry)
        return true;
    if (recipe->toolkit.root && !site_toolkit_link(arena, &recipe->toolkit, toolkit, error))
        return false;
    if (!recipe->cudnn.archive)
        return true;
    runner_say(runner, "unpacking %s", recipe->cudnn.archive);
    return site_cudnn_lay(arena, &recipe->cudnn, toolkit, error);
}

bool base_make(struct runner *runner, struct recipe *recipe, const char *folder, struct error *error)
{
    struct arena *arena = runner->arena;
    if (recipe->clones_base)
        return clone_venv(runner, recipe->order->base, folder, error);
    if (recipe->python_source == PYTHON_FROM_UV && !fetch_python_by_uv(runner, recipe, error))
        return false;
    if (recipe->python_source == PYTHON_FROM_CONDA)
        return make_conda_prefix(runner, recipe, folder, error) &&
               (runner->is_dry || !recipe->glibc.folder || site_glibc_adopt(arena, &recipe->glibc, folder, error)) &&
               lay_site_files(runner, recipe, folder, error);
    return (runner->is_dry || tree_make_folder(arena, folder, error)) &&
           (!recipe->conda_specifications.count ||
            make_conda_prefix(runner, recipe, path_join(arena, folder, SITE_TOOLKIT_FOLDER), error)) &&
           make_venv(runner, recipe, folder, error) && lay_site_files(runner, recipe, folder, error);
}
