/* Other processes, through /proc. */
#include "inspect/machine/processes.h"

#include "base/file.h"
#include "base/platform.h"
#include "base/secret.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#define LONGEST_COMMAND 4096
#define DEEPEST_TREE 1024
#define STATUS_START 512

const char *process_command(struct arena *arena, int pid)
{
    size_t length = 0;
    const char *line = file_read_start(arena, text_format(arena, "/proc/%d/cmdline", pid), LONGEST_COMMAND, &length);
    strings words = {0};
    for (size_t at = 0; line && at < length; at += strlen(line + at) + 1)
        PUSH(arena, words, line + at);
    if (!words.count)
        return NULL;
    /* berth itself starts through the loader. */
    words = strings_from(words, words.count > 1 && text_is(words.items[0], SYSTEM_LOADER));
    /* Before anyone shortens it: half a token would no longer be recognised. */
    const char *text =
        secrets_hidden(arena, strings_join(arena, secrets_hidden_in_command(arena, words), " "), (strings){0});
    return text_replace(arena, text, "\n", " ");
}

strings process_vector(struct arena *arena, int pid, const char *name)
{
    size_t length = 0;
    const char *bytes = file_read(arena, text_format(arena, "/proc/%d/%s", pid, name), &length);
    strings items = {0};
    for (size_t at = 0; bytes && at < length; at += strlen(bytes + at) + 1)
        PUSH(arena, items, bytes + at);
    return items;
}

bool process_shares_files(struct arena *arena, int pid)
{
    return file_is_same(text_format(arena, "/proc/%d/root/", pid), "/");
}

const char *user_name(struct arena *arena, uid_t user)
{
    const struct passwd *entry = getpwuid(user);
    return entry ? text_copy(arena, entry->pw_name) : text_format(arena, "%u", user);
}

bool process_lineage(struct arena *arena, int pid, struct lineage *lineage)
{
    const char *status = file_read_start(arena, text_format(arena, "/proc/%d/status", pid), STATUS_START, NULL);
    const char *name = text_after(status, "Name:\t"), *parent = text_after(status, "\nPPid:"),
               *user = text_after(status, "\nUid:");
    if (name && parent && user)
        *lineage = (struct lineage){(int)strtol(parent, NULL, 10), (uid_t)strtoul(user, NULL, 10),
                                    *text_or(text_after(status, "\nState:\t"), "?"),
                                    text_slice(arena, name, strcspn(name, "\n"))};
    return name && parent && user;
}

bool process_lives(int pid)
{
    struct arena arena = {0};
    struct lineage lineage;
    bool lives = process_lineage(&arena, pid, &lineage) ? lineage.state != 'Z' : getpgid(pid) >= 0;
    arena_free(&arena);
    return lives;
}

const char *process_user(struct arena *arena, int pid)
{
    struct lineage lineage;
    return process_lineage(arena, pid, &lineage) ? user_name(arena, lineage.user) : NULL;
}

bool process_may_use_gpu(struct arena *arena, int pid)
{
    const char *maps = file_read(arena, text_format(arena, "/proc/%d/maps", pid), NULL);
    return !maps || text_has(maps, "nvidia") || text_has(maps, "libcuda");
}

bool process_descends_from(struct arena *arena, int pid, int ancestor)
{
    struct lineage lineage;
    for (int depth = 0; pid > 1 && pid != ancestor && depth < DEEPEST_TREE; depth++)
        pid = process_lineage(arena, pid, &lineage) ? lineage.parent : -1;
    return pid == ancestor;
}
