/* traced-job STEP...: a job whose work on the GPU is known by construction. Times are in microseconds, and are really
 * waited for before it holds or ends. The driver starts at the first step that needs it.
 *
 *   kernel NAME TIME, graph-kernel NAME TIME, untimed-kernel      a # in the name becomes the repetition
 *   copy WAY BYTES TIME      to-device, to-host, pageable-to-device, to-pageable, on-device or peer
 *   memset BYTES TIME
 *   repeat COUNT             the next step
 *   device N, stream N, gap TIME      hold for the steps that follow; the gap comes after each piece of work
 *   idle TIME                a negative one makes work overlap
 *   at TIME                  since 1970, for work that must meet another process's
 *   alloc ADDRESS BYTES, pool-alloc ADDRESS BYTES, failed-alloc BYTES, free ADDRESS, pin BYTES, sync TIME
 *   create HANDLE BYTES, map ADDRESS BYTES HANDLE, unmap ADDRESS BYTES, release HANDLE
 *   init, context, reset     start the driver; make the context; destroy it
 *   drop COUNT               CUPTI loses records
 *   load LIBRARY, profile, profiled      load one; start libprofiler.so, which must be loaded; print what it saw
 *   say TEXT, resident       print the text; print "resident KIB"
 *   hold                     print "holding PID", and wait for a line or the end of stdin
 *   fork, close, await SIGNAL      a child exits at once; close all descriptors from 3; block, send and take a signal
 *   exit STATUS, quit STATUS, signal NUMBER      quit is _exit
 */
#include "tracer.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const struct pretend_tracer **tracer;
static uint64_t cursor, gap, repetition, with_context;
static uint32_t device, stream = 7;
static const char *step_name;

static uint64_t number(const char *word)
{
    return (uint64_t)strtoll(word, NULL, 0);
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void catch_up(void)
{
    fflush(stdout);
    while (now() < cursor)
        usleep(1000);
}

static bool is(const char *name)
{
    return strcmp(step_name, name) == 0;
}

static void *symbol(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW), *found = handle ? dlsym(handle, name) : NULL;
    if (!found) {
        fprintf(stderr, "traced-job: %s\n", dlerror());
        exit(1);
    }
    return found;
}

static void init(char **words)
{
    (void)words;
    if (tracer)
        return;
    if (((int (*)(unsigned))symbol("libcuda.so.1", "cuInit"))(0))
        exit(1);
    tracer = symbol("libcuda.so.1", "pretend_tracer");
}

static void call_back(int domain, uint32_t id, const void *data)
{
    if (*tracer)
        (*tracer)->callback(domain, id, data);
}

static void context(char **words)
{
    init(words);
    if (with_context >> device & 1)
        return;
    if (((int (*)(int))symbol("libcuda.so.1", "pretend_use_device"))((int)device))
        exit(1);
    with_context |= (uint64_t)1 << device;
    cursor = cursor ? cursor : now();
    call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
              &(struct cupti_resource){CONTEXT_OF(device)});
}

static void reset(char **words)
{
    context(words);
    with_context &= ~((uint64_t)1 << device);
    call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
              &(struct cupti_resource){CONTEXT_OF(device)});
}

static void work(union pretend_record *record, uint64_t *start, uint64_t *end, const char *time)
{
    context(NULL);
    if (time) {
        *start = cursor;
        *end = cursor + 1000 * number(time);
        cursor = *end + gap;
    }
    if (*tracer)
        (*tracer)->record(record);
}

static void kernel(char **words)
{
    /* A record only points to its name, which must outlive the buffer. */
    static char numbered[4096][128];
    const char *name = is("untimed-kernel") ? "untimed" : words[0], *mark = strchr(name, '#');
    if (mark) {
        char *made = numbered[repetition % 4096];
        snprintf(made, sizeof *numbered, "%.*s%llu%s", (int)(mark - name), name, (unsigned long long)repetition,
                 mark + 1);
        name = made;
    }
    union pretend_record record = {.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .device = device, .stream = stream,
                                              .name = name, .graph_node = is("graph-kernel")}};
    work(&record, &record.kernel.start, &record.kernel.end, is("untimed-kernel") ? NULL : words[1]);
}

static void copy(char **words)
{
#define WAY(name, kind, direction, from, to)                                                                       \
    {                                                                                                              \
        name,                                                                                                      \
        {                                                                                                          \
            CUPTI_ACTIVITY_KIND_##kind, CUPTI_ACTIVITY_MEMCPY_KIND_##direction, CUPTI_ACTIVITY_MEMORY_KIND_##from, \
                CUPTI_ACTIVITY_MEMORY_KIND_##to                                                                    \
        }                                                                                                          \
    }
    static const struct {
        const char *name;
        struct cupti_copy copy;
    } ways[] = {
        WAY("to-device", MEMCPY, HTOD, PINNED, DEVICE),
        WAY("to-host", MEMCPY, DTOH, DEVICE, PINNED),
        WAY("pageable-to-device", MEMCPY, HTOD, PAGEABLE, DEVICE),
        WAY("to-pageable", MEMCPY, DTOH, DEVICE, PAGEABLE),
        WAY("on-device", MEMCPY, DTOD, DEVICE, DEVICE),
        WAY("peer", MEMCPY2, PTOP, DEVICE, DEVICE),
    };
    union pretend_record record = {.copy = {CUPTI_ACTIVITY_KIND_MEMSET}};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(ways[i].name, words[0]) == 0)
            record.copy = ways[i].copy;
    words += is("copy");
    record.copy.bytes = number(words[0]);
    record.copy.device = device;
    record.copy.stream = stream;
    work(&record, &record.copy.start, &record.copy.end, words[1]);
}

static void call(uint32_t id, const uint64_t *arguments, int result, uint64_t microseconds)
{
    uint64_t kept = 0;
    struct cupti_call data = {CUPTI_API_ENTER, "", arguments, &result, .context = CONTEXT_OF(device), .kept = &kept};
    context(NULL);
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    if (microseconds)
        usleep((useconds_t)microseconds);
    data.site = CUPTI_API_EXIT;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

static void allocate(char **words)
{
    uint64_t key = number(words[0]);
    struct cuda_allocation_properties properties = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, (int)device}};
    uint64_t arguments[] = {(uintptr_t)&key, is("pin") || is("failed-alloc") ? key : number(words[1]),
                            (uintptr_t)&properties};
    call(is("pool-alloc") ? CUPTI_CALL_cuMemAllocAsync
         : is("create")   ? CUPTI_CALL_cuMemCreate
         : is("pin")      ? CUPTI_CALL_cuMemHostAlloc
                          : CUPTI_CALL_cuMemAlloc_v2,
         arguments, is("failed-alloc") ? CUDA_ERROR_OUT_OF_MEMORY : 0, 0);
}

static void give_back(char **words)
{
    call(is("free") ? CUPTI_CALL_cuMemFree_v2 : CUPTI_CALL_cuMemRelease, (uint64_t[]){number(words[0])}, 0, 0);
}

static void map(char **words)
{
    uint64_t arguments[] = {number(words[0]), number(words[1]), 0, is("map") ? number(words[2]) : 0};
    call(is("map") ? CUPTI_CALL_cuMemMap : CUPTI_CALL_cuMemUnmap, arguments, 0, 0);
}

static void synchronize(char **words)
{
    call(CUPTI_CALL_cuStreamSynchronize, NULL, 0, number(words[0]));
}

static void set(char **words)
{
    uint64_t value = number(words[0]);
    device = is("device") ? (uint32_t)value : device;
    stream = is("stream") ? (uint32_t)value : stream;
    gap = is("gap") ? 1000 * value : gap;
    cursor = is("at") ? 1000 * value : is("idle") ? (cursor ? cursor : now()) + 1000 * value : cursor;
}

static void drop(char **words)
{
    context(words);
    if (*tracer)
        (*tracer)->drop(number(words[0]));
}

static void load(char **words)
{
    symbol(words[0], "malloc");
}

static void profile(char **words)
{
    (void)words;
    ((void (*)(void))symbol("libprofiler.so", is("profile") ? "profiler_start" : "profiler_report"))();
}

static void say(char **words)
{
    struct rusage usage;
    if (is("say"))
        puts(words[0]);
    else if (getrusage(RUSAGE_SELF, &usage) == 0)
        printf("resident %ld\n", usage.ru_maxrss);
}

static void hold(char **words)
{
    (void)words;
    catch_up();
    printf("holding %d\n", (int)getpid());
    fflush(stdout);
    for (int typed = 0; typed != EOF && typed != '\n';)
        typed = getchar();
}

static void fork_child(char **words)
{
    (void)words;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        call(CUPTI_CALL_cuMemFree_v2, (uint64_t[]){1}, CUDA_ERROR_NOT_INITIALIZED, 0);
        exit(0);
    }
    int status = 1;
    if (waitpid(child, &status, 0) != child || status)
        exit(1);
}

static void close_all(char **words)
{
    (void)words;
    for (int file = 3; file < 256; file++)
        close(file);
}

static void await(char **words)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, (int)number(words[0]));
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), (int)number(words[0]));
    printf("took %d\n", sigwaitinfo(&wanted, NULL));
}

static void end(char **words)
{
    catch_up();
    if (is("signal"))
        raise((int)number(words[0]));
    if (is("quit"))
        _exit((int)number(words[0]));
    exit((int)number(words[0]));
}

static const struct step {
    const char *name;
    int word_count;
    void (*take)(char **words);
} steps[] = {
    /* clang-format off */
    {"kernel", 2, kernel}, {"graph-kernel", 2, kernel}, {"untimed-kernel", 0, kernel}, {"copy", 3, copy},
    {"memset", 2, copy}, {"device", 1, set}, {"stream", 1, set}, {"gap", 1, set}, {"idle", 1, set}, {"at", 1, set},
    {"alloc", 2, allocate}, {"pool-alloc", 2, allocate}, {"failed-alloc", 1, allocate}, {"create", 2, allocate},
    {"pin", 1, allocate}, {"free", 1, give_back}, {"release", 1, give_back}, {"map", 3, map}, {"unmap", 2, map},
    {"sync", 1, synchronize}, {"init", 0, init}, {"context", 0, context}, {"reset", 0, reset}, {"drop", 1, drop},
    {"load", 1, load}, {"profile", 0, profile}, {"profiled", 0, profile}, {"say", 1, say}, {"resident", 0, say},
    {"hold", 0, hold}, {"fork", 0, fork_child}, {"close", 0, close_all}, {"await", 1, await}, {"exit", 1, end},
    {"quit", 1, end}, {"signal", 1, end}, {NULL},
    /* clang-format on */
};

int main(int count, char **words)
{
    for (int at = 1; at < count;) {
        bool repeats = strcmp(words[at], "repeat") == 0 && at + 2 < count;
        uint64_t times = repeats ? number(words[at + 1]) : 1;
        at += repeats ? 2 : 0;
        step_name = words[at++];
        const struct step *step = steps;
        while (step->name && !is(step->name))
            step++;
        if (!step->name || at + step->word_count > count) {
            fprintf(stderr, "traced-job: bad step %s\n", step_name);
            return 2;
        }
        for (repetition = 0; repetition < times; repetition++)
            step->take(words + at);
        at += step->word_count;
    }
    catch_up();
    return 0;
}
