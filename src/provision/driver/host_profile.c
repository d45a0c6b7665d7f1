/* The "host" object of a machine profile. A key that is missing or null is unknown, or false. */
#include "provision/driver/host.h"

enum kind {
    TEXT,
    SWITCH,
    TEXTS
};

#define MEMBER(kind, name)                       \
    {                                            \
#name, kind, offsetof(struct host, name) \
    }
static const struct member {
    const char *key;
    enum kind kind;
    size_t offset;
} members[] = {
    MEMBER(TEXT, id),
    MEMBER(TEXT, like),
    MEMBER(TEXT, release),
    MEMBER(TEXT, codename),
    MEMBER(TEXT, kernel_package),
    MEMBER(TEXT, initramfs_tool),
    MEMBER(SWITCH, is_image),
    MEMBER(SWITCH, is_tegra),
    MEMBER(SWITCH, is_desktop),
    MEMBER(SWITCH, secure_boot),
    MEMBER(SWITCH, has_headers),
    MEMBER(SWITCH, fabric_manager_runs),
    MEMBER(TEXTS, engines),
    MEMBER(SWITCH, has_container_toolkit),
    MEMBER(SWITCH, has_nouveau),
    MEMBER(SWITCH, has_runfile),
    MEMBER(SWITCH, has_module),
    MEMBER(TEXT, module_version),
    MEMBER(TEXT, library_version),
    MEMBER(TEXTS, module_forbidden_by),
    MEMBER(TEXT, packages_trouble),
    MEMBER(TEXTS, repositories),
};

json_t *host_write(const struct host *host)
{
    json_t *object = json_object(), *cards = json_array(), *packages = json_object(), *archives = json_array();
    for (const struct member *member = members; member < members + COUNT(members); member++) {
        const void *value = (const char *)host + member->offset;
        json_object_set_new(object, member->key,
                            member->kind == TEXT     ? json_text(*(const char *const *)value)
                            : member->kind == SWITCH ? json_boolean(*(const bool *)value)
                                                     : json_texts(*(const strings *)value));
    }
    EACH (card, host->cards)
        json_array_append_new(cards,
                              json_pack("{so so so so sb}", "name", json_text(card->name), "owner",
                                        json_text(card->owner), "sm", json_reading(card->sm ? card->sm : UNKNOWN),
                                        "pci_id", json_reading(card->pci_id), "answers", card->answers));
    EACH (package, host->packages)
        json_object_set_new(packages, package->name, json_text(package->version));
    EACH (archive, host->archives)
        json_array_append_new(archives, json_pack("{so so}", "entry", json_text(archive->entry), "components",
                                                  json_texts(archive->components)));
    json_object_set_new(object, "nvswitches", json_integer(host->nvswitches));
    json_object_set_new(object, "cards", cards);
    json_object_set_new(object, "packages", packages);
    json_object_set_new(object, "archives", archives);
    return object;
}

/* Remembers the first key whose value has the wrong type. */
struct reader {
    struct arena *arena;
    const char *wrong;
};

static json_t *take(struct reader *reader, const json_t *object, const char *key, json_type type)
{
    json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value) || (type == JSON_TRUE && json_is_false(value)))
        return NULL;
    if (json_typeof(value) == type)
        return value;
    reader->wrong = text_or(reader->wrong, text_copy(reader->arena, key));
    return NULL;
}

static const char *take_text(struct reader *reader, const json_t *object, const char *key)
{
    return text_copy(reader->arena, json_string_value(take(reader, object, key, JSON_STRING)));
}

static int take_number(struct reader *reader, const json_t *object, const char *key, int otherwise)
{
    const json_t *value = take(reader, object, key, JSON_INTEGER);
    json_int_t number = json_integer_value(value);
    if (number >= 0 && number <= UINT16_MAX)
        return value ? (int)number : otherwise;
    reader->wrong = text_or(reader->wrong, key);
    return otherwise;
}

static strings take_texts(struct reader *reader, const json_t *object, const char *key)
{
    const json_t *list = take(reader, object, key, JSON_ARRAY);
    strings texts = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        if (text)
            PUSH(reader->arena, texts, text_copy(reader->arena, text));
        else
            reader->wrong = text_or(reader->wrong, key);
    }
    return texts;
}

static void read_lists(struct reader *reader, const json_t *object, struct host *host)
{
    struct arena *arena = reader->arena;
    const json_t *cards = take(reader, object, "cards", JSON_ARRAY);
    const json_t *archives = take(reader, object, "archives", JSON_ARRAY);
    json_t *packages = take(reader, object, "packages", JSON_OBJECT);
    host->cards.count = cards ? 0 : host->cards.count;
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        PUSH(arena, host->cards,
             {text_or(take_text(reader, card, "name"), gpu_unknown().name), take_text(reader, card, "owner"),
              take_number(reader, card, "sm", 0), take_number(reader, card, "pci_id", UNKNOWN),
              take(reader, card, "answers", JSON_TRUE) != NULL});
    }
    for (size_t i = 0; i < json_array_size(archives); i++) {
        const json_t *archive = json_array_get(archives, i);
        const char *entry = take_text(reader, archive, "entry");
        if (entry)
            PUSH(arena, host->archives, {entry, take_texts(reader, archive, "components")});
    }
    for (void *at = json_object_iter(packages); at; at = json_object_iter_next(packages, at)) {
        const char *name = text_copy(arena, json_object_iter_key(at));
        PUSH(arena, host->packages, {name, text_or(take_text(reader, packages, name), "")});
    }
}

bool host_read_profile(struct arena *arena, const char *path, struct host *host, struct error *error)
{
    json_t *profile = json_read_file(arena, path, error);
    if (!profile)
        return false;
    struct reader reader = {.arena = arena};
    const json_t *object = take(&reader, profile, "host", JSON_OBJECT);
    for (const struct member *member = members; object && member < members + COUNT(members); member++) {
        void *value = (char *)host + member->offset;
        if (member->kind == TEXT)
            *(const char **)value = take_text(&reader, object, member->key);
        else if (member->kind == SWITCH)
            *(bool *)value = take(&reader, object, member->key, JSON_TRUE);
        else
            *(strings *)value = take_texts(&reader, object, member->key);
    }
    host->inspected = object;
    host->nvswitches = take_number(&reader, object, "nvswitches", 0);
    read_lists(&reader, object, host);
    json_decref(profile);
    return !reader.wrong ||
           fail(error,
                "%s is not a machine profile: its \"%s\" has the wrong kind of value; make one on that "
                "machine with: berth machine > profile.json",
                path, reader.wrong);
}
