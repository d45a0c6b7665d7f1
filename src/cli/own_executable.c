/* Finds the running berth. */
#include "cli/own_executable.h"

#include "base/file_draft.h"
#include "provision/store/tree.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

/* Longer than any job waits in a queue. */
#define SPARE_LIFE_SECONDS ((time_t)90 * 24 * 3600)

/* /proc/self/exe is the loader where berth started through it, and the first argument is then berth's own path. A link
 * on PATH is preferred, since it outlasts an upgrade. */
const char *own_executable(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char *path = file_link_target(arena, "/proc/self/exe");
    if (!path || text_matches(path_name(path), "ld-*.so* ld.so*"))
        path = path_tidy(arena, path_absolute(arena, invocation->raw_arguments[0]));
    const char *on_path = file_find_program(arena, "berth", environment_get(invocation->variables, "PATH"));
    return text_starts(on_path, "/") && file_is_same(on_path, path) ? on_path : path;
}

static bool is_on_network(const char *path)
{
    /* NFS, Lustre, GPFS, BeeGFS, Ceph and PanFS. */
    static const uint32_t kinds[] = {0x6969, 0x0bd00bd0, 0x47504653, 0x19830326, 0x00c36400, 0xaad7aaea};
    struct statfs system;
    if (statfs(path, &system) != 0)
        return false;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

const char *own_spare_path(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char *path = own_executable(invocation), *real = file_real_path(arena, path);
    const char *home = environment_get(invocation->variables, "HOME");
    const char *state = environment_folder(arena, invocation->variables, "XDG_STATE_HOME", ".local/state");
    struct stat status;
    if (!state || !real || !file_status(real, &status) ||
        (is_on_network(path_folder(arena, path)) && is_on_network(real)) ||
        (text_starts(home, "/") && path_inside(path, home) &&
         path_inside(real, text_or(file_real_path(arena, home), home))))
        return NULL;
    const char *build =
        text_format(arena, BERTH_VERSION " %lld %lld", (long long)status.st_size, (long long)status.st_mtime);
    return text_format(arena, "%s/berth/executables/%08" PRIx32 "/berth", state, (uint32_t)text_hash(build, 0));
}

static bool copy_program(struct arena *arena, const char *from, const char *to, struct error *error)
{
    size_t size;
    struct file_draft draft;
    const unsigned char *bytes = file_map(arena, from, &size);
    if (!bytes)
        return fail(error, "cannot read %s: %s", from, strerror(errno));
    bool is_begun = file_draft_begin(&draft, to, 0755);
    if (is_begun)
        fwrite(bytes, 1, size, draft.file);
    return (is_begun && file_draft_commit(&draft, true)) || fail(error, "cannot write %s: %s", to, strerror(errno));
}

bool own_spare_make(const struct invocation *invocation, const char *path, struct error *error)
{
    struct arena *arena = invocation->arena;
    const char *folder = path_folder(arena, path), *all = path_folder(arena, folder);
    if (file_is_program(path)) {
        utime(folder, NULL);
        return true;
    }
    strings others = folder_list(arena, all);
    struct stat status;
    EACH (name, others)
        if (file_status(path_join(arena, all, *name), &status) && time(NULL) - status.st_mtime > SPARE_LIFE_SECONDS)
            tree_remove(path_join(arena, all, *name), error);
    if (!tree_make_folder(arena, folder, error))
        return false;
    if (file_on_noexec_mount(folder))
        return fail(error, "%s is mounted noexec; set XDG_STATE_HOME to another folder that the nodes share", folder);
    return copy_program(arena, own_executable(invocation), path, error);
}
