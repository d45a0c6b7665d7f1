/* Slips on submit's command line that would show only when the job has had its turn. */
#include "base/file.h"
#include "base/quote.h"
#include "cli/submit_order.h"

#define SCRIPT_HEAD 8192
/* Under this, a bare number was most likely meant as gigabytes. */
#define LEAST_LIKELY_MEGABYTES 100

static bool heed_command(const struct invocation *invocation, job_wishes wishes, struct job_order *order,
                         struct error *error)
{
    struct arena *arena = invocation->arena;
    strings words = invocation->operands;
    const char *first = words.items[0], *folder = text_or(wish_value(wishes, "chdir"), ".");
    const char *name = text_slice(arena, first, strcspn(first, "= \t"));
    bool is_odd = first[strlen(name)] && !option_value(invocation, "force") && *name != '/' &&
                  !file_exists(path_join(arena, folder, first)) &&
                  !file_find_program(arena, first, environment_get(invocation->variables, "PATH"));
    if (is_odd && first[strlen(name)] == '=' && !strchr(name, '/'))
        return fail(error, "no shell reads the command, so write `env %s=...` to set a variable", name);
    if (is_odd && first[strlen(name)] != '=' && words.count == 1)
        return fail(error, "the whole command is one word: leave out its quotes, or put `sh -c` before it");
    const char *script = words.count > 1 && text_matches(path_name(first), "sh bash zsh") ? words.items[1] : first;
    const char *head = file_read_start(arena, path_join(arena, folder, script), SCRIPT_HEAD, NULL);
    if (text_has(head, "\n#SBATCH "))
        PUSH(arena, order->notes,
             text_format(arena, "warning: after --, the #SBATCH lines of %s do not count; `berth submit %s` heeds them",
                         script, quote_shell(arena, script)));
    return true;
}

/* One in another language, or one that reads a further file, may do so unseen. */
static bool may_read_arguments(struct arena *arena, const char *text)
{
    strings lines = text_words(arena, text, "\n");
    if (!lines.count || !text_matches(lines.items[0], "#!*sh #!*sh?-*"))
        return true;
    EACH (line, lines)
        if (text_matches(*line, "*$[1-9@*#]* *${[1-9@*#!]* *getopts* *BASH_ARGV* *for?[a-z]*;*do") && **line != '#')
            return true;
    return false;
}

static bool heed_script(const struct invocation *invocation, struct job_order *order, struct error *error)
{
    struct arena *arena = invocation->arena;
    bool reads = may_read_arguments(arena, order->text);
    bool queues = !option_value(invocation, "check") && !option_value(invocation, "dry-run");
    strings late = option_values(invocation, LATE_OPTION);
    /* Many scripts have a --force or a --json of their own. */
    EACH (option, late)
        if (reads && queues && text_matches(*option, "--force --json"))
            return fail(error, "is %s for berth or for %s? Put it before the script's name, or after a --", *option,
                        order->path);
    if (!reads && order->arguments.count && order->arguments.items[0][0] == '-')
        PUSH(arena, order->notes,
             text_format(arena, "warning: %s reads no arguments itself; options for sbatch go before its name",
                         order->path));
    return true;
}

bool order_heed_slips(const struct invocation *invocation, job_wishes wishes, struct job_order *order,
                      struct error *error)
{
    const char *gpu = option_value(invocation, "gpu");
    long long number;
    if (gpu && !option_value(invocation, "driver") && !option_value(invocation, "machine"))
        return fail(error, "--gpu only describes the nodes, with --driver; to ask for GPUs, write --%s %s",
                    text_to_integer(gpu, &number) ? "gpus" : "gpu-type", gpu);
    const struct job_wish *memory = wish_among(wishes, "mem mem-per-*");
    if (memory && text_to_integer(memory->value, &number) && number > 0 && number < LEAST_LIKELY_MEGABYTES)
        PUSH(invocation->arena, order->notes,
             text_format(invocation->arena, "warning: %s asks for %lld megabytes; for gigabytes, write %lldG",
                         memory->origin, number, number));
    return order->path ? heed_script(invocation, order, error) : heed_command(invocation, wishes, order, error);
}
