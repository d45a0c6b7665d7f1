/* Sizes and durations, as people type and read them. */
#include "base/units.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static struct arena arena;

static struct error error;

static void every_spelling_of_a_size(void **state)
{
    (void)state;
    static const char *const six[] = {"6G", "6GiB", "6 GB", " 6g ", "6144m", "6.0Gi", "6442450944"};
    int64_t bytes = 0;
    for (size_t i = 0; i < COUNT(six); i++) {
        assert_true(size_parse(six[i], &bytes, &error));
        assert_int_equal(bytes, (int64_t)6 << 30);
    }
}

static void a_wrong_size_is_named(void **state)
{
    (void)state;
    static const char *const wrong[] = {"", "G", "-1G", "1,5G", "1.2.3", "6 G B", "6X", "1e3", "99999999T"};
    int64_t bytes = 0;
    for (size_t i = 0; i < COUNT(wrong); i++) {
        assert_false(size_parse(wrong[i], &bytes, &error));
        assert_true(text_has(error.message, text_format(&arena, "'%s'", wrong[i])));
    }
}

static void a_duration_is_above_zero(void **state)
{
    (void)state;
    double seconds = 0;
    assert_true(duration_parse("1.5h", &seconds, &error) && seconds == 5400);
    assert_true(duration_parse("250ms", &seconds, &error) && seconds == 0.25);
    assert_true(duration_parse("90", &seconds, &error) && seconds == 90);
    assert_true(duration_parse("3h05m", &seconds, &error) && seconds == 11100);
    assert_true(duration_parse("1 hour 30 minutes", &seconds, &error) && seconds == 5400);
    assert_false(duration_parse("1h30", &seconds, &error) || duration_parse("1h-5m", &seconds, &error));
    assert_false(duration_parse("", &seconds, &error) || duration_parse("1e3s", &seconds, &error));
    assert_false(duration_parse("0", &seconds, &error) || duration_parse("1:30", &seconds, &error));
}

static void both_are_shown_briefly(void **state)
{
    (void)state;
    assert_string_equal(size_text(&arena, (int64_t)81559 << 20), "79.6 GiB");
    assert_string_equal(size_text(&arena, 64 << 20), "64 MiB");
    assert_string_equal(size_text(&arena, -1), "?");
    assert_string_equal(duration_text(&arena, 45), "45s");
    assert_string_equal(duration_text(&arena, 3 * 3600 + 5 * 60), "3h05m");
    assert_string_equal(duration_text(&arena, 52 * 3600), "2d04h");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_size),
        cmocka_unit_test(a_wrong_size_is_named),
        cmocka_unit_test(a_duration_is_above_zero),
        cmocka_unit_test(both_are_shown_briefly),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
