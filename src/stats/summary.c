/* Decides which figures there are, CUPTI's or NVML's, and says what they leave out. */
#include "stats/summary.h"

struct census {
    double troubled[TRACE_TROUBLE_COUNT], all_troubled;
    const char *reasons[TRACE_TROUBLE_COUNT];
};

static struct census count_processes(struct summary *summary, trace_records records)
{
    struct census census = {0};
    EACH (record, records) {
        const struct trace_header *header = record->header;
        summary->processes += (double)header->processes;
        summary->unfinished +=
            header->finished < header->processes ? (double)(header->processes - header->finished) : 0;
        summary->dropped += (double)header->dropped;
        summary->events_left_out += (double)header->events_left_out;
        for (int i = 0; i < TRACE_TROUBLE_COUNT; i++) {
            census.troubled[i] += (double)header->troubles[i].processes;
            census.all_troubled += (double)header->troubles[i].processes;
            if (header->troubles[i].processes && !census.reasons[i])
                census.reasons[i] = text_or(header->troubles[i].text, "CUPTI did not start");
        }
    }
    return census;
}

static const char *processes_text(struct arena *arena, double count)
{
    return text_format(arena, "%.0f process%s", count, count == 1 ? "" : "es");
}

static void note_gaps(struct arena *arena, struct summary *summary, const struct census *census, size_t unreadable)
{
    for (int i = 0; i < TRACE_TROUBLE_COUNT; i++)
        if (census->troubled[i] > 0)
            PUSH(arena, summary->notes,
                 text_format(arena, "%s could not be measured in full: %s.", processes_text(arena, census->troubled[i]),
                             census->reasons[i]));
    if (unreadable)
        PUSH(arena, summary->notes,
             text_format(arena, "The records of %s are damaged, and left out. Was the disk full?",
                         processes_text(arena, (double)unreadable)));
    if (summary->unfinished > 0)
        PUSH(arena, summary->notes,
             text_format(arena, "%s had not ended in order, so the last second may be missing.",
                         processes_text(arena, summary->unfinished)));
    if (summary->dropped > 0)
        PUSH(arena, summary->notes,
             text_format(arena, "CUPTI lost %.0f of the kernels and copies, as it does when a kernel faults.",
                         summary->dropped));
    if (summary->all.unnamed_kernels.count > 0)
        PUSH(arena, summary->notes,
             text_format(arena, "There were too many names: %.0f launches count in the totals only.",
                         summary->all.unnamed_kernels.count));
}

static void take_samples(struct arena *arena, struct summary *summary)
{
    struct usage *all = &summary->all;
    bool shared = false, untraced = false;
    *all = (struct usage){.first_kernel = UNKNOWN, .busy_seconds = UNKNOWN, .peak_bytes = UNKNOWN};
    summary->gpus.count = 0;
    summary->source = SOURCE_NONE;
    EACH (card, summary->cards) {
        const struct card_samples *samples = &card->samples;
        if (!samples->count || !(card->leased || samples->job_seen))
            continue;
        struct usage usage = {card,
                              samples->job_seen,
                              samples->busy_seconds > 0,
                              UNKNOWN,
                              samples->knows_load ? samples->busy_seconds : UNKNOWN,
                              (double)samples->peak_memory};
        if (usage.worked) {
            usage.first_kernel = samples->first_busy > summary->started ? samples->first_busy - summary->started : 0;
            usage.phase = (struct phase){samples->last_busy - samples->first_busy, samples->busy_seconds};
            if (all->first_kernel < 0 || usage.first_kernel < all->first_kernel)
                all->first_kernel = usage.first_kernel;
        }
        if (usage.busy_seconds >= 0)
            all->busy_seconds = usage.busy_seconds + (all->busy_seconds > 0 ? all->busy_seconds : 0);
        if (usage.peak_bytes >= 0)
            all->peak_bytes = usage.peak_bytes + (all->peak_bytes > 0 ? all->peak_bytes : 0);
        all->has_context |= usage.has_context;
        all->worked |= usage.worked;
        shared |= samples->shared;
        untraced |= samples->untraced;
        summary->source = SOURCE_NVML;
        PUSH(arena, summary->gpus, usage);
    }
    if (summary->source == SOURCE_NVML && summary->processes > 0 && !all->has_context)
        PUSH(arena, summary->notes, "No sample showed the job on a GPU: it used none, or only for a moment.");
    if (shared)
        PUSH(arena, summary->notes, "Other jobs used the GPU too, and their work counts in its busy time.");
    if (untraced)
        PUSH(arena, summary->notes, "NVML cannot tell processes apart here: all that came after the start counts.");
}

/* Why CUPTI's figures are not the job's, or NULL where they are. */
static const char *why_unmeasured(struct summary *summary, const struct measurements *measurements,
                                  const struct census *census)
{
    if (measurements->session->state != STATS_INJECTED) {
        summary->stood_down = measurements->session->state == STATS_OTHER_PROFILER;
        return measurements->session->why_not;
    }
    if (census->troubled[TRACE_OTHER_PROFILER] > 0 &&
        (census->all_troubled >= summary->processes || !summary->all.worked)) {
        summary->stood_down = true;
        return census->reasons[TRACE_OTHER_PROFILER];
    }
    if (summary->all.worked)
        return NULL;
    for (int i = 0; i < TRACE_TROUBLE_COUNT; i++) {
        summary->lacks_cupti = census->reasons[i] != NULL;
        if (census->reasons[i])
            return census->reasons[i];
    }
    if (measurements->unreadable)
        return "the job's records are damaged, as they are when the disk is full";
    /* On a card that the job shares, a process that cannot be traced is as likely to be another's. */
    EACH (card, summary->cards)
        if (!summary->all.has_context && summary->unfinished == 0 && card->samples.job_seen &&
            (card->leased || !card->samples.untraced))
            return "the process on the GPU was out of reach: under another profiler, in a container, or with its "
                   "variables cleared. For the rest, run berth on it directly";
    return NULL;
}

struct summary *summary_of(struct arena *arena, const struct measurements *measurements)
{
    struct summary *summary = NEW(arena, struct summary);
    summary->started = measurements->started;
    summary->elapsed = measurements->ended - measurements->started;
    summary->failed = measurements->failed;
    summary->cards = measurements->cards;
    struct census census = count_processes(summary, measurements->records);
    add_up_records(arena, summary, measurements->records);
    summary->why_not = why_unmeasured(summary, measurements, &census);
    summary->misses_processes = summary->why_not || census.all_troubled > 0 || measurements->unreadable;
    if (summary->stood_down) {
        summary->source = SOURCE_NONE;
        summary->gpus.count = 0;
        return summary;
    }
    if (summary->why_not)
        take_samples(arena, summary);
    else
        note_gaps(arena, summary, &census, measurements->unreadable);
    draw_conclusions(arena, summary);
    return summary;
}
