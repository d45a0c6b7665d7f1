/* A copy that we load is the one that the job gets when it later asks for that name, and two copies cannot both run. So
 * the order is: the one that is loaded, that of the program's own environment, the command's finds, and any other. */
#include "trace/choose.h"

#include "dynlib/search.h"
#include "trace/measure.h"
#include "trace/tally.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

struct cupti cupti;

struct choice {
    bool detail, started;
    enum trace_trouble trouble; /* that of the best copy */
    struct error reason;
};

static void note_failure(struct choice *choice, enum trace_trouble trouble, const struct error *reason)
{
    if (choice->trouble == TRACE_NO_CUPTI || trouble == TRACE_OTHER_PROFILER) {
        choice->trouble = trouble;
        choice->reason = *reason;
    }
}

/* Returns whether the search is over. */
static bool try_copy(const char *way, void *user)
{
    struct choice *choice = user;
    struct error reason;
    if (!cupti_open(way, &cupti, &reason)) {
        bool is_unknown = cupti.version && !cupti_is_known(cupti.version);
        if (cupti.path)
            note_failure(choice, is_unknown ? TRACE_UNKNOWN_CUPTI : TRACE_CUPTI_FAILED, &reason);
        return false;
    }
    int result = calls_start(choice->detail);
    if (result == 0 && (result = activity_start()))
        calls_stop();
    choice->started = result == 0;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        fail(&reason, "another profiler was already running in %s", program_invocation_short_name);
        note_failure(choice, TRACE_OTHER_PROFILER, &reason);
    } else if (result) {
        const char *text = NULL;
        cupti.cuptiGetResultString(result, &text);
        fail(&reason, "CUPTI did not start: %s (%d) from %s", text ? text : "an error", result, cupti.path);
        note_failure(choice, TRACE_CUPTI_FAILED, &reason);
    }
    return choice->started || choice->trouble == TRACE_OTHER_PROFILER;
}

static int find_loaded(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    const char *name = strrchr(object->dlpi_name, '/');
    return name && (strncmp(name, "/libcupti.", 10) == 0 || strncmp(name, "/libcupti-", 10) == 0) &&
           snprintf(path, PATH_MAX, "%s", object->dlpi_name) < PATH_MAX;
}

/* A CUPTI of a later major release than the driver's does not start. */
static int newest_major(void)
{
    struct cuda cuda;
    struct error ignored;
    int version = 0;
    if (cuda_open(&cuda, &ignored))
        cuda.cuDriverGetVersion(&version);
    return version / 1000;
}

/* As it was started, since a virtual environment's python is a link out of it. */
static bool try_own_environment(struct choice *choice, int newest)
{
    const char *program = strchr(program_invocation_name, '/') ? program_invocation_name : (char *)getauxval(AT_EXECFN);
    char folder[PATH_MAX] = "", path[2 * PATH_MAX], name[32];
    if (!program || (*program != '/' && !getcwd(folder, sizeof(folder))))
        return false;
    snprintf(path, sizeof(path), "%s%s%s", folder, *folder ? "/" : "", program);
    bool over = false;
    for (int major = newest; major >= CUPTI_OLDEST_MAJOR && !over; major--) {
        snprintf(name, sizeof(name), "libcupti*.so.%d*", major);
        over = dynlib_search_environment_of(path, name, try_copy, choice);
    }
    return over;
}

static bool try_listed(struct choice *choice)
{
    char path[PATH_MAX];
    for (const char *entry = getenv(TRACE_CUPTI_VARIABLE); entry && *entry;) {
        size_t length = strcspn(entry, ":");
        if (snprintf(path, sizeof(path), "%.*s", (int)length, entry) < PATH_MAX && try_copy(path, choice))
            return true;
        entry += length + (entry[length] == ':');
    }
    return false;
}

static void try_all(struct choice *choice)
{
    char path[PATH_MAX];
    if (dl_iterate_phdr(find_loaded, path)) {
        try_copy(path, choice);
        return;
    }
    int newest = newest_major();
    bool over = try_own_environment(choice, newest) || try_listed(choice);
    for (int major = newest; major >= CUPTI_OLDEST_MAJOR && !over; major--) {
        /* Before CUDA 12 the name has the minor release too. */
        snprintf(path, sizeof(path), "libcupti.so.%d%s", major, major == CUPTI_OLDEST_MAJOR ? ".?" : "");
        over = dynlib_search(path, try_copy, choice);
    }
}

bool start_measuring(bool detail)
{
    struct choice choice = {detail, .trouble = TRACE_NO_CUPTI, .reason = {"no CUPTI that fits the driver was found"}};
    try_all(&choice);
    if (choice.started)
        tally_cupti(cupti.version, cupti.path);
    else
        tally_trouble(choice.trouble, choice.reason.message);
    return choice.started;
}
