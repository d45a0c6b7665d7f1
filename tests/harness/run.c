/* The life of a case: whether this job takes it, its memory, its random numbers and its failures. */
#include "run.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    FAILURES_SHOWN = 2 /* in each case */
};

struct block {
    struct block *next;
    max_align_t bytes[];
};

struct options options = {.part = 1, .parts = 1};
struct job job;

static struct {
    char note[TEXT_SIZE];
    berth_scope scope;
    struct block *blocks;
    uint64_t key, drawn;
    int failures;
    double start;
} current;

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static bool passes_filters(const char *name)
{
    for (int i = 0; i < options.filter_count; i++)
        if (strstr(name, options.filters[i]))
            return true;
    return options.filter_count == 0;
}

static uint64_t hash_of(const char *name, uint64_t hash)
{
    for (; *name; name++)
        hash = splitmix(hash, (unsigned char)*name);
    return hash;
}

static bool claim(void)
{
    static long long passed;
    long long expected = passed++;
    return atomic_compare_exchange_strong(job.claimed, &expected, passed);
}

bool case_begin(const char *format, ...)
{
    char name[TEXT_SIZE];
    size_t used = (size_t)snprintf(name, sizeof(name), "%s/", job.family);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name + used, sizeof(name) - used, format, arguments);
    va_end(arguments);
    bool in_part = hash_of(name, 0) % (uint64_t)options.parts == (uint64_t)options.part - 1;
    if (job.broken || !passes_filters(name) || !in_part || !claim())
        return false;

    memcpy(job.tally->current, name, sizeof(name));
    job.tally->families[job.tally->family].cases++;
    memset(&current, 0, sizeof(current));
    current.key = hash_of(name, options.seed);
    current.start = seconds_now();
    current.scope = berth_scope_begin();
    return true;
}

bool case_end(void)
{
    berth_status status = berth_scope_end(current.scope);
    if (!current.failures)
        case_succeeds(status, "a call");
    while (current.blocks) {
        struct block *next = current.blocks->next;
        free(current.blocks);
        current.blocks = next;
    }
    double seconds = seconds_now() - current.start;
    struct family_counts *counts = &job.tally->families[job.tally->family];
    counts->failed += current.failures > 0;
    counts->seconds += seconds;
    if (options.verbose)
        printf("%7.3f s  %s\n", seconds, job.tally->current);
    job.tally->current[0] = '\0';
    return false;
}

void case_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current.note, sizeof(current.note), format, arguments);
    va_end(arguments);
}

void case_fail(const char *format, ...)
{
    if (current.failures++ >= FAILURES_SHOWN)
        return;
    char text[4 * TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    printf("FAILED %s%s%s: %s\n", job.tally->current, *current.note ? ", " : "", current.note, text);
}

bool case_has_failed(void)
{
    return current.failures > 0;
}

bool case_succeeds(berth_status status, const char *what)
{
    if (status == BERTH_OK)
        return true;
    case_fail("%s gave \"%s\": %s", what, berth_status_text(status), berth_last_error());
    job.broken |= status == BERTH_ERROR_DRIVER;
    return false;
}

void case_count_check(int64_t elements)
{
    job.tally->families[job.tally->family].checks++;
    job.tally->families[job.tally->family].elements += elements;
}

void *case_memory(int64_t count, size_t size)
{
    struct block *block = calloc(1, sizeof(*block) + (size_t)count * size);
    if (!block) {
        fprintf(stderr, "harness: out of memory in %s\n", job.tally->current);
        exit(1);
    }
    block->next = current.blocks;
    current.blocks = block;
    return block->bytes;
}

const char *case_text(const char *format, ...)
{
    char *text = case_memory(4, TEXT_SIZE);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, 4 * TEXT_SIZE, format, arguments);
    va_end(arguments);
    return text;
}

uint64_t draw_word(void)
{
    return splitmix(current.key, current.drawn++);
}

int64_t draw(int64_t least, int64_t most)
{
    return least + (int64_t)(draw_word() % (uint64_t)(most - least + 1));
}

real draw_between(real least, real most)
{
    return least + (most - least) * (real)(int64_t)(draw_word() >> 1) * 0x1p-63L;
}
