/* Plans an image: its base, the exact packages, and the environment's variables moved to the image's prefix. */
#include "provision/use/image.h"

#include "base/file.h"
#include "base/platform.h"
#include "compat/builds.h"
#include "provision/install/address.h"
#include "provision/install/conda.h"
#include "provision/install/distributions.h"
#include "provision/install/supplies.h"
#include "provision/site/site.h"
#include "provision/use/wheel_links.h"

#define CONDA_BASE "condaforge/miniforge3:latest"
#define BUILD_TOOLS "/opt/build-tools"
#define TARGETS (text_is(PROCESSOR, "x86_64") ? "targets/x86_64-linux" : "targets/sbsa-linux")

struct draft_image {
    struct export_job *job;
    struct arena *arena;
    struct manifest manifest;
    strings channels; /* other than conda-forge */
    struct image_plan *image;
};

PRINTF(2, 3) static void note(const struct draft_image *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PUSH(draft->arena, draft->job->notes, text_vformat(draft->arena, format, arguments));
    va_end(arguments);
}

static bool read_conda_folder(struct draft_image *draft, struct error *error)
{
    struct arena *arena = draft->arena;
    json_t *records = conda_records(arena, draft->job->activation.prefix, error);
    if (!records)
        return false;
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        const char *channel = text_or(conda_field(record, "channel"), "conda-forge");
        channel = text_matches(channel, "*/noarch */linux-*") ? path_folder(arena, channel) : text_copy(arena, channel);
        /* A token is the part after /t/. */
        channel = text_has(channel, "/t/") ? path_name(channel) : address_without_credentials(arena, channel);
        if (!text_has(channel, "conda-forge"))
            strings_add(arena, &draft->channels, text_is(channel, "pkgs/main") ? "defaults" : channel);
        if (text_matches(conda_field(record, "name"), "cuda-version cudatoolkit"))
            draft->manifest.cuda = text_copy(arena, conda_field(record, "version"));
    }
    json_decref(records);
    return conda_list(arena, draft->job->activation.prefix, &draft->manifest, error);
}

static bool read_folder(struct draft_image *draft, struct error *error)
{
    struct arena *arena = draft->arena;
    struct manifest *manifest = &draft->manifest;
    const char *prefix = draft->job->activation.prefix, *site = distributions_site(arena, prefix);
    const char *settings = file_read(arena, path_join(arena, prefix, "pyvenv.cfg"), NULL);
    struct version python =
        version_parse(text_or(text_after(settings, "\nversion = "), text_after(settings, "\nversion_info = ")));
    if (!python.count && site)
        python = version_parse(text_after(path_name(path_folder(arena, site)), "python"));
    python.count = python.count > 3 ? 3 : python.count;
    manifest->python = python.count ? version_text(arena, python) : NULL;
    manifest->has_system_site_packages = text_has(settings, "include-system-site-packages = true");
    distribution_list installed = distributions_in(arena, site);
    EACH (one, installed) {
        const char *variant = text_after(one->wheel.version, "+");
        if (one->is_from_conda)
            continue;
        PUSH(arena, manifest->wheels, one->wheel);
        if (text_matches(one->wheel.name, "torch*") && text_matches(variant, "cu[0-9]* cpu"))
            strings_add(arena, &manifest->indexes, text_format(arena, TORCH_INDEX "%s", variant));
    }
    if (draft->job->activation.is_conda)
        return read_conda_folder(draft, error);
    return manifest->python || fail(error, "%s does not say which Python it has", prefix);
}

static strings conda_command(const struct draft_image *draft, const char *prefix, strings packages)
{
    struct arena *arena = draft->arena;
    /* An image is built without a GPU, and conda would refuse the builds that need one. */
    strings words = draft->manifest.cuda
                        ? WORDS(arena, "env", text_format(arena, "CONDA_OVERRIDE_CUDA=%s", draft->manifest.cuda))
                        : (strings){0};
    strings_append(arena, &words, WORDS(arena, "conda", "create", "--yes", "--prefix", prefix, "--override-channels"));
    EACH (channel, draft->channels)
        strings_append(arena, &words, WORDS(arena, "--channel", *channel));
    strings_append(arena, &words, WORDS(arena, "--channel", "conda-forge"));
    strings_append(arena, &words, packages);
    return words;
}

/* The site's files cannot be fetched, so conda-forge's of the same version stand in. */
static strings stand_ins(const struct draft_image *draft)
{
    struct arena *arena = draft->arena;
    const struct manifest *manifest = &draft->manifest;
    strings packages = {0};
    if (manifest->toolkit && manifest->cuda)
        PUSH(arena, packages,
             text_format(arena, "%s=%s", version_parse(manifest->cuda).part[0] < 12 ? "cudatoolkit" : "cuda-toolkit",
                         manifest->cuda));
    struct version cudnn = version_parse(manifest->cudnn);
    if (manifest->cudnn_archive && cudnn.count)
        PUSH(arena, packages, text_format(arena, "cudnn=%d.%d", cudnn.part[0], cudnn.part[1]));
    if (packages.count)
        note(draft, "conda-forge's %s stands in for the site's own", strings_join(arena, packages, " with "));
    return packages;
}

/* Some of conda-forge's packages do not say in their dist-info that conda installed them. */
static bool comes_from_conda(const struct manifest *manifest, const struct manifest_wheel *wheel)
{
    EACH (package, manifest->conda_packages)
        if (text_is(package->name, wheel->name) && text_is(package->version, wheel->version))
            return true;
    return false;
}

static strings pip_command(const struct draft_image *draft, bool built)
{
    struct arena *arena = draft->arena;
    strings packages = {0}, names = {0};
    EACH (wheel, draft->manifest.wheels) {
        if (wheel->is_built != built || comes_from_conda(&draft->manifest, wheel))
            continue;
        if (wheel->is_editable || text_matches(wheel->url, "file:* git+file:*")) {
            note(draft, "%s is left out, since it came from %s: copy that in and install it", wheel->name,
                 text_or(wheel->url, "a folder"));
            continue;
        }
        PUSH(arena, names, wheel->name);
        PUSH(arena, packages,
             wheel->url ? text_format(arena, "%s @ %s", wheel->name, address_without_credentials(arena, wheel->url))
                        : text_format(arena, "%s==%s", wheel->name, wheel->version));
    }
    if (!packages.count)
        return packages;
    strings words = WORDS(arena, path_join(arena, IMAGE_PREFIX, "bin/python"), "-m", "pip", "install", "--no-cache-dir",
                          "--no-deps");
    if (built)
        strings_append(arena, &words,
                       WORDS(arena, "--no-build-isolation", "--no-binary", strings_join(arena, names, ",")));
    EACH (index, draft->manifest.indexes)
        strings_append(arena, &words, WORDS(arena, "--extra-index-url", address_without_credentials(arena, *index)));
    strings_append(arena, &words, packages);
    return words;
}

static void add_build(const struct draft_image *draft, strings pip)
{
    struct arena *arena = draft->arena;
    const struct manifest *manifest = &draft->manifest;
    strings words = WORDS(arena, "env", "MAX_JOBS=4");
    if (manifest->build_tools.count) {
        PUSH(arena, draft->image->commands, conda_command(draft, BUILD_TOOLS, manifest->build_tools));
        words = WORDS(arena, "conda", "run", "--prefix", BUILD_TOOLS, "env", "MAX_JOBS=4",
                      text_format(arena, "CUDA_HOME=%s", BUILD_TOOLS),
                      text_format(arena, "CPATH=" BUILD_TOOLS "/%s/include", TARGETS));
    }
    strings_append(arena, &words, manifest->build_variables);
    strings_append(arena, &words, pip);
    PUSH(arena, draft->image->commands, words);
}

/* Whether its wheels take NVIDIA's libraries from conda's packages, which they do not find by themselves. */
static bool leans_on_conda(const struct manifest *manifest)
{
    EACH (package, manifest->conda_packages)
        if (text_is(package->name, "cudatoolkit") || !supplies_python_was_from_conda(manifest))
            return true;
    return false;
}

static void move_variables(const struct draft_image *draft, bool has_stand_ins)
{
    struct arena *arena = draft->arena;
    struct image_plan *image = draft->image;
    const struct activation *activation = &draft->job->activation;
    const char *links = path_join(arena, activation->prefix, SITE_TOOLKIT_FOLDER);
    EACH (setting, activation->settings)
        if (setting->value && !text_is(setting->name, "PYTHONNOUSERSITE"))
            PUSH(arena, image->settings,
                 {setting->name, text_replace(arena, text_replace(arena, setting->value, links, activation->prefix),
                                              activation->prefix, IMAGE_PREFIX)});
    /* Apptainer shows the host's home, with whatever is in ~/.local. */
    PUSH(arena, image->settings, {"PYTHONNOUSERSITE", "1"});
    if (has_stand_ins || leans_on_conda(&draft->manifest)) {
        PUSH(arena, image->firsts, {"LD_LIBRARY_PATH", IMAGE_PREFIX "/lib"});
        PUSH(arena, image->firsts, {"CPATH", text_format(arena, IMAGE_PREFIX "/%s/include", TARGETS)});
    }
    EACH (first, activation->firsts)
        if (!path_inside(first->value, links))
            PUSH(arena, image->firsts,
                 {first->name, text_replace(arena, first->value, activation->prefix, IMAGE_PREFIX)});
}

bool image_plan_make(struct export_job *job, struct image_plan *image, struct error *error)
{
    struct arena *arena = job->arena;
    struct draft_image draft = {job, arena, .image = image};
    const struct manifest *manifest = &draft.manifest;
    if (!export_flatten(job, error) ||
        !(job->activation.is_made_by_berth ? manifest_read(arena, job->activation.prefix, &draft.manifest, error)
                                           : read_folder(&draft, error)))
        return false;
    *image = (struct image_plan){CONDA_BASE, .uses_gpu = !manifest->is_for_cpu};
    strings packages = stand_ins(&draft), wheels = pip_command(&draft, false), built = pip_command(&draft, true);
    move_variables(&draft, packages.count);
    bool has_pip = false, lacks_venv = version_below(version_parse(manifest->python), VERSION(3, 4));
    EACH (package, manifest->conda_packages) {
        PUSH(arena, packages, text_format(arena, "%s=%s=%s", package->name, package->version, package->build));
        has_pip |= text_is(package->name, "pip");
    }
    if (packages.count || lacks_venv || (built.count && manifest->build_tools.count)) {
        struct version python = version_parse(manifest->python);
        if (python.count && !supplies_python_was_from_conda(manifest))
            PUSH(arena, packages, text_format(arena, "python=%d.%d", python.part[0], python.part[1]));
        if (!has_pip && (wheels.count || built.count))
            PUSH(arena, packages, "pip");
        PUSH(arena, image->commands, conda_command(&draft, IMAGE_PREFIX, packages));
    } else {
        /* Not the slim one: Triton and nvcc need a compiler at run time. */
        image->base = text_format(arena, "python:%s", manifest->python);
        PUSH(arena, image->commands, WORDS(arena, "python3", "-m", "venv", IMAGE_PREFIX));
    }
    if (wheels.count)
        PUSH(arena, image->commands, wheels);
    variable_list links = wheel_links_needed(arena, &job->activation);
    EACH (link, links)
        PUSH(arena, image->commands,
             WORDS(arena, "ln", "-sf", link->value,
                   text_replace(arena, link->name, job->activation.prefix, IMAGE_PREFIX)));
    if (built.count)
        add_build(&draft, built);
    if (text_is(image->base, CONDA_BASE))
        PUSH(arena, image->commands, WORDS(arena, "conda", "clean", "--all", "--yes"));
    if (manifest->modules.count)
        note(&draft, "what these modules give is not in the image: %s", strings_join(arena, manifest->modules, ", "));
    if (manifest->has_system_site_packages)
        note(&draft, "the system's Python packages, which the environment sees, are not in the image");
    return true;
}
