/* The union of intervals, against a plain map of the time. */
#include "trace/spans.c" /* NOLINT(bugprone-suspicious-include): no layer has it */

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static struct spans spans;
static struct trace_span joined[TRACE_MOST_SPANS];

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 33;
}

static uint64_t busy_of(const struct trace_span *items, size_t count)
{
    uint64_t busy = 0;
    for (size_t i = 0; i < count; i++) {
        assert_true(items[i].busy <= items[i].end - items[i].start && (!i || items[i - 1].end <= items[i].start));
        busy += items[i].busy;
    }
    return busy;
}

/* Ten times as many as are kept, each reported up to some thousands of others late. */
static void late_and_overlapping_work_is_counted_once(void **state)
{
    (void)state;
    size_t count = 10 * SPANS_KEPT, lateness = 3000;
    bool *is_busy = calloc(20 * count + lateness + 20, 1);
    uint64_t expected = 0;
    spans.count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t start = 20 * i + next_random() % lateness, end = start + next_random() % 20;
        spans_add(&spans, start, end);
        for (uint64_t time = start; time < end; time++) {
            expected += !is_busy[time];
            is_busy[time] = true;
        }
    }
    free(is_busy);
    assert_int_equal(busy_of(spans.items, spans.count), expected);
    assert_int_equal(spans_join(spans.items, spans.count, joined, TRACE_MOST_SPANS), TRACE_MOST_SPANS);
    assert_int_equal(busy_of(joined, TRACE_MOST_SPANS), expected);
}

static void joining_keeps_the_long_gaps(void **state)
{
    (void)state;
    spans.count = 0;
    for (uint64_t i = 0; i < 3000; i++)
        spans_add(&spans, i / 1000 * 1000000 + 10 * i, i / 1000 * 1000000 + 10 * i + 4);
    assert_int_equal(spans_join(spans.items, spans.count, joined, 3), 3);
    for (size_t i = 0; i < 3; i++)
        assert_true(joined[i].start == i * 1010000 && joined[i].busy == 4000);
}

static void work_over_joined_spans_takes_them_as_even(void **state)
{
    (void)state;
    spans.count = 2;
    spans.items[0] = (struct trace_span){0, 100, 50};
    spans.items[1] = (struct trace_span){200, 300, 10};
    spans_add(&spans, 60, 250);
    assert_int_equal(busy_of(spans.items, spans.count), 30 + 190 + 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_and_overlapping_work_is_counted_once),
        cmocka_unit_test(joining_keeps_the_long_gaps),
        cmocka_unit_test(work_over_joined_spans_takes_them_as_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
