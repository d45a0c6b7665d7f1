/* Rules about the kernel module, and about who owns each card. */
#include "base/quote.h"
#include "diagnose/rules.h"

static bool needs_open_module(const struct gpu *gpu)
{
    return text_is(cell(family_of_sm(gpu->sm), "kernel_module"), "open only");
}

static bool needs_proprietary_module(const struct gpu *gpu)
{
    return text_is(cell(family_of_sm(gpu->sm), "kernel_module"), "proprietary only");
}

/* The last driver branch that drives this card, or 0 while that is the current one. */
static int last_branch(const struct gpu *gpu)
{
    return cell_version(family_of_sm(gpu->sm), "last_driver_branch").part[0];
}

static void suggest_driver(const struct gpu *gpu, struct finding *found)
{
    struct arena *arena = found->arena;
    int branch = last_branch(gpu);
    finding_fix(found, "install %s, then reboot",
                branch ? text_format(arena, "driver %d with the proprietary module, the last for this card", branch)
                : needs_open_module(gpu) ? "a driver with the open kernel module"
                                         : "NVIDIA's driver");
    suggest_driver_plan(found);
}

static void explain_not_loaded(const struct facts *facts, struct finding *found)
{
    const struct kernel_module *module = &facts->machine->module;
    bool nouveau = false;
    EACH (gpu, facts->machine->gpus)
        nouveau |= text_is(gpu->owner, "nouveau");
    EACH (line, module->disabled_by)
        finding_evidence(found, "%s", *line);
    EACH (line, module->blacklisted_by)
        finding_evidence(found, "%s", *line);

    finding_fix(found, "load it, and read the kernel's log if that fails");
    finding_command(found, "sudo modprobe nvidia || sudo dmesg | tail");
    if (module->disabled_by.count) {
        finding_summary(found, "the NVIDIA kernel module is switched off by the system's configuration");
        finding_fix(found, "remove that line (with PRIME: sudo prime-select on-demand), then load the module");
    } else if (!module->file && facts->machine->container) {
        finding_summary(found, "the NVIDIA kernel module is not loaded on this container's host");
        finding_fix(found, "install or load the driver on the host, then start the container again");
    } else if (!module->file) {
        finding_summary(found, "no NVIDIA kernel module was built for the running kernel, %s", module->release);
        finding_evidence(found, "/lib/modules/%s/modules.dep lists none", module->release);
        if (module->other_releases.count)
            finding_evidence(found, "there is one for %s", strings_join(found->arena, module->other_releases, ", "));
        finding_fix(found, "install the module for this kernel, or its headers so that dkms can build one");
        suggest_driver_plan(found);
    } else if (nouveau) {
        finding_summary(found, "nouveau owns the card, so the NVIDIA kernel module cannot load");
        finding_fix(found, "blacklist nouveau, rebuild the initial RAM disk, and reboot");
        suggest_driver_plan(found);
    } else if (module->secure_boot) {
        finding_summary(found,
                        "the NVIDIA kernel module is not loaded: Secure Boot has probably rejected its signature");
        finding_evidence(found, "%s exists, and Secure Boot is on; the kernel's log would say \"Key was rejected\"",
                         module->file);
        finding_fix(found, "enrol the key that signs it, then reboot and confirm the key");
        finding_command(found, "sudo mokutil --import %s",
                        text_has(facts->machine->distribution, "ubuntu") ? "/var/lib/shim-signed/mok/MOK.der"
                                                                         : "/var/lib/dkms/mok.pub");
    } else {
        finding_evidence(found, "%s exists", module->file);
    }
}

static void check_loaded(const struct facts *facts, struct report *report)
{
    const struct machine *machine = facts->machine;
    const struct kernel_module *module = &machine->module;
    /* A sandbox may hide /proc/driver, and still give working nodes. */
    if (module->loaded || machine->nvml.end == CALL_SUCCEEDED || (machine->container && !machine->control_node.failure))
        return;
    bool installed = module->file || module->other_releases.count || facts->installs->host;
    /* Without /proc/driver/nvidia, only the card's owner shows that the host has a driver. */
    EACH (gpu, machine->gpus)
        if (machine->container && text_is(gpu->owner, "nvidia"))
            return;
    struct finding *found =
        report_error(report, installed ? FAULT_KERNEL_MODULE_NOT_LOADED : FAULT_DRIVER_NOT_INSTALLED, "nvidia");
    finding_summary(found, installed ? "the NVIDIA kernel module is not loaded"
                                     : "there is an NVIDIA GPU, and no driver for it");
    EACH (gpu, machine->gpus)
        finding_evidence(found, "%s is %s", gpu_label(report->arena, gpu),
                         gpu->owner ? text_format(report->arena, "bound to %s", gpu->owner) : "bound to no driver");
    finding_evidence(found, "/proc/driver/nvidia does not exist");
    if (installed)
        explain_not_loaded(facts, found);
    else if (machine->container)
        finding_fix(found, "install the driver on the host, never in the container; then start it again with the GPU");
    else
        suggest_driver(machine->gpus.items, found);
}

/* One card that the module will not drive is an error only where no other card works. */
static struct finding *report_card(const struct facts *facts, const struct gpu *gpu, enum fault fault,
                                   struct report *report)
{
    bool others = false;
    EACH (other, facts->machine->gpus)
        others |= other != gpu && gpu_is_usable(other);
    struct finding *found = report_add(report, others && !gpu_is_usable(gpu) ? SEVERITY_WARNING : SEVERITY_ERROR, fault,
                                       text_or(gpu->bus, gpu->name));
    found->gpu = others ? gpu : NULL;
    return found;
}

static void check_owner(const struct facts *facts, const struct gpu *gpu, struct report *report)
{
    if (!gpu->owner || text_starts(gpu->owner, "nvidia") || gpu->answers)
        return;
    struct finding *found = report_card(facts, gpu, FAULT_KERNEL_MODULE_NOT_LOADED, report);
    finding_summary(found, "%s owns %s, so NVIDIA's module cannot drive it", gpu->owner, gpu_label(report->arena, gpu));
    finding_evidence(found, "/sys/bus/pci/devices/%s/driver points at %s", gpu->bus, gpu->owner);
    finding_fix(found, "unless it is set aside for a virtual machine, take it out of %s's configuration and reboot",
                gpu->owner);
    finding_command(found, "grep -r %s /etc/modprobe.d /proc/cmdline",
                    quote_shell(report->arena, text_slice(report->arena, gpu->owner, strcspn(gpu->owner, "-_"))));
    found->fix.needs_root = true;
}

static void check_flavour(const struct facts *facts, const struct gpu *gpu, struct report *report)
{
    const struct kernel_module *module = &facts->machine->module;
    bool dropped = driver_dropped(version_parse(module->version), gpu->sm);
    bool wrong =
        module->flavour_known && (module->is_open_flavour ? needs_proprietary_module(gpu) : needs_open_module(gpu));
    if (gpu->answers || (!dropped && !wrong))
        return;
    struct finding *found = report_card(facts, gpu, FAULT_KERNEL_MODULE_FLAVOUR, report);
    const char *label = gpu_label(report->arena, gpu);
    if (gpu->sm_is_guess)
        found->severity = SEVERITY_WARNING;
    if (dropped)
        finding_summary(found, "driver %s no longer drives %s: its last branch is %d", module->version, label,
                        last_branch(gpu));
    else
        finding_summary(found, "%s needs the %s kernel module", label,
                        module->is_open_flavour ? "proprietary" : "open");
    finding_evidence(found, "it is a %s card (sm_%d)", cell(family_of_sm(gpu->sm), "architecture"), gpu->sm);
    finding_evidence(found, "the loaded module is %s, %s", text_or(module->version, "?"),
                     module->is_open_flavour ? "open" : "proprietary");
    suggest_driver(gpu, found);
}

static void check_fabric_manager(const struct facts *facts, struct report *report)
{
    const struct machine *machine = facts->machine;
    /* A container cannot see the host's processes, so there only the live probe can tell. */
    if (!machine->nvswitches || machine->fabric_manager_runs || machine->container || !machine->module.loaded)
        return;
    /* A guest's fabric may be managed from outside, and /proc may hide others' processes. */
    struct finding *found = report_warning(report, FAULT_FABRIC_MANAGER_DOWN, "nv-fabricmanager");
    finding_summary(found, "Fabric Manager does not seem to run, and CUDA cannot start on this machine without it");
    finding_evidence(found, "%d NVSwitch devices are on the bus, and no nv-fabricmanager process is to be seen",
                     machine->nvswitches);
    finding_fix(found, "install Fabric Manager %s, the driver's own version, and start it",
                text_or(machine->driver_version, ""));
    finding_command(found, "sudo systemctl enable --now nvidia-fabricmanager");
}

void diagnose_module(const struct facts *facts, struct report *report)
{
    if (!facts->machine->gpus.count || facts->machine->platform != PLATFORM_NATIVE)
        return;
    check_loaded(facts, report);
    EACH (gpu, facts->machine->gpus) {
        /* Installing or loading the driver deals with nouveau, but not with a card that is set aside. */
        if (facts->machine->module.loaded || !text_is(gpu->owner, "nouveau"))
            check_owner(facts, gpu, report);
        if (facts->machine->module.loaded)
            check_flavour(facts, gpu, report);
    }
    check_fabric_manager(facts, report);
}
