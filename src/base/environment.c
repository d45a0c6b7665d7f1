/* Variables as a value. */
#include "base/environment.h"

#include "base/journal.h"
#include "base/path.h"

#include <unistd.h>

static const char *value_in(const char *entry, const char *name)
{
    if (*name && *entry != *name)
        return NULL;
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

environment environment_own(struct arena *arena)
{
    environment own = {0};
    for (char **entry = environ; entry && *entry; entry++)
        PUSH(arena, own, text_copy(arena, *entry));
    return own;
}

const char *environment_get(environment from, const char *name)
{
    journal_note(QUESTION_VARIABLE, name);
    EACH (entry, from)
        if (value_in(*entry, name))
            return value_in(*entry, name);
    return NULL;
}

environment environment_copy(struct arena *arena, environment from)
{
    environment copy = {arena_alloc(arena, from.count + 1, sizeof(*from.items)), 0, from.count + 1};
    strings_append(arena, &copy, from);
    return copy;
}

void environment_set(struct arena *arena, environment *own, const char *name, const char *value)
{
    size_t kept = 0;
    EACH (entry, *own)
        if (!value_in(*entry, name))
            own->items[kept++] = *entry;
    own->count = kept;
    if (value)
        PUSH(arena, *own, text_format(arena, "%s=%s", name, value));
}

environment environment_with(struct arena *arena, environment from, const char *name, const char *value)
{
    environment changed = environment_copy(arena, from);
    environment_set(arena, &changed, name, value);
    return changed;
}

environment environment_with_all(struct arena *arena, environment from, variable_list changes)
{
    from = changes.count ? environment_copy(arena, from) : from;
    EACH (change, changes)
        environment_set(arena, &from, change->name, change->value);
    return from;
}

environment environment_with_first(struct arena *arena, environment from, const char *name, const char *entry)
{
    const char *old = environment_get(from, name);
    if (!old && text_is(name, "PATH"))
        old = "/bin:/usr/bin"; /* what an unset PATH means */
    return environment_with(arena, from, name, old && *old ? text_format(arena, "%s:%s", entry, old) : entry);
}

variable_list environment_changes(struct arena *arena, environment from, environment to)
{
    variable_list changes = {0};
    struct map before = {0};
    EACH (entry, from)
        map_set(arena, &before, *entry, *entry);
    EACH (entry, to) {
        const char *name = text_slice(arena, *entry, strcspn(*entry, "="));
        if (value_in(*entry, name) && !map_get(&before, *entry))
            PUSH(arena, changes, {name, value_in(*entry, name)});
    }
    EACH (entry, from) {
        const char *name = text_slice(arena, *entry, strcspn(*entry, "="));
        if (value_in(*entry, name) && !environment_get(to, name))
            PUSH(arena, changes, {name, NULL});
    }
    return changes;
}

const char *environment_folder(struct arena *arena, environment from, const char *variable, const char *under_home)
{
    const char *named = environment_get(from, variable), *home = environment_get(from, "HOME");
    if (text_starts(named, "/"))
        return named;
    return text_starts(home, "/") ? path_join(arena, home, under_home) : NULL;
}
