/* Takes one environment out of a process's variables, and puts another in. */
#include "provision/use/activation.h"

#include "base/file.h"
#include "provision/use/layout.h"
#include "provision/use/shell.h"

#define SEARCH_PATHS "PATH LD_LIBRARY_PATH LIBRARY_PATH CPATH PYTHONPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH"
/* Images and hosted notebooks name these as the prefix, and the system's own programs must stay on PATH. */
#define SYSTEM_PREFIXES "/ /usr /usr/local"

static environment without_prefix(struct arena *arena, environment variables, const char *prefix)
{
    strings names = text_words(arena, SEARCH_PATHS " CUDA_HOME CUDA_PATH", " ");
    EACH (name, names) {
        strings entries = text_split(arena, environment_get(variables, *name), ":"), kept = {0};
        EACH (entry, entries) {
            const char *inside = path_inside(*entry, prefix);
            /* A project may lie in its venv's folder, and `conda` itself lies in the base environment. */
            if (!text_is(*entry, prefix) &&
                !text_matches(inside, "bin bin/ lib lib/* lib64 lib64/* include cuda cuda/* targets/*"))
                PUSH(arena, kept, *entry);
        }
        if (kept.count != entries.count)
            variables = environment_with(arena, variables, *name, kept.count ? strings_join(arena, kept, ":") : NULL);
    }
    return variables;
}

static environment without_active(struct arena *arena, environment variables)
{
    static const char *const markers[] = {ACTIVE_VARIABLE, "VIRTUAL_ENV", "CONDA_PREFIX"};
    const char *conda = environment_get(variables, "CONDA_PREFIX");
    if (text_starts(conda, "/")) {
        struct error unused; /* a fault in the environment that is left must not stop a job in another */
        strings scripts = layout_match(arena, conda, "etc/conda/deactivate.d/*.sh"), reversed = {0};
        for (size_t i = scripts.count; i--;)
            PUSH(arena, reversed, scripts.items[i]);
        shell_source(arena, reversed, &variables, &unused);
        variable_list own = layout_conda_variables(arena, conda);
        EACH (variable, own)
            if (text_is(environment_get(variables, variable->name), variable->value))
                variables = environment_with(arena, variables, variable->name, NULL);
    }
    for (size_t i = 0; i < COUNT(markers); i++) {
        const char *prefix = environment_get(variables, markers[i]);
        if (text_starts(prefix, "/") && !text_matches(path_tidy(arena, prefix), SYSTEM_PREFIXES))
            variables = without_prefix(arena, variables, path_tidy(arena, prefix));
    }
    environment kept = {0};
    EACH (entry, variables)
        if (!text_matches(*entry, "VIRTUAL_ENV_PROMPT=* CONDA_PROMPT_MODIFIER=* CONDA_PREFIX_[0-9]*"))
            PUSH(arena, kept, *entry);
    return kept;
}

static environment with_own(struct arena *arena, const struct activation *activation, environment variables)
{
    variables = environment_with_all(arena, variables, activation->settings);
    EACH (first, activation->firsts) {
        const char *old = environment_get(variables, first->name);
        if (!text_starts(old, text_format(arena, "%s:", first->value)))
            variables = environment_with_first(arena, variables, first->name, first->value);
    }
    return variables;
}

bool activation_apply(struct arena *arena, const struct activation *activation, environment *variables,
                      struct error *error)
{
    if (!activation->prefix)
        return true;
    environment changed = without_active(arena, *variables);
    if (!modules_load(arena, activation->modules, &changed, error))
        return false;
    changed = with_own(arena, activation, changed);
    if (!shell_source(arena, activation->scripts, &changed, error))
        return false;
    *variables = changed;
    return true;
}

bool activation_flatten(struct arena *arena, struct activation *activation, environment variables, struct error *error)
{
    environment before = environment_with(arena, (environment){0}, "HOME", environment_get(variables, "HOME"));
    environment after = before = with_own(arena, activation, before);
    if (!shell_source(arena, activation->scripts, &after, error))
        return false;
    /* An installer writes the generation's own path into the scripts. */
    const char *real = text_or(file_real_path(arena, activation->prefix), activation->prefix);
    variable_list changes = environment_changes(arena, before, after);
    EACH (change, changes) {
        const char *value = change->value ? text_replace(arena, change->value, real, activation->prefix) : NULL;
        if (text_matches(change->name, "CONDA_BACKUP_* *_BACKUP")) /* only for the scripts that undo these */
            continue;
        if (!value || !text_matches(change->name, SEARCH_PATHS " MANPATH XDG_DATA_DIRS *_INCLUDE_PATH")) {
            PUSH(arena, activation->settings, {change->name, value});
            continue;
        }
        strings old = text_words(arena, environment_get(before, change->name), ":"),
                now = text_words(arena, value, ":");
        /* What a script appends must stay behind the environment's own. */
        variable_list behind = {0}, ahead = {0};
        bool is_ahead = !old.count;
        for (size_t i = now.count; i--;) {
            is_ahead |= strings_have(old, now.items[i]);
            if (!strings_have(old, now.items[i]))
                PUSH(arena, *(is_ahead ? &ahead : &behind), {change->name, now.items[i]});
        }
        EACH (first, activation->firsts)
            PUSH(arena, behind, *first);
        EACH (first, ahead)
            PUSH(arena, behind, *first);
        activation->firsts = behind;
    }
    activation->scripts = (strings){0};
    return true;
}
