/* Checks the machine and the target that the command line names. */
#include "cli/subject.h"

#include "base/quote.h"
#include "base/secret.h"

struct machine_request subject_machine_request(const struct invocation *invocation)
{
    return (struct machine_request){option_value(invocation, "machine"), option_value(invocation, "driver"),
                                    option_value(invocation, "glibc"), option_values(invocation, "gpu")};
}

bool subject_activate(const struct invocation *invocation, const struct activation *activation, environment *variables,
                      struct error *error)
{
    if (!activation_apply(invocation->arena, activation, variables, error))
        return false;
    if (activation->prefix)
        strings_append(invocation->arena, &invocation->output->secrets, secrets_in(invocation->arena, *variables));
    return true;
}

const char *subject_command(const struct invocation *invocation, const char *command)
{
    const char *name = option_value(invocation, "env");
    return name ? text_format(invocation->arena, "--env %s -- %s", quote_shell(invocation->arena, name), command)
                : text_format(invocation->arena, "-- %s", command);
}

struct check *subject_check_in(const struct invocation *invocation, const struct activation *activation, strings words,
                               bool is_command, struct error *error)
{
    environment variables = invocation->variables;
    if (!subject_activate(invocation, activation, &variables, error))
        return NULL;
    struct machine_request request = subject_machine_request(invocation);
    struct machine *described = NULL;
    if (machine_is_requested(&request) && !(described = machine_from_request(invocation->arena, &request, error)))
        return NULL;
    struct check *check = check_begin(invocation->arena, variables, described,
                                      setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT));
    check_analyse(check, NULL);
    check_start_probe(check);

    const struct scene *scene = check_scene(check);
    /* An environment without a Python is there for its nvcc, and the system's python3 is not its own. */
    const char *own = activation->python || !activation->cuda_home ? activation->python : "nvcc";
    const struct target *target = !words.count ? (own ? target_of_name(scene, own) : target_by_default(scene))
                                  : is_command ? target_of_command(scene, words)
                                               : target_of_name(scene, words.items[0]);
    if (target && target->failure) {
        fail(error, "%s", target->trouble);
        check_end(check);
        return NULL;
    }
    if (target)
        check_analyse(check, target);
    check_finish_probe(check);
    return check;
}

/* An exported kernel is `berth run --env FOLDER ... -- COMMAND`. What counts is what its repairs leave. */
static struct check *check_inside_kernel(const struct invocation *invocation, struct check *outer, struct error *error)
{
    strings words = outer->target->arguments;
    size_t start = 0;
    while (start < words.count && !text_is(words.items[start++], "--"))
        continue;
    if (start < 5 || start == words.count || !text_is(words.items[1], "run") || !text_is(words.items[2], "--env"))
        return outer;
    struct activation activation;
    struct check *inner = NULL;
    if (activation_find(invocation->arena, invocation->variables, words.items[3], &activation, error) &&
        (inner = subject_check_in(invocation, &activation, strings_from(words, start), true, error)))
        inner->report = inner->repaired.report;
    check_end(outer);
    return inner;
}

struct check *subject_check(const struct invocation *invocation, strings words, bool is_command, struct error *error)
{
    struct activation activation = {0};
    const char *name = option_value(invocation, "env");
    if (name && !activation_find(invocation->arena, invocation->variables, name, &activation, error))
        return NULL;
    struct check *check = subject_check_in(invocation, &activation, words, is_command, error);
    bool is_exported = check && check->target && check->target->is_kernel && check->target->is_berth;
    return is_exported ? check_inside_kernel(invocation, check, error) : check;
}
