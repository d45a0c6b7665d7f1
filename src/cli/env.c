/* berth env, with its list and remove */
#include "base/file.h"
#include "cli/command.h"
#include "provision/store/manifest.h"
#include "provision/store/store.h"
#include "provision/use/export.h"

static strings row_for(struct arena *arena, const struct place *place, const struct manifest *manifest)
{
    strings packages = {0};
    EACH (choice, manifest->choices)
        PUSH(arena, packages, text_format(arena, "%s %s", choice->name, choice->version));
    packages = packages.count ? packages : manifest->requested;
    return ROW(arena, place->name, text_or(manifest->python, "-"), text_or(manifest->cuda, "-"),
               text_or(strings_join(arena, packages, ", "), "-"), place->link);
}

static json_t *entry_for(const struct place *place, const struct manifest *manifest, const char *trouble)
{
    static const char *const keys[] = {"python",    "cuda",      "cudnn",   "packages",
                                       "requested", "installer", "created", "modules"};
    json_t *all = manifest_json(manifest);
    json_t *entry = json_pack("{so so so}", "name", json_text(place->name), "prefix", json_text(place->link), "trouble",
                              json_text(trouble));
    for (size_t i = 0; i < COUNT(keys); i++)
        json_object_set(entry, keys[i], json_object_get(all, keys[i]));
    json_decref(all);
    return entry;
}

static int list(struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct output *output = invocation->output;
    json_t *document = document_new(true), *entries = json_array();
    json_object_set_new(document, "environments", entries);
    rows table = {0};
    PUSH(arena, table, ROW(arena, "NAME", "PYTHON", "CUDA", "PACKAGES", "FOLDER"));
    place_list places = store_places(arena, invocation->variables);
    EACH (place, places) {
        struct manifest manifest = {0};
        struct error error;
        bool is_sound = place->current ? manifest_read(arena, place->current, &manifest, &error)
                                       : fail(&error, "its folder is gone; `berth env remove` forgets it");
        manifest = is_sound ? manifest : (struct manifest){0};
        if (is_sound && !file_exists(path_join(arena, place->current, "bin/python")))
            is_sound =
                fail(&error, "the Python that it was made from is gone; `berth env create --from` makes it anew");
        json_array_append_new(entries, entry_for(place, &manifest, is_sound ? NULL : error.message));
        PUSH(arena, table, row_for(arena, place, &manifest));
        if (!is_sound)
            PUSH(arena, table, ROW(arena, text_format(arena, "  %s", error.message)));
    }
    if (!output->json && places.count)
        say_table(output, table);
    else if (!output->json)
        say(output, "There are no environments yet. `berth env create NAME torch` makes one.\n");
    return document_finish(output, document);
}

static int remove_environment(struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct output *output = invocation->output;
    bool is_dry = option_value(invocation, "dry-run");
    struct place place;
    struct error error;
    struct removal removal = {0};
    if (!invocation->operands.count)
        return refuse(output, EXIT_USAGE, "name the environment: berth env remove NAME");
    const char *name = invocation->operands.items[0];
    if (strchr(name, '/'))
        return refuse(output, EXIT_USAGE,
                      "'%s' is a path, and berth removes only what it made, by a name from `berth env list`", name);
    if (!store_place(arena, invocation->variables, name, option_value(invocation, "prefix"), &place, &error))
        return refuse(output, EXIT_USAGE, "%s", error.message);
    bool has_remains = file_is_folder(place.generations);
    if (!store_remove(arena, &place, is_dry, &removal, &error))
        return refuse(output, EXIT_FAULT, "%s%s%s", error.message,
                      removal.kept.count ? ". Your own files are kept: " : "", strings_join(arena, removal.kept, ", "));
    strings removed = removal.removed;
    if (!removed.count && file_exists(place.link))
        return refuse(output, EXIT_FAULT, "berth did not make %s, and leaves it alone", place.link);
    if (!removed.count && !has_remains && !store_places(arena, invocation->variables).count)
        return refuse(output, EXIT_USAGE, "there is no environment '%s', nor any other", name);
    if (!removed.count && !has_remains && !store_find(arena, invocation->variables, name, &place, &error))
        return refuse(output, EXIT_USAGE, "%s", error.message);

    strings kernels = export_kernels_of(arena, invocation->variables, place.link);
    if (output->json) {
        json_t *document = document_new(true);
        json_object_set_new(document, "name", json_text(name));
        json_object_set_new(document, "dry_run", json_boolean(is_dry));
        json_object_set_new(document, "removed", json_texts(removed));
        json_object_set_new(document, "kept", json_texts(removal.kept));
        json_object_set_new(document, "kernels", json_texts(kernels));
        document_print(output, document, false);
    } else {
        EACH (path, removed)
            say(output, "%s %s\n", is_dry ? "would remove" : "removed", *path);
        EACH (path, removal.kept)
            say(output, "%s your own %s\n", is_dry ? "would keep" : "kept", *path);
        EACH (kernel, kernels)
            say(output, "note: its Jupyter kernel stays, and cannot start without it; to drop it, delete %s\n",
                *kernel);
    }
    return EXIT_FINE;
}

static const struct command command_env_list = {
    .name = "env list",
    .question = "show the environments that berth has made",
    .usage = "[options]",
    .description = "Shows each environment's name, what was chosen for it, and its folder.",
    .examples = "  berth env list\n  berth env list --json\n",
    .run = list,
};

static const struct command command_env_remove = {
    .name = "env remove",
    .question = "delete one",
    .usage = "[options] NAME",
    .description = "Deletes an environment that berth made, and nothing that it links to. Your own files at the top\n"
                   "of its folder are moved to a folder beside it, whose name ends in .kept.",
    .examples = "  berth env remove work\n  berth env remove work --dry-run\n",
    .options = (const struct option[]){{"dry-run", NULL, "show what would be deleted"},
                                       {"prefix", "DIR", "where it is, if `berth env list` does not show it"},
                                       {NULL}},
    .operands = "ENV",
    .most_operands = 1,
    .run = remove_environment,
};

const struct command command_env = {
    .name = "env",
    .question = "give me a CUDA, cuDNN and framework that fit, without root",
    .description = "Makes and keeps Python environments whose framework, CUDA and cuDNN fit the driver and every GPU.",
    .examples = "  berth env create work torch torchvision\n"
                "  berth run --env work -- python train.py\n"
                "  berth env create --help                  # more about one command\n",
    .members = (const struct command *const[]){&command_env_create, &command_env_add, &command_env_list,
                                               &command_env_remove, &command_env_export, NULL},
};
