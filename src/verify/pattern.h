/* Writing a pattern over buffers and checking it, where the buffers lie: on the device, or on the host if pinned. */
#ifndef BERTH_VERIFY_PATTERN_H
#define BERTH_VERIFY_PATTERN_H

#include "verify/trial.h"

/* The buffers count as one run of words, each of which depends on its place in that run. Sizes are multiples of 16. */
struct pattern {
    struct raw_buffer *const *buffers;
    size_t buffer_count;
    uint64_t seed;
    bool inverted;
    struct raw_buffer *tally; /* where the device counts */
};

struct pattern_outcome {
    struct pattern_tally tally;
    uint64_t words;          /* how many there are */
    uintptr_t first_address; /* of the first wrong word */
};

/* A pattern unlike any before it, as yet over no buffers. */
berth_status pattern_new(struct trial *trial, struct pattern *pattern);
berth_status pattern_write(struct trial *trial, const struct pattern *pattern);
berth_status pattern_check(struct trial *trial, const struct pattern *pattern, struct pattern_outcome *outcome);
/* Whether every word was read and right. If not, it fails the check, saying what was wrong and `where`. */
bool pattern_holds(const struct trial *trial, const struct pattern_outcome *outcome, const char *where,
                   struct verify_check *check);

#endif
