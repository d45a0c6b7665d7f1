/* Fills in templates, and knows how each repository is switched on. */
#include "provision/driver/recipe.h"

#define CUDA_REPOSITORY "https://developer.download.nvidia.com/compute/cuda/repos/{repository}/{processor}"
#define TOOLKIT_REPOSITORY "https://nvidia.github.io/libnvidia-container"
#define TOOLKIT_RPMS TOOLKIT_REPOSITORY "/stable/rpm/nvidia-container-toolkit.repo"
#define TOOLKIT_KEY "/usr/share/keyrings/nvidia-container-toolkit.asc"
#define KEYRING "cuda-keyring_1.1-1_all.deb"
#define APT_FETCH "/usr/lib/apt/apt-helper download-file " /* always there, unlike curl, and it takes apt's proxy */
#define APT_SOURCES "/etc/apt/sources.list.d/"
#define DNF4_ADD "install dnf-plugins-core; dnf config-manager --add-repo "
#define DNF5_ADD "install dnf5-plugins; dnf config-manager addrepo --from-repofile="
#define FUSION(part) " https://mirrors.rpmfusion.org/" part "/fedora/rpmfusion-" part "-release-{release}.noarch.rpm"

/* The first row for a key whose pattern fits "FAMILY:ID:RELEASE" counts. */
static const struct repository {
    const char *key, *systems, *text, *commands, *apt_entry;
} repositories[] = {
    {"nvidia", "ubuntu:* debian:*", "add NVIDIA's repository",
     APT_FETCH CUDA_REPOSITORY "/" KEYRING " /var/cache/apt/archives/partial/" KEYRING
                               "; dpkg --install /var/cache/apt/archives/partial/" KEYRING,
     NULL},
    {"nvidia", "rhel:*", "add NVIDIA's repository", DNF4_ADD CUDA_REPOSITORY "/cuda-{repository}.repo", NULL},
    {"nvidia", "fedora:*", "add NVIDIA's repository", DNF5_ADD CUDA_REPOSITORY "/cuda-{repository}.repo", NULL},
    {"epel", "rhel:amzn:*", NULL, NULL, NULL},
    {"epel", "rhel:*", "add EPEL, which has DKMS",
     "install https://dl.fedoraproject.org/pub/epel/epel-release-latest-{release}.noarch.rpm; crb enable", NULL},
    {"rpmfusion", "fedora:*", "add RPM Fusion", "install" FUSION("free") FUSION("nonfree"), NULL},
    {"nvidia-opensuse", "*:rolling", "add NVIDIA's repository for openSUSE",
     "zypper addrepo --refresh https://download.nvidia.com/opensuse/tumbleweed nvidia-driver", NULL},
    {"nvidia-opensuse", "*", "add NVIDIA's repository for openSUSE",
     "zypper addrepo --refresh https://download.nvidia.com/opensuse/leap/{release} nvidia-driver", NULL},
    {"container-toolkit", "ubuntu:* debian:*", "add the container toolkit's repository",
     APT_FETCH TOOLKIT_REPOSITORY "/gpgkey " TOOLKIT_KEY,
     "deb [signed-by=" TOOLKIT_KEY "] " TOOLKIT_REPOSITORY "/stable/deb/$(ARCH) /\n"},
    {"container-toolkit", "rhel:*", "add the container toolkit's repository", DNF4_ADD TOOLKIT_RPMS, NULL},
    {"container-toolkit", "fedora:*", "add the container toolkit's repository", DNF5_ADD TOOLKIT_RPMS, NULL},
    {"container-toolkit", "opensuse:*", "add the container toolkit's repository", "zypper addrepo " TOOLKIT_RPMS, NULL},
};

static const char *kernel_package(const struct driver_plan *plan)
{
    const char *family = plan->system.family->name, *flavour = plan->system.kernel_flavour;
    if (plan->host->kernel_package)
        return plan->host->kernel_package;
    if (text_is(family, "arch"))
        return flavour && !text_starts(flavour, "arch")
                   ? text_format(plan->arena, "linux%s", strrchr(plan->host->kernel, '-'))
                   : "linux";
    return text_or(flavour, text_is(family, "ubuntu")                      ? "generic"
                            : !text_is(family, "debian")                   ? "default"
                            : text_is(plan->machine->processor, "aarch64") ? "arm64"
                                                                           : "amd64");
}

strings recipe_words(const struct driver_plan *plan, const char *template)
{
    struct arena *arena = plan->arena;
    const struct host *host = plan->host;
    const char *base = text_is(host->id, "amzn") ? host->id : plan->system.family->name;
    const struct variable values[] = {
        {"{branch}", text_format(arena, "%d", plan->offer.branch)},
        {"{open}", plan->offer.flavour == FLAVOUR_OPEN ? "-open" : ""},
        {"{server}", host->is_desktop && !fabric_of(host) ? "" : "-server"},
        {"{release}", plan->system.release},
        {"{repository}", text_format(arena, "%s%s", base, text_replace(arena, plan->system.release, ".", ""))},
        {"{processor}", text_is(plan->machine->processor, "aarch64") ? "sbsa" : plan->machine->processor},
        {"{kernel}", text_replace(arena, text_or(host->kernel, ""), "+64k", "")},
        {"{kernel_package}", kernel_package(plan)},
    };
    strings words = text_words(arena, template, " ");
    EACH (word, words)
        for (size_t i = 0; i < COUNT(values); i++)
            *word = text_replace(arena, *word, values[i].name, values[i].value);
    return words;
}

static strings manager_command(struct arena *arena, const char *start, strings options, strings packages)
{
    strings words = text_words(arena, start, " ");
    if (start) {
        strings_append(arena, &words, options);
        strings_append(arena, &words, packages);
    }
    return words;
}

void recipe_install(struct driver_plan *plan, enum phase phase, const char *text, strings packages)
{
    struct arena *arena = plan->arena;
    const struct package_manager *manager = plan->system.family->manager;
    bool replaces = phase == PHASE_INSTALL && (plan->remove.count || plan->host->has_runfile);
    const char *lean = phase == PHASE_INSTALL && !plan->host->is_desktop ? manager->lean : NULL;
    strings options = text_words(arena, lean, " "), early = text_words(arena, lean, " ");
    if (replaces && manager->replacing)
        PUSH(arena, early, manager->replacing);
    PUSH(arena, plan->steps,
         {phase, text, manager_command(arena, manager->install, options, packages),
          manager_command(arena, manager->simulate_install, early, packages),
          .download = manager_command(arena, replaces ? manager->download : NULL, early, packages)});
}

static bool is_planned(const struct driver_plan *plan, strings packages)
{
    EACH (step, plan->steps)
        if (step->simulation.count && strings_have(step->command, packages.items[0]))
            return true;
    return false;
}

void recipe_run(struct driver_plan *plan, enum phase phase, const char *text, const char *commands)
{
    strings templates = text_words(plan->arena, commands, ";");
    EACH (template, templates) {
        strings words = recipe_words(plan, *template);
        if (!text_is(words.items[0], "install"))
            PUSH(plan->arena, plan->steps, {phase, text, .command = words});
        else if (!is_planned(plan, strings_from(words, 1)))
            recipe_install(plan, phase, text, strings_from(words, 1));
    }
}

void recipe_write(struct driver_plan *plan, enum phase phase, const char *text, const char *path, const char *content)
{
    PUSH(plan->arena, plan->steps, {phase, text, .path = path, .content = content});
}

/* Each component has a file of its own, so that a later plan never takes one away. */
static void add_component(struct driver_plan *plan, const char *component)
{
    struct arena *arena = plan->arena;
    struct buffer entries = {.arena = arena};
    EACH (archive, plan->host->archives)
        if (!strings_have(archive->components, component) && strings_have(archive->components, "main"))
            buffer_format(&entries, "%s %s\n", archive->entry, component);
    /* Ubuntu comes with all of them switched on, and Debian with none. */
    if (!plan->host->inspected && text_is(plan->system.family->name, "debian") && plan->system.codename)
        buffer_format(&entries,
                      "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
                      "http://deb.debian.org/debian %s %s\n",
                      plan->system.codename, component);
    if (entries.length)
        recipe_write(plan, PHASE_PREPARE, "switch on the parts of the archive that the driver needs",
                     text_format(arena, APT_SOURCES "berth-%s.list", component), buffer_text(&entries));
    else if (plan->host->inspected && !plan->host->archives.count)
        strings_add(arena, &plan->notes,
                    "berth does not recognise apt's sources, and takes it that they include the "
                    "parts that are not free");
}

static void add_repository(struct driver_plan *plan, const char *key)
{
    const char *system =
        text_format(plan->arena, "%s:%s:%s", plan->system.family->name, plan->host->id, plan->system.release);
    for (const struct repository *row = repositories; row < repositories + COUNT(repositories); row++) {
        if (!text_is(row->key, key) || !text_matches(system, row->systems))
            continue;
        recipe_run(plan, PHASE_PREPARE, row->text, row->commands);
        if (row->apt_entry)
            recipe_write(plan, PHASE_PREPARE, row->text, text_format(plan->arena, APT_SOURCES "berth-%s.list", key),
                         row->apt_entry);
        return;
    }
}

void recipe_repositories(struct driver_plan *plan, strings keys)
{
    EACH (key, keys) {
        if (text_matches(*key, "contrib non-free* restricted multiverse"))
            add_component(plan, *key);
        else if (!strings_have(plan->host->repositories, *key))
            add_repository(plan, *key);
    }
    recipe_run(plan, PHASE_PREPARE, "read the lists of packages", plan->system.family->manager->refresh);
}
