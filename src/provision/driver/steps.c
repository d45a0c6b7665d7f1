/* From a verdict to the steps: what goes, what comes, and what is left for the user. */
#include "provision/driver/recipe.h"

#define UBUNTU_PREBUILT_KERNELS "generic* virtual* lowlatency* aws* azure* gcp* oracle* nvidia* oem*"
#define FABRIC_PACKAGES "nvidia-fabric*manager*"

/* What is gathered before the first step can be written. */
struct work {
    struct driver_plan *plan;
    strings repositories;
    bool builds_module, uses_akmods, adds_toolkit;
};

/* The first row that fits counts. `follower` brings the headers of later kernels. */
static const struct {
    const char *families, *kernels, *exact, *follower;
} header_packages[] = {
    {"debian", "*-pve", "proxmox-headers-{kernel}", "proxmox-default-headers"},
    {"debian ubuntu", "*", "linux-headers-{kernel}", "linux-headers-{kernel_package}"},
    {"rhel", "*uek*", "kernel-uek-devel-{kernel}", NULL},
    {"rhel", "*+64k", "kernel-64k-devel-{kernel}", NULL},
    {"rhel", "6.12.*amzn*", "kernel6.12-devel-{kernel}", NULL},
    {"rhel fedora", "?*", "kernel-devel-{kernel}", NULL},
    {"rhel fedora", "*", NULL, "kernel-devel"},
    {"opensuse", "*", NULL, "kernel-{kernel_package}-devel"},
    {"arch", "*", NULL, "{kernel_package}-headers"},
};

static void want(struct driver_plan *plan, const char *template)
{
    strings names = recipe_words(plan, template);
    EACH (name, names)
        strings_add(plan->arena, &plan->install, *name);
}

static void advise(struct driver_plan *plan, advice_list *list, const char *text, const char *command)
{
    PUSH(plan->arena, *list, {text, text_words(plan->arena, command, " ")});
}

static void want_headers(struct driver_plan *plan)
{
    for (size_t i = 0; !plan->host->has_headers && i < COUNT(header_packages); i++) {
        if (text_matches(plan->system.family->name, header_packages[i].families) &&
            text_matches(text_or(plan->host->kernel, ""), header_packages[i].kernels)) {
            want(plan, plan->host->kernel ? header_packages[i].exact : NULL);
            want(plan, header_packages[i].follower);
            return;
        }
    }
}

static bool has_prebuilt_module(const struct driver_plan *plan)
{
    const char *kernel = recipe_words(plan, "{kernel_package}").items[0];
    if (!cell(plan->offer.row, "prebuilt"))
        return false;
    if (text_is(plan->system.family->name, "ubuntu")) /* Pop!_OS builds its own kernels, under Ubuntu's names */
        return !text_is(plan->host->id, "pop") && text_matches(kernel, UBUNTU_PREBUILT_KERNELS);
    return !text_is(plan->system.family->name, "arch") || text_is(kernel, "linux");
}

/* The settings panel serves any branch, and one pin replaces another by itself. */
static bool may_go(const struct driver_plan *plan, const struct host_package *package)
{
    return package_branch(package) && !text_is(package->name, "nvidia-settings") &&
           !(text_has(package->name, "-pinning-") && cell(plan->offer.row, "pin"));
}

static bool is_in_the_way(const struct driver_plan *plan, const struct host_package *package)
{
    const struct offer *offer = &plan->offer;
    int branch = package_branch(package);
    /* Much depends on Arch's nvidia-utils, so it is upgraded where it is. */
    if (text_is(plan->system.family->name, "arch") && strings_have(plan->install, package->name))
        return false;
    if (offer->or_newer ? branch < offer->branch : branch != offer->branch)
        return true;
    if (package_flavour(package) && package_flavour(package) != offer->flavour)
        return true;
    /* Ubuntu has each branch twice. */
    bool wants_server = *recipe_words(plan, "{server}").items[0];
    return text_has(cell(offer->row, "packages"), "{server}") &&
           text_has(package->name, text_format(plan->arena, "-%d", branch)) &&
           !text_matches(package->name, FABRIC_PACKAGES " *nscq*") &&
           text_has(package->name, "-server") != wants_server;
}

static void gather_driver(struct work *work)
{
    struct driver_plan *plan = work->plan;
    const struct row *row = plan->offer.row;
    work->repositories = text_words(plan->arena, cell(row, "repositories"), " ");
    work->builds_module = !has_prebuilt_module(plan);
    work->uses_akmods = text_starts(cell(row, "module"), "akmod");
    if (work->builds_module)
        want_headers(plan);
    want(plan, cell(row, work->builds_module ? "module" : "prebuilt"));
    want(plan, cell(row, "packages"));
    want(plan, plan->host->is_desktop ? cell(row, "desktop") : NULL);
    want(plan, fabric_of(plan->host) ? cell(row, "fabric") : NULL);
    want(plan, fabric_of(plan->host) == FABRIC_NVLINK5 ? "nvlsm" : NULL);
    /* To keep a part of the old driver, apt would install the rest of some other. So all of it goes, or none. */
    bool all_go = false;
    EACH (package, plan->host->packages)
        all_go |= plan->system.family->manager == &manager_apt && may_go(plan, package) && is_in_the_way(plan, package);
    EACH (package, plan->host->packages)
        if (may_go(plan, package) && (all_go || is_in_the_way(plan, package)))
            PUSH(plan->arena, plan->remove, package->name);
}

/* For a driver that stays, Fabric Manager must come in that very version. Returns whether there will be one. */
static bool gather_fabric_manager(struct work *work)
{
    struct driver_plan *plan = work->plan;
    struct arena *arena = plan->arena;
    const char *version = text_or(plan->host->library_version, plan->machine->driver_version);
    const struct host_package *present = package_find(plan->host, FABRIC_PACKAGES);
    if (present && version_compare(version_parse(present->version), version_parse(version)) == 0)
        return true;
    struct driver_need same = {plan->offer.branch, plan->offer.branch, plan->offer.flavour};
    const struct row *row = offer_choose(arena, plan->host, &plan->system, same, plan->wishes.source).row;
    if (!row || present || plan->host->has_runfile) {
        advise(plan, &plan->by_hand,
               text_format(arena, "install Fabric Manager %s, the driver's own version, and start it", version), NULL);
        return false;
    }
    work->repositories = text_words(arena, cell(row, "repositories"), " ");
    strings names = recipe_words(plan, cell(row, "fabric"));
    const char *form = text_replace(arena, plan->system.family->manager->exact_version, "{version}", version);
    EACH (name, names)
        PUSH(arena, plan->install, text_replace(arena, form, "{name}", *name));
    want(plan, fabric_of(plan->host) == FABRIC_NVLINK5 ? "nvlsm" : NULL);
    return true;
}

static void gather_toolkit(struct work *work)
{
    struct driver_plan *plan = work->plan;
    work->adds_toolkit = !plan->host->has_container_toolkit && !plan->wishes.refuses_containers &&
                         (plan->host->engines.count || plan->wishes.wants_containers);
    if (!work->adds_toolkit)
        return;
    want(plan, "nvidia-container-toolkit");
    if (!strings_have(work->repositories, "nvidia") && !strings_have(plan->host->repositories, "nvidia"))
        PUSH(plan->arena, work->repositories, "container-toolkit");
}

static void plan_signing(struct work *work)
{
    struct driver_plan *plan = work->plan;
    const struct family *family = plan->system.family;
    if (!plan->host->secure_boot)
        return;
    if (!family->dkms_key) {
        advise(plan, &plan->by_hand,
               "Secure Boot is on: if the kernel enforces signatures, sign the module with your "
               "own key, or switch Secure Boot off",
               NULL);
    } else if (!work->builds_module) {
        PUSH(plan->arena, plan->reasons, "Secure Boot is on, and accepts this module, which the distribution signs");
    } else if (text_is(family->name, "opensuse")) {
        advise(plan, &plan->by_hand,
               "Secure Boot is on: at the next start choose \"Enroll MOK\" on the console, and "
               "give root's password",
               NULL);
    } else {
        if (plan->verdict == DRIVER_INSTALL)
            want(plan, "mokutil");
        advise(plan, &plan->by_hand,
               "Secure Boot is on: unless it is enrolled already, offer the key that signs the module; at the next "
               "start choose \"Enroll MOK\" on the console",
               text_format(plan->arena, "mokutil --import %s",
                           work->uses_akmods ? "/etc/pki/akmods/certs/public_key.der" : family->dkms_key));
    }
}

static void plan_packages(struct work *work)
{
    struct driver_plan *plan = work->plan;
    struct arena *arena = plan->arena;
    const struct package_manager *manager = plan->system.family->manager;
    if (!plan->install.count)
        return;
    recipe_repositories(plan, work->repositories);
    recipe_run(plan, PHASE_PREPARE, text_format(arena, "hold the driver to branch %d", plan->offer.branch),
               cell(plan->offer.row, "pin"));
    if (plan->verdict == DRIVER_INSTALL && plan->host->has_runfile)
        recipe_run(plan, PHASE_REMOVE, "remove the driver that a .run file installed", RUNFILE_UNINSTALLER " --silent");
    if (plan->remove.count) {
        struct driver_step step = {PHASE_REMOVE, "remove the old driver's packages",
                                   text_words(arena, manager->remove, " "),
                                   .simulation = text_words(arena, manager->simulate_remove, " ")};
        strings_append(arena, &step.command, plan->remove);
        strings_append(arena, &step.simulation, plan->remove);
        PUSH(arena, plan->steps, step);
    }
    recipe_install(plan, PHASE_INSTALL,
                   plan->verdict == DRIVER_INSTALL ? "install the driver" : "install what is missing", plan->install);
    if (text_is(manager->name, "pacman"))
        PUSH(arena, plan->notes,
             "the module must match the kernel: if the system is not up to date, run `pacman -Syu` "
             "and reboot first");
}

static void plan_module(struct work *work)
{
    struct driver_plan *plan = work->plan;
    bool has_dkms =
        plan->verdict == DRIVER_REBUILD || (plan->verdict == DRIVER_INSTALL && work->builds_module &&
                                            !plan->host->has_module && package_find(plan->host, "*dkms nvidia-dkms-*"));
    if (work->uses_akmods && plan->verdict != DRIVER_REBOOT) /* left alone it builds in the background, unseen */
        recipe_run(plan, PHASE_CONFIGURE, "build the kernel module",
                   plan->host->secure_boot ? "kmodgenca -a; akmods --force --rebuild" : "akmods --force");
    else if (has_dkms)
        recipe_run(plan, PHASE_CONFIGURE, "build the kernel module", "dkms autoinstall");
    if (!plan->host->has_nouveau)
        return;
    /* This comes last, so that a failure before it leaves the screen working. */
    const char *text = "keep nouveau from taking the cards at the next start";
    const char *tool = text_or(plan->host->initramfs_tool, plan->system.family->initramfs_tool);
    recipe_write(plan, PHASE_CONFIGURE, text, "/etc/modprobe.d/berth-nouveau.conf",
                 "blacklist nouveau\nblacklist nova_core\noptions nouveau modeset=0\n");
    recipe_run(plan, PHASE_CONFIGURE, text,
               text_is(tool, "dracut")       ? "dracut --force --regenerate-all"
               : text_is(tool, "mkinitcpio") ? "mkinitcpio -P"
                                             : "update-initramfs -u -k all");
}

static void plan_services(struct work *work, bool starts_fabric_manager)
{
    struct driver_plan *plan = work->plan;
    if (starts_fabric_manager)
        recipe_run(plan, PHASE_CONFIGURE, "have Fabric Manager run",
                   plan->reboot ? "systemctl enable nvidia-fabricmanager"
                                : "systemctl enable --now nvidia-fabricmanager");
    if (work->adds_toolkit && strings_have(plan->host->engines, "docker")) {
        recipe_run(plan, PHASE_CONFIGURE, "let Docker use the GPUs", "nvidia-ctk runtime configure --runtime=docker");
        if (!plan->reboot)
            advise(plan, &plan->by_hand, "restart Docker, which stops its containers", "systemctl restart docker");
    }
}

static void plan_checks(const struct work *work)
{
    struct driver_plan *plan = work->plan;
    if (plan->reboot)
        advise(plan, &plan->checks, "lists the cards, and the driver's version", "nvidia-smi");
    if (fabric_of(plan->host))
        advise(plan, &plan->checks, "says \"active\"", "systemctl is-active nvidia-fabricmanager");
    if (work->adds_toolkit)
        advise(plan, &plan->checks, "lists the GPUs that containers can have", "nvidia-ctk cdi list");
    advise(plan, &plan->checks, "names what is still wrong, if anything is", "berth doctor");
    advise(plan, &plan->checks, "computes on each card", "berth verify");
}

static void advise_aur(struct work *work)
{
    struct driver_plan *plan = work->plan;
    gather_driver(work);
    strings command = text_words(plan->arena, "yay -S", " ");
    strings_append(plan->arena, &command, plan->install);
    PUSH(plan->arena, plan->by_hand,
         {"berth does not build from the AUR: as an ordinary user, read the recipes and install with an AUR helper, "
          "which offers to replace any other driver",
          command});
}

void driver_plan_steps(struct driver_plan *plan)
{
    const struct host *host = plan->host;
    struct work work = {.plan = plan};
    plan->reboot = plan->verdict != DRIVER_FITS;
    if (plan->verdict == DRIVER_MANUAL && plan->offer.row)
        advise_aur(&work);
    if (plan->verdict == DRIVER_MANUAL || !plan->system.family || plan->system.is_image) {
        plan_checks(&work);
        return;
    }
    bool starts_fabric_manager = fabric_of(host);
    if (plan->verdict == DRIVER_INSTALL) {
        gather_driver(&work);
    } else {
        work.uses_akmods = package_find(host, "akmod-*");
        work.builds_module = !package_find(host, "linux-modules-* *-signed-kmp-*");
        if (plan->verdict == DRIVER_REBUILD)
            want_headers(plan);
        starts_fabric_manager = starts_fabric_manager && !host->fabric_manager_runs && gather_fabric_manager(&work);
    }
    gather_toolkit(&work);
    if (plan->reboot)
        plan_signing(&work);
    plan_packages(&work);
    if (plan->reboot)
        plan_module(&work);
    plan_services(&work, starts_fabric_manager);
    plan_checks(&work);
    if (plan->verdict == DRIVER_INSTALL && plan->machine->driver_version)
        PUSH(plan->arena, plan->notes,
             "stop the GPU jobs first: no new one can start between the install and the reboot");
}
