/* Tickets, their records and their claims, as locks. */
#include "launch/queue.h"

#include "base/clock.h"

#include <stdlib.h>
#include <unistd.h>

#define LINE_BITS 20
#define NUMBER_BITS 23
#define BEAT_BITS 16
#define FIELD_BITS 33
#define RECORD_BITS (FIELD_BITS + 3)
#define CLAIM_BITS 17
#define MOST_GPUS 511
#define BEATS_A_SECOND 4
/* Others look each QUEUE_BEAT, so they pass a stopped waiter over within 4 s. */
#define SILENT_BEATS 9
/* Those who arrive together each take the next number that is free. */
#define MOST_TRIES 4096

enum field {
    FIELD_USER, /* claims the number */
    FIELD_JOB,  /* whether it shares, above that 9 bits for the cards that it wants, and above those its process */
    FIELD_SINCE,
    FIELD_SCOPE,
    FIELD_TURN
};

static off_t field_at(const struct ticket *ticket, enum field field)
{
    return RECORDS + ((off_t)ticket->number << RECORD_BITS) + ((off_t)field << FIELD_BITS);
}

static off_t line_start(off_t line)
{
    return TICKETS + (line << (NUMBER_BITS + BEAT_BITS));
}

off_t queue_bell(const struct ticket *ticket)
{
    return line_start(ticket->line) + ((off_t)ticket->number << BEAT_BITS);
}

off_t queue_claim_bell(const struct ticket *ticket, int key)
{
    return CLAIMS + ((off_t)ticket->number << CLAIM_BITS) + 2 * (off_t)key;
}

static struct ticket ticket_at(off_t offset)
{
    off_t place = (offset - TICKETS) >> BEAT_BITS;
    return (struct ticket){(int)(place >> NUMBER_BITS), (int)(place % BIT(NUMBER_BITS)), .turn = UNKNOWN};
}

static int64_t beat_now(void)
{
    return (int64_t)(clock_seconds() * BEATS_A_SECOND) % BIT(BEAT_BITS - 1);
}

static bool is_recent(int64_t beat)
{
    return ((beat_now() - beat) & (BIT(BEAT_BITS - 1) - 1)) <= SILENT_BEATS;
}

bool queue_is_alive(int table, const struct ticket *ticket)
{
    int64_t beat = field_read(table, queue_bell(ticket), BEAT_BITS);
    return beat != UNKNOWN && is_recent(beat);
}

void queue_show_life(int table, struct ticket *own)
{
    /* With a thousand waiters each call on the table counts, and a lock grows by one. */
    int64_t now = beat_now();
    if (now > own->beat)
        field_write(table, queue_bell(own), now);
    else if (now < own->beat)
        field_change(table, queue_bell(own), BEAT_BITS, now);
    own->beat = now;
}

static bool write_ticket(int table, const struct ticket *own)
{
    if (!field_write(table, field_at(own, FIELD_USER), own->user))
        return false;
    int64_t gpus = own->gpus < MOST_GPUS ? own->gpus : MOST_GPUS;
    field_write(table, field_at(own, FIELD_JOB), (int64_t)own->job << 10 | gpus << 1 | own->shares);
    field_write(table, field_at(own, FIELD_SINCE), seconds_since_boot());
    if (own->scope)
        field_write(table, field_at(own, FIELD_SCOPE), own->scope);
    /* Last, so that every ticket has a whole record. */
    if (field_write(table, queue_bell(own), own->beat))
        return true;
    queue_leave(table);
    return false;
}

bool queue_join(int table, struct ticket *own, uint64_t what_it_wants)
{
    struct span last = {RECORDS, RECORDS + 1};
    lock_find_last(table, (struct span){RECORDS, TICKETS}, &last);
    uint64_t mixed = (what_it_wants ^ ((uint64_t)own->user << 32 | own->scope)) * 0x9e3779b97f4a7c15U;
    own->line = (int)(mixed >> (64 - LINE_BITS));
    own->number = (int)((last.end - 1 - RECORDS) >> RECORD_BITS);
    own->turn = UNKNOWN;
    own->beat = beat_now();
    for (int tries = 0; tries < MOST_TRIES && ++own->number < BIT(NUMBER_BITS); tries++)
        if (write_ticket(table, own))
            return true;
    own->number = 0;
    return false;
}

void queue_leave(int table)
{
    /* The ticket first: whoever wakes at the end of a claim must not find it still there. */
    lock_clear(table, RECORDS, LEASES - RECORDS);
    lock_clear(table, CLAIMS, TERMS - CLAIMS);
}

bool queue_find_ahead(int table, const struct ticket *own, struct ticket *ahead)
{
    struct span before = {line_start(own->line), queue_bell(own)}, lock;
    while (lock_find_last(table, before, &lock)) {
        *ahead = ticket_at(lock.start);
        if (queue_is_alive(table, ahead))
            return true;
        before.end = queue_bell(ahead);
    }
    return false;
}

bool queue_read_details(int table, struct ticket *ticket)
{
    int64_t since = field_read(table, field_at(ticket, FIELD_SINCE), FIELD_BITS);
    int64_t job = field_read(table, field_at(ticket, FIELD_JOB), FIELD_BITS);
    ticket->seconds = (double)(seconds_since_boot() - since);
    ticket->job = (int)(job >> 10);
    ticket->gpus = (int)(job >> 1 & MOST_GPUS);
    ticket->shares = job & 1;
    return job != UNKNOWN && since != UNKNOWN;
}

/* Fails for one that has just left. */
static bool read_standing(int table, struct ticket *ticket)
{
    int64_t scope = field_read(table, field_at(ticket, FIELD_SCOPE), FIELD_BITS);
    ticket->scope = scope == UNKNOWN ? 0 : (uint32_t)scope;
    ticket->turn = field_read(table, field_at(ticket, FIELD_TURN), FIELD_BITS);
    int64_t user = field_read(table, field_at(ticket, FIELD_USER), FIELD_BITS);
    ticket->user = (uid_t)user;
    return user != UNKNOWN;
}

tickets queue_heads(struct arena *arena, int table, uint32_t scope)
{
    tickets heads = {0};
    spans lines = lock_find_all(arena, table, (struct span){TICKETS, LEASES}, NUMBER_BITS + BEAT_BITS);
    EACH (member, lines) {
        off_t line = ticket_at(member->start).line;
        for (struct span rest = {line_start(line), line_start(line + 1)}, lock; lock_find_first(table, rest, &lock);) {
            struct ticket head = ticket_at(lock.start);
            if (queue_is_alive(table, &head) && read_standing(table, &head)) {
                if (head.scope == scope)
                    PUSH(arena, heads, head);
                break;
            }
            rest.start = (((lock.end - 1) >> BEAT_BITS) + 1) << BEAT_BITS;
        }
    }
    return heads;
}

bool queue_set_claim(int table, const struct ticket *own, int key, bool claims)
{
    if (claims)
        return lock_set(table, queue_claim_bell(own, key), 1);
    lock_clear(table, queue_claim_bell(own, key), 1);
    return true;
}

void queue_set_turn(int table, struct ticket *own, tickets heads, bool has_turn)
{
    if (has_turn ? own->turn > NO_TURN : own->turn == NO_TURN)
        return;
    own->turn = has_turn;
    EACH (head, heads)
        if (has_turn && head->turn >= own->turn)
            own->turn = head->turn < UINT32_MAX ? head->turn + 1 : UINT32_MAX;
    field_change(table, field_at(own, FIELD_TURN), FIELD_BITS, own->turn);
}

void queue_withdraw(int table, struct ticket *own)
{
    lock_clear(table, field_at(own, FIELD_TURN), BIT(FIELD_BITS));
    lock_clear(table, CLAIMS, TERMS - CLAIMS);
    own->turn = UNKNOWN;
}

bool queue_keeps(int table, tickets heads, const struct ticket *head, const struct ticket *own, int key)
{
    bool came_first = !own->number || head->number < own->number;
    /* One of the user's own that has only just become a head may want any card. */
    if (head->user == own->user)
        return came_first && (head->turn == UNKNOWN || lock_is_held(table, queue_claim_bell(head, key)));
    bool goes_first = own->turn <= NO_TURN || head->turn < own->turn || (head->turn == own->turn && came_first);
    if (head->turn <= NO_TURN || !goes_first || !lock_is_held(table, queue_claim_bell(head, key)))
        return false;
    /* Only a user's earliest claim on a card counts: its turn may be later than this one's, and three would wait in a
     * ring. */
    EACH (earlier, heads)
        if (earlier->user == head->user && earlier->number < head->number &&
            lock_is_held(table, queue_claim_bell(earlier, key)))
            return false;
    return true;
}

static int by_user(const void *left_pointer, const void *right_pointer)
{
    const struct ticket *left = left_pointer, *right = right_pointer;
    return left->scope != right->scope       ? (left->scope > right->scope) - (left->scope < right->scope)
           : left->stopped != right->stopped ? left->stopped - right->stopped
           : left->user != right->user       ? (left->user > right->user) - (left->user < right->user)
                                             : left->number - right->number;
}

/* Here `place` counts the user's tickets before this one, and `turn` is that of the user's first. */
static int by_round(const void *left_pointer, const void *right_pointer)
{
    const struct ticket *left = left_pointer, *right = right_pointer;
    if (left->scope != right->scope || left->stopped != right->stopped)
        return by_user(left, right);
    return left->place != right->place ? left->place - right->place
           : left->turn != right->turn ? (left->turn > right->turn) - (left->turn < right->turn)
                                       : left->number - right->number;
}

static void give_places(tickets all)
{
    qsort(all.items, all.count, sizeof(struct ticket), by_user);
    EACH (ticket, all) {
        const struct ticket *before = ticket > all.items ? ticket - 1 : NULL;
        bool follows = before && before->scope == ticket->scope && before->user == ticket->user;
        ticket->place = follows ? before->place + 1 : 0;
        ticket->turn = follows ? before->turn : ticket->turn > NO_TURN ? ticket->turn : BIT(32) + ticket->number;
    }
    qsort(all.items, all.count, sizeof(struct ticket), by_round);
    EACH (ticket, all)
        ticket->place = ticket->stopped                                           ? 0
                        : ticket > all.items && ticket[-1].scope == ticket->scope ? ticket[-1].place + 1
                                                                                  : 1;
}

static int by_offset(const void *left, const void *right)
{
    off_t first = ((const struct span *)left)->start, second = ((const struct span *)right)->start;
    return (first > second) - (first < second);
}

tickets queue_in_order(struct arena *arena, int table, const struct ticket *own)
{
    spans locks = lock_find_all(arena, table, (struct span){TICKETS, LEASES}, BEAT_BITS);
    tickets all = {0};
    if (locks.count)
        qsort(locks.items, locks.count, sizeof(struct span), by_offset);
    EACH (lock, locks) {
        struct ticket ticket = ticket_at(lock->start);
        const struct ticket *before = all.count ? &all.items[all.count - 1] : NULL;
        /* A line's tickets are alike, and a long queue is slow to read. */
        if (before && before->line == ticket.line && !before->stopped) {
            ticket.user = before->user;
            ticket.scope = before->scope;
        } else if (!read_standing(table, &ticket)) {
            continue;
        }
        ticket.stopped = !is_recent(lock->end - lock->start - 1) && !queue_is_alive(table, &ticket);
        PUSH(arena, all, ticket);
    }
    if (own)
        PUSH(arena, all, *own);
    if (all.count)
        give_places(all);
    return all;
}
