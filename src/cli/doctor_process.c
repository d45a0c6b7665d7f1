/* berth doctor --pid */
#include "cli/doctor_process.h"

#include "base/file.h"
#include "base/secret.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define REPAIRS_FORMAT "1"

bool process_is_asked_about(const struct invocation *invocation)
{
    return option_value(invocation, "pid") || option_value(invocation, "python-path") ||
           option_value(invocation, "repairs");
}

static bool read_pid(const struct invocation *invocation, int *pid, struct error *error)
{
    static const char *const others[] = {"env", "machine", "driver", "gpu", "glibc", "partition"};
    const char *given = option_value(invocation, "pid");
    long long number = 0;
    if (!given)
        return fail(error, "--%s needs --pid", option_value(invocation, "repairs") ? "repairs" : "python-path");
    if (!text_to_integer(given, &number) || number < 1 || number > INT_MAX)
        return fail(error, "--pid: '%s' is not the number of a process", given);
    for (size_t i = 0; i < COUNT(others); i++)
        if (option_value(invocation, others[i]))
            return fail(error, "--pid checks a process as it runs here, so it cannot go with --%s", others[i]);
    *pid = (int)number;
    return !invocation->operands_are_command || fail(error, "--pid cannot go with a command");
}

static void write_record(FILE *file, const char *kind, const char *text)
{
    fprintf(file, "%s %s%c", kind, text, '\0');
}

/* Not part of the document, which hides secrets and holds only UTF-8: the process needs these byte for byte. */
static bool write_repairs(const struct in_place *state, const char *path, struct error *error)
{
    struct in_place_steps steps;
    if (!in_place_prepare(state, &steps, error))
        return false;
    FILE *file = fopen(path, "we");
    if (!file)
        return fail(error, "cannot write %s: %s", path, strerror(errno));
    write_record(file, "berth-repairs", REPAIRS_FORMAT);
    EACH (change, steps.changes)
        write_record(file, change->value ? "set" : "unset",
                     change->value ? text_format(state->check->arena, "%s=%s", change->name, change->value)
                                   : change->name);
    EACH (library, steps.files)
        write_record(file, "load", *library);
    EACH (link, steps.names)
        write_record(file, "name", *link);
    bool written = !ferror(file);
    return (fclose(file) == 0 && written) || fail(error, "cannot write %s: %s", path, strerror(errno));
}

static const char *from_here(struct arena *arena, const char *path)
{
    return path ? path_absolute(arena, path) : NULL;
}

int process_check(const struct invocation *invocation, struct in_place *state)
{
    struct arena *arena = invocation->arena;
    struct error error;
    int pid = 0;
    const struct running *running =
        read_pid(invocation, &pid, &error) ? running_read(arena, pid, invocation->variables, &error) : NULL;
    if (!running)
        return refuse(invocation->output, EXIT_USAGE, "%s", error.message);
    strings_append(arena, &invocation->output->secrets, secrets_in(arena, running->at_start));
    strings_append(arena, &invocation->output->secrets, secrets_in(arena, running->variables));

    const char *file = from_here(arena, option_value(invocation, "repairs"));
    const char *program = invocation->operands.count ? invocation->operands.items[0] : NULL;
    program = text_has(program, "/") ? from_here(arena, program) : program;
    strings python_path = option_values(invocation, "python-path");
    EACH (folder, python_path)
        *folder = from_here(arena, *folder);
    /* Its search paths and its script may be relative. */
    if (chdir(text_format(arena, "/proc/%d/cwd", pid)) != 0)
        tell(invocation->output, "cannot enter the working folder of process %d: %s", pid, strerror(errno));

    int code = !in_place_check(state, arena, running, program, python_path,
                               setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT), &error)
                   ? EXIT_USAGE
               : file && !write_repairs(state, file, &error) ? EXIT_FAULT
                                                             : EXIT_FINE;
    if (code == EXIT_FINE)
        return code;
    check_end(state->check);
    return refuse(invocation->output, code, "%s", error.message);
}

/* As in `run`, a fault in a package that may never be imported stops nothing, nor one of a card among several. */
static bool stops_process(const struct in_place *state, bool uses_gpu, const struct finding *finding)
{
    const struct check *check = state->check;
    if (finding->severity != SEVERITY_ERROR || finding->automatic || (finding->scope == SCOPE_GPU && !uses_gpu) ||
        (finding->gpu && check->repaired.facts->visibility.devices.count > 1))
        return false;
    if (finding->scope != SCOPE_PACKAGE)
        return true;
    const struct package *package =
        check->target->python ? python_package(check->target->python, finding->subject) : NULL;
    return finding->fault == FAULT_RESTART_NEEDED && package && package->framework;
}

json_t *process_json(const struct invocation *invocation, const struct in_place *state)
{
    const struct running *running = state->check->target->running;
    bool uses_gpu = state->check->machine->gpus.count && !setting_is(&invocation->settings, SETTING_BACKEND, "cpu");
    bool too_late = false, blocked = false;
    EACH (finding, state->check->report.findings) {
        blocked |= stops_process(state, uses_gpu, *finding);
        too_late |= stops_process(state, uses_gpu, *finding) && (*finding)->fault == FAULT_RESTART_NEEDED;
    }
    return json_pack("{si so sb sb so sb sb}", "pid", running->pid, "loaded", json_texts(running->loaded),
                     "variables_known", running->variables_known, "cuda_started", running->cuda_started, "repairs",
                     json_texts(in_place_repairs(state)), "blocked", blocked, "too_late", too_late);
}
