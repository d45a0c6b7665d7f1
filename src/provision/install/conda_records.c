/* What a conda prefix holds, read from its own records. */
#include "base/file.h"
#include "provision/install/conda.h"

const char *conda_field(const json_t *record, const char *key)
{
    return json_string_value(json_object_get(record, key));
}

json_t *conda_records(struct arena *arena, const char *folder, struct error *error)
{
    const char *records = path_join(arena, folder, "conda-meta");
    strings names = folder_list(arena, records);
    json_t *all = json_array();
    EACH (name, names) {
        if (!text_ends(*name, ".json"))
            continue;
        const char *path = path_join(arena, records, *name);
        json_t *record = json_load_file(path, 0, NULL);
        bool is_sound = conda_field(record, "name") && conda_field(record, "version") && conda_field(record, "build");
        json_object_del(record, "files");
        json_object_del(record, "paths_data");
        json_array_append_new(all, record);
        if (!is_sound) {
            json_decref(all);
            fail(error, "%s is not a whole record of a conda package", path);
            return NULL;
        }
    }
    return all;
}

bool conda_list(struct arena *arena, const char *folder, struct manifest *manifest, struct error *error)
{
    json_t *records = conda_records(arena, folder, error);
    if (!records)
        return false;
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        PUSH(arena, manifest->conda_packages,
             {text_copy(arena, conda_field(record, "name")), text_copy(arena, conda_field(record, "version")),
              text_copy(arena, conda_field(record, "build"))});
    }
    json_decref(records);
    return true;
}

static const struct manifest_conda_package *package_named(const struct manifest *held, const char *name)
{
    EACH (package, held->conda_packages)
        if (text_is(package->name, name))
            return package;
    return NULL;
}

static bool check_release(const struct conda_job *job, const struct manifest *held, const char *name,
                          struct version chosen, struct error *error)
{
    const struct manifest_conda_package *package = package_named(held, name);
    struct version found = version_parse(package ? package->version : NULL);
    for (int i = 0; package && i < chosen.count; i++)
        if (found.part[i] != chosen.part[i])
            return fail(error, "%s picked %s %s, where %s was chosen; see the pins and channels in your .condarc",
                        job->installer.name, name, package->version, version_text(job->runner->arena, chosen));
    return true;
}

static bool check_build(const struct conda_job *job, const struct manifest *held, const struct chosen_package *chosen,
                        struct error *error)
{
    /* The package whose build says whether it is for CUDA. */
    static const struct {
        const char *name, *package;
    } builds[] = {
        {"torch", "pytorch"}, {"torchvision", "torchvision"}, {"tensorflow", "tensorflow"}, {"jax", "jaxlib"}};
    if (chosen->distribution && !package_named(held, chosen->distribution))
        return fail(error, "%s did not install %s", job->installer.name, chosen->distribution);
    for (size_t i = 0; i < COUNT(builds); i++) {
        const struct manifest_conda_package *package =
            text_is(chosen->name, builds[i].name) ? package_named(held, builds[i].package) : NULL;
        if (package && text_starts(chosen->variant, "cu") && !text_has(package->build, "cuda"))
            return fail(error, "%s picked %s %s %s, which is not a CUDA build; try --installer uv or pip",
                        job->installer.name, package->name, package->version, package->build);
    }
    return true;
}

bool conda_check_choice(const struct conda_job *job, struct error *error)
{
    const struct solution *solution = job->solution;
    struct manifest held = {0};
    if (!conda_list(job->runner->arena, job->folder, &held, error))
        return false;
    if (!held.conda_packages.count)
        return fail(error, "%s installed nothing in %s; is dry_run set in your .condarc?", job->installer.name,
                    job->folder);
    if (!solution)
        return true;
    EACH (chosen, solution->packages)
        if (chosen->fetch == FETCH_CONDA && !check_build(job, &held, chosen, error))
            return false;
    return check_release(job, &held, "python", solution->python, error) &&
           check_release(job, &held, "cuda-version", solution->cuda, error);
}
