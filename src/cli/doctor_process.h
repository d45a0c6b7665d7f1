/* What `doctor --pid` adds to doctor. */
#ifndef BERTH_CLI_DOCTOR_PROCESS_H
#define BERTH_CLI_DOCTOR_PROCESS_H

#include "check/in_place.h"
#include "cli/command.h"

#define PROCESS_OPTIONS                                                                                     \
    {"pid", "PID", "check this running process, with what it has loaded; TARGET may name its program"},     \
        {"python-path", "FOLDER", "with --pid: a folder that it has added to sys.path; may repeat"},        \
    {                                                                                                       \
        "repairs", "FILE", "with --pid: make the repairs' links, and write there what it must load and set" \
    }

/* Whether any of those options was given. */
bool process_is_asked_about(const struct invocation *invocation);
/* Checks the process, and writes the file of repairs. Returns an exit code, having said why where it is not 0. */
int process_check(const struct invocation *invocation, struct in_place *state);
/* The document's "process". */
json_t *process_json(const struct invocation *invocation, const struct in_place *state);

#endif
