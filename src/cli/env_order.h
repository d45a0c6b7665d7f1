/* From the command line of `env create` or `env add` to an order. */
#ifndef BERTH_CLI_ENV_ORDER_H
#define BERTH_CLI_ENV_ORDER_H

#include "cli/command.h"
#include "provision/install/recipe.h"

#define UNPRINTABLE_PATH "has a control code or is not UTF-8, which the installers and the manifest cannot hold"

/* `base` is the real folder of the environment that is added to, or NULL. Every failure is one of usage. */
bool order_read(const struct invocation *invocation, const char *base, struct order *order, struct error *error);

#endif
