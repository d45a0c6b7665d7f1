/* Loads modules as the `module` function would: by evaluating what the program behind it prints. */
#include "base/file.h"
#include "provision/install/runner.h"
#include "provision/use/activation.h"
#include "provision/use/shell.h"

/* Where a site's login shells learn of modules. A cron job or a notebook's server has read none of them. */
#define PROFILES "z00_lmod.sh lmod.sh modules.sh"
#define USUAL_PROGRAMS                                                                                             \
    "/usr/share/lmod/lmod/libexec/lmod /opt/apps/lmod/lmod/libexec/lmod /usr/share/Modules/libexec/modulecmd.tcl " \
    "/usr/lib/modulecmd.tcl"

static const char *announced_program(struct arena *arena, environment variables)
{
    const char *home = text_or(environment_get(variables, "MODULESHOME"), NULL);
    const char *programs[] = {environment_get(variables, "LMOD_CMD"), environment_get(variables, "MODULES_CMD"),
                              home ? path_join(arena, home, "libexec/lmod") : NULL,
                              home ? path_join(arena, home, "libexec/modulecmd.tcl") : NULL,
                              home ? path_join(arena, home, "bin/modulecmd") : NULL};
    for (size_t i = 0; i < COUNT(programs); i++)
        if (programs[i] && file_is_program(programs[i]))
            return programs[i];
    return NULL;
}

const char *modules_program(struct arena *arena, environment *variables)
{
    strings profiles = text_words(arena, PROFILES, " "), usual = text_words(arena, USUAL_PROGRAMS, " ");
    struct error unused; /* the program may be found all the same */
    EACH (name, profiles) {
        const char *profile = path_join(arena, "/etc/profile.d", *name);
        if (!announced_program(arena, *variables) && file_is_regular(profile))
            shell_source(arena, WORDS(arena, profile), variables, &unused);
    }
    const char *program = text_or(announced_program(arena, *variables),
                                  file_find_program(arena, "modulecmd", environment_get(*variables, "PATH")));
    EACH (path, usual)
        program = !program && file_is_program(*path) ? *path : program;
    return program;
}

static bool is_loaded(struct arena *arena, environment variables, const char *module)
{
    strings loaded = text_words(arena, environment_get(variables, "LOADEDMODULES"), ":");
    EACH (name, loaded)
        if (text_is(*name, module) || path_inside(*name, module))
            return true;
    return false;
}

static bool load_one(struct arena *arena, const char *program, const char *module, environment *variables,
                     struct error *error)
{
    static const char script[] = "berth_code=$(\"$1\" sh load \"$2\") && eval \"$berth_code\" || exit";
    const char *printed = "";
    if (*module == '-' || !*module)
        return fail(error, "that is not a module's name");
    if (!shell_follow(arena, script, WORDS(arena, program, module), variables, &printed, error))
        return false;
    /* Environment Modules 3 exits with 0 whatever happens; and an alias is loaded under another name. */
    return is_loaded(arena, *variables, module) || !text_has(printed, "ERROR") || fail(error, "%s", printed);
}

bool modules_do(struct arena *arena, const char *program, strings words, environment *variables, struct error *error)
{
    static const char script[] = "berth_code=$(\"$@\") && eval \"$berth_code\" || exit";
    strings command = WORDS(arena, program, "sh");
    strings_append(arena, &command, words);
    const char *printed = "";
    return shell_follow(arena, script, command, variables, &printed, error) &&
           (!text_has(printed, "ERROR") || fail(error, "%s", printed));
}

bool modules_load(struct arena *arena, strings modules, environment *variables, struct error *error)
{
    environment changed = *variables;
    const char *program = NULL;
    EACH (module, modules) {
        struct error cause;
        if (is_loaded(arena, changed, *module))
            continue;
        if (!program && !(program = modules_program(arena, &changed)))
            return fail(error,
                        "cannot load the module '%s': neither Lmod nor Environment Modules is here (LMOD_CMD or "
                        "MODULES_CMD can name the program)",
                        *module);
        if (!load_one(arena, program, *module, &changed, &cause))
            return fail(error, "cannot load the module '%s': %s", *module, cause.message);
    }
    *variables = changed;
    return true;
}
