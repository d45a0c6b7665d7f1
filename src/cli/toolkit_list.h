/* The site's CUDA toolkits and modules, as doctor shows them. */
#ifndef BERTH_CLI_TOOLKIT_LIST_H
#define BERTH_CLI_TOOLKIT_LIST_H

#include "base/json.h"
#include "cli/output.h"

/* A line for the toolkits and one for the modules, where there are any. */
void say_toolkits(struct output *output, environment variables);
/* Sets "toolkits" and "modules". */
void toolkits_to_json(struct arena *arena, environment variables, json_t *document);

#endif
