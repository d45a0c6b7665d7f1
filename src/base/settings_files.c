/* Reads the site's and the user's files of settings. */
#include "base/file.h"
#include "base/limit.h"
#include "base/settings.h"

#include <ini.h>

#define FILE_FORMAT "1"
#define LARGEST_FILE MEBIBYTES(1)
#define LONGEST_LINE 190 /* inih would cut a longer one in two */

struct file_line {
    struct arena *arena;
    struct settings *settings;
    const char *content;
    struct setting_value value;
    struct error *error;
    bool refused;
};

/* Without a comment, or quotes around all of it. In a file's name or an option, a # inside a word is a letter. */
static const char *value_of(struct arena *arena, const char *written, bool may_hold_marks)
{
    const char *end = written;
    for (; *end; end++) {
        bool follows_space = end > written && strchr(" \t", end[-1]), starts_word = end == written || follows_space;
        if (strchr("\"'", *end) && (starts_word || end[-1] == '=') && strchr(end + 1, *end))
            end = strchr(end + 1, *end);
        else if ((*end == '#' && (starts_word || !may_hold_marks)) || (*end == ';' && follows_space))
            break;
    }
    const char *text = text_trim(arena, text_slice(arena, written, (size_t)(end - written)));
    bool is_quoted = *text && strchr("\"'", *text) && strchr(text + 1, *text) == text + strlen(text) - 1;
    return is_quoted ? text_slice(arena, text + 1, strlen(text) - 2) : text;
}

static bool take_key(struct file_line *line, const char *key)
{
    struct arena *arena = line->arena;
    const char *origin = line->value.origin, *written = line->content + strcspn(line->content, "=:");
    const char *text =
        value_of(arena, written + (*written != '\0'), text_matches(text_lower(arena, key), "output error sbatch"));
    if (text_is(text_lower(arena, key), "format"))
        return text_is(text, FILE_FORMAT) ||
               fail(line->error, "%s: format %s is not one that this berth reads (" FILE_FORMAT ")", origin, text);

    enum setting_id id;
    if (!setting_find(arena, key, origin, SETTING_COUNT, &id, line->error))
        return false;
    const struct setting_value *earlier = &line->settings->values[id];
    bool repeats = (id == SETTING_MODULE || id == SETTING_SBATCH) && text_is(earlier->source, line->value.source);
    line->value.text = repeats && *earlier->text && *text ? text_format(arena, "%s %s", earlier->text, text) : text;
    line->value.origin = text_format(arena, "%s: %s", origin, setting_table[id].name);
    bool taken = settings_set(arena, line->settings, id, line->value, line->error);
    if (taken)
        line->settings->values[id].origin = origin;
    return taken;
}

static int on_key(void *user, const char *section, const char *key, const char *value)
{
    (void)section; /* a heading only groups keys for the reader */
    (void)value;   /* inih ends it at a semicolon even inside quotes */
    struct file_line *line = user;
    line->refused = !take_key(line, key);
    return !line->refused;
}

static bool load_file(struct arena *arena, struct settings *settings, const char *path, const char *source,
                      struct error *error)
{
    if (!file_exists(path))
        return true;
    if (!within_size(path, file_size(path), LARGEST_FILE, error))
        return false;
    const char *text = file_read_text(arena, path, error);
    strings lines = text_typed_lines(arena, text);
    /* A line at a time, so that an indented key is a key and not the rest of the value above. */
    for (size_t i = 0; i < lines.count; i++) {
        const char *content = text_trim(arena, lines.items[i]), *origin = text_format(arena, "%s:%zu", path, i + 1);
        struct file_line line = {arena, settings, content, {NULL, source, origin}, error, false};
        if (strchr("#;", *content))
            continue;
        if (strlen(content) > LONGEST_LINE)
            return fail(error, "%s: the line is longer than %d characters", origin, LONGEST_LINE);
        if (ini_parse_string(content, on_key, &line) != 0)
            return line.refused ? false : fail(error, "%s: expected 'key = value', found '%s'", origin, content);
    }
    return text != NULL;
}

bool settings_load(struct arena *arena, environment from, struct settings *settings, struct error *error)
{
    settings_default(settings);
    const char *folder = environment_folder(arena, from, "XDG_CONFIG_HOME", ".config");
    settings->site_file = "/etc/berth/config.ini";
    settings->user_file = folder ? path_join(arena, folder, "berth/config.ini") : NULL;
    return load_file(arena, settings, settings->site_file, "site", error) &&
           load_file(arena, settings, settings->user_file, "user", error) &&
           settings_take_variables(arena, from, SETTING_COUNT, settings, error);
}
