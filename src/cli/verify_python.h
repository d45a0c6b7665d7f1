/* berth verify --python */
#ifndef BERTH_CLI_VERIFY_PYTHON_H
#define BERTH_CLI_VERIFY_PYTHON_H

#include "cli/command.h"

int verify_python(const struct invocation *invocation);

#endif
