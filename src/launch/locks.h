/* Facts that every user of a machine can read and only their writer can change: range locks on the driver's control
 * node, which this code calls the table.
 *
 * A lock has a start and a length and nothing else, so a value is a lock whose length is the value, plus one. The locks
 * belong to the open file, and last until they are cleared or the last process that inherited the descriptor is gone.
 * A descriptor does not see its own locks.
 *
 * Every release must be able to read this layout; another format must take other offsets. Under WSL2 the node is
 * /dev/dxg. A device's `key` is minor << 8 | slice + 1, where `minor` is the N of /dev/nvidiaN, and a whole card has 0
 * for slice + 1. `number` counts the tickets in order of arrival.
 *
 *   BELLS + 2 * token
 *       A lease's bell, on which waiters sleep.
 *   CLAIMS + (number << 17) + 2 * key
 *       A waiter's claim on a card.
 *   TERMS + ((key << 10 | slot) << 33) + (term << 31)
 *       A lease's terms: its kind and stated MiB, its scope, its last work and its last look.
 *   RECORDS + (number << 36) + (field << 33)
 *       A waiter's user, its process and wish, its arrival, its scope and its turn.
 *   TICKETS + (line << 39) + (number << 16)
 *       A ticket, whose length is its last sign of life. `line` is a hash of its user, scope and demand.
 *   LEASES + (key << 45) + (slot << 35) + (field << 33)
 *       A lease: the user's id, which claims the slot; the token by which runs inside the job know the lease; the
 *       job's process; and the seconds since boot. Releases from before the queue read only these.
 *   GRACES + (token << 30) + (field << 29)
 *       A lease's grace and process namespace, by which others tell that it is abandoned if its keeper was killed.
 */
#ifndef BERTH_LAUNCH_LOCKS_H
#define BERTH_LAUNCH_LOCKS_H

#include "inspect/machine/machine.h"

#define BIT(number) ((off_t)1 << (number))

/* Where each kind of lock starts. */
#define BELLS ((off_t)0)
#define CLAIMS BIT(58)
#define TERMS BIT(59)
#define RECORDS (2 * BIT(59))
#define TICKETS (3 * BIT(59))
#define LEASES BIT(61)
#define GRACES BIT(62)

/* From `start` up to, but without, `end`. */
struct span {
    off_t start, end;
};
typedef LIST(struct span) spans;

/* Returns a descriptor that a job may inherit, or -1. */
int table_open(const char *path, struct error *error);
const char *table_path(const struct machine *machine);

bool lock_set(int table, off_t start, off_t length);
void lock_clear(int table, off_t start, off_t length);
/* Any one of the locks in the span, cut to it. */
bool lock_find(int table, struct span within, struct span *found);
bool lock_is_held(int table, off_t offset);
/* These two give some part of the lock, and not always all of it. */
bool lock_find_first(int table, struct span within, struct span *found);
bool lock_find_last(int table, struct span within, struct span *found);
/* One lock for each cell of 2^`bits` bytes that has any, in no order. */
spans lock_find_all(struct arena *arena, int table, struct span within, int bits);

/* A field of 2^`bits` bytes holds half as many values, so that neighbouring locks never merge. */
bool field_write(int table, off_t field, int64_t value);
/* For a field that has a value already, and is never without one meanwhile. */
void field_change(int table, off_t field, int bits, int64_t value);
/* UNKNOWN where it has none. */
int64_t field_read(int table, off_t field, int bits);

uint32_t seconds_since_boot(void);

#endif
