/* Reads which packages are installed, and which repositories are switched on. */
#include "base/file.h"
#include "provision/driver/host.h"

#include <strings.h>

#define NVIDIA_NAMES "*nvidia* cuda-drivers* libcuda1* libcudadebugger* libnvcuvid* libnvoptix* libnvsdm* nvlsm"
#define SECONDS_FOR_RPM 60

static const struct {
    const char *key, *addresses;
} known_repositories[] = {
    {"nvidia", "*/compute/cuda/repos/*"},
    {"nvidia-opensuse", "*download.nvidia.com/opensuse*"},
    {"container-toolkit", "*/libnvidia-container/*"},
    {"rpmfusion", "*repo=nonfree-fedora-[$0-9]* */nonfree/fedora/releases/*"},
    {"epel", "*repo=epel-* */epel/*"},
};

strings control_paragraphs(struct arena *arena, const char *text)
{
    strings paragraphs = {0};
    const char *start = NULL;
    for (const char *line = text; line;) {
        const char *end = line + strcspn(line, "\n");
        bool is_blank = line + strspn(line, " \t\r") >= end;
        start = start || is_blank ? start : line;
        if (start && (is_blank || !*end)) {
            PUSH(arena, paragraphs, text_slice(arena, start, (size_t)((is_blank ? line : end) - start)));
            start = NULL;
        }
        line = *end ? end + 1 : NULL;
    }
    return paragraphs;
}

const char *control_field(struct arena *arena, const char *paragraph, const char *name)
{
    size_t length = strlen(name);
    for (const char *line = paragraph; line; line = text_after(line, "\n")) {
        if (strncasecmp(line, name, length) != 0 || line[length] != ':')
            continue;
        const char *value = line + length + 1, *end = value + strcspn(value, "\n");
        while (*end && (end[1] == ' ' || end[1] == '\t'))
            end += 1 + strcspn(end + 1, "\n");
        return text_trim(arena, text_slice(arena, value, (size_t)(end - value)));
    }
    return NULL;
}

const char *control_package(struct arena *arena, const char *paragraph)
{
    const char *name = control_field(arena, paragraph, "Package");
    const char *architecture = control_field(arena, paragraph, "Architecture");
    return name && text_matches(architecture, "i386 armhf") ? text_format(arena, "%s:%s", name, architecture) : name;
}

static void add_package(struct arena *arena, struct host *host, const char *name, const char *version)
{
    EACH (known, host->packages)
        if (text_is(known->name, name))
            return;
    if (version && text_matches(name, NVIDIA_NAMES))
        PUSH(arena, host->packages, {name, text_or(text_after(version, ":"), version)});
}

static void read_dpkg(struct arena *arena, struct host *host, const char *status)
{
    strings paragraphs = control_paragraphs(arena, status);
    struct version running = version_parse(host->kernel);
    EACH (paragraph, paragraphs) {
        const char *name = control_package(arena, *paragraph);
        if (!text_matches(name, NVIDIA_NAMES " linux-image-[a-z]*") ||
            text_matches(control_field(arena, *paragraph, "Status"), "*config-files *not-installed"))
            continue;
        const char *version = control_field(arena, *paragraph, "Version");
        struct version series = version_parse(version);
        add_package(arena, host, name, version);
        if (text_starts(name, "linux-image-") && !text_matches(name, "*-unsigned* *-extra-*") &&
            series.part[0] == running.part[0] && series.part[1] == running.part[1])
            host->kernel_package = text_after(name, "linux-image-");
    }
}

/* Each package is a folder, NAME-VERSION-RELEASE. */
static void read_pacman(struct arena *arena, struct host *host)
{
    strings entries = folder_list(arena, "/var/lib/pacman/local");
    EACH (entry, entries) {
        strings parts = text_split(arena, *entry, "-");
        if (parts.count < 3)
            continue;
        parts.count -= 2;
        add_package(arena, host, strings_join(arena, parts, "-"), parts.items[parts.count]);
    }
}

static void read_rpm(struct runner *runner, struct host *host)
{
    struct arena *arena = runner->arena;
    struct error error;
    struct step question = {.words = WORDS(arena, "rpm", "--query", "--all", "--queryformat", "%{NAME} %{VERSION}\\n"),
                            .is_question = true,
                            .time_limit = SECONDS_FOR_RPM};
    if (!runner_run(runner, &question, &error))
        host->packages_trouble = text_copy(arena, error.message);
    strings lines = text_words(arena, question.output, "\n");
    EACH (line, lines)
        add_package(arena, host, text_slice(arena, *line, strcspn(*line, " ")), text_after(*line, " "));
}

void host_read_packages(struct runner *runner, struct host *host)
{
    struct arena *arena = runner->arena;
    /* A system may have a foreign package manager too, so its files are no guide. */
    const char *lineage = text_format(arena, "%s %s", text_or(host->id, ""), text_or(host->like, ""));
    if (text_matches(lineage, "*debian* *ubuntu*"))
        read_dpkg(arena, host, file_read(arena, DPKG_STATUS, NULL));
    else if (text_matches(lineage, "*rhel* *fedora* *centos* *suse*"))
        read_rpm(runner, host);
    else
        read_pacman(arena, host);
}

static void note_address(struct arena *arena, struct host *host, const char *address)
{
    for (size_t i = 0; i < COUNT(known_repositories); i++)
        if (text_matches(address, known_repositories[i].addresses))
            strings_add(arena, &host->repositories, known_repositories[i].key);
}

static void note_apt_source(struct arena *arena, struct host *host, const char *options, const char *address,
                            const char *suite, strings parts)
{
    note_address(arena, host, address);
    /* Other people's repositories use the same suites, and bring their own keys. */
    bool is_archive = text_has(options, "signed-by")
                          ? text_matches(options, "*/debian-archive-* */ubuntu-archive-*")
                          : text_matches(address, "mirror* *debian *debian/ *-security *-security/ *ubuntu *ubuntu/ "
                                                  "*-ports *-ports/");
    const char *name = host->codename;
    if (!is_archive || !name || text_starts(address, "cdrom:") ||
        !text_matches(suite, text_format(arena, "%s %s-updates %s-security *stable testing sid", name, name, name)))
        return;
    const char *place = text_format(arena, " %s %s", address, suite);
    struct host_archive *archive = NULL;
    EACH (known, host->archives)
        archive = text_ends(known->entry, place) ? known : archive;
    if (!archive) {
        PUSH(arena, host->archives, {.entry = text_format(arena, "deb%s", place)});
        archive = &host->archives.items[host->archives.count - 1];
    }
    if (*options)
        archive->entry = text_format(arena, "deb [%s]%s", options, place);
    EACH (part, parts)
        strings_add(arena, &archive->components, *part);
}

static void read_apt_lines(struct arena *arena, struct host *host, const char *text)
{
    strings lines = text_words(arena, text, "\r\n");
    EACH (line, lines) {
        const char *rest = text_trim(arena, text_slice(arena, *line, strcspn(*line, "#"))), *options = "";
        if (!text_starts(rest, "deb ") && !text_starts(rest, "deb\t"))
            continue;
        rest = text_trim(arena, rest + strlen("deb"));
        if (*rest == '[') {
            options = text_trim(arena, text_slice(arena, rest + 1, strcspn(rest + 1, "]")));
            rest = text_after(rest, "]");
        }
        strings words = text_words(arena, rest, " \t");
        if (words.count >= 2)
            note_apt_source(arena, host, options, words.items[0], words.items[1], strings_from(words, 2));
    }
}

static strings field_words(struct arena *arena, const char *paragraph, const char *name)
{
    return text_words(arena, control_field(arena, paragraph, name), " \t\r\n");
}

static void read_apt_paragraphs(struct arena *arena, struct host *host, const char *text)
{
    strings paragraphs = control_paragraphs(arena, text);
    EACH (paragraph, paragraphs) {
        if (text_matches(control_field(arena, *paragraph, "Enabled"), "[Nn]o [Ff]alse") ||
            !strings_have(field_words(arena, *paragraph, "Types"), "deb"))
            continue;
        /* apt refuses two entries for one suite that differ in these. */
        strings options = {0}, keys = field_words(arena, *paragraph, "Signed-By");
        const char *trusted = control_field(arena, *paragraph, "Trusted");
        if (keys.count)
            PUSH(arena, options, text_format(arena, "signed-by=%s", strings_join(arena, keys, ",")));
        if (trusted)
            PUSH(arena, options, text_format(arena, "trusted=%s", trusted));
        strings addresses = field_words(arena, *paragraph, "URIs"), suites = field_words(arena, *paragraph, "Suites");
        EACH (address, addresses)
            EACH (suite, suites)
                note_apt_source(arena, host, strings_join(arena, options, " "), *address, *suite,
                                field_words(arena, *paragraph, "Components"));
    }
}

static void read_rpm_repositories(struct arena *arena, struct host *host, const char *text)
{
    strings lines = text_words(arena, text, "\r\n"), addresses = {0};
    bool enabled = true;
    PUSH(arena, lines, "[end]");
    EACH (line, lines) {
        const char *setting = strings_join(arena, text_words(arena, *line, " \t"), "");
        if (*setting == '[') {
            for (size_t i = 0; enabled && i < addresses.count; i++)
                note_address(arena, host, addresses.items[i]);
            addresses.count = 0;
            enabled = true;
        }
        enabled &= !text_matches(setting, "enabled=0 enabled=[Ff]alse enabled=no");
        if (text_matches(setting, "baseurl=* metalink=* mirrorlist=*"))
            PUSH(arena, addresses, setting);
    }
}

void host_read_repositories(struct arena *arena, struct host *host)
{
    static const struct {
        const char *folder, *names;
        void (*read)(struct arena *arena, struct host *host, const char *text);
    } places[] = {
        {"/etc/apt", "sources.list", read_apt_lines},
        {"/etc/apt/sources.list.d", "*.list", read_apt_lines},
        {"/etc/apt/sources.list.d", "*.sources", read_apt_paragraphs},
        {"/etc/yum.repos.d", "*.repo", read_rpm_repositories},
        {"/etc/zypp/repos.d", "*.repo", read_rpm_repositories},
    };
    for (size_t i = 0; i < COUNT(places); i++) {
        strings names = folder_list(arena, places[i].folder);
        EACH (name, names)
            if (text_matches(*name, places[i].names))
                places[i].read(arena, host, file_read(arena, path_join(arena, places[i].folder, *name), NULL));
    }
}
