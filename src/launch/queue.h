/* The queue, which is in the table of locks and has no owner.
 *
 * ticket  One for each waiter, numbered in order of arrival. It carries the time of its owner's last sign of life.
 * line    One user's tickets that want the same. All but the first sleep on the ticket ahead, and read nothing else.
 * head    The first live ticket of a line. It claims the cards that it could use once their leases end.
 * turn    A head's place among the other users' heads. It takes one, behind them all, when none of its own user's
 *         earlier tickets holds it back. So a user has one job at a time in the running for a card.
 *
 * The kernel keeps all of a file's locks in one list, so only heads read more than one ticket, or the driver. choose.c
 * tries once, as the last in the queue, and wait.c goes on from there with the analysis freed.
 */
#ifndef BERTH_LAUNCH_QUEUE_H
#define BERTH_LAUNCH_QUEUE_H

#include "launch/locks.h"

/* The most that may pass between two calls of queue_show_life. */
#define QUEUE_BEAT 1.0
#define NO_TURN 0

struct ticket {
    int line;
    int number; /* 0 for one that is not in the queue, and so comes after all that are */
    uid_t user;
    uint32_t scope; /* only tickets of one scope compete */
    int64_t beat;   /* the last that it wrote; only for one's own */
    int64_t turn;   /* UNKNOWN until it has made its claims */

    bool stopped; /* these two are from queue_in_order */
    int place;    /* from 1 within its scope, and 0 for a stopped one */

    int job; /* its process; this and the rest are from queue_read_details */
    int gpus;
    bool shares;
    double seconds; /* its age */
};
typedef LIST(struct ticket) tickets;

/* Gives the ticket its line and number. Fails only while the table has no room. */
bool queue_join(int table, struct ticket *own, uint64_t what_it_wants);
void queue_show_life(int table, struct ticket *own);
void queue_leave(int table);

bool queue_is_alive(int table, const struct ticket *ticket);
/* The nearest live ticket before this one in its line. Only its line and number are read. */
bool queue_find_ahead(int table, const struct ticket *own, struct ticket *ahead);
/* The others' heads in this scope. */
tickets queue_heads(struct arena *arena, int table, uint32_t scope);
/* All the others' tickets, and `own` unless it is NULL, in the order in which they would start if all wanted the same.
 */
tickets queue_in_order(struct arena *arena, int table, const struct ticket *own);
/* Fails for one that has left. */
bool queue_read_details(int table, struct ticket *ticket);

/* Fails where a listener to its last claim is still in the way. */
bool queue_set_claim(int table, const struct ticket *own, int key, bool claims);
/* Takes a turn behind all of `heads`, keeps the one that it has, or gives it up. */
void queue_set_turn(int table, struct ticket *own, tickets heads, bool has_turn);
/* Makes it a ticket like any other that is not a head. */
void queue_withdraw(int table, struct ticket *own);
/* Whether `head`, which is one of `heads`, comes before `own` and keeps this card from it. */
bool queue_keeps(int table, tickets heads, const struct ticket *head, const struct ticket *own, int key);

/* The locks that go when a ticket does, or its claim on a card. */
off_t queue_bell(const struct ticket *ticket);
off_t queue_claim_bell(const struct ticket *ticket, int key);

#endif
