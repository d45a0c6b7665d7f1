/* A user's own script, and the flags that go to sbatch with it. */
#include "base/file.h"
#include "base/limit.h"
#include "base/quote.h"
#include "cli/submit_order.h"
#include "inspect/slurm/script.h"

#include <errno.h>

#define FOR_COMMANDS "env module array-index stats-json trace requeue-on-timeout max-requeues warn-*"

static bool refuse_flags(const struct invocation *invocation, struct error *error)
{
    const char *name = NULL;
    for (enum setting_id id = 0; id < SETTING_FIRST_OF_SUBMIT; id++)
        if (id != SETTING_PROBE_TIMEOUT && text_is(invocation->settings.values[id].source, "flag"))
            name = setting_table[id].name;
    EACH (option, invocation->options)
        name = text_matches(option->name, FOR_COMMANDS) ? option->name : name;
    return !name || fail(error, "--%s is for a command after --; a script is queued unchanged", name);
}

static bool read_file(const struct invocation *invocation, struct job_order *order, struct error *error)
{
    struct arena *arena = invocation->arena;
    /* A program gets better advice below. */
    if (!within_size(order->path, file_size(order->path), LARGEST_BATCH_SCRIPT, error) &&
        !text_starts(file_read_start(arena, order->path, 4, NULL), "\177ELF"))
        return false;
    order->text = file_read(arena, order->path, &order->length);
    if (order->text && text_ends(order->path, ".py") && !text_starts(order->text, "#!") &&
        !text_has(order->text, "#SBATCH"))
        return fail(error, "%s is not a batch script; to queue it: berth submit -- python %s", order->path,
                    quote_path(arena, order->path));
    if (order->text && !text_starts(order->text, "\177ELF"))
        return batch_script_is_within_limits(order->path, order->text, error);
    const char *why = order->text ? "it is a program" : errno == EINVAL ? "it is not a regular file" : strerror(errno);
    bool is_command =
        order->text || file_find_program(arena, order->path, environment_get(invocation->variables, "PATH"));
    return fail(error, "cannot read the script %s: %s%s", order->path, why,
                is_command ? "; put -- before a command" : "");
}

/* The request is made for the script's own partition, and adds to its constraint and other resources. */
static bool ask_for_gpus(const struct invocation *invocation, const struct cluster *cluster, job_wishes *wishes,
                         struct job_order *order, struct error *error)
{
    struct arena *arena = invocation->arena;
    const struct batch_script *script = batch_script_read(arena, order->text, order->length, (strings){0},
                                                          order->variables, cluster ? cluster->release : 0);
    EACH (directive, script->parts.items[0].directives) {
        const char *name = directive->option && directive->value ? directive->option->name : NULL;
        if (text_matches(name, "gpus gpus-per-*"))
            return fail(error, "%s asks for its GPUs by %s, which --gpus cannot replace; change that instead",
                        order->path, directive->written);
        if (text_matches(name, "partition constraint nodes gres"))
            wish_put(arena, wishes, (struct job_wish){name, directive->value, WEIGHT_SITE, order->path});
    }
    struct spread spread = {.gpus = 1};
    bool by_constraint, had_gres = wish_among(*wishes, "gres");
    if (!wishes_nodes(arena, *wishes, &spread, error) ||
        !wishes_ask_for_gpus(invocation, cluster, wishes, &spread, &by_constraint, &order->notes, error))
        return false;
    if (had_gres && !wish_among(*wishes, "gres"))
        wish_put(arena, wishes, (struct job_wish){"gres", "none", WEIGHT_FLAG});
    return true;
}

bool order_script(const struct invocation *invocation, const struct cluster *cluster, job_wishes wishes,
                  struct job_order *order, struct error *error)
{
    struct arena *arena = invocation->arena;
    order->path = invocation->operands.items[0];
    order->arguments = strings_from(invocation->operands, 1);
    order->variables = invocation->variables;
    if (strings_have(order->arguments, ":"))
        return fail(error, "sbatch would drop the script's argument ':'");
    if (!read_file(invocation, order, error) || !refuse_flags(invocation, error) ||
        (wish_among(wishes, "own-gpus gpu-type") && !ask_for_gpus(invocation, cluster, &wishes, order, error)))
        return false;
    EACH (wish, wishes)
        if (wish->origin != order->path)
            PUSH(arena, order->options,
                 text_format(arena, "--%s%s%s", wish->name, wish->value ? "=" : "", text_or(wish->value, "")));
    return true;
}
