/* Comes to the verdict, and gives the reasons for it. */
#include "provision/driver/plan.h"

#define FIRST_FOR_CUDA_13 580

#define ADD(plan, list, ...) strings_add((plan)->arena, &(plan)->list, text_format((plan)->arena, __VA_ARGS__))
#define CONCLUDE(plan, outcome, ...) \
    ((plan)->verdict = (outcome), (plan)->summary = text_format((plan)->arena, __VA_ARGS__))

static bool belongs_elsewhere(struct driver_plan *plan)
{
    const struct machine *machine = plan->machine;
    bool tegra = plan->host->is_tegra;
    EACH (card, plan->host->cards)
        tegra |= text_is(cell(family_of_sm(card->sm), "kernel_module"), "Tegra");
    if (machine->platform == PLATFORM_WSL) {
        CONCLUDE(plan, DRIVER_HOSTS, "this is WSL2, where the driver is the Windows host's");
        ADD(plan, notes, "install NVIDIA's driver in Windows, then run `wsl --shutdown` there");
        ADD(plan, notes, "install no Linux driver here: it would hide the one that Windows shares");
    } else if (machine->container) {
        CONCLUDE(plan, DRIVER_HOSTS, "this is a container (%s), where the driver is the host's", machine->container);
        ADD(plan, notes, "run `berth driver plan` on the host, and install no driver in the image");
    } else if (tegra) {
        CONCLUDE(plan, DRIVER_HOSTS, "this is a Jetson, whose driver is part of JetPack");
        ADD(plan, notes, "upgrade JetPack as a whole: the drivers for PCI cards do not work here");
    } else if (!plan->host->cards.count) {
        CONCLUDE(plan, DRIVER_NO_GPU, "there is no NVIDIA GPU, so no driver is needed");
        ADD(plan, notes, "to plan for another machine: berth driver plan --gpu A100 --system ubuntu:24.04");
    }
    return plan->summary;
}

static struct driver_need wished(const struct driver_plan *plan)
{
    return (struct driver_need){plan->wishes.branch, plan->wishes.branch, plan->wishes.flavour};
}

/* A card that answers proves that the loaded driver drives it, whatever the tables say. */
static bool joint_need(const struct driver_plan *plan, bool trusts_answers, struct driver_need *need)
{
    bool possible = true;
    *need = (struct driver_need){0};
    for (size_t i = 0; i < plan->host->cards.count; i++)
        if (plan->driven[i] && !(trusts_answers && plan->host->cards.items[i].answers))
            possible &= need_join(need, need_of_card(&plan->host->cards.items[i]));
    return need_join(need, wished(plan)) && possible;
}

static enum flavour loaded_flavour(const struct machine *machine)
{
    const struct kernel_module *module = &machine->module;
    return !module->flavour_known ? FLAVOUR_ANY : module->is_open_flavour ? FLAVOUR_OPEN : FLAVOUR_PROPRIETARY;
}

static enum flavour installed_flavour(const struct host *host)
{
    enum flavour flavour = FLAVOUR_ANY;
    EACH (package, host->packages)
        if (package_branch(package) && package_flavour(package) && flavour != FLAVOUR_OPEN)
            flavour = package_flavour(package);
    return flavour;
}

static bool stays(struct driver_plan *plan, struct driver_need need, const char *version, enum flavour flavour)
{
    int branch = version_parse(version).part[0];
    if (!need_is_met(need, branch, flavour))
        return false;
    plan->offer = (struct offer){.branch = branch, .flavour = flavour};
    return true;
}

/* Whether what the machine has will do, as it is or with a little help. */
static bool keep_present(struct driver_plan *plan, struct driver_need need, bool possible)
{
    const struct host *host = plan->host;
    const char *loaded = plan->machine->driver_version, *on_disk = host->inspected ? host->library_version : loaded;
    bool matched = loaded && text_is(on_disk, loaded);
    struct driver_need unproven;
    if (matched && joint_need(plan, true, &unproven) && stays(plan, unproven, loaded, loaded_flavour(plan->machine))) {
        CONCLUDE(plan, DRIVER_FITS, "driver %s already fits", loaded);
        return true;
    }
    enum flavour flavour = installed_flavour(host);
    if (possible && on_disk && host->has_module && text_is(text_or(host->module_version, on_disk), on_disk) &&
        stays(plan, need, on_disk, !flavour && matched ? loaded_flavour(plan->machine) : flavour)) {
        CONCLUDE(plan, DRIVER_REBOOT, "driver %s is installed and fits, but %s", on_disk,
                 loaded ? text_format(plan->arena, "the earlier module, %s, is still loaded", loaded)
                        : "its module is not loaded");
        return true;
    }
    const struct host_package *sources = package_find(host, "*dkms akmod-* nvidia-dkms-*");
    if (possible && on_disk && sources && !host->has_module && stays(plan, need, sources->version, flavour)) {
        CONCLUDE(plan, DRIVER_REBUILD, "driver %s is installed and fits, but has no module for kernel %s", on_disk,
                 text_or(host->kernel, "that runs"));
        return true;
    }
    return false;
}

static const char *origin(const struct driver_plan *plan)
{
    const char *source = cell(plan->offer.row, "from");
    return text_is(source, "nvidia")      ? "NVIDIA's repository"
           : text_is(source, "rpmfusion") ? "RPM Fusion"
           : text_is(source, "aur")       ? "the AUR"
                                          : text_format(plan->arena, "the packages for %s", plan->system.label);
}

static bool take_offer(struct driver_plan *plan, struct driver_need need)
{
    if (!plan->system.family || plan->system.is_image) {
        plan->offer = (struct offer){NULL, need.last ? need.last : need.first, !need.last, need.flavour};
        CONCLUDE(plan, DRIVER_MANUAL, "berth has no steps for %s%s", plan->system.label,
                 plan->system.is_image ? ", whose root is an image" : "");
        PUSH(plan->arena, plan->by_hand,
             {.text = text_format(plan->arena, "install %s, as the system's own manual says",
                                  need_text(plan->arena, need))});
        return true;
    }
    plan->offer = offer_choose(plan->arena, plan->host, &plan->system, need, plan->wishes.source);
    if (plan->offer.row)
        CONCLUDE(plan, text_is(cell(plan->offer.row, "from"), "aur") ? DRIVER_MANUAL : DRIVER_INSTALL,
                 "install driver %d%s with the %s kernel module, from %s", plan->offer.branch,
                 plan->offer.or_newer ? " or newer" : "", flavour_name(plan->offer.flavour), origin(plan));
    return plan->offer.row;
}

/* Gives up the cards whose support ended first, if any others remain. */
static bool drop_oldest(struct driver_plan *plan)
{
    const struct host *host = plan->host;
    struct driver_need all = {0};
    for (size_t i = 0; i < host->cards.count; i++)
        if (plan->driven[i])
            need_join(&all, need_of_card(&host->cards.items[i]));
    bool others = false;
    for (size_t i = 0; i < host->cards.count; i++)
        others |= plan->driven[i] && need_of_card(&host->cards.items[i]).last != all.last;
    for (size_t i = 0; others && i < host->cards.count; i++)
        plan->driven[i] &= need_of_card(&host->cards.items[i]).last != all.last;
    return others;
}

static bool is_set_aside(const struct host_card *card)
{
    return text_matches(card->owner, "vfio* *-vfio-pci *_vfio_pci pci-stub pciback");
}

static void decide(struct driver_plan *plan)
{
    bool any = false;
    for (size_t i = 0; i < plan->host->cards.count; i++)
        any |= plan->driven[i] = !is_set_aside(&plan->host->cards.items[i]);
    if (!any) {
        CONCLUDE(plan, DRIVER_HOSTS, "every GPU is set aside for virtual machines, so the driver is the guest's");
        return;
    }
    struct driver_need need;
    bool possible;
    do {
        possible = joint_need(plan, false, &need);
        if (keep_present(plan, need, possible) || (possible && take_offer(plan, need)))
            return;
    } while (drop_oldest(plan));

    memset(plan->driven, 0, plan->host->cards.count * sizeof(bool));
    if (!possible) {
        CONCLUDE(plan, DRIVER_UNAVAILABLE, "no driver for these cards is as asked: %s",
                 need_text(plan->arena, wished(plan)));
        return;
    }
    CONCLUDE(plan, DRIVER_UNAVAILABLE, "berth knows no package%s for %s that has %s%s",
             plan->wishes.source ? text_format(plan->arena, " from --source %s", plan->wishes.source) : "",
             plan->system.label, need_text(plan->arena, need), fabric_of(plan->host) ? ", and Fabric Manager" : "");
    strings_append(plan->arena, &plan->notes, offers_text(plan->arena, &plan->system));
    if (need.last && need.last < FIRST_FOR_CUDA_13 && !plan->wishes.branch)
        ADD(plan, notes,
            "NVIDIA no longer maintains branch %d, and its .run file builds only for kernels of its time: "
            "use an older release of the system, or a newer card",
            need.last);
}

static void explain_cards(struct driver_plan *plan)
{
    for (size_t i = 0; i < plan->host->cards.count; i++) {
        const struct host_card *card = &plan->host->cards.items[i];
        const char *family = cell(family_of_sm(card->sm), "architecture");
        const char *need = need_text(plan->arena, need_of_card(card));
        if (is_set_aside(card))
            ADD(plan, notes, "%s is bound to %s, for a virtual machine, and is left alone", card->name, card->owner);
        else if (!plan->driven[i] && plan->verdict != DRIVER_UNAVAILABLE)
            ADD(plan, notes, "%s will have NO driver: it needs %s, and one driver must serve all cards", card->name,
                need);
        else if (family)
            ADD(plan, reasons, "%s (%s, sm_%d) needs %s", card->name, family, card->sm, need);
        else if (!card->answers)
            ADD(plan, reasons, "%s is not in berth's tables, and probably needs %s", card->name, need);
    }
}

static void explain_offer(struct driver_plan *plan)
{
    const struct offer *offer = &plan->offer;
    struct driver_need need;
    joint_need(plan, false, &need);
    if (plan->machine->driver_version && offer->row)
        ADD(plan, reasons, "the loaded driver is %s%s%s%s", plan->machine->driver_version,
            loaded_flavour(plan->machine) ? ", " : "", text_or(flavour_name(loaded_flavour(plan->machine)), ""),
            !plan->host->inspected || text_is(plan->host->library_version, plan->machine->driver_version)
                ? ""
                : ", and no libcuda of that version is installed");
    if (offer->row && !need.flavour)
        ADD(plan, reasons, "either module would do, and the %s one is the usual one in this branch",
            flavour_name(offer->flavour));
    if (text_is(cell(offer->row, "from"), "nvidia") && !plan->wishes.source)
        ADD(plan, reasons, "%s",
            strings_have(plan->host->repositories, "nvidia")
                ? "NVIDIA's repository is switched on, and its packages do not mix with others"
                : "the distribution has no packages of its own that would do");
    if (offer->row && fabric_of(plan->host))
        ADD(plan, reasons, "the GPUs are joined by NVSwitches, so CUDA starts only with Fabric Manager");

    bool limited = false;
    for (size_t i = 0; i < plan->host->cards.count; i++)
        limited |= plan->driven[i] && need_of_card(&plan->host->cards.items[i]).last;
    if (offer->branch && offer->branch < FIRST_FOR_CUDA_13 && !limited && (offer->row || !offer->or_newer))
        ADD(plan, notes, "branch %d is too old for CUDA 13; `berth driver plan --branch %d` plans for one that runs it",
            offer->branch, FIRST_FOR_CUDA_13);
    if (limited && offer->branch >= FIRST_FOR_CUDA_13)
        ADD(plan, notes, "CUDA 13 has dropped the cards before Turing: use builds for CUDA 12 on them");
}

struct driver_plan *driver_plan(struct arena *arena, const struct machine *machine, const struct host *host,
                                struct driver_wishes wishes)
{
    struct driver_plan *plan = NEW(arena, struct driver_plan);
    *plan = (struct driver_plan){arena,
                                 machine,
                                 host,
                                 wishes,
                                 system_of(arena, host),
                                 .driven = arena_alloc(arena, host->cards.count, sizeof(bool))};
    if (belongs_elsewhere(plan))
        return plan;
    decide(plan);
    explain_cards(plan);
    if (plan->verdict == DRIVER_UNAVAILABLE || plan->verdict == DRIVER_HOSTS)
        return plan;
    explain_offer(plan);
    EACH (line, host->module_forbidden_by)
        PUSH(arena, plan->by_hand,
             {.text = text_format(arena, "remove the line that forbids the module, in %s", *line)});
    driver_plan_steps(plan);
    return plan;
}
