/* An arena must hide no overrun from the address sanitizer, or the fuzzers would miss it; and it has a limit. */
#include "base/encoding.h"
#include "base/file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#if ARENA_IS_CHECKED
#include <sanitizer/asan_interface.h>
#endif

static void assert_ends_after(const void *start, size_t size)
{
#if ARENA_IS_CHECKED
    assert_null(__asan_region_is_poisoned((void *)start, size));
    assert_true(__asan_address_is_poisoned((const char *)start + size));
#else
    (void)start, (void)size;
    skip();
#endif
}

static void nothing_has_slack(void **state)
{
    struct arena *arena = *state;
    struct buffer buffer = {.arena = arena};
    LIST(short) list = {0};
    for (size_t count = 1; count < 100; count++) {
        assert_ends_after(arena_alloc(arena, count, 1), count);
        PUSH(arena, list, 0);
        assert_ends_after(list.items, count * sizeof(short));
        buffer_add(&buffer, "a", 1);
        assert_ends_after(buffer.bytes, count + 1);
    }
    const char *texts[] = {text_split(arena, "one two", " ").items[0], text_decode(arena, "one\r\n", 5),
                           file_read(arena, "/proc/version", NULL)};
    for (size_t i = 0; i < COUNT(texts); i++)
        assert_ends_after(texts[i], strlen(texts[i]) + 1);
}

static void memory_ends_at_the_limit(void **state)
{
    int ends[2], status;
    char said[200] = "";
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        arena_alloc(*state, 1, 1 << 20);
        arena_free(*state);
        for (int i = 0; i < 8; i++)
            arena_alloc(*state, 128, 1 << 20);
        dprintf(STDERR_FILENO, "full, ");
        arena_alloc(*state, 1, 1);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(read(ends[0], said, sizeof(said) - 1) > 0);
    assert_string_equal(
        said, "full, berth: this input takes more than 1024 MiB of memory to analyse, which is berth's limit\n");
    assert_int_equal(WEXITSTATUS(status), 1);
}

int main(void)
{
    struct arena arena = {0};
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(nothing_has_slack, &arena),
                                       cmocka_unit_test_prestate(memory_ends_at_the_limit, &arena)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
