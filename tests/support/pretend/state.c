/* Reads the pretend driver's state files, and logs its calls. */
#include "state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CONTEXT_BYTES = 8 << 20
};

char pretend_version[] = "580.178.04";

static const char *const defaults[][2] = {
    {"cards", "1"},
    {"name", "NVIDIA H100 80GB HBM3"},
    {"sm", "90"},
    {"brand", "14"},
    {"memory", "85520809984"},
    {"reserved", "503316480"},
    {"temperature", "38"},
    {"power", "123000"},
    {"power_limit", "700000"},
    {"link_generation", "5"},
    {"link_generation_max", "5"},
    {"link_width", "16"},
    {"link_width_max", "16"},
    {"sm_clock", "1980"},
    {"sm_clock_max", "1980"},
    {"memory_clock", "2619"},
    {"memory_clock_max", "2619"},
    {"bus_width", "5120"},
    {"multiprocessors", "132"},
    {"capacity", "33554432"},
    {"mapping", "1"},
};

/* The folder can be shared between users, so no link in it is followed. */
static int open_fact(int card, const char *key, int flags)
{
    const char *folder = getenv("PRETEND_DRIVER");
    char path[PATH_MAX];
    if (!folder)
        folder = "/run/pretend-driver";
    if (card == PRETEND_DRIVER)
        snprintf(path, sizeof path, "%s/%s", folder, key);
    else
        snprintf(path, sizeof path, "%s/card%d/%s", folder, card, key);
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW, 0666);
}

static FILE *read_fact(int card, const char *key)
{
    int file = open_fact(card, key, O_RDONLY);
    return file < 0 ? NULL : fdopen(file, "r");
}

static bool default_text(int card, const char *key, char text[PRETEND_TEXT_SIZE])
{
    if (strcmp(key, "uuid") == 0)
        return snprintf(text, PRETEND_TEXT_SIZE, "GPU-%02x7bd6a8-68d9-b840-4ad2-200934259a98", 0xa0 + card) > 0;
    if (strcmp(key, "bus") == 0)
        return snprintf(text, PRETEND_TEXT_SIZE, "0000:%02x:00.0", 0x1a + card) > 0;
    if (strcmp(key, "minor") == 0)
        return snprintf(text, PRETEND_TEXT_SIZE, "%d", card) > 0;
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults; i++)
        if (strcmp(key, defaults[i][0]) == 0)
            return snprintf(text, PRETEND_TEXT_SIZE, "%s", defaults[i][1]) > 0;
    return false;
}

bool pretend_text(int card, const char *key, char text[PRETEND_TEXT_SIZE])
{
    text[0] = '\0';
    FILE *file = read_fact(card, key);
    if (!file)
        return default_text(card, key, text);
    bool found = fgets(text, PRETEND_TEXT_SIZE, file) != NULL;
    fclose(file);
    text[strcspn(text, "\n")] = '\0';
    return found;
}

int64_t pretend_number(int card, const char *key)
{
    char text[PRETEND_TEXT_SIZE];
    return pretend_text(card, key, text) ? strtoll(text, NULL, 0) : 0;
}

bool pretend_is(int card, const char *key, const char *value)
{
    char text[PRETEND_TEXT_SIZE];
    return pretend_text(card, key, text) && strcmp(text, value) == 0;
}

void pretend_slice_uuid(int card, int slice, char text[PRETEND_TEXT_SIZE])
{
    snprintf(text, PRETEND_TEXT_SIZE, "MIG-%02x%02x1c5e-0b3d-5f2a-9c41-7e6d8a90b1c2", card, slice);
}

/* Adds the pids from `first` up to `end` that hold their lock. The kernel names any one lock, not the lowest. */
static size_t add_contexts(int file, off_t first, off_t end, struct pretend_process *processes, size_t count)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = first, .l_len = end - first};
    if (first >= end || count == PRETEND_MAX_PROCESSES || fcntl(file, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return count;
    processes[count++] = (struct pretend_process){(unsigned)lock.l_start, CONTEXT_BYTES};
    count = add_contexts(file, first, lock.l_start, processes, count);
    return add_contexts(file, lock.l_start + 1, end, processes, count);
}

size_t pretend_processes(int card, bool graphics, struct pretend_process processes[PRETEND_MAX_PROCESSES])
{
    size_t count = 0;
    FILE *listed = read_fact(card, graphics ? "graphics" : "processes");
    char line[PRETEND_TEXT_SIZE];
    while (listed && count < PRETEND_MAX_PROCESSES && fgets(line, sizeof line, listed)) {
        char *rest = NULL;
        processes[count].pid = (unsigned)strtoul(line, &rest, 10);
        processes[count++].memory = strtoull(rest, NULL, 10);
    }
    if (listed)
        fclose(listed);
    int contexts = graphics ? -1 : open_fact(card, "contexts", O_RDONLY);
    if (contexts >= 0) {
        count = add_contexts(contexts, 1, INT_MAX, processes, count);
        close(contexts);
    }
    return count;
}

uint64_t pretend_used_memory(int card)
{
    struct pretend_process processes[PRETEND_MAX_PROCESSES];
    uint64_t used = (uint64_t)pretend_number(card, "used");
    for (int graphics = 0; graphics < 2; graphics++)
        for (size_t i = pretend_processes(card, graphics, processes); i-- > 0;)
            used += processes[i].memory == UINT64_MAX ? 0 : processes[i].memory;
    return used;
}

void pretend_add_context(int card)
{
    /* Left open: the lock then ends with the process, however that ends. */
    int contexts = open_fact(card, "contexts", O_RDONLY | O_CREAT);
    struct flock lock = {.l_type = F_RDLCK, .l_start = getpid(), .l_len = 1};
    if (contexts >= 0)
        fcntl(contexts, F_OFD_SETLK, &lock);
}

static void log_call(const char *call)
{
    int log = open_fact(PRETEND_DRIVER, "calls", O_WRONLY | O_APPEND);
    if (log >= 0) {
        dprintf(log, "%d %s\n", (int)getpid(), call);
        close(log);
    }
}

void pretend_count(const char *call)
{
    static _Atomic int64_t due = -1, count;
    if (due < 0)
        due = pretend_number(PRETEND_DRIVER, "hang_at");
    if (!due)
        return;
    int64_t number = ++count;
    int log = open_fact(PRETEND_DRIVER, "entries", O_WRONLY | O_APPEND);
    if (log >= 0) {
        dprintf(log, "%d %lld %s\n", (int)getpid(), (long long)number, call);
        close(log);
    }
    while (number == due && pretend_number(PRETEND_DRIVER, "hang_at") == due)
        usleep(20000);
}

int pretend_enter(const char *call)
{
    char key[PRETEND_TEXT_SIZE], fault[PRETEND_TEXT_SIZE];
    log_call(call);
    pretend_count(call);
    snprintf(key, sizeof key, "fault.%s", call);
    if (!pretend_text(PRETEND_DRIVER, key, fault))
        return 0;
    if (strcmp(fault, "crash") == 0) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    /* Like a process stuck in the kernel, it ignores polite signals. It ends with the fault, so none outlives a test.
     */
    if (strcmp(fault, "hang") == 0) {
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, &before);
        while (pretend_is(PRETEND_DRIVER, key, "hang"))
            usleep(20000);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    return (int)pretend_number(PRETEND_DRIVER, key);
}

int pretend_open_node(const char *name)
{
    char path[PATH_MAX];
    if (!pretend_text(PRETEND_DRIVER, "module", path))
        return 0;
    snprintf(path, sizeof path, "/dev/%s", pretend_number(PRETEND_DRIVER, "wsl") ? "dxg" : name);
    int node = open(path, O_RDWR | O_CLOEXEC);
    if (node < 0)
        return errno == ENOENT && access("/usr/bin/nvidia-modprobe", X_OK) == 0 ? 0 : errno;
    close(node);
    return 0;
}

int pretend_open_card(int card)
{
    char name[PRETEND_TEXT_SIZE];
    snprintf(name, sizeof name, "nvidia%d", (int)pretend_number(card, "minor"));
    return pretend_open_node(name);
}

int pretend_compare_with_module(void)
{
    char module[PRETEND_TEXT_SIZE];
    return pretend_text(PRETEND_DRIVER, "module", module) ? strverscmp(pretend_version, module) : 0;
}
