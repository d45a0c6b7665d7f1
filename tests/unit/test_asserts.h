/* cmocka, and the checks that the tests of the runtime add to it. */
#ifndef BERTH_TESTS_UNIT_TEST_ASSERTS_H
#define BERTH_TESTS_UNIT_TEST_ASSERTS_H

#include "base/error.h" /* before cmocka makes `fail` a macro */
#include "berth.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define assert_ok(call)                         \
    do {                                        \
        if ((call) != BERTH_OK)                 \
            fail_msg("%s", berth_last_error()); \
    } while (0)

#define assert_refused(call, status, words)                                                           \
    do {                                                                                              \
        berth_status found_ = (call);                                                                 \
        if (found_ != (status) || !strstr(berth_last_error(), words))                                 \
            fail_msg("wanted %d, \"%s\"; got %d, \"%s\"", status, words, found_, berth_last_error()); \
    } while (0)

/* cmocka's assert_float_equal lets NaN pass, and NaN is how a call that gives a number fails. */
#define assert_near(found, wanted, margin) assert_true(fabs((found) - (wanted)) <= (margin))

#endif
