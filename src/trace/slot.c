/* Takes a slot, and writes its record and events. */
#include "trace/slot.h"

#include "trace/tally.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    char folder[PATH_MAX - 32];
    int number;
    void *hold;
    uint64_t most_events, event_count, events_left_out;
} slot;

static const char *path_of(char path[PATH_MAX], const char *kind, int number)
{
    snprintf(path, PATH_MAX, "%s/%s-%d", slot.folder, kind, number);
    return path;
}

static int open_own(const char *kind, int flags)
{
    char path[PATH_MAX];
    int file = open(path_of(path, kind, slot.number), flags | O_CLOEXEC, 0600);
    /* The job's umask must not keep the command from reading it. */
    if (file >= 0 && (flags & O_CREAT))
        fchmod(file, 0600);
    return file;
}

static void mark_loss(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/" TRACE_INTACT_FILE, slot.folder);
    unlink(path);
}

/* A mapping keeps the lock after its descriptor is closed, until the process ends or executes another program. */
static bool lock_free_slot(void)
{
    for (slot.number = 0; slot.number < TRACE_MOST_SLOTS; slot.number++) {
        int file = open_own("lock", O_RDWR | O_CREAT);
        if (file < 0)
            return false;
        bool locked = flock(file, LOCK_EX | LOCK_NB) == 0, is_taken = !locked && errno == EWOULDBLOCK;
        slot.hold = locked ? mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0) : MAP_FAILED;
        close(file);
        if (slot.hold != MAP_FAILED)
            madvise(slot.hold, 1, MADV_DONTFORK);
        if (!is_taken)
            return slot.hold != MAP_FAILED;
    }
    return false;
}

bool slot_take(const char *folder, uint64_t most_events)
{
    if ((size_t)snprintf(slot.folder, sizeof(slot.folder), "%s", folder) >= sizeof(slot.folder))
        return false;
    if (!lock_free_slot()) {
        mark_loss();
        return false;
    }
    struct stat status = {0};
    int file = open_own("record", O_RDONLY);
    void *bytes = file >= 0 && fstat(file, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    struct trace_record earlier;
    bool has_earlier = bytes != MAP_FAILED && trace_record_parse(bytes, (size_t)status.st_size, &earlier);
    tally_begin(has_earlier ? &earlier : NULL, most_events);
    slot.most_events = most_events;
    slot.event_count = has_earlier ? earlier.header->event_count : 0;
    slot.events_left_out = has_earlier ? earlier.header->events_left_out : 0;
    if (bytes != MAP_FAILED)
        munmap(bytes, (size_t)status.st_size);
    if (file >= 0)
        close(file);
    if (file >= 0 && !has_earlier)
        mark_loss();
    return true;
}

bool slot_exists(void)
{
    return access(slot.folder, F_OK) == 0 || errno != ENOENT;
}

static bool write_own(const char *kind, int flags, const void *bytes, size_t size, uint64_t offset)
{
    /* A write past this limit would kill the job. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur)
        return false;
    int file = open_own(kind, O_WRONLY | O_CREAT | flags);
    if (file < 0)
        return false;
    bool written = pwrite(file, bytes, size, (off_t)offset) == (ssize_t)size;
    /* Half of the events must not take the room that the record needs. */
    if (!written && ftruncate(file, (off_t)offset) != 0)
        mark_loss();
    return close(file) == 0 && written;
}

static uint64_t room_for_events(void)
{
    char path[PATH_MAX];
    uint64_t kept = 0;
    struct stat status;
    for (int number = 0; access(path_of(path, "lock", number), F_OK) == 0; number++)
        if (stat(path_of(path, "events", number), &status) == 0)
            kept += (uint64_t)status.st_size / sizeof(struct trace_event);
    return kept < slot.most_events ? slot.most_events - kept : 0;
}

static void write_events(const struct snapshot *snapshot)
{
    uint64_t room = snapshot->event_count ? room_for_events() : 0;
    size_t count = snapshot->event_count < room ? snapshot->event_count : room, size = sizeof(*snapshot->events);
    if (count && !write_own("events", 0, snapshot->events, count * size, slot.event_count * size))
        count = 0;
    slot.event_count += count;
    slot.events_left_out += snapshot->record->events_left_out + snapshot->event_count - count;
}

void slot_write(void)
{
    struct snapshot snapshot;
    if (!tally_snapshot(&snapshot)) {
        mark_loss();
        return;
    }
    write_events(&snapshot);
    snapshot.record->slot = (uint32_t)slot.number;
    snapshot.record->event_count = slot.event_count;
    snapshot.record->events_left_out = slot.events_left_out;
    char draft[PATH_MAX], record[PATH_MAX];
    path_of(draft, "draft", slot.number);
    if (!write_own("draft", O_TRUNC, snapshot.record, snapshot.size, 0) ||
        rename(draft, path_of(record, "record", slot.number)) != 0) {
        unlink(draft);
        mark_loss();
    }
    free(snapshot.record);
    free(snapshot.events);
}

void slot_give_back(void)
{
    munmap(slot.hold, 1);
}
