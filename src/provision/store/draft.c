/* Makes, switches and deletes generations. Whoever changes an environment holds its lock; readers need none. */
#include "provision/store/store.h"

#include "provision/store/generation.h"
#include "provision/store/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define LOCK "lock"
#define PREVIOUS "previous"

/* What lies beside a generation while it is made. */
#define LEFT_OVER GENERATION ".*"

/* The generation that the place's link names, or NULL. */
static const char *linked_generation(struct arena *arena, const struct place *place)
{
    const char *target = file_link_target(arena, place->link);
    const char *name = target ? path_inside(target, path_name(place->generations)) : NULL;
    return text_matches(name, GENERATION) ? name : NULL;
}

bool draft_check(struct arena *arena, const struct place *place, struct error *error)
{
    struct stat status;
    if (strchr(place->link, ':'))
        return fail(error, "%s has a colon, which PATH cannot hold; choose another folder with --prefix", place->link);
    bool is_empty_folder = lstat(place->link, &status) == 0 && S_ISDIR(status.st_mode) &&
                           access(place->link, R_OK) == 0 && !folder_list(arena, place->link).count;
    if (lstat(place->link, &status) == 0 && !is_empty_folder && !linked_generation(arena, place))
        return fail(error, "%s exists, and berth did not make it; choose another name or --prefix", place->link);
    if (text_is(place->link, place->entry) || lstat(place->entry, &status) != 0)
        return true;
    if (!S_ISLNK(status.st_mode))
        return fail(error, "%s exists, and berth did not make it; choose another name", place->entry);
    if (file_exists(place->entry) && !file_is_same(place->entry, place->link))
        return fail(error, "the name '%s' belongs to an environment elsewhere; remove that, or choose another name",
                    place->name);
    return true;
}

/* Returns the descriptor, or -1. A lock that fcntl takes holds across NFS too, and ends with the process. */
static int take_lock(struct arena *arena, const struct place *place, struct error *error)
{
    const char *path = path_join(arena, place->generations, LOCK);
    for (;;) {
        if (!tree_make_folder(arena, place->generations, error))
            return -1;
        int lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (lock < 0) {
            fail(error, "cannot write %s: %s", path, strerror(errno));
            return -1;
        }
        /* Any other failure is that of a file system with no locks, as Lustre can be. */
        if (fcntl(lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 && (errno == EAGAIN || errno == EACCES)) {
            close(lock);
            fail(error, "another berth is changing the environment '%s'; try again when it has finished", place->name);
            return -1;
        }
        struct stat held, named;
        if (fstat(lock, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino)
            return lock;
        close(lock); /* its last holder deleted it */
    }
}

/* `first`, which may be NULL, leads: where two have a file of one name, its file keeps that name. */
static strings generations_of(struct arena *arena, const struct place *place, const char *first)
{
    strings folders = {0}, names = folder_list(arena, place->generations);
    if (first)
        PUSH(arena, folders, path_join(arena, place->generations, first));
    EACH (name, names)
        if (text_matches(*name, GENERATION))
            strings_add(arena, &folders, path_join(arena, place->generations, *name));
    return folders;
}

static bool remove_entry(struct arena *arena, const char *path, struct error *error)
{
    return text_matches(path_name(path), GENERATION) ? generation_remove(arena, path, error) : tree_remove(path, error);
}

/* Deletes the generations that neither link names. */
static void sweep(struct arena *arena, const struct place *place)
{
    const char *current = linked_generation(arena, place);
    const char *previous = file_link_target(arena, path_join(arena, place->generations, PREVIOUS));
    strings names = folder_list(arena, place->generations);
    struct error ignored;
    EACH (name, names) {
        if (!text_matches(*name, GENERATION " " LEFT_OVER) || text_is(*name, current) || text_is(*name, previous))
            continue;
        /* A killed installer's children may still fill a draft. Without its mark, that would pass for the user's. */
        const char *path = path_join(arena, place->generations, *name);
        if (!text_ends(path, GENERATION_DRAFT_MARK) ||
            !file_exists(text_slice(arena, path, strlen(path) - strlen(GENERATION_DRAFT_MARK))))
            remove_entry(arena, path, &ignored);
    }
}

static void unlock(struct arena *arena, const struct place *place, int lock)
{
    bool is_unused = !linked_generation(arena, place);
    if (is_unused)
        unlink(path_join(arena, place->generations, LOCK));
    close(lock);
    if (is_unused)
        rmdir(place->generations);
}

const char *draft_folder(struct arena *arena, const struct place *place)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t hash = text_hash(text_format(arena, "%ld %ld", (long)now.tv_nsec, (long)now.tv_sec), (uint64_t)getpid());
    return text_format(arena, "%s/%08x", text_or(file_real_path(arena, place->generations), place->generations),
                       (unsigned)(hash ^ hash >> 32));
}

/* The name's link is made last, and that it cannot be must be known before gigabytes are fetched. */
static bool can_be_named(struct arena *arena, const struct place *place, struct error *error)
{
    const char *store = path_folder(arena, place->entry);
    if (!text_is(place->link, place->entry) && text_is(file_link_target(arena, place->entry), place->link))
        return true;
    if (tree_make_folder(arena, store, error) &&
        (access(store, W_OK) == 0 || fail(error, "cannot write in %s: %s", store, strerror(errno))))
        return true;
    return fail(error, "%s. To keep environments elsewhere, set XDG_DATA_HOME", text_copy(arena, error->message));
}

bool draft_begin(struct arena *arena, const struct place *place, struct draft *draft, struct error *error)
{
    *draft = (struct draft){.place = *place};
    if (!draft_check(arena, place, error) || !can_be_named(arena, place, error) ||
        (draft->lock = take_lock(arena, place, error)) < 0)
        return false;
    draft->place.current = linked_generation(arena, place) ? file_real_path(arena, place->link) : NULL;
    sweep(arena, place);
    do
        draft->folder = draft_folder(arena, place);
    while (file_exists(draft->folder));
    if (tree_make_folder(arena, text_format(arena, "%s" GENERATION_DRAFT_MARK, draft->folder), error))
        return true;
    unlock(arena, place, draft->lock);
    return false;
}

/* Both new links are made before either is put in place, so that a full disk changes neither. */
static bool switch_links(struct arena *arena, const struct draft *draft, const char *before, struct error *error)
{
    const struct place *place = &draft->place;
    const char *next = text_format(arena, "%s.next", draft->folder),
               *previous = text_format(arena, "%s." PREVIOUS, draft->folder);
    const char *target = path_join(arena, path_name(place->generations), path_name(draft->folder));
    if (!tree_set_link(arena, next, target, error) || (before && !tree_set_link(arena, previous, before, error)))
        return false;
    rmdir(place->link); /* an empty folder that was given as the prefix */
    if ((!before || rename(previous, path_join(arena, place->generations, PREVIOUS)) == 0) &&
        rename(next, place->link) == 0)
        return true;
    /* The user has moved the generations to another disk, and left a link to them. */
    return errno == EXDEV ? tree_set_link(arena, place->link, target, error)
                          : fail(error, "cannot write %s: %s", place->link, strerror(errno));
}

bool draft_commit(struct arena *arena, struct draft *draft, struct error *error)
{
    struct place *place = &draft->place;
    const char *before = linked_generation(arena, place);
    if (!draft_check(arena, place, error) ||
        !tree_remove(text_format(arena, "%s" GENERATION_DRAFT_MARK, draft->folder), error))
        return false;
    /* Or a power cut could leave the link on files that never reached the disk. */
    if (syncfs(draft->lock) != 0 && (errno == ENOSPC || errno == EDQUOT))
        return fail(error, "cannot write %s: %s", draft->folder, strerror(errno));
    if (!text_is(place->link, place->entry) && !tree_set_link(arena, place->entry, place->link, error))
        return false;
    if (!switch_links(arena, draft, before, error))
        return false;
    place->current = draft->folder;
    /* Only now, so that a draft never holds anything of the user's. What a kill leaves behind comes next time. */
    strings folders = generations_of(arena, place, before);
    EACH (folder, folders)
        if (!text_is(path_name(*folder), path_name(draft->folder)))
            generation_hand_over(arena, *folder, draft->folder, true, &draft->kept);
    EACH (path, draft->kept)
        if (path_inside(*path, draft->folder))
            *path = path_join(arena, place->link, path_name(*path));
    return true;
}

void draft_end(struct arena *arena, struct draft *draft)
{
    sweep(arena, &draft->place);
    unlock(arena, &draft->place, draft->lock);
}

static const char *folder_aside(struct arena *arena, const struct place *place, bool is_dry)
{
    struct stat status;
    const char *aside = text_format(arena, "%s.kept", place->link);
    /* An empty one is what a killed removal left. */
    for (int number = 2; lstat(aside, &status) == 0 && (is_dry || rmdir(aside) != 0); number++)
        aside = text_format(arena, "%s.kept-%d", place->link, number);
    return aside;
}

/* Removing an environment is a way out of a full disk. So where there is no room, berth's own files go first. */
static bool move_aside(struct arena *arena, const struct place *place, const char *folder, const char *aside,
                       strings *kept, struct error *error)
{
    for (bool has_made_room = false;; has_made_room = true) {
        strings moved = {0};
        bool is_moved =
            (mkdir(aside, 0777) == 0 || errno == EEXIST) && generation_hand_over(arena, folder, aside, false, &moved);
        int cause = errno;
        bool tries_again = !is_moved && !has_made_room && (cause == ENOSPC || cause == EDQUOT);
        EACH (path, moved)
            if (!tries_again || path_inside(*path, aside))
                PUSH(arena, *kept, *path);
        if (!tries_again)
            return is_moved ||
                   fail(error, "cannot move your own files from %s to %s: %s", folder, aside, strerror(cause));
        if ((linked_generation(arena, place) && !tree_remove(place->link, error)) ||
            !generation_remove(arena, folder, error))
            return false;
    }
}

static bool set_aside(struct arena *arena, const struct place *place, bool is_dry, strings *kept, struct error *error)
{
    const char *aside = folder_aside(arena, place, is_dry);
    strings folders = generations_of(arena, place, linked_generation(arena, place));
    bool is_done = true;
    EACH (folder, folders) {
        strings names = generation_users_entries(arena, *folder);
        if (is_dry) {
            EACH (name, names)
                strings_add(arena, kept, path_join(arena, aside, *name));
        } else if (names.count) {
            is_done = is_done && move_aside(arena, place, *folder, aside, kept, error);
        }
    }
    if (!is_dry)
        rmdir(aside); /* if nothing could be moved */
    return is_done;
}

bool store_remove(struct arena *arena, const struct place *place, bool is_dry, struct removal *removal,
                  struct error *error)
{
    bool locks = !is_dry && file_is_folder(place->generations);
    int lock = locks ? take_lock(arena, place, error) : -1;
    if (locks && lock < 0)
        return false;
    /* The link goes first, so that nobody starts a job in a half-deleted environment. */
    strings paths = {0}, names = folder_list(arena, place->generations);
    if (linked_generation(arena, place))
        PUSH(arena, paths, place->link);
    EACH (name, names)
        if (text_matches(*name, GENERATION " " LEFT_OVER " " PREVIOUS))
            PUSH(arena, paths, path_join(arena, place->generations, *name));
    bool is_done = set_aside(arena, place, is_dry, &removal->kept, error);
    EACH (path, paths) {
        is_done = is_done && (is_dry || remove_entry(arena, *path, error));
        if (is_done && (is_dry || !file_exists(*path)))
            PUSH(arena, removal->removed, *path);
    }
    if (locks)
        unlock(arena, place, lock);
    /* The name goes last, since only it leads a second try to what a killed one left at the prefix. */
    if (is_done && !text_is(place->link, place->entry) && text_is(file_link_target(arena, place->entry), place->link)) {
        is_done = is_dry || tree_remove(place->entry, error);
        if (is_done)
            PUSH(arena, removal->removed, place->entry);
    }
    return is_done;
}
