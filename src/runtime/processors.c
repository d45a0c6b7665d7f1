/* How many processors the process may use. A limit that cannot be read is no limit. */
#include "runtime/processors.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int limited(int count, long long limit)
{
    return limit > 0 && limit < count ? (int)limit : count;
}

static int processors_in_mask(void)
{
    /* One set holds 1,024 processors, and Linux can be built for 8,192. */
    cpu_set_t sets[8];
    if (sched_getaffinity(0, sizeof(sets), sets) == 0)
        return CPU_COUNT_S(sizeof(sets), sets);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof(path), "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* The first or second word of a file as a number, or 0. */
static long long read_number(const char *folder, const char *name, bool second)
{
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    char line[64];
    const char *word = fgets(line, sizeof(line), file);
    fclose(file);
    if (word && second)
        word = strchr(word, ' ');
    return word ? strtoll(word, NULL, 10) : 0;
}

/* In processors, rounded up, or 0. */
static long long quota_of(const char *folder, bool unified)
{
    long long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", false);
    long long period = quota > 0 ? read_number(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified) : 0;
    return period > 0 ? (quota - 1) / period + 1 : 0;
}

/* A quota binds all the groups below it. In a container, the top of the mount can be the process's own group. */
static int within_group(int count, const char *root, char *group, bool unified)
{
    for (;;) {
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof(folder), "%s/sys/fs/cgroup%s%s", root, unified ? "" : "/cpu", group) < PATH_MAX)
            count = limited(count, quota_of(folder, unified));
        char *slash = strrchr(group, '/');
        if (!slash)
            return count;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

static int within_quotas(int count, const char *root)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return count;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        /* "number:controllers:group", where version 2 names no controllers. */
        char *group = line;
        group[strcspn(group, "\n")] = '\0';
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        bool unified = !*controllers;
        if (unified || lists_cpu(controllers))
            count = within_group(count, root, group, unified);
    }
    free(line);
    fclose(file);
    return count;
}

int processors_allowed(int count, const char *root)
{
    static const char *const variables[] = {"OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"};
    count = within_quotas(count, root);
    for (size_t i = 0; i < sizeof(variables) / sizeof(variables[0]); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            count = limited(count, strtoll(value, NULL, 10));
    }
    return count;
}

int threads_to_use(int setting)
{
    return setting > 0 ? setting : processors_allowed(processors_in_mask(), "");
}
