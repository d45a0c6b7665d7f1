/* Which conclusions a job's figures support, at each threshold, on made-up jobs of any length. */
#include "stats/figures.h"
#include "stats/present.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#define STARTED 1000.0
#define GIB (1ULL << 30)

static struct arena arena;

/* Work that is spread evenly: `load` of the time from `from` to `to`. */
struct stretch {
    double from, to, load;
};

struct made_job {
    const char *what, *expected;
    double elapsed;
    struct stretch stretches[6];
    uint64_t launches, brief, in_graphs; /* by default a thousand long ones */
    const char *kernel, *card;
    int sm;
    struct trace_sum pageable;
};

static uint64_t nanoseconds(double seconds)
{
    return (uint64_t)(1e9 * seconds);
}

static const char *ids_of(const struct summary *summary)
{
    strings ids = {0};
    EACH (conclusion, summary->conclusions)
        PUSH(&arena, ids, conclusion->id);
    summary_lines lines = summary_text(&arena, summary, &(struct presentation){.top = 10});
    assert_in_range(lines.count, 1, 24);
    EACH (line, lines)
        assert_in_range(strlen(line->text), 1, 80);
    return strings_join(&arena, ids, " ");
}

static const char *conclude(const struct made_job *job)
{
    struct trace_span spans[COUNT(job->stretches)];
    struct trace_figures figures = {
        .first_kernel = nanoseconds(STARTED + job->stretches[0].from), .peak_bytes = 10 * GIB, .kernel_count = 1};
    uint64_t busy = 0, launches = job->launches ? job->launches : 1000;
    for (const struct stretch *each = job->stretches; each->to > 0; each++) {
        spans[figures.span_count] =
            (struct trace_span){nanoseconds(STARTED + each->from), nanoseconds(STARTED + each->to),
                                nanoseconds(each->load * (each->to - each->from))};
        busy += spans[figures.span_count++].busy;
    }
    figures.kernels = (struct trace_sum){launches, busy - job->pageable.nanoseconds};
    figures.brief_kernels = (struct trace_sum){job->brief, 2000 * job->brief};
    figures.graph_kernels.count = job->in_graphs;
    figures.copies[TRACE_TO_DEVICE] = figures.pageable_copies[TRACE_TO_DEVICE] = job->pageable;
    struct trace_kernel kernel = {0, launches, figures.kernels.nanoseconds};
    struct trace_header header = {.gpu_count = 1, .processes = 1, .finished = 1};
    struct trace_record record = {&header, text_or(job->kernel, "step"), {{&figures, &kernel, spans}}};
    struct job_card card = {"GPU 0", text_or(job->card, "NVIDIA H100"), .sm = job->sm ? job->sm : 90, .visible = true,
                            .leased = true};
    struct measurements measurements = {
        STARTED, STARTED + job->elapsed, {&card, 1}, &(struct stats_session){STATS_INJECTED}, {&record, 1}};
    return ids_of(summary_of(&arena, &measurements));
}

static void check_jobs(const struct made_job *jobs, size_t count)
{
    for (const struct made_job *job = jobs; job < jobs + count; job++)
        if (!text_is(conclude(job), job->expected))
            fail_msg("%s: '%s', and not '%s'", job->what, conclude(job), job->expected);
}

static void idle_is_a_loop_that_waits_and_never_start_up(void **state)
{
    (void)state;
    static const struct made_job jobs[] = {
        {"healthy", "", 600, {{10, 599, 0.95}}},
        {"starved", "gpu-idle", 600, {{10, 599, 0.2}}},
        {"just under half", "gpu-idle", 600, {{10, 599, 0.49}}},
        {"just over half", "", 600, {{10, 599, 0.51}}},
        {"starved briefly", "gpu-idle", 5, {{2, 5, 0.1}}},
        {"too brief to tell", "", 3, {{0.6, 3, 0.1}}},
        {"starved for days, with pauses", "gpu-idle", 3e5, {{9, 1e5, 0.3}, {1.6e5, 3e5, 0.4}}},
        {"imports, then works", "", 12, {{11, 12, 0.9}}},
        {"imports, then starves briefly", "", 30, {{25, 30, 0.1}}},
        {"compiles after its first kernel", "", 100, {{3, 90, 0.001}, {90, 100, 0.9}}},
        {"compiles between three runs", "", 100, {{3, 4, 1}, {50, 51, 1}, {99, 100, 1}}},
        {"tunes unevenly, then runs", "", 12, {{3, 5, 0.05}, {7, 11, 0.02}, {11.5, 12, 0.5}}},
        {"runs each kernel a few times", "", 12, {{3, 12, 0.01}}, .launches = 9},
        {"works, then writes its results", "", 600, {{5, 100, 0.9}, {100, 600, 0.001}}},
    };
    check_jobs(jobs, COUNT(jobs));
}

static void small_kernels_are_those_that_launching_holds_up(void **state)
{
    (void)state;
    static const struct made_job jobs[] = {
        {"bound by launches", "small-kernels", 12, {{2, 12, 0.2}}, 1000000, 1000000},
        {"in graphs", "", 12, {{2, 12, 0.8}}, 4000000, 4000000, .in_graphs = 3900000},
        {"many small among large", "", 12, {{2, 12, 0.95}}, 300000, 270000},
        {"few, and far between", "gpu-idle", 12, {{2, 12, 0.018}}, 90000, 90000},
        {"a moment of a long job", "", 60, {{2, 4, 0.2}}, 200000, 200000},
    };
    check_jobs(jobs, COUNT(jobs));
}

static void pageable_copies_are_those_that_pinning_would_speed_up(void **state)
{
    (void)state;
    static const struct made_job jobs[] = {
        {"feeds", "pageable-copies", 12, {{2, 12, 0.9}}, .pageable = {1000, 6000000000, 60 * GIB}},
        {"mostly computes", "", 12, {{2, 12, 0.9}}, .pageable = {1000, 4000000000, 40 * GIB}},
        {"loads a model", "", 5, {{3, 5, 0.9}}, .pageable = {1000, 1500000000, 10 * GIB}},
        {"copies a few numbers", "", 12, {{2, 12, 0.9}}, .pageable = {3000000, 6000000000, 60 * GIB}},
    };
    check_jobs(jobs, COUNT(jobs));
}

static void f32_matters_where_the_card_has_tensor_cores(void **state)
{
    (void)state;
    static const struct made_job jobs[] = {
        {"f32", "f32-products", 12, {{2, 12, 0.9}}, .kernel = "ampere_sgemm_128x64_nn"},
        {"TF32", "f32-products", 12, {{2, 12, 0.9}}, .kernel = "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n"},
        {"f16", "", 12, {{2, 12, 0.9}}, .kernel = "ampere_fp16_s16816gemm_fp16_256x128_ldg8_f2f_nn"},
        {"f64", "", 12, {{2, 12, 0.9}}, .kernel = "volta_dgemm_128x64_nn"},
        {"a T4", "f32-products", 12, {{2, 12, 0.9}}, .kernel = "volta_sgemm_32x32_nn", "Tesla T4", 75},
        {"a GTX 1650", "", 12, {{2, 12, 0.9}}, .kernel = "volta_sgemm_32x32_nn", "GeForce GTX 1650", 75},
        {"a GTX 1080", "", 12, {{2, 12, 0.9}}, .kernel = "maxwell_sgemm_32x32_nn", "GeForce GTX 1080", 61},
        {"mostly start-up", "", 12, {{11, 12, 0.9}}, .kernel = "ampere_sgemm_128x64_nn"},
        {"waits for the CPU anyway", "gpu-idle", 12, {{2, 12, 0.2}}, .kernel = "ampere_sgemm_128x64_nn"},
    };
    check_jobs(jobs, COUNT(jobs));
}

static const char *conclude_from_samples(struct card_samples first, struct card_samples second)
{
    struct job_card cards[] = {{"GPU 0", "H100", .visible = true, .leased = true, .samples = first},
                               {"GPU 1", "H100", .index = 1, .visible = true, .leased = true, .samples = second}};
    struct stats_session session = {STATS_UNAVAILABLE, "there is nowhere to write"};
    return ids_of(summary_of(&arena, &(struct measurements){STARTED, STARTED + 100, {cards, 2}, &session}));
}

static void samples_support_less(void **state)
{
    (void)state;
    const struct card_samples empty = {100, 0, .lists_processes = true, .knows_load = true};
    struct card_samples busy = {100, GIB, true, true, .knows_load = true, STARTED + 5, STARTED + 99, 90};
    struct card_samples starved = busy, shared = busy, blind = empty, glimpsed = empty;
    starved.busy_seconds = shared.busy_seconds = 20;
    shared.shared = true;
    blind.lists_processes = false;
    glimpsed.count = 2;
    assert_string_equal(conclude_from_samples(busy, busy), "");
    assert_string_equal(conclude_from_samples(starved, empty), "gpu-idle gpu-unused");
    assert_string_equal(conclude_from_samples(shared, blind), "");
    assert_string_equal(conclude_from_samples(empty, empty), "gpu-never-used");
    assert_string_equal(conclude_from_samples(glimpsed, glimpsed), "");
    assert_string_equal(conclude_from_samples((struct card_samples){0}, (struct card_samples){0}), "");
}

static void figures_have_three_digits(void **state)
{
    (void)state;
    assert_string_equal(seconds_figure(&arena, 4.2e-6), "4.20 us");
    assert_string_equal(seconds_figure(&arena, 0.9996), "1.00 s");
    assert_string_equal(seconds_figure(&arena, 9.996), "10.0 s");
    assert_string_equal(seconds_figure(&arena, 11100), "3h05m");
    assert_string_equal(bytes_figure(&arena, 168), "168 B");
    assert_string_equal(bytes_figure(&arena, 1023 << 20), "1.00 GiB");
    assert_string_equal(count_figure(&arena, 12345678), "12.3 M");
    assert_string_equal(share_figure(&arena, 0.999), "99%");
    assert_string_equal(share_figure(&arena, 0.001), "<1%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_is_a_loop_that_waits_and_never_start_up),
        cmocka_unit_test(small_kernels_are_those_that_launching_holds_up),
        cmocka_unit_test(pageable_copies_are_those_that_pinning_would_speed_up),
        cmocka_unit_test(f32_matters_where_the_card_has_tensor_cores),
        cmocka_unit_test(samples_support_less),
        cmocka_unit_test(figures_have_three_digits),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
