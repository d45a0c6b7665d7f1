/* doctor and `verify --python`, for a command that has just made or changed an environment. */
#ifndef BERTH_CLI_CHECKUP_H
#define BERTH_CLI_CHECKUP_H

#include "cli/command.h"
#include "provision/use/activation.h"

/* Each prints what its command would, or under --json prints nothing and stores its document under its own name,
 * "doctor" or "verify", in `document`. Each returns its command's exit code. `invocation` has the caller's own
 * variables: these apply the activation themselves. */

/* Answers for the machine that the invocation's --machine, --driver, --gpu and --glibc describe, or for this one. */
int checkup_doctor(const struct invocation *invocation, const struct activation *activation, json_t *document);
/* Only for this machine. Passes, saying so, where the environment has no framework or every card is busy. */
int checkup_verify(const struct invocation *invocation, const struct activation *activation, json_t *document);

/* The end of both. It takes over `own`, the check's document, or NULL for a check that `error` kept from running. */
int checkup_store(struct output *output, json_t *own, const struct error *error, json_t *document, const char *key);

#endif
