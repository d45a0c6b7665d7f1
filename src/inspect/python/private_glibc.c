/* The script exports nothing and passes the folders as an option, so the interpreter's children are as they were. */
#include "inspect/python/private_glibc.h"

#include "base/file.h"
#include "base/quote.h"
#include "inspect/program/shell_words.h"

#define OPENING "#!/bin/sh\n# Python under a private glibc, by berth: format 1\n"

const char *private_glibc_script(struct arena *arena, const struct private_glibc *glibc)
{
    return text_format(
        arena,
        OPENING
        "berth_loader=%s\nberth_glibc=%s\nberth_system=%s\nberth_program=%s\n"
        "exec \"$berth_loader\" --argv0 \"$0\" \\\n"
        "    --library-path \"$berth_glibc${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}${berth_system:+:$berth_system}\" \\\n"
        "    \"$berth_program\" \"$@\"\n",
        quote_posix(arena, glibc->loader), quote_posix(arena, glibc->folder), quote_posix(arena, glibc->system_folders),
        quote_posix(arena, glibc->program));
}

static const char *assigned(struct arena *arena, statements script, const char *start)
{
    EACH (statement, script)
        if (statement->words.count == 1 && text_starts(statement->words.items[0], start))
            return shell_expand(arena, statement->words.items[0] + strlen(start), (environment){0}, "").text;
    return NULL;
}

const struct private_glibc *private_glibc_of_script(struct arena *arena, const char *path, const char *head)
{
    if (!text_starts(head, OPENING))
        return NULL;
    statements script = shell_statements(arena, text_or(file_read(arena, path, NULL), ""));
    struct private_glibc *glibc = NEW(arena, struct private_glibc);
    *glibc = (struct private_glibc){assigned(arena, script, "berth_loader="), assigned(arena, script, "berth_program="),
                                    assigned(arena, script, "berth_glibc="), assigned(arena, script, "berth_system=")};
    if (!glibc->loader || !glibc->program || !glibc->folder || !glibc->system_folders)
        return NULL;
    glibc->version = glibc_release(arena, glibc->folder);
    return glibc;
}

struct version glibc_release(struct arena *arena, const char *folder)
{
    static const char marker[] = " release version ";
    size_t size = 0;
    const char *libc = (const char *)file_map(arena, path_join(arena, folder, "libc.so.6"), &size);
    const char *found = libc ? memmem(libc, size, marker, strlen(marker)) : NULL;
    if (!found || !memchr(found, 0, size - (size_t)(found - libc)))
        return (struct version){0};
    return version_parse(found + strlen(marker));
}
