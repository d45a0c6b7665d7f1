/* What every command is given, and how it describes itself. */
#ifndef BERTH_CLI_COMMAND_H
#define BERTH_CLI_COMMAND_H

#include "base/settings.h"
#include "cli/output.h"

/* X(NAME, code, what it means) */
#define EXIT_CODES(X)                                               \
    X(FINE, 0, "All is well.")                                      \
    X(FAULT, 1, "A fault was found, or the command failed.")        \
    X(USAGE, 2, "The command line or a setting is wrong.")          \
    X(NO_GPU_FREE, 124, "No GPU came free in time.")                \
    X(STOPPED, 125, "berth stopped the job before it started.")     \
    X(NOT_EXECUTABLE, 126, "The job's command cannot be executed.") \
    X(NOT_FOUND, 127, "The job's command was not found.")

enum exit_code {
#define X(name, code, meaning) EXIT_##name = (code),
    EXIT_CODES(X)
#undef X
};

struct option {
    const char *name;
    const char *value; /* its placeholder in the help; NULL for a switch */
    const char *help;
    const char *offers; /* what completion offers, where `value` does not say it: see offers.h */
};
typedef LIST(struct option) option_list;

/* A part of a long help. */
struct section {
    const char *heading;
    const char *names; /* of its options, with spaces between them; NULL for those that no other section has */
    bool is_brief;     /* the text shows only their names */
};

struct invocation {
    struct arena *arena;
    struct output *output;
    environment variables;
    struct settings settings;
    variable_list options; /* as given, in order; a switch has the value "". Settings of TYPE_TEXT too. */
    strings operands;
    bool operands_are_command; /* they are a job's own command line */
    char **raw_arguments;      /* main's own */
};

/* Where a job's own command line may start. */
enum job_place {
    JOB_NOWHERE, /* "--" only ends the options */
    JOB_AFTER_DASHES,
    JOB_AT_FIRST_OPERAND, /* or after "--" */
};

struct command {
    const char *name, *question, *usage, *description, *examples;
    const struct option *options;   /* ends with a NULL name */
    const struct section *sections; /* ends with a NULL heading; or NULL */
    const char *operands;           /* what completion offers for the first, or with "..." after it for each */
    uint64_t settings;              /* a bit for each setting that it takes as a flag */
    int most_operands;              /* a job's command after "--" has no limit */
    enum job_place job;
    /* In place of options_parse, for a command that takes more spellings; or NULL. */
    bool (*parse)(const struct command *command, strings words, struct invocation *invocation, struct error *error);
    int (*run)(struct invocation *invocation);
    /* A group, such as `env`, has these in place of `run`, with NULL at the end. Each one's name is whole: "env list".
     */
    const struct command *const *members;
};

#define SETTING_BIT(id) (UINT64_C(1) << (id))
#define ALL_SETTINGS (SETTING_BIT(SETTING_COUNT) - 1)
/* Only `env` starts installers. */
#define SUBMIT_SETTINGS (ALL_SETTINGS & ~SETTING_BIT(SETTING_STALL_TIMEOUT))
#define RUN_SETTINGS (SUBMIT_SETTINGS & (SETTING_BIT(SETTING_FIRST_OF_SUBMIT) - 1))
_Static_assert(SETTING_COUNT < 64, "a command's settings are bits of one word");
#define ANY_NUMBER (-1)

#define MACHINE_OPTIONS                                                                             \
    {"machine", "PROFILE", "answer for the machine that `berth machine` described"},                \
        {"driver", "VERSION", "answer for a machine with this driver; needs --gpu"},                \
        {"gpu", "NAME", "and with this GPU: sm_86, 8.6 or a name such as A100; may repeat", "GPU"}, \
    {                                                                                               \
        "glibc", "VERSION", "and with this glibc"                                                   \
    }

#define PARTITION_OPTION                                                                                     \
    {                                                                                                        \
        "partition", "NAME", "answer for this SLURM partition, once `berth machine --partition` has seen it" \
    }

extern const struct command command_run, command_doctor, command_explain, command_verify, command_status,
    command_machine, command_config, command_env, command_driver, command_submit, command_completion;
extern const struct command command_env_create, command_env_add, command_env_export;
/* The group of them all, which has no name. */
extern const struct command command_berth;

/* Fills in the options, the operands and the settings' flags. It reads on after a mistake, so --json still counts. */
bool options_parse(const struct command *command, strings words, struct invocation *invocation, struct error *error);
/* The command's option or setting of that name, or NULL. */
const struct option *option_named(struct arena *arena, const struct command *command, const char *name);
/* The last value that was given, or NULL. */
const char *option_value(const struct invocation *invocation, const char *name);
strings option_values(const struct invocation *invocation, const char *name);
/* Fails where the option was given, and is none of `choices`, which have spaces between them. */
bool option_is_among(const struct invocation *invocation, const char *name, const char *choices, struct error *error);
/* The command's own, then --json and --help, then its settings. */
option_list options_of(struct arena *arena, const struct command *command);
/* The setting that an option of the command stands for, or SETTING_COUNT. */
enum setting_id option_setting(const struct command *command, const char *name);
/* Whether the option is a switch that takes the next word as its value, as in `--stats off`. */
bool switch_takes(const struct command *command, const char *name, const char *next);
/* Such as "-h", or NULL. */
const char *option_letter(const struct command *command, const char *name);

/* The last word of its name. */
static inline const char *member_name(const struct command *member)
{
    return text_or(text_after(member->name, " "), member->name);
}

/* NULL where the group has none of that name. */
const struct command *member_named(const struct command *group, const char *name);

#endif
