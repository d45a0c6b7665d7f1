/* Has the shell parse a script, and reads its first complaint. */
#include "inspect/slurm/grammar.h"

#include "inspect/slurm/client.h"

#include <stdlib.h>

#define DIGITS "0123456789"

struct grammar_fault grammar_read(struct arena *arena, const struct batch_script *script, const char *interpreter)
{
    /* An alias can change the grammar, and is never defined under -n. */
    if (!text_matches(interpreter, "bash sh dash") || text_has(script->text, "expand_aliases"))
        return (struct grammar_fault){0};
    const char *text = text_replace(arena, script->text, "\r\n", "\n");
    struct slurm_call call = {.input = text, .input_length = strlen(text)};
    PUSH(arena, call.words, interpreter);
    /* bash reads ~/.bashrc when its input is a socket. The script may turn on extglob, which -n would not notice. */
    if (text_is(interpreter, "bash"))
        strings_append(arena, &call.words, SLURM_WORDS("--norc", "-O", "extglob"));
    PUSH(arena, call.words, "-n");
    struct slurm plain = {arena, SLURM_WORDS("PATH=/usr/bin:/bin", "LC_ALL=C")};
    slurm_run(&plain, &call, NULL);

    /* "bash: line 5: syntax error: ...", or "sh: 5: Syntax error: ..." */
    const char *first = text_slice(arena, call.complaint, strcspn(call.complaint, "\n"));
    const char *number = first + strcspn(first, DIGITS), *words = text_after(number, ": ");
    if (!text_matches(words, "*[Ss]yntax?error* *unexpected* *here-document*"))
        return (struct grammar_fault){0};
    long line = strtol(text_or(text_after(words, "here-document at line "), number), NULL, 10);
    long last = (long)script->lines.count;
    return (struct grammar_fault){words, (int)(line < last ? line : last), !text_starts(words, "warning")};
}
