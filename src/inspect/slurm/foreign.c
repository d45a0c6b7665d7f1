/* Translates PBS's and LSF's directives. */
#include "inspect/slurm/foreign.h"

/* sbatch looks for them among this many lines that are no comments. */
#define LINES_SEARCHED 100

static const struct {
    const char *magic, *flag, *option;
} translations[] = {
    {"#PBS", "-N", "job-name"},    {"#PBS", "-o", "output"},    {"#PBS", "-e", "error"},   {"#PBS", "-q", "partition"},
    {"#PBS", "-A", "account"},     {"#PBS", "-M", "mail-user"}, {"#PBS", "-t", "array"},   {"#PBS", "-J", "array"},
    {"#PBS", "walltime=", "time"}, {"#BSUB", "-J", "job-name"}, {"#BSUB", "-o", "output"}, {"#BSUB", "-e", "error"},
    {"#BSUB", "-q", "partition"},  {"#BSUB", "-cwd", "chdir"},
};

static void add(struct arena *arena, const struct batch_script *script, struct batch_request *request,
                const char *option, const struct directive_word *word, const char *value)
{
    /* The span is the value alone, so that a mended line stays in its own dialect. */
    const char *line = script->lines.items[word->line - 1], *place = *value ? strstr(line + word->start, value) : NULL;
    size_t start = place ? (size_t)(place - line) : word->start, end = place ? start + strlen(value) : word->end;
    PUSH(arena, request->directives,
         {sbatch_option_named(option, 0), value, SBATCH_FINE,
          text_slice(arena, line + word->start, word->end - word->start), word->line, start, end, .is_foreign = true});
}

static void translate(struct arena *arena, const struct batch_script *script, struct batch_request *request,
                      const char *magic, directive_words words)
{
    EACH (word, words) {
        for (size_t i = 0; i < COUNT(translations); i++) {
            const char *flag = translations[i].flag, *inside = *flag == '-' ? NULL : text_after(word->text, flag);
            if (!text_is(translations[i].magic, magic))
                continue;
            if (inside)
                add(arena, script, request, translations[i].option, word,
                    text_slice(arena, inside, strcspn(inside, ",")));
            else if (text_is(word->text, flag) && word + 1 < words.items + words.count)
                add(arena, script, request, translations[i].option, word + 1, word[1].text);
            else if (text_starts(word->text, flag) && word->text[strlen(flag)])
                add(arena, script, request, translations[i].option, word, word->text + strlen(flag));
        }
    }
}

void foreign_directives_add(struct arena *arena, struct batch_script *script, struct batch_request *request)
{
    static const char *const magics[] = {"#BSUB", "#PBS"};
    for (size_t i = 0; i < COUNT(magics); i++) {
        directive_words words = {0};
        int others = 0;
        for (size_t at = 0; at < script->lines.count && others <= LINES_SEARCHED; at++) {
            const char *line = script->lines.items[at];
            if (text_starts(line, magics[i]))
                directive_words_of(arena, line, strlen(magics[i]), (int)at + 1, &words);
            others += *line != '#';
        }
        translate(arena, script, request, magics[i], words);
        if (words.count) {
            script->has_foreign_directives = true;
            return;
        }
    }
}
