/* What the code takes for granted about data/, so that a slip in a new row fails here and says where it is. */
#include "compat/build_fit.h"
#include "compat/libraries.h"
#include "inspect/python/frameworks.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static struct arena arena;

static void require(bool holds, const struct row *row, const char *otherwise)
{
    if (!holds)
        fail_msg("the row with %s %s and %s %s %s", row->headings[0], row->cells[0], row->headings[1], row->cells[1],
                 otherwise);
}

static void rows_go_from_the_oldest_to_the_newest(void **state)
{
    (void)state;
    static const struct {
        const struct table *table;
        const char *column;
    } orders[] = {{&table_cuda, "cuda"},   {&table_cuda, "paired_driver"}, {&table_cuda, "ptx_isa"},
                  {&table_gpus, "cc"},     {&table_cudnn, "cudnn"},        {&table_cuda_wheels, "cuda"},
                  {&table_gpu_names, "sm"}};
    for (size_t i = 0; i < COUNT(orders); i++) {
        struct version before = {0};
        EACH (row, *orders[i].table) {
            struct version own = cell_version(row, orders[i].column);
            require(own.count && !version_below(own, before), row, "is out of order");
            before = own;
        }
    }
}

static void spans_and_pins_can_be_read(void **state)
{
    (void)state;
    struct span *spans;
    size_t count;
    need_list pins = {0};
    EACH (row, table_cudnn) {
        require(spans_parse(&arena, cell(row, "cuda"), &spans, &count) && count, row, "has a bad span of CUDA");
        require(spans_parse(&arena, cell(row, "cudnn"), &spans, &count) && count == 1, row, "has a bad span of cuDNN");
        require(span_has_release(*spans, cell_version(row, "newest")), row, "has a newest outside its span");
    }
    EACH (row, table_cuda_wheels)
        require(needs_parse(&arena, cell(row, "pins"), &pins), row, "has a bad pin");
}

static void each_card_is_dropped_with_the_release_that_drops_it(void **state)
{
    (void)state;
    EACH (card, table_gpus) {
        int sm = sm_of_name(&arena, cell(card, "cc"));
        EACH (release, table_cuda) {
            struct version least = cell_version(release, "sm_min");
            require(!least.count || cuda_dropped(cell_version(release, "cuda"), sm) == (sm < least.part[0]), card,
                    text_format(&arena, "has a last_cuda that CUDA %s's sm_min contradicts", cell(release, "cuda")));
        }
    }
}

static void each_name_leads_to_its_own_row(void **state)
{
    (void)state;
    EACH (row, table_gpu_names) {
        int sm = cell_version(row, "sm").part[0];
        strings names = text_words(&arena, cell(row, "names"), ",");
        require(family_of_sm(sm), row, "has no row in gpus.tsv");
        EACH (name, names)
            require(sm_of_name(&arena, *name) == sm, row, text_format(&arena, "is not found by %s", *name));
    }
    assert_int_equal(sm_of_name(&arena, "R200"), 107);
}

static void each_release_has_the_names_of_its_libraries(void **state)
{
    (void)state;
    EACH (row, table_cuda)
        require(library_soname(&arena, "cublas", cell_version(row, "cuda")), row, "has no column in libraries.tsv");
}

/* A word that the code does not know would make the row do nothing. */
static void each_step_of_a_framework_is_understood(void **state)
{
    (void)state;
    EACH (row, table_frameworks) {
        const char *package = cell(row, "package"), *how = cell(row, "how");
        const struct framework *framework = framework_of(package);
        require(text_is(package, "*") || (framework && text_is(framework->name, package)), row, "is of no framework");
        require(text_matches(how, text_is(package, "*") ? "open beside" : "import global wheel retry open find link"),
                row, "has an unknown how");
        require(text_matches(cell(row, "need"), "import gpu asked some optional"), row, "has an unknown need");
        strings words = text_words(&arena, cell(row, "libraries"), " ");
        EACH (word, words)
            require(strchr(*word, '.') || library_row(*word), row, "has a stem that libraries.tsv lacks");
    }
}

static void a_wheel_that_is_named_has_the_library(void **state)
{
    (void)state;
    static const struct {
        const char *library;
        int cuda;
        const char *wheel;
    } cases[] = {
        {"libcublas.so.12", 13, "nvidia-cublas-cu12"},
        {"libcufft.so.12", 0, "nvidia-cufft==12.*"},
        {"libcurand.so.10", 13, "nvidia-curand==10.*"},
        {"libcudnn_ops.so.9", 13, "nvidia-cudnn-cu13==9.*"},
        {"libnccl.so.2", 13, "nvidia-nccl-cu13"},
        {"libcublas.so", 12, "nvidia-cublas-cu12"},
        {"libcufile.so.0", 13, "nvidia-cufile"},
        {"libnvvm.so.4", 13, "nvidia-cuda-nvcc"},
        {"libnvToolsExt.so.1", 12, "nvidia-nvtx-cu12<12.9"},
        {"libnvToolsExt.so.1", 13, "nvidia-nvtx-cu12<12.9"},
        {"libcusolver.so.11", 13, "nvidia-cusolver-cu12"},
        {"libcufft.so.10", 12, "nvidia-cufft-cu11"},
        {"libcublas.so.10", 12, "none"},
        {"libcusolver.so.10", 11, "none"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct version cuda = {{cases[i].cuda}, cases[i].cuda != 0};
        assert_string_equal(text_or(library_wheel(&arena, cases[i].library, cuda), "none"), cases[i].wheel);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_go_from_the_oldest_to_the_newest),
        cmocka_unit_test(spans_and_pins_can_be_read),
        cmocka_unit_test(each_card_is_dropped_with_the_release_that_drops_it),
        cmocka_unit_test(each_name_leads_to_its_own_row),
        cmocka_unit_test(each_release_has_the_names_of_its_libraries),
        cmocka_unit_test(each_step_of_a_framework_is_understood),
        cmocka_unit_test(a_wheel_that_is_named_has_the_library),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
