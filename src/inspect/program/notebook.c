/* Reads notebooks and kernel specifications. */
#include "inspect/program/notebook.h"

#include "base/file.h"
#include "base/json.h"
#include "base/limit.h"
#include "base/quote.h"
#include "base/secret.h"
#include "inspect/machine/processes.h"

#define ESCAPE_LENGTH 6 /* of \uNNNN */
#define MOST_KERNEL_VARIABLES 2000

static strings kernel_folders(const struct scene *scene)
{
    struct arena *arena = scene->arena;
    environment variables = scene->variables;
    strings data = text_words(arena, environment_get(variables, "JUPYTER_PATH"), ":"), folders = {0};
    const char *user = environment_folder(arena, variables, "XDG_DATA_HOME", ".local/share");
    const char *server = file_find_program(arena, "jupyter", environment_get(variables, "PATH"));
    const char *prefixes[] = {environment_get(variables, "VIRTUAL_ENV"), environment_get(variables, "CONDA_PREFIX"),
                              server ? path_folder(arena, path_folder(arena, server)) : NULL, "/usr/local", "/usr"};
    if (environment_get(variables, "JUPYTER_DATA_DIR") || user)
        PUSH(arena, data,
             text_or(environment_get(variables, "JUPYTER_DATA_DIR"), path_join(arena, text_or(user, "/"), "jupyter")));
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (prefixes[i])
            PUSH(arena, data, path_join(arena, prefixes[i], "share/jupyter"));
    EACH (folder, data) {
        strings specifications = store_match(scene->store, *folder, "kernels/*/kernel.json");
        EACH (path, specifications)
            PUSH(arena, folders, path_folder(arena, *path));
    }
    return folders;
}

strings kernel_names(const struct scene *scene)
{
    strings names = {0}, folders = kernel_folders(scene);
    EACH (folder, folders)
        strings_add(scene->arena, &names, path_name(*folder));
    return names;
}

/* Two specifications may share an interpreter, and differ only in their variables. */
static bool was_started_with(environment variables, json_t *settings)
{
    const char *name;
    json_t *value;
    json_object_foreach(settings, name, value)
    {
        const char *wanted = json_string_value(value), *actual = environment_get(variables, name);
        if (!actual || strncmp(actual, wanted, strcspn(wanted, "$") + !strchr(wanted, '$')) != 0)
            return false;
    }
    return true;
}

/* A kernel gets its variables from the server, which may know nothing of this shell's. One that runs shows them. */
static bool adopt_running_kernel(struct arena *arena, struct target *target, const char *interpreter, json_t *settings)
{
    strings processes = folder_list(arena, "/proc");
    EACH (pid, processes) {
        long long number = 0;
        strings command = text_to_integer(*pid, &number) ? process_vector(arena, (int)number, "cmdline") : (strings){0};
        if (!command.count || !text_is(command.items[0], interpreter) ||
            !text_has(strings_join(arena, command, " "), "ipykernel") || !process_shares_files(arena, (int)number))
            continue;
        strings variables = process_vector(arena, (int)number, "environ");
        if (!variables.count || !was_started_with(variables, settings))
            continue;
        PUSH(arena, target->changes, {NULL, NULL, false});
        EACH (entry, variables)
            PUSH(arena, target->changes,
                 {text_slice(arena, *entry, strcspn(*entry, "=")), text_after(*entry, "="), false});
        return true;
    }
    return false;
}

static void damaged(struct arena *arena, struct target *target, const char *summary)
{
    target_add_defect(arena, target, (struct defect){DEFECT_DAMAGED, target->name, summary, NULL, true});
}

static void start_kernel(const struct scene *scene, struct target *target, const char *folder, json_t *specification)
{
    struct arena *arena = scene->arena;
    const json_t *arguments = json_object_get(specification, "argv");
    strings words = {0};
    for (size_t i = 0; i < json_array_size(arguments); i++)
        PUSH(arena, words,
             text_replace(arena, text_or(json_string_value(json_array_get(arguments, i)), ""), "{resource_dir}",
                          folder));
    if (!words.count || !*words.items[0]) {
        damaged(arena, target, text_format(arena, "%s/kernel.json has no \"argv\" list", folder));
        return;
    }
    const char *name;
    json_t *settings = json_object_get(specification, "env"), *value;
    bool all_text = !settings || json_is_null(settings) || json_is_object(settings);
    json_object_foreach(settings, name, value) all_text &= json_is_string(value);
    if (!all_text) {
        damaged(arena, target,
                text_format(arena, "in %s/kernel.json, \"env\" must be an object with each value in quotes", folder));
        return;
    }
    struct error error;
    if (!within_count(path_join(arena, folder, "kernel.json"), json_object_size(settings), MOST_KERNEL_VARIABLES,
                      "variables", &error)) {
        damaged(arena, target, text_copy(arena, error.message));
        return;
    }
    /* Jupyter starts a plain "python" with its own interpreter, which lies beside the kernels that it brought. */
    const char *share = strstr(folder, "/share/jupyter/kernels/");
    const char *own = share ? text_format(arena, "%.*s/bin/python3", (int)(share - folder), folder) : NULL;
    if (text_matches(words.items[0], "python python3"))
        words.items[0] = file_is_program(own) ? own : "python3";

    target->is_kernel = true;
    target->kernel_is_running = adopt_running_kernel(arena, target, words.items[0], settings);
    if (!target->kernel_is_running)
        json_object_foreach(settings, name, value)
            PUSH(arena, target->changes, {text_copy(arena, name), text_copy(arena, json_string_value(value)), true});
    target->secrets = secrets_in(arena, target_environment(arena, target, (environment){0}));
    target_follow(scene, target, words);
    if (target->failure)
        target_add_defect(
            arena, target,
            (struct defect){DEFECT_MISSING, path_name(folder),
                            text_format(arena, "the kernel in %s cannot start: %s", folder, target->trouble), NULL,
                            true});
    target->failure = 0;
    target->description = text_format(arena, "kernel %s%s: %s", path_name(folder),
                                      target->kernel_is_running ? ", as it runs now" : "", target->description);
}

void kernel_from_folder(const struct scene *scene, struct target *target, const char *folder)
{
    struct error error;
    json_t *specification = json_read_file(scene->arena, path_join(scene->arena, folder, "kernel.json"), &error);
    if (specification)
        start_kernel(scene, target, folder, specification);
    else
        damaged(scene->arena, target, text_copy(scene->arena, error.message));
    json_decref(specification);
}

bool kernel_from_name(const struct scene *scene, struct target *target, const char *name)
{
    strings folders = kernel_folders(scene);
    EACH (folder, folders) {
        if (strcasecmp(path_name(*folder), name) == 0) {
            kernel_from_folder(scene, target, *folder);
            return true;
        }
    }
    return false;
}

static const char *code_of(struct arena *arena, const json_t *cells)
{
    struct buffer code = {.arena = arena};
    for (size_t i = 0; i < json_array_size(cells); i++) {
        const json_t *one = json_array_get(cells, i), *source = json_object_get(one, "source");
        if (!text_is(json_string_value(json_object_get(one, "cell_type")), "code"))
            continue;
        for (size_t line = 0; line < json_array_size(source); line++)
            buffer_format(&code, "%s", text_or(json_string_value(json_array_get(source, line)), ""));
        buffer_format(&code, "%s\n", text_or(json_string_value(source), ""));
    }
    return buffer_text(&code);
}

/* Whether it starts with \uD, one of `digits` and two more. */
static bool is_surrogate(const char *text, const char *digits)
{
    return text_starts(text, "\\u") && strnlen(text, ESCAPE_LENGTH) == ESCAPE_LENGTH && strchr("dD", text[2]) &&
           strchr(digits, text[3]);
}

/* Python writes NaN, Infinity and half surrogate pairs into a cell's output, and JSON has none of them. */
static void make_strict(char *text)
{
    for (bool in_string = false; *text; text++) {
        if (in_string && is_surrogate(text, "89abAB") && is_surrogate(text + ESCAPE_LENGTH, "cdefCDEF"))
            text += ESCAPE_LENGTH;
        else if (in_string && is_surrogate(text, "89abcdefABCDEF"))
            text[2] = 'c';
        if (!in_string && (text_starts(text, "NaN") || text_starts(text, "Infinity")))
            memset(text, '1', *text == 'N' ? strlen("NaN") : strlen("Infinity"));
        in_string ^= *text == '"';
        text += *text == '\\' && text[1];
    }
}

void kernel_from_notebook(const struct scene *scene, struct target *target, const char *path)
{
    struct arena *arena = scene->arena;
    struct error error;
    bool fits = within_size("it", file_size(path), FILE_TEXT_LIMIT, &error);
    char *text = fits ? file_read_text(arena, path, &error) : NULL;
    if (!fits || (text && !json_is_within_limits("it", text, &error))) {
        PUSH(arena, target->unchecked,
             text_format(arena, "%s, which is too large to read: give its kernel's name (%s)", path, error.message));
        return;
    }
    if (text)
        make_strict(text);
    json_t *notebook = text ? json_parse(path, text, JSON_DECODE_INT_AS_REAL, &error) : NULL;
    if (!json_object_get(notebook, "cells") && !json_object_get(notebook, "worksheets")) {
        damaged(arena, target,
                notebook ? text_format(arena, "%s is not a notebook: it has no cells", path)
                         : text_copy(arena, error.message));
        json_decref(notebook);
        return;
    }
    const json_t *named = json_object_get(json_object_get(json_object_get(notebook, "metadata"), "kernelspec"), "name");
    const char *name = text_copy(arena, text_or(json_string_value(named), "python3"));
    bool found = kernel_from_name(scene, target, name);
    if (!found && text_is(name, "python3")) {
        target->is_kernel = true; /* the one that Jupyter has without any specification */
        target_follow(scene, target, text_words(arena, name, " "));
    } else if (!found) {
        strings known = kernel_names(scene);
        target_add_defect(
            arena, target,
            (struct defect){
                DEFECT_MISSING, name,
                text_format(arena, "%s wants the kernel '%s', which is not installed; there is %s", path, name,
                            text_or(strings_join(arena, known, ", "), "none")),
                text_format(arena, "python3 -m ipykernel install --user --name %s", quote_shell(arena, name)), true});
    }
    if (target->python)
        python_note_imports(scene, target->python, code_of(arena, json_object_get(notebook, "cells")),
                            path_folder(arena, path));
    json_decref(notebook);
}
