/* The checks that come before and after an environment is made. */
#ifndef BERTH_CLI_ENV_HEALTH_H
#define BERTH_CLI_ENV_HEALTH_H

#include "cli/command.h"
#include "inspect/machine/machine.h"

enum health {
    HEALTH_SOUND,
    HEALTH_MACHINE_AT_FAULT,
    HEALTH_ENVIRONMENT_AT_FAULT
};

struct examinee {
    const char *name, *folder;
    strings modules;
    const struct machine *machine; /* that it was planned for */
};

const struct machine *local_machine(const struct invocation *invocation);
/* Runs doctor and, where the GPUs are here, verify. What `berth run` mends is no fault. */
enum health examine(const struct invocation *invocation, const struct examinee *examinee, json_t *document);

#endif
