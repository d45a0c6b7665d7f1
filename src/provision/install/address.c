/* Credentials and paths in URLs. */
#include "provision/install/address.h"

#include "base/path.h"

#include <ctype.h>
#include <stdlib.h>

const char *address_credentials(struct arena *arena, const char *text)
{
    const char *authority = text_after(text, "://");
    const char *at = authority ? memrchr(authority, '@', strcspn(authority, "/ ")) : NULL;
    const char *credentials = at && at > authority ? text_slice(arena, authority, (size_t)(at - authority)) : NULL;
    return text_has(text, "ssh://") && !text_has(credentials, ":") ? NULL : credentials;
}

const char *address_without_credentials(struct arena *arena, const char *text)
{
    const char *credentials = address_credentials(arena, text);
    return credentials ? text_replace(arena, text, text_format(arena, "://%s@", credentials), "://") : text;
}

const char *address_of_path(struct arena *arena, const char *path)
{
    if (text_has(path, "://") || !strpbrk(path, " \t\n,#%"))
        return path;
    struct buffer address = {.arena = arena};
    buffer_format(&address, "file://");
    for (const char *letter = path_absolute(arena, path); *letter; letter++) {
        if (isalnum((unsigned char)*letter) || strchr("/._-+", *letter))
            buffer_add(&address, letter, 1);
        else
            buffer_format(&address, "%%%02X", (unsigned char)*letter);
    }
    return buffer_text(&address);
}

const char *address_path(struct arena *arena, const char *address)
{
    if (!text_starts(address, "file://"))
        return address;
    struct buffer path = {.arena = arena};
    for (const char *at = text_after(address, "://"); *at; at++) {
        char letter = *at;
        if (letter == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            letter = (char)strtol(text_slice(arena, at + 1, 2), NULL, 16);
            at += 2;
        }
        buffer_add(&path, &letter, 1);
    }
    return buffer_text(&path);
}
