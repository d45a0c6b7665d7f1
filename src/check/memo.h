/* Spares a repeat run the reading of a whole Python environment. A memo holds the outcome of an analysis that let the
 * job go, with the journal of all that it rested on. One that is stale, damaged or of another format is ignored.
 *
 * There are 64 of them, for Python and Java commands. One is used only while every question in its journal has the same
 * answer.
 */
#ifndef BERTH_CHECK_MEMO_H
#define BERTH_CHECK_MEMO_H

#include "base/journal.h"
#include "check/check.h"

struct memo {
    struct plan plan;
    strings warnings;
    int launcher_gpus;
};

/* All that the outcome depends on and that the journal does not see. `check` has analysed the machine alone. */
uint64_t memo_key(const struct check *check, strings command, bool uses_gpu);
bool memo_recall(const struct check *check, uint64_t key, struct memo *memo);
/* Failing to write it is no error. */
void memo_keep(const struct check *check, uint64_t key, const struct memo *memo, const struct journal *journal);

#endif
