/* What the commands that check share: which machine, environment and target the command line names, and checking them.
 */
#ifndef BERTH_CLI_SUBJECT_H
#define BERTH_CLI_SUBJECT_H

#include "check/check.h"
#include "cli/command.h"
#include "inspect/machine/profile.h"
#include "provision/use/activation.h"

#define ENV_OPTION                                                                                               \
    {                                                                                                            \
        "env", "NAME", "in this environment: a name from `berth env list`, or a venv or conda folder", "ENV|DIR" \
    }

/* What --machine, --driver, --glibc and --gpu say. */
struct machine_request subject_machine_request(const struct invocation *invocation);
/* Runs the whole check, with the live probe. `words` is a command, or one name, or empty for the python3 on PATH.
 * Returns NULL, with the reason, where the flags or the name are wrong. */
struct check *subject_check(const struct invocation *invocation, strings words, bool is_command, struct error *error);
/* The same in this environment, whatever --env says. */
struct check *subject_check_in(const struct invocation *invocation, const struct activation *activation, strings words,
                               bool is_command, struct error *error);
/* Applies the activation, and has the output hide the secrets that it brings. */
bool subject_activate(const struct invocation *invocation, const struct activation *activation, environment *variables,
                      struct error *error);
/* What to put after `berth run` to start `command` with the same --env. */
const char *subject_command(const struct invocation *invocation, const char *command);

#endif
