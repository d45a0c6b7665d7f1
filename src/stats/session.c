/* Makes a job's folder, unpacks the injected library, and clears both away. */
#include "stats/session.h"

#include "base/file.h"
#include "check/private_folder.h"
#include "stats/session_tools.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FOLDER_PREFIX "stats-"
/* A folder is locked just after it is made, and a lock on a shared home may not reach other machines. */
#define ABANDONED_SECONDS 3600

enum {
    FOLDER_LOCK,
    LIBRARY_FOLDER_LOCK,
    LIBRARY_IN_MEMORY,
    MEMFD_CLOSE_ON_EXEC = 1,
};

extern const unsigned char injected_library[];
extern const size_t injected_library_size;

static void remove_folder(struct arena *arena, const char *folder)
{
    /* A process that outlives the job may be making a file. */
    for (int tries = 0; tries < 8 && rmdir(folder) != 0 && errno != ENOENT; tries++) {
        strings names = folder_list(arena, folder);
        EACH (name, names)
            unlink(path_join(arena, folder, *name));
    }
}

/* The descriptor that holds the lock, or -1. */
static int lock_folder(const char *folder)
{
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        close(lock);
        return -1;
    }
    return lock;
}

/* Those of runs that were killed. */
static void remove_abandoned(struct arena *arena, const char *parent)
{
    strings names = folder_list(arena, parent);
    EACH (name, names) {
        const char *folder = path_join(arena, parent, *name);
        struct stat status;
        if (!text_starts(*name, FOLDER_PREFIX) || lstat(folder, &status) != 0 ||
            time(NULL) - status.st_mtime < ABANDONED_SECONDS)
            continue;
        int lock = lock_folder(folder);
        if (lock >= 0) {
            remove_folder(arena, folder);
            close(lock);
        }
    }
}

static bool write_library(int file)
{
    /* The write after a short one tells the cause. */
    ssize_t written = 0;
    for (size_t done = 0; written >= 0 && done < injected_library_size; done += (size_t)written)
        written = write(file, injected_library + done, injected_library_size - done);
    return written >= 0;
}

static bool can_execute(int file)
{
    void *trial = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    return trial != MAP_FAILED && munmap(trial, 1) == 0;
}

static int make_file(struct arena *arena, const char *folder, const char *name)
{
    int file = open(path_join(arena, folder, name), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0)
        fchmod(file, 0600);
    return file;
}

/* A new folder with the library in it, which shows that there is room too. NULL sets errno. */
static const char *make_folder(struct arena *arena, const char *parent, int *lock, bool *executes)
{
    char *folder = path_join(arena, parent, FOLDER_PREFIX "XXXXXX");
    if (!private_folder_make(arena, parent, "."))
        return NULL;
    remove_abandoned(arena, parent);
    if (!mkdtemp(folder))
        return NULL;
    int mark = make_file(arena, folder, TRACE_INTACT_FILE);
    int file = mark >= 0 && close(mark) == 0 ? make_file(arena, folder, INJECTED_NAME) : -1;
    bool written = file >= 0 && write_library(file);
    int failure = errno;
    *executes = written && can_execute(file);
    if (file >= 0)
        close(file);
    if (written)
        *lock = lock_folder(folder);
    else
        remove_folder(arena, folder);
    errno = failure;
    return written ? folder : NULL;
}

/* By a path that does not depend on the job's own descriptors. It lasts as long as this process. */
static const char *library_in_memory(struct stats_session *session)
{
    int file = session->descriptors[LIBRARY_IN_MEMORY] =
        (int)syscall(SYS_memfd_create, INJECTED_NAME, MEMFD_CLOSE_ON_EXEC);
    const char *path = text_format(session->arena, "/proc/%d/fd/%d", (int)getpid(), file);
    return file >= 0 && write_library(file) && can_execute(file) && access(path, R_OK) == 0 ? path : NULL;
}

/* The library's path, or NULL with the reason in the session. */
static const char *unpack(struct stats_session *session, environment variables)
{
    struct arena *arena = session->arena;
    /* The cache comes last, since a home is often on the network. */
    strings best = private_folders(arena, variables), parents = {0};
    bool has_cache = text_ends(best.items[0], "/berth");
    strings_append(arena, &parents, strings_from(best, has_cache));
    strings_add(arena, &parents, best.items[0]);
    int first_failure = 0;
    EACH (parent, parents) {
        int lock = -1;
        bool executes = false;
        const char *folder = make_folder(arena, *parent, &lock, &executes);
        first_failure = first_failure || folder ? first_failure : errno;
        if (folder && !session->folder) {
            session->folder = folder;
            session->descriptors[FOLDER_LOCK] = lock;
        } else if (executes) {
            session->library_folder = folder;
            session->descriptors[LIBRARY_FOLDER_LOCK] = lock;
        } else if (folder) {
            remove_folder(arena, folder);
            if (lock >= 0)
                close(lock);
        }
        if (executes)
            return path_join(arena, folder, INJECTED_NAME);
    }
    const char *library = session->folder ? library_in_memory(session) : NULL;
    if (!library)
        session->why_not = session->folder
                               ? "every folder that can be written is mounted noexec (set TMPDIR to another)"
                               : text_format(arena, "no folder can be written (%s: %s; set TMPDIR to one)",
                                             parents.items[0], strerror(first_failure));
    return library;
}

struct stats_session *stats_session_begin(struct arena *arena, const struct check *check,
                                          const struct stats_request *request, environment *variables)
{
    struct stats_session *session = NEW(arena, struct stats_session);
    *session = (struct stats_session){STATS_OTHER_PROFILER, .arena = arena, .descriptors = {-1, -1, -1}};
    const struct scene *scene = check_scene(check);
    const struct target *target = check->target ? check->target : target_of_command(scene, request->command);
    session->cupti_advice = cupti_advice(arena, check->machine, target);
    if ((session->why_not = other_profiler(arena, *variables, request->command)))
        return session;

    const char *library = unpack(session, *variables);
    if (!library) {
        session->state = STATS_UNAVAILABLE;
        stats_session_end(session);
        return session;
    }
    strings copies = cupti_copies(scene, target);
    session->state = STATS_INJECTED;
    session->cupti = copies.count ? text_copy(arena, copies.items[0]) : NULL;
    const struct variable changes[] = {
        {INJECTION_VARIABLE, library},
        {TRACE_FOLDER_VARIABLE, session->folder},
        {TRACE_CUPTI_VARIABLE, copies.count ? strings_join(arena, copies, ":") : NULL},
        {TRACE_DETAIL_VARIABLE, request->detail ? "1" : NULL},
        {TRACE_EVENTS_VARIABLE, request->most_events ? text_format(arena, "%" PRIu64, request->most_events) : NULL},
    };
    for (size_t i = 0; i < COUNT(changes); i++)
        *variables = environment_with(arena, *variables, changes[i].name, changes[i].value);
    return session;
}

void stats_session_end(struct stats_session *session)
{
    if (session->folder)
        remove_folder(session->arena, session->folder);
    if (session->library_folder)
        remove_folder(session->arena, session->library_folder);
    session->folder = session->library_folder = NULL;
    for (size_t i = 0; i < COUNT(session->descriptors); i++) {
        if (session->descriptors[i] >= 0)
            close(session->descriptors[i]);
        session->descriptors[i] = -1;
    }
}
