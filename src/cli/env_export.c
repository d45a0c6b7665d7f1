/* berth env export */
#include "base/file.h"
#include "cli/command.h"
#include "cli/own_executable.h"
#include "provision/store/tree.h"
#include "provision/use/export.h"

static const struct form {
    const char *name;
    const char *options;  /* those that only it takes; the first chooses among the dialects */
    const char *dialects; /* the first is the default */
    bool (*make)(struct export_job *job, struct error *error);
} forms[] = {
    {"shell", "shell", "bash zsh fish", export_shell},
    {"module", "", NULL, export_module},
    {"kernel", "gpus no-lease", NULL, export_kernel},
    {"container", "runtime", "docker apptainer", export_container},
};

static const struct form *read_form(const struct invocation *invocation, const char **dialect, struct error *error)
{
    struct arena *arena = invocation->arena;
    const char *name = option_value(invocation, "as");
    const struct form *chosen = NULL;
    if (!invocation->operands.count || !name) {
        fail(error, "give an environment and a form: berth env export NAME --as shell|module|kernel|container");
        return NULL;
    }
    if (!option_is_among(invocation, "as", "shell module kernel container", error))
        return NULL;
    for (const struct form *form = forms; form < forms + COUNT(forms); form++) {
        chosen = text_is(form->name, name) ? form : chosen;
        EACH (option, invocation->options) {
            if (form != chosen && text_matches(option->name, form->options)) {
                fail(error, "--%s goes only with --as %s", option->name, form->name);
                return NULL;
            }
        }
    }
    if (!chosen || !chosen->dialects)
        return chosen;
    *dialect = text_or(option_value(invocation, chosen->options), text_words(arena, chosen->dialects, " ").items[0]);
    return option_is_among(invocation, chosen->options, chosen->dialects, error) ? chosen : NULL;
}

static bool read_run_options(const struct invocation *invocation, strings *options, struct error *error)
{
    const char *gpus = option_value(invocation, "gpus");
    long long count = 0;
    if (gpus && !text_is(gpus, "all") && (!text_to_integer(gpus, &count) || count < 1))
        return fail(error, "--gpus: '%s' is neither all nor a number of cards from 1 up", gpus);
    if (gpus && option_value(invocation, "no-lease"))
        return fail(error, "--gpus asks for a lease on cards, so it cannot go with --no-lease");
    if (gpus)
        *options = WORDS(invocation->arena, "--gpus", gpus);
    if (option_value(invocation, "no-lease"))
        *options = WORDS(invocation->arena, "--no-lease");
    return true;
}

static bool may_write(const struct export_job *job, bool is_forced, struct error *error)
{
    struct arena *arena = job->arena;
    if (!file_exists(job->path))
        return true;
    if (!file_is_regular(job->path))
        return fail(error, "%s is not a regular file", job->path);
    const char *old = file_read(arena, job->path, NULL);
    if (!is_forced && !text_has(old, EXPORT_MARK) && file_size(job->path))
        return fail(error, "%s exists, and berth did not write it; --force replaces it", job->path);
    /* Two projects' venvs can have one name, and the user has not chosen the kernel's folder. */
    json_t *kernel = json_loads(text_or(old, ""), 0, NULL);
    const char *other = NULL;
    json_unpack(kernel, "{s{s{ss}}}", "metadata", "berth", "prefix", &other);
    bool is_free = is_forced || !other || !file_exists(other) || file_is_same(other, job->activation.prefix) ||
                   fail(error, "%s is the kernel of %s; give --output DIR, or --force to replace it", job->path, other);
    json_decref(kernel);
    return is_free;
}

static void report(struct output *output, const struct export_job *job, const char *form, bool is_written)
{
    if (output->json) {
        json_t *document = document_new(true);
        json_t *rest =
            json_pack("{so so ss so so sb so so so}", "name", json_text(job->activation.name), "prefix",
                      json_text(job->activation.prefix), "as", form, "dialect", json_text(job->dialect), "path",
                      json_text(job->path), "written", is_written, "text", json_text(buffer_text(&job->text)), "usage",
                      json_texts(job->usage), "notes", json_texts(job->notes));
        json_merge(document, rest);
        document_print(output, document, false);
        return;
    }
    if (is_written) {
        say(output, "Wrote %s. To use it:\n", job->path);
        EACH (line, job->usage)
            say(output, "  %s\n", *line);
    } else {
        say_file(output, buffer_text(&job->text));
    }
    if (job->path && !is_written)
        tell(output, "this would be written to %s", job->path);
    EACH (line, job->notes)
        tell(output, "%s", *line);
}

static int run(struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char *path = option_value(invocation, "output");
    struct export_job job = {arena, invocation->variables, .berth = own_executable(invocation), .text = {arena},
                             .path = path && !text_is(path, "-") ? path_absolute(arena, path) : NULL};
    struct error error;
    const struct form *form = read_form(invocation, &job.dialect, &error);
    if (!form || !read_run_options(invocation, &job.run_options, &error) ||
        !activation_find_lasting(arena, invocation->variables, invocation->operands.items[0], &job.activation, &error))
        return refuse(invocation->output, EXIT_USAGE, "%s", error.message);
    if (!form->make(&job, &error))
        return refuse(invocation->output, EXIT_FAULT, "%s", error.message);

    job.path = text_is(path, "-") ? NULL : job.path;
    bool writes = job.path && !option_value(invocation, "dry-run");
    /* A link stays a link. */
    if ((job.path && !may_write(&job, option_value(invocation, "force"), &error)) ||
        (writes &&
         !(tree_make_folder(arena, path_folder(arena, job.path), &error) &&
           tree_write_file(text_or(file_real_path(arena, job.path), job.path), buffer_text(&job.text), 0666, &error))))
        return refuse(invocation->output, EXIT_FAULT, "%s", error.message);
    report(invocation->output, &job, form->name, writes);
    return EXIT_FINE;
}

const struct command command_env_export = {
    .name = "env export",
    .question = "write an environment as a shell script, a modulefile, a Jupyter kernel or a container's definition",
    .usage = "NAME --as shell|module|kernel|container [options]",
    .description =
        "NAME is an environment of berth's, or the folder of any venv or conda environment, which is never changed.\n"
        "A kernel is installed for this user, and starts through `berth run`. The other forms are printed, and need\n"
        "no berth where they are used.",
    .examples = "  eval \"$(berth env export work --as shell)\"\n"
                "  berth env export work --as shell --shell fish | source\n"
                "  berth env export work --as module --output ~/modulefiles/work\n"
                "  berth env export ~/project/.venv --as kernel\n"
                "  berth env export work --as container --runtime apptainer > work.def\n",
    .options =
        (const struct option[]){
            {"as", "FORM", "shell, module, kernel or container", "shell|module|kernel|container"},
            {"shell", "bash|zsh|fish", "the script's shell; bash and zsh share one script"},
            {"runtime", "docker|apptainer", "a Dockerfile (the default), or an Apptainer definition"},
            {"gpus", "N|all", "the kernel leases this many cards of its own"},
            {"no-lease", NULL, "the kernel leases no card, and sees them all"},
            {"output", "PATH", "write this file, or for a kernel this folder; - prints"},
            {"force", NULL, "replace a file that berth did not write for this environment"},
            {"dry-run", NULL, "print the file, and write nothing"},
            {NULL}},
    .operands = "ENV|DIR",
    .most_operands = 1,
    .run = run,
};
