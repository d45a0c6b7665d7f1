/* Credentials and paths in URLs. */
#include "provision/install/address.h"

#include "base/path.h"
#include "base/secret.h"

#include <ctype.h>
#include <stdlib.h>

/* These mean a secret in a query, though not everywhere. */
#define SECRET_PARAMETERS "key auth jwt pass sig *signature *credential *accesskeyid"

const char *address_credentials(struct arena *arena, const char *text)
{
    const char *authority = text_after(text, "://");
    const char *at = authority ? memrchr(authority, '@', strcspn(authority, "/ ")) : NULL;
    const char *credentials = at && at > authority ? text_slice(arena, authority, (size_t)(at - authority)) : NULL;
    return text_has(text, "ssh://") && !text_has(credentials, ":") ? NULL : credentials;
}

/* What follows the "?" of the first URL, or NULL. */
static const char *query_of(struct arena *arena, const char *text)
{
    const char *address = text_after(text, "://");
    const char *query = address ? text_after(text_slice(arena, address, strcspn(address, "# \t")), "?") : NULL;
    /* It may be a requirement's, with a marker after it. */
    return query && text_ends(query, ";") ? text_slice(arena, query, strlen(query) - 1) : query;
}

strings address_secret_parameters(struct arena *arena, const char *text)
{
    strings secrets = {0}, parameters = text_words(arena, query_of(arena, text), "&");
    EACH (parameter, parameters) {
        const char *name = text_lower(arena, text_slice(arena, *parameter, strcspn(*parameter, "=")));
        bool is_secret = text_matches(name, SECRET_PARAMETERS) ||
                         !text_is(secrets_hidden(arena, *parameter, (strings){0}), *parameter);
        if (is_secret && text_or(text_after(*parameter, "="), NULL))
            PUSH(arena, secrets, *parameter);
    }
    return secrets;
}

bool address_has_secret(struct arena *arena, const char *text)
{
    return address_credentials(arena, text) || address_secret_parameters(arena, text).count;
}

static const char *without_secret_parameters(struct arena *arena, const char *text)
{
    strings secrets = address_secret_parameters(arena, text), others = {0};
    if (!secrets.count)
        return text;
    const char *query = query_of(arena, text);
    strings parameters = text_words(arena, query, "&");
    EACH (parameter, parameters)
        if (!strings_have(secrets, *parameter))
            PUSH(arena, others, *parameter);
    return text_replace(arena, text, text_format(arena, "?%s", query),
                        others.count ? text_format(arena, "?%s", strings_join(arena, others, "&")) : "");
}

const char *address_without_credentials(struct arena *arena, const char *text)
{
    text = without_secret_parameters(arena, text);
    const char *credentials = address_credentials(arena, text);
    return credentials ? text_replace(arena, text, text_format(arena, "://%s@", credentials), "://") : text;
}

const char *address_with_secrets_hidden(struct arena *arena, const char *text)
{
    strings parameters = address_secret_parameters(arena, text);
    EACH (parameter, parameters)
        text = text_replace(arena, text, *parameter,
                            text_format(arena, "%.*s=***", (int)strcspn(*parameter, "="), *parameter));
    const char *credentials = address_credentials(arena, text);
    return credentials ? text_replace(arena, text, text_format(arena, "://%s@", credentials), "://***@") : text;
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
