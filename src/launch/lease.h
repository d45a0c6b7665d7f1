/* Leases with no daemon and no root. A holder has one slot of a device in the table of locks.
 *
 * A taker claims a slot first and looks at the others second, so of two that race at least one steps back.
 */
#ifndef BERTH_LAUNCH_LEASE_H
#define BERTH_LAUNCH_LEASE_H

#include "inspect/machine/devices.h"
#include "launch/locks.h"

/* Lists the tokens of each `berth run` that a process runs under, with commas between. */
#define LEASE_VARIABLE "BERTH_LEASE"

/* The numbers are in the table, for other releases to read. */
enum lease_kind {
    LEASE_OWN,
    LEASE_SHARED,
    LEASE_KERNEL, /* shared, and as if it were not there while it has no context */
    LEASE_PART,   /* of a shared lease: the job's own among those under the same run, and shared to all others */
};

struct terms {
    enum lease_kind kind;
    int64_t memory; /* that the job stated, or 0 */
    uint32_t scope; /* stands for the run or SLURM job whose cards these are; or 0 */
};

struct holder {
    int key; /* of the device */
    int slot;
    uid_t user;
    int64_t token;  /* random, since containers that share a card repeat process ids; UNKNOWN while not yet written */
    int job;        /* its process, or 0 */
    double seconds; /* its age, or UNKNOWN */
    bool has_terms; /* the first release wrote none */
    struct terms terms;
    bool is_abandoned; /* its job and keeper are gone, and its grace is over: what they left behind has the locks */
};
typedef LIST(struct holder) holders;

int lease_key(struct device device);
/* Every lease but those held through `table` itself. */
holders lease_holders(struct arena *arena, int table);
/* The scope that a token, or a SLURM job's number, gives to the leases under it. Never 0. */
uint32_t lease_scope(uint64_t number);
/* The lock that goes when this lease does. */
off_t lease_bell(const struct holder *holder);

/* Whether this is the lease of a `berth run` around the process that has these variables. */
bool lease_is_inherited(struct arena *arena, const struct holder *holder, environment variables);
/* LEASE_VARIABLE for a job under this process's leases. */
const char *lease_variable(struct arena *arena, environment variables);

/* Takes a slot, whoever else has one. The caller then looks at the others, and lets go if it is not welcome. */
bool lease_claim(int table, int key, struct terms terms);
bool lease_is_held(void);
/* Records the job's process in each lease that this process has taken. */
void lease_name_job(int table, pid_t job);
/* Lets others tell when the leases are abandoned, should the keeper be killed before it can end them. */
void lease_name_grace(int table, double seconds);
/* Closing the table is not enough: whatever has inherited the descriptor keeps its locks. */
void lease_release_all(int table);

/* Records that the card is at work now, or with `at_work` false only that it is being watched. */
void lease_note_work(int table, int key, bool at_work);
/* The seconds since it last was, within this lease, and since that was last recorded. Fails if it never was. */
bool lease_read_work(int table, const struct holder *holder, double *since_work, double *since_look);

#endif
