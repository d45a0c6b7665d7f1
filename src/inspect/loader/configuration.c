/* Reads ld.so.conf as ldconfig does, and ld.so.preload as the loader does. */
#include "inspect/loader/configuration.h"

#include "base/path.h"

/* In both, a comment runs from any # to the end of its line. */
static strings lines_of(struct store *store, const char *file)
{
    strings lines = text_words(store->arena, store_text(store, file), "\n");
    EACH (line, lines)
        *line = text_trim(store->arena, text_slice(store->arena, *line, strcspn(*line, "#")));
    return lines;
}

strings configured_preloads(struct store *store)
{
    return text_words(store->arena, strings_join(store->arena, lines_of(store, "/etc/ld.so.preload"), " "), ": \t");
}

#define MOST_FILES 256 /* which also ends files that include each other */

static void add_folders(struct store *store, const char *file, strings *files, strings *folders)
{
    struct arena *arena = store->arena;
    if (files->count == MOST_FILES || strings_have(*files, file))
        return;
    PUSH(arena, *files, file);
    strings lines = lines_of(store, file);
    EACH (line, lines) {
        if (**line == '/')
            PUSH(arena, *folders, text_slice(arena, *line, strcspn(*line, "="))); /* a kind of library may follow */
        strings words = text_words(arena, *line, " \t");
        for (size_t i = 1; i < words.count && text_is(words.items[0], "include"); i++) {
            const char *pattern = words.items[i];
            strings included = *pattern == '/' ? store_match(store, "/", pattern + 1)
                                               : store_match(store, path_folder(arena, file), pattern);
            EACH (other, included)
                add_folders(store, *other, files, folders);
        }
    }
}

strings configured_folders(struct store *store)
{
    strings files = {0}, folders = {0};
    add_folders(store, "/etc/ld.so.conf", &files, &folders);
    return folders;
}
