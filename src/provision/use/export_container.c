/* An image's plan as a Dockerfile or an Apptainer definition. The driver is always the host's. */
#include "base/file.h"
#include "base/quote.h"
#include "provision/use/image.h"

#define ADD(...) buffer_format(&job->text, __VA_ARGS__)
#define LINE_WIDTH 100

static void write_command(struct export_job *job, strings words)
{
    size_t width = 0;
    EACH (word, words) {
        const char *quoted = quote_posix(job->arena, *word);
        bool breaks = width && width + strlen(quoted) >= LINE_WIDTH;
        ADD("%s%s", breaks ? " \\\n        " : width ? " " : "", quoted);
        width = (breaks ? 0 : width) + strlen(quoted) + 1;
    }
}

static const char *quote_docker(struct arena *arena, const char *value)
{
    return text_replace(arena, text_replace(arena, text_replace(arena, value, "\\", "\\\\"), "\"", "\\\""), "$", "\\$");
}

static void write_docker(struct export_job *job, const struct image_plan *image)
{
    ADD("FROM %s\nRUN ", image->base);
    EACH (command, image->commands) {
        ADD("%s", command == image->commands.items ? "" : " \\\n    && ");
        write_command(job, *command);
    }
    ADD("\n");
    /* The toolkit mounts the driver where these ask for it; Kubernetes on some clouds puts it in that folder. */
    if (image->uses_gpu)
        ADD("ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility\n"
            "ENV PATH=\"/usr/local/nvidia/bin:${PATH}\" LD_LIBRARY_PATH=/usr/local/nvidia/lib64\n");
    EACH (setting, image->settings)
        ADD("ENV %s=\"%s\"\n", setting->name, quote_docker(job->arena, setting->value));
    EACH (first, image->firsts)
        ADD("ENV %s=\"%s${%s:+:$%s}\"\n", first->name, quote_docker(job->arena, first->value), first->name,
            first->name);
    ADD("CMD [\"python\"]\n");
}

static void write_apptainer(struct export_job *job, const struct image_plan *image)
{
    ADD("Bootstrap: docker\nFrom: %s\n\n%%post\n", image->base);
    /* %post does not get the base image's PATH. */
    ADD("    export PATH=/opt/conda/bin:/usr/local/bin:$PATH\n");
    EACH (command, image->commands) {
        ADD("    ");
        write_command(job, *command);
        ADD("\n");
    }
    ADD("\n%%environment\n");
    EACH (setting, image->settings)
        ADD("    export %s=%s\n", setting->name, quote_posix(job->arena, setting->value));
    EACH (first, image->firsts)
        ADD("    export %s=%s\"${%s:+:$%s}\"\n", first->name, quote_posix(job->arena, first->value), first->name,
            first->name);
    /* Apptainer gives an unset variable the host's value. */
    ADD("    export PYTHONHOME=\n\n%%runscript\n    [ $# -gt 0 ] || set -- python\n    exec \"$@\"\n");
}

/* Both formats are read line by line before any shell sees their quotes. */
static bool check_lines(const struct export_job *job, const struct image_plan *image, struct error *error)
{
    strings texts = {0};
    PUSH(job->arena, texts, image->base);
    EACH (command, image->commands)
        strings_append(job->arena, &texts, *command);
    EACH (setting, image->settings)
        PUSH(job->arena, texts, setting->value);
    EACH (first, image->firsts)
        PUSH(job->arena, texts, first->value);
    EACH (text, texts)
        if (strpbrk(*text, "\r\n"))
            return fail(error, "an image's definition cannot hold the line break in '%s'", *text);
    return true;
}

bool export_container(struct export_job *job, struct error *error)
{
    struct arena *arena = job->arena;
    struct image_plan image;
    if (!image_plan_make(job, &image, error) || !check_lines(job, &image, error))
        return false;
    bool is_docker = text_is(job->dialect, "docker");
    const char *name = export_plain_name(job);
    const char *file = job->path   ? quote_shell(arena, job->path)
                       : is_docker ? "Dockerfile"
                                   : text_format(arena, "%s.def", name);
    if (is_docker) {
        PUSH(arena, job->usage, text_format(arena, "docker build -t %s - < %s", name, file));
        PUSH(arena, job->usage,
             text_format(arena, "docker run --rm -it %s--ipc=host -v \"$PWD\":/work -w /work %s python train.py",
                         image.uses_gpu ? "--gpus all " : "", name));
    } else {
        PUSH(arena, job->usage, text_format(arena, "apptainer build %s.sif %s", name, file));
        PUSH(arena, job->usage,
             text_format(arena, "apptainer run %s%s.sif python train.py", image.uses_gpu ? "--nv " : "", name));
    }
    export_comment(job, EXPORT_HEADING ", from %s. To build and start it:", job->activation.name);
    EACH (line, job->usage)
        export_comment(job, "  %s", *line);
    (is_docker ? write_docker : write_apptainer)(job, &image);
    return true;
}
