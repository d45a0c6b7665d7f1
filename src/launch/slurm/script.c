/* A job's directives and command, as a batch script. */
#include "launch/slurm/script.h"

#include "base/path.h"
#include "base/quote.h"

#define WIDTH 110
#define ARRAY_INDEX "\"$SLURM_ARRAY_TASK_ID\""

/* `module` is a function, which a job has only if the shell that submitted it had. A login shell would bring it too,
 * but would also reset PATH. */
#define FIND_MODULE                                                   \
    "for profile in /etc/profile.d/{z00_lmod,lmod,modules}.sh; do\n"  \
    "    if ! type module &>/dev/null && [ -r \"$profile\" ]; then\n" \
    "        . \"$profile\"\n"                                        \
    "    fi\n"                                                        \
    "done\n"

const char *job_script_directive(const struct job_script *script, const char *name)
{
    EACH (directive, script->directives)
        if (text_is(directive->name, name))
            return text_or(directive->value, "");
    return NULL;
}

/* As many empty lines as the text has in its first `length` bytes. */
static const char *line_ends(struct arena *arena, const char *text, size_t length)
{
    struct buffer ends = {.arena = arena};
    for (size_t i = 0; i < length; i++)
        buffer_add(&ends, "\n", text[i] == '\n');
    return buffer_text(&ends);
}

static void write_head(struct buffer *text, const struct job_script *script, bool is_outline)
{
    struct arena *arena = text->arena;
    /* To a check, a login shell says the same as FIND_MODULE, which it could not follow. */
    buffer_format(text, "#!/bin/bash%s\n", is_outline && script->modules.count ? " -l" : "");
    buffer_format(text,
                  "# Written by `berth submit`. `berth run` starts the command, and logs any fault of the node.\n");
    EACH (directive, script->directives)
        buffer_format(text, "#SBATCH --%s%s%s\n", directive->name, directive->value ? "=" : "",
                      directive->value ? quote_directive(arena, directive->value) : "");
    if (script->modules.count)
        buffer_format(text, "\n%s", is_outline ? line_ends(arena, FIND_MODULE, strlen(FIND_MODULE)) : FIND_MODULE);
    EACH (module, script->modules)
        buffer_format(text, "module load %s || exit\n", quote_shell(arena, *module));
}

static const char *command_word(struct arena *arena, const char *word, const char *index_mark)
{
    if (!index_mark || !text_has(word, index_mark))
        return quote_shell(arena, word);
    struct buffer quoted = {.arena = arena};
    for (const char *mark; (mark = strstr(word, index_mark)); word = mark + strlen(index_mark))
        buffer_format(&quoted, "%s" ARRAY_INDEX,
                      mark > word ? quote_shell(arena, text_slice(arena, word, (size_t)(mark - word))) : "");
    buffer_format(&quoted, "%s", *word ? quote_shell(arena, word) : "");
    return buffer_text(&quoted);
}

/* trace.json becomes trace.INDEX.TASK.json. */
static const char *file_option(struct arena *arena, const struct job_script *script, const struct variable *file)
{
    const char *name = path_name(file->value), *dot = strrchr(name, '.');
    const char *ending = dot && dot > name ? dot : name + strlen(name);
    const char *start = text_format(arena, "--%s=%.*s", file->name, (int)(ending - file->value), file->value);
    return text_format(arena, "%s%s%s%s", quote_shell(arena, start),
                       job_script_directive(script, "array") ? "." ARRAY_INDEX : "",
                       script->has_several ? ".\"$SLURM_PROCID\"" : "", *ending ? quote_shell(arena, ending) : "");
}

static strings run_words(struct arena *arena, const struct job_script *script)
{
    strings words = {0};
    PUSH(arena, words, script->spare ? "\"$berth\"" : quote_shell(arena, script->berth));
    PUSH(arena, words, "run");
    EACH (option, script->run_options)
        PUSH(arena, words, quote_shell(arena, *option));
    EACH (file, script->run_files)
        PUSH(arena, words, file_option(arena, script, file));
    PUSH(arena, words, "--");
    for (size_t i = 0; i < script->command.count; i++) {
        PUSH(arena, words, command_word(arena, script->command.items[i], script->index_mark));
        if (i + 1 == script->launcher.first_flag)
            strings_append(arena, &words, script->rendezvous);
    }
    return words;
}

static const char *folded(struct arena *arena, strings words)
{
    struct buffer text = {.arena = arena};
    size_t line_start = 0;
    EACH (word, words) {
        if (text.length && text.length - line_start + strlen(*word) > WIDTH) {
            buffer_format(&text, " \\\n");
            line_start = text.length;
            buffer_format(&text, "   ");
        }
        buffer_format(&text, "%s%s", text.length ? " " : "", *word);
    }
    return buffer_text(&text);
}

static const char *finding_berth(struct arena *arena, const struct job_script *script)
{
    return script->spare ? text_format(arena, "berth=%s\n[ -x \"$berth\" ] || berth=%s\n",
                                       quote_shell(arena, script->berth), quote_shell(arena, script->spare))
                         : "";
}

/* The tasks get their lines as input. On srun's command line, an argument ":" would start another part of the job, and
 * the accounts would keep every secret. No line of them can be END, since quoting leaves no line end in a word. */
static const char *write_tasks(struct buffer *text, const struct job_script *script, const char *run)
{
    buffer_format(text, "\n# What each task does.\nread -r -d '' task <<'END'\n%s%sexec %s <%s\nEND\n",
                  launcher_wants_ranks(&script->launcher) ? RANKS_OF_TASK : "", finding_berth(text->arena, script), run,
                  quote_shell(text->arena, text_or(job_script_directive(script, "input"), "/dev/null")));
    /* srun does not take --cpus-per-task from the job in SLURM 22.05, and does take --export=NONE. */
    return text_format(text->arena, "srun --export=ALL --input=all --kill-on-bad-exit=1%s%s bash <<<\"$task\"",
                       job_script_directive(script, "cpus-per-task") ? " --cpus-per-task=\"$SLURM_CPUS_PER_TASK\"" : "",
                       script->labels_lines ? " --label" : "");
}

const char *job_script_text(struct arena *arena, const struct job_script *script)
{
    struct buffer text = {.arena = arena};
    const char *start = folded(arena, run_words(arena, script));
    write_head(&text, script, false);
    if (script->uses_srun || script->launcher.kind != LAUNCHER_NONE) {
        bool is_remote = script->uses_srun || script->launcher.kind == LAUNCHER_OF_TASKS;
        buffer_format(&text, "\n# The processes meet on this node, at a port that nothing else uses.\n%s%s",
                      is_remote ? RANKS_ADDRESS : "", RANKS_PORT);
    }
    if (script->uses_srun)
        start = write_tasks(&text, script, start);
    buffer_format(&text, "\n%s%s", script->uses_srun ? "" : finding_berth(arena, script),
                  script->requeue.most ? requeue_script(arena, &script->requeue, start)
                                       : text_format(arena, "exec %s\n", start));
    return buffer_text(&text);
}

const char *job_script_outline(struct arena *arena, const struct job_script *script)
{
    struct buffer text = {.arena = arena}, head = {.arena = arena};
    write_head(&head, script, false);
    const char *body = job_script_text(arena, script) + head.length;
    const char *command = strstr(body, folded(arena, run_words(arena, script)));
    struct job_script plain = *script;
    plain.spare = NULL;
    plain.rendezvous.count = plain.run_files.count = 0;
    write_head(&text, script, true);
    buffer_format(&text, "%s%s\n", line_ends(arena, body, (size_t)(command - body)),
                  strings_join(arena, run_words(arena, &plain), " "));
    return buffer_text(&text);
}
