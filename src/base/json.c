/* JSON conversions. */
#include "base/json.h"

#include "base/file.h"
#include "base/limit.h"
#include "base/quote.h"

#define MOST_VALUES 5000000
#define MOST_CONTAINERS 1000000
#define DEEPEST 2048 /* Jansson's own */

json_t *json_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (!value) {
        struct arena scratch = {0};
        value = json_string(quote_utf8(&scratch, text));
        arena_free(&scratch);
    }
    return value;
}

json_t *json_texts(strings texts)
{
    json_t *array = json_array();
    EACH (text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

json_t *json_reading(int64_t value)
{
    return value < 0 ? json_null() : json_integer(value);
}

void json_merge(json_t *object, json_t *more)
{
    json_object_update(object, more);
    json_decref(more);
}

bool json_is_within_limits(const char *subject, const char *text, struct error *error)
{
    size_t values = 1, containers = 0;
    for (bool in_string = false; *text; text++) {
        in_string ^= *text == '"';
        text += in_string && *text == '\\' && text[1];
        containers += !in_string && (*text == '[' || *text == '{');
        values += !in_string && *text == ',';
    }
    return within_count(subject, containers, MOST_CONTAINERS, "lists and objects", error) &&
           within_count(subject, values, MOST_VALUES, "values", error);
}

json_t *json_parse(const char *subject, const char *text, size_t flags, struct error *error)
{
    json_error_t where;
    json_t *document = json_loads(text, JSON_ALLOW_NUL | flags, &where);
    if (!document && json_error_code(&where) == json_error_stack_overflow)
        fail(error, "%s has more than %d levels of nesting" THE_LIMIT, subject, DEEPEST);
    else if (!document)
        fail(error, "%s is not valid JSON: line %d: %s", subject, where.line, where.text);
    return document;
}

json_t *json_read_file(struct arena *arena, const char *path, struct error *error)
{
    const char *text = file_read_text(arena, path, error);
    return text && json_is_within_limits(path, text, error) ? json_parse(path, text, 0, error) : NULL;
}
