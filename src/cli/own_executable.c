/* Finds the running berth. */
#include "cli/own_executable.h"

#include "base/file.h"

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
