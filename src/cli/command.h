/* What every command is given, and how it describes itself. */
#ifndef BERTH_CLI_COMMAND_H
#define BERTH_CLI_COMMAND_H

#include "base/settings.h"
#include "cli/output.h"

enum exit_code {
    EXIT_FINE = 0,
    EXIT_FAULT = 1,
    EXIT_USAGE = 2,
    EXIT_NO_GPU_FREE = 124,
    EXIT_STOPPED = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

struct option {
    const char *name;
    const char *value; /* its placeholder in the help; NULL for a switch */
    const char *help;
};

struct invocation {
    struct arena *arena;
    struct output *output;
    environment variables;
    struct settings settings;
    variable_list options; /* as given, in order; a switch has the value "". Settings of TYPE_TEXT too. */
    strings operands;
    bool operands_are_command; /* they came after "--" */
    char **raw_arguments;      /* main's own */
};

struct command {
    const char *name, *question, *usage, *description, *examples;
    const struct option *options; /* ends with a NULL name */
    uint64_t settings;            /* a bit for each setting that it takes as a flag */
    int most_operands;
    bool takes_command; /* the first operand ends the options */
    /* In place of options_parse, for a command that takes more spellings; or NULL. */
    bool (*parse)(const struct command *command, strings words, struct invocation *invocation, struct error *error);
    int (*run)(struct invocation *invocation);
    /* A group, such as `env`, has these in place of `run`, with NULL at the end. Each one's name is whole: "env list".
     */
    const struct command *const *members;
};

#define SETTING_BIT(id) (UINT64_C(1) << (id))
#define ALL_SETTINGS (SETTING_BIT(SETTING_COUNT) - 1)
#define RUN_SETTINGS (SETTING_BIT(SETTING_FIRST_OF_SUBMIT) - 1)
_Static_assert(SETTING_COUNT < 64, "a command's settings are bits of one word");
#define ANY_NUMBER (-1)

#define MACHINE_OPTIONS                                                                      \
    {"machine", "PROFILE", "answer for the machine that `berth machine` described"},         \
        {"driver", "VERSION", "answer for a machine with this driver; needs --gpu"},         \
        {"gpu", "NAME", "and with this GPU: sm_86, 8.6 or a name such as A100; may repeat"}, \
    {                                                                                        \
        "glibc", "VERSION", "and with this glibc"                                            \
    }

#define PARTITION_OPTION                                                                                     \
    {                                                                                                        \
        "partition", "NAME", "answer for this SLURM partition, once `berth machine --partition` has seen it" \
    }

extern const struct command command_run, command_doctor, command_explain, command_verify, command_status,
    command_machine, command_config, command_env, command_driver, command_submit;
extern const struct command command_env_create, command_env_add, command_env_export;

/* Fills in the options, the operands and the settings' flags. It reads on after a mistake, so --json still counts. */
bool options_parse(const struct command *command, strings words, struct invocation *invocation, struct error *error);
/* The command's option or setting of that name, or NULL. */
const struct option *option_named(struct arena *arena, const struct command *command, const char *name);
/* The last value that was given, or NULL. */
const char *option_value(const struct invocation *invocation, const char *name);
strings option_values(const struct invocation *invocation, const char *name);
void options_print_help(const struct command *command, struct output *output);

#endif
