/* Makes, switches and deletes generations. Whoever changes an environment holds its lock; readers need none. */
#include "provision/store/store.h"

#include "provision/store/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#define LOCK "lock"
#define PREVIOUS "previous"
#define GENERATION "[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]"

/* What an installer keeps beside a generation while it works. */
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

/* Deletes the generations that neither link names. */
static void sweep(struct arena *arena, const struct place *place)
{
    const char *current = linked_generation(arena, place);
    const char *previous = file_link_target(arena, path_join(arena, place->generations, PREVIOUS));
    strings names = folder_list(arena, place->generations);
    struct error ignored;
    EACH (name, names)
        if (text_matches(*name, GENERATION " " LEFT_OVER) && !text_is(*name, current) && !text_is(*name, previous))
            tree_remove(path_join(arena, place->generations, *name), &ignored);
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

bool draft_begin(struct arena *arena, const struct place *place, struct draft *draft, struct error *error)
{
    *draft = (struct draft){.place = *place};
    if (!draft_check(arena, place, error) || (draft->lock = take_lock(arena, place, error)) < 0)
        return false;
    draft->place.current = linked_generation(arena, place) ? file_real_path(arena, place->link) : NULL;
    sweep(arena, place);
    do
        draft->folder = draft_folder(arena, place);
    while (file_exists(draft->folder));
    return true;
}

bool draft_commit(struct arena *arena, struct draft *draft, struct error *error)
{
    struct place *place = &draft->place;
    const char *before = linked_generation(arena, place);
    if (!draft_check(arena, place, error))
        return false;
    /* Or a power cut could leave the link on files that never reached the disk. */
    if (syncfs(draft->lock) != 0 && (errno == ENOSPC || errno == EDQUOT))
        return fail(error, "cannot write %s: %s", draft->folder, strerror(errno));
    if (!text_is(place->link, place->entry) && !(tree_make_folder(arena, path_folder(arena, place->entry), error) &&
                                                 tree_set_link(arena, place->entry, place->link, error)))
        return false;
    if (before && !tree_set_link(arena, path_join(arena, place->generations, PREVIOUS), before, error))
        return false;
    rmdir(place->link); /* an empty folder that was given as the prefix */
    if (!tree_set_link(arena, place->link, path_join(arena, path_name(place->generations), path_name(draft->folder)),
                       error))
        return false;
    place->current = draft->folder;
    return true;
}

void draft_end(struct arena *arena, struct draft *draft)
{
    sweep(arena, &draft->place);
    unlock(arena, &draft->place, draft->lock);
}

bool store_remove(struct arena *arena, const struct place *place, bool is_dry, strings *removed, struct error *error)
{
    bool locks = !is_dry && file_is_folder(place->generations);
    int lock = locks ? take_lock(arena, place, error) : -1;
    if (locks && lock < 0)
        return false;
    /* The links go first, so that nobody starts a job in a half-deleted environment. */
    strings paths = {0}, names = folder_list(arena, place->generations);
    if (linked_generation(arena, place))
        PUSH(arena, paths, place->link);
    if (!text_is(place->link, place->entry) && text_is(file_link_target(arena, place->entry), place->link))
        PUSH(arena, paths, place->entry);
    EACH (name, names)
        if (text_matches(*name, GENERATION " " LEFT_OVER " " PREVIOUS))
            PUSH(arena, paths, path_join(arena, place->generations, *name));
    bool is_done = true;
    EACH (path, paths) {
        is_done = is_done && (is_dry || tree_remove(*path, error));
        if (is_done)
            PUSH(arena, *removed, *path);
    }
    if (locks)
        unlock(arena, place, lock);
    return is_done;
}
