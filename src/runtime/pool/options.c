/* Reads a pool's settings, by the table and the checks that the command has. */
#include "runtime/pool/options.h"

#include "base/settings.h"
#include "base/units.h"

#include <locale.h>
#include <stdlib.h>

#define ORIGIN "the program's settings"

/* A value may hold spaces, as "6 GB" does, so only a word with '=' in it starts the next setting. */
static bool take_text(struct arena *arena, const char *text, struct settings *settings, struct error *error)
{
    const char *tight = strings_join(arena, text_words(arena, text, " \t\r\n;"), " ");
    strings words = text_words(arena, text_replace(arena, text_replace(arena, tight, " =", "="), "= ", "="), " ");
    for (size_t i = 0; i < words.count;) {
        const char *word = words.items[i], *value = text_after(word, "=");
        if (!value)
            return fail(error, ORIGIN ": expected name=value, found '%s'", word);
        enum setting_id id;
        if (!setting_find(arena, text_slice(arena, word, (size_t)(value - word) - 1), ORIGIN, SETTING_FIRST_OF_SUBMIT,
                          &id, error))
            return false;
        for (i++; i < words.count && !text_has(words.items[i], "="); i++)
            value = text_format(arena, "%s %s", value, words.items[i]);
        if (!settings_set(arena, settings, id, (struct setting_value){value, "flag", setting_table[id].name}, error))
            return false;
    }
    return true;
}

static size_t size_of(const struct settings *settings, enum setting_id id)
{
    int64_t bytes;
    struct error unused;
    return size_parse(settings->values[id].text, &bytes, &unused) ? (size_t)bytes : SIZE_MAX;
}

/* 0 for a word, such as "all". */
static int count_of(const struct settings *settings, enum setting_id id)
{
    long long count;
    return text_to_integer(settings->values[id].text, &count) ? (int)count : 0;
}

static bool name_gpus(struct arena *arena, const char *list, struct options *options, struct error *error)
{
    strings entries = text_is(list, "all") ? (strings){0} : text_split(arena, list, ",");
    EACH (entry, entries) {
        strings ends = text_split(arena, text_trim(arena, *entry), "-");
        long long first = 0, last = 0;
        text_to_integer(ends.items[0], &first);
        text_to_integer(ends.items[ends.count - 1], &last);
        if (last >= MOST_GPUS)
            return fail(error, "devices: there is no GPU %lld; libberth counts up to %d", last, MOST_GPUS - 1);
        for (int ordinal = (int)first; ordinal <= last; ordinal++) {
            for (int i = 0; i < options->named_count; i++)
                if (options->named_gpus[i] == ordinal)
                    return fail(error, "devices: '%s' names GPU %d twice; for two contexts on it, set contexts=2", list,
                                ordinal);
            options->named_gpus[options->named_count++] = ordinal;
        }
    }
    return true;
}

static bool read_all(struct arena *arena, const char *text, struct options *options, struct error *error)
{
    struct settings all, *settings = &all;
    settings_default(settings);
    if (!settings_take_variables(arena, environment_own(arena), SETTING_FIRST_OF_SUBMIT, settings, error) ||
        !take_text(arena, text, settings, error))
        return false;
    *options = (struct options){
        .wants_gpu = setting_is(settings, SETTING_BACKEND, "gpu"),
        .wants_cpu = setting_is(settings, SETTING_BACKEND, "cpu"),
        .max_gpus = count_of(settings, SETTING_MAX_GPUS),
        .contexts = count_of(settings, SETTING_CONTEXTS),
        .precision = setting_is(settings, SETTING_PRECISION, "half")     ? BERTH_F16
                     : setting_is(settings, SETTING_PRECISION, "double") ? BERTH_F64
                                                                         : BERTH_F32,
        .limits[MEMORY_DEVICE] = {size_of(settings, SETTING_DEVICE_LIMIT), size_of(settings, SETTING_DEVICE_CACHE),
                                  size_of(settings, SETTING_DEVICE_CACHE_BLOCK)},
        .limits[MEMORY_PINNED] = {SIZE_MAX, size_of(settings, SETTING_HOST_CACHE),
                                  size_of(settings, SETTING_HOST_CACHE_BLOCK)},
        .device = {.libraries = !setting_is(settings, SETTING_VENDOR_LIBRARIES, "off"),
                   .own_if_faster = !setting_is(settings, SETTING_VENDOR_LIBRARIES, "always"),
                   .graphs = setting_is(settings, SETTING_GRAPHS, "on"),
                   .tf32 = setting_is(settings, SETTING_TF32, "on"),
                   .threads = count_of(settings, SETTING_THREADS),
                   .kernels_kept = (size_t)count_of(settings, SETTING_KERNEL_CACHE)},
        .codegen = setting_is(settings, SETTING_CODEGEN, "on"),
        .log_placement = setting_is(settings, SETTING_LOG_PLACEMENT, "on"),
        .stats = setting_is(settings, SETTING_STATS, "on") || setting_is(settings, SETTING_STATS_DETAIL, "on"),
        .stats_detail = setting_is(settings, SETTING_STATS_DETAIL, "on"),
        .stats_top = count_of(settings, SETTING_STATS_TOP),
    };
    return name_gpus(arena, settings->values[SETTING_DEVICES].text, options, error);
}

static berth_status read_or_escape(struct arena *arena, const char *text, struct options *options)
{
    struct error error;
    if (setjmp(*arena->escape))
        return NO_HOST_MEMORY("the settings");
    return read_all(arena, text, options, &error) ? BERTH_OK : RUNTIME_FAIL(BERTH_ERROR_SETTING, "%s", error.message);
}

berth_status options_read(const char *text, struct options *options)
{
    jmp_buf escape;
    struct arena arena = {.escape = &escape};
    /* The program's locale may write 1.5 with a comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NO_HOST_MEMORY("the settings");
    locale_t former = uselocale(plain);
    berth_status status = read_or_escape(&arena, text, options);
    uselocale(former);
    freelocale(plain);
    arena_free(&arena);
    return status;
}
