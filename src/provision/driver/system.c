/* Tells which family and release a distribution belongs to. */
#include "provision/driver/system.h"

const struct package_manager manager_apt = {
    .name = "apt",
    .refresh = "apt-get update",
    .install = "apt-get install -y",
    .simulate_install = "apt-get install -y --simulate",
    .download = "apt-get install -y --download-only",
    .remove = "apt-get purge -y",
    .simulate_remove = "apt-get purge -y --simulate",
    .lean = "--no-install-recommends",
    .exact_version = "{name}={version}-*",
    .mend = "dpkg --configure -a",
};

/* Its test transaction downloads too. dnf and zypper would remove whatever depends on a package, so rpm is asked. */
static const struct package_manager manager_dnf = {
    .name = "dnf",
    .install = "dnf install -y",
    .simulate_install = "dnf install -y --setopt=tsflags=test --setopt=keepcache=1",
    .remove = "dnf remove -y --setopt=clean_requirements_on_remove=0",
    .simulate_remove = "rpm --erase --test --allmatches",
    .replacing = "--allowerasing",
    .exact_version = "{name}-{version}",
    .mend = "dnf check",
};

static const struct package_manager manager_zypper = {
    .name = "zypper",
    .refresh = "zypper --non-interactive --gpg-auto-import-keys refresh",
    .install = "zypper --non-interactive install --auto-agree-with-licenses",
    .simulate_install = "zypper --non-interactive install --auto-agree-with-licenses --dry-run",
    .download = "zypper --non-interactive install --auto-agree-with-licenses --download-only",
    .remove = "zypper --non-interactive remove",
    .simulate_remove = "rpm --erase --test --allmatches",
    .replacing = "--force-resolution",
    .lean = "--no-recommends",
    .exact_version = "{name}={version}",
    .mend = "zypper verify",
};

static const struct package_manager manager_pacman = {
    .name = "pacman",
    .install = "pacman -S --needed --noconfirm",
    .simulate_install = "pacman -S --needed --print",
    .download = "pacman -S --needed --noconfirm --downloadonly",
    .remove = "pacman -R --noconfirm",
    .simulate_remove = "pacman -R --print",
    .exact_version = "{name}={version}",
    .mend = "pacman -Dk",
};

#define DKMS_KEY "/var/lib/dkms/mok.pub"

/* A derivative is found by its ID_LIKE, nearest base first. */
static const struct family families[] = {
    {"ubuntu", "ubuntu", &manager_apt, "update-initramfs", "/var/lib/shim-signed/mok/MOK.der"},
    {"debian", "debian", &manager_apt, "update-initramfs", DKMS_KEY},
    {"rhel", "rhel centos rocky almalinux ol amzn", &manager_dnf, "dracut", DKMS_KEY},
    {"fedora", "fedora", &manager_dnf, "dracut", DKMS_KEY},
    {"opensuse", "opensuse*", &manager_zypper, "dracut", DKMS_KEY},
    {"arch", "arch", &manager_pacman, "mkinitcpio", NULL},
};

static const struct {
    const char *family, *release, *codename;
} codenames[] = {
    {"ubuntu", "18.04", "bionic"}, {"ubuntu", "20.04", "focal"},    {"ubuntu", "22.04", "jammy"},
    {"ubuntu", "24.04", "noble"},  {"ubuntu", "25.10", "questing"}, {"ubuntu", "26.04", "resolute"},
    {"debian", "10", "buster"},    {"debian", "11", "bullseye"},    {"debian", "12", "bookworm"},
    {"debian", "13", "trixie"},
};

/* The names are patterns for a lower-case PRETTY_NAME. */
static const struct {
    const char *id, *names;
    bool rolls;
} distributions[] = {
    {"ubuntu", "ubuntu*", false},
    {"debian", "debian*", false},
    {"rhel", "rhel* red?hat*", false},
    {"rocky", "rocky*", false},
    {"almalinux", "alma*", false},
    {"centos", "centos*", false},
    {"ol", "ol ol[!a-z]* oracle*", false},
    {"amzn", "amzn* amazon*", false},
    {"fedora", "fedora*", false},
    {"opensuse-tumbleweed", "*tumbleweed*", true},
    {"opensuse-leap", "opensuse* leap*", false},
    {"arch", "arch*", true},
};

static const struct family *family_of(struct arena *arena, const struct host *host)
{
    strings lineage =
        text_words(arena, text_format(arena, "%s %s", text_or(host->id, ""), text_or(host->like, "")), " ");
    EACH (id, lineage)
        for (size_t i = 0; i < COUNT(families); i++)
            if (text_matches(*id, families[i].ids))
                return &families[i];
    return NULL;
}

/* What follows the numbers in 6.1.0-18-cloud-amd64. */
static const char *kernel_flavour(const char *kernel)
{
    for (const char *part = kernel; (part = text_after(part, "-"));)
        if (*part < '0' || *part > '9')
            return text_or(part, NULL);
    return NULL;
}

struct system system_of(struct arena *arena, const struct host *host)
{
    struct system system = {
        .family = family_of(arena, host),
        .release = text_or(host->release, "rolling"),
        .codename = host->codename,
        .label =
            text_trim(arena, text_format(arena, "%s %s", text_or(host->id, "this system"), text_or(host->release, ""))),
        .kernel_flavour = kernel_flavour(host->kernel),
        .is_image = host->is_image || text_matches(host->id, "*micro* *aeon *kalpa steamos ubuntu-core"),
    };
    const char *family = system.family ? system.family->name : NULL;
    if (text_is(family, "arch") || text_matches(host->id, "*tumbleweed *slowroll kali"))
        system.release = "rolling";
    else if (text_matches(family, "rhel debian"))
        system.release = text_slice(arena, system.release, strcspn(system.release, "."));
    for (size_t i = 0; i < COUNT(codenames); i++) {
        if (text_is(family, codenames[i].family) && (host->codename ? text_is(host->codename, codenames[i].codename)
                                                                    : text_is(system.release, codenames[i].release))) {
            system.release = codenames[i].release;
            system.codename = codenames[i].codename;
        }
    }
    return system;
}

bool system_from_name(struct arena *arena, const char *name, struct host *host, struct error *error)
{
    const char *lower = text_lower(arena, name);
    struct version number = version_parse(lower + strcspn(lower, "0123456789"));
    strings ids = {0};
    for (size_t i = 0; i < COUNT(distributions); i++) {
        const char *id = distributions[i].id;
        PUSH(arena, ids, id);
        if (!text_matches(lower, distributions[i].names))
            continue;
        if (!distributions[i].rolls && !number.count)
            return fail(error, "'%s' needs its release, as in ubuntu:24.04, rocky:9 or opensuse-leap:15.6", name);
        if (number.count == 1 && text_matches(id, "ubuntu *leap"))
            return fail(error, "%d is no release of %s, whose releases have two numbers, as in %s:%s", number.part[0],
                        id, id, text_is(id, "ubuntu") ? "24.04" : "15.6");
        number.count = number.count > 2 ? 2 : number.count;
        host->id = id;
        host->like = host->codename = NULL;
        host->release = distributions[i].rolls  ? NULL
                        : text_is(id, "ubuntu") ? text_format(arena, "%d.%02d", number.part[0], number.part[1])
                                                : version_text(arena, number);
        return true;
    }
    return fail(error, "unknown system '%s'; berth knows %s", name, strings_join(arena, ids, ", "));
}
