/* Reads directives by sbatch's own rules, which are not the shell's: nothing is expanded, a # starts a comment even
 * inside a word, a backslash does not protect a space, and the words of all the lines make one list. */
#include "inspect/slurm/script.h"

#include "base/quote.h"
#include "inspect/slurm/foreign.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

bool directive_words_of(struct arena *arena, const char *line, size_t from, int number, directive_words *words)
{
    for (const char *at = line + from;;) {
        while (isspace((unsigned char)*at))
            at++;
        const char *start = at;
        struct buffer word = {.arena = arena};
        char quote = 0;
        for (bool escaped = false; *at && (quote || !isspace((unsigned char)*at)); at++) {
            if (escaped) {
                escaped = false;
                buffer_add(&word, at, 1);
            } else if (*at == '\\') {
                escaped = true;
            } else if (quote ? *at == quote : *at == '"' || *at == '\'') {
                quote = (char)(quote ? 0 : *at);
            } else if (*at == '#' && !quote) {
                break;
            } else {
                buffer_add(&word, at, 1);
            }
        }
        if (word.length)
            PUSH(arena, *words, {buffer_text(&word), number, (size_t)(start - line), (size_t)(at - line)});
        if (quote || !word.length) /* even "" ends the line */
            return !quote;
    }
}

static void add_from_script(struct arena *arena, struct batch_script *script, directive_words words, int release)
{
    struct batch_request request = {0};
    strings texts = {0};
    EACH (word, words)
        PUSH(arena, texts, word->text);
    sbatch_arguments arguments = words.items ? sbatch_arguments_of(arena, texts, release) : (sbatch_arguments){0};
    EACH (argument, arguments) {
        const struct directive_word *first = &words.items[argument->first], *last = first + argument->count - 1;
        bool is_split = last->line != first->line;
        size_t end = is_split ? first->end : last->end;
        const char *written =
            text_slice(arena, script->lines.items[first->line - 1] + first->start, end - first->start);
        PUSH(arena, request.directives,
             {argument->option, argument->value, argument->mistake, written, first->line, first->start, end,
              .value_line = is_split ? last->line : 0});
    }
    PUSH(arena, script->parts, request);
}

static void read_directives(struct arena *arena, struct batch_script *script, int release)
{
    directive_words part = {0};
    for (int number = 1; number <= (int)script->lines.count && !script->first_command; number++) {
        const char *line = script->lines.items[number - 1], *first = line + strspn(line, " \t\r\v\f");
        size_t magic = text_starts(line, "#SBATCH")  ? strlen("#SBATCH")
                       : text_starts(line, "#SLURM") ? strlen("#SLURM")
                                                     : 0;
        if (!magic) {
            bool is_marked = number == 1 && text_starts(line, BYTE_ORDER_MARK "#");
            script->first_command = *first && *first != '#' && !is_marked ? number : 0;
            continue;
        }
        script->last_directive = number;
        directive_words words = {0};
        if (!directive_words_of(arena, line, magic, number, &words) && !script->open_quote)
            script->open_quote = number;
        EACH (word, words) {
            if (strcasecmp(word->text, "hetjob") == 0 || strcasecmp(word->text, "packjob") == 0) {
                add_from_script(arena, script, part, release);
                part = (directive_words){0};
                PUSH(arena, script->separators, number);
            } else {
                PUSH(arena, part, *word);
            }
        }
    }
    add_from_script(arena, script, part, release);
}

static void add_from_variables(struct arena *arena, struct batch_request *request, environment variables, int release)
{
    for (const struct sbatch_option *option = sbatch_options; option->name; option++) {
        /* This one has a second name, which all of SLURM's commands read. */
        bool has_second = text_is(option->name, "clusters") && environment_get(variables, "SLURM_CLUSTERS");
        const char *variable = has_second ? "SLURM_CLUSTERS" : option->variable;
        const char *value = variable ? environment_get(variables, variable) : NULL;
        if (!value || (release && release < option->since))
            continue;
        if (option->value == SBATCH_SWITCH && *value && strcasecmp(value, "yes") != 0 && !strtol(value, NULL, 10))
            continue;
        PUSH(arena, request->directives,
             {option, option->value == SBATCH_SWITCH ? NULL : value, SBATCH_FINE,
              text_format(arena, "%s=%s", variable, quote_shell(arena, value)), .is_variable = true});
    }
}

static void add_from_options(struct arena *arena, struct batch_request *request, strings words, int release)
{
    sbatch_arguments arguments = sbatch_arguments_of(arena, words, release);
    EACH (argument, arguments) {
        strings own = strings_from(words, argument->first);
        own.count = argument->count;
        PUSH(arena, request->directives,
             {argument->option, argument->value, argument->mistake, quote_command(arena, own)});
    }
}

struct batch_script *batch_script_read(struct arena *arena, const char *text, size_t length, strings options,
                                       environment variables, int release)
{
    struct batch_script *script = NEW(arena, struct batch_script);
    *script = (struct batch_script){text, length, text_split(arena, text, "\n")};
    if (script->lines.count && !*script->lines.items[script->lines.count - 1])
        script->lines.count--;
    read_directives(arena, script, release);

    /* On the command line, a colon starts the next part. */
    for (size_t part = 0, at = 0; part < script->parts.count || at < options.count; part++) {
        strings own = {0};
        for (; at < options.count && !text_is(options.items[at], ":"); at++)
            PUSH(arena, own, options.items[at]);
        at++;
        if (part == script->parts.count)
            PUSH(arena, script->parts, {0});
        struct batch_request *request = &script->parts.items[part], stronger = {0};
        add_from_variables(arena, &stronger, variables, release);
        add_from_options(arena, &stronger, own, release);
        if (!batch_directive(request, "ignore-pbs") && !batch_directive(&stronger, "ignore-pbs"))
            foreign_directives_add(arena, script, request);
        EACH (directive, stronger.directives)
            PUSH(arena, request->directives, *directive);
    }
    return script;
}

static const char *usual_name(const char *name)
{
    static const char *const others[][2] = {
        {"workdir", "chdir"}, {"tasks", "ntasks"}, {"tasks-per-node", "ntasks-per-node"}, {"cluster", "clusters"}};
    for (size_t i = 0; i < COUNT(others); i++)
        if (text_is(name, others[i][0]))
            return others[i][1];
    return name;
}

const struct directive *batch_directive(const struct batch_request *request, const char *name)
{
    const struct directive *found = NULL;
    EACH (directive, request->directives)
        if (directive->option && !directive->mistake && text_is(usual_name(directive->option->name), name))
            found = directive;
    return found;
}

const char *batch_value(const struct batch_request *request, const char *name)
{
    const struct directive *directive = batch_directive(request, name);
    return !directive ? NULL : directive->value ? directive->value : "";
}

static const char *value_of_letter(char letter, const struct log_names *names)
{
    const struct {
        char letter;
        const char *value;
    } values[] = {{'j', names->job},
                  {'J', names->job},
                  {'A', text_or(names->array_job, names->job)},
                  {'a', names->array_task},
                  {'x', names->name},
                  {'u', names->user},
                  {'N', names->node},
                  {'s', "batch"},
                  {'n', "0"},
                  {'t', "0"},
                  {'%', "%"}};
    for (size_t i = 0; i < COUNT(values); i++)
        if (values[i].letter == letter)
            return values[i].value;
    return NULL;
}

const char *batch_log_path(struct arena *arena, const char *pattern, const struct log_names *names)
{
    struct buffer path = {.arena = arena};
    /* One backslash anywhere turns every % off. */
    if (strchr(pattern, '\\')) {
        for (const char *at = pattern; *at; at++)
            if (*at != '\\' || at[1] == '\\')
                buffer_add(&path, *at == '\\' ? at++ : at, 1);
        return buffer_text(&path);
    }
    for (const char *at = pattern; *at; at++) {
        size_t digits = *at == '%' ? strspn(at + 1, "0123456789") : 0;
        const char *value = *at == '%' ? value_of_letter(at[1 + digits], names) : NULL;
        if (!value) {
            buffer_add(&path, at, 1);
            continue;
        }
        long width = digits && strchr("jJAant", at[1 + digits]) ? strtol(at + 1, NULL, 10) : 0;
        for (long length = (long)strlen(value); length < width && length < 10; length++)
            buffer_add(&path, "0", 1);
        buffer_add(&path, value, strlen(value));
        at += 1 + digits;
    }
    return buffer_text(&path);
}
