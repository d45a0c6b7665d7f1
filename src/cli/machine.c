/* berth machine */
#include "check/check.h"
#include "cli/command.h"
#include "cli/partition.h"
#include "inspect/machine/profile.h"
#include "provision/driver/host.h"

static int run(struct invocation *invocation)
{
    if (option_value(invocation, "partition"))
        return partition_show(invocation);
    EACH (option, invocation->options)
        if (text_matches(option->name, "refresh dry-run account qos constraint gpu-type"))
            return refuse(invocation->output, EXIT_USAGE, "--%s needs --partition", option->name);
    struct check *check = check_begin(invocation->arena, invocation->variables, NULL,
                                      setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT));
    const struct machine *machine = check->machine;
    json_t *document = document_new(true);
    json_merge(document, profile_write(invocation->arena, machine));
    struct runner *runner = output_runner(invocation->output, invocation->variables, false);
    json_object_set_new(document, "host", host_write(host_read(runner, check->machine, &check->installs)));
    document_print(invocation->output, document, false);
    if (machine->gpus.count && machine->nvml.end != CALL_SUCCEEDED)
        tell(invocation->output,
             "the driver did not answer, so this profile comes from files alone; `berth doctor` says why");
    check_end(check);
    return EXIT_FINE;
}

const struct command command_machine = {
    .name = "machine",
    .question = "print this machine's profile, to plan for it from elsewhere",
    .usage = "[options]",
    .description =
        "Prints the GPUs, the driver and the C library as JSON. `berth doctor --machine FILE` then answers\n"
        "for this machine on any other, such as a login node with no GPU.\n"
        "With --partition it prints that of a SLURM partition's node, which a short job fetches the first time.\n"
        "doctor, explain, env create and driver plan then take --partition, and submit checks jobs against it.",
    .examples = "  berth machine > node.json\n"
                "  berth doctor --machine node.json -- python train.py\n"
                "  berth machine --partition gpu\n"
                "  berth doctor --partition gpu -- python train.py\n",
    .options = (const struct option[]){{"partition", "NAME", "of a node of this SLURM partition"},
                                       {"refresh", NULL, "fetch it again, though one is remembered"},
                                       {"dry-run", NULL, "print the job that would fetch it, and queue nothing"},
                                       {NULL}},
    .settings = SETTING_BIT(SETTING_PROBE_TIMEOUT) | SETTING_BIT(SETTING_ACCOUNT) | SETTING_BIT(SETTING_QOS) |
                SETTING_BIT(SETTING_CONSTRAINT) | SETTING_BIT(SETTING_GPU_TYPE),
    .run = run,
};
