/* Version rules over data/cuda.tsv, gpus.tsv, gpu-names.tsv and driver-calls.tsv. */
#include "compat/cuda.h"

#include <ctype.h>
#include <stdlib.h>

/* From this major on, any driver of the same major starts the runtime. */
#define FIRST_MINOR_COMPATIBLE 11

static const struct row *release_row(struct version cuda)
{
    EACH (row, table_cuda)
        if (version_compare(cell_version(row, "cuda"), VERSION(cuda.part[0], cuda.part[1])) == 0)
            return row;
    return NULL;
}

static bool driver_knows(struct version driver, const struct row *release)
{
    if (text_is(cell(release, "minor_version_compat"), "no"))
        return version_compare(driver, cell_version(release, "min_driver")) >= 0;
    return driver.part[0] >= cell_version(release, "paired_driver").part[0];
}

struct driver_level driver_level(struct version driver, struct version stated_cuda)
{
    struct driver_level level = {.driver = driver, .cuda = stated_cuda};
    const struct row *known = NULL, *newest = &table_cuda.items[table_cuda.count - 1];
    EACH (row, table_cuda)
        if (stated_cuda.count ? version_compare(cell_version(row, "cuda"), stated_cuda) <= 0
                              : driver.count && driver_knows(driver, row))
            known = row;
    level.ptx = cell_version(known, "ptx_isa");
    if (!stated_cuda.count)
        level.cuda = cell_version(known, "cuda");
    level.at_least =
        known == newest && (stated_cuda.count ? version_below(cell_version(newest, "cuda"), stated_cuda)
                                              : driver.part[0] > cell_version(newest, "paired_driver").part[0]);
    if (known && !cell_is_verified(known, "ptx_isa"))
        level.at_least = true;
    if (!known && driver.count && !stated_cuda.count)
        level.cuda = VERSION(7, 0); /* older than every row */
    return level;
}

enum answer driver_runs(struct driver_level level, struct version runtime)
{
    if (!level.cuda.count || !runtime.count)
        return ANSWER_YES;
    bool runs = runtime.part[0] >= FIRST_MINOR_COMPATIBLE
                    ? level.cuda.part[0] >= runtime.part[0]
                    : version_compare(level.cuda, VERSION(runtime.part[0], runtime.part[1])) >= 0;
    if (runs)
        return ANSWER_YES;
    const struct row *release = release_row(runtime);
    bool unsure = release && !cell_is_verified(release, "min_driver") &&
                  level.driver.part[0] == cell_version(release, "min_driver").part[0];
    return level.at_least || unsure ? ANSWER_PROBABLY_NOT : ANSWER_NO;
}

const char *driver_needed_for(struct version runtime)
{
    bool by_major = runtime.part[0] >= FIRST_MINOR_COMPATIBLE;
    return cell(release_row(by_major ? VERSION(runtime.part[0], 0) : runtime), "min_driver");
}

struct version cuda_of_ptx(struct version ptx)
{
    EACH (row, table_cuda)
        if (version_compare(cell_version(row, "ptx_isa"), ptx) == 0)
            return cell_version(row, "cuda");
    return (struct version){0};
}

const char *driver_paired_with(struct version cuda)
{
    return cell(release_row(cuda), "paired_driver");
}

struct version cuda_of_driver_call(const char *symbol)
{
    EACH (row, table_driver_calls)
        if (text_matches(symbol, cell(row, "calls")))
            return cell_version(row, "cuda");
    return (struct version){0};
}

static int sm_of_row(const struct row *family)
{
    struct version capability = cell_version(family, "cc");
    return 10 * capability.part[0] + capability.part[1];
}

const struct row *family_of_sm(int sm)
{
    EACH (row, table_gpus)
        if (sm_of_row(row) == sm)
            return row;
    return NULL;
}

int sm_of_pci_id(int device, bool *verified)
{
    EACH (row, table_gpus) {
        bool first_verified = cell_is_verified(row, "pci_device_ids_vendor_10de");
        const char *ranges = cell(row, "pci_device_ids_vendor_10de");
        for (const char *next = ranges; next && *next; next += *next == ',') {
            *verified = next == ranges ? first_verified : *next != '?';
            char *end;
            long first = strtol(next + (*next == '?'), &end, 16);
            long last = *end == '-' ? strtol(end + 1, &end, 16) : first;
            if (device >= first && device <= last)
                return sm_of_row(row);
            next = end + strcspn(end, ",");
        }
    }
    return 0;
}

/* Capitals, with a space at each end, in place of punctuation, and between "RTX" and its number. */
static const char *spaced_words(struct arena *arena, const char *name)
{
    struct buffer words = {.arena = arena};
    buffer_add(&words, " ", 1);
    for (; *name; name++) {
        char letter = (char)(isalnum((unsigned char)*name) ? toupper((unsigned char)*name) : ' ');
        bool after_digit = isdigit((unsigned char)words.bytes[words.length - 1]);
        if ((isdigit((unsigned char)letter) && text_ends(words.bytes, "TX")) ||
            (after_digit && strncasecmp(name, "ti", 2) == 0))
            buffer_add(&words, " ", 1);
        if (letter != ' ' || !text_ends(words.bytes, " "))
            buffer_add(&words, &letter, 1);
    }
    buffer_add(&words, " ", 1);
    return words.bytes;
}

int sm_of_name(struct arena *arena, const char *name)
{
    const char *number = text_lower(arena, name);
    if (text_matches(number, "sm* compute*"))
        number += strcspn(number, "0123456789");
    struct version typed = version_parse(number);
    if (version_is_plain(number, 1, 2) && typed.part[1] < 10) {
        int sm = typed.count == 2 ? 10 * typed.part[0] + typed.part[1] : typed.part[0];
        /* A card newer than the tables is taken on trust. */
        if (family_of_sm(sm) || (sm > sm_of_row(&table_gpus.items[table_gpus.count - 1]) && sm < 300))
            return sm;
        name = text_format(arena, "RTX %s GTX %s", name, name);
    }
    const char *words = spaced_words(arena, name);
    size_t longest = 0;
    int sm = 0;
    EACH (row, table_gpu_names) {
        strings names = text_words(arena, cell(row, "names"), ",");
        EACH (known, names) {
            if (strlen(*known) > longest && strstr(words, text_format(arena, " %s ", *known))) {
                longest = strlen(*known);
                sm = cell_version(row, "sm").part[0];
            }
        }
    }
    return sm;
}

strings gpu_names(struct arena *arena)
{
    strings names = {0};
    EACH (row, table_gpu_names) {
        strings_append(arena, &names, text_words(arena, cell(row, "names"), ","));
        PUSH(arena, names, text_format(arena, "sm_%s", cell(row, "sm")));
    }
    return names;
}

bool cuda_dropped(struct version cuda, int sm)
{
    return version_below(cell_version(family_of_sm(sm), "last_cuda"), VERSION(cuda.part[0], cuda.part[1])) &&
           cuda.count;
}

bool driver_dropped(struct version driver, int sm)
{
    struct version last = cell_version(family_of_sm(sm), "last_driver_branch");
    return last.count && driver.count && driver.part[0] > last.part[0];
}

bool driver_predates(struct driver_level level, int sm)
{
    return !level.at_least && version_below(level.cuda, cell_version(family_of_sm(sm), "first_cuda"));
}
