/* Has a shell list its variables before and after a script, so that what the shell itself changes cancels out. */
#include "provision/use/shell.h"

#include "base/file.h"
#include "provision/install/runner.h"

#define TIME_LIMIT 120
#define MOST_QUOTED 400
#define LIST_VARIABLES "/usr/bin/env -0 && printf '\\0'\n"

/* Reads up to the empty entry that ends a list. */
static bool read_list(struct arena *arena, const struct step *step, size_t *at, environment *list)
{
    for (; *at < step->output_length; *at += strlen(step->output + *at) + 1) {
        const char *entry = step->output + *at;
        if (!*entry) {
            ++*at;
            return true;
        }
        if (!text_matches(entry, "_=* PWD=* OLDPWD=* SHLVL=*"))
            PUSH(arena, *list, entry);
    }
    return false;
}

bool shell_follow(struct arena *arena, const char *script, strings arguments, environment *variables,
                  const char **printed, struct error *error)
{
    struct runner runner = {.arena = arena, .variables = *variables};
    const char *whole = text_format(arena, LIST_VARIABLES "{\n%s\n} >&2\n" LIST_VARIABLES, script);
    /* Many of conda's scripts need bash. Given --norc, it reads no ~/.bashrc even under ssh. */
    struct step step = {.words = file_is_program("/bin/bash") ? WORDS(arena, "/bin/bash", "--norc", "-c", whole, "bash")
                                                              : WORDS(arena, "/bin/sh", "-c", whole, "sh"),
                        .is_question = true,
                        .time_limit = TIME_LIMIT};
    strings_append(arena, &step.words, arguments);
    PUSH(arena, step.variables, {"BASH_ENV", NULL});
    PUSH(arena, step.variables, {"SHELLOPTS", NULL});
    bool ran = runner_run(&runner, &step, error);
    const char *text = strings_join(arena, text_words(arena, strings_join(arena, step.last_lines, " "), " \t"), " ");
    if (printed)
        *printed = text;

    environment before = {0}, after = {0};
    size_t at = 0;
    if (ran && read_list(arena, &step, &at, &before) && read_list(arena, &step, &at, &after)) {
        *variables = environment_with_all(arena, *variables, environment_changes(arena, before, after));
        return true;
    }
    if (step.timed_out || (!ran && !*text))
        return false;
    return fail(error, "%.*s%s", MOST_QUOTED, text_or(text, "it ended the shell"),
                strlen(text) > MOST_QUOTED ? "..." : "");
}

bool shell_source(struct arena *arena, strings files, environment *variables, struct error *error)
{
    static const char script[] = "berth_source() { berth_file=$1; shift; . \"$berth_file\"; }\n"
                                 "for berth_file; do berth_source \"$berth_file\"; done";
    struct error cause;
    return !files.count || shell_follow(arena, script, files, variables, NULL, &cause) ||
           fail(error, "a script in %s failed: %s", path_folder(arena, files.items[0]), cause.message);
}
