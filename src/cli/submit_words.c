/* The command line of `submit`, on which sbatch's own options may stand among berth's. */
#include "cli/submit_order.h"
#include "inspect/slurm/options.h"

/* After a script's name, these show that the user still speaks to berth. To take one for the script's would queue a
 * job that was only to be checked. */
#define MODES "--check --dry-run --force --json --wait --help"

const char *submit_own_name(const char *sbatch_name)
{
    static const char *const names[][2] = {
        {"job-name", "name"}, {"ntasks", "tasks"}, {"cpus-per-task", "cpus"}, {"test-only", "check"}};
    for (size_t i = 0; i < COUNT(names); i++)
        if (text_is(sbatch_name, names[i][0]))
            return names[i][1];
    return sbatch_name;
}

/* Only by its whole name or its letter. */
static const struct sbatch_option *sbatch_option_in(struct arena *arena, const char *word, const char **value)
{
    if (word[1] != '-') {
        *value = word[2] ? word + 2 : NULL;
        return sbatch_option_lettered(word[1]);
    }
    const char *name = text_slice(arena, word + 2, strcspn(word + 2, "="));
    const struct sbatch_option *option = sbatch_option_named(name, 0);
    *value = text_after(word, "=");
    return option && text_is(option->name, name) ? option : NULL;
}

/* Moves the option at words[*at], with its value, to `own` or straight to the invocation. */
static bool take_option(const struct command *command, strings words, size_t *at, struct invocation *invocation,
                        strings *own, struct error *error)
{
    struct arena *arena = invocation->arena;
    const char *word = words.items[*at], *value, *next = *at + 1 < words.count ? words.items[*at + 1] : NULL;
    const struct sbatch_option *theirs = sbatch_option_in(arena, word, &value);
    const char *name = theirs ? submit_own_name(theirs->name) : text_slice(arena, word + 2, strcspn(word + 2, "="));
    const struct option *ours = theirs || word[1] == '-' ? option_named(arena, command, name) : NULL;
    if (!theirs && !ours) {
        PUSH(arena, *own, word);
        return true;
    }
    bool takes_value = ours ? ours->value != NULL : theirs->value > SBATCH_OPTIONAL;
    bool is_value = takes_value ? !text_starts(next, "--") || (text_is(name, "sbatch") && !text_is(next, "--"))
                                : switch_takes(command, name, next);
    if (!value && next && is_value)
        value = words.items[++*at];
    const char *spelled = text_format(arena, "--%s%s%s", name, value ? "=" : "", value ? value : "");
    if (ours)
        PUSH(arena, *own, spelled);
    else if (takes_value && !value)
        return fail(error, "%s needs a value", word);
    else if (theirs->value == SBATCH_SWITCH && value)
        return fail(error, "--%s takes no value", name);
    else
        PUSH(arena, invocation->options, {PASSED_OPTION, spelled});
    return true;
}

static const char *mode_among(strings words)
{
    for (size_t i = 0; i < words.count && !text_is(words.items[i], "--"); i++)
        if (text_matches(words.items[i], MODES))
            return words.items[i];
    return NULL;
}

bool submit_parse(const struct command *command, strings words, struct invocation *invocation, struct error *error)
{
    struct arena *arena = invocation->arena;
    struct error later;
    struct invocation trial = {.arena = arena, .settings = invocation->settings};
    strings own = {0}, operands = {0};
    const char *mode = NULL;
    bool sound = true, is_early_sound = true;
    size_t at = 0;
    for (; at < words.count && !text_is(words.items[at], "--") && (!operands.count || mode); at++) {
        const char *word = words.items[at];
        if (word[0] == '-' && word[1]) {
            if (operands.count && !strings_have(words, "--"))
                PUSH(arena, invocation->options, {LATE_OPTION, text_slice(arena, word, strcspn(word, "="))});
            sound &= take_option(command, words, &at, invocation, &own, sound ? error : &later);
        } else {
            if (!operands.count)
                is_early_sound = sound && options_parse(command, own, &trial, &later);
            PUSH(arena, operands, word);
            mode = mode ? mode : mode_among(strings_from(words, at));
        }
    }
    sound &= options_parse(command, own, invocation, sound ? error : &later);
    if (!sound && mode && is_early_sound)
        fail(error, "%s (with %s after %s, put -- before the script's own arguments)", error->message, mode,
             operands.items[0]);
    invocation->operands_are_command = !operands.count && at < words.count;
    at += at < words.count && text_is(words.items[at], "--");
    strings_append(arena, &operands, strings_from(words, at));
    invocation->operands = operands;
    return sound;
}
