/* uv reads none of pip's settings, nor pip uv's, and a user who has set a mirror for one means it for both. */
#include "provision/install/indexes.h"

#include "base/file.h"
#include "provision/install/address.h"

enum key {
    KEY_INDEX,
    KEY_EXTRA_INDEX,
    KEY_FIND_LINKS,
    KEY_TRUSTED_HOST,
    KEY_NO_INDEX,
    KEY_CERTIFICATES,
    KEY_PROXY,
    KEY_COUNT
};

static const struct {
    const char *name;       /* in pip.conf, and after "--" in a requirements file */
    const char *pip, *uv;   /* the variables */
    const char *uv_synonym; /* which uv prefers */
    bool is_list;
} keys[KEY_COUNT] = {
    [KEY_INDEX] = {"index-url", "PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"},
    [KEY_EXTRA_INDEX] = {"extra-index-url", "PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", NULL, true},
    [KEY_FIND_LINKS] = {"find-links", "PIP_FIND_LINKS", "UV_FIND_LINKS", NULL, true},
    [KEY_TRUSTED_HOST] = {"trusted-host", "PIP_TRUSTED_HOST", "UV_INSECURE_HOST", NULL, true},
    [KEY_NO_INDEX] = {"no-index", "PIP_NO_INDEX"},
    [KEY_CERTIFICATES] = {"cert", "PIP_CERT", "SSL_CERT_FILE"},
    [KEY_PROXY] = {"proxy", "PIP_PROXY", "ALL_PROXY"},
};

static enum key key_named(const char *name)
{
    enum key key = 0;
    while (key < KEY_COUNT && !text_is(keys[key].name, name))
        key++;
    return key;
}

static void read_pip_section(struct arena *arena, strings lines, const char *section, const char **values)
{
    bool is_inside = false;
    enum key key = KEY_COUNT;
    EACH (raw, lines) {
        const char *line = text_trim(arena, *raw);
        size_t name = strcspn(line, "=:");
        if (!*line || strchr("#;", *line))
            continue;
        if (key != KEY_COUNT && strchr(" \t", **raw)) {
            values[key] = text_format(arena, "%s %s", values[key], line);
            continue;
        }
        is_inside = *line == '[' ? text_is(line, section) : is_inside;
        const char *spelt = text_lower(arena, text_trim(arena, text_slice(arena, line, name)));
        key = is_inside && line[name] ? key_named(text_replace(arena, spelt, "_", "-")) : KEY_COUNT;
        if (key != KEY_COUNT)
            values[key] = line + name + 1;
    }
}

static void read_pip_settings(struct arena *arena, environment variables, const char **values)
{
    const char *own = environment_get(variables, "PIP_CONFIG_FILE"), *home = environment_get(variables, "HOME");
    const char *settings = environment_folder(arena, variables, "XDG_CONFIG_HOME", ".config");
    bool reads_user = !own || !file_exists(own);
    strings files = text_words(arena, text_or(environment_get(variables, "XDG_CONFIG_DIRS"), "/etc/xdg"), ":");
    EACH (folder, files)
        *folder = path_join(arena, *folder, "pip/pip.conf");
    PUSH(arena, files, "/etc/pip.conf");
    if (home && reads_user)
        PUSH(arena, files, path_join(arena, home, ".pip/pip.conf"));
    if (settings && reads_user)
        PUSH(arena, files, path_join(arena, settings, "pip/pip.conf"));
    if (own)
        PUSH(arena, files, own);
    static const char *const sections[] = {"[global]", "[install]"};
    for (size_t section = 0; section < COUNT(sections) && !text_is(own, "/dev/null"); section++) {
        EACH (file, files) {
            struct error ignored;
            const char *text = file_read_text(arena, *file, &ignored);
            read_pip_section(arena, text_split(arena, text, "\n"), sections[section], values);
        }
    }
    for (enum key key = 0; key < KEY_COUNT; key++)
        values[key] = text_or(environment_get(variables, keys[key].pip), values[key]);
}

static bool uv_file_names_index(struct arena *arena, environment variables)
{
    const char *settings = environment_folder(arena, variables, "XDG_CONFIG_HOME", ".config");
    const char *const files[] = {environment_get(variables, "UV_CONFIG_FILE"), "uv.toml", "/etc/uv/uv.toml",
                                 settings ? path_join(arena, settings, "uv/uv.toml") : NULL};
    for (size_t i = 0; i < COUNT(files); i++) {
        struct error ignored;
        strings lines = text_words(arena, files[i] ? file_read_text(arena, files[i], &ignored) : NULL, "\n");
        EACH (line, lines)
            if (text_matches(text_trim(arena, *line), "index-url* ??index??* index?=*"))
                return true;
    }
    return false;
}

static strings uv_values(struct arena *arena, environment variables, enum key key)
{
    const char *value = keys[key].uv_synonym ? environment_get(variables, keys[key].uv_synonym) : NULL;
    value = text_or(value, keys[key].uv ? environment_get(variables, keys[key].uv) : NULL);
    return text_words(arena, value, key == KEY_FIND_LINKS ? "," : keys[key].is_list ? " " : "");
}

/* UV_INDEX is the successor of UV_EXTRA_INDEX_URL. Each address may have NAME= before it. */
static strings uv_named_indexes(struct arena *arena, environment variables)
{
    strings indexes = text_words(arena, environment_get(variables, "UV_INDEX"), " ");
    EACH (index, indexes)
        *index = (*index)[strcspn(*index, "=:/")] == '=' ? text_after(*index, "=") : *index;
    return indexes;
}

static void read_settings(struct arena *arena, environment variables, bool is_uv, strings *values)
{
    const char *pip[KEY_COUNT] = {0};
    read_pip_settings(arena, variables, pip);
    if (is_uv && uv_file_names_index(arena, variables))
        pip[KEY_INDEX] = NULL;
    for (enum key key = 0; key < KEY_COUNT; key++) {
        strings of_pip =
            text_words(arena, pip[key] ? text_trim(arena, pip[key]) : NULL, keys[key].is_list ? " \t\n" : "");
        /* The last two of uv's are everybody's, and pip reads them for itself. */
        strings of_uv = is_uv || key < KEY_CERTIFICATES ? uv_values(arena, variables, key) : (strings){0};
        values[key] = (is_uv && of_uv.count) || !of_pip.count ? of_uv : of_pip;
    }
}

static void take_options(struct arena *arena, strings options, bool is_uv, strings *values, strings *flags)
{
    for (size_t i = 0; i < options.count; i++) {
        enum key key = text_starts(options.items[i], "--") ? key_named(options.items[i] + 2) : KEY_COUNT;
        if (key == KEY_NO_INDEX) {
            values[key] = text_words(arena, "1", "");
        } else if (key != KEY_COUNT && i + 1 < options.count) {
            values[key].count = keys[key].is_list ? values[key].count : 0;
            strings_add(arena, &values[key], options.items[++i]);
        } else if (is_uv && text_is(options.items[i], "--use-feature")) {
            i++;
        } else if (is_uv && text_matches(options.items[i], "--no-binary --only-binary") && i + 1 < options.count) {
            /* Most releases of uv take one name at a time. */
            const char *flag = options.items[i];
            strings names = text_words(arena, options.items[++i], ",");
            EACH (name, names) {
                PUSH(arena, *flags, flag);
                PUSH(arena, *flags, *name);
            }
        } else if (!is_uv || !text_is(options.items[i], "--prefer-binary")) {
            PUSH(arena, *flags, options.items[i]);
        }
    }
}

struct index_settings index_settings_for(struct arena *arena, environment variables, bool is_uv, strings options,
                                         strings extra)
{
    struct index_settings settings = {0};
    strings values[KEY_COUNT], links = {0};
    read_settings(arena, variables, is_uv, values);
    if (!is_uv && !values[KEY_EXTRA_INDEX].count)
        values[KEY_EXTRA_INDEX] = uv_named_indexes(arena, variables);
    take_options(arena, options, is_uv, values, &settings.flags);
    EACH (index, extra)
        strings_add(arena, &values[KEY_EXTRA_INDEX], *index);
    /* pip passes over a missing folder, and uv would stop at it. */
    EACH (link, values[KEY_FIND_LINKS])
        if (text_has(*link, "://") || file_exists(*link))
            PUSH(arena, links, address_of_path(arena, *link));
    values[KEY_FIND_LINKS] = links;
    settings.has_no_index = values[KEY_NO_INDEX].count &&
                            text_matches(text_lower(arena, values[KEY_NO_INDEX].items[0]), "1 true yes on y t");

    for (enum key key = 0; key < KEY_COUNT; key++) {
        const char *name = is_uv ? keys[key].uv : keys[key].pip;
        if (!name || !values[key].count)
            continue;
        const char *value = strings_join(arena, values[key], is_uv && key == KEY_FIND_LINKS ? "," : " ");
        PUSH(arena, settings.variables, {name, value});
        if (is_uv && keys[key].uv_synonym)
            PUSH(arena, settings.variables, {keys[key].uv_synonym, NULL});
    }
    if (is_uv && settings.has_no_index)
        PUSH(arena, settings.flags, "--no-index");
    /* Or uv would take numpy and the like from PyTorch's index alone, which has few of their releases. */
    if (is_uv && values[KEY_EXTRA_INDEX].count && !environment_get(variables, "UV_INDEX_STRATEGY") &&
        (extra.count || !uv_values(arena, variables, KEY_EXTRA_INDEX).count))
        PUSH(arena, settings.variables, {"UV_INDEX_STRATEGY", "unsafe-best-match"});
    return settings;
}

struct index_settings index_settings_offline(struct arena *arena, bool is_uv, const char *folder)
{
    struct index_settings settings = {.has_no_index = true};
    PUSH(arena, settings.variables, {keys[KEY_FIND_LINKS].pip, NULL});
    PUSH(arena, settings.variables, {keys[KEY_FIND_LINKS].uv, NULL});
    PUSH(arena, settings.variables, {"PIP_CONFIG_FILE", "/dev/null"});
    settings.flags =
        text_words(arena, is_uv ? "--offline --no-config --no-index --find-links" : "--no-index --find-links", " ");
    PUSH(arena, settings.flags, address_of_path(arena, folder));
    return settings;
}
