/* replay TARGET PATH... gives each file, or each in a folder, to the target: whole, and cut short at several places. */
#include "base/file.h"
#include "fuzz.h"

#include <stdio.h>

#define CUTS 8

int main(int count, char **words)
{
    struct arena arena = {0};
    strings files = {0};
    fuzz_choose(count > 1 ? words[1] : NULL);
    for (int i = 2; i < count; i++) {
        const char *path = path_absolute(&arena, words[i]);
        strings names = folder_list(&arena, path);
        if (!file_is_folder(path))
            PUSH(&arena, files, path);
        EACH (name, names)
            PUSH(&arena, files, path_join(&arena, path, *name));
    }
    REQUIRE(files.count);
    EACH (path, files) {
        size_t size = 0;
        const char *bytes = file_read(&arena, *path, &size);
        printf("%s\n", *path);
        fflush(stdout);
        REQUIRE(bytes);
        for (size_t parts = CUTS; parts; parts--)
            fuzz_once((const unsigned char *)bytes, size * parts / CUTS);
    }
    arena_free(&arena);
    return 0;
}
