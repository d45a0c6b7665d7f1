/* Lists those who wait, in the order in which they would start. */
#include "cli/status_queue.h"

#include "base/units.h"
#include "cli/command.h"
#include "inspect/machine/processes.h"
#include "launch/origin.h"
#include "launch/queue.h"

/* A sweep must not push the cards off the screen. */
#define MOST_ROWS_OF_A_USER 5

struct count {
    const char *user;
    size_t waiting;
};
typedef LIST(struct count) counts;

static size_t count_one_more(struct arena *arena, counts *all, const char *user)
{
    EACH (count, *all)
        if (text_is(count->user, user))
            return ++count->waiting;
    PUSH(arena, *all, {user, 1});
    return 1;
}

/* berth's own path and flags would leave no room for the job's command, which need not follow a "--". */
static const char *without_berth(struct arena *arena, const char *command)
{
    const char *own = text_after(command, "berth run");
    if (text_has(own, " -- "))
        return text_after(own, " -- ");
    strings words = text_words(arena, own, " ");
    size_t at = 0;
    while (at < words.count && text_starts(words.items[at], "--")) {
        const struct option *option = option_named(arena, &command_run, words.items[at] + 2);
        at += option && option->value ? 2 : 1;
    }
    return at < words.count ? strings_join(arena, strings_from(words, at), " ") : command;
}

static const char *row_text(struct arena *arena, const struct ticket *ticket, const char *user, const char *command)
{
    command = without_berth(arena, command);
    return text_format(arena, "%-4s %-8s %-8d %-10s %-9s %s%s",
                       ticket->stopped ? "-" : text_format(arena, "%d", ticket->place),
                       text_format(arena, "%d GPU%s", ticket->gpus, plural((size_t)ticket->gpus)), ticket->job, user,
                       duration_text(arena, ticket->seconds),
                       ticket->stopped ? "(stopped) "
                       : ticket->scope ? "(within a job) "
                                       : "",
                       command_shortened(arena, command, COMMAND_WIDTH));
}

json_t *status_queue(struct arena *arena, int locks, rows *table)
{
    json_t *list = json_array();
    tickets all = locks < 0 ? (tickets){0} : queue_in_order(arena, locks, NULL);
    counts users = {0};
    EACH (ticket, all) {
        if (!queue_read_details(locks, ticket))
            continue;
        const char *user = user_name(arena, ticket->user);
        const char *command = holder_command(arena, &(struct holder){.user = ticket->user, .job = ticket->job});
        if (!users.count)
            PUSH(arena, *table, ROW(arena, "\nQUEUE"));
        if (count_one_more(arena, &users, user) <= MOST_ROWS_OF_A_USER)
            PUSH(arena, *table, ROW(arena, row_text(arena, ticket, user, command)));
        json_array_append_new(list,
                              json_pack("{so si so so so si sb sb sb}", "place",
                                        json_reading(ticket->stopped ? UNKNOWN : ticket->place), "pid", ticket->job,
                                        "user", json_text(user), "command", json_text(command), "seconds",
                                        json_reading((int64_t)ticket->seconds), "gpus", ticket->gpus, "share",
                                        ticket->shares, "stopped", ticket->stopped, "nested", ticket->scope != 0));
    }
    EACH (count, users)
        if (count->waiting > MOST_ROWS_OF_A_USER)
            PUSH(arena, *table,
                 ROW(arena, text_format(arena, "     and %zu more of %s's", count->waiting - MOST_ROWS_OF_A_USER,
                                        count->user)));
    return list;
}
