/* Turns rows of the tables into builds. A site's rows come this way too, so every cell is checked. */
#include "compat/builds.h"

#include <ctype.h>

python_set python_bit(struct version python)
{
    if (python.part[0] == 2)
        return python.part[1] == 7;
    return python.part[0] == 3 && python.part[1] > 0 && python.part[1] < 64 ? (python_set)1 << python.part[1] : 0;
}

struct version python_of_bit(int bit)
{
    return bit ? VERSION(3, bit) : VERSION(2, 7);
}

const char *python_set_text(struct arena *arena, python_set pythons)
{
    strings runs = {0};
    for (int first = 0, last; first < 64; first = last + 1) {
        last = first;
        if (!(pythons >> first & 1))
            continue;
        while (first && last < 63 && pythons >> (last + 1) & 1)
            last++;
        const char *end = last == 63 ? " or newer" : last > first ? text_format(arena, " to 3.%d", last) : "";
        PUSH(arena, runs, text_format(arena, "%s%s", version_text(arena, python_of_bit(first)), end));
    }
    return strings_join(arena, runs, ", ");
}

bool spans_parse(struct arena *arena, const char *text, struct span **spans, size_t *count)
{
    strings parts = text_words(arena, text, ",? ");
    *spans = arena_alloc(arena, parts.count, sizeof **spans);
    *count = 0;
    EACH (part, parts) {
        const char *first = text_slice(arena, *part, strcspn(*part, "-")), *last = text_after(*part, "-");
        if (!version_is_plain(first, 1, 4) || (last && *last && !version_is_plain(last, 1, 4)))
            return false;
        (*spans)[*count] = span_through(version_parse(first), version_parse(last ? last : first));
        if (span_is_empty((*spans)[(*count)++]))
            return false;
    }
    return true;
}

bool needs_parse(struct arena *arena, const char *text, need_list *needs)
{
    strings words = text_words(arena, text, " ");
    EACH (word, words) {
        size_t length = strcspn(*word, "<>=!~");
        struct build_need need = {text_slice(arena, *word, length)};
        need.hash = text_hash(need.name, 0);
        if (!length || !specifier_parse(arena, *word + length, &need.specifier))
            return false;
        PUSH(arena, *needs, need);
    }
    return true;
}

const struct build_need *need_of(need_list needs, const char *name)
{
    EACH (need, needs)
        if (text_is(need->name, name))
            return need;
    return NULL;
}

static bool read_variant(struct arena *arena, const char *text, struct build *build)
{
    (void)arena;
    build->variant = text;
    return text_matches(text, "cpu [*] cu[0-9][0-9]*");
}

static bool read_origin(struct arena *arena, const char *text, struct build *build)
{
    static const char *const words[] = {
        [FROM_PYPI] = "pypi",     [FROM_PYTORCH] = "pytorch", [FROM_URL] = "*://* /*", [FROM_CONDA] = "conda-forge",
        [FROM_SOURCE] = "source", [FROM_SITE] = "site",       [FROM_NOWHERE] = "none"};
    (void)arena;
    for (build->origin = 0; text && !text_matches(text, words[build->origin]); build->origin++)
        if (build->origin == FROM_NOWHERE)
            return false;
    build->address = build->origin == FROM_URL ? text : NULL;
    return true;
}

static bool read_cuda(struct arena *arena, const char *text, struct build *build)
{
    /* "cu124" says it, and "cu12" says the major. */
    int number = version_parse(text_after(build->variant, "cu")).part[0];
    if (!text && number)
        text = number < 70 ? text_format(arena, "%d.0-%d", number, number)
                           : text_format(arena, "%d.%d", number / 10, number % 10);
    return spans_parse(arena, text, &build->cudas.items, &build->cudas.count);
}

static bool read_built_with(struct arena *arena, const char *text, struct build *build)
{
    (void)arena;
    build->built_with = version_parse(text);
    return !text || version_is_plain(text, 2, 2);
}

static bool read_cudnn(struct arena *arena, const char *text, struct build *build)
{
    return specifier_parse(arena, text && isdigit((unsigned char)*text) ? text_format(arena, "==%s.*", text) : text,
                           &build->cudnn);
}

static bool read_libraries(struct arena *arena, const char *text, struct build *build)
{
    (void)arena;
    build->libraries = text_is(text, "outside")  ? LIBRARIES_OUTSIDE
                       : text_is(text, "wheels") ? LIBRARIES_WHEELS
                                                 : LIBRARIES_OWN;
    return !text || text_matches(text, "own wheels outside");
}

static bool read_python(struct arena *arena, const char *text, struct build *build)
{
    strings parts = text_words(arena, text, ", ");
    build->pythons = build->verified_pythons = text ? 0 : ANY_PYTHON;
    EACH (part, parts) {
        struct span *span;
        size_t count;
        if (!spans_parse(arena, *part, &span, &count) || !count || !python_bit(span->low.release))
            return false;
        /* A span ends where the next version begins, and an open one at no Python's bit. */
        python_set end = span->high.release.part[0] == 2 ? 2 : python_bit(span->high.release);
        python_set pythons = end - python_bit(span->low.release);
        build->pythons |= pythons;
        build->verified_pythons |= **part == '?' ? 0 : pythons;
    }
    return true;
}

static bool read_glibc(struct arena *arena, const char *text, struct build *build)
{
    (void)arena;
    build->glibc = version_parse(text);
    return !text || version_is_plain(text, 2, 2);
}

static bool read_processor(struct arena *arena, const char *text, struct build *build)
{
    (void)arena;
    build->processors = text;
    return !text || text_matches(text, "x86_64* aarch64* ppc64le*");
}

static bool read_images(struct arena *arena, const char *text, struct build *build, bool is_ptx)
{
    strings words = text_words(arena, text, ", ");
    EACH (word, words) {
        const char *suffix = *word + strspn(*word, "0123456789");
        int sm = version_parse(*word).part[0];
        if (sm < 20 || (*suffix && (suffix[1] || !strchr(is_ptx ? "af" : "af+", *suffix))))
            return false;
        if (*suffix == '+')
            build->least_sm = sm;
        else
            PUSH(arena, build->images, {.is_ptx = is_ptx, .suffix = *suffix, .sm = sm});
    }
    return true;
}

static bool read_cubins(struct arena *arena, const char *text, struct build *build)
{
    return read_images(arena, text, build, false);
}

static bool read_ptx(struct arena *arena, const char *text, struct build *build)
{
    return read_images(arena, text, build, true);
}

static bool read_needs(struct arena *arena, const char *text, struct build *build)
{
    return needs_parse(arena, text, &build->needs);
}

static const struct {
    const char *name;
    bool (*read)(struct arena *arena, const char *text, struct build *build);
    const char *example;
} columns[] = {
    {"variant", read_variant, "cu128, cpu or *"},
    {"from", read_origin, "pypi, pytorch, conda-forge, source, site, none, a URL or an absolute path"},
    {"cuda", read_cuda, "12.8 or 12.1-12.9"},
    {"built_with", read_built_with, "12.9"},
    {"cudnn", read_cudnn, "==9.10.2.21 or >=9.8,<10"},
    {"libraries", read_libraries, "own, wheels or outside"},
    {"python", read_python, "3.10-3.14"},
    {"glibc_min", read_glibc, "2.28"},
    {"processor", read_processor, "x86_64 or x86_64,aarch64"},
    {"sm", read_cubins, "75,80,90a or 70+"},
    {"ptx_for", read_ptx, "120"},
    {"requires", read_needs, "torch==2.8.0 numpy<2"},
};

bool builds_from_row(struct arena *arena, const struct row *row, build_list *builds, struct error *error)
{
    struct build build = {.package = cell(row, "package"), .is_unseen = !cell_is_verified(row, "variant")};
    build.install = text_or(cell(row, "install"), build.package);
    for (size_t i = 0; i < COUNT(columns); i++) {
        const char *text = cell(row, columns[i].name);
        if (!columns[i].read(arena, text, &build))
            return fail(error, "%s is \"%s\", and should be like %s", columns[i].name, text_or(text, "-"),
                        columns[i].example);
    }
    strings versions = text_words(arena, cell(row, "versions"), ", ");
    EACH (version, versions) {
        const char *local;
        if (!package_version_parse(*version, &build.version, &local) || local)
            return fail(error, "versions has \"%s\", and should be like 2.8.0 or 2.9.0,2.9.1", *version);
        build.version_text = *version;
        build.place = builds->count;
        PUSH(arena, *builds, build);
    }
    return versions.count || fail(error, "versions is empty");
}

build_list built_in_builds(struct arena *arena, const char *package)
{
    static const struct table *const tables[] = {&table_torch,   &table_tensorflow,     &table_jax,  &table_cupy,
                                                 &table_toolkit, &table_torch_packages, &table_conda};
    build_list builds = {0};
    struct error unused; /* a test reads every built-in row */
    for (size_t i = 0; i < COUNT(tables); i++)
        EACH (row, *tables[i])
            if (text_is(cell(row, "package"), package))
                builds_from_row(arena, row, &builds, &unused);
    return builds;
}

bool build_is_for_cpu(const struct build *build)
{
    return text_is(build->variant, "cpu");
}

bool build_follows_torch(const struct build *build)
{
    return text_is(build->variant, "*");
}

bool build_fixes_cuda(const struct build *build)
{
    if (build->cudas.count != 1)
        return false;
    struct span span = build->cudas.items[0];
    return version_compare(span.high.release, span_through(span.low.release, span.low.release).high.release) == 0;
}

const struct build *nearest_build(struct arena *arena, const char *package, struct version version, int cuda_major)
{
    build_list builds = built_in_builds(arena, package);
    const struct build *nearest = NULL;
    EACH (build, builds) {
        struct version release = build->version.release;
        if (build->origin == FROM_CONDA || !build->cudas.count || version_compare(release, version) > 0 ||
            release.part[0] != version.part[0] || release.part[1] != version.part[1] ||
            (cuda_major && build->cudas.items[0].low.release.part[0] != cuda_major))
            continue;
        if (!nearest || version_below(nearest->version.release, release))
            nearest = build;
    }
    return nearest;
}
