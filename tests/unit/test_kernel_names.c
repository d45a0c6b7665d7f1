/* Short names and families, for the symbols of PyTorch, cuBLAS, cuDNN, CUTLASS, NCCL, Triton, XLA and CuPy. */
#include "base/file.h"
#include "stats/names.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static struct arena arena;

static strings known_names(void)
{
    strings lines = text_words(&arena, file_read(&arena, KNOWN_NAMES, NULL), "\n");
    assert_true(lines.count > 30);
    return strings_from(lines, 1);
}

static void a_name_says_what_the_kernel_does(void **state)
{
    (void)state;
    static const char *const arithmetics[] = {"-", "f32", "tf32"};
    strings lines = known_names();
    EACH (line, lines) {
        const char *symbol = strrchr(*line, '\t') + 1;
        struct kernel_name name = kernel_name_of(&arena, symbol);
        assert_string_equal(text_format(&arena, "%s\t%s\t%s\t%s", name.brief, kernel_families[name.family].id,
                                        arithmetics[name.arithmetic], symbol),
                            *line);
    }
}

static void assert_fits(const char *symbol)
{
    const char *name = kernel_name_of(&arena, symbol).brief;
    assert_in_range(strlen(name), 1, SHORT_NAME_WIDTH);
    for (; *name; name++)
        assert_in_range(*name, ' ', '~');
}

static void a_damaged_name_still_fits(void **state)
{
    (void)state;
    strings lines = known_names();
    EACH (line, lines) {
        const char *symbol = strrchr(*line, '\t') + 1;
        for (size_t at = 0; at < strlen(symbol); at += 5) {
            char *changed = text_copy(&arena, symbol);
            changed[at] = "<(9\033\n\xff>)E"[at % 9];
            assert_fits(changed);
            assert_fits(text_slice(&arena, symbol, at));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_says_what_the_kernel_does),
        cmocka_unit_test(a_damaged_name_still_fits),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
