/* The table of locks, which any user of the machine can write. An input is a list of locks that somebody else holds. */
#include "../fuzz.h"
#include "base/clock.h"
#include "inspect/machine/profile.h"
#include "launch/idle.h"
#include "launch/seats.h"

#include <fcntl.h>
#include <unistd.h>

/* The low two bits of `kind` say how the lock is made. */
enum lock_kind {
    WRITE_LOCK,
    READ_LOCK,
    SIGN_OF_LIFE, /* its length is counted from the present beat */
    SINCE_BOOT    /* or from the present second */
};

struct __attribute__((packed)) lock {
    int64_t start, length;
    unsigned char kind;
};

static void take_locks(int writer, struct input input)
{
    for (const unsigned char *at = input.bytes; at + sizeof(struct lock) <= input.bytes + input.size;
         at += sizeof(struct lock)) {
        struct lock lock;
        memcpy(&lock, at, sizeof(lock));
        struct flock range = {
            .l_type = lock.kind % 4 == READ_LOCK ? F_RDLCK : F_WRLCK, .l_start = lock.start, .l_len = lock.length};
        if (lock.kind % 4 == SIGN_OF_LIFE)
            range.l_len = (int8_t)lock.length + (int64_t)(4 * clock_seconds()) % BIT(15);
        if (lock.kind % 4 == SINCE_BOOT)
            range.l_len = (int16_t)lock.length + (int64_t)seconds_since_boot();
        fcntl(writer, F_OFD_SETLK, &range);
    }
}

static void look_at_leases(struct arena *arena, int table)
{
    struct error error;
    struct machine_request request = {.driver = "550.54", .gpus = text_words(arena, "sm_80 sm_90", " ")};
    struct machine *machine = machine_from_request(arena, &request, &error);
    EACH (gpu, machine->gpus) {
        gpu->memory_total = (int64_t)80 << 30;
        gpu->memory_used = gpu->index * BIT(30);
    }
    environment variables = environment_with(arena, (environment){0}, LEASE_VARIABLE, "7");
    struct outlook outlook = outlook_of(arena, machine, table, variables);
    devices all = machine_devices(arena, machine);
    EACH (device, all) {
        struct seat seat = seat_of(arena, &(struct demand){.manner = MANNER_SHARE}, &outlook, *device);
        fuzz_read(occupancy_text(arena, &seat.occupancy));
        EACH (holder, seat.occupancy.holders) {
            REQUIRE(holder->key == lease_key(*device));
            (void)idle_seconds(arena, table, *device, holder);
        }
    }
    EACH (holder, outlook.holders) {
        double since_work, since_look;
        (void)lease_read_work(table, holder, &since_work, &since_look);
        REQUIRE(lease_bell(holder) >= BELLS && lease_bell(holder) < CLAIMS);
    }
    lease_claim(table, 0, (struct terms){LEASE_OWN});
    lease_release_all(table);
}

static void wait_in_queue(struct arena *arena, int table)
{
    struct ticket own = {.user = 1000, .job = 1, .gpus = 1}, ahead;
    bool has_joined = queue_join(table, &own, 0);
    tickets heads = queue_heads(arena, table, 0), all = queue_in_order(arena, table, has_joined ? &own : NULL);
    EACH (ticket, all) {
        REQUIRE(ticket->place >= 0 && (size_t)ticket->place <= all.count);
        (void)queue_read_details(table, ticket);
    }
    if (has_joined) {
        REQUIRE(!queue_find_ahead(table, &own, &ahead) || ahead.number < own.number);
        queue_set_turn(table, &own, heads, true);
        queue_set_claim(table, &own, 0, true);
    }
    EACH (head, heads)
        (void)queue_keeps(table, heads, head, &own, 0);
}

void fuzz_leases(struct input input)
{
    struct error error;
    const char *path = fuzz_file(fuzz_input_of(input.arena, ""), "table");
    int writer = open(path, O_RDWR | O_CLOEXEC), table = table_open(path, &error);
    REQUIRE(writer >= 0 && table >= 0);
    take_locks(writer, input);
    look_at_leases(input.arena, table);
    wait_in_queue(input.arena, table);
    close(writer);
    close(table);
}
