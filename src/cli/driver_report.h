/* A driver plan, for a person and as JSON. */
#ifndef BERTH_CLI_DRIVER_REPORT_H
#define BERTH_CLI_DRIVER_REPORT_H

#include "cli/output.h"
#include "provision/driver/apply.h"

json_t *driver_document(const struct driver_plan *plan, bool ok);
/* The verdict, its reasons and the steps. */
void driver_print_plan(struct output *output, const struct driver_plan *plan);
/* What is left for the user once the steps are done. */
void driver_print_sequel(struct output *output, const struct driver_plan *plan);
void driver_print_failure(struct output *output, const struct driver_plan *plan,
                          const struct driver_progress *progress);

#endif
