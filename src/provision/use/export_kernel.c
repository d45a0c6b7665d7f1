/* A Jupyter kernel that starts through `berth run`, which activates and repairs anew at each start. */
#include "base/file.h"
#include "base/json.h"
#include "base/quote.h"
#include "provision/install/runner.h"
#include "provision/use/export.h"
#include "provision/use/trial.h"

static const char *how_to_get_ipykernel(const struct export_job *job)
{
    struct arena *arena = job->arena;
    const struct activation *activation = &job->activation;
    const char *python = quote_shell(arena, activation->python);
    if (activation->is_made_by_berth)
        return text_format(arena, "berth env add %s ipykernel", quote_shell(arena, activation->name));
    if (activation->is_conda)
        return text_format(arena, "conda install --prefix %s ipykernel", quote_shell(arena, activation->prefix));
    return file_exists(path_join(arena, activation->prefix, "bin/pip"))
               ? text_format(arena, "%s -m pip install ipykernel", python)
               : text_format(arena, "uv pip install --python %s ipykernel", python);
}

/* None of this stops the export: the kernel works as soon as it is put right. */
static void note_what_lacks(struct export_job *job)
{
    struct arena *arena = job->arena;
    environment variables = job->variables;
    strings found = {0};
    struct error error;
    if (!activation_apply(arena, &job->activation, &variables, &error) ||
        !python_has_modules(arena, job->activation.python, variables, "ipykernel", &found, &error))
        PUSH(arena, job->notes, text_format(arena, "the kernel would not start here: %s", error.message));
    else if (!found.count)
        PUSH(arena, job->notes,
             text_format(arena, "the kernel cannot start until the environment has ipykernel: %s",
                         how_to_get_ipykernel(job)));
}

static const char *jupyter_folder(struct arena *arena, environment variables)
{
    const char *data = environment_folder(arena, variables, "XDG_DATA_HOME", ".local/share");
    return text_or(environment_get(variables, "JUPYTER_DATA_DIR"), data ? path_join(arena, data, "jupyter") : NULL);
}

strings export_kernels_of(struct arena *arena, environment variables, const char *prefix)
{
    const char *jupyter = jupyter_folder(arena, variables);
    strings found = {0}, names = jupyter ? folder_list(arena, path_join(arena, jupyter, "kernels")) : (strings){0};
    EACH (name, names) {
        const char *folder = text_format(arena, "%s/kernels/%s", jupyter, *name);
        const char *text = file_read(arena, path_join(arena, folder, "kernel.json"), NULL), *its_prefix = NULL;
        json_t *kernel = text ? json_loads(text, 0, NULL) : NULL;
        if (kernel && json_unpack(kernel, "{s{s{ss}}}", "metadata", "berth", "prefix", &its_prefix) == 0 &&
            text_is(its_prefix, prefix))
            PUSH(arena, found, folder);
        json_decref(kernel);
    }
    return found;
}

static bool choose_path(struct export_job *job, struct error *error)
{
    struct arena *arena = job->arena;
    if (job->path) {
        job->path =
            text_is(path_name(job->path), "kernel.json") ? job->path : path_join(arena, job->path, "kernel.json");
        return true;
    }
    const char *jupyter = jupyter_folder(arena, job->variables);
    if (!jupyter)
        return fail(error, "there is no folder for kernels: set HOME, or give --output DIR");
    job->path =
        path_absolute(arena, text_format(arena, "%s/kernels/berth-%s/kernel.json", jupyter, export_plain_name(job)));
    return true;
}

bool export_kernel(struct export_job *job, struct error *error)
{
    struct arena *arena = job->arena;
    const struct activation *activation = &job->activation;
    if (!activation->python)
        return fail(error, "the environment %s has no Python, so it cannot be a kernel", activation->name);
    if (!choose_path(job, error))
        return false;
    /* The folder and not the name: a Jupyter server may have another HOME or XDG_DATA_HOME. */
    strings words = WORDS(arena, job->berth, "run", "--env", activation->prefix);
    strings_append(arena, &words, job->run_options);
    EACH (word, words)
        if (!text_is(quote_utf8(arena, *word), *word) ||
            text_matches(*word, "*{prefix}* *{resource_dir}* *{connection_file}*"))
            return fail(error, "Jupyter would not pass on %s as it is", *word);
    strings_append(
        arena, &words,
        WORDS(arena, "--", path_name(activation->python), "-m", "ipykernel_launcher", "-f", "{connection_file}"));

    json_t *kernel = json_pack("{so so ss s{s{ss so}}}", "argv", json_texts(words), "display_name",
                               json_text(text_format(arena, "%s (berth)", activation->name)), "language", "python",
                               "metadata", "berth", "origin", EXPORT_HEADING, "prefix", json_text(activation->prefix));
    char *text = json_dumps(kernel, JSON_INDENT(2) | JSON_PRESERVE_ORDER | JSON_ENSURE_ASCII);
    json_decref(kernel);
    if (!text)
        return fail(error, "there is no memory for the kernel");
    buffer_format(&job->text, "%s\n", text);
    free(text);
    note_what_lacks(job);
    PUSH(arena, job->usage,
         text_format(arena, "jupyter lab   # and choose the kernel \"%s (berth)\"", activation->name));
    return true;
}
