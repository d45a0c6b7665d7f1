/* Rules about the cards themselves. */
#include "base/units.h"
#include "diagnose/rules.h"
#include "dynlib/nvml.h"

/* Above what a desktop or the driver itself holds. */
#define UNEXPLAINED_MEMORY ((int64_t)1 << 30)

static void check_presence(const struct facts *facts, struct report *report)
{
    if (facts->machine->gpus.count)
        return;
    struct finding *found = report_note(report, FAULT_NO_GPU, "machine");
    finding_summary(found, "%s machine has no NVIDIA GPU", facts->machine->is_local ? "this" : "that");
    if (facts->machine->platform == PLATFORM_WSL)
        finding_evidence(found, "this is WSL, and Windows shares no NVIDIA driver in /usr/lib/wsl/lib");
    else if (facts->machine->is_local)
        finding_evidence(found, "there is none on the PCI bus, in /proc/driver/nvidia or in /dev");
    finding_fix(
        found, "to check a job for another machine, describe that machine, or name a SLURM partition with --partition");
    finding_command(found, "berth doctor --driver 580.65.06 --gpu A100");
}

/* The last stands for any other error. */
static const struct loss {
    int result;
    const char *summary, *fix, *command;
} losses[] = {
    {NVML_ERROR_INSUFFICIENT_POWER, "lacks power", "switch the machine off, and attach all of the card's power cables"},
    {NVML_ERROR_IRQ_ISSUE, "gets no interrupts through",
     "the kernel's log says more; in a virtual machine, check how the card is passed in",
     "sudo dmesg | grep -E 'NVRM|Xid'"},
    {NVML_ERROR_RESET_REQUIRED, "needs a reset", "reboot, or stop all that uses it and reset it with nvidia-smi",
     "sudo reboot"},
    {0, "has fallen off the bus", "reboot; if it happens again, check the card's cooling, power and firmware",
     "sudo reboot"},
};

static const struct loss *loss_of(const struct gpu *gpu)
{
    const struct loss *loss = losses;
    while (loss->result && loss->result != gpu->lost)
        loss++;
    return loss;
}

const char *lost_gpu_text(const struct gpu *gpu)
{
    return loss_of(gpu)->summary;
}

static void check_lost(const struct facts *facts, const struct gpu *gpu, struct report *report)
{
    if (!gpu->lost && !gpu->off_the_bus)
        return;
    struct finding *found = report_error(report, FAULT_GPU_LOST, text_or(gpu->bus, gpu->name));
    found->gpu = machine_usable_gpus(facts->machine) ? gpu : NULL;
    const struct loss *loss = loss_of(gpu);
    finding_summary(found, "%s %s", gpu_label(report->arena, gpu), loss->summary);
    if (gpu->off_the_bus)
        finding_evidence(found, "its PCI configuration space reads all ones");
    if (gpu->lost)
        finding_evidence(found, "NVML reports it as lost, with error %d", gpu->lost);
    finding_fix(found, "%s", loss->fix);
    if (loss->command)
        finding_command(found, "%s", loss->command);
}

static void check_busy(const struct gpu *gpu, struct report *report)
{
    bool exclusive = gpu->compute_mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS ||
                     gpu->compute_mode == NVML_COMPUTEMODE_EXCLUSIVE_THREAD;
    const struct gpu_process *holder = NULL;
    EACH (process, gpu->processes)
        holder = process->computes ? process : holder;
    bool hidden_user = !gpu->has_mig && gpu->memory_used > UNEXPLAINED_MEMORY;
    EACH (process, gpu->processes)
        hidden_user &= process->computes && !process->exists_here;
    bool prohibited = gpu->compute_mode == NVML_COMPUTEMODE_PROHIBITED;
    if (!prohibited && !(exclusive && holder) && !hidden_user)
        return;

    const char *label = gpu_label(report->arena, gpu);
    struct finding *found = report_add(report, prohibited ? SEVERITY_ERROR : SEVERITY_WARNING, FAULT_GPU_BUSY, label);
    found->gpu = gpu;
    finding_fix(found, "see who has which card; `berth run` takes a free one");
    finding_command(found, "berth status");
    if (prohibited) {
        finding_summary(found, "%s is in prohibited mode, and takes no job at all", label);
        finding_evidence(found, "NVML gives its compute mode as prohibited");
        finding_fix(found, "whoever runs this machine can allow computing on it");
        finding_command(found, "sudo nvidia-smi -i %d -c DEFAULT", gpu->index);
    } else if (exclusive && holder) {
        finding_summary(found, "%s is in exclusive mode and taken, so a second job on it gets error 46", label);
        finding_evidence(found, "process %d has its one context, with %s", holder->pid,
                         size_text(report->arena, holder->memory));
    } else {
        finding_summary(found, "%s is in use by a process that cannot be seen from here", label);
        finding_evidence(
            found, "%s of its memory is used, and the driver lists no process that exists here, as in a container",
            size_text(report->arena, gpu->memory_used));
    }
}

/* On this machine, the rules about the kernel module say it. */
static void check_last_branch(const struct machine *machine, const struct gpu *gpu, struct report *report)
{
    if (machine->is_local || !driver_dropped(machine->level.driver, gpu->sm))
        return;
    bool is_sure = !gpu->sm_is_guess;
    EACH (other, machine->gpus)
        is_sure &= driver_dropped(machine->level.driver, other->sm);
    struct finding *found = report_add(report, is_sure ? SEVERITY_ERROR : SEVERITY_WARNING, FAULT_KERNEL_MODULE_FLAVOUR,
                                       text_or(gpu->bus, gpu->name));
    const struct row *family = family_of_sm(gpu->sm);
    finding_summary(found, "driver %s no longer drives %s: its last branch is %s", machine->driver_version,
                    gpu_label(report->arena, gpu), cell(family, "last_driver_branch"));
    finding_evidence(found, "it is a %s card (sm_%d)", cell(family, "architecture"), gpu->sm);
    finding_fix(found, "install driver %s with the proprietary module", cell(family, "last_driver_branch"));
}

static void check_driver_age(const struct machine *machine, const struct gpu *gpu, struct report *report)
{
    struct version first = cell_version(family_of_sm(gpu->sm), "first_cuda");
    if ((machine->is_local && gpu->answers) || gpu->sm_is_guess || !machine->driver_version ||
        !driver_predates(machine->level, gpu->sm))
        return;
    struct finding *found = report_warning(report, FAULT_DRIVER_TOO_OLD, text_or(gpu->bus, gpu->name));
    finding_summary(found, "driver %s is older than %s, and probably does not drive it", machine->driver_version,
                    gpu_label(report->arena, gpu));
    finding_evidence(found, "sm_%d came with CUDA %s", gpu->sm, version_text(report->arena, first));
    finding_fix(found, "install driver %s or later", text_or(driver_paired_with(first), "of that time"));
    if (machine->is_local)
        suggest_driver_plan(found);
}

void diagnose_hardware(const struct facts *facts, struct report *report)
{
    check_presence(facts, report);
    EACH (gpu, facts->machine->gpus) {
        check_lost(facts, gpu, report);
        check_busy(gpu, report);
    }
    EACH (gpu, facts->machine->gpus) {
        check_last_branch(facts->machine, gpu, report);
        check_driver_age(facts->machine, gpu, report);
    }
    if (!facts->machine->is_local && facts->machine->gpus.count && !facts->machine->driver_version)
        finding_summary(report_error(report, FAULT_DRIVER_NOT_INSTALLED, "machine"),
                        "that machine has a GPU and no driver");
}
