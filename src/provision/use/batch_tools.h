/* Modules and berth's own environments, for the check of a batch script. */
#ifndef BERTH_PROVISION_USE_BATCH_TOOLS_H
#define BERTH_PROVISION_USE_BATCH_TOOLS_H

#include "inspect/slurm/body.h"

extern const struct body_tools batch_tools;

#endif
