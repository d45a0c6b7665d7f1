/* Counts what a batch script has, without taking it apart. */
#include "base/limit.h"
#include "inspect/slurm/script.h"

#include <strings.h>

#define MOST_LINES 500000
#define MOST_WORDS 1000000
#define MOST_DIRECTIVE_WORDS 4096
#define MOST_DIRECTIVE_BYTES 131072
#define MOST_PARTS 128 /* as SLURM has it */
/* sbatch reads some directives this many commands on. Later ones are the text of other scripts. */
#define COMMANDS_AMONG_DIRECTIVES 101

#define BLANKS " \t\r\v\f"
#define BETWEEN_WORDS BLANKS ";&|"

bool batch_script_is_within_limits(const char *name, const char *text, struct error *error)
{
    size_t lines = 0, commands = 0, words = 0, directive_count = 0, directive_bytes = 0, parts = 1;
    for (const char *at = text; *at && lines <= MOST_LINES; at += *at == '\n', lines++) {
        const char *line = at;
        commands += !strchr("#\n", line[strspn(line, BLANKS)]);
        bool is_directive =
            commands <= COMMANDS_AMONG_DIRECTIVES && (text_starts(line, "#SBATCH") || text_starts(line, "#SLURM") ||
                                                      text_starts(line, "#PBS") || text_starts(line, "#BSUB"));
        for (; !strchr("\n", *(at += strspn(at, BETWEEN_WORDS))); at += strcspn(at, BETWEEN_WORDS "\n")) {
            words++;
            directive_count += is_directive;
            parts += is_directive && (strncasecmp(at, "hetjob", 6) == 0 || strncasecmp(at, "packjob", 7) == 0);
        }
        directive_bytes += is_directive ? (size_t)(at - line) : 0;
    }
    return within_count(name, lines, MOST_LINES, "lines", error) &&
           within_count(name, words, MOST_WORDS, "words", error) &&
           within_count(name, directive_count, MOST_DIRECTIVE_WORDS, "words in its directives", error) &&
           within_count(name, directive_bytes, MOST_DIRECTIVE_BYTES, "bytes of directives", error) &&
           within_count(name, parts, MOST_PARTS, "parts", error);
}
