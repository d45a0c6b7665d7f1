/* A log is opened afresh for each look, since only that makes NFS fetch what a node has added. */
#include "launch/slurm/follow_logs.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#define PIECE 65536
#define END_SIZE 16384
#define NO_TASK "4294967294"  /* what %a becomes outside an array */
#define ANYTHING "**********" /* too long to be padded with zeros */

static struct log *log_at(struct logs *logs, const char *path)
{
    struct log *log = map_get(&logs->by_path, path = path_tidy(logs->arena, path));
    if (!log) {
        log = NEW(logs->arena, struct log);
        log->path = path;
        map_set(logs->arena, &logs->by_path, path, log);
    }
    return log;
}

static bool names_differ(struct arena *arena, const char *pattern, struct log_names one, struct log_names other)
{
    return !text_is(batch_log_path(arena, pattern, &one), batch_log_path(arena, pattern, &other));
}

static void note_old_files(struct logs *logs, const char *folder, const char *pattern)
{
    struct arena *arena = logs->arena;
    if (names_differ(arena, pattern, (struct log_names){.job = "1"}, (struct log_names){.job = "2"}))
        return;
    struct log_names any = {.name = "*", .user = "*", .array_task = ANYTHING, .node = "*"};
    const char *wanted = text_replace(arena, batch_log_path(arena, path_join(arena, folder, pattern), &any), "[", "?");
    glob_t found;
    if (glob(wanted, GLOB_NOSORT | GLOB_NOESCAPE, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        log_mark_stale(log_at(logs, found.gl_pathv[i]));
    globfree(&found);
}

struct logs logs_before(struct arena *arena, const struct batch_request *request)
{
    struct logs logs = {
        .arena = arena,
        .patterns = {text_or(batch_value(request, "output"), NULL), text_or(batch_value(request, "error"), NULL)},
        .appends = text_matches(batch_value(request, "open-mode"), "[aA]*"),
    };
    if (text_is(logs.patterns[LOG_ERROR], text_or(logs.patterns[LOG_OUTPUT], "slurm-%j.out")))
        logs.patterns[LOG_ERROR] = NULL;
    const char *folder = path_absolute(arena, text_or(batch_value(request, "chdir"), "."));
    for (int stream = 0; stream < LOG_STREAMS; stream++)
        if (logs.patterns[stream])
            note_old_files(&logs, folder, logs.patterns[stream]);
    return logs;
}

/* An array's task gets its own number only when it starts. */
static bool is_named_yet(struct arena *arena, const char *pattern, const struct task *task)
{
    struct log_names any = {.array_job = "1"}, on_node = any, numbered = any;
    on_node.node = numbered.job = "2";
    bool has_number = !task_index(task) || task->restarts || !text_is(task->state, "PENDING");
    return *task->folder && (*task->first_node || !names_differ(arena, pattern, any, on_node)) &&
           (has_number || !names_differ(arena, pattern, any, numbered));
}

struct log *log_of(struct logs *logs, const struct task *task, enum log_stream stream)
{
    struct arena *arena = logs->arena;
    const char *pattern = logs->patterns[stream], *index = task_index(task);
    if (pattern ? text_matches(pattern, "/dev/* [Nn][Oo][Nn][Ee]") : stream == LOG_ERROR)
        return NULL;
    /* SLURM fills in the working folder's name too, unless the log has its usual name. */
    const char *folder = pattern ? "/" : task->folder;
    pattern = pattern ? path_join(arena, task->folder, pattern) : index ? "slurm-%A_%a.out" : "slurm-%j.out";
    if (!is_named_yet(arena, pattern, task))
        return NULL;
    struct log_names names = {.job = task->number,
                              .name = task->name,
                              .user = task->user,
                              .array_job = text_slice(arena, task->id, strcspn(task->id, "_+")),
                              .array_task = text_or(index, NO_TASK),
                              .node = task->first_node};
    struct log *log = log_at(logs, path_join(arena, folder, batch_log_path(arena, pattern, &names)));
    struct log_names sibling = names;
    sibling.job = sibling.array_task = "another";
    log->is_shared = index && !names_differ(arena, pattern, names, sibling);
    log->label = index && !log->is_shared ? text_format(arena, "[%s] ", index) : NULL;
    log->stream = stream;
    return log;
}

/* NFS remembers that a file was missing until its folder is opened again. */
static int open_log(const struct log *log, struct stat *status)
{
    int file = file_open(log->path, status);
    if (file >= 0 || errno != ENOENT)
        return file;
    struct arena scratch = {0};
    int folder = open(path_folder(&scratch, log->path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        close(folder);
    arena_free(&scratch);
    return file_open(log->path, status);
}

void log_mark_stale(struct log *log)
{
    struct stat status;
    int file = open_log(log, &status);
    if (file < 0)
        return;
    close(file);
    log->is_stale = true;
    log->stale_time = status.st_mtim;
    log->offset = log->run_offset = status.st_size;
}

/* Returns how many of the bytes it has shown. */
static size_t show_labelled(const struct logs *logs, const struct log *log, const char *bytes, size_t length,
                            bool is_last)
{
    struct arena scratch = {0};
    struct buffer lines = {.arena = &scratch};
    size_t done = 0;
    while (done < length) {
        const char *end = memchr(bytes + done, '\n', length - done);
        if (!end && (length == PIECE ? done > 0 : !is_last))
            break;
        size_t size = end ? (size_t)(end - bytes) - done : length - done;
        buffer_add(&lines, log->label, strlen(log->label));
        buffer_add(&lines, bytes + done, size);
        buffer_add(&lines, "\n", 1);
        done += size + (end != NULL);
    }
    if (done)
        logs->show(logs->listener, log->stream, lines.bytes, lines.length);
    arena_free(&scratch);
    return done;
}

void log_show(const struct logs *logs, struct log *log, bool is_last)
{
    struct stat status;
    int file = open_log(log, &status);
    if (file < 0)
        return;
    log->was_found = true;
    bool has_changed = status.st_size != log->offset || status.st_mtim.tv_sec != log->stale_time.tv_sec ||
                       status.st_mtim.tv_nsec != log->stale_time.tv_nsec;
    if (status.st_size < log->offset || (log->is_stale && has_changed && !logs->appends))
        log->offset = log->run_offset = 0;
    log->is_stale &= !has_changed;
    for (size_t shown = 1; shown && log->offset < status.st_size; log->offset += (int64_t)shown) {
        char bytes[PIECE];
        ssize_t got = pread(file, bytes, sizeof(bytes), log->offset);
        shown = got > 0 ? (size_t)got : 0;
        if (log->label)
            shown = show_labelled(logs, log, bytes, shown, is_last);
        else if (shown)
            logs->show(logs->listener, log->stream, bytes, shown);
    }
    close(file);
}

const char *log_end(struct arena *arena, const struct log *log)
{
    struct stat status;
    int file = log->is_shared ? -1 : open_log(log, &status);
    if (file < 0)
        return "";
    char *text = arena_alloc(arena, END_SIZE + 1, 1);
    int64_t start = status.st_size - END_SIZE > log->run_offset ? status.st_size - END_SIZE : log->run_offset;
    for (ssize_t left = pread(file, text, END_SIZE, start); left > 0; left--)
        if (!text[left - 1])
            text[left - 1] = ' ';
    close(file);
    return text;
}
