/* Paths as text. */
#include "base/path.h"

#include <stdlib.h>
#include <unistd.h>

char *path_join(struct arena *arena, const char *folder, const char *name)
{
    if (*name == '/' || !*folder)
        return text_copy(arena, name);
    size_t length = strlen(folder), name_size = strlen(name) + 1;
    length -= folder[length - 1] == '/';
    char *path = arena_alloc(arena, length + 1 + name_size, 1);
    *(char *)mempcpy(path, folder, length) = '/';
    memcpy(path + length + 1, name, name_size);
    return path;
}

char *path_folder(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return text_copy(arena, ".");
    return text_slice(arena, path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_absolute(struct arena *arena, const char *path)
{
    char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    while (here && text_starts(path, "./"))
        path += 1 + strspn(path + 1, "/");
    char *absolute = !here                          ? text_copy(arena, path)
                     : !*path || text_is(path, ".") ? text_copy(arena, here)
                                                    : path_join(arena, here, path);
    free(here);
    return absolute;
}

char *path_tidy(struct arena *arena, const char *path)
{
    char *tidy = arena_alloc(arena, strlen(path) + 2, 1), *end = tidy;
    if (*path == '/')
        *end++ = '/';
    char *floor = end; /* ".." cannot remove what lies before this */
    while (*path) {
        size_t length = strcspn(path, "/");
        bool up = length == 2 && text_starts(path, "..");
        if (up && end > floor) {
            while (end > floor && *--end != '/') {
            }
        } else if (length && !(length == 1 && *path == '.') && !(up && *tidy == '/')) {
            if (end > tidy && end[-1] != '/')
                *end++ = '/';
            end = mempcpy(end, path, length);
            floor = up ? end : floor;
        }
        path += length + (path[length] == '/');
    }
    if (end == tidy)
        *end++ = '.';
    *end = '\0';
    return tidy;
}

const char *path_loader_obstacle(const char *path)
{
    static const char *const obstacles[][2] = {
        {"*:*", "a colon"},
        {"*;*", "a semicolon"},
        {"*$ORIGIN *$ORIGIN[!A-Za-z0-9_]* *${ORIGIN}*", "$ORIGIN"},
        {"*$LIB *$LIB[!A-Za-z0-9_]* *${LIB}*", "$LIB"},
        {"*$PLATFORM *$PLATFORM[!A-Za-z0-9_]* *${PLATFORM}*", "$PLATFORM"},
    };
    for (size_t i = 0; i < COUNT(obstacles); i++)
        if (text_matches(path, obstacles[i][0]))
            return obstacles[i][1];
    return NULL;
}

const char *path_inside(const char *path, const char *folder)
{
    if (!text_starts(path, folder))
        return NULL;
    const char *rest = path + strlen(folder);
    return text_ends(folder, "/") ? rest : *rest == '/' ? rest + 1 : NULL;
}
