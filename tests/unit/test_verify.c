/* Whole runs of the checks on the CPU, and on the pretend driver in each state that should warn, skip or fail. */
#include "test_verify.h"
#include "test_pretend.h"

static int open_facts(void **state)
{
    int result = pretend_two_cards(state);
    set_fact("cards", "1");
    set_fact("card0/uuid", PRETEND_UUID);
    return result;
}

/* However a test ended, the runtime must have given everything back to the driver. */
static int close_facts(void **state)
{
    int result = stop_pretending(state);
    assert_int_equal(pretend->held().handles, 0);
    return result;
}

static void assert_gpu(berth_status (*run)(struct trial *trial, struct verify_check *check), enum verify_status status,
                       const char *summary, const char *cause)
{
    struct verify_check check = run_one_check(&gpu_backend, run);
    assert_outcome(&check, status, summary, cause);
}

static void assert_common_checks_pass(const struct verify_result *result, const char *place)
{
    static const char *const names[] = {"vector_add", "matmul",           "nbody",
                                        "memory",     "device_bandwidth", "pcie_bandwidth"};
    const struct verify_check *checks = result->checks;
    assert_string_equal(result->error, "");
    assert_int_equal(result->rounds, 1);
    assert_int_equal(result->running, -1);
    assert_true(result->heartbeat > VERIFY_CHECK_COUNT);
    for (int id = 0; id < VERIFY_CHECK_COUNT; id++)
        assert_string_equal(checks[id].name, names[id]);
    assert_outcome(&checks[VERIFY_VECTOR_ADD], VERIFY_PASS, "100000 doubles, mean 1.000000", "");
    assert_outcome(&checks[VERIFY_MATMUL], VERIFY_PASS, "[[22, 28], [49, 64]]", "");
    assert_int_equal(checks[VERIFY_MATMUL].step_count, 3);
    for (int step = 0; step < 3; step++)
        assert_string_equal(checks[VERIFY_MATMUL].steps[step].device, place);
    assert_outcome(&checks[VERIFY_NBODY], VERIFY_PASS, "interactions a second", "");
    assert_true(figure(&checks[VERIFY_NBODY], "interactions_per_second") > 0);
}

static void the_cpu_passes_and_says_what_does_not_apply(void **state)
{
    (void)state;
    struct verify_result result = {0};
    verify_device(&(struct verify_options){.gpu = false}, &result);
    assert_common_checks_pass(&result, "cpu");
    assert_outcome(&result.checks[VERIFY_MEMORY], VERIFY_PASS, "only a sample", "");
    assert_true(figure(&result.checks[VERIFY_MEMORY], "tested_bytes") <= 128 * MIB);
    assert_outcome(&result.checks[VERIFY_DEVICE_BANDWIDTH], VERIFY_PASS, "no rated speed", "");
    assert_outcome(&result.checks[VERIFY_PCIE_BANDWIDTH], VERIFY_SKIP, "the CPU", "");
}

static void a_healthy_card_passes(void **state)
{
    (void)state;
    struct verify_result result = {0};
    verify_device(&(struct verify_options){.gpu = true, .uuid = PRETEND_UUID}, &result);
    assert_common_checks_pass(&result, "gpu:0");
    assert_string_equal(result.device_name, "NVIDIA H100 80GB HBM3");
    assert_outcome(&result.checks[VERIFY_MEMORY], VERIFY_PASS, "22 MiB of 32 MiB free", "");
    assert_outcome(&result.checks[VERIFY_DEVICE_BANDWIDTH], VERIFY_PASS, "90% of the card's 3352", "");
    assert_outcome(&result.checks[VERIFY_PCIE_BANDWIDTH], VERIFY_PASS, "90% of PCIe 5.0 x16", "");
}

static void a_held_clock_warns_with_its_reason(void **state)
{
    static const struct {
        const char *reasons, *megahertz, *cause; /* no cause: it passes */
    } cases[] = {
        {"0x20", "1200", "thermal throttling at 91 C"},
        {"0x48", "990", "thermal throttling"},
        {"0x88", "495", "power brake"},
        {"0x8", "495", "for heat or for power"},
        {"0x20", "unsupported", "thermal throttling"},
        {"0x4", "400", "power throttling at the card's limit of 700 W"},
        {"0x2", "345", "set low"},
        {"0x20", "1900", NULL}, /* at the edge of its heat limit, and hardly slower */
        {"0x4", "800", NULL},   /* a low-power card at its cap, as designed */
        {"0x1", "345", NULL},   /* the load had ended when the clock was read */
    };
    (void)state;
    set_fact("card0/temperature", "91");
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        set_fact("card0/throttle", cases[i].reasons);
        set_fact("card0/sm_clock", cases[i].megahertz);
        if (cases[i].cause)
            assert_gpu(check_nbody, VERIFY_WARN, ", but ", cases[i].cause);
        else
            assert_gpu(check_nbody, VERIFY_PASS, "interactions", "");
    }
}

/* Each step adds a cause that outranks those before it. */
static void slow_memory_warns_with_the_likeliest_cause(void **state)
{
    (void)state;
    set_fact("card0/slowdown", "2");
    set_fact("card0/throttle", "unsupported");
    assert_gpu(check_device_bandwidth, VERIFY_WARN, "only 45% of", "NVML does not say");
    set_fact("card0/throttle", "0");
    assert_gpu(check_device_bandwidth, VERIFY_WARN, "only 45% of", "no throttling is reported");
    set_fact("card0/throttle", "0x4");
    assert_gpu(check_device_bandwidth, VERIFY_WARN, "only", "power throttling");
    set_fact("card0/memory_clock", "1593");
    assert_gpu(check_device_bandwidth, VERIFY_WARN, "only", "1593 of 2619 MHz");
    set_fact("card0/processes", "4242 1000000\n");
    assert_gpu(check_device_bandwidth, VERIFY_WARN, "only", "another process");
    set_fact("card0/throttle", "0x40");
    assert_gpu(check_device_bandwidth, VERIFY_WARN, "only", "thermal throttling");
}

static void ecc_excuses_gddr_but_not_hbm(void **state)
{
    (void)state;
    set_fact("card0/memory_clock", "1600");
    set_fact("card0/ecc", "1");
    assert_gpu(check_device_bandwidth, VERIFY_WARN, "55% of", "1600 of 2619 MHz");
    set_fact("card0/bus_width", "384");
    assert_gpu(check_device_bandwidth, VERIFY_PASS, "55% of", "");
}

static void a_slow_link_warns_with_the_likeliest_cause(void **state)
{
    (void)state;
    set_fact("card0/link_width", "8");
    assert_gpu(check_pcie_bandwidth, VERIFY_WARN, "only 45% of PCIe 5.0 x16", "a narrow link, x8 of x16;");
    set_fact("card0/link_generation", "3");
    assert_gpu(check_pcie_bandwidth, VERIFY_WARN, "only", "x8 of x16, and a slow one");
    set_fact("card0/link_width", "16");
    assert_gpu(check_pcie_bandwidth, VERIFY_WARN, "only", "a slow link, generation 3 of 5");
    set_fact("card0/link_generation_max", "3");
    assert_gpu(check_pcie_bandwidth, VERIFY_PASS, "90% of PCIe 3.0 x16", "");
    set_fact("card0/slowdown", "2");
    assert_gpu(check_pcie_bandwidth, VERIFY_WARN, "only", "NUMA");
    set_fact("card0/processes", "4242 1000000\n4243 1000000\n");
    assert_gpu(check_pcie_bandwidth, VERIFY_WARN, "only", "2 other processes");
}

static void what_is_unknown_is_not_judged(void **state)
{
    (void)state;
    set_fact("card0/link_width", "unsupported");
    assert_gpu(check_pcie_bandwidth, VERIFY_PASS, "90% of PCIe 5.0 x16", "");
    set_fact("card0/slowdown", "10");
    set_fact("card0/link_width_max", "unsupported");
    struct verify_check check = run_one_check(&gpu_backend, check_pcie_bandwidth);
    assert_outcome(&check, VERIFY_PASS, "rated speed is unknown", "");
    assert_true(isnan(figure(&check, "link_width")) && isnan(figure(&check, "expected_bytes_per_second")));
    set_fact("card0/bus_width", "0");
    assert_gpu(check_device_bandwidth, VERIFY_PASS, "no rated speed", "");
}

static void a_slice_without_nvml_is_checked_but_not_judged(void **state)
{
    (void)state;
    struct verify_result result = {0};
    set_fact("fault.nvmlInit", "9");
    set_fact("card0/slowdown", "7");
    verify_device(&(struct verify_options){.gpu = true, .uuid = "MIG-00001c5e"}, &result);
    assert_common_checks_pass(&result, "gpu:0");
    assert_outcome(&result.checks[VERIFY_DEVICE_BANDWIDTH], VERIFY_PASS, "MIG slice", "");
    assert_outcome(&result.checks[VERIFY_PCIE_BANDWIDTH], VERIFY_PASS, "unknown", "");
}

static void an_integrated_gpu_spares_the_host_and_has_no_link(void **state)
{
    (void)state;
    set_fact("card0/integrated", "1");
    assert_gpu(check_memory, VERIFY_PASS, "only a sample", "");
    assert_gpu(check_pcie_bandwidth, VERIFY_SKIP, "integrated", "");
}

static berth_status open_coherent(struct device *device, int ordinal)
{
    TRY(gpu_backend.open(device, ordinal));
    device->link = HOST_LINK_COHERENT;
    return BERTH_OK;
}

static void a_gpu_on_nvlink_has_no_pcie_to_check(void **state)
{
    (void)state;
    struct backend coherent = gpu_backend;
    coherent.open = open_coherent;
    struct verify_check check = run_one_check(&coherent, check_pcie_bandwidth);
    assert_outcome(&check, VERIFY_SKIP, "NVLink", "");
}

/* The card is hot in the first round only, and computes wrongly in the second, which ends the stress. */
static berth_status launch_on_changing_card(struct device *device, const struct kernel *kernel, size_t items,
                                            const void *arguments)
{
    static int rounds;
    if (kernel == &verify_kernels[KERNEL_VECTOR_ADD] && ++rounds == 2) {
        set_fact("card0/throttle", "0");
        set_fact("card0/corrupt", "matmul");
    }
    return gpu_backend.launch(device, kernel, items, arguments);
}

static void stress_keeps_the_worst_of_each_check(void **state)
{
    (void)state;
    struct verify_result result = {0};
    struct backend changing = gpu_backend;
    changing.launch = launch_on_changing_card;
    set_fact("card0/throttle", "0x20");
    set_fact("card0/sm_clock", "900");
    verify_on_backend(&changing, &(struct verify_options){.uuid = PRETEND_UUID, .stress_seconds = 3600}, &result);
    assert_int_equal(result.rounds, 2);
    assert_outcome(&result.checks[VERIFY_NBODY], VERIFY_WARN, "900 of 1980 MHz", "thermal");
    assert_outcome(&result.checks[VERIFY_MATMUL], VERIFY_FAIL, "wrong result", "faulty");
}

static void each_driver_call_that_fails_is_named_and_leaks_nothing(void **state)
{
    static const struct {
        const char *call;
        bool while_opening;
    } calls[] = {
        {"cuInit", true},        {"cuStreamCreate", true}, {"cuEventCreate"},   {"cuStreamSynchronize"},
        {"cuEventRecord"},       {"cuEventElapsedTime"},   {"cuMemGetInfo_v2"}, {"cuMemAlloc_v2"},
        {"cuMemAllocHost_v2"},   {"cuMemcpyAsync"},        {"cuMemsetD8Async"}, {"cuModuleLoadDataEx"},
        {"cuModuleGetFunction"}, {"cuLaunchKernel"},
    };
    (void)state;
    for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++) {
        char fault[64], message[128];
        snprintf(fault, sizeof(fault), "fault.%s", calls[i].call);
        snprintf(message, sizeof(message), "%s failed: uncorrectable ECC error encountered (CUDA error 214)",
                 calls[i].call);
        struct verify_result result = {0};
        set_fact(fault, "214");
        verify_device(&(struct verify_options){.gpu = true, .uuid = PRETEND_UUID}, &result);
        set_fact(fault, "0");
        /* The last check makes every kind of call. */
        const struct verify_check *last = &result.checks[VERIFY_PCIE_BANDWIDTH];
        assert_string_equal(result.error, calls[i].while_opening ? message : "");
        if (calls[i].while_opening)
            assert_outcome(last, VERIFY_SKIP, "did not run", "");
        else
            assert_outcome(last, VERIFY_FAIL, message, "");
        assert_int_equal(pretend->held().handles, 0);
    }
}

static void a_full_card_fails_with_the_cause(void **state)
{
    (void)state;
    struct verify_result result = {0};
    set_fact("fault.cuMemAlloc_v2", "2");
    verify_device(&(struct verify_options){.gpu = true, .uuid = PRETEND_UUID}, &result);
    for (int id = 0; id < VERIFY_CHECK_COUNT; id++)
        assert_outcome(&result.checks[id], VERIFY_FAIL, "bytes of GPU memory", "too little memory is free");
}

#define PRETENDING(name) cmocka_unit_test_setup_teardown(name, open_facts, close_facts)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_passes_and_says_what_does_not_apply),
        PRETENDING(a_healthy_card_passes),
        PRETENDING(a_held_clock_warns_with_its_reason),
        PRETENDING(slow_memory_warns_with_the_likeliest_cause),
        PRETENDING(ecc_excuses_gddr_but_not_hbm),
        PRETENDING(a_slow_link_warns_with_the_likeliest_cause),
        PRETENDING(what_is_unknown_is_not_judged),
        PRETENDING(a_slice_without_nvml_is_checked_but_not_judged),
        PRETENDING(an_integrated_gpu_spares_the_host_and_has_no_link),
        PRETENDING(a_gpu_on_nvlink_has_no_pcie_to_check),
        PRETENDING(stress_keeps_the_worst_of_each_check),
        PRETENDING(each_driver_call_that_fails_is_named_and_leaks_nothing),
        PRETENDING(a_full_card_fails_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
