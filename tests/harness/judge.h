/* Comparing what the library gave with what it ought to have. */
#ifndef HARNESS_JUDGE_H
#define HARNESS_JUDGE_H

#include "array.h"

/* Checks the tensor's type, shape and values. It is read directly for LAYOUT_PLAIN, and otherwise assigned to a view
 * between guards. */
void expect(const struct array *wanted, enum layout target);
/* Checks that a view holds these values, and that its guards are whole. */
void expect_in(const struct array *wanted, const struct guarded *target);
/* Checks a figure, such as a moment of random numbers. */
void expect_near(const char *what, real found, real wanted, real margin);
/* Checks that `make` gives BERTH_ERROR_ARGUMENT. */
#define EXPECT_REFUSAL(make)                      \
    do {                                          \
        berth_scope scope = berth_scope_begin();  \
        expect_refusal(#make, berth_check(make)); \
        berth_scope_end(scope);                   \
    } while (0)
void expect_refusal(const char *what, berth_status status);

/* Prints, for each function that has a tolerance, the worst error in `tally` and the limit. */
void print_worst_errors(const struct tally *tally);

#endif
