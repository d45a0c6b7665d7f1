/* Looks at the folders that a job needs before its first command. */
#include "inspect/slurm/paths.h"

#include "base/file.h"

#include <errno.h>
#include <pwd.h>
#include <unistd.h>

const char *name_most_like(struct arena *arena, strings choices, const char *name)
{
    const char *nearest = strings_nearest(choices, name);
    if (!nearest)
        return NULL;
    /* Near enough is to differ only in a short stretch. */
    const char *one = text_lower(arena, nearest), *other = text_lower(arena, name);
    size_t one_length = strlen(one), other_length = strlen(other), same = 0;
    size_t shorter = one_length < other_length ? one_length : other_length,
           longer = one_length + other_length - shorter;
    while (same < shorter && one[same] == other[same])
        same++;
    for (size_t end = 1; same < shorter && one[one_length - end] == other[other_length - end]; end++)
        same++;
    return (longer - same <= 2 && same) || 3 * same >= 2 * longer ? nearest : NULL;
}

const char *path_most_like(struct arena *arena, const char *base, const char *path)
{
    strings parts = text_split(arena, path, "/");
    const char *folder = *path == '/' ? "/" : base;
    EACH (part, parts) {
        if (**part && !file_exists(path_join(arena, folder, *part)))
            *part = name_most_like(arena, folder_list(arena, folder), *part);
        if (!*part)
            return NULL;
        folder = path_join(arena, folder, *part);
    }
    const char *like = strings_join(arena, parts, "/");
    return text_is(like, path) ? NULL : like;
}

bool path_seems_local(const char *path)
{
    return text_matches(path, "/local* /lscratch* /scratch[-_/]local* /mnt/local* /raid* /nvme* /ssd* /dev/shm/*");
}

static int folder_failure(const char *folder, int use)
{
    if (access(folder, F_OK) != 0)
        return errno;
    return !file_is_folder(folder) ? ENOTDIR : access(folder, use) != 0 ? errno : 0;
}

static struct job_path read_log(struct arena *arena, const struct directive *directive, const char *working,
                                const struct log_names *names)
{
    const char *name = batch_log_path(arena, directive ? directive->value : "slurm-%j.out", names);
    /* SLURM reads patterns in the working folder too, once it has put that before a name that was given. */
    struct log_names any = {"JOB", names->name, names->user, "JOB", "INDEX", "NODE"};
    bool is_garbled = directive && *name != '/' && !text_is(batch_log_path(arena, working, &any), working);
    if (is_garbled)
        name = batch_log_path(arena, path_join(arena, working, directive->value), &any);
    struct job_path log = {directive, path_join(arena, working, name)};
    log.folder = log.obstacle = path_folder(arena, log.path);
    if (text_ends(name, "/") || file_exists(log.path)) {
        log.obstacle = log.path;
        log.failure = text_ends(name, "/") || file_is_folder(log.path) ? EISDIR
                      : access(log.path, W_OK) != 0                    ? errno
                                                                       : 0;
        return log;
    }
    log.failure = folder_failure(log.folder, W_OK | X_OK);
    if (log.failure != ENOENT)
        return log;
    log.folder_varies = is_garbled || strchr(path_folder(arena, name), '%');
    log.nearest = path_most_like(arena, working, path_folder(arena, name));
    if (log.nearest && folder_failure(path_join(arena, working, log.nearest), W_OK | X_OK))
        log.nearest = NULL;
    const char *above = log.folder;
    while (folder_failure(above, F_OK) == ENOENT && strlen(above) > 1)
        above = path_folder(arena, above);
    log.can_be_made = !folder_failure(above, W_OK | X_OK);
    return log;
}

struct job_paths job_paths_read(struct arena *arena, const struct batch_request *request, const char *name)
{
    struct job_paths paths = {{batch_directive(request, "chdir")}};
    struct job_path *working = &paths.working;
    const char *here = path_tidy(arena, path_absolute(arena, "."));
    working->path = working->directive ? path_join(arena, here, working->directive->value) : here;
    working->folder = working->obstacle = working->path;
    working->failure = folder_failure(working->path, X_OK);
    if (working->failure && working->directive)
        working->nearest = path_most_like(arena, here, working->directive->value);

    const struct passwd *user = getpwuid(getuid());
    struct log_names names = {.name = text_or(batch_value(request, "job-name"), name ? path_name(name) : NULL),
                              .user = user ? text_copy(arena, user->pw_name) : NULL};
    const struct directive *logs[] = {batch_directive(request, "output"), batch_directive(request, "error")};
    for (size_t i = 0; i < COUNT(logs); i++) {
        bool is_relative = !logs[i] || logs[i]->value[0] != '/';
        if ((logs[i] || !i) && !(is_relative && working->failure) && !(logs[i] && text_is(logs[i]->value, "none")))
            PUSH(arena, paths.logs, read_log(arena, logs[i], working->path, &names));
    }
    return paths;
}
