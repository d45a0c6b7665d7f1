/* The conclusions that a job's figures support. docs/stats.md states these thresholds. */
#include "stats/figures.h"
#include "stats/summary.h"

/* A cost is worth a conclusion from this many seconds and this share of the elapsed time. */
#define LEAST_SECONDS 0.5
#define LEAST_SHARE 0.1

#define IDLE_BELOW 0.5
#define IDLE_LEAST_SHARE 0.25
#define IDLE_STEADY_SECONDS 2.0
#define IDLE_UNEVEN_SECONDS 30.0
#define STEADY_RATIO 4.0
#define LOOP_REPEATS 10.0

#define SMALL_SHARE_OF_LAUNCHES 0.8
#define SMALL_LAUNCHES_A_SECOND 10000.0

#define PAGEABLE_LEAST_COPY 65536.0
#define PAGEABLE_REFILLS 3.0

#define F32_SHARE_OF_PHASE 0.3

/* For which NVML must have seen nothing, before that means anything. */
#define LEAST_SAMPLES 10

static bool matters(const struct summary *summary, double seconds)
{
    return seconds >= LEAST_SECONDS && seconds >= LEAST_SHARE * summary->elapsed;
}

/* The phase holds four fifths of the work. */
static double working_seconds(const struct usage *gpu)
{
    return gpu->phase.seconds / 0.8;
}

/* Each rule returns its evidence, or NULL. */

static const char *small_kernels(struct arena *arena, const struct summary *summary, const struct usage *gpu)
{
    double seconds = working_seconds(gpu), launches = gpu->kernels.count - gpu->graph_kernels.count;
    if (!matters(summary, seconds) || launches < SMALL_LAUNCHES_A_SECOND * seconds ||
        gpu->brief_kernels.count < SMALL_SHARE_OF_LAUNCHES * gpu->kernels.count ||
        gpu->brief_kernels.seconds < 0.5 * gpu->kernels.seconds || gpu->graph_kernels.count > launches)
        return NULL;
    return text_format(arena, "%s of %s kernels took under %d us, and it was busy %s of the time",
                       share_figure(arena, share_of(gpu->brief_kernels.count, gpu->kernels.count)),
                       count_figure(arena, gpu->kernels.count), TRACE_BRIEF_NANOSECONDS / 1000,
                       share_figure(arena, share_of(gpu->phase.busy_seconds, gpu->phase.seconds)));
}

/* Loading and compiling leave the GPU idle too, but in a few long gaps between kernels that are not run again. */
static bool idles_in_a_loop(const struct usage *gpu)
{
    double least = 1, most = 0;
    int working_parts = 0;
    for (int i = 0; i < PHASE_PARTS; i++) {
        least = gpu->phase.parts[i] < least ? gpu->phase.parts[i] : least;
        most = gpu->phase.parts[i] > most ? gpu->phase.parts[i] : most;
        working_parts += gpu->phase.parts[i] > 0;
    }
    if (gpu->kernels.count < LOOP_REPEATS * (double)gpu->heaviest.count)
        return false;
    return gpu->phase.seconds >= IDLE_UNEVEN_SECONDS
               ? 2 * working_parts > PHASE_PARTS
               : gpu->phase.seconds >= IDLE_STEADY_SECONDS && most <= STEADY_RATIO * least;
}

static const char *idle(struct arena *arena, const struct summary *summary, const struct usage *gpu)
{
    const struct phase *phase = &gpu->phase;
    bool is_sure = summary->source == SOURCE_NVML
                       ? phase->seconds >= IDLE_UNEVEN_SECONDS && !gpu->card->samples.shared
                       : !summary->misses_processes && summary->dropped <= 0.01 * gpu->kernels.count &&
                             idles_in_a_loop(gpu) && !small_kernels(arena, summary, gpu);
    if (!is_sure || phase->seconds < IDLE_LEAST_SHARE * summary->elapsed ||
        phase->busy_seconds >= IDLE_BELOW * phase->seconds)
        return NULL;
    return text_format(arena, "it had nothing to do for %s of the %s in the middle of its work",
                       share_figure(arena, 1 - share_of(phase->busy_seconds, phase->seconds)),
                       seconds_figure(arena, phase->seconds));
}

static const char *pageable(struct arena *arena, const struct summary *summary, const struct usage *gpu)
{
    const struct total *in = &gpu->pageable_copies[TRACE_TO_DEVICE], *out = &gpu->pageable_copies[TRACE_TO_HOST];
    double seconds = in->seconds + out->seconds, bytes = in->bytes + out->bytes;
    /* Loading a model fills the memory once. Pinning does nothing for a copy of a few numbers. */
    if (!matters(summary, seconds) || seconds < 0.5 * gpu->busy_seconds || bytes < PAGEABLE_REFILLS * gpu->peak_bytes ||
        bytes < PAGEABLE_LEAST_COPY * (in->count + out->count))
        return NULL;
    return text_format(arena, "they took %s, %s of its busy time, for %s at %s/s", seconds_figure(arena, seconds),
                       share_figure(arena, share_of(seconds, gpu->busy_seconds)), bytes_figure(arena, bytes),
                       bytes_figure(arena, bytes / seconds));
}

static bool has_tensor_cores(const struct job_card *card)
{
    return card->sm >= 70 && !(card->sm == 75 && text_matches(card->name, "*GTX* *MX[0-9]* *T[0-9][0-9]0*"));
}

static const char *f32_products(struct arena *arena, const struct summary *summary, const struct usage *gpu)
{
    double seconds = 0, in_tf32 = 0;
    EACH (share, gpu->heaviest) {
        seconds += share->kernel->name.arithmetic != ARITHMETIC_OTHER ? share->total.seconds : 0;
        in_tf32 += share->kernel->name.arithmetic == ARITHMETIC_TF32 ? share->total.seconds : 0;
    }
    if (!has_tensor_cores(gpu->card) || !matters(summary, seconds) ||
        seconds < F32_SHARE_OF_PHASE * working_seconds(gpu))
        return NULL;
    return text_format(arena, "they took %s, %s of its kernels' time%s", seconds_figure(arena, seconds),
                       share_figure(arena, share_of(seconds, gpu->kernels.seconds)),
                       in_tf32 > seconds / 2 ? ", mostly as TF32" : "");
}

static bool is_untouched(const struct summary *summary, const struct usage *gpu)
{
    const struct card_samples *samples = &gpu->card->samples;
    if (summary->source == SOURCE_NVML)
        return samples->count >= LEAST_SAMPLES && samples->lists_processes && !samples->job_seen;
    /* What a killed process did in its last moment is in no record, nor is the work just before a kernel's fault. */
    return !gpu->worked && !summary->misses_processes && !(gpu->has_context && summary->dropped > 0) &&
           (gpu->has_context ? summary->unfinished == 0 || summary->all.worked : !samples->job_seen);
}

static const char *unused(struct arena *arena, const struct summary *summary, const struct usage *gpu)
{
    size_t working = 0;
    EACH (other, summary->gpus) {
        if (other->card->index == UNKNOWN) /* it may be this very card */
            return NULL;
        working += other->worked;
    }
    if (!gpu->card->leased || !working || !is_untouched(summary, gpu))
        return NULL;
    return text_format(arena, "the job worked on %zu of its %zu GPUs", working, summary->gpus.count);
}

static const struct kind {
    const char *id, *summary, *advice;
    const char *(*evidence)(struct arena *arena, const struct summary *summary, const struct usage *gpu);
} kinds[] = {
    {"gpu-idle", "The GPU sat idle, waiting for the CPU",
     "more workers and cores to load data, and fewer waits such as .item()", idle},
    {"pageable-copies", "Copies from or to pageable memory dominate",
     "pinned memory (pin_memory=True, cudaMallocHost), or copying less often", pageable},
    {"small-kernels", "The kernels are too small", "larger batches, fusing (torch.compile, jax.jit), or CUDA graphs",
     small_kernels},
    {"f32-products", "Products ran in f32, where half precision would be faster",
     "bf16 or f16 (torch.autocast), if the job can spare the precision", f32_products},
    {"gpu-unused", "A leased GPU was never touched", "a smaller --gpus, or a process for each GPU (torchrun)", unused},
};

/* It is about the whole job, and leaves room for no other. */
static const struct kind never_used = {"gpu-never-used", "The job never used the GPU",
                                       "moving its work to the GPU; `berth doctor -- COMMAND` shows if it can"};

bool conclusion_kind(size_t index, struct conclusion *conclusion)
{
    const struct kind *kind = index < COUNT(kinds) ? &kinds[index] : &never_used;
    *conclusion = (struct conclusion){kind->id, kind->summary, .advice = kind->advice};
    return index <= COUNT(kinds);
}

static bool never_used_gpu(const struct summary *summary)
{
    /* The process that lacked CUPTI did start the driver, and may have come and gone between two samples. */
    bool never = summary->source == SOURCE_CUPTI ? !summary->misses_processes && summary->unfinished == 0
                                                 : summary->source == SOURCE_NVML && summary->processes == 0;
    EACH (gpu, summary->gpus)
        never &= is_untouched(summary, gpu);
    return never && !summary->all.worked;
}

void draw_conclusions(struct arena *arena, struct summary *summary)
{
    if (never_used_gpu(summary)) {
        const char *advice =
            summary->failed ? "mending what made it fail; `berth doctor -- COMMAND` checks its GPU" : never_used.advice;
        bool could = false;
        EACH (card, summary->cards)
            could |= card->visible;
        PUSH(arena, summary->conclusions,
             {never_used.id, never_used.summary,
              summary->processes > 0 ? "it started the driver, but ran no kernel and copied nothing"
              : could                ? "none of its processes started the driver"
                                     : "it had none to use",
              could ? advice : NULL});
        return;
    }
    for (const struct kind *kind = kinds; kind < kinds + COUNT(kinds); kind++) {
        struct conclusion conclusion = {kind->id, kind->summary, .advice = kind->advice};
        EACH (gpu, summary->gpus) {
            const char *evidence = kind->evidence(arena, summary, gpu);
            if (evidence && !conclusion.evidence)
                conclusion.evidence = summary->gpus.count > 1 && kind->evidence != unused
                                          ? text_format(arena, "on %s, %s", gpu->card->label, evidence)
                                          : evidence;
            if (evidence)
                PUSH(arena, conclusion.cards, gpu->card);
        }
        if (conclusion.evidence)
            PUSH(arena, summary->conclusions, conclusion);
    }
}
