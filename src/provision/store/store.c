/* Names and places of environments. */
#include "provision/store/store.h"

#include "base/file.h"
#include "base/quote.h"

#include <ctype.h>

#define LONGEST_NAME 200

static bool check_name(const char *name, struct error *error)
{
    if (!*name || strlen(name) > LONGEST_NAME)
        return fail(error, "an environment's name must have 1 to %d bytes", LONGEST_NAME);
    if (strchr(name, '/'))
        return fail(error, "the name '%s' has a slash; to choose the folder, give a name and --prefix DIR", name);
    if (*name == '.' || *name == '-')
        return fail(error, "the name '%s' may not start with '%c'", name, *name);
    if (strchr(name, ':'))
        return fail(error, "the name '%s' has a colon, which PATH cannot hold", name);
    if (!text_is_printable(name))
        return fail(error, "the name '%s' has a control code, or is not UTF-8", name);
    return true;
}

const char *store_plain_name(struct arena *arena, const char *name)
{
    char *plain = text_copy(arena, name);
    for (char *letter = plain; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && !strchr("._-", *letter))
            *letter = '_';
    return text_is(plain, name) ? name : text_format(arena, "%s+%08x", plain, (unsigned)text_hash(name, 0));
}

bool store_place(struct arena *arena, environment variables, const char *name, const char *prefix, struct place *place,
                 struct error *error)
{
    const char *store = store_folder(arena, variables);
    if (!check_name(name, error))
        return false;
    if (!store)
        return fail(error, "there is no folder for environments: set HOME or XDG_DATA_HOME");
    if (prefix && !*prefix)
        return fail(error, "--prefix needs a folder");
    *place = (struct place){.name = name, .entry = path_join(arena, store, name)};
    const char *recorded = file_link_target(arena, place->entry);
    place->link = prefix                       ? path_tidy(arena, path_absolute(arena, prefix))
                  : text_starts(recorded, "/") ? recorded
                                               : place->entry;
    const char *own = text_format(arena, ".%s.berth/", store_plain_name(arena, path_name(place->link)));
    place->generations = path_tidy(arena, path_join(arena, path_folder(arena, place->link), own));
    if (text_starts(file_link_target(arena, place->link), own))
        place->current = file_real_path(arena, place->link);
    return true;
}

place_list store_places(struct arena *arena, environment variables)
{
    place_list places = {0};
    const char *store = store_folder(arena, variables);
    strings names = store ? folder_list(arena, store) : (strings){0};
    EACH (name, names) {
        struct place place = {0};
        struct error error;
        if (store_place(arena, variables, *name, NULL, &place, &error) && file_link_target(arena, place.entry))
            PUSH(arena, places, place);
    }
    return places;
}

bool store_find(struct arena *arena, environment variables, const char *name, struct place *place, struct error *error)
{
    if (!store_place(arena, variables, name, NULL, place, error))
        return false;
    if (place->current)
        return true;
    if (file_link_target(arena, place->entry))
        return fail(error, "the environment '%s' was at %s, and is no longer there", name, place->link);
    strings names = {0};
    place_list places = store_places(arena, variables);
    EACH (other, places)
        PUSH(arena, names, other->name);
    return fail(error, "there is no environment '%s'%s", name,
                text_guess(arena, names, name,
                           names.count ? "; `berth env list` shows them" : "; `berth env create` makes one"));
}
