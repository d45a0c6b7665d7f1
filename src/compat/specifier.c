/* PEP 440. Every clause becomes a closed span, since a stage is a whole number and so has a neighbour. */
#include "compat/specifier.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define DEVELOPMENT_UNIT 1LL
#define POST_UNIT 1000000000LL
#define PRE_UNIT (100000 * POST_UNIT)
#define EARLIEST (-5000 * PRE_UNIT)
#define LATEST PRE_UNIT

/* Takes one of the words and the number after it, each with an optional separator before. Returns the word's place,
 * or -1. */
static int take_mark(const char **text, const char *const *words, int64_t limit, int64_t *number)
{
    const char *next = *text + (**text && strchr("._-", **text));
    for (int i = 0; words[i]; i++) {
        if (strncasecmp(next, words[i], strlen(words[i])) != 0)
            continue;
        next += strlen(words[i]);
        next += *next && strchr("._-", *next) && isdigit((unsigned char)next[1]);
        *number = isdigit((unsigned char)*next) ? strtoll(next, NULL, 10) : 0;
        *number = *number < limit ? *number : limit;
        *text = next + strspn(next, "0123456789");
        return i;
    }
    return -1;
}

static int64_t take_stage(const char **text)
{
    static const char *const pre_words[] = {"alpha", "a", "beta", "b", "preview", "pre", "rc", "c", NULL};
    static const int pre_ranks[] = {-3, -3, -2, -2, -1, -1, -1, -1};
    static const char *const post_words[] = {"post", "rev", "r", NULL}, *const development_words[] = {"dev", NULL};
    int64_t stage = 0, number = 0;
    int pre = take_mark(text, pre_words, 999, &number);
    if (pre >= 0)
        stage = (pre_ranks[pre] * 1000LL + number) * PRE_UNIT;
    if (take_mark(text, post_words, 9999, &number) >= 0)
        stage += (number + 1) * POST_UNIT;
    if (take_mark(text, development_words, POST_UNIT - 2, &number) >= 0)
        stage = (stage ? stage : -4000 * PRE_UNIT) - (POST_UNIT - 1 - number) * DEVELOPMENT_UNIT;
    return stage;
}

bool package_version_parse(const char *text, struct package_version *version, const char **local)
{
    text = text_or(text, "");
    text += *text == 'v' || *text == 'V';
    *version = (struct package_version){version_parse(text)};
    if (!version->release.count)
        return false;
    while (isdigit((unsigned char)*text) || (*text == '.' && isdigit((unsigned char)text[1])))
        text++;
    version->stage = *text ? take_stage(&text) : 0;
    if (local)
        *local = *text == '+' ? text + 1 : NULL;
    if (*text != '+')
        return !*text;
    const char *end = ++text;
    while (isalnum((unsigned char)*end) || (*end && strchr("._-", *end)))
        end++;
    return end > text && !*end;
}

int package_version_compare(struct package_version left, struct package_version right)
{
    int order = version_compare(left.release, right.release);
    return order ? order : (left.stage > right.stage) - (left.stage < right.stage);
}

struct span span_through(struct version first, struct version last)
{
    if (last.count)
        last.part[last.count - 1]++;
    return (struct span){{first, EARLIEST}, {last, EARLIEST - 1}};
}

static bool is_below(struct package_version left, struct package_version right)
{
    return left.release.count && right.release.count && package_version_compare(left, right) < 0;
}

struct span span_common(struct span left, struct span right)
{
    return (struct span){!left.low.release.count || is_below(left.low, right.low) ? right.low : left.low,
                         !left.high.release.count || is_below(right.high, left.high) ? right.high : left.high};
}

bool span_is_empty(struct span span)
{
    return is_below(span.high, span.low);
}

bool span_has(struct span span, struct package_version version)
{
    return !is_below(version, span.low) && !is_below(span.high, version);
}

bool span_has_release(struct span span, struct version release)
{
    return span_has(span, (struct package_version){release});
}

bool span_is_one_version(struct span span)
{
    return span.low.release.count && span.high.release.count && package_version_compare(span.low, span.high) == 0;
}

static bool read_clause(struct arena *arena, const char *clause, struct specifier *specifier)
{
    size_t signs = strspn(clause, "<>=!~");
    const char *sign = text_slice(arena, clause, signs), *number = text_trim(arena, clause + signs), *local;
    bool is_prefix = text_ends(number, ".*"), is_equal = text_is(sign, "==") || text_is(sign, "===");
    struct package_version version;
    if (!package_version_parse(is_prefix ? text_slice(arena, number, strlen(number) - 2) : number, &version, &local))
        return false;
    struct span span = is_prefix ? span_through(version.release, version.release) : (struct span){version, version};
    if (text_is(sign, "!=")) {
        if (!local)
            PUSH(arena, specifier->excluded, span);
        return true;
    }
    /* Old files have ">=2.0.*", which pip once took. */
    if (is_equal) {
        specifier->local = local ? local : specifier->local;
    } else if (text_is(sign, ">=")) {
        span = (struct span){.low = version};
    } else if (text_is(sign, "<=")) {
        span = (struct span){.high = span.high};
    } else if (text_is(sign, ">")) {
        span = (struct span){.low = {version.release, version.stage ? version.stage + 1 : LATEST}};
    } else if (text_is(sign, "<")) {
        span = (struct span){.high = {version.release, (version.stage ? version.stage : EARLIEST) - 1}};
    } else if (text_is(sign, "~=") && version.release.count > 1 && !is_prefix) {
        struct version series = version.release;
        series.part[--series.count] = 0;
        span = (struct span){version, span_through(series, series).high};
    } else {
        return false;
    }
    specifier->span = span_common(specifier->span, span);
    return true;
}

bool specifier_parse(struct arena *arena, const char *text, struct specifier *specifier)
{
    *specifier = (struct specifier){text_or(text, "")};
    strings clauses = text_words(arena, text, ",");
    EACH (clause, clauses)
        if (!read_clause(arena, *clause + strspn(*clause, " \t"), specifier))
            return false;
    return true;
}

bool specifier_allows(const struct specifier *specifier, struct package_version version)
{
    EACH (excluded, specifier->excluded)
        if (span_has(*excluded, version))
            return false;
    return span_has(specifier->span, version);
}

bool specifiers_meet(const struct specifier *left, const struct specifier *right)
{
    struct span common = span_common(left->span, right->span);
    if (span_is_one_version(common))
        return specifier_allows(left, common.low) && specifier_allows(right, common.low);
    return !span_is_empty(common);
}
