/* Adds the processes' records up. */
#include "stats/overlap.h"

#include <stdlib.h>

/* A usage while it is being added to. */
struct tally {
    struct usage usage;
    steps spans, levels;
    struct map kernels; /* from a symbol to its kernel_share */
};
typedef LIST(struct tally *) tallies;

static void add_sum(struct total *total, struct trace_sum sum)
{
    total->count += (double)sum.count;
    total->seconds += 1e-9 * (double)sum.nanoseconds;
    total->bytes += (double)sum.bytes;
}

/* Its digits alone: those of a card and of a slice are written alike, after GPU- or MIG-. */
static const char *uuid_digits(struct arena *arena, const uint8_t uuid[16])
{
    struct buffer text = {.arena = arena};
    for (int i = 0; i < 16; i++)
        buffer_format(&text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    return buffer_text(&text);
}

const struct job_card *card_of_figures(struct arena *arena, job_cards cards, const struct trace_figures *figures)
{
    const char *digits = uuid_digits(arena, figures->uuid);
    const struct job_card *only = NULL;
    size_t visible = 0;
    EACH (card, cards) {
        if (text_ends(card->uuid, digits))
            return card;
        visible += card->visible;
        only = card->visible ? card : only;
    }
    bool cannot_differ = visible == 1 && (!only->uuid || !digits[strspn(digits, "0-")]);
    return cannot_differ ? only : NULL;
}

static struct tally *tally_new(struct arena *arena, const struct job_card *card)
{
    struct tally *tally = NEW(arena, struct tally);
    tally->usage = (struct usage){.card = card, .first_kernel = UNKNOWN};
    return tally;
}

static struct tally *tally_for(struct arena *arena, tallies *all, job_cards cards, const struct trace_figures *figures)
{
    const struct job_card *card = card_of_figures(arena, cards, figures);
    const char *uuid = text_format(arena, "GPU-%s", uuid_digits(arena, figures->uuid));
    EACH (tally, *all)
        if (card ? (*tally)->usage.card == card : text_is((*tally)->usage.card->uuid, uuid))
            return *tally;
    struct job_card *stranger = NEW(arena, struct job_card);
    *stranger = (struct job_card){"GPU ?", figures->name, uuid, .index = UNKNOWN, .memory_total = UNKNOWN};
    PUSH(arena, *all, tally_new(arena, stranger));
    return all->items[all->count - 1];
}

static void add_kernel(struct arena *arena, struct summary *summary, struct tally *tally, const char *symbol,
                       struct trace_sum sum)
{
    struct kernel_total *kernel = map_get(&summary->kernels, symbol);
    if (!kernel) {
        kernel = NEW(arena, struct kernel_total);
        *kernel = (struct kernel_total){symbol, kernel_name_of(arena, symbol)};
        map_set(arena, &summary->kernels, symbol, kernel);
    }
    struct kernel_share *share = map_get(&tally->kernels, symbol);
    if (!share) {
        share = NEW(arena, struct kernel_share);
        share->kernel = kernel;
        map_set(arena, &tally->kernels, symbol, share);
    }
    add_sum(&share->total, sum);
    add_sum(&tally->usage.families[kernel->name.family], sum);
}

static void add_gpu(struct arena *arena, struct summary *summary, struct tally *tally,
                    const struct trace_record *record, const struct trace_gpu *gpu)
{
    const struct trace_figures *figures = gpu->figures;
    struct usage *usage = &tally->usage;
    double first = 1e-9 * (double)figures->first_kernel - summary->started;
    if (figures->first_kernel && (usage->first_kernel < 0 || first < usage->first_kernel))
        usage->first_kernel = first > 0 ? first : 0;
    if ((double)figures->peak_bytes > usage->peak_bytes)
        usage->peak_bytes = (double)figures->peak_bytes;
    usage->has_context = true;
    usage->worked |= figures->kernels.count || figures->memsets.count;
    add_sum(&usage->kernels, figures->kernels);
    add_sum(&usage->brief_kernels, figures->brief_kernels);
    add_sum(&usage->graph_kernels, figures->graph_kernels);
    add_sum(&usage->unnamed_kernels, figures->unnamed_kernels);
    add_sum(&usage->families[FAMILY_OTHER], figures->unnamed_kernels);
    add_sum(&usage->memsets, figures->memsets);
    for (int i = 0; i < TRACE_DIRECTION_COUNT; i++) {
        usage->worked |= figures->copies[i].count != 0;
        add_sum(&usage->copies[i], figures->copies[i]);
        add_sum(&usage->pageable_copies[i], figures->pageable_copies[i]);
    }
    for (int i = 0; i < TRACE_CALL_COUNT; i++)
        add_sum(&usage->calls[i], figures->calls[i]);
    for (const struct trace_kernel *kernel = gpu->kernels; kernel < gpu->kernels + figures->kernel_count; kernel++)
        add_kernel(arena, summary, tally, record->names + kernel->name,
                   (struct trace_sum){kernel->count, kernel->nanoseconds});
    if (usage->card)
        steps_add_spans(arena, &tally->spans, gpu, 1e9 * summary->started);
    steps_add_levels(arena, &tally->levels, gpu, 1e9 * summary->started, record->header->written);
}

static int heavier_first(const void *left, const void *right)
{
    const struct kernel_share *one = left, *other = right;
    if (one->total.seconds != other->total.seconds)
        return one->total.seconds > other->total.seconds ? -1 : 1;
    return strcmp(one->kernel->symbol, other->kernel->symbol);
}

static struct usage finished(struct arena *arena, struct tally *tally)
{
    struct usage usage = tally->usage;
    double peak = steps_peak(tally->levels);
    usage.peak_bytes = peak > usage.peak_bytes ? peak : usage.peak_bytes;
    usage.busy_seconds = steps_busy_seconds(tally->spans, &usage.phase);
    for (size_t i = 0; i < tally->kernels.capacity; i++)
        if (tally->kernels.entries[i].key)
            PUSH(arena, usage.heaviest, *(struct kernel_share *)tally->kernels.entries[i].value);
    if (usage.heaviest.count)
        qsort(usage.heaviest.items, usage.heaviest.count, sizeof(*usage.heaviest.items), heavier_first);
    return usage;
}

/* Kernels that differ are never added together, and never shown under one name: such names are numbered by weight. */
static void label_kernels(struct arena *arena, struct summary *summary)
{
    struct namesakes {
        size_t count, labelled;
    };
    struct map by_name = {0};
    EACH (share, summary->all.heaviest) {
        const char *name = share->kernel->name.brief;
        if (!map_get(&by_name, name))
            map_set(arena, &by_name, name, NEW(arena, struct namesakes));
        ((struct namesakes *)map_get(&by_name, name))->count++;
    }
    EACH (share, summary->all.heaviest) {
        struct kernel_total *kernel = map_get(&summary->kernels, share->kernel->symbol);
        struct namesakes *namesakes = map_get(&by_name, kernel->name.brief);
        kernel->label = namesakes->count == 1
                            ? kernel->name.brief
                            : text_format(arena, "%s #%zu", kernel->name.brief, ++namesakes->labelled);
    }
}

void add_up_records(struct arena *arena, struct summary *summary, trace_records records)
{
    tallies gpus = {0};
    struct tally *all = tally_new(arena, NULL);
    EACH (card, summary->cards)
        PUSH(arena, gpus, tally_new(arena, card));
    EACH (record, records) {
        for (const struct trace_gpu *gpu = record->gpus; gpu < record->gpus + record->header->gpu_count; gpu++) {
            add_gpu(arena, summary, tally_for(arena, &gpus, summary->cards, gpu->figures), record, gpu);
            add_gpu(arena, summary, all, record, gpu);
        }
    }
    summary->all = finished(arena, all);
    EACH (tally, gpus)
        if ((*tally)->usage.has_context || (*tally)->usage.card->leased)
            PUSH(arena, summary->gpus, finished(arena, *tally));
    EACH (gpu, summary->gpus)
        summary->all.busy_seconds += gpu->busy_seconds;
    label_kernels(arena, summary);
}
