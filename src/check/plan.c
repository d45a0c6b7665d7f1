/* Turns repairs into variables and links. */
#include "check/plan.h"

#include "base/file.h"
#include "check/private_folder.h"

#include <errno.h>
#include <unistd.h>

#define NO_FOLDER "there is no writable folder for the repair's links; set TMPDIR to one"

bool plan_with(struct arena *arena, const struct plan *plan, const struct repair *repair, struct plan *larger)
{
    struct plan made = *plan;
    made.repairs.capacity = 0; /* so that growing copies it */
    PUSH(arena, made.repairs, repair);
    made.links = (links){0};
    EACH (link, plan->links)
        PUSH(arena, made.links, *link);
    EACH (link, repair->links) {
        struct link *same = NULL;
        EACH (known, made.links)
            same = text_is(known->name, link->name) ? known : same;
        const char *target = path_absolute(arena, link->target);
        if (!same)
            PUSH(arena, made.links, {link->name, target});
        else if (repair->overrides)
            same->target = target;
        else if (!file_is_same(same->target, target))
            return false;
    }
    *larger = made;
    return true;
}

static const char *without_entry(struct arena *arena, const char *name, const char *list, const char *entry)
{
    strings kept = {0}, entries = text_split(arena, list, text_is(name, "LD_PRELOAD") ? ": " : ":;");
    EACH (other, entries)
        if (!text_is(path_tidy(arena, *other), path_tidy(arena, entry)))
            PUSH(arena, kept, *other);
    return text_or(strings_join(arena, kept, ":"), NULL);
}

static environment apply_edit(struct arena *arena, environment to, const struct edit *edit, const char *folder)
{
    const char *value = edit->value ? text_replace(arena, edit->value, LINK_FOLDER, folder) : NULL;
    const char *old = environment_get(to, edit->name);
    switch (edit->kind) {
    case EDIT_SET:
        break;
    case EDIT_FIRST:
        return strings_have(text_words(arena, old, ":"), value) ? to
                                                                : environment_with_first(arena, to, edit->name, value);
    case EDIT_DROP:
        value = without_entry(arena, edit->name, old, value);
        break;
    case EDIT_APPEND:
        value = text_has(old, value) ? old : text_trim(arena, text_format(arena, "%s %s", text_or(old, ""), value));
        break;
    }
    return environment_with(arena, to, edit->name, value);
}

environment plan_environment(struct arena *arena, const struct plan *plan, const char *folder, environment from)
{
    bool has_libraries = false, has_programs = false;
    EACH (link, plan->links) {
        has_libraries |= !strchr(link->name, '/');
        has_programs |= text_starts(link->name, "bin/");
    }
    EACH (repair, plan->repairs) {
        EACH (edit, (*repair)->edits)
            from = apply_edit(arena, from, edit, folder);
        if ((*repair)->preloaded)
            from = apply_edit(arena, from,
                              &(struct edit){EDIT_FIRST, "LD_PRELOAD", path_join(arena, folder, (*repair)->preload)},
                              folder);
    }
    if (has_libraries)
        from = environment_with_first(arena, from, "LD_LIBRARY_PATH", folder);
    return has_programs ? environment_with_first(arena, from, "PATH", path_join(arena, folder, "bin")) : from;
}

strings plan_folders(struct arena *arena, const struct plan *plan, environment variables)
{
    uint64_t hash = 0;
    EACH (link, plan->links)
        hash += text_hash(link->target, text_hash(link->name, 0));
    strings folders = {0}, roots = private_folders(arena, variables);
    EACH (root, roots)
        PUSH(arena, folders, text_format(arena, "%s/links/%016llx", *root, (unsigned long long)hash));
    return folders;
}

/* Each link appears whole or not at all, so a run that is killed, or one beside this, does no harm. */
static bool make_link(struct arena *arena, const char *root, const char *path, const char *target)
{
    if (text_is(file_link_target(arena, path), target))
        return true;
    if (!private_folder_make(arena, root, path_folder(arena, path)))
        return false;
    if (symlink(target, path) == 0)
        return true;
    /* The folder's name is a hash of its links, so anything else that stands there is damage. */
    if (errno == EEXIST && !text_is(file_link_target(arena, path), target) && unlink(path) == 0 &&
        symlink(target, path) == 0)
        return true;
    int cause = errno;
    bool is_made = text_is(file_link_target(arena, path), target);
    errno = cause;
    return is_made;
}

const char *plan_foresee_folder(struct arena *arena, const struct plan *plan, environment variables,
                                struct error *error)
{
    strings folders = plan_folders(arena, plan, variables);
    EACH (folder, folders)
        if (!plan->links.count || private_folder_can_be_made(arena, path_folder(arena, path_folder(arena, *folder))))
            return *folder;
    fail(error, NO_FOLDER);
    return NULL;
}

const char *plan_make_folder(struct arena *arena, const struct plan *plan, environment variables, struct error *error)
{
    if (!plan->links.count)
        return "";
    strings folders = plan_folders(arena, plan, variables), failures = {0};
    EACH (folder, folders) {
        const char *root = path_folder(arena, path_folder(arena, *folder));
        bool made = private_folder_make(arena, root, "links");
        EACH (link, plan->links)
            made = made && make_link(arena, root, path_join(arena, *folder, link->name), link->target);
        if (made)
            return *folder;
        PUSH(arena, failures, text_format(arena, "%s (%s)", root, strerror(errno)));
    }
    fail(error, NO_FOLDER ". Tried %s", strings_join(arena, failures, ", "));
    return NULL;
}
