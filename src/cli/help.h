/* What --help prints: text for a person, or with --json the tables themselves. */
#ifndef BERTH_CLI_HELP_H
#define BERTH_CLI_HELP_H

#include "cli/command.h"

struct help_section {
    const char *heading;
    option_list options;
    bool is_brief;
};
typedef LIST(struct help_section) help_sections;

/* Each of the command's options is in one of them. */
help_sections help_sections_of(struct arena *arena, const struct command *command);
const char *help_usage(struct arena *arena, const struct command *command);
void help_print(const struct command *command, struct invocation *invocation);
/* The command and its members. For berth itself also the settings, findings, conclusions and exit codes. */
json_t *help_document(struct arena *arena, const struct command *command);

#endif
