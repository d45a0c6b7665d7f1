/* Shows what an environment will be. */
#include "cli/env_plan.h"

#include "base/units.h"
#include "inspect/machine/profile.h"
#include "provision/install/address.h"
#include "provision/install/releases.h"
#include "provision/install/supplies.h"
#include "provision/install/wheels.h"

static const char *machine_text(struct arena *arena, const struct recipe *recipe)
{
    const struct machine *machine = recipe->order->machine;
    strings parts = {0};
    EACH (gpu, machine->gpus) {
        const char *sm = text_format(arena, "sm_%d", gpu->sm);
        if (machine_shows_gpu(machine, gpu))
            strings_add(arena, &parts,
                        gpu->name && !text_is(gpu->name, sm) ? text_format(arena, "%s (%s)", gpu->name, sm) : sm);
    }
    PUSH(arena, parts,
         recipe->order->is_for_cpu ? "the CPU"
                                   : text_format(arena, "driver %s (CUDA %s)", text_or(machine->driver_version, "?"),
                                                 version_text(arena, machine->level.cuda)));
    PUSH(arena, parts,
         text_format(arena, "%sglibc %s", recipe->glibc.folder ? "private " : "",
                     version_text(arena, recipe->target.glibc)));
    return strings_join(arena, parts, ", ");
}

static const char *python_text(struct arena *arena, const struct recipe *recipe)
{
    if (recipe->interpreter && !recipe->order->base)
        return text_format(arena, "%s (%s)", version_text(arena, recipe->interpreter->version),
                           recipe->interpreter->path);
    const char *source = recipe->order->base || recipe->lack          ? ""
                         : recipe->python_source == PYTHON_FROM_CONDA ? " (from conda-forge)"
                                                                      : " (which uv fetches)";
    return text_format(arena, "%s%s", version_text(arena, recipe->python), source);
}

static const char *remark_on(const struct recipe *recipe, const char *name)
{
    if (recipe->solution)
        EACH (package, recipe->solution->packages)
            if (text_is(package->name, name))
                return package->is_installed             ? ", as installed"
                       : package->fetch == FETCH_SOURCE  ? ", to be built from source"
                       : package->fetch == FETCH_NOTHING ? ", the site's"
                       : package->fetch == FETCH_CONDA   ? ", from conda-forge"
                                                         : "";
    return "";
}

static void say_line(struct output *output, const char *label, const char *text)
{
    if (text && *text)
        say(output, "  %-12s %s\n", label, text);
}

static void say_ruled_out(struct output *output, const struct solution *solution)
{
    strings lines = solution ? solution_ruled_out_lines(output->arena, solution) : (strings){0};
    EACH (line, lines)
        say(output, "%s  %s\n", line == lines.items ? "\nRuled out:\n" : "", *line);
}

static strings notes_of(struct arena *arena, const struct recipe *recipe)
{
    strings notes = {0};
    if (recipe->solution)
        strings_append(arena, &notes, recipe->solution->notes);
    strings_append(arena, &notes, recipe->notes);
    return notes;
}

static void say_notes(struct output *output, const struct recipe *recipe)
{
    strings notes = notes_of(output->arena, recipe);
    EACH (note, notes)
        say(output, "%snote: %s\n", note == notes.items ? "\n" : "", *note);
}

/* Those that it needs beside the user's own. */
static strings indexes_of(struct arena *arena, const struct recipe *recipe)
{
    strings indexes = {0};
    EACH (index, recipe->manifest.indexes) {
        const char *address = release_index(arena, recipe->order, *index);
        if (address && recipe->order->transfer != TRANSFER_OFFLINE)
            PUSH(arena, indexes, address_with_secrets_hidden(arena, address));
    }
    return indexes;
}

static strings constraints_of(struct arena *arena, const struct recipe *recipe)
{
    strings lines = {0};
    EACH (line, recipe->constraints)
        PUSH(arena, lines, address_without_credentials(arena, *line));
    return lines;
}

void say_rehearsal(struct output *output, const struct recipe *recipe, strings commands)
{
    say(output, "It would run:\n");
    EACH (command, commands)
        say(output, "  %s\n", *command);
    strings constraints = constraints_of(output->arena, recipe);
    EACH (line, constraints)
        say(output, "%s  %s\n", line == constraints.items ? "\n" CONSTRAINTS_FILE " would hold:\n" : "", *line);
    if (recipe->build)
        say(output, "\nIt would build with %s.\n", recipe->build);
    if (recipe->lack)
        say_in(output, STYLE_WARNING, "\nBut %s\n", recipe->lack);
}

void say_recipe(struct output *output, const struct recipe *recipe)
{
    struct arena *arena = output->arena;
    const struct manifest *manifest = &recipe->manifest;
    if (output->json)
        return;
    say_in(output, STYLE_BOLD, "%s, for %s:", recipe->order->name, machine_text(arena, recipe));
    say(output, "\n");
    EACH (choice, manifest->choices)
        say_line(output, choice->name,
                 text_format(arena, "%s%s%s%s", choice->version, choice->variant ? " " : "",
                             text_or(choice->variant, ""), remark_on(recipe, choice->name)));
    say_line(output, "CUDA", manifest->cuda);
    say_line(output, "cuDNN", manifest->cudnn);
    say_line(output, "Python", python_text(arena, recipe));
    strings others = {0}, indexes = indexes_of(arena, recipe);
    size_t count = manifest->wheels.count + manifest->conda_packages.count;
    if (recipe->solution)
        EACH (other, recipe->solution->others)
            PUSH(arena, others, other->text);
    else
        PUSH(arena, others, text_format(arena, "%zu package%s in all, as in the manifest", count, plural(count)));
    say_line(output, "with", strings_join(arena, others, ", "));
    EACH (index, indexes)
        say_line(output, "index",
                 text_format(arena, "%s (%s)", *index,
                             recipe->order->torch_index
                                 ? "for PyTorch's own index, which this needs"
                                 : "this needs PyTorch's own index; --torch-index names a mirror"));
    say_line(output, "modules", strings_join(arena, manifest->modules, ", "));
    say_line(output, "disk", text_format(arena, "about %s", size_text(arena, recipe_size(arena, recipe))));
    say_ruled_out(output, recipe->solution);
    say_notes(output, recipe);
    say(output, "\n");
}

void say_why_nothing_fits(struct output *output, const struct recipe *recipe)
{
    const struct solution *solution = recipe->solution;
    if (output->json)
        return;
    say_in(output, STYLE_BOLD, "Nothing fits %s.", machine_text(output->arena, recipe));
    say(output, "\n");
    say_ruled_out(output, solution);
    say_notes(output, recipe);
    EACH (change, solution->changes)
        say(output, "%s  %s\n", change == solution->changes.items ? "\nThe smallest change that would fit:\n" : "",
            change->text);
    say(output, "\n");
}

void recipe_to_json(struct arena *arena, const struct recipe *recipe, json_t *document)
{
    if (recipe->solution) {
        solution_to_json(arena, recipe->solution, document);
    } else {
        json_t *manifest = manifest_json(&recipe->manifest);
        json_object_set(document, "cuda", json_object_get(manifest, "cuda"));
        json_object_set(document, "cudnn", json_object_get(manifest, "cudnn"));
        json_object_set(document, "packages", json_object_get(manifest, "packages"));
        json_object_set_new(document, "ruled_out", json_array());
        json_decref(manifest);
    }
    if (recipe->python.count)
        json_object_set_new(document, "python", json_text(version_text(arena, python_series(recipe->python))));
    json_object_set_new(document, "notes", json_texts(notes_of(arena, recipe)));
    json_object_set_new(document, "machine", profile_write(arena, recipe->order->machine));
    if (recipe->solution && recipe->solution->outcome != SOLVE_DONE)
        return;
    const char *installer = text_matches(recipe->manifest.installer, CONDA_INSTALLERS) ? recipe->conda.name
                            : supplies_use_uv(recipe)                                  ? "uv"
                                                                                       : "pip";
    json_object_set_new(document, "installer", json_text(installer));
    json_object_set_new(document, "indexes", json_texts(indexes_of(arena, recipe)));
    json_object_set_new(document, "constraints", json_texts(constraints_of(arena, recipe)));
    json_object_set_new(document, "size", json_integer(recipe_size(arena, recipe)));
    json_object_set_new(document, "lacks", json_text(recipe->lack));
}
