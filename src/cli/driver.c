/* berth driver plan, and berth driver install */
#include "base/quote.h"
#include "check/check.h"
#include "cli/command.h"
#include "cli/driver_report.h"
#include "cli/own_executable.h"
#include "cli/partition.h"
#include "cli/subject.h"

#include <unistd.h>

#define SOURCES "distribution nvidia rpmfusion aur"
#define WISH_OPTIONS                                                                                \
    {"branch", "N", "this branch, such as 580, even if the present driver fits"},                   \
        {"flavour", "open|proprietary", "this kernel module"},                                      \
        {"source", "NAME", "take the packages from: distribution, nvidia, rpmfusion or aur",        \
         "distribution|nvidia|rpmfusion|aur"},                                                      \
        {"desktop", "on|off", "with the parts that draw; by default, where there is a desktop"},    \
    {                                                                                               \
        "containers", "on|off", "with the container toolkit; by default, where Docker or Podman is" \
    }

static bool read_wishes(const struct invocation *invocation, struct driver_wishes *wishes, struct error *error)
{
    const char *branch = option_value(invocation, "branch"), *flavour = option_value(invocation, "flavour");
    if (branch && !text_matches(branch, "[1-9][0-9][0-9]"))
        return fail(error, "--branch: '%s' is not a driver branch, such as 580", branch);
    *wishes = (struct driver_wishes){
        .branch = version_parse(branch).part[0],
        .flavour = !flavour                   ? FLAVOUR_ANY
                   : text_is(flavour, "open") ? FLAVOUR_OPEN
                                              : FLAVOUR_PROPRIETARY,
        .source = option_value(invocation, "source"),
        .wants_containers = text_is(option_value(invocation, "containers"), "on"),
        .refuses_containers = text_is(option_value(invocation, "containers"), "off"),
    };
    return option_is_among(invocation, "flavour", "open proprietary", error) &&
           option_is_among(invocation, "source", SOURCES, error) &&
           option_is_among(invocation, "desktop", "on off", error) &&
           option_is_among(invocation, "containers", "on off", error) &&
           option_is_among(invocation, "secure-boot", "on off", error);
}

/* `assumption` is what had to be guessed, if anything. */
static struct host *describe_host(const struct invocation *invocation, const struct machine *machine,
                                  const char **assumption, struct error *error)
{
    struct arena *arena = invocation->arena;
    const char *profile = option_value(invocation, "machine"), *system = option_value(invocation, "system");
    struct host *host = host_of_machine(arena, machine);
    if (profile && !host_read_profile(arena, profile, host, error))
        return NULL;
    if (option_value(invocation, "gpu"))
        host->cards = host_of_machine(arena, machine)->cards;
    if (option_value(invocation, "driver"))
        host->library_version = machine->driver_version;
    if (system) {
        if (system_from_name(arena, system, host, error))
            return host;
        fail(error, "--system: %s", error->message);
        return NULL;
    }
    if (host->inspected)
        return host;
    if (!machine->system) {
        host_read_release(arena, host);
        *assumption = "that machine is taken to run the same system as this one; --system names another";
    } else if (!system_from_name(arena, machine->system, host, error)) {
        host->id = machine->system;
        *assumption = "if its system derives from one that berth knows, name that with --system";
    }
    return host;
}

static bool override_facts(const struct invocation *invocation, struct host *host, struct error *error)
{
    const char *kernel = option_value(invocation, "kernel"), *desktop = option_value(invocation, "desktop");
    const char *secure_boot = option_value(invocation, "secure-boot");
    if (kernel && (!text_matches(kernel, "[1-9]*.*") || text_matches(kernel, "*[!0-9A-Za-z._+~-]*")))
        return fail(error, "--kernel: '%s' is not what `uname -r` prints, such as 6.8.0-51-generic", kernel);
    if (kernel && !text_is(kernel, host->kernel)) {
        host->kernel = kernel;
        host->kernel_package = NULL;
        host->has_headers = host->has_module = false;
    }
    host->is_desktop = desktop ? text_is(desktop, "on") : host->is_desktop;
    host->secure_boot = secure_boot ? text_is(secure_boot, "on") : host->secure_boot;
    host->nvswitches += option_value(invocation, "nvswitch") != NULL;
    return true;
}

static struct driver_plan *make_plan(const struct invocation *invocation, struct error *error)
{
    struct arena *arena = invocation->arena;
    struct machine_request request = subject_machine_request(invocation);
    struct driver_wishes wishes = {0};
    struct machine *machine;
    struct host *host;
    const char *assumption = NULL;
    if (!read_wishes(invocation, &wishes, error))
        return NULL;
    if (machine_is_requested(&request) || option_value(invocation, "system")) {
        if (!request.profile && !request.gpus.count) {
            fail(error, "another machine needs --gpu or --machine: --gpu A100 --system ubuntu:24.04");
            return NULL;
        }
        if (!(machine = machine_as_described(arena, &request, error)) ||
            !(host = describe_host(invocation, machine, &assumption, error)))
            return NULL;
    } else {
        struct check *check = check_begin(arena, invocation->variables, NULL,
                                          setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT));
        machine = check->machine;
        host = host_read(output_runner(invocation->output, invocation->variables, false), machine, &check->installs);
        check_end(check);
    }
    if (!override_facts(invocation, host, error))
        return NULL;
    struct driver_plan *plan = driver_plan(arena, machine, host, wishes);
    if (assumption && (plan->steps.count || plan->verdict == DRIVER_MANUAL || plan->verdict == DRIVER_UNAVAILABLE))
        PUSH(arena, plan->notes, assumption);
    if (plan->steps.count && !host->inspected)
        PUSH(arena, plan->notes,
             "what is installed there is unknown, so nothing is removed; a profile from `berth machine` would tell");
    if (plan->steps.count && host->packages_trouble)
        PUSH(arena, plan->notes,
             text_format(arena, "the installed packages could not be listed: %s", host->packages_trouble));
    return plan;
}

static int show(struct output *output, const struct driver_plan *plan, bool ok)
{
    if (output->json) {
        document_print(output, driver_document(plan, ok), false);
    } else {
        driver_print_plan(output, plan);
        driver_print_sequel(output, plan);
    }
    return ok ? EXIT_FINE : EXIT_FAULT;
}

/* This command line, as root would type it to install. */
static const char *install_command(const struct invocation *invocation)
{
    /* sudo's own PATH seldom has the user's berth. */
    strings words = WORDS(invocation->arena, "sudo", own_executable(invocation), "driver", "install");
    EACH (option, invocation->options)
        if (text_matches(option->name, "branch flavour source desktop containers yes"))
            strings_append(invocation->arena, &words,
                           WORDS(invocation->arena, text_format(invocation->arena, "--%s", option->name),
                                 text_or(option->value, NULL)));
    return quote_command(invocation->arena, words);
}

static int run_plan(struct invocation *invocation)
{
    struct error error;
    int refusal = partition_as_machine(invocation);
    if (refusal)
        return refusal;
    const struct driver_plan *plan = make_plan(invocation, &error);
    if (!plan)
        return refuse(invocation->output, EXIT_USAGE, "%s", error.message);
    int code = show(invocation->output, plan, plan->verdict != DRIVER_UNAVAILABLE);
    if (plan->steps.count && plan->machine->is_local && !invocation->output->json)
        say(invocation->output, "\nto have berth take the steps: %s\n", install_command(invocation));
    return code;
}

static bool agrees(struct output *output)
{
    char answer[16] = "";
    output_flush();
    tell(output, "take these steps? Type yes or no.");
    return fgets(answer, sizeof(answer), stdin) &&
           text_matches(text_lower(output->arena, text_trim(output->arena, answer)), "y yes");
}

static int check_permission(const struct invocation *invocation, const struct driver_plan *plan)
{
    struct output *output = invocation->output;
    if (plan->host->packages_trouble)
        return refuse(output, EXIT_FAULT, "nothing was changed, as berth cannot tell what is installed: %s",
                      plan->host->packages_trouble);
    if (geteuid() != 0)
        return refuse(output, EXIT_FAULT,
                      "installing a driver needs root: run `%s`, or send this plan to whoever runs the machine",
                      install_command(invocation));
    if (option_value(invocation, "yes"))
        return EXIT_FINE;
    if (output->json || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return refuse(output, EXIT_USAGE,
                      "nothing was changed: add --yes, since berth asks only on a terminal, and not with --json");
    return agrees(output) ? EXIT_FINE : refuse(output, EXIT_FAULT, "nothing was changed");
}

static int run_install(struct invocation *invocation)
{
    struct output *output = invocation->output;
    struct error error;
    const struct driver_plan *plan = make_plan(invocation, &error);
    if (!plan)
        return refuse(output, EXIT_USAGE, "%s", error.message);
    if (!plan->steps.count || option_value(invocation, "dry-run"))
        return show(output, plan, plan->steps.count || plan->verdict == DRIVER_FITS || plan->verdict == DRIVER_REBOOT);
    if (!output->json) {
        driver_print_plan(output, plan);
        say(output, "\n%s\n", plan->reboot ? "a reboot must follow, which berth leaves to you" : "no reboot is needed");
    }
    int code = check_permission(invocation, plan);
    if (code != EXIT_FINE)
        return code;

    const struct driver_progress *progress = driver_apply(output_runner(output, invocation->variables, false), plan);
    if (output->json) {
        json_t *document = driver_document(plan, !progress->failed);
        json_object_set_new(document, "done", json_integer((json_int_t)progress->done));
        if (progress->failed) {
            json_object_set_new(document, "error", json_text(progress->error.message));
            json_object_set_new(document, "failed", json_integer(progress->failed - plan->steps.items));
            json_object_set_new(document, "state", json_text(progress->state));
        }
        document_print(output, document, false);
    } else if (progress->failed) {
        driver_print_failure(output, plan, progress);
    } else {
        say_in(output, STYLE_GOOD, "\nevery step is done\n");
        driver_print_sequel(output, plan);
    }
    return progress->failed ? EXIT_FAULT : EXIT_FINE;
}

static const struct command command_driver_plan = {
    .name = "driver plan",
    .question = "which driver does this machine need, and how is it installed?",
    .usage = "[options]",
    .description = "Chooses the branch and the kernel module that drive every card, and prints the steps for this\n"
                   "distribution. It changes nothing, and needs no root.",
    .examples = "  berth driver plan\n"
                "  berth driver plan --branch 580 --source nvidia\n"
                "  berth driver plan --machine node.json\n"
                "  berth driver plan --gpu V100 --system rocky:9 --secure-boot on\n",
    .options =
        (const struct option[]){
            WISH_OPTIONS,
            {"machine", "PROFILE", "plan for the machine that `berth machine` described"},
            PARTITION_OPTION,
            {"gpu", "NAME", "or for one with this GPU: sm_86, 8.6 or a name such as A100; may repeat", "GPU"},
            {"driver", "VERSION", "that has this driver now"},
            {"glibc", "VERSION", "as for `berth doctor`; no plan depends on it"},
            {"system", "NAME:RELEASE", "that runs this system, such as ubuntu:24.04, rocky:9 or arch"},
            {"kernel", "RELEASE", "with this kernel, as `uname -r` prints it"},
            {"secure-boot", "on|off", "with or without Secure Boot"},
            {"nvswitch", NULL, "with NVSwitches, as on an HGX or DGX board"},
            {NULL, NULL, NULL},
        },
    .settings = SETTING_BIT(SETTING_PROBE_TIMEOUT),
    .run = run_plan,
};

static const struct command command_driver_install = {
    .name = "driver install",
    .question = "install it, as root",
    .usage = "[options]",
    .description = "Shows the plan, asks, and takes its steps. The package manager simulates them before anything is\n"
                   "removed. It stops at the first failure and says what state the machine is in. It never reboots.",
    .examples = "  sudo berth driver install\n"
                "  sudo berth driver install --branch 580 --yes\n"
                "  berth driver install --dry-run\n",
    .options =
        (const struct option[]){
            WISH_OPTIONS,
            {"yes", NULL, "do not ask; this accepts NVIDIA's licence too"},
            {"dry-run", NULL, "show the plan, and run nothing"},
            {NULL, NULL, NULL},
        },
    .settings = SETTING_BIT(SETTING_PROBE_TIMEOUT),
    .run = run_install,
};

const struct command command_driver = {
    .name = "driver",
    .question = "which driver does this machine need, and how is it installed?",
    .description = "Plans and installs NVIDIA's driver through the distribution's package manager.",
    .examples = "  berth driver plan\n  sudo berth driver install\n",
    .members = (const struct command *const[]){&command_driver_plan, &command_driver_install, NULL},
};
