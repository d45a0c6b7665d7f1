/* The summary that a person reads. */
#include "base/quote.h"
#include "stats/figures.h"
#include "stats/present.h"

#define WIDTH 80
#define HEIGHT 24
#define FEWEST_KERNELS 3
#define LONGEST_CARD_NAME 36

struct page {
    struct arena *arena;
    const struct summary *summary;
    summary_lines lines;
};

PRINTF(3, 4) static void add_line(struct page *page, int kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(page->arena, format, arguments);
    va_end(arguments);
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = 0;
    PUSH(page->arena, page->lines, {kind, text});
}

/* Text that the job may have written, with a column for each byte. */
static const char *plain(struct arena *arena, const char *text)
{
    return text_replace(arena, quote_terminal(arena, text, true), "\n", " ");
}

static void add_paragraph(struct page *page, int kind, int indent, const char *text)
{
    text = plain(page->arena, text);
    for (int margin = indent; *text; margin = indent + 2 * !indent) {
        size_t room = (size_t)(WIDTH - margin), length = strlen(text);
        const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;
        length = space ? (size_t)(space - text) : length < room ? length : room;
        add_line(page, kind, "%*s%.*s", margin, "", (int)length, text);
        text += length + strspn(text + length, " ");
    }
}

static const char *card_name(struct arena *arena, const struct job_card *card)
{
    return text_format(arena, "%.*s", LONGEST_CARD_NAME, plain(arena, card->name));
}

static void add_title(struct page *page)
{
    const struct summary *summary = page->summary;
    struct buffer title = {.arena = page->arena};
    size_t count = summary->gpus.count;
    bool alike = true;
    EACH (gpu, summary->gpus)
        alike &= text_is(gpu->card->name, summary->gpus.items->card->name);
    buffer_format(&title, "berth statistics: %s elapsed", seconds_figure(page->arena, summary->elapsed));
    if (summary->processes > 1)
        buffer_format(&title, ", %s processes", count_figure(page->arena, summary->processes));
    if (count == 1)
        buffer_format(&title, ", %s", summary->gpus.items->card->label);
    else if (count)
        buffer_format(&title, ", %zu GPUs", count);
    if (count && alike) {
        const char *name = card_name(page->arena, summary->gpus.items->card);
        name = text_starts(name, "NVIDIA ") ? name + strlen("NVIDIA ") : name;
        if (title.length + strlen(name) + 3 <= WIDTH)
            buffer_format(&title, " (%s)", name);
    }
    add_line(page, LINE_HEADING, "%s", buffer_text(&title));
}

static const char *rate_figure(struct arena *arena, const struct total *copies)
{
    return copies->seconds > 0 ? text_format(arena, "%s/s", bytes_figure(arena, copies->bytes / copies->seconds)) : "-";
}

static void add_copies(struct page *page, enum trace_direction direction)
{
    static const char *const labels[] = {"to the GPU", "to the host", "within a GPU", "between GPUs"};
    struct arena *arena = page->arena;
    const struct total *copies = &page->summary->all.copies[direction];
    double pageable = share_of(page->summary->all.pageable_copies[direction].bytes, copies->bytes);
    if (copies->count > 0)
        add_line(page, LINE_PLAIN, "  %-14s%s at %s, %s cop%s in %s%s", labels[direction],
                 bytes_figure(arena, copies->bytes), rate_figure(arena, copies), count_figure(arena, copies->count),
                 copies->count == 1 ? "y" : "ies", seconds_figure(arena, copies->seconds),
                 pageable > 0 ? text_format(arena, ", %s pageable", share_figure(arena, pageable)) : "");
    else if (direction <= TRACE_TO_HOST)
        add_line(page, LINE_PLAIN, "  %-14snothing", labels[direction]);
}

static void add_one_gpu(struct page *page, const struct usage *gpu)
{
    struct arena *arena = page->arena;
    double elapsed = page->summary->elapsed, since = elapsed - gpu->first_kernel;
    bool is_traced = page->summary->source == SOURCE_CUPTI;
    const char *first = is_traced ? "first kernel" : "first load";
    if (gpu->first_kernel >= 0) {
        add_line(page, LINE_PLAIN, "  %-14safter %s", first, seconds_figure(arena, gpu->first_kernel));
        add_line(page, LINE_PLAIN, "  %-14s%s: %s of the run, %s since the %s", "GPU busy",
                 seconds_figure(arena, gpu->busy_seconds), share_figure(arena, share_of(gpu->busy_seconds, elapsed)),
                 share_figure(arena, share_of(gpu->busy_seconds, since)), first);
    } else {
        add_line(page, LINE_PLAIN, "  %-14s%s", first,
                 gpu->busy_seconds < 0 || page->summary->dropped > 0 ? "-" : "none");
        add_line(page, LINE_PLAIN, "  %-14s%s", "GPU busy", seconds_figure(arena, gpu->busy_seconds));
    }
    add_line(page, LINE_PLAIN, "  %-14s%s%s%s", "peak memory", bytes_figure(arena, gpu->peak_bytes),
             gpu->card->memory_total > 0 ? " of " : "",
             gpu->card->memory_total > 0 ? bytes_figure(arena, (double)gpu->card->memory_total) : "");
    for (int direction = 0; is_traced && direction <= TRACE_TO_HOST; direction++)
        add_copies(page, direction);
}

static const char *copies_cell(struct arena *arena, const struct total *copies)
{
    return copies->count > 0
               ? text_format(arena, "%8s %10s", bytes_figure(arena, copies->bytes), rate_figure(arena, copies))
               : "-";
}

static void add_gpu_row(struct page *page, const struct usage *gpu, double available)
{
    struct arena *arena = page->arena;
    bool is_traced = page->summary->source == SOURCE_CUPTI;
    add_line(page, LINE_PLAIN, "  %-4s%10s %7s %4s %8s %20s %20s",
             gpu->card ? gpu->card->label + strlen("GPU ") : "all", seconds_figure(arena, gpu->first_kernel),
             seconds_figure(arena, gpu->busy_seconds),
             share_figure(arena, gpu->busy_seconds < 0 ? UNKNOWN : share_of(gpu->busy_seconds, available)),
             bytes_figure(arena, gpu->peak_bytes), is_traced ? copies_cell(arena, &gpu->copies[TRACE_TO_DEVICE]) : "",
             is_traced ? copies_cell(arena, &gpu->copies[TRACE_TO_HOST]) : "");
}

static void add_gpu_table(struct page *page)
{
    const struct summary *summary = page->summary;
    bool is_traced = summary->source == SOURCE_CUPTI;
    add_line(page, LINE_HEADING, "  GPU%11s %12s %8s %20s %20s", is_traced ? "1st kernel" : "1st load", "busy",
             "peak mem", is_traced ? "to the GPU" : "", is_traced ? "to the host" : "");
    EACH (gpu, summary->gpus)
        add_gpu_row(page, gpu, summary->elapsed);
    add_gpu_row(page, &summary->all, summary->elapsed * (double)summary->gpus.count);
}

static void add_share_heading(struct page *page, const char *what)
{
    add_line(page, LINE_HEADING, "%10s %5s %8s  %s", "time", "share", "count", what);
}

static void add_share_row(struct page *page, const struct total *total, double whole, const char *what)
{
    struct arena *arena = page->arena;
    add_line(page, LINE_PLAIN, "%10s %5s %8s  %s", seconds_figure(arena, total->seconds),
             share_figure(arena, share_of(total->seconds, whole)), count_figure(arena, total->count), what);
}

static void add_kernels(struct page *page, size_t top)
{
    const struct usage *all = &page->summary->all;
    size_t count = all->heaviest.count;
    if (!top || !count)
        return;
    add_share_heading(page,
                      text_format(page->arena, "%s, in %s launch%s",
                                  top < count ? text_format(page->arena, "the heaviest of %zu kernels", count)
                                              : text_format(page->arena, "%zu kernel%s", count, plural(count)),
                                  count_figure(page->arena, all->kernels.count), all->kernels.count == 1 ? "" : "es"));
    for (size_t i = 0; i < top && i < count; i++)
        add_share_row(page, &all->heaviest.items[i].total, all->kernels.seconds, all->heaviest.items[i].kernel->label);
}

static void add_detail(struct page *page)
{
    static const char *const calls[TRACE_CALL_COUNT] = {"allocations", "frees", "pinned allocations",
                                                        "synchronisations"};
    const struct usage *all = &page->summary->all;
    bool shown[FAMILY_COUNT] = {0};
    if (all->kernels.count > 0)
        add_share_heading(page, "kernels by family");
    for (int row = 0; row < FAMILY_COUNT; row++) {
        int next = -1;
        for (int i = 0; i < FAMILY_COUNT; i++)
            if (!shown[i] && (next < 0 || all->families[i].seconds > all->families[next].seconds))
                next = i;
        shown[next] = true;
        if (all->families[next].count > 0)
            add_share_row(page, &all->families[next], all->kernels.seconds, kernel_families[next].words);
    }
    add_line(page, LINE_HEADING, "%10s %14s  %s", "time", "count", "calls in which the CPU waited");
    for (int i = 0; i < TRACE_CALL_COUNT; i++)
        add_line(page, LINE_PLAIN, "%10s %14s  %s%s%s", seconds_figure(page->arena, all->calls[i].seconds),
                 count_figure(page->arena, all->calls[i].count), calls[i], all->calls[i].bytes > 0 ? ", " : "",
                 all->calls[i].bytes > 0 ? bytes_figure(page->arena, all->calls[i].bytes) : "");
}

static void add_conclusion(struct page *page, const struct conclusion *conclusion)
{
    struct arena *arena = page->arena;
    strings numbers = {0};
    const char *where = "";
    EACH (card, conclusion->cards)
        PUSH(arena, numbers, (*card)->label + strlen("GPU "));
    if (page->summary->gpus.count > 1 && numbers.count)
        where = numbers.count == page->summary->gpus.count
                    ? ": every GPU"
                    : text_format(arena, ": GPU%s %s", plural(numbers.count), strings_join(arena, numbers, ", "));
    add_paragraph(page, LINE_CONCLUSION, 0,
                  text_format(arena, "%s%s [%s]", conclusion->summary, where, conclusion->id));
    add_paragraph(page, LINE_PLAIN, 2, conclusion->evidence);
    if (conclusion->advice)
        add_paragraph(page, LINE_PLAIN, 2, text_format(arena, "try %s", conclusion->advice));
}

static void add_way_to_the_rest(struct page *page, const char *cupti_command)
{
    const struct summary *summary = page->summary;
    add_paragraph(page, LINE_PLAIN, 2,
                  text_format(page->arena, "%s, because %s.",
                              summary->source == SOURCE_NVML ? "These are NVML's samples, without kernels and transfers"
                                                             : "There are no figures of the GPU",
                              summary->why_not));
    if (!summary->lacks_cupti || !cupti_command)
        return;
    add_line(page, LINE_PLAIN, "  For the rest, get a CUPTI that fits, in the job's environment:");
    add_line(page, LINE_PLAIN, "    %s", cupti_command);
}

static summary_lines lay_out(struct arena *arena, const struct summary *summary, const struct presentation *how,
                             size_t top)
{
    struct page page = {arena, summary};
    add_title(&page);
    bool has_figures = summary->source == SOURCE_NVML || (summary->source == SOURCE_CUPTI && summary->all.has_context);
    if (has_figures && summary->gpus.count == 1)
        add_one_gpu(&page, summary->gpus.items);
    else if (has_figures)
        add_gpu_table(&page);
    if (has_figures && summary->source == SOURCE_CUPTI) {
        add_copies(&page, TRACE_ON_DEVICE);
        add_copies(&page, TRACE_BETWEEN_DEVICES);
        add_kernels(&page, top);
        if (how->detail)
            add_detail(&page);
    }
    EACH (note, summary->notes)
        add_paragraph(&page, LINE_PLAIN, 2, *note);
    if (summary->why_not)
        add_way_to_the_rest(&page, how->cupti_command);
    EACH (conclusion, summary->conclusions)
        add_conclusion(&page, conclusion);
    return page.lines;
}

summary_lines summary_text(struct arena *arena, const struct summary *summary, const struct presentation *how)
{
    size_t top = how->top;
    summary_lines lines = lay_out(arena, summary, how, top);
    while (how->may_list_fewer && !how->detail && lines.count > HEIGHT && top > FEWEST_KERNELS)
        lines = lay_out(arena, summary, how, --top);
    return lines;
}
