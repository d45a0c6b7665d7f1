/* Finds secrets by their names, their places and their shapes. */
#include "base/secret.h"

#include "base/quote.h"

#include <ctype.h>

#define HIDDEN "***"
/* A shorter value would match by chance, and mangle ordinary text. */
#define SHORTEST_KNOWN 6
/* So would these, and the gaps would give them away. */
#define ORDINARY_WORDS "password secret enabled disabled required default nvidia python ubuntu docker jupyter"
/* In an address, a shorter name with no password after it is a user's. */
#define SHORTEST_TOKEN 16

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter == '-';
}

/* A tokeniser's tokens and a table's keys, as in --eos_token and --sort-key. */
static bool names_ordinary_thing(const char *name, size_t length)
{
    static const char *const kinds[] = {"pad",   "eos",    "bos",  "unk",         "cls",    "sep",   "mask",    "stop",
                                        "start", "end",    "per",  "placeholder", "sort",   "cache", "primary", "label",
                                        "input", "output", "text", "image",       "prompt", "metric"};
    while (length && isalpha((unsigned char)name[length - 1]))
        length--;
    for (size_t i = 0; i < COUNT(kinds); i++) {
        size_t size = strlen(kinds[i]) + 1;
        if (length >= size && strncasecmp(name + length - size, kinds[i], size - 1) == 0 &&
            (length == size || !isalpha((unsigned char)name[length - size - 1])))
            return true;
    }
    return false;
}

bool secret_name(const char *name, size_t length)
{
    static const char *const endings[] = {"password", "passwd",      "passphrase", "secret",  "token",
                                          "apikey",   "credentials", "_key",       "-key",    "_pass",
                                          "-pass",    "_pwd",        "_auth",      "--auth",  "authorization",
                                          "_pat",     ".key",        "api-keys",   "api_keys"};
    for (size_t i = 0; i < COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && strncasecmp(name + length - size, endings[i], size) == 0)
            return !text_matches(endings[i], "token ?key") || !names_ordinary_thing(name, length);
    }
    /* A connection string's. The shell's PWD is a folder. */
    if (length == strlen("pwd") && (text_starts(name, "Pwd") || text_starts(name, "pwd")))
        return true;
    /* As in SECRET_KEY_BASE. Only in capitals: "password-in-file" is the name of a finding. */
    return memmem(name, length, "PASSWORD", strlen("PASSWORD")) || memmem(name, length, "SECRET", strlen("SECRET"));
}

static bool names_proxy(const char *name, size_t length)
{
    return length >= strlen("proxy") && strncasecmp(name + length - strlen("proxy"), "proxy", strlen("proxy")) == 0;
}

/* The length of "user:password" or "token" at the start of a URL's authority, or 0. */
static size_t credentials_length(const char *authority)
{
    size_t host = strcspn(authority, "/"), colon = strcspn(authority, ":/");
    /* People leave a slash in a password unescaped. What follows the colon is then no port number. */
    bool password = colon < host && colon + 1 + strspn(authority + colon + 1, "0123456789") != host;
    const char *at = memrchr(authority, '@', strcspn(authority, password ? " \t\n\"'" : " \t\n\"'/"));
    size_t length = at ? (size_t)(at - authority) : 0;
    return colon < length || length >= SHORTEST_TOKEN ? length : 0;
}

/* Where the credentials in a variable's value start, or NULL. A proxy's address may lack its scheme. */
static const char *credentials_in(const char *name, size_t length, const char *value)
{
    if (value && names_proxy(name, length) && !text_has(value, "://"))
        return credentials_length(value + strspn(value, "\"'")) ? value + strspn(value, "\"'") : NULL;
    while ((value = text_after(value, "://")) && !credentials_length(value))
        continue;
    return value;
}

bool secret_in_address(const char *name, const char *value)
{
    return credentials_in(name, strlen(name), value);
}

strings secrets_in(struct arena *arena, environment from)
{
    strings secrets = {0};
    EACH (entry, from) {
        size_t name = strcspn(*entry, "=");
        const char *value = *entry + name + ((*entry)[name] == '='), *authority = credentials_in(*entry, name, value);
        if (authority) {
            const char *credentials = text_slice(arena, authority, credentials_length(authority));
            value = text_or(text_after(credentials, ":"), credentials);
        } else if (!secret_name(*entry, name) || *value == '/') {
            continue;
        }
        if (strlen(value) >= SHORTEST_KNOWN && !text_matches(value, ORDINARY_WORDS))
            PUSH(arena, secrets, value);
    }
    return secrets;
}

static bool shaped_like_token(const char *word, size_t length)
{
    static const char *const prefixes[] = {"hf_",    "ghp_",  "gho_",  "ghs_", "ghu_", "github_pat_", "glpat-",
                                           "nvapi-", "xoxb-", "xoxp-", "sk-",  "AKIA", "pypi-AgE",    "eyJ"};
    for (size_t i = 0; i < COUNT(prefixes); i++) {
        if (!text_starts(word, prefixes[i]))
            continue;
        /* A token has a long unbroken run, which a name such as hf_transfer_cache_dir has not. */
        for (size_t run = 0, at = strlen(prefixes[i]); at < length; at++)
            if ((run = isalnum((unsigned char)word[at]) ? run + 1 : 0) >= 16)
                return true;
    }
    return false;
}

static const char *after_scheme(const char *text)
{
    return text_starts(text, "Bearer ") || text_starts(text, "Basic ") ? strchr(text, ' ') + 1 : text;
}

/* Where the secret after a word starts, or NULL. "Basic usage" has none. */
static const char *value_after(const char *word, size_t length)
{
    const char *next = word + length;
    if (after_scheme(word) != word) {
        size_t letters = strspn(next + 1, "abcdefghijklmnopqrstuvwxyz");
        return is_word(next[1 + letters]) ? next + 1 : NULL;
    }
    if (!secret_name(word, length))
        return NULL;
    bool flag = text_starts(word, "--");
    next += (*next == '"' || *next == '\'') && next[1] == ':';
    next += strspn(next, " ");
    if (*next == '=' || *next == ':')
        next += 1 + strspn(next + 1, " ") * (*next == ':' || next[-1] == ' ');
    else if (!flag || next == word + length || *next == '-')
        return NULL;
    return after_scheme(next);
}

/* As it stands in a command that was quoted for the shell. */
static const char *between_quotes(struct arena *arena, const char *secret)
{
    const char *quoted = quote_shell(arena, secret), *inside = text_after(quoted, "'");
    return inside && *secret ? text_slice(arena, inside, strlen(inside) - 1) : secret;
}

const char *secrets_hidden(struct arena *arena, const char *text, strings known)
{
    EACH (secret, known) {
        const char *forms[] = {*secret, strchr(text, '\\') ? between_quotes(arena, *secret) : *secret};
        for (size_t i = 0; i < COUNT(forms); i++)
            if (strstr(text, forms[i]))
                text = text_replace(arena, text, forms[i], HIDDEN);
    }

    struct buffer shown = {.arena = arena};
    for (const char *first = text; *text;) {
        size_t word = 0, hide = 0;
        while (is_word(text[word]))
            word++;
        /* $HF_TOKEN: and /etc/passwd: name a secret, and show none. */
        bool is_reference = text > first && (text[-1] == '$' || (text[-1] == '/' && text[word] == ':'));
        const char *start = text + (word ? word : 1), *value = word && !is_reference ? value_after(text, word) : NULL;
        if (text_starts(text, "://")) {
            start = text + 3;
            hide = credentials_length(start);
        } else if (text[word] == '=' && names_proxy(text, word)) {
            start += 1 + strspn(start + 1, "\"'");
            hide = text_starts(start + strcspn(start, ":"), "://") ? 0 : credentials_length(start);
        } else if (word && shaped_like_token(text, word)) {
            start = text;
            hide = word;
        } else if (value) {
            value += text_starts(value, "$'");
            bool quoted = *value == '"' || *value == '\'';
            start = value + quoted;
            hide = strcspn(start, !quoted ? " \t\n\"'&" : *value == '"' ? "\"\n" : "'\n");
        }
        buffer_add(&shown, text, (size_t)(start - text));
        if (hide)
            buffer_add(&shown, HIDDEN, strlen(HIDDEN));
        text = start + hide;
    }
    return buffer_text(&shown);
}

strings secrets_hidden_in_command(struct arena *arena, strings words)
{
    strings shown = {0};
    const char *previous = "";
    EACH (word, words) {
        size_t name = strcspn(*word, "=");
        if (*previous == '-' && secret_name(previous, strlen(previous)) && **word != '-')
            PUSH(arena, shown, HIDDEN);
        else if ((*word)[name] && secret_name(*word, name))
            PUSH(arena, shown, text_format(arena, "%.*s=" HIDDEN, (int)name, *word));
        else
            PUSH(arena, shown, *word);
        previous = *word;
    }
    return shown;
}
