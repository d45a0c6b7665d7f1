/* What the exports share. */
#include "provision/use/export.h"

#include "base/path.h"
#include "base/quote.h"
#include "base/secret.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

static variable_list fit_to_write(struct export_job *job, variable_list all)
{
    struct arena *arena = job->arena;
    variable_list kept = {0};
    EACH (variable, all) {
        const char *name = text_lower(arena, variable->name);
        if (!*name || strchr(DIGITS, *name) || name[strspn(name, LETTERS DIGITS "_")])
            strings_add(arena, &job->notes,
                        text_format(arena, "'%s' is left out: a shell takes no such name", variable->name));
        else if (variable->value &&
                 (secret_name(variable->name, strlen(name)) || secret_in_address(variable->name, variable->value)))
            strings_add(arena, &job->notes,
                        text_format(arena, "%s is left out, since it holds a secret", variable->name));
        else
            PUSH(arena, kept, *variable);
    }
    return kept;
}

bool export_flatten(struct export_job *job, struct error *error)
{
    struct activation *activation = &job->activation;
    if (!activation_flatten(job->arena, activation, job->variables, error))
        return false;
    activation->settings = fit_to_write(job, activation->settings);
    activation->firsts = fit_to_write(job, activation->firsts);
    EACH (first, activation->firsts)
        if (text_is(first->name, "LD_LIBRARY_PATH") && path_loader_obstacle(first->value))
            PUSH(job->arena, job->notes,
                 text_format(job->arena,
                             "the loader will not search %s, which has %s in it; `berth run --env` gets round that",
                             first->value, path_loader_obstacle(first->value)));
    return true;
}

const char *export_plain_name(const struct export_job *job)
{
    char *name = text_lower(job->arena, job->activation.name);
    for (char *letter = name; *letter; letter++)
        if (!strchr(LETTERS DIGITS, *letter))
            *letter = ' ';
    return text_or(strings_join(job->arena, text_words(job->arena, name, " "), "-"), "berth");
}

void export_comment(struct export_job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = quote_terminal(job->arena, text_vformat(job->arena, format, arguments), false);
    va_end(arguments);
    /* In Tcl a backslash at the end would take in the next line. */
    buffer_format(&job->text, "# %s%s\n", text_replace(job->arena, text, "\n", " "), text_ends(text, "\\") ? " " : "");
}
