/* One requirement: a name with extras, versions and a marker, or a URL or a path. */
#include "provision/solver/requirement.h"

#include "base/path.h"
#include "compat/specifier.h"
#include "provision/solver/marker.h"

#include <ctype.h>

#define SPACES " \t"
#define ARCHIVES "*.whl *.tar.gz *.tgz *.tar.bz2 *.tar.xz *.zip"

const char *requirement_name(struct arena *arena, const char *name)
{
    return strings_join(arena, text_words(arena, text_lower(arena, name), "-_."), "-");
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (length && text[length] && strchr("._-", text[length])))
        length++;
    return length;
}

static bool is_name(const char *text)
{
    size_t length = name_length(text);
    return length && !text[length] && isalnum((unsigned char)text[length - 1]);
}

static bool read_extras(struct arena *arena, const char *inside, struct requirement *requirement)
{
    strings extras = text_words(arena, inside, "," SPACES);
    EACH (extra, extras) {
        if (!is_name(*extra))
            return false;
        strings_add(arena, &requirement->extras, text_lower(arena, *extra));
    }
    return true;
}

static const char *extras_text(struct arena *arena, const struct requirement *requirement)
{
    return requirement->extras.count ? text_format(arena, "[%s]", strings_join(arena, requirement->extras, ",")) : "";
}

/* A wheel's file and "#egg=" say which package an address holds. */
static void read_location(struct arena *arena, const char *text, struct requirement *requirement)
{
    const char *bracket = text_ends(text, "]") ? strrchr(text, '[') : NULL;
    bool is_url = text_has(text, "://") || text_starts(text, "file:");
    if (bracket && !is_url && read_extras(arena, text_slice(arena, bracket + 1, strlen(bracket) - 2), requirement))
        text = text_slice(arena, text, (size_t)(bracket - text));
    requirement->url = is_url ? text : path_tidy(arena, path_absolute(arena, text));
    requirement->text = text_format(arena, "%s%s", requirement->url, extras_text(arena, requirement));
    const char *file = path_name(is_url ? text_slice(arena, text, strcspn(text, "#?")) : text);
    const char *egg = is_url ? text_after(text, "egg=") : NULL;
    if (text_ends(file, ".whl"))
        requirement->name = requirement_name(arena, text_slice(arena, file, strcspn(file, "-")));
    else if (egg && name_length(egg))
        requirement->name = requirement_name(arena, text_slice(arena, egg, name_length(egg)));
}

static bool read_versions(struct arena *arena, const char *text, struct requirement *requirement, struct error *error)
{
    if (*text == '(' && text_ends(text, ")"))
        text = text_trim(arena, text_slice(arena, text + 1, strlen(text) - 2));
    /* conda's "=12.4" is a series, and a build's name may follow it. */
    if (text[0] == '=' && text[1] != '=') {
        const char *series = text_trim(arena, text_slice(arena, text + 1, strcspn(text + 1, "=*")));
        text = text_format(arena, text_ends(series, ".") ? "==%s*" : "==%s.*", series);
    }
    struct specifier specifier;
    if (!specifier_parse(arena, text, &specifier))
        return fail(error, "\"%s\" is no version to ask for; write it like %s==2.6.0 or '%s>=2.4,<3'", text,
                    requirement->name, requirement->name);
    requirement->specifier = strings_join(arena, text_words(arena, text, SPACES), "");
    return true;
}

static bool read_named(struct arena *arena, const char *text, struct requirement *requirement, struct error *error)
{
    const char *name = text_slice(arena, text, name_length(text)), *rest = text + strlen(name);
    if (!is_name(name))
        return fail(error, "it does not start with a package's name");
    requirement->name = requirement_name(arena, name);
    rest += strspn(rest, SPACES);
    if (*rest == '[') {
        const char *end = strchr(rest, ']');
        if (!end || !read_extras(arena, text_slice(arena, rest + 1, (size_t)(end - rest - 1)), requirement))
            return fail(error, "its extras should be like %s[one,two]", name);
        rest = end + 1 + strspn(end + 1, SPACES);
    }
    if (*rest == '@') {
        requirement->url = text_trim(arena, rest + 1);
        if (!*requirement->url)
            return fail(error, "a URL should follow \"@\"");
    } else if (!read_versions(arena, rest, requirement, error)) {
        return false;
    }
    requirement->text = text_format(arena, "%s%s%s%s", name, extras_text(arena, requirement),
                                    requirement->url ? " @ " : "", text_or(requirement->url, requirement->specifier));
    return true;
}

static bool is_location(const char *text)
{
    const char *rest = text + name_length(text);
    if (*rest == '[' && strchr(rest, ']'))
        rest = strchr(rest, ']') + 1;
    if (rest > text && rest[strspn(rest, SPACES)] == '@')
        return false;
    return *text == '.' || strchr(text, '/') || text_starts(text, "file:") || text_matches(text, ARCHIVES);
}

/* A URL may hold a semicolon of its own, so there a space must stand beside the marker's. */
static const char *marker_start(const char *text)
{
    const char *scheme = strstr(text, "://");
    for (const char *next = strchr(text, ';'); next; next = strchr(next + 1, ';'))
        if (!scheme || next < scheme || next[-1] == ' ' || next[1] == ' ')
            return next;
    return NULL;
}

bool requirement_parse(struct arena *arena, const char *text, struct requirement *requirement, struct error *error)
{
    *requirement = (struct requirement){.specifier = ""};
    if (strpbrk(text, "\r\n"))
        return fail(error, "a requirement must be on one line");
    const char *semicolon = marker_start(text);
    const char *body = text_trim(arena, semicolon ? text_slice(arena, text, (size_t)(semicolon - text)) : text);
    struct error why;
    if (is_location(body))
        read_location(arena, body, requirement);
    else if (!read_named(arena, body, requirement, &why))
        return fail(error, "\"%s\" is not a requirement: %s", text, why.message);
    const char *marker = semicolon ? text_trim(arena, semicolon + 1) : "";
    if (!*marker)
        return true;
    bool holds;
    if (!marker_evaluate(arena, marker, &(struct marker_facts){0}, &holds))
        return fail(error, "\"%s\" is not a requirement: its marker should be like python_version < \"3.12\"", text);
    requirement->marker = marker;
    requirement->text = text_format(arena, "%s ; %s", requirement->text, marker);
    return true;
}

const char *requirement_line(struct arena *arena, const struct requirement *requirement)
{
    struct buffer line = {.arena = arena};
    const char *text = requirement->text;
    /* pip splits an option's line as a shell would. */
    if (requirement->editable && strpbrk(text, " \t'\"\\"))
        text = text_format(arena, "\"%s\"", text_replace(arena, text_replace(arena, text, "\\", "\\\\"), "\"", "\\\""));
    buffer_format(&line, "%s%s", requirement->editable ? "-e " : "", text);
    EACH (hash, requirement->hashes)
        buffer_format(&line, " --hash=%s", *hash);
    return buffer_text(&line);
}

bool requirements_add(struct arena *arena, struct requirements *requirements, const char *text, struct error *error)
{
    struct requirement requirement;
    if (!requirement_parse(arena, text, &requirement, error))
        return false;
    if (!requirement.url && text_matches(text, "*.txt *.in"))
        return fail(error, "\"%s\" looks like a file of requirements: give it as -r %s", text, text);
    PUSH(arena, requirements->wanted, requirement);
    return true;
}
