/* The CPU's threads, and how many there are. */
#include "runtime/processors.h"
#include "test_cpu.h"

#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    THREADS = 6,
    MOST_TASKS = 40
};

/* Plain variables, so that the thread sanitizer sees whether they are handed over safely. */
struct tally {
    int calls[MOST_TASKS], by_thread[THREADS];
};

static void count_call(void *user, size_t index, int thread)
{
    struct tally *tally = user;
    int former = tally->by_thread[thread];
    if (index % 8 == 0)
        sched_yield();
    tally->by_thread[thread] = former + 1;
    tally->calls[index]++;
}

/* Returns how many tasks the calling thread did. */
static int run_counted(struct device *device, int count)
{
    struct tally tally = {0};
    cpu_parallel(device, (size_t)count, count_call, &tally);
    int total = 0;
    for (int i = 0; i < MOST_TASKS; i++)
        assert_int_equal(tally.calls[i], i < count);
    for (int i = 0; i < THREADS; i++)
        total += tally.by_thread[i];
    assert_int_equal(total, count);
    return tally.by_thread[0];
}

static void each_task_runs_once_and_has_its_thread_to_itself(void **state)
{
    (void)state;
    struct device *device = open_cpu(VECTOR_BASELINE, THREADS, false);
    assert_int_equal(device->processors, THREADS);
    assert_int_equal(run_counted(device, 1), 1);
    assert_null(((struct cpu_state *)device->state)->crew);
    for (int round = 0; round < 100; round++)
        run_counted(device, pick(MOST_TASKS + 1));
    device_close(device);
}

struct meeting {
    pthread_barrier_t barrier;
    sigset_t masks[THREADS];
};

static void meet(void *user, size_t index, int thread)
{
    (void)index;
    struct meeting *meeting = user;
    pthread_sigmask(SIG_SETMASK, NULL, &meeting->masks[thread]);
    pthread_barrier_wait(&meeting->barrier);
}

static void workers_wake_and_take_no_signals(void **state)
{
    (void)state;
    struct device *device = open_cpu(VECTOR_BASELINE, THREADS, false);
    sigset_t before;
    pthread_sigmask(SIG_SETMASK, NULL, &before);
    struct meeting meeting;
    /* A round ends only if as many threads come as it has tasks. The pause lets them fall asleep. */
    for (int round = 0; round < 3 * THREADS; round++) {
        unsigned count = 1 + (unsigned)round % THREADS;
        assert_int_equal(pthread_barrier_init(&meeting.barrier, NULL, count), 0);
        cpu_parallel(device, count, meet, &meeting);
        pthread_barrier_destroy(&meeting.barrier);
        nanosleep(&(struct timespec){.tv_nsec = round * 50000L}, NULL);
    }
    assert_int_equal(sigismember(&meeting.masks[0], SIGTERM), sigismember(&before, SIGTERM));
    for (int i = 1; i < THREADS; i++)
        assert_true(sigismember(&meeting.masks[i], SIGTERM) && sigismember(&meeting.masks[i], SIGINT));
    device_close(device);
}

static void work_goes_on_when_no_thread_can_be_made(void **state)
{
    (void)state;
    pthread_attr_t usual, impossible;
    assert_int_equal(pthread_getattr_default_np(&usual), 0);
    assert_int_equal(pthread_attr_init(&impossible), 0);
    assert_int_equal(pthread_attr_setstacksize(&impossible, (size_t)1 << 60), 0);
    assert_int_equal(pthread_setattr_default_np(&impossible), 0);
    struct device *device = open_cpu(VECTOR_BASELINE, THREADS, false);
    int own = run_counted(device, MOST_TASKS);
    assert_int_equal(pthread_setattr_default_np(&usual), 0);
    assert_int_equal(own, MOST_TASKS);
    assert_int_equal(run_counted(device, MOST_TASKS), MOST_TASKS);
    device_close(device);
    pthread_attr_destroy(&usual);
    pthread_attr_destroy(&impossible);
}

static void write_under(const char *root, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void quotas_and_variables_limit_the_threads(void **state)
{
    (void)state;
    static const struct {
        const char *file, *text;
        int expected;
    } changes[] = {
        {"proc/self/cgroup", "damaged\n0::/job/step\n", 64},
        {"sys/fs/cgroup/job/step/cpu.max", "max 100000\n", 64},
        {"sys/fs/cgroup/job/cpu.max", "1250000 100000\n", 13},
        {"sys/fs/cgroup/job/step/cpu.max", "400000 50000\n", 8},
        {"proc/self/cgroup", "3:cpuset:/\n0::/\n", 64},
        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n", 64},
        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "600000\n", 64},
        {"proc/self/cgroup", "2:cpu,cpuacct:/docker/unseen\n", 6},
        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n", 64},
    };
    char root[] = P_tmpdir "/berth-cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    unsetenv("OMP_NUM_THREADS");
    unsetenv("SLURM_CPUS_PER_TASK");
    for (int i = 0; i < COUNT(changes); i++) {
        write_under(root, changes[i].file, changes[i].text);
        assert_int_equal(processors_allowed(64, root), changes[i].expected);
    }
    setenv("SLURM_CPUS_PER_TASK", "12", 1);
    static const struct {
        const char *text;
        int expected;
    } values[] = {{"4,2", 4}, {"100", 12}, {"0", 12}, {"-3", 12}, {"many", 12}, {"99999999999999999999", 12}};
    for (int i = 0; i < COUNT(values); i++) {
        setenv("OMP_NUM_THREADS", values[i].text, 1);
        assert_int_equal(processors_allowed(64, root), values[i].expected);
    }
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void the_affinity_mask_limits_the_threads(void **state)
{
    (void)state;
    cpu_set_t former[8], one[8];
    assert_int_equal(sched_getaffinity(0, sizeof(former), former), 0);
    CPU_ZERO_S(sizeof(one), one);
    CPU_SET_S((size_t)sched_getcpu(), sizeof(one), one);
    assert_int_equal(sched_setaffinity(0, sizeof(one), one), 0);
    struct device *device = open_cpu(VECTOR_BASELINE, 0, false);
    assert_int_equal(sched_setaffinity(0, sizeof(former), former), 0);
    assert_int_equal(device->processors, 1);
    device_close(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_and_has_its_thread_to_itself),
        cmocka_unit_test(workers_wake_and_take_no_signals),
        cmocka_unit_test(work_goes_on_when_no_thread_can_be_made),
        cmocka_unit_test(quotas_and_variables_limit_the_threads),
        cmocka_unit_test(the_affinity_mask_limits_the_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
