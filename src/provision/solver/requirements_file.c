/* Requirements files, read as pip reads them. */
#include "provision/solver/requirement.h"

#include "base/file.h"
#include "base/limit.h"

#include <ctype.h>

#define SPACES " \t"
#define MOST_FILES 256
#define MOST_BYTES MEBIBYTES(8)
#define MOST_REQUIREMENTS 10000

/* Of a file and all that it includes. One that is included twice counts twice. */
struct totals {
    const char *subject;
    size_t files;
    int64_t bytes;
};

struct reading {
    struct arena *arena;
    struct requirements *requirements;
    environment variables;
    const char *path, *real_path, *origin;
    bool as_constraints;
    const struct reading *outer; /* the file that named this one */
    struct totals *totals;
};

enum option_kind {
    OPTION_FILE,
    OPTION_CONSTRAINTS,
    OPTION_EDITABLE,
    OPTION_LINKS,
    OPTION_VALUE,
    OPTION_FLAG
};

static const struct option {
    const char *name, *other_name;
    enum option_kind kind;
} options[] = {
    {"--requirement", "-r", OPTION_FILE},   {"--constraint", "-c", OPTION_CONSTRAINTS},
    {"--editable", "-e", OPTION_EDITABLE},  {"--find-links", "-f", OPTION_LINKS},
    {"--index-url", "-i", OPTION_VALUE},    {"--extra-index-url", NULL, OPTION_VALUE},
    {"--trusted-host", NULL, OPTION_VALUE}, {"--no-binary", NULL, OPTION_VALUE},
    {"--only-binary", NULL, OPTION_VALUE},  {"--use-feature", NULL, OPTION_VALUE},
    {"--no-index", NULL, OPTION_FLAG},      {"--pre", NULL, OPTION_FLAG},
    {"--prefer-binary", NULL, OPTION_FLAG}, {"--require-hashes", NULL, OPTION_FLAG},
};

static bool read_file(struct reading *reading, struct error *error);

static const char *without_comment(struct arena *arena, const char *line)
{
    const char *mark = strchr(line, '#');
    while (mark && mark > line && !isspace((unsigned char)mark[-1]))
        mark = strchr(mark + 1, '#');
    return text_trim(arena, mark ? text_slice(arena, line, (size_t)(mark - line)) : line);
}

/* A variable that is not set stays as it was written. */
static const char *with_variables(const struct reading *reading, const char *line)
{
    struct buffer text = {.arena = reading->arena};
    for (const char *start; (start = strstr(line, "${"));) {
        size_t length = strspn(start + 2, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        const char *value = start[2 + length] == '}'
                                ? environment_get(reading->variables, text_slice(reading->arena, start + 2, length))
                                : NULL;
        buffer_format(&text, "%.*s%s", (int)(start - line), line, text_or(value, "${"));
        line = start + (value && *value ? length + 3 : 2);
    }
    buffer_format(&text, "%s", line);
    return buffer_text(&text);
}

static strings quoted_words(struct arena *arena, const char *text)
{
    strings words = {0};
    while (*(text += strspn(text, SPACES))) {
        struct buffer word = {.arena = arena};
        for (char quote = 0; *text && (quote || !strchr(SPACES, *text)); text++) {
            if (quote ? *text == quote : *text == '"' || *text == '\'') {
                quote = (char)(quote ? 0 : *text);
                continue;
            }
            text += *text == '\\' && text[1] && quote != '\'';
            buffer_add(&word, text, 1);
        }
        PUSH(arena, words, buffer_text(&word));
    }
    return words;
}

static bool add_requirement(const struct reading *reading, const char *text, bool editable, strings hashes,
                            struct error *error)
{
    struct requirement requirement;
    struct error why;
    if (editable && !strpbrk(text, "/:") && *text != '.')
        text = text_format(reading->arena, "./%s", text);
    if (!requirement_parse(reading->arena, text, &requirement, &why))
        return fail(error, "%s: %s", reading->origin, why.message);
    requirement.editable = editable;
    requirement.hashes = hashes;
    requirement.origin = reading->origin;
    requirement_list *list =
        reading->as_constraints ? &reading->requirements->constraints : &reading->requirements->wanted;
    PUSH(reading->arena, *list, requirement);
    return within_count(reading->totals->subject, list->count, MOST_REQUIREMENTS, "requirements", error);
}

static bool read_requirement_line(const struct reading *reading, const char *line, struct error *error)
{
    const char *end = line;
    while ((end = strstr(end + 1, "--")) && !isspace((unsigned char)end[-1]))
        continue;
    strings words = text_words(reading->arena, end, SPACES "="), hashes = {0};
    for (size_t i = 0; i < words.count; i += 2) {
        if (!text_is(words.items[i], "--hash"))
            return fail(error, "%s: berth takes only --hash after a requirement, not %s", reading->origin,
                        words.items[i]);
        if (i + 1 == words.count || !text_matches(words.items[i + 1], "sha*:?*"))
            return fail(error, "%s: a hash should be like --hash=sha256:DIGITS", reading->origin);
        PUSH(reading->arena, hashes, words.items[i + 1]);
    }
    const char *text = end ? text_slice(reading->arena, line, (size_t)(end - line)) : line;
    return add_requirement(reading, text, false, hashes, error);
}

static bool apply_option(const struct reading *reading, const struct option *option, const char *value,
                         struct error *error)
{
    struct arena *arena = reading->arena;
    const char *beside = path_join(arena, path_folder(arena, reading->path), value);
    if (option->kind == OPTION_EDITABLE)
        return add_requirement(reading, value, true, (strings){0}, error);
    if (option->kind == OPTION_FILE || option->kind == OPTION_CONSTRAINTS) {
        if (text_has(value, "://"))
            return fail(error, "%s: berth reads only local files; download %s first", reading->origin, value);
        struct reading inner = {arena,
                                reading->requirements,
                                reading->variables,
                                beside,
                                .as_constraints = option->kind == OPTION_CONSTRAINTS,
                                .outer = reading,
                                .totals = reading->totals};
        return read_file(&inner, error);
    }
    if (option->kind == OPTION_LINKS && !text_has(value, "://"))
        value = path_absolute(arena, file_exists(beside) ? beside : value);
    PUSH(arena, reading->requirements->options, option->name);
    if (option->kind != OPTION_FLAG)
        PUSH(arena, reading->requirements->options, value);
    return true;
}

static bool read_option_line(const struct reading *reading, const char *line, struct error *error)
{
    strings words = quoted_words(reading->arena, line);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *value = "";
        const struct option *option = NULL;
        size_t length = text_starts(word, "--") ? strcspn(word, "=") : strnlen(word, 2);
        const char *name = text_slice(reading->arena, word, length);
        for (size_t k = 0; k < COUNT(options); k++)
            if (text_is(options[k].name, name) || text_is(options[k].other_name, name))
                option = &options[k];
        if (!option)
            return fail(error, "%s: %s is not an option of a requirements file", reading->origin, word);
        if (option->kind != OPTION_FLAG) {
            value = word[length] ? word + length + (word[length] == '=') : ++i < words.count ? words.items[i] : "";
            if (!*value)
                return fail(error, "%s: %s needs a value", reading->origin, name);
        }
        if (!apply_option(reading, option, value, error))
            return false;
    }
    return true;
}

static bool read_file(struct reading *reading, struct error *error)
{
    struct arena *arena = reading->arena;
    struct error why;
    struct totals *totals = reading->totals;
    if (!within_count(totals->subject, ++totals->files, MOST_FILES, "files", error) ||
        !within_size(totals->subject, file_size(reading->path), MOST_BYTES, error) ||
        !within_size(totals->subject, totals->bytes += file_size(reading->path), MOST_BYTES, error))
        return false;
    const char *text = file_read_text(arena, reading->path, &why);
    if (!text)
        return reading->outer ? fail(error, "%s: %s", reading->outer->origin, why.message)
                              : fail(error, "%s", why.message);
    reading->real_path = text_or(file_real_path(arena, reading->path), reading->path);
    for (const struct reading *outer = reading->outer; outer; outer = outer->outer)
        if (text_is(outer->real_path, reading->real_path))
            return fail(error, "%s: %s includes itself", reading->outer->origin, reading->path);

    strings lines = text_typed_lines(arena, text);
    EACH (line, lines)
        if (text_starts(*line, "dependencies:") || text_starts(*line, "channels:"))
            return fail(error,
                        "%s is a conda environment file, and -r takes only pip's requirements: name its packages "
                        "instead, as in python=3.11 pytorch=2.5",
                        reading->path);
    for (size_t i = 0; i < lines.count; i++) {
        reading->origin = text_format(arena, "%s:%zu", reading->path, i + 1);
        struct buffer joined = {.arena = arena};
        for (;; i++) {
            const char *part = lines.items[i];
            bool is_comment = part[strspn(part, SPACES)] == '#', goes_on = !is_comment && text_ends(part, "\\");
            buffer_add(&joined, part, is_comment ? 0 : strlen(part) - goes_on);
            if (!goes_on || i + 1 == lines.count)
                break;
        }
        const char *line = with_variables(reading, without_comment(arena, buffer_text(&joined)));
        if (*line && !(*line == '-' ? read_option_line : read_requirement_line)(reading, line, error))
            return false;
    }
    return true;
}

bool requirements_read(struct arena *arena, struct requirements *requirements, const char *path, bool as_constraints,
                       environment variables, struct error *error)
{
    struct totals totals = {text_format(arena, "%s, with what it includes,", path)};
    return read_file(
        &(struct reading){arena, requirements, variables, path, .as_constraints = as_constraints, .totals = &totals},
        error);
}
