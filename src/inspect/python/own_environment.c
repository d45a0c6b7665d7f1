/* Reads an environment's name from its manifest, and checks that the name still leads there. */
#include "inspect/python/own_environment.h"

#include "base/file.h"
#include "base/json.h"

const char *store_folder(struct arena *arena, environment variables)
{
    const char *data = environment_folder(arena, variables, "XDG_DATA_HOME", ".local/share");
    return data ? path_join(arena, data, "berth/envs") : NULL;
}

struct own_environment own_environment_at(struct arena *arena, environment variables, const char *prefix)
{
    struct own_environment own = {0};
    const char *path = path_join(arena, prefix, MANIFEST_FILE), *store = store_folder(arena, variables);
    const char *real = store && file_exists(path) ? file_real_path(arena, prefix) : NULL;
    struct error ignored;
    json_t *manifest = real ? json_read_file(arena, path, &ignored) : NULL;
    const char *name = json_string_value(json_object_get(manifest, "name"));
    if (name && (text_is(file_real_path(arena, path_join(arena, store, name)), real) ||
                 file_exists(text_format(arena, "%s" GENERATION_DRAFT_MARK, real))))
        own = (struct own_environment){text_copy(arena, name), json_is_true(json_object_get(manifest, "cpu"))};
    json_decref(manifest);
    return own;
}
