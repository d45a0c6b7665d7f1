/* Joins an order's constraints to those in the manifest. */
#include "provision/install/constraints.h"

#include "base/map.h"
#include "base/path.h"
#include "compat/specifier.h"
#include "provision/install/address.h"

static bool refuses(struct arena *arena, const struct requirement *constraint, const struct requirement *wanted)
{
    if (wanted->url)
        return !text_is(constraint->url, address_without_credentials(arena, wanted->url));
    if (constraint->url)
        return *wanted->specifier;
    struct specifier held, asked;
    specifier_parse(arena, constraint->specifier, &held);
    specifier_parse(arena, wanted->specifier, &asked);
    return !specifiers_meet(&held, &asked) || (held.local && asked.local && !text_is(held.local, asked.local));
}

static bool recall(struct arena *arena, struct recipe *recipe, requirement_list *all, struct error *error)
{
    const struct order *order = recipe->order;
    struct map constrained = {0}, wanted = {0};
    EACH (constraint, order->requirements.constraints)
        map_set(arena, &constrained, text_or(constraint->name, constraint->text), constraint);
    EACH (requirement, order->requirements.wanted)
        map_set(arena, &wanted, text_or(requirement->name, requirement->text), requirement);
    EACH (line, order->earlier->requested_constraints) {
        struct requirement old;
        struct error why;
        if (!requirement_parse(arena, *line, &old, &why))
            return fail(error, "%s: %s", path_join(arena, order->base, MANIFEST_FILE), why.message);
        old.origin = MANIFEST_FILE; /* the solver reads a file's line otherwise than an argument */
        const char *name = text_or(old.name, old.text);
        const struct requirement *rival = map_get(&wanted, name);
        if (map_get(&constrained, name))
            continue;
        if (rival && refuses(arena, &old, rival))
            PUSH(arena, recipe->notes,
                 text_format(arena, "the earlier constraint %s is dropped, since you ask for %s", old.text,
                             address_without_credentials(arena, rival->text)));
        else
            PUSH(arena, *all, old);
    }
    /* The installer's error will call them the user's, though this command gave none. */
    if (all->count)
        PUSH(arena, recipe->notes,
             text_format(
                 arena, "earlier constraints still hold (%s%s): to lift one, ask for another version of its package",
                 all->items[0].text, all->count > 1 ? text_format(arena, " and %zu more", all->count - 1) : ""));
    return true;
}

bool constraints_gather(struct arena *arena, struct recipe *recipe, requirement_list *all, struct error *error)
{
    if (recipe->order->base && !recall(arena, recipe, all, error))
        return false;
    EACH (constraint, recipe->order->requirements.constraints)
        PUSH(arena, *all, *constraint);
    EACH (constraint, *all)
        PUSH(arena, recipe->manifest.requested_constraints, address_without_credentials(arena, constraint->text));
    return true;
}
