/* Chooses the branch, the flavour of the kernel module, and the packages that bring them. */
#include "provision/driver/choice.h"

#define OPEN_BY_DEFAULT_FROM 560
#define OPEN_ONLY_FROM 620
#define LAST_BEFORE_FERMI 340

const char *flavour_name(enum flavour flavour)
{
    static const char *const names[] = {NULL, "open", "proprietary"};
    return names[flavour];
}

/* PCI ids grow with time, so one that the tables lack still tells its age. */
static struct driver_need need_of_unknown(int pci_id)
{
    static const struct {
        int below;
        struct driver_need need;
    } ages[] = {
        {0x0dc0, {0, LAST_BEFORE_FERMI, FLAVOUR_PROPRIETARY}},
        {0x1340, {0, 470, FLAVOUR_PROPRIETARY}},
        {0x1e00, {0, 580, FLAVOUR_PROPRIETARY}},
    };
    for (size_t i = 0; pci_id != UNKNOWN && i < COUNT(ages); i++)
        if (pci_id < ages[i].below)
            return ages[i].need;
    return (struct driver_need){580, 0, FLAVOUR_OPEN};
}

struct driver_need need_of_card(const struct host_card *card)
{
    const struct row *family = family_of_sm(card->sm);
    if (!family)
        return need_of_unknown(card->pci_id);
    const char *module = cell(family, "kernel_module");
    bool is_grace = card->pci_id == 0x2342 || card->pci_id == 0x2348 || text_matches(card->name, "*[Gg][Hh]200*");
    return (struct driver_need){
        .first = version_parse(driver_paired_with(cell_version(family, "first_cuda"))).part[0],
        .last = cell_version(family, "last_driver_branch").part[0],
        .flavour = text_is(module, "open only") || is_grace ? FLAVOUR_OPEN
                   : text_is(module, "proprietary only")    ? FLAVOUR_PROPRIETARY
                                                            : FLAVOUR_ANY,
    };
}

bool need_join(struct driver_need *need, struct driver_need other)
{
    bool clash = need->flavour && other.flavour && need->flavour != other.flavour;
    need->first = other.first > need->first ? other.first : need->first;
    need->last = other.last && (!need->last || other.last < need->last) ? other.last : need->last;
    need->flavour = need->flavour ? need->flavour : other.flavour;
    return !clash && (!need->last || need->first <= need->last) &&
           (need->flavour != FLAVOUR_PROPRIETARY || need->first < OPEN_ONLY_FROM);
}

bool need_is_met(struct driver_need need, int branch, enum flavour flavour)
{
    return branch && need_join(&need, (struct driver_need){branch, branch, flavour});
}

const char *need_text(struct arena *arena, struct driver_need need)
{
    const char *branches = need.last && need.first == need.last ? text_format(arena, "branch %d", need.last)
                           : need.last && need.first
                               ? text_format(arena, "a branch from %d to %d", need.first, need.last)
                           : need.last  ? text_format(arena, "branch %d at most", need.last)
                           : need.first ? text_format(arena, "branch %d or newer", need.first)
                                        : "any branch";
    return need.flavour ? text_format(arena, "%s, with the %s module", branches, flavour_name(need.flavour)) : branches;
}

enum fabric fabric_of(const struct host *host)
{
    /* The switches of an HGX B200 or B300 board are not on the PCI bus. */
    int on_board = 0;
    EACH (card, host->cards)
        on_board += card->sm == 100 || card->sm == 103;
    return on_board >= 8 ? FABRIC_NVLINK5 : host->nvswitches ? FABRIC_NVSWITCH : FABRIC_NONE;
}

int package_branch(const struct host_package *package)
{
    /* Prebuilt modules carry their kernel's version, and the branch in their name. */
    if (text_matches(package->name, "linux-modules-nvidia-[3-9][0-9][0-9]-* linux-objects-nvidia-[3-9][0-9][0-9]-*"))
        return version_parse(text_after(package->name, "-nvidia-")).part[0];
    int branch = version_parse(package->version).part[0];
    return branch >= 300 && branch <= 999 ? branch : 0;
}

enum flavour package_flavour(const struct host_package *package)
{
    const char *name = package->name;
    if (text_has(name, "-open") && !text_has(name, "-opencl"))
        return FLAVOUR_OPEN;
    return text_matches(name, "*-dkms *-dkms-[0-9]* *-kmp-* linux-modules-* nvidia nvidia-lts") ? FLAVOUR_PROPRIETARY
                                                                                                : FLAVOUR_ANY;
}

const struct host_package *package_find(const struct host *host, const char *patterns)
{
    EACH (package, host->packages)
        if (package_branch(package) && text_matches(package->name, patterns))
            return package;
    return NULL;
}

static bool is_for(const struct row *row, const struct system *system)
{
    return system->family && text_is(cell(row, "family"), system->family->name) &&
           text_matches(system->release, cell(row, "releases"));
}

static struct offer offer_in_row(struct arena *arena, const struct row *row, struct driver_need need)
{
    strings branches = text_words(arena, cell(row, "branches"), " ");
    EACH (word, branches) {
        struct offer offer = {row, version_parse(*word).part[0], text_ends(*word, "+"), FLAVOUR_ANY};
        bool open_first = offer.branch >= OPEN_BY_DEFAULT_FROM;
        for (int turn = 0; turn < 2 && !(offer.or_newer && need.last); turn++) {
            offer.flavour = open_first == (turn == 0) ? FLAVOUR_OPEN : FLAVOUR_PROPRIETARY;
            if (text_has(cell(row, "flavours"), flavour_name(offer.flavour)) &&
                need_is_met(need, offer.branch, offer.flavour))
                return offer;
        }
    }
    return (struct offer){0};
}

static struct offer first_offer(struct arena *arena, const struct host *host, const struct system *system,
                                struct driver_need need, const char *source)
{
    enum fabric fabric = fabric_of(host);
    EACH (row, table_driver_packages) {
        if (!is_for(row, system) || (source && !text_is(cell(row, "from"), source)) ||
            (fabric && !cell(row, "fabric")) || (fabric == FABRIC_NVLINK5 && !text_is(cell(row, "from"), "nvidia")))
            continue;
        struct offer offer = offer_in_row(arena, row, need);
        if (offer.row)
            return offer;
    }
    return (struct offer){0};
}

struct offer offer_choose(struct arena *arena, const struct host *host, const struct system *system,
                          struct driver_need need, const char *source)
{
    const struct host_package *present = package_find(host, "*dkms* *kmod* *kmp* linux-modules-* *-utils* libcuda1");
    struct driver_need same = need;
    bool may_stay =
        present && need_join(&same, (struct driver_need){package_branch(present), package_branch(present), 0});
    const char *usual = !source && strings_have(host->repositories, "nvidia") ? "nvidia" : source;
    const char *sources[] = {usual, source};
    struct offer offer = {0};
    for (size_t i = 0; !offer.row && i < COUNT(sources); i++) {
        if (may_stay)
            offer = first_offer(arena, host, system, same, sources[i]);
        if (!offer.row || text_is(cell(offer.row, "from"), "aur"))
            offer = first_offer(arena, host, system, need, sources[i]);
    }
    return offer;
}

strings offers_text(struct arena *arena, const struct system *system)
{
    strings lines = {0};
    EACH (row, table_driver_packages)
        if (is_for(row, system))
            PUSH(arena, lines,
                 text_format(arena, "--source %s has %s (%s)%s", cell(row, "from"),
                             text_replace(arena, cell(row, "branches"), " ", ", "),
                             text_replace(arena, cell(row, "flavours"), " ", " or "),
                             cell(row, "fabric") ? ", and Fabric Manager" : ""));
    return lines;
}
