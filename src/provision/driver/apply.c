/* Runs the steps. Nothing is removed until the new packages have passed a simulation and are downloaded. */
#include "provision/driver/apply.h"

#include "base/file.h"
#include "provision/store/tree.h"

#include <signal.h>
#include <unistd.h>

struct application {
    struct runner *runner;
    const struct driver_plan *plan;
    struct driver_progress *progress;
    strings going;                 /* what apt's simulations would remove */
    struct scratch_folder scratch; /* for dpkg's status without them, once there is one */
};

static bool uses_apt(const struct application *application)
{
    return application->plan->system.family->manager == &manager_apt;
}

static bool is_of_driver(const struct host *host, const char *name)
{
    EACH (package, host->packages)
        if (text_is(package->name, name))
            return package_branch(package) || text_starts(name, "linux-signatures-nvidia-");
    return false;
}

/* apt takes along whatever depends on a package, be it the desktop. */
static bool check_removals(struct application *application, const char *simulation)
{
    struct arena *arena = application->runner->arena;
    strings lines = text_words(arena, simulation, "\n"), others = {0};
    EACH (line, lines) {
        strings words = text_words(arena, *line, " ");
        if (words.count < 2 || !text_matches(words.items[0], "Remv Purg"))
            continue;
        strings_add(arena, &application->going, words.items[1]);
        /* Debian's glx-alternative-nvidia only switches to the driver, and has a version of its own. */
        if (!is_of_driver(application->plan->host, words.items[1]) &&
            !text_is(words.items[1], "glx-alternative-nvidia"))
            PUSH(arena, others, words.items[1]);
    }
    return !others.count || fail(&application->progress->error,
                                 "apt would also remove what is no part of the driver: %s; if you can do without, "
                                 "remove that yourself first",
                                 strings_join(arena, others, " "));
}

static bool run(struct application *application, strings words, bool is_simulation)
{
    struct runner *runner = application->runner;
    struct step step = {.words = words, .captures = is_simulation && uses_apt(application)};
    if (runner_run(runner, &step, &application->progress->error))
        return check_removals(application, step.output);
    strings lines = text_words(runner->arena, step.output, "\n"); /* apt explains a conflict on stdout */
    EACH (line, lines)
        runner->show(runner->listener, NEWS_LINE, *line);
    return false;
}

/* Lets apt answer for the machine as the removal will leave it. The old packages could make it refuse the new. */
static bool imagine_removal(struct application *application)
{
    struct arena *arena = application->runner->arena;
    struct error *error = &application->progress->error;
    const char *temporary = text_or(environment_get(application->runner->variables, "TMPDIR"), "/tmp");
    if (!application->scratch.path &&
        !tree_scratch_begin(arena, path_absolute(arena, temporary), "berth-driver-", &application->scratch, error))
        return false;
    struct buffer status = {.arena = arena};
    strings paragraphs = control_paragraphs(arena, file_read(arena, DPKG_STATUS, NULL));
    EACH (paragraph, paragraphs)
        if (!strings_have(application->going, text_or(control_package(arena, *paragraph), "")))
            buffer_format(&status, "%s\n", *paragraph);
    return tree_write_file(path_join(arena, application->scratch.path, "status"), buffer_text(&status), 0644, error);
}

static strings as_imagined(const struct application *application, strings command)
{
    struct arena *arena = application->runner->arena;
    if (!application->scratch.path)
        return command;
    strings words = WORDS(arena, command.items[0], "-o",
                          text_format(arena, "Dir::State::status=%s/status", application->scratch.path), "-o",
                          "Dir::Cache::pkgcache=");
    strings_append(arena, &words, strings_from(command, 1));
    return words;
}

static bool rehearse(struct application *application, const struct driver_step *step)
{
    if (!step->simulation.count)
        return true;
    application->progress->failed = step;
    runner_say(application->runner, "simulating: %s", step->text);
    return run(application, as_imagined(application, step->simulation), true) &&
           (step->phase != PHASE_REMOVE || !uses_apt(application) || imagine_removal(application)) &&
           (!step->download.count || run(application, as_imagined(application, step->download), false));
}

static bool rehearse_before(struct application *application, const struct driver_step *step)
{
    const struct driver_plan *plan = application->plan;
    if (step->phase == PHASE_PREPARE)
        return rehearse(application, step);
    bool sound = true, is_first = step == plan->steps.items || step[-1].phase == PHASE_PREPARE;
    for (; is_first && sound && step < plan->steps.items + plan->steps.count; step++)
        sound = rehearse(application, step);
    if (is_first && application->scratch.path)
        tree_scratch_end(&application->scratch);
    return sound;
}

static bool perform(struct application *application, const struct driver_step *step)
{
    struct runner *runner = application->runner;
    const struct driver_plan *plan = application->plan;
    struct error *error = &application->progress->error;
    application->progress->failed = step;
    runner_say(runner, "step %zu of %zu: %s", application->progress->done + 1, plan->steps.count, step->text);
    if (!step->path)
        return run(application, step->command, false);
    /* The file may be an earlier plan's, or have been added to since. Lines that were commented out do not count. */
    const char *before = text_or(file_read(plan->arena, step->path, NULL), "");
    return text_starts(before, step->content) || text_has(before, text_format(plan->arena, "\n%s", step->content)) ||
           (tree_make_folder(plan->arena, path_folder(plan->arena, step->path), error) &&
            tree_write_file(step->path,
                            text_format(plan->arena, "%s%s%s", before, !*before || text_ends(before, "\n") ? "" : "\n",
                                        step->content),
                            0644, error));
}

static const char *describe_state(const struct driver_plan *plan, const struct driver_progress *progress)
{
    bool removed = false, prepared = false;
    for (size_t i = 0; i < progress->done; i++) {
        removed |= plan->steps.items[i].phase == PHASE_REMOVE;
        prepared |= plan->steps.items[i].phase == PHASE_PREPARE;
    }
    const char *mend = plan->system.family->manager->mend;
    enum phase phase = progress->was_rehearsal ? PHASE_PREPARE : progress->failed->phase;
    if (phase == PHASE_PREPARE)
        return prepared
                   ? "no driver was removed or installed; the steps that are done changed only where packages come from"
                   : "no driver was removed or installed";
    if (phase == PHASE_REMOVE)
        return text_format(plan->arena,
                           "the old driver may be partly removed, and the new one is not installed: do not "
                           "reboot yet, and run `%s`",
                           mend);
    if (phase == PHASE_INSTALL && removed)
        return text_format(plan->arena,
                           "the old driver is removed, and the new one is not fully installed: after a "
                           "reboot there would be none, so first run `%s`",
                           mend);
    if (phase == PHASE_INSTALL)
        return text_format(plan->arena, "nothing was removed, and the new packages may be partly installed: run `%s`",
                           mend);
    return "the packages are installed, and their set-up is not finished: run the remaining steps by hand before a "
           "reboot";
}

struct driver_progress *driver_apply(struct runner *runner, const struct driver_plan *plan)
{
    struct arena *arena = runner->arena;
    struct application application = {runner, plan, .progress = NEW(arena, struct driver_progress)};
    struct driver_progress *progress = application.progress;
    /* `su` leaves the user's PATH, and needrestart would restart services unasked. */
    const char *path = text_or(environment_get(runner->variables, "PATH"), "/usr/bin:/bin");
    runner->variables =
        environment_with(arena, runner->variables, "PATH", text_format(arena, "%s:/usr/sbin:/sbin", path));
    runner->variables = environment_with(arena, runner->variables, "DEBIAN_FRONTEND", "noninteractive");
    runner->variables = environment_with(arena, runner->variables, "NEEDRESTART_MODE", "l");
    /* A dropped connection must not cut a transaction in half. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    runner_catch_signals();
    umask(022); /* apt reads its keys as another user */

    EACH (step, plan->steps) {
        progress->was_rehearsal = !rehearse_before(&application, step);
        if (progress->was_rehearsal || !perform(&application, step)) {
            progress->state = describe_state(plan, progress);
            return progress;
        }
        progress->done++;
    }
    progress->failed = NULL;
    return progress;
}
