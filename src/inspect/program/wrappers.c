/* Sees through wrappers without running them. */
#include "inspect/program/wrappers.h"

#include "base/file.h"
#include "base/json.h"
#include "inspect/program/startup.h"

struct wrapping {
    const struct scene *scene;
    struct arena *arena;
    struct target *target;
    environment variables;
    const char *path;
    strings words;
    variable_list options; /* that came before the command */
};

static void change(struct wrapping *wrapping, const char *name, const char *value, bool expands)
{
    PUSH(wrapping->arena, wrapping->target->changes, {name, value, expands});
}

/* Reads the options from words[at] on, and returns the place after them. `with_value` lists those that take one. */
static size_t read_options(struct wrapping *wrapping, size_t at, const char *with_value)
{
    for (; at < wrapping->words.count && wrapping->words.items[at][0] == '-'; at++) {
        const char *word = wrapping->words.items[at], *value = text_after(word, "=");
        if (text_is(word, "--"))
            return at + 1;
        const char *letter = text_slice(wrapping->arena, word, strnlen(word, 2));
        const char *name = text_slice(wrapping->arena, word, strcspn(word, "="));
        if (strlen(name) > 2 && text_matches(letter, with_value)) { /* -nNAME */
            name = letter;
            value = word + 2;
        } else if (!value && text_matches(word, with_value) && at + 1 < wrapping->words.count) {
            value = wrapping->words.items[++at];
        }
        PUSH(wrapping->arena, wrapping->options, {name, value ? value : ""});
    }
    return at;
}

static const char *option(const struct wrapping *wrapping, const char *names)
{
    EACH (given, wrapping->options)
        if (text_matches(given->name, names))
            return given->value;
    return NULL;
}

static strings unwrap_env(struct wrapping *wrapping)
{
    size_t at = read_options(wrapping, 1, "-u --unset -C --chdir -S --split-string -a --argv0");
    if (option(wrapping, "-C --chdir -S --split-string")) {
        PUSH(wrapping->arena, wrapping->target->unchecked, "the command that env starts with these options");
        return (strings){0};
    }
    if (option(wrapping, "-i - --ignore-environment"))
        change(wrapping, NULL, NULL, false);
    EACH (given, wrapping->options)
        if (text_matches(given->name, "-u --unset"))
            change(wrapping, given->value, NULL, false);
    strings words = wrapping->words;
    for (; at < words.count && strchr(words.items[at], '='); at++)
        change(wrapping, text_slice(wrapping->arena, words.items[at], strcspn(words.items[at], "=")),
               text_after(words.items[at], "="), false);
    return strings_from(words, at);
}

static void enter_environment(struct wrapping *wrapping, const char *variable, const char *prefix)
{
    change(wrapping, "PATH", text_format(wrapping->arena, "%s/bin:${PATH}", prefix), true);
    change(wrapping, variable, prefix, false);
    wrapping->target->prefix = prefix;
}

static const char *nearest_above(struct arena *arena, const char *folder, const char *name)
{
    for (folder = path_tidy(arena, path_absolute(arena, folder));; folder = path_folder(arena, folder)) {
        if (file_exists(path_join(arena, folder, name)))
            return folder;
        if (text_is(folder, "/") || text_is(folder, "."))
            return NULL;
    }
}

static strings unwrap_uv(struct wrapping *wrapping)
{
    static const char *const with_value =
        "--project --directory --python -p --with* -w --extra --group --only-group --no-group "
        "--package --index* --default-index --extra-index-url --env-file --cache-dir --config-file";
    struct arena *arena = wrapping->arena;
    size_t at = read_options(wrapping, 1, with_value);
    if (at >= wrapping->words.count || !text_is(wrapping->words.items[at], "run"))
        return (strings){0};
    strings rest = strings_from(wrapping->words, read_options(wrapping, at + 1, with_value)), command = {0};
    const char *start = text_or(option(wrapping, "--project"), text_or(option(wrapping, "--directory"), "."));
    const char *project = option(wrapping, "--no-project") ? NULL : nearest_above(arena, start, "pyproject.toml");
    const char *active = environment_get(wrapping->variables, "VIRTUAL_ENV"),
               *beside = nearest_above(arena, start, ".venv");
    const char *prefix =
        active && (!project || option(wrapping, "--active")) ? active
        : project                                            ? path_join(arena, project,
                                                                         text_or(environment_get(wrapping->variables, "UV_PROJECT_ENVIRONMENT"), ".venv"))
        : beside                                             ? path_join(arena, beside, ".venv")
                                                             : NULL;
    if (!rest.count || option(wrapping, "--isolated") ||
        (prefix && !file_exists(path_join(arena, prefix, "bin/python")))) {
        PUSH(arena, wrapping->target->unchecked, "the environment that `uv run` has yet to make");
        return (strings){0};
    }
    if (prefix)
        enter_environment(wrapping, "VIRTUAL_ENV", prefix);
    if (option(wrapping, "--with* -w"))
        PUSH(arena, wrapping->target->unchecked, "the packages that `uv run --with` adds");
    if (option(wrapping, "-m --module -s --script") || text_ends(rest.items[0], ".py"))
        PUSH(arena, command, prefix ? "python" : "python3");
    if (option(wrapping, "-m --module"))
        PUSH(arena, command, "-m");
    strings_append(arena, &command, rest);
    return command;
}

static const char *conda_environment(const struct wrapping *wrapping, const char *name)
{
    struct arena *arena = wrapping->arena;
    environment variables = wrapping->variables;
    const char *home = text_or(environment_get(variables, "HOME"), "/");
    const char *own_root =
        path_folder(arena, path_folder(arena, text_or(file_real_path(arena, wrapping->path), wrapping->path)));
    const char *roots[] = {environment_get(variables, "MAMBA_ROOT_PREFIX"), own_root, path_join(arena, home, ".conda"),
                           path_join(arena, home, "micromamba"), path_join(arena, home, ".local/share/mamba")};
    strings places = {0}, folders = text_words(arena,
                                               text_or(environment_get(variables, "CONDA_ENVS_PATH"),
                                                       environment_get(variables, "CONDA_ENVS_DIRS")),
                                               ":");
    EACH (folder, folders)
        PUSH(arena, places, path_join(arena, *folder, name));
    for (size_t i = 0; i < COUNT(roots); i++)
        if (roots[i])
            PUSH(arena, places, text_is(name, "base") ? roots[i] : text_format(arena, "%s/envs/%s", roots[i], name));
    strings known = text_words(
        arena, store_text(wrapping->scene->store, path_join(arena, home, ".conda/environments.txt")), "\r\n");
    EACH (path, known)
        if (text_is(path_name(*path), name))
            PUSH(arena, places, *path);
    EACH (place, places)
        if (file_is_folder(path_join(arena, *place, "conda-meta")))
            return *place;
    return NULL;
}

/* What `conda env config vars` and the packages' activation scripts set. */
static void activate_conda(struct wrapping *wrapping, const char *prefix)
{
    struct arena *arena = wrapping->arena;
    struct error unused;
    json_t *state = json_read_file(arena, path_join(arena, prefix, "conda-meta/state"), &unused), *value;
    const char *name;
    json_object_foreach(json_object_get(state, "env_vars"), name, value)
        change(wrapping, text_copy(arena, name), text_copy(arena, json_string_value(value)), false);
    json_decref(state);

    environment start = environment_with(arena, (environment){0}, "CONDA_PREFIX", prefix);
    start = environment_with(arena, start, "LD_LIBRARY_PATH", "${LD_LIBRARY_PATH}");
    strings scripts = store_match(wrapping->scene->store, prefix, "etc/conda/activate.d/*.sh");
    EACH (script, scripts) {
        const struct startup_file *file = startup_read(arena, *script, start, &unused);
        variable_list changes = file ? environment_changes(arena, start, file->exported) : (variable_list){0};
        EACH (set, changes)
            if (text_matches(set->name, "LD_LIBRARY_PATH XLA_FLAGS CUDA_HOME CUDA_PATH"))
                change(wrapping, set->name, set->value, true);
    }
}

static strings unwrap_conda(struct wrapping *wrapping)
{
    static const char *const with_value = "-n --name -p --prefix --cwd -r --root-prefix -a --attach -e --env --label";
    size_t at = read_options(wrapping, 1, with_value);
    if (at >= wrapping->words.count || !text_is(wrapping->words.items[at], "run"))
        return (strings){0};
    at = read_options(wrapping, at + 1, with_value);
    const char *name = option(wrapping, "-n --name"), *prefix = option(wrapping, "-p --prefix");
    if (!prefix)
        prefix = name ? conda_environment(wrapping, name) : environment_get(wrapping->variables, "CONDA_PREFIX");
    if (!file_is_folder(prefix) || option(wrapping, "--cwd")) {
        PUSH(wrapping->arena, wrapping->target->unchecked,
             "the conda environment, which berth could not find or follow");
        return (strings){0};
    }
    prefix = path_absolute(wrapping->arena, prefix);
    enter_environment(wrapping, "CONDA_PREFIX", prefix);
    activate_conda(wrapping, prefix);
    return strings_from(wrapping->words, at);
}

bool conda_activated(const struct scene *scene, const char *conda, const char *name, environment *variables)
{
    struct wrapping wrapping = {scene, scene->arena, target_new(scene, name), scene->variables, text_or(conda, "/")};
    const char *prefix = strchr(name, '/') ? path_absolute(scene->arena, name) : conda_environment(&wrapping, name);
    if (!prefix || !file_is_folder(prefix))
        return false;
    enter_environment(&wrapping, "CONDA_PREFIX", prefix);
    activate_conda(&wrapping, prefix);
    *variables = target_environment(scene->arena, wrapping.target, scene->variables);
    return true;
}

static strings with_first_word(struct wrapping *wrapping, const char *first, size_t rest)
{
    strings command = {0};
    PUSH(wrapping->arena, command, first);
    strings_append(wrapping->arena, &command, strings_from(wrapping->words, rest));
    return command;
}

/* pyenv takes "3.11" for the latest 3.11.x that it has. */
static const char *newest_release(const struct wrapping *wrapping, const char *root, const char *series,
                                  const char *name)
{
    const char *versions = path_join(wrapping->arena, root, "versions"), *newest = NULL;
    strings paths =
        store_match(wrapping->scene->store, versions, text_format(wrapping->arena, "%s.*/bin/%s", series, name));
    EACH (path, paths)
        if (!newest ||
            version_below(version_parse(path_inside(newest, versions)), version_parse(path_inside(*path, versions))))
            newest = *path;
    return newest;
}

static strings unwrap_pyenv(struct wrapping *wrapping)
{
    struct arena *arena = wrapping->arena;
    const char *shims = path_folder(arena, wrapping->path), *root = path_folder(arena, shims),
               *name = path_name(wrapping->path);
    const char *local = nearest_above(arena, ".", ".python-version");
    const char *chosen = text_or(
        environment_get(wrapping->variables, "PYENV_VERSION"),
        file_read(arena, local ? path_join(arena, local, ".python-version") : path_join(arena, root, "version"), NULL));
    strings versions = text_words(arena, text_or(chosen, "system"), ": \r\n"), elsewhere = {0};
    EACH (version, versions) {
        const char *exact = text_format(arena, "%s/versions/%s/bin/%s", root, *version, name);
        const char *found = file_is_program(exact) ? exact : newest_release(wrapping, root, *version, name);
        if (found)
            return with_first_word(wrapping, found, 1);
    }
    strings folders = text_words(arena, environment_get(wrapping->variables, "PATH"), ":");
    EACH (folder, folders)
        if (!text_is(*folder, shims))
            PUSH(arena, elsewhere, *folder);
    const char *system =
        strings_have(versions, "system") ? file_find_program(arena, name, strings_join(arena, elsewhere, ":")) : NULL;
    return system ? with_first_word(wrapping, system, 1) : (strings){0};
}

/* pip and uv write this in place of a #! line where the interpreter's path is long or has a space. */
static strings unwrap_trampoline(struct wrapping *wrapping, const char *line)
{
    struct arena *arena = wrapping->arena;
    const char *end = strstr(line, " \"$0\" \"$@\"");
    if (!end)
        return (strings){0};
    const char *word = text_slice(arena, line, (size_t)(end - line));
    if (text_has(word, "dirname"))
        word = path_join(arena, path_folder(arena, text_or(file_real_path(arena, wrapping->path), wrapping->path)),
                         path_name(word));
    wrapping->words.items = memcpy(arena_alloc(arena, wrapping->words.count, sizeof(char *)),
                                   (const void *)wrapping->words.items, wrapping->words.count * sizeof(char *));
    wrapping->words.items[0] = wrapping->path;
    return with_first_word(wrapping, text_replace(arena, text_replace(arena, word, "\"", ""), "'", ""), 0);
}

strings wrapped_command(const struct scene *scene, struct target *target, const char *path, const char *head,
                        strings words)
{
    static const struct {
        const char *name, *options_with_value;
        size_t operands; /* between the options and the command */
    } plain[] = {
        {"nice", "-n --adjustment"},
        {"nohup", ""},
        {"setsid", ""},
        {"time", "-f -o --format --output"},
        {"stdbuf", "-i -o -e --input --output --error"},
        {"timeout", "-s -k --signal --kill-after", 1},
        {"ionice", "-c -n --class --classdata"},
        {"taskset", "", 1},
        {"numactl", "-[CNmipPwc] --*bind --*interleave --preferred --preferred-many"},
    };
    struct wrapping wrapping = {scene, scene->arena, target, target_environment(scene->arena, target, scene->variables),
                                path,  words};
    const char *name = path_name(path);
    bool is_script = text_starts(head, "#!") && !text_has(head, "--coreutils-prog"); /* a user's own, of that name */
    for (size_t i = 0; i < COUNT(plain); i++)
        if (!is_script && text_is(name, plain[i].name))
            return strings_from(words, read_options(&wrapping, 1, plain[i].options_with_value) + plain[i].operands);
    if (!is_script && text_is(name, "env"))
        return unwrap_env(&wrapping);
    if (text_is(name, "uv"))
        return unwrap_uv(&wrapping);
    if (text_matches(name, "conda mamba micromamba"))
        return unwrap_conda(&wrapping);
    if (text_starts(head, "#!") && text_has(head, "pyenv\" exec "))
        return unwrap_pyenv(&wrapping);
    if (text_starts(head, "#!/bin/sh\n'''exec' "))
        return unwrap_trampoline(&wrapping, text_after(head, "'''exec' "));
    return (strings){0};
}
