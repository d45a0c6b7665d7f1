/* A run of the harness: its options, its cases, and what they count.
 *
 *   family   a function that goes through its cases in a fixed order
 *   case     a few checks with a name. Its random numbers depend on the name and the seed alone.
 *   job      a process. Each goes through every family, and runs the cases that no other has claimed.
 */
#ifndef HARNESS_RUN_H
#define HARNESS_RUN_H

#include "number.h"

#include <stdatomic.h>

enum {
    JOBS_MOST = 64,
    FAMILIES_MOST = 16,
    FUNCTIONS_MOST = 64,
    ROUTES_MOST = 16,
    TEXT_SIZE = 256,
};

struct options {
    bool quick, huge, verbose;
    int jobs, part, parts;
    uint64_t seed;
    char **filters;
    int filter_count;
};
extern struct options options;

struct family_counts {
    int64_t cases, failed, checks, elements;
    double seconds;
};

struct worst {
    double error;
    bool seen;
};

struct route {
    char name[64];
    int64_t count;
};

/* What one job has seen. It lies in memory that the first process shares, so that it outlasts a crash. */
struct tally {
    char place[TEXT_SIZE], current[TEXT_SIZE];
    int family;
    struct family_counts families[FAMILIES_MOST];
    struct worst worst[FUNCTIONS_MOST][BERTH_F64 + 1];
    struct route routes[ROUTES_MOST];
    int64_t compiled;
};

struct job {
    struct tally *tally;
    atomic_llong *claimed; /* how many cases the jobs have taken between them */
    const char *family;
    berth_type default_type;
    berth_context context, unfused; /* the second has codegen=off */
    bool broken;                    /* the device has faulted, so this process takes no more cases */
};
extern struct job job;

/* CASE("add %s", name) { ... } runs the block in a scope of its own, if the case is this job's. */
#define CASE(...) for (bool running = case_begin(__VA_ARGS__); running; running = case_end())
bool case_begin(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns false. */
bool case_end(void);

/* Says what the checks that follow are about, should one fail. */
void case_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void case_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool case_has_failed(void);
/* Whether a call succeeded. If not, the case fails with the library's message. */
bool case_succeeds(berth_status status, const char *what);
void case_count_check(int64_t elements);

/* Zeroed memory, and text, that last until the case ends. */
void *case_memory(int64_t count, size_t size);
const char *case_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

uint64_t draw_word(void);
/* From `least` to `most`, with both. */
int64_t draw(int64_t least, int64_t most);
real draw_between(real least, real most);
#define DRAW_FROM(array) ((array)[draw(0, COUNT(array) - 1)])

static inline int64_t by_size(int64_t quick, int64_t full)
{
    return options.quick ? quick : full;
}

double seconds_now(void);

void family_elementwise(void);
void family_promotion(void);
void family_views(void);
void family_reductions(void);
void family_rows(void);
void family_graphs(void);
void family_making(void);
void family_matmul(void);
void family_convolution(void);
void family_pooling(void);
void family_huge(void);

#endif
