/* Finds interpreters on PATH, and asks them what they are. */
#include "provision/install/python.h"

#include "base/file.h"

/* It must run on 2.7 too. In a venv it starts the interpreter that the venv was made from, which outlasts it. */
static const char question[] =
    "import os, sys\n"
    "del sys.path[0]\n"
    "base = os.path.realpath(sys.executable)\n"
    "if getattr(sys, 'base_prefix', sys.prefix) != sys.prefix and base != sys.executable:\n"
    "    os.execv(base, [base, '-Es', '-c', sys.argv[1], sys.argv[1]])\n"
    "def has(name):\n"
    "    return [folder for folder in sys.path if os.path.isfile(os.path.join(folder, name, '__main__.py'))]\n"
    "print('PyPy' if 'PyPy' in sys.version else 'CPython')\n"
    "print('%d.%d.%d' % sys.version_info[:3])\n"
    "print(' '.join(name for name in ('venv', 'ensurepip') if has(name)))\n"
    "print(__import__('pip').__version__ if has('pip') else '')\n"
    "print(sys.executable)\n";

enum answer {
    ANSWER_KIND,
    ANSWER_VERSION,
    ANSWER_MODULES,
    ANSWER_PIP,
    ANSWER_PATH,
    ANSWER_COUNT
};

struct version python_series(struct version version)
{
    return version.count ? VERSION(version.part[0], version.part[1]) : version;
}

const struct interpreter *interpreter_ask(struct runner *runner, const char *program, struct error *error)
{
    struct arena *arena = runner->arena;
    const char *answer = runner_ask(runner, WORDS(arena, program, "-Es", "-c", question, question), error);
    strings lines = text_split(arena, answer, "\n");
    if (lines.count < ANSWER_COUNT || !text_is(lines.items[ANSWER_KIND], "CPython")) {
        fail(error, "%s is not a CPython interpreter that runs%s%s", program, answer ? "" : ": ",
             answer ? "" : text_copy(arena, error->message));
        return NULL;
    }
    struct interpreter *interpreter = NEW(arena, struct interpreter);
    *interpreter = (struct interpreter){.path = lines.items[ANSWER_PATH],
                                        .version = version_parse(lines.items[ANSWER_VERSION]),
                                        .has_venv = text_has(lines.items[ANSWER_MODULES], "venv"),
                                        .has_ensurepip = text_has(lines.items[ANSWER_MODULES], "ensurepip"),
                                        .pip = version_parse(lines.items[ANSWER_PIP])};
    return interpreter;
}

bool interpreter_serves_pip(const struct interpreter *interpreter)
{
    /* That release brought `pip --python`. */
    return interpreter->has_venv &&
           (interpreter->has_ensurepip || version_compare(interpreter->pip, VERSION(22, 3)) >= 0);
}

const struct interpreter *interpreter_find(struct runner *runner, struct version version, bool must_serve_pip)
{
    struct arena *arena = runner->arena;
    const char *name = version.count ? text_format(arena, "python%d.%d", version.part[0], version.part[1]) : "python3";
    strings folders = text_words(arena, environment_get(runner->variables, "PATH"), ":");
    EACH (folder, folders) {
        struct error ignored;
        const char *path = path_join(arena, *folder, name);
        const struct interpreter *found = file_is_program(path) ? interpreter_ask(runner, path, &ignored) : NULL;
        if (found && found->has_venv && (!must_serve_pip || interpreter_serves_pip(found)) &&
            (!version.count || version_compare(python_series(found->version), python_series(version)) == 0))
            return found;
    }
    return NULL;
}
