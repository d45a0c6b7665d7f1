/* One step of `env create` alone, so that its many cases need no Python environment each.
 *
 *     site_step toolkit DIR DESTINATION | cudnn ARCHIVE DESTINATION CUDA | glibc DIR DESTINATION PYTHON
 */
#include "provision/site/site.h"

#include <stdio.h>

static bool take_step(struct arena *arena, char **words, int count, struct error *error)
{
    struct site_toolkit toolkit;
    struct site_cudnn cudnn;
    struct site_glibc glibc;
    if (count == 3 && text_is(words[0], "toolkit"))
        return site_toolkit_read(arena, words[1], &toolkit, error) &&
               site_toolkit_link(arena, &toolkit, words[2], error);
    if (count == 4 && text_is(words[0], "cudnn"))
        return site_cudnn_read(arena, words[1], &cudnn, error) &&
               site_cudnn_fits(arena, &cudnn, version_parse(words[3]), error) &&
               site_cudnn_lay(arena, &cudnn, words[2], error);
    if (count == 4 && text_is(words[0], "glibc"))
        return site_glibc_read(arena, words[1], &glibc, error) &&
               site_glibc_python(arena, &glibc, words[3], words[2], error);
    return fail(error, "no such step");
}

int main(int count, char **words)
{
    struct arena arena = {0};
    struct error error;
    bool done = take_step(&arena, words + 1, count - 1, &error);
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    arena_free(&arena);
    return !done;
}
