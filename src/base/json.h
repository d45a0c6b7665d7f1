/* JSON through Jansson, with the conversions that every document needs. */
#ifndef BERTH_BASE_JSON_H
#define BERTH_BASE_JSON_H

#include "base/text.h"

#include <jansson.h>

/* null for NULL. Any bytes will do: what is not UTF-8 is replaced. */
json_t *json_text(const char *text);
json_t *json_texts(strings texts);
/* null for a negative reading, which is an unknown one. */
json_t *json_reading(int64_t value);
/* Moves the members of `more` into `object`, and frees it. */
void json_merge(json_t *object, json_t *more);
/* Whether the text has few enough values to be parsed: each takes a hundred times the memory of its text. */
bool json_is_within_limits(const char *subject, const char *text, struct error *error);
/* `flags` are Jansson's. The caller owns the result; NULL on failure. */
json_t *json_parse(const char *subject, const char *text, size_t flags, struct error *error);
/* Reads a file that a person may have saved. The caller owns the result; NULL on failure. */
json_t *json_read_file(struct arena *arena, const char *path, struct error *error);

#endif
