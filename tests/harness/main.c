/* The operator harness: compares libberth with a plain reference, on the back end that the BERTH_* variables choose. */
#include "judge.h"

#include <fcntl.h>
#include <getopt.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: harness [OPTION...] [TEXT...]\n"
    "Runs the cases whose names, such as \"elementwise/exp f32\", contain any TEXT, or else all.\n"
    "  --quick     fewer and smaller cases: for an interpreter or a sanitizer\n"
    "  --huge      the family \"huge\" alone, on over 2^32 elements; it needs 22 GB on the device\n"
    "  --jobs N    how many processes share the cases (1 with --quick or --huge, and else one for each core up to "
    "16).\n"
    "              Asking for 1 keeps them in this process, for a debugger.\n"
    "  --part I/N  only part I, from 1, of N\n"
    "  --seed N    other random cases and values (0)\n"
    "  --verbose   name and time each case, and list a graph that fails\n";

static const struct family {
    const char *name;
    void (*run)(void);
    bool has_routes; /* it runs with the statistics on, which say whose code did the work */
} families[] = {
    {"matmul", family_matmul, true},
    {"convolution", family_convolution, true},
    {"pooling", family_pooling, true},
    {"reductions", family_reductions},
    {"rows", family_rows},
    {"views", family_views},
    {"graphs", family_graphs},
    {"making", family_making},
    {"huge", family_huge, true},
    {"elementwise", family_elementwise},
    {"promotion", family_promotion},
};
_Static_assert(COUNT(families) <= FAMILIES_MOST, "a tally needs a row for each family");

enum {
    JOBS_USUAL = 16,
    JOB_FINISHED = 0,
    JOB_CANNOT_START = 2,
    JOB_DEVICE_FAULTED = 3,
};

enum {
    POOL_USUAL,
    POOL_UNFUSED,
    POOL_COUNTED,
    POOL_COUNT
};
static const char *const pool_settings[POOL_COUNT] = {NULL, "codegen=off", "stats=on stats-top=1000"};

struct shared {
    atomic_llong claimed;
    struct tally tallies[JOBS_MOST];
};

static void add_route(struct tally *tally, const char *name, int64_t count)
{
    for (struct route *route = tally->routes; route < tally->routes + ROUTES_MOST; route++) {
        if (!*route->name)
            snprintf(route->name, sizeof(route->name), "%s", name);
        if (strcmp(route->name, name) == 0) {
            route->count += count;
            return;
        }
    }
}

/* The report has a line for each operator and route. */
static void note_statistics(berth_context context)
{
    double compiled = berth_statistic(context, "kernels.compiled");
    job.tally->compiled += isnan(compiled) ? 0 : (int64_t)compiled;
    char *report = berth_statistics(context, BERTH_JSON), *end = report ? strstr(report, "\"families\"") : NULL;
    if (end)
        *end = '\0';
    for (const char *entry = report; entry && (entry = strstr(entry, "\"family\"")); entry++) {
        char family[24], route[36], count[20], name[sizeof(job.tally->routes->name)];
        if (sscanf(entry, "\"family\": \"%23[^\"]\", \"route\": \"%35[^\"]\", \"count\": %19[0-9]", family, route,
                   count) != 3)
            continue;
        snprintf(name, sizeof(name), "%s by %s", family, route);
        add_route(job.tally, name, strtoll(count, NULL, 10));
    }
    free(report);
}

/* A release prints the statistics, which would bury the harness's own report. */
static berth_status release_quietly(berth_context context)
{
    int kept = dup(STDERR_FILENO), sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool quiet = kept >= 0 && sink >= 0 && dup2(sink, STDERR_FILENO) >= 0;
    berth_status status = berth_release(context);
    if (quiet)
        dup2(kept, STDERR_FILENO);
    close(kept);
    close(sink);
    return status;
}

static int run_families(const berth_context contexts[POOL_COUNT])
{
    job.unfused = contexts[POOL_UNFUSED];
    snprintf(job.tally->place, sizeof(job.tally->place), "%s (%s)", berth_context_place(job.unfused),
             berth_context_name(job.unfused));
    for (int i = 0; i < COUNT(families); i++) {
        job.tally->family = i;
        job.family = families[i].name;
        job.context = contexts[families[i].has_routes ? POOL_COUNTED : POOL_USUAL];
        berth_bind(job.context);
        job.default_type = berth_type_of(berth_zeros(BERTH_DEFAULT, BERTH_SHAPE(0)));
        if (!options.huge || families[i].run == family_huge)
            families[i].run();
        /* The next family may run in another pool, which cannot use what this one has cached. */
        berth_trim();
    }
    for (int i = 0; i < POOL_COUNT; i++)
        note_statistics(contexts[i]);
    return job.broken ? JOB_DEVICE_FAULTED : JOB_FINISHED;
}

static int run_job(struct shared *shared, int index)
{
    job.tally = &shared->tallies[index];
    job.claimed = &shared->claimed;
    berth_pool pools[POOL_COUNT];
    berth_context contexts[POOL_COUNT];
    int count = 0;
    for (; count < POOL_COUNT; count++) {
        pools[count] = berth_pool_new(pool_settings[count]);
        contexts[count] = berth_acquire(pools[count], 0);
        if (berth_check(contexts[count]) != BERTH_OK) {
            fprintf(stderr, "harness: %s\n", berth_last_error());
            berth_pool_free(pools[count]);
            break;
        }
    }
    int outcome = count == POOL_COUNT ? run_families(contexts) : JOB_CANNOT_START;
    while (count-- > 0) {
        berth_status status = (count == POOL_COUNTED ? release_quietly : berth_release)(contexts[count]);
        if (status != BERTH_OK && outcome == JOB_FINISHED) {
            printf("FAILED to release a context: %s\n", berth_last_error());
            outcome = JOB_DEVICE_FAULTED;
        }
        berth_pool_free(pools[count]);
    }
    return outcome;
}

static pid_t start_job(struct shared *shared, int index)
{
    pid_t child = fork();
    if (child == 0)
        exit(run_job(shared, index));
    if (child < 0)
        perror("harness: fork");
    return child;
}

/* A job that crashes, or whose device faults, is started again, so that one fault does not hide the rest. Returns
 * whether none did. */
static bool run_jobs(struct shared *shared)
{
    pid_t children[JOBS_MOST];
    bool whole = true;
    for (int i = 0; i < options.jobs; i++)
        whole &= (children[i] = start_job(shared, i)) > 0;
    int status, restarts = 0;
    for (pid_t child; (child = wait(&status)) > 0;) {
        for (int i = 0; i < options.jobs; i++) {
            struct tally *tally = &shared->tallies[i];
            if (children[i] != child || status == 0)
                continue;
            whole = false;
            bool crashed = *tally->current;
            if (crashed) {
                printf("FAILED %s: %s\n", tally->current,
                       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "the process ended");
                tally->families[tally->family].failed++;
                *tally->current = '\0';
            }
            if ((crashed || (WIFEXITED(status) && WEXITSTATUS(status) == JOB_DEVICE_FAULTED)) &&
                restarts++ < JOBS_USUAL)
                children[i] = start_job(shared, i);
        }
    }
    return whole;
}

static void add_counts(struct family_counts *to, const struct family_counts *from)
{
    to->cases += from->cases;
    to->failed += from->failed;
    to->checks += from->checks;
    to->elements += from->elements;
    to->seconds += from->seconds;
}

static void add_tally(struct tally *to, const struct tally *from)
{
    if (*from->place)
        memcpy(to->place, from->place, sizeof(to->place));
    to->compiled += from->compiled;
    for (int i = 0; i < COUNT(families); i++)
        add_counts(&to->families[i], &from->families[i]);
    for (int i = 0; i < FUNCTIONS_MOST; i++)
        EACH_FLOAT (type)
            if (from->worst[i][type].seen && from->worst[i][type].error >= to->worst[i][type].error)
                to->worst[i][type] = from->worst[i][type];
    for (int i = 0; i < ROUTES_MOST && *from->routes[i].name; i++)
        add_route(to, from->routes[i].name, from->routes[i].count);
}

static void print_counts(const char *name, const struct family_counts *counts)
{
    printf("%-24s%12lld%12lld%12lld%12lld%12.1f\n", name, (long long)counts->cases, (long long)counts->failed,
           (long long)counts->checks, (long long)counts->elements, counts->seconds);
}

static struct family_counts print_summary(const struct tally *tally)
{
    print_worst_errors(tally);
    printf("\nran on %s, and compiled %lld kernels\n", *tally->place ? tally->place : "nothing",
           (long long)tally->compiled);
    for (int i = 0; i < ROUTES_MOST && *tally->routes[i].name; i++)
        printf("%-48s%12lld calls\n", tally->routes[i].name, (long long)tally->routes[i].count);
    printf("\n%-24s%12s%12s%12s%12s%12s\n", "family", "cases", "failed", "checks", "elements", "seconds");
    struct family_counts all = {0};
    for (int i = 0; i < COUNT(families); i++) {
        if (tally->families[i].cases)
            print_counts(families[i].name, &tally->families[i]);
        add_counts(&all, &tally->families[i]);
    }
    print_counts("all", &all);
    return all;
}

/* A number from 1 to `most` that `ending` follows, or else 0. */
static int count_in(const char *text, char ending, int most)
{
    char *end;
    long count = strtol(text, &end, 10);
    return *end == ending && count >= 1 && count <= most ? (int)count : 0;
}

static bool read_option(int option, const char *text)
{
    char *end;
    switch (option) {
    case 'q':
        return options.quick = true;
    case 'h':
        return options.huge = true;
    case 'v':
        return options.verbose = true;
    case 'j':
        return (options.jobs = count_in(text, '\0', JOBS_MOST)) > 0;
    case 'p':
        options.parts = strchr(text, '/') ? count_in(strchr(text, '/') + 1, '\0', INT32_MAX) : 0;
        return (options.part = count_in(text, '/', options.parts)) > 0;
    case 's':
        options.seed = strtoull(text, &end, 10);
        return end > text && !*end;
    default:
        return false;
    }
}

static bool read_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"quick", no_argument, NULL, 'q'},
        {"huge", no_argument, NULL, 'h'},
        {"verbose", no_argument, NULL, 'v'},
        {"jobs", required_argument, NULL, 'j'},
        {"part", required_argument, NULL, 'p'},
        {"seed", required_argument, NULL, 's'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;)
        if (!read_option(option, optarg))
            return false;
    options.filters = argv + optind;
    options.filter_count = argc - optind;
    return true;
}

static int usual_jobs(void)
{
    cpu_set_t cores;
    if (options.quick || options.huge || sched_getaffinity(0, sizeof(cores), &cores) != 0)
        return 1;
    return CPU_COUNT(&cores) < JOBS_USUAL ? CPU_COUNT(&cores) : JOBS_USUAL;
}

int main(int argc, char **argv)
{
    if (!read_options(argc, argv)) {
        fputs(usage, stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct shared *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        perror("harness: mmap");
        return 1;
    }
    double start = seconds_now();
    bool in_this_process = options.jobs == 1;
    options.jobs = options.jobs ? options.jobs : usual_jobs();
    bool whole = in_this_process ? run_job(shared, 0) == JOB_FINISHED : run_jobs(shared);
    for (int i = 1; i < options.jobs; i++)
        add_tally(&shared->tallies[0], &shared->tallies[i]);
    struct family_counts all = print_summary(&shared->tallies[0]);
    bool passed = whole && all.cases > 0 && all.failed == 0;
    printf("\n%s: %lld of %lld cases failed in %.1f s%s\n", passed ? "PASSED" : "FAILED", (long long)all.failed,
           (long long)all.cases, seconds_now() - start, whole ? "" : ", and a job ended badly");
    return passed ? 0 : 1;
}
