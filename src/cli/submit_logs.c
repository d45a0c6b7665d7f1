/* The paths and folders of a job's logs. */
#include "cli/submit_logs.h"

#include "inspect/machine/processes.h"
#include "provision/store/tree.h"

#include <unistd.h>

static const char *working_folder(struct arena *arena, const struct batch_request *request)
{
    return path_absolute(arena, text_or(batch_value(request, "chdir"), "."));
}

static const char *filled_in(const struct slurm *slurm, const struct batch_request *request, const char *pattern,
                             const char *name, const char *job)
{
    bool is_array = batch_value(request, "array");
    struct log_names names = {
        .job = is_array ? NULL : job, .name = name, .array_job = job, .user = user_name(slurm->arena, getuid())};
    return batch_log_path(slurm->arena, pattern, &names);
}

const char *logs_path(const struct slurm *slurm, const struct batch_request *request, const char *name, const char *job)
{
    struct arena *arena = slurm->arena;
    const char *pattern =
        text_or(batch_value(request, "output"), batch_value(request, "array") ? "slurm-%A_%a.out" : "slurm-%j.out");
    const char *path = path_join(arena, working_folder(arena, request), filled_in(slurm, request, pattern, name, job));
    return text_has(path, "/../") ? path : path_tidy(arena, path);
}

static bool can_be_made(struct arena *arena, const char *folder)
{
    const char *above = folder;
    while (!file_exists(above) && !text_is(above, "/"))
        above = path_folder(arena, above);
    return above != folder && file_is_folder(above) && access(above, W_OK | X_OK) == 0;
}

strings logs_folders_to_make(const struct slurm *slurm, const struct batch_request *request, struct report *report)
{
    struct arena *arena = slurm->arena;
    const char *base = working_folder(arena, request), *name = batch_value(request, "job-name");
    const struct directive *logs[] = {batch_directive(request, "output"), batch_directive(request, "error")};
    strings folders = {0};
    for (size_t i = 0; i < COUNT(logs) && file_is_folder(base); i++) {
        if (!logs[i] || !logs[i]->value)
            continue;
        /* A folder that is named after the job's number or its node cannot be made in time. */
        const char *inner = path_folder(arena, filled_in(slurm, request, logs[i]->value, name, NULL));
        struct log_names all = {"1", name, user_name(arena, getuid()), "1", "1", "node"};
        const char *folder = path_join(arena, base, inner);
        if (!text_is(inner, path_folder(arena, batch_log_path(arena, logs[i]->value, &all))) ||
            !can_be_made(arena, folder))
            continue;
        strings_add(arena, &folders, text_has(folder, "..") ? folder : path_tidy(arena, folder));
    }
    return folders;
}

bool logs_make_folders(struct arena *arena, strings folders, struct error *error)
{
    EACH (folder, folders)
        if (!tree_make_folder(arena, *folder, error))
            return false;
    return true;
}
