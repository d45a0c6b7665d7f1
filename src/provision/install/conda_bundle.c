/* The conda part of a --download folder. It is an ordinary channel, so any of the three programs installs from it, and
 * checks each archive against its sum. */
#include "provision/install/conda.h"
#include "provision/store/tree.h"

#include <stdlib.h>

/* Not `url` and `channel`, which can hold a token. */
#define INDEX_KEYS                                                                                                   \
    "name version build build_number depends constrains noarch python_site_packages_path track_features subdir md5 " \
    "sha256 size timestamp license"

static const char *const platforms[] = {CONDA_PLATFORM, "noarch"};
static const char *const sections[] = {"packages", "packages.conda"};

static const char *index_path(const struct conda_job *job, const char *platform)
{
    return text_format(job->runner->arena, "%s/%s/repodata.json", job->bundle, platform);
}

static bool add_package(const struct conda_job *job, const char *platform, json_t *record, json_t *index,
                        struct error *error)
{
    struct arena *arena = job->runner->arena;
    const char *name = conda_field(record, "fn"), *unpacked = conda_field(record, "extracted_package_dir");
    if (!name || !unpacked)
        return fail(error, "%s did not record where the archive of %s is", job->installer.name,
                    conda_field(record, "name"));
    name = path_name(name);
    const char *saved = text_format(arena, "%s/%s/%s", job->bundle, platform, name);
    /* One that is there may be what an interrupted download left. */
    if (!tree_remove(saved, error) || !tree_clone(path_join(arena, path_folder(arena, unpacked), name), saved, error))
        return false;
    json_t *entry = json_object();
    strings keys = text_words(arena, INDEX_KEYS, " ");
    EACH (key, keys)
        if (json_object_get(record, *key))
            json_object_set(entry, *key, json_object_get(record, *key));
    json_object_set_new(json_object_get(index, sections[text_ends(name, ".conda")]), name, entry);
    return true;
}

static bool fill_platform(const struct conda_job *job, const char *platform, json_t *records, struct error *error)
{
    struct arena *arena = job->runner->arena;
    json_t *index = json_pack("{s{ss} s{} s{}}", "info", "subdir", platform, sections[0], sections[1]);
    bool done = tree_make_folder(arena, path_join(arena, job->bundle, platform), error);
    for (size_t i = 0; done && i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        if (text_is(conda_field(record, "subdir"), "noarch") == text_is(platform, "noarch"))
            done = add_package(job, platform, record, index, error);
    }
    char *text = json_dumps(index, JSON_INDENT(1));
    done =
        done && (text ? tree_write_file(index_path(job, platform), text, 0644, error) : fail(error, "out of memory"));
    free(text);
    json_decref(index);
    return done;
}

bool conda_bundle_fill(const struct conda_job *job, struct error *error)
{
    json_t *records = conda_records(job->runner->arena, job->folder, error);
    bool done = records;
    for (size_t i = 0; done && i < COUNT(platforms); i++)
        done = fill_platform(job, platforms[i], records, error);
    json_decref(records);
    return done;
}

static bool check_section(const struct conda_job *job, const char *platform, json_t *section, struct error *error)
{
    for (void *next = json_object_iter(section); next; next = json_object_iter_next(section, next)) {
        const char *name = json_object_iter_key(next);
        const char *path = text_format(job->runner->arena, "%s/%s/%s", job->bundle, platform, name);
        json_int_t size = json_integer_value(json_object_get(json_object_iter_value(next), "size"));
        if (!file_is_regular(path) || (size && file_size(path) != size))
            return fail(error, "%s is %s; copy the downloaded folder again", path,
                        file_exists(path) ? "not whole" : "missing");
    }
    return true;
}

bool conda_bundle_check(const struct conda_job *job, struct error *error)
{
    bool done = true;
    for (size_t i = 0; done && i < COUNT(platforms); i++) {
        json_t *index = json_read_file(job->runner->arena, index_path(job, platforms[i]), error);
        done = index;
        for (size_t j = 0; done && j < COUNT(sections); j++)
            done = check_section(job, platforms[i], json_object_get(index, sections[j]), error);
        json_decref(index);
    }
    return done;
}

void conda_bundle_use(const struct conda_job *job, struct step *step)
{
    struct arena *arena = job->runner->arena;
    const char *path = path_absolute(arena, job->bundle);
    /* None of the three takes a channel with a space in its path, escaped or not. */
    if (text_matches(path, "*[!A-Za-z0-9/._-]*")) {
        step->folder = path;
        path = "/proc/self/cwd";
    }
    /* With this channel alone there is nothing to fetch. Told that it is offline, conda would not read even this one.
     */
    PUSH(arena, step->variables, {"CONDA_OFFLINE", "false"});
    PUSH(arena, step->variables, {"MAMBA_NO_RC", "true"}); /* or it asks each of mirrored_channels all the same */
    PUSH(arena, step->variables, {"CONDA_NUMBER_CHANNEL_NOTICES", "0"});
    strings_append(arena, &step->words,
                   WORDS(arena, "--override-channels", "--channel", text_format(arena, "file://%s", path)));
}
