/* Writing a pattern over buffers and checking it. */
#include "verify/pattern.h"

#include <inttypes.h>

static uint64_t words_in(const struct raw_buffer *buffer)
{
    return raw_buffer_size(buffer) / sizeof(uint64_t);
}

static berth_status run_over(struct trial *trial, const struct pattern *pattern, enum kernel_id kernel,
                             struct pattern_tally *tally)
{
    struct pattern_arguments arguments = {
        .seed = pattern->seed, .invert = pattern->inverted ? UINT64_MAX : 0, .tally = tally};
    TRY(trial_wait(trial));
    for (size_t i = 0; i < pattern->buffer_count; i++) {
        const struct raw_buffer *buffer = pattern->buffers[i];
        arguments.words = raw_buffer_address(buffer);
        arguments.count = words_in(buffer);
        if (buffer->memory == MEMORY_PINNED)
            verify_kernels[kernel].run_on_cpu(&arguments);
        else
            TRY(trial_launch(trial, kernel, arguments.count / 2, &arguments));
        TRY(trial_wait(trial));
        arguments.first += arguments.count;
    }
    return BERTH_OK;
}

berth_status pattern_new(struct trial *trial, struct pattern *pattern)
{
    *pattern = (struct pattern){.seed = trial_seed(trial)};
    return trial_buffer(trial, MEMORY_DEVICE, sizeof(struct pattern_tally), &pattern->tally);
}

berth_status pattern_write(struct trial *trial, const struct pattern *pattern)
{
    return run_over(trial, pattern, KERNEL_PATTERN_WRITE, NULL);
}

berth_status pattern_check(struct trial *trial, const struct pattern *pattern, struct pattern_outcome *outcome)
{
    *outcome = (struct pattern_outcome){.tally.first_wrong = UINT64_MAX};
    struct pattern_tally *tally = &outcome->tally;
    if (pattern->buffers[0]->memory == MEMORY_PINNED) {
        TRY(run_over(trial, pattern, KERNEL_PATTERN_CHECK, tally));
    } else {
        TRY(raw_buffer_write(pattern->tally, 0, tally, sizeof(*tally)));
        TRY(run_over(trial, pattern, KERNEL_PATTERN_CHECK, raw_buffer_address(pattern->tally)));
        TRY(raw_buffer_read(pattern->tally, 0, tally, sizeof(*tally)));
    }
    for (size_t i = 0; i < pattern->buffer_count; i++) {
        const struct raw_buffer *buffer = pattern->buffers[i];
        uint64_t within = tally->first_wrong - outcome->words;
        if (tally->first_wrong >= outcome->words && within < words_in(buffer))
            outcome->first_address = (uintptr_t)raw_buffer_address(buffer) + within * sizeof(uint64_t);
        outcome->words += words_in(buffer);
    }
    return BERTH_OK;
}

bool pattern_holds(const struct trial *trial, const struct pattern_outcome *outcome, const char *where,
                   struct verify_check *check)
{
    const struct pattern_tally *tally = &outcome->tally;
    if (tally->checked == outcome->words && tally->wrong == 0)
        return true;
    trial_wrong_value(trial, check);
    if (tally->checked != outcome->words) {
        report_more(check, "the device read back %" PRIu64 " of the %" PRIu64 " words %s", tally->checked,
                    outcome->words, where);
        return false;
    }
    report_more(check,
                "%" PRIu64 " of the %" PRIu64 " words %s; the first at address 0x%" PRIxPTR ", in bits 0x%016" PRIx64,
                tally->wrong, outcome->words, where, outcome->first_address, tally->wrong_bits);
    report_count(check, "wrong_words", tally->wrong);
    report_count(check, "first_wrong_address", outcome->first_address);
    report_count(check, "first_wrong_offset", tally->first_wrong * sizeof(uint64_t));
    return false;
}
