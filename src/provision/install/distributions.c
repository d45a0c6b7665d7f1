/* Reads dist-info folders. */
#include "provision/install/distributions.h"

#include "base/file.h"
#include "provision/install/address.h"
#include "provision/solver/requirement.h"

#define METADATA_HEAD 8192

const char *distributions_site(struct arena *arena, const char *environment_folder)
{
    strings names = folder_list(arena, path_join(arena, environment_folder, "lib"));
    EACH (name, names) {
        const char *library = text_format(arena, "%s/lib/%s", environment_folder, *name);
        const char *site = path_join(arena, library, "site-packages");
        /* conda links python3.1 to python3.12. */
        if (text_starts(*name, "python") && !file_link_target(arena, library) && file_is_folder(site))
            return site;
    }
    return NULL;
}

static const char *header(struct arena *arena, const char *metadata, const char *start)
{
    const char *value = text_after(metadata, start);
    return value ? text_trim(arena, text_slice(arena, value, strcspn(value, "\n"))) : NULL;
}

static const char *member(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* PEP 610. */
static void read_origin(struct arena *arena, const char *record, struct manifest_wheel *wheel)
{
    const char *text = file_read(arena, path_join(arena, record, "direct_url.json"), NULL);
    json_t *origin = text ? json_loads(text, 0, NULL) : NULL;
    const json_t *repository = json_object_get(origin, "vcs_info");
    const char *url = member(origin, "url"), *inside = member(origin, "subdirectory");
    if (url && member(repository, "vcs") && member(repository, "commit_id"))
        url = text_format(arena, "%s+%s@%s", member(repository, "vcs"), url, member(repository, "commit_id"));
    if (url)
        wheel->url = address_without_credentials(
            arena, text_format(arena, "%s%s%s", url, inside ? "#subdirectory=" : "", text_or(inside, "")));
    wheel->is_editable = json_is_true(json_object_get(json_object_get(origin, "dir_info"), "editable"));
    json_decref(origin);
}

/* Some of conda-forge's packages name the pip or uv that built them as their installer. */
static bool is_from_conda(struct arena *arena, strings conda_records, const struct installed_distribution *found)
{
    const char *start = text_format(arena, "%s-%s-", found->wheel.name, requirement_name(arena, found->wheel.version));
    EACH (record, conda_records)
        if (text_starts(*record, start))
            return true;
    return text_is(file_read_value(arena, path_join(arena, found->record, "INSTALLER")), "conda");
}

distribution_list distributions_in(struct arena *arena, const char *site)
{
    distribution_list list = {0};
    strings names = site ? folder_list(arena, site) : (strings){0};
    strings conda_records = site ? folder_list(arena, path_join(arena, site, "../../../conda-meta")) : (strings){0};
    EACH (record, conda_records)
        *record = requirement_name(arena, *record);
    EACH (entry, names) {
        if (!text_matches(*entry, "*.dist-info *.egg-info"))
            continue;
        struct installed_distribution found = {.record = path_join(arena, site, *entry)};
        const char *file = path_join(arena, found.record, text_ends(*entry, ".egg-info") ? "PKG-INFO" : "METADATA");
        const char *metadata = file_read_start(arena, file, METADATA_HEAD, NULL);
        metadata = text_format(arena, "\n%s", text_or(metadata, ""));
        const char *name = header(arena, metadata, "\nName:");
        found.wheel.version = header(arena, metadata, "\nVersion:");
        if (!name || !found.wheel.version)
            continue;
        found.wheel.name = requirement_name(arena, name);
        found.is_from_conda = is_from_conda(arena, conda_records, &found);
        read_origin(arena, found.record, &found.wheel);
        PUSH(arena, list, found);
    }
    return list;
}

const struct installed_distribution *distribution_named(distribution_list list, const char *name)
{
    EACH (distribution, list)
        if (text_is(distribution->wheel.name, name))
            return distribution;
    return NULL;
}
