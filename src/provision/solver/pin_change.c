/* What to ask for in place of pins that cannot be met. */
#include "provision/solver/problem.h"

static bool both_allow_a_build(const struct slot *slot, const struct pin *one, const struct pin *other)
{
    EACH (build, slot->builds)
        if (pin_allows(one, build) && pin_allows(other, build))
            return true;
    return false;
}

/* Whether another pin, which could be met alone, excludes all that this one allows. */
static bool has_rival(const struct slot *slot, const struct pin *pin)
{
    EACH (other, slot->pins)
        if ((pin->pythons & other->pythons) && both_allow_a_build(slot, other, other) &&
            !both_allow_a_build(slot, pin, other))
            return true;
    return false;
}

/* Of pins that clash, the first that does alone stays. */
static bool keep_one_pin(struct problem *trial, struct slot *slot, struct choice *choice)
{
    const struct slot whole = *slot;
    struct choice kept;
    slot->is_unpinned = false;
    slot->pins.count = 1;
    EACH (pin, whole.pins) {
        slot->pins.items = pin;
        if (has_rival(&whole, pin) && search(trial, &kept)) {
            *choice = kept;
            return true;
        }
    }
    *slot = whole;
    return false;
}

/* A pin moves down to the nearest version that does, or else up to the nearest. */
void come_near_pin(struct problem *trial, size_t place, struct choice *choice)
{
    struct slot *slot = &trial->slots[place];
    struct package_version pinned = {0};
    EACH (pin, slot->pins)
        pinned = pinned.release.count ? pinned : pin->specifier.span.high;
    if (!choice->chosen[place].build || keep_one_pin(trial, slot, choice) || !pinned.release.count)
        return;
    build_list all = slot->builds, reversed = {0}, earlier = {0};
    for (size_t i = all.count; i--;)
        if (package_version_compare(all.items[i].version, pinned) > 0)
            PUSH(trial->arena, reversed, all.items[i]);
    EACH (build, all)
        if (package_version_compare(build->version, pinned) <= 0)
            PUSH(trial->arena, earlier, *build);
    const build_list tries[] = {earlier, reversed};
    struct choice nearer;
    for (size_t i = 0; i < COUNT(tries); i++) {
        slot->builds = tries[i];
        if (search(trial, &nearer)) {
            *choice = nearer;
            return;
        }
    }
    slot->builds = all;
}

struct change pin_change(const struct problem *problem, const struct choice *choice, size_t place)
{
    struct arena *arena = problem->arena;
    const struct slot *slot = &problem->slots[place];
    const struct build *build = choice->chosen[place].build;
    const char *old = slot->pins.items[0].text;
    if (!build)
        return (struct change){"drop", slot->package, NULL, text_format(arena, "leave out %s", old)};
    bool names_variant = slot->installed && place == SLOT_OF_TORCH && build->origin != FROM_CONDA &&
                         span_has(slot->pins.items[slot->pins.count - 1].specifier.span, build->version);
    const char *value = text_format(arena, "%s==%s%s%s", slot->package, build->version_text, names_variant ? "+" : "",
                                    names_variant ? build->variant : "");
    strings unmet = {0};
    const char *kept = NULL;
    EACH (pin, slot->pins) {
        if (!pin->is_installed && !pin_allows(pin, build) && (pin->pythons & problem->pythons))
            strings_add(arena, &unmet, pin->text);
        else if (!kept && pin_allows(pin, build) && has_rival(slot, pin))
            kept = pin->text;
    }
    old = unmet.count ? strings_join(arena, unmet, " and ") : old;
    const char *text = kept && unmet.count
                           ? text_format(arena, "leave out %s, which cannot hold together with %s", old, kept)
                           : text_format(arena, "ask for %s instead of %s", value, old);
    if (build_needs_jit(build, &problem->request.target))
        text = text_format(arena, "%s; %s runs here through its PTX", text, build->version_text);
    return (struct change){"pin", slot->package, value, text};
}
