/* Reads the finished environment back. */
#include "provision/install/record.h"

#include "base/file.h"
#include "compat/specifier.h"
#include "inspect/machine/profile.h"
#include "provision/install/address.h"
#include "provision/install/supplies.h"
#include "provision/store/tree.h"
#include "provision/use/wheel_links.h"

#include <stdlib.h>
#include <time.h>

/* What follows a "+" names the CUDA, and so must match too. */
static bool allows(struct arena *arena, const char *text, const char *installed)
{
    struct specifier specifier;
    struct package_version version;
    const char *local, *wanted_local = text_after(text, "+");
    return specifier_parse(arena, text, &specifier) && package_version_parse(installed, &version, &local) &&
           specifier_allows(&specifier, version) &&
           (!wanted_local || text_is(text_after(installed, "+"), wanted_local));
}

bool record_choice_is_kept(struct arena *arena, const struct recipe *recipe, const char *folder, struct error *error)
{
    if (!recipe->solution)
        return true;
    distribution_list installed = distributions_in(arena, distributions_site(arena, folder));
    EACH (package, recipe->solution->packages) {
        struct requirement chosen;
        struct error ignored;
        if (package->fetch == FETCH_NOTHING || package->fetch == FETCH_CONDA || !package->requirement ||
            !requirement_parse(arena, package->requirement, &chosen, &ignored) || !chosen.name)
            continue;
        const struct installed_distribution *found = distribution_named(installed, chosen.name);
        if (!found && !recipe->order->has_system_site_packages)
            return fail(error, "%s was chosen, and is not in the environment", package->requirement);
        if (found && !allows(arena, chosen.specifier, found->wheel.version))
            return fail(error, "%s was chosen, and another requirement brought %s %s in its place",
                        package->requirement, chosen.name, found->wheel.version);
    }
    return true;
}

const char *record_unchosen_framework(const struct recipe *recipe)
{
    EACH (wheel, recipe->manifest.wheels) {
        bool is_unchosen = recipe->solution && !wheel->url && text_matches(wheel->name, "torch tensorflow jax");
        EACH (choice, recipe->manifest.choices)
            is_unchosen &= !text_is(choice->name, wheel->name);
        if (is_unchosen)
            return wheel->name;
    }
    return NULL;
}

bool record_was_built(const struct manifest *manifest, const char *name)
{
    EACH (wheel, manifest->wheels)
        if (text_is(wheel->name, name))
            return wheel->is_built;
    return false;
}

/* A folder's package has a name only once it is built. */
static bool is_built(struct arena *arena, const struct recipe *recipe, const struct manifest_wheel *wheel)
{
    EACH (requirement, recipe->wanted_builds)
        if (text_is(requirement->name, wheel->name) ||
            (requirement->url && wheel->url && file_is_same(requirement->url, address_path(arena, wheel->url))))
            return true;
    return recipe->order->earlier && record_was_built(recipe->order->earlier, wheel->name);
}

/* It came with the Python, and the index may not have it. */
static bool is_seed(const struct recipe *recipe, distribution_list seeds, const struct manifest_wheel *wheel)
{
    const struct installed_distribution *seed = distribution_named(seeds, wheel->name);
    if (!seed || !text_is(seed->wheel.version, wheel->version))
        return false;
    if (recipe->order->earlier)
        EACH (earlier, recipe->order->earlier->wheels)
            if (text_is(earlier->name, wheel->name))
                return false;
    return !recipe->clones_base || text_matches(wheel->name, "pip setuptools");
}

static const char *profile_text(struct arena *arena, const struct machine *machine)
{
    json_t *profile = profile_write(arena, machine);
    char *dumped = json_dumps(profile, JSON_PRESERVE_ORDER);
    const char *text = dumped ? text_copy(arena, dumped) : NULL;
    free(dumped);
    json_decref(profile);
    return text;
}

/* pip and uv note a package's address without its password, but with a token in its query. */
static bool forget_token(struct arena *arena, const struct installed_distribution *distribution, struct error *error)
{
    const char *path = path_join(arena, distribution->record, "direct_url.json");
    const char *text = distribution->wheel.url ? file_read(arena, path, NULL) : NULL;
    json_t *origin = text ? json_loads(text, 0, NULL) : NULL;
    const char *url = json_string_value(json_object_get(origin, "url"));
    bool is_done = true;
    if (address_secret_parameters(arena, url).count) {
        json_object_set_new(origin, "url", json_string(address_without_credentials(arena, url)));
        char *dumped = json_dumps(origin, JSON_PRESERVE_ORDER);
        is_done = dumped ? tree_write_file(path, dumped, 0666, error) : fail(error, "there is no memory");
        free(dumped);
    }
    json_decref(origin);
    return is_done;
}

static strings without_secrets(struct arena *arena, strings texts)
{
    strings plain = {0};
    EACH (text, texts)
        PUSH(arena, plain, address_without_credentials(arena, *text));
    return plain;
}

bool record_write(struct runner *runner, struct recipe *recipe, const char *folder, distribution_list seeds,
                  struct error *error)
{
    struct arena *arena = runner->arena;
    struct manifest *manifest = &recipe->manifest;
    const char *python = runner_ask(runner,
                                    WORDS(arena, path_join(arena, folder, "bin/python"), "-E", "-S", "-c",
                                          "import sys; print('%d.%d.%d' % sys.version_info[:3])"),
                                    error);
    struct activation activation;
    if (!python || !activation_of_folder(arena, folder, (strings){0}, &activation, error) ||
        !wheel_links_make(arena, &activation, error))
        return false;
    manifest->python = text_trim(arena, python);
    manifest->cuda_home = !activation.cuda_home ? NULL : text_or(path_inside(activation.cuda_home, folder), ".");
    manifest->machine = profile_text(arena, recipe->order->machine);
    if (!text_matches(manifest->installer, CONDA_INSTALLERS))
        manifest->installer = supplies_use_uv(recipe) ? "uv" : "pip";
    char created[sizeof("2025-01-31T12:00:00Z")];
    struct tm now;
    strftime(created, sizeof(created), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &now));
    manifest->created = text_copy(arena, created);

    manifest->wheels.items = NULL;
    manifest->wheels.count = manifest->wheels.capacity = 0;
    distribution_list installed = distributions_in(arena, distributions_site(arena, folder));
    EACH (distribution, installed) {
        if (!forget_token(arena, distribution, error))
            return false;
        distribution->wheel.is_built = is_built(arena, recipe, &distribution->wheel);
        if (!distribution->is_from_conda && !is_seed(recipe, seeds, &distribution->wheel))
            PUSH(arena, manifest->wheels, distribution->wheel);
    }
    manifest->requested = without_secrets(arena, manifest->requested);
    manifest->pip_options = without_secrets(arena, manifest->pip_options);
    manifest->indexes = without_secrets(arena, manifest->indexes);
    manifest->made = folder_list(arena, folder);
    return manifest_write(arena, folder, manifest, error) &&
           (recipe->order->transfer != TRANSFER_DOWNLOAD ||
            manifest_write(arena, recipe->order->bundle, manifest, error));
}
