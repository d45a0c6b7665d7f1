/* A slot has four fields, which every release reads, and its terms beside them. To a release that knows no terms, every
 * lease is a job's own. */
#include "launch/lease.h"

#include "inspect/machine/processes.h"

#include <math.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FIELD_BITS 33
#define SLOT_BITS (FIELD_BITS + 2)
#define SLOT_NUMBER_BITS 10
#define TERM_BITS 31
#define LARGEST_TERM (BIT(TERM_BITS - 1) - 1)
#define GRACE_BITS 29
#define LARGEST_GRACE (BIT(GRACE_BITS - 1) - 1)
#define MEBIBYTE BIT(20)

enum field {
    FIELD_USER,
    FIELD_TOKEN,
    FIELD_JOB,
    FIELD_SINCE
};

enum term {
    TERM_KIND, /* two bits, and above them the memory in MiB */
    TERM_SCOPE,
    TERM_LAST_WORK,
    TERM_LAST_LOOK
};

enum grace {
    GRACE_SECONDS,
    GRACE_NAMESPACE /* in which the job's process has its number */
};

/* The slots that this process has taken. */
static struct holder own[1024];
static size_t own_count;
static uint32_t own_since;

static uint32_t own_token(void)
{
    static uint32_t token;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    /* It need not be secret: it only has to differ from those of the other leases. */
    if (!token)
        token = (uint32_t)now.tv_nsec ^ (uint32_t)now.tv_sec << 12 ^ (uint32_t)getpid() << 20 ^
                (uint32_t)((uintptr_t)&now >> 4);
    return token;
}

static off_t place_of(const struct holder *holder)
{
    return (off_t)holder->key << SLOT_NUMBER_BITS | holder->slot;
}

static off_t field_at(const struct holder *holder, enum field field)
{
    return LEASES + (place_of(holder) << SLOT_BITS) + ((off_t)field << FIELD_BITS);
}

static off_t term_at(const struct holder *holder, enum term term)
{
    return TERMS + (place_of(holder) << (TERM_BITS + 2)) + ((off_t)term << TERM_BITS);
}

static off_t grace_at(int64_t token, enum grace grace)
{
    return GRACES + ((off_t)(uint32_t)token << (GRACE_BITS + 1)) + ((off_t)grace << GRACE_BITS);
}

/* The kernel's numbers for namespaces differ only in their low 28 bits. */
static int64_t own_namespace(void)
{
    struct stat facts;
    return stat("/proc/self/ns/pid", &facts) == 0 ? (int64_t)(facts.st_ino & LARGEST_GRACE) : UNKNOWN;
}

int lease_key(struct device device)
{
    /* The device file's number is the same in every container and cgroup, as an index is not. */
    int card = device.gpu->minor != UNKNOWN ? device.gpu->minor : device.gpu->index;
    return (card & 0xff) << 8 | (device.slice ? (device.slice->number + 1) & 0xff : 0);
}

uint32_t lease_scope(uint64_t number)
{
    return (uint32_t)(number % LARGEST_TERM) + 1;
}

off_t lease_bell(const struct holder *holder)
{
    return BELLS + 2 * (off_t)(uint32_t)holder->token;
}

static bool is_abandoned(int table, const struct holder *holder)
{
    if (!holder->job || process_lives(holder->job))
        return false;
    int64_t namespace = field_read(table, grace_at(holder->token, GRACE_NAMESPACE), GRACE_BITS);
    int64_t grace = field_read(table, grace_at(holder->token, GRACE_SECONDS), GRACE_BITS);
    if (namespace == UNKNOWN || grace == UNKNOWN || namespace != own_namespace())
        return false;
    /* The job ended after `run` last looked at its card, and nothing tells how long after. */
    double since_work, since_look;
    return (lease_read_work(table, holder, &since_work, &since_look) ? since_look : holder->seconds) > (double)grace;
}

static bool read_holder(int table, struct holder *holder)
{
    int64_t user = field_read(table, field_at(holder, FIELD_USER), FIELD_BITS);
    int64_t job = field_read(table, field_at(holder, FIELD_JOB), FIELD_BITS);
    int64_t since = field_read(table, field_at(holder, FIELD_SINCE), FIELD_BITS);
    int64_t kind = field_read(table, term_at(holder, TERM_KIND), TERM_BITS);
    int64_t scope = field_read(table, term_at(holder, TERM_SCOPE), TERM_BITS);
    holder->user = (uid_t)user;
    holder->token = field_read(table, field_at(holder, FIELD_TOKEN), FIELD_BITS);
    holder->job = job > 0 && job <= INT32_MAX ? (int)job : 0;
    holder->seconds = since == UNKNOWN ? UNKNOWN : (double)(seconds_since_boot() - since);
    holder->has_terms = kind != UNKNOWN;
    if (holder->has_terms)
        holder->terms = (struct terms){kind & 3, (kind >> 2) * MEBIBYTE, scope == UNKNOWN ? 0 : (uint32_t)scope};
    holder->is_abandoned = is_abandoned(table, holder);
    return user != UNKNOWN;
}

holders lease_holders(struct arena *arena, int table)
{
    spans locks = table < 0 ? (spans){0} : lock_find_all(arena, table, (struct span){LEASES, GRACES}, SLOT_BITS);
    holders found = {0};
    EACH (lock, locks) {
        off_t place = (lock->start - LEASES) >> SLOT_BITS;
        struct holder holder = {(int)(place >> SLOT_NUMBER_BITS), (int)(place % BIT(SLOT_NUMBER_BITS))};
        if (read_holder(table, &holder))
            PUSH(arena, found, holder);
    }
    return found;
}

bool lease_is_inherited(struct arena *arena, const struct holder *holder, environment variables)
{
    strings tokens = text_words(arena, environment_get(variables, LEASE_VARIABLE), ",");
    return holder->user == getuid() && strings_have(tokens, text_format(arena, "%lld", (long long)holder->token));
}

const char *lease_variable(struct arena *arena, environment variables)
{
    const char *outer = text_or(environment_get(variables, LEASE_VARIABLE), "");
    return text_format(arena, "%s%s%u", outer, *outer ? "," : "", own_token());
}

bool lease_claim(int table, int key, struct terms terms)
{
    struct holder holder = {key, .token = own_token()};
    if (own_count == COUNT(own))
        return false;
    while (!field_write(table, field_at(&holder, FIELD_USER), getuid()))
        if (++holder.slot == BIT(SLOT_NUMBER_BITS))
            return false;
    own[own_count++] = holder;
    own_since = seconds_since_boot();
    int64_t mebibytes = (terms.memory + MEBIBYTE - 1) / MEBIBYTE;
    if (own_count == 1)
        lock_set(table, lease_bell(&holder), 1);
    field_write(table, field_at(&holder, FIELD_TOKEN), holder.token);
    field_write(table, field_at(&holder, FIELD_JOB), getpid());
    field_write(table, field_at(&holder, FIELD_SINCE), own_since);
    if (terms.scope)
        field_write(table, term_at(&holder, TERM_SCOPE), terms.scope);
    field_write(table, term_at(&holder, TERM_KIND), (mebibytes << 2 | terms.kind) & LARGEST_TERM);
    return true;
}

bool lease_is_held(void)
{
    return own_count;
}

void lease_name_job(int table, pid_t job)
{
    for (size_t i = 0; i < own_count; i++)
        field_change(table, field_at(&own[i], FIELD_JOB), FIELD_BITS, job);
}

void lease_name_grace(int table, double seconds)
{
    int64_t namespace = own_namespace();
    if (!own_count || namespace == UNKNOWN)
        return;
    field_write(table, grace_at(own_token(), GRACE_SECONDS), (int64_t)fmin(ceil(seconds), LARGEST_GRACE));
    field_write(table, grace_at(own_token(), GRACE_NAMESPACE), namespace);
}

void lease_release_all(int table)
{
    /* In this order the next holder of a slot finds its terms free, and a bell rings for a card that is. */
    lock_clear(table, TERMS, RECORDS - TERMS);
    lock_clear(table, LEASES, GRACES - LEASES);
    lock_clear(table, BELLS, CLAIMS - BELLS);
    lock_clear(table, GRACES, INT64_MAX - GRACES);
    own_count = 0;
}

void lease_note_work(int table, int key, bool at_work)
{
    /* A lock only grows by this, so the latest time stands. */
    uint32_t now = seconds_since_boot();
    for (size_t i = 0; i < own_count; i++) {
        if (own[i].key != key)
            continue;
        field_write(table, term_at(&own[i], TERM_LAST_WORK), (at_work ? now : own_since) & LARGEST_TERM);
        field_write(table, term_at(&own[i], TERM_LAST_LOOK), now & LARGEST_TERM);
    }
}

bool lease_read_work(int table, const struct holder *holder, double *since_work, double *since_look)
{
    int64_t look = field_read(table, term_at(holder, TERM_LAST_LOOK), TERM_BITS);
    int64_t work = field_read(table, term_at(holder, TERM_LAST_WORK), TERM_BITS), now = seconds_since_boot();
    *since_work = (double)(now - work);
    *since_look = (double)(now - look);
    return work != UNKNOWN && look != UNKNOWN;
}
