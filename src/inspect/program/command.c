/* Follows a command as the shell and the kernel would: through PATH, wrappers and #! lines. */
#include "base/file.h"
#include "base/quote.h"
#include "inspect/loader/search.h"
#include "inspect/program/java.h"
#include "inspect/program/launchers.h"
#include "inspect/program/shell_words.h"
#include "inspect/program/wrappers.h"

#include <ctype.h>
#include <errno.h>
#include <sys/auxv.h>

#define HEAD_SIZE 1024
#define MOST_STEPS 12
#define SHELLS "sh bash dash zsh ksh csh tcsh fish"
#define STARTERS                                                                                                    \
    "srun mpirun* mpiexec* make xargs sudo su ssh tmux screen apptainer singularity docker podman poetry pixi uvx " \
    "perl ruby node julia R Rscript"

struct target *target_new(const struct scene *scene, const char *name)
{
    struct target *target = NEW(scene->arena, struct target);
    target->name = target->description = name;
    return target;
}

void target_add_defect(struct arena *arena, struct target *target, struct defect defect)
{
    PUSH(arena, target->defects, defect);
}

static const char *expanded(struct arena *arena, const char *value, environment variables)
{
    struct buffer result = {.arena = arena};
    for (const char *start; (start = strchr(value, '$'));) {
        bool braced = start[1] == '{';
        const char *name = start + 1 + braced, *end = name;
        while (isalnum((unsigned char)*end) || *end == '_')
            end++;
        const char *known = end > name && (!braced || *end == '}')
                                ? environment_get(variables, text_slice(arena, name, (size_t)(end - name)))
                                : NULL;
        buffer_add(&result, value, (size_t)((known ? start : end) - value));
        buffer_format(&result, "%s", known ? known : "");
        value = end + (known && braced);
    }
    buffer_format(&result, "%s", value);
    return result.bytes;
}

environment target_environment(struct arena *arena, const struct target *target, environment from)
{
    from = target->changes.count ? environment_copy(arena, from) : from;
    EACH (change, target->changes) {
        if (change->name)
            environment_set(arena, &from, change->name,
                            change->expands && change->value ? expanded(arena, change->value, from) : change->value);
        else
            from.count = 0;
    }
    return from;
}

bool target_imports(const struct target *target, const char *package)
{
    return target->python && strings_have(target->python->imported_packages, package);
}

/* A file that exists and cannot be run counts only where PATH has none that can. */
static const char *locate(const struct scene *scene, const struct target *target, const char *name)
{
    if (strchr(name, '/'))
        return name;
    const char *search_path = environment_get(target_environment(scene->arena, target, scene->variables), "PATH"),
               *unusable = NULL;
    strings folders = text_split(scene->arena, search_path ? search_path : "/bin:/usr/bin", ":");
    EACH (folder, folders) {
        const char *path = scene_resolve(scene, path_join(scene->arena, text_or(*folder, "."), name));
        if (file_is_program(path))
            return path;
        unusable = unusable || !file_is_regular(path) ? unusable : path;
    }
    return unusable;
}

/* What may have been meant by a command that is not on PATH, as the end of the message. */
static const char *way_to_type(const struct scene *scene, const struct target *target, const char *name)
{
    struct arena *arena = scene->arena;
    if (file_is_regular(name) && text_ends(name, ".py") && !file_is_program(name))
        return text_format(arena, "; did you mean python3 %s?", quote_path(arena, name));
    if (file_is_regular(name))
        return text_format(arena, "; did you mean %s?", quote_shell(arena, text_format(arena, "./%s", name)));
    if (text_is(name, "python") && locate(scene, target, "python3"))
        return "; did you mean python3?";
    if (name[strcspn(name, " =")] == '=')
        return "; set a variable before `berth`, or put `env` before it";
    return strchr(name, ' ') ? "; give the command without quotes around it, or to `sh -c`" : "";
}

/* Says why `name` cannot be started. For the command itself that is the shell's 126 or 127. */
static void report_unusable(const struct scene *scene, struct target *target, const char *name, const char *path,
                            const char *script)
{
    struct arena *arena = scene->arena;
    struct stat status;
    bool exists = file_status(path, &status), loops = !exists && path && errno == ELOOP;
    const char *why =
        loops     ? "is a loop of links"
        : !path   ? "command not found"
        : !exists ? (file_link_target(arena, path) ? "is a link to a file that does not exist" : strerror(ENOENT))
        : S_ISDIR(status.st_mode)    ? "is a folder"
        : file_on_noexec_mount(path) ? "lies on a noexec mount; copy it elsewhere"
        : text_ends(path, ".py") && !script
            ? text_format(arena, "is not executable; did you mean python3 %s?", quote_path(arena, path))
            : text_format(arena, "is not executable; try chmod +x %s", quote_path(arena, path));
    if (script) {
        target_add_defect(arena, target,
                          (struct defect){DEFECT_MISSING, path_name(script),
                                          text_format(arena, "%s needs the interpreter %s: %s", script, name, why),
                                          NULL, true});
        return;
    }
    target->failure = exists || loops ? EACCES : ENOENT;
    target->trouble = text_format(arena, "%s: %s%s", name, why, path ? "" : way_to_type(scene, target, name));
}

static strings refuse_line(struct arena *arena, struct target *target, const char *script, const char *why,
                           const char *edit)
{
    target_add_defect(arena, target,
                      (struct defect){DEFECT_DAMAGED, path_name(script), text_format(arena, "%s %s", script, why),
                                      text_format(arena, "sed -i '%s' %s", edit, quote_path(arena, script)), true});
    return (strings){0};
}

/* What the kernel starts for a script. Empty, with a defect, where its #! line cannot work. */
static strings interpreter_command(const struct scene *scene, struct target *target, const char *head,
                                   const char *script, strings words)
{
    struct arena *arena = scene->arena;
    head += 2 + strspn(head + 2, " \t");
    size_t length = strcspn(head, " \t\n");
    const char *interpreter = text_slice(arena, head, length), *rest = head + length + strspn(head + length, " \t");
    char *argument = text_slice(arena, rest, strcspn(rest, "\n"));
    for (size_t end = strlen(argument); end && strchr(" \t", argument[end - 1]);)
        argument[--end] = '\0';

    /* The kernel passes the rest of the line as one word, which `env -S` splits. */
    bool is_env = text_is(path_name(interpreter), "env");
    const char *to_split = !is_env                                   ? NULL
                           : text_matches(argument, "-S* -vS*")      ? text_after(argument, "S")
                           : text_starts(argument, "--split-string") ? text_after(argument, "=")
                                                                     : NULL;
    if (text_ends(interpreter, "\r") ||
        (text_ends(argument, "\r") && !to_split && text_matches(path_name(interpreter), SHELLS " env python*")))
        return refuse_line(arena, target, script, "has DOS line ends, which spoil its #! line", "s/\\r$//");
    if (is_env && !to_split && strpbrk(argument, " \t"))
        return refuse_line(arena, target, script, "has several words after env in its #! line, which needs env -S",
                           "1s/env[ \\t]/env -S /");

    strings command = {0};
    PUSH(arena, command, interpreter);
    if (to_split)
        strings_append(arena, &command,
                       shell_split(arena, to_split, target_environment(arena, target, scene->variables)));
    else if (*argument)
        PUSH(arena, command, argument);
    PUSH(arena, command, script);
    strings_append(arena, &command, strings_from(words, 1));
    return command;
}

static void reach_program(const struct scene *scene, struct target *target, const char *path, strings words,
                          const char *script)
{
    struct arena *arena = scene->arena;
    const char *name = path_name(path), *real_name = path_name(text_or(file_real_path(arena, path), path));
    const struct elf *elf = store_elf(scene->store, path);
    environment variables = target_environment(arena, target, scene->variables);
    target->arguments = words;
    target->description = script ? text_format(arena, "%s, run by %s", script, path) : path;
    target->is_berth = elf->state == ELF_SOUND && !elf->interpreter && elf->needed.count &&
                       (text_starts(real_name, "berth") || file_is_same(path, (const char *)getauxval(AT_EXECFN)));
    if (elf->state == ELF_ABSENT) { /* executable, and not readable */
        PUSH(arena, target->unchecked, text_format(arena, "%s, which %s", path, elf->trouble));
        return;
    }
    target->path = path;
    if (elf->state != ELF_SOUND || target->is_berth)
        return;
    if (text_has(elf->interpreter, "musl")) {
        target->path = file_exists(elf->interpreter) ? NULL : path;
        PUSH(arena, target->unchecked,
             text_format(arena, "the libraries of %s: it uses musl, and berth models glibc's loader", name));
    } else if (is_python_name(name) || is_python_name(real_name)) {
        python_describe(scene, target, path, words, variables);
    } else if (text_is(real_name, "java")) {
        java_from_command(scene, target, words, variables);
    } else if (text_matches(name, SHELLS " " STARTERS)) {
        PUSH(arena, target->unchecked,
             script ? text_format(arena, "the commands in %s: berth does not read %s scripts", script, name)
                    : text_format(arena, "the commands that %s starts", name));
    } else if (script) {
        PUSH(arena, target->unchecked, text_format(arena, "what %s makes %s load", script, name));
    } else if (!elf->interpreter && elf->is_program) {
        PUSH(arena, target->unchecked, text_format(arena, "what %s opens later: it is linked statically", name));
    }
}

static void reach_private_glibc(const struct scene *scene, struct target *target, const char *path, strings words,
                                const char *script)
{
    struct arena *arena = scene->arena;
    const char *needed[] = {target->glibc->loader, target->glibc->program};
    for (size_t i = 0; i < COUNT(needed); i++) {
        if (!file_is_program(needed[i])) {
            report_unusable(scene, target, needed[i], needed[i], path);
            return;
        }
    }
    target->path = target->glibc->program;
    target->arguments = words;
    target->description =
        text_format(arena, "%s under glibc %s", script ? text_format(arena, "%s, run by %s", script, path) : path,
                    version_text(arena, target->glibc->version));
    python_describe(scene, target, path, words, target_environment(arena, target, scene->variables));
}

/* The kernel sees no #! after a byte-order mark. A shell's script still runs, after a complaint about that line. */
static void note_hidden_line(struct arena *arena, struct target *target, const char *head, const char *script)
{
    const char *why = "has a byte-order mark before its #! line, so /bin/sh would run it";
    strings words = text_words(arena, text_slice(arena, head, strcspn(head, "\r\n")), "/ \t");
    EACH (word, words) {
        if (text_matches(*word, "sh bash dash zsh ksh")) {
            PUSH(arena, target->unchecked, text_format(arena, "%s: it %s", script, why));
            return;
        }
    }
    refuse_line(arena, target, script, why, "1s/^\\xef\\xbb\\xbf//");
}

/* An installer may carry an archive after its lines of shell. */
static bool starts_as_text(const char *head, size_t length)
{
    size_t plain = 0;
    while (isprint((unsigned char)head[plain]) || head[plain] == '\t')
        plain++;
    return length && *head != ELFMAG0 && (strlen(head) == length || (plain && head[plain] == '\n'));
}

void target_follow(const struct scene *scene, struct target *target, strings words)
{
    struct arena *arena = scene->arena;
    const char *script = NULL;
    for (int step = 0; step < MOST_STEPS; step++) {
        const char *path = locate(scene, target, words.items[0]);
        if (!path || !file_is_program(path)) {
            /* A wrapper has the last word: `uv run` may yet make the command, and any may have options that berth
             * misreads. */
            if (step && !script)
                PUSH(arena, target->unchecked,
                     target->prefix ? text_format(arena, "%s, which is not in %s", words.items[0], target->prefix)
                                    : text_format(arena, "%s, which %s does not seem able to start", words.items[0],
                                                  target->name));
            else
                report_unusable(scene, target, words.items[0], path, script);
            return;
        }
        size_t length = 0;
        const char *head = text_or(file_read_start(arena, path, HEAD_SIZE, &length), "");
        if (!target->launcher_gpus)
            target->launcher_gpus = launcher_gpus(arena, words, target_environment(arena, target, scene->variables));
        target->glibc = private_glibc_of_script(arena, path, head);
        if (target->glibc) {
            reach_private_glibc(scene, target, path, words, script);
            return;
        }
        strings inner = wrapped_command(scene, target, path, head, words);
        if (inner.count) {
            words = inner;
        } else if (text_starts(head, "#!") && !strchr("\n", head[2 + strspn(head + 2, " \t")])) {
            words = interpreter_command(scene, target, head, path, words);
            script = path;
            if (!words.count)
                return;
        } else if (text_starts(head, BYTE_ORDER_MARK "#!")) {
            note_hidden_line(arena, target, head, path);
            return;
        } else if (starts_as_text(head, length)) {
            PUSH(arena, target->unchecked, text_format(arena, "%s: it has no #! line, so /bin/sh would run it", path));
            return;
        } else {
            reach_program(scene, target, path, words, script);
            return;
        }
    }
    target_add_defect(arena, target,
                      (struct defect){DEFECT_DAMAGED, target->name,
                                      text_format(arena, "%s leads through interpreters without end", target->name),
                                      NULL, true});
}

const struct target *target_of_command(const struct scene *scene, strings words)
{
    struct target *target = target_new(scene, words.items[0]);
    target_follow(scene, target, words);
    return target;
}

const struct target *target_by_default(const struct scene *scene)
{
    struct target *target = target_new(scene, "python3");
    target_follow(scene, target, text_words(scene->arena, "python3", " "));
    target->is_default = true;
    return target->failure ? NULL : target;
}
