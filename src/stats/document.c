/* The summary that a program reads. Its keys are a promise: add, and never rename. */
#include "stats/present.h"

static json_t *json_count(double count)
{
    return count < 0 ? json_null() : json_integer(count < 0x1p62 ? (json_int_t)count : (json_int_t)1 << 62);
}

static json_t *json_measure(double value)
{
    return value < 0 ? json_null() : json_real(value);
}

static json_t *timed_json(const struct total *total)
{
    return json_pack("{so so}", "count", json_count(total->count), "seconds", json_measure(total->seconds));
}

static json_t *sized_json(const struct total *total)
{
    json_t *object = timed_json(total);
    json_object_set_new(object, "bytes", json_count(total->bytes));
    return object;
}

static json_t *transfers_json(const struct usage *usage)
{
    static const char *const keys[] = {"to_device", "to_host", "on_device", "between_devices"};
    json_t *transfers = json_object();
    for (int i = 0; i < TRACE_DIRECTION_COUNT; i++) {
        const struct total *copies = &usage->copies[i];
        json_t *entry = sized_json(copies);
        json_object_set_new(entry, "bytes_per_second",
                            json_measure(copies->seconds > 0 ? copies->bytes / copies->seconds : UNKNOWN));
        json_object_set_new(entry, "pageable", sized_json(&usage->pageable_copies[i]));
        json_object_set_new(transfers, keys[i], entry);
    }
    return transfers;
}

static json_t *share_json(const struct total *total, const struct usage *usage)
{
    json_t *object = timed_json(total);
    json_object_set_new(object, "share", json_real(share_of(total->seconds, usage->kernels.seconds)));
    return object;
}

static void merge(json_t *object, json_t *more)
{
    json_object_update(object, more);
    json_decref(more);
}

static json_t *kernels_json(const struct usage *usage, size_t top)
{
    json_t *kernels = json_array();
    for (size_t i = 0; i < top && i < usage->heaviest.count; i++) {
        const struct kernel_total *kernel = usage->heaviest.items[i].kernel;
        json_t *entry =
            json_pack("{so so so ss}", "name", json_text(kernel->label), "full_name", json_text(kernel->name.full),
                      "symbol", json_text(kernel->symbol), "family", kernel_families[kernel->name.family].id);
        merge(entry, share_json(&usage->heaviest.items[i].total, usage));
        json_array_append_new(kernels, entry);
    }
    return kernels;
}

static json_t *detail_json(const struct usage *usage)
{
    json_t *families = json_object();
    for (int i = 0; i < FAMILY_COUNT; i++)
        json_object_set_new(families, kernel_families[i].id, share_json(&usage->families[i], usage));
    return json_pack("{so so so so so}", "families", families, "allocations", sized_json(&usage->calls[TRACE_ALLOCATE]),
                     "frees", timed_json(&usage->calls[TRACE_FREE]), "pinned_allocations",
                     sized_json(&usage->calls[TRACE_PIN]), "synchronisations",
                     timed_json(&usage->calls[TRACE_SYNCHRONIZE]));
}

static void add_usage(json_t *object, const struct summary *summary, const struct usage *usage,
                      const struct presentation *how)
{
    double available = summary->elapsed * (usage->card ? 1 : (double)summary->gpus.count);
    bool is_known = summary->source != SOURCE_NONE, is_traced = summary->source == SOURCE_CUPTI;
    double busy = is_known ? usage->busy_seconds : UNKNOWN;
    merge(object, json_pack("{so so so so so so so so}", "first_kernel_seconds",
                            json_measure(is_known ? usage->first_kernel : UNKNOWN), "busy_seconds", json_measure(busy),
                            "busy_share", json_measure(busy < 0 ? UNKNOWN : share_of(busy, available)),
                            "peak_memory_bytes", json_count(is_known ? usage->peak_bytes : UNKNOWN), "launches",
                            is_traced ? timed_json(&usage->kernels) : json_null(), "memsets",
                            is_traced ? sized_json(&usage->memsets) : json_null(), "transfers",
                            is_traced ? transfers_json(usage) : json_null(), "kernels",
                            is_traced ? kernels_json(usage, how->top) : json_null()));
    if (is_traced && how->detail)
        merge(object, detail_json(usage));
}

static json_t *conclusion_json(const struct conclusion *conclusion)
{
    json_t *gpus = json_array();
    EACH (card, conclusion->cards)
        json_array_append_new(gpus, json_reading((*card)->index));
    return json_pack("{ss ss so so so}", "id", conclusion->id, "summary", conclusion->summary, "evidence",
                     json_text(conclusion->evidence), "advice", json_text(conclusion->advice), "gpus", gpus);
}

void summary_json(const struct summary *summary, const struct presentation *how, json_t *document)
{
    static const char *const sources[] = {[SOURCE_CUPTI] = "cupti", [SOURCE_NVML] = "nvml", [SOURCE_NONE] = "none"};
    bool is_complete = !summary->misses_processes && summary->unfinished == 0 && summary->dropped == 0;
    merge(document,
          json_pack("{ss so so sb so so so}", "source", sources[summary->source], "reason", json_text(summary->why_not),
                    "cupti_command", json_text(summary->lacks_cupti ? how->cupti_command : NULL), "complete",
                    is_complete, "notes", json_texts(summary->notes), "elapsed_seconds", json_measure(summary->elapsed),
                    "processes", json_count(summary->processes)));
    add_usage(document, summary, &summary->all, how);
    json_t *gpus = json_array(), *conclusions = json_array();
    EACH (gpu, summary->gpus) {
        const struct job_card *card = gpu->card;
        json_t *entry =
            json_pack("{so so so sb so}", "index", json_reading(card->index), "name", json_text(card->name), "uuid",
                      json_text(card->uuid), "leased", card->leased, "memory_bytes", json_reading(card->memory_total));
        add_usage(entry, summary, gpu, how);
        json_array_append_new(gpus, entry);
    }
    EACH (conclusion, summary->conclusions)
        json_array_append_new(conclusions, conclusion_json(conclusion));
    merge(document, json_pack("{so so}", "gpus", gpus, "conclusions", conclusions));
}
