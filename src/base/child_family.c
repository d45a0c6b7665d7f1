/* Finds a child's descendants, and how much each has worked. */
#include "base/child_family.h"

#include "base/file.h"

#include <signal.h>
#include <stdlib.h>

/* Of /proc/PID/stat, counted from after the name. */
enum field {
    FIELD_STATE,
    FIELD_PARENT,
    FIELD_FIRST_TIME = 11,
    FIELD_LAST_TIME = 14,
};

struct member {
    pid_t pid, parent;
    bool is_running;
    uint64_t ticks; /* its own, and those of the children that it has waited for */
};
typedef LIST(struct member) members;

static bool read_member(struct arena *arena, const char *name, struct member *member)
{
    long long pid;
    const char *line =
        text_to_integer(name, &pid) ? file_read_value(arena, text_format(arena, "/proc/%s/stat", name)) : NULL;
    strings fields = text_words(arena, line ? strrchr(line, ')') : NULL, ") ");
    if (fields.count <= FIELD_LAST_TIME)
        return false;
    *member = (struct member){(pid_t)pid, (pid_t)strtol(fields.items[FIELD_PARENT], NULL, 10),
                              text_is(fields.items[FIELD_STATE], "R")};
    for (size_t i = FIELD_FIRST_TIME; i <= FIELD_LAST_TIME; i++)
        member->ticks += strtoull(fields.items[i], NULL, 10);
    return true;
}

/* Each comes after its parent. */
static members family_of(struct arena *arena, pid_t child)
{
    members others = {0}, family = {0};
    strings names = folder_list(arena, "/proc");
    EACH (name, names) {
        struct member member;
        if (read_member(arena, *name, &member)) {
            members *list = member.pid == child ? &family : &others;
            PUSH(arena, *list, member);
        }
    }
    for (size_t i = 0; i < family.count; i++)
        EACH (other, others)
            if (other->parent == family.items[i].pid)
                PUSH(arena, family, *other);
    return family;
}

bool child_family_works(pid_t child, uint64_t *trace)
{
    struct arena arena = {0};
    members family = family_of(&arena, child);
    uint64_t before = *trace;
    bool works = !family.count;
    *trace = 0;
    EACH (member, family) {
        works |= member->is_running;
        *trace += member->ticks + ((uint64_t)member->pid << 32);
    }
    arena_free(&arena);
    return works || *trace != before;
}

void child_family_signal(pid_t child, int number)
{
    struct arena arena = {0};
    members family = family_of(&arena, child);
    kill(child, number);
    for (size_t i = 1; i < family.count; i++)
        kill(family.items[i].pid, number);
    arena_free(&arena);
}
