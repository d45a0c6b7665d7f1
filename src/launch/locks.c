/* Only write locks count. A read lock is a waiter's, for the instant in which its bell rings.
 *
 * The kernel keeps a file's locks in one list, so each call here takes time in proportion to their number. */
#include "launch/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

/* Out of the way of the descriptors that shells and programs number by hand. */
#define LOWEST_DESCRIPTOR 100

const char *table_path(const struct machine *machine)
{
    return text_or(machine->control_node.path, "/dev/nvidiactl");
}

int table_open(const char *path, struct error *error)
{
    int opened = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
    if (opened < 0) {
        fail(error, "cannot open %s: %s", path, strerror(errno));
        return -1;
    }
    int table = fcntl(opened, F_DUPFD, LOWEST_DESCRIPTOR);
    table = table >= 0 ? table : fcntl(opened, F_DUPFD, STDERR_FILENO + 1);
    close(opened);
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = LEASES, .l_len = 1};
    if (fcntl(table, F_OFD_GETLK, &whole) == 0)
        return table;
    fail(error, "%s takes no locks here (%s); they need Linux 3.15", path, strerror(errno));
    close(table);
    return -1;
}

static bool change_lock(int table, short type, off_t start, off_t length)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(table, F_OFD_SETLK, &range) == 0;
}

bool lock_set(int table, off_t start, off_t length)
{
    return change_lock(table, F_WRLCK, start, length);
}

void lock_clear(int table, off_t start, off_t length)
{
    change_lock(table, F_UNLCK, start, length);
}

static bool find_whole(int table, struct span within, struct flock *lock)
{
    *lock = (struct flock){
        .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = within.start, .l_len = within.end - within.start};
    return lock->l_len > 0 && fcntl(table, F_OFD_GETLK, lock) == 0 && lock->l_type != F_UNLCK;
}

bool lock_find(int table, struct span within, struct span *found)
{
    struct flock lock;
    if (!find_whole(table, within, &lock))
        return false;
    /* A lock that is none of ours may cover the whole file. */
    found->start = lock.l_start > within.start ? lock.l_start : within.start;
    found->end = lock.l_len <= 0 || lock.l_len > within.end - lock.l_start ? within.end : lock.l_start + lock.l_len;
    return true;
}

bool lock_is_held(int table, off_t offset)
{
    struct span unused;
    return lock_find(table, (struct span){offset, offset + 1}, &unused);
}

/* The kernel names any one lock, so what lies before it is searched by halves. */
bool lock_find_first(int table, struct span within, struct span *found)
{
    if (!lock_find(table, within, found))
        return false;
    while (lock_find(table, (struct span){within.start, found->start}, found)) {
        off_t middle = within.start + (found->start - within.start) / 2;
        if (!lock_find(table, (struct span){within.start, middle}, found))
            within.start = middle;
    }
    return true;
}

bool lock_find_last(int table, struct span within, struct span *found)
{
    if (!lock_find(table, within, found))
        return false;
    while (lock_find(table, (struct span){found->end, within.end}, found)) {
        off_t middle = found->end + (within.end - found->end) / 2;
        if (!lock_find(table, (struct span){middle, within.end}, found))
            within.end = middle;
    }
    return true;
}

spans lock_find_all(struct arena *arena, int table, struct span within, int bits)
{
    spans unread = {0}, all = {0};
    PUSH(arena, unread, within);
    while (unread.count) {
        struct span span = unread.items[--unread.count], lock;
        if (!lock_find(table, span, &lock))
            continue;
        PUSH(arena, all, lock);
        PUSH(arena, unread, {(((lock.end - 1) >> bits) + 1) << bits, span.end});
        PUSH(arena, unread, {span.start, lock.start >> bits << bits});
    }
    return all;
}

bool field_write(int table, off_t field, int64_t value)
{
    return lock_set(table, field, value + 1);
}

void field_change(int table, off_t field, int bits, int64_t value)
{
    field_write(table, field, value);
    lock_clear(table, field + value + 1, BIT(bits - 1));
}

int64_t field_read(int table, off_t field, int bits)
{
    struct flock lock;
    bool found = find_whole(table, (struct span){field, field + 1}, &lock);
    return found && lock.l_start == field && lock.l_len > 0 && lock.l_len <= BIT(bits - 1) ? lock.l_len - 1 : UNKNOWN;
}

uint32_t seconds_since_boot(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint32_t)now.tv_sec;
}
