/* Installs with pip or uv. A download is pip's work in either case, since uv has no such command. */
#include "provision/install/wheels.h"

#include "provision/install/address.h"
#include "provision/install/distributions.h"
#include "provision/install/supplies.h"
#include "provision/store/tree.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define INCOMING ".incoming-"

/* Settings that would send packages elsewhere, or make an installer believe that it has them. */
static const struct variable neutral[] = {
    {"PYTHONHOME"},
    {"PYTHONNOUSERSITE", "1"},
    {"PYTHONUNBUFFERED", "1"},
    {"PIP_USER", "0"},
    {"PIP_TARGET"},
    {"PIP_PREFIX"},
    {"PIP_ROOT"},
    {"PIP_PYTHON"},
    {"PIP_REQUIRE_VIRTUALENV", "0"},
    {"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
    {"PIP_NO_INPUT", "1"},
    {"PIP_NO_WARN_SCRIPT_LOCATION", "0"}, /* pip reads the value as that of the warning */
    {"UV_SYSTEM_PYTHON"},
    {"UV_TORCH_BACKEND"},
    {"UV_WORKING_DIR"},
    {"UV_WORKING_DIRECTORY"}, /* its first name */
};

/* Both installers put a variable's value in place of ${NAME} in a file, and so no password need be written. */
static const char *line_without_secret(struct arena *arena, const struct requirement *requirement, struct step *step)
{
    const char *line = requirement_line(arena, requirement), *credentials = address_credentials(arena, line);
    strings parameters = address_secret_parameters(arena, line);
    EACH (parameter, parameters) {
        const char *name = text_format(arena, CREDENTIALS_VARIABLE "%zu", step->variables.count);
        PUSH(arena, step->variables, {name, *parameter});
        /* One parameter may be the start of another, so only its first place is taken. */
        const char *at = strstr(strchr(line, '?'), *parameter);
        line = at ? text_format(arena, "%.*s${%s}%s", (int)(at - line), line, name, at + strlen(*parameter)) : line;
    }
    if (!credentials)
        return line;
    const char *name = text_format(arena, CREDENTIALS_VARIABLE "%zu", step->variables.count);
    PUSH(arena, step->variables, {name, credentials});
    return text_replace(arena, line, text_format(arena, "://%s@", credentials), text_format(arena, "://${%s}@", name));
}

bool wheels_run(const struct wheel_tool *tool, struct step *step, requirement_list requirements, struct error *error)
{
    struct arena *arena = tool->runner->arena;
    for (size_t i = 0; i < COUNT(neutral); i++)
        PUSH(arena, step->routine, neutral[i]);
    EACH (variable, tool->settings.variables)
        PUSH(arena, step->variables, *variable);
    strings_append(arena, &step->words, tool->settings.flags);

    struct buffer lines = {.arena = arena};
    EACH (requirement, requirements) {
        if (tool->uv && text_matches(requirement->url, "/*#*"))
            return fail(error, "uv ends a path at a #: move %s, or give --installer pip", requirement->url);
        if (requirement->hashes.count || address_has_secret(arena, requirement->text))
            buffer_format(&lines, "%s\n", line_without_secret(arena, requirement, step));
        else if (requirement->editable && tool->transfer != TRANSFER_DOWNLOAD)
            strings_append(arena, &step->words, WORDS(arena, "--editable", requirement->text));
        else
            PUSH(arena, step->words, requirement->text);
    }
    if (!lines.length)
        return runner_run(tool->runner, step, error);
    const char *file = path_join(arena, tool->folder, "berth-requirements.txt");
    strings_append(arena, &step->words, WORDS(arena, "--requirement", address_of_path(arena, file)));
    if (tool->runner->is_dry)
        return runner_run(tool->runner, step, error);
    bool is_done = tree_write_file(file, buffer_text(&lines), 0600, error) && runner_run(tool->runner, step, error);
    unlink(file);
    return is_done;
}

static strings command_of(const struct wheel_tool *tool, const char *verb)
{
    struct arena *arena = tool->runner->arena;
    if (tool->uv)
        return WORDS(arena, tool->uv, "pip", verb, "--python", path_join(arena, tool->folder, "bin/python"));
    strings words = {0};
    strings_append(arena, &words, tool->pip);
    PUSH(arena, words, verb);
    return words;
}

static struct step step_for(const struct wheel_tool *tool, const struct wheel_batch *batch, const char *verb)
{
    struct arena *arena = tool->runner->arena;
    struct step step = {.words = command_of(tool, verb)};
    EACH (variable, batch->variables)
        PUSH(arena, step.variables, *variable);
    if (tool->uv)
        strings_append(arena, &step.words, tool->platform_flags);
    if (batch->is_pinned)
        PUSH(arena, step.words, "--no-deps");
    else if (tool->has_constraints)
        strings_append(
            arena, &step.words,
            WORDS(arena, "--constraint", address_of_path(arena, path_join(arena, tool->folder, CONSTRAINTS_FILE))));
    /* A cache would hand back a wheel that was built for another torch, or other GPUs. */
    if (batch->is_built)
        strings_append(arena, &step.words, WORDS(arena, "--no-build-isolation", "--no-cache-dir"));
    return step;
}

/* Moves the wheels that the environment lacks into the bundle, and pins them. */
static bool keep_wheels(const struct wheel_tool *tool, const char *incoming, requirement_list *pins,
                        struct error *error)
{
    struct arena *arena = tool->runner->arena;
    distribution_list installed = distributions_in(arena, distributions_site(arena, tool->folder));
    strings names = folder_list(arena, incoming);
    EACH (file, names) {
        strings parts = text_split(arena, *file, "-");
        if (parts.count < 2)
            continue;
        const char *name = requirement_name(arena, parts.items[0]);
        const struct installed_distribution *there = distribution_named(installed, name);
        if (there && there->is_from_conda)
            continue;
        const char *kept = text_format(arena, "%s/" BUNDLE_WHEELS "/%s", tool->bundle, *file);
        if (rename(path_join(arena, incoming, *file), kept) != 0)
            return fail(error, "cannot write %s: %s", kept, strerror(errno));
        PUSH(arena, *pins, {.text = text_format(arena, "%s==%s", name, parts.items[1]), .name = name});
    }
    return true;
}

/* Installing from the bundle alone shows that it is whole. */
static bool download(const struct wheel_tool *tool, const struct wheel_batch *batch, struct error *error)
{
    struct arena *arena = tool->runner->arena;
    const char *wheels = path_join(arena, tool->bundle, BUNDLE_WHEELS);
    struct scratch_folder incoming = {path_join(arena, tool->bundle, INCOMING "XXXXXX")};
    if (!tool->runner->is_dry && !(tree_make_folder(arena, wheels, error) &&
                                   tree_scratch_begin(arena, tool->bundle, INCOMING, &incoming, error)))
        return false;
    struct wheel_tool pip = *tool, local = *tool;
    pip.uv = NULL;
    pip.settings = tool->pip_settings;
    local.transfer = TRANSFER_OFFLINE;
    local.settings = index_settings_offline(arena, tool->uv, wheels);

    struct step step = step_for(&pip, batch, "wheel");
    strings_append(arena, &step.words, WORDS(arena, "--wheel-dir", incoming.path));
    if (batch->is_built) /* so that torch is not fetched again */
        strings_append(arena, &step.words, WORDS(arena, "--find-links", address_of_path(arena, wheels)));
    struct wheel_batch pins = {.is_pinned = true};
    if (tool->runner->is_dry) {
        pins = (struct wheel_batch){.requirements = batch->requirements, .is_pinned = batch->is_pinned};
        return wheels_run(&pip, &step, batch->requirements, error) && wheels_install(&local, &pins, error);
    }
    bool is_fetched = wheels_run(&pip, &step, batch->requirements, error) &&
                      keep_wheels(tool, incoming.path, &pins.requirements, error);
    tree_scratch_end(&incoming);
    return is_fetched && wheels_install(&local, &pins, error);
}

bool wheels_install(const struct wheel_tool *tool, const struct wheel_batch *batch, struct error *error)
{
    if (!batch->requirements.count)
        return true;
    if (tool->transfer == TRANSFER_DOWNLOAD)
        return download(tool, batch, error);
    struct step step = step_for(tool, batch, "install");
    if (wheels_run(tool, &step, batch->requirements, error))
        return true;
    if (runner_interruption() || step.stalled || !step.status)
        return false;
    if (tool->uv && supplies_uv_is_old(tool->runner->arena, &step))
        return fail(error, UV_IS_OLD);
    /* The reason goes into the message too, for those who read only that. */
    const char *said = strings_join(tool->runner->arena, step.last_lines, "\n");
    const char *cause = step.found_disk_full ? ": the disk is full"
                        : text_has(said, "407 Proxy") || text_has(said, "proxy authentication required")
                            ? ": the proxy refused the name and password"
                            : "; its own words are above";
    return fail(error, "%s could not install the packages%s", tool->uv ? "uv" : "pip", cause);
}

bool wheels_uninstall(const struct wheel_tool *tool, const char *name, struct error *error)
{
    struct wheel_tool local = *tool;
    local.settings = (struct index_settings){0};
    struct step step = {.words = command_of(tool, "uninstall")};
    strings_append(tool->runner->arena, &step.words, WORDS(tool->runner->arena, name, tool->uv ? NULL : "--yes"));
    return wheels_run(&local, &step, (requirement_list){0}, error);
}
