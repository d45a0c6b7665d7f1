/* The script for a shell, and the modulefile. Neither needs berth when it is used. */
#include "base/file.h"
#include "base/quote.h"
#include "base/utf8.h"
#include "provision/use/export.h"

#define ADD(...) buffer_format(&job->text, __VA_ARGS__)

static const char *changed_names(const struct export_job *job)
{
    strings names = {0};
    EACH (setting, job->activation.settings)
        strings_add(job->arena, &names, setting->name);
    EACH (first, job->activation.firsts)
        strings_add(job->arena, &names, first->name);
    return strings_join(job->arena, names, " ");
}

/* It is all in a function, so that a failure can return under `eval` too. It must hold under `set -eu`. */
static void write_posix(struct export_job *job, const char *module_program)
{
    struct arena *arena = job->arena;
    const char *names = changed_names(job);
    strings modules = {0};
    EACH (module, job->activation.modules)
        PUSH(arena, modules, quote_posix(arena, *module));
    ADD("_berth_activate() {\n"
        "    if command -v berth_deactivate >/dev/null; then berth_deactivate; fi\n"
        "    if [ -n \"${VIRTUAL_ENV-}\" ] && [ \"$(command -v deactivate)\" = deactivate ]; then deactivate; fi\n");
    if (job->activation.modules.count)
        ADD("    _berth_modules=%s\n"
            "    for _berth_name in %s; do\n"
            "        if command -v module >/dev/null; then\n"
            "            module load \"$_berth_name\"\n"
            "        else\n"
            "            eval \"$(\"${LMOD_CMD:-${MODULES_CMD:-$_berth_modules}}\" sh load \"$_berth_name\" || echo "
            "false)\"\n"
            "        fi || { printf 'cannot load the module %%s\\n' \"$_berth_name\" >&2; return 1; }\n"
            "    done\n",
            quote_posix(arena, module_program), strings_join(arena, modules, " "));
    ADD("    for _berth_name in %s; do\n"
        "        eval \"_berth_old_$_berth_name=\\${$_berth_name+x\\$$_berth_name}\"\n"
        "    done\n"
        "    berth_deactivate() {\n"
        "        for _berth_name in %s; do\n"
        "            eval \"_berth_value=\\$_berth_old_$_berth_name\"\n"
        "            unset \"$_berth_name\" \"_berth_old_$_berth_name\"\n"
        "            if [ -n \"$_berth_value\" ]; then export \"$_berth_name=${_berth_value#x}\"; fi\n"
        "        done\n"
        "        unset -f berth_deactivate\n"
        "    }\n",
        names, names);
    EACH (setting, job->activation.settings)
        ADD(setting->value ? "    export %s=%s\n" : "    unset %s%s\n", setting->name,
            setting->value ? quote_posix(arena, setting->value) : "");
    EACH (first, job->activation.firsts)
        ADD("    export %s=%s\"${%s:+:$%s}\"\n", first->name, quote_posix(arena, first->value), first->name,
            first->name);
    ADD("}\n_berth_activate\n");
}

static void write_fish(struct export_job *job, const char *module_program)
{
    struct arena *arena = job->arena;
    const char *names = changed_names(job);
    ADD("function _berth_activate\n"
        "    functions -q berth_deactivate; and berth_deactivate\n"
        "    set -q VIRTUAL_ENV; and functions -q deactivate; and deactivate\n");
    if (job->activation.modules.count)
        ADD("    set -l programs $LMOD_CMD $MODULES_CMD %s\n", quote_fish(arena, module_program));
    EACH (module, job->activation.modules)
        ADD("    set -l name %s\n"
            "    if not begin; echo true; $programs[1] fish load $name; or echo false; end | source\n"
            "        echo \"cannot load the module $name\" >&2\n"
            "        return 1\n"
            "    end\n",
            quote_fish(arena, *module));
    ADD("    for name in %s\n"
        "        set -q $name; and set -g _berth_old_$name $$name\n"
        "    end\n"
        "    function berth_deactivate\n"
        "        for name in %s\n"
        "            set -l old _berth_old_$name\n"
        "            if set -q $old; set -gx $name $$old; set -e $old; else; set -ge $name; end\n"
        "        end\n"
        "        functions -e berth_deactivate\n"
        "    end\n",
        names, names);
    EACH (setting, job->activation.settings)
        ADD(setting->value ? "    set -gx %s %s\n" : "    set -ge %s%s\n", setting->name,
            setting->value ? quote_fish(arena, setting->value) : "");
    EACH (first, job->activation.firsts)
        ADD("    set -gx %s (string join -n : -- %s \"$%s\" | string collect)\n", first->name,
            quote_fish(arena, first->value), first->name);
    ADD("    return 0\nend\n_berth_activate\n");
}

bool export_shell(struct export_job *job, struct error *error)
{
    struct arena *arena = job->arena;
    bool is_fish = text_is(job->dialect, "fish");
    environment variables = job->variables;
    const char *program = job->activation.modules.count ? modules_program(arena, &variables) : NULL;
    if (!export_flatten(job, error))
        return false;
    export_comment(job, EXPORT_HEADING ".");
    export_comment(job, "Source this in %s to enter %s. berth_deactivate leaves it.", is_fish ? "fish" : "bash or zsh",
                   job->activation.name);
    (is_fish ? write_fish : write_posix)(job, text_or(program, "modulecmd"));
    if (job->path)
        PUSH(arena, job->usage,
             text_format(arena, "source %s", (is_fish ? quote_fish : quote_shell)(arena, job->path)));
    return true;
}

/* Lmod reads a modulefile as Latin-1, and puts a path between Lua's quotes as it is. */
static const char *quote_lmod(struct arena *arena, const char *value, bool is_path)
{
    if (is_path)
        value = text_replace(arena, text_replace(arena, value, "\\", "\\\\"), "\"", "\\\"");
    struct buffer ascii = {.arena = arena};
    for (const char *text = quote_tcl(arena, value); *text;) {
        uint32_t code = 0;
        size_t size = utf8_read(text, strlen(text), &code);
        if (size == 2 || size == 3)
            buffer_format(&ascii, "\\u%04x", (unsigned)code);
        else
            buffer_add(&ascii, text, size = 1);
        text += size;
    }
    return buffer_text(&ascii);
}

/* Only Lmod has the command myPuts. */
static void write_change(struct export_job *job, const char *command, const struct variable *change)
{
    const char *usual = quote_tcl(job->arena, change->value);
    const char *for_lmod = quote_lmod(job->arena, change->value, text_is(command, "prepend-path"));
    if (strpbrk(change->value, "\xf0\xf1\xf2\xf3\xf4"))
        strings_add(job->arena, &job->notes, "Lmod garbles an emoji or any character beyond U+FFFF in this file");
    /* Lmod puts this variable between double quotes on a shell's command line, for every later modulefile. */
    if (text_is(change->name, "LD_LIBRARY_PATH") && strpbrk(change->value, "\"$`")) {
        ADD("if {[info commands myPuts] eq \"\"} {\n    %s %s %s\n}\n", command, change->name, usual);
        PUSH(job->arena, job->notes,
             text_format(job->arena, "under Lmod, %s stays off LD_LIBRARY_PATH: Lmod cannot bear \", $ or ` there",
                         change->value));
    } else if (text_is(usual, for_lmod)) {
        ADD("%s %s %s\n", command, change->name, usual);
    } else {
        ADD("if {[info commands myPuts] ne \"\"} {\n    %s %s %s\n} else {\n    %s %s %s\n}\n", command, change->name,
            for_lmod, command, change->name, usual);
    }
}

/* Both programs hand a line break in a path to the shell, which runs what follows it. */
static bool check_paths(const struct export_job *job, struct error *error)
{
    EACH (first, job->activation.firsts)
        if (!text_is_printable(first->value))
            return fail(error, "a modulefile cannot name %s, which has a control code or is not UTF-8", first->value);
    return true;
}

bool export_module(struct export_job *job, struct error *error)
{
    struct arena *arena = job->arena;
    if (!export_flatten(job, error) || !check_paths(job, error))
        return false;
    ADD("#%%Module1.0\n");
    export_comment(job, EXPORT_HEADING ", for Lmod and Environment Modules.");
    ADD("module-whatis \"The environment %s, for GPU jobs\"\n"
        "if {[info commands family] ne \"\"} {family berth_env}\n",
        export_plain_name(job));
    EACH (module, job->activation.modules)
        ADD("module load %s\n", quote_tcl(arena, *module));
    EACH (setting, job->activation.settings) {
        if (setting->value)
            write_change(job, "setenv", setting);
        else
            ADD("unsetenv %s\n", setting->name);
    }
    EACH (first, job->activation.firsts)
        write_change(job, "prepend-path", first);
    if (job->path) {
        PUSH(arena, job->usage, text_format(arena, "module use %s", quote_shell(arena, path_folder(arena, job->path))));
        PUSH(arena, job->usage, text_format(arena, "module load %s", quote_shell(arena, path_name(job->path))));
        if (quote_posix(arena, job->path) != job->path || strchr(job->path, ':'))
            PUSH(arena, job->notes,
                 "Lmod and Environment Modules may not load a file whose path has a space, a colon, a $ or letters "
                 "beyond ASCII");
    }
    return true;
}
